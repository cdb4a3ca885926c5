/* The systems and the factorizations of numpy.linalg, and SciPy's solve_triangular. */
#include "src/array/linalg.h"

void tsr_linalg_operands(tsr_tracer *tracer, const tsr_arguments *arguments, int count, const tsr_ref **refs)
{
    tsr_object operands[TSR_MAX_PARAMETERS];
    tsr_dtype dtype = TSR_FLOAT32;
    for (int i = 0; i < count; i++) {
        operands[i] = tsr_to_operand(tracer, arguments->at[i]);
        tsr_dtype own = tsr_inexact_or_float64(operands[i].dtype);
        if (own == TSR_FLOAT16) tsr_refuse(tracer, TSR_ERR_DTYPE, "float16 is not supported; convert with astype");
        if (operands[i].weak) own = own == TSR_COMPLEX128 ? TSR_COMPLEX64 : TSR_FLOAT32;
        dtype = tsr_promote(dtype, own);
    }
    for (int i = 0; i < count; i++) refs[i] = tsr_to_ref(tracer, &operands[i], dtype, NULL);
}

const tsr_ref *tsr_linalg_operand(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_ref *a = NULL;
    tsr_linalg_operands(tracer, arguments, 1, &a);
    return a;
}

tsr_object tsr_linalg_ordered(const tsr_arguments *arguments, tsr_object result)
{
    return tsr_strides_batched(result, 2, 1, arguments->at[0]);
}

tsr_object tsr_linalg_results(tsr_tracer *tracer, int count, const tsr_ref *const *refs)
{
    tsr_object *items = TSR_NEW(&tracer->scratch, tsr_object, count);
    const int first_unowned = tracer->first_unowned;
    for (int i = 0; i < count; i++) {
        tracer->first_unowned = first_unowned;
        items[i] = tsr_trace_scalar_result(tracer, refs[i]);
    }
    return tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, items);
}

static tsr_object named_results(tsr_tracer *tracer, tsr_fields fields, const tsr_ref *first, const tsr_ref *second,
                                const tsr_ref *third)
{
    return tsr_with_fields(tsr_linalg_results(tracer, third ? 3 : 2, (const tsr_ref *[]){first, second, third}),
                           fields);
}

static tsr_object call_solve(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_ref *both[2];
    tsr_linalg_operands(tracer, arguments, 2, both);
    const tsr_matrix_options how = {.task = TSR_MATRIX_SOLVE};
    const tsr_object x = tsr_trace_result(tracer, tsr_compose_solve(&tracer->graph, how, both[0], both[1]));
    return tsr_strides_batched(x, 2,
                               TSR_OBJECTS(tsr_strides_model_of_sequence(tracer, arguments->at[0]),
                                           tsr_strides_model_of_sequence(tracer, arguments->at[1])));
}

static tsr_object call_solve_triangular(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    enum { PLAIN, TRANSPOSED, ADJOINT };
    const tsr_object *trans = tsr_argument(arguments, "trans");
    const int64_t form = trans && tsr_is_numeric(trans)
                             ? tsr_to_int64(tracer, trans, "trans")
                             : tsr_word_among(tracer, trans, "trans", TSR_WORDS("N", "T", "C"));
    if (form < PLAIN || form > ADJOINT) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "trans must be 0, 1, 2, 'N', 'T' or 'C'");
    const bool is_lower = tsr_flag_or(tracer, tsr_argument(arguments, "lower"), false);
    const tsr_matrix_options how = {TSR_MATRIX_SUBSTITUTE, .is_upper = is_lower == (form != PLAIN),
                                    .has_unit_diagonal =
                                        tsr_flag_or(tracer, tsr_argument(arguments, "unit_diagonal"), false)};
    tsr_graph *graph = &tracer->graph;
    const tsr_ref *both[2];
    tsr_linalg_operands(tracer, arguments, 2, both);
    tsr_matrix_check_square(graph, both[0]);
    if (form == ADJOINT) both[0] = tsr_matrix_conjugate(graph, both[0]);
    if (form != PLAIN) both[0] = tsr_matrix_transpose(graph, both[0]);
    return tsr_trace_result(tracer, tsr_compose_solve(graph, how, both[0], both[1]));
}

static tsr_object call_solve_tridiagonal(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *given = tsr_argument(arguments, "axis");
    const int axis = given ? tsr_to_axis(tracer, given) : -1;
    const tsr_ref *operands[TSR_BANDS + 1];
    tsr_linalg_operands(tracer, arguments, TSR_BANDS + 1, operands);
    return tsr_trace_result(tracer, tsr_compose_tridiagonal(&tracer->graph, operands, operands[TSR_BANDS], axis));
}

static tsr_object call_inv(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_ref *inverse = tsr_compose_inverse(&tracer->graph, tsr_linalg_operand(tracer, arguments));
    return tsr_linalg_ordered(arguments, tsr_trace_result(tracer, inverse));
}

static tsr_object call_matrix_power(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t power = tsr_to_int64(tracer, arguments->at[1], "the power");
    const tsr_object a = tsr_to_tensor(tracer, arguments->at[0]);
    const tsr_ref *base = power < 0 ? tsr_linalg_operand(tracer, arguments) : tsr_trace_read(tracer, &a);
    const tsr_ref *result = tsr_compose_matrix_power(&tracer->graph, base, power);
    if (power == 1) return a; /* NumPy gives the first power as it is. */
    const tsr_object tensor = tsr_trace_result(tracer, result);
    return power == 0 ? tsr_strides_like(tensor, &a) : tsr_linalg_ordered(arguments, tensor);
}

static tsr_object call_det(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_ref *det = tsr_compose_det(&tracer->graph, tsr_linalg_operand(tracer, arguments));
    return tsr_linalg_ordered(arguments, tsr_trace_scalar_result(tracer, det));
}

static tsr_object call_slogdet(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_determinant parts = tsr_compose_slogdet(&tracer->graph, tsr_linalg_operand(tracer, arguments));
    return tsr_linalg_ordered(arguments, named_results(tracer, TSR_FIELDS_SLOGDET, parts.sign, parts.logarithm, NULL));
}

static tsr_object call_cholesky(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool is_upper = tsr_flag_or(tracer, tsr_argument(arguments, "upper"), false);
    const tsr_ref *factor = tsr_compose_cholesky(&tracer->graph, tsr_linalg_operand(tracer, arguments), is_upper);
    return tsr_linalg_ordered(arguments, tsr_trace_result(tracer, factor));
}

/* NumPy factors a copy in place, and takes R from it with a row-major mask. */
static tsr_object call_qr(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    static const tsr_vectors by_mode[] = {TSR_THIN_VECTORS, TSR_ALL_VECTORS, TSR_NO_VECTORS};
    const int mode =
        tsr_word_among(tracer, tsr_argument(arguments, "mode"), "mode", TSR_WORDS("reduced", "complete", "r"));
    const tsr_qr_factors factors = tsr_compose_qr(&tracer->graph, tsr_linalg_operand(tracer, arguments), by_mode[mode]);
    const tsr_object result = factors.q ? named_results(tracer, TSR_FIELDS_QR, factors.q, factors.r, NULL)
                                        : tsr_trace_result(tracer, factors.r);
    const tsr_object copy = tsr_strides_model_of_copy(tracer, arguments->at[0]);
    const tsr_shape matrix = {2, {tsr_matrix_rows(factors.r), tsr_matrix_columns(factors.r)}};
    if (factors.q) tsr_strides_batched(result.items[0], 2, 1, &copy);
    tsr_strides_elementwise(factors.q ? result.items[1] : result,
                            TSR_OBJECTS(tsr_strides_model(tracer, &matrix), copy));
    return result;
}

static tsr_object eigen_results(tsr_tracer *tracer, const tsr_arguments *arguments, tsr_eigenpairs pairs)
{
    if (!pairs.vectors) return tsr_linalg_ordered(arguments, tsr_trace_result(tracer, pairs.values));
    return tsr_linalg_ordered(arguments, named_results(tracer, TSR_FIELDS_EIG, pairs.values, pairs.vectors, NULL));
}

static tsr_object call_eigh(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int word = tsr_word_among(tracer, tsr_argument(arguments, "UPLO"), "UPLO", TSR_WORDS("L", "U", "l", "u"));
    const tsr_ref *a = tsr_linalg_operand(tracer, arguments);
    return eigen_results(tracer, arguments, tsr_compose_eigh(&tracer->graph, a, word % 2 == 1, arguments->variant));
}

static tsr_object call_eig(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_ref *a = tsr_linalg_operand(tracer, arguments);
    return eigen_results(tracer, arguments, tsr_compose_eig(&tracer->graph, a, arguments->variant));
}

/* NumPy's Hermitian SVD sorts what eigh gives. Its Vh is a transpose, and values that come alone are a reversed view.
 */
static tsr_object order_as_from_eigh(tsr_tracer *tracer, const tsr_arguments *arguments, tsr_object result)
{
    if (tsr_is_sequence(&result)) {
        const int ndim = tsr_ndim_of(result.items[2]);
        tsr_strides_moved(result.items[2], ndim - 1, 1, ndim - 2);
        return result;
    }
    const tsr_object ascending = tsr_linalg_ordered(arguments, tsr_strides_model(tracer, &result.view->shape));
    const tsr_object descending = tsr_flipped(tracer, ascending, tsr_ndim_of(ascending) - 1);
    tsr_strides_reshape(&result, &descending);
    return result;
}

static tsr_object call_svd(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_vectors vectors =
        tsr_flag_or(tracer, tsr_argument(arguments, "full_matrices"), true) ? TSR_ALL_VECTORS : TSR_THIN_VECTORS;
    if (!tsr_flag_or(tracer, tsr_argument(arguments, "compute_uv"), arguments->variant)) vectors = TSR_NO_VECTORS;
    const bool is_hermitian = tsr_flag_or(tracer, tsr_argument(arguments, "hermitian"), false);
    const tsr_ref *a = tsr_linalg_operand(tracer, arguments);
    if (is_hermitian) a = tsr_compose_hermitian(&tracer->graph, a);
    const tsr_svd_factors factors = tsr_compose_svd(&tracer->graph, a, vectors);
    const tsr_object result = factors.u ? named_results(tracer, TSR_FIELDS_SVD, factors.u, factors.s, factors.vh)
                                        : tsr_trace_result(tracer, factors.s);
    return is_hermitian ? order_as_from_eigh(tracer, arguments, result) : tsr_linalg_ordered(arguments, result);
}

static tsr_object sketch_once(tsr_tracer *tracer, const tsr_object *a, tsr_sketch sketch)
{
    const tsr_ref *matrix = tsr_linalg_operand(tracer, &(tsr_arguments){.at = {a}});
    const tsr_svd_factors factors = tsr_compose_truncated_svd(&tracer->graph, matrix, sketch);
    return named_results(tracer, TSR_FIELDS_SVD, factors.u, factors.s, factors.vh);
}

/* The most singular values that any matrix of the batch has above `tolerance` times its first. It flushes. */
static int64_t count_above(tsr_tracer *tracer, const tsr_object *values, double tolerance)
{
    tsr_graph *graph = &tracer->graph;
    const tsr_ref *s = tsr_trace_read(tracer, values);
    const tsr_ref *least = tsr_compose_with_number(graph, TSR_OP_MULTIPLY, tsr_matrix_slice(graph, s, -1, 0, 1),
                                                   tsr_number_real(tolerance));
    const tsr_ref *above = tsr_graph_cast(graph, TSR_INT64, tsr_matrix_binary(graph, TSR_OP_GREATER, s, least));
    const tsr_ref *counts = tsr_matrix_fold(graph, TSR_OP_ADD, above);
    const tsr_ref *most = tsr_graph_fold(graph, TSR_OP_MAXIMUM, counts, (1U << counts->view.shape.ndim) - 1);
    const tsr_object count = tsr_trace_keep(tracer, tsr_trace_scalar_result(tracer, most));
    return tsr_max64(0, tsr_to_int64(tracer, &count, "the rank"));
}

/* Double the rank, up to that of `sketch`, until the last singular value is within the tolerance. */
static tsr_object sketch_to_tolerance(tsr_tracer *tracer, const tsr_object *a, tsr_sketch sketch, double tolerance)
{
    enum { FIRST_RANK = 16 };
    const int64_t most = sketch.rank;
    const __typeof__(tracer->held) held = tracer->held;
    for (sketch.rank = tsr_min64(most, FIRST_RANK);; sketch.rank = tsr_min64(most, 2 * sketch.rank)) {
        tracer->held = held;
        const tsr_object factors = tsr_trace_keep(tracer, sketch_once(tracer, a, sketch));
        const int64_t rank = count_above(tracer, &factors.items[1], tolerance);
        if (rank == sketch.rank && rank < most) continue;
        const tsr_ref *kept[3];
        for (int i = 0; i < 3; i++) {
            const tsr_ref *part = tsr_trace_read(tracer, &factors.items[i]);
            kept[i] = tsr_matrix_slice(&tracer->graph, part, i == 2 ? -2 : -1, 0, rank);
        }
        return named_results(tracer, TSR_FIELDS_SVD, kept[0], kept[1], kept[2]);
    }
}

static tsr_object call_truncated_svd(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *rtol = tsr_argument(arguments, "rtol");
    if (!rtol && !tsr_argument(arguments, "rank")) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "give a rank, an rtol or both");
    tsr_sketch sketch = {
        tsr_int64_or(tracer, tsr_argument(arguments, "rank"), "rank", INT64_MAX),
        tsr_int64_or(tracer, tsr_argument(arguments, "oversamples"), "oversamples", TSR_SKETCH_OVERSAMPLES),
        tsr_int64_or(tracer, tsr_argument(arguments, "iterations"), "iterations", TSR_SKETCH_ITERATIONS),
        (uint64_t)tsr_int64_or(tracer, tsr_argument(arguments, "seed"), "seed", 0)};
    if (!rtol) return sketch_once(tracer, arguments->at[0], sketch);
    const tsr_object tolerance = tsr_to_number(tracer, rtol, "rtol");
    if (!(tsr_object_real(&tolerance) >= 0)) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "rtol must not be negative");
    const tsr_object a = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[0]));
    const tsr_ref shaped = {.dtype = TSR_FLOAT64, .view = *a.view};
    tsr_matrix_check(&tracer->graph, &shaped);
    sketch.rank = tsr_min64(sketch.rank, tsr_min64(tsr_matrix_rows(&shaped), tsr_matrix_columns(&shaped)));
    return sketch_to_tolerance(tracer, &a, sketch, tsr_object_real(&tolerance));
}

/* clang-format off */
#define ROW(name, sends, ...) {"linalg." name, TSR_FORM_FUNCTION, sends, __VA_ARGS__}
#define SENDS_TO_ONE "Each matrix goes to one rank, or if it is alone, to all."

static const tsr_function functions[] = {
    ROW("solve", TSR_SENDS_MATRICES, call_solve, 0, 2, {"a|x1", "b|x2"}),
    ROW("solve_triangular", TSR_SENDS_MATRICES, call_solve_triangular, 0, 2, {"a", "b", "trans", "lower", "unit_diagonal"}),
    ROW("solve_tridiagonal", "If the axis is split, the operands move so that each line is on one rank.",
        call_solve_tridiagonal, 0, 4, {"lower", "diagonal", "upper", "b", "axis"}),
    ROW("inv", TSR_SENDS_MATRICES, call_inv, 0, 1, {"a|x"}),
    ROW("matrix_power", TSR_SENDS_PANELS, call_matrix_power, 0, 2, {"a|x", "n"}),
    ROW("det", TSR_SENDS_MATRICES, call_det, 0, 1, {"a|x"}),
    ROW("slogdet", TSR_SENDS_MATRICES, call_slogdet, 0, 1, {"a|x"}),
    ROW("cholesky", TSR_SENDS_MATRICES, call_cholesky, 0, 1, {"a|x", "upper"}),
    ROW("qr", TSR_SENDS_TRIANGLES, call_qr, 0, 1, {"a|x", "mode"}),
    ROW("eigh", TSR_SENDS_MATRICES, call_eigh, true, 1, {"a|x", "UPLO"}),
    ROW("eigvalsh", TSR_SENDS_MATRICES, call_eigh, false, 1, {"a|x", "UPLO"}),
    ROW("eig", SENDS_TO_ONE, call_eig, true, 1, {"a|x"}),
    ROW("eigvals", SENDS_TO_ONE, call_eig, false, 1, {"a|x"}),
    ROW("svd", TSR_SENDS_TRIANGLES, call_svd, true, 1, {"a|x", "full_matrices", "compute_uv", "hermitian"}),
    ROW("svdvals", TSR_SENDS_TRIANGLES, call_svd, false, 1, {"x"}),
    ROW("truncated_svd", "Thin panels for its products with the matrix, and small triangles.", call_truncated_svd, 0, 1,
        {"a", "rank", "rtol", "oversamples", "iterations", "seed"}),
    {0},
};
/* clang-format on */
TSR_REGISTER_FUNCTIONS(functions);
