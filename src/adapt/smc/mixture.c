#include "adapt/smc/mixture.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "adapt/reduce.h"
#include "mpi/sums.h"

/* The share of the mixture that is left for whatever no mode's normal covers. */
static const double first_share = 1.0 / 3.0;
/* A lone mode needs no help if this part of the first pass's particles lies where it expects. */
static const double reached_share = 0.05;
/* A mode of some weight is lost if it has less than a part of the particles that it should. */
static const double min_weight = 0.02, lost_part = 0.1;
/* The second pass has lost something if its log evidence is below the pilot's by this much, plus
 * this many standard errors. */
static const double max_shortfall = 0.3, max_z = 4.0;

static_assert(sizeof(leap_mode_list) == LEAP_MODE_LIST_WORDS * sizeof(double) &&
                  sizeof(leap_mode_normal) == LEAP_MODE_WORDS * sizeof(double),
              "kernels/sampler/chain.h makes room for these");

double leap_mixture_min_log_mass(double log_mass, int64_t n_parameters)
{
    return log_mass - 10.0 - 0.25 * (double)n_parameters;
}

leap_evidence_estimate leap_mixture_pool_evidence(const leap_sync_point *sync,
                                                  int64_t n_populations, double *values)
{
    for (int64_t c = 0; c < sync->n_chains; c++) {
        const leap_chain_state *state = sync->chains[c].state;
        if (state->id < (uint64_t)n_populations) {
            values[state->id] = state->tempering.log_evidence;
            values[(uint64_t)n_populations + state->id] = state->tempering.variance;
        }
    }
    leap_comm_merge(sync->groups, values, 2 * n_populations);
    const double count = (double)n_populations;
    double mean = 0.0, least = 0.0, squares = 0.0;
    for (int64_t p = 0; p < n_populations; p++) {
        mean += values[p] / count;
        least += values[n_populations + p] / count;
    }
    for (int64_t p = 0; p < n_populations; p++)
        squares += (values[p] - mean) * (values[p] - mean);
    return (leap_evidence_estimate){mean, fmax(squares / fmax(count - 1.0, 1.0), least) / count};
}

static leap_evidence_estimate pool_evidence(const leap_sync_point *sync)
{
    const int64_t n_populations = sync->options->n_populations;
    double *values = LEAP_NEW(sync->arena, double, (size_t)(2 * n_populations));
    leap_sync_point_check(sync);
    return leap_mixture_pool_evidence(sync, n_populations, values);
}

static double count_particles(const leap_sync_point *sync)
{
    return (double)(sync->n_all_chains * sync->settings->n_particles);
}

/* A normal's squared distances have the mean n and the variance 2 n. */
static bool is_reached(const leap_sync_point *sync, leap_mode_normal *mode)
{
    const int64_t n = sync->settings->n_parameters;
    int64_t count = 0;
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        for (int64_t k = 0; k < sync->settings->n_particles; k++)
            count += leap_mode_locate(mode, n, leap_history_record(chain, k) + 1,
                                      leap_modes_scratch(sync->chains)) <
                     (double)n + 3.0 * sqrt(2.0 * (double)n);
    }
    leap_groups_count(sync, &count, 1);
    return (double)count >= reached_share * count_particles(sync);
}

/* With more modes than there is room for, those in the mixture would crowd out the rest. */
static int count_needed(const leap_sync_point *sync)
{
    const leap_chain *chains = sync->chains;
    const leap_mode_list *list = leap_modes_list(chains);
    if (list->n_found == 0.0 || list->n_found > chains[0].settings->max_modes)
        return 0;
    const double least =
        leap_mixture_min_log_mass(list->pilot_evidence, chains[0].settings->n_parameters);
    int count = 0;
    while (count < list->n_found && leap_modes_at(chains, count)->log_mass >= least)
        count++;
    return count == 1 && is_reached(sync, leap_modes_at(chains, 0)) ? 0 : count;
}

/* Half goes by the modes' approximate weights, and half evenly, in case those are far off. */
static void share_out(const leap_chain *chain, int count)
{
    const int64_t n = chain->settings->n_parameters;
    const double heaviest = leap_modes_at(chain, 0)->log_mass;
    double total = 0.0;
    for (int k = 0; k < count; k++)
        total += leap_fixed_exp(leap_modes_at(chain, k)->log_mass - heaviest);
    for (int k = 0; k < count; k++) {
        leap_mode_normal *mode = leap_modes_at(chain, k);
        const double weight = leap_fixed_exp(mode->log_mass - heaviest) / total;
        mode->share = (1.0 - first_share) * 0.5 * (weight + 1.0 / count);
        mode->log_peak = leap_fixed_log(mode->share);
        for (int64_t i = 0; i < n; i++)
            mode->log_peak +=
                leap_fixed_log(leap_mode_centre(mode)[n + i * n + i] / sqrt(2.0 * M_PI));
    }
}

double leap_mixture_choose(const leap_sync_point *sync)
{
    const leap_chain *chains = sync->chains;
    if (sync->settings->max_modes == 0)
        return 1.0;
    leap_mode_list *list = leap_modes_list(chains);
    const size_t n_bytes = (size_t)leap_chain_modes_length(sync->settings) * sizeof(double);
    leap_groups_broadcast(sync, list, n_bytes, 0);
    const leap_evidence_estimate pilot = pool_evidence(sync);
    list->pilot_evidence = pilot.mean;
    list->pilot_variance = pilot.variance;
    const int count = count_needed(sync);
    list->n_mixed = count;
    share_out(chains, count);
    for (int64_t c = 1; c < sync->n_chains; c++)
        memcpy(leap_chain_modes(&chains[c]), list, n_bytes);
    return count > 0 ? first_share : 1.0;
}

int leap_mixture_classify(const leap_chain *chain, const double *position, bool may_be_first)
{
    const int count = leap_modes_count_mixed(chain);
    int best = count;
    double most =
        may_be_first && count > 0 ? leap_reference_first_term(chain, position) : -INFINITY;
    for (int k = 0; k < count; k++) {
        leap_mode_normal *mode = leap_modes_at(chain, k);
        const double term =
            mode->log_peak - 0.5 * leap_mode_locate(mode, chain->settings->n_parameters, position,
                                                    leap_modes_scratch(chain));
        best = term > most ? k : best;
        most = fmax(most, term);
    }
    return best;
}

void leap_mixture_count_lost(const leap_sync_point *sync)
{
    const leap_chain *chains = sync->chains;
    const int count = leap_modes_count_mixed(chains);
    if (count == 0)
        return;
    int64_t n_near[LEAP_MAX_MODES + 1] = {0};
    for (const leap_chain *chain = chains; chain < chains + sync->n_chains; chain++) {
        for (int64_t k = 0; k < sync->settings->n_particles; k++)
            n_near[leap_mixture_classify(chains, leap_history_record(chain, k) + 1, false)]++;
    }
    leap_groups_count(sync, n_near, count);
    const leap_evidence_estimate evidence = pool_evidence(sync);
    if (chains->state->id > 0)
        return;
    leap_mode_list *list = leap_modes_list(chains);
    double total = 0.0; /* of the approximations, where they claim more than the evidence */
    for (int k = 0; k < count; k++)
        total += exp(leap_modes_at(chains, k)->log_mass - evidence.mean);
    for (int k = 0; k < count; k++) {
        const double weight =
            exp(leap_modes_at(chains, k)->log_mass - evidence.mean) / fmax(total, 1.0);
        list->n_lost +=
            weight > min_weight && (double)n_near[k] < lost_part * weight * count_particles(sync);
    }
    /* What the first pass alone had, such as a region without a peak. */
    list->n_lost += list->pilot_evidence - evidence.mean >
                    max_shortfall + max_z * sqrt(list->pilot_variance + evidence.variance);
}
