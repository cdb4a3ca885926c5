#include "dist/runtime/short_evaluation.h"

#include "dist/runtime/runtime.h"
#include "dist/runtime/short_places.h"
#include "dist/runtime/short_shares.h"
#include "kernels/cpu/dense.h"

enum { LONG_ROW = 48 };

/* Where a value's elements lie on this rank. */
typedef struct located {
    char *data;
    /* It is NULL if all the elements are at `data`. Otherwise some are on other ranks, or the block is on a device. */
    const tsr_layout *spread;
    tsr_memory block;
    const tsr_storage *storage;
    tsr_storage dense; /* A value that the graph makes has this storage. */
} located;

typedef struct evaluation {
    tsr_context *ctx;
    const tsr_graph *graph;
    tsr_run *run;
    char *free; /* The scratch memory is unused from here on. */
    located *values;
} evaluation;

size_t tsr_short_table_bytes(const tsr_graph *graph)
{
    return ((size_t)graph->values.count * sizeof(located) / TSR_SHORT_LINE + 1) * TSR_SHORT_LINE;
}

static char *take(evaluation *work, tsr_dtype dtype, const tsr_shape *shape)
{
    char *memory = work->free;
    work->free += tsr_short_bytes(dtype, shape);
    return memory;
}

/* The number of the first element of a view in this rank's block. */
static int64_t address_in_block(const located *value, const tsr_view *view, tsr_strided *out)
{
    int64_t offset = value->storage->offset;
    tsr_view_address(view, value->storage->stride, &offset, out->stride);
    return offset;
}

/* The elements of a view of a reference's scalar, or of its value, which this rank has on the host. */
static void locate(const evaluation *work, const tsr_ref *ref, const tsr_view *view, tsr_strided *out)
{
    out->size = (int64_t)tsr_dtype_size(ref->dtype);
    if (ref->value < 0) {
        out->data = (char *)work->run->scalars[ref->scalar].bytes;
        for (int axis = 0; axis < view->shape.ndim; axis++) out->stride[axis] = 0;
        return;
    }
    const located *value = &work->values[ref->value];
    out->data = value->data + address_in_block(value, view, out) * out->size;
}

static const tsr_layout *spread_of(const evaluation *work, const tsr_ref *ref)
{
    return ref->value < 0 ? NULL : work->values[ref->value].spread;
}

/* Copy between an array on the host and a view of a block, which is brought from its device if need be. */
static tsr_status copy_with_block(const evaluation *work, const located *value, const tsr_view *view,
                                  const tsr_strided *array, bool is_written)
{
    tsr_device *device = work->run->device;
    tsr_strided own = {.size = array->size};
    const int64_t first = address_in_block(value, view, &own);
    int64_t lowest = first, highest = first;
    for (int axis = 0; axis < view->shape.ndim; axis++) {
        const int64_t reach = own.stride[axis] * (view->shape.extent[axis] - 1);
        lowest += tsr_min64(reach, 0);
        highest += tsr_max64(reach, 0);
    }
    const tsr_memory span = {value->block.base, (size_t)(lowest * own.size)};
    const size_t bytes = (size_t)((highest - lowest + 1) * own.size);
    const bool is_brought = !device->backend->is_host;
    const bool is_overwritten = is_written && tsr_strided_is_dense(&view->shape, &own);
    if (is_brought && !is_overwritten) TSR_TRY(tsr_device_get(device, work->free, span, bytes));
    own.data = (is_brought ? work->free : (char *)span.base + span.offset) + (first - lowest) * own.size;
    tsr_dense_copy(&view->shape, is_written ? &own : array, is_written ? array : &own);
    return is_brought && is_written ? tsr_device_put(device, span, work->free, bytes) : TSR_OK;
}

static void skip_to(const tsr_box *box, tsr_strided *array)
{
    for (int axis = 0; axis < box->ndim; axis++) array->data += box->lo[axis] * array->stride[axis] * array->size;
}

/* Copy this rank's elements of a view of a spread value to their places in the dense array `all`, or from there. */
static void copy_own_part(const evaluation *work, const tsr_ref *ref, const tsr_view *view, char *all, bool is_written)
{
    const located *value = &work->values[ref->value];
    tsr_box box;
    if (work->run->status != TSR_OK || !tsr_layout_box_through(value->spread, view, work->ctx->rank, &box)) return;
    tsr_view part = *view;
    tsr_view_crop(&part, &box);
    tsr_strided dense;
    tsr_dense_describe(&view->shape, (int64_t)tsr_dtype_size(ref->dtype), all, &dense);
    skip_to(&box, &dense);
    tsr_run_fail(work->run, copy_with_block(work, value, &part, &dense, is_written));
}

/* Fetch a view of a spread value. One rank gives each byte and the others give zeros, so a sum of words carries
 * nothing. A rank that has failed gives only zeros. */
static void fetch(evaluation *work, const tsr_ref *ref, const tsr_view *view, tsr_strided *out)
{
    const tsr_layout *layout = spread_of(work, ref);
    const tsr_view fetched = tsr_short_fetched_view(view);
    const bool has_all = tsr_layout_is_replicated(layout);
    const size_t bytes = tsr_short_bytes(ref->dtype, &fetched.shape);
    char *all = memset(take(work, ref->dtype, &fetched.shape), 0, bytes);
    if (has_all || tsr_layout_replica(layout, work->ctx->rank).index == 0)
        copy_own_part(work, ref, &fetched, all, false);
    if (!has_all) tsr_run_fail(work->run, tsr_comm_sum(work->ctx, (void *)all, (int)(bytes / sizeof(int64_t))));
    tsr_dense_describe(&fetched.shape, (int64_t)tsr_dtype_size(ref->dtype), all, out);
    for (int axis = 0; axis < view->shape.ndim; axis++)
        if (fetched.shape.extent[axis] == 1) out->stride[axis] = 0;
}

/* The elements of an array in row-major order: where they lie if they do so, unless a copy is wanted. */
static char *make_dense(evaluation *work, tsr_dtype dtype, const tsr_shape *shape, const tsr_strided *array,
                        bool wants_copy)
{
    if (!wants_copy && tsr_strided_is_dense(shape, array)) return array->data;
    tsr_strided dense;
    tsr_dense_describe(shape, array->size, take(work, dtype, shape), &dense);
    tsr_dense_copy(shape, &dense, array);
    return dense.data;
}

/* The references of an elementwise node, as arrays on the host, at the positions that this rank computes. */
typedef struct mapping {
    const tsr_shape *shape;
    tsr_strided target, operands[TSR_MAX_ARITY];
    bool may_overlap[TSR_MAX_ARITY];
} mapping;

/* Long rows are read where they lie, which saves a pass for each operand that is not dense. */
static bool try_map_by_rows(evaluation *work, const tsr_node *node, tsr_op op, const mapping *map)
{
    const int inner = map->shape->ndim - 1;
    if (inner < 1 || map->shape->extent[inner] < LONG_ROW || map->target.stride[inner] != 1) return false;
    for (int i = 0; i < node->operand_count; i++)
        if (map->may_overlap[i]) return false;
    char *rows[TSR_MAX_ARITY] = {NULL};
    for (int i = 0; i < node->operand_count; i++)
        rows[i] = take(work, node->operands[i]->dtype, &(tsr_shape){1, {map->shape->extent[inner]}});
    const tsr_dtype dtype = node->operands[node->operand_count - 1]->dtype;
    tsr_dense_map_rows(op, dtype, node->results->dtype, map->shape, &map->target, map->operands, rows);
    return true;
}

static void apply(evaluation *work, const tsr_node *node, tsr_op op, const mapping *map)
{
    const tsr_dtype dtype = node->operands[node->operand_count - 1]->dtype, result_dtype = node->results->dtype;
    const bool only_copies = op == TSR_OP_CAST && dtype == result_dtype;
    if (!only_copies && try_map_by_rows(work, node, op, map)) return;
    char *operands[TSR_MAX_ARITY] = {NULL};
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = make_dense(work, node->operands[i]->dtype, map->shape, &map->operands[i], map->may_overlap[i]);
    char *result = operands[0];
    if (!only_copies) {
        const bool is_in_place = tsr_strided_is_dense(map->shape, &map->target);
        result = is_in_place ? map->target.data : take(work, result_dtype, map->shape);
        tsr_dense_map(op, dtype, result_dtype, tsr_shape_count(map->shape), result, operands);
        if (is_in_place) return;
    }
    tsr_strided from;
    tsr_dense_describe(map->shape, map->target.size, result, &from);
    tsr_dense_copy(map->shape, &map->target, &from);
}

/* Every rank computes all of the node, and keeps its own part of a spread target. */
static void map_whole(evaluation *work, const tsr_node *node, tsr_op op)
{
    const tsr_ref *target = node->results;
    const bool is_here = !spread_of(work, target);
    mapping map;
    map.shape = &target->view.shape;
    for (int i = 0; i < node->operand_count; i++) {
        const tsr_ref *ref = node->operands[i];
        map.may_overlap[i] = is_here && ref->value == target->value;
        if (spread_of(work, ref))
            fetch(work, ref, &ref->view, &map.operands[i]);
        else if (work->run->status == TSR_OK)
            locate(work, ref, &ref->view, &map.operands[i]);
    }
    if (work->run->status != TSR_OK) return;
    if (is_here)
        locate(work, target, &target->view, &map.target);
    else
        tsr_dense_describe(map.shape, (int64_t)tsr_dtype_size(target->dtype), take(work, target->dtype, map.shape),
                           &map.target);
    apply(work, node, op, &map);
    if (!is_here) copy_own_part(work, target, &target->view, map.target.data, true);
}

static void locate_part(const evaluation *work, const tsr_ref *ref, const tsr_box *box, tsr_strided *out)
{
    tsr_view part = ref->view;
    tsr_view_crop(&part, box);
    locate(work, ref, &part, out);
}

/* Each rank computes the positions that it holds of `owners`. All blocks are on the host. */
static void map_share(evaluation *work, const tsr_node *node, tsr_op op, const tsr_ref *owners)
{
    tsr_box box;
    const bool has_share = work->run->status == TSR_OK &&
                           tsr_layout_box_through(spread_of(work, owners), &owners->view, work->ctx->rank, &box);
    mapping map;
    for (int i = 0; i < node->operand_count; i++) {
        const tsr_ref *ref = node->operands[i];
        const bool is_fetched = spread_of(work, ref) && !tsr_short_is_at_hand(work->graph, ref, owners);
        map.may_overlap[i] = !is_fetched && ref->value == node->results->value;
        if (is_fetched) fetch(work, ref, &ref->view, &map.operands[i]);
        if (is_fetched && has_share) skip_to(&box, &map.operands[i]);
        if (!is_fetched && has_share) locate_part(work, ref, &box, &map.operands[i]);
    }
    if (!has_share || work->run->status != TSR_OK) return;
    const tsr_shape shape = tsr_box_shape(&box);
    map.shape = &shape;
    locate_part(work, node->results, &box, &map.target);
    apply(work, node, op, &map);
}

/* The same view with the axes whose bits are in `axes` moved to the front. */
static tsr_view with_axes_first(const tsr_view *view, uint32_t axes)
{
    tsr_shape shape = {.ndim = view->shape.ndim};
    int to[TSR_MAX_NDIM];
    for (int axis = 0, front = 0, back = __builtin_popcount(axes); axis < shape.ndim; axis++) {
        to[axis] = axes >> axis & 1 ? front++ : back++;
        shape.extent[to[axis]] = view->shape.extent[axis];
    }
    tsr_view moved = *view;
    tsr_view_rearrange(&moved, &shape, to);
    return moved;
}

/* The result of a fold is a whole new value, and its operand has elements. */
static void evaluate_fold(evaluation *work, const tsr_node *node, tsr_primitive fold)
{
    const tsr_ref *terms = node->operands[0];
    const int ndim = terms->view.shape.ndim;
    const int64_t results = tsr_shape_count(&node->results->view.shape);
    const int64_t length = tsr_shape_count(&terms->view.shape) / results;
    const bool is_along_rows = fold.folded >> (ndim - 1) & 1 && tsr_dense_can_fold_row(terms->dtype, length);
    const uint32_t kept = ~fold.folded & ((1U << ndim) - 1);
    const tsr_view view = with_axes_first(&terms->view, is_along_rows ? kept : fold.folded);
    tsr_strided array;
    if (spread_of(work, terms)) fetch(work, terms, &view, &array);
    if (work->run->status != TSR_OK) return;
    if (!spread_of(work, terms)) locate(work, terms, &view, &array);
    const char *dense = make_dense(work, terms->dtype, &view.shape, &array, false);
    char *scratch = take(work, terms->dtype, &view.shape);
    tsr_dense_fold(&(tsr_dense_folding){fold.op, terms->dtype, results, length, is_along_rows},
                   work->values[node->results->value].data, dense, scratch);
}

static void evaluate_whole(evaluation *work, const tsr_node *node)
{
    char *operands[TSR_SHORT_MOST_OPERANDS];
    for (int i = 0; i < node->operand_count; i++) {
        const tsr_ref *ref = node->operands[i];
        tsr_strided array;
        if (spread_of(work, ref)) fetch(work, ref, &ref->view, &array);
        if (work->run->status != TSR_OK) continue;
        if (!spread_of(work, ref)) locate(work, ref, &ref->view, &array);
        operands[i] = make_dense(work, ref->dtype, &ref->view.shape, &array, false);
    }
    if (work->run->status == TSR_OK)
        node->operation->evaluate(node, work->run->scalars, operands, work->values[node->results->value].data);
}

/* A result for a device is made in the scratch memory, like a temporary. */
static void locate_values(evaluation *work, const tsr_schedule *schedule, const tsr_storage *storages)
{
    const tsr_graph *graph = work->graph;
    const bool is_host = work->run->device->backend->is_host;
    work->values = (void *)work->free;
    char *const made = work->free + tsr_short_table_bytes(graph);
    size_t offsets[TSR_SHORT_MOST_VALUES];
    work->free = made + tsr_short_place_values(graph, offsets);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        const int number = schedule->buffer_of[i];
        const tsr_port *port = number < 0 ? NULL : &schedule->ports.at[number];
        located *place = &work->values[i];
        if (port && (is_host || !port->is_result)) {
            place->block = work->run->buffers[number];
            place->data = place->block.base;
            place->spread = is_host && tsr_layout_is_replicated(port->layout) ? NULL : port->layout;
            place->storage = &storages[number];
            continue;
        }
        place->data = made + offsets[i];
        place->spread = NULL;
        place->storage = &place->dense;
        place->dense.offset = 0;
        tsr_shape_strides(&value->shape, TSR_ROW_MAJOR, place->dense.stride);
    }
}

static tsr_status send_results_to_device(const evaluation *work, const tsr_schedule *schedule)
{
    for (int i = 0; i < schedule->ports.count && work->run->status == TSR_OK; i++) {
        const tsr_port *port = &schedule->ports.at[i];
        const size_t bytes =
            port->is_result ? (size_t)tsr_shape_count(&port->layout->shape) * tsr_dtype_size(port->dtype) : 0;
        if (bytes > 0)
            TSR_TRY(tsr_device_put(work->run->device, work->run->buffers[i], work->values[port->value].data, bytes));
    }
    return TSR_OK;
}

tsr_status tsr_short_evaluate(tsr_context *ctx, const tsr_schedule *schedule, const tsr_storage *storages,
                              const tsr_graph *graph, tsr_run *run)
{
    evaluation work = {ctx, graph, run, .free = ctx->runtime->short_path_memory};
    tsr_short_shares shares;
    tsr_short_shares_find(ctx, graph, &shares);
    locate_values(&work, schedule, storages);
    char *const after_values = work.free;
    for (int i = 0; i < graph->nodes.count; i++, work.free = after_values) {
        const tsr_node *node = &graph->nodes.at[i];
        const tsr_ref *owners = tsr_short_owners(&shares, i);
        tsr_primitive primitive;
        if (tsr_shape_count(&node->results->view.shape) == 0) continue;
        if (!tsr_node_is_primitive(node, &primitive))
            evaluate_whole(&work, node);
        else if (primitive.folded)
            evaluate_fold(&work, node, primitive);
        else if (owners)
            map_share(&work, node, primitive.op, owners);
        else
            map_whole(&work, node, primitive.op);
    }
    return run->device->backend->is_host ? TSR_OK : send_results_to_device(&work, schedule);
}
