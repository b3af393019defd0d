#include "sample/algorithms.h"

#include <string.h>

#include "adapt/smc/smc.h"
#include "adapt/warmup/chees.h"
#include "adapt/warmup/metropolis.h"
#include "adapt/warmup/windowed.h"
#include "adapt/warmup/xhmc.h"
#include "kernels/sampler/history.h"
#include "optimize/initial_ascent.h"
#include "sample/evidence.h"
#include "sample/smc.h"

/* Fewer starts would too easily miss a mode. */
enum { MIN_AUTO_SUPERCHAINS = 8 };

/* About as many superchains as each has chains. */
static int64_t choose_superchains(int64_t n_chains)
{
    for (int64_t count = MIN_AUTO_SUPERCHAINS; count < n_chains; count++) {
        if (n_chains % count == 0 && count * count >= n_chains)
            return count;
    }
    return n_chains > 1 ? n_chains : 0;
}

static leap_status resolve_nuts(leap_run_settings *settings, leap_error *err)
{
    (void)err;
    settings->adapt.may_split = true;
    return LEAP_OK;
}

static leap_status resolve_hmc(leap_run_settings *settings, leap_error *err)
{
    (void)err;
    if (settings->options->n_superchains == LEAP_AUTO)
        settings->start.n_points = choose_superchains(settings->n_chains);
    return LEAP_OK;
}

static void identify_hmc(const leap_run_settings *settings, leap_identity *identity)
{
    leap_identity_add_real(identity, "trajectory_length", "--trajectory-length",
                           settings->options->trajectory_length, "auto");
}

static void identify_xhmc(const leap_run_settings *settings, leap_identity *identity)
{
    leap_identity_add_text(identity, "exhaustion", "--exhaustion", "%.15g",
                           settings->options->exhaustion);
}

static void adjust_metropolis(const leap_run_settings *settings, leap_sampler_settings *kernels)
{
    if (kernels->n_parameters > 0)
        leap_metropolis_adjust(kernels, settings->n_chains, settings->adapt.ends_when_converged,
                               settings->options->step_size > 0.0);
}

static const double *find_last_warmup_draw(const leap_chain *chain)
{
    const int64_t n_records = chain->state->adaptation.n_records;
    return n_records > 0 ? leap_history_record(chain, n_records - 1) + 1 : NULL;
}

static const leap_algorithm algorithms[] = {
    {
        .name = "nuts",
        .properties =
            LEAP_HAS_GRADIENT | LEAP_HAS_WARMUP | LEAP_HAS_TRANSFORM | LEAP_HAS_LOCAL_PARAMETERS,
        .resolve = resolve_nuts,
        .improve_starts = leap_initial_ascent,
        .adapt = leap_windowed_adapt,
        .ended_warmup_early = leap_windowed_ended_early,
        .find_typical_point = find_last_warmup_draw,
    },
    {
        .name = "hmc",
        .properties = LEAP_HAS_GRADIENT | LEAP_HAS_WARMUP | LEAP_HAS_TRANSFORM |
                      LEAP_HAS_LOCAL_PARAMETERS | LEAP_HAS_SET_LENGTH,
        .resolve = resolve_hmc,
        .identify = identify_hmc,
        .improve_starts = leap_initial_ascent,
        .adapt = leap_chees_adapt,
        .ended_warmup_early = leap_windowed_ended_early,
        .find_typical_point = find_last_warmup_draw,
    },
    {
        .name = "xhmc",
        .properties = LEAP_HAS_GRADIENT | LEAP_HAS_WARMUP | LEAP_HAS_TRANSFORM |
                      LEAP_HAS_LOCAL_PARAMETERS | LEAP_HAS_EXHAUSTION,
        .identify = identify_xhmc,
        .improve_starts = leap_initial_ascent,
        .adapt = leap_xhmc_adapt,
        .ended_warmup_early = leap_windowed_ended_early,
        .find_typical_point = find_last_warmup_draw,
    },
    {
        .name = "metropolis",
        .properties = LEAP_HAS_WARMUP,
        .adjust_kernels = adjust_metropolis,
        .adapt = leap_metropolis_adapt,
        .find_typical_point = find_last_warmup_draw,
    },
    {
        .name = "smc",
        .properties = LEAP_HAS_GRADIENT | LEAP_HAS_PARTICLES,
        .resolve = leap_smc_resolve,
        .identify = leap_smc_identify,
        .adjust_kernels = leap_smc_adjust_kernels,
        .check_job = leap_evidence_check,
        .create_search = leap_mode_search_create,
        .find_target_density = leap_smc_find_target_density,
        .adapt = leap_smc_adapt,
        .describe_stage = leap_smc_describe_stage,
        .find_typical_point = leap_smc_find_first_particle,
        .conclude = leap_evidence_find,
        .choose_second_build = leap_evidence_choose_build,
    },
};

const leap_algorithm *leap_algorithm_at(int index)
{
    return (size_t)index < LEAP_COUNT(algorithms) ? &algorithms[index] : NULL;
}

void leap_algorithm_list(unsigned properties, char *text, size_t size)
{
    text[0] = '\0';
    for (const leap_algorithm *a = algorithms; a < algorithms + LEAP_COUNT(algorithms); a++) {
        const size_t length = strlen(text);
        if (leap_algorithm_has(a, properties))
            snprintf(text + length, size - length, "%s%s", length ? "|" : "", a->name);
    }
}

leap_sampler_traits leap_algorithm_find_traits(const char *name)
{
    for (const leap_algorithm *a = algorithms; a < algorithms + LEAP_COUNT(algorithms); a++) {
        if (strcmp(a->name, name) == 0)
            return (leap_sampler_traits){
                .is_resumable = true,
                .has_particles = leap_algorithm_has(a, LEAP_HAS_PARTICLES),
                .lacks_momentum = !leap_algorithm_has(a, LEAP_HAS_GRADIENT),
            };
    }
    return (leap_sampler_traits){0};
}
