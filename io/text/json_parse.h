/* Streams a JSON file as tokens. Beyond the standard it accepts Stan's bare
 * NaN, Inf and Infinity. Local. */
#ifndef LEAP_IO_TEXT_JSON_PARSE_H
#define LEAP_IO_TEXT_JSON_PARSE_H

#include <stdbool.h>

#include "io/text/text.h"

enum { LEAP_JSON_MAX_DEPTH = 500 };

typedef enum {
    LEAP_JSON_NUMBER, /* also true, false, and the strings that spell NaN or an infinity */
    LEAP_JSON_STRING,
    LEAP_JSON_NULL,
    LEAP_JSON_KEY,
    LEAP_JSON_LIST,
    LEAP_JSON_LIST_END,
    LEAP_JSON_OBJECT,
    LEAP_JSON_OBJECT_END,
} leap_json_kind;

typedef struct {
    leap_json_kind kind;
    int depth;        /* the lists and objects around it; a bracket is outside its own */
    double number;    /* correctly rounded */
    const char *text; /* of a string or a key, until the visitor returns */
} leap_json_token;

/* Any result but LEAP_OK ends the parse. */
typedef leap_status leap_json_visitor(void *context, const leap_json_token *token, leap_error *err);

/* Every message, the visitor's too, is given the path, and the line and column reached. */
leap_status leap_json_parse(leap_text *text, leap_json_visitor *visit, void *context,
                            leap_error *err);

#endif
