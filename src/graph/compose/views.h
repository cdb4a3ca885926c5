/* NumPy's views, with their arguments checked. Negative axes and indices count from the end.
 *
 * These need no graph: they return a status, and a failure leaves the view as it was. On a reference, write
 *     tsr_ref *b = tsr_graph_ref(graph, a);
 *     tsr_compose_require(graph, tsr_compose_transpose(&b->view, NULL)); */
#ifndef TSR_SRC_GRAPH_COMPOSE_VIEWS_H
#define TSR_SRC_GRAPH_COMPOSE_VIEWS_H

#include <tessera/index.h>

#include "src/base/view.h"

/* Set `*out` to `axis` counted from the front. */
tsr_status tsr_compose_axis(int axis, int ndim, int *out);
/* The same for a list, in which no axis may come twice. `*bits` gets one bit an axis. Either output may be NULL. */
tsr_status tsr_compose_axes(const tsr_axes *axes, int ndim, tsr_axes *out, uint32_t *bits);

tsr_status tsr_compose_slice(tsr_view *view, int axis, tsr_slice slice);
/* An integer index, which removes the axis. */
tsr_status tsr_compose_select(tsr_view *view, int axis, int64_t index);
/* A new axis of extent 1, which is `axis` of the result. */
tsr_status tsr_compose_new_axis(tsr_view *view, int axis);
/* NULL reverses the axes. */
tsr_status tsr_compose_transpose(tsr_view *view, const tsr_axes *axes);
tsr_status tsr_compose_broadcast_to(tsr_view *view, const tsr_shape *shape);
tsr_status tsr_compose_diagonal(tsr_view *view, int64_t offset, int axis1, int axis2);

/* The shape that both broadcast to. `out` may be one of them. */
tsr_status tsr_compose_common_shape(const tsr_shape *a, const tsr_shape *b, tsr_shape *out);
/* Give the view `shape` if only axes of extent 1 come or go, and say whether it did. */
bool tsr_compose_reshape_view(tsr_view *view, const tsr_shape *shape);

#endif
