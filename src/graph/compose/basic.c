#include "src/graph/compose/basic.h"

void tsr_compose_require(tsr_graph *graph, tsr_status status)
{
    if (status != TSR_OK) tsr_reraise(&graph->arena, status);
}

const tsr_ref *tsr_compose_number(tsr_graph *graph, tsr_dtype dtype, tsr_number number, const tsr_shape *shape)
{
    return tsr_graph_scalar(graph, dtype, tsr_number_cast(number, dtype), shape);
}

const tsr_ref *tsr_compose_convert(tsr_graph *graph, tsr_dtype dtype, const tsr_ref *a)
{
    return a->dtype == dtype ? a : tsr_graph_cast(graph, dtype, a);
}

tsr_dtype tsr_compose_wide_dtype(tsr_dtype dtype)
{
    return dtype == TSR_FLOAT16 ? TSR_FLOAT32 : dtype;
}

const tsr_ref *tsr_compose_widen(tsr_graph *graph, tsr_dtype dtype, const tsr_ref *a)
{
    return tsr_compose_convert(graph, tsr_compose_wide_dtype(dtype), tsr_compose_convert(graph, dtype, a));
}

const tsr_ref *tsr_compose_broadcast(tsr_graph *graph, const tsr_ref *a, const tsr_shape *shape)
{
    if (tsr_shape_equal(&a->view.shape, shape)) return a;
    tsr_ref *spread = tsr_graph_ref(graph, a);
    tsr_compose_require(graph, tsr_compose_broadcast_to(&spread->view, shape));
    return spread;
}

const tsr_ref *tsr_compose_with_number(tsr_graph *graph, tsr_op op, const tsr_ref *a, tsr_number number)
{
    return tsr_graph_map(graph, op, NULL, a, tsr_compose_number(graph, a->dtype, number, &a->view.shape), NULL);
}

void tsr_compose_check_target(tsr_graph *graph, const tsr_ref *target, tsr_dtype dtype, const tsr_shape *shape)
{
    if (!tsr_shape_equal(&target->view.shape, shape))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "shape mismatch: the destination has shape %s, but the result has %s",
                  tsr_shape_text(&target->view.shape).text, tsr_shape_text(shape).text);
    if (target->dtype != dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "the destination is %s, but the result is %s; convert with astype",
                  tsr_dtype_name(target->dtype), tsr_dtype_name(dtype));
}

void tsr_compose_assign(tsr_graph *graph, const tsr_ref *target, const tsr_ref *a)
{
    tsr_compose_check_target(graph, target, a->dtype, &a->view.shape);
    tsr_graph_map(graph, TSR_OP_CAST, target, a, NULL, NULL);
}

const tsr_ref *tsr_compose_clip(tsr_graph *graph, const tsr_ref *a, const tsr_ref *low, const tsr_ref *high)
{
    if (!low && !high) return tsr_graph_cast(graph, a->dtype, a);
    if (low) a = tsr_graph_map(graph, TSR_OP_MAXIMUM, NULL, a, low, NULL);
    if (high) a = tsr_graph_map(graph, TSR_OP_MINIMUM, NULL, a, high, NULL);
    return a;
}
