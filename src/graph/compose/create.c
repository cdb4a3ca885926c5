#include "src/graph/compose/create.h"

#include <inttypes.h>
#include <math.h>

static bool is_whole(tsr_number number)
{
    return number.kind == TSR_NUMBER_BOOL || number.kind == TSR_NUMBER_INT || number.kind == TSR_NUMBER_UINT;
}

__extension__ typedef __int128 wide_integer;

static wide_integer exact(tsr_number number)
{
    return number.kind == TSR_NUMBER_UINT ? (wide_integer)(uint64_t)number.integer : number.integer;
}

/* Give a + sign * b, for a cast to `dtype`. Whole numbers are exact until that cast wraps or rounds them. */
static tsr_number add_numbers(tsr_dtype dtype, tsr_number a, int sign, tsr_number b)
{
    if (is_whole(a) && is_whole(b)) {
        const wide_integer sum = exact(a) + sign * exact(b);
        return tsr_dtype_kind(dtype) & TSR_KINDS_INEXACT ? tsr_number_real((double)sum)
                                                         : tsr_number_uint((uint64_t)sum);
    }
    a = tsr_number_as(TSR_COMPLEX128, a);
    b = tsr_number_as(TSR_COMPLEX128, b);
    return tsr_number_complex(a.real + sign * b.real, a.imag + sign * b.imag);
}

static tsr_shape checked_shape(tsr_graph *graph, int ndim, const int64_t *extent)
{
    tsr_shape shape;
    tsr_compose_require(graph, tsr_shape_read(ndim, extent, &shape));
    return shape;
}

const tsr_ref *tsr_compose_full(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number value)
{
    const tsr_shape checked = checked_shape(graph, shape->ndim, shape->extent);
    return tsr_graph_cast(graph, dtype, tsr_compose_number(graph, dtype, value, &checked));
}

/* `values`, but with `number` at one position. */
static const tsr_ref *with_element(tsr_graph *graph, const tsr_ref *values, int64_t position, tsr_number number)
{
    const tsr_shape *shape = &values->view.shape;
    const tsr_ref *is_there =
        tsr_compose_with_number(graph, TSR_OP_EQUAL, tsr_graph_index(graph, shape), tsr_number_int(position));
    return tsr_graph_map(graph, TSR_OP_WHERE, NULL, is_there, tsr_compose_number(graph, values->dtype, number, shape),
                         values);
}

const tsr_ref *tsr_compose_progression(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number first,
                                       tsr_number second)
{
    const tsr_shape checked = checked_shape(graph, shape->ndim, shape->extent);
    if (dtype == TSR_BOOL && tsr_shape_count(&checked) > 2)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "arange of bool can have 2 elements at most, not %" PRId64,
                  tsr_shape_count(&checked));
    first = tsr_number_as(dtype, first);
    second = tsr_number_as(dtype, second);
    const tsr_dtype working = dtype == TSR_BOOL ? TSR_INT8 : tsr_compose_wide_dtype(dtype);
    const tsr_number step = tsr_number_as(working, add_numbers(working, second, -1, first));
    const tsr_ref *values = tsr_compose_convert(graph, working, tsr_graph_index(graph, &checked));
    values = tsr_compose_with_number(graph, TSR_OP_MULTIPLY, values, step);
    values = tsr_compose_with_number(graph, TSR_OP_ADD, values, first);
    /* A step that is not finite spoils the formula for the two elements that are given. */
    if (!isfinite(step.real) || !isfinite(step.imag))
        values = with_element(graph, with_element(graph, values, 0, first), 1, second);
    return tsr_compose_convert(graph, dtype, values);
}

const tsr_ref *tsr_compose_arange(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number start,
                                  tsr_number step)
{
    if (tsr_dtype_kind(dtype) & TSR_KINDS_INTEGER) {
        start = tsr_number_as(dtype, start);
        step = tsr_number_as(TSR_UINT64, step);
    }
    return tsr_compose_progression(graph, dtype, shape, start, add_numbers(dtype, start, 1, step));
}

/* Compute steps * span / intervals, in NumPy's order of operations. */
static const tsr_ref *spread_over(tsr_graph *graph, const tsr_ref *steps, tsr_number span, int64_t intervals)
{
    if (intervals <= 0) return tsr_compose_with_number(graph, TSR_OP_MULTIPLY, steps, span);
    const double divisor = tsr_number_as(steps->dtype, tsr_number_int(intervals)).real;
    const tsr_number step = tsr_number_as(steps->dtype, tsr_number_complex(span.real / divisor, span.imag / divisor));
    if (step.real != 0 || step.imag != 0) return tsr_compose_with_number(graph, TSR_OP_MULTIPLY, steps, step);
    const tsr_ref *fractions = tsr_compose_with_number(graph, TSR_OP_DIVIDE, steps, tsr_number_int(intervals));
    return tsr_compose_with_number(graph, TSR_OP_MULTIPLY, fractions, span);
}

const tsr_ref *tsr_compose_linspace(tsr_graph *graph, tsr_dtype dtype, tsr_dtype working, int64_t count,
                                    tsr_number start, tsr_number stop, bool endpoint)
{
    const tsr_shape shape = checked_shape(graph, 1, &count);
    const tsr_number span =
        tsr_number_as(working, add_numbers(working, tsr_number_as(working, stop), -1, tsr_number_as(working, start)));
    const tsr_ref *steps = tsr_graph_cast(graph, working, tsr_graph_index(graph, &shape));
    const tsr_ref *values = spread_over(graph, steps, span, count - endpoint);
    values = tsr_compose_with_number(graph, TSR_OP_ADD, values, start);
    if (endpoint && count > 1) values = with_element(graph, values, count - 1, stop);
    if (tsr_dtype_kind(dtype) & TSR_KINDS_INTEGER)
        values = tsr_graph_map(graph, TSR_OP_FLOOR, NULL, values, NULL, NULL);
    return tsr_compose_convert(graph, dtype, values);
}

/* With span = step * intervals + rest, element i is start + i * step + i * rest // intervals. The last product must not
 * wrap, and the others may. */
const tsr_ref *tsr_compose_integer_linspace(tsr_graph *graph, tsr_dtype dtype, int64_t count, tsr_number start,
                                            tsr_number stop, bool endpoint)
{
    const tsr_shape shape = checked_shape(graph, 1, &count);
    const int64_t intervals = tsr_max64(count - endpoint, 1);
    const wide_integer first = exact(tsr_number_as(dtype, start));
    const wide_integer span = exact(tsr_number_as(dtype, stop)) - first;
    const wide_integer rest = (span % intervals + intervals) % intervals;
    if (rest * intervals > UINT64_MAX)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE,
                  "%" PRId64 " uneven steps between such large integers cannot be exact; take 2^32 at most", intervals);
    const tsr_number step = tsr_number_uint((uint64_t)((span - rest) / intervals));
    const tsr_ref *index = tsr_graph_cast(graph, TSR_UINT64, tsr_graph_index(graph, &shape));
    const tsr_ref *rests = tsr_compose_with_number(graph, TSR_OP_MULTIPLY, index, tsr_number_uint((uint64_t)rest));
    const tsr_ref *carried = tsr_compose_with_number(graph, TSR_OP_FLOOR_DIVIDE, rests, tsr_number_int(intervals));
    const tsr_ref *even = tsr_compose_arange(graph, TSR_UINT64, &shape, tsr_number_uint((uint64_t)first), step);
    return tsr_compose_convert(graph, dtype, tsr_graph_map(graph, TSR_OP_ADD, NULL, even, carried, NULL));
}

const tsr_ref *tsr_compose_eye(tsr_graph *graph, tsr_dtype dtype, int64_t rows, int64_t columns, int64_t offset)
{
    const tsr_shape shape = checked_shape(graph, 2, (const int64_t[]){rows, columns});
    const tsr_ref *row = tsr_compose_broadcast(graph, tsr_graph_index(graph, &(tsr_shape){2, {rows, 1}}), &shape);
    const tsr_ref *column = tsr_compose_broadcast(graph, tsr_graph_index(graph, &(tsr_shape){1, {columns}}), &shape);
    const tsr_ref *distance = tsr_graph_map(graph, TSR_OP_SUBTRACT, NULL, column, row, NULL);
    return tsr_compose_convert(graph, dtype,
                               tsr_compose_with_number(graph, TSR_OP_EQUAL, distance, tsr_number_int(offset)));
}

const tsr_ref *tsr_compose_random(tsr_graph *graph, tsr_op op, const tsr_shape *shape, uint64_t seed)
{
    const tsr_shape checked = checked_shape(graph, shape->ndim, shape->extent);
    const tsr_ref *counter = tsr_graph_cast(graph, TSR_UINT64, tsr_graph_index(graph, &checked));
    return tsr_compose_with_number(graph, op, counter, tsr_number_uint(seed));
}
