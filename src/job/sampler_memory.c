#include "job/sampler_memory.h"

/* In vectors of a rank's parameters. */
enum {
    OPTIMISER_VECTORS = 50, /* for each chain, while it has no state */
    PASS_VECTORS = 3,       /* its result, and the kernels' copies of that and of its position */
    HOST_VECTORS = 4,       /* its start and the result there, and two draws on their way */
    STATISTICS_VECTORS = 1, /* its cluster's centre, at a sync point */
    FITTING_VECTORS = 40,   /* for a rank, while it searches for a transform or fits one */
};

/* The sampler's settings on a shard that holds this many of the local parameters. */
static leap_sampler_settings settings_with(const leap_job_request *request, const void *context,
                                           const leap_footprint *f, double n_own)
{
    leap_parameter_layout layout = leap_layout_of_shared((int64_t)f->n_parameters);
    layout.n_shared -= (int64_t)f->n_local_parameters;
    layout.n_variables = f->n_local_parameters > 0;
    layout.variables[0] = (leap_local_variable){layout.n_shared, 1, (int64_t)f->n_local_parameters,
                                                .length = (int64_t)n_own};
    return request->choose_sampler(context, layout.n_shared + (int64_t)n_own, &layout);
}

static leap_bytes vectors(const leap_footprint *f, double count)
{
    const double each = count * sizeof(double);
    return (leap_bytes){.sharded = each * f->n_local_parameters,
                        .whole = each * (f->n_parameters - f->n_local_parameters)};
}

leap_sampler_bytes leap_sampler_measure(const leap_job_request *request, const void *context,
                                        const leap_footprint *f)
{
    if (!request->choose_sampler)
        return (leap_sampler_bytes){vectors(f, OPTIMISER_VECTORS + PASS_VECTORS),
                                    .host = vectors(f, HOST_VECTORS)};
    const leap_sampler_settings none = settings_with(request, context, f, 0);
    const leap_sampler_settings all = settings_with(request, context, f, f->n_local_parameters);
    const bool warms_up = all.n_warmup > 0;
    leap_sampler_bytes bytes = {
        .state = vectors(f, PASS_VECTORS),
        .host = vectors(f, HOST_VECTORS + (warms_up ? STATISTICS_VECTORS : 0)),
        .warmup = vectors(f, all.transform_length > 0 ? FITTING_VECTORS : 0),
    };
    bytes.state.whole += (double)leap_chain_length(&none) * sizeof(double);
    bytes.state.sharded +=
        (double)(leap_chain_length(&all) - leap_chain_length(&none)) * sizeof(double);
    /* The metric is fitted to copies of the records. */
    bytes.host.whole += 2.0 * all.n_history * (double)leap_count_shared(&all) * sizeof(double);
    return bytes;
}
