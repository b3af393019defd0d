/* Adaptation happens at sync points: iterations at which every chain of the run waits, while each
 * rank changes the state of its own from statistics over them all (reduce.h). Each algorithm has an
 * adapter that does this, and tells the chains when to wait next. The first sync point is at
 * iteration 0, even without a warm-up.
 *
 * In these folders, "collective" means over both the shards and the groups of a sync point. */
#ifndef LEAP_ADAPT_SYNC_POINT_H
#define LEAP_ADAPT_SYNC_POINT_H

#include "base/arena.h"
#include "kernels/sampler/chain.h"
#include "linalg/matrix.h"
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
    int64_t n_superchains; /* or 0 if each chain has its own start */

    /* For SMC. */
    double spread;          /* the standard deviation of the first reference */
    int64_t n_populations;  /* chain c belongs to number c % n_populations */
    double min_solver_work; /* the least that a pass begins with, as in leap_chain_state */
} leap_adapt_options;

/* What it takes to fit a transform. */
typedef struct {
    /* In the later groups its blocks have no families or parents. */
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

typedef struct leap_sync_scratch leap_sync_scratch;

typedef struct {
    const leap_adapt_options *options;
    const leap_chain *chains; /* this group's, of which there is at least one */
    int64_t n_chains;
    int64_t n_all_chains;         /* which the groups divide in order, as by leap_share_of */
    leap_reparam_source *reparam; /* may be NULL if no transform is to be fitted */
    /* The ranks that hold the other local parameters of these chains, and those that hold the other
     * chains. Either is this rank alone if there are none. */
    leap_comm *shards, *groups;

    /* leap_sync_point_run sets the rest. */
    const leap_sampler_settings *settings;
    int64_t iteration; /* at which the chains wait */
    int64_t n_warmup;  /* the settings', unless the last iterations are kept for another adapter */
    leap_arena *arena; /* lasts for this sync point */
    const leap_structure *structure; /* NULL if no transform is to be fitted */
    leap_sync_scratch *scratch;
} leap_sync_point;

/* Collective. Sets each chain's adaptation.next_sync, to INT64_MAX once warm-up is over. Any rank
 * may fail alone, by abandoning the arena. */
typedef void leap_adapter(const leap_sync_point *sync);

/* Collective, and agreed. Runs an adapter. A communicator that is NULL stands for this rank alone.
 * On a rank where a parameter made it fail by spreading without limit, *improper_parameter becomes
 * its place in the program's order, and elsewhere -1. */
leap_status leap_sync_point_run(leap_adapter *adapt, leap_sync_point sync,
                                int64_t *improper_parameter, leap_error *err);

/* The calls below are for adapters, and are local unless they say otherwise. */

/* The first is collective over the shards, and the second over the groups too. If one of those
 * ranks has failed, this one fails with it. Between any work that may fail, such as allocation, and
 * a call on a communicator there must be one of these. The calls of reduce.h include it. */
void leap_sync_point_check_shards(const leap_sync_point *sync);
void leap_sync_point_check(const leap_sync_point *sync);

/* A view in which this chain is the run's only one, so that no other group takes part. */
const leap_sync_point *leap_sync_point_isolate(const leap_sync_point *sync,
                                               const leap_chain *chain);

/* The group that has the chain with this id. */
int leap_sync_point_find_group(const leap_sync_point *sync, int64_t id);

/* Words that are not initialised, and are aligned alike everywhere, since BLAS may add in another
 * order at another alignment. They last until the next call. */
leap_matrix_pool leap_sync_point_take_pool(const leap_sync_point *sync, int64_t n_words);

/* Room through which long vectors are reduced in pieces. It has LEAP_BUFFER_WORDS values, and
 * LEAP_BUFFER_ROW more for each chain that a group may have. */
enum { LEAP_BUFFER_WORDS = 1 << 17, LEAP_BUFFER_ROW = 8 };
double *leap_sync_point_buffer(const leap_sync_point *sync);

static inline int64_t leap_sync_point_count_most_chains(const leap_sync_point *sync)
{
    return (sync->n_all_chains - 1) / leap_comm_size(sync->groups) + 1;
}

/* parameter is an index of this shard's. */
_Noreturn void leap_sync_point_fail_improper(const leap_sync_point *sync, int64_t parameter);

/* Ends warm-up here. The chains skip the iterations that are left of it. */
void leap_sync_point_end_warmup(const leap_sync_point *sync);

static inline double leap_sync_point_target_accept(const leap_sync_point *sync, double usual)
{
    return sync->options->target_accept > 0.0 ? sync->options->target_accept : usual;
}

#endif
