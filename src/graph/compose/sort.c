#include "src/graph/compose/sort.h"

#include "src/graph/compose/index.h"
#include "src/graph/compose/rearrange.h"
#include "src/graph/compose/scan.h"
#include "src/graph/operation.h"

static bool is_complex(const tsr_ref *a)
{
    return tsr_dtype_kind(a->dtype) == TSR_KIND_COMPLEX;
}

/* A view in which an axis and the last have changed places. It is NULL if `a` is. */
static const tsr_ref *swap_with_last(tsr_graph *graph, const tsr_ref *a, int axis)
{
    if (!a) return NULL;
    tsr_axes order = {.count = a->view.shape.ndim};
    for (int i = 0; i < order.count; i++) order.axis[i] = i;
    order.axis[axis] = order.count - 1;
    order.axis[order.count - 1] = axis;
    tsr_ref *swapped = tsr_graph_ref(graph, a);
    tsr_compose_require(graph, tsr_compose_transpose(&swapped->view, &order));
    return swapped;
}

/* Sort elements that are not complex along the last axis. `carried` may be NULL. */
static tsr_sorted sort_rows(tsr_graph *graph, const tsr_ref *a, const tsr_ref *carried, tsr_sorting sorting)
{
    const tsr_ref *operands[] = {tsr_graph_stored(graph, a), carried};
    const tsr_node node = {tsr_operation_find(&graph->arena, "sort"), &sorting, carried ? 2 : 1, .operands = operands};
    const tsr_ref *results = tsr_graph_apply(graph, &node, sizeof sorting);
    return (tsr_sorted){sorting.gives_elements ? results : NULL,
                        sorting.gives_positions ? &results[sorting.gives_elements] : NULL};
}

static const tsr_ref *map(tsr_graph *graph, tsr_op op, const tsr_ref *a, const tsr_ref *b)
{
    return tsr_graph_map(graph, op, NULL, a, b, NULL);
}

static const tsr_ref *take_along_rows(tsr_graph *graph, const tsr_ref *a, const tsr_ref *positions)
{
    const tsr_shape *shape = &a->view.shape;
    tsr_shape rows = *shape;
    rows.extent[rows.ndim - 1] = 1;
    const tsr_number length = tsr_number_int(shape->extent[shape->ndim - 1]);
    const tsr_ref *starts = tsr_compose_with_number(graph, TSR_OP_MULTIPLY, tsr_graph_index(graph, &rows), length);
    const tsr_ref *numbers = map(graph, TSR_OP_ADD, positions, tsr_compose_broadcast(graph, starts, shape));
    const tsr_keys keys =
        tsr_compose_keys(graph, shape, 0, 1, &(tsr_subscript){numbers, shape->ndim, TSR_KEYS_ARE_GOOD});
    return tsr_compose_gather(graph, a, &keys);
}

/* The positions that sort rows by a key, and its ties as the positions `earlier` do, which may be NULL. Complex numbers
 * go by their real parts first, but those with a NaN come last: x + NaN i, then NaN + y i, then NaN + NaN i. */
static const tsr_ref *sort_further(tsr_graph *graph, const tsr_ref *key, const tsr_ref *earlier, bool descending)
{
    if (!is_complex(key)) {
        const tsr_ref *reordered = earlier ? take_along_rows(graph, key, earlier) : key;
        return sort_rows(graph, reordered, earlier, (tsr_sorting){descending, .gives_positions = true}).positions;
    }
    const tsr_ref *real = map(graph, TSR_OP_REAL, key, NULL), *imag = map(graph, TSR_OP_IMAG, key, NULL);
    const tsr_ref *real_is_nan = tsr_graph_cast(graph, TSR_UINT8, map(graph, TSR_OP_ISNAN, real, NULL));
    const tsr_ref *imag_is_nan = tsr_graph_cast(graph, TSR_UINT8, map(graph, TSR_OP_ISNAN, imag, NULL));
    const tsr_ref *nan_class = map(graph, TSR_OP_ADD, map(graph, TSR_OP_ADD, real_is_nan, real_is_nan), imag_is_nan);
    const tsr_ref *by_parts = sort_further(graph, real, sort_further(graph, imag, earlier, descending), descending);
    return sort_further(graph, nan_class, by_parts, false);
}

tsr_sorted tsr_compose_sort(tsr_graph *graph, const tsr_ref *a, int axis, tsr_sorting sorting)
{
    tsr_compose_require(graph, tsr_compose_axis(axis, a->view.shape.ndim, &axis));
    const tsr_ref *rows = swap_with_last(graph, a, axis);
    tsr_sorted sorted = {0};
    if (is_complex(a)) {
        sorted.positions = sort_further(graph, rows, NULL, sorting.descending);
        if (sorting.gives_elements) sorted.elements = take_along_rows(graph, rows, sorted.positions);
    } else {
        sorted = sort_rows(graph, rows, NULL, sorting);
    }
    return (tsr_sorted){swap_with_last(graph, sorted.elements, axis), swap_with_last(graph, sorted.positions, axis)};
}

const tsr_ref *tsr_compose_sort_further(tsr_graph *graph, const tsr_ref *key, const tsr_ref *earlier, int axis)
{
    const tsr_shape *shape = &key->view.shape;
    tsr_compose_require(graph, tsr_compose_axis(axis, shape->ndim, &axis));
    if (earlier && !tsr_shape_equal(&earlier->view.shape, shape))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "the keys have different shapes, %s and %s",
                  tsr_shape_text(&earlier->view.shape).text, tsr_shape_text(shape).text);
    const tsr_ref *positions =
        sort_further(graph, swap_with_last(graph, key, axis), swap_with_last(graph, earlier, axis), false);
    return swap_with_last(graph, positions, axis);
}

const tsr_ref *tsr_compose_unsort(tsr_graph *graph, const tsr_ref *positions, const tsr_ref *a)
{
    return sort_rows(graph, positions, a, (tsr_sorting){.gives_positions = true}).positions;
}

/* Sort both operands together, and count the sorted elements that then precede each sought one. It serves complex
 * numbers, which have no single key. */
static const tsr_ref *search_by_sorting(tsr_graph *graph, const tsr_ref *sorted, const tsr_ref *sought,
                                        bool counts_equal)
{
    const tsr_shape *shape = &sought->view.shape;
    const int64_t length = sorted->view.shape.extent[0], count = tsr_shape_count(shape);
    const tsr_ref *flat = tsr_compose_reshape(graph, sought, 1, &count);
    const tsr_ref *parts[] = {counts_equal ? sorted : flat, counts_equal ? flat : sorted};
    const tsr_ref *positions = sort_further(graph, tsr_compose_concatenate(graph, 2, parts, 0), NULL, false);
    const tsr_ref *is_sorted_element =
        counts_equal ? tsr_compose_with_number(graph, TSR_OP_LESS, positions, tsr_number_int(length))
                     : tsr_compose_with_number(graph, TSR_OP_GREATER_EQUAL, positions, tsr_number_int(count));
    const tsr_ref *before = tsr_compose_scan(graph, TSR_OP_ADD, tsr_graph_cast(graph, TSR_INT64, is_sorted_element), 0);
    tsr_ref *counts = tsr_graph_ref(graph, tsr_compose_unsort(graph, positions, before));
    tsr_view_slice(&counts->view, 0, counts_equal ? length : 0, 1, count);
    return tsr_compose_reshape(graph, counts, shape->ndim, shape->extent);
}

const tsr_ref *tsr_compose_searchsorted(tsr_graph *graph, const tsr_ref *sorted, const tsr_ref *sought,
                                        bool counts_equal)
{
    if (sorted->view.shape.ndim != 1)
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "the sorted elements must have one axis, not the shape %s",
                  tsr_shape_text(&sorted->view.shape).text);
    if (sorted->dtype != sought->dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "the sorted elements are %s, but the sought ones are %s",
                  tsr_dtype_name(sorted->dtype), tsr_dtype_name(sought->dtype));
    const int64_t length = sorted->view.shape.extent[0], count = tsr_shape_count(&sought->view.shape);
    if (length == 0 || count == 0)
        return tsr_graph_cast(graph, TSR_INT64,
                              tsr_compose_number(graph, TSR_INT64, tsr_number_int(0), &sought->view.shape));
    if (is_complex(sorted)) return search_by_sorting(graph, sorted, sought, counts_equal);
    const tsr_ref *operands[] = {tsr_graph_stored(graph, sorted), tsr_graph_stored(graph, sought)};
    const tsr_node node = {tsr_operation_find(&graph->arena, "bisect"), &counts_equal, 2, .operands = operands};
    return tsr_graph_apply(graph, &node, sizeof counts_equal);
}
