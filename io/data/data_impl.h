/* The steps from files to a program's variables, in the order in which they run. Private to io/. */
#ifndef LEAP_IO_DATA_DATA_IMPL_H
#define LEAP_IO_DATA_DATA_IMPL_H

#include "io/data/data.h"
#include "io/formats/formats.h"

typedef struct leap_numbering leap_numbering;

typedef struct {
    char *path;
    const leap_binary_format *format; /* NULL for text */
    char *piped_text; /* NULL, or all that came from a pipe, kept until the tables are joined */
} leap_data_file;

struct leap_data {
    leap_variables variables;
    int n_numberings; /* the program's axes come first */
    leap_numbering **numberings;
    int n_files;
    leap_data_file files[];
};

/* Applies --bind, gives the other columns to the variables of their names, and applies
 * --transpose. */
leap_status leap_data_bind(leap_data *data, const leap_data_options *options, leap_error *err);
/* Labels are numbered next (numbering.h). That gives the columns of a matrix their final lengths,
 * which this then compares. */
leap_status leap_data_check_bound_columns(const leap_data *data, leap_error *err);
leap_status leap_data_infer_sizes(leap_data *data, const leap_data_options *options,
                                  leap_error *err);

/* Adds the columns of the table at path, which is one of the data's, once more. */
leap_status leap_data_reread(leap_data *data, const char *path, const leap_data_options *options,
                             const leap_table_pass *pass, leap_error *err);
/* Visits the cells of the table that the variable is or was a column of. */
leap_status leap_data_scan_table(const leap_data *data, const leap_variable *sample,
                                 const leap_data_options *options, leap_cell_visitor *visit,
                                 void *context, leap_error *err);

/* The number of the column that has this name, exactly or else as leap_names_match has it; or 0. */
int64_t leap_data_find_name(const leap_labels *columns, const char *name);
/* The first variable of that name that is neither hidden nor other; or NULL. */
leap_variable *leap_data_find(const leap_data *data, const char *name, const leap_variable *other);
/* Refuses a variable that is given twice or has a problem. */
leap_status leap_data_check_usable(const leap_data *data, const leap_variable *variable,
                                   leap_error *err);
/* Says that the variable is missing, and what might give it. rank is -1 if it is not known. */
leap_status leap_data_fail_missing(const leap_data *data, const char *name, int rank,
                                   leap_error *err);

#endif
