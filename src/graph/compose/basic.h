/* What all composed operations are made of.
 *
 * This folder builds NumPy's operations from the nodes of src/graph/graph.h, and that header's rules hold: the calls
 * run under the graph's arena and raise on bad arguments. They are strict, so the caller promotes dtypes and
 * broadcasts. A result is a new value that shares nothing with the operands, unless its call says otherwise. */
#ifndef TSR_SRC_GRAPH_COMPOSE_BASIC_H
#define TSR_SRC_GRAPH_COMPOSE_BASIC_H

#include "src/graph/compose/views.h"
#include "src/graph/graph.h"

/* Raise `status`, with the message that is set, unless it is TSR_OK. */
void tsr_compose_require(tsr_graph *graph, tsr_status status);

/* A run-time scalar, cast to `dtype` as by astype, and broadcast to `shape`, which is NULL for 0-d. */
const tsr_ref *tsr_compose_number(tsr_graph *graph, tsr_dtype dtype, tsr_number number, const tsr_shape *shape);
/* `a` itself if it has `dtype`, or else a cast of it. */
const tsr_ref *tsr_compose_convert(tsr_graph *graph, tsr_dtype dtype, const tsr_ref *a);
/* The dtype in which elements of `dtype` are summed: float32 for float16, and otherwise the same. */
tsr_dtype tsr_compose_wide_dtype(tsr_dtype dtype);
/* `a` converted to `dtype`, and then to the dtype in which that is summed. */
const tsr_ref *tsr_compose_widen(tsr_graph *graph, tsr_dtype dtype, const tsr_ref *a);
/* A view of `a`. */
const tsr_ref *tsr_compose_broadcast(tsr_graph *graph, const tsr_ref *a, const tsr_shape *shape);
/* `op` of `a` and a number, which is cast to a's dtype. */
const tsr_ref *tsr_compose_with_number(tsr_graph *graph, tsr_op op, const tsr_ref *a, tsr_number number);
/* Raise unless `target` has the dtype and shape of a result. */
void tsr_compose_check_target(tsr_graph *graph, const tsr_ref *target, tsr_dtype dtype, const tsr_shape *shape);
/* Copy `a` to `target`, which has its dtype and shape. */
void tsr_compose_assign(tsr_graph *graph, const tsr_ref *target, const tsr_ref *a);

/* Either bound, or both, may be NULL. */
const tsr_ref *tsr_compose_clip(tsr_graph *graph, const tsr_ref *a, const tsr_ref *low, const tsr_ref *high);

#endif
