/* What a command's driver asks of a job. The driver fills it in from the user's options and from
 * its own needs, so the job need not know which command it serves. */
#ifndef LEAP_JOB_REQUEST_H
#define LEAP_JOB_REQUEST_H

#include "jit/program.h"
#include "job/fit_inputs.h"
#include "job/options.h"
#include "kernels/sampler/chain.h"

/* Where the chains start. */
typedef struct {
    leap_initial initial;
    int64_t n_points;   /* that consecutive chains share, or 0 if each chain has its own */
    const char *remedy; /* what the user can do if no start is finite */
} leap_start_request;

/* All that it points to outlives the job. */
typedef struct {
    const char *program_name;             /* and its path, unless one of the next two is set */
    const char *program_text;             /* or NULL */
    const struct leap_callback *callback; /* NULL, or takes the program's place */
    const leap_data_source *data;
    /* One more file that every rank reads, with the option that names it. path may be NULL. */
    struct {
        const char *option, *path;
    } other_input;
    int64_t seed; /* or LEAP_AUTO */
    leap_start_request start;
    leap_layout_options layout; /* n_chains is not LEAP_AUTO */
    leap_build_options build;   /* but for what leap_job_choose_build adds */

    /* The driver can work on shards that each hold only some parameters
     * (kernels/model/parameters.h). They are local if there are enough of them. */
    bool may_have_local_parameters;
    /* Saved chains keep their form instead, however many parameters could be local. */
    bool has_saved_chains, has_saved_local_parameters;
    int64_t saved_min_local_groups;

    /* NULL unless the engine will sample. The job sizes its memory from these settings. context is
     * that of leap_job_run. */
    leap_sampler_settings (*choose_sampler)(const void *context, int64_t n_parameters,
                                            const leap_parameter_layout *layout);

    /* The job only computes variables from given parameters: see record/posterior_draws.h. */
    bool is_generate_only;
    /* What such a job takes over from the fit that gives the parameters. Each may be NULL. */
    const int64_t *fit_seed;            /* for the random numbers of transformed data */
    const leap_data_record *fit_labels; /* how the fit numbered its labels */
    const leap_fit_inputs *fit_reductions;

    bool accepts_failing_data; /* data that fail a check of the density do not end the set-up */
    bool is_quiet;             /* the job does not say how it is laid out */
} leap_job_request;

#endif
