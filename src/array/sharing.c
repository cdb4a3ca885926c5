#include "src/array/tracer.h"
#include "src/graph/compose/rearrange.h"

/* A copy may lie this far from its root. The walks of a tree recurse. */
enum { MOST_LINKS = 1000 };

#define TSR_EACH_COPY(link, buffer)                                                                                    \
    for (tsr_alias *link = LIST_FIRST(&(buffer)->sharing.copies); (link); (link) = LIST_NEXT(link, siblings))

tsr_array_buffer *tsr_sharing_root(tsr_array_buffer *buffer)
{
    while (buffer->sharing.alias) buffer = buffer->sharing.alias->source;
    return buffer;
}

static bool has_copies(const tsr_array_buffer *buffer)
{
    return !LIST_EMPTY(&buffer->sharing.copies);
}

/* Whether one is a real part and the other an imaginary one, so that they have no byte in common. */
static bool are_opposite_parts(const tsr_alias *a, const tsr_alias *b)
{
    return (a->part == TSR_OP_REAL && b->part == TSR_OP_IMAG) || (a->part == TSR_OP_IMAG && b->part == TSR_OP_REAL);
}

static bool is_empty(const tsr_alias *link)
{
    return link->is_lent || (!link->copy->store && link->copy->value < 0);
}

/* Whether the next step or run would find the copy as this one did is not known, so neither is replayed. */
static void empty_tree(tsr_tracer *tracer, tsr_alias *link)
{
    if (link->copy->holders > 0 && !is_empty(link)) tsr_replay_cancel(tracer);
    tsr_trace_empty(tracer, link->copy);
    link->is_lent = false;
    TSR_EACH_COPY (below, link->copy) empty_tree(tracer, below);
}

/* The caller may have written to a tensor of its own since the copies were made. */
static void check_root(tsr_tracer *tracer, tsr_array_buffer *root)
{
    if (!root->external || root->sharing.checked_at == tracer->outside_changes) return;
    TSR_EACH_COPY (link, root) empty_tree(tracer, link);
    root->sharing.checked_at = tracer->outside_changes;
}

/* Once no rank's caller can reach a tensor, it is the tracer's own. Collective. */
static tsr_status poll_ranks(tsr_tracer *tracer, tsr_array_buffer *root)
{
    if (!root->external || root->sharing.polled_at == tracer->outside_changes) return TSR_OK;
    bool is_reachable = false;
    TSR_TRY(tracer->runner.is_reachable(tracer->runner.self, root->store, &is_reachable));
    root->external = is_reachable;
    root->sharing.polled_at = tracer->outside_changes;
    return TSR_OK;
}

static tsr_object tensor_of(tsr_array_buffer *buffer, const tsr_view *view)
{
    return (tsr_object){.kind = TSR_OBJECT_TENSOR, .dtype = buffer->dtype, .buffer = buffer, .view = view};
}

static void check_links(tsr_tracer *tracer, const tsr_array_buffer *buffer)
{
    for (int links = 1; buffer->sharing.alias; buffer = buffer->sharing.alias->source)
        if (++links > MOST_LINKS)
            tsr_refuse(tracer, TSR_ERR_PROGRAM,
                       "reshapes of slices of reshapes are nested deeper than the limit of %d; "
                       "copy() one of them",
                       MOST_LINKS);
}

void tsr_sharing_join(tsr_tracer *tracer, const tsr_object *source, tsr_op part, tsr_object *copy)
{
    if (source->scalar || copy->scalar) return;
    copy->read_only = source->read_only;
    if (tsr_shape_count(&copy->view->shape) == 0) return;
    tsr_array_buffer *root = tsr_sharing_root(source->buffer);
    check_links(tracer, source->buffer);
    check_root(tracer, root);
    tsr_alias *link = tsr_trace_take_record(tracer);
    *link = (tsr_alias){copy->buffer, source->buffer, *source->view, .part = part};
    /* A reshape of a whole reshape is one of that one's source. */
    const tsr_alias *above = source->buffer->sharing.alias;
    if (part == TSR_OP_CAST && above && above->part == part && tsr_view_is_whole(source->view, &above->copy->shape)) {
        link->source = above->source;
        link->view = above->view;
    }
    LIST_INSERT_HEAD(&link->source->sharing.copies, link, siblings);
    copy->buffer->sharing.alias = link;
    tracer->alias_count++;
}

static const tsr_ref *stack_windows(tsr_graph *graph, const tsr_ref *elements, int axis, int64_t length)
{
    const tsr_ref **parts = TSR_NEW(&graph->arena, const tsr_ref *, length);
    for (int64_t i = 0; i < length; i++) {
        tsr_ref *part = tsr_graph_ref(graph, elements);
        tsr_view_slice(&part->view, axis, i, 1, elements->view.shape.extent[axis] - length + 1);
        parts[i] = part;
    }
    return tsr_compose_stack(graph, (int)length, parts, -1);
}

tsr_object tsr_sharing_windows(tsr_tracer *tracer, const tsr_object *source, int axis, int64_t length)
{
    tsr_object windows =
        tsr_trace_result(tracer, stack_windows(&tracer->graph, tsr_trace_read(tracer, source), axis, length));
    tsr_sharing_join(tracer, source, TSR_WINDOWS, &windows);
    windows.read_only = true;
    return tsr_strides_windows(windows, source, axis);
}

static const tsr_ref *copy_of(tsr_graph *graph, const tsr_alias *link, const tsr_ref *elements)
{
    const tsr_shape *shape = &link->copy->shape;
    if (link->part == TSR_OP_CAST) return tsr_graph_reshape(graph, elements, shape);
    if (link->part != TSR_WINDOWS) return tsr_graph_map(graph, link->part, NULL, elements, NULL, NULL);
    int axis = 0;
    while (shape->extent[axis] == link->view.shape.extent[axis]) axis++;
    return stack_windows(graph, elements, axis, shape->extent[shape->ndim - 1]);
}

static void make_again(tsr_tracer *tracer, tsr_alias *link)
{
    tsr_replay_cancel(tracer);
    tsr_trace_empty(tracer, link->copy);
    link->is_lent = false;
    const tsr_object source = tensor_of(link->source, &link->view);
    tsr_trace_fill(tracer, link->copy, copy_of(&tracer->graph, link, tsr_trace_read(tracer, &source)));
}

void tsr_sharing_refresh(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    if (!buffer->sharing.alias) return;
    tsr_array_buffer *root = tsr_sharing_root(buffer);
    if (root->external && root->sharing.checked_at != tracer->outside_changes) {
        check_root(tracer, root);
        tsr_require_runner(tracer, poll_ranks(tracer, root));
    }
    if (is_empty(buffer->sharing.alias)) make_again(tracer, buffer->sharing.alias);
}

/* The rows of a reshape that cover `written`, in the shape of the rows of the source that they are, which `target`
 * becomes. */
static const tsr_ref *reshape_back(tsr_tracer *tracer, const tsr_alias *link, const tsr_view *written, tsr_view *target)
{
    const int64_t count = tsr_shape_count(&link->copy->shape);
    const int64_t copy_row = count / link->copy->shape.extent[0], source_row = count / link->view.shape.extent[0];
    const int64_t unit = copy_row / tsr_common_divisor(copy_row, source_row) * source_row;
    int64_t first_row, end_row;
    tsr_view_stored_range(written, 0, &first_row, &end_row);
    const int64_t first = first_row * copy_row / unit * unit;
    const int64_t length = (end_row * copy_row - first + unit - 1) / unit * unit;
    *target = link->view;
    tsr_view_slice(target, 0, first / source_row, 1, length / source_row);
    tsr_view rows = tsr_view_whole(&link->copy->shape);
    tsr_view_slice(&rows, 0, first / copy_row, 1, length / copy_row);
    const tsr_object copy = tensor_of(link->copy, &rows);
    return tsr_compose_reshape(&tracer->graph, tsr_trace_read(tracer, &copy), target->shape.ndim, target->shape.extent);
}

/* The source's elements that `written` is a part of, with that part replaced. `target` becomes their view. */
static const tsr_ref *put_part_back(tsr_tracer *tracer, const tsr_alias *link, const tsr_view *written,
                                    tsr_view *target)
{
    tsr_graph *graph = &tracer->graph;
    *target = tsr_view_compose(written, &link->view);
    const tsr_object copy = tensor_of(link->copy, written), source = tensor_of(link->source, target);
    const bool is_real = link->part == TSR_OP_REAL;
    const tsr_ref *old = tsr_trace_read(tracer, &source);
    const tsr_ref *kept = is_real ? tsr_graph_map(graph, TSR_OP_IMAG, NULL, old, NULL, NULL) : old;
    const tsr_ref *other = tsr_compose_convert(graph, source.dtype, kept);
    const tsr_ref *own = tsr_graph_cast(graph, source.dtype, tsr_trace_read(tracer, &copy));
    return tsr_graph_map(graph, TSR_OP_FROM_PARTS, NULL, is_real ? own : other, is_real ? other : own, NULL);
}

/* A subscript in a loop may reach a copy in a later step that is not recorded, so there no copy is spared. */
static void empty_others(tsr_tracer *tracer, const tsr_object *written, const tsr_alias *spared)
{
    TSR_EACH_COPY (link, written->buffer) {
        if (link == spared || (spared && are_opposite_parts(link, spared))) continue;
        if (tracer->loops.depth == 0 && !tsr_view_may_overlap(written->view, &link->view)) continue;
        empty_tree(tracer, link);
    }
}

void tsr_sharing_pass_on(tsr_tracer *tracer, const tsr_object *tensor)
{
    tsr_object written = *tensor;
    empty_others(tracer, &written, NULL);
    for (const tsr_alias *link; (link = written.buffer->sharing.alias);) {
        tsr_replay_cancel(tracer);
        tsr_view *target = TSR_NEW(&tracer->scratch, tsr_view, 1);
        const tsr_ref *elements =
            (link->part == TSR_OP_CAST ? reshape_back : put_part_back)(tracer, link, written.view, target);
        written = tensor_of(link->source, target);
        tsr_graph_map(&tracer->graph, TSR_OP_CAST, tsr_trace_target(tracer, &written), elements, NULL, NULL);
        empty_others(tracer, &written, link);
    }
    tracer->outside_changes += written.buffer->external && tracer->tensors_overlap;
}

void tsr_sharing_expose(tsr_array_buffer *buffer)
{
    if (buffer->sharing.alias)
        buffer->sharing.alias->is_lent = true;
    else
        buffer->external = true;
}

void tsr_sharing_leave(tsr_tracer *tracer, tsr_array_buffer *copy)
{
    tsr_alias *link = copy->sharing.alias;
    if (!link) return;
    LIST_REMOVE(link, siblings);
    tsr_trace_list_change(tracer, link->source);
    copy->sharing.alias = NULL;
    tsr_trace_return_record(tracer, link);
    tracer->alias_count--;
}

/* Whether a write to one copy of a buffer can never reach another. More than two are taken to meet. */
static bool copies_are_apart(const tsr_array_buffer *buffer)
{
    const tsr_alias *first = LIST_FIRST(&buffer->sharing.copies), *second = LIST_NEXT(first, siblings);
    if (!second) return true;
    return !LIST_NEXT(second, siblings) &&
           (are_opposite_parts(first, second) || !tsr_view_may_overlap(&first->view, &second->view));
}

/* Whether the copies of a buffer, taken as a root, would do as well without it. */
static bool may_go(const tsr_array_buffer *buffer)
{
    if (buffer->holders > 0 || buffer->external || buffer->is_pinned || !has_copies(buffer) ||
        !copies_are_apart(buffer))
        return false;
    TSR_EACH_COPY (link, buffer)
        if (is_empty(link) && !may_go(link->copy)) return false;
    return true;
}

/* If the flush fails, a copy that all ranks have is made again from its root, which the run must then not have used up.
 */
static void decide(tsr_tracer *tracer, tsr_array_buffer *root)
{
    tsr_sharing *sharing = &root->sharing;
    tsr_trace_list_change(tracer, root);
    sharing->goes = may_go(root);
    sharing->is_needed = !sharing->goes && has_copies(root);
    if (sharing->is_needed && root->holders == 0 && !root->store) tsr_replay_cancel(tracer);
    if (!sharing->goes) return;
    TSR_EACH_COPY (link, root) {
        sharing->is_needed |= link->is_settled && !sharing->alias;
        decide(tracer, link->copy);
    }
}

static void leave_if_dead(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    while (buffer->sharing.alias && buffer->holders == 0 && !has_copies(buffer)) {
        tsr_array_buffer *source = buffer->sharing.alias->source;
        tsr_sharing_leave(tracer, buffer);
        buffer = source;
    }
}

/* What the walks list goes to the front, so they do not meet it. */
void tsr_sharing_prepare(tsr_tracer *tracer)
{
    if (tracer->alias_count == 0) return;
    for (tsr_array_buffer *buffer = tracer->changed; buffer; buffer = buffer->next) {
        leave_if_dead(tracer, buffer);
        tsr_trace_list_change(tracer, tsr_sharing_root(buffer));
        buffer->sharing.goes = buffer->sharing.is_needed = false;
    }
    for (tsr_array_buffer *buffer = tracer->changed; buffer; buffer = buffer->next)
        if (!buffer->sharing.alias && has_copies(buffer)) decide(tracer, buffer);
}

static void cut_off_what_goes(tsr_tracer *tracer)
{
    for (tsr_array_buffer *buffer = tracer->changed; buffer; buffer = buffer->next)
        while (buffer->sharing.goes && has_copies(buffer))
            tsr_sharing_leave(tracer, LIST_FIRST(&buffer->sharing.copies)->copy);
}

/* The flush has let go of the caller's values that were replaced, so more may go now than before it. */
tsr_status tsr_sharing_settle(tsr_tracer *tracer)
{
    if (tracer->alias_count == 0) return TSR_OK;
    cut_off_what_goes(tracer);
    for (tsr_array_buffer *buffer = tracer->changed; buffer; buffer = buffer->next) {
        tsr_alias *link = buffer->sharing.alias;
        buffer->value = -1;
        if (link) link->is_settled = true;
        if (link && buffer->holders == 0) tsr_trace_release_store(tracer, buffer);
        if (buffer->holders > 0 || !has_copies(buffer)) continue;
        if (buffer->sharing.checked_at == tracer->outside_changes) TSR_TRY(poll_ranks(tracer, buffer));
    }
    tsr_sharing_prepare(tracer);
    cut_off_what_goes(tracer);
    return TSR_OK;
}

bool tsr_sharing_recover(tsr_tracer *tracer, tsr_array_buffer *buffer)
{
    bool survives = true;
    for (tsr_alias *link; (link = buffer->sharing.alias); buffer = link->source) {
        tsr_trace_release_store(tracer, buffer);
        link->is_lent = false;
        survives &= link->is_settled;
    }
    buffer->sharing.checked_at = buffer->sharing.polled_at = 0;
    return survives && buffer->store;
}
