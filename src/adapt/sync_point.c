#include "adapt/sync_point.h"

typedef struct {
    leap_adapter *adapt;
    leap_sync_point sync;
} call;

static void call_adapter(void *context)
{
    const call *c = context;
    c->adapt(&c->sync);
}

leap_status leap_sync_point_run(leap_adapter *adapt, const leap_adapt_options *options,
                                leap_reparam_source *reparam, const leap_chain *chains,
                                int64_t n_chains, int64_t *improper_parameter, leap_error *err)
{
    *improper_parameter = -1;
    leap_comm *alone = leap_comm_create_alone();
    const leap_sync_point sync = {
        .options = options,
        .settings = chains[0].settings,
        .chains = chains,
        .n_chains = n_chains,
        .iteration = chains[0].state->iteration,
        .n_warmup = chains[0].settings->n_warmup,
        .arena = leap_arena_create(),
        .reparam = reparam,
        .improper_parameter = improper_parameter,
        .shards = alone,
        .groups = alone,
    };
    const leap_status st = sync.arena
                               ? leap_arena_run(sync.arena, call_adapter, &(call){adapt, sync}, err)
                               : LEAP_OUT_OF_MEMORY(err);
    leap_comm_destroy(alone);
    leap_arena_destroy(sync.arena);
    return st;
}

void leap_sync_point_fail_improper(const leap_sync_point *sync, int64_t parameter)
{
    *sync->improper_parameter = parameter;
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
