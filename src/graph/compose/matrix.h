/* The parts of which linear algebra is composed. See basic.h for the rules. The last two axes of an operand are a
 * matrix, the others are a batch, and negative axes count from the end. */
#ifndef TSR_SRC_GRAPH_COMPOSE_MATRIX_H
#define TSR_SRC_GRAPH_COMPOSE_MATRIX_H

#include "src/device/linalg.h"
#include "src/graph/compose/basic.h"

static inline int64_t tsr_matrix_rows(const tsr_ref *a)
{
    return a->view.shape.extent[a->view.shape.ndim - 2];
}

static inline int64_t tsr_matrix_columns(const tsr_ref *a)
{
    return a->view.shape.extent[a->view.shape.ndim - 1];
}

/* Raise unless `a` is a batch of matrices, or of square ones, with a dtype that LAPACK has. */
void tsr_matrix_check(tsr_graph *graph, const tsr_ref *a);
void tsr_matrix_check_square(tsr_graph *graph, const tsr_ref *a);
/* Raise unless both have one dtype. */
void tsr_matrix_check_dtypes(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b);
/* The distance from 1 to the next number, in the parts of a dtype that LAPACK has. */
double tsr_matrix_epsilon(tsr_dtype dtype);
/* `a` as float64 or complex128. */
const tsr_ref *tsr_matrix_in_double(tsr_graph *graph, const tsr_ref *a);
/* The identity, broadcast to the shape of square matrices. */
const tsr_ref *tsr_matrix_identity_like(tsr_graph *graph, const tsr_ref *a);

/* These three give views. */
const tsr_ref *tsr_matrix_transpose(tsr_graph *graph, const tsr_ref *a);
const tsr_ref *tsr_matrix_slice(tsr_graph *graph, const tsr_ref *a, int axis, int64_t start, int64_t stop);
const tsr_ref *tsr_matrix_new_axis(tsr_graph *graph, const tsr_ref *a, int axis);

/* The conjugate, which is `a` itself if that is real. */
const tsr_ref *tsr_matrix_conjugate(tsr_graph *graph, const tsr_ref *a);
const tsr_ref *tsr_matrix_unary(tsr_graph *graph, tsr_op op, const tsr_ref *a);
/* `b` is converted to a's dtype, and broadcast to its shape. */
const tsr_ref *tsr_matrix_binary(tsr_graph *graph, tsr_op op, const tsr_ref *a, const tsr_ref *b);
/* `a` where the condition holds, which is broadcast, and elsewhere a number. */
const tsr_ref *tsr_matrix_where(tsr_graph *graph, const tsr_ref *condition, const tsr_ref *a, double otherwise);
/* The same, with a tensor of a's shape and dtype for the number. */
const tsr_ref *tsr_matrix_choose(tsr_graph *graph, const tsr_ref *condition, const tsr_ref *a, const tsr_ref *b);
/* A fold over the last axis. */
const tsr_ref *tsr_matrix_fold(tsr_graph *graph, tsr_op op, const tsr_ref *a);
/* A bool matrix of a's rows and columns: whether `op` holds of the row's index and the column's. */
const tsr_ref *tsr_matrix_compare_indices(tsr_graph *graph, tsr_op op, const tsr_ref *a);
/* The product a^H b. */
const tsr_ref *tsr_matrix_adjoint_product(tsr_graph *graph, const tsr_ref *a, const tsr_ref *b);

/* The dtype and shape of one result of a task on a batch of this shape. */
tsr_value tsr_matrix_value(const tsr_matrices *problem, const tsr_shape *batch, int result);
/* Add a task's node, and return its results. `second` is as dist/ops/linalg/method.h says, or NULL. If the matrices are
 * empty, there are TSR_MATRIX_RESULTS results and no node. */
const tsr_ref *tsr_matrix_apply(tsr_graph *graph, tsr_matrix_options options, const tsr_ref *a, const tsr_ref *second);

#endif
