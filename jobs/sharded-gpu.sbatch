#!/usr/bin/env bash
# The rows of the data divided among the GPUs of several nodes, with one rank for each GPU:
#
#     sbatch --nodes=4 jobs/sharded-gpu.sbatch model.stan --data data.h5 --output trace.h5
#
# The arguments go to `leapshard sample`. LEAPSHARD names that program, if it is not on PATH.
# If time runs out, the job ends with status 75, and submitting it again continues the run.

#SBATCH --job-name=leapshard
#SBATCH --nodes=2
# Keep these two equal. --gpus-per-task would hide each rank's neighbours from NCCL.
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --time=01:00:00
# Two minutes before the end, the ranks are told to checkpoint and stop.
#SBATCH --signal=USR1@120

# srun needs PMIx to start Open MPI.
exec srun --mpi=pmix \
    "${LEAPSHARD:-leapshard}" sample --device cuda --shards "$SLURM_NTASKS" --resume "$@"
