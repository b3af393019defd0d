/* What the chains decide at their meetings: their metrics and step sizes, when they meet next, and
 * when warm-up ends (docs/sampling.md). Local. */
#ifndef LEAP_ADAPT_WINDOWED_H
#define LEAP_ADAPT_WINDOWED_H

#include "adapt/metric.h"
#include "base/arena.h"

typedef struct {
    leap_metric_form form;
    double target_accept;
    bool may_raise_target;
    bool is_seeded;           /* the chains have a metric and a step size from another run */
    bool ends_when_converged; /* and otherwise after the settings' n_warmup iterations */
} leap_warmup_options;

/* For all the chains of a run, in order, which wait at one iteration. The first meeting is at
 * iteration 0, even without a warm-up. Call inside leap_arena_run. */
void leap_warmup_on_sync(leap_arena *arena, const leap_warmup_options *options,
                         const leap_chain *chains, int64_t n_chains);

/* For a chain whose warm-up has ended, by any algorithm: whether its log density was still rising
 * then. False if that cannot be told. */
bool leap_warmup_left_climbing(const leap_chain *chain);

#endif
