/* The steps from files to a program's variables, in the order in which they run. Private to io/. */
#ifndef LEAP_IO_DATA_IMPL_H
#define LEAP_IO_DATA_IMPL_H

#include "io/data.h"
#include "io/variable.h"

struct leap_data {
    leap_variables variables;
    int n_paths;
    char *paths[];
};

/* Applies --bind, gives the other columns to the variables of their names, and applies
 * --transpose. */
leap_status leap_data_bind(leap_data *data, const leap_data_options *options, leap_error *err);
/* Numbers the labels of text columns, and gives their count to the size that bounds them. */
leap_status leap_data_number_labels(leap_data *data, const leap_data_options *options,
                                    leap_error *err);
/* Adds the known labels of that size or index to labels, in their order. */
leap_status leap_data_find_known_labels(const leap_data_options *options, const char *name,
                                        leap_labels *labels, leap_error *err);
leap_status leap_data_infer_sizes(leap_data *data, const leap_data_options *options,
                                  leap_error *err);

/* The first variable of that name that is neither hidden nor other; or NULL. */
leap_variable *leap_data_find(const leap_data *data, const char *name, const leap_variable *other);
/* Refuses a variable that is given twice or has a problem. */
leap_status leap_data_check_usable(const leap_data *data, const leap_variable *variable,
                                   leap_error *err);
/* Says that the variable is missing, and what might give it. rank is -1 if it is not known. */
leap_status leap_data_fail_missing(const leap_data *data, const char *name, int rank,
                                   leap_error *err);

#endif
