#include "sample/sync.h"

#include "job/probes.h"

/* The group's own chains are the engine's. The first group has room for the others' after them. */
typedef struct {
    const leap_job *job;
    bool takes_part, gathers;
    size_t vector_bytes; /* up to the spans */
    leap_chain *chains;
    leap_allocations memory;
} exchange;

static leap_status lend(exchange *x, const leap_sampler_settings *settings, leap_error *err)
{
    const leap_grid *grid = &x->job->grid;
    const int64_t n_own = grid->chains.count;
    const int64_t n_held =
        x->gathers && x->takes_part && grid->group_index == 0 ? x->job->n_chains : n_own;
    x->chains = LEAP_ZEROS(&x->memory, leap_chain, n_held);
    for (int64_t c = n_own; !x->memory.has_failed && c < n_held; c++)
        x->chains[c] = (leap_chain){settings, LEAP_ZEROS(&x->memory, leap_chain_state, 1),
                                    leap_allocations_add(&x->memory, 1, x->vector_bytes)};
    leap_status st = x->memory.has_failed ? LEAP_OUT_OF_MEMORY(err) : LEAP_OK;
    for (int c = 0; st == LEAP_OK && c < n_own; c++)
        st = leap_engine_lend(x->job->engine, c, &x->chains[c], err);
    return st;
}

/* Moves the other groups' chains to the first, or back. */
static void move(const exchange *x, bool is_to_first)
{
    const leap_grid *grid = &x->job->grid;
    const bool is_first = grid->group_index == 0;
    for (int group = 1; x->takes_part && group < grid->n_groups; group++) {
        if (!is_first && group != grid->group_index)
            continue;
        const leap_share share = leap_share_of(x->job->n_chains, grid->n_groups, group);
        const int other = is_first ? group : 0;
        for (int64_t c = 0; c < share.count; c++) {
            const leap_chain *chain = &x->chains[is_first ? share.first + c : c];
            if (is_first == is_to_first) {
                leap_comm_receive(grid->peers, chain->state, sizeof *chain->state, other);
                leap_comm_receive(grid->peers, chain->vectors, x->vector_bytes, other);
            } else {
                leap_comm_send(grid->peers, chain->state, sizeof *chain->state, other);
                leap_comm_send(grid->peers, chain->vectors, x->vector_bytes, other);
            }
        }
    }
}

static leap_status give_back(const exchange *x, bool has_locals, leap_error *err)
{
    const leap_grid *grid = &x->job->grid;
    for (int c = 0; !has_locals && c < grid->chains.count; c++) {
        leap_comm_broadcast(grid->group, x->chains[c].state, sizeof(leap_chain_state), 0);
        leap_comm_broadcast(grid->group, x->chains[c].vectors, x->vector_bytes, 0);
    }
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && c < grid->chains.count; c++)
        st = leap_engine_return(x->job->engine, c, err);
    return st;
}

leap_status leap_sync_chains(const leap_job *job, const leap_sampler_settings *settings,
                             leap_sync_handler *handle, void *context, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    const bool has_locals = leap_has_locals(settings);
    exchange x = {job, .takes_part = has_locals || grid->shard == 0, .gathers = true};
    x.vector_bytes = (size_t)leap_chain_resting_length(settings) * sizeof(double);
    leap_status st = leap_comm_agree(grid->world, lend(&x, settings, err), err);
    if (st == LEAP_OK) {
        move(&x, true);
        if (!has_locals)
            leap_probes_serve(job);
        if (x.takes_part && grid->group_index == 0)
            st = handle(context, x.chains, job->n_chains, err);
        if (!has_locals)
            leap_probes_end(job);
        st = leap_comm_agree(grid->world, st, err);
    }
    if (st == LEAP_OK) {
        move(&x, false);
        st = leap_comm_agree(grid->world, give_back(&x, has_locals, err), err);
    }
    leap_allocations_free(&x.memory);
    return st;
}

/* Collective. Leaves out the groups that have no chains. */
static leap_status run_handler(const exchange *x, bool has_locals, leap_group_handler *handle,
                               void *context, leap_error *err)
{
    const leap_job *job = x->job;
    const leap_grid *grid = &job->grid;
    leap_comm *alone = leap_comm_create_alone();
    leap_comm *busy = grid->n_groups > job->n_chains
                          ? leap_comm_split(grid->peers, grid->chains.count > 0)
                          : NULL;
    const leap_sync_point sync = {
        .chains = x->chains,
        .n_chains = grid->chains.count,
        .n_all_chains = job->n_chains,
        .shards = has_locals ? grid->group : alone,
        .groups = busy ? busy : grid->peers,
    };
    const leap_status st =
        x->takes_part && sync.n_chains > 0 ? handle(context, sync, err) : LEAP_OK;
    leap_comm_destroy(alone);
    leap_comm_destroy(busy);
    return st;
}

leap_status leap_sync_groups(const leap_job *job, const leap_sampler_settings *settings,
                             leap_group_handler *handle, void *context, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    const bool has_locals = leap_has_locals(settings);
    exchange x = {job, .takes_part = has_locals || grid->shard == 0};
    x.vector_bytes = (size_t)leap_chain_resting_length(settings) * sizeof(double);
    leap_status st = leap_comm_agree(grid->world, lend(&x, settings, err), err);
    if (st == LEAP_OK)
        st = leap_comm_agree(grid->world, run_handler(&x, has_locals, handle, context, err), err);
    if (st == LEAP_OK)
        st = leap_comm_agree(grid->world, give_back(&x, has_locals, err), err);
    leap_allocations_free(&x.memory);
    return st;
}
