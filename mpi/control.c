#include "mpi/control.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/native.h"

/* Only shard 0 of each group takes part in a round. Were the others to poll it themselves, they
 * might see its end after different batches. */
struct leap_control {
    const leap_grid *grid;
    MPI_Request round;
    int n_values;
    int64_t sums[]; /* [n_values] */
};

leap_status leap_control_create(const leap_grid *grid, int n_values, leap_control **out,
                                leap_error *err)
{
    leap_control *control = calloc(1, sizeof *control + (size_t)n_values * sizeof(int64_t));
    *out = control;
    if (!control)
        return LEAP_OUT_OF_MEMORY(err);
    control->grid = grid;
    control->round = MPI_REQUEST_NULL;
    control->n_values = n_values;
    return LEAP_OK;
}

void leap_control_destroy(leap_control *control)
{
    free(control);
}

static bool poll_round(leap_control *control, const int64_t *values)
{
    if (control->round == MPI_REQUEST_NULL) {
        memcpy(control->sums, values, (size_t)control->n_values * sizeof *values);
        if (control->grid->n_groups == 1)
            return true;
        leap_comm_check(MPI_Iallreduce(MPI_IN_PLACE, control->sums, control->n_values, MPI_INT64_T,
                                       MPI_SUM, leap_comm_native(control->grid->peers),
                                       &control->round));
    }
    /* Each test advances the non-blocking sum by about one exchange. */
    int is_complete = 0;
    for (int test = 0; test < 4 && !is_complete; test++)
        leap_comm_check(MPI_Test(&control->round, &is_complete, MPI_STATUS_IGNORE));
    return is_complete;
}

bool leap_control_poll(leap_control *control, const int64_t *values, int64_t *totals)
{
    const leap_grid *grid = control->grid;
    bool is_complete = grid->shard == 0 && poll_round(control, values);
    leap_comm_broadcast(grid->group, &is_complete, sizeof is_complete, 0);
    if (!is_complete)
        return false;
    const size_t n_bytes = (size_t)control->n_values * sizeof *totals;
    memcpy(totals, control->sums, n_bytes);
    leap_comm_broadcast(grid->group, totals, n_bytes, 0);
    return true;
}
