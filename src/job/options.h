/* What a command was asked to do. */
#ifndef LEAP_JOB_OPTIONS_H
#define LEAP_JOB_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/console.h"
#include "base/status.h"
#include "io/data/data.h"
#include "mpi/comm.h"

/* The value of n_shards, n_threads, n_warmup, n_superchains, n_populations or seed that leaves the
 * choice to the run. */
enum { LEAP_AUTO = -1 };

enum { LEAP_DEVICE_AUTO, LEAP_DEVICE_CPU, LEAP_DEVICE_CUDA };
enum { LEAP_REDUCE_AUTO, LEAP_REDUCE_NCCL, LEAP_REDUCE_MPI };

typedef struct {
    const char **paths;
    int count;
} leap_paths;

/* Parameters that the file, if there is one, does not give are uniform within the radius of 0, on
 * the unconstrained scale. */
typedef struct {
    const char *path;
    double radius;
} leap_initial;

/* Each driver reads the options of its command, which docs/commands.md describes. */
typedef struct {              /* NOLINT(clang-analyzer-optin.performance.Padding): a run has one */
    const char *input;        /* the program or, for a summary, the trace */
    const char *program_text; /* NULL, or the program, which input then only names */
    const struct leap_callback *callback; /* NULL, or takes the program's place */
    bool owns_process;                    /* and so its signals */
    bool no_collapse;
    leap_paths data;
    leap_data_reading reading;
    int64_t n_chains, n_shards, n_threads, seed;
    leap_initial initial;
    int device, reduce; /* a LEAP_DEVICE_ and a LEAP_REDUCE_ value */

    const char *output;
    bool overwrite;
    leap_words keep, drop; /* one name each */
    int64_t n_warmup, n_draws, thin, max_depth;
    int64_t until_ess;      /* 0 if not given */
    const char *warm_start; /* a trace, or NULL */
    int metric;             /* a leap_metric_form */
    int algorithm;          /* a leap_algorithm */
    int64_t n_superchains;
    double target_accept, trajectory_length; /* 0 for auto */
    bool is_target_auto; /* once leap_algorithm_settle has put a number in its place */
    double exhaustion;
    int64_t n_populations, n_moves;
    double spread;
    double step_size; /* 0 if not given */
    bool resume;
    double checkpoint_every_s;
    const char *time_limit; /* as it was typed, or NULL */

    int64_t max_iterations; /* of the optimiser */
    /* Optimize's option, and laplace's. The job looks at the second. */
    bool with_jacobian, without_jacobian;
    bool is_laplace, skips_lp;

    const char *from;
    /* For a job that computes variables from given parameters: see record/posterior_draws.h. */
    bool is_generate_only;
    const int64_t *data_seed;
    const struct leap_fitted *fitted; /* NULL, or the fit whose reductions the job keeps */
    bool is_quiet;                    /* the job does not say how it is laid out */

    leap_paths traces; /* the fits that loo compares */
    leap_words models;
    const char *variable;
    double r_eff; /* 0 if not given */
    int64_t n_block_rows;

    leap_words simd, gpu; /* what to compile for */
    const char *points;
    int summary_format; /* a leap_summary_format */
    int export_format;  /* there is one */
    leap_words show;    /* what a report puts first */
    int explain_form;   /* a leap_explain_form */
} leap_run_options;

#endif
