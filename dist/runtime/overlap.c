#include "dist/runtime/overlap.h"

#include "dist/runtime/backing.h"
#include "dist/runtime/runtime.h"
#include "src/device/shared.h"

void tsr_overlap_list(tsr_store *store)
{
    if (!store->is_listed) LIST_INSERT_HEAD(&store->ctx->runtime->listed_stores, store, listed);
    store->is_listed = true;
}

/* It is empty if the caller cannot know of any memory of the store at `location`. */
static tsr_footprint footprint_at(const tsr_store *store, const tsr_box *box, tsr_location location)
{
    const tsr_backing *backing = store->backing;
    const tsr_context *ctx = store->ctx;
    if (!store->is_listed || !store->layout || (backing && !backing->has_elements)) return (tsr_footprint){0};
    const void *buffer = NULL;
    uintptr_t origin = 0;
    if (backing && backing->kind != TSR_BACKING_OWNED) {
        if (location != backing->location) return (tsr_footprint){0};
        buffer = backing->buffer;
        origin = backing->origin;
    } else {
        const void *copy =
            tsr_shared_copy(backing ? backing->copies : store->local, location == TSR_ON_HOST ? TSR_HOST : ctx->device);
        if (!copy) return (tsr_footprint){0};
        if (location == TSR_ON_DEVICE && ctx->device->backend->locate_buffer)
            buffer = copy;
        else
            origin = (uintptr_t)copy;
    }
    const tsr_storage storage = tsr_store_storage(store, location);
    tsr_box block;
    tsr_layout_box(store->layout, ctx->rank, &block);
    if (!box) box = backing ? &backing->padded : &block;
    return tsr_footprint_of(buffer, origin, tsr_dtype_size(store->dtype), &storage, box);
}

static bool box_overlaps(const tsr_store *store, const tsr_box *box, const tsr_footprint *array)
{
    for (tsr_location location = TSR_ON_HOST; location <= TSR_ON_DEVICE && array->span > 0; location++) {
        const tsr_footprint own = footprint_at(store, box, location);
        if (tsr_footprints_overlap(&own, array)) return true;
    }
    return false;
}

bool tsr_store_overlaps_array(const tsr_store *store, const tsr_footprint *array)
{
    return box_overlaps(store, NULL, array);
}

bool tsr_stores_overlap(const tsr_store *a, const tsr_box *in_a, const tsr_store *b, const tsr_box *in_b)
{
    if (!a->may_overlap_here || !b->may_overlap_here) return false;
    const tsr_footprint on_host = footprint_at(a, in_a, TSR_ON_HOST);
    const tsr_footprint on_device = footprint_at(a, in_a, TSR_ON_DEVICE);
    return box_overlaps(b, in_b, &on_host) || box_overlaps(b, in_b, &on_device);
}

tsr_overlap tsr_overlap_find(tsr_store *store)
{
    tsr_overlap found = TSR_OVERLAP_NONE;
    tsr_overlap_list(store);
    const tsr_footprint array = footprint_at(store, NULL, store->backing->location);
    for (tsr_store *other = LIST_NEXT(store, listed); other; other = LIST_NEXT(other, listed)) {
        if (!tsr_store_overlaps_array(other, &array)) continue;
        store->may_overlap_here = other->may_overlap_here = true;
        if (found != TSR_OVERLAP_BORROWED)
            found = tsr_store_is_adopted(other) ? TSR_OVERLAP_ADOPTED : TSR_OVERLAP_BORROWED;
    }
    return found;
}

static void mark_changed(tsr_store *store)
{
    if (store->backing) store->backing->mirror_is_current = false;
}

void tsr_overlap_note_write(tsr_store *store)
{
    if (!store->may_overlap_here) return;
    bool overlaps = false;
    for (tsr_store *other = LIST_FIRST(&store->ctx->runtime->listed_stores); other; other = LIST_NEXT(other, listed)) {
        if (other == store || !tsr_stores_overlap(store, NULL, other, NULL)) continue;
        mark_changed(other);
        overlaps = true;
    }
    store->may_overlap_here = overlaps;
}

void tsr_overlap_note_array_write(tsr_context *ctx, const tsr_footprint *array)
{
    for (tsr_store *store = LIST_FIRST(&ctx->runtime->listed_stores); store; store = LIST_NEXT(store, listed))
        if (tsr_store_overlaps_array(store, array)) mark_changed(store);
}

static void include_ghosts(const tsr_store *store, const tsr_view *view, tsr_box *box)
{
    for (int j = 0; j < view->stored_ndim; j++) {
        int64_t lo = 0, hi = 0;
        tsr_view_stored_range(view, j, &lo, &hi);
        if (box->lo[j] <= 0) box->lo[j] = tsr_min64(box->lo[j], lo);
        if (box->hi[j] >= store->shape.extent[j]) box->hi[j] = tsr_max64(box->hi[j], hi);
    }
}

/* The owned elements of an input, and the ghosts beyond the tensor's edges that the graph reads. */
static tsr_box box_in_use(const tsr_graph *graph, int value)
{
    const tsr_store *store = graph->values.at[value].store;
    tsr_box box;
    if (!tsr_layout_box(store->layout, store->ctx->rank, &box)) return box;
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.at[i].operand_count; j++) {
            const tsr_ref *operand = graph->nodes.at[i].operands[j];
            if (operand->value == value && tsr_shape_count(&operand->view.shape) > 0)
                include_ghosts(store, &operand->view, &box);
        }
    return box;
}

static bool write_reaches(const tsr_store *written, const tsr_graph *graph, int input)
{
    const tsr_store *used = graph->values.at[input].store;
    if (written == used || !written->may_overlap_here || !used->may_overlap_here) return false;
    const tsr_box writable = tsr_store_writable_box(written), in_use = box_in_use(graph, input);
    return tsr_stores_overlap(written, &writable, used, &in_use);
}

void tsr_overlap_settle_mirrors(tsr_context *ctx, const tsr_graph *graph)
{
    tsr_backing *next = NULL;
    for (tsr_backing *backing = LIST_FIRST(&ctx->runtime->backings_in_use); backing; backing = next) {
        next = LIST_NEXT(backing, in_use);
        for (int i = 0; i < graph->inputs.count && backing->mirror_is_newer && backing->store; i++)
            if (write_reaches(backing->store, graph, graph->inputs.at[i])) tsr_defer(ctx, tsr_backing_settle(backing));
    }
}

static tsr_status refuse_pair(const tsr_store *written, const tsr_store *used)
{
    return tsr_fail(
        TSR_ERR_ARGUMENT,
        "the tensor of %s with shape %s that is written overlaps in memory another that is used, of %s with "
        "shape %s; adopt the array once and use views of that tensor, or copy one of the two",
        tsr_dtype_name(written->dtype), tsr_shape_text(&written->shape).text, tsr_dtype_name(used->dtype),
        tsr_shape_text(&used->shape).text);
}

tsr_status tsr_overlap_check(const tsr_schedule *schedule, const tsr_graph *graph)
{
    const tsr_port *ports = schedule->ports.at;
    for (int w = 0; w < schedule->ports.count; w++) {
        if (ports[w].is_result || !ports[w].writes) continue;
        const tsr_store *written = graph->values.at[ports[w].value].store;
        for (int u = 0; u < schedule->ports.count; u++) {
            const bool is_used = !ports[u].is_result && (ports[u].reads || ports[u].writes);
            if (is_used && write_reaches(written, graph, ports[u].value))
                return refuse_pair(written, graph->values.at[ports[u].value].store);
        }
    }
    return TSR_OK;
}
