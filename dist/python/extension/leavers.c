#include "dist/python/extension/leavers.h"

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernels/jit/cache.h"

enum { NAME_SIZE = 300, WITHOUT_MPI = -1 };

static bool is_slurms_task(void)
{
    const char *task = getenv("SLURM_TASK_PID");
    return task && strtol(task, NULL, 10) == getpid();
}

static bool is_in_slurms_namespace(void)
{
    const char *job = getenv("PMIX_NAMESPACE");
    return job && strncmp(job, "slurm", strlen("slurm")) == 0;
}

/* Whether the tasks of a step are this process's MPI_COMM_WORLD. Slurm's variables do not tell, since tasks that each
 * work alone have them too, and so have the ranks of an mpirun that a task starts. */
static bool is_rank_of_srun(void)
{
    return is_in_slurms_namespace() ? !getenv("MPI_LOCALNRANKS") : is_slurms_task() && getenv("PMI_RANK");
}

/* The ranks of srun have no name service, but share the user's cache. This is the key of the entry which says that a
 * rank has left. The port tells the runs of a requeued job apart. */
static bool key_of_leaving(int rank, tsr_hash *key)
{
    static const char *const names[] = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_SRUN_COMM_HOST",
                                        "SLURM_SRUN_COMM_PORT"};
    *key = (tsr_hash){.low = (uint64_t)rank};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (!value) return false;
        tsr_hash_bytes(key, value, strlen(value) + 1);
    }
    return is_rank_of_srun();
}

static bool path_of_leaving(int rank, char path[static PATH_MAX])
{
    tsr_hash key;
    return key_of_leaving(rank, &key) && tsr_cache_entry(key, true, path);
}

/* A task's children have its environment, but may come and go before it starts MPI. */
void py_leavers_announce_without_mpi(void)
{
    int has_started = 0;
    MPI_Initialized(&has_started);
    tsr_hash key;
    if (!has_started && is_slurms_task() && key_of_leaving(WITHOUT_MPI, &key)) tsr_cache_write(key, "", 1);
}

/* MPI cannot start once a task has left without it. Unlike mpirun, srun would let the others wait for ever. This
 * thread must not read the environment, which MPI changes as it starts. */
static void *watch_start(void *path)
{
    do sleep(1);
    while (access(path, F_OK) != 0);
    fputs("tessera: the ranks differ, and would wait for ever: this one is making a context, but another has come to "
          "its end. The first array makes a context of all ranks, so call tessera.init() on all of them.\n",
          stderr);
    _exit(1);
}

void py_leavers_init_mpi(void)
{
    char path[PATH_MAX];
    pthread_t watcher;
    const bool is_watched =
        path_of_leaving(WITHOUT_MPI, path) && pthread_create(&watcher, NULL, watch_start, path) == 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0});
    if (is_watched && pthread_cancel(watcher) == 0) pthread_join(watcher, NULL);
}

/* A name must not be seen by another job, so only two kinds of launcher are trusted: one with a PMIx namespace to put
 * in the name, and MPICH's, which keeps each launch's names apart. Slurm's PMIx has no names, and Open MPI would
 * complain. */
static bool name_leaving(int rank, char *name)
{
    const char *job = getenv("PMIX_NAMESPACE");
    const bool is_mpichs_first_job = getenv("MPI_LOCALNRANKS") && !getenv("PMI_SPAWNED");
    if (job ? is_in_slurms_namespace() : !is_mpichs_first_job) return false;
    snprintf(name, NAME_SIZE, "tessera.left.%d.%s", rank, job ? job : "hydra");
    return true;
}

/* A name that is not there is an error, which MPI 3 raises on MPI_COMM_WORLD and MPI 4 on MPI_COMM_SELF. */
static bool ask_name_service(const char *name, bool publishes)
{
    char port[MPI_MAX_PORT_NAME] = "none";
    MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
    MPI_Errhandler handlers[2];
    for (int i = 0; i < 2; i++) {
        MPI_Comm_get_errhandler(comms[i], &handlers[i]);
        MPI_Comm_set_errhandler(comms[i], MPI_ERRORS_RETURN);
    }
    const int code =
        publishes ? MPI_Publish_name(name, MPI_INFO_NULL, port) : MPI_Lookup_name(name, MPI_INFO_NULL, port);
    for (int i = 0; i < 2; i++) {
        MPI_Comm_set_errhandler(comms[i], handlers[i]);
        MPI_Errhandler_free(&handlers[i]);
    }
    return code == MPI_SUCCESS;
}

void py_leavers_announce(int own_rank)
{
    char name[NAME_SIZE];
    tsr_hash key;
    if (name_leaving(own_rank, name))
        (void)ask_name_service(name, true);
    else if (key_of_leaving(own_rank, &key))
        tsr_cache_write(key, "", 1);
}

bool py_leavers_include(int rank)
{
    char name[NAME_SIZE], path[PATH_MAX];
    if (name_leaving(rank, name)) return ask_name_service(name, false);
    return path_of_leaving(rank, path) && access(path, F_OK) == 0;
}
