/* On 4 ranks: the grid, agreement, and control rounds between groups that poll at unequal rates. */
#include <time.h>

#include "mpi/control.h"
#include "tests/support/check.h"
#include "tests/support/world.h"

static void test_shares(void)
{
    const leap_share expected[] = {{0, 3}, {3, 2}, {5, 2}};
    for (int part = 0; part < 3; part++) {
        const leap_share share = leap_share_of(7, 3, part);
        CHECK(share.first == expected[part].first && share.count == expected[part].count);
    }
    CHECK(leap_share_of(2, 3, 2).count == 0);
}

static void test_agreement(leap_comm *world)
{
    const int rank = leap_comm_rank(world);
    leap_error err;
    CHECK(leap_comm_agree(world, LEAP_OK, &err) == LEAP_OK);
    leap_status st = LEAP_OK;
    if (rank >= 2)
        st = LEAP_FAIL(&err, rank == 2 ? LEAP_BAD_INPUT : LEAP_FAILED, "from rank %d", rank);
    CHECK(leap_comm_agree(world, st, &err) == LEAP_BAD_INPUT);
    CHECK_CONTAINS(err.message, "from rank 2");
}

/* Group g has 20 g batches of work. Only shard 0's values count. */
static void test_rounds(leap_comm *world, int n_shards)
{
    leap_grid grid = leap_grid_create(world, n_shards, 3);
    CHECK(leap_comm_size(grid.group) == n_shards && leap_comm_rank(grid.group) == grid.shard);
    leap_control *control = NULL;
    leap_error err;
    CHECK(leap_control_create(&grid, 2, &control, &err) == LEAP_OK);
    int64_t totals[2] = {1, 0}, n_rounds = 0;
    for (int64_t n_left = 20 * (int64_t)grid.group_index; totals[0] > 0; n_left -= n_left > 0) {
        const int64_t values[] = {n_left, grid.chains.count};
        n_rounds += leap_control_poll(control, values, totals);
        nanosleep(&(struct timespec){.tv_nsec = 100000L * leap_comm_rank(world)}, NULL);
    }
    CHECK(totals[1] == 3);
    int64_t fewest = n_rounds;
    leap_comm_min_int64(world, &fewest, 1);
    CHECK(fewest == n_rounds);
    leap_control_destroy(control);
    leap_grid_destroy(&grid);
}

int main(void)
{
    leap_comm *world = begin_world();
    CHECK(leap_comm_size(world) == 4);
    test_shares();
    test_agreement(world);
    for (int n_shards = 1; n_shards <= 4; n_shards *= 2)
        test_rounds(world, n_shards);
    end_world(world);
    return 0;
}
