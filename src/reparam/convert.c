#include "reparam/convert.h"

#include <math.h>

#include "base/minmax.h"
#include "kernels/sampler/history.h"
#include "kernels/sampler/reparam.h"

double leap_convert_gradient(const leap_transform *transform, leap_comm *shards,
                             leap_transform_way way, const double *coordinates,
                             const double *position, double *gradient)
{
    if (leap_transform_head_of(transform->words)->n_blocks == 0.0)
        return 0.0;
    if (!leap_shard_leads(transform->layout))
        leap_team_fill(gradient, 0.0, transform->n_shared);
    double log_jacobian =
        leap_transform_convert_gradient(transform, way, coordinates, position, gradient);
    if (leap_has_local_parameters(transform->layout)) {
        leap_comm_sum(shards, gradient, (size_t)transform->n_shared);
        leap_comm_sum(shards, &log_jacobian, 1);
    }
    return log_jacobian;
}

leap_stored_transform leap_convert_own(const leap_chain *chain)
{
    return (leap_stored_transform){leap_reparam_words(chain), leap_reparam_vectors(chain),
                                   leap_words_room_of(chain->settings)};
}

leap_transform leap_convert_view(const leap_chain *chain, leap_stored_transform stored)
{
    leap_transform transform = leap_reparam_transform(chain);
    transform.words = stored.words;
    transform.vectors = stored.vectors;
    return transform;
}

double leap_convert_point(const leap_chain *chain, leap_comm *shards, leap_stored_transform to,
                          double *point)
{
    if (to.words == leap_reparam_words(chain))
        return 0.0;
    double *position = leap_reparam_point(chain, LEAP_POINT_CANDIDATE); /* free while it waits */
    double *gradient = point + chain->settings->n_parameters;
    leap_transform transform = leap_reparam_transform(chain);
    double change = -leap_transform_map(&transform, LEAP_TO_PROGRAM, point, position);
    change -= leap_convert_gradient(&transform, shards, LEAP_TO_PROGRAM, point, position, gradient);
    transform = leap_convert_view(chain, to);
    change += leap_transform_map(&transform, LEAP_TO_SAMPLER, position, point);
    return change +
           leap_convert_gradient(&transform, shards, LEAP_TO_SAMPLER, point, position, gradient);
}

void leap_convert_record(const leap_chain *chain, leap_comm *shards, leap_stored_transform to,
                         int64_t number, double *record)
{
    leap_team_copy(record, leap_history_record(chain, number),
                   2 * chain->settings->n_parameters + 1);
    record[0] += leap_convert_point(chain, shards, to, record + 1);
}

/* Writes only what differs, so that the pages of long runs of zeros are never touched. */
static void copy_and_clear(double *to, const double *from, int64_t n_used, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const double value = i < n_used ? from[i] : 0.0;
        if (to[i] != value || !signbit(to[i]) != !signbit(value))
            to[i] = value;
    }
}

void leap_convert_chains(const leap_chain *chains, int64_t n_chains, leap_comm *shards,
                         leap_stored_transform to)
{
    for (const leap_chain *chain = chains; chain < chains + n_chains; chain++) {
        const leap_sampler_settings *settings = chain->settings;
        const int64_t n_records = leap_min(chain->state->adaptation.n_records, settings->n_history);
        const int64_t n_local = leap_count_local(settings);
        for (int64_t r = 0; r < n_records; r++) {
            double *record = leap_history_record(chain, r);
            record[0] += leap_convert_point(chain, shards, to, record + 1);
        }
        double *sample = leap_chain_vector(chain, LEAP_VECTOR_SAMPLE);
        if (!leap_reparam_is_on(chain))
            leap_reparam_begin(chain, sample, chain->state->log_density);
        chain->state->log_density += leap_convert_point(chain, shards, to, sample);
        copy_and_clear(leap_reparam_words(chain), to.words, leap_words_used(to.words),
                       settings->transform_length);
        copy_and_clear(leap_reparam_vectors(chain), to.vectors,
                       leap_words_count_vectors(to.words) * n_local,
                       settings->n_transform_vectors * n_local);
    }
}
