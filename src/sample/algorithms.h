/* The table of sampling algorithms. No other code tests for an algorithm: it asks for a property of
 * the run's row, or calls one of the row's functions.
 *
 * To add an algorithm, give it a kind of trajectory in kernels/sampler unless it can use one that
 * is there, an adapter in src/adapt that sets the chains to that kind, and a row in algorithms.c.
 */
#ifndef LEAP_SAMPLE_ALGORITHMS_H
#define LEAP_SAMPLE_ALGORITHMS_H

#include "analysis/diagnostics/diagnosis.h"
#include "optimize/mode_search.h"
#include "sample/settings.h"

/* Properties of an algorithm. The table of options names those that each option needs. */
enum {
    LEAP_HAS_GRADIENT = 1 << 0,   /* without it, the program is compiled without a gradient */
    LEAP_HAS_WARMUP = 1 << 1,     /* each chain warms up, and then draws as long as it is asked */
    LEAP_HAS_PARTICLES = 1 << 2,  /* the draws are particles, whose number is fixed at the start */
    LEAP_HAS_SET_LENGTH = 1 << 3, /* a trajectory's length is set before it begins */
    LEAP_HAS_EXHAUSTION = 1 << 4, /* a trajectory ends by the exhaustion criterion */
    LEAP_HAS_TRANSFORM = 1 << 5,  /* its warm-up may reparameterise the program */
    LEAP_HAS_LOCAL_PARAMETERS = 1 << 6, /* a shard need not hold every parameter */
};

/* What an algorithm concludes from a finished run, besides the draws. */
typedef struct {
    const leap_attribute *attributes; /* for the trace, in the job's memory */
    int n_attributes;
    char line[256]; /* for the results, or empty */
} leap_conclusion;

/* The functions are in the order of a run. Each is local unless it says otherwise, and all but
 * adapt and find_typical_point may be NULL. */
struct leap_algorithm {
    const char *name; /* as --algorithm and the trace spell it */
    unsigned properties;

    /* Changes the usual settings to this algorithm's, and refuses values that do not suit it. */
    leap_status (*resolve)(leap_run_settings *settings, leap_error *err);
    /* Adds the options of its own that a resumed run must keep. */
    void (*identify)(const leap_run_settings *settings, leap_identity *identity);
    /* Changes the kernels' settings from those of NUTS. */
    void (*adjust_kernels)(const leap_run_settings *settings, leap_sampler_settings *kernels);
    /* Collective, and agreed. Refuses a job that it could not conclude. */
    leap_status (*check_job)(const leap_job *job, leap_error *err);

    /* Collective, and agreed. Moves the job's initial points before a warm-up, and adds the
     * gradients that this takes. */
    leap_status (*improve_starts)(leap_job *job, int64_t *n_gradients, leap_error *err);
    /* Collective, and agreed. Creates any search that must end before the first sync point. */
    leap_status (*create_search)(leap_job *job, const leap_sampler_settings *kernels,
                                 leap_mode_search **out, leap_error *err);
    /* For chains that do not sample the program's own density: the log density that a restored
     * chain should hold, given the program's result at its draw. May overwrite the result. */
    double (*find_target_density)(const leap_chain *chain, double *result);

    leap_adapter *adapt; /* at each sync point, until warm-up is over */
    /* For a run whose length is not known: says how far it has come, from the first chain's state
     * at the last sync point. That is NULL until this job has had one. */
    void (*describe_stage)(const leap_chain_state *first, char *text, size_t size);

    /* Whether a chain's log density was still rising when its warm-up ended. */
    bool (*ended_warmup_early)(const leap_chain *chain);
    /* A position from which a later run may start, or NULL. It must not depend on when this run
     * was stopped. */
    const double *(*find_typical_point)(const leap_chain *chain);
    /* Collective, and agreed, once every chain has finished. The result counts on rank 0. */
    leap_status (*conclude)(leap_job *job, const leap_run_settings *settings,
                            const leap_sampler_settings *kernels, leap_conclusion *conclusion,
                            leap_error *err);
    /* The second build of the program that conclude uses, so that `compile` can cache it. */
    leap_build_options (*choose_second_build)(const leap_job_request *request);
};

/* NULL beyond the last row. The first is the default, and has a gradient. */
const leap_algorithm *leap_algorithm_at(int index);

static inline bool leap_algorithm_has(const leap_algorithm *algorithm, unsigned properties)
{
    return (algorithm->properties & properties) == properties;
}

/* Writes the names of those with all these properties, in the table's order, as in "nuts|hmc". */
void leap_algorithm_list(unsigned properties, char *text, size_t size);

/* Tells the diagnostics about the algorithm that a trace names. */
leap_traits_finder leap_algorithm_find_traits;

#endif
