/* Data that the library's caller holds in memory. Private to io/. */
#ifndef LEAP_IO_FORMATS_MEMORY_H
#define LEAP_IO_FORMATS_MEMORY_H

#include "io/variable/variable.h"

/* The array's values must outlive the variables. */
leap_status leap_memory_add(const leap_held_array *array, leap_variables *variables,
                            leap_error *err);

#endif
