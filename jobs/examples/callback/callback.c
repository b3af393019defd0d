/* Samples a log density of our own: a straight line with unknown noise, under flat priors. The even
 * ranks fit one experiment and the odd ranks another, and each rank holds only its own rows.
 *
 *     cmake -S . -B build && cmake --build build
 *     mpirun -n 4 build/callback
 *     leapshard summary experiment0.h5
 */
#include <leapshard.h>
#include <math.h>
#include <stdio.h>

enum { N_ROWS = 500 };

typedef struct {
    int n_rows;
    double x[N_ROWS], y[N_ROWS];
} shard;

static void measure(shard *rows, int experiment, int rank, int n_ranks)
{
    for (int i = rank; i < N_ROWS; i += n_ranks, rows->n_rows++) {
        const double x = 2.0 * i / N_ROWS - 1.0;
        rows->x[rows->n_rows] = x;
        rows->y[rows->n_rows] = 1.0 + (2.0 + experiment) * x + 0.5 * sin((double)i * i);
    }
}

/* Adds this shard's rows. A prior would be added only where batch->shard is 0. */
static int density(void *context, const leap_density_batch *batch)
{
    const shard *rows = context;
    for (int p = 0; p < batch->n_points; p++) {
        const double *position = batch->positions + p * batch->position_stride;
        const double *line = position, log_sigma = position[2], scale = exp(-log_sigma);
        double *lp = batch->results + p * (1 + batch->n_parameters), *gradient = lp + 1;
        for (int i = 0; i < rows->n_rows; i++) {
            const double z = (rows->y[i] - line[0] - line[1] * rows->x[i]) * scale;
            *lp -= 0.5 * z * z + log_sigma;
            gradient[0] += z * scale;
            gradient[1] += z * scale * rows->x[i];
            gradient[2] += z * z - 1.0;
        }
    }
    return 0;
}

static void print(void *context, int is_result, const char *text, size_t n_bytes)
{
    (void)context;
    fwrite(text, 1, n_bytes, is_result ? stdout : stderr);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank = 0, n_ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int experiment = rank % 2;
    MPI_Comm team = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, experiment, rank, &team);
    MPI_Comm_rank(team, &rank);
    MPI_Comm_size(team, &n_ranks);
    shard rows = {0};
    measure(&rows, experiment, rank, n_ranks);

    leap_task *task = leap_task_create("sample", NULL);
    leap_task_set_density(task, density, &rows, LEAP_DENSITY_ON_HOST);
    leap_task_add_parameter(task, "line", 1, (const int64_t[]){2});
    leap_task_add_parameter(task, "log_sigma", 0, NULL);
    leap_task_set(task, "output", experiment == 0 ? "experiment0.h5" : "experiment1.h5");
    leap_task_set(task, "overwrite", NULL);
    leap_task_set(task, "seed", "1");
    leap_task_set_printer(task, print, NULL, 0);
    int status = leap_task_check_gradient(task, team);
    if (status == LEAP_TASK_OK)
        status = leap_task_run(task, team);
    if (status != LEAP_TASK_OK && rank == 0)
        fprintf(stderr, "error: %s\n", leap_task_message(task));
    leap_task_destroy(task);

    MPI_Comm_free(&team);
    MPI_Finalize();
    return status;
}
