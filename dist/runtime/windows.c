#include "dist/runtime/windows.h"

#include "dist/runtime/backing.h"

/* A device's kernels may count on a buffer's being aligned to this many bytes. The host's do not. */
enum { DEVICE_ALIGNMENT = 16 };

/* The box of a view is whole along the axes that do not move. */
static tsr_box box_of(const tsr_value *value, const tsr_view *view)
{
    tsr_box box = tsr_box_whole(&value->shape);
    for (int j = 0; j < box.ndim; j++)
        if (value->moving_axes >> j & 1) tsr_view_stored_range(view, j, &box.lo[j], &box.hi[j]);
    return box;
}

static bool boxes_meet(const tsr_box *a, const tsr_box *b)
{
    for (int j = 0; j < a->ndim; j++)
        if (a->hi[j] <= b->lo[j] || b->hi[j] <= a->lo[j]) return false;
    return true;
}

/* Add a box to the windows from `first` on, which are of one value. If that is written, they must not meet. */
static bool add_box(tsr_windows *windows, int first, bool is_written, tsr_window added)
{
    for (int i = first; i < windows->count; i++) {
        const tsr_box *other = &windows->at[i].box;
        if (tsr_box_equal(other, &added.box)) return true;
        if (!is_written || !boxes_meet(other, &added.box)) continue;
        const tsr_shape shapes[] = {tsr_box_shape(other), tsr_box_shape(&added.box)};
        windows->are_enough &= tsr_shape_equal(&shapes[0], &shapes[1]);
        for (int j = 0; j < other->ndim; j++) {
            added.box.lo[j] = tsr_min64(added.box.lo[j], other->lo[j]);
            added.box.hi[j] = tsr_max64(added.box.hi[j], other->hi[j]);
        }
        windows->at[i] = windows->at[--windows->count];
        return add_box(windows, first, is_written, added);
    }
    if (windows->count == TSR_MOST_WINDOWS) return false;
    windows->at[windows->count++] = added;
    return true;
}

static bool add_windows_of(const tsr_graph *graph, int value, tsr_windows *windows)
{
    const int first = windows->count;
    const bool is_written = tsr_graph_writes(graph, value);
    bool fits = true;
    for (int i = 0; fits && i < graph->nodes.count; i++)
        for (int j = 0; fits && j < tsr_node_ref_count(&graph->nodes.at[i]); j++) {
            const tsr_ref *ref = tsr_node_ref(&graph->nodes.at[i], j);
            if (ref->value != value || tsr_shape_count(&ref->view.shape) == 0) continue;
            fits =
                add_box(windows, first, is_written, (tsr_window){value, box_of(&graph->values.at[value], &ref->view)});
        }
    const tsr_box whole = tsr_box_whole(&graph->values.at[value].shape);
    const bool is_whole = windows->count == first + 1 && tsr_box_equal(&windows->at[first].box, &whole);
    if (!fits || is_whole) windows->count = first;
    return fits;
}

void tsr_windows_find(const tsr_graph *graph, tsr_windows *windows)
{
    windows->count = 0;
    windows->are_enough = !graph->loop.changes_extents;
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        if (!value->moving_axes) continue;
        const bool may_move = value->store && tsr_graph_views_may_move(graph, i);
        if (!may_move || !add_windows_of(graph, i, windows)) windows->are_enough = false;
    }
}

static bool contains(const tsr_box *outer, const tsr_box *inner)
{
    for (int j = 0; j < outer->ndim; j++)
        if (inner->lo[j] < outer->lo[j] || inner->hi[j] > outer->hi[j]) return false;
    return true;
}

/* The number of a reference's window, or -1. One with the very same box comes before one that only holds it now. */
static int window_of(const tsr_graph *graph, const tsr_windows *windows, const tsr_ref *ref)
{
    if (ref->value < 0 || !graph->values.at[ref->value].moving_axes || tsr_shape_count(&ref->view.shape) == 0)
        return -1;
    const tsr_box box = box_of(&graph->values.at[ref->value], &ref->view);
    int found = -1;
    for (int i = 0; i < windows->count; i++) {
        if (windows->at[i].value != ref->value) continue;
        if (tsr_box_equal(&windows->at[i].box, &box)) return i;
        if (contains(&windows->at[i].box, &box)) found = i;
    }
    return found;
}

typedef struct holders {
    const tsr_layout *layout;
    const tsr_box *box;
    tsr_hash sum; /* Ranks may be visited in any order, so their hashes are added. */
} holders;

static void add_holder(void *argument, int rank)
{
    holders *all = argument;
    tsr_box part;
    if (!tsr_layout_box(all->layout, rank, &part) || !tsr_box_intersect(&part, all->box)) return;
    tsr_hash hash = {0};
    tsr_hash_word(&hash, (uint64_t)rank);
    for (int j = 0; j < part.ndim; j++) {
        tsr_hash_word(&hash, (uint64_t)(part.lo[j] - all->box->lo[j]));
        tsr_hash_word(&hash, (uint64_t)(part.hi[j] - all->box->lo[j]));
    }
    all->sum.low += hash.low;
    all->sum.high += hash.high;
}

/* A window's buffer starts at a multiple of this many elements from the start of the block. */
static int64_t alignment_of(const tsr_store *store)
{
    return store->ctx->machine.all_host ? 1 : DEVICE_ALIGNMENT / (int64_t)tsr_dtype_size(store->dtype);
}

static void hash_window(const tsr_store *store, const tsr_window *window, tsr_hash *hash)
{
    const tsr_box *box = &window->box;
    const int64_t alignment = alignment_of(store);
    tsr_hash_word(hash, (uint64_t)window->value);
    for (int j = 0; j < box->ndim; j++) {
        tsr_hash_word(hash, (uint64_t)(box->hi[j] - box->lo[j]));
        if (alignment > 1) tsr_hash_word(hash, (uint64_t)(box->lo[j] % alignment));
    }
    if (tsr_layout_is_replicated(store->layout)) return;
    holders all = {store->layout, .box = box};
    tsr_layout_visit(store->layout, box, add_holder, &all);
    tsr_hash_bytes(hash, &all.sum, sizeof all.sum);
}

void tsr_windows_hash(const tsr_graph *graph, const tsr_windows *windows, tsr_hash *hash)
{
    tsr_hash_word(hash, ~(uint64_t)windows->count);
    tsr_graph_hash_structure(graph, hash);
    for (int i = 0; i < graph->values.count; i++)
        tsr_hash_numbers(hash, graph->values.at[i].shape.ndim, graph->values.at[i].shape.extent);
    for (const tsr_window *window = windows->at; window < windows->at + windows->count; window++)
        hash_window(graph->values.at[window->value].store, window, hash);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < tsr_node_ref_count(&graph->nodes.at[i]); j++) {
            const tsr_ref *ref = tsr_node_ref(&graph->nodes.at[i], j);
            const int window = window_of(graph, windows, ref);
            tsr_hash_word(hash, (uint64_t)window);
            tsr_hash_numbers(hash, ref->view.shape.ndim, ref->view.shape.extent);
            for (int k = 0; k < ref->view.stored_ndim; k++)
                tsr_hash_word(hash, (uint64_t)(ref->view.offset[k] - (window < 0 ? 0 : windows->at[window].box.lo[k])));
        }
}

typedef struct framing {
    const tsr_graph *graph;
    const tsr_windows *windows;
} framing;

static void move_into_window(tsr_ref *ref, void *argument)
{
    const framing *job = argument;
    const int window = window_of(job->graph, job->windows, ref);
    if (window < 0) return;
    ref->value = job->graph->values.count + window;
    for (int j = 0; j < ref->view.stored_ndim; j++) ref->view.offset[j] -= job->windows->at[window].box.lo[j];
}

void tsr_windows_apply(const tsr_graph *graph, const tsr_windows *windows, tsr_graph *out)
{
    for (int i = 0; i < graph->values.count; i++) (void)TSR_PUSH(&out->arena, out->values, graph->values.at[i]);
    for (const tsr_window *window = windows->at; window < windows->at + windows->count; window++) {
        const tsr_value *whole = &graph->values.at[window->value];
        const tsr_value part = {whole->dtype, tsr_box_shape(&window->box), whole->store, .kept = true};
        (void)TSR_PUSH(&out->arena, out->values, part);
    }
    out->scalars = graph->scalars;
    for (int i = 0; i < graph->nodes.count; i++)
        tsr_graph_replay(out, graph->nodes.at[i], move_into_window, &(framing){graph, windows});
}

/* The elements from the start of this rank's block to the window's buffer, which starts just before its first. */
static int64_t shift_of(const tsr_store *store, const tsr_window *window)
{
    tsr_box part;
    if (!tsr_layout_box(store->layout, store->ctx->rank, &part)) return 0;
    const tsr_storage block = tsr_store_storage(store, TSR_ON_DEVICE);
    if (!tsr_box_intersect(&part, &window->box)) return 0;
    const int64_t first = tsr_storage_first(&block, &part);
    return first - first % alignment_of(store);
}

size_t tsr_window_shift(const tsr_store *store, const tsr_window *window)
{
    return (size_t)shift_of(store, window) * tsr_dtype_size(store->dtype);
}

tsr_placed tsr_window_place(tsr_planner *planner, const tsr_window *window)
{
    const tsr_store *store = planner->script.values.at[window->value].store;
    tsr_view view = tsr_view_whole(&store->shape);
    tsr_view_crop(&view, &window->box);
    tsr_storage storage = tsr_store_storage(store, TSR_ON_DEVICE);
    storage.offset = tsr_storage_first(&storage, &window->box) - shift_of(store, window);
    return (tsr_placed){.layout =
                            tsr_planner_layout(planner, tsr_layout_through(store->layout, &view, store->layout->order)),
                        .storage = tsr_arena_copy(planner->script.arena, &storage, sizeof storage)};
}
