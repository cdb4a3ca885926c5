/* The contractions. */
#include "src/array/function.h"
#include "src/graph/compose/contract.h"

/* References in the operands' common dtype, or in `wanted` if that is given. Python numbers count as arrays here. */
static const tsr_ref **promote_all(tsr_tracer *tracer, int count, const tsr_object *given, const tsr_object *wanted)
{
    tsr_object *operands = TSR_NEW(&tracer->scratch, tsr_object, count);
    const tsr_ref **refs = TSR_NEW(&tracer->scratch, const tsr_ref *, count);
    for (int i = 0; i < count; i++) operands[i] = tsr_to_tensor(tracer, &given[i]);
    const tsr_dtype dtype = tsr_to_dtype(tracer, wanted, tsr_result_type(count, operands));
    for (int i = 0; i < count; i++) {
        if (tsr_promote(operands[i].dtype, dtype) != dtype)
            tsr_refuse(tracer, TSR_ERR_DTYPE, "cannot safely cast the dtype %s to %s; convert with astype first",
                       tsr_dtype_name(operands[i].dtype), tsr_dtype_name(dtype));
        refs[i] = tsr_to_ref(tracer, &operands[i], dtype, NULL);
    }
    return refs;
}

static const tsr_ref **promote_first_two(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return promote_all(tracer, 2, (tsr_object[]){*arguments->at[0], *arguments->at[1]}, NULL);
}

/* A stack of matrices, with `core_ndim` axes of extent 1 in place of its last two. Anything else has no order. */
static tsr_object batch_of(tsr_tracer *tracer, const tsr_object *operand, int core_ndim)
{
    const int batch_ndim = tsr_object_shape(operand)->ndim - 2;
    if (batch_ndim < 1) return TSR_NONE;
    tsr_view view = *operand->view;
    for (int i = 0; i < 2; i++) tsr_view_select(&view, batch_ndim, 0);
    for (int i = 0; i < core_ndim; i++) tsr_view_insert(&view, batch_ndim, 1);
    return tsr_trace_view(tracer, operand, &view);
}

/* NumPy orders the axes before the last two as they lie in the operands. */
tsr_object tsr_matrix_product(tsr_tracer *tracer, const tsr_object *a, const tsr_object *b, const tsr_object *dtype)
{
    const tsr_ref **both = promote_all(tracer, 2, (tsr_object[]){*a, *b}, dtype);
    const tsr_object product =
        tsr_trace_scalar_result(tracer, tsr_compose_matmul(&tracer->graph, both[0], both[1], NULL));
    const int core_ndim = (both[0]->view.shape.ndim > 1) + (both[1]->view.shape.ndim > 1);
    const tsr_object batches[] = {batch_of(tracer, a, core_ndim), batch_of(tracer, b, core_ndim)};
    return tsr_strides_walked(product, product.view->shape.ndim, 2, batches);
}

static tsr_object call_matmul(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return tsr_matrix_product(tracer, arguments->at[0], arguments->at[1], arguments->at[3]);
}

static tsr_object call_vdot(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_ref **both = promote_first_two(tracer, arguments);
    return tsr_trace_scalar_result(tracer, tsr_compose_vdot(&tracer->graph, both[0], both[1], NULL));
}

static const tsr_object *two_items(tsr_tracer *tracer, const tsr_object *object, const char *form)
{
    if (!tsr_is_sequence(object) || object->count != 2)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "write the axes as %s", form);
    return object->items;
}

static tsr_object contract_pair(tsr_tracer *tracer, const tsr_ref **both, const tsr_dot_axes *axes)
{
    return tsr_trace_result(tracer, tsr_compose_dot_general(&tracer->graph, both[0], both[1], axes, NULL));
}

static tsr_object call_tensordot(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[2];
    tsr_dot_axes axes = {0};
    if (given && tsr_is_sequence(given)) {
        const tsr_object *sides = two_items(tracer, given, "a count, or as (a_axes, b_axes)");
        axes.a_contracted = tsr_to_axes(tracer, &sides[0]);
        axes.b_contracted = tsr_to_axes(tracer, &sides[1]);
    } else {
        const int count = given ? tsr_to_axis(tracer, given) : 2;
        if (count < 0 || count > TSR_MAX_NDIM) tsr_refuse(tracer, TSR_ERR_SHAPE, "cannot contract %d axes", count);
        axes.a_contracted.count = axes.b_contracted.count = count;
        for (int i = 0; i < count; i++) {
            axes.a_contracted.axis[i] = i - count;
            axes.b_contracted.axis[i] = i;
        }
    }
    return contract_pair(tracer, promote_first_two(tracer, arguments), &axes);
}

/* The last axis of `a` with the last but one of `b`, or its only one. With a 0-d operand it multiplies. */
static tsr_object call_dot(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_ref **both = promote_first_two(tracer, arguments);
    const int b_ndim = both[1]->view.shape.ndim;
    tsr_dot_axes axes = {0};
    if (both[0]->view.shape.ndim > 0 && b_ndim > 0) {
        axes.a_contracted = TSR_AXES(-1);
        axes.b_contracted = TSR_AXES(b_ndim > 1 ? -2 : 0);
    }
    tsr_object result = contract_pair(tracer, both, &axes);
    result.scalar = result.view->shape.ndim == 0;
    /* NumPy scales a matrix with BLAS if it can, into a row-major array. */
    const bool suits_blas =
        result.view->shape.ndim <= 2 && tsr_is_kind(result.dtype, TSR_KINDS_INEXACT) && result.dtype != TSR_FLOAT16;
    if (axes.a_contracted.count > 0 || suits_blas) return result;
    return tsr_strides_elementwise(result, 2, (tsr_object[]){*arguments->at[0], *arguments->at[1]});
}

static tsr_object call_dot_general(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    static const char form[] = "((a_contracted, b_contracted), (a_batch, b_batch))";
    const tsr_object *groups = two_items(tracer, arguments->at[2], form);
    const tsr_object *contracted = two_items(tracer, &groups[0], form);
    const tsr_object *batch = two_items(tracer, &groups[1], form);
    tsr_dot_axes axes;
    axes.a_contracted = tsr_to_axes(tracer, &contracted[0]);
    axes.b_contracted = tsr_to_axes(tracer, &contracted[1]);
    axes.a_batch = tsr_to_axes(tracer, &batch[0]);
    axes.b_batch = tsr_to_axes(tracer, &batch[1]);
    return contract_pair(tracer, promote_first_two(tracer, arguments), &axes);
}

/* Spread tensors over all the indices of an einsum, and return what tsr_compose_einsum_spread() does. */
static int spread_operands(tsr_tracer *tracer, const char *subscripts, int count, tsr_object *operands)
{
    tsr_view *views = TSR_NEW(&tracer->scratch, tsr_view, count);
    const tsr_ref **shapes = TSR_NEW(&tracer->scratch, const tsr_ref *, count);
    for (int i = 0; i < count; i++) {
        views[i] = *operands[i].view;
        operands[i].view = &views[i];
        shapes[i] = tsr_arena_copy(&tracer->scratch, &(tsr_ref){.view = views[i]}, sizeof(tsr_ref));
    }
    return tsr_compose_einsum_spread(&tracer->graph, subscripts, count, shapes, views);
}

/* The bits of the axes along which a view moves. */
static uint32_t moving_axes(const tsr_view *view)
{
    uint32_t axes = 0;
    for (int j = 0; j < view->stored_ndim; j++)
        if (view->axis[j] >= 0) axes |= 1U << view->axis[j];
    return axes;
}

/* Append the `wanted` axes that a view moves along, in the order of its stored axes. */
static void append_axes(tsr_axes *axes, const tsr_view *view, uint32_t wanted)
{
    for (int j = 0; j < view->stored_ndim; j++) {
        const uint32_t bit = view->axis[j] < 0 ? 0 : 1U << view->axis[j];
        if (wanted & bit) axes->axis[axes->count++] = view->axis[j];
        wanted &= ~bit;
    }
}

/* With `optimize`, NumPy 2.4 contracts a pair by a matmul of the second operand with the first, and transposes that.
 * Give the order of the result's `ndim` axes. It has none if no index is contracted. */
static tsr_axes order_by_matmul(tsr_tracer *tracer, const char *subscripts, const tsr_ref **both, int ndim)
{
    tsr_view terms[] = {tsr_view_whole(&both[0]->view.shape), tsr_view_whole(&both[1]->view.shape)};
    tsr_compose_einsum_spread(&tracer->graph, subscripts, 2, both, terms);
    const uint32_t shared = moving_axes(&terms[0]) & moving_axes(&terms[1]), kept = (1U << ndim) - 1;
    tsr_axes order = {0};
    if (!(shared & ~kept)) return order;
    append_axes(&order, &terms[1], kept & shared);
    append_axes(&order, &terms[1], kept & ~shared);
    append_axes(&order, &terms[0], kept & ~shared);
    return order;
}

static tsr_object without_last_axes(tsr_tracer *tracer, const tsr_object *tensor, int count)
{
    tsr_view view = *tensor->view;
    for (int i = 0; i < count; i++) tsr_view_select(&view, view.shape.ndim - 1, 0);
    return tsr_trace_view(tracer, tensor, &view);
}

/* `optimize` changes only NumPy's strides: the order of pairs is always chosen by cost. */
static tsr_object call_einsum(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *subscripts = arguments->at[0], *optimize = tsr_argument(arguments, "optimize");
    const int count = arguments->at[1]->count;
    if (subscripts->kind != TSR_OBJECT_STRING || count == 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "expected a string of subscripts, such as 'ij,jk->ik', and then operands");
    tsr_to_dtype(tracer, arguments->at[2], TSR_FLOAT64); /* The call only checks the argument. */
    tsr_object *operands = TSR_NEW(&tracer->scratch, tsr_object, count);
    for (int i = 0; i < count; i++) operands[i] = tsr_to_tensor(tracer, &arguments->at[1]->items[i]);
    tsr_object *spread = tsr_arena_copy(&tracer->scratch, operands, (size_t)count * sizeof *operands);
    const int summed = spread_operands(tracer, subscripts->text, count, spread);
    /* As in NumPy, an einsum of one operand that sums over nothing is a view, whatever dtype it asks for. */
    if (count == 1 && summed == 0)
        return spread->view->shape.ndim > 0 ? *spread : tsr_trace_scalar_result(tracer, tsr_trace_read(tracer, spread));
    const tsr_ref **refs = promote_all(tracer, count, operands, arguments->at[2]);
    const tsr_object result =
        tsr_trace_scalar_result(tracer, tsr_compose_einsum(&tracer->graph, subscripts->text, count, refs, NULL));
    const bool is_optimized = optimize && (optimize->kind != TSR_OBJECT_NUMBER || tsr_to_truth(tracer, optimize));
    if (summed < 0) return result;
    if (is_optimized && count == 2) {
        const tsr_axes order = order_by_matmul(tracer, subscripts->text, refs, result.view->shape.ndim);
        if (order.count > 1) return tsr_strides_ordered(result, &order);
        /* Otherwise NumPy sums each operand by itself, and multiplies the two. */
        for (int i = 0; i < count; i++) spread[i] = without_last_axes(tracer, &spread[i], summed);
    }
    return tsr_strides_walked(result, spread->view->shape.ndim, count, spread);
}

const tsr_function tsr_contraction_functions[] = {
    {"matmul", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_matmul, 0, 2, {"x1", "x2", "out", "dtype"}},
    {"dot", TSR_FORM_BOTH, TSR_SENDS_PANELS, call_dot, 0, 2, {"a", "b", "out"}},
    {"vdot", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_vdot, 0, 2, {"a", "b"}},
    {"tensordot", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_tensordot, 0, 2, {"a", "b", "axes"}},
    {"dot_general", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_dot_general, 0, 3, {"a", "b", "axes"}},
    {"einsum", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_einsum, 0, 1, {"subscripts", "*", "dtype", "optimize", "out"}},
    {0},
};
