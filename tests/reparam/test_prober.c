/* On 3 shards: what goes wrong on one of them during a task is the verdict of them all. */
#include <math.h>
#include <string.h>

#include "reparam/prober.h"
#include "tests/support/check.h"
#include "tests/support/world.h"

enum { N = 2, LAST_SHARD = 2 };

/* A standard normal's gradient, which fails above 1. */
static leap_status evaluate(const void *context, const double *positions, int count,
                            double solver_work, double *results, leap_error *err)
{
    (void)context, (void)solver_work, (void)err;
    for (int64_t k = 0; k < count; k++) {
        results[k * (N + 1)] = 0.0;
        for (int i = 0; i < N; i++)
            results[k * (N + 1) + 1 + i] = positions[k * N + i] > 1.0 ? NAN : -positions[k * N + i];
    }
    return LEAP_OK;
}

static void probe(leap_prober *prober, void *context)
{
    const int shard = leap_comm_rank(prober->shards);
    prober->points[0][0] = 0.5;
    prober->points[0][1] = 0.25 * shard;
    CHECK(leap_prober_run(prober, 1));
    CHECK(leap_prober_dot(prober, 0, prober->points[0], prober->results[0] + 1) == -0.5625);
    prober->points[0][1] = shard == LAST_SHARD ? 2.0 : 0.0;
    CHECK(!leap_prober_run(prober, 1));
    prober->points[0][1] = shard == LAST_SHARD ? INFINITY : 0.0;
    CHECK(!leap_prober_run(prober, 1));
    CHECK(prober->n_gradients == 2);
    if (shard == LAST_SHARD)
        leap_arena_abandon(prober->arena, LEAP_FAILED, "on the last shard");
    const bool *goes_on = context;
    if (*goes_on) {
        leap_prober_sum(prober, true, 1.0);
        CHECK(false);
    }
}

int main(void)
{
    leap_comm *world = begin_world();
    CHECK(leap_comm_size(world) == LAST_SHARD + 1);
    const leap_parameter_layout layout = {4, 1, 1, {{1, 1, 3, leap_comm_rank(world), 1}}};
    const leap_oracle oracle = {N, &layout, world, evaluate, NULL};
    leap_arena *arena = leap_arena_create();
    for (int k = 0; k < 2; k++) {
        bool goes_on = k == 0;
        leap_prober_task task = {probe, .context = &goes_on};
        leap_error err;
        CHECK(leap_prober_perform(arena, &oracle, &task, &err) == LEAP_FAILED);
        CHECK(strcmp(err.message, "on the last shard") == 0);
    }
    leap_arena_destroy(arena);
    end_world(world);
    return 0;
}
