#!/bin/bash
# Run a program, by default heat3d, with one rank for each GPU. Set both counts below to the GPUs of a node:
#   sbatch --nodes=2 --cpus-per-task=8 gpu.sbatch tessera eval program.tsr
#SBATCH --job-name=tessera-gpu

# ---- Your site: edit here ----
##SBATCH --account=NAME --partition=NAME
#SBATCH --time=00:30:00
#SBATCH --gpus-per-node=4 --ntasks-per-node=4
# module load ...                  # MPI, and whatever puts Tessera's bin/ on PATH
launcher=${TESSERA_LAUNCHER:-pmix} # a type that `srun --mpi=list` shows, or mpirun
# ------------------------------

# Slurm's CPUs may be hardware threads, so they only cap the threads. A rank starts one for each core that it has.
[[ -z $SLURM_CPUS_PER_TASK ]] || export OMP_THREAD_LIMIT=$SLURM_CPUS_PER_TASK
# Each rank sees all the job's GPUs on its node, as copies between GPUs need, and Tessera gives it the nearest.
# --gpus-per-task would not do: mpirun starts a node's ranks from one task, which would have one GPU for them all.
launch=(srun --mpi="$launcher" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit --gpu-bind=none)
[[ $launcher != mpirun ]] || launch=(mpirun --bind-to none)
export TESSERA_DEVICE=${TESSERA_DEVICE:-cuda} # so that a missing GPU fails the job
exec "${launch[@]}" "${@:-heat3d}"
