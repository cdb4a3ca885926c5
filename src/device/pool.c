/* Buffers are reused by exact size. Idle ones may take a pool only a little past the most that it ever had in use, so a
 * program that runs once needs no more memory for being pooled. That allowance grows when a size that was just freed is
 * asked for again, so a loop soon stops allocating. */
#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/shape.h"
#include "src/device/device.h"
#include "src/device/host_limits.h"

enum { MOST_IDLE = 4096, MOST_PARKED = 96, FIRST_ALLOWANCE = 32 << 20, REMEMBERED_SIZES = 32 };

typedef struct buffer {
    void *base;
    size_t bytes;
} buffer;

typedef struct parked_buffer {
    void **base;
    size_t bytes;
} parked_buffer;

typedef struct tsr_pool {
    uint64_t limit;
    const char *limit_name;
    uint64_t host_bytes;    /* The host could give this much when the device was opened. */
    uint64_t scratch_bytes; /* The backend holds these outside the pool. */
    uint64_t most_in_use, allowance, idle_bytes;
    size_t evicted[REMEMBERED_SIZES];
    int next_evicted;
    int parked_count;
    parked_buffer parked[MOST_PARKED]; /* The oldest comes first. */
    int idle_count;
    buffer idle[MOST_IDLE]; /* The oldest comes first. */
} tsr_pool;

static void lower_limit(tsr_pool *pool, uint64_t limit, const char *name)
{
    if (limit >= pool->limit) return;
    pool->limit = limit;
    pool->limit_name = name;
}

void tsr_device_limit_memory(tsr_device *device, uint64_t limit, int node_ranks)
{
    tsr_pool *pool = device->pool;
    pool->limit = UINT64_MAX;
    pool->limit_name = "the address space";
    if (limit) lower_limit(pool, limit, "the memory limit");
    if (device->info.memory_bytes) lower_limit(pool, device->info.memory_bytes, "the device's memory");
    if (device->info.is_gpu) return;
    /* A sixteenth is left for all that is not a tensor: page tables, MPI, BLAS and the caller. */
    const uint64_t usable = pool->host_bytes - pool->host_bytes / 16;
    lower_limit(pool, usable, "the memory that the node and the job have free");
    if (!limit) lower_limit(pool, usable / (uint64_t)node_ranks, "this rank's share of the node's free memory");
}

tsr_status tsr_pool_create(tsr_device *device)
{
    device->pool = calloc(1, sizeof *device->pool);
    if (!device->pool) return tsr_fail(TSR_ERR_MEMORY, "out of memory for a pool of buffers");
    device->pool->allowance = FIRST_ALLOWANCE;
    device->pool->host_bytes = tsr_host_memory();
    tsr_device_limit_memory(device, 0, 1);
    return TSR_OK;
}

void tsr_pool_release(tsr_device *device)
{
    if (!device->pool) return;
    tsr_buffer_trim(device);
    free(device->pool);
    device->pool = NULL;
}

static buffer take_idle(tsr_pool *pool, int index)
{
    const buffer taken = pool->idle[index];
    pool->idle_count--;
    pool->idle_bytes -= taken.bytes;
    memmove(&pool->idle[index], &pool->idle[index + 1], (size_t)(pool->idle_count - index) * sizeof taken);
    return taken;
}

static void evict_oldest(tsr_device *device)
{
    tsr_pool *pool = device->pool;
    const buffer oldest = take_idle(pool, 0);
    device->backend->free(device->state, oldest.base, oldest.bytes);
    pool->evicted[pool->next_evicted] = oldest.bytes;
    pool->next_evicted = (pool->next_evicted + 1) % REMEMBERED_SIZES;
}

void tsr_buffer_trim(tsr_device *device)
{
    while (device->pool->idle_count > 0) {
        const buffer newest = take_idle(device->pool, device->pool->idle_count - 1);
        device->backend->free(device->state, newest.base, newest.bytes);
    }
}

/* Free idle buffers until a new one of `bytes` fits, which brings the bytes in use to `in_use`. */
static void make_room(tsr_device *device, size_t bytes, uint64_t in_use)
{
    tsr_pool *pool = device->pool;
    const uint64_t most = in_use > pool->most_in_use ? in_use : pool->most_in_use;
    for (int i = 0; i < REMEMBERED_SIZES; i++) {
        if (pool->evicted[i] != bytes) continue;
        pool->evicted[i] = 0;
        if (pool->allowance < FIRST_ALLOWANCE + 2 * most) pool->allowance += bytes;
        break;
    }
    const uint64_t room = pool->limit - pool->scratch_bytes;
    const uint64_t bound = most + pool->allowance < room ? most + pool->allowance : room;
    while (pool->idle_count > 0 && in_use + pool->idle_bytes > bound) evict_oldest(device);
}

static tsr_status allocate(tsr_device *device, size_t bytes, void **base)
{
    const uint64_t in_use = device->counters[TSR_COUNTER_BYTES_IN_USE];
    make_room(device, bytes, in_use + bytes);
    tsr_status status = device->backend->allocate(device->state, bytes, base);
    if (status == TSR_ERR_MEMORY && device->pool->idle_count > 0) {
        tsr_buffer_trim(device);
        status = device->backend->allocate(device->state, bytes, base);
    }
    if (status != TSR_OK)
        return tsr_fail(status, "cannot allocate %s on the %s device, with %s in use: %s",
                        tsr_bytes_text((double)bytes).text, device->info.kind, tsr_bytes_text((double)in_use).text,
                        tsr_error_message());
    device->counters[TSR_COUNTER_ALLOCATIONS]++;
    return TSR_OK;
}

static uint64_t bytes_taken(const tsr_device *device)
{
    return device->counters[TSR_COUNTER_BYTES_IN_USE] + device->pool->scratch_bytes;
}

static bool fits(const tsr_device *device, size_t bytes)
{
    return bytes <= device->pool->limit && bytes_taken(device) <= device->pool->limit - bytes;
}

void tsr_buffer_unpark(tsr_device *device, void *const *base)
{
    tsr_pool *pool = device->pool;
    int kept = 0;
    for (int i = 0; i < pool->parked_count; i++)
        if (pool->parked[i].base != base) pool->parked[kept++] = pool->parked[i];
    pool->parked_count = kept;
}

static void release_oldest_parked(tsr_device *device)
{
    const parked_buffer oldest = device->pool->parked[0];
    tsr_buffer_unpark(device, oldest.base);
    tsr_buffer_release(device, *oldest.base, oldest.bytes);
    *oldest.base = NULL;
}

void tsr_buffer_park(tsr_device *device, void **base, size_t bytes)
{
    tsr_pool *pool = device->pool;
    if (pool->parked_count == MOST_PARKED) release_oldest_parked(device);
    pool->parked[pool->parked_count++] = (parked_buffer){base, bytes};
}

/* Say whether so many more bytes fit, after releasing parked buffers if they do not. */
static bool can_fit(tsr_device *device, size_t bytes)
{
    while (!fits(device, bytes) && device->pool->parked_count > 0) release_oldest_parked(device);
    return fits(device, bytes);
}

static tsr_status refuse(const tsr_device *device, size_t bytes)
{
    return tsr_fail(TSR_ERR_MEMORY,
                    "out of memory: %s more is needed on the %s device, with %s in use, but %s is %s; "
                    "use smaller tensors, more nodes or more memory",
                    tsr_bytes_text((double)bytes).text, device->info.kind,
                    tsr_bytes_text((double)bytes_taken(device)).text, device->pool->limit_name,
                    tsr_bytes_text((double)device->pool->limit).text);
}

tsr_status tsr_buffer_check_size(const tsr_device_info *info, size_t bytes)
{
    if (info->largest_buffer_bytes == 0 || bytes <= info->largest_buffer_bytes) return TSR_OK;
    return tsr_fail(TSR_ERR_MEMORY,
                    "out of memory: %s is needed in one buffer, but the largest that the %s device allows is %s; "
                    "use smaller tensors or more ranks, which may share a device",
                    tsr_bytes_text((double)bytes).text, info->kind,
                    tsr_bytes_text((double)info->largest_buffer_bytes).text);
}

tsr_status tsr_buffer_check(const tsr_device *device, size_t bytes)
{
    return bytes > device->pool->limit ? refuse(device, bytes) : tsr_buffer_check_size(&device->info, bytes);
}

tsr_status tsr_device_count_scratch(tsr_device *device, size_t bytes)
{
    tsr_pool *pool = device->pool;
    if (bytes <= pool->scratch_bytes) return TSR_OK;
    if (!can_fit(device, bytes - pool->scratch_bytes)) return refuse(device, bytes - pool->scratch_bytes);
    pool->scratch_bytes = bytes;
    while (pool->idle_count > 0 && !fits(device, pool->idle_bytes)) evict_oldest(device);
    return TSR_OK;
}

tsr_status tsr_device_leave_room(tsr_device *device, size_t bytes, size_t counted, const char *library)
{
    if (!can_fit(device, counted)) return refuse(device, counted);
    while (device->pool->idle_count > 0 && !fits(device, device->pool->idle_bytes + counted)) evict_oldest(device);
    if (tsr_host_check_room(bytes, library) == TSR_OK) return TSR_OK;
    tsr_buffer_trim(device);
    return tsr_host_check_room(bytes, library);
}

tsr_status tsr_buffer_acquire(tsr_device *device, size_t bytes, void **base)
{
    *base = NULL;
    if (bytes == 0) return TSR_OK;
    tsr_pool *pool = device->pool;
    uint64_t *in_use = &device->counters[TSR_COUNTER_BYTES_IN_USE];
    if (!can_fit(device, bytes)) return refuse(device, bytes);
    TSR_TRY(tsr_buffer_check_size(&device->info, bytes));
    int index = pool->idle_count - 1;
    while (index >= 0 && pool->idle[index].bytes != bytes) index--;
    if (index >= 0)
        *base = take_idle(pool, index).base;
    else
        TSR_TRY(allocate(device, bytes, base));
    *in_use += bytes;
    if (*in_use > pool->most_in_use) pool->most_in_use = *in_use;
    if (*in_use > device->counters[TSR_COUNTER_PEAK_BYTES]) device->counters[TSR_COUNTER_PEAK_BYTES] = *in_use;
    return TSR_OK;
}

void tsr_buffer_release(tsr_device *device, void *base, size_t bytes)
{
    if (!base) return;
    tsr_pool *pool = device->pool;
    if (pool->idle_count == MOST_IDLE) evict_oldest(device);
    pool->idle[pool->idle_count++] = (buffer){base, bytes};
    pool->idle_bytes += bytes;
    device->counters[TSR_COUNTER_BYTES_IN_USE] -= bytes;
}
