/* Gathers, scatters and compression on a queue. A scatter uses no atomics, so it gives the same bits on every run. */
#include "kernels/gpu/indexing.h"

#include <stdlib.h>

#include "backends/common/queue.h"
#include "src/device/ordering.h"

enum { FLAGS = 2, MOST_PARTS = 1024 };
enum { CELLS, SORTED, ORIGINS, SORT_WORK, SORT_BUFFERS }; /* These lie in this order in a scatter's spare buffer. */

typedef struct prepared_kernel {
    tsr_queue_kernel *function;
    tsr_queue_scratch words; /* It holds the flags, or a compression's counts. */
    bool flags_are_set;      /* They must be cleared before they can tell anything. */
    tsr_sort_rows sort;
    void *prepared_sort;
} prepared_kernel;

static void release(void *state, void *prepared)
{
    prepared_kernel *kernel = prepared;
    if (kernel->prepared_sort) tsr_queue_sort.release(state, kernel->prepared_sort);
    tsr_queue_release(state, kernel->function);
    tsr_queue_free(state, &kernel->words);
    free(kernel);
}

/* It frees the source. */
static tsr_status prepare_kernel(tsr_queue *queue, tsr_text *source, tsr_dtype dtype, int words, void **prepared)
{
    prepared_kernel *kernel = *prepared = calloc(1, sizeof *kernel);
    const tsr_status status = kernel ? tsr_queue_request(queue, source, 1U << dtype, &kernel->function)
                                     : tsr_fail(TSR_ERR_MEMORY, "out of host memory for a kernel");
    tsr_text_free(source);
    TSR_TRY(status);
    kernel->flags_are_set = true;
    return tsr_queue_reserve(queue, &kernel->words, (size_t)words * sizeof(int64_t));
}

static tsr_status prepare_survey(void *state, const void *problem, void **prepared)
{
    (void)problem;
    tsr_queue *queue = state;
    tsr_text source = {0};
    tsr_survey_source(&source, queue->tuning.threads);
    return prepare_kernel(queue, &source, TSR_INT64, FLAGS, prepared);
}

static tsr_status prepare_gather(void *state, const void *given, void **prepared)
{
    tsr_queue *queue = state;
    const tsr_indexing *problem = given;
    tsr_text source = {0};
    tsr_gather_source(&source, problem, queue->tuning.threads);
    return prepare_kernel(queue, &source, problem->dtype, FLAGS, prepared);
}

static tsr_sort_rows sort_of(const tsr_indexing *problem)
{
    int bits = 1;
    while ((problem->cells - 1) >> bits > 0) bits++;
    return (tsr_sort_rows){.dtype = bits < 32 ? TSR_INT32 : TSR_INT64,
                           .rows = 1,
                           .length = problem->count,
                           .bits = bits,
                           .elements = CELLS,
                           .sorted = SORTED,
                           .positions = problem->item_stride ? ORIGINS : -1,
                           .carried = -1,
                           .spare = SORT_WORK};
}

static tsr_status prepare_scatter(void *state, const void *given, void **prepared)
{
    tsr_queue *queue = state;
    const tsr_indexing *problem = given;
    const tsr_sort_rows sort = sort_of(problem);
    tsr_text source = {0};
    if (problem->is_distinct)
        tsr_distinct_scatter_source(&source, problem, queue->tuning.threads);
    else
        tsr_sorted_scatter_source(&source, problem, sort.dtype, queue->tuning.threads);
    TSR_TRY(prepare_kernel(queue, &source, problem->dtype, FLAGS, prepared));
    if (problem->is_distinct) return TSR_OK;
    prepared_kernel *kernel = *prepared;
    kernel->sort = sort;
    return tsr_queue_sort.prepare(queue, &kernel->sort, &kernel->prepared_sort);
}

static size_t scratch_of_scatter(const void *prepared)
{
    const prepared_kernel *kernel = prepared;
    return kernel->prepared_sort ? tsr_queue_sort.scratch_bytes(kernel->prepared_sort) : 0;
}

/* One run of a routine. */
typedef struct job {
    tsr_queue *queue;
    const tsr_indexing *problem;
    prepared_kernel *kernel;
    const tsr_memory *buffers;
} job;

static tsr_status launch(const job *work, int64_t positions, tsr_scatter_phase phase, int level)
{
    const tsr_indexing *problem = work->problem;
    const int threads = work->queue->tuning.threads;
    const bool has_spare = work->buffers[TSR_INDEXING_SPARE].base != NULL;
    tsr_indexing_block block = {.positions = positions,
                                problem->count,
                                problem->cells,
                                problem->table_offset,
                                problem->item_stride,
                                tsr_item_elements(problem),
                                tsr_index_positions(tsr_inner_loops(problem), problem->inner_loops),
                                phase,
                                level,
                                .key_bytes = has_spare ? (int64_t)tsr_scatter_key_bytes(problem) : 0};
    const size_t loop_bytes =
        (size_t)(problem->outer_loops + problem->cell_loops + problem->inner_loops) * sizeof *block.loops;
    memcpy(block.loops, problem->loops, loop_bytes);
    void *pointers[TSR_INDEXING_POINTERS] = {[TSR_INDEXING_BUFFERS] = work->kernel->words.base};
    for (int i = 0; i < TSR_INDEXING_BUFFERS; i++) {
        pointers[i] = work->buffers[i].base;
        block.offset[i] = (int64_t)work->buffers[i].offset;
    }
    const bool combines = phase == TSR_PHASE_TOTAL || phase == TSR_PHASE_APPLY;
    const int64_t groups = tsr_divide_up(positions, (int64_t)threads * (combines ? 1 : TSR_INDEXING_UNROLL));
    if (groups > INT32_MAX)
        return tsr_fail(TSR_ERR_UNSUPPORTED, "there are more indices than one kernel can take on %s; use more ranks",
                        work->queue->info.name);
    const tsr_dispatch dispatch = {groups,   threads, TSR_INDEXING_POINTERS,
                                   pointers, &block,  .block_bytes = offsetof(tsr_indexing_block, loops) + loop_bytes};
    return tsr_queue_dispatch(work->queue, work->kernel->function, &dispatch);
}

static tsr_status launch_keys(const job *work)
{
    return launch(work, work->problem->count * tsr_item_elements(work->problem), TSR_PHASE_NUMBER, 0);
}

static tsr_status sort_cells(const job *work)
{
    const prepared_kernel *kernel = work->kernel;
    const tsr_memory spare = work->buffers[TSR_INDEXING_SPARE];
    tsr_memory parts[SORT_BUFFERS];
    for (int i = 0; i < SORT_BUFFERS; i++)
        parts[i] = (tsr_memory){spare.base, spare.offset + (size_t)i * tsr_scatter_key_bytes(work->problem)};
    tsr_sort_rows sort = kernel->sort;
    sort.length = work->problem->count;
    return tsr_queue_sort.run(work->queue, &sort, kernel->prepared_sort, parts, NULL);
}

static tsr_status launch_phases(const job *work)
{
    const tsr_indexing *problem = work->problem;
    const int64_t elements = tsr_item_elements(problem);
    TSR_TRY(launch(work, problem->count, TSR_PHASE_NUMBER, 0));
    TSR_TRY(sort_cells(work));
    TSR_TRY(launch(work, problem->count * elements, TSR_PHASE_ORDER, 0));
    int64_t spans = tsr_scatter_merges(problem->op, problem->dtype) ? problem->count >> TSR_SPAN_BITS : 0;
    for (int level = 1; spans > 0; level++, spans >>= TSR_SPAN_BITS)
        TSR_TRY(launch(work, spans * elements, TSR_PHASE_TOTAL, level));
    return launch(work, problem->count * elements, TSR_PHASE_APPLY, 0);
}

/* The flags stay clear from run to run while nothing is found, which saves a transfer and a wait. */
static tsr_status perform(const job *work, tsr_status (*launch_all)(const job *))
{
    const tsr_backend *backend = work->queue->backend;
    prepared_kernel *kernel = work->kernel;
    tsr_findings *findings = work->problem->findings;
    const tsr_memory on_device = {kernel->words.base, 0};
    int64_t flags[FLAGS] = {0};
    if (findings && kernel->flags_are_set) TSR_TRY(backend->upload(work->queue, on_device, flags, sizeof flags));
    kernel->flags_are_set = true;
    TSR_TRY(launch_all(work));
    if (!findings) return TSR_OK;
    TSR_TRY(backend->download(work->queue, flags, on_device, sizeof flags));
    *findings = (tsr_findings){flags[0] != 0, flags[1] != 0};
    kernel->flags_are_set = findings->has_bad_key || findings->keys_differ;
    return TSR_OK;
}

static tsr_status run_indexing(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                               const tsr_element *scalars)
{
    (void)scalars;
    const job work = {state, problem, prepared, buffers};
    return perform(&work, work.kernel->prepared_sort ? launch_phases : launch_keys);
}

static tsr_status prepare_compress(void *state, const void *given, void **prepared)
{
    tsr_queue *queue = state;
    const tsr_compression *problem = given;
    tsr_text source = {0};
    tsr_compress_source(&source, problem, queue->tuning.threads);
    return prepare_kernel(queue, &source, problem->dtype, MOST_PARTS, prepared);
}

static tsr_status run_compress(void *state, const void *given, void *prepared, const tsr_memory *buffers,
                               const tsr_element *scalars)
{
    (void)scalars;
    tsr_queue *queue = state;
    const tsr_compression *problem = given;
    const prepared_kernel *kernel = prepared;
    const int64_t tile = 4 * (int64_t)queue->tuning.threads;
    tsr_compression_block block = {.length = problem->length,
                                   .part_length = tsr_divide_up(problem->length, tile * MOST_PARTS) * tile,
                                   .first = problem->first,
                                   .room = problem->room};
    void *pointers[TSR_COMPRESSION_BUFFERS + 1] = {[TSR_COMPRESSION_BUFFERS] = kernel->words.base};
    for (int i = 0; i < TSR_COMPRESSION_BUFFERS; i++) {
        pointers[i] = buffers[i].base;
        block.offset[i] = (int64_t)buffers[i].offset;
    }
    const int64_t parts = tsr_divide_up(problem->length, block.part_length);
    const tsr_dispatch dispatch = {parts,  queue->tuning.threads,      TSR_COMPRESSION_BUFFERS + 1, pointers,
                                   &block, .block_bytes = sizeof block};
    TSR_TRY(tsr_queue_dispatch(queue, kernel->function, &dispatch));
    block.copies = 1;
    if (!problem->total) return tsr_queue_dispatch(queue, kernel->function, &dispatch);
    int64_t counts[MOST_PARTS];
    TSR_TRY(
        queue->backend->download(queue, counts, (tsr_memory){kernel->words.base, 0}, (size_t)parts * sizeof *counts));
    *problem->total = 0;
    for (int64_t part = 0; part < parts; part++) *problem->total += counts[part];
    return TSR_OK;
}

const tsr_routine tsr_queue_survey = {TSR_ROUTINE_SURVEY, prepare_survey, run_indexing, .release = release};
const tsr_routine tsr_queue_gather = {TSR_ROUTINE_GATHER, prepare_gather, run_indexing, .release = release};
const tsr_routine tsr_queue_scatter = {TSR_ROUTINE_SCATTER, prepare_scatter, run_indexing, release, scratch_of_scatter};
const tsr_routine tsr_queue_compress = {TSR_ROUTINE_COMPRESS, prepare_compress, run_compress, .release = release};
