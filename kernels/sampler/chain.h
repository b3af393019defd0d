/* The state of one Markov chain: a struct of scalars and one block of vectors. Neither holds a
 * pointer, so a copy of their bytes is the same chain on a device. A checkpoint stores each field
 * and vector by name (src/record/checkpoint_fields.c). */
#ifndef LEAP_KERNELS_SAMPLER_CHAIN_H
#define LEAP_KERNELS_SAMPLER_CHAIN_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/math/random.h"
#include "kernels/model/parameters.h"
#include "kernels/sampler/transform/words.h"

enum { LEAP_DEPTH_LIMIT = 30, LEAP_RANK_BLOCK = 4, LEAP_MAX_MODES = 64 };

/* How a chain makes one iteration. sampler.h dispatches on it. Checkpoints hold these numbers. */
typedef enum {
    LEAP_TRAJECTORY_NO_U_TURN,    /* doubles (trajectory.h) until it turns back (termination.h) */
    LEAP_TRAJECTORY_STATIC,       /* has a set length (static_hmc.h) */
    LEAP_TRAJECTORY_EXHAUSTIVE,   /* doubles until it is exhausted (exhaustion.h) */
    LEAP_TRAJECTORY_RANDOM_WALK,  /* is one step without a gradient (random_walk.h) */
    LEAP_TRAJECTORY_QUARTER_TURN, /* is static, with a length that suits a normal (quarter_turn.h)
                                   */
} leap_trajectory_kind;

/* The same for every chain of a run. */
typedef struct {
    uint64_t seed;
    int64_t n_parameters; /* that this shard holds: the shared ones, and then its local ones */
    /* The most iterations of warm-up. One that ends sooner skips the rest, so that a draw always
     * has the same iteration number. */
    int64_t n_warmup;
    int64_t n_draws; /* kept: each is the last of `thin` iterations */
    int64_t thin;
    int max_depth;                /* from 1 to LEAP_DEPTH_LIMIT */
    int max_rank;                 /* of the metric's correction: a multiple of LEAP_RANK_BLOCK */
    int n_history;                /* the records in a chain's history (history.h) */
    double step_size;             /* where the search for one begins, or the fixed one */
    bool has_fixed_step_size;     /* only without warm-up */
    double trajectory_length;     /* HMC's, or 0 if warm-up is to find it */
    double exhaustion;            /* XHMC's threshold */
    int64_t n_particles;          /* in each chain (particles.h), or 0 if this is not SMC */
    int max_modes;                /* that SMC has room for (reference.h), up to LEAP_MAX_MODES */
    int64_t transform_length;     /* the room for a transform's words (reparam.h), or 0 */
    int64_t n_transform_vectors;  /* and for its local vectors. Both are the same on every shard */
    leap_parameter_layout layout; /* may be left zeroed if every parameter is shared */
} leap_sampler_settings;

LEAP_HD bool leap_has_locals(const leap_sampler_settings *settings)
{
    return leap_has_local_parameters(&settings->layout);
}

LEAP_HD int64_t leap_count_shared(const leap_sampler_settings *settings)
{
    return leap_has_locals(settings) ? settings->layout.n_shared : settings->n_parameters;
}

/* This shard's. */
LEAP_HD int64_t leap_count_local(const leap_sampler_settings *settings)
{
    return settings->n_parameters - leap_count_shared(settings);
}

/* The program's, on all the shards. */
LEAP_HD int64_t leap_count_all(const leap_sampler_settings *settings)
{
    return leap_has_locals(settings) ? settings->layout.n_all : settings->n_parameters;
}

typedef enum {
    LEAP_PHASE_SEARCH,     /* asks for gradients, to find a first step size */
    LEAP_PHASE_TRAJECTORY, /* asks for gradients, along a trajectory */
    LEAP_PHASE_CONSTANT,   /* has no parameters, so draws without asking */
    LEAP_PHASE_FINISHED,
    LEAP_PHASE_WAITING,  /* at a sync point, for all the other chains */
    LEAP_PHASE_WEIGHING, /* asks for the gradient at a particle that has been moved */
    LEAP_PHASE_IMPROPER, /* failed: the step size or the metric grew without limit */
    LEAP_PHASE_STUCK,    /* failed: no step is small enough to be accepted */
} leap_phase;

/* What the trace records about a draw. */
typedef struct {
    double log_density, energy, acceptance_rate, step_size;
    int64_t n_steps;
    int tree_depth;
    bool is_divergent;
} leap_transition;

/* A draw as the sampler leaves it, but for its position. */
typedef struct {
    leap_transition transition;
    int64_t chain; /* among the chains of its group */
    int64_t iteration;
} leap_raw_draw;

/* The progress of the present iteration. */
typedef struct {
    uint64_t directions; /* bit d says whether doubling d goes backward in time */
    bool is_backward;
    int depth;        /* completed doublings */
    int64_t n_leaves; /* in the subtree being built */
    int64_t n_steps;
    double sum_acceptance;
} leap_trajectory;

/* The choice of the next draw (proposal.h). Weights are exp(initial energy - energy - log_scale).
 */
typedef struct {
    double log_scale, tree_weight, subtree_weight;
    double threshold; /* the subtree's weight at which its candidate is next replaced */
    double candidate_log_density, candidate_energy;
    uint64_t n_randoms;
    bool is_swapped; /* within a trajectory, the draw and the candidate are in each other's place */
} leap_proposal;

/* What a chain and the sync points (src/adapt/sync_point.h) tell each other. */
typedef struct {
    /* The search for a first step size. */
    int direction; /* +1 doubles, -1 halves, 0 is not yet known */
    uint64_t n_trials;
    /* The adaptation of the step size, as the last sync point left it. */
    double target_accept;
    int64_t n_updates;                         /* each update is smaller than the one before */
    double tree_step_size, tree_target_accept; /* NUTS's, while quarter turns are tried */

    int64_t next_sync; /* the iteration after which the chain waits */
    bool wants_search; /* for a step size, when it goes on */
    bool is_ending;    /* the next sync point is the last of warm-up */
    int64_t n_warmup;  /* the iterations that warm-up took, once it has ended */
    int n_restarts;    /* the times that it was stuck, and was moved to another chain's draw */

    int64_t n_records, stride; /* in the history, and the iterations between them */

    /* Totals over the epoch, which is the time since the last sync point. */
    int64_t n_iterations, n_divergent, n_at_limit;
    double sum_acceptance, sum_log_step;
    double sum_chees, sum_chees_slope;
} leap_adaptation;

/* In SMC, the state of the chain's population. */
typedef struct {
    bool is_pilot; /* in the pilot pass, which is the first of the two */
    double temperature;
    double log_evidence; /* of the tempered density */
    double variance;     /* of log_evidence, if the particles were independent */
    /* Roughly, how the particles' log ratios (of posterior to reference) still correlate with their
     * values at the last resampling. */
    double memory;
    /* This chain's totals in this stage: the moves that had no chance of acceptance, and the
     * squared changes of its particles' tempered log ratios. */
    int64_t n_failed;
    double squared_jumps;
} leap_tempering;

typedef struct {
    uint64_t id; /* among all the chains of the run, from 0 */
    leap_phase phase;
    leap_trajectory_kind trajectory_kind; /* no-U-turn, until a sync point sets another */
    int64_t iteration;                    /* completed, warm-up included */
    int64_t n_gradients;
    int64_t n_divergent, n_at_max_depth; /* iterations after warm-up */
    double step_size;
    double split_limit;         /* the largest step of a split integrator (integrator.h), or 0 */
    double trajectory_length;   /* HMC's longest, in time */
    int rank;                   /* of the metric's correction */
    int depth_limit;            /* max_depth, or less in warm-up */
    double log_density, energy; /* at LEAP_VECTOR_SAMPLE */
    double initial_energy;
    double solver_work; /* what a gradient usually costs (src/runtime/solver_budget.h) */
    leap_trajectory trajectory;
    leap_proposal proposal;
    leap_adaptation adaptation;
    leap_tempering tempering;
    leap_transition last;
} leap_chain_state;

/* Totals over some chains since they began. Ranks sum it as an array of int64_t. */
typedef struct {
    int64_t n_running, n_waiting;
    int64_t n_iterations, n_gradients;
    int64_t n_divergent, n_at_max_depth; /* iterations after warm-up */
} leap_chain_totals;

/* Momenta are whitened, and a force is a whitened gradient (metric.h). */
typedef enum {
    LEAP_VECTOR_POSITION, /* the moving end of the trajectory, where the gradient is asked for */
    LEAP_VECTOR_MOMENTUM,
    LEAP_VECTOR_FAR_POSITION, /* the other end */
    LEAP_VECTOR_FAR_FORCE,
    LEAP_VECTOR_FAR_MOMENTUM,
    LEAP_VECTOR_SAMPLE, /* the chain's present draw */
    LEAP_VECTOR_SAMPLE_GRADIENT,
    LEAP_VECTOR_CANDIDATE, /* the draw from the subtree being built */
    LEAP_VECTOR_CANDIDATE_GRADIENT,
    LEAP_VECTOR_SCALE,  /* of the metric */
    LEAP_VECTOR_CENTRE, /* of the posterior, roughly: for HMC and XHMC */
    LEAP_N_VECTORS,
} leap_vector;

/* Those of reparam.h, each of n_parameters + 1 values. */
typedef enum {
    LEAP_POINT_DRAW,
    LEAP_POINT_CANDIDATE,
    LEAP_POINT_ASKED,
    LEAP_N_POINTS,
} leap_point;

enum { LEAP_SPAN_VECTORS = 3, LEAP_JOIN_SUMS = 6, LEAP_REPARAM_N_SUMS = 1 };

/* The sums over a chain's local parameters that travel in a step's all-reduce. */
enum {
    LEAP_SUM_START,  /* of the squared momenta with which the trajectory began, in its first step */
    LEAP_SUM_END,    /* of those at the end of this step */
    LEAP_SUM_CHANGE, /* these two are chees.h's */
    LEAP_SUM_RATE,
    LEAP_SUM_REPARAM, /* LEAP_REPARAM_N_SUMS of reparam.h's */
    /* LEAP_JOIN_SUMS for each join that this step would complete, in their order. */
    LEAP_SUM_JOINS = LEAP_SUM_REPARAM + LEAP_REPARAM_N_SUMS,
    LEAP_MAX_SUMS = LEAP_SUM_JOINS + LEAP_JOIN_SUMS * LEAP_DEPTH_LIMIT,
};

/* Where a chain's parts are, in the memory of whoever advances it. */
typedef struct {
    const leap_sampler_settings *settings;
    leap_chain_state *state;
    double *vectors; /* leap_chain_length values */
} leap_chain;

/* After the vectors come the metric's directions and their stretches, the history, SMC's modes,
 * the reparameterisation's points, work and words, and then what only a trajectory needs. */
LEAP_HD int64_t leap_chain_history_offset(const leap_sampler_settings *settings)
{
    return LEAP_N_VECTORS * settings->n_parameters +
           settings->max_rank * (leap_count_shared(settings) + 1);
}

LEAP_HD int64_t leap_chain_modes_offset(const leap_sampler_settings *settings)
{
    return leap_chain_history_offset(settings) +
           settings->n_history * (2 * settings->n_parameters + 1);
}

/* reference.h lays these out. */
enum { LEAP_MODE_LIST_WORDS = 5, LEAP_MODE_WORDS = 4 };

LEAP_HD int64_t leap_mode_length(int64_t n_parameters)
{
    return LEAP_MODE_WORDS + n_parameters * (n_parameters + 1);
}

LEAP_HD int64_t leap_chain_modes_length(const leap_sampler_settings *settings)
{
    const int64_t n = settings->n_parameters;
    return settings->max_modes == 0
               ? 0
               : LEAP_MODE_LIST_WORDS + 2 * n + settings->max_modes * leap_mode_length(n);
}

LEAP_HD int64_t leap_chain_reparam_offset(const leap_sampler_settings *settings)
{
    return leap_chain_modes_offset(settings) + leap_chain_modes_length(settings);
}

LEAP_HD int64_t leap_chain_reparam_length(const leap_sampler_settings *settings)
{
    if (settings->transform_length == 0)
        return 0;
    return LEAP_N_POINTS * (settings->n_parameters + 1) +
           LEAP_N_WORK_ARRAYS * leap_count_shared(settings) + settings->transform_length +
           settings->n_transform_vectors * leap_count_local(settings) +
           (leap_has_locals(settings) ? LEAP_TILE_WORDS : 0);
}

/* The values that matter between iterations, as at a sync point. */
LEAP_HD int64_t leap_chain_resting_length(const leap_sampler_settings *settings)
{
    return leap_chain_reparam_offset(settings) + leap_chain_reparam_length(settings);
}

/* The force and the rates come first. */
LEAP_HD int64_t leap_chain_spans_offset(const leap_sampler_settings *settings)
{
    return leap_chain_resting_length(settings) + leap_count_shared(settings) + settings->max_depth;
}

/* The doubles that one of a span's vectors of floats takes (spans.h). */
LEAP_HD int64_t leap_chain_span_vector_length(const leap_sampler_settings *settings)
{
    return (settings->n_parameters + 1) / 2;
}

/* Last come the sums over the local parameters, which hold only within a step. */
LEAP_HD int64_t leap_chain_sums_offset(const leap_sampler_settings *settings)
{
    const int64_t n_vectors =
        settings->max_depth > 1 ? LEAP_SPAN_VECTORS * (int64_t)settings->max_depth - 2 : 3;
    return leap_chain_spans_offset(settings) + n_vectors * leap_chain_span_vector_length(settings);
}

LEAP_HD int64_t leap_chain_count_sums(const leap_sampler_settings *settings)
{
    return leap_has_locals(settings) ? LEAP_SUM_JOINS + LEAP_JOIN_SUMS * settings->max_depth : 0;
}

/* What a chain adds to the all-reduce: see message.h. */
LEAP_HD int64_t leap_message_length(int64_t n_shared, int64_t n_sums)
{
    return 1 + n_shared + n_sums;
}

LEAP_HD int64_t leap_chain_length(const leap_sampler_settings *settings)
{
    return leap_chain_sums_offset(settings) + leap_chain_count_sums(settings);
}

LEAP_HD double *leap_chain_sums(const leap_chain *chain)
{
    return chain->vectors + leap_chain_sums_offset(chain->settings);
}

/* One of them, once the shards have added up their parts. It is 0 without local parameters. */
LEAP_HD double leap_chain_sum(const leap_chain *chain, int index)
{
    return leap_has_locals(chain->settings) ? leap_chain_sums(chain)[index] : 0.0;
}

LEAP_HD double *leap_chain_vector(const leap_chain *chain, leap_vector which)
{
    return chain->vectors + which * chain->settings->n_parameters;
}

/* [shared parameters]: at the moving point, between the end of a step and the start of the next. */
LEAP_HD double *leap_chain_force(const leap_chain *chain)
{
    return chain->vectors + leap_chain_resting_length(chain->settings);
}

/* [max_depth]: see exhaustion.h. */
LEAP_HD double *leap_chain_rates(const leap_chain *chain)
{
    return leap_chain_force(chain) + leap_count_shared(chain->settings);
}

/* [max_rank][shared parameters]. The metric of the local ones is diagonal. */
LEAP_HD double *leap_chain_directions(const leap_chain *chain)
{
    return leap_chain_vector(chain, LEAP_N_VECTORS);
}

/* [max_rank] */
LEAP_HD double *leap_chain_stretches(const leap_chain *chain)
{
    return leap_chain_directions(chain) +
           chain->settings->max_rank * leap_count_shared(chain->settings);
}

LEAP_HD double *leap_chain_history(const leap_chain *chain)
{
    return chain->vectors + leap_chain_history_offset(chain->settings);
}

LEAP_HD double *leap_chain_modes(const leap_chain *chain)
{
    return chain->vectors + leap_chain_modes_offset(chain->settings);
}

/* The chain's random bits for its present iteration. */
LEAP_HD leap_random_block leap_chain_random(const leap_chain *chain, leap_random_purpose purpose,
                                            uint64_t index)
{
    return leap_random_bits(chain->settings->seed, chain->state->id,
                            (uint64_t)chain->state->iteration, purpose, index);
}

#endif
