/* Operations that move elements to other positions. See basic.h for the rules. Negative axes count from the end. */
#ifndef TSR_SRC_GRAPH_COMPOSE_REARRANGE_H
#define TSR_SRC_GRAPH_COMPOSE_REARRANGE_H

#include "src/graph/compose/basic.h"

/* Of one concatenation or stack. The planner takes about 4 KiB for each, however small it is. */
enum { TSR_MAX_PARTS = 1 << 16 };

/* One extent may be -1. If only axes of extent 1 come or go, the result is a view of `a`, with the same `value`. */
const tsr_ref *tsr_compose_reshape(tsr_graph *graph, const tsr_ref *a, int ndim, const int64_t *extent);
/* One shift for each of `axes`, which may repeat. With NULL for `axes`, `shifts[0]` rolls in row-major order. */
const tsr_ref *tsr_compose_roll(tsr_graph *graph, const tsr_ref *a, const tsr_axes *axes, const int64_t *shifts);
const tsr_ref *tsr_compose_concatenate(tsr_graph *graph, int count, const tsr_ref *const *parts, int axis);
const tsr_ref *tsr_compose_stack(tsr_graph *graph, int count, const tsr_ref *const *parts, int axis);
/* One width an axis in `before` and `after`. `fill` is 0-d, with a's dtype. */
const tsr_ref *tsr_compose_pad(tsr_graph *graph, const tsr_ref *a, const int64_t *before, const int64_t *after,
                               const tsr_ref *fill);

#endif
