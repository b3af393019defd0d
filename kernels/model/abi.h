/* The interface between generated C and the process that loads it: the entry points that a program
 * exports (leap_compiled), and the services that it calls (leap_runtime). */
#ifndef LEAP_KERNELS_MODEL_ABI_H
#define LEAP_KERNELS_MODEL_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernels/portable.h"

enum {
    LEAP_MAX_BATCH_WIDTH = 4,
    LEAP_MAX_MESSAGE_VALUES = 24,
    LEAP_ORDER_DEPTH = 4,
    LEAP_ALIGNMENT = 64, /* bytes, of every array and structure that the runtime supplies */
};

typedef enum {
    LEAP_FAILURE_REJECT, /* rejects the point; the batch's other chains go on */
    LEAP_FAILURE_FATAL,  /* ends the run */
    LEAP_FAILURE_GUARD,  /* likewise, for a size or an index that later code relies on */
    LEAP_FAILURE_DATA,   /* likewise, for any check on data alone: the data are wrong */
} leap_failure_kind;

typedef enum {
    LEAP_ROLE_PARAMETER,
    LEAP_ROLE_TRANSFORMED,
    LEAP_ROLE_GENERATED,
    LEAP_ROLE_POSITION, /* not an output: the vector of unconstrained parameters */
    LEAP_ROLE_GIVEN, /* nor this: a parameter whose constrained values come next in that vector */
    /* Nor this: one whose unconstrained values do, with the axes in the order of their storage. */
    LEAP_ROLE_UNCONSTRAINED,
    LEAP_ROLE_MESSAGES, /* nor this: the words that one chain adds to a pass's collectives */
} leap_role;

/* A check's place in the order in which the density, run as written, would reach it: the serial
 * number of its outermost loop and that loop's index, the same for the loops within, and then its
 * own serial number. The rest is 0, as is all of it outside the density. Orders compare
 * lexicographically. */
typedef struct {
    int64_t steps[2 * LEAP_ORDER_DEPTH + 1];
} leap_order;

/* The loop has a fixed length, so that a GPU keeps an order in registers and not on a stack. */
LEAP_HD bool leap_precedes(const leap_order *first, const leap_order *second)
{
    bool precedes = false;
    for (int i = 2 * LEAP_ORDER_DEPTH; i >= 0; i--) {
        if (first->steps[i] != second->steps[i])
            precedes = first->steps[i] < second->steps[i];
    }
    return precedes;
}

/* A check in the program. In format, %v stands for the next value and %% for %. */
typedef struct {
    leap_failure_kind kind;
    int file, line, column;
    int n_values;
    const char *format;
    int depth; /* the loops that count in its order, whose indices follow its values */
    int serials[LEAP_ORDER_DEPTH + 1];
    /* The check is the density's, but reads only data, so prepare makes it. At some points a check
     * that precedes it in the program would have failed first. */
    bool is_early;
} leap_site;

/* In place of a chain's number within its batch. */
enum { LEAP_EVERY_CHAIN = -1, LEAP_CHAIN_OF_LANE = -2 };

/* How an array is stored: as rows of columns, by column within tiles of `tile` rows. If it is
 * sharded, its rows are a part of the declared axis `axis`, and dims has that axis first. */
typedef struct {
    bool is_int;
    int bytes; /* of an element */
    int tile;
    bool is_sharded;
    int axis;
    int64_t total; /* rows, over all shards */
    int rank;
    const int64_t *dims;
} leap_array;

typedef enum { LEAP_REDUCTION_SUM, LEAP_REDUCTION_MIN, LEAP_REDUCTION_MAX } leap_reduction;

/* What some rows of a linear recurrence do to its state, for each chain: factor * state + term. */
typedef struct {
    double factor[LEAP_MAX_BATCH_WIDTH], term[LEAP_MAX_BATCH_WIDTH];
} leap_link;

/* A sharded array of an entry point, as [n_outer][n_rows][n_inner] words. Its rows are a margin of
 * n_below, the shard's block, and another margin. */
typedef struct {
    void *words;
    int64_t n_outer, n_rows, n_inner, n_below;
} leap_bordered;

/* GET fills the border from the rows' owners, and PUT stores it there. Their reverses take the
 * adjoints of what those wrote, and add them to the adjoints of what they read. */
typedef enum {
    LEAP_EXCHANGE_GET,
    LEAP_EXCHANGE_PUT,
    LEAP_EXCHANGE_GET_REVERSE,
    LEAP_EXCHANGE_PUT_REVERSE,
} leap_exchange;

/* The words of a route that generated code reads: how many more rows than its block the shard will
 * have, and how many more the shards before it will. */
enum { LEAP_ROUTE_GAIN, LEAP_ROUTE_OFFSET, LEAP_ROUTE_WORDS };
/* And of a border's plan: how many rows the shard sends or receives in an exchange, and how many it
 * needs in each margin. */
enum { LEAP_BORDER_ROWS, LEAP_BORDER_BELOW, LEAP_BORDER_ABOVE, LEAP_BORDER_WORDS };

/* One of the density's collectives, as a shard that has left the pass needs to know it. */
typedef struct {
    enum { LEAP_COLLECTIVE_COMBINE, LEAP_COLLECTIVE_CARRY, LEAP_COLLECTIVE_EXCHANGE } kind;
    bool is_backward;   /* of a carry */
    leap_exchange how;  /* of an exchange, as is the next */
    size_t plan_offset; /* where its pointer is in the data */
} leap_collective;

/* How the sufficient statistics keep the linear values' covariance: not at all, pooled over the
 * groups, or for each group. */
typedef enum { LEAP_SPREAD_NONE, LEAP_SPREAD_POOLED, LEAP_SPREAD_BY_GROUP } leap_spread;

/* An accumulator of sufficient statistics takes rows of a weight, keys, linear values and values
 * that messages show. It groups those with equal keys, and gives back *summary rows*: a row of the
 * group, then an offset for each linear value, then a flag. If the flag is 1, the weight is the
 * group's and the offset leads to its mean. If it is 0, the weight is 1, and the outer products of
 * all such offsets add up to the weighted ones of the rows' offsets from their means. */
typedef struct {
    int64_t n_keys, n_linear, n_shown;
    leap_spread spread;
    int64_t n_rows; /* over all shards */
    /* It gives up unless each summary row replaces min_gain rows, and all fit in max_bytes. */
    int64_t min_gain, max_bytes;
    int line;
} leap_stats_shape;

typedef struct leap_context leap_context;
typedef struct leap_invocation leap_invocation; /* kernels/model/routine.h */

/* The services of src/runtime. One that returns NULL or false has recorded why, and the code
 * returns. */
typedef struct {
    void *(*read)(leap_context *context, const char *name, const leap_array *array);
    /* Collective. The halo's rows, from first on, of a sharded array. block is this shard's rows.
     */
    void *(*fetch)(leap_context *context, const leap_array *halo, int64_t first, void *block);
    /* Collective. A minimum or a maximum has one value. */
    bool (*reduce)(leap_context *context, leap_reduction how, bool is_int, void *values,
                   int64_t count);
    /* Collective. Plans to send each row of this shard's block of `total` to its destination or, if
     * rows may spill and those are uneven, so that all shards get as many. It renumbers the
     * destinations, which then serve only `move`. */
    int64_t *(*route)(leap_context *context, int16_t *destinations, int64_t total, bool may_spill);
    /* Collective. The rows that come to this shard, in their old order. With no block, each has its
     * *shift*: its old number less its new one, both among all the shards' rows. */
    void *(*move)(leap_context *context, const leap_array *moved, const int64_t *route,
                  const int16_t *destinations, void *block, bool is_last_use);
    /* Notes that this shard reaches a row of `total`, for the next border. It need not exist. */
    void (*reach)(leap_context *context, int64_t total, int64_t row);
    /* Collective. Plans the exchanges of the rows that were reached, each of at most row_words. A
     * *packed* border lies in the upper margin, without the rows between those. */
    int64_t *(*plan_border)(leap_context *context, int64_t total, int64_t row_words,
                            bool is_packed);
    /* Where an array with a packed border has the row, or -1 if it has not. */
    int64_t (*locate)(const int64_t *plan, int64_t row);
    /* The density's collectives, which return false if this shard learns that another has left the
     * pass. combine is as reduce, but a minimum or a maximum has a value for each chain. carry
     * replaces this shard's link by that of all the shards before it. A draw may call the last two
     * straight after a reduce. */
    bool (*combine)(leap_context *context, leap_reduction how, bool is_int, void *values,
                    int64_t count);
    bool (*carry)(leap_context *context, bool is_backward, leap_link *link);
    bool (*exchange)(leap_context *context, const int64_t *plan, leap_exchange how,
                     const leap_bordered *array);
    bool (*open_stats)(leap_context *context, const leap_stats_shape *shape);
    /* False if the accumulator has given up, which is no failure. */
    bool (*add_to_stats)(leap_context *context, const double *row);
    /* Collective. Counts the summary rows, or gives -1 if any shard has given up. */
    bool (*close_stats)(leap_context *context, int64_t *n_rows);
    /* This shard's block of the summary rows. It frees the accumulator. */
    void *(*take_stats)(leap_context *context, const leap_array *array);
    bool (*has)(leap_context *context, const char *name);
    /* axis is the sharded one, or -1. */
    bool (*declare)(leap_context *context, const char *name, leap_role role, bool is_int, int axis,
                    int rank, const int64_t *dims);
    /* Memory of count 8-byte words that lasts as long as the model, unless it is released. */
    void *(*allocate)(leap_context *context, int64_t count);
    void (*release)(leap_context *context, void *memory);
    /* The slow paths of kernels/model/support.h. */
    void *(*more_scratch)(leap_context *context, int64_t count);
    char *(*more_tape)(leap_context *context, const char *top, size_t n_more);
    /* table is [1 + n_values + depth][n_lanes]: whether each lane failed, then the site's values.
     */
    void (*fail)(leap_context *context, const leap_site *site, int chain, int n_lanes,
                 const double *table);
    void (*print)(leap_context *context, const char *format, const double *values);
    double (*random)(leap_context *context, int64_t index);
    bool (*call)(leap_context *context, const leap_invocation *call);
} leap_runtime;

/* The working memory of one thread for one batch of chains. */
struct leap_context {
    const leap_runtime *runtime;
    int64_t shard, n_shards;
    const int64_t *offsets; /* where each variable starts in a draw */
    /* Scratch is a stack of 8-byte words, numbered across chunks that never move. The chunk in use
     * holds words chunk_start up to chunk_end. */
    int64_t scratch_used, chunk_start, chunk_end;
    double *chunk;
    char *tape_top, *tape_end;
    int64_t rows_visited;
    int64_t first_row, end_row; /* of this shard's, for a write whose rows are apart */
    bool has_failed;            /* for some chain */
    bool has_passed_barriers;   /* a prologue that has any has run to its end */
    /* How far prepare or write has come: the divided loops that it has left, and the outputs that
     * it has reached. */
    int64_t n_divided_loops, n_outputs;
    struct leap_workspace *workspace; /* the runtime's own state, which generated code ignores */
};

typedef void leap_row_code(leap_context *context, const void *data, const void *chain_context,
                           void *partial, int64_t begin, int64_t end);

typedef struct {
    leap_row_code *run;
    /* A failure in this loop can precede only the checks whose serial numbers are above this. */
    int min_serial;
    /* If the rows are in the program's order, the first serial number of the earliest check in the
     * loop; otherwise 0. After a failure with that number, no later row can have an earlier one. */
    int leading_serial;
} leap_row_loop;

typedef struct leap_draw_code leap_draw_code; /* kernels/model/draws.h */

/* A program's density as CUDA kernels: see kernels/model/pass.h. */
typedef struct {
    const char *source; /* one complete file, which under NVRTC includes no header */
    size_t chain_context_bytes;
    const leap_site *sites;
    /* Names each array that the kernels read: where its pointer is in data, and its 8-byte words.
     */
    void (*visit_arrays)(const void *data,
                         void (*visit)(void *context, size_t offset, int64_t count), void *context);
    const leap_draw_code *draws; /* NULL if no loop of a draw has a kernel */
} leap_device_code;

/* data holds what prepare computes, chain_context what one batch's prologue computes, and partial
 * what one thread's row loops add up for that batch. Arrays of a batch are [element][batch_width].
 */
typedef struct {
    int batch_width;
    int n_row_loops;
    bool is_divided; /* the shards divide some loop of the density, if only outside the row loops */
    /* The density can return at a failure, and fail in other ways than by rejecting. */
    bool has_barriers;
    int n_prologue_collectives, n_collectives; /* that a whole prologue calls, and a whole pass */
    const leap_collective *collectives;
    int row_alignment; /* ranges of rows start at a multiple of this */
    size_t data_bytes, chain_context_bytes, partial_bytes;
    void (*prepare)(leap_context *context, void *data);
    /* rows[2 * loop] is the loop's row count, and rows[2 * loop + 1] this shard's. */
    void (*count_rows)(const void *data, int64_t *rows);

    /* One gradient: prologue; then for each thread open, and row_loops over its ranges; close for
     * each thread in turn; epilogue. result, zeroed, receives the log density, then the gradient.
     */
    void (*prologue)(leap_context *context, const void *data, void *chain_context,
                     const double *position, double *result);
    void (*open)(leap_context *context, const void *data, const void *chain_context, void *partial,
                 bool is_first_thread);
    const leap_row_loop *row_loops;
    void (*close)(const void *data, void *chain_context, const void *partial, bool is_first_thread);
    void (*epilogue)(leap_context *context, const void *data, const void *chain_context);

    bool writes_together; /* write is collective, and gives each shard's part of a draw */
    /* Even so it calls no collective, and computes only the context's rows of sharded arrays. */
    bool writes_rows_apart;
    /* For one chain. unconstrain, which may be NULL, reads and writes the same array. */
    void (*write)(leap_context *context, const void *data, const double *position, double *result);
    void (*unconstrain)(leap_context *context, const void *data, const double *position,
                        double *result);

    /* In code built for a GPU, this replaces the five functions of a gradient, which are NULL. */
    const leap_device_code *device;
} leap_compiled;

#define LEAP_COMPILED_SYMBOL "leap_compiled_program"

#endif
