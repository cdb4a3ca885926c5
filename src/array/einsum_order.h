/* The strides of NumPy 2.4's einsum. With `optimize`, they follow from the pairs in which NumPy would contract the
 * operands, so those are worked out here. Tessera chooses its own pairs. */
#ifndef TSR_SRC_ARRAY_EINSUM_ORDER_H
#define TSR_SRC_ARRAY_EINSUM_ORDER_H

#include "src/array/object.h"
#include "src/graph/compose/einsum.h"

/* The argument `optimize`. */
typedef struct tsr_einsum_path {
    enum { TSR_EINSUM_AT_ONCE, TSR_EINSUM_GREEDY, TSR_EINSUM_OPTIMAL, TSR_EINSUM_LISTED } kind;
    double most_elements; /* It bounds the product of a pair. With 0, the largest operand or the result does. */
    int step_count;
    uint64_t steps[TSR_MAX_EINSUM_OPERANDS]; /* Each has a bit for the places of the operands that it takes. */
} tsr_einsum_path;

/* `optimize` may be NULL. It may flush. */
tsr_einsum_path tsr_to_einsum_path(tsr_tracer *tracer, const tsr_object *optimize, int operand_count);
/* Give a path its steps, unless they were listed. */
void tsr_einsum_path_find(tsr_arena *arena, const tsr_network *network, tsr_einsum_path *path);
/* Give the strides to `result`, the einsum of the tensors `operands`, and return it. */
tsr_object tsr_strides_contracted(tsr_tracer *tracer, tsr_object result, const tsr_einsum *einsum,
                                  const tsr_object *operands, tsr_einsum_path *path);

#endif
