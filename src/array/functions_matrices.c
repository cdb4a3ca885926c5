/* Triangles and diagonals, and the products that are formulas over the elementwise functions and the contractions. */
#include "src/array/building.h"
#include "src/graph/compose/rearrange.h"

/* A bool matrix that compares each element's diagonal, its column less its row, with `k`. */
static tsr_object compare_diagonals(tsr_tracer *tracer, tsr_op op, int64_t rows, int64_t columns, int64_t k)
{
    const tsr_object row = tsr_padded_with_axes(tracer, tsr_counting(tracer, rows), 0, 1);
    const tsr_object diagonal = tsr_binary(tracer, TSR_OP_SUBTRACT, tsr_counting(tracer, columns), row);
    return tsr_binary(tracer, op, diagonal, tsr_object_int(k));
}

static tsr_object or_zero(tsr_tracer *tracer, tsr_object condition, tsr_object a)
{
    return tsr_either(tracer, condition, a, tsr_object_bool(false));
}

static tsr_object call_tri(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t rows = tsr_to_int64(tracer, arguments->at[0], "N");
    const int64_t columns = tsr_int64_or(tracer, arguments->at[1], "M", rows);
    const int64_t k = tsr_int64_or(tracer, arguments->at[2], "k", 0);
    const tsr_dtype dtype = tsr_to_dtype(tracer, arguments->at[3], TSR_FLOAT64);
    return tsr_converted(tracer, compare_diagonals(tracer, TSR_OP_LESS_EQUAL, rows, columns, k), dtype);
}

/* Here and in the next, the variant compares the diagonals that are wanted with k. */
static tsr_object call_triangle(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t k = tsr_int64_or(tracer, arguments->at[1], "k", 0);
    const tsr_object a = tsr_as_array_of(tracer, arguments->at[0], 1, TSR_MAX_NDIM);
    const int last = tsr_ndim_of(a) - 1;
    const int64_t rows = tsr_extent_of(a, last > 0 ? last - 1 : 0);
    return or_zero(tracer, compare_diagonals(tracer, (tsr_op)arguments->variant, rows, tsr_extent_of(a, last), k), a);
}

static tsr_object call_triangle_indices(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t rows = tsr_to_int64(tracer, arguments->at[0], "n");
    const int64_t k = tsr_int64_or(tracer, arguments->at[1], "k", 0);
    const int64_t columns = tsr_int64_or(tracer, arguments->at[2], "m", rows);
    const tsr_held *held = tracer->held;
    const tsr_object is_wanted = compare_diagonals(tracer, (tsr_op)arguments->variant, rows, columns, k);
    tracer->held = held;
    const tsr_object both = TSR_CALL(tracer, "nonzero", is_wanted);
    return TSR_TUPLE(tracer, tsr_strides_row_major(both.items[0]), tsr_strides_row_major(both.items[1]));
}

static tsr_object call_diag_indices(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object ndim = arguments->at[1] ? *arguments->at[1] : tsr_object_int(2);
    const tsr_object one = TSR_TUPLE(tracer, TSR_CALL(tracer, "arange", *arguments->at[0]));
    return tsr_sequence_arithmetic(tracer, TSR_OP_MULTIPLY, &one, &ndim);
}

/* The variant is that of call_triangle_indices(), or TSR_OP_EQUAL for the diagonal. */
static tsr_object call_indices_from(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const bool is_diagonal = arguments->variant == TSR_OP_EQUAL;
    const tsr_object a = tsr_as_array_of(tracer, arguments->at[0], 2, is_diagonal ? TSR_MAX_NDIM : 2);
    const tsr_object rows = tsr_object_int(tsr_extent_of(a, 0));
    if (!is_diagonal)
        return TSR_CALL(tracer, arguments->variant == TSR_OP_LESS_EQUAL ? "tril_indices" : "triu_indices", rows,
                        tsr_optional(arguments->at[1]), tsr_object_int(tsr_extent_of(a, 1)));
    for (int axis = 1; axis < tsr_ndim_of(a); axis++)
        if (tsr_extent_of(a, axis) != rows.integer)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "the extents of %s must all be equal",
                       tsr_shape_text(&a.view->shape).text);
    return TSR_CALL(tracer, "diag_indices", rows, tsr_object_int(tsr_ndim_of(a)));
}

static tsr_object call_identity(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    return TSR_CALL(tracer, "eye", *arguments->at[0], TSR_KEYWORD("dtype"), tsr_optional(arguments->at[1]));
}

enum { DIAG, DIAGFLAT };

static tsr_object call_diag(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int64_t k = tsr_int64_or(tracer, arguments->at[1], "k", 0);
    const tsr_object v = arguments->variant == DIAG ? tsr_as_array_of(tracer, arguments->at[0], 1, 2)
                                                    : tsr_flat(tracer, *arguments->at[0]);
    if (tsr_ndim_of(v) == 2) return TSR_CALL(tracer, "diagonal", v, tsr_object_int(k));
    const tsr_object widths = TSR_TUPLE(tracer, tsr_object_int(tsr_max64(k, 0)), tsr_object_int(tsr_max64(-k, 0)));
    const tsr_object by_column = k == 0 ? v : TSR_CALL(tracer, "pad", v, widths);
    const int64_t size = tsr_extent_of(by_column, 0);
    return or_zero(tracer, compare_diagonals(tracer, TSR_OP_EQUAL, size, size, k), by_column);
}

static tsr_object call_fill_diagonal(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array_of(tracer, arguments->at[0], 2, TSR_MAX_NDIM);
    tsr_view view = *a.view;
    for (int axis = 1; tsr_ndim_of(a) > 2 && axis < tsr_ndim_of(a); axis++)
        if (tsr_extent_of(a, axis) != tsr_extent_of(a, 0))
            tsr_refuse(tracer, TSR_ERR_SHAPE, "the extents of the shape %s must be equal",
                       tsr_shape_text(&view.shape).text);
    while (view.shape.ndim > 1) tsr_require(tracer, tsr_compose_diagonal(&view, 0, 0, 1));
    tsr_object values = tsr_to_operand(tracer, arguments->at[1]);
    if (tsr_ndim_of(values) > 0) values = TSR_CALL(tracer, "resize", values, tsr_object_int(view.shape.extent[0]));
    return TSR_CALL(tracer, "setitem", tsr_trace_view(tracer, &a, &view), {.kind = TSR_OBJECT_ELLIPSIS}, values);
}

static tsr_object call_trace(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *const *at = arguments->at;
    const tsr_object diagonal =
        TSR_CALL(tracer, "diagonal", *at[0], tsr_optional(at[1]), tsr_optional(at[2]), tsr_optional(at[3]));
    return TSR_CALL(tracer, "sum", diagonal, tsr_object_int(-1), tsr_optional(at[4]));
}

static tsr_object call_vander(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object x = tsr_as_array_of(tracer, arguments->at[0], 1, 1);
    const int64_t columns = tsr_int64_or(tracer, arguments->at[1], "N", tsr_extent_of(x, 0));
    const bool increases = tsr_flag_or(tracer, arguments->at[2], false);
    const tsr_object exponents = tsr_counting(tracer, columns);
    return tsr_binary(tracer, TSR_OP_POWER, tsr_padded_with_axes(tracer, x, 0, 1),
                      increases ? exponents : tsr_flipped(tracer, exponents, 0));
}

static tsr_object call_outer(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object column = tsr_padded_with_axes(tracer, tsr_flat(tracer, *arguments->at[0]), 0, 1);
    return tsr_binary(tracer, TSR_OP_MULTIPLY, column, tsr_flat(tracer, *arguments->at[1]));
}

static tsr_object call_inner(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object a = tsr_as_array(tracer, arguments->at[0]);
    const tsr_object b = tsr_as_array(tracer, arguments->at[1]);
    if (tsr_ndim_of(a) == 0 || tsr_ndim_of(b) == 0) return tsr_binary(tracer, TSR_OP_MULTIPLY, a, b);
    tsr_object product = TSR_CALL(tracer, "tensordot", a, b, TSR_TUPLE(tracer, tsr_object_int(-1), tsr_object_int(-1)));
    product.scalar = tsr_ndim_of(product) == 0;
    return tsr_strides_row_major(product);
}

static tsr_object conjugated(tsr_tracer *tracer, tsr_object a)
{
    return tsr_is_kind(a.dtype, TSR_KIND_COMPLEX) ? tsr_unary(tracer, TSR_OP_CONJ, a) : a;
}

/* Sum the products of `a` and `b` along their last axis, on which they must agree. */
static tsr_object summed_products(tsr_tracer *tracer, tsr_object a, tsr_object b, const tsr_object *asked)
{
    const int64_t length = tsr_extent_of(a, tsr_ndim_of(a) - 1);
    if (length != tsr_extent_of(b, tsr_ndim_of(b) - 1))
        tsr_refuse(tracer, TSR_ERR_SHAPE, "cannot contract the extents %lld and %lld: they must match",
                   (long long)length, (long long)tsr_extent_of(b, tsr_ndim_of(b) - 1));
    const tsr_dtype dtype = tsr_to_dtype(tracer, asked, tsr_promote(a.dtype, b.dtype));
    const tsr_dtype wide = tsr_compose_wide_dtype(dtype);
    a = tsr_converted(tracer, a, wide);
    const tsr_object products = tsr_binary(tracer, TSR_OP_MULTIPLY, a, tsr_converted(tracer, b, wide));
    return tsr_converted(tracer, TSR_CALL(tracer, "sum", products, tsr_object_int(-1), TSR_DTYPE(wide)), dtype);
}

static tsr_object with_axis_last(tsr_tracer *tracer, const tsr_object *given, const tsr_object *axis)
{
    const tsr_object a = tsr_as_array_of(tracer, given, 1, TSR_MAX_NDIM);
    return tsr_is_given(axis) ? TSR_CALL(tracer, "moveaxis", a, *axis, tsr_object_int(-1)) : a;
}

static tsr_object call_vecdot(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *axis = tsr_argument(arguments, "axis");
    const tsr_object a = with_axis_last(tracer, arguments->at[0], axis),
                     b = with_axis_last(tracer, arguments->at[1], axis);
    const tsr_object sums = summed_products(tracer, conjugated(tracer, a), b, tsr_argument(arguments, "dtype"));
    return tsr_strides_batched(tsr_strides_row_major(sums), 1, TSR_OBJECTS(a, b));
}

/* The variant numbers the operand that is a matrix. */
static tsr_object call_matrix_vector(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const int side = arguments->variant;
    const tsr_object new_axis = tsr_object_int(-1 - side);
    tsr_object operands[2];
    operands[side] = tsr_as_array_of(tracer, arguments->at[side], 2, TSR_MAX_NDIM);
    operands[!side] =
        TSR_CALL(tracer, "expand_dims", tsr_as_array_of(tracer, arguments->at[!side], 1, TSR_MAX_NDIM), new_axis);
    if (side == 1) operands[0] = conjugated(tracer, operands[0]);
    return TSR_CALL(tracer, "squeeze", tsr_matrix_product(tracer, &operands[0], &operands[1], NULL), new_axis);
}

/* Each axis of `b` goes after that of `a`, and the pairs are then merged. */
static tsr_object call_kron(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    tsr_object factors[2] = {tsr_as_array(tracer, arguments->at[0])};
    factors[1] = tsr_as_array(tracer, arguments->at[1]);
    const int ndim = (int)tsr_max64(tsr_ndim_of(factors[0]), tsr_ndim_of(factors[1]));
    const bool has_scalar = tsr_ndim_of(factors[0]) == 0 || tsr_ndim_of(factors[1]) == 0;
    for (int side = 0; !has_scalar && side < 2; side++) {
        const tsr_object factor = tsr_padded_with_axes(tracer, factors[side], ndim - tsr_ndim_of(factors[side]), 0);
        tsr_view view = *factor.view;
        for (int axis = 0; axis < ndim; axis++) tsr_require(tracer, tsr_compose_new_axis(&view, 2 * axis + 1 - side));
        factors[side] = tsr_trace_view(tracer, &factor, &view);
    }
    const tsr_object products = tsr_binary(tracer, TSR_OP_MULTIPLY, factors[0], factors[1]);
    if (has_scalar) return products;
    int64_t extent[TSR_MAX_NDIM];
    for (int axis = 0; axis < ndim; axis++)
        extent[axis] = tsr_extent_of(products, 2 * axis) * tsr_extent_of(products, 2 * axis + 1);
    tsr_object result =
        tsr_trace_result(tracer, tsr_compose_reshape(&tracer->graph, tsr_trace_read(tracer, &products), ndim, extent));
    tsr_strides_reshape(&result, &products);
    result.is_temporary = false;
    return result;
}

static tsr_object call_cross(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const tsr_object *common_axis = tsr_argument(arguments, "axis");
    tsr_object components[2][3];
    for (int side = 0; side < 2; side++) {
        const tsr_object vectors =
            with_axis_last(tracer, arguments->at[side], common_axis ? common_axis : arguments->at[2 + side]);
        const int last = tsr_ndim_of(vectors) - 1;
        if (tsr_extent_of(vectors, last) != 3)
            tsr_refuse(tracer, TSR_ERR_SHAPE, "the vectors must have 3 components, not %lld",
                       (long long)tsr_extent_of(vectors, last));
        for (int i = 0; i < 3; i++) components[side][i] = tsr_sliced(tracer, vectors, last, i, i + 1);
    }
    tsr_object parts[3];
    for (int i = 0; i < 3; i++) {
        const int next = (i + 1) % 3, previous = (i + 2) % 3;
        const tsr_object forward = tsr_binary(tracer, TSR_OP_MULTIPLY, components[0][next], components[1][previous]);
        const tsr_object backward = tsr_binary(tracer, TSR_OP_MULTIPLY, components[0][previous], components[1][next]);
        parts[i] = tsr_binary(tracer, TSR_OP_SUBTRACT, forward, backward);
    }
    const tsr_object product = tsr_joined(tracer, -1, 3, parts);
    const tsr_object *axis = common_axis ? common_axis : arguments->at[4];
    return tsr_is_given(axis) ? TSR_CALL(tracer, "moveaxis", product, tsr_object_int(-1), *axis) : product;
}

/* It is an einsum, which finds a cheap order for the products. Only the first and the last operand may be vectors. */
static tsr_object call_multi_dot(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
    enum { MOST = sizeof letters - 2 };
    const tsr_object given = tsr_sequence_of(tracer, arguments->at[0]);
    if (given.count < 2 || given.count > MOST)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "there must be from 2 to %d tensors, not %d", MOST, given.count);
    if (given.count == 2) return TSR_CALL(tracer, "dot", given.items[0], given.items[1]);
    char *subscripts = TSR_NEW(&tracer->scratch, char, 3 * given.count), *end = subscripts;
    tsr_object operands[MOST + 1] = {TSR_STRING(subscripts)};
    for (int i = 0; i < given.count; i++) {
        const bool is_last = i == given.count - 1;
        const tsr_object a = operands[i + 1] = tsr_as_array_of(tracer, &given.items[i], i == 0 || is_last ? 1 : 2, 2);
        if (i > 0 && tsr_extent_of(a, 0) != tsr_extent_of(operands[i], tsr_ndim_of(operands[i]) - 1))
            tsr_refuse(tracer, TSR_ERR_SHAPE, "cannot contract the shapes %s and %s",
                       tsr_shape_text(&operands[i].view->shape).text, tsr_shape_text(&a.view->shape).text);
        end = mempcpy(end, letters + i + (i == 0 && tsr_ndim_of(a) == 1), (size_t)tsr_ndim_of(a));
        *end++ = is_last ? '\0' : ',';
    }
    return tsr_strides_row_major(tsr_call(tracer, "einsum", given.count + 1, operands));
}

static const tsr_function matrix_functions[] = {
    {"tri", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_tri, 0, 1, {"N", "M", "k", "dtype"}},
    {"tril", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_triangle, TSR_OP_LESS_EQUAL, 1, {"m", "k"}},
    {"triu", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_triangle, TSR_OP_GREATER_EQUAL, 1, {"m", "k"}},
    {"tril_indices", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_triangle_indices, TSR_OP_LESS_EQUAL, 1, {"n", "k", "m"}},
    {"triu_indices",
     TSR_FORM_FUNCTION,
     TSR_SENDS_MOVED,
     call_triangle_indices,
     TSR_OP_GREATER_EQUAL,
     1,
     {"n", "k", "m"}},
    {"diag_indices", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_diag_indices, 0, 1, {"n", "ndim"}},
    {"tril_indices_from", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_indices_from, TSR_OP_LESS_EQUAL, 1, {"arr", "k"}},
    {"triu_indices_from", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_indices_from, TSR_OP_GREATER_EQUAL, 1, {"arr", "k"}},
    {"diag_indices_from", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_indices_from, TSR_OP_EQUAL, 1, {"arr"}},
    {"identity", TSR_FORM_FUNCTION, TSR_SENDS_NOTHING, call_identity, 0, 1, {"n", "dtype"}},
    {"diag", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_diag, DIAG, 1, {"v", "k"}},
    {"diagflat", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_diag, DIAGFLAT, 1, {"v", "k"}},
    {"fill_diagonal", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_fill_diagonal, 0, 2, {"a", "val"}},
    {"trace", TSR_FORM_BOTH, TSR_SENDS_PARTIALS, call_trace, 0, 1, {"a", "offset", "axis1", "axis2", "dtype", "out"}},
    {"vander", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_vander, 0, 1, {"x", "N", "increasing"}},
    {"outer", TSR_FORM_FUNCTION, TSR_SENDS_UNALIGNED, call_outer, 0, 2, {"a", "b", "out"}},
    {"inner", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_inner, 0, 2, {"a", "b"}},
    {"vecdot", TSR_FORM_FUNCTION, TSR_SENDS_PARTIALS, call_vecdot, 0, 2, {"x1", "x2", "out", "axis", "dtype"}},
    {"matvec", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_matrix_vector, 0, 2, {"x1", "x2", "out"}},
    {"vecmat", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_matrix_vector, 1, 2, {"x1", "x2", "out"}},
    {"linalg.multi_dot", TSR_FORM_FUNCTION, TSR_SENDS_PANELS, call_multi_dot, 0, 1, {"arrays", "out"}},
    {"kron", TSR_FORM_FUNCTION, TSR_SENDS_MOVED, call_kron, 0, 2, {"a", "b"}},
    {"cross",
     TSR_FORM_FUNCTION | TSR_FORM_WRAPS,
     TSR_SENDS_UNALIGNED,
     call_cross,
     0,
     2,
     {"a", "b", "axisa", "axisb", "axisc", "axis"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(matrix_functions);
