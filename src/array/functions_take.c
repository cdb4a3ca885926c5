/* The functions that read and write through index arrays, and those that make such arrays. */
#include "src/array/indexing.h"

typedef enum mode { RAISE, WRAP, CLIP } mode;

static mode to_mode(tsr_tracer *tracer, const tsr_object *object)
{
    return (mode)tsr_word_among(tracer, object, "the mode", TSR_WORDS("raise", "wrap", "clip"));
}

/* Indices as int64, brought within `extent` unless the mode is to raise. Bools count as 0 and 1. */
static tsr_object indices_within(tsr_tracer *tracer, const tsr_object *given, int64_t extent, mode how)
{
    const tsr_object indices = tsr_converted(tracer, tsr_to_indices(tracer, given), TSR_INT64);
    if (how == RAISE || extent == 0) return indices;
    if (how == WRAP) return TSR_CALL(tracer, "remainder", indices, tsr_object_int(extent));
    return TSR_CALL(tracer, "clip", indices, tsr_object_int(0), tsr_object_int(extent - 1));
}

/* The same, where a negative index does not count from the end. */
static tsr_object positions_within(tsr_tracer *tracer, const tsr_object *given, int64_t extent, mode how, int axis)
{
    const tsr_object indices = indices_within(tracer, given, extent, how);
    if (how == RAISE || extent == 0)
        tsr_compose_check_range(&tracer->graph, tsr_trace_read(tracer, &indices), extent, axis);
    return indices;
}

/* The selection of indices along an axis, or with NULL for `axis`, of row-major positions. */
static tsr_selection select_along(tsr_tracer *tracer, const tsr_object *given, const tsr_object *indices,
                                  const tsr_object *axis, mode how)
{
    tsr_object tensor = tsr_trace_keep(tracer, tsr_to_tensor(tracer, given));
    tsr_view view = *tensor.view;
    if (view.shape.ndim == 0) tsr_view_insert(&view, 0, 1);
    tsr_index_array *index = TSR_NEW(&tracer->scratch, tsr_index_array, 1);
    index->axis = index->named_axis = tsr_axis_or(tracer, axis, view.shape.ndim, 0);
    index->axes = axis ? 1 : view.shape.ndim;
    index->array =
        indices_within(tracer, indices, axis ? view.shape.extent[index->axis] : tsr_shape_count(&view.shape), how);
    return (tsr_selection){tsr_trace_view(tracer, &tensor, &view), .array_count = 1, .arrays = index};
}

static tsr_object call_take(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const mode how = to_mode(tracer, tsr_argument(arguments, "mode"));
    const tsr_selection selection =
        select_along(tracer, arguments->at[0], arguments->at[1], tsr_argument(arguments, "axis"), how);
    return tsr_strides_row_major(tsr_selection_get(tracer, &selection));
}

static void require_changeable(tsr_tracer *tracer, const tsr_object *object)
{
    if (object->kind != TSR_OBJECT_TENSOR || object->scalar)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "only a tensor can be changed, not %s", tsr_object_describe(object).text);
}

/* The values in row-major order, repeated or cut short to fill a shape. It is unset if there are none. */
static tsr_object cycle_values(tsr_tracer *tracer, const tsr_object *given, tsr_dtype dtype, const tsr_shape *shape)
{
    if (given->kind == TSR_OBJECT_NUMBER) return *given;
    const tsr_object values = tsr_trace_keep(
        tracer, tsr_is_sequence(given) ? tsr_tensor_of_nested(tracer, given, &dtype) : tsr_to_tensor(tracer, given));
    const int64_t count = tsr_shape_count(&values.view->shape);
    if (count == 0) return (tsr_object){.kind = TSR_OBJECT_UNSET};
    if (values.view->shape.ndim == 0 || tsr_shape_equal(&values.view->shape, shape)) return values;
    const tsr_object positions = tsr_trace_result(tracer, tsr_graph_index(&tracer->graph, shape));
    return TSR_CALL(tracer, "take", values, positions, TSR_KEYWORD("mode"), TSR_STRING("wrap"));
}

static tsr_object call_put(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *tensor = arguments->at[0];
    require_changeable(tracer, tensor);
    const tsr_selection selection =
        select_along(tracer, tensor, arguments->at[1], NULL, to_mode(tracer, arguments->at[3]));
    const tsr_object values =
        cycle_values(tracer, arguments->at[2], tensor->dtype, &selection.arrays->array.view->shape);
    if (values.kind != TSR_OBJECT_UNSET) tsr_selection_set(tracer, &selection, TSR_OP_CAST, &values);
    return TSR_NONE;
}

enum { PLACE, PUTMASK };

static tsr_object call_masked_put(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *tensor = arguments->at[0];
    require_changeable(tracer, tensor);
    const tsr_shape *shape = &tensor->view->shape;
    const tsr_object given = tsr_to_tensor(tracer, arguments->at[1]);
    if (tsr_shape_count(&given.view->shape) != tsr_shape_count(shape))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the mask has shape %s, but needs as many elements as %s",
                   tsr_shape_text(&given.view->shape).text, tsr_object_describe(tensor).text);
    if (arguments->variant == PLACE)
        return TSR_CALL(tracer, "put", *tensor, tsr_flat_nonzero(tracer, &given), *arguments->at[2]);
    const tsr_object mask =
        TSR_CALL(tracer, "reshape", given, tsr_sequence_of_integers(tracer, shape->ndim, shape->extent));
    const tsr_object values = cycle_values(tracer, arguments->at[2], tensor->dtype, shape);
    if (values.kind == TSR_OBJECT_UNSET) return TSR_NONE;
    const tsr_ref *chosen =
        tsr_graph_map(&tracer->graph, TSR_OP_WHERE, NULL, tsr_to_ref(tracer, &mask, TSR_BOOL, NULL),
                      tsr_to_ref(tracer, &values, tensor->dtype, shape), tsr_trace_read(tracer, tensor));
    tsr_trace_write(tracer, tensor, chosen);
    return TSR_NONE;
}

/* The variant is whether it writes. */
static tsr_object call_along_axis(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object tensor = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[0]));
    const tsr_object indices = tsr_to_indices(tracer, arguments->at[1]);
    const tsr_object *given_axis = arguments->at[arguments->variant ? 3 : 2];
    const bool is_flat = given_axis && given_axis->kind == TSR_OBJECT_NONE;
    const int ndim = is_flat ? 1 : tensor.view->shape.ndim;
    if (indices.dtype == TSR_BOOL) tsr_refuse(tracer, TSR_ERR_DTYPE, "the indices must be integers, not bool");
    if (indices.view->shape.ndim != ndim)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the indices have shape %s, but need %d axes",
                   tsr_shape_text(&indices.view->shape).text, ndim);
    if (is_flat && !arguments->variant) return TSR_CALL(tracer, "take", tensor, indices);
    if (is_flat) return TSR_CALL(tracer, "put", tensor, indices, *arguments->at[2]);
    const int axis = tsr_axis_or(tracer, given_axis, ndim, -1);
    tsr_object items[TSR_MAX_NDIM];
    for (int other = 0; other < ndim; other++) {
        items[other] = indices;
        if (other == axis) continue;
        const tsr_object all = tsr_counting(tracer, tsr_extent_of(tensor, other));
        items[other] = tsr_padded_with_axes(tracer, all, other, ndim - 1 - other);
    }
    const tsr_object index = tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, ndim, items);
    if (!arguments->variant) return tsr_index_get(tracer, &tensor, &index);
    tsr_index_set(tracer, &tensor, &index, arguments->at[2]);
    return TSR_NONE;
}

static tsr_object call_ix(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[0];
    if (given->count > TSR_MAX_NDIM) tsr_refuse(tracer, TSR_ERR_SHAPE, "it takes at most %d vectors", TSR_MAX_NDIM);
    tsr_object items[TSR_MAX_NDIM];
    for (int i = 0; i < given->count; i++) {
        const tsr_object *item = &given->items[i];
        const bool is_empty_list = tsr_is_sequence(item) && item->count == 0;
        tsr_object vector = tsr_trace_keep(tracer, (is_empty_list ? tsr_to_indices : tsr_to_tensor)(tracer, item));
        if (vector.view->shape.ndim != 1)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "each argument must have one axis, unlike %s",
                       tsr_object_describe(&vector).text);
        if (vector.dtype == TSR_BOOL) vector = tsr_flat_nonzero(tracer, &vector);
        items[i] = tsr_padded_with_axes(tracer, vector, i, given->count - 1 - i);
    }
    return tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, given->count, items);
}

/* It is a chain of where(), and so fuses. */
static tsr_object call_choose(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object given = tsr_sequence_of(tracer, arguments->at[1]);
    if (given.count == 0) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "there must be at least one choice");
    const mode how = to_mode(tracer, tsr_argument(arguments, "mode"));
    tsr_object *operands = TSR_NEW(&tracer->scratch, tsr_object, given.count + 1), *choices = operands + 1;
    operands[0] = positions_within(tracer, arguments->at[0], given.count, how, 0);
    for (int i = 0; i < given.count; i++) choices[i] = tsr_to_operand(tracer, &given.items[i]);
    const tsr_dtype dtype = tsr_result_type(given.count, choices);
    const tsr_shape shape = tsr_common_shape(tracer, given.count + 1, operands);
    tsr_graph *graph = &tracer->graph;
    const tsr_ref *which = tsr_to_ref(tracer, operands, TSR_INT64, &shape);
    const tsr_ref *chosen = tsr_to_ref(tracer, choices, dtype, &shape);
    for (int i = 1; i < given.count; i++) {
        const tsr_ref *is_this = tsr_compose_with_number(graph, TSR_OP_EQUAL, which, tsr_number_int(i));
        chosen =
            tsr_graph_map(graph, TSR_OP_WHERE, NULL, is_this, tsr_to_ref(tracer, &choices[i], dtype, &shape), chosen);
    }
    return tsr_trace_scalar_result(tracer, chosen);
}

static void strides_in_order(tsr_tracer *tracer, const tsr_shape *shape, const tsr_object *order, int64_t *stride)
{
    const char chosen = tsr_order_among(tracer, order, TSR_WORDS("C", "F"));
    tsr_shape_strides(shape, chosen == 'C' ? TSR_ROW_MAJOR : TSR_COLUMN_MAJOR, stride);
}

static tsr_object call_ravel_multi_index(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[1]);
    const tsr_object parts = tsr_sequence_of(tracer, arguments->at[0]);
    const tsr_object *modes = tsr_argument(arguments, "mode");
    const bool has_several_modes = modes && tsr_is_sequence(modes);
    if (parts.count != shape.ndim || (has_several_modes && modes->count != shape.ndim))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the shape %s needs %d arrays of indices, and one mode or as many",
                   tsr_shape_text(&shape).text, shape.ndim);
    int64_t stride[TSR_MAX_NDIM];
    strides_in_order(tracer, &shape, tsr_argument(arguments, "order"), stride);
    tsr_object flat = tsr_object_scalar(TSR_INT64, &(int64_t){0});
    for (int axis = 0; axis < shape.ndim; axis++) {
        const mode how = to_mode(tracer, has_several_modes ? &modes->items[axis] : modes);
        const tsr_object own = positions_within(tracer, &parts.items[axis], shape.extent[axis], how, axis);
        flat = TSR_CALL(tracer, "add", flat, TSR_CALL(tracer, "multiply", own, tsr_object_int(stride[axis])));
    }
    return flat;
}

tsr_object tsr_unravel(tsr_tracer *tracer, const tsr_object *flat, const tsr_shape *shape, const int64_t *stride)
{
    tsr_object items[TSR_MAX_NDIM];
    for (int axis = 0; axis < shape->ndim; axis++) {
        const tsr_ref *index = tsr_trace_read(tracer, flat);
        const int64_t extent = shape->extent[axis];
        if (stride[axis] > 1)
            index = tsr_compose_with_number(&tracer->graph, TSR_OP_FLOOR_DIVIDE, index, tsr_number_int(stride[axis]));
        if (stride[axis] * extent < tsr_shape_count(shape))
            index = tsr_compose_with_number(&tracer->graph, TSR_OP_REMAINDER, index, tsr_number_int(extent));
        items[axis] = tsr_strides_elementwise(tsr_trace_scalar_result(tracer, index), 1, flat);
        items[axis] = tsr_strides_interleaved(items[axis], shape->ndim);
    }
    return tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, shape->ndim, items);
}

static tsr_object call_unravel_index(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[1]);
    int64_t stride[TSR_MAX_NDIM];
    strides_in_order(tracer, &shape, tsr_argument(arguments, "order"), stride);
    const tsr_object flat = positions_within(tracer, arguments->at[0], tsr_shape_count(&shape), RAISE, 0);
    return tsr_unravel(tracer, &flat, &shape, stride);
}

/* Whether casting the values to the tensor's dtype first gives what NumPy does, up to rounding. */
static bool may_cast_first(tsr_op op, tsr_dtype dtype, const tsr_object *values)
{
    const tsr_dtype working = tsr_promote(dtype, values->dtype);
    if (working == dtype) return true;
    if (tsr_is_kind(dtype, TSR_KINDS_INEXACT)) {
        /* A factor may well be out of float16's range where the product is not. */
        const bool scales = (op == TSR_OP_MULTIPLY || op == TSR_OP_DIVIDE) && dtype != TSR_FLOAT16;
        const bool picks = op == TSR_OP_MAXIMUM || op == TSR_OP_MINIMUM || op == TSR_OP_FMAX || op == TSR_OP_FMIN;
        const bool only_rounds = op == TSR_OP_ADD || op == TSR_OP_SUBTRACT || scales || picks;
        return only_rounds && tsr_dtype_kind(working) == tsr_dtype_kind(dtype);
    }
    if (dtype == TSR_BOOL || !tsr_is_kind(values->dtype, TSR_KINDS_INTEGER)) return false;
    const bool wraps = op == TSR_OP_ADD || op == TSR_OP_SUBTRACT || op == TSR_OP_MULTIPLY || op == TSR_OP_BITWISE_AND ||
                       op == TSR_OP_BITWISE_OR || op == TSR_OP_BITWISE_XOR;
    return wraps || (values->kind == TSR_OBJECT_NUMBER && tsr_integer_fits(values->integer, dtype));
}

static tsr_object call_at(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *ufunc = arguments->at[0], *tensor = arguments->at[1], *b = tsr_argument(arguments, "b");
    require_changeable(tracer, tensor);
    if (ufunc->function->required != (b ? 2 : 1))
        tsr_refuse(tracer, TSR_ERR_ARGUMENT,
                   b ? "the ufunc takes no second operand" : "the second operand, b, is missing");
    const tsr_object values = b ? tsr_trace_keep(tracer, tsr_to_strong(tracer, b)) : TSR_NONE;
    tsr_op op;
    bool is_logical = false;
    if (tsr_is_binary_op(ufunc, &op, &is_logical) && tsr_op_takes(op, tensor->dtype) &&
        tsr_op_result(op, tensor->dtype) == tensor->dtype &&
        (is_logical ? tensor->dtype == TSR_BOOL : may_cast_first(op, tensor->dtype, &values))) {
        if (op == TSR_OP_POWER && tsr_is_kind(tensor->dtype, TSR_KINDS_INTEGER)) tsr_check_exponent(tracer, &values);
        const tsr_object cast = tsr_converted(tracer, values, tensor->dtype);
        tsr_index_apply(tracer, op, tensor, arguments->at[2], &cast);
    } else {
        tsr_at_by_rounds(tracer, ufunc, *tensor, *arguments->at[2], b ? &values : NULL);
    }
    return TSR_NONE;
}

#define TSR_SENDS_VERDICT "Whether all the indices are in range."

static const tsr_function functions[] = {
    {"take", TSR_FORM_BOTH, TSR_SENDS_REQUESTED, call_take, 0, 2, {"a|x", "indices", "axis", "out", "mode"}},
    {"put", TSR_FORM_BOTH, TSR_SENDS_SCATTERED, call_put, 0, 3, {"a", "ind|indices", "v|values", "mode"}},
    {"place", TSR_FORM_FUNCTION, TSR_SENDS_SCATTERED, call_masked_put, PLACE, 3, {"arr", "mask", "vals"}},
    {"putmask", TSR_FORM_FUNCTION, TSR_SENDS_REQUESTED, call_masked_put, PUTMASK, 3, {"a", "mask", "values"}},
    {"take_along_axis", TSR_FORM_FUNCTION, TSR_SENDS_REQUESTED, call_along_axis, 0, 2, {"arr|x", "indices", "axis"}},
    {"put_along_axis",
     TSR_FORM_FUNCTION,
     TSR_SENDS_SCATTERED,
     call_along_axis,
     1,
     4,
     {"arr", "indices", "values", "axis"}},
    {"ix_", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_ix, 0, 0, {"*"}},
    {"choose", TSR_FORM_BOTH, TSR_SENDS_UNALIGNED, call_choose, 0, 2, {"a", "choices", "out", "mode"}},
    {"ravel_multi_index",
     TSR_FORM_FUNCTION,
     TSR_SENDS_VERDICT,
     call_ravel_multi_index,
     0,
     2,
     {"multi_index", "dims", "mode", "order"}},
    {"unravel_index", TSR_FORM_FUNCTION, TSR_SENDS_VERDICT, call_unravel_index, 0, 2, {"indices", "shape", "order"}},
    {"ufunc.at", TSR_FORM_METHOD, TSR_SENDS_SCATTERED, call_at, 0, 3, {"ufunc", "a", "indices", "b"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(functions);
