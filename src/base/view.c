#include "src/base/view.h"

#include <stdlib.h>

/* Restore the rule that no stored index follows an axis of extent 1 or 0. */
static void normalize(tsr_view *view)
{
    for (int j = 0; j < view->stored_ndim; j++)
        if (view->axis[j] < 0 || view->shape.extent[view->axis[j]] <= 1) {
            view->axis[j] = -1;
            view->step[j] = 0;
        }
}

void tsr_view_set_whole(tsr_view *view, const tsr_shape *shape)
{
    view->shape.ndim = view->stored_ndim = shape->ndim;
    for (int j = 0; j < shape->ndim; j++) {
        const bool is_followed = shape->extent[j] > 1;
        view->shape.extent[j] = shape->extent[j];
        view->axis[j] = is_followed ? j : -1;
        view->offset[j] = 0;
        view->step[j] = is_followed;
    }
}

tsr_view tsr_view_whole(const tsr_shape *shape)
{
    tsr_view view = {0};
    tsr_view_set_whole(&view, shape);
    return view;
}

void tsr_view_slice(tsr_view *view, int axis, int64_t start, int64_t step, int64_t count)
{
    for (int j = 0; j < view->stored_ndim; j++)
        if (view->axis[j] == axis) {
            if (count > 0) view->offset[j] += start * view->step[j];
            if (count > 1) view->step[j] *= step;
        }
    view->shape.extent[axis] = count;
    normalize(view);
}

void tsr_view_crop(tsr_view *view, const tsr_box *box)
{
    for (int axis = 0; axis < box->ndim; axis++)
        tsr_view_slice(view, axis, box->lo[axis], 1, box->hi[axis] - box->lo[axis]);
}

void tsr_view_select(tsr_view *view, int axis, int64_t index)
{
    tsr_view_slice(view, axis, index, 1, 1);
    view->shape.ndim--;
    for (int i = axis; i < view->shape.ndim; i++) view->shape.extent[i] = view->shape.extent[i + 1];
    for (int j = 0; j < view->stored_ndim; j++) view->axis[j] -= view->axis[j] > axis;
}

void tsr_view_insert(tsr_view *view, int axis, int64_t extent)
{
    for (int i = view->shape.ndim++; i > axis; i--) view->shape.extent[i] = view->shape.extent[i - 1];
    view->shape.extent[axis] = extent;
    for (int j = 0; j < view->stored_ndim; j++) view->axis[j] += view->axis[j] >= axis;
}

void tsr_view_rearrange(tsr_view *view, const tsr_shape *shape, const int *to)
{
    for (int j = 0; j < view->stored_ndim; j++)
        if (view->axis[j] >= 0) view->axis[j] = to[view->axis[j]];
    view->shape = *shape;
    normalize(view);
}

tsr_view tsr_view_compose(const tsr_view *outer, const tsr_view *inner)
{
    tsr_view view = *inner;
    view.shape = outer->shape;
    for (int j = 0; j < inner->stored_ndim; j++) {
        const int between = inner->axis[j];
        if (between < 0) continue;
        view.axis[j] = outer->axis[between];
        view.offset[j] += inner->step[j] * outer->offset[between];
        view.step[j] *= outer->step[between];
    }
    return view;
}

static int64_t floor_divide(int64_t a, int64_t b)
{
    return b == 1 ? a : a / b - (a % b < 0);
}

bool tsr_view_preimage(const tsr_view *view, const tsr_box *stored, tsr_box *positions)
{
    for (int j = 0; j < view->stored_ndim; j++) {
        const int axis = view->axis[j];
        const int64_t first = stored->lo[j] - view->offset[j];
        const int64_t last = stored->hi[j] - 1 - view->offset[j];
        if (axis < 0) {
            if (first > 0 || last < 0) return false;
            continue;
        }
        const int64_t step = view->step[j];
        const int64_t lo = -floor_divide(step > 0 ? -first : last, llabs(step));
        const int64_t hi = floor_divide(step > 0 ? last : -first, llabs(step)) + 1;
        positions->lo[axis] = tsr_max64(positions->lo[axis], lo);
        positions->hi[axis] = tsr_min64(positions->hi[axis], hi);
        if (positions->lo[axis] >= positions->hi[axis]) return false;
    }
    return tsr_box_count(positions) > 0;
}

void tsr_view_address(const tsr_view *view, const int64_t *stored_stride, int64_t *offset, int64_t *stride)
{
    for (int axis = 0; axis < view->shape.ndim; axis++) stride[axis] = 0;
    for (int j = 0; j < view->stored_ndim; j++) {
        *offset += view->offset[j] * stored_stride[j];
        if (view->axis[j] >= 0) stride[view->axis[j]] += view->step[j] * stored_stride[j];
    }
}

bool tsr_view_equal(const tsr_view *a, const tsr_view *b)
{
    if (a->stored_ndim != b->stored_ndim || !tsr_shape_equal(&a->shape, &b->shape)) return false;
    for (int j = 0; j < a->stored_ndim; j++)
        if (a->axis[j] != b->axis[j] || a->offset[j] != b->offset[j] || a->step[j] != b->step[j]) return false;
    return true;
}

bool tsr_view_is_whole(const tsr_view *view, const tsr_shape *stored)
{
    if (view->stored_ndim != stored->ndim || !tsr_shape_equal(&view->shape, stored)) return false;
    for (int j = 0; j < stored->ndim; j++) {
        if (stored->extent[j] > 0 && view->offset[j] != 0) return false;
        if (stored->extent[j] > 1 && (view->axis[j] != j || view->step[j] != 1)) return false;
    }
    return true;
}

uint32_t tsr_view_broadcast_axes(const tsr_view *view)
{
    uint32_t axes = 0;
    for (int axis = 0; axis < view->shape.ndim; axis++)
        if (view->shape.extent[axis] > 1) axes |= 1U << axis;
    for (int j = 0; j < view->stored_ndim; j++)
        if (view->axis[j] >= 0) axes &= ~(1U << view->axis[j]);
    return axes;
}

bool tsr_view_keeps_order(const tsr_view *view)
{
    for (int j = 0, last = -1; j < view->stored_ndim; j++) {
        if (view->axis[j] < 0) continue;
        if (view->axis[j] <= last || view->step[j] != 1) return false;
        last = view->axis[j];
    }
    return true;
}

bool tsr_view_repeats(const tsr_view *view)
{
    return tsr_view_broadcast_axes(view) != 0 && tsr_shape_count(&view->shape) > 0;
}

bool tsr_view_covers(const tsr_view *view, const tsr_shape *stored)
{
    if (tsr_shape_count(&view->shape) != tsr_shape_count(stored) || tsr_view_repeats(view)) return false;
    for (int j = 0; j < view->stored_ndim && tsr_shape_count(stored) > 0; j++) {
        int64_t lo, hi;
        tsr_view_stored_range(view, j, &lo, &hi);
        if (lo < 0 || hi > stored->extent[j]) return false; /* It has ghosts in the place of some elements. */
    }
    return true;
}

void tsr_view_stored_range(const tsr_view *view, int j, int64_t *lo, int64_t *hi)
{
    const int64_t length = view->axis[j] < 0 ? 0 : view->step[j] * (view->shape.extent[view->axis[j]] - 1);
    *lo = view->offset[j] + tsr_min64(length, 0);
    *hi = view->offset[j] + tsr_max64(length, 0) + 1;
}

bool tsr_view_may_overlap(const tsr_view *a, const tsr_view *b)
{
    if (tsr_shape_count(&a->shape) == 0 || tsr_shape_count(&b->shape) == 0) return false;
    for (int j = 0; j < a->stored_ndim; j++) {
        int64_t a_lo = 0, a_hi = 0, b_lo = 0, b_hi = 0;
        tsr_view_stored_range(a, j, &a_lo, &a_hi);
        tsr_view_stored_range(b, j, &b_lo, &b_hi);
        if (a_hi <= b_lo || b_hi <= a_lo) return false;
        const int64_t divisor = tsr_common_divisor(a->step[j], b->step[j]);
        if (divisor > 1 && (a->offset[j] - b->offset[j]) % divisor != 0) return false;
    }
    return true;
}

void tsr_view_hash_structure(const tsr_view *view, tsr_hash *hash)
{
    tsr_hash_word(hash, (uint64_t)view->shape.ndim);
    for (int j = 0; j < view->stored_ndim; j++)
        tsr_hash_word(hash, (uint64_t)view->step[j] * 32 + (uint64_t)view->axis[j]);
}

void tsr_view_hash(const tsr_view *view, tsr_hash *hash)
{
    tsr_view_hash_structure(view, hash);
    tsr_hash_numbers(hash, view->shape.ndim, view->shape.extent);
    tsr_hash_numbers(hash, view->stored_ndim, view->offset);
}
