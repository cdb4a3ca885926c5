/* Values that come from a formula, equal to NumPy's. See basic.h for the rules. */
#ifndef TSR_SRC_COMPOSE_CREATE_H
#define TSR_SRC_COMPOSE_CREATE_H

#include "src/compose/basic.h"

/* `value` is cast as by astype. */
const tsr_ref *tsr_compose_full(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number value);
/* The length of NumPy's arange(start, stop, step). */
int64_t tsr_compose_arange_count(tsr_graph *graph, tsr_number start, tsr_number stop, tsr_number step);
/* In row-major order. As in NumPy, `start` and `start + step` are cast to `dtype`, and their difference is the step. */
const tsr_ref *tsr_compose_arange(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number start,
                                  tsr_number step);
/* Computed in float64, or in complex128 for complex bounds. An integer dtype rounds down. */
const tsr_ref *tsr_compose_linspace(tsr_graph *graph, tsr_dtype dtype, int64_t count, tsr_number start, tsr_number stop,
                                    bool endpoint);
const tsr_ref *tsr_compose_eye(tsr_graph *graph, tsr_dtype dtype, int64_t rows, int64_t columns, int64_t offset);
/* Float64. The seed is a run-time scalar. */
const tsr_ref *tsr_compose_random(tsr_graph *graph, const tsr_shape *shape, uint64_t seed);

#endif
