/* Rectangular arrays of numbers from JSON, and tuples of them. Private to io/. */
#ifndef LEAP_IO_FORMATS_JSON_H
#define LEAP_IO_FORMATS_JSON_H

#include "io/text/text.h"
#include "io/variable/variable.h"

/* Whether the text begins as an object does. It is not advanced. */
bool leap_json_recognise(const leap_text *text);

/* Adds each member of the object that the file holds. */
leap_status leap_json_read_members(leap_text *text, const leap_data_options *options,
                                   leap_variables *variables, leap_error *err);

/* Adds the file's whole content as one variable with this name. */
leap_status leap_json_read_whole(leap_text *text, const char *name, leap_variables *variables,
                                 leap_error *err);

#endif
