#include "runtime/workspace.h"

#include <string.h>

#include "base/console.h"
#include "runtime/arrays.h"
#include "runtime/borders.h"
#include "runtime/collectives.h"
#include "runtime/message.h"
#include "runtime/moves.h"
#include "runtime/routines/routine.h"
#include "runtime/setup.h"
#include "runtime/shards.h"
#include "runtime/storage.h"
#include "runtime/sufficient_stats.h"

static bool has(leap_context *context, const char *name)
{
    return leap_data_has(context->workspace->data, name);
}

static bool precedes(const leap_order *order, const leap_failure *known)
{
    return !known->site || leap_precedes(order, &known->order);
}

bool leap_workspace_call_fails_first(const leap_workspace *w)
{
    return precedes(&w->call_order, &w->failures[0]);
}

/* A site without serial numbers is in a call, or else outside the density. */
static void fail_chain(leap_workspace *w, int chain, const leap_site *site, int n_lanes,
                       const double *column)
{
    const bool is_numbered = site->serials[0] > 0;
    leap_order order = is_numbered ? (leap_order){0} : w->call_order;
    for (ptrdiff_t d = 0; is_numbered && d <= site->depth; d++) {
        order.steps[2 * d] = site->serials[d];
        if (d < site->depth)
            order.steps[2 * d + 1] = (int64_t)column[(1 + site->n_values + d) * n_lanes];
    }
    w->context.has_failed = true;
    leap_failure *failure = &w->failures[chain];
    if (!precedes(&order, failure))
        return;
    failure->site = site;
    failure->order = order;
    failure->serial = is_numbered ? site->serials[site->depth] : w->call_serial;
    for (int i = 0; i < site->n_values; i++)
        failure->values[i] = column[(ptrdiff_t)(1 + i) * n_lanes];
}

static void fail(leap_context *context, const leap_site *site, int chain, int n_lanes,
                 const double *table)
{
    for (int lane = 0; lane < n_lanes; lane++)
        for (int c = 0; c < LEAP_MAX_BATCH_WIDTH && table[lane] != 0; c++)
            if (chain == LEAP_EVERY_CHAIN || c == (chain == LEAP_CHAIN_OF_LANE ? lane : chain))
                fail_chain(context->workspace, c, site, n_lanes, table + lane);
}

static void print(leap_context *context, const char *format, const double *values)
{
    if (strncmp(format, "%=", 2) == 0)
        leap_message_store(context->workspace->setup->reductions_stream, format, values);
    else if (context->workspace->prints)
        leap_message_print(leap_messages(), format, values);
}

static double random_uniform(leap_context *context, int64_t index)
{
    leap_workspace *w = context->workspace;
    return leap_random_uniform(w->seed, w->chain, w->iteration, w->purpose, (uint64_t)index);
}

static const leap_runtime runtime = {
    .read = leap_arrays_read,
    .fetch = leap_arrays_fetch,
    .reduce = leap_shards_reduce,
    .route = leap_moves_route,
    .move = leap_moves_move,
    .reach = leap_borders_reach,
    .plan_border = leap_borders_plan,
    .locate = leap_borders_locate,
    .combine = leap_collectives_combine,
    .carry = leap_collectives_carry,
    .exchange = leap_borders_exchange,
    .open_stats = leap_stats_open,
    .add_to_stats = leap_stats_add,
    .close_stats = leap_stats_close,
    .take_stats = leap_stats_take,
    .has = has,
    .declare = leap_setup_declare,
    .allocate = leap_storage_allocate,
    .release = leap_storage_release,
    .more_scratch = leap_storage_more_scratch,
    .more_tape = leap_storage_more_tape,
    .fail = fail,
    .print = print,
    .random = random_uniform,
    .call = leap_routine_call,
};

void leap_workspace_init(leap_workspace *w, leap_comm *group, int shard, int n_shards)
{
    *w = (leap_workspace){
        .context = {.runtime = &runtime, .shard = shard, .n_shards = n_shards, .workspace = w},
        .group = group};
}

void leap_workspace_reset(leap_workspace *w)
{
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH; c++)
        w->failures[c].site = NULL;
    w->context.has_failed = w->context.has_passed_barriers = w->has_agreed_on_failure = false;
    w->context.n_divided_loops = w->context.n_outputs = w->n_collectives = 0;
    w->is_abandoned = false;
    w->row = INT64_MAX;
    w->status = LEAP_OK;
    w->context.scratch_used = 0;
    w->context.tape_top = w->tape;
    if (w->routines)
        w->routines->n_decomposed = 0;
}

void leap_workspace_free(leap_workspace *w)
{
    leap_storage_free(w);
    leap_reached_free(&w->reached);
    leap_routines_destroy(w->routines);
}

leap_status leap_workspace_outcome(const leap_workspace *w, const leap_ast *ast, leap_error *err)
{
    if (w->status != LEAP_OK) {
        *err = w->err;
        return w->status;
    }
    const leap_failure *failure = &w->failures[0];
    if (!failure->site || failure->site->kind != LEAP_FAILURE_REJECT)
        return leap_failure_status(failure, ast, err);
    leap_failure_describe(failure, ast, err);
    return LEAP_BAD_INPUT;
}
