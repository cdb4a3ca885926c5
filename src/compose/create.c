#include "src/compose/create.h"

#include <inttypes.h>
#include <math.h>

static bool is_whole(tsr_number number)
{
    return number.kind == TSR_NUMBER_BOOL || number.kind == TSR_NUMBER_INT || number.kind == TSR_NUMBER_UINT;
}

static tsr_number rounded_to(tsr_dtype dtype, tsr_number number)
{
    const tsr_element element = tsr_number_cast(number, dtype);
    return tsr_number_from(dtype, element.bytes);
}

/* a + sign * b. Whole numbers wrap at 64 bits, which loses nothing once the sum is cast to an integer dtype. */
static tsr_number add_numbers(tsr_number a, int sign, tsr_number b)
{
    if (is_whole(a) && is_whole(b)) {
        const uint64_t sum = (uint64_t)a.integer + (uint64_t)sign * (uint64_t)b.integer;
        return a.kind == TSR_NUMBER_UINT ? tsr_number_uint(sum) : tsr_number_int((int64_t)sum);
    }
    a = rounded_to(TSR_COMPLEX128, a);
    b = rounded_to(TSR_COMPLEX128, b);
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

__extension__ typedef __int128 wide_integer;

static wide_integer exact(tsr_number number)
{
    return number.kind == TSR_NUMBER_UINT ? (wide_integer)(uint64_t)number.integer : number.integer;
}

int64_t tsr_compose_arange_count(tsr_graph *graph, tsr_number start, tsr_number stop, tsr_number step)
{
    if (start.kind == TSR_NUMBER_COMPLEX || stop.kind == TSR_NUMBER_COMPLEX || step.kind == TSR_NUMBER_COMPLEX)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "arange takes no complex numbers; use linspace");
    const double stride = rounded_to(TSR_FLOAT64, step).real;
    if (stride == 0) tsr_raise(&graph->arena, TSR_ERR_ARGUMENT, "the step of arange cannot be zero");
    const double span =
        is_whole(start) && is_whole(stop) ? (double)(exact(stop) - exact(start)) : add_numbers(stop, -1, start).real;
    const double count = ceil(span / stride);
    if (!(count < 0x1p59) || isinf(count))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "arange over a span of %g in steps of %g is too large or has no size",
                  span, stride);
    if (count == 0 && span != 0) return (span > 0) == (stride > 0); /* the quotient may have underflowed */
    return count > 0 ? (int64_t)count : 0;
}

const tsr_ref *tsr_compose_arange(tsr_graph *graph, tsr_dtype dtype, const tsr_shape *shape, tsr_number start,
                                  tsr_number step)
{
    const tsr_shape checked = checked_shape(graph, shape->ndim, shape->extent);
    if (dtype == TSR_BOOL && tsr_shape_count(&checked) > 2)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "arange of bool can have 2 elements at most, not %" PRId64,
                  tsr_shape_count(&checked));
    const tsr_number first = rounded_to(dtype, start);
    const tsr_number second = rounded_to(dtype, add_numbers(start, 1, step));
    const tsr_dtype working = dtype == TSR_BOOL ? TSR_INT8 : tsr_compose_wide_dtype(dtype);
    const tsr_ref *values = tsr_compose_convert(graph, working, tsr_graph_index(graph, &checked));
    /* A step that is never taken may be infinite, and 0 times that would spoil the first element. */
    if (tsr_shape_count(&checked) > 1)
        values = tsr_compose_with_number(graph, TSR_OP_MULTIPLY, values, add_numbers(second, -1, first));
    return tsr_compose_convert(graph, dtype, tsr_compose_with_number(graph, TSR_OP_ADD, values, first));
}

/* steps * span / intervals, in NumPy's order of operations. */
static const tsr_ref *spread_over(tsr_graph *graph, const tsr_ref *steps, tsr_number span, int64_t intervals)
{
    if (intervals <= 0) return tsr_compose_with_number(graph, TSR_OP_MULTIPLY, steps, span);
    const tsr_number step = tsr_number_complex(span.real / (double)intervals, span.imag / (double)intervals);
    if (step.real != 0 || step.imag != 0) return tsr_compose_with_number(graph, TSR_OP_MULTIPLY, steps, step);
    const tsr_ref *fractions = tsr_compose_with_number(graph, TSR_OP_DIVIDE, steps, tsr_number_int(intervals));
    return tsr_compose_with_number(graph, TSR_OP_MULTIPLY, fractions, span);
}

const tsr_ref *tsr_compose_linspace(tsr_graph *graph, tsr_dtype dtype, int64_t count, tsr_number start, tsr_number stop,
                                    bool endpoint)
{
    const tsr_shape shape = checked_shape(graph, 1, &count);
    const bool is_complex = start.kind == TSR_NUMBER_COMPLEX || stop.kind == TSR_NUMBER_COMPLEX;
    const tsr_dtype working = is_complex ? TSR_COMPLEX128 : TSR_FLOAT64;
    const tsr_number span = add_numbers(rounded_to(working, stop), -1, rounded_to(working, start));
    const tsr_ref *index = tsr_graph_index(graph, &shape);
    const tsr_ref *values = spread_over(graph, tsr_graph_cast(graph, working, index), span, count - endpoint);
    values = tsr_compose_with_number(graph, TSR_OP_ADD, values, start);
    if (endpoint && count > 1) {
        const tsr_ref *is_last = tsr_compose_with_number(graph, TSR_OP_EQUAL, index, tsr_number_int(count - 1));
        values =
            tsr_graph_map(graph, TSR_OP_WHERE, NULL, is_last, tsr_compose_number(graph, working, stop, &shape), values);
    }
    if (tsr_dtype_kind(dtype) & TSR_KINDS_INTEGER)
        values = tsr_graph_map(graph, TSR_OP_FLOOR, NULL, values, NULL, NULL);
    return tsr_compose_convert(graph, dtype, values);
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

const tsr_ref *tsr_compose_random(tsr_graph *graph, const tsr_shape *shape, uint64_t seed)
{
    const tsr_shape checked = checked_shape(graph, shape->ndim, shape->extent);
    const tsr_ref *counter = tsr_graph_cast(graph, TSR_UINT64, tsr_graph_index(graph, &checked));
    return tsr_compose_with_number(graph, TSR_OP_RANDOM, counter, tsr_number_uint(seed));
}
