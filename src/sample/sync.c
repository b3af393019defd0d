#include "sample/sync.h"

#include <string.h>

#include "job/probes.h"

/* A chain travels as a row: its state, and then its vectors up to the spans. Rank 0 has room for
 * all the chains, of which its own come first, and any other rank for its group's. */
typedef struct {
    const leap_job *job;
    const leap_sampler_settings *settings;
    size_t vector_bytes, row_bytes;
    char *rows;
    double *whole;      /* one chain's vectors, as the engine takes them */
    leap_chain *chains; /* one for each row */
    leap_allocations memory;
} exchange;

static leap_status allocate(exchange *x, leap_error *err)
{
    const bool is_root = leap_job_is_root(x->job);
    const int64_t n_rows = is_root ? x->job->n_chains : x->job->grid.chains.count;
    x->rows = leap_allocations_add(&x->memory, (size_t)n_rows, x->row_bytes);
    x->whole = LEAP_ZEROS(&x->memory, double, leap_chain_length(x->settings));
    x->chains = LEAP_ZEROS(&x->memory, leap_chain, n_rows);
    if (x->memory.has_failed)
        return LEAP_OUT_OF_MEMORY(err);
    for (int64_t c = 0; c < n_rows; c++) {
        leap_chain_state *state = (leap_chain_state *)(x->rows + (size_t)c * x->row_bytes);
        x->chains[c] = (leap_chain){x->settings, state, (double *)(state + 1)};
    }
    return LEAP_OK;
}

static leap_status save(const exchange *x, leap_error *err)
{
    const leap_grid *grid = &x->job->grid;
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && grid->shard == 0 && c < grid->chains.count; c++) {
        const leap_chain whole = {x->settings, x->chains[c].state, x->whole};
        st = leap_engine_save(x->job->engine, c, &whole, err);
        memcpy(x->chains[c].vectors, x->whole, x->vector_bytes);
    }
    return st;
}

static leap_status load(const exchange *x, leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && c < x->job->grid.chains.count; c++) {
        const leap_chain whole = {x->settings, x->chains[c].state, x->whole};
        memcpy(x->whole, x->chains[c].vectors, x->vector_bytes);
        st = leap_engine_load(x->job->engine, c, &whole, err);
    }
    return st;
}

/* Moves the other groups' rows to rank 0, or back to their first shards. */
static void move(const exchange *x, bool is_to_root)
{
    const leap_grid *grid = &x->job->grid;
    const bool is_root = leap_job_is_root(x->job);
    for (int group = 1; grid->shard == 0 && group < grid->n_groups; group++) {
        if (!is_root && group != grid->group_index)
            continue;
        const leap_share share = leap_share_of(x->job->n_chains, grid->n_groups, group);
        char *rows = x->rows + (is_root ? (size_t)share.first * x->row_bytes : 0);
        const size_t n_bytes = (size_t)share.count * x->row_bytes;
        if (is_root == is_to_root)
            leap_comm_receive(grid->peers, rows, n_bytes, is_root ? group : 0);
        else
            leap_comm_send(grid->peers, rows, n_bytes, is_root ? group : 0);
    }
}

leap_status leap_sync_chains(const leap_job *job, const leap_sampler_settings *settings,
                             leap_sync_handler *handle, void *context, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    exchange x = {.job = job, .settings = settings};
    x.vector_bytes = (size_t)leap_chain_resting_length(settings) * sizeof(double);
    x.row_bytes = sizeof(leap_chain_state) + x.vector_bytes;
    leap_status st = allocate(&x, err);
    st = leap_comm_agree(grid->world, st == LEAP_OK ? save(&x, err) : st, err);
    if (st == LEAP_OK) {
        move(&x, true);
        leap_probes_serve(job);
        if (leap_job_is_root(job))
            st = handle(context, x.chains, job->n_chains, err);
        leap_probes_end(job);
        st = leap_comm_agree(grid->world, st, err);
    }
    if (st == LEAP_OK) {
        move(&x, false);
        leap_comm_broadcast(grid->group, x.rows, (size_t)grid->chains.count * x.row_bytes, 0);
        st = leap_comm_agree(grid->world, load(&x, err), err);
    }
    leap_allocations_free(&x.memory);
    return st;
}
