#include "src/graph/compose/rearrange.h"

#include <inttypes.h>

/* A roll along n axes has 2^n pieces, so one along more axes than this is made of several. */
enum { AXES_ROLLED_AT_ONCE = 4 };

/* The shape that `extent` means for `count` elements. If none fits, its own count differs or is negative. */
static tsr_shape resolve_shape(tsr_graph *graph, int64_t count, int ndim, const int64_t *extent)
{
    if (ndim < 0 || ndim > TSR_MAX_NDIM)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "cannot reshape to %d axes; tensors have 0 to %d", ndim, TSR_MAX_NDIM);
    tsr_shape shape = {.ndim = ndim};
    int unknown = -1;
    for (int axis = 0; axis < ndim; axis++) {
        if (extent[axis] == -1 && unknown >= 0)
            tsr_raise(&graph->arena, TSR_ERR_SHAPE, "only one extent of a new shape can be -1");
        if (extent[axis] == -1) unknown = axis;
        shape.extent[axis] = extent[axis] == -1 ? 1 : extent[axis];
    }
    tsr_compose_require(graph, tsr_shape_read(ndim, shape.extent, &shape));
    if (unknown < 0) return shape;
    const int64_t known = tsr_shape_count(&shape);
    if (known == 0)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "a new shape cannot have both -1 and 0: any extent would fit");
    shape.extent[unknown] = count % known == 0 ? count / known : -1;
    return shape;
}

const tsr_ref *tsr_compose_reshape(tsr_graph *graph, const tsr_ref *a, int ndim, const int64_t *extent)
{
    const int64_t count = tsr_shape_count(&a->view.shape);
    const tsr_shape shape = resolve_shape(graph, count, ndim, extent);
    if (tsr_shape_count(&shape) != count)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "cannot reshape %s to shape %s: it must keep its %" PRId64 " elements",
                  tsr_shape_text(&a->view.shape).text, tsr_shape_text(&shape).text, count);
    tsr_ref *view = tsr_graph_ref(graph, a);
    return tsr_compose_reshape_view(&view->view, &shape) ? view : tsr_graph_reshape(graph, a, &shape);
}

/* Each shift is more than 0, and less than the extent of its axis. */
static const tsr_ref *roll_at_once(tsr_graph *graph, const tsr_ref *a, const tsr_axes *axes, const int64_t *shift)
{
    const tsr_shape *shape = &a->view.shape;
    const int count = 1 << axes->count;
    const tsr_ref **parts = TSR_NEW(&graph->arena, const tsr_ref *, count);
    tsr_box *boxes = TSR_NEW(&graph->arena, tsr_box, count);
    for (int piece = 0; piece < count; piece++) {
        tsr_ref *part = tsr_graph_ref(graph, a);
        tsr_box *box = &boxes[piece];
        *box = tsr_box_whole(shape);
        for (int i = 0; i < axes->count; i++) {
            const int axis = axes->axis[i];
            const bool wrapped = !(piece >> i & 1);
            (wrapped ? box->hi : box->lo)[axis] = shift[axis];
            const int64_t start = wrapped ? shape->extent[axis] - shift[axis] : 0;
            tsr_view_slice(&part->view, axis, start, 1, box->hi[axis] - box->lo[axis]);
        }
        parts[piece] = part;
    }
    return tsr_graph_pieces(graph, shape, count, parts, boxes);
}

static const tsr_ref *roll_along(tsr_graph *graph, const tsr_ref *a, const tsr_axes *axes, const int64_t *shifts)
{
    const tsr_shape *shape = &a->view.shape;
    if (axes->count < 0 || axes->count > TSR_MAX_NDIM)
        tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "cannot roll along %d axes; name 0 to %d", axes->count,
                  TSR_MAX_NDIM);
    int64_t shift[TSR_MAX_NDIM] = {0};
    for (int i = 0; i < axes->count; i++) {
        int axis = 0;
        tsr_compose_require(graph, tsr_compose_axis(axes->axis[i], shape->ndim, &axis));
        const int64_t extent = shape->extent[axis];
        if (tsr_shape_count(shape) > 0) shift[axis] = (shift[axis] + shifts[i] % extent + extent) % extent;
    }
    const tsr_ref *rolled = a;
    tsr_axes group = {0};
    for (int axis = 0; axis < shape->ndim; axis++) {
        if (shift[axis] != 0) group.axis[group.count++] = axis;
        if (group.count == AXES_ROLLED_AT_ONCE || (group.count > 0 && axis == shape->ndim - 1)) {
            rolled = roll_at_once(graph, rolled, &group, shift);
            group.count = 0;
        }
    }
    return rolled == a ? tsr_graph_cast(graph, a->dtype, a) : rolled;
}

const tsr_ref *tsr_compose_roll(tsr_graph *graph, const tsr_ref *a, const tsr_axes *axes, const int64_t *shifts)
{
    if (axes) return roll_along(graph, a, axes, shifts);
    const tsr_ref *flat = tsr_compose_reshape(graph, a, 1, (const int64_t[]){-1});
    const tsr_ref *rolled = roll_along(graph, flat, &TSR_AXES(0), shifts);
    return tsr_compose_reshape(graph, rolled, a->view.shape.ndim, a->view.shape.extent);
}

/* Raise unless the parts are alike, apart from their extents on `free_axis`, which may be -1. */
static void check_parts(tsr_graph *graph, const char *name, int count, const tsr_ref *const *parts, int free_axis)
{
    if (count > TSR_MAX_PARTS)
        tsr_raise(&graph->arena, TSR_ERR_ARGUMENT,
                  "cannot %s %d tensors, over the limit of %d; assign them to slices in a loop", name, count,
                  TSR_MAX_PARTS);
    for (int i = 1; i < count; i++) {
        tsr_shape shape = parts[i]->view.shape;
        if (free_axis >= 0) shape.extent[free_axis] = parts[0]->view.shape.extent[free_axis];
        if (!tsr_shape_equal(&shape, &parts[0]->view.shape))
            tsr_raise(&graph->arena, TSR_ERR_SHAPE, "cannot %s shapes %s and %s, of parts 0 and %d: they must match%s",
                      name, tsr_shape_text(&parts[0]->view.shape).text, tsr_shape_text(&parts[i]->view.shape).text, i,
                      free_axis >= 0 ? " on all but the joined axis" : "");
        if (parts[i]->dtype != parts[0]->dtype)
            tsr_raise(&graph->arena, TSR_ERR_DTYPE, "cannot %s %s and %s, of parts 0 and %d; convert with astype", name,
                      tsr_dtype_name(parts[0]->dtype), tsr_dtype_name(parts[i]->dtype), i);
    }
}

const tsr_ref *tsr_compose_concatenate(tsr_graph *graph, int count, const tsr_ref *const *parts, int axis)
{
    if (count < 1) tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "there must be at least one tensor to concatenate");
    tsr_shape shape = parts[0]->view.shape;
    tsr_compose_require(graph, tsr_compose_axis(axis, shape.ndim, &axis));
    check_parts(graph, "concatenate", count, parts, axis);
    tsr_box *boxes = TSR_NEW(&graph->arena, tsr_box, count);
    shape.extent[axis] = 0;
    for (int i = 0; i < count; i++) {
        const int64_t start = shape.extent[axis];
        shape.extent[axis] += parts[i]->view.shape.extent[axis];
        tsr_compose_require(graph, tsr_shape_read(shape.ndim, shape.extent, &shape));
        boxes[i] = tsr_box_whole(&shape);
        boxes[i].lo[axis] = start;
    }
    return tsr_graph_pieces(graph, &shape, count, parts, boxes);
}

const tsr_ref *tsr_compose_stack(tsr_graph *graph, int count, const tsr_ref *const *parts, int axis)
{
    if (count < 1) tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "there must be at least one tensor to stack");
    check_parts(graph, "stack", count, parts, -1);
    const tsr_ref **layers = TSR_NEW(&graph->arena, const tsr_ref *, count);
    for (int i = 0; i < count; i++) {
        tsr_ref *layer = tsr_graph_ref(graph, parts[i]);
        tsr_compose_require(graph, tsr_compose_new_axis(&layer->view, axis));
        layers[i] = layer;
    }
    return tsr_compose_concatenate(graph, count, layers, axis);
}

static tsr_shape padded_shape(tsr_graph *graph, const tsr_shape *inner, const int64_t *before, const int64_t *after)
{
    tsr_shape shape = *inner;
    for (int axis = 0; axis < shape.ndim; axis++) {
        int64_t *extent = &shape.extent[axis];
        if (before[axis] < 0 || after[axis] < 0 || __builtin_add_overflow(*extent, before[axis], extent) ||
            __builtin_add_overflow(*extent, after[axis], extent))
            tsr_raise(&graph->arena, TSR_ERR_SHAPE,
                      "cannot pad axis %d by %" PRId64 " and %" PRId64 ": a width is negative or too large", axis,
                      before[axis], after[axis]);
    }
    tsr_compose_require(graph, tsr_shape_read(shape.ndim, shape.extent, &shape));
    return shape;
}

const tsr_ref *tsr_compose_pad(tsr_graph *graph, const tsr_ref *a, const int64_t *before, const int64_t *after,
                               const tsr_ref *fill)
{
    const tsr_shape shape = padded_shape(graph, &a->view.shape, before, after);
    const tsr_ref **parts = TSR_NEW(&graph->arena, const tsr_ref *, 2 * shape.ndim + 1);
    tsr_box *boxes = TSR_NEW(&graph->arena, tsr_box, 2 * shape.ndim + 1);
    int count = 0;
    tsr_box rest = tsr_box_whole(&shape);
    /* Peel a slab off each side of each axis in turn. What is left at the end is `a`. */
    for (int axis = 0; axis < shape.ndim; axis++) {
        tsr_box slabs[2] = {rest, rest};
        slabs[0].hi[axis] = rest.lo[axis] = before[axis];
        slabs[1].lo[axis] = rest.hi[axis] = shape.extent[axis] - after[axis];
        for (int side = 0; side < 2; side++) {
            if (tsr_box_count(&slabs[side]) == 0) continue;
            const tsr_shape slab = tsr_box_shape(&slabs[side]);
            parts[count] = tsr_compose_broadcast(graph, fill, &slab);
            boxes[count++] = slabs[side];
        }
    }
    parts[count] = a;
    boxes[count++] = rest;
    return tsr_graph_pieces(graph, &shape, count, parts, boxes);
}
