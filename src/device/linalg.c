#include "src/device/linalg.h"

bool tsr_matrices_are_tiny(const tsr_matrices *problem)
{
    /* One thread takes all the right-hand sides of a matrix. */
    enum { MOST_SIDES = 64 };
    return problem->options.task != TSR_MATRIX_EIG && problem->rows <= TSR_TINY_ORDER &&
           problem->options.width <= MOST_SIDES;
}

const char *tsr_matrices_routine(const tsr_matrices *problem)
{
    if (problem->options.task == TSR_MATRIX_EIG) return TSR_ROUTINE_EIG;
    return tsr_matrices_are_tiny(problem) ? TSR_ROUTINE_TINY_MATRICES : TSR_ROUTINE_MATRICES;
}

int tsr_matrix_result_count(const tsr_matrix_options *options)
{
    if (options->task < TSR_MATRIX_QR || options->width == 0) return 1;
    return options->task == TSR_MATRIX_SVD ? 3 : 2;
}

tsr_dtype tsr_matrix_result(const tsr_matrices *problem, int result, tsr_shape *shape)
{
    const tsr_matrix_task task = problem->options.task;
    const tsr_dtype real = tsr_dtype_real(problem->dtype);
    const bool gives_values = task >= TSR_MATRIX_EIGH && result == 0;
    if (gives_values || task == TSR_MATRIX_PIVOTS)
        *shape = (tsr_shape){1, {problem->columns}};
    else if (task == TSR_MATRIX_CHOLESKY || (task == TSR_MATRIX_QR && result == 0))
        *shape = (tsr_shape){2, {problem->columns, problem->columns}};
    else
        *shape = (tsr_shape){2, {problem->rows, problem->options.width}};
    if (task == TSR_MATRIX_EIG) return real == TSR_FLOAT32 ? TSR_COMPLEX64 : TSR_COMPLEX128;
    return gives_values ? real : problem->dtype;
}

size_t tsr_matrix_result_bytes(const tsr_matrices *problem, int result)
{
    tsr_shape shape;
    const tsr_dtype dtype = tsr_matrix_result(problem, result, &shape);
    return (size_t)tsr_shape_count(&shape) * tsr_dtype_size(dtype);
}

int64_t tsr_tall_qr_chunks(const tsr_tall_qr *problem, int64_t rows)
{
    enum { CHUNK_BYTES = 2 << 20, LEAST_ASPECT = 8 };
    const int64_t row_bytes = problem->columns * (int64_t)tsr_dtype_size(problem->dtype);
    const int64_t most_rows = tsr_max64(CHUNK_BYTES / row_bytes, LEAST_ASPECT * problem->columns);
    return (rows + most_rows - 1) / most_rows;
}

size_t tsr_tall_qr_tree_bytes(const tsr_tall_qr *problem)
{
    int64_t total = 0;
    int64_t rows = problem->rows;
    do {
        rows = tsr_tall_qr_chunks(problem, rows) * problem->columns;
        total += rows;
    } while (rows > problem->columns);
    return (size_t)(total * problem->columns) * tsr_dtype_size(problem->dtype);
}
