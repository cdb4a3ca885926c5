#include <tessera/rearrange.h>

#include "dist/api/operations/call.h"
#include "src/graph/compose/rearrange.h"

typedef struct movement {
    enum { RESHAPE, ROLL, CONCATENATE, STACK, PAD } kind;
    const tsr_tensor *out;
    int count;
    const tsr_tensor *const *operands;
    int axis;
    const tsr_axes *axes;
    const int64_t *shifts, *before, *after;
    tsr_number value;
} movement;

static const tsr_ref *result_of(tsr_call *call, const movement *m)
{
    tsr_graph *graph = call->graph;
    const tsr_ref *const *operands = tsr_call_refs(call, m->count, m->operands), *a = operands[0];
    switch (m->kind) {
    case RESHAPE: return tsr_compose_reshape(graph, a, m->out->view.shape.ndim, m->out->view.shape.extent);
    case CONCATENATE: return tsr_compose_concatenate(graph, m->count, operands, m->axis);
    case STACK: return tsr_compose_stack(graph, m->count, operands, m->axis);
    case ROLL:
        tsr_call_require_pointer(call, m->shifts, "the list of shifts");
        return tsr_compose_roll(graph, a, m->axes->count ? m->axes : NULL, m->shifts);
    default:
        if (a->view.shape.ndim > 0) {
            tsr_call_require_pointer(call, m->before, "the list of widths before");
            tsr_call_require_pointer(call, m->after, "the list of widths after");
        }
        return tsr_compose_pad(graph, a, m->before, m->after, tsr_call_number(call, a->dtype, m->value, "the value"));
    }
}

static void record(tsr_call *call)
{
    const movement *m = call->arguments;
    const tsr_ref *target = tsr_call_target(call, m->out);
    tsr_compose_assign(call->graph, target, result_of(call, m));
}

static tsr_status run(const char *name, movement m)
{
    return tsr_call_run(name, m.out, m.count, m.operands, record, &m);
}

tsr_status tsr_reshape(tsr_tensor *out, const tsr_tensor *a)
{
    return run(__func__, (movement){RESHAPE, out, .count = 1, .operands = &a});
}

tsr_status tsr_roll(tsr_tensor *out, const tsr_tensor *a, tsr_axes axes, const int64_t *shifts)
{
    return run(__func__, (movement){ROLL, out, 1, &a, .axes = &axes, .shifts = shifts});
}

tsr_status tsr_concatenate(tsr_tensor *out, int count, const tsr_tensor *const *parts, int axis)
{
    return run(__func__, (movement){CONCATENATE, out, count, parts, .axis = axis});
}

tsr_status tsr_stack(tsr_tensor *out, int count, const tsr_tensor *const *parts, int axis)
{
    return run(__func__, (movement){STACK, out, count, parts, .axis = axis});
}

tsr_status tsr_pad(tsr_tensor *out, const tsr_tensor *a, const int64_t *before, const int64_t *after, tsr_number value)
{
    return run(__func__, (movement){PAD, out, 1, &a, .before = before, .after = after, .value = value});
}
