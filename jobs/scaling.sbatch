#!/bin/bash
# Strong scaling: run heat3d with this script's arguments on 1, 2, 4, ... and all of the job's tasks, and print a table.
#   sbatch --nodes=4 --ntasks=128 scaling.sbatch 512 200
#SBATCH --job-name=tessera-scaling

# ---- Your site: edit here ----
##SBATCH --account=NAME --partition=NAME
#SBATCH --time=00:30:00
# module load ...                  # MPI, and whatever puts Tessera's bin/ on PATH
launcher=${TESSERA_LAUNCHER:-pmix} # a type that `srun --mpi=list` shows, or mpirun
# ------------------------------

if [[ " $* " == *" --checkpoint "* ]]; then
    echo "scaling.sbatch: with --checkpoint, later runs would resume and have no steps to time; leave it out" >&2
    exit 2
fi

tasks=${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}
cpus=${SLURM_CPUS_PER_TASK:-1}
# Slurm's CPUs may be hardware threads, so they only cap the threads. A rank starts one for each core that it has.
export OMP_THREAD_LIMIT=$cpus
echo "ranks  updates/s  speedup  efficiency"
for ((ranks = 1; ; ranks = 2 * ranks < tasks ? 2 * ranks : tasks)); do
    nodes=$(((ranks * SLURM_JOB_NUM_NODES + tasks - 1) / tasks))
    launch=(srun --mpi="$launcher" --cpus-per-task="$cpus" --kill-on-bad-exit --nodes="$nodes")
    [[ $launcher != mpirun ]] || launch=(mpirun --bind-to none)
    log=$("${launch[@]}" -n "$ranks" heat3d "$@") || { echo "$log" && exit 1; }
    rate=$(awk '/cell updates a second/ { print $1 }' <<<"$log")
    awk -v ranks="$ranks" -v rate="$rate" -v first="${first:=$rate}" \
        'BEGIN { printf "%5d %10.3g %8.2f %11.2f\n", ranks, rate, rate / first, rate / first / ranks }'
    ((ranks < tasks)) || exit 0
done
