#include "dist/comm/cuda_aware.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

bool tsr_mpi_is_cuda_aware(void)
{
    /* Open MPI and MPICH have this function only in some builds. */
    int (*query)(void) = NULL;
    *(void **)&query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query && query();
}

/* Before 5.0, Open MPI's answer only tells how it was configured (open-mpi/ompi#7963). */
static bool answer_is_a_constant(void)
{
    static const char prefix[] = "Open MPI v";
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    MPI_Get_library_version(version, &length);
    return strncmp(version, prefix, strlen(prefix)) == 0 && strtol(version + strlen(prefix), NULL, 10) < 5;
}

static bool is_loaded(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (library) dlclose(library);
    return library != NULL;
}

static bool lists(const char *list, const char *name)
{
    for (const char *item = list; *item; item += strspn(item, ",")) {
        const size_t length = strcspn(item, ",");
        if (length == strlen(name) && strncmp(item, name, length) == 0) return true;
        item += length;
    }
    return false;
}

/* Open MPI may be linked with UCX, and be told to send its messages another way. */
static bool may_use_ucx(void)
{
    const char *layer = getenv("OMPI_MCA_pml");
    return is_loaded("libucp.so.0") && !(layer && strcmp(layer, "ob1") == 0);
}

/* UCX recognises GPU memory only through its transport cuda_copy (openucx/ucx#3776), which is in a module that a build
 * may lack. UCX_TLS lists the transports to use, or after a caret those to leave out. */
static bool ucx_takes_cuda_addresses(void)
{
    if (!is_loaded("libuct_cuda.so.0")) return false;
    const char *transports = getenv("UCX_TLS");
    if (!transports) return true;
    const bool excludes = transports[0] == '^';
    const char *list = transports + excludes;
    return excludes != (lists(list, "all") || lists(list, "cuda") || lists(list, "cuda_copy"));
}

bool tsr_mpi_takes_cuda_addresses(void)
{
    if (!tsr_mpi_is_cuda_aware()) return false;
    const char *staging = getenv("TESSERA_STAGING");
    if (staging && staging[0]) return strcmp(staging, "0") == 0;
    return !answer_is_a_constant() && (!may_use_ucx() || ucx_takes_cuda_addresses());
}
