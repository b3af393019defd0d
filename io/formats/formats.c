#include "io/formats/formats.h"

#include <string.h>
#include <strings.h>

#include "base/arena.h"
#include "io/formats/hdf5/hdf5.h"
#include "io/formats/json.h"
#include "io/formats/rdump.h"
#include "io/formats/table/table.h"

static const leap_binary_format binary_formats[] = {
    {leap_hdf5_recognise, leap_hdf5_read_members, leap_hdf5_read_dimensions, leap_hdf5_list_files},
};

/* A format that is parsed once from start to end, and so may be gzipped or come from a pipe. */
typedef struct {
    /* Whether the start of the text can only be of this format. May be NULL. */
    bool (*recognise)(const leap_text *text);
    /* Failing that, the end of the file's name decides, and then the text's first character. A
     * damaged file thus gets the error message of the format that it was meant to have. */
    const char *suffixes[2];
    char first;
    leap_status (*read)(leap_text *text, const leap_data_options *options,
                        leap_variables *variables, leap_error *err);
} text_format;

/* The first is for text that shows no sign of another. */
static const text_format text_formats[] = {
    {.suffixes = {".csv", ".tsv"}, .read = leap_table_read},
    {.recognise = leap_rdump_recognise, .suffixes = {".R", ".rdump"}, .read = leap_rdump_read},
    {.recognise = leap_json_recognise,
     .suffixes = {".json"},
     .first = '[',
     .read = leap_json_read_members},
};

const leap_binary_format *leap_find_binary_format(const char *path)
{
    for (size_t i = 0; i < LEAP_COUNT(binary_formats); i++)
        if (binary_formats[i].recognise(path))
            return &binary_formats[i];
    return NULL;
}

/* With or without .gz after it. */
static bool has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    if (length > 3 && strcasecmp(path + length - 3, ".gz") == 0)
        length -= 3;
    const size_t n = strlen(suffix);
    return length >= n && strncasecmp(path + length - n, suffix, n) == 0;
}

typedef enum { NO_SIGN, BY_FIRST_CHARACTER, BY_NAME, BY_CONTENT } evidence;

static evidence find_evidence(const text_format *format, const leap_text *text)
{
    if (format->recognise && format->recognise(text))
        return BY_CONTENT;
    for (size_t i = 0; i < LEAP_COUNT(format->suffixes); i++)
        if (format->suffixes[i] && has_suffix(text->path, format->suffixes[i]))
            return BY_NAME;
    return format->first && leap_text_first(text) == format->first ? BY_FIRST_CHARACTER : NO_SIGN;
}

leap_status leap_read_text_format(leap_text *text, const leap_data_options *options,
                                  leap_variables *variables, leap_error *err)
{
    if (text->is_last && !leap_text_first(text))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: the file is empty", text->path);
    const text_format *best = &text_formats[0];
    for (size_t i = 1; i < LEAP_COUNT(text_formats); i++)
        if (find_evidence(&text_formats[i], text) > find_evidence(best, text))
            best = &text_formats[i];
    return best->read(text, options, variables, err);
}
