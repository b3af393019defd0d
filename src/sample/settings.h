/* What a sampling run makes of its options: first its own settings, and then, once the number of
 * parameters is known, those of the kernels. Neither depends on the layout or the device. Local. */
#ifndef LEAP_SAMPLE_SETTINGS_H
#define LEAP_SAMPLE_SETTINGS_H

#include "record/identity.h"
#include "sample/options.h"

typedef struct leap_algorithm leap_algorithm;

/* The options, and the values of those whose meaning or default depends on the algorithm. */
typedef struct {
    const leap_algorithm *algorithm;
    const leap_sampler_options *options;
    int64_t n_chains;
    int64_t thin;             /* the iterations for each draw */
    leap_start_request start; /* its n_points is the number of superchains */
    leap_adapt_options adapt;
} leap_run_settings;

/* Refuses options that do not suit the algorithm or each other. They must outlive the settings. */
leap_status leap_settings_resolve(const leap_sampler_options *options,
                                  const leap_job_request *request, leap_run_settings *settings,
                                  leap_error *err);

/* Adds the settings that a resumed run must keep. */
void leap_settings_identify(const leap_run_settings *settings, leap_identity *identity);

/* Refuses a metric that would be too large. */
leap_status leap_settings_check_size(const leap_run_settings *settings, int64_t n_parameters,
                                     leap_error *err);

/* The kernels' settings, which also decide the size of a chain. */
leap_sampler_settings leap_settings_for_kernels(const leap_run_settings *settings,
                                                int64_t n_parameters,
                                                const leap_parameter_layout *layout, uint64_t seed);

bool leap_settings_may_fit_transform(const leap_run_settings *settings);

/* Whether the algorithm and the metric can work on shards that each hold only some parameters. */
bool leap_settings_allow_local_parameters(const leap_sampler_options *options);

#endif
