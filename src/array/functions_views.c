/* The functions that give other views of a tensor's elements. */
#include <stdlib.h>

#include "src/array/building.h"
#include "src/graph/compose/rearrange.h"

static tsr_object permuted(tsr_tracer *tracer, tsr_object a, const tsr_axes *order)
{
    tsr_view view = *a.view;
    tsr_require(tracer, tsr_compose_transpose(&view, order));
    return tsr_trace_view(tracer, &a, &view);
}

static tsr_object swapped(tsr_tracer *tracer, tsr_object a, int first, int second)
{
    tsr_axes order = tsr_axes_or_all(tracer, NULL, tsr_ndim_of(a));
    order.axis[first] = second;
    order.axis[second] = first;
    return permuted(tracer, a, &order);
}

static tsr_object call_swapaxes(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const int first = tsr_axis_or(tracer, arguments->at[1], tsr_ndim_of(a), 0);
    return swapped(tracer, a, first, tsr_axis_or(tracer, arguments->at[2], tsr_ndim_of(a), 0));
}

static tsr_object call_matrix_transpose(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array_of(tracer, arguments->at[0], 2, TSR_MAX_NDIM);
    return swapped(tracer, a, tsr_ndim_of(a) - 2, tsr_ndim_of(a) - 1);
}

static tsr_object call_moveaxis(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const int ndim = tsr_ndim_of(a);
    const tsr_axes from = tsr_axes_or_all(tracer, arguments->at[1], ndim);
    const tsr_axes to = tsr_axes_or_all(tracer, arguments->at[2], ndim);
    if (from.count != to.count)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%d source axes do not match %d destinations", from.count, to.count);
    tsr_axes order = {.count = ndim};
    bool is_moved[TSR_MAX_NDIM] = {false}, is_taken[TSR_MAX_NDIM] = {false};
    for (int i = 0; i < from.count; i++) {
        order.axis[to.axis[i]] = from.axis[i];
        is_moved[from.axis[i]] = is_taken[to.axis[i]] = true;
    }
    for (int axis = 0, place = 0; axis < ndim; axis++) {
        if (is_moved[axis]) continue;
        while (is_taken[place]) place++;
        order.axis[place++] = axis;
    }
    return permuted(tracer, a, &order);
}

static tsr_object call_rollaxis(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const int ndim = tsr_ndim_of(a), axis = tsr_axis_or(tracer, arguments->at[1], ndim, 0);
    const bool goes_last = tsr_int64_or(tracer, arguments->at[2], "start", 0) == ndim;
    const int start = goes_last ? ndim : tsr_axis_or(tracer, arguments->at[2], ndim, 0);
    return TSR_CALL(tracer, "moveaxis", a, tsr_object_int(axis), tsr_object_int(start - (axis < start)));
}

static tsr_object call_view(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *a = arguments->at[0];
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[1], a->dtype);
    if (dtype != a->dtype)
        tsr_refuse(tracer, TSR_ERR_UNSUPPORTED, "the bytes of %s cannot be viewed as %s; convert with astype",
                   tsr_dtype_name(a->dtype), tsr_dtype_name(dtype));
    return a->scalar ? *a : tsr_trace_view(tracer, a, a->view);
}

/* Whether two views of one buffer reach a common element, where no axis of either is a diagonal. */
static bool views_meet(const tsr_view *a, const tsr_view *b)
{
    if (!tsr_view_may_overlap(a, b)) return false;
    for (int j = 0; j < a->stored_ndim; j++) {
        int64_t a_lo, a_hi, b_lo, b_hi;
        tsr_view_stored_range(a, j, &a_lo, &a_hi);
        tsr_view_stored_range(b, j, &b_lo, &b_hi);
        const int64_t a_step = tsr_max64(llabs(a->step[j]), 1), b_step = tsr_max64(llabs(b->step[j]), 1);
        const int64_t end = tsr_min64(a_hi, b_hi);
        int64_t index = a_lo + (tsr_max64(b_lo - a_lo, 0) + a_step - 1) / a_step * a_step;
        while (index < end && (index - b_lo) % b_step != 0) index += a_step;
        if (index >= end) return false;
    }
    return true;
}

static bool has_diagonal(const tsr_view *view)
{
    for (int j = 0; j < view->stored_ndim; j++)
        for (int k = 0; k < j; k++)
            if (view->axis[j] >= 0 && view->axis[j] == view->axis[k]) return true;
    return false;
}

/* Whether a tensor reaches every byte of the buffer from which it comes. */
static bool covers_root(const tsr_object *a)
{
    if (!tsr_view_covers(a->view, &a->buffer->shape)) return false;
    for (const tsr_alias *link = a->buffer->sharing.alias; link; link = link->source->sharing.alias)
        if (link->copy->dtype != link->source->dtype || !tsr_view_covers(&link->view, &link->source->shape))
            return false;
    return true;
}

/* The variant says whether the answer must be exact. Otherwise a doubt counts as yes. */
static tsr_object call_shares_memory(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *a = arguments->at[0], *b = arguments->at[1];
    for (int i = 0; i < 2; i++) {
        const tsr_object *x = arguments->at[i];
        if (x->kind != TSR_OBJECT_TENSOR || x->scalar || tsr_shape_count(&x->view->shape) == 0)
            return tsr_object_bool(false);
    }
    if (tsr_sharing_root(a->buffer) != tsr_sharing_root(b->buffer)) return tsr_object_bool(false);
    if (!arguments->variant || covers_root(a) || covers_root(b)) return tsr_object_bool(true);
    if (a->buffer != b->buffer || has_diagonal(a->view) || has_diagonal(b->view))
        tsr_refuse(tracer, TSR_ERR_UNSUPPORTED,
                   "there is no exact answer for diagonals, or for parts of different reshapes; use may_share_memory");
    return tsr_object_bool(views_meet(a->view, b->view));
}

static tsr_object call_expand_dims(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_axes axes = tsr_to_axes(tracer, arguments->at[1]);
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const int ndim = tsr_ndim_of(a) + axes.count;
    if (ndim > TSR_MAX_NDIM)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%d axes are too many; a tensor has at most %d", ndim, TSR_MAX_NDIM);
    uint32_t new_axes = 0;
    tsr_require(tracer, tsr_compose_axes(&axes, ndim, NULL, &new_axes));
    tsr_view view = *a.view;
    for (int axis = 0; axis < ndim; axis++)
        if (new_axes >> axis & 1) tsr_view_insert(&view, axis, 1);
    return tsr_trace_view(tracer, &a, &view);
}

static tsr_object call_squeeze(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const tsr_axes axes = tsr_axes_or_all(tracer, arguments->at[1], tsr_ndim_of(a));
    bool goes[TSR_MAX_NDIM] = {false};
    for (int i = 0; i < axes.count; i++) {
        const int axis = axes.axis[i];
        goes[axis] = tsr_extent_of(a, axis) == 1;
        if (!goes[axis] && tsr_is_given(arguments->at[1]))
            tsr_refuse(tracer, TSR_ERR_SHAPE, "axis %d of the shape %s does not have extent 1", axis,
                       tsr_shape_text(&a.view->shape).text);
    }
    tsr_view view = *a.view;
    for (int axis = tsr_ndim_of(a) - 1; axis >= 0; axis--)
        if (goes[axis]) tsr_view_select(&view, axis, 0);
    return view.shape.ndim == tsr_ndim_of(a) ? a : tsr_trace_view(tracer, &a, &view);
}

static tsr_object call_flip(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const tsr_axes axes = tsr_axes_or_all(tracer, arguments->at[1], tsr_ndim_of(a));
    for (int i = 0; i < axes.count; i++) a = tsr_flipped(tracer, a, axes.axis[i]);
    return tsr_trace_view(tracer, &a, a.view);
}

/* The variant is the axis. */
static tsr_object call_flip_one(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int axis = arguments->variant;
    return tsr_flipped(tracer, tsr_as_array_of(tracer, arguments->at[0], axis + 1, TSR_MAX_NDIM), axis);
}

static tsr_object call_rot90(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t turns = (tsr_int64_or(tracer, arguments->at[1], "k", 1) % 4 + 4) % 4;
    tsr_object a = tsr_as_array_of(tracer, arguments->at[0], 2, TSR_MAX_NDIM);
    const tsr_axes plane =
        arguments->at[2] ? tsr_axes_or_all(tracer, arguments->at[2], tsr_ndim_of(a)) : TSR_AXES(0, 1);
    if (plane.count != 2) tsr_refuse(tracer, TSR_ERR_SHAPE, "a plane has 2 axes, not %d", plane.count);
    for (int i = 0; i < turns; i++)
        a = swapped(tracer, tsr_flipped(tracer, a, plane.axis[1]), plane.axis[0], plane.axis[1]);
    return tsr_trace_view(tracer, &a, a.view);
}

/* The variant is the least number of axes. Of three, the last is new. */
static tsr_object call_at_least(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[0];
    tsr_object *arrays = TSR_NEW(&tracer->scratch, tsr_object, given->count);
    for (int i = 0; i < given->count; i++) {
        const tsr_object a = tsr_as_array(tracer, &given->items[i]);
        const int lacking = arguments->variant - tsr_ndim_of(a);
        const int after = arguments->variant == 3 && lacking > 0;
        arrays[i] = tsr_padded_with_axes(tracer, a, lacking - after, after);
    }
    return given->count == 1 ? arrays[0] : tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, given->count, arrays);
}

static tsr_object call_broadcast_arrays(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = arguments->at[0];
    if (given->count == 0) return *given;
    tsr_object *arrays = TSR_NEW(&tracer->scratch, tsr_object, given->count);
    for (int i = 0; i < given->count; i++) arrays[i] = tsr_as_array(tracer, &given->items[i]);
    const tsr_shape shape = tsr_common_shape(tracer, given->count, arrays);
    const tsr_object extents = tsr_sequence_of_integers(tracer, shape.ndim, shape.extent);
    for (int i = 0; i < given->count; i++)
        if (!tsr_shape_equal(&arrays[i].view->shape, &shape))
            arrays[i] = TSR_CALL(tracer, "broadcast_to", arrays[i], extents);
    return tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, given->count, arrays);
}

static tsr_object call_broadcast_shapes(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_shape common = {0};
    for (int i = 0; i < arguments->at[0]->count; i++) {
        const tsr_shape shape = tsr_to_shape(tracer, &arguments->at[0]->items[i]);
        tsr_require(tracer, tsr_compose_common_shape(&common, &shape, &common));
    }
    return tsr_sequence_of_integers(tracer, common.ndim, common.extent);
}

static tsr_object call_diagonal(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t offset = tsr_int64_or(tracer, arguments->at[1], "the offset", 0);
    const tsr_object a = tsr_as_array_of(tracer, arguments->at[0], 2, TSR_MAX_NDIM);
    const int first = tsr_axis_or(tracer, arguments->at[2], tsr_ndim_of(a), 0);
    const int second = tsr_axis_or(tracer, arguments->at[3], tsr_ndim_of(a), 1);
    tsr_view view = *a.view;
    tsr_require(tracer, tsr_compose_diagonal(&view, offset, first, second));
    tsr_object diagonal = tsr_trace_view(tracer, &a, &view);
    diagonal.read_only = true;
    return diagonal;
}

/* An axis may be named more than once. */
static tsr_object call_windows(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_shape lengths = tsr_to_integers(tracer, arguments->at[1], "a window's length");
    tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const int ndim = tsr_ndim_of(a);
    const tsr_axes axes =
        tsr_is_given(arguments->at[2]) ? tsr_to_axes(tracer, arguments->at[2]) : tsr_axes_or_all(tracer, NULL, ndim);
    if (axes.count != lengths.ndim)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "%d lengths do not match %d axes", lengths.ndim, axes.count);
    for (int i = 0; i < axes.count; i++) {
        int axis = 0;
        tsr_require(tracer, tsr_compose_axis(axes.axis[i], ndim, &axis));
        const int64_t length = lengths.extent[i], most = tsr_min64(tsr_extent_of(a, axis), TSR_MAX_PARTS);
        if (length < 1 || length > most)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "a window's length must be from 1 to %lld, not %lld", (long long)most,
                       (long long)length);
        a = length == 1 ? tsr_padded_with_axes(tracer, a, 0, 1) : tsr_sharing_windows(tracer, &a, axis, length);
    }
    a.read_only = true;
    return a;
}

static tsr_object call_unstack(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array_of(tracer, arguments->at[0], 1, TSR_MAX_NDIM);
    const tsr_object axis = tsr_object_int(tsr_axis_or(tracer, arguments->at[1], tsr_ndim_of(a), 0));
    const tsr_object rows = TSR_CALL(tracer, "moveaxis", a, axis, tsr_object_int(0));
    return tsr_sequence_of(tracer, &rows);
}

/* The variant of the last three is their axis. */
enum split { ROWS, COLUMNS, DEPTHS, EVEN, UNEVEN };

/* The starts of `count` sections, and then the extent. Earlier sections take the elements that are left over. */
static int64_t *section_bounds(tsr_tracer *tracer, int64_t extent, int64_t count, bool must_be_even)
{
    if (count < 1 || count > TSR_MAX_ITEMS)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "there must be from 1 to %d sections, not %lld", TSR_MAX_ITEMS,
                   (long long)count);
    if (must_be_even && extent % count != 0)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "an extent of %lld does not split into %lld equal sections; use array_split",
                   (long long)extent, (long long)count);
    int64_t *bounds = TSR_NEW(&tracer->scratch, int64_t, count + 1);
    for (int64_t i = 0; i <= count; i++) bounds[i] = i * (extent / count) + tsr_min64(i, extent % count);
    return bounds;
}

static tsr_object call_split(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const enum split kind = (enum split)arguments->variant;
    const int least_ndim = kind == DEPTHS ? 3 : kind == ROWS ? 2 : 1;
    const tsr_object a = tsr_as_array_of(tracer, arguments->at[0], least_ndim, TSR_MAX_NDIM);
    const int own_axis = kind < EVEN && tsr_ndim_of(a) > 1 ? (int)kind : 0;
    const int axis = tsr_axis_or(tracer, arguments->at[2], tsr_ndim_of(a), own_axis);
    const tsr_object cuts = tsr_as_lists(tracer, arguments->at[1]);
    const int64_t count =
        tsr_is_sequence(&cuts) ? cuts.count + 1 : tsr_to_int64(tracer, &cuts, "the number of sections");
    int64_t *bounds = section_bounds(tracer, tsr_extent_of(a, axis), count, kind != UNEVEN && !tsr_is_sequence(&cuts));
    for (int i = 0; tsr_is_sequence(&cuts) && i < cuts.count; i++)
        bounds[i + 1] = tsr_to_int64(tracer, &cuts.items[i], "an index");
    tsr_object *sections = TSR_NEW(&tracer->scratch, tsr_object, count);
    for (int i = 0; i < count; i++) sections[i] = tsr_sliced(tracer, a, axis, bounds[i], bounds[i + 1]);
    return tsr_sequence_make(tracer, TSR_OBJECT_LIST, (int)count, sections);
}

/* clang-format off */
#define VIEW(name, forms, call, variant, required, ...) {name, forms, "Nothing: the result is a view.", call, variant, required, {__VA_ARGS__}}

static const tsr_function view_functions[] = {
    VIEW("swapaxes", TSR_FORM_BOTH, call_swapaxes, 0, 3, "a", "axis1", "axis2"),
    VIEW("matrix_transpose", TSR_FORM_FUNCTION, call_matrix_transpose, 0, 1, "x"),
    VIEW("mT", TSR_FORM_ATTRIBUTE, call_matrix_transpose, 0, 1, "x"),
    VIEW("moveaxis", TSR_FORM_FUNCTION, call_moveaxis, 0, 3, "a", "source", "destination"),
    VIEW("rollaxis", TSR_FORM_FUNCTION, call_rollaxis, 0, 2, "a", "axis", "start"),
    VIEW("view", TSR_FORM_METHOD, call_view, 0, 1, "a", "dtype"),
    VIEW("expand_dims", TSR_FORM_FUNCTION, call_expand_dims, 0, 2, "a", "axis"),
    VIEW("squeeze", TSR_FORM_BOTH, call_squeeze, 0, 1, "a", "axis"),
    VIEW("flip", TSR_FORM_FUNCTION, call_flip, 0, 1, "m", "axis"),
    VIEW("flipud", TSR_FORM_FUNCTION, call_flip_one, 0, 1, "m"),
    VIEW("fliplr", TSR_FORM_FUNCTION, call_flip_one, 1, 1, "m"),
    VIEW("rot90", TSR_FORM_FUNCTION, call_rot90, 0, 1, "m", "k", "axes"),
    VIEW("atleast_1d", TSR_FORM_FUNCTION, call_at_least, 1, 0, "*"),
    VIEW("atleast_2d", TSR_FORM_FUNCTION, call_at_least, 2, 0, "*"),
    VIEW("atleast_3d", TSR_FORM_FUNCTION, call_at_least, 3, 0, "*"),
    VIEW("broadcast_arrays", TSR_FORM_FUNCTION, call_broadcast_arrays, 0, 0, "*"),
    VIEW("diagonal", TSR_FORM_BOTH, call_diagonal, 0, 1, "a", "offset", "axis1", "axis2"),
    VIEW("unstack", TSR_FORM_FUNCTION, call_unstack, 0, 1, "x", "axis"),
    VIEW("split", TSR_FORM_FUNCTION, call_split, EVEN, 2, "ary", "indices_or_sections", "axis"),
    VIEW("array_split", TSR_FORM_FUNCTION, call_split, UNEVEN, 2, "ary", "indices_or_sections", "axis"),
    VIEW("vsplit", TSR_FORM_FUNCTION, call_split, ROWS, 2, "ary", "indices_or_sections"),
    VIEW("hsplit", TSR_FORM_FUNCTION, call_split, COLUMNS, 2, "ary", "indices_or_sections"),
    VIEW("dsplit", TSR_FORM_FUNCTION, call_split, DEPTHS, 2, "ary", "indices_or_sections"),
    {"lib.stride_tricks.sliding_window_view", TSR_FORM_FUNCTION, "A halo, if the axis is split.", call_windows, 0, 2,
     {"x", "window_shape", "axis"}},
    {"shares_memory", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_shares_memory, true, 2, {"a", "b"}},
    {"may_share_memory", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_shares_memory, false, 2, {"a", "b"}},
    {"broadcast_shapes", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_broadcast_shapes, 0, 0, {"*"}},
    {0},
};
/* clang-format on */
TSR_REGISTER_FUNCTIONS(view_functions);
