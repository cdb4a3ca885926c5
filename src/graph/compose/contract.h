/* Contractions. See basic.h for the rules. All operands have one dtype, and negative axes count from the end. */
#ifndef TSR_SRC_GRAPH_COMPOSE_CONTRACT_H
#define TSR_SRC_GRAPH_COMPOSE_CONTRACT_H

#include "src/graph/compose/basic.h"

enum { TSR_MAX_EINSUM_OPERANDS = 64 };

/* A setup asks for target = alpha * contraction + beta * target. All zeros, or NULL, gives the plain contraction. */
typedef struct tsr_contract_setup {
    const tsr_ref *target;       /* NULL for a new value */
    const tsr_ref *alpha, *beta; /* Each is NULL or a 0-d run-time scalar of the result's dtype. Beta needs a target. */
    bool conjugate_a, conjugate_b; /* They apply to the first operand and the second. */
    bool converts;                 /* Multiply and sum in `dtype`, which the result then has. */
    tsr_dtype dtype;
} tsr_contract_setup;

typedef struct tsr_dot_axes {
    tsr_axes a_contracted, b_contracted, a_batch, b_batch;
} tsr_dot_axes;

/* Each returns what it wrote. Float16 is multiplied and summed in float32, and rounded once. */

/* With no batch axes, this is tensordot. */
const tsr_ref *tsr_compose_dot_general(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b, const tsr_dot_axes *axes,
                                       const tsr_contract_setup *setup);
const tsr_ref *tsr_compose_matmul(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b,
                                  const tsr_contract_setup *setup);
const tsr_ref *tsr_compose_vdot(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b, const tsr_contract_setup *setup);
/* The result is never a view, even where NumPy's is, as in "ii->i". */
const tsr_ref *tsr_compose_einsum(tsr_graph *graph, const char *subscripts, int count, const tsr_ref *const *operands,
                                  const tsr_contract_setup *setup);

#endif
