/* What a dataset's stored numbers stand for: by netCDF's conventions for packed, unsigned and
 * missing values, by its fill value, and by the members of its enumeration. Private to io/. */
#ifndef LEAP_IO_FORMATS_HDF5_DATASET_CODING_H
#define LEAP_IO_FORMATS_HDF5_DATASET_CODING_H

#include "io/hdf5/h5.h"
#include "io/variable/variable.h"

typedef struct {
    double value;
    const char *why; /* completes "x[2] is -9999, " */
} leap_missing_value;

/* Starts zeroed. In the order in which it is applied. */
typedef struct {
    int wrapped_bits; /* if not 0, the width of integers that are stored with the wrong signedness
                       */
    bool is_unsigned; /* once that is undone */
    leap_missing_value *missing;
    int n_missing;
    double least, most; /* that are valid, as they are stored */
    bool is_packed;
    double scale, offset;
    int64_t *codes; /* NULL, or in ascending order those of the labels 1, 2... */
    int n_codes;
    int int_bytes; /* of the signed integers that hold the values, or 0 */
    bool is_single;
    const char *fault; /* NULL, or the attribute that makes no sense */
} leap_coding;

/* False when memory is exhausted. The caller clears coding, after a failure too. */
bool leap_coding_read(hid_t dataset, leap_coding *coding);
/* For an enumeration: makes its members the variable's labels if the program wants an index, or if
 * their codes are already that. Rejects the variable if the program wants a real. */
leap_status leap_coding_read_labels(hid_t dataset, const leap_data_options *options,
                                    leap_coding *coding, leap_variable *variable, leap_error *err);
/* Adds the missing values of a dataset whose numbers this one shows. False if they are packed in
 * another way, or when memory is exhausted. */
bool leap_coding_merge(leap_coding *coding, const leap_coding *source);
void leap_coding_clear(leap_coding *coding);

/* Turns the slab's stored numbers, int64_t or doubles, into its values. Fails on a missing one. */
leap_status leap_coding_apply(const leap_coding *coding, const leap_variable *variable,
                              leap_slab slab, bool as_integers, void *values, leap_error *err);

#endif
