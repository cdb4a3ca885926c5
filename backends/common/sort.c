/* Sorts, merges and bisections on a queue. Short rows go through a network in shared memory. Long ones get a radix sort
 * from the lowest digit up, in which each pass counts the digits of every tile, scans the counts, and moves the
 * elements. */
#include "kernels/gpu/sort.h"

#include <stdlib.h>

#include "backends/common/queue.h"
#include "src/device/ordering.h"

/* A run may have shorter rows than were prepared, and keeps the method that was chosen. */
struct sorter {
    tsr_sort_form form;
    tsr_queue_kernel *network, *count, *move;
    void *scan;
    size_t counts_offset, scratch_bytes; /* The counts follow the scan's own scratch. */
};

static int bits_for(int64_t values)
{
    int bits = 0;
    while (INT64_C(1) << bits < values) bits++;
    return bits;
}

static tsr_status request(tsr_queue *queue, tsr_sort_kernel kernel, const tsr_sort_form *form, tsr_queue_kernel **out)
{
    tsr_text source = {0};
    tsr_sort_source(&source, kernel, form);
    const tsr_status status = tsr_queue_request(queue, &source, 0, out);
    tsr_text_free(&source);
    return status;
}

static tsr_status refuse_size(const tsr_queue *queue)
{
    return tsr_fail(TSR_ERR_UNSUPPORTED, "a rank's part of a sort or a search is too large for %s; use more ranks",
                    queue->info.name);
}

/* A buffer that has no base is not used. */
static tsr_status dispatch(tsr_queue *queue, const tsr_queue_kernel *kernel, int64_t groups, const tsr_memory *buffers,
                           tsr_sort_block block)
{
    void *pointers[TSR_SORT_BUFFERS];
    for (int i = 0; i < TSR_SORT_BUFFERS; i++) {
        pointers[i] = buffers[i].base;
        block.offset[i] = buffers[i].base ? (int64_t)buffers[i].offset : -1;
    }
    const tsr_dispatch run = {groups, queue->tuning.threads,      TSR_SORT_BUFFERS, pointers,
                              &block, .block_bytes = sizeof block};
    return tsr_queue_dispatch(queue, kernel, &run);
}

static tsr_scan scan_of_counts(const tsr_sort_rows *sort, const tsr_sort_form *form)
{
    const int64_t tiles = tsr_divide_up(sort->length, tsr_sort_radix_tile(form));
    return (tsr_scan){TSR_UINT32, sort->rows, tiles * form->threads, 1, .op = TSR_OP_ADD};
}

static tsr_status prepare_sort(void *state, const void *problem, void **prepared)
{
    tsr_queue *queue = state;
    const tsr_sort_rows *sort = problem;
    struct sorter *sorter = *prepared = calloc(1, sizeof *sorter);
    if (!sorter) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for a sort");
    sorter->form = (tsr_sort_form){(int)tsr_dtype_size(sort->dtype), queue->tuning.threads, sort->positions >= 0};
    if (sort->length > INT32_MAX || sort->rows * sort->length / queue->tuning.threads > INT32_MAX)
        return refuse_size(queue);
    if (sort->length <= tsr_sort_network_tile(&sorter->form))
        return request(queue, TSR_SORT_NETWORK, &sorter->form, &sorter->network);
    if (queue->tuning.threads == 1)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "%s has groups of one thread, which cannot sort long rows",
                        queue->info.name);
    tsr_scan scan = scan_of_counts(sort, &sorter->form);
    scan.outer = tsr_sort_spare_rows(sort);
    TSR_TRY(tsr_queue_scan.prepare(queue, &scan, &sorter->scan));
    sorter->counts_offset = tsr_queue_scan_scratch_bytes(queue, &scan);
    sorter->scratch_bytes = sorter->counts_offset + (size_t)(scan.outer * scan.length) * sizeof(uint32_t);
    TSR_TRY(tsr_queue_reserve(queue, &queue->scratch, sorter->scratch_bytes));
    TSR_TRY(request(queue, TSR_SORT_COUNT, &sorter->form, &sorter->count));
    return request(queue, TSR_SORT_MOVE, &sorter->form, &sorter->move);
}

static tsr_memory buffer_or_none(const tsr_memory *buffers, int buffer)
{
    return buffer < 0 ? (tsr_memory){0} : buffers[buffer];
}

static bool is_same(tsr_memory a, tsr_memory b)
{
    return a.base == b.base && a.offset == b.offset;
}

/* The passes write to two sets of arrays in turn, and the last to set 0. Until then the positions' memory is free to
 * hold elements. */
static tsr_status sort_by_digits(tsr_queue *queue, const struct sorter *sorter, const tsr_sort_rows *sort,
                                 tsr_memory spare, tsr_memory *arrays, tsr_sort_block block)
{
    const bool has_positions = sort->positions >= 0;
    const size_t count = (size_t)(sort->rows * sort->length), places_bytes = has_positions ? count * 4 : 0;
    const tsr_memory sorted = arrays[TSR_SORT_TO];
    const tsr_memory elements[] = {has_positions ? arrays[TSR_SORT_POSITIONS] : sorted,
                                   tsr_memory_after(spare, 2 * places_bytes)};
    const tsr_memory places[] = {spare, tsr_memory_after(spare, places_bytes)};
    const tsr_scan scan = scan_of_counts(sort, &sorter->form);
    const int digit_bits = __builtin_ctz((unsigned)sorter->form.threads);
    const int digits = (int)tsr_divide_up(sort->bits ? sort->bits : 8 * sorter->form.size, digit_bits);
    /* If the first pass would write over what it reads, the highest digit is sorted twice. */
    const int passes = digits + is_same(elements[(digits - 1) % 2], arrays[TSR_SORT_FROM]);
    arrays[TSR_SORT_COUNTS] = (tsr_memory){queue->scratch.base, sorter->counts_offset};
    block.tiles = scan.length / sorter->form.threads;
    for (int pass = 0; pass < passes; pass++) {
        const int left = passes - 1 - pass;
        block.shift = tsr_min64(pass, digits - 1) * digit_bits;
        arrays[TSR_SORT_TO] = left > 0 ? elements[left % 2] : sorted;
        arrays[TSR_SORT_NEW_PLACES] = left > 0 && has_positions ? places[left % 2] : (tsr_memory){0};
        TSR_TRY(dispatch(queue, sorter->count, sort->rows * block.tiles, arrays, block));
        TSR_TRY(tsr_queue_scan.run(queue, &scan, sorter->scan, &arrays[TSR_SORT_COUNTS], NULL));
        TSR_TRY(dispatch(queue, sorter->move, sort->rows * block.tiles, arrays, block));
        arrays[TSR_SORT_FROM] = arrays[TSR_SORT_TO];
        arrays[TSR_SORT_OLD_PLACES] = arrays[TSR_SORT_NEW_PLACES];
    }
    return TSR_OK;
}

/* Sort the rows of `sort`, which start at element `start` of the arrays. */
static tsr_status sort_rows(tsr_queue *queue, const struct sorter *sorter, const tsr_sort_rows *sort,
                            const tsr_memory *buffers, size_t start)
{
    const size_t offset = start * (size_t)sorter->form.size, positions_offset = start * sizeof(int64_t);
    tsr_memory arrays[TSR_SORT_BUFFERS] = {
        [TSR_SORT_FROM] = tsr_memory_after(buffers[sort->elements], offset),
        [TSR_SORT_TO] = tsr_memory_after(buffer_or_none(buffers, sort->sorted), offset),
        [TSR_SORT_POSITIONS] = tsr_memory_after(buffer_or_none(buffers, sort->positions), positions_offset),
        [TSR_SORT_CARRIED] = tsr_memory_after(buffer_or_none(buffers, sort->carried), positions_offset)};
    tsr_sort_block block = {.rule = tsr_key_rule_of(sort->dtype, sort->descending),
                            .rows = sort->rows,
                            .length = sort->length,
                            .first = sort->first};
    if (!sorter->network) return sort_by_digits(queue, sorter, sort, buffers[sort->spare], arrays, block);
    block.shift = bits_for(sort->length);
    const int64_t groups = tsr_divide_up(sort->rows, tsr_sort_network_tile(&sorter->form) >> block.shift);
    return dispatch(queue, sorter->network, groups, arrays, block);
}

static tsr_status run_sort(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                           const tsr_element *scalars)
{
    (void)scalars;
    const tsr_sort_rows *sort = problem;
    const struct sorter *sorter = prepared;
    const int64_t rows_at_once = sorter->network ? sort->rows : tsr_sort_spare_rows(sort);
    tsr_sort_rows some = *sort;
    for (int64_t row = 0; row < sort->rows; row += rows_at_once) {
        some.rows = tsr_min64(rows_at_once, sort->rows - row);
        TSR_TRY(sort_rows(state, sorter, &some, buffers, (size_t)(row * sort->length)));
    }
    return TSR_OK;
}

static void release_sort(void *state, void *prepared)
{
    struct sorter *sorter = prepared;
    tsr_queue_release(state, sorter->network);
    tsr_queue_release(state, sorter->count);
    tsr_queue_release(state, sorter->move);
    if (sorter->scan) tsr_queue_scan.release(state, sorter->scan);
    free(sorter);
}

static size_t scratch_bytes(const void *prepared)
{
    return ((const struct sorter *)prepared)->scratch_bytes;
}

const tsr_routine tsr_queue_sort = {TSR_ROUTINE_SORT, prepare_sort, run_sort, release_sort, scratch_bytes};

/* Prepare a kernel that has a thread for each of `count` searches. */
static tsr_status prepare_searches(tsr_queue *queue, tsr_sort_kernel which, tsr_dtype dtype, int64_t count,
                                   void **prepared)
{
    if (tsr_divide_up(count, queue->tuning.threads) > INT32_MAX) return refuse_size(queue);
    const tsr_sort_form form = {(int)tsr_dtype_size(dtype), .threads = queue->tuning.threads};
    tsr_queue_kernel *kernel = NULL;
    const tsr_status status = request(queue, which, &form, &kernel);
    *prepared = kernel;
    return status;
}

static void release_searches(void *state, void *prepared)
{
    tsr_queue_release(state, prepared);
}

static tsr_status prepare_bisect(void *state, const void *problem, void **prepared)
{
    const tsr_bisection *bisection = problem;
    return prepare_searches(state, bisection->seeks_keys ? TSR_SORT_BISECT_KEYS : TSR_SORT_BISECT, bisection->dtype,
                            bisection->count, prepared);
}

static tsr_status run_bisect(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                             const tsr_element *scalars)
{
    (void)scalars;
    tsr_queue *queue = state;
    const tsr_bisection *bisection = problem;
    const tsr_memory arrays[TSR_SORT_BUFFERS] = {[TSR_SORT_FROM] = buffers[bisection->sorted],
                                                 [TSR_SORT_CARRIED] = buffers[bisection->sought],
                                                 [TSR_SORT_POSITIONS] = buffers[bisection->counts]};
    const tsr_sort_block block = {.rule = tsr_key_rule_of(bisection->dtype, bisection->descending),
                                  .length = bisection->length,
                                  .first = bisection->first,
                                  .sought = bisection->count,
                                  .counts_equal = bisection->counts_equal};
    return dispatch(queue, prepared, tsr_divide_up(bisection->count, queue->tuning.threads), arrays, block);
}

const tsr_routine tsr_queue_bisect = {TSR_ROUTINE_BISECT, prepare_bisect, run_bisect, .release = release_searches};

static tsr_status prepare_merge(void *state, const void *problem, void **prepared)
{
    const tsr_merging *merging = problem;
    return prepare_searches(state, TSR_SORT_MERGE, merging->dtype, merging->count, prepared);
}

static tsr_status run_merge(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                            const tsr_element *scalars)
{
    (void)scalars;
    tsr_queue *queue = state;
    const tsr_merging *merging = problem;
    tsr_memory arrays[TSR_SORT_BUFFERS] = {
        [TSR_SORT_FROM] = buffers[TSR_MERGE_ELEMENTS], [TSR_SORT_CARRIED] = buffers[TSR_MERGE_CARRIED]};
    arrays[merging->carries ? TSR_SORT_POSITIONS : TSR_SORT_TO] = buffers[TSR_MERGE_RESULT];
    const tsr_sort_block block = {.rule = tsr_key_rule_of(merging->dtype, merging->descending),
                                  .length = merging->middle,
                                  .sought = merging->count};
    return dispatch(queue, prepared, tsr_divide_up(merging->count, queue->tuning.threads), arrays, block);
}

const tsr_routine tsr_queue_merge = {TSR_ROUTINE_MERGE, prepare_merge, run_merge, .release = release_searches};
