#!/usr/bin/env bash
# A run that outlasts the queue's time limit: the job requeues itself until the trace is complete.
#
#     sbatch --nodes=2 --ntasks=8 jobs/requeue.sbatch model.stan --data data.h5 --output trace.h5
#
# The arguments go to `leapshard sample`. LEAPSHARD names that program, if it is not on PATH.
# The job gives up after LEAPSHARD_RESTARTS restarts, by default 100. scancel ends it for good.

#SBATCH --job-name=leapshard
#SBATCH --ntasks=4
#SBATCH --time=01:00:00
# Two minutes before the end, the ranks are told to checkpoint and stop.
#SBATCH --signal=USR1@120
# SLURM may restart the job too, after preempting it or losing a node. All parts share one log.
#SBATCH --requeue
#SBATCH --open-mode=append

# srun needs PMIx to start Open MPI, and does not inherit the cores that are for a rank's threads.
srun --mpi=pmix --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    "${LEAPSHARD:-leapshard}" sample --resume "$@"
status=$?

# Only 75 means that the run was stopped and can go on. An error would just happen again.
if ((status == 75)); then
    if ((${SLURM_RESTART_COUNT:-0} < ${LEAPSHARD_RESTARTS:-100})); then
        scontrol requeue "$SLURM_JOB_ID"
    else
        echo "The job has used its restarts. Submit it again to continue the run." >&2
    fi
fi
exit "$status"
