/* The routine "stencil" on a queue: one kernel, with a group of threads for each tile. */
#include "kernels/gpu/stencil.h"

#include <stdlib.h>

#include "backends/common/queue.h"

typedef struct prepared_stencil {
    tsr_stencil_groups groups;
    tsr_queue_kernel *function;
} prepared_stencil;

static void release(void *state, void *prepared)
{
    prepared_stencil *self = prepared;
    tsr_queue_release(state, self->function);
    free(self);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    tsr_queue *queue = state;
    prepared_stencil *self = *prepared = calloc(1, sizeof *self);
    if (!self) return tsr_fail(TSR_ERR_MEMORY, "out of memory while preparing the tiles of a stencil");
    tsr_stencil_groups_choose(&queue->tuning, problem, &self->groups);
    tsr_text source = {0};
    tsr_device_stencil(&source, problem, &self->groups);
    const tsr_status status = tsr_queue_request(queue, &source, self->groups.dtypes, &self->function);
    tsr_text_free(&source);
    return status;
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    const prepared_stencil *self = prepared;
    const tsr_stencil_groups *groups = &self->groups;
    void *pointers[TSR_DEVICE_MOST_BUFFERS];
    int64_t words[TSR_MAX_WORDS];
    for (int i = 0; i < groups->buffer_count; i++) {
        pointers[i] = buffers[groups->buffers[i]].base;
        words[i] = (int64_t)buffers[groups->buffers[i]].offset;
    }
    const tsr_kernel described = tsr_stencil_scalars(problem, groups);
    const int word_count = tsr_device_pack_scalars(&described, scalars, groups->buffer_count, words);
    const tsr_dispatch dispatch = {groups->tiles[0] * groups->tiles[1] * groups->tiles[2],
                                   groups->threads[1] * groups->threads[2],
                                   groups->buffer_count,
                                   pointers,
                                   words,
                                   .block_bytes = (size_t)word_count * sizeof *words};
    return tsr_queue_dispatch(state, self->function, &dispatch);
}

const tsr_routine tsr_queue_stencil = {TSR_ROUTINE_STENCIL, prepare, run, .release = release};
