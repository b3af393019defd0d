/* How labels get their numbers, one axis of the program at a time, and how other data on that axis
 * are put in the same order. Private to io/. */
#ifndef LEAP_IO_DATA_NUMBERING_H
#define LEAP_IO_DATA_NUMBERING_H

#include "io/data/data_impl.h"
#include "io/text/text.h"
#include "io/variable/lists.h"

/* The numbering of one axis. Only the first three fields are used once the data have been opened.
 */
struct leap_numbering {
    leap_labels labels; /* none, if the axis is numbered by the data themselves */
    const char *name;   /* of the size that bounds its indices, or else of the first index */
    int axis;           /* among the program's; or -1 for text that is on none */

    int first; /* the number of the first label */
    leap_axis_facts facts;
    leap_labels levels;
    const char *levels_name;
    leap_variable **texts; /* the variables whose values are its labels */
    int n_texts;
    bool is_read; /* the program reads one of them */
    bool is_begun;

    bool is_in_fit;           /* the fit has the axis, with labels or without */
    bool was_ordered;         /* the fit's program gave their order a meaning */
    const leap_labels *known; /* NULL, or the fit's labels */
    const char *parameter;    /* NULL, or one that lies along it and comes from the fit */
};

typedef struct {
    leap_data *data;
    const leap_data_options *options;
    /* A copy of the options, which also lists as factors the columns whose labels look like
     * numbers. */
    leap_data_options for_files;
    leap_lists fit_labels, fit_axes, fit_columns;
    leap_error *err;
} leap_numberer;

/* labels.c. Call begin before the files are read, run once their columns are bound, and end last,
 * after a failure too. */
leap_status leap_numberer_begin(leap_numberer *c);
leap_status leap_numberer_run(leap_numberer *c);
void leap_numberer_end(leap_numberer *c);
void leap_numbering_destroy(leap_numbering *n);
/* The next use of n's axis from *position by a variable of the data block; or NULL. */
const leap_axis_use *leap_numbering_next_use(const leap_numberer *c, const leap_numbering *n,
                                             int *position);
/* The variable of a use, if the data give it and the program reads it; or NULL. */
leap_variable *leap_numberer_find(const leap_numberer *c, const leap_axis_use *use);
/* The next variable from *position that is read and gives numbers, not text, as n's labels. */
const leap_variable *leap_numbering_next_numbers(const leap_numberer *c, const leap_numbering *n,
                                                 int *position);
/* The first variable that indexes the axis, for a message; or else what its labels came from. */
const char *leap_numbering_name_index(const leap_numberer *c, const leap_numbering *n);
/* The first variable of text whose upper bound is that size; or NULL. */
const leap_variable *leap_numbering_find_bounded(const leap_numberer *c, const leap_numbering *n,
                                                 const char *size);
/* The value that the data give for a size of the axis; or -1. */
int64_t leap_numbering_given_size(const leap_numberer *c, const leap_numbering *n);

/* levels.c */
/* Takes the option's labels for n. */
leap_status leap_levels_take(const leap_numberer *c, leap_numbering *n, const leap_setting *levels);
/* Fills n->labels, from --levels, the fit, a file's own order, or sorting. */
leap_status leap_levels_choose(const leap_numberer *c, leap_numbering *n);
/* Refuses labels whose order nobody chose, if it has a meaning. positional is NULL, or a variable
 * that nothing but position matches to them. */
leap_status leap_levels_check(const leap_numberer *c, const leap_numbering *n,
                              const leap_variable *positional);

/* fitted_labels.c */
/* Finds the fit's axis that n is, by the program alone. */
leap_status leap_fit_find_axis(const leap_numberer *c, leap_numbering *n);
/* If that found none and the order matters, finds it by the labels that the data share with it. */
void leap_fit_recognise_axis(const leap_numberer *c, leap_numbering *n, const leap_labels *seen);
/* With n->labels chosen: refuses those that do not mean what the fit's numbers did. */
leap_status leap_fit_check_labels(const leap_numberer *c, const leap_numbering *n);
/* Puts the columns of matrices in the fit's order. */
leap_status leap_fit_match_columns(const leap_numberer *c);

/* join.c. Puts the data that lie along the axis in the order of its labels, to which a table
 * of groups may add. *positional is NULL, or a variable that has nothing to be matched by. */
leap_status leap_numbering_join(const leap_numberer *c, leap_numbering *n,
                                const leap_variable **positional);
/* Whether every table or dataset with labels for the axis has all of n's. It changes nothing. */
bool leap_numbering_can_join(const leap_numberer *c, leap_numbering *n);
/* Selects the wanted elements, in that order, along a dimension whose elements have these names.
 * *variable may be replaced. If a name is missing, sets *absent to it and changes nothing. */
leap_status leap_numberer_pick(const leap_numberer *c, leap_variable **variable, int dimension,
                               const leap_labels *names, const leap_labels *wanted,
                               const char **absent);

/* group_key.c. A table with a row for each element of an axis. */
typedef struct {
    const leap_variable *sample; /* one of its columns */
    const char *counted;         /* NULL, or a variable of it whose every element counts */
    int key;                     /* the column that names its rows, or -1 */
    bool is_spelt_otherwise;     /* keys match labels by value, as 7.0 does 007 */
    leap_excerpt key_name;
    int64_t *rows; /* the row, from 0, of each label */
    size_t reread; /* where its columns begin among the variables, if only those rows were read */
} leap_group_table;

/* Without labels, the key holds the numbers from 1 to the count of the rows. */
leap_status leap_key_find(const leap_numberer *c, const leap_numbering *n, leap_group_table *table);
/* Gives keys the cells of a column that names the rows of base's table and those of other's, in the
 * order of the former; or leaves it empty. */
leap_status leap_key_find_shared(const leap_numberer *c, const leap_numbering *n,
                                 const leap_variable *base, const leap_variable *other,
                                 leap_labels *keys);
/* Gives keys the cells of the key that name none of n's labels. */
leap_status leap_key_list(const leap_numberer *c, const leap_numbering *n,
                          const leap_group_table *table, leap_labels *keys);
/* Fills table->rows, which the caller frees. Refuses a key that is missing or repeated. */
leap_status leap_key_find_rows(const leap_numberer *c, const leap_numbering *n,
                               leap_group_table *table);

#endif
