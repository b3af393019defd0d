#include "job/sampler_memory.h"

#include "adapt/metric.h"
#include "reparam/fit.h"

/* In vectors of a rank's parameters. */
enum {
    OPTIMISER_VECTORS = 50, /* for each chain, while it has no state */
    PASS_VECTORS = 3,       /* its result, and the kernels' copies of that and of its position */
    HOST_VECTORS = 4,       /* its start and the result there, and two draws on their way */
    STATISTICS_VECTORS = 2, /* its cluster's centre and scales, at a sync point */
    CENTRE_VECTORS = 1,     /* of its state, which is not touched before warm-up ends */
    /* For a rank, while it searches for a transform or fits one, besides that and its basis. */
    FITTING_VECTORS = 16,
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

static leap_bytes count_sync_point(const leap_sampler_settings *all, int64_t n_chains,
                                   const leap_footprint *f)
{
    const int64_t n_shared = leap_count_shared(all);
    leap_bytes bytes = {0};
    if (all->transform_length > 0) {
        bytes = vectors(f, FITTING_VECTORS);
        bytes.sharded += vectors(f, (double)all->n_transform_vectors).sharded;
        bytes.whole += (double)(all->transform_length + leap_fit_count_basis(n_shared) * n_shared) *
                       sizeof(double);
    }
    bytes.whole += leap_metric_count_fit_bytes(all, n_chains);
    return bytes;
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
        .warmup = count_sync_point(&all, request->layout.n_chains, f),
    };
    bytes.state.whole += (double)leap_chain_length(&none) * sizeof(double);
    bytes.state.sharded +=
        (double)(leap_chain_length(&all) - leap_chain_length(&none)) * sizeof(double);
    /* The random walk and SMC work on copies of their records. */
    if (!request->may_have_local_parameters)
        bytes.host.whole += 2.0 * all.n_history * (double)leap_count_shared(&all) * sizeof(double);
    else if (warms_up && leap_history_is_short(&all.layout))
        bytes.reused = vectors(f, HOST_VECTORS + STATISTICS_VECTORS + CENTRE_VECTORS);
    return bytes;
}
