/* The options of `sample` that govern the sampler and its run. docs/commands.md describes them. */
#ifndef LEAP_SAMPLE_OPTIONS_H
#define LEAP_SAMPLE_OPTIONS_H

#include "adapt/sync_point.h"
#include "job/options.h"

/* n_warmup, n_superchains and n_populations may be LEAP_AUTO. */
typedef struct {
    int algorithm; /* a row of the table in algorithms.c */
    leap_metric_form metric;
    int64_t n_warmup, n_draws, thin, max_depth, n_superchains;
    int64_t until_ess;      /* 0 if not given */
    const char *warm_start; /* a trace, or NULL */
    double step_size;       /* 0 if not given */
    double target_accept;   /* 0 for auto */

    double trajectory_length;       /* hmc; 0 for auto */
    double exhaustion;              /* xhmc */
    int64_t n_populations, n_moves; /* smc */
    double spread;                  /* smc */

    double checkpoint_every_s;
    const char *time_limit; /* as it was typed, or NULL */
    bool resume, no_reparam;
} leap_sampler_options;

#endif
