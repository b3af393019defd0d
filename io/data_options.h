/* What says where a run's data are and how to read them: its options and its program. */
#ifndef LEAP_IO_DATA_OPTIONS_H
#define LEAP_IO_DATA_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/axes.h"
#include "base/status.h"

typedef struct {
    const char **words;
    int count;
} leap_words;

typedef void leap_file_visit(void *context, const char *path);

/* NAME=VALUE, as it was typed. */
typedef struct {
    const char *name, *value;
    leap_words columns; /* of a binding: the value, cut at its commas */
} leap_setting;

typedef struct {
    leap_setting *items;
    int count;
} leap_settings;

/* A variable in the memory of the library's caller: row-major doubles, or ints. */
typedef struct {
    const char *name;
    bool is_int;
    int rank;
    const int64_t *dims;
    const void *values;
} leap_held_array;

typedef struct {
    leap_held_array *items; /* they must outlive the data */
    int count;
} leap_held_arrays;

enum { LEAP_DECIMAL_AUTO, LEAP_DECIMAL_POINT, LEAP_DECIMAL_COMMA };

/* What a trace records of its data, so that other data can be read alike. Each is NULL, or a JSON
 * object of lists of texts (docs/formats.md). */
typedef struct {
    const char *labels, *axes, *columns;
} leap_data_record;

/* The options that docs/data.md and docs/tables.md describe. */
typedef struct {
    leap_settings sets, binds, levels;
    leap_held_arrays held;
    leap_words factors, keys, transposed;
    int decimal; /* a LEAP_DECIMAL_ value */
} leap_data_reading;

typedef struct {
    const char *name; /* if the size is a plain variable, or else NULL */
    int64_t value;    /* if it is a literal, or else -1 */
} leap_declared_size;

/* A variable of a program's data block, or a member of a tuple there. */
typedef struct {
    const char *name;
    const leap_declared_size *sizes;
    const char *upper; /* the upper bound, if it is a plain variable, or else NULL */
    int rank;
    bool is_int;
    bool starts_at_zero; /* the lower bound is the literal 0 */
    bool is_unread;      /* by a program that has been narrowed */
} leap_declaration;

/* update is called often. total is 0 if it is not known. Any result but LEAP_OK ends the work. */
typedef struct {
    leap_status (*update)(void *context, const char *path, int64_t bytes_done, int64_t total,
                          leap_error *err);
    void *context;
} leap_data_progress;

/* row and column count from 0. A column's name comes before its cells, as row -1. */
typedef leap_status leap_cell_visitor(void *context, int64_t row, int column, const char *text,
                                      leap_error *err);

/* A further reading of a table, which is known to have n_rows. */
typedef struct {
    int64_t n_rows;
    const bool *is_kept;      /* NULL for none, or whether each row goes into the columns */
    leap_cell_visitor *visit; /* NULL, or gets every cell */
    void *context;
} leap_table_pass;

typedef struct {
    const char *const *paths;
    int n_paths;
    leap_data_reading reading;
    const leap_data_record *fit; /* NULL, or that of the fit whose parameters go with these data */
    /* With a program, only what it declares is read, and sizes that nothing gives are inferred. */
    bool has_program;
    const leap_declaration *declarations;
    int n_declarations;
    leap_axes axes;
    leap_words keep, drop;       /* narrow down what is read */
    const char *folder;          /* NULL, or for temporary files; it must outlive the data */
    FILE *notes;                 /* NULL, or gets a line for each thing skipped or inferred */
    leap_data_progress progress; /* through text files; update may be NULL */
    const leap_table_pass *pass; /* NULL, except within io/ */
} leap_data_options;

/* Whether a column's name is this one, but for letter case and what separates its words. */
bool leap_names_match(const char *column, const char *name);
/* Likewise for some of its words in a row, as "Mean age (years)" has age. */
bool leap_name_has_words(const char *column, const char *words);
const leap_declaration *leap_data_declaration(const leap_data_options *options, const char *name);
/* The axis of a variable's dimension, or of a LEAP_AXIS_ use of it; or -1. */
int leap_data_axis(const leap_data_options *options, const char *name, int dimension);
/* The columns that may give the variable, for i from 0: those of its --bind, or else one of its own
 * name. NULL past the last. */
const char *leap_data_column(const leap_data_options *options, const char *name, int i);
/* Whether the column is one of those, as leap_names_match compares names. */
bool leap_data_has_column(const leap_data_options *options, const char *name, const char *column);
/* Whether keep and drop let the variable through. */
bool leap_data_keeps(const leap_data_options *options, const char *name);
/* Whether the program or an option mentions this column, or this variable of a file. */
bool leap_data_mentions(const leap_data_options *options, const char *name, bool is_column);
/* Whether its values may be needed. */
bool leap_data_wants(const leap_data_options *options, const char *name, bool is_column);
void leap_data_note(const leap_data_options *options, const char *format, ...) LEAP_PRINTF(2, 3);

#endif
