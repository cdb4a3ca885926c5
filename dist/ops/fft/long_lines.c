/* Transforms of lines that are too long for one rank. A length with two large factors takes the four-step method: it
 * becomes a matrix, which is transformed down its columns, multiplied by roots of unity, and transformed along its
 * rows. Any other length becomes a convolution that has such factors, by Bluestein's method. */
#include <math.h>

#include "dist/ops/fft/fft.h"
#include "src/graph/compose/rearrange.h"

enum { LEAST_LONG = 1 << 16, LINES_FOR_A_RANK = 4 };

bool tsr_fft_is_long(int ranks, const tsr_shape *lengths, int axis)
{
    const int64_t length = lengths->extent[axis], lines = tsr_shape_count(lengths) / length;
    return length >= LEAST_LONG && lines > 0 && lines <= ranks / 2 && lengths->ndim < TSR_MAX_NDIM;
}

struct line {
    tsr_graph *graph;
    int ranks, axis;
};

/* The greatest factor up to the square root. */
static int64_t middle_factor(int64_t length)
{
    int64_t factor = (int64_t)sqrt((double)length);
    while (length % factor != 0) factor--;
    return factor;
}

static const tsr_ref *apply(const struct line *line, tsr_op op, const tsr_ref *a, const tsr_ref *b)
{
    return tsr_graph_map(line->graph, op, NULL, a, b, NULL);
}

/* Each position's index along an axis. */
static const tsr_ref *index_along(const struct line *line, const tsr_shape *shape, int axis)
{
    tsr_ref *index = tsr_graph_ref(line->graph, tsr_graph_index(line->graph, &(tsr_shape){1, {shape->extent[axis]}}));
    tsr_view_rearrange(&index->view, shape, &axis);
    return index;
}

static const tsr_ref *slice_of(const struct line *line, const tsr_ref *a, int64_t start, int64_t step, int64_t count)
{
    tsr_ref *part = tsr_graph_ref(line->graph, a);
    tsr_view_slice(&part->view, line->axis, start, step, count);
    return part;
}

/* The whole numbers of steps round the unit circle, at each position of `shape`. */
typedef const tsr_ref *step_counter(const struct line *line, const tsr_shape *shape, int64_t length);

/* exp(i * angle * steps), computed in float64. The steps are recorded for each part, so that they are never stored. */
static const tsr_ref *roots_of_unity(const struct line *line, const tsr_ref *like, step_counter *count_steps,
                                     int64_t length, double angle)
{
    tsr_graph *graph = line->graph;
    const tsr_ref *parts[2];
    for (int i = 0; i < 2; i++) {
        const tsr_ref *steps = tsr_graph_cast(graph, TSR_FLOAT64, count_steps(line, &like->view.shape, length));
        const tsr_ref *angles = tsr_compose_with_number(graph, TSR_OP_MULTIPLY, steps, tsr_number_real(angle));
        parts[i] = tsr_graph_cast(graph, like->dtype, apply(line, i == 0 ? TSR_OP_COS : TSR_OP_SIN, angles, NULL));
    }
    return apply(line, TSR_OP_ADD, parts[0],
                 tsr_compose_with_number(graph, TSR_OP_MULTIPLY, parts[1], tsr_number_complex(0, 1)));
}

static const tsr_ref *row_times_column(const struct line *line, const tsr_shape *shape, int64_t length)
{
    (void)length;
    return apply(line, TSR_OP_MULTIPLY, index_along(line, shape, line->axis), index_along(line, shape, line->axis + 1));
}

static double sign_of(tsr_transform_kind direction)
{
    return direction == TSR_TRANSFORM_FORWARD ? -1 : 1;
}

static const tsr_ref *four_steps(const struct line *line, tsr_transform_kind direction, double scale, const tsr_ref *a)
{
    tsr_graph *graph = line->graph;
    const tsr_shape *flat = &a->view.shape;
    const int axis = line->axis;
    const int64_t length = flat->extent[axis];
    tsr_shape matrix = {.ndim = flat->ndim + 1};
    for (int i = 0; i < flat->ndim; i++) matrix.extent[i + (i > axis)] = flat->extent[i];
    matrix.extent[axis] = middle_factor(length);
    matrix.extent[axis + 1] = length / matrix.extent[axis];

    a = tsr_fft_record(graph, &(tsr_fft){direction, 1U << axis, .scale = 1}, tsr_graph_reshape(graph, a, &matrix));
    const double angle = sign_of(direction) * 2 * M_PI / (double)length;
    a = apply(line, TSR_OP_MULTIPLY, a, roots_of_unity(line, a, row_times_column, length, angle));
    tsr_ref *turned = tsr_graph_ref(graph, tsr_fft_record(graph, &(tsr_fft){direction, 2U << axis, .scale = scale}, a));
    tsr_axes order = {.count = matrix.ndim};
    for (int i = 0; i < matrix.ndim; i++) order.axis[i] = i + (i == axis) - (i == axis + 1);
    tsr_compose_require(graph, tsr_compose_transpose(&turned->view, &order));
    return tsr_graph_reshape(graph, turned, flat);
}

/* The square of each index, modulo twice the length. In a longer line, indices count from the nearer end. */
static const tsr_ref *squares(const struct line *line, const tsr_shape *shape, int64_t length)
{
    tsr_graph *graph = line->graph;
    const tsr_ref *index = index_along(line, shape, line->axis);
    if (shape->extent[line->axis] > length) {
        const tsr_ref *end = tsr_compose_number(graph, TSR_INT64, tsr_number_int(shape->extent[line->axis]), shape);
        index = apply(line, TSR_OP_MINIMUM, index, apply(line, TSR_OP_SUBTRACT, end, index));
    }
    const tsr_ref *square = apply(line, TSR_OP_SQUARE, tsr_graph_cast(graph, TSR_UINT64, index), NULL);
    return tsr_compose_with_number(graph, TSR_OP_REMAINDER, square, tsr_number_int(2 * length));
}

static const tsr_ref *bluestein(const struct line *line, tsr_transform_kind direction, double scale, const tsr_ref *a)
{
    tsr_graph *graph = line->graph;
    const int64_t length = a->view.shape.extent[line->axis];
    if (length > INT32_MAX)
        tsr_raise(&graph->arena, TSR_ERR_UNSUPPORTED,
                  "a length of %lld is over 2**31 and has no two large factors; pad it to one that has",
                  (long long)length);
    int64_t step = 1; /* The padded length is a power of two, times a factor up to 16. */
    while (16 * step < 2 * length) step *= 2;
    const int64_t padded = (2 * length + step - 1) / step * step;

    const double angle = sign_of(direction) * M_PI / (double)length;
    int64_t before[TSR_MAX_NDIM] = {0}, after[TSR_MAX_NDIM] = {0};
    after[line->axis] = padded - length;
    a = apply(line, TSR_OP_MULTIPLY, a, roots_of_unity(line, a, squares, length, angle));
    a = tsr_compose_pad(graph, a, before, after, tsr_compose_number(graph, a->dtype, tsr_number_int(0), NULL));
    const tsr_ref *filter =
        four_steps(line, TSR_TRANSFORM_FORWARD, 1, roots_of_unity(line, a, squares, length, -angle));
    a = apply(line, TSR_OP_MULTIPLY, four_steps(line, TSR_TRANSFORM_FORWARD, 1, a), filter);
    a = slice_of(line, four_steps(line, TSR_TRANSFORM_BACKWARD, scale / (double)padded, a), 0, 1, length);
    return apply(line, TSR_OP_MULTIPLY, a, roots_of_unity(line, a, squares, length, angle));
}

static const tsr_ref *transform_complex(const struct line *line, tsr_transform_kind direction, double scale,
                                        const tsr_ref *a)
{
    const int64_t length = a->view.shape.extent[line->axis], rows = middle_factor(length);
    const bool is_nearly_square = rows >= length / rows / 16;
    const bool splits = is_nearly_square || rows >= LINES_FOR_A_RANK * (int64_t)line->ranks;
    return (splits ? four_steps : bluestein)(line, direction, scale, a);
}

const tsr_ref *tsr_fft_record_long(tsr_graph *graph, int ranks, const tsr_fft *fft, const tsr_ref *a)
{
    const struct line line = {graph, ranks, __builtin_ctz(fft->axes)};
    const int64_t given = a->view.shape.extent[line.axis];
    if (fft->kind == TSR_TRANSFORM_FROM_REAL)
        a = tsr_graph_cast(graph, a->dtype == TSR_FLOAT32 ? TSR_COMPLEX64 : TSR_COMPLEX128, a);
    if (fft->kind == TSR_TRANSFORM_TO_REAL) {
        const int64_t missing = fft->real_length - given;
        const tsr_ref *halves[] = {a, apply(&line, TSR_OP_CONJ, slice_of(&line, a, missing, -1, missing), NULL)};
        a = tsr_compose_concatenate(graph, 2, halves, line.axis);
    }
    a = transform_complex(&line, tsr_transform_direction(fft->kind), fft->scale, a);
    if (fft->kind == TSR_TRANSFORM_TO_REAL) return apply(&line, TSR_OP_REAL, a, NULL);
    if (fft->kind != TSR_TRANSFORM_FROM_REAL) return a;
    /* A concatenation is laid out evenly, where a slice would stay on the lower half of the ranks. */
    const tsr_ref *parts[] = {slice_of(&line, a, 0, 1, 1), slice_of(&line, a, 1, 1, given / 2)};
    return tsr_compose_concatenate(graph, 2, parts, line.axis);
}
