#!/bin/bash
# Run a Python script that imports tessera, with its arguments, on the job's tasks:
#   sbatch --nodes=2 --ntasks=8 --cpus-per-task=16 python.sbatch shallow_water.py --side 8192
#SBATCH --job-name=tessera-python

# ---- Your site: edit here ----
##SBATCH --account=NAME --partition=NAME
#SBATCH --time=00:30:00
# module load ...                  # the MPI that the package was built against
python=${TESSERA_PYTHON:-python3}  # of the environment that has the package
launcher=${TESSERA_LAUNCHER:-pmix} # a type that `srun --mpi=list` shows, or mpirun
# ------------------------------

# Slurm's CPUs may be hardware threads, so they only cap the threads. A rank starts one for each core that it has.
[[ -z $SLURM_CPUS_PER_TASK ]] || export OMP_THREAD_LIMIT=$SLURM_CPUS_PER_TASK
launch=(srun --mpi="$launcher" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit)
[[ $launcher != mpirun ]] || launch=(mpirun --bind-to none)
exec "${launch[@]}" "$python" "$@"
