/* The contractions. */
#include "src/array/einsum_order.h"
#include "src/array/function.h"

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

tsr_object tsr_matrix_product(tsr_tracer *tracer, const tsr_object *a, const tsr_object *b, const tsr_object *dtype)
{
    const tsr_ref **both = promote_all(tracer, 2, (tsr_object[]){*a, *b}, dtype);
    const tsr_object product =
        tsr_trace_scalar_result(tracer, tsr_compose_matmul(&tracer->graph, both[0], both[1], NULL));
    return tsr_strides_batched(
        product, 2, TSR_OBJECTS(tsr_strides_model_of_sequence(tracer, a), tsr_strides_model_of_sequence(tracer, b)));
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

/* As in NumPy, an einsum of one operand that sums over nothing is a view, whatever dtype it asks for. */
static tsr_object rearranged(tsr_tracer *tracer, const tsr_network *network, const tsr_object *operand)
{
    tsr_shape shape = {.ndim = network->output.count};
    int axis_of[TSR_MAX_LABELS], to[TSR_MAX_NDIM];
    for (int i = 0; i < shape.ndim; i++) {
        axis_of[network->output.at[i]] = i;
        shape.extent[i] = network->extent[network->output.at[i]];
    }
    for (int i = 0; i < network->labels->count; i++) to[i] = axis_of[network->labels->at[i]];
    tsr_view view = *operand->view;
    tsr_view_rearrange(&view, &shape, to);
    const tsr_object result = tsr_trace_view(tracer, operand, &view);
    return shape.ndim > 0 ? result : tsr_trace_scalar_result(tracer, tsr_trace_read(tracer, &result));
}

/* `optimize` changes only NumPy's strides: the order of pairs is always chosen by cost. */
static tsr_object call_einsum(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *subscripts = arguments->at[0];
    const int count = arguments->at[1]->count;
    if (subscripts->kind != TSR_OBJECT_STRING || count == 0)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "expected a string of subscripts, such as 'ij,jk->ik', and then operands");
    tsr_to_dtype(tracer, arguments->at[2], TSR_FLOAT64); /* The call only checks the argument. */
    tsr_einsum_path path = tsr_to_einsum_path(tracer, tsr_argument(arguments, "optimize"), count);
    tsr_object *operands = TSR_NEW(&tracer->scratch, tsr_object, count);
    const tsr_ref **shapes = TSR_NEW(&tracer->scratch, const tsr_ref *, count);
    for (int i = 0; i < count; i++) {
        operands[i] = tsr_to_tensor(tracer, &arguments->at[1]->items[i]);
        shapes[i] = tsr_arena_copy(&tracer->scratch, &(tsr_ref){.view = *operands[i].view}, sizeof(tsr_ref));
    }
    tsr_einsum einsum = tsr_einsum_read(&tracer->graph, subscripts->text, count, shapes);
    tsr_network *network = &einsum.network;
    if (count == 1 && einsum.label_count == network->output.count) return rearranged(tracer, network, operands);
    network->operands = promote_all(tracer, count, operands, arguments->at[2]);
    const tsr_object result = tsr_trace_scalar_result(tracer, tsr_network_contract(&tracer->graph, network, NULL));
    return tsr_strides_contracted(tracer, result, &einsum, operands, &path);
}

const tsr_function tsr_contraction_functions[] = {
    {"matmul", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_matmul, 0, 2, {"x1", "x2", "out", "dtype"}},
    {"dot", TSR_FORM_BOTH, TSR_SENDS_PANELS, call_dot, 0, 2, {"a", "b", "out"}},
    {"vdot", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_vdot, 0, 2, {"a", "b"}},
    {"tensordot", TSR_FORM_FUNCTION | TSR_FORM_WRAPS, TSR_SENDS_PANELS, call_tensordot, 0, 2, {"a", "b", "axes"}},
    {"dot_general", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_dot_general, 0, 3, {"a", "b", "axes"}},
    {"einsum", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_einsum, 0, 1, {"subscripts", "*", "dtype", "optimize", "out"}},
    {0},
};
