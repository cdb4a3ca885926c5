#!/bin/bash
# Run a program, by default heat3d, with one rank for each GPU. --ntasks is required, and counts the GPUs:
#   sbatch --nodes=2 --ntasks=8 --cpus-per-task=8 gpu.sbatch tessera eval program.tsr
#SBATCH --job-name=tessera-gpu

# ---- Your site: edit here ----
##SBATCH --account=NAME --partition=NAME
#SBATCH --time=00:30:00
#SBATCH --gpus-per-task=1
# module load ...                  # MPI, and whatever puts Tessera's bin/ on PATH
launcher=${TESSERA_LAUNCHER:-pmix} # a type that `srun --mpi=list` shows, or mpirun
# ------------------------------

# Each rank sees all the job's GPUs on its node, as copies between GPUs need, and Tessera gives it the nearest.
launch=(srun --mpi="$launcher" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit --gpu-bind=none)
[[ $launcher != mpirun ]] || launch=(mpirun --bind-to none)
export TESSERA_DEVICE=${TESSERA_DEVICE:-cuda} # so that a missing GPU fails the job
exec "${launch[@]}" "${@:-heat3d}"
