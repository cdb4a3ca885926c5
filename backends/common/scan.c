/* Scans on a queue: total each chunk of a line, scan the totals in the same way, and then scan each chunk from
 * the total of those before it. Each level is at most a sixteenth of the last, so the work is linear in the elements.
 */
#include "kernels/gpu/scan.h"

#include "backends/common/queue.h"
#include "src/device/routine.h"

enum { CHUNK_LENGTH = 16, WARP = 32 };

/* Lines that lie side by side, and are enough to keep the device busy, are left whole and so read only once. */
static int64_t chunk_length(const tsr_queue *queue, const tsr_scan *scan, int64_t length)
{
    const int64_t busy_threads = (int64_t)queue->tuning.groups * queue->tuning.threads;
    if (scan->inner >= WARP && scan->outer * scan->inner >= busy_threads) return length;
    return tsr_min64(length, scan->inner == 1 ? tsr_scan_tile(scan->dtype, queue->tuning.threads) : CHUNK_LENGTH);
}

static int64_t count_chunks(const tsr_queue *queue, const tsr_scan *scan, int64_t length)
{
    return tsr_divide_up(length, chunk_length(queue, scan, length));
}

static int64_t count_groups(const tsr_queue *queue, const tsr_scan *scan, int64_t length)
{
    const int threads = queue->tuning.threads;
    const int64_t chunks_of_a_group =
        scan->inner == 1 ? tsr_scan_tile(scan->dtype, threads) / chunk_length(queue, scan, length) : threads;
    return tsr_divide_up(scan->outer * count_chunks(queue, scan, length) * scan->inner, chunks_of_a_group);
}

static size_t bytes_of_totals(const tsr_scan *scan, int64_t chunks)
{
    return (size_t)(scan->outer * chunks * scan->inner) * tsr_dtype_size(scan->dtype);
}

size_t tsr_queue_scan_scratch_bytes(const tsr_queue *queue, const tsr_scan *scan)
{
    size_t bytes = 0;
    for (int64_t chunks = count_chunks(queue, scan, scan->length); chunks > 1;
         chunks = count_chunks(queue, scan, chunks))
        bytes += bytes_of_totals(scan, chunks);
    return bytes;
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    tsr_queue *queue = state;
    const tsr_scan *scan = problem;
    if (count_groups(queue, scan, scan->length) > INT32_MAX)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "a scan has more elements than one kernel can take on %s; use more ranks",
                        queue->info.name);
    TSR_TRY(tsr_queue_reserve(queue, &queue->scratch, tsr_queue_scan_scratch_bytes(queue, scan)));
    tsr_text source = {0};
    tsr_queue_kernel *function = NULL;
    tsr_scan_source(&source, scan->op, scan->dtype, scan->inner == 1, queue->tuning.threads);
    const tsr_status status = tsr_queue_request(queue, &source, 1U << scan->dtype, &function);
    tsr_text_free(&source);
    *prepared = function;
    return status;
}

/* Scan lines of `length`. The scratch memory from `totals` on is free. */
static tsr_status run_level(tsr_queue *queue, const tsr_queue_kernel *function, const tsr_scan *scan, int64_t length,
                            tsr_memory terms, tsr_memory sums, tsr_memory totals)
{
    const int64_t chunks = count_chunks(queue, scan, length);
    void *const pointers[] = {terms.base, sums.base, totals.base};
    tsr_scan_block block = {.offset = {(int64_t)terms.offset, (int64_t)sums.offset, (int64_t)totals.offset},
                            .outer = scan->outer,
                            .length = length,
                            .inner = scan->inner,
                            .chunk_length = chunk_length(queue, scan, length),
                            .chunks = chunks};
    const tsr_dispatch dispatch = {
        count_groups(queue, scan, length), queue->tuning.threads, TSR_SCAN_BUFFERS, pointers, &block,
        .block_bytes = sizeof block};
    if (chunks > 1) {
        const tsr_memory rest = {totals.base, totals.offset + bytes_of_totals(scan, chunks)};
        TSR_TRY(tsr_queue_dispatch(queue, function, &dispatch));
        TSR_TRY(run_level(queue, function, scan, chunks, totals, totals, rest));
    }
    block.writes_sums = 1;
    return tsr_queue_dispatch(queue, function, &dispatch);
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)scalars;
    tsr_queue *queue = state;
    const tsr_scan *scan = problem;
    const tsr_memory scratch = {queue->scratch.base, 0};
    return run_level(queue, prepared, scan, scan->length, buffers[scan->from], buffers[scan->to], scratch);
}

static void release(void *state, void *prepared)
{
    tsr_queue_release(state, prepared);
}

const tsr_routine tsr_queue_scan = {TSR_ROUTINE_SCAN, prepare, run, .release = release};
