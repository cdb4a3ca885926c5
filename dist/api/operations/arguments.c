#include "dist/api/operations/arguments.h"

#include <stdio.h>

const tsr_ref *tsr_call_target(tsr_call *call, const tsr_tensor *out)
{
    return tsr_call_ref(call, out, "the destination");
}

const tsr_ref *const *tsr_call_refs(tsr_call *call, int count, const tsr_tensor *const *tensors)
{
    if (count < 1) tsr_raise(&call->graph->arena, TSR_ERR_ARGUMENT, "got %d operands; pass at least one", count);
    tsr_call_require_pointer(call, tensors, "the list of operands");
    const tsr_ref **refs = TSR_NEW(&call->graph->arena, const tsr_ref *, count);
    for (int i = 0; i < count; i++) {
        char role[32];
        snprintf(role, sizeof role, "operand %d", i);
        refs[i] = tsr_call_ref(call, tensors[i], role);
    }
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

tsr_status tsr_call_run_list(const char *name, const tsr_tensor *out, int count, const tsr_tensor *const *operands,
                             void (*record)(tsr_call *call), const void *arguments)
{
    if (out || !operands || count < 1) return tsr_call_run(name, 1, &out, record, arguments);
    return tsr_call_run(name, count, operands, record, arguments);
}
