/* Running sums on a queue: total each chunk of a line, scan the totals in the same way, and then scan each chunk from
 * the total of those before it. Each level is a sixteenth of the last, so the work is linear in the elements. */
#include "kernels/gpu/scan.h"

#include "backends/common/queue.h"
#include "src/device/routine.h"

enum { CHUNK_LENGTH = 16, WARP = 32 };

/* Lines that lie side by side, and are enough to keep the device busy, are left whole and so read only once. */
static int64_t count_chunks(const tsr_queue *queue, const tsr_scan *scan, int64_t length)
{
    const int64_t busy_threads = (int64_t)queue->tuning.groups * queue->tuning.threads;
    if (scan->inner >= WARP && scan->outer * scan->inner >= busy_threads) return 1;
    return (length + CHUNK_LENGTH - 1) / CHUNK_LENGTH;
}

static int64_t count_groups(const tsr_queue *queue, const tsr_scan *scan, int64_t chunks)
{
    return (scan->outer * chunks * scan->inner + queue->tuning.threads - 1) / queue->tuning.threads;
}

static size_t bytes_of_totals(const tsr_scan *scan, int64_t chunks)
{
    return (size_t)(scan->outer * chunks * scan->inner) * tsr_dtype_size(scan->dtype);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    tsr_queue *queue = state;
    const tsr_scan *scan = problem;
    int64_t chunks = count_chunks(queue, scan, scan->length);
    if (count_groups(queue, scan, chunks) > INT32_MAX)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "a scan has more elements than one kernel can take on %s; use more ranks",
                        queue->info.name);
    size_t scratch_bytes = 0;
    for (; chunks > 1; chunks = count_chunks(queue, scan, chunks)) scratch_bytes += bytes_of_totals(scan, chunks);
    TSR_TRY(tsr_queue_reserve(queue, &queue->scratch, scratch_bytes));
    tsr_text source = {0};
    tsr_queue_kernel *function = NULL;
    tsr_scan_source(&source, scan->dtype, queue->tuning.threads);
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
                            .chunk_length = chunks > 1 ? CHUNK_LENGTH : length,
                            .chunks = chunks};
    const tsr_dispatch dispatch = {
        count_groups(queue, scan, chunks), queue->tuning.threads, TSR_SCAN_BUFFERS, pointers, &block,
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
