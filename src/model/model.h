/* A compiled program joined to one shard of its data, evaluated on the CPU. Everything is local
 * unless it says otherwise. */
#ifndef LEAP_MODEL_MODEL_H
#define LEAP_MODEL_MODEL_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "io/data/data.h"
#include "io/digests.h"
#include "jit/program.h"
#include "kernels/model/abi.h"
#include "mpi/grid.h"

typedef struct leap_model leap_model;
typedef struct leap_evaluator leap_evaluator;

typedef struct {
    leap_comm *group; /* the shards, in their order; it must outlive the model */
    int shard, n_shards;
    uint64_t seed;
    const int64_t *data_seed; /* NULL, or another for the random numbers of transformed data */
    bool prints; /* whether this rank shows what the program prints while it prepares its data */
    int n_row_threads; /* that will divide the rows; 0 counts as 1 */
    /* NULL, or receives whether this shard failed a check of the density, on data alone, that a
     * failure for the parameters may precede. See keeps_data_checks. */
    bool *failed_early;
} leap_model_options;

typedef enum {
    LEAP_OUTPUT_PARAMETER,
    LEAP_OUTPUT_TRANSFORMED,
    LEAP_OUTPUT_GENERATED,
} leap_output_role;

/* One variable of a draw: count values in row-major order, from values[offset]. If it is sharded,
 * they are those of this shard's part: n_own indices along one axis, from first. */
typedef struct {
    const char *name;
    leap_output_role role;
    bool is_int;
    int rank;
    const int64_t *dims;
    int64_t offset, count;
    bool is_sharded;
    int axis;
    int64_t first, n_own;
} leap_output;

/* What became of the row loops that the plan collapses. */
typedef struct {
    int64_t n_rows, n_summary_rows; /* the first were replaced by the second, over all shards */
    const char *why_kept; /* NULL, or why the loop at that line keeps its rows after all */
    int kept_line;
} leap_collapse_report;

typedef struct {
    int64_t n_parameters;   /* unconstrained; may be 0 */
    int64_t n_values;       /* in this shard's part of one draw */
    bool writes_together;   /* see leap_evaluator_write */
    bool writes_rows_apart; /* see leap_evaluator_write_rows */
    leap_digests digests;   /* of the data, whatever their format and however they are sharded */
    const char *reductions; /* the lines that compiler/provenance/reductions.h stores */
    int n_outputs;
    const leap_output *outputs;
    /* In a narrowed program, the parameters whose values make up a position, in their order. */
    int n_given;
    const leap_output *given;
    int64_t n_rows; /* summed over the row loops */
    leap_collapse_report collapse;
} leap_model_info;

/* Collective over the group, and agreed there. Reads and checks this shard's data, runs transformed
 * data and lays out the rows. The module must outlive the model; the data need not. */
leap_status leap_model_create(const leap_module *module, leap_data *data,
                              const leap_model_options *options, leap_model **out, leap_error *err);
void leap_model_destroy(leap_model *model);
const leap_model_info *leap_model_describe(const leap_model *model);

/* Replaces the entries of position[n_parameters] whose parameters initial gives, which it takes. */
leap_status leap_model_unconstrain(const leap_model *model, leap_data *initial, double *position,
                                   leap_error *err);

/* Working memory for n_chains chains, whose rows n_threads OpenMP threads divide. Several
 * evaluators of one model may run at once, each called from one thread. Calls stop allocating
 * once their working memory has reached its size, normally after the first. */
leap_status leap_evaluator_create(const leap_model *model, int n_chains, int n_threads,
                                  leap_evaluator **out, leap_error *err);
void leap_evaluator_destroy(leap_evaluator *evaluator);

/* One pass over this shard's rows for all chains. positions[c] has n_parameters values, or is NULL
 * for a chain with nothing to ask, whose results are left alone. results[c] receives this shard's
 * part of the log density and then of its gradient, n_parameters + 1 values: their sums over the
 * shards are the whole. A chain that the program rejects gets a log density of minus infinity.
 * Fails if a chain's first failure on this shard is a fatal error. */
leap_status leap_evaluator_gradient(leap_evaluator *evaluator, const double *const *positions,
                                    double *const *results, leap_error *err);

/* Collective over the group, and agreed there. For when any shard has failed; st is this one's
 * status. A fatal error of the last pass counts only if no shard has rejected its chain earlier in
 * the program. If none counts, this gives LEAP_OK, and the sums of the pass's results hold. */
leap_status leap_evaluator_settle(leap_evaluator *evaluator, leap_status st, leap_error *err);

/* True if the last pass rejected the chain on this shard; why then names the first statement that
 * did. That may take another pass, since one ends as soon as all its chains are rejected. */
bool leap_evaluator_rejection(leap_evaluator *evaluator, int chain, leap_order *order,
                              leap_error *why);

/* Rows that the kernels have visited so far, counted by the kernels, once per batch of chains. */
int64_t leap_evaluator_rows_visited(const leap_evaluator *evaluator);

/* The values[n_values] of one draw, on any shard. chain and iteration key its random numbers, with
 * the model's seed. If the program fails, all variables of that block and of later ones are NaN.
 * For a rejection *is_rejected is set and err says why, although the call succeeds. If the model
 * writes together, this is collective over the group and agreed there. */
leap_status leap_evaluator_write(leap_evaluator *evaluator, const double *position, int64_t chain,
                                 int64_t iteration, double *values, bool *is_rejected,
                                 leap_error *err);
/* The same, but always local, and only for a model that writes its rows apart: a narrowed one whose
 * outputs are all sharded, and whose rows do not depend on each other. It computes the given rows,
 * counted from this shard's first, and does not make NaN of what it leaves unset. */
leap_status leap_evaluator_write_rows(leap_evaluator *evaluator, const double *position,
                                      int64_t chain, int64_t iteration, leap_share rows,
                                      double *values, bool *is_rejected, leap_error *err);

#endif
