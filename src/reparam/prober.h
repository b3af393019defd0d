/* Asks for the program's log density and gradient at points that no chain is at. All of this folder
 * learns about a program in that way, so the spelling of the program cannot matter.
 *
 * A group's shards do that work together, each on its own position. Whatever takes a prober is
 * collective over them unless it says otherwise, and they all take the same decisions. What is
 * shared has the same bits on each, as long as it comes from plain arithmetic or from the calls
 * below: LAPACK's and libm's results must go through leap_prober_share. */
#ifndef LEAP_REPARAM_PROBER_H
#define LEAP_REPARAM_PROBER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "kernels/model/parameters.h"
#include "mpi/comm.h"

typedef struct {
    int64_t n; /* this shard's parameters */
    const leap_parameter_layout *layout;
    leap_comm *shards; /* NULL stands for this rank alone */
    /* Collective, and agreed. From positions[count][n] to results[count][n + 1], which are not
     * finite where the program fails. solver_work is as in runtime/solver_budget.h. Fails only if
     * the run must stop. */
    leap_status (*evaluate)(const void *context, const double *positions, int count,
                            double solver_work, double *results, leap_error *err);
    const void *context;
} leap_oracle;

typedef struct leap_scratch leap_scratch;

typedef struct {
    const leap_oracle *oracle;
    leap_comm *shards;
    leap_arena *arena; /* for what is small, or outlasts the work */
    int64_t n, n_shared, n_all;
    double solver_work;
    int64_t n_gradients; /* so far */
    uint64_t n_shuffles;
    double *points[2];     /* the caller fills them */
    double *results[2];    /* the log density, and then the gradient */
    leap_scratch *scratch; /* the latest array */
    bool has_failed;       /* on another shard */
} leap_prober;

typedef struct {
    void (*run)(leap_prober *prober, void *context);
    void *context;
    double solver_work;
    int64_t n_gradients; /* that it took */
} leap_prober_task;

/* Agreed. Runs the task inside leap_arena_run. If it abandons the arena on any shard, it ends on
 * the others at their next collective call with the prober. */
leap_status leap_prober_perform(leap_arena *arena, const leap_oracle *oracle,
                                leap_prober_task *task, leap_error *err);

/* A zeroed array, which lasts until the task ends or releases it. Other collective calls may follow
 * this one, until the arena is next used. */
void *leap_prober_allocate(leap_prober *prober, int64_t count, size_t size);

static inline double *leap_prober_array(leap_prober *prober, int64_t count)
{
    return leap_prober_allocate(prober, count, sizeof(double));
}

/* Local. Frees the arrays that were made since the prober's scratch was `mark`. */
void leap_prober_release(leap_prober *prober, const leap_scratch *mark);

/* Evaluates the first point, or both. False if any result is not finite. */
bool leap_prober_run(leap_prober *prober, int count);

/* Local. Sets both points to this one. */
void leap_prober_place(const leap_prober *prober, const double *position);

/* Gives every shard the first one's bytes. */
void leap_prober_share(leap_prober *prober, void *bytes, size_t n_bytes);
/* Completes sums over some effects: adds up the shards' if those are local, and else shares them.
 */
void leap_prober_total(leap_prober *prober, bool is_local, double *sums, int64_t count);
double leap_prober_sum(leap_prober *prober, bool is_local, double sum);
/* Whether it is true on any shard. */
bool leap_prober_any(leap_prober *prober, bool is_true);
/* Of two vectors of all the parameters, from the first on, which is 0 or n_shared. */
double leap_prober_dot(leap_prober *prober, int64_t first, const double *x, const double *y);

/* Local. For element i of the position, a number of size 1/2 to 1 and either sign, which each
 * shuffle changes. It depends only on the count of those and on the place in the program's order.
 */
double leap_prober_random(const leap_prober *prober, int64_t i);

static inline void leap_prober_shuffle(leap_prober *prober)
{
    prober->n_shuffles++;
}

bool leap_are_finite(const double *values, int64_t count);

/* The difference of two gradients, or 0 if rounding could have made it. */
double leap_prober_change(double after, double before);

#endif
