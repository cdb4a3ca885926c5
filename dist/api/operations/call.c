#include "dist/api/operations/call.h"

#include "dist/api/plans/recording.h"
#include "dist/runtime/runtime.h"

typedef struct operation {
    tsr_context *ctx;
    void (*record)(tsr_call *call);
    const void *arguments;
} operation;

static void record_operation(tsr_graph *graph, const void *argument)
{
    const operation *op = argument;
    op->record(&(tsr_call){op->ctx, graph, op->arguments});
}

tsr_status tsr_call_run(const char *name, int count, const tsr_tensor *const *tensors, void (*record)(tsr_call *call),
                        const void *arguments)
{
    operation op = {NULL, record, arguments};
    for (int i = 0; i < count && !op.ctx; i++) op.ctx = tsr_tensor_context(tensors[i]);
    if (!op.ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: every tensor is NULL", name);
    tsr_recording *recording = op.ctx->runtime->recording;
    return recording ? tsr_recording_add(recording, name, record_operation, &op)
                     : tsr_runtime_run_direct(op.ctx, name, false, tsr_check_not_recording(op.ctx, "this call"),
                                              record_operation, &op);
}

const tsr_ref *tsr_call_ref(tsr_call *call, const tsr_tensor *tensor, const char *role)
{
    tsr_arena *arena = &call->graph->arena;
    if (!tensor) tsr_raise(arena, TSR_ERR_ARGUMENT, "%s is NULL", role);
    if (tensor->ctx != call->ctx) tsr_raise(arena, TSR_ERR_ARGUMENT, "%s belongs to another context", role);
    tsr_recording *recording = call->ctx->runtime->recording;
    if (recording) return tsr_recording_ref(recording, tensor);
    if (tsr_tensor_check_stored(tensor) != TSR_OK) tsr_raise(arena, TSR_ERR_STATE, "%s: %s", role, tsr_error_message());
    return tsr_tensor_ref(tensor, call->graph);
}
