/* A text file, plain or gzipped, read once from start to end in pieces. Private to io/. */
#ifndef LEAP_IO_TEXT_TEXT_H
#define LEAP_IO_TEXT_TEXT_H

#include <stddef.h>

#include "io/data_options.h"

typedef struct {
    const char *path;
    /* The current piece, followed by a zero byte. It is empty at the end, and after a failure. */
    const char *bytes;
    size_t n_bytes;
    bool is_last;
    leap_status status; /* of reading, which a reader reports before its own */
    leap_error error;
    struct gzFile_s *file;
    char *buffer;
    int64_t file_bytes;
    leap_data_progress progress;
    char *kept; /* NULL, or all the pieces so far, which the caller of leap_text_keep frees */
    size_t n_kept, most_kept;
} leap_text;

#ifndef LEAP_TEXT_PIECE_BYTES /* small when fuzzing, so that short inputs cross pieces */
#define LEAP_TEXT_PIECE_BYTES (2 << 20)
#endif

/* Reads the first piece, less any byte-order mark. Refuses what is plainly not text. The caller
 * closes text, after a failure too. */
leap_status leap_text_open(leap_text *text, const char *path, leap_data_progress progress,
                           leap_error *err);
/* A string as one piece, which needs no closing. */
leap_text leap_text_of(const char *path, const char *string);
/* Keeps the text from the current piece on, unless that comes to more than most bytes or than
 * memory has room for. */
void leap_text_keep(leap_text *text, size_t most);
/* The current piece's first character that is not white space, or 0. */
char leap_text_first(const leap_text *text);
/* Moves to the next piece. False if there is none. */
bool leap_text_advance(leap_text *text);
/* Returns the failure of reading if there was one, and otherwise the reader's status. */
leap_status leap_text_close(leap_text *text, leap_status status, leap_error *err);

/* Whether all length bytes spell a number as C does, or NaN or an infinity, with no sign but -. A
 * zero byte must follow them. The value is correctly rounded, whatever the locale. */
bool leap_text_number(const char *text, size_t length, double *number);

enum { LEAP_NUMBER_BYTES = 32 };

/* Writes the fewest digits that read back as the same number, with no zero byte after them, and
 * returns their count. A whole number below 10^15 has neither a point nor an exponent. */
size_t leap_text_from_number(double number, char text[LEAP_NUMBER_BYTES]);

/* A user's text as part of a message: in quotes, on one line, and cut short if it is long. */
typedef struct {
    char text[64];
} leap_excerpt;

leap_excerpt leap_text_excerpt(const char *text);

#endif
