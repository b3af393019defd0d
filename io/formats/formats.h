/* The formats that data files may have, and the choice among them. Private to io/. */
#ifndef LEAP_IO_FORMATS_FORMATS_H
#define LEAP_IO_FORMATS_FORMATS_H

#include "io/text/text.h"
#include "io/variable/variable.h"

/* A format whose files are opened by path, so that each rank reads only its own slabs. */
typedef struct {
    /* Whether the file has this format, by its content. It must leave a pipe unread. */
    bool (*recognise)(const char *path);
    /* Adds the file's variables with their shapes, each with a source that reads its values. */
    leap_status (*read)(const char *path, const leap_data_options *options,
                        leap_variables *variables, leap_error *err);
    /* Adds the sizes that the file names and that nothing else has given. May be NULL. */
    leap_status (*read_sizes)(const char *path, const leap_data_options *options,
                              leap_variables *variables, leap_error *err);
    /* Visits every file that reading the path may open. */
    void (*list_files)(const char *path, leap_file_visit *visit, void *context);
} leap_binary_format;

/* NULL if the file is in none of them, and so is taken for text. */
const leap_binary_format *leap_find_binary_format(const char *path);

/* Parses all of a text, in the format that its start or else its name shows, and adds its
 * variables. */
leap_status leap_read_text_format(leap_text *text, const leap_data_options *options,
                                  leap_variables *variables, leap_error *err);

#endif
