/* On 6 ranks: the sums and the router of a sync point, and failures of one rank in the midst of
 * them.
 */
#include "adapt/reduce.h"
#include "adapt/router.h"
#include "mpi/grid.h"
#include "mpi/sums.h"
#include "tests/support/world.h"

enum { N_RANKS = 6, N_COLUMNS = 8 };

static void test_sums(leap_comm *world)
{
    const double rows[N_RANKS][N_COLUMNS] = {
        {1e15, 0.1, 0x1p-1074, 1.7e308, 1.0, INFINITY, INFINITY, 0.0},
        {1.0, 0.2, 0x1p-1074, 1.7e308, -INFINITY, 1.0, 1.0, NAN},
        {0.125, 0.3, 0x1p-1074, -1.7e308, 1.0, INFINITY, 1.0, INFINITY},
        {-1e15, 0.4, 0.0, -1.7e308, 1.0, 1.0, 1.0, 0.0},
        {0.25, 0.5, 0.0, 1e308, -INFINITY, 1.0, -INFINITY, 0.0},
        {0.0, 0.6, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0},
    };
    double whole[N_COLUMNS], sums[N_COLUMNS];
    int64_t spare[2 * N_COLUMNS];
    leap_comm *alone = leap_comm_create_alone();
    leap_comm_sum_columns(alone, (leap_table_part){rows[0], N_RANKS, N_COLUMNS, N_RANKS}, whole,
                          spare);
    leap_comm_destroy(alone);
    CHECK(whole[0] == 1.375 && whole[2] == 0x3p-1074 && whole[3] == 1e308);
    CHECK_CLOSE(whole[1], 2.1, 1e-15);
    CHECK(whole[4] == -INFINITY && whole[5] == INFINITY && isnan(whole[6]) && isnan(whole[7]));
    for (int n_parts = 2; n_parts <= N_RANKS; n_parts++) {
        const int rank = leap_comm_rank(world);
        const leap_share own =
            rank < n_parts ? leap_share_of(N_RANKS, n_parts, rank) : (leap_share){0};
        leap_comm_sum_columns(
            world, (leap_table_part){rows[own.first], own.count, N_COLUMNS, N_RANKS}, sums, spare);
        for (int i = 0; i < N_COLUMNS; i++)
            CHECK(sums[i] == whole[i] || (isnan(sums[i]) && isnan(whole[i])));
    }
}

/* The rank that fails is the seed, and the call before which it does is the thinning. */
static void fail_at(const leap_sync_point *sync, int64_t call)
{
    const int rank =
        leap_comm_rank(sync->groups) * leap_comm_size(sync->shards) + leap_comm_rank(sync->shards);
    if (call == sync->settings->thin && (uint64_t)rank == sync->settings->seed)
        leap_arena_abandon(sync->arena, LEAP_STOPPED, "from rank %d", rank);
}

/* Each group sends a packet to each range of groups. */
static void send_everywhere(const leap_sync_point *sync)
{
    const int rank = leap_comm_rank(sync->groups), size = leap_comm_size(sync->groups);
    const double values[] = {rank, 7.0};
    leap_router router = {sync, .n_values = 2};
    for (int first = 0; first < size; first++) {
        for (int last = first; last < size; last++)
            leap_router_add(&router, (leap_packet){first, last, first, last, values});
    }
    leap_router_deliver(&router);
    CHECK(router.count == (int64_t)size * (rank + 1) * (size - rank));
    bool has_come[N_RANKS][N_RANKS][N_RANKS] = {0};
    for (const leap_packet *p = router.packets; p < router.packets + router.count; p++) {
        CHECK(p->first_place <= rank && rank <= p->end_place && p->values[1] == 7.0);
        bool *seen = &has_come[(int)p->values[0]][p->first_place][p->end_place];
        CHECK(!*seen);
        *seen = true;
    }
}

enum { N_CALLS = 5 };

/* The groups make unequal numbers of calls over their shards, as their clusters make them do. */
static void communicate(const leap_sync_point *sync)
{
    const leap_sync_point *own = leap_sync_point_isolate(sync, sync->chains);
    fail_at(sync, 0);
    for (int k = 0; k <= leap_comm_rank(sync->groups); k++) {
        double one = 1.0;
        leap_shards_sum(sync, &one, 1);
        CHECK(one == leap_comm_size(sync->shards));
        fail_at(sync, 1);
        CHECK(leap_groups_least(own, k) == k);
    }
    fail_at(sync, 2);
    leap_tally tally = leap_tally_begin(sync, 1);
    leap_tally_add(&tally, (double[]){0.5});
    CHECK(leap_tally_finish(&tally)[0] == 0.5 * (double)sync->n_all_chains);
    fail_at(sync, 3);
    send_everywhere(sync);
    fail_at(sync, 4);
}

static void send_too_much(const leap_sync_point *sync)
{
    leap_router router = {sync, .n_values = (int64_t)1 << 55};
    if (leap_comm_rank(sync->groups) == 1 && leap_comm_rank(sync->shards) == 0)
        leap_router_add(&router,
                        (leap_packet){0, leap_comm_size(sync->groups) - 1, .values = NULL});
    leap_router_deliver(&router);
    CHECK(!"a rank went on");
}

static void test_failures(leap_comm *world, int n_shards)
{
    leap_grid grid = leap_grid_create(world, n_shards, N_RANKS / n_shards);
    for (int call = 0; call <= N_CALLS; call++) {
        const int failing = (call + n_shards) % N_RANKS;
        const leap_sampler_settings settings = {.seed = (uint64_t)failing, .thin = call};
        leap_chain_state state = {.id = (uint64_t)grid.group_index};
        const leap_chain chain = {&settings, &state, NULL};
        const leap_sync_point sync = {.chains = &chain,
                                      .n_chains = 1,
                                      .n_all_chains = grid.n_groups,
                                      .shards = grid.group,
                                      .groups = grid.peers};
        int64_t improper = 0;
        leap_error err;
        const leap_status st = leap_sync_point_run(communicate, sync, &improper, &err);
        CHECK(st == (call < N_CALLS ? LEAP_STOPPED : LEAP_OK) && improper == -1);
        CHECK(st == LEAP_OK || err.message[strlen("from rank ")] == '0' + failing);
        if (call == N_CALLS) {
            CHECK(leap_sync_point_run(send_too_much, sync, &improper, &err) == LEAP_FAILED);
            CHECK_CONTAINS(err.message, "out of memory");
        }
    }
    leap_grid_destroy(&grid);
}

int main(void)
{
    leap_comm *world = begin_world();
    CHECK(leap_comm_size(world) == N_RANKS);
    test_sums(world);
    for (int n_shards = 1; n_shards <= 3; n_shards++)
        test_failures(world, n_shards);
    end_world(world);
    return 0;
}
