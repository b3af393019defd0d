/* Computes a model's log density and gradient on the CPU, for several chains at a time. Local
 * unless it says otherwise. */
#ifndef LEAP_MODEL_EVALUATOR_H
#define LEAP_MODEL_EVALUATOR_H

#include "model/model.h"
#include "runtime/solver_budget.h"

typedef struct leap_evaluator leap_evaluator;

/* Working memory for n_chains chains, whose rows n_threads OpenMP threads divide. Several
 * evaluators of one model may run at once, each called from one thread. Calls stop allocating
 * once their working memory has reached its size, normally after the first.
 *
 * budget may be NULL. Otherwise it limits the solvers, and must outlive the evaluator. A gradient
 * that its interrupter ends fails with LEAP_STOPPED. */
leap_status leap_evaluator_create(const leap_model *model, int n_chains, int n_threads,
                                  leap_solver_budget *budget, leap_evaluator **out,
                                  leap_error *err);
void leap_evaluator_destroy(leap_evaluator *evaluator);

/* One pass over this shard's rows for all chains. positions[c] has n_parameters values, or is NULL
 * for a chain with nothing to ask, whose results are left alone. results[c] receives this shard's
 * part of the log density and then of its gradient, n_parameters + 1 values: their sums over the
 * shards are the whole. A chain that the program rejects gets a log density of minus infinity.
 * The gradient by its local parameters is whole. Fails if a chain's first failure on this shard is
 * a fatal error.
 *
 * If the density has collectives, this is collective over the group, but not agreed, and
 * the same chains must ask on every shard. */
leap_status leap_evaluator_gradient(leap_evaluator *evaluator, const double *const *positions,
                                    double *const *results, leap_error *err);
/* What a shard that has failed calls instead, so that no other waits for it inside the density. */
void leap_evaluator_leave(leap_evaluator *evaluator, const double *const *positions);

/* Collective over the group, and agreed there. For when any shard has failed; st is this one's
 * status. A fatal error of the last pass counts only if no shard has rejected its chain earlier in
 * the program. If none counts, this gives LEAP_OK, and the sums of the pass's results hold. */
leap_status leap_evaluator_agree(leap_evaluator *evaluator, leap_status st, leap_error *err);

/* True if the last pass rejected the chain on this shard; why then names the first statement that
 * did. That may take another pass, since one ends as soon as all its chains are rejected. */
bool leap_evaluator_rejection(leap_evaluator *evaluator, int chain, leap_order *order,
                              leap_error *why);

/* Rows that the kernels have visited so far, counted by the kernels, once per batch of chains. */
int64_t leap_evaluator_rows_visited(const leap_evaluator *evaluator);

#endif
