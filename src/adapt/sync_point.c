#include "adapt/sync_point.h"

#include <stdlib.h>

enum { ALIGNMENT = 64 };

/* A rank that fails tells its shards, and then each of them its peers. So whatever check the others
 * come to next, it meets this rank's. */
typedef enum { TOLD_NONE, TOLD_SHARDS, TOLD_ALL } telling;

struct leap_sync_scratch {
    leap_comm *alone;
    double *buffer, *pool;
    int64_t n_pool_words;
    int64_t improper_parameter;
    telling told;
};

static void check(const leap_sync_point *sync, leap_comm *comm, telling told)
{
    leap_error err;
    const leap_status st = leap_comm_agree(comm, LEAP_OK, &err);
    if (st == LEAP_OK)
        return;
    sync->scratch->told = told;
    leap_arena_abandon(sync->arena, st, "%s", err.message);
}

void leap_sync_point_check_shards(const leap_sync_point *sync)
{
    check(sync, sync->shards, TOLD_SHARDS);
}

void leap_sync_point_check(const leap_sync_point *sync)
{
    check(sync, sync->shards, TOLD_SHARDS);
    check(sync, sync->groups, TOLD_ALL);
}

typedef struct {
    leap_adapter *adapt;
    leap_sync_point *sync;
} call;

static void call_adapter(void *context)
{
    const call *c = context;
    c->adapt(c->sync);
}

leap_status leap_sync_point_run(leap_adapter *adapt, leap_sync_point sync,
                                int64_t *improper_parameter, leap_error *err)
{
    leap_sync_scratch scratch = {leap_comm_create_alone(), .improper_parameter = -1};
    sync.shards = sync.shards ? sync.shards : scratch.alone;
    sync.groups = sync.groups ? sync.groups : scratch.alone;
    sync.settings = sync.chains[0].settings;
    sync.iteration = sync.chains[0].state->iteration;
    sync.n_warmup = sync.settings->n_warmup;
    sync.structure =
        sync.reparam && sync.reparam->structure.n_blocks > 0 ? &sync.reparam->structure : NULL;
    sync.arena = leap_arena_create();
    sync.scratch = &scratch;
    const int64_t n_words =
        LEAP_BUFFER_WORDS + LEAP_BUFFER_ROW * leap_sync_point_count_most_chains(&sync);
    scratch.buffer = malloc((size_t)n_words * sizeof(double));
    leap_status st = sync.arena && scratch.buffer
                         ? leap_arena_run(sync.arena, call_adapter, &(call){adapt, &sync}, err)
                         : LEAP_OUT_OF_MEMORY(err);
    if (scratch.told < TOLD_SHARDS)
        st = leap_comm_agree(sync.shards, st, err);
    if (scratch.told < TOLD_ALL)
        st = leap_comm_agree(sync.groups, st, err);
    *improper_parameter = scratch.improper_parameter;
    free(scratch.buffer);
    free(scratch.pool);
    leap_comm_destroy(scratch.alone);
    leap_arena_destroy(sync.arena);
    return st;
}

const leap_sync_point *leap_sync_point_isolate(const leap_sync_point *sync, const leap_chain *chain)
{
    leap_sync_point *view = LEAP_NEW(sync->arena, leap_sync_point, 1);
    *view = *sync;
    view->chains = chain;
    view->n_chains = view->n_all_chains = 1;
    view->settings = chain->settings;
    view->groups = sync->scratch->alone;
    return view;
}

int leap_sync_point_find_group(const leap_sync_point *sync, int64_t id)
{
    const int64_t n_groups = leap_comm_size(sync->groups);
    const int64_t least = sync->n_all_chains / n_groups, n_larger = sync->n_all_chains % n_groups;
    return (int)(id < n_larger * (least + 1) ? id / (least + 1) : (id - n_larger) / least);
}

leap_matrix_pool leap_sync_point_take_pool(const leap_sync_point *sync, int64_t n_words)
{
    leap_sync_scratch *scratch = sync->scratch;
    if (n_words > scratch->n_pool_words) {
        free(scratch->pool);
        scratch->n_pool_words = (n_words / ALIGNMENT + 1) * ALIGNMENT;
        scratch->pool = aligned_alloc(ALIGNMENT, (size_t)scratch->n_pool_words * sizeof(double));
        if (!scratch->pool)
            leap_arena_abandon(sync->arena, LEAP_FAILED, "out of memory");
    }
    return (leap_matrix_pool){scratch->pool, scratch->pool + n_words};
}

double *leap_sync_point_buffer(const leap_sync_point *sync)
{
    return sync->scratch->buffer;
}

void leap_sync_point_fail_improper(const leap_sync_point *sync, int64_t parameter)
{
    sync->scratch->improper_parameter = leap_program_index(&sync->settings->layout, parameter);
    leap_arena_abandon(sync->arena, LEAP_FAILED,
                       "the posterior is probably improper; check that every parameter has a prior "
                       "or is informed by the data");
}

void leap_sync_point_end_warmup(const leap_sync_point *sync)
{
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->adaptation.n_warmup = sync->iteration;
        state->adaptation.next_sync = INT64_MAX;
        state->iteration = sync->n_warmup;
    }
}
