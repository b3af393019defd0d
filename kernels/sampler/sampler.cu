/* The state machines of this folder as CUDA kernels: see launch.h. Compile with
 * --fmad=false, so that shards on unlike GPUs take the same decisions. */
#include "kernels/sampler/team_block.h"

#include "kernels/sampler/message.h"
#include "kernels/sampler/sampler.h"
#include "kernels/sampler/step_status.h"

#define LEAP_SAMPLER_KERNEL extern "C" __global__ void __launch_bounds__(LEAP_LARGEST_TEAM)

LEAP_HD leap_chain chain_at(const leap_sampler *s, int64_t c, leap_chain_state *state)
{
    const leap_chain chain = {&s->settings, state,
                              s->vectors + c * leap_chain_length(&s->settings)};
    return chain;
}

/* Exact up to 2^53. */
LEAP_HD int64_t add_up(int64_t count)
{
    return (int64_t)leap_team_sum((double)count);
}

LEAP_SAMPLER_KERNEL leap_begin(const leap_sampler s)
{
    const int64_t c = blockIdx.x, n = s.settings.n_parameters;
    leap_chain_state state;
    const leap_chain chain = chain_at(&s, c, &state);
    if (c >= s.n_chains) {
        /* The padding never asks, but is evaluated with its batch. */
        leap_team_copy(leap_reparam_asked(&chain), s.starts + c * n, n);
        return;
    }
    leap_sampler_begin(&chain, (uint64_t)(s.first_chain + c), s.starts + c * n,
                       s.results + c * (n + 1));
    if (leap_team_member() == 0)
        s.states[c] = state;
}

LEAP_SAMPLER_KERNEL leap_resume(const leap_sampler s)
{
    leap_chain_state state = s.states[0];
    const leap_chain chain = chain_at(&s, 0, &state);
    leap_team_barrier(); /* every member has its copy before it is replaced */
    leap_sampler_resume(&chain);
    if (leap_team_member() == 0)
        s.states[0] = state;
}

LEAP_SAMPLER_KERNEL leap_open(const leap_sampler s)
{
    for (LEAP_TEAM_EACH(c, s.n_chains)) {
        const leap_chain chain = chain_at(&s, c, &s.states[c]);
        s.room[c] = s.quota;
        s.is_asking[c] = leap_sampler_is_asking(&chain);
    }
    if (leap_team_member() == 0) {
        s.device_status->segment = s.segment;
        s.device_status->n_draws = 0;
    }
}

/* A pass that no chain asked for leaves the sums in the messages at 0. */
LEAP_SAMPLER_KERNEL leap_pack(const leap_sampler s)
{
    const int64_t c = blockIdx.x, n_shared = leap_count_shared(&s.settings);
    double *result = s.results + c * (s.settings.n_parameters + 1);
    double *message = s.message + c * leap_sampler_message_length(&s);
    if (!s.states || !s.is_asking[c]) {
        leap_team_fill(message, 0.0, leap_sampler_message_length(&s));
        leap_message_pack(message, result, n_shared, result, 0);
        return;
    }
    leap_chain_state state = s.states[c];
    const leap_chain chain = chain_at(&s, c, &state);
    leap_sampler_sum(&chain, result);
    leap_message_pack(message, result, n_shared, leap_chain_sums(&chain),
                      leap_chain_count_sums(&s.settings));
}

/* The report of a chain that is not asking counts too, since its failure may have stopped its whole
 * batch. It is at a point that has passed before, or at the one that it will ask for next. */
LEAP_SAMPLER_KERNEL leap_pack_status(const leap_sampler s)
{
    leap_chain_totals totals = {};
    int64_t n_fatal = 0, n_ran_out = 0, digests = 0;
    for (LEAP_TEAM_EACH(c, s.n_chains)) {
        n_fatal += leap_report_is_fatal(&s.reports[c]);
        n_ran_out += s.reports[c].ran_out != 0;
        if (!s.states)
            continue;
        const leap_chain chain = chain_at(&s, c, &s.states[c]);
        n_fatal += leap_sampler_has_failed(&chain);
        digests += (int64_t)(leap_step_status_add_chain((uint64_t)c, chain.state) >> 32);
        leap_sampler_add_to_totals(&chain, &totals);
    }
    n_fatal = add_up(n_fatal);
    n_ran_out = add_up(n_ran_out);
    digests = add_up(digests);
    totals.n_running = add_up(totals.n_running);
    totals.n_waiting = add_up(totals.n_waiting);
    totals.n_iterations = add_up(totals.n_iterations);
    totals.n_gradients = add_up(totals.n_gradients);
    totals.n_divergent = add_up(totals.n_divergent);
    totals.n_at_max_depth = add_up(totals.n_at_max_depth);
    if (leap_team_member() == 0) {
        leap_step_status_fill(s.status_words, n_fatal > 0, false,
                              leap_step_status_mix(0, (uint64_t)digests));
        s.status_words[LEAP_STEP_STATUS_RAN_OUT] = (double)n_ran_out;
        s.device_status->totals = totals;
    }
}

LEAP_HD void keep_draw(const leap_sampler *s, int64_t c, const leap_chain *chain)
{
    const int64_t n = s->settings.n_parameters;
    const bool is_first = leap_team_member() == 0;
    const int64_t index =
        add_up(is_first ? (int64_t)atomicAdd(&s->device_status->n_draws, 1ULL) : 0);
    leap_raw_draw *draw =
        (leap_raw_draw *)(s->device_status->segment + index * leap_sampler_draw_bytes(n));
    if (is_first)
        *draw = leap_raw_draw{chain->state->last, c, chain->state->iteration};
    leap_team_copy((double *)(draw + 1), leap_reparam_draw(chain), n);
}

/* When a pass does not hold, no chain moves, so every later step repeats it and its outcome. */
LEAP_SAMPLER_KERNEL leap_advance(const leap_sampler s)
{
    const int64_t c = blockIdx.x;
    leap_chain_state state = s.states[c];
    const leap_chain chain = chain_at(&s, c, &state);
    int room = s.room[c];
    if (room == 0 || !leap_sampler_is_running(&chain) ||
        leap_step_status_outcome(s.status_words, s.n_shards) != LEAP_PASS_HOLDS)
        return;
    leap_team_barrier(); /* every member has its copies before they are replaced */
    double *result = s.results + c * (s.settings.n_parameters + 1);
    if (leap_has_locals(&s.settings))
        leap_message_unpack(s.message + c * leap_sampler_message_length(&s), result,
                            leap_count_shared(&s.settings), leap_chain_sums(&chain),
                            leap_chain_count_sums(&s.settings));
    if (leap_sampler_advance(&chain, result)) {
        room--;
        if (s.device_status->segment)
            keep_draw(&s, c, &chain);
    }
    if (leap_team_member() == 0) {
        s.states[c] = state;
        s.room[c] = room;
        s.is_asking[c] = room > 0 && leap_sampler_is_asking(&chain);
    }
}
