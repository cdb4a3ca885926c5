/* The methods by which the ranks do a tsr_matrix_task. A node's parameters are its tsr_matrix_options, and its first
 * operand is the matrices. The second is b in a solve. In a task that iterates, it is an int32 for each matrix, which
 * is not 0 if the matrix is not finite. */
#ifndef TSR_DIST_OPS_LINALG_METHOD_H
#define TSR_DIST_OPS_LINALG_METHOD_H

#include "dist/ops/linalg/batches.h"

typedef struct tsr_matrix_method tsr_matrix_method;

/* A statement's choice. */
typedef struct tsr_matrix_choice {
    const tsr_matrix_method *method;
    tsr_matrices whole;      /* This is the work of all the ranks. It names no buffers. */
    tsr_shape batch_shape;   /* The operands and the results start with these axes. */
    const tsr_layout *batch; /* The method sets it to the ranks that learn whether each matrix is finite. */
    const void *own;         /* The method's `place` may leave something here for its `lower`. */
} tsr_matrix_choice;

struct tsr_matrix_method {
    void (*place)(tsr_planner *planner, tsr_statement *statement, tsr_matrix_choice *choice);
    void (*lower)(tsr_planner *planner, const tsr_statement *statement);
};

/* Whole matrices on each rank; a tree of QR factorizations of blocks of rows; and ScaLAPACK. */
extern const tsr_matrix_method tsr_method_whole, tsr_method_tall, tsr_method_cyclic;

/* A matrix of more bytes than this is large, and no rank should hold all of it. */
int64_t tsr_largest_small_matrix(const tsr_machine *machine);
/* Whether plans may use ScaLAPACK. */
bool tsr_has_scalapack(const tsr_machine *machine);

static inline bool tsr_task_solves(tsr_matrix_task task)
{
    return task == TSR_MATRIX_SOLVE || task == TSR_MATRIX_SUBSTITUTE;
}

static inline bool tsr_task_iterates(tsr_matrix_task task)
{
    return task >= TSR_MATRIX_EIGH;
}

static inline tsr_fault_kind tsr_task_fault(tsr_matrix_task task)
{
    if (tsr_task_iterates(task)) return TSR_FAULT_UNCONVERGED;
    return task == TSR_MATRIX_CHOLESKY ? TSR_FAULT_INDEFINITE : TSR_FAULT_SINGULAR;
}

#endif
