/* A plan is its head; then for each peer in turn its number, and how many *foreign* rows of its
 * this shard reaches, and how many *lent* rows of this shard's it does; then all the foreign rows,
 * and all the lent ones, as places in the array.
 *
 * Where several shards store to one row, the last of them has the program's last store. So a lent
 * row is listed as ~place if this shard reaches it too, and comes after the peer. */
#include "runtime/borders.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/grid.h"
#include "mpi/transfer.h"
#include "runtime/collectives.h"
#include "runtime/shards.h"
#include "runtime/storage.h"

enum { N_LISTED = LEAP_BORDER_ROWS, N_FOREIGN, N_PEERS, HEAD_WORDS };
enum { PEER_SHARD, PEER_FOREIGN, PEER_LENT, PEER_WORDS };

typedef struct {
    leap_workspace *w;
    const int8_t *is_reached;
    leap_share held; /* the rows that the array has here: its own block and the margins */
    int64_t total;
    int64_t *n_foreign, *n_lent; /* for each shard */
    leap_transfer *transfers;
} planner;

static int64_t find_rows(const int64_t *plan)
{
    return HEAD_WORDS + PEER_WORDS * plan[N_PEERS];
}

/* Counts the foreign rows of each shard, or lists them all. */
static void visit_foreign(const planner *p, int64_t *list)
{
    const leap_context *context = &p->w->context;
    int64_t owner = 0;
    leap_share block = leap_share_of(p->total, context->n_shards, owner);
    for (int64_t row = p->held.first; row < p->held.first + p->held.count; row++) {
        while (row >= block.first + block.count)
            block = leap_share_of(p->total, context->n_shards, ++owner);
        if (owner == context->shard || !p->is_reached[row - p->held.first])
            continue;
        if (list)
            *list++ = row;
        else
            p->n_foreign[owner]++;
    }
}

/* Leaves the lists of rows to be filled. */
static int64_t *start_plan(const planner *p)
{
    int64_t head[HEAD_WORDS] = {0};
    for (int64_t s = 0; s < p->w->context.n_shards; s++) {
        head[N_LISTED] += p->n_foreign[s] + p->n_lent[s];
        head[N_FOREIGN] += p->n_foreign[s];
        head[N_PEERS] += p->n_foreign[s] + p->n_lent[s] > 0;
    }
    int64_t *plan = leap_storage_allocate(&p->w->context, find_rows(head) + head[N_LISTED]);
    if (!plan)
        return NULL;
    memcpy(plan, head, sizeof head);
    int64_t *peer = plan + HEAD_WORDS;
    for (int64_t s = 0; s < p->w->context.n_shards; s++) {
        if (p->n_foreign[s] + p->n_lent[s] == 0)
            continue;
        peer[PEER_SHARD] = s;
        peer[PEER_FOREIGN] = p->n_foreign[s];
        peer[PEER_LENT] = p->n_lent[s];
        peer += PEER_WORDS;
    }
    return plan;
}

/* The message has row_words for each listed row. Sends the foreign ones and receives the lent ones,
 * or the other way round. */
static void transfer(leap_comm *group, const int64_t *plan, void *message, int64_t row_words,
                     bool is_to_owners, leap_transfer *transfers)
{
    int64_t *words = message;
    leap_transfer *next = transfers;
    for (int kind = PEER_FOREIGN; kind <= PEER_LENT; kind++) {
        for (const int64_t *peer = plan + HEAD_WORDS; peer < plan + find_rows(plan);
             peer += PEER_WORDS) {
            const int64_t count = peer[kind] * row_words;
            *next++ = (leap_transfer){(int)peer[PEER_SHARD], is_to_owners == (kind == PEER_FOREIGN),
                                      words, (size_t)count * sizeof *words, NULL};
            words += count;
        }
    }
    leap_comm_transfer(group, transfers, next - transfers);
}

static void list_rows(const planner *p, int64_t *plan)
{
    int64_t *rows = plan + find_rows(plan);
    visit_foreign(p, rows);
    transfer(p->w->group, plan, rows, 1, true, p->transfers);
    for (int64_t i = 0; i < plan[N_LISTED]; i++)
        rows[i] -= p->held.first;
    int64_t *lent = rows + plan[N_FOREIGN];
    for (int64_t s = 0; s < p->w->context.shard; s++)
        for (int64_t i = 0; i < p->n_lent[s]; i++, lent++)
            *lent = p->is_reached[*lent] ? ~*lent : *lent;
}

int64_t *leap_borders_plan(leap_context *context, const int8_t *is_reached, int64_t n_rows,
                           int64_t n_below, int64_t total)
{
    leap_workspace *w = context->workspace;
    const size_t n_shards = (size_t)context->n_shards;
    const int64_t first = leap_share_of(total, context->n_shards, context->shard).first - n_below;
    planner p = {w,
                 is_reached,
                 {first, n_rows},
                 total,
                 calloc(n_shards, sizeof(int64_t)),
                 calloc(n_shards, sizeof(int64_t)),
                 calloc(2 * n_shards, sizeof(leap_transfer))};
    const bool has_memory = p.n_foreign && p.n_lent && p.transfers;
    if (!has_memory)
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    int64_t *plan = NULL;
    if (leap_shards_agree(w) && has_memory) {
        if (n_shards > 1) {
            visit_foreign(&p, NULL);
            leap_comm_transpose(w->group, p.n_foreign, p.n_lent);
        }
        plan = start_plan(&p);
        if (leap_shards_agree(w) && plan && n_shards > 1)
            list_rows(&p, plan);
    }
    free(p.n_foreign);
    free(p.n_lent);
    free(p.transfers);
    return w->status == LEAP_OK ? plan : NULL;
}

/* What happens between a row of the array and its place in a message. */
typedef enum { READ, TAKE, WRITE, ADD } row_action;

static void act_on_row(const leap_bordered *a, int64_t row, row_action action, double *message)
{
    const size_t n_bytes = (size_t)a->n_inner * sizeof(double);
    for (int64_t outer = 0; outer < a->n_outer; outer++, message += a->n_inner) {
        double *words = (double *)a->words + (outer * a->n_rows + row) * a->n_inner;
        if (action == READ || action == TAKE)
            memcpy(message, words, n_bytes);
        if (action == TAKE)
            memset(words, 0, n_bytes);
        if (action == WRITE)
            memcpy(words, message, n_bytes);
        for (int64_t i = 0; action == ADD && i < a->n_inner; i++)
            words[i] += message[i];
    }
}

/* Acts on the lent rows, or on the foreign ones. An adjoint is taken for the last store first. */
static void act(const int64_t *plan, const leap_bordered *a, bool on_lent, row_action action,
                double *message)
{
    const int64_t *rows = plan + find_rows(plan), row_words = a->n_outer * a->n_inner;
    const int64_t begin = on_lent ? plan[N_FOREIGN] : 0, end = plan[on_lent ? N_LISTED : N_FOREIGN];
    for (int64_t k = begin; k < end; k++) {
        const int64_t i = action == TAKE ? begin + end - 1 - k : k;
        if (rows[i] >= 0 || action == READ || action == ADD)
            act_on_row(a, rows[i] < 0 ? ~rows[i] : rows[i], action, message + i * row_words);
        else if (action == TAKE)
            memset(message + i * row_words, 0, (size_t)row_words * sizeof(double));
    }
}

bool leap_borders_exchange(leap_context *context, const int64_t *plan, leap_exchange how,
                           const leap_bordered *array)
{
    leap_workspace *w = context->workspace;
    if (context->n_shards == 1)
        return true;
    const int64_t mark = context->scratch_used, row_words = array->n_outer * array->n_inner;
    const int64_t n_words = plan[N_LISTED] * row_words;
    double *message = leap_storage_more_scratch(
        context, n_words + 2 * plan[N_PEERS] * (int64_t)(sizeof(leap_transfer) / sizeof(double)));
    if (!leap_collectives_call_roll(w) || !message)
        return false;
    const bool is_adjoint = how == LEAP_EXCHANGE_GET_REVERSE || how == LEAP_EXCHANGE_PUT_REVERSE;
    const bool is_to_owners = how == LEAP_EXCHANGE_PUT || how == LEAP_EXCHANGE_GET_REVERSE;
    act(plan, array, !is_to_owners, is_adjoint ? TAKE : READ, message);
    transfer(w->group, plan, message, row_words, is_to_owners,
             (leap_transfer *)(message + n_words));
    act(plan, array, is_to_owners, is_adjoint ? ADD : WRITE, message);
    context->scratch_used = mark;
    return true;
}
