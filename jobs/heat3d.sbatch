#!/bin/bash
# Run heat3d with this script's arguments. Two minutes before the time limit it saves a checkpoint and stops.
# Submit it again from the same folder, with the same arguments and any number of tasks, to go on from there:
#   sbatch --ntasks=64 heat3d.sbatch 1024 200000
#SBATCH --job-name=heat3d
#SBATCH --signal=B:USR1@120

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
# The warning goes to this process, so the launcher takes its place and passes it on to the ranks.
# Open MPI's mpirun would not, if hwloc loaded an OpenCL driver that takes the signal for itself, as PoCL does.
export HWLOC_PLUGINS_BLACKLIST=hwloc_opencl
exec "${launch[@]}" heat3d --checkpoint heat3d.checkpoint "$@"
