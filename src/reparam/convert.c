#include "reparam/convert.h"

#include "base/minmax.h"
#include "kernels/sampler/history.h"
#include "kernels/sampler/reparam.h"
#include "reparam/words.h"

/* A transform's work, a record in the program's coordinates, and a draw. */
int64_t leap_convert_count_spare(int64_t n_parameters)
{
    return LEAP_N_WORK_ARRAYS * n_parameters + 2 * (2 * n_parameters + 1);
}

void leap_convert_record(const leap_chain *chain, const double *words, const double *from,
                         double *to, double *spare)
{
    const int64_t n = chain->settings->n_parameters;
    double *position = spare + LEAP_N_WORK_ARRAYS * n, *gradient = position + n;
    const leap_transform own = {leap_reparam_words(chain), spare, n}, other = {words, spare, n};
    const double lp = from[0] - leap_transform_map(&own, LEAP_TO_PROGRAM, from + 1, position);
    leap_transform_convert_gradient(&own, LEAP_TO_PROGRAM, position, from + 1 + n, gradient);
    to[0] = lp + leap_transform_map(&other, LEAP_TO_SAMPLER, position, to + 1);
    leap_transform_convert_gradient(&other, LEAP_TO_SAMPLER, position, gradient, to + 1 + n);
}

void leap_convert_chains(const leap_chain *chains, int64_t n_chains, const double *words,
                         double *spare)
{
    const leap_sampler_settings *settings = chains->settings;
    const int64_t n = settings->n_parameters, n_used = leap_words_used(words);
    double *draw = spare + leap_convert_count_spare(n) - (2 * n + 1);
    for (const leap_chain *chain = chains; chain < chains + n_chains; chain++) {
        const int64_t n_records = leap_min(chain->state->adaptation.n_records, settings->n_history);
        for (int64_t r = 0; r < n_records; r++)
            leap_convert_record(chain, words, leap_history_record(chain, r),
                                leap_history_record(chain, r), spare);
        double *sample = leap_chain_vector(chain, LEAP_VECTOR_SAMPLE); /* and its gradient */
        draw[0] = chain->state->log_density;
        leap_team_copy(draw + 1, sample, 2 * n);
        leap_convert_record(chain, words, draw, draw, spare);
        chain->state->log_density = draw[0];
        leap_team_copy(sample, draw + 1, 2 * n);
        leap_team_copy(leap_reparam_words(chain), words, n_used);
        leap_team_fill(leap_reparam_words(chain) + n_used, 0.0,
                       settings->transform_length - n_used);
    }
}
