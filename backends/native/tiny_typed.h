/* The loops over tiny matrices and tridiagonal systems of the dtype T. tiny.c reads this once for each dtype. */
#include "kernels/scalar/tiny.h"

TINY_FUNCTION void TINY(loop)(const tsr_native_matrices *job, tsr_matrix_task task, int rows, int64_t from, int64_t to)
{
    const tsr_matrix_options options = job->problem->options;
    const int columns = (int)job->problem->columns;
    for (int64_t i = from; i < to; i++) {
        const tsr_native_matrix one = tsr_native_matrix_at(job, i);
        *one.fault =
            TINY(task)((int)task, rows, columns, (int)options.width, options.is_upper, options.has_unit_diagonal, one.a,
                       one.b, one.results[0], one.results[1], one.results[2]);
    }
}

/* The commonest real problems get loops in which the order is a constant. */
TINY_FUNCTION void TINY(by_order)(const tsr_native_matrices *job, tsr_matrix_task task, int64_t from, int64_t to)
{
    const int rows = (int)job->problem->rows;
    if (rows > TINY_ORDER) __builtin_unreachable();
#ifndef TINY_COMPLEX
    if (rows == 2)
        TINY(loop)(job, task, 2, from, to);
    else if (rows == 3)
        TINY(loop)(job, task, 3, from, to);
    else if (rows == 4)
        TINY(loop)(job, task, 4, from, to);
    else
#endif
        TINY(loop)(job, task, rows, from, to);
}

static void TINY(matrices)(const tsr_native_matrices *job, int64_t from, int64_t to)
{
    const tsr_matrix_task task = job->problem->options.task;
    if (task == TSR_MATRIX_SOLVE)
        TINY(by_order)(job, TSR_MATRIX_SOLVE, from, to);
    else if (task == TSR_MATRIX_PIVOTS)
        TINY(by_order)(job, TSR_MATRIX_PIVOTS, from, to);
    else if (task == TSR_MATRIX_CHOLESKY)
        TINY(by_order)(job, TSR_MATRIX_CHOLESKY, from, to);
    else if (task == TSR_MATRIX_SUBSTITUTE)
        TINY(loop)(job, TSR_MATRIX_SUBSTITUTE, (int)job->problem->rows, from, to);
    else if (task == TSR_MATRIX_QR)
        TINY(loop)(job, TSR_MATRIX_QR, (int)job->problem->rows, from, to);
    else if (task == TSR_MATRIX_EIGH)
        TINY(loop)(job, TSR_MATRIX_EIGH, (int)job->problem->rows, from, to);
    else
        TINY(loop)(job, TSR_MATRIX_SVD, (int)job->problem->rows, from, to);
}

static void TINY(strip)(const struct systems *job, const struct strip *strip, void *work)
{
    const tsr_tridiagonal *problem = job->problem;
    TINY(lines) arrays[SYSTEM_ARRAYS];
    for (int i = 0; i < SYSTEM_ARRAYS; i++) {
        if (i < TSR_BANDS && problem->is_shared[i])
            arrays[i] = (TINY(lines)){job->arrays[i], 1, 0};
        else
            arrays[i] = (TINY(lines)){(T *)job->arrays[i] + strip->offset, problem->inner, strip->lane_step};
    }
    const TINY(lines) near = {work, strip->lanes, 1};
    const TINY(lines) far = {(T *)work + problem->length * strip->lanes, strip->lanes, 1};
    TINY(tridiagonal)
    (problem->length, strip->lanes, arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], near, far,
     job->faults + strip->line);
}

#undef T
