/* A draw whose divided loops run on the GPU: the interface between the host's function, its
 * kernels and the engine. This is C and CUDA C++ alike.
 *
 * The host runs the rest of the draw. Each array that a kernel uses has a copy on the device, and
 * the engine moves it only when one side needs what the other has written. Every kernel has
 * LEAP_TEAM_THREADS threads in a block, and one leap_draw_launch as its argument:
 *
 *   leap_draw_K         loop K, with a thread for a row; each block leaves a record
 *   leap_gather         one block; combines n_rows records into the first, by the words' kinds
 *   leap_fill           sets the n_rows elements of words[0] to words[1]
 *   leap_add_wide_sums  adds the n_rows wide sums of words[1] to words[0], and clears them */
#ifndef LEAP_KERNELS_MODEL_DRAWS_H
#define LEAP_KERNELS_MODEL_DRAWS_H

#include "kernels/model/pass.h"

enum {
    LEAP_MAX_WORDS = 480, /* keeps a kernel's argument within CUDA's 4,096 bytes */
    LEAP_WIDE_WORDS = 82, /* of an exact sum over the whole range of a double */
    /* With fewer rows on a shard, launches and waits are taken to cost more than they save. */
    LEAP_MIN_DRAW_ROWS = 10000,
};

typedef union {
    double real;
    int64_t integer;
    void *array;
} leap_word;

/* A record's words: the first row that failed, or INT64_MAX; its check, from 1 in
 * leap_device_code.sites, and the message's values; then the loop's totals. */
enum {
    LEAP_RECORD_ROW,
    LEAP_RECORD_SITE,
    LEAP_RECORD_VALUES,
    LEAP_RECORD_TOTALS = LEAP_RECORD_VALUES + (int)LEAP_MAX_MESSAGE_VALUES,
};

typedef enum {
    LEAP_REAL_SUM,
    LEAP_REAL_MIN,
    LEAP_REAL_MAX,
    LEAP_INT_SUM,
    LEAP_INT_MIN,
    LEAP_INT_MAX,
} leap_total_kind;

typedef struct {
    uint64_t seed, chain, iteration;
    int64_t shard, n_shards;
    int64_t n_rows;
    double *scratch; /* n_scratch words for each thread */
    int64_t n_scratch;
    leap_word *records;
    int n_totals;
    leap_word words[LEAP_MAX_WORDS]; /* for a loop: its arrays, then its scalars */
} leap_draw_launch;

typedef struct {
    int array;
    bool is_written;
    bool is_summed; /* the kernel gets the wide sums in the array's place */
} leap_array_use;

typedef struct {
    int n_uses, n_scalars, n_totals; /* the totals are the first scalars */
    bool can_fail;
    const leap_array_use *uses;
    const leap_total_kind *totals;
} leap_draw_loop;

typedef struct {
    int64_t n_rows, n_scratch;
} leap_loop_size;

typedef struct {
    const void *data; /* the array, if the setup block made it; otherwise NULL */
    int64_t n_bytes;
    bool is_output;
} leap_draw_array;

/* The engine's services. One that returns false has recorded why, and the code returns. */
typedef struct leap_offload leap_offload;
struct leap_offload {
    /* The array begins its life at that place on the host. Unless fill is NULL, whichever side uses
     * it first finds that word in each element. */
    void (*declare)(leap_offload *gpu, int array, void *host, const leap_word *fill);
    /* The host is about to use the array. */
    bool (*use_on_host)(leap_offload *gpu, int array, bool will_write);
    /* Runs a loop, and updates its totals. */
    bool (*run)(leap_offload *gpu, int loop, leap_word *scalars);
    int64_t min_rows;              /* the fewest that are worth a launch */
    struct leap_cuda_draws *draws; /* the engine's own state, which generated code ignores */
};

struct leap_draw_code {
    int n_loops, n_arrays;
    const leap_draw_loop *loops;
    /* The sizes, which are the same in every draw. */
    void (*measure)(const leap_context *context, const void *data, leap_loop_size *loops,
                    leap_draw_array *arrays);
    /* As leap_compiled.write, but outputs may be left on the device. */
    void (*write)(leap_context *context, leap_offload *gpu, const void *data,
                  const double *position, double *result);
};

#endif
