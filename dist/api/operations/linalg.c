#include <math.h>
#include <tessera/linalg.h>

#include "dist/api/operations/call.h"
#include "src/graph/compose/linalg.h"

enum { MOST_RESULTS = 3, MOST_OPERANDS = TSR_BANDS + 1 };

/* A call's references and options, and the results that its composer sets. */
typedef struct linalg_parts {
    tsr_graph *graph;
    const tsr_ref *targets[MOST_RESULTS], *operands[MOST_OPERANDS], *results[MOST_RESULTS];
    tsr_linalg_options options;
    const struct request *request;
} linalg_parts;

typedef struct request {
    void (*compose)(linalg_parts *parts);
    int result_count, operand_count;
    const tsr_tensor *tensors[MOST_RESULTS + MOST_OPERANDS]; /* The destinations come first. */
    const tsr_linalg_options *options;
    tsr_number number;
    tsr_axes axes;
} request;

static void record(tsr_call *call)
{
    const request *given = call->arguments;
    linalg_parts parts = {call->graph, .request = given};
    tsr_compose_require(call->graph, tsr_options_read(given->options, &parts.options, sizeof parts.options));
    for (int i = 0; i < given->result_count; i++) parts.targets[i] = tsr_call_target(call, given->tensors[i]);
    const tsr_ref *const *operands = tsr_call_refs(call, given->operand_count, given->tensors + given->result_count);
    for (int i = 0; i < given->operand_count; i++) parts.operands[i] = operands[i];
    given->compose(&parts);
    for (int i = 0; i < given->result_count; i++) tsr_compose_assign(call->graph, parts.targets[i], parts.results[i]);
}

static tsr_status run(const char *name, const request *given)
{
    return tsr_call_run(name, given->tensors[0], given->result_count + given->operand_count, given->tensors, record,
                        given);
}

/* The body of a public call. */
#define RUN(...) run(__func__, &(request){__VA_ARGS__, .axes.count = 0})

static double real_option(const linalg_parts *parts, const char *name, tsr_number number)
{
    tsr_element element;
    const tsr_status status = tsr_number_fit(number, TSR_FLOAT64, &element);
    if (status != TSR_OK) tsr_raise(&parts->graph->arena, status, "%s: %s", name, tsr_error_message());
    return tsr_number_from(TSR_FLOAT64, &element).real;
}

static int64_t integer_option(const linalg_parts *parts, const char *name, tsr_number number, int64_t otherwise)
{
    if (number.kind == TSR_NUMBER_NONE) return otherwise;
    if (number.kind != TSR_NUMBER_INT && number.kind != TSR_NUMBER_UINT)
        tsr_raise(&parts->graph->arena, TSR_ERR_ARGUMENT, "%s must be an integer", name);
    return number.integer;
}

static const tsr_ref *relative_tolerance(const linalg_parts *parts)
{
    if (parts->options.rtol.kind == TSR_NUMBER_NONE) return NULL;
    const tsr_number rtol = tsr_number_real(real_option(parts, "rtol", parts->options.rtol));
    return tsr_compose_number(parts->graph, tsr_dtype_real(parts->operands[0]->dtype), rtol, NULL);
}

static void solve(linalg_parts *parts)
{
    const tsr_matrix_options how = {.task = TSR_MATRIX_SOLVE};
    parts->results[0] = tsr_compose_solve(parts->graph, how, parts->operands[0], parts->operands[1]);
}

tsr_status tsr_solve(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b)
{
    return RUN(solve, 1, 2, {out, a, b});
}

static void solve_triangular(linalg_parts *parts)
{
    const tsr_linalg_options *options = &parts->options;
    const tsr_matrix_options how = {TSR_MATRIX_SUBSTITUTE, .is_upper = !options->upper != !options->adjoint,
                                    .has_unit_diagonal = options->unit_diagonal};
    const tsr_ref *a = parts->operands[0];
    tsr_matrix_check_square(parts->graph, a);
    if (options->adjoint) a = tsr_matrix_transpose(parts->graph, tsr_matrix_conjugate(parts->graph, a));
    parts->results[0] = tsr_compose_solve(parts->graph, how, a, parts->operands[1]);
}

tsr_status tsr_solve_triangular(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b,
                                const tsr_linalg_options *options)
{
    return RUN(solve_triangular, 1, 2, {out, a, b}, options);
}

static void solve_tridiagonal(linalg_parts *parts)
{
    const int axis = (int)parts->request->number.integer;
    parts->results[0] = tsr_compose_tridiagonal(parts->graph, parts->operands, parts->operands[TSR_BANDS], axis);
}

tsr_status tsr_solve_tridiagonal(tsr_tensor *out, const tsr_tensor *lower, const tsr_tensor *diagonal,
                                 const tsr_tensor *upper, const tsr_tensor *b, int axis)
{
    return RUN(solve_tridiagonal, 1, MOST_OPERANDS, {out, lower, diagonal, upper, b}, .number = tsr_number_int(axis));
}

static void matrix_power(linalg_parts *parts)
{
    parts->results[0] = tsr_compose_matrix_power(parts->graph, parts->operands[0], parts->request->number.integer);
}

tsr_status tsr_inv(tsr_tensor *out, const tsr_tensor *a)
{
    return RUN(matrix_power, 1, 1, {out, a}, .number = tsr_number_int(-1));
}

tsr_status tsr_matrix_power(tsr_tensor *out, const tsr_tensor *a, int64_t power)
{
    return RUN(matrix_power, 1, 1, {out, a}, .number = tsr_number_int(power));
}

static void det(linalg_parts *parts)
{
    parts->results[0] = tsr_compose_det(parts->graph, parts->operands[0]);
}

tsr_status tsr_det(tsr_tensor *out, const tsr_tensor *a)
{
    return RUN(det, 1, 1, {out, a});
}

static void slogdet(linalg_parts *parts)
{
    const tsr_determinant found = tsr_compose_slogdet(parts->graph, parts->operands[0]);
    parts->results[0] = found.sign;
    parts->results[1] = found.logarithm;
}

tsr_status tsr_slogdet(tsr_tensor *sign, tsr_tensor *logarithm, const tsr_tensor *a)
{
    return RUN(slogdet, 2, 1, {sign, logarithm, a});
}

static void cholesky(linalg_parts *parts)
{
    parts->results[0] = tsr_compose_cholesky(parts->graph, parts->operands[0], parts->options.upper);
}

tsr_status tsr_cholesky(tsr_tensor *out, const tsr_tensor *a, const tsr_linalg_options *options)
{
    return RUN(cholesky, 1, 1, {out, a}, options);
}

static void qr(linalg_parts *parts)
{
    const bool is_complete = tsr_shape_equal(&parts->targets[0]->view.shape, &parts->operands[0]->view.shape);
    const tsr_vectors reduced = parts->targets[1] ? TSR_THIN_VECTORS : TSR_NO_VECTORS;
    const tsr_qr_factors factors =
        tsr_compose_qr(parts->graph, parts->operands[0], is_complete ? TSR_ALL_VECTORS : reduced);
    parts->results[0] = factors.r;
    parts->results[1] = factors.q;
}

tsr_status tsr_qr(tsr_tensor *q, tsr_tensor *r, const tsr_tensor *a)
{
    return q ? RUN(qr, 2, 1, {r, q, a}) : RUN(qr, 1, 1, {r, a});
}

static void set_pairs(linalg_parts *parts, tsr_eigenpairs pairs)
{
    parts->results[0] = pairs.values;
    parts->results[1] = pairs.vectors;
}

static void eigh(linalg_parts *parts)
{
    set_pairs(parts,
              tsr_compose_eigh(parts->graph, parts->operands[0], parts->options.upper, parts->targets[1] != NULL));
}

tsr_status tsr_eigh(tsr_tensor *values, tsr_tensor *vectors, const tsr_tensor *a, const tsr_linalg_options *options)
{
    return RUN(eigh, 2, 1, {values, vectors, a}, options);
}

tsr_status tsr_eigvalsh(tsr_tensor *values, const tsr_tensor *a, const tsr_linalg_options *options)
{
    return RUN(eigh, 1, 1, {values, a}, options);
}

static void eig(linalg_parts *parts)
{
    set_pairs(parts, tsr_compose_eig(parts->graph, parts->operands[0], parts->targets[1] != NULL));
}

tsr_status tsr_eig(tsr_tensor *values, tsr_tensor *vectors, const tsr_tensor *a)
{
    return RUN(eig, 2, 1, {values, vectors, a});
}

tsr_status tsr_eigvals(tsr_tensor *values, const tsr_tensor *a)
{
    return RUN(eig, 1, 1, {values, a});
}

static void set_triplets(linalg_parts *parts, tsr_svd_factors factors)
{
    parts->results[0] = factors.s;
    parts->results[1] = factors.u;
    parts->results[2] = factors.vh;
}

static bool is_square(const tsr_ref *a)
{
    return a->view.shape.ndim >= 2 && tsr_matrix_rows(a) == tsr_matrix_columns(a);
}

static void svd(linalg_parts *parts)
{
    tsr_vectors vectors = TSR_NO_VECTORS;
    if (parts->targets[1])
        vectors = is_square(parts->targets[1]) && is_square(parts->targets[2]) ? TSR_ALL_VECTORS : TSR_THIN_VECTORS;
    set_triplets(parts, tsr_compose_svd(parts->graph, parts->operands[0], vectors));
}

tsr_status tsr_svd(tsr_tensor *u, tsr_tensor *s, tsr_tensor *vh, const tsr_tensor *a)
{
    return RUN(svd, 3, 1, {s, u, vh, a});
}

tsr_status tsr_svdvals(tsr_tensor *s, const tsr_tensor *a)
{
    return RUN(svd, 1, 1, {s, a});
}

static void truncated_svd(linalg_parts *parts)
{
    const tsr_shape *values = &parts->targets[0]->view.shape;
    const tsr_sketch sketch = {values->ndim > 0 ? values->extent[values->ndim - 1] : 0,
                               integer_option(parts, "oversamples", parts->options.oversamples, TSR_SKETCH_OVERSAMPLES),
                               integer_option(parts, "iterations", parts->options.iterations, TSR_SKETCH_ITERATIONS),
                               (uint64_t)integer_option(parts, "seed", parts->options.seed, 0)};
    set_triplets(parts, tsr_compose_truncated_svd(parts->graph, parts->operands[0], sketch));
}

tsr_status tsr_truncated_svd(tsr_tensor *u, tsr_tensor *s, tsr_tensor *vh, const tsr_tensor *a,
                             const tsr_linalg_options *options)
{
    return RUN(truncated_svd, 3, 1, {s, u, vh, a}, options);
}

static void lstsq(linalg_parts *parts)
{
    parts->results[0] =
        tsr_compose_lstsq(parts->graph, parts->operands[0], parts->operands[1], relative_tolerance(parts)).x;
}

tsr_status tsr_lstsq(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, const tsr_linalg_options *options)
{
    return RUN(lstsq, 1, 2, {out, a, b}, options);
}

static void pinv(linalg_parts *parts)
{
    parts->results[0] = tsr_compose_pinv(parts->graph, parts->operands[0], relative_tolerance(parts));
}

tsr_status tsr_pinv(tsr_tensor *out, const tsr_tensor *a, const tsr_linalg_options *options)
{
    return RUN(pinv, 1, 1, {out, a}, options);
}

static void matrix_rank(linalg_parts *parts)
{
    parts->results[0] = tsr_compose_matrix_rank(parts->graph, parts->operands[0], NULL, relative_tolerance(parts));
}

tsr_status tsr_matrix_rank(tsr_tensor *out, const tsr_tensor *a, const tsr_linalg_options *options)
{
    return RUN(matrix_rank, 1, 1, {out, a}, options);
}

static void vector_norm(linalg_parts *parts)
{
    const request *given = parts->request;
    const int ndim = parts->operands[0]->view.shape.ndim;
    uint32_t axes = (1U << ndim) - 1;
    if (given->axes.count != 0) tsr_compose_require(parts->graph, tsr_compose_axes(&given->axes, ndim, NULL, &axes));
    const double order = real_option(parts, "the order", given->number);
    parts->results[0] = tsr_compose_vector_norm(parts->graph, parts->operands[0], axes, order);
}

tsr_status tsr_vector_norm(tsr_tensor *out, const tsr_tensor *a, tsr_number order, tsr_axes axes)
{
    return run(__func__, &(request){vector_norm, 1, 1, {out, a}, .number = order, .axes = axes});
}

static void matrix_norm(linalg_parts *parts)
{
    static const double orders[] = {TSR_FROBENIUS_ORDER, 1, 2, TSR_NUCLEAR_ORDER, INFINITY};
    const int64_t norm = parts->request->number.integer;
    if (norm < TSR_NORM_FROBENIUS || norm > TSR_NORM_INFINITY)
        tsr_raise(&parts->graph->arena, TSR_ERR_ARGUMENT, "%d names no norm", (int)norm);
    parts->results[0] = tsr_compose_matrix_norm(parts->graph, parts->operands[0], orders[norm]);
}

tsr_status tsr_matrix_norm(tsr_tensor *out, const tsr_tensor *a, tsr_norm norm)
{
    return RUN(matrix_norm, 1, 1, {out, a}, .number = tsr_number_int(norm));
}
