/* A variable that comes from neither a data file nor an option. Local. */
#ifndef LEAP_IO_DATA_ADDED_H
#define LEAP_IO_DATA_ADDED_H

#include "io/data/data.h"

/* source stands for a path in messages, and must outlive the data. */
leap_status leap_data_add_json(leap_data *data, const char *name, const char *source,
                               const char *json, leap_error *err);

#endif
