#include "sample/sync.h"

#include <stdlib.h>
#include <string.h>

/* A chain travels as a row: its state, and then its vectors up to the spans. Rank 0 has room for
 * all the chains, of which its own come first, and any other rank for its group's. */
typedef struct {
    const leap_job *job;
    const leap_sampler_settings *settings;
    size_t vector_bytes, row_bytes;
    char *rows;
    double *whole;      /* one chain's vectors, as the engine takes them */
    leap_chain *chains; /* on rank 0 */
} sync_point;

static leap_chain chain_at(const sync_point *m, int64_t c)
{
    leap_chain_state *state = (leap_chain_state *)(m->rows + (size_t)c * m->row_bytes);
    return (leap_chain){m->settings, state, (double *)(state + 1)};
}

static leap_status allocate(sync_point *m, leap_error *err)
{
    const bool is_root = leap_job_is_root(m->job);
    const int64_t n_rows = is_root ? m->job->n_chains : m->job->grid.chains.count;
    m->rows = calloc((size_t)n_rows + 1, m->row_bytes);
    m->whole = calloc((size_t)leap_chain_length(m->settings), sizeof *m->whole);
    m->chains = calloc((size_t)n_rows + 1, sizeof *m->chains);
    if (!m->rows || !m->whole || !m->chains)
        return LEAP_OUT_OF_MEMORY(err);
    for (int64_t c = 0; c < n_rows; c++)
        m->chains[c] = chain_at(m, c);
    return LEAP_OK;
}

static leap_status save(const sync_point *m, leap_error *err)
{
    const leap_grid *grid = &m->job->grid;
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && grid->shard == 0 && c < grid->chains.count; c++) {
        const leap_chain whole = {m->settings, chain_at(m, c).state, m->whole};
        st = leap_engine_save(m->job->engine, c, &whole, err);
        memcpy(chain_at(m, c).vectors, m->whole, m->vector_bytes);
    }
    return st;
}

static leap_status load(const sync_point *m, leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && c < m->job->grid.chains.count; c++) {
        const leap_chain whole = {m->settings, chain_at(m, c).state, m->whole};
        memcpy(m->whole, chain_at(m, c).vectors, m->vector_bytes);
        st = leap_engine_load(m->job->engine, c, &whole, err);
    }
    return st;
}

/* Moves the other groups' rows to rank 0, or back to their first shards. */
static void move(const sync_point *m, bool is_to_root)
{
    const leap_grid *grid = &m->job->grid;
    const bool is_root = leap_job_is_root(m->job);
    for (int group = 1; grid->shard == 0 && group < grid->n_groups; group++) {
        if (!is_root && group != grid->group_index)
            continue;
        const leap_share share = leap_share_of(m->job->n_chains, grid->n_groups, group);
        char *rows = m->rows + (is_root ? (size_t)share.first * m->row_bytes : 0);
        const size_t n_bytes = (size_t)share.count * m->row_bytes;
        if (is_root == is_to_root)
            leap_comm_receive(grid->peers, rows, n_bytes, is_root ? group : 0);
        else
            leap_comm_send(grid->peers, rows, n_bytes, is_root ? group : 0);
    }
}

leap_status leap_sync_chains(const leap_job *job, const leap_sampler_settings *settings,
                             leap_sync_handler *work, void *context, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    sync_point m = {.job = job, .settings = settings};
    m.vector_bytes = (size_t)leap_chain_resting_length(settings) * sizeof(double);
    m.row_bytes = sizeof(leap_chain_state) + m.vector_bytes;
    leap_status st = allocate(&m, err);
    st = leap_comm_agree(grid->world, st == LEAP_OK ? save(&m, err) : st, err);
    if (st == LEAP_OK) {
        move(&m, true);
        if (leap_job_is_root(job))
            st = work(context, m.chains, job->n_chains, err);
        st = leap_comm_agree(grid->world, st, err);
    }
    if (st == LEAP_OK) {
        move(&m, false);
        leap_comm_broadcast(grid->group, m.rows, (size_t)grid->chains.count * m.row_bytes, 0);
        st = leap_comm_agree(grid->world, load(&m, err), err);
    }
    free(m.rows);
    free(m.whole);
    free(m.chains);
    return st;
}
