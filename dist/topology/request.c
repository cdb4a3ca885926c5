#include "dist/topology/request.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"
#include "src/device/registry.h"

static bool read_index(const char *text, int *index)
{
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    *index = (int)number;
    return isdigit((unsigned char)text[0]) && *end == '\0' && number <= INT_MAX;
}

tsr_status tsr_device_name_read(const char *text, tsr_device_name *out)
{
    const char *source = text ? "the device" : "TESSERA_DEVICE";
    if (!text) text = getenv("TESSERA_DEVICE");
    *out = (tsr_device_name){.index = -1};
    if (!text || !text[0] || strcmp(text, "auto") == 0) return TSR_OK;
    const size_t length = strcspn(text, ":");
    for (int i = 0; (out->kind = tsr_registry_kind(i)); i++) {
        if (strlen(out->kind) != length || strncmp(out->kind, text, length) != 0) continue;
        if (!text[length] || read_index(text + length + 1, &out->index)) return TSR_OK;
    }
    return tsr_fail(TSR_ERR_ARGUMENT, "%s is '%.100s'; use auto, native, cuda or opencl, or one device such as cuda:0",
                    source, text);
}

static void add_candidate(tsr_request *request, const tsr_device_info *info)
{
    if (request->candidate_count == TSR_MAX_CANDIDATES) return;
    tsr_candidate *candidate = &request->candidates[request->candidate_count++];
    candidate->index = info->index;
    memcpy(candidate->kind, info->kind, sizeof candidate->kind);
    memcpy(candidate->pci, info->pci, sizeof candidate->pci);
    memcpy(candidate->uuid, info->uuid, sizeof candidate->uuid);
}

/* Add the named device, or else the kind's usable GPUs, or else, unless `gpus_only`, its other devices. Opening one
 * that is not usable says why. */
static tsr_status add_candidates(tsr_request *request, tsr_device_name name, bool gpus_only)
{
    tsr_device_info *infos = NULL;
    int count = 0;
    tsr_status status = tsr_registry_append_devices(name.kind, &infos, &count);
    if (status == TSR_OK && name.index >= count)
        status = tsr_fail(TSR_ERR_DEVICE, "there is no %s device %d: this process sees %d, numbered from 0", name.kind,
                          name.index, count);
    for (int i = 0; status == TSR_OK && i < count; i++)
        if (name.index < 0 ? infos[i].is_gpu && !infos[i].problem[0] : i == name.index)
            add_candidate(request, &infos[i]);
    if (status == TSR_OK && request->candidate_count == 0 && !gpus_only)
        for (int i = 0; i < count; i++) add_candidate(request, &infos[i]);
    free(infos);
    return status;
}

/* The caller's queue decides the device. */
static tsr_status locate_queue(void *queue, tsr_device_name *name)
{
    const tsr_backend *backend = NULL;
    if (name->kind) TSR_TRY(tsr_registry_backend(name->kind, &backend));
    if (!backend || !backend->locate_queue)
        return tsr_fail(TSR_ERR_ARGUMENT, "a queue was given, but not its kind; set the device to cuda or opencl");
    const int named = name->index;
    TSR_TRY(backend->locate_queue(queue, &name->index));
    if (named < 0 || named == name->index) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "the device is %s:%d, but the queue is on %s:%d; leave the number out",
                    name->kind, named, name->kind, name->index);
}

tsr_status tsr_request_make(tsr_topology *topology, const tsr_context_options *options, tsr_request *out)
{
    tsr_device_name name;
    TSR_TRY(tsr_device_name_read(options->device, &name));
    if (options->queue) TSR_TRY(locate_queue(options->queue, &name));
    *out = (tsr_request){.threads = options->threads};
    TSR_TRY(tsr_topology_mask(topology, &out->mask));
    if (name.kind) return add_candidates(out, name, false);

    if (tsr_topology_may_have_gpu(topology))
        for (int i = 1; (name.kind = tsr_registry_kind(i)); i++) {
            if (add_candidates(out, name, true) == TSR_ERR_MEMORY) return TSR_ERR_MEMORY;
            if (out->candidate_count > 0) return TSR_OK;
        }
    name.kind = tsr_registry_kind(0);
    return add_candidates(out, name, false);
}
