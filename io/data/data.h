/* A model's data, or its initial values, from files of any format. Everything is local. */
#ifndef LEAP_IO_DATA_DATA_H
#define LEAP_IO_DATA_DATA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "io/data_options.h"

typedef struct leap_data leap_data;

/* What a program declares. A scalar has rank 0. */
typedef struct {
    const char *name;
    bool is_int;
    int rank;
    const int64_t *dims;
} leap_data_request;

/* Parses text files, and lists HDF5 files. The result does not point into the options, but for
 * their folder. The caller destroys *out, which is NULL on failure. */
leap_status leap_data_create(const leap_data_options *options, leap_data **out, leap_error *err);
/* The same for all the variables of the files, with no program and no options. */
leap_status leap_data_open(const char *const *paths, int n_paths, leap_data **out, leap_error *err);
void leap_data_destroy(leap_data *data);

/* Visits the file that a path of data names, and any that it links to for its values. A file may
 * come more than once. A pipe is left unread. */
void leap_data_list_files(const char *path, leap_file_visit *visit, void *context);
/* Whether path, which may be NULL, names a pipe or a terminal, which can be read only once. */
bool leap_data_is_stream(const char *path);

bool leap_data_has(const leap_data *data, const char *name);
/* The variables' names, for index from 0; NULL past the last. */
const char *leap_data_name(const leap_data *data, size_t index);
/* How many numbers the variable holds; 0 if there is none of that name. */
int64_t leap_data_count(const leap_data *data, const char *name);
/* True if name is a scalar that leap_data_read would accept as an int. */
bool leap_data_peek_int(const leap_data *data, const char *name, int64_t *value);
/* The variable's rank, or -1 if there is no array of numbers of that name; and one of its sizes. */
int leap_data_rank(const leap_data *data, const char *name);
int64_t leap_data_size(const leap_data *data, const char *name, int axis);
/* 1, 2, 4 or 8: the bytes of the narrowest signed integer that is known to hold every value, from
 * the type of a dataset or from the values of a text file. The same on every rank. */
int leap_data_int_bytes(const leap_data *data, const char *name);
/* Likewise for reals: 1 or 2 if integers that narrow hold them, 4 if floats do, or else 8. */
int leap_data_real_bytes(const leap_data *data, const char *name);
/* The labels[*count], in UTF-8, that the values 1, 2... of an index stand for; or NULL. They last
 * as long as data. */
const char *const *leap_data_labels(const leap_data *data, const char *name, int64_t *count);
/* The same for the elements along one of the axes in the data's options. */
const char *const *leap_data_axis_labels(const leap_data *data, int axis, int64_t *count);

/* The parts of a leap_data_record. The last is false when memory is exhausted. */
void leap_data_print_labels(const leap_data *data, FILE *stream);
void leap_data_print_columns(const leap_data *data, FILE *stream);
bool leap_data_print_axes(const leap_axes *axes, FILE *stream);
/* Refuses two records in which a label or a column has different numbers. The message says which.
 */
leap_status leap_data_compare_records(leap_data_record old, leap_data_record now, leap_error *err);

/* Checks that the variable is given once and has the declared shape, without reading its values.
 * One with no elements may be absent. A tuple's members are variables, such as pair.1, whose
 * leading axes are those of the arrays around the tuple. */
leap_status leap_data_check(const leap_data *data, const leap_data_request *request,
                            leap_error *err);
/* Checks the variable, and gives the slab of the indices [first, first + count), from 0, along axis
 * and of all indices along the others: in row-major order, as int64_t or double. A scalar is the
 * slab (0, 0, 1). Slabs may be read in any order, and are fastest when they ascend. */
leap_status leap_data_read(const leap_data *data, const leap_data_request *request, int axis,
                           int64_t first, int64_t count, void *values, leap_error *err);
/* The variable's values will not be read again: frees its caches and its temporary storage. */
void leap_data_release(leap_data *data, const char *name);

#endif
