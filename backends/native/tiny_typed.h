/* The loops over tiny matrices and tridiagonal systems of the dtype T. tiny.c reads this once for each dtype,
 * and again with TINY_CONSTANT_ORDERS for the commonest real problems, whose loops are then unrolled. */
#include "kernels/scalar/tiny.h"

TINY_FUNCTION void TINY(loop)(const tsr_native_matrices *job, tsr_matrix_task task, int rows, int64_t from, int64_t to)
{
    const tsr_matrix_options options = job->problem->options;
    const int columns = (int)job->problem->columns;
    const tsr_native_matrices own = *job; /* No store can change this copy. */
    for (int64_t i = from; i < to; i++) {
        const tsr_native_matrix one = tsr_native_matrix_at(&own, i);
        *one.fault =
            TINY(task)((int)task, rows, columns, (int)options.width, options.is_upper, options.has_unit_diagonal, one.a,
                       one.b, one.results[0], one.results[1], one.results[2]);
    }
}

#ifdef TINY_CONSTANT_ORDERS
TINY_FUNCTION void TINY(by_order)(const tsr_native_matrices *job, tsr_matrix_task task, int64_t from, int64_t to)
{
    if (job->problem->rows == 2)
        TINY(loop)(job, task, 2, from, to);
    else if (job->problem->rows == 3)
        TINY(loop)(job, task, 3, from, to);
    else
        TINY(loop)(job, task, 4, from, to);
}

static void TINY(matrices)(const tsr_native_matrices *job, int64_t from, int64_t to)
{
    const tsr_matrix_task task = job->problem->options.task;
    if (task == TSR_MATRIX_SOLVE)
        TINY(by_order)(job, TSR_MATRIX_SOLVE, from, to);
    else if (task == TSR_MATRIX_PIVOTS)
        TINY(by_order)(job, TSR_MATRIX_PIVOTS, from, to);
    else
        TINY(by_order)(job, TSR_MATRIX_CHOLESKY, from, to);
}
#else
static void TINY(matrices)(const tsr_native_matrices *job, int64_t from, int64_t to)
{
    TINY(loop)(job, job->problem->options.task, (int)job->problem->rows, from, to);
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
#endif

#undef T
