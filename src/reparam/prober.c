#include "reparam/prober.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocations.h"
#include "kernels/math/random.h"
#include "kernels/sampler/team.h"

static const double rounding = 1e-13;

struct leap_scratch {
    leap_scratch *previous;
    size_t n_bytes;
    alignas(max_align_t) unsigned char bytes[];
};

/* Comes before each collective call. It meets the agreement of a shard whose task has failed. */
static leap_comm *meet(leap_prober *prober)
{
    leap_error err;
    const leap_status st = leap_comm_agree(prober->shards, LEAP_OK, &err);
    prober->has_failed = st != LEAP_OK;
    if (prober->has_failed)
        leap_arena_abandon(prober->arena, st, "%s", err.message);
    return prober->shards;
}

void *leap_prober_allocate(leap_prober *prober, int64_t count, size_t size)
{
    leap_scratch *scratch = calloc(1, sizeof *scratch + (size_t)count * size);
    if (!scratch)
        leap_arena_abandon(prober->arena, LEAP_FAILED, "out of memory");
    scratch->previous = prober->scratch;
    scratch->n_bytes = (size_t)count * size;
    prober->scratch = scratch;
    meet(prober);
    return scratch->bytes;
}

void leap_prober_release(leap_prober *prober, const leap_scratch *mark)
{
    while (prober->scratch != mark) {
        leap_scratch *previous = prober->scratch->previous;
        /* The C library may keep a freed array's pages, which the trajectories will need. */
        leap_allocations_discard(prober->scratch->bytes, prober->scratch->n_bytes);
        free(prober->scratch);
        prober->scratch = previous;
    }
}

typedef struct {
    leap_prober prober;
    const leap_prober_task *task;
} performance;

static void perform(void *context)
{
    performance *p = context;
    leap_prober *prober = &p->prober;
    prober->points[0] = leap_prober_array(prober, 2 * prober->n);
    prober->points[1] = prober->points[0] + prober->n;
    prober->results[0] = leap_prober_array(prober, 2 * (prober->n + 1));
    prober->results[1] = prober->results[0] + prober->n + 1;
    p->task->run(prober, p->task->context);
}

leap_status leap_prober_perform(leap_arena *arena, const leap_oracle *oracle,
                                leap_prober_task *task, leap_error *err)
{
    const int64_t n = oracle->n;
    const bool has_locals = leap_has_local_parameters(oracle->layout);
    leap_comm *alone = leap_comm_create_alone();
    performance p = {{oracle, oracle->shards ? oracle->shards : alone, arena, n,
                      has_locals ? oracle->layout->n_shared : n,
                      has_locals ? oracle->layout->n_all : n, .solver_work = task->solver_work},
                     task};
    leap_status st = arena ? leap_arena_run(arena, perform, &p, err) : LEAP_OUT_OF_MEMORY(err);
    leap_prober_release(&p.prober, NULL);
    task->n_gradients = p.prober.n_gradients;
    if (!p.prober.has_failed)
        st = leap_comm_agree(p.prober.shards, st, err);
    leap_comm_destroy(alone);
    return st;
}

void leap_prober_share(leap_prober *prober, void *bytes, size_t n_bytes)
{
    leap_comm_broadcast(meet(prober), bytes, n_bytes, 0);
}

void leap_prober_total(leap_prober *prober, bool is_local, double *sums, int64_t count)
{
    if (is_local)
        leap_comm_sum(meet(prober), sums, (size_t)count);
    else
        leap_prober_share(prober, sums, (size_t)count * sizeof *sums);
}

double leap_prober_sum(leap_prober *prober, bool is_local, double sum)
{
    leap_prober_total(prober, is_local, &sum, 1);
    return sum;
}

bool leap_prober_any(leap_prober *prober, bool is_true)
{
    return leap_prober_sum(prober, true, is_true) > 0.0;
}

double leap_prober_dot(leap_prober *prober, int64_t first, const double *x, const double *y)
{
    const int64_t n_shared = prober->n_shared;
    return leap_team_dot(x + first, y + first, n_shared - first) +
           leap_prober_sum(prober, true,
                           leap_team_dot(x + n_shared, y + n_shared, prober->n - n_shared));
}

bool leap_are_finite(const double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return false;
    }
    return true;
}

bool leap_prober_run(leap_prober *prober, int count)
{
    if (leap_prober_any(prober, !leap_are_finite(prober->points[0], count * prober->n)))
        return false;
    leap_error err;
    const leap_status st =
        prober->oracle->evaluate(prober->oracle->context, prober->points[0], count,
                                 prober->solver_work, prober->results[0], &err);
    if (st != LEAP_OK)
        leap_arena_abandon(prober->arena, st, "%s", err.message);
    prober->n_gradients += count;
    return !leap_prober_any(prober, !leap_are_finite(prober->results[0], count * (prober->n + 1)));
}

void leap_prober_place(const leap_prober *prober, const double *position)
{
    for (int k = 0; k < 2; k++)
        memcpy(prober->points[k], position, (size_t)prober->n * sizeof *position);
}

double leap_prober_random(const leap_prober *prober, int64_t i)
{
    const double uniform =
        leap_random_uniform(0, 0, prober->n_shuffles, LEAP_RANDOM_PROBE,
                            (uint64_t)leap_program_index(prober->oracle->layout, i));
    return uniform < 0.5 ? uniform - 1.0 : uniform;
}

double leap_prober_change(double after, double before)
{
    return fabs(after - before) > rounding * (fabs(after) + fabs(before)) ? after - before : 0.0;
}
