#include "mpi/launch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    /* These shared file pointers, which HDF5 never uses, abort on long paths and hang on the
     * semaphore that a killed job left. */
    setenv("OMPI_MCA_sharedfp", "^lockedfile,sm", 0);
    /* A process that no launcher started has no peers, and need not probe the networks. */
    if (!is_launched()) {
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", "self", 0);
        /* All such processes would share one temporary folder, and remove it under each other. */
        setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
    }
}

MPI_Comm leap_launch_begin(int *rank)
{
    set_defaults();
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &held, NULL);
    const bool is_watched = is_launched() && leap_heartbeat_timeout_s() != 0.0;
    int provided = 0;
    MPI_Init_thread(NULL, NULL, is_watched ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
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
