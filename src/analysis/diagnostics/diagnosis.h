/* What a trace says of how its run went, from which the findings follow
 * (analysis/diagnostics/findings.h). */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_DIAGNOSIS_H
#define LEAP_ANALYSIS_DIAGNOSTICS_DIAGNOSIS_H

#include "analysis/diagnostics/summary.h"

/* Betancourt (2016), arXiv:1604.00695. */
#define LEAP_MIN_BFMI 0.3

/* Attributes of the trace, for what its draws do not show. */
#define LEAP_DIAGNOSIS_DIVERGENT "divergent_iterations"
#define LEAP_DIAGNOSIS_AT_MAX_DEPTH "max_depth_iterations"
#define LEAP_DIAGNOSIS_REJECTED "rejected_draws"
#define LEAP_DIAGNOSIS_REJECTION "rejection"
#define LEAP_DIAGNOSIS_LACKS_ESS "is_short_of_until_ess"
#define LEAP_DIAGNOSIS_NONSTATIONARY "climbing_chains"
#define LEAP_DIAGNOSIS_LOST_STARTS "starts_without_mode"
#define LEAP_DIAGNOSIS_LOWER_STARTS "starts_at_lower_modes"
#define LEAP_DIAGNOSIS_EVIDENCE_DOUBT "log_marginal_likelihood_failure"
#define LEAP_DIAGNOSIS_MODES_LEFT_OUT "modes_left_out"
#define LEAP_DIAGNOSIS_MODES_LOST "modes_lost"
#define LEAP_DIAGNOSIS_RARE_MODES "rare_modes"

typedef struct {
    int64_t n_divergent, n_at_max_depth;
    double step_size, acceptance, n_steps, bfmi; /* NaN where the trace has none */
    bool is_stuck;
} leap_chain_facts;

/* What the diagnostics need to know of the sampler that made a trace. All are false for a trace
 * that none of our samplers made. */
typedef struct {
    bool is_resumable;
    bool has_particles;  /* in populations, in place of a warm-up and successive draws */
    bool lacks_momentum; /* so its energy is only the log density */
} leap_sampler_traits;

/* Looks those up by the trace's algorithm attribute. The table of algorithms supplies one. */
typedef leap_sampler_traits leap_traits_finder(const char *algorithm);

typedef struct {
    leap_trace_reader *reader;
    leap_sampler_traits sampler;
    bool is_approximation; /* the draws are independent, and come with their own density, log_q */
    char *algorithm;       /* or NULL */
    int64_t n_chains, n_draws;   /* n_draws is each chain's. If it is 0, nothing below is set */
    int64_t n_warmup;            /* 0 if the trace does not say */
    int64_t n_moved;             /* the chains that warm-up found stuck */
    leap_chain_facts *chains;    /* this rank's */
    int64_t n_stuck, n_low_bfmi; /* chains */
    int64_t n_divergent_draws;
    /* Over all chains, with the iterations that --thin left out if the trace has counted them. */
    int64_t n_iterations, n_divergent, n_at_max_depth;
    int64_t n_rejected; /* draws, in their generated quantities */
    char *rejection;    /* why one of those was, or NULL */
    /* Of the posterior to its approximation: the draws at which that is not finite, and the spread
     * of the rest, or NaN. */
    int64_t n_outside;
    double log_ratio_sd;
    const leap_summary *checked; /* the caller's to set */
} leap_diagnosis;

/* In memory that does not grow with the draws. comm is as in leap_summary_options. The reader must
 * outlive the diagnosis, which the caller clears after a failure too. */
leap_status leap_diagnosis_read(leap_trace_reader *reader, leap_comm *comm,
                                leap_traits_finder *find_traits, leap_diagnosis *diagnosis,
                                leap_error *err);
void leap_diagnosis_clear(leap_diagnosis *diagnosis);

/* A random walk has no momentum, and particles do not follow one another. */
bool leap_diagnosis_has_energy(const leap_diagnosis *diagnosis);

#endif
