#include "dist/api/operations/call.h"

#include "dist/api/plans/recording.h"
#include "dist/runtime/runtime.h"

static void record_call(void *argument)
{
    tsr_call *call = argument;
    call->record(call);
    if (call->ctx->runtime->recording) tsr_recording_end_operation(call->ctx->runtime->recording);
}

tsr_status tsr_call_run(const char *name, const tsr_tensor *out, int count, const tsr_tensor *const *operands,
                        void (*record)(tsr_call *call), const void *arguments)
{
    tsr_context *ctx = tsr_tensor_context(out);
    for (int i = 0; operands && i < count && !ctx; i++) ctx = tsr_tensor_context(operands[i]);
    if (!ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: every tensor is NULL", name);
    tsr_recording *recording = ctx->runtime->recording;
    tsr_call call = {ctx, recording ? &recording->graph : &ctx->runtime->direct, record, arguments};
    tsr_status status = recording ? TSR_OK : tsr_check_not_recording(ctx, "this call");
    if (status == TSR_OK) status = tsr_arena_try(&call.graph->arena, record_call, &call);
    return recording ? tsr_recording_fail(recording, tsr_error_name(status, name))
                     : tsr_runtime_run_direct(ctx, name, false, status);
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

const tsr_ref *tsr_call_target(tsr_call *call, const tsr_tensor *out)
{
    return tsr_call_ref(call, out, "the destination");
}

const tsr_ref *const *tsr_call_refs(tsr_call *call, int count, const tsr_tensor *const *tensors)
{
    if (count < 1) tsr_raise(&call->graph->arena, TSR_ERR_ARGUMENT, "got %d operands; pass at least one", count);
    tsr_call_require_pointer(call, tensors, "the list of operands");
    const tsr_ref **refs = TSR_NEW(&call->graph->arena, const tsr_ref *, count);
    for (int i = 0; i < count; i++) refs[i] = tsr_call_ref(call, tensors[i], tsr_label_of("operand %d", i).text);
    return refs;
}

const tsr_ref *tsr_call_number(tsr_call *call, tsr_dtype dtype, tsr_number number, const char *role)
{
    tsr_element element;
    const tsr_status status = tsr_number_fit(number, dtype, &element);
    if (status != TSR_OK) tsr_raise(&call->graph->arena, status, "%s: %s", role, tsr_error_message());
    return tsr_graph_scalar(call->graph, dtype, element, NULL);
}

void tsr_call_require_pointer(tsr_call *call, const void *pointer, const char *role)
{
    if (!pointer) tsr_raise(&call->graph->arena, TSR_ERR_ARGUMENT, "%s is NULL", role);
}
