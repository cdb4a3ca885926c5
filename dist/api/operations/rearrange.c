#include <tessera/rearrange.h>

#include "dist/api/operations/call.h"
#include "src/graph/compose/rearrange.h"

typedef struct movement movement;
struct movement {
    const tsr_ref *(*result)(tsr_call *call, const movement *m, const tsr_ref *const *operands);
    const tsr_tensor *out;
    int count;
    const tsr_tensor *const *operands;
    int axis;
    const tsr_axes *axes;
    const int64_t *shifts, *before, *after;
    tsr_number value;
};

static void record(tsr_call *call)
{
    const movement *m = call->arguments;
    const tsr_ref *target = tsr_call_target(call, m->out);
    tsr_compose_assign(call->graph, target, m->result(call, m, tsr_call_refs(call, m->count, m->operands)));
}

static tsr_status run(const char *name, movement m)
{
    return tsr_call_run(name, m.out, m.count, m.operands, record, &m);
}

static const tsr_ref *reshape(tsr_call *call, const movement *m, const tsr_ref *const *operands)
{
    return tsr_compose_reshape(call->graph, operands[0], m->out->view.shape.ndim, m->out->view.shape.extent);
}

tsr_status tsr_reshape(tsr_tensor *out, const tsr_tensor *a)
{
    return run(__func__, (movement){reshape, out, .count = 1, .operands = &a});
}

static const tsr_ref *roll(tsr_call *call, const movement *m, const tsr_ref *const *operands)
{
    tsr_call_require_pointer(call, m->shifts, "the list of shifts");
    return tsr_compose_roll(call->graph, operands[0], m->axes->count ? m->axes : NULL, m->shifts);
}

tsr_status tsr_roll(tsr_tensor *out, const tsr_tensor *a, tsr_axes axes, const int64_t *shifts)
{
    return run(__func__, (movement){roll, out, 1, &a, .axes = &axes, .shifts = shifts});
}

static const tsr_ref *concatenate(tsr_call *call, const movement *m, const tsr_ref *const *operands)
{
    return tsr_compose_concatenate(call->graph, m->count, operands, m->axis);
}

tsr_status tsr_concatenate(tsr_tensor *out, int count, const tsr_tensor *const *parts, int axis)
{
    return run(__func__, (movement){concatenate, out, count, parts, .axis = axis});
}

static const tsr_ref *stack(tsr_call *call, const movement *m, const tsr_ref *const *operands)
{
    return tsr_compose_stack(call->graph, m->count, operands, m->axis);
}

tsr_status tsr_stack(tsr_tensor *out, int count, const tsr_tensor *const *parts, int axis)
{
    return run(__func__, (movement){stack, out, count, parts, .axis = axis});
}

static const tsr_ref *pad(tsr_call *call, const movement *m, const tsr_ref *const *operands)
{
    const tsr_ref *a = operands[0];
    if (a->view.shape.ndim > 0) {
        tsr_call_require_pointer(call, m->before, "the list of widths before");
        tsr_call_require_pointer(call, m->after, "the list of widths after");
    }
    return tsr_compose_pad(call->graph, a, m->before, m->after, tsr_call_number(call, a->dtype, m->value, "the value"));
}

tsr_status tsr_pad(tsr_tensor *out, const tsr_tensor *a, const int64_t *before, const int64_t *after, tsr_number value)
{
    return run(__func__, (movement){pad, out, 1, &a, .before = before, .after = after, .value = value});
}
