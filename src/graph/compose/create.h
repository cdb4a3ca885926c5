/* Values that come from a formula, equal to NumPy's. See basic.h for the rules. */
#ifndef TSR_SRC_GRAPH_COMPOSE_CREATE_H
#define TSR_SRC_GRAPH_COMPOSE_CREATE_H

#include "src/graph/compose/basic.h"

/* `value` is cast as by astype. */
const tsr_ref *tsr_compose_full(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number value);
/* In row-major order. As in NumPy's arange, the first two elements are cast to `dtype`, and their difference is the
 * step. */
const tsr_ref *tsr_compose_progression(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number first,
                                       tsr_number second);
/* The progression from `start` and `start + step`. For an integer dtype both are whole, and the sum is exact. */
const tsr_ref *tsr_compose_arange(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number start,
                                  tsr_number step);
/* Computed in `working`, a float or complex dtype. An integer `dtype` rounds down. */
const tsr_ref *tsr_compose_linspace(tsr_graph *graph, tsr_dtype dtype, tsr_dtype working, int64_t count,
                                    tsr_number start, tsr_number stop, bool endpoint);
/* The exact values, rounded down, which NumPy's are not past 2^53. The integer `dtype` holds both bounds. */
const tsr_ref *tsr_compose_integer_linspace(tsr_graph *graph, tsr_dtype dtype, int64_t count, tsr_number start,
                                            tsr_number stop, bool endpoint);
const tsr_ref *tsr_compose_eye(tsr_graph *graph, tsr_dtype dtype, int64_t rows, int64_t columns, int64_t offset);
/* Float64, from TSR_OP_RANDOM or TSR_OP_NORMAL. The seed is a run-time scalar. */
const tsr_ref *tsr_compose_random(tsr_graph *graph, tsr_op op, const tsr_shape *shape, uint64_t seed);

#endif
