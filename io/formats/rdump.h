/* Variables in R's dump format, as R, RStan and CmdStan write them. Private to io/. */
#ifndef LEAP_IO_FORMATS_RDUMP_H
#define LEAP_IO_FORMATS_RDUMP_H

#include "io/text/text.h"
#include "io/variable/variable.h"

/* Whether the text begins with an assignment by <-. It is not advanced. */
bool leap_rdump_recognise(const leap_text *text);
leap_status leap_rdump_read(leap_text *text, const leap_data_options *options,
                            leap_variables *variables, leap_error *err);

#endif
