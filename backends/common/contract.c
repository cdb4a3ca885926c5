/* Contractions as generated kernels on a queue. */
#include <stdlib.h>

#include "backends/common/queue.h"
#include "kernels/gpu/contraction.h"
#include "src/device/routine.h"

typedef struct ready_pass {
    tsr_sized_kernel compiled;
    int64_t groups;
    int threads;
    size_t shared_bytes;
    struct tsr_place place[TSR_ROLES];
    size_t block_bytes;
    tsr_contraction_block block;
} ready_pass;

typedef struct prepared_contraction {
    tsr_dtype dtype;
    size_t scratch_bytes;
    int count;
    ready_pass passes[];
} prepared_contraction;

static tsr_status prepare_pass(tsr_queue *queue, const tsr_contraction_pass *pass, ready_pass *ready)
{
    if (pass->groups > INT32_MAX)
        return tsr_fail(TSR_ERR_UNSUPPORTED,
                        "a contraction has more results than one kernel can compute on %s; use more ranks",
                        queue->info.name);
    ready->groups = pass->groups;
    ready->threads = pass->threads;
    ready->shared_bytes = pass->shared_bytes;
    memcpy(ready->place, pass->place, sizeof ready->place);
    ready->block_bytes = tsr_contraction_fill_block(pass, &ready->block);
    ready->block.alpha = tsr_op_identity(TSR_OP_MULTIPLY, pass->dtype);
    tsr_text source = {0};
    tsr_contraction_source(&source, pass);
    const tsr_status status = tsr_queue_request_sized(
        queue, &source, 1U << pass->dtype, TSR_ROLES * sizeof(void *) + ready->block_bytes, &ready->compiled);
    tsr_text_free(&source);
    return status;
}

static void release(void *state, void *prepared)
{
    prepared_contraction *self = prepared;
    for (int i = 0; i < self->count; i++) tsr_queue_release(state, self->passes[i].compiled.function);
    free(self);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    const tsr_contraction *contraction = problem;
    tsr_queue *queue = state;
    tsr_contraction_pass passes[TSR_MAX_PASSES];
    size_t scratch_bytes = 0;
    const int count = tsr_contraction_passes(&queue->tuning, contraction, passes, &scratch_bytes);
    TSR_TRY(tsr_queue_reserve(queue, &queue->scratch, scratch_bytes));
    prepared_contraction *made = calloc(1, sizeof *made + (size_t)count * sizeof *made->passes);
    if (!made) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for a contraction on %s", queue->info.name);
    made->dtype = contraction->dtype;
    made->scratch_bytes = scratch_bytes;
    made->count = count;
    tsr_status status = TSR_OK;
    for (int i = 0; i < count && status == TSR_OK; i++) status = prepare_pass(queue, &passes[i], &made->passes[i]);
    if (status == TSR_OK)
        *prepared = made;
    else
        release(state, made);
    return status;
}

static tsr_status run_prepared(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                               const tsr_element *scalars)
{
    (void)problem;
    const tsr_element *alpha = &scalars[TSR_ALPHA], *beta = &scalars[TSR_BETA];
    tsr_queue *queue = state;
    prepared_contraction *self = prepared;
    tsr_contraction_block *last = &self->passes[self->count - 1].block;
    last->alpha = *alpha;
    last->beta = *beta;
    last->reads_c = !tsr_scale_is_zero(self->dtype, beta);
    for (ready_pass *pass = self->passes; pass < self->passes + self->count; pass++) {
        void *pointers[TSR_ROLES];
        for (int tensor = 0; tensor < TSR_ROLES; tensor++) {
            const struct tsr_place place = pass->place[tensor];
            const tsr_memory memory =
                place.buffer == TSR_SCRATCH_BUFFER ? (tsr_memory){queue->scratch.base, 0} : buffers[place.buffer];
            pointers[tensor] = memory.base;
            pass->block.offset[tensor] = (int64_t)memory.offset + place.offset * (int64_t)tsr_dtype_size(self->dtype);
        }
        const tsr_dispatch dispatch = {pass->groups, pass->threads,     TSR_ROLES,         pointers,
                                       &pass->block, pass->block_bytes, pass->shared_bytes};
        TSR_TRY(tsr_queue_dispatch_sized(queue, &pass->compiled, &dispatch));
    }
    return TSR_OK;
}

static size_t scratch_of(const void *prepared)
{
    return ((const prepared_contraction *)prepared)->scratch_bytes;
}

const tsr_routine tsr_queue_contraction = {TSR_ROUTINE_CONTRACTION, prepare, run_prepared, release, scratch_of};
