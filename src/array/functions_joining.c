/* The functions that join, repeat or flatten tensors. */
#include "src/array/indexing.h"
#include "src/graph/compose/rearrange.h"

static tsr_object concatenated(tsr_tracer *tracer, int axis, int count, const tsr_object *parts,
                               const tsr_object *dtype)
{
    const tsr_object sequence = tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, parts);
    return TSR_CALL(tracer, "concatenate", sequence, tsr_object_int(axis), TSR_KEYWORD("dtype"), tsr_optional(dtype));
}

enum stacking { VERTICAL, HORIZONTAL, DEEP, COLUMNS };

static tsr_object call_stack_along(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    static const char *const shapers[] = {"atleast_2d", "atleast_1d", "atleast_3d", "atleast_1d"};
    const enum stacking kind = (enum stacking)arguments->variant;
    const tsr_object given = tsr_sequence_of(tracer, arguments->at[0]);
    tsr_check_parts(tracer, &given);
    tsr_object *parts = TSR_NEW(&tracer->scratch, tsr_object, given.count);
    for (int i = 0; i < given.count; i++) {
        parts[i] = TSR_CALL(tracer, shapers[kind], given.items[i]);
        if (kind == COLUMNS) parts[i] = tsr_padded_with_axes(tracer, parts[i], 0, 2 - tsr_ndim_of(parts[i]));
    }
    const bool has_one_axis = given.count > 0 && tsr_ndim_of(parts[0]) == 1;
    const int axis = has_one_axis ? 0 : kind == COLUMNS ? 1 : (int)kind;
    return concatenated(tracer, axis, given.count, parts, arguments->at[1]);
}

static int most_axes(const tsr_object *blocks)
{
    int most = tsr_ndim_of(*blocks);
    for (int i = 0; tsr_is_sequence(blocks) && i < blocks->count; i++)
        most = (int)tsr_max64(most, most_axes(&blocks->items[i]));
    return most;
}

static bool are_all_dense(const tsr_object *blocks, tsr_order order)
{
    for (int i = 0; tsr_is_sequence(blocks) && i < blocks->count; i++)
        if (!are_all_dense(&blocks->items[i], order)) return false;
    return blocks->kind != TSR_OBJECT_TENSOR || tsr_strides_are_dense(blocks, order);
}

/* Join lists that are nested `depth` deep. The innermost join along the last of `ndim` axes. */
static tsr_object join_blocks(tsr_tracer *tracer, const tsr_object *blocks, int depth, int ndim)
{
    if (tsr_is_sequence(blocks) != (depth > 0))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the blocks must all be nested equally deep");
    if (depth == 0) return tsr_padded_with_axes(tracer, *blocks, ndim - tsr_ndim_of(*blocks), 0);
    tsr_object *parts = TSR_NEW(&tracer->scratch, tsr_object, blocks->count);
    for (int i = 0; i < blocks->count; i++) parts[i] = join_blocks(tracer, &blocks->items[i], depth - 1, ndim);
    return concatenated(tracer, -depth, blocks->count, parts, NULL);
}

static tsr_object call_block(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *blocks = arguments->at[0];
    if (!tsr_is_sequence(blocks)) return tsr_strides_row_major(TSR_CALL(tracer, "array", *blocks));
    tsr_check_parts(tracer, blocks);
    const tsr_object joined =
        join_blocks(tracer, blocks, blocks->depth, (int)tsr_max64(blocks->depth, most_axes(blocks)));
    /* NumPy concatenates only up to this size, and otherwise fills a new array. */
    if (tsr_shape_count(&joined.view->shape) <= (1 << 19) / blocks->depth) return joined;
    const bool is_fortran = are_all_dense(blocks, TSR_COLUMN_MAJOR) && !are_all_dense(blocks, TSR_ROW_MAJOR);
    return is_fortran ? tsr_strides_column_major(joined) : tsr_strides_row_major(joined);
}

static tsr_object call_append(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object first = tsr_as_array(tracer, arguments->at[0]);
    const tsr_object both = TSR_TUPLE(tracer, first, tsr_as_array(tracer, arguments->at[1]));
    return TSR_CALL(tracer, "concatenate", both, arguments->at[2] ? *arguments->at[2] : TSR_NONE);
}

/* Repeat each position of an axis if `each`, and otherwise the whole axis. */
static const tsr_ref *repeated(tsr_tracer *tracer, const tsr_ref *a, int axis, int64_t times, bool each)
{
    tsr_graph *graph = &tracer->graph;
    if (times < 0)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "a number of repeats cannot be negative, as %lld is", (long long)times);
    tsr_ref *spread = tsr_graph_ref(graph, a);
    tsr_require(tracer, tsr_compose_new_axis(&spread->view, axis + each));
    tsr_shape larger = spread->view.shape;
    larger.extent[axis + each] = times;
    tsr_graph_check_shape(graph, &larger);
    tsr_shape shape = a->view.shape;
    shape.extent[axis] *= times;
    return tsr_compose_reshape(graph, tsr_compose_broadcast(graph, spread, &larger), shape.ndim, shape.extent);
}

static tsr_object call_tile(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape times = tsr_to_integers(tracer, arguments->at[1], "a number of repeats");
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    a = tsr_padded_with_axes(tracer, a, times.ndim - tsr_ndim_of(a), 0);
    const tsr_ref *once = tsr_trace_read(tracer, &a), *tiled = once;
    for (int i = times.ndim - 1; i >= 0; i--)
        if (times.extent[i] != 1)
            tiled = repeated(tracer, tiled, tsr_ndim_of(a) - times.ndim + i, times.extent[i], false);
    tsr_object result = tsr_trace_result(tracer, tiled);
    result.is_temporary = tiled == once && tsr_ndim_of(a) == tsr_ndim_of(*arguments->at[0]);
    return tiled == once ? tsr_strides_like(result, &a) : result;
}

static tsr_object call_repeat(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    if (!tsr_is_given(arguments->at[2]) || tsr_ndim_of(a) == 0) a = tsr_flat(tracer, a);
    const int axis = tsr_axis_or(tracer, arguments->at[2], tsr_ndim_of(a), 0);
    const tsr_object *counts = arguments->at[1];
    if (tsr_is_sequence(counts) || tsr_ndim_of(*counts) > 0)
        return TSR_CALL(tracer, "repeat_each", a, *counts, tsr_object_int(axis));
    const int64_t times = tsr_to_int64(tracer, counts, "the number of repeats");
    return tsr_trace_result(tracer, repeated(tracer, tsr_trace_read(tracer, &a), axis, times, true));
}

static tsr_object call_resize(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape shape = tsr_to_shape(tracer, arguments->at[1]);
    const tsr_object a = tsr_flat(tracer, *arguments->at[0]);
    const int64_t have = tsr_extent_of(a, 0), wanted = tsr_shape_count(&shape);
    if (have == 0) return TSR_CALL(tracer, "zeros", *arguments->at[1], TSR_DTYPE(a.dtype));
    tsr_ref *enough = tsr_graph_ref(&tracer->graph,
                                    repeated(tracer, tsr_trace_read(tracer, &a), 0, (wanted + have - 1) / have, false));
    tsr_view_slice(&enough->view, 0, 0, 1, wanted);
    const tsr_ref *resized = tsr_compose_reshape(&tracer->graph, enough, shape.ndim, shape.extent);
    return tsr_trace_result(tracer, tsr_graph_cast(&tracer->graph, a.dtype, resized));
}

/* The subscript that applies an index array or a mask to one axis. */
static tsr_object along(tsr_tracer *tracer, int axis, tsr_object index)
{
    tsr_object items[TSR_MAX_NDIM];
    for (int i = 0; i < axis; i++) items[i] = TSR_CALL(tracer, "slice", TSR_NONE);
    items[axis] = index;
    return tsr_trace_keep(tracer, tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, axis + 1, items));
}

/* A mask that is false at the positions that a subscript names. */
static tsr_object all_except(tsr_tracer *tracer, int64_t extent, tsr_object index)
{
    const tsr_object mask = TSR_CALL(tracer, "ones", tsr_object_int(extent), TSR_DTYPE(TSR_BOOL));
    TSR_CALL(tracer, "setitem", mask, index, tsr_object_bool(false));
    return mask;
}

/* One position leaves two slices. Any other choice goes through a mask. */
static tsr_object call_delete(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a =
        tsr_is_given(arguments->at[2]) ? tsr_as_array(tracer, arguments->at[0]) : tsr_flat(tracer, *arguments->at[0]);
    const int axis = tsr_axis_or(tracer, arguments->at[2], tsr_ndim_of(a), 0);
    const tsr_object *unwanted = arguments->at[1];
    const int64_t extent = tsr_extent_of(a, axis);
    if (tsr_is_numeric(unwanted) && tsr_ndim_of(*unwanted) == 0) {
        const int64_t position = tsr_to_int64(tracer, unwanted, "an index");
        tsr_view checked = *a.view;
        tsr_require(tracer, tsr_compose_select(&checked, axis, position));
        const int64_t gap = position < 0 ? position + extent : position;
        const tsr_object rest =
            tsr_joined(tracer, axis,
                       TSR_OBJECTS(tsr_sliced(tracer, a, axis, 0, gap), tsr_sliced(tracer, a, axis, gap + 1, extent)));
        return tsr_strides_fortran_if(rest, &a);
    }
    const bool is_slice = unwanted->kind == TSR_OBJECT_SLICE;
    const tsr_object index = is_slice ? *unwanted : tsr_to_indices(tracer, unwanted);
    const tsr_object rest = TSR_CALL(tracer, "getitem", a, along(tracer, axis, all_except(tracer, extent, index)));
    /* NumPy copies slices for a slice or an array of one integer, so the result lacks the order of a selection. */
    const bool copies_slices = is_slice || (index.dtype != TSR_BOOL && tsr_shape_count(&index.view->shape) == 1);
    return copies_slices ? tsr_strides_fortran_if(tsr_strides_row_major(rest), &a) : rest;
}

/* All the values go before one position. If that `is_scalar`, their first axis is the one along which they go. */
static tsr_object insert_at_one(tsr_tracer *tracer, tsr_object a, int axis, int64_t position, bool is_scalar,
                                tsr_object values)
{
    tsr_shape shape = a.view->shape;
    if (position < -shape.extent[axis] || position > shape.extent[axis])
        tsr_refuse(tracer, TSR_ERR_SHAPE, "index %lld is out of range for axis %d of the shape %s", (long long)position,
                   axis, tsr_shape_text(&shape).text);
    values = TSR_CALL(tracer, "array", values, TSR_DTYPE(a.dtype), TSR_KEYWORD("ndmin"), tsr_object_int(shape.ndim));
    if (is_scalar) values = TSR_CALL(tracer, "moveaxis", values, tsr_object_int(0), tsr_object_int(axis));
    shape.extent[axis] = tsr_extent_of(values, axis);
    values = TSR_CALL(tracer, "broadcast_to", values, tsr_sequence_of_integers(tracer, shape.ndim, shape.extent));
    return tsr_joined(
        tracer, axis,
        TSR_OBJECTS(tsr_sliced(tracer, a, axis, 0, position), values, tsr_sliced(tracer, a, axis, position, TSR_OPEN)));
}

/* Each value lands at its position plus the number of values that go before it. */
static tsr_object insert_at_each(tsr_tracer *tracer, tsr_object a, int axis, tsr_object positions, tsr_object values)
{
    tsr_shape shape = a.view->shape;
    const tsr_object from_end = tsr_binary(tracer, TSR_OP_ADD, positions, tsr_object_int(shape.extent[axis]));
    const tsr_object is_from_end =
        tsr_binary(tracer, TSR_OP_MINIMUM, tsr_binary(tracer, TSR_OP_LESS, positions, tsr_object_int(0)),
                   tsr_binary(tracer, TSR_OP_GREATER_EQUAL, from_end, tsr_object_int(0)));
    positions = tsr_either(tracer, is_from_end, from_end, positions);
    tsr_compose_check_range(&tracer->graph, tsr_trace_read(tracer, &positions), shape.extent[axis] + 1, axis);
    const tsr_object earlier = TSR_CALL(tracer, "argsort", TSR_CALL(tracer, "argsort", positions));
    const tsr_object places = tsr_binary(tracer, TSR_OP_ADD, positions, earlier);
    shape.extent[axis] += tsr_extent_of(places, 0);
    const tsr_object result =
        TSR_CALL(tracer, "zeros", tsr_sequence_of_integers(tracer, shape.ndim, shape.extent), TSR_DTYPE(a.dtype));
    TSR_CALL(tracer, "setitem", result, along(tracer, axis, places), values);
    TSR_CALL(tracer, "setitem", result, along(tracer, axis, all_except(tracer, shape.extent[axis], places)), a);
    return result;
}

/* A vector of the positions that a slice, a mask or some indices name. */
static tsr_object positions_named(tsr_tracer *tracer, const tsr_object *given, int64_t extent)
{
    if (given->kind == TSR_OBJECT_SLICE) return TSR_CALL(tracer, "getitem", tsr_counting(tracer, extent), *given);
    const tsr_object indices = tsr_to_indices(tracer, given);
    if (tsr_ndim_of(indices) != 1)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "the indices must have one axis, unlike %s",
                   tsr_object_describe(&indices).text);
    return indices.dtype == TSR_BOOL ? tsr_flat_nonzero(tracer, &indices) : tsr_converted(tracer, indices, TSR_INT64);
}

static tsr_object call_insert(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a =
        tsr_is_given(arguments->at[3]) ? tsr_as_array(tracer, arguments->at[0]) : tsr_flat(tracer, *arguments->at[0]);
    const int axis = tsr_axis_or(tracer, arguments->at[3], tsr_ndim_of(a), 0);
    tsr_object where = *arguments->at[1], result;
    const bool is_scalar = tsr_is_numeric(&where) && tsr_ndim_of(where) == 0;
    if (!is_scalar) where = positions_named(tracer, &where, tsr_extent_of(a, axis));
    if (is_scalar || tsr_extent_of(where, 0) == 1) {
        if (!is_scalar) where = TSR_CALL(tracer, "getitem", where, tsr_object_int(0));
        result =
            insert_at_one(tracer, a, axis, tsr_to_int64(tracer, &where, "the index"), is_scalar, *arguments->at[2]);
    } else {
        result = insert_at_each(tracer, a, axis, where, *arguments->at[2]);
    }
    return tsr_strides_fortran_if(result, &a);
}

enum flattening { RAVEL, FLATTEN };

/* Unlike reshape, ravel shares only the elements of a contiguous tensor. */
static tsr_object call_ravel(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    if (tsr_order_among(tracer, arguments->at[1], TSR_WORDS("C", "F", "A", "K")) == 'K') {
        const tsr_axes order = tsr_strides_order_of(&a);
        tsr_view view = *a.view;
        tsr_require(tracer, tsr_compose_transpose(&view, &order));
        a = tsr_trace_view(tracer, &a, &view);
    } else if (tsr_reads_by_columns(tracer, &a, arguments->at[1])) {
        a = TSR_CALL(tracer, "transpose", a);
    }
    const int64_t count = tsr_shape_count(&a.view->shape);
    if (arguments->variant == RAVEL && tsr_strides_are_dense(&a, TSR_ROW_MAJOR))
        return TSR_CALL(tracer, "reshape", a, tsr_object_int(count));
    return tsr_trace_result(tracer, tsr_compose_reshape(&tracer->graph, tsr_trace_read(tracer, &a), 1, &count));
}

#define SENDS_SHIFTED "The elements that change owner. For several indices, what a mask and an index array do."

static const tsr_function joining_functions[] = {
    {"vstack", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_stack_along, VERTICAL, 1, {"tup", "dtype"}},
    {"hstack", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_stack_along, HORIZONTAL, 1, {"tup", "dtype"}},
    {"dstack", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_stack_along, DEEP, 1, {"tup"}},
    {"column_stack", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_stack_along, COLUMNS, 1, {"tup"}},
    {"block", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_block, 0, 1, {"arrays"}},
    {"append", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_append, 0, 2, {"arr", "values", "axis"}},
    {"tile", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_tile, 0, 2, {"A", "reps"}},
    {"repeat", TSR_FORM_BOTH, TSR_SENDS_MOVED, call_repeat, 0, 2, {"a", "repeats", "axis"}},
    {"resize", TSR_FORM_FUNCTION | TSR_FORM_WRAPS, TSR_SENDS_MOVED, call_resize, 0, 2, {"a", "new_shape"}},
    {"delete", TSR_FORM_FUNCTION, SENDS_SHIFTED, call_delete, 0, 2, {"arr", "obj", "axis"}},
    {"insert", TSR_FORM_FUNCTION, SENDS_SHIFTED, call_insert, 0, 3, {"arr", "obj", "values", "axis"}},
    {"ravel", TSR_FORM_BOTH, TSR_SENDS_MOVED, call_ravel, RAVEL, 1, {"a", "order"}},
    {"flatten", TSR_FORM_METHOD, TSR_SENDS_MOVED, call_ravel, FLATTEN, 1, {"a", "order"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(joining_functions);
