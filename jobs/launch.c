#include "launch.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct launcher {
    const char *name, *size_variable, *rank_variable;
} launcher;

/* Slurm comes last, since either mpirun may be running inside one of its steps. */
static const launcher launchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
    {"a PMI launcher, such as MPICH's mpiexec,", "PMI_SIZE", "PMI_RANK"},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"},
};

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

static const launcher *find_launcher(void)
{
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++)
        if (number_in(launchers[i].size_variable) > 0) return &launchers[i];
    return NULL;
}

bool launch_is_first(void)
{
    const launcher *found = find_launcher();
    return !found || number_in(found->rank_variable) == 0;
}

/* Open MPI does not start if it cannot make its own folder in TMPDIR. */
static void forget_unusable_tmpdir(void)
{
    const char *folder = getenv("TMPDIR");
    struct stat about;
    if (folder && (stat(folder, &about) != 0 || !S_ISDIR(about.st_mode) || access(folder, W_OK | X_OK) != 0))
        unsetenv("TMPDIR");
}

bool launch_start(const char *command, int *argc, char ***argv)
{
    const launcher *found = find_launcher(); /* before MPI adds variables of its own */
    const long started = found ? number_in(found->size_variable) : 1;
    const bool first = launch_is_first();
    forget_unusable_tmpdir();
    int provided, ranks, length;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 1 || started <= 1) return true;

    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(library, &length);
    if (first)
        fprintf(stderr,
                "%s: %s started %ld processes, but each is an MPI job of one rank. The launcher does not match this "
                "program's MPI (%.*s): use that library's mpirun, or srun with the right --mpi option\n",
                command, found->name, started, (int)strcspn(library, ",\n"), library);
    MPI_Finalize();
    if (!first) sleep(1); /* a launcher ends the others when one process fails, perhaps before the first has spoken */
    return false;
}
