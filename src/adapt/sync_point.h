/* Adaptation happens at sync points: iterations at which every chain of the run waits, while one
 * rank sees them all and changes their state. Each algorithm has an adapter that does this, and
 * tells the chains when to wait next. The first sync point is at iteration 0, even without a
 * warm-up. Local. */
#ifndef LEAP_ADAPT_SYNC_POINT_H
#define LEAP_ADAPT_SYNC_POINT_H

#include "base/arena.h"
#include "kernels/sampler/chain.h"
#include "mpi/comm.h"
#include "reparam/structure.h"

/* In the order of --metric's words. */
typedef enum {
    LEAP_METRIC_AUTO,
    LEAP_METRIC_DIAGONAL,
    LEAP_METRIC_LOW_RANK,
    LEAP_METRIC_DENSE,
} leap_metric_form;

typedef struct {
    leap_metric_form metric;
    double target_accept;     /* 0 leaves it to the adapter */
    bool is_warm_start;       /* the chains have a metric and a step size from another run */
    bool ends_when_converged; /* otherwise warm-up takes all the settings' n_warmup iterations */
    bool may_split;           /* the adapter may choose the dynamics of adapt/dynamics.h */
    /* A gradient takes long enough that fewer of them are worth more than antithetic draws. */
    bool has_costly_gradient;

    /* For SMC. */
    double spread;          /* the standard deviation of the first reference */
    int64_t n_populations;  /* chain c belongs to number c % n_populations */
    double min_solver_work; /* the least that a pass begins with, as in leap_chain_state */
} leap_adapt_options;

/* What it takes to fit a transform. */
typedef struct {
    leap_structure structure;
    leap_oracle oracle;
    int64_t n_gradients; /* that the oracle has given at this sync point */
} leap_reparam_source;

/* The acceptance rate that a sampler with gradients aims for, unless it is given another. */
#define LEAP_USUAL_TARGET_ACCEPT 0.8

/* The gain in log density for which a start is moved. Many rows give far more than this, and the
 * funnel of a hierarchical model gives less. */
static inline double leap_least_ascent(int64_t n_parameters)
{
    return 4.0 * (double)(n_parameters + 10);
}

typedef struct {
    const leap_adapt_options *options;
    const leap_sampler_settings *settings;
    const leap_chain *chains; /* all of the run's, in order */
    int64_t n_chains;
    int64_t iteration; /* at which they wait */
    int64_t n_warmup;  /* the settings', unless the last iterations are kept for another adapter */
    leap_arena *arena; /* lasts for this sync point */
    leap_reparam_source *reparam; /* NULL if no transform is to be fitted */
    int64_t *improper_parameter;
    /* The ranks that hold the other local parameters of these chains, and those that hold the other
     * chains. Either is this rank alone if there are none. */
    leap_comm *shards, *groups;
} leap_sync_point;

/* Sets each chain's adaptation.next_sync, to INT64_MAX once warm-up is over. Fails by abandoning
 * the arena. */
typedef void leap_adapter(const leap_sync_point *sync);

/* Runs an adapter on the chains. *improper_parameter becomes the index of the parameter that made
 * it fail by spreading without limit, or else -1. */
leap_status leap_sync_point_run(leap_adapter *adapt, const leap_adapt_options *options,
                                leap_reparam_source *reparam, const leap_chain *chains,
                                int64_t n_chains, int64_t *improper_parameter, leap_error *err);

/* The calls below are for adapters. */

_Noreturn void leap_sync_point_fail_improper(const leap_sync_point *sync, int64_t parameter);

/* Ends warm-up here. The chains skip the iterations that are left of it. */
void leap_sync_point_end_warmup(const leap_sync_point *sync);

static inline double leap_sync_point_target_accept(const leap_sync_point *sync, double usual)
{
    return sync->options->target_accept > 0.0 ? sync->options->target_accept : usual;
}

#endif
