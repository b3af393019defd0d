/* leapshard's C interface, which docs/api.md describes.
 *
 * A task is one command of the leapshard program with its options. A process runs one task at a
 * time. The library uses only the communicator that it is given, and prints only through a
 * callback. */
#ifndef LEAPSHARD_H
#define LEAPSHARD_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* How a call ended. These are the command's exit statuses. */
enum {
    LEAP_TASK_OK = 0,
    LEAP_TASK_FAILED = 1,    /* a failure while running */
    LEAP_TASK_BAD_INPUT = 2, /* a wrong option, program, data or gradient */
    LEAP_TASK_STOPPED = 75   /* stopped early, and resumable */
};

/* Such as "0.1.0". */
const char *leap_version(void);

typedef struct leap_task leap_task;

/* The calls that set a task up are local, and copy their strings and arrays. The task remembers the
 * first that fails, and its run then fails alike on every rank, so that only the run needs a check.
 * A task is NULL if memory ran out, which all the calls accept. */

/* command is such as "sample". file is what the command line puts after it, or NULL. */
leap_task *leap_task_create(const char *command, const char *file);
/* From the words[n_words] of a command line, without the program's name. */
leap_task *leap_task_parse(int n_words, char *const *words);
void leap_task_destroy(leap_task *task);

/* Sets any option of the command, such as "draws", to its value as it would be typed, or NULL for
 * an option that takes none. A second value replaces the first, or is added if it takes a list. */
int leap_task_set(leap_task *task, const char *option, const char *value);

/* Gives a variable of the program's data block from memory, whole on every rank and in row-major
 * order; a scalar has rank 0. The values are not copied: each run reads them. */
int leap_task_set_reals(leap_task *task, const char *name, int rank, const int64_t *sizes,
                        const double *values);
int leap_task_set_ints(leap_task *task, const char *name, int rank, const int64_t *sizes,
                       const int *values);

/* Gets what the command would put on standard output if is_result, and otherwise on standard error.
 * text has no terminating zero. Any thread may call it, but never two at once. */
typedef void leap_printer(void *context, int is_result, const char *text, size_t n_bytes);
/* Without one, a task prints nothing. n_columns is the width of the terminal on which to draw a
 * progress bar, or 0 for lines of a log. */
void leap_task_set_printer(leap_task *task, leap_printer *print, void *context, int n_columns);

/* The points at which a density is wanted. Later versions may add members at the end. */
typedef struct {
    int n_points;
    int64_t n_parameters;
    /* Point p has its n_parameters values from positions[p * position_stride]. */
    const double *positions;
    int64_t position_stride;
    /* [n_points][1 + n_parameters], zeroed. Receives this shard's part of each point's log density,
     * and then of its gradient. The library sums them over the shards. */
    double *results;
    int shard, n_shards; /* shard is the rank's number modulo n_shards */
    void *stream;        /* NULL on the host; otherwise the cudaStream_t on which to work */
} leap_density_batch;

/* Returns 0, or anything else to end the run. A log density of minus infinity rejects its point. */
typedef int leap_density(void *context, const leap_density_batch *batch);

enum {
    LEAP_DENSITY_ON_HOST = 0,
    /* The batch's arrays are in device memory, and the callback enqueues its work on the stream. */
    LEAP_DENSITY_ON_CUDA = 1,
    /* The same, but its work may be captured in a CUDA graph, which then runs without it. */
    LEAP_DENSITY_IN_CUDA_GRAPH = 2
};

/* Takes the place of the Stan program, in a task that has no file. where is a LEAP_DENSITY_ value.
 * Only the thread that runs the task calls the density. */
int leap_task_set_density(leap_task *task, leap_density *density, void *context, int where);
/* Names the next part of the density's position, in row-major order; a scalar has rank 0. */
int leap_task_add_parameter(leap_task *task, const char *name, int rank, const int64_t *sizes);

/* Collective over comm, whose ranks all give the same options, and get the same status and message.
 * A task may be run again. comm may be MPI_COMM_NULL unless the task needs MPI. */
int leap_task_run(leap_task *task, MPI_Comm comm);
/* Collective, likewise. Compares the gradient with finite differences at each chain's starting
 * point, and writes no file. LEAP_TASK_BAD_INPUT, and a message that names the parameter, if they
 * differ. */
int leap_task_check_gradient(leap_task *task, MPI_Comm comm);
/* Nonzero for a command that divides its work among ranks. Rank 0 runs any other. */
int leap_task_needs_mpi(const leap_task *task);

/* Why the last call failed or stopped, until the next call on the task; or "". */
const char *leap_task_message(const leap_task *task);

/* On any rank, asks a sampling run to checkpoint and return LEAP_TASK_STOPPED. It is safe in a
 * signal handler, a callback or another thread. */
void leap_task_stop(leap_task *task);

/* For a program that does nothing else, such as the command. A sampling run then takes over
 * SIGUSR1, SIGTERM, SIGINT and SIGALRM for good, and aborts the job if a rank falls silent. When
 * work outlasts a signal, the handler calls give_up, which must end the process. */
void leap_task_own_process(leap_task *task, void (*give_up)(void));

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
