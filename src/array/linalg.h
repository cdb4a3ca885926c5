/* What the files of numpy.linalg's functions share. */
#ifndef TSR_SRC_ARRAY_LINALG_H
#define TSR_SRC_ARRAY_LINALG_H

#include "src/array/building.h"
#include "src/graph/compose/linalg.h"

#define TSR_SENDS_MATRICES                                                                                             \
    "A small matrix goes to all ranks, each of a batch to one, and a large one to ScaLAPACK's layout and back."
#define TSR_SENDS_TRIANGLES "A tall or wide matrix sends only small triangles. Others move as in `linalg.solve`."

/* Set `refs` to the first `count` arguments in the dtype that NumPy's linalg would give their results. */
void tsr_linalg_operands(tsr_tracer *tracer, const tsr_arguments *arguments, int count, const tsr_ref **refs);
const tsr_ref *tsr_linalg_operand(tsr_tracer *tracer, const tsr_arguments *arguments);
/* Give a result, or a tuple of them, the strides of a function of the matrices in the first argument. */
tsr_object tsr_linalg_ordered(const tsr_arguments *arguments, tsr_object result);
/* A tuple of results, which are views of different new values. */
tsr_object tsr_linalg_results(tsr_tracer *tracer, int count, const tsr_ref *const *refs);

#endif
