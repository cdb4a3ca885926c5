#include "dist/python/extension/tensors.h"

tsr_object py_tensor_share(py_context *context, const tsr_tensor *tensor)
{
    const tsr_stored stored = tsr_tensor_stored(tensor);
    context->tracer.tensors_overlap |= stored.overlaps;
    return tsr_trace_adopt(&context->tracer, &stored);
}

typedef struct taking {
    py_context *context;
    tsr_tensor *tensor;
    tsr_object array;
} taking;

static void take(void *argument)
{
    taking *job = argument;
    job->array = py_tensor_share(job->context, job->tensor);
}

tsr_object py_tensor_take(py_context *context, tsr_tensor *tensor)
{
    tsr_tracer *tracer = &context->tracer;
    taking job = {context, .tensor = tensor};
    const tsr_status status = tsr_arenas_try((tsr_arena *[]){&tracer->scratch, &tracer->graph.arena, NULL}, take, &job);
    tsr_tensor_release(tensor);
    tsr_require(tracer, status);
    job.array.buffer->external = job.array.buffer->store->exposed = false;
    return job.array;
}

tsr_tensor **py_tensors_of(py_context *context, int count, const tsr_object *arrays)
{
    tsr_tracer *tracer = &context->tracer;
    tsr_object *all = TSR_NEW(&tracer->scratch, tsr_object, count);
    const tsr_held held = {count, all, tracer->held};
    tracer->held = &held;
    for (int i = 0; i < count; i++) {
        all[i] = tsr_to_tensor(tracer, &arrays[i]);
        tsr_sharing_refresh(tracer, all[i].buffer);
    }
    tsr_trace_flush(tracer);
    tracer->held = held.next;
    tsr_tensor **tensors = TSR_NEW(&tracer->scratch, tsr_tensor *, count);
    for (int i = 0; i < count; i++) {
        const tsr_tensor tensor = {context->ctx, all[i].buffer->store, all[i].dtype, .view = *all[i].view};
        tensors[i] = tsr_arena_copy(&tracer->scratch, &tensor, sizeof tensor);
    }
    return tensors;
}
