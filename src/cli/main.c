/* The leapshard command, which knows the library only through its public header. Under mpirun
 * every rank runs this, and rank 0 prints for them. */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/terminal.h"
#include "include/leapshard.h"
#include "mpi/launch.h"

/* As it loads, OpenBLAS starts a thread for each core, in every rank, and we use none of them. That
 * is before main() could set OPENBLAS_NUM_THREADS, so these replace its own counts of threads. */
__attribute__((weak)) int blas_num_threads = 1, blas_cpu_number = 1;

/* Whether this rank prints the final message. A signal's handler reads it. */
static volatile sig_atomic_t prints_errors;

/* The context receives the errno that says why the results could not be written. */
static void print(void *context, int is_result, const char *text, size_t n_bytes)
{
    FILE *stream = is_result ? stdout : stderr;
    if ((fwrite(text, 1, n_bytes, stream) < n_bytes || fflush(stream) != 0) && is_result)
        *(int *)context = errno;
}

static void give_up(void)
{
    static const char message[] = "stopped: by a signal, in work that could not be saved; "
                                  "--resume goes on from the last checkpoint, if there is one\n";
    if (prints_errors && write(STDERR_FILENO, message, sizeof message - 1) < 0)
        prints_errors = false;
    _exit(LEAP_TASK_STOPPED);
}

static int run(leap_task *task, MPI_Comm comm, int rank)
{
    int output_error = 0;
    prints_errors = rank == 0;
    leap_task_set_printer(task, print, &output_error, leap_terminal_count_columns());
    leap_task_own_process(task, give_up);
    const int status = leap_task_run(task, comm);
    if (status == LEAP_TASK_OK && output_error != 0) {
        fprintf(stderr, "error: cannot write to standard output: %s\n", strerror(output_error));
        return LEAP_TASK_FAILED;
    }
    if (status != LEAP_TASK_OK && prints_errors)
        fprintf(stderr, "%s: %s\n", status == LEAP_TASK_STOPPED ? "stopped" : "error",
                leap_task_message(task));
    return status;
}

int main(int argc, char **argv)
{
    /* We open every file without HDF5's lock, but it opens a virtual dataset's sources with one,
     * and then fails on any that is data too. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
    /* A write past the limit on a file's size then fails, with a message, instead of killing. */
    signal(SIGXFSZ, SIG_IGN);
    leap_task *task = leap_task_parse(argc - 1, argv + 1);
    int status = LEAP_TASK_OK;
    if (leap_task_needs_mpi(task) || leap_launch_has_several_commands()) {
        int rank = 0;
        MPI_Comm world = leap_launch_begin(&rank);
        status = run(task, world, rank);
        leap_launch_end();
    } else if (leap_launch_rank() == 0) {
        /* A failure of another rank would make mpirun kill this one before it has printed. */
        status = run(task, MPI_COMM_NULL, 0);
    }
    leap_task_destroy(task);
    return status;
}
