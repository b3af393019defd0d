#include "mpi/launch.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi/heartbeat.h"

int leap_launch_rank(void)
{
    const char *rank = getenv("PMIX_RANK");
    return rank ? (int)strtol(rank, NULL, 10) : 0;
}

/* The child of a launched script inherits these variables, and may be the only one of its kind. */
bool leap_launch_has_several_commands(void)
{
    const char *count = getenv("OMPI_NUM_APP_CTX"), *program = getenv("OMPI_COMMAND");
    return count && strtol(count, NULL, 10) > 1 && program &&
           strcmp(program, program_invocation_short_name) == 0;
}

static bool is_launched(void)
{
    return getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("SLURM_PROCID");
}

/* Open MPI reads its settings from the environment, where the user's own values take precedence. */
static void set_defaults(void)
{
    /* Without mpirun, do not start a daemon, which needs ssh. */
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    /* A process that no launcher started has no peers, and need not probe the networks. */
    if (!is_launched()) {
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", "self", 0);
        /* All such processes would share one temporary folder, and remove it under each other. */
        setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
    }
}

/* Starting MPI may take this many of a rank's timeouts, since a large job starts slowly. */
enum { START_TIMEOUTS = 10, MAX_STAGGER_S = 60 };

static void give_up_starting(int signal)
{
    static const char message[] =
        "error: some ranks have not started MPI; give every rank the same command or, if they are "
        "only slow, raise " LEAP_HEARTBEAT_SETTING "\n";
    (void)signal;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(LEAP_FAILED);
}

/* A wrapper or `srun --multi-prog` may give another rank a command that never starts MPI, and
 * nothing tells this one. Higher ranks wait longer, so that the launcher ends them after one
 * message. */
static void limit_start(double timeout_s)
{
    signal(SIGALRM, give_up_starting);
    alarm((unsigned)fmin(START_TIMEOUTS * timeout_s + fmin(3.0 * leap_launch_rank(), MAX_STAGGER_S),
                         INT_MAX));
}

MPI_Comm leap_launch_begin(int *rank)
{
    set_defaults();
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &held, NULL);
    const double timeout_s = is_launched() ? leap_heartbeat_timeout_s() : 0.0;
    if (timeout_s > 0.0)
        limit_start(timeout_s);
    int provided = 0;
    MPI_Init_thread(NULL, NULL, timeout_s != 0.0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                    &provided);
    if (timeout_s > 0.0) {
        alarm(0);
        signal(SIGALRM, SIG_DFL);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    return MPI_COMM_WORLD;
}

void leap_launch_end(void)
{
    /* mpirun kills every rank as soon as one exits with a failure. */
    fflush(NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
