#!/usr/bin/env bash
# Independent chains on CPUs, each rank with all of the data:
#
#     sbatch jobs/chains.sbatch model.stan --data data.json --output trace.h5
#     sbatch --ntasks=16 jobs/chains.sbatch model.stan --data data.json --output trace.h5 --chains 16
#
# The arguments go to `leapshard sample`. LEAPSHARD names that program, if it is not on PATH.
# If time runs out, the job ends with status 75, and submitting it again continues the run.

#SBATCH --job-name=leapshard
#SBATCH --ntasks=4
#SBATCH --time=01:00:00
# Two minutes before the end, the ranks are told to checkpoint and stop.
#SBATCH --signal=USR1@120

# srun needs PMIx to start Open MPI, and does not inherit the cores that are for a rank's threads.
exec srun --mpi=pmix --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    "${LEAPSHARD:-leapshard}" sample --device cpu --shards 1 --resume "$@"
