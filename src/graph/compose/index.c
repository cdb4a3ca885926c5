#include "src/graph/compose/index.h"

#include "src/graph/compose/create.h"
#include "src/graph/operation.h"

/* The operations take keys with at least one axis. Lists get that axis too, at `axis`. */
static const tsr_ref *with_axis(tsr_graph *graph, const tsr_ref *ref, bool lacks_it, int axis)
{
    tsr_ref *stored = tsr_graph_ref(graph, tsr_graph_stored(graph, ref));
    if (lacks_it) tsr_view_insert(&stored->view, axis, 1);
    return stored;
}

static const tsr_ref *apply(tsr_graph *graph, const char *name, const tsr_keys *keys, const tsr_ref *table,
                            const tsr_ref *list)
{
    const bool is_single = keys->keys->view.shape.ndim == 0;
    const tsr_ref *operands[] = {with_axis(graph, keys->keys, is_single, 0),
                                 table ? tsr_graph_stored(graph, table) : NULL,
                                 list ? with_axis(graph, list, is_single, keys->lookup.first) : NULL};
    const tsr_node node = {tsr_operation_find(&graph->arena, name),
                           &keys->lookup,
                           1 + (table != NULL) + (list != NULL),
                           list != NULL,
                           operands,
                           .results = list ? table : NULL};
    return tsr_graph_apply(graph, &node, sizeof keys->lookup);
}

static void check_keys(tsr_graph *graph, const tsr_keys *keys)
{
    if (keys->lookup.named_axis != TSR_KEYS_ARE_GOOD && tsr_shape_count(&keys->keys->view.shape) > 0)
        apply(graph, "check_indices", keys, NULL, NULL);
}

static tsr_keys keys_of(tsr_graph *graph, const tsr_shape *table, int first, const tsr_subscript *subscript)
{
    if (!(tsr_dtype_kind(subscript->keys->dtype) & TSR_KINDS_INTEGER))
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "indices must be integers, not %s; convert with astype",
                  tsr_dtype_name(subscript->keys->dtype));
    const bool is_distinct = subscript->named_axis == TSR_KEYS_ARE_GOOD;
    tsr_lookup lookup = {first, subscript->axes, subscript->named_axis, is_distinct, TSR_OP_CAST, .cells = 1};
    for (int axis = first; axis < first + subscript->axes; axis++) lookup.cells *= table->extent[axis];
    return (tsr_keys){tsr_compose_convert(graph, TSR_INT64, subscript->keys), .lookup = lookup};
}

static const tsr_ref *shift_negative(tsr_graph *graph, const tsr_ref *keys, int64_t shift)
{
    const tsr_ref *is_negative = tsr_compose_with_number(graph, TSR_OP_LESS, keys, tsr_number_int(0));
    const tsr_ref *shifted = tsr_compose_with_number(graph, TSR_OP_ADD, keys, tsr_number_int(shift));
    return tsr_graph_map(graph, TSR_OP_WHERE, NULL, is_negative, shifted, keys);
}

tsr_keys tsr_compose_keys_from(tsr_graph *graph, tsr_keys keys, int origin)
{
    const tsr_ref *from_zero = tsr_compose_with_number(graph, TSR_OP_SUBTRACT, keys.keys, tsr_number_int(origin));
    keys.keys = shift_negative(graph, from_zero, -keys.lookup.cells);
    keys.lookup.is_shifted = true;
    return keys;
}

void tsr_compose_check_range(tsr_graph *graph, const tsr_ref *numbers, int64_t cells, int named_axis)
{
    const tsr_keys given = keys_of(graph, &(tsr_shape){1, {cells}}, 0, &(tsr_subscript){numbers, 1, named_axis});
    const tsr_keys keys = tsr_compose_keys_from(graph, given, 0);
    check_keys(graph, &keys);
}

/* Check the keys, and count the negative ones from the end. */
static const tsr_ref *cells_of(tsr_graph *graph, const tsr_keys *keys)
{
    if (keys->lookup.named_axis == TSR_KEYS_ARE_GOOD) return keys->keys;
    check_keys(graph, keys);
    return shift_negative(graph, keys->keys, keys->lookup.cells);
}

static tsr_shape common_shape(tsr_graph *graph, int count, const tsr_subscript *subscripts)
{
    tsr_shape shape = subscripts[0].keys->view.shape;
    for (int i = 1; i < count; i++) {
        const tsr_shape before = shape, *own = &subscripts[i].keys->view.shape;
        if (tsr_compose_common_shape(&before, own, &shape) != TSR_OK)
            tsr_raise(&graph->arena, TSR_ERR_SHAPE, "shape mismatch: index arrays of shapes %s and %s do not broadcast",
                      tsr_shape_text(&before).text, tsr_shape_text(own).text);
    }
    return shape;
}

/* As in NumPy, indices that broadcast to nothing are not checked. */
static tsr_keys combine(tsr_graph *graph, const tsr_shape *table, int first, int count, const tsr_subscript *subscripts)
{
    const tsr_shape shape = common_shape(graph, count, subscripts);
    tsr_keys all = {.lookup = {first, 0, TSR_KEYS_ARE_GOOD, .op = TSR_OP_CAST, .cells = 1}};
    for (int i = 0; i < count; i++) {
        const tsr_keys own = keys_of(graph, table, first + all.lookup.count, &subscripts[i]);
        const tsr_ref *cells = tsr_shape_count(&shape) > 0 ? cells_of(graph, &own) : own.keys;
        cells = tsr_compose_broadcast(graph, cells, &shape);
        if (all.keys) {
            const tsr_ref *scaled =
                tsr_compose_with_number(graph, TSR_OP_MULTIPLY, all.keys, tsr_number_int(own.lookup.cells));
            cells = tsr_graph_map(graph, TSR_OP_ADD, NULL, scaled, cells, NULL);
        }
        all.keys = cells;
        all.lookup.count += own.lookup.count;
        all.lookup.cells *= own.lookup.cells;
    }
    return all;
}

tsr_shape tsr_list_shape(tsr_graph *graph, const tsr_lookup *lookup, const tsr_shape *table, const tsr_shape *keys)
{
    int64_t extent[2 * TSR_MAX_NDIM];
    int ndim = 0;
    for (int axis = 0; axis < lookup->first; axis++) extent[ndim++] = table->extent[axis];
    for (int axis = 0; axis < keys->ndim; axis++) extent[ndim++] = keys->extent[axis];
    for (int axis = lookup->first + lookup->count; axis < table->ndim; axis++) extent[ndim++] = table->extent[axis];
    tsr_shape list;
    tsr_compose_require(graph, tsr_shape_read(ndim, extent, &list));
    return list;
}

tsr_keys tsr_compose_keys(tsr_graph *graph, const tsr_shape *table, int first, int count,
                          const tsr_subscript *subscripts)
{
    tsr_keys keys =
        count > 1 ? combine(graph, table, first, count, subscripts) : keys_of(graph, table, first, subscripts);
    keys.list = tsr_list_shape(graph, &keys.lookup, table, &keys.keys->view.shape);
    return keys;
}

/* With an empty table, either the list is empty too, or there are no cells and the check fails. */
static bool moves_nothing(tsr_graph *graph, const tsr_ref *table, const tsr_keys *keys)
{
    if (tsr_shape_count(&keys->list) > 0 && tsr_shape_count(&table->view.shape) > 0) return false;
    check_keys(graph, keys);
    return true;
}

const tsr_ref *tsr_compose_gather(tsr_graph *graph, const tsr_ref *table, const tsr_keys *keys)
{
    if (moves_nothing(graph, table, keys)) return tsr_compose_full(graph, table->dtype, &keys->list, tsr_number_int(0));
    tsr_ref *list = tsr_graph_ref(graph, apply(graph, "gather", keys, table, NULL));
    if (keys->keys->view.shape.ndim == 0) tsr_view_select(&list->view, keys->lookup.first, 0);
    return list;
}

/* The operations that folds have are the quick ones, so others become those where no bit changes. */
void tsr_compose_scatter(tsr_graph *graph, tsr_op op, const tsr_ref *table, const tsr_keys *keys, const tsr_ref *list)
{
    if (!tsr_op_takes(op, table->dtype) || tsr_op_result(op, table->dtype) != table->dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "%s cannot update elements of the dtype %s; convert with astype",
                  tsr_op_name(op), tsr_dtype_name(table->dtype));
    if (list->dtype != table->dtype)
        tsr_raise(&graph->arena, TSR_ERR_DTYPE, "the destination is %s, but the values are %s; convert with astype",
                  tsr_dtype_name(table->dtype), tsr_dtype_name(list->dtype));
    if (!tsr_shape_equal(&list->view.shape, &keys->list))
        tsr_raise(&graph->arena, TSR_ERR_SHAPE, "shape mismatch: the indices select %s, but the values have shape %s",
                  tsr_shape_text(&keys->list).text, tsr_shape_text(&list->view.shape).text);
    if (moves_nothing(graph, table, keys)) return;
    tsr_keys combining = *keys;
    combining.lookup.op = op == TSR_OP_SUBTRACT ? TSR_OP_ADD : op;
    if (op == TSR_OP_SUBTRACT) list = tsr_graph_map(graph, TSR_OP_NEGATIVE, NULL, list, NULL, NULL);
    apply(graph, "scatter", &combining, table, list);
}

const tsr_ref *tsr_compose_compress(tsr_graph *graph, const tsr_ref *mask, const tsr_ref *a, int64_t count)
{
    if (count == 0)
        return tsr_compose_full(graph, a ? a->dtype : TSR_INT64, &(tsr_shape){.ndim = 1}, tsr_number_int(0));
    const tsr_ref *operands[] = {tsr_graph_stored(graph, mask), a ? tsr_graph_stored(graph, a) : NULL};
    const tsr_node node = {tsr_operation_find(&graph->arena, "compress"), &count, a ? 2 : 1, .operands = operands};
    return tsr_graph_apply(graph, &node, sizeof count);
}
