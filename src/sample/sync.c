#include "sample/sync.h"

#include <stdlib.h>

#include "job/probes.h"

static leap_status lend(const leap_job *job, leap_chain *chains, leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && c < job->grid.chains.count; c++)
        st = leap_engine_lend(job->engine, c, &chains[c], err);
    return st;
}

/* Collective. Leaves out the groups that have no chains. */
static leap_status run_handler(const leap_job *job, const leap_chain *chains, bool has_locals,
                               leap_sync_handler *handle, void *context, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    leap_comm *alone = leap_comm_create_alone();
    leap_comm *busy = grid->n_groups > job->n_chains
                          ? leap_comm_split(grid->peers, grid->chains.count > 0)
                          : NULL;
    const leap_sync_point sync = {
        .chains = chains,
        .n_chains = grid->chains.count,
        .n_all_chains = job->n_chains,
        .shards = has_locals ? grid->group : alone,
        .groups = busy ? busy : grid->peers,
    };
    leap_probes_serve(job);
    const leap_status st = leap_probes_may_ask(job) ? handle(context, sync, err) : LEAP_OK;
    leap_probes_end(job);
    leap_comm_destroy(alone);
    leap_comm_destroy(busy);
    return st;
}

/* Collective over the group. Shards that took no part get the first one's chains. */
static leap_status give_back(const leap_job *job, const leap_sampler_settings *settings,
                             const leap_chain *chains, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    const size_t n_bytes = (size_t)leap_chain_resting_length(settings) * sizeof(double);
    for (int c = 0; !leap_has_locals(settings) && c < grid->chains.count; c++) {
        leap_comm_broadcast(grid->group, chains[c].state, sizeof(leap_chain_state), 0);
        leap_comm_broadcast(grid->group, chains[c].vectors, n_bytes, 0);
    }
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && c < grid->chains.count; c++)
        st = leap_engine_return(job->engine, c, err);
    return st;
}

leap_status leap_sync_chains(const leap_job *job, const leap_sampler_settings *settings,
                             leap_sync_handler *handle, void *context, leap_error *err)
{
    leap_comm *world = job->grid.world;
    leap_chain *chains = calloc((size_t)job->grid.chains.count + 1, sizeof *chains);
    leap_status st =
        leap_comm_agree(world, chains ? lend(job, chains, err) : LEAP_OUT_OF_MEMORY(err), err);
    if (st == LEAP_OK && chains) {
        st = run_handler(job, chains, leap_has_locals(settings), handle, context, err);
        st = leap_comm_agree(job->grid.group, st, err);
        if (st == LEAP_OK)
            st = give_back(job, settings, chains, err);
        st = leap_comm_agree(world, st, err);
    }
    free(chains);
    return st;
}
