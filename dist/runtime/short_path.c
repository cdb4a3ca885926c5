#include "dist/runtime/short_path.h"

#include <stdlib.h>

#include "dist/runtime/runtime.h"
#include "kernels/cpu/dense.h"

enum { LINE = 64, LONG_ROW = 48, MOST_POSITIONS_FOR_BEST = 2048 };

/* Where a value's elements lie on this rank. */
typedef struct located {
    char *data;
    /* It is NULL if all the elements are at `data`. Otherwise some are on other ranks, or the block is on a device. */
    const tsr_layout *spread;
    tsr_memory block;
    const tsr_storage *storage;
    tsr_storage dense; /* A value that the graph makes has this storage. */
} located;

typedef struct short_step {
    tsr_step step;
    tsr_context *ctx;
    const tsr_schedule *schedule;
    tsr_storage *storages; /* Each port has one. */
    const tsr_graph *graph;
} short_step;

typedef struct evaluation {
    tsr_context *ctx;
    tsr_run *run;
    char *free; /* The scratch memory is unused from here on. */
    located *values;
} evaluation;

static size_t whole_lines(size_t bytes)
{
    return (bytes + LINE - 1) / LINE * LINE;
}

static size_t bytes_of(tsr_dtype dtype, const tsr_shape *shape)
{
    return (size_t)tsr_shape_count(shape) * tsr_dtype_size(dtype);
}

static bool is_spread(const tsr_graph *graph, const tsr_ref *ref)
{
    const tsr_store *store = ref->value < 0 ? NULL : graph->values.at[ref->value].store;
    return store && !tsr_layout_is_replicated(store->layout);
}

/* Whether the host's loops give what this node would give in a plan, up to the order of a fold. */
static bool suits_host(const tsr_machine *machine, const tsr_node *node, tsr_primitive primitive)
{
    const tsr_dtype dtype = node->operands[node->operand_count - 1]->dtype;
    if (primitive.folded && machine->reproducible && tsr_dtype_kind(dtype) & TSR_KINDS_INEXACT) return false;
    return (machine->all_host && machine->uniform) || !tsr_op_is_approximate(primitive.op, dtype);
}

/* At most this many bytes lie between the first and the last element of a view, in any rank's block. */
static size_t span_of(const tsr_graph *graph, const tsr_ref *ref)
{
    const tsr_store *store = ref->value < 0 ? NULL : graph->values.at[ref->value].store;
    if (!store || tsr_shape_count(&ref->view.shape) == 0) return 0;
    int64_t stride[TSR_MAX_NDIM], elements = 1;
    tsr_shape_strides(&store->shape, store->layout->order, stride);
    for (int j = 0; j < store->shape.ndim; j++) {
        int64_t lo = 0, hi = 0;
        tsr_view_stored_range(&ref->view, j, &lo, &hi);
        elements += (hi - 1 - lo) * stride[j];
    }
    return (size_t)tsr_min64(elements, TSR_SHORT_PATH_BYTES) * tsr_dtype_size(ref->dtype);
}

/* A node may need a copy of each reference, and on a device all that lies within one of them. */
static size_t bytes_for_node(const tsr_machine *machine, const tsr_graph *graph, const tsr_node *node,
                             int64_t positions)
{
    size_t copies = 0, span = 0;
    for (int i = 0; i < tsr_node_ref_count(node); i++) {
        const tsr_ref *ref = tsr_node_ref(node, i);
        copies += whole_lines((size_t)positions * tsr_dtype_size(ref->dtype));
        if (!machine->all_host && span_of(graph, ref) > span) span = span_of(graph, ref);
    }
    return copies + span;
}

/* The scratch memory holds the table of values and the values that the graph makes, and then one node's needs. */
tsr_short_fit tsr_short_path_fit(const tsr_context *ctx, const tsr_graph *graph)
{
    size_t lasting = whole_lines((size_t)graph->values.count * sizeof(located)), passing = 0;
    bool is_best = ctx->machine.all_host;
    for (int i = 0; i < graph->values.count && lasting <= TSR_SHORT_PATH_BYTES; i++) {
        const tsr_value *value = &graph->values.at[i];
        if (!value->store) lasting += whole_lines(bytes_of(value->dtype, &value->shape));
        if (value->store && value->store->backing) return TSR_SHORT_UNFIT;
        if (value->store) is_best &= tsr_layout_is_replicated(value->store->layout);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        tsr_primitive primitive;
        if (!tsr_node_is_primitive(node, &primitive) || !suits_host(&ctx->machine, node, primitive))
            return TSR_SHORT_UNFIT;
        const int64_t positions = tsr_shape_count(&node->operands[0]->view.shape);
        if (positions > TSR_SHORT_PATH_BYTES) return TSR_SHORT_UNFIT;
        const size_t bytes = bytes_for_node(&ctx->machine, graph, node, positions);
        if (bytes > passing) passing = bytes;
        is_best &= positions <= MOST_POSITIONS_FOR_BEST;
    }
    if (lasting + passing > TSR_SHORT_PATH_BYTES) return TSR_SHORT_UNFIT;
    return is_best ? TSR_SHORT_BEST : TSR_SHORT_POSSIBLE;
}

tsr_hash tsr_short_path_key(const tsr_graph *graph)
{
    tsr_hash key = {.low = 1}; /* The keys of planned graphs start from zeros. */
    tsr_hash_word(&key, (uint64_t)graph->values.count);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        if (!value->store && !value->kept) continue;
        const tsr_layout *layout = value->store ? value->store->layout : NULL;
        const int64_t traits[] = {i, value->dtype, value->shape.ndim, layout ? tsr_graph_writes(graph, i) : -1};
        tsr_hash_numbers(&key, sizeof traits / sizeof *traits, traits);
        tsr_hash_numbers(&key, value->shape.ndim, value->shape.extent);
        if (layout) tsr_hash_word(&key, layout->hash.low);
        if (layout) tsr_hash_word(&key, layout->hash.high + layout->order);
    }
    return key;
}

static char *take(evaluation *work, size_t bytes)
{
    char *memory = work->free;
    work->free += whole_lines(bytes);
    return memory;
}

/* The number of the first element of a view in this rank's block. */
static int64_t address_in_block(const located *value, const tsr_view *view, tsr_strided *out)
{
    int64_t offset = value->storage->offset;
    tsr_view_address(view, value->storage->stride, &offset, out->stride);
    return offset;
}

/* The elements of a view of a reference's scalar, or of its value, which is not spread. */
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
    for (int axis = 0; axis < box.ndim; axis++) dense.data += box.lo[axis] * dense.stride[axis] * dense.size;
    tsr_run_fail(work->run, copy_with_block(work, value, &part, &dense, is_written));
}

/* One rank gives each byte and the others give zeros, so a sum of words carries nothing. A rank that has failed gives
 * only zeros. */
static char *gather(evaluation *work, const tsr_ref *ref, const tsr_view *view)
{
    const tsr_layout *layout = spread_of(work, ref);
    const bool has_all = tsr_layout_is_replicated(layout);
    const size_t bytes = whole_lines(bytes_of(ref->dtype, &view->shape));
    char *all = memset(take(work, bytes), 0, bytes);
    if (has_all || tsr_layout_replica(layout, work->ctx->rank).index == 0) copy_own_part(work, ref, view, all, false);
    if (!has_all) tsr_run_fail(work->run, tsr_comm_sum(work->ctx, (void *)all, (int)(bytes / sizeof(int64_t))));
    return all;
}

/* The elements of a view in row-major order: where they lie if they do so, unless a copy is wanted. */
static char *read_dense(evaluation *work, const tsr_ref *ref, const tsr_view *view, bool wants_copy)
{
    if (spread_of(work, ref)) return gather(work, ref, view);
    if (work->run->status != TSR_OK) return NULL;
    tsr_strided from, to;
    locate(work, ref, view, &from);
    if (!wants_copy && tsr_strided_is_dense(&view->shape, &from)) return from.data;
    tsr_dense_describe(&view->shape, from.size, take(work, bytes_of(ref->dtype, &view->shape)), &to);
    tsr_dense_copy(&view->shape, &to, &from);
    return to.data;
}

/* Long rows are read where they lie, which saves a pass for each operand that is not dense. */
static bool try_map_by_rows(evaluation *work, const tsr_node *node, tsr_op op)
{
    const tsr_ref *target = node->results;
    const tsr_shape *shape = &target->view.shape;
    if (shape->ndim < 2 || shape->extent[shape->ndim - 1] < LONG_ROW || work->run->status != TSR_OK) return false;
    tsr_strided arrays[1 + TSR_MAX_ARITY];
    for (int i = 0; i < tsr_node_ref_count(node); i++) {
        const tsr_ref *ref = tsr_node_ref(node, i);
        if (spread_of(work, ref) || (i > 0 && ref->value == target->value)) return false;
        locate(work, ref, &ref->view, &arrays[i]);
        if (i == 0 && arrays[0].stride[shape->ndim - 1] != 1) return false;
    }
    char *rows[TSR_MAX_ARITY] = {NULL};
    for (int i = 0; i < node->operand_count; i++)
        rows[i] = take(work, (size_t)shape->extent[shape->ndim - 1] * tsr_dtype_size(node->operands[i]->dtype));
    const tsr_dtype dtype = node->operands[node->operand_count - 1]->dtype;
    tsr_dense_map_rows(op, dtype, target->dtype, shape, &arrays[0], &arrays[1], rows);
    return true;
}

static void evaluate_map(evaluation *work, const tsr_node *node, tsr_op op)
{
    const tsr_ref *target = node->results;
    const tsr_shape *shape = &target->view.shape;
    const tsr_dtype dtype = node->operands[node->operand_count - 1]->dtype;
    const bool only_copies = op == TSR_OP_CAST && dtype == target->dtype;
    if (!only_copies && try_map_by_rows(work, node, op)) return;
    char *operands[TSR_MAX_ARITY] = {NULL};
    for (int i = 0; i < node->operand_count; i++) {
        const tsr_ref *ref = node->operands[i];
        operands[i] = read_dense(work, ref, &ref->view, ref->value == target->value);
    }
    if (work->run->status != TSR_OK) return;
    const bool is_here = !spread_of(work, target);
    tsr_strided to, from;
    if (is_here) locate(work, target, &target->view, &to);
    char *result = operands[0];
    if (!only_copies) {
        const bool is_in_place = is_here && tsr_strided_is_dense(shape, &to);
        result = is_in_place ? to.data : take(work, bytes_of(target->dtype, shape));
        tsr_dense_map(op, dtype, target->dtype, tsr_shape_count(shape), result, operands);
        if (is_in_place) return;
    }
    if (!is_here) {
        copy_own_part(work, target, &target->view, result, true);
        return;
    }
    tsr_dense_describe(shape, to.size, result, &from);
    tsr_dense_copy(shape, &to, &from);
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
    char *dense = read_dense(work, terms, &view, false);
    if (work->run->status != TSR_OK) return;
    char *scratch = take(work, bytes_of(terms->dtype, &view.shape));
    tsr_dense_fold(&(tsr_dense_folding){fold.op, terms->dtype, results, length, is_along_rows},
                   work->values[node->results->value].data, dense, scratch);
}

/* A result for a device is made in the scratch memory, like a temporary. */
static void locate_values(const short_step *self, evaluation *work)
{
    const tsr_graph *graph = self->graph;
    const bool is_host = work->run->device->backend->is_host;
    work->values = (void *)take(work, (size_t)graph->values.count * sizeof *work->values);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        const int number = self->schedule->buffer_of[i];
        const tsr_port *port = number < 0 ? NULL : &self->schedule->ports.at[number];
        located *place = &work->values[i];
        if (port && (is_host || !port->is_result)) {
            place->block = work->run->buffers[number];
            place->data = place->block.base;
            place->spread = is_host && tsr_layout_is_replicated(port->layout) ? NULL : port->layout;
            place->storage = &self->storages[number];
            continue;
        }
        place->data = take(work, bytes_of(value->dtype, &value->shape));
        place->spread = NULL;
        place->storage = &place->dense;
        place->dense.offset = 0;
        tsr_shape_strides(&value->shape, TSR_ROW_MAJOR, place->dense.stride);
    }
}

static tsr_status send_results_to_device(const short_step *self, const evaluation *work)
{
    for (int i = 0; i < self->schedule->ports.count && work->run->status == TSR_OK; i++) {
        const tsr_port *port = &self->schedule->ports.at[i];
        const size_t bytes = port->is_result ? bytes_of(port->dtype, &port->layout->shape) : 0;
        if (bytes > 0)
            TSR_TRY(tsr_device_put(work->run->device, work->run->buffers[i], work->values[port->value].data, bytes));
    }
    return TSR_OK;
}

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const short_step *self = (short_step *)step;
    evaluation work = {self->ctx, run, .free = self->ctx->runtime->short_path_memory};
    locate_values(self, &work);
    char *const after_values = work.free;
    for (int i = 0; i < self->graph->nodes.count; i++, work.free = after_values) {
        const tsr_node *node = &self->graph->nodes.at[i];
        tsr_primitive primitive;
        if (tsr_shape_count(&node->results->view.shape) == 0 || !tsr_node_is_primitive(node, &primitive)) continue;
        if (primitive.folded)
            evaluate_fold(&work, node, primitive);
        else
            evaluate_map(&work, node, primitive.op);
    }
    return run->device->backend->is_host ? TSR_OK : send_results_to_device(self, &work);
}

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    (void)device;
    char **memory = &((short_step *)step)->ctx->runtime->short_path_memory;
    if (!*memory) *memory = aligned_alloc(LINE, TSR_SHORT_PATH_BYTES);
    return *memory ? TSR_OK : tsr_fail(TSR_ERR_MEMORY, "out of memory for the temporaries of small work");
}

static void add_port(const tsr_graph *graph, int number, short_step *self, tsr_schedule *schedule)
{
    const tsr_value *value = &graph->values.at[number];
    const tsr_store *store = value->store;
    const tsr_port added = {number,
                            number,
                            schedule->ports.count,
                            .reads = store != NULL,
                            .writes = !store || tsr_graph_writes(graph, number),
                            .is_result = !store,
                            .dtype = value->dtype};
    schedule->buffer_of[number] = TSR_PUSH(&schedule->arena, schedule->ports, added);
    tsr_port *port = &schedule->ports.at[added.buffer];
    port->layout = store ? tsr_layout_retain(store->layout)
                         : tsr_layout_replicated(self->ctx->machine.ranks, &value->shape, TSR_ROW_MAJOR);
    if (!port->layout) tsr_reraise(&schedule->arena, TSR_ERR_MEMORY);
    self->storages[added.buffer] = tsr_layout_storage(port->layout, self->ctx->rank);
    schedule->result_count += port->is_result;
}

void tsr_short_path_plan(tsr_context *ctx, const tsr_graph *graph, tsr_schedule *schedule)
{
    static const tsr_step_kind alone = {prepare, .run = run_step};
    static const tsr_step_kind together = {prepare, .run = run_step, .communicates = true};
    static const char label[] = "small work, operation by operation on every rank";
    tsr_arena *arena = &schedule->arena;
    short_step *self = TSR_NEW(arena, short_step, 1);
    *self = (short_step){
        {&alone, .label = label}, ctx, schedule, .storages = TSR_NEW(arena, tsr_storage, graph->values.count)};
    schedule->buffer_of = TSR_NEW(arena, int, graph->values.count);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        schedule->buffer_of[i] = -1;
        if (value->store || value->kept) add_port(graph, i, self, schedule);
        if (value->store && !tsr_layout_is_replicated(value->store->layout)) self->step.kind = &together;
    }
    schedule->steps = &self->step;
    schedule->memory = TSR_NEW(arena, tsr_memory, schedule->ports.count);
    schedule->figures = TSR_NEW(arena, tsr_figures, ctx->is_model ? ctx->machine.ranks : 1);
    (void)TSR_PUSH(arena, schedule->notes, (tsr_note){.text = label});
    schedule->is_short = true;
}

void tsr_short_path_aim(tsr_schedule *schedule, const tsr_graph *graph)
{
    short_step *self = (short_step *)schedule->steps;
    const tsr_context *ctx = self->ctx;
    self->graph = graph;
    tsr_figures figures = {.kernels = 1};
    for (int i = 0; self->step.kind->communicates && i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.at[i].operand_count; j++) {
            const tsr_ref *ref = graph->nodes.at[i].operands[j];
            const size_t bytes = is_spread(graph, ref) ? bytes_of(ref->dtype, &ref->view.shape) : 0;
            figures.collectives += bytes > 0;
            figures.bytes_received += bytes;
        }
    schedule->notes.at[0].bytes_received = figures.bytes_received;
    for (int rank = 0; rank < (ctx->is_model ? ctx->machine.ranks : 1); rank++) schedule->figures[rank] = figures;
}
