/* The native backend's table. */
#include <cblas.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/native/matrices.h"
#include "backends/native/module.h"
#include "backends/native/upgrade.h"
#include "src/base/error.h"

static void read_cpu_name(char name[static 128])
{
    snprintf(name, 128, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file) return;
    char line[256];
    while (fgets(line, sizeof line, file) && sscanf(line, "model name : %127[^\n]", name) != 1) continue;
    fclose(file);
}

static tsr_status list(tsr_device_info *infos, int capacity, int *count)
{
    *count = 1;
    if (capacity < 1) return TSR_OK;
    *infos = (tsr_device_info){.kind = "native", .has_float64 = 1};
    read_cpu_name(infos->name);
    const tsr_loops *loops = tsr_loops_get();
    snprintf(infos->platform, sizeof infos->platform, "%s, maths from %s", loops->name, loops->maths);
    snprintf(infos->blas, sizeof infos->blas, "%s", openblas_get_config());
    return TSR_OK;
}

static tsr_status open_state(const tsr_backend_setup *setup, void **state)
{
    static atomic_uint_fast64_t opened;
    if (setup->index != 0) return tsr_fail(TSR_ERR_DEVICE, "there is no native device %d; use device 0", setup->index);
    tsr_native_state *native = malloc(sizeof *native);
    tsr_native_scratch *own = calloc((size_t)setup->threads, sizeof *own);
    if (!native || !own) {
        free(native);
        free(own);
        return tsr_fail(TSR_ERR_MEMORY, "out of memory while opening the native device");
    }
    *native = (tsr_native_state){
        .setup = *setup, .serial = atomic_fetch_add(&opened, 1) + 1, .loops = tsr_loops_get(), .own = own};
    *state = native;
    return TSR_OK;
}

static void close_state(void *state)
{
    tsr_native_state *native = state;
    tsr_native_unload_modules(native);
    for (int thread = 0; thread < native->setup.threads; thread++) free(native->own[thread].data);
    free(native->own);
    free(native->shared.data);
    free(native);
}

static tsr_status upload(void *state, tsr_memory to, const void *from, size_t bytes)
{
    (void)state;
    if (bytes > 0) memmove((char *)to.base + to.offset, from, bytes);
    return TSR_OK;
}

static tsr_status download(void *state, void *to, tsr_memory from, size_t bytes)
{
    (void)state;
    if (bytes > 0) memmove(to, (const char *)from.base + from.offset, bytes);
    return TSR_OK;
}

static tsr_status finish(void *state)
{
    (void)state;
    return TSR_OK;
}

const tsr_backend tsr_backend_native = {
    .kind = "native",
    .is_host = true,
    .list = list,
    .open = open_state,
    .close = close_state,
    .allocate = tsr_native_allocate,
    .free = tsr_native_free,
    .allocate_staging = tsr_native_allocate,
    .free_staging = tsr_native_free,
    .upload = upload,
    .download = download,
    .finish = finish,
    .routines = (const tsr_routine *const[]){&tsr_native_chain, &tsr_native_contraction, &tsr_native_scan,
                                             &tsr_native_search, &tsr_native_transform, &tsr_native_sort,
                                             &tsr_native_merge, &tsr_native_bisect, &tsr_native_lapack, &tsr_native_eig,
                                             &tsr_native_tiny_matrices, &tsr_native_tall_qr, &tsr_native_tridiagonal,
                                             &tsr_native_stencil, &tsr_native_gather, &tsr_native_scatter,
                                             &tsr_native_survey, &tsr_native_compress, NULL},
    .prepare_launch = tsr_native_prepare_upgradable,
    .run_launch = tsr_native_run_upgradable,
    .release_launch = tsr_native_release_upgradable,
};
