/* Factorizations. The nodes take only the plain cases: a lower triangle, QR of a matrix that is not wide, and the SVD
 * of a square. The other cases, the scaling and the signs are composed here, and so are the same for every method. */
#include <inttypes.h>

#include "src/graph/compose/contract.h"
#include "src/graph/compose/create.h"
#include "src/graph/compose/linalg.h"
#include "src/graph/compose/rearrange.h"

const tsr_ref *tsr_compose_cholesky(tsr_graph *graph, const tsr_ref *a, bool is_upper)
{
    tsr_matrix_check_square(graph, a);
    const tsr_matrix_options options = {.task = TSR_MATRIX_CHOLESKY};
    if (!is_upper) return tsr_matrix_apply(graph, options, a, NULL);
    return tsr_matrix_transpose(graph, tsr_matrix_apply(graph, options, tsr_matrix_transpose(graph, a), NULL));
}

const tsr_ref *tsr_compose_hermitian(tsr_graph *graph, const tsr_ref *lower)
{
    tsr_matrix_check_square(graph, lower);
    const tsr_ref *is_kept = tsr_matrix_compare_indices(graph, TSR_OP_GREATER_EQUAL, lower);
    const tsr_ref *mirrored = tsr_matrix_conjugate(graph, tsr_matrix_transpose(graph, lower));
    const tsr_ref *whole = tsr_matrix_choose(graph, is_kept, lower, mirrored);
    if (tsr_dtype_kind(lower->dtype) != TSR_KIND_COMPLEX) return whole;
    const tsr_ref *real = tsr_compose_convert(graph, lower->dtype, tsr_matrix_unary(graph, TSR_OP_REAL, lower));
    return tsr_matrix_choose(graph, tsr_matrix_compare_indices(graph, TSR_OP_EQUAL, lower), real, whole);
}

/* Multiply the first rows or columns of a new value in place, one by each factor. */
static void scale_first(tsr_graph *graph, const tsr_ref *a, int axis, const tsr_ref *factors)
{
    const tsr_ref *part = tsr_matrix_slice(graph, a, axis, 0, tsr_matrix_columns(factors));
    factors = tsr_matrix_new_axis(graph, tsr_compose_convert(graph, a->dtype, factors), axis == -1 ? -2 : -1);
    tsr_graph_map(graph, TSR_OP_MULTIPLY, part, part, tsr_compose_broadcast(graph, factors, &part->view.shape), NULL);
}

/* QR with any signs and a square R, of a matrix that is not wide. */
static tsr_qr_factors plain_qr(tsr_graph *graph, const tsr_ref *a, tsr_vectors vectors)
{
    const int64_t widths[] = {0, tsr_matrix_columns(a), tsr_matrix_rows(a)};
    const tsr_ref *results =
        tsr_matrix_apply(graph, (tsr_matrix_options){TSR_MATRIX_QR, .width = widths[vectors]}, a, NULL);
    return (tsr_qr_factors){vectors == TSR_NO_VECTORS ? NULL : &results[1], &results[0]};
}

static tsr_qr_factors wide_qr(tsr_graph *graph, const tsr_ref *a, tsr_vectors vectors)
{
    const int64_t rows = tsr_matrix_rows(a);
    const tsr_qr_factors square = tsr_compose_qr(graph, tsr_matrix_slice(graph, a, -1, 0, rows), TSR_THIN_VECTORS);
    const tsr_ref *rest = tsr_matrix_adjoint_product(graph, square.q, tsr_matrix_slice(graph, a, -1, rows, TSR_OPEN));
    const tsr_ref *r = tsr_compose_concatenate(graph, 2, (const tsr_ref *[]){square.r, rest}, -1);
    return (tsr_qr_factors){vectors == TSR_NO_VECTORS ? NULL : square.q, r};
}

tsr_qr_factors tsr_compose_qr(tsr_graph *graph, const tsr_ref *a, tsr_vectors vectors)
{
    tsr_matrix_check(graph, a);
    const int64_t extra_rows = tsr_matrix_rows(a) - tsr_matrix_columns(a);
    if (extra_rows < 0) return wide_qr(graph, a, vectors);
    tsr_qr_factors factors = plain_qr(graph, a, vectors);
    tsr_ref *diagonal = tsr_graph_ref(graph, factors.r);
    tsr_compose_require(graph, tsr_compose_diagonal(&diagonal->view, 0, -2, -1));
    const tsr_ref *real = tsr_matrix_unary(graph, TSR_OP_REAL, diagonal);
    const tsr_ref *is_negative = tsr_compose_with_number(graph, TSR_OP_LESS, real, tsr_number_int(0));
    const tsr_ref *minus_one = tsr_compose_number(graph, a->dtype, tsr_number_int(-1), &real->view.shape);
    const tsr_ref *signs = tsr_matrix_where(graph, is_negative, minus_one, 1);
    if (factors.q) scale_first(graph, factors.q, -1, signs);
    /* Adding 0 keeps the zeros positive. */
    factors.r = tsr_matrix_binary(graph, TSR_OP_MULTIPLY, factors.r, tsr_matrix_new_axis(graph, signs, -1));
    factors.r = tsr_compose_with_number(graph, TSR_OP_ADD, factors.r, tsr_number_int(0));
    if (vectors != TSR_ALL_VECTORS || extra_rows == 0) return factors;
    int64_t before[TSR_MAX_NDIM] = {0}, after[TSR_MAX_NDIM] = {0};
    after[a->view.shape.ndim - 2] = extra_rows;
    factors.r =
        tsr_compose_pad(graph, factors.r, before, after, tsr_compose_number(graph, a->dtype, tsr_number_int(0), NULL));
    return factors;
}

/* For each row, its leading entry divided by that entry's size. Entries that would be equal but for rounding, as in the
 * vectors of a matrix with symmetries, must not decide, so the first of those near the largest leads. */
static const tsr_ref *leading_phases(tsr_graph *graph, const tsr_ref *rows)
{
    const tsr_shape line = {1, {tsr_matrix_columns(rows)}};
    const tsr_ref *largest = tsr_matrix_fold(graph, TSR_OP_MAXIMUM, tsr_matrix_unary(graph, TSR_OP_ABS, rows));
    const tsr_ref *least = tsr_compose_with_number(graph, TSR_OP_MULTIPLY, largest, tsr_number_real(0.999));
    const tsr_ref *is_near = tsr_matrix_binary(graph, TSR_OP_GREATER_EQUAL, tsr_matrix_unary(graph, TSR_OP_ABS, rows),
                                               tsr_matrix_new_axis(graph, least, -1));
    const tsr_ref *index = tsr_compose_broadcast(graph, tsr_graph_index(graph, &line), &rows->view.shape);
    const tsr_ref *first =
        tsr_matrix_fold(graph, TSR_OP_MINIMUM, tsr_matrix_where(graph, is_near, index, (double)line.extent[0]));
    const tsr_ref *leads = tsr_matrix_binary(graph, TSR_OP_EQUAL, index, tsr_matrix_new_axis(graph, first, -1));
    return tsr_matrix_unary(graph, TSR_OP_SIGN,
                            tsr_matrix_fold(graph, TSR_OP_ADD, tsr_matrix_where(graph, leads, rows, 0)));
}

/* Run a task that iterates. A matrix near overflow or underflow is first scaled by a power of two, and the values are
 * scaled back. The node is told which matrices are not finite, so that no library sees one. */
static const tsr_ref *iterate(tsr_graph *graph, tsr_matrix_task task, const tsr_ref *a, bool has_vectors)
{
    const bool is_single = tsr_dtype_real(a->dtype) == TSR_FLOAT32;
    const double limit = is_single ? 0x1p32 : 0x1p256, scale = is_single ? 0x1p88 : 0x1p640;
    const uint32_t matrix_axes = 3U << (a->view.shape.ndim - 2);
    const tsr_ref *largest = tsr_graph_fold(graph, TSR_OP_MAXIMUM, tsr_matrix_unary(graph, TSR_OP_ABS, a), matrix_axes);
    const tsr_ref *factor = tsr_compose_number(graph, largest->dtype, tsr_number_int(1), &largest->view.shape);
    const tsr_ref *is_not_huge = tsr_compose_with_number(graph, TSR_OP_LESS, largest, tsr_number_real(limit));
    const tsr_ref *is_not_faint = tsr_compose_with_number(graph, TSR_OP_GREATER, largest, tsr_number_real(1 / limit));
    factor = tsr_matrix_where(graph, is_not_faint, tsr_matrix_where(graph, is_not_huge, factor, 1 / scale), scale);
    factor = tsr_matrix_new_axis(graph, factor, -1);
    const tsr_ref *is_finite = tsr_matrix_unary(graph, TSR_OP_ISFINITE, largest);
    const tsr_ref *faults = tsr_graph_cast(graph, TSR_INT32, tsr_matrix_unary(graph, TSR_OP_INVERT, is_finite));
    const tsr_ref *scaled = tsr_matrix_binary(graph, TSR_OP_MULTIPLY, a, tsr_matrix_new_axis(graph, factor, -1));
    const tsr_matrix_options options = {task, .width = has_vectors ? tsr_matrix_rows(a) : 0};
    const tsr_ref *results = tsr_matrix_apply(graph, options, scaled, faults);
    factor = tsr_compose_broadcast(graph, tsr_compose_convert(graph, results->dtype, factor), &results->view.shape);
    tsr_graph_map(graph, TSR_OP_DIVIDE, results, results, factor, NULL);
    return results;
}

/* Fix the phases of vectors that are rows, and give them as columns. */
static const tsr_ref *as_eigenvectors(tsr_graph *graph, const tsr_ref *rows, bool are_conjugate)
{
    scale_first(graph, rows, -2, tsr_matrix_conjugate(graph, leading_phases(graph, rows)));
    return tsr_matrix_transpose(graph, are_conjugate ? tsr_matrix_conjugate(graph, rows) : rows);
}

/* The transpose of a Hermitian matrix is its conjugate, and has the conjugate eigenvectors. */
tsr_eigenpairs tsr_compose_eigh(tsr_graph *graph, const tsr_ref *a, bool is_upper, bool has_vectors)
{
    tsr_matrix_check_square(graph, a);
    if (is_upper) a = tsr_matrix_transpose(graph, a);
    const tsr_ref *lower = tsr_matrix_where(graph, tsr_matrix_compare_indices(graph, TSR_OP_GREATER_EQUAL, a), a, 0);
    const tsr_ref *results = iterate(graph, TSR_MATRIX_EIGH, lower, has_vectors);
    return (tsr_eigenpairs){results, has_vectors ? as_eigenvectors(graph, &results[1], !is_upper) : NULL};
}

tsr_eigenpairs tsr_compose_eig(tsr_graph *graph, const tsr_ref *a, bool has_vectors)
{
    tsr_matrix_check_square(graph, a);
    const tsr_ref *results = iterate(graph, TSR_MATRIX_EIG, a, has_vectors);
    return (tsr_eigenpairs){results, has_vectors ? as_eigenvectors(graph, &results[1], false) : NULL};
}

static tsr_svd_factors transposed_svd(tsr_graph *graph, tsr_svd_factors factors)
{
    if (!factors.u) return factors;
    return (tsr_svd_factors){tsr_matrix_transpose(graph, factors.vh), factors.s,
                             tsr_matrix_transpose(graph, factors.u)};
}

static void fix_svd_phases(tsr_graph *graph, tsr_svd_factors factors)
{
    const tsr_ref *phases = leading_phases(graph, factors.vh);
    scale_first(graph, factors.vh, -2, tsr_matrix_conjugate(graph, phases));
    scale_first(graph, factors.u, -1, phases);
}

tsr_svd_factors tsr_compose_svd(tsr_graph *graph, const tsr_ref *a, tsr_vectors vectors)
{
    tsr_matrix_check(graph, a);
    const int64_t rows = tsr_matrix_rows(a), columns = tsr_matrix_columns(a);
    if (rows < columns) return transposed_svd(graph, tsr_compose_svd(graph, tsr_matrix_transpose(graph, a), vectors));
    const tsr_qr_factors reduced = rows > columns ? plain_qr(graph, a, vectors) : (tsr_qr_factors){NULL, a};
    const tsr_ref *results = iterate(graph, TSR_MATRIX_SVD, reduced.r, vectors != TSR_NO_VECTORS);
    if (vectors == TSR_NO_VECTORS) return (tsr_svd_factors){.s = results};
    tsr_svd_factors factors = {&results[1], &results[0], &results[2]};
    fix_svd_phases(graph, factors);
    if (!reduced.q) return factors;
    factors.u = tsr_compose_matmul(graph, tsr_matrix_slice(graph, reduced.q, -1, 0, columns), factors.u, NULL);
    if (vectors == TSR_THIN_VECTORS) return factors;
    const tsr_ref *parts[] = {factors.u, tsr_matrix_slice(graph, reduced.q, -1, columns, rows)};
    factors.u = tsr_compose_concatenate(graph, 2, parts, -1);
    return factors;
}

static void check_sketch(tsr_graph *graph, tsr_sketch sketch, int64_t shorter_side)
{
    enum { MOST_ITERATIONS = 100 };
    if (sketch.rank < 0 || sketch.rank > shorter_side)
        tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "the rank is %" PRId64 ", but must be from 0 to %" PRId64,
                  sketch.rank, shorter_side);
    if (sketch.oversamples < 0) tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "oversamples is negative");
    if (sketch.iterations < 0 || sketch.iterations > MOST_ITERATIONS)
        tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "iterations is %" PRId64 ", but must be from 0 to %d",
                  sketch.iterations, MOST_ITERATIONS);
}

/* Algorithms 4.4 and 5.1 of Halko, Martinsson and Tropp, "Finding structure with randomness" (2011). */
tsr_svd_factors tsr_compose_truncated_svd(tsr_graph *graph, const tsr_ref *a, tsr_sketch sketch)
{
    tsr_matrix_check(graph, a);
    const int64_t columns = tsr_matrix_columns(a);
    if (tsr_matrix_rows(a) < columns)
        return transposed_svd(graph, tsr_compose_truncated_svd(graph, tsr_matrix_transpose(graph, a), sketch));
    check_sketch(graph, sketch, columns);
    const tsr_shape probes = {2, {columns, sketch.rank + tsr_min64(sketch.oversamples, columns - sketch.rank)}};
    const tsr_ref *uniform = tsr_compose_random(graph, TSR_OP_RANDOM, &probes, sketch.seed);
    const tsr_ref *centred = tsr_compose_with_number(graph, TSR_OP_SUBTRACT, uniform, tsr_number_real(0.5));
    const tsr_ref *right = tsr_compose_convert(graph, a->dtype, centred), *left = NULL;
    for (int64_t pass = 0; pass <= sketch.iterations; pass++) {
        if (left) right = plain_qr(graph, tsr_matrix_adjoint_product(graph, a, left), TSR_THIN_VECTORS).q;
        left = plain_qr(graph, tsr_compose_matmul(graph, a, right, NULL), TSR_THIN_VECTORS).q;
    }
    tsr_svd_factors factors = tsr_compose_svd(graph, tsr_matrix_adjoint_product(graph, left, a), TSR_THIN_VECTORS);
    factors.u = tsr_matrix_slice(graph, factors.u, -1, 0, sketch.rank);
    factors.s = tsr_graph_cast(graph, factors.s->dtype, tsr_matrix_slice(graph, factors.s, -1, 0, sketch.rank));
    factors.vh = tsr_graph_cast(graph, a->dtype, tsr_matrix_slice(graph, factors.vh, -2, 0, sketch.rank));
    fix_svd_phases(graph, factors);
    factors.u = tsr_compose_matmul(graph, left, factors.u, NULL);
    return factors;
}
