/* The routine "nest" on a queue: one kernel, and for each fold across the rows a launch that folds the groups' results.
 */
#include "kernels/gpu/nest.h"

#include <stdlib.h>

#include "backends/common/queue.h"
#include "kernels/scalar/source.h"
#include "src/device/cell.h"

enum { PARTIAL, RESULT, ALIGNMENT = 256 };

/* Where one of the kernel's buffers points. */
typedef struct pointer {
    int buffer;      /* It is -1 for an index. */
    int64_t offset;  /* It counts bytes, or is the value of an index. */
    void *finishing; /* A fold has this launch, and its offset is one in the queue's partial results. */
} pointer;

typedef struct prepared_nest {
    tsr_arena arena; /* It holds the descriptions of the launches. */
    tsr_queue *queue;
    const tsr_nest *nest;
    tsr_nest_tiling tiling;
    tsr_sized_kernel compiled;
    size_t partial_bytes;
    int pointer_count;
    pointer pointers[TSR_MAX_SLOTS];
} prepared_nest;

static const tsr_launch *describe_finishing(prepared_nest *self, const tsr_code *fold, bool is_wide)
{
    const tsr_cell *cell = &self->nest->cell;
    const tsr_access *result = &cell->access[fold->slot];
    const int over_groups = cell->loop_count;
    tsr_address from = {.buffer = PARTIAL}, to = {RESULT, .offset = result->offset};
    int64_t extent[TSR_MAX_LOOPS], width = 1;
    for (int loop = cell->loop_count - 1; loop >= 0; loop--) {
        extent[loop] = is_wide && cell->folded >> loop & 1 ? cell->extent[loop] : 1;
        from.stride[loop] = width;
        to.stride[loop] = result->stride[loop];
        width *= extent[loop];
    }
    extent[over_groups] = self->tiling.groups;
    from.stride[over_groups] = width;

    const tsr_code code[] = {{TSR_CODE_LOAD, .dtype = fold->dtype}, {TSR_CODE_FOLD, fold->op, fold->dtype, .slot = 1}};
    const tsr_kernel kernel = {2, 2, 0, tsr_arena_copy(&self->arena, code, sizeof code)};
    const tsr_cell groups = tsr_cell_make(&self->arena, &kernel, over_groups + 1, (int64_t[TSR_MAX_LOOPS]){0}, extent,
                                          1U << over_groups, (const tsr_address *[]){&from, &to});
    const tsr_launch launch = {kernel, 1, tsr_arena_copy(&self->arena, &groups, sizeof groups),
                               .folds_overwrite = true};
    return tsr_arena_copy(&self->arena, &launch, sizeof launch);
}

static void list_pointers(void *argument)
{
    prepared_nest *self = argument;
    const tsr_kernel *kernel = &self->nest->kernel;
    const tsr_cell *cell = &self->nest->cell;
    const tsr_code *lines[TSR_MAX_SLOTS];
    tsr_slot_lines(kernel, lines);
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        if (tsr_slot_leader(lines, cell, slot) != slot) continue;
        const int64_t size = lines[slot]->kind == TSR_CODE_INDEX ? 1 : (int64_t)tsr_dtype_size(lines[slot]->dtype);
        pointer *added = &self->pointers[self->pointer_count++];
        *added = (pointer){cell->access[slot].buffer, .offset = cell->access[slot].offset * size};
        if (lines[slot]->kind != TSR_CODE_FOLD) continue;
        const bool is_wide = self->tiling.lines[lines[slot] - kernel->code].is_wide;
        const int64_t bytes = self->tiling.groups * (is_wide ? self->tiling.width : 1) * size;
        added->offset = (int64_t)self->partial_bytes;
        self->partial_bytes += (size_t)(tsr_divide_up(bytes, ALIGNMENT) * ALIGNMENT);
        const tsr_launch *finishing = describe_finishing(self, lines[slot], is_wide);
        const tsr_status status = tsr_queue_prepare_launch(self->queue, finishing, &added->finishing);
        if (status != TSR_OK) tsr_reraise(&self->arena, status);
    }
}

static tsr_status request_kernel(prepared_nest *self)
{
    const tsr_kernel *kernel = &self->nest->kernel;
    tsr_text source = {0};
    tsr_device_nest(&source, self->nest, &self->tiling);
    const tsr_status status =
        tsr_queue_request_sized(self->queue, &source, tsr_source_dtypes(kernel),
                                tsr_device_argument_bytes(kernel, self->pointer_count), &self->compiled);
    tsr_text_free(&source);
    return status;
}

static void release(void *state, void *prepared)
{
    prepared_nest *self = prepared;
    for (int i = 0; i < self->pointer_count; i++) tsr_queue_release_launch(state, self->pointers[i].finishing);
    tsr_queue_release(state, self->compiled.function);
    tsr_arena_free(&self->arena);
    free(self);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    tsr_queue *queue = state;
    prepared_nest *self = calloc(1, sizeof *self);
    if (!self) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for a nest of kernels");
    self->queue = queue;
    self->nest = problem;
    tsr_nest_tiling_choose(&queue->tuning, self->nest, &self->tiling);
    tsr_status status = tsr_arena_try(&self->arena, list_pointers, self);
    if (status == TSR_OK) status = request_kernel(self);
    if (status == TSR_OK) status = tsr_queue_reserve(queue, &queue->partial, self->partial_bytes);
    if (status == TSR_OK)
        *prepared = self;
    else
        release(state, self);
    return status;
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)problem;
    tsr_queue *queue = state;
    const prepared_nest *self = prepared;
    void *bases[TSR_MAX_POINTERS];
    int64_t words[TSR_MAX_WORDS];
    for (int i = 0; i < self->pointer_count; i++) {
        const pointer *given = &self->pointers[i];
        tsr_memory memory = {NULL, 0};
        if (given->buffer >= 0)
            memory = given->finishing ? (tsr_memory){queue->partial.base, 0} : buffers[given->buffer];
        bases[i] = memory.base;
        words[i] = (int64_t)memory.offset + given->offset;
    }
    const int count = tsr_device_pack_scalars(&self->nest->kernel, scalars, self->pointer_count, words);
    const tsr_dispatch dispatch = {
        self->tiling.groups, self->tiling.threads, self->pointer_count, bases, words, count * sizeof *words, 0};
    TSR_TRY(tsr_queue_dispatch_sized(queue, &self->compiled, &dispatch));
    for (const pointer *fold = self->pointers; fold < self->pointers + self->pointer_count; fold++) {
        if (!fold->finishing) continue;
        const tsr_memory both[] = {
            [PARTIAL] = {queue->partial.base, (size_t)fold->offset}, [RESULT] = buffers[fold->buffer]};
        TSR_TRY(tsr_queue_run_launch(queue, fold->finishing, both, NULL));
    }
    return TSR_OK;
}

static size_t scratch_bytes(const void *prepared)
{
    return ((const prepared_nest *)prepared)->partial_bytes;
}

const tsr_routine tsr_queue_nest = {TSR_ROUTINE_NEST, prepare, run, release, scratch_bytes};
