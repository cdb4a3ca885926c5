/* Tessera's side of a race. Inputs are set and outputs checked on the host, without its kernels. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "bench.h"

typedef struct contestant {
    const bench_work *work;
    tsr_context *ctx;
    tsr_plan *plan;
    tsr_tensor *outputs[BENCH_MAX_TENSORS];
} contestant;

static bench_block block_of(const bench_array *array, const tsr_tensor *tensor, int rank)
{
    bench_block block = {.array = array};
    bench_ok(tsr_layout_block(tsr_tensor_layout(tensor), rank, block.offset, block.extent));
    return block;
}

static tsr_tensor *bind(const contestant *self, const bench_array *array)
{
    tsr_tensor *tensor = NULL;
    bench_ok(tsr_tensor_create(self->ctx, array->dtype, array->ndim, array->shape, &tensor));
    bench_ok(tsr_plan_bind(self->plan, array->name, tensor));
    return tensor;
}

static void run(void *state)
{
    bench_ok(tsr_plan_run(((contestant *)state)->plan));
}

static void finish(void *state)
{
    bench_ok(tsr_sync(((contestant *)state)->ctx));
}

static bool is_replica(const bench_block *own, const tsr_tensor *tensor, int own_rank)
{
    for (int rank = 0; rank < own_rank; rank++) {
        const bench_block other = block_of(own->array, tensor, rank);
        if (bench_count(&other) && memcmp(other.offset, own->offset, sizeof own->offset) == 0) return true;
    }
    return false;
}

static void check(void *state, bench_checksum *part)
{
    const contestant *self = state;
    for (int i = 0; i < self->work->output_count; i++) {
        bench_block block = block_of(&self->work->outputs[i], self->outputs[i], self->work->rank);
        if (is_replica(&block, self->outputs[i], self->work->rank)) continue;
        bench_ok(tsr_shared_read(tsr_tensor_local(self->outputs[i]), TSR_HOST, (const void **)&block.data));
        bench_add_checksum(&block, part);
    }
}

static double bytes_of(const bench_array *arrays, int count)
{
    double total = 0;
    for (int i = 0; i < count; i++) {
        double bytes = (double)tsr_dtype_size(arrays[i].dtype);
        for (int axis = 0; axis < arrays[i].ndim; axis++) bytes *= (double)arrays[i].shape[axis];
        total += bytes;
    }
    return total;
}

static void note_memory(void *state, char *text, size_t size)
{
    const bench_work *work = ((contestant *)state)->work;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double resident = 1024.0 * (double)usage.ru_maxrss;
    MPI_Allreduce(MPI_IN_PLACE, &resident, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    snprintf(text, size, "resident memory is %.3f of the inputs and outputs",
             resident / (bytes_of(work->inputs, work->input_count) + bytes_of(work->outputs, work->output_count)));
}

bench_side bench_tessera(const bench_work *work)
{
    contestant *self = calloc(1, sizeof *self);
    if (!self || !work->program) bench_fail("there is no --program, or no memory");
    self->work = work;
    const tsr_status status = tsr_context_create(
        MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .device = work->device, .threads = work->threads), &self->ctx);
    if (status == TSR_ERR_DEVICE) {
        MPI_Finalize();
        exit(BENCH_SKIPPED);
    }
    bench_ok(status);
    bench_ok(tsr_plan_create(self->ctx, work->program, &self->plan));
    for (int i = 0; i < work->input_count; i++) {
        tsr_tensor *tensor = bind(self, &work->inputs[i]);
        bench_block block = block_of(&work->inputs[i], tensor, work->rank);
        bench_ok(tsr_shared_write(tsr_tensor_local(tensor), TSR_HOST, &block.data));
        bench_fill(&block, i);
        tsr_tensor_release(tensor);
    }
    for (int i = 0; i < work->output_count; i++) self->outputs[i] = bind(self, &work->outputs[i]);
    return (bench_side){.name = work->side,
                        .scale = work->scale,
                        .state = self,
                        .run = run,
                        .finish = finish,
                        .check = work->scale > 0 ? NULL : check,
                        .note = work->shows_memory ? note_memory : NULL};
}

tsr_context *bench_tessera_context(const bench_side *side)
{
    return ((contestant *)side->state)->ctx;
}

void bench_tessera_release(bench_side *side)
{
    contestant *self = side->state;
    tsr_plan_release(self->plan);
    for (int i = 0; i < self->work->output_count; i++) tsr_tensor_release(self->outputs[i]);
    tsr_context_release(self->ctx);
    free(self);
}
