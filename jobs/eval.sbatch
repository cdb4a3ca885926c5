#!/bin/bash
# Run `tessera eval` with this script's arguments, on the job's tasks:
#   sbatch --nodes=2 --ntasks=8 --cpus-per-task=16 eval.sbatch -i a=a.npy -o c=c.npy -e 'c = a @ a.T'
#SBATCH --job-name=tessera

# ---- Your site: edit here ----
##SBATCH --account=NAME --partition=NAME
#SBATCH --time=00:30:00
# module load ...                  # MPI, and whatever puts Tessera's bin/ on PATH
launcher=${TESSERA_LAUNCHER:-pmix} # a type that `srun --mpi=list` shows, or mpirun
# ------------------------------

# Slurm's CPUs may be hardware threads, so they only cap the threads. A rank starts one for each core that it has.
[[ -z $SLURM_CPUS_PER_TASK ]] || export OMP_THREAD_LIMIT=$SLURM_CPUS_PER_TASK
launch=(srun --mpi="$launcher" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit)
[[ $launcher != mpirun ]] || launch=(mpirun --bind-to none)
exec "${launch[@]}" tessera eval "$@"
