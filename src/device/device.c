#include "src/device/device.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"
#include "src/device/registry.h"

static tsr_status find_device(const char *kind, int index, tsr_device_info *out)
{
    tsr_device_info *infos = NULL;
    int count = 0;
    tsr_status status = tsr_registry_append_devices(kind, &infos, &count);
    if (status == TSR_OK && (index < 0 || index >= count))
        status = tsr_fail(TSR_ERR_DEVICE, "there is no %s device %d: this process sees %d, numbered from 0", kind,
                          index, count);
    if (status == TSR_OK) *out = infos[index];
    free(infos);
    return status;
}

tsr_status tsr_device_open_with(const char *kind, const tsr_backend_setup *setup, tsr_device **out)
{
    tsr_device found = {.references = 1, .setup = *setup};
    TSR_TRY(tsr_registry_backend(kind, &found.backend));
    TSR_TRY(find_device(kind, setup->index, &found.info));
    tsr_device *device = malloc(sizeof *device);
    if (!device) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a device");
    *device = found;

    tsr_backend_setup counted = *setup;
    counted.counters = device->counters;
    tsr_status status = tsr_pool_create(device);
    if (status == TSR_OK) status = device->backend->open(&counted, &device->state);
    if (status != TSR_OK) {
        tsr_device_close(device);
        return tsr_fail(status, "cannot open %s device %d: %s", kind, setup->index, tsr_error_message());
    }
    *out = device;
    return TSR_OK;
}

tsr_status tsr_device_host(tsr_device *device, tsr_device **out)
{
    tsr_backend_setup setup = device->setup;
    setup.index = 0;
    setup.queue = NULL;
    if (!device->host) TSR_TRY(tsr_device_open_with(tsr_backend_native.kind, &setup, &device->host));
    *out = device->host;
    return TSR_OK;
}

tsr_status tsr_device_open(const char *kind, int index, tsr_device **out)
{
    if (!kind || !out) return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s is NULL", __func__, kind ? "out" : "kind");
    return tsr_device_open_with(kind, &(tsr_backend_setup){.index = index, .threads = 1}, out);
}

void tsr_device_close(tsr_device *device)
{
    if (!device || --device->references > 0) return;
    tsr_device_close(device->host);
    tsr_pool_release(device);
    if (device->state) device->backend->close(device->state);
    free(device);
}

const tsr_device_info *tsr_device_describe(const tsr_device *device)
{
    return device ? &device->info : NULL;
}

static void count_transfer(tsr_device *device, tsr_counter counter, size_t bytes, double start)
{
    if (device->backend->is_host) return;
    device->counters[counter] += bytes;
    tsr_observe(device->observer, TSR_ACTIVITY_TRANSFER,
                counter == TSR_COUNTER_BYTES_TO_HOST ? "to the host" : "to the device", bytes, start);
}

tsr_status tsr_device_put(tsr_device *device, tsr_memory to, const void *from, size_t bytes)
{
    if (bytes == 0) return TSR_OK;
    const double start = tsr_observer_now(device->observer);
    TSR_TRY(device->backend->upload(device->state, to, from, bytes));
    count_transfer(device, TSR_COUNTER_BYTES_TO_DEVICE, bytes, start);
    return TSR_OK;
}

tsr_status tsr_device_get(tsr_device *device, void *to, tsr_memory from, size_t bytes)
{
    if (bytes == 0) return TSR_OK;
    const double start = tsr_observer_now(device->observer);
    TSR_TRY(device->backend->download(device->state, to, from, bytes));
    count_transfer(device, TSR_COUNTER_BYTES_TO_HOST, bytes, start);
    return TSR_OK;
}

static tsr_status check_transfer(const char *call, const tsr_device *device, const void *device_data,
                                 const void *host_data, uint64_t bytes)
{
    if (!device) return tsr_fail(TSR_ERR_ARGUMENT, "%s: device is NULL; the host's copy is plain memory", call);
    if (bytes > 0 && (!device_data || !host_data))
        return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s is NULL", call, device_data ? "host_data" : "device_data");
    return TSR_OK;
}

tsr_status tsr_device_upload(tsr_device *device, void *device_data, const void *host_data, uint64_t bytes)
{
    TSR_TRY(check_transfer(__func__, device, device_data, host_data, bytes));
    TSR_TRY(tsr_device_put(device, (tsr_memory){device_data, 0}, host_data, bytes));
    return device->backend->finish(device->state);
}

tsr_status tsr_device_download(tsr_device *device, void *host_data, const void *device_data, uint64_t bytes)
{
    TSR_TRY(check_transfer(__func__, device, device_data, host_data, bytes));
    return tsr_device_get(device, host_data, (tsr_memory){(void *)device_data, 0}, bytes);
}

uint64_t tsr_device_counter(const tsr_device *device, tsr_counter counter)
{
    return device && (unsigned)counter < TSR_COUNTER_COUNT ? device->counters[counter] : 0;
}

void tsr_device_reset_counters(tsr_device *device)
{
    if (!device) return;
    const uint64_t in_use = device->counters[TSR_COUNTER_BYTES_IN_USE];
    memset(device->counters, 0, sizeof device->counters);
    device->counters[TSR_COUNTER_BYTES_IN_USE] = in_use;
    device->counters[TSR_COUNTER_PEAK_BYTES] = in_use;
}
