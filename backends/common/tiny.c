/* Tiny matrices and tridiagonal systems on a queue, one to a thread. */
#include "kernels/gpu/tiny.h"

#include "backends/common/queue.h"
#include "src/base/heap.h"

typedef struct prepared_kernel {
    tsr_queue_kernel *function;
    size_t scratch_bytes;
} prepared_kernel;

static int64_t count_groups(int64_t problems)
{
    return (problems + TSR_TINY_THREADS - 1) / TSR_TINY_THREADS;
}

/* It frees the source. */
static tsr_status prepare_kernel(tsr_queue *queue, tsr_text *source, tsr_dtype dtype, size_t scratch_bytes,
                                 void **prepared)
{
    prepared_kernel *made = tsr_allocate_zeros(1, sizeof *made, "linear algebra");
    tsr_status status = made ? tsr_queue_reserve(queue, &queue->scratch, scratch_bytes) : TSR_ERR_MEMORY;
    if (status == TSR_OK) status = tsr_queue_request(queue, source, 1U << dtype, &made->function);
    if (made) made->scratch_bytes = scratch_bytes;
    tsr_text_free(source);
    *prepared = made;
    return status;
}

static void release(void *state, void *prepared)
{
    tsr_queue_release(state, ((prepared_kernel *)prepared)->function);
    free(prepared);
}

static size_t scratch_bytes(const void *prepared)
{
    return ((const prepared_kernel *)prepared)->scratch_bytes;
}

static tsr_status dispatch(tsr_queue *queue, const prepared_kernel *prepared, int count, const tsr_memory *memories,
                           tsr_tiny_block block)
{
    void *pointers[TSR_TINY_SYSTEM_BUFFERS];
    for (int i = 0; i < count; i++) {
        pointers[i] = memories[i].base;
        block.offset[i] = (int64_t)memories[i].offset;
    }
    const tsr_dispatch run = {count_groups(block.count),  TSR_TINY_THREADS, count, pointers, &block,
                              .block_bytes = sizeof block};
    return tsr_queue_dispatch(queue, prepared->function, &run);
}

static tsr_status prepare_matrices(void *state, const void *problem, void **prepared)
{
    tsr_text source = {0};
    tsr_tiny_matrices_source(&source, problem);
    return prepare_kernel(state, &source, ((const tsr_matrices *)problem)->dtype, 0, prepared);
}

static tsr_status run_matrices(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                               const tsr_element *scalars)
{
    (void)scalars;
    const tsr_matrices *matrices = problem;
    const int *results = matrices->results;
    const int numbers[] = {matrices->a, matrices->b, results[0], results[1], results[2], matrices->faults};
    tsr_memory memories[TSR_TINY_MATRIX_BUFFERS];
    for (int i = 0; i < TSR_TINY_MATRIX_BUFFERS; i++) memories[i] = buffers[numbers[i] >= 0 ? numbers[i] : matrices->a];
    return dispatch(state, prepared, TSR_TINY_MATRIX_BUFFERS, memories, (tsr_tiny_block){.count = matrices->batch});
}

const tsr_routine tsr_queue_tiny_matrices = {TSR_ROUTINE_TINY_MATRICES, prepare_matrices, run_matrices, release,
                                             scratch_bytes};

static tsr_status prepare_systems(void *state, const void *problem, void **prepared)
{
    const tsr_tridiagonal *systems = problem;
    const size_t bytes =
        2 * (size_t)(systems->outer * systems->length * systems->inner) * tsr_dtype_size(systems->dtype);
    tsr_text source = {0};
    tsr_tridiagonal_source(&source, systems);
    return prepare_kernel(state, &source, systems->dtype, bytes, prepared);
}

static tsr_status run_systems(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                              const tsr_element *scalars)
{
    (void)scalars;
    const tsr_queue *queue = state;
    const tsr_tridiagonal *systems = problem;
    const tsr_memory memories[] = {buffers[systems->bands[TSR_LOWER_BAND]],
                                   buffers[systems->bands[TSR_MAIN_BAND]],
                                   buffers[systems->bands[TSR_UPPER_BAND]],
                                   buffers[systems->b],
                                   buffers[systems->x],
                                   buffers[systems->faults],
                                   {queue->scratch.base, 0}};
    const tsr_tiny_block block = {
        .count = systems->outer * systems->inner, .length = systems->length, .inner = systems->inner};
    return dispatch(state, prepared, TSR_TINY_SYSTEM_BUFFERS, memories, block);
}

const tsr_routine tsr_queue_tridiagonal = {TSR_ROUTINE_TRIDIAGONAL, prepare_systems, run_systems, release,
                                           scratch_bytes};
