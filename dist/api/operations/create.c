#include <math.h>
#include <tessera/create.h>

#include "dist/api/operations/call.h"
#include "src/graph/compose/create.h"

typedef struct formula {
    enum { FILL, ARANGE, LINSPACE, EYE, UNIFORM } kind;
    const tsr_tensor *out;
    tsr_number first, second;
    bool endpoint;
    int64_t offset;
    uint64_t seed;
} formula;

static void require_ndim(tsr_call *call, const tsr_shape *shape, int ndim)
{
    if (shape->ndim != ndim)
        tsr_raise(&call->graph->arena, TSR_ERR_SHAPE, "the destination has shape %s, but must be %d-d",
                  tsr_shape_text(shape).text, ndim);
}

static const tsr_ref *arange(tsr_call *call, const formula *f, tsr_dtype dtype, const tsr_shape *shape)
{
    const bool counts_down =
        !(tsr_dtype_kind(dtype) & TSR_KINDS_INEXACT) && tsr_number_as(TSR_FLOAT64, f->second).real < 0;
    tsr_call_number(call, dtype, f->first, "the start");
    tsr_call_number(call, counts_down ? TSR_INT64 : dtype, f->second, "the step");
    return tsr_compose_arange(call->graph, dtype, shape, f->first, f->second);
}

static const tsr_ref *linspace(tsr_call *call, const formula *f, tsr_dtype dtype, const tsr_shape *shape)
{
    require_ndim(call, shape, 1);
    const bool is_large = fabs(tsr_number_as(TSR_FLOAT64, f->first).real) >= 0x1p53 ||
                          fabs(tsr_number_as(TSR_FLOAT64, f->second).real) >= 0x1p53;
    const bool in_integers = is_large && tsr_dtype_kind(dtype) & TSR_KINDS_INTEGER;
    const bool is_complex = f->first.kind == TSR_NUMBER_COMPLEX || f->second.kind == TSR_NUMBER_COMPLEX;
    const tsr_dtype working = is_complex && tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX ? TSR_COMPLEX128 : TSR_FLOAT64;
    tsr_call_number(call, in_integers ? dtype : working, f->first, "the start");
    tsr_call_number(call, in_integers ? dtype : working, f->second, "the stop");
    const int64_t count = shape->extent[0];
    if (in_integers) return tsr_compose_integer_linspace(call->graph, dtype, count, f->first, f->second, f->endpoint);
    return tsr_compose_linspace(call->graph, dtype, working, count, f->first, f->second, f->endpoint);
}

static const tsr_ref *values_of(tsr_call *call, const formula *f, tsr_dtype dtype, const tsr_shape *shape)
{
    switch (f->kind) {
    case FILL: return tsr_compose_broadcast(call->graph, tsr_call_number(call, dtype, f->first, "the value"), shape);
    case ARANGE: return arange(call, f, dtype, shape);
    case LINSPACE: return linspace(call, f, dtype, shape);
    case EYE:
        require_ndim(call, shape, 2);
        return tsr_compose_eye(call->graph, dtype, shape->extent[0], shape->extent[1], f->offset);
    default: return tsr_compose_random(call->graph, TSR_OP_RANDOM, shape, f->seed);
    }
}

static void record(tsr_call *call)
{
    const formula *f = call->arguments;
    const tsr_ref *target = tsr_call_target(call, f->out);
    tsr_compose_assign(call->graph, target, values_of(call, f, target->dtype, &target->view.shape));
}

static tsr_status run(const char *name, formula f)
{
    return tsr_call_run(name, f.out, 0, NULL, record, &f);
}

tsr_status tsr_fill(tsr_tensor *out, tsr_number value)
{
    return run(__func__, (formula){FILL, out, .first = value});
}

tsr_status tsr_arange(tsr_tensor *out, tsr_number start, tsr_number step)
{
    return run(__func__, (formula){ARANGE, out, .first = start, .second = step});
}

tsr_status tsr_linspace(tsr_tensor *out, tsr_number start, tsr_number stop, int endpoint)
{
    return run(__func__, (formula){LINSPACE, out, .first = start, .second = stop, .endpoint = endpoint});
}

tsr_status tsr_eye(tsr_tensor *out, int64_t offset)
{
    return run(__func__, (formula){EYE, out, .offset = offset});
}

tsr_status tsr_random(tsr_tensor *out, uint64_t seed)
{
    return run(__func__, (formula){UNIFORM, out, .seed = seed});
}
