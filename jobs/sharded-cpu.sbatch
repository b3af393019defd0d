#!/usr/bin/env bash
# The rows of the data divided among all ranks, and each rank's rows among its threads:
#
#     sbatch --nodes=8 jobs/sharded-cpu.sbatch model.stan --data data.h5 --output trace.h5
#
# The arguments go to `leapshard sample`. LEAPSHARD names that program, if it is not on PATH.
# If time runs out, the job ends with status 75, and submitting it again continues the run.

#SBATCH --job-name=leapshard
#SBATCH --nodes=2
# To fill a node, give it a rank for each socket, and each rank that socket's cores.
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
# Two minutes before the end, the ranks are told to checkpoint and stop.
#SBATCH --signal=USR1@120

# srun needs PMIx to start Open MPI, and does not inherit the cores that are for a rank's threads.
exec srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${LEAPSHARD:-leapshard}" sample --device cpu --shards "$SLURM_NTASKS" --resume "$@"
