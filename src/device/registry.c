#include "src/device/registry.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"
#include "src/device/modules.h"

/* With neither a backend nor a reason, loading has not been tried. */
typedef struct registration {
    const char *kind;
    const tsr_backend *backend;
    char reason[512];
} registration;

static registration registry[] = {
    {.kind = "native", .backend = &tsr_backend_native}, {.kind = "cuda"}, {.kind = "opencl"}};
enum { KIND_COUNT = sizeof registry / sizeof *registry };

/* Also held while devices are listed, since drivers start up then, and not all can do so from two threads at once. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct tsr_device_list {
    tsr_device_info *infos;
    int count;
};

const char *tsr_registry_kind(int index)
{
    return index >= 0 && index < KIND_COUNT ? registry[index].kind : NULL;
}

static void load(registration *entry)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "tsr_backend_%s", entry->kind);
    const void *backend = NULL;
    if (tsr_module_find(entry->kind, symbol, &backend) != TSR_OK)
        snprintf(entry->reason, sizeof entry->reason, "its backend was not built, or does not load (%s)",
                 tsr_error_message());
    entry->backend = backend;
}

tsr_status tsr_registry_backend(const char *kind, const tsr_backend **out)
{
    for (registration *entry = registry; entry < registry + KIND_COUNT; entry++) {
        if (strcmp(entry->kind, kind) != 0) continue;
        pthread_mutex_lock(&lock);
        if (!entry->backend && !entry->reason[0]) load(entry);
        pthread_mutex_unlock(&lock);
        if (!entry->backend) return tsr_fail(TSR_ERR_DEVICE, "there is no %s device: %s", kind, entry->reason);
        *out = entry->backend;
        return TSR_OK;
    }
    return tsr_fail(TSR_ERR_DEVICE, "there is no kind of device called '%s'; use native, cuda or opencl", kind);
}

static tsr_status append_devices(const tsr_backend *backend, tsr_device_info **infos, int *count)
{
    for (int capacity = 1;;) {
        tsr_device_info *grown = realloc(*infos, (size_t)(*count + capacity) * sizeof *grown);
        if (!grown) return tsr_fail(TSR_ERR_MEMORY, "out of memory for the list of devices");
        *infos = grown;
        memset(grown + *count, 0, (size_t)capacity * sizeof *grown);
        int found = 0;
        if (backend->list(grown + *count, capacity, &found) != TSR_OK)
            return tsr_fail(TSR_ERR_DEVICE, "there is no %s device: %s", backend->kind, tsr_error_message());
        if (found == 0) return tsr_fail(TSR_ERR_DEVICE, "there is no %s device: no driver lists one", backend->kind);
        if (found <= capacity) {
            *count += found;
            return TSR_OK;
        }
        capacity = found;
    }
}

tsr_status tsr_registry_append_devices(const char *kind, tsr_device_info **infos, int *count)
{
    const tsr_backend *backend = NULL;
    TSR_TRY(tsr_registry_backend(kind, &backend));
    pthread_mutex_lock(&lock);
    const tsr_status status = append_devices(backend, infos, count);
    pthread_mutex_unlock(&lock);
    return status;
}

tsr_status tsr_device_list_create(const char *kind, tsr_device_list **out)
{
    if (!out) return tsr_fail(TSR_ERR_ARGUMENT, "%s: out is NULL", __func__);
    tsr_device_list *list = calloc(1, sizeof *list);
    if (!list) return tsr_fail(TSR_ERR_MEMORY, "%s: out of memory", __func__);
    for (int i = 0; i < KIND_COUNT; i++) {
        if (kind && strcmp(kind, registry[i].kind) != 0) continue;
        if (tsr_registry_append_devices(registry[i].kind, &list->infos, &list->count) == TSR_ERR_MEMORY) {
            tsr_device_list_release(list);
            return TSR_ERR_MEMORY;
        }
    }
    *out = list;
    return TSR_OK;
}

int tsr_device_list_count(const tsr_device_list *list)
{
    return list ? list->count : 0;
}

const tsr_device_info *tsr_device_list_get(const tsr_device_list *list, int index)
{
    return list && index >= 0 && index < list->count ? &list->infos[index] : NULL;
}

void tsr_device_list_release(tsr_device_list *list)
{
    if (!list) return;
    free(list->infos);
    free(list);
}
