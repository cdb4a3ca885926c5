#include "tests/support/folder.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[32];

int test_enter_folder(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/tessera-files-XXXXXX");
    if (test_rank() == 0 && !mkdtemp(folder)) folder[0] = '\0';
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD);
    return chdir(folder);
}

static int remove_path(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

int test_leave_folder(void **state)
{
    (void)state;
    MPI_Barrier(MPI_COMM_WORLD);
    return chdir("/") || (test_rank() == 0 && nftw(folder, remove_path, 8, FTW_DEPTH | FTW_PHYS));
}

int test_count_paths(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}
