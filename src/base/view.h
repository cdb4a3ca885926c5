/* Views: affine maps from the indices of a shape to those of stored elements. */
#ifndef TSR_SRC_BASE_VIEW_H
#define TSR_SRC_BASE_VIEW_H

#include "src/base/hash.h"
#include "src/base/shape.h"

/* Stored index j is offset[j] + step[j] * index[axis[j]]. With axis[j] of -1 it is fixed, and its step is 0.
 * An axis that no stored index follows is broadcast, and one that several follow is a diagonal.
 * No stored index follows an axis of extent 1 or 0, so views that mean the same are equal. */
typedef struct tsr_view {
    tsr_shape shape;
    int stored_ndim;
    int axis[TSR_MAX_NDIM];
    int64_t offset[TSR_MAX_NDIM], step[TSR_MAX_NDIM];
} tsr_view;

/* None of these checks its arguments. Axes and indices are in range and not negative. */

tsr_view tsr_view_whole(const tsr_shape *shape);
/* The same in place, which is much faster, since most of a view is unused. */
void tsr_view_set_whole(tsr_view *view, const tsr_shape *shape);
/* Keep `count` positions of an axis, from `start`, `step` apart. */
void tsr_view_slice(tsr_view *view, int axis, int64_t start, int64_t step, int64_t count);
/* Keep the positions of a box. */
void tsr_view_crop(tsr_view *view, const tsr_box *box);
/* Fix an axis at `index`, and remove it. */
void tsr_view_select(tsr_view *view, int axis, int64_t index);
/* Add a broadcast axis before `axis`. */
void tsr_view_insert(tsr_view *view, int axis, int64_t extent);
/* Make old axis i into axis `to[i]` of `shape`: a transpose, a broadcast, a diagonal, or all at once.
 * An old axis has the extent of its new one, or has extent 1; then `to[i]` may also be -1. */
void tsr_view_rearrange(tsr_view *view, const tsr_shape *shape, const int *to);

/* The view that applies `outer` and then `inner`: the stored indices of `outer` are positions of `inner`. */
tsr_view tsr_view_compose(const tsr_view *outer, const tsr_view *inner);
/* Narrow `positions` to those that read the `stored` box, and say whether any are left. */
bool tsr_view_preimage(const tsr_view *view, const tsr_box *stored, tsr_box *positions);
/* Turn an address in stored indices, `*offset` + sum of index * stored_stride, into one in the view's positions. */
void tsr_view_address(const tsr_view *view, const int64_t *stored_stride, int64_t *offset, int64_t *stride);
/* The bounds lo <= i < hi of the indices that a view with elements reaches on stored axis `j`. */
void tsr_view_stored_range(const tsr_view *view, int j, int64_t *lo, int64_t *hi);

bool tsr_view_equal(const tsr_view *a, const tsr_view *b);
bool tsr_view_is_whole(const tsr_view *view, const tsr_shape *stored);
/* Whether the view reaches each stored element exactly once, in any order. */
bool tsr_view_covers(const tsr_view *view, const tsr_shape *stored);
/* A bit for each axis of more than one position that no stored index follows. */
uint32_t tsr_view_broadcast_axes(const tsr_view *view);
/* Whether the stored indices that move follow ascending axes, each with a step of 1. */
bool tsr_view_keeps_order(const tsr_view *view);
/* Whether several positions read one element. */
bool tsr_view_repeats(const tsr_view *view);
/* Whether two views of one array may reach a common element. They never do if the answer is false. */
bool tsr_view_may_overlap(const tsr_view *a, const tsr_view *b);
void tsr_view_hash(const tsr_view *view, tsr_hash *hash);
/* The same without the extents and the offsets. */
void tsr_view_hash_structure(const tsr_view *view, tsr_hash *hash);

#endif
