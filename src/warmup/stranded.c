#include "warmup/stranded.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/console.h"

/* In the logarithms of both the density and the probability, beyond their noise. */
static const double least_gap = 15.0;
/* A climber is given up if it would need more than about as long again, or has spent this many
 * times the gradients of a chain that has arrived. */
static const double most_gains = 4.0, most_cost = 16.0;

static double measure_lag(const leap_party *party, const leap_party *best)
{
    return leap_party_mean_lp(best) -
           fmax(leap_party_mean_lp(party), party->members[0].chain->state->log_density);
}

static bool is_stranded(const leap_party *party, const leap_party *best)
{
    const leap_window *own = &party->members[0], *leader = &best->members[0];
    const double lag = measure_lag(party, best), gap = least_gap + leader->lp_tolerance;
    return lag > gap && leap_party_log_mass(best) - leap_party_log_mass(party) > gap &&
           (lag > most_gains * own->lp_gain ||
            (double)own->chain->state->n_gradients >
                most_cost * (double)leader->chain->state->n_gradients);
}

static void restart(const leap_chain *chain, const leap_party *best, double lag)
{
    const leap_chain_state own = *chain->state;
    const leap_chain *host = best->members[own.id % (uint64_t)best->n_members].chain;
    fprintf(leap_messages(),
            "warning: chain %" PRIu64 " was stuck where the log density is %.3g lower and the "
            "probability negligible, so it goes on warming up from where chain %" PRIu64 " is\n",
            own.id + 1, lag, host->state->id + 1);
    memcpy(chain->vectors, host->vectors,
           (size_t)leap_chain_resting_length(chain->settings) * sizeof(double));
    *chain->state = *host->state;
    chain->state->id = own.id;
    chain->state->n_gradients = own.n_gradients;
    chain->state->adaptation.n_restarts = own.adaptation.n_restarts + 1;
}

bool leap_stranded_restart(const leap_parties *all)
{
    const leap_party *best = NULL, *end = all->parties + all->count;
    for (const leap_party *party = all->parties; party < end; party++) {
        if (leap_party_has_arrived(party) &&
            (!best || leap_party_log_mass(party) > leap_party_log_mass(best)))
            best = party;
    }
    bool has_restarted = false;
    for (const leap_party *party = all->parties; best && party < end; party++) {
        if (!is_stranded(party, best))
            continue;
        const double lag = measure_lag(party, best);
        for (int64_t k = 0; k < party->n_members; k++)
            restart(party->members[k].chain, best, lag);
        has_restarted = true;
    }
    return has_restarted;
}
