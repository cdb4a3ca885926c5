#include "dist/layout/layout.h"

#include <stdlib.h>

#include "src/base/error.h"

/* A 0-d box is kept as one of a single axis, so that it too can be empty. */
static size_t corner_count(const tsr_shape *shape)
{
    return 2 * (size_t)(shape->ndim ? shape->ndim : 1);
}

static int64_t *corners_of(const tsr_layout *layout, int rank)
{
    return layout->corners + (size_t)rank * corner_count(&layout->shape);
}

static size_t corner_bytes(const tsr_layout *layout)
{
    return corner_count(&layout->shape) * sizeof(int64_t);
}

/* Find the ranks with identical boxes, through a table with open addressing. */
static bool find_replicas(tsr_layout *layout)
{
    const size_t places = 2 * (size_t)layout->ranks;
    int *table = calloc(places, sizeof *table); /* a rank, plus 1 */
    if (!table) return false;
    for (int rank = 0; rank < layout->ranks; rank++) {
        const int64_t *corners = corners_of(layout, rank);
        tsr_hash hash = {0};
        tsr_hash_bytes(&hash, corners, corner_bytes(layout));
        size_t at = hash.low % places;
        while (table[at] && memcmp(corners_of(layout, table[at] - 1), corners, corner_bytes(layout)) != 0)
            at = (at + 1) % places;
        if (!table[at]) table[at] = rank + 1;
        const int first = table[at] - 1;
        layout->replica[rank].first = first;
        layout->replica[rank].index = layout->replica[first].count++;
    }
    for (int rank = 0; rank < layout->ranks; rank++) {
        const int count = layout->replica[layout->replica[rank].first].count;
        layout->replica[rank].count = count;
        if (count > layout->copies && tsr_layout_count(layout, rank) > 0) layout->copies = count;
    }
    free(table);
    return true;
}

static void fill_corners(tsr_layout *layout, tsr_box_rule *boxes, const void *rule)
{
    const int ndim = layout->shape.ndim;
    for (int rank = 0; rank < layout->ranks; rank++) {
        tsr_box box = {.ndim = ndim};
        boxes(rule, rank, &box);
        if (box.ndim < 0 || tsr_box_count(&box) == 0) continue;
        if (ndim == 0) box = (tsr_box){.ndim = 1, .hi = {1}};
        memcpy(corners_of(layout, rank), box.lo, corner_bytes(layout) / 2);
        memcpy(corners_of(layout, rank) + box.ndim, box.hi, corner_bytes(layout) / 2);
    }
    tsr_hash_bytes(&layout->hash, layout->shape.extent, (size_t)ndim * sizeof(int64_t));
    tsr_hash_bytes(&layout->hash, layout->corners, (size_t)layout->ranks * corner_bytes(layout));
}

tsr_layout *tsr_layout_from_rule(int ranks, const tsr_shape *shape, tsr_order order, tsr_box_rule *boxes,
                                 const void *rule)
{
    const size_t corners = (size_t)ranks * corner_count(shape);
    tsr_layout *layout = calloc(1, sizeof *layout + corners * sizeof(int64_t) + (size_t)ranks * sizeof(tsr_replica));
    if (layout) {
        *layout = (tsr_layout){.references = 1, .ranks = ranks, .shape = *shape};
        layout->order = shape->ndim > 1 ? order : TSR_ROW_MAJOR;
        layout->corners = (int64_t *)(layout + 1);
        layout->replica = (tsr_replica *)(layout->corners + corners);
        fill_corners(layout, boxes, rule);
        if (find_replicas(layout)) return layout;
    }
    free(layout);
    tsr_error_set("out of memory: could not allocate a layout for %d ranks", ranks);
    return NULL;
}

tsr_layout *tsr_layout_retain(const tsr_layout *layout)
{
    tsr_layout *counted = (tsr_layout *)layout; /* the count is no part of its value */
    counted->references++;
    return counted;
}

void tsr_layout_release(tsr_layout *layout)
{
    if (layout && --layout->references == 0) free(layout);
}

bool tsr_layout_box(const tsr_layout *layout, int rank, tsr_box *box)
{
    const int ndim = layout->shape.ndim;
    const int64_t *corners = corners_of(layout, rank);
    box->ndim = ndim;
    for (int axis = 0; axis < ndim; axis++) {
        box->lo[axis] = corners[axis];
        box->hi[axis] = corners[ndim + axis];
    }
    return corners[ndim ? ndim : 1] > 0;
}

bool tsr_layout_reach(const tsr_layout *layout, int rank, tsr_box *box)
{
    const int64_t far = (int64_t)1 << 61;
    if (!tsr_layout_box(layout, rank, box)) return false;
    for (int axis = 0; axis < box->ndim; axis++) {
        if (box->lo[axis] == 0) box->lo[axis] = -far;
        if (box->hi[axis] == layout->shape.extent[axis]) box->hi[axis] = far;
    }
    return true;
}

bool tsr_layout_box_through(const tsr_layout *stored, const tsr_view *view, int rank, tsr_box *box)
{
    tsr_box held;
    *box = tsr_box_whole(&view->shape);
    return tsr_layout_reach(stored, rank, &held) && tsr_view_preimage(view, &held, box);
}

tsr_replica tsr_layout_replica(const tsr_layout *layout, int rank)
{
    return layout->replica[rank];
}

int64_t tsr_layout_count(const tsr_layout *layout, int rank)
{
    tsr_box box;
    return tsr_layout_box(layout, rank, &box) ? tsr_box_count(&box) : 0;
}

tsr_storage tsr_layout_storage(const tsr_layout *layout, int rank)
{
    tsr_box box;
    tsr_layout_box(layout, rank, &box);
    return tsr_storage_dense(&box, layout->order);
}

bool tsr_layout_is_replicated(const tsr_layout *layout)
{
    return layout->replica[0].count == layout->ranks;
}

tsr_status tsr_layout_check(const tsr_layout *layout, int ranks)
{
    if (!layout) return tsr_fail(TSR_ERR_ARGUMENT, "the layout is NULL");
    if (layout->ranks == ranks) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "the layout is for %d ranks, but the context has %d", layout->ranks, ranks);
}

tsr_storage tsr_storage_dense(const tsr_box *box, tsr_order order)
{
    tsr_storage dense = {0};
    const tsr_shape shape = tsr_box_shape(box);
    tsr_shape_strides(&shape, order, dense.stride);
    dense.offset = -tsr_storage_first(&dense, box);
    return dense;
}

tsr_storage tsr_storage_through(const tsr_storage *stored, const tsr_view *view)
{
    tsr_storage seen = {.offset = stored->offset};
    tsr_view_address(view, stored->stride, &seen.offset, seen.stride);
    return seen;
}

int64_t tsr_storage_first(const tsr_storage *storage, const tsr_box *box)
{
    int64_t first = storage->offset;
    for (int axis = 0; axis < box->ndim; axis++) first += box->lo[axis] * storage->stride[axis];
    return first;
}

bool tsr_storage_same(const tsr_storage *a, const tsr_storage *b, const tsr_box *box)
{
    for (int axis = 0; axis < box->ndim; axis++)
        if (box->hi[axis] - box->lo[axis] > 1 && a->stride[axis] != b->stride[axis]) return false;
    return tsr_storage_first(a, box) == tsr_storage_first(b, box);
}

tsr_box tsr_box_in_order(const tsr_box *box, tsr_order order)
{
    tsr_box ordered = *box;
    for (int axis = 0; order == TSR_COLUMN_MAJOR && axis < box->ndim; axis++) {
        ordered.lo[axis] = box->lo[box->ndim - 1 - axis];
        ordered.hi[axis] = box->hi[box->ndim - 1 - axis];
    }
    return ordered;
}

tsr_status tsr_layout_block(const tsr_layout *layout, int rank, int64_t *offset, int64_t *extent)
{
    if (!layout || (layout->shape.ndim > 0 && (!offset || !extent)))
        return tsr_fail(TSR_ERR_ARGUMENT, "%s: the layout, offset or extent is NULL", __func__);
    if (rank < 0 || rank >= layout->ranks)
        return tsr_fail(TSR_ERR_ARGUMENT, "%s: there is no rank %d among %d", __func__, rank, layout->ranks);
    tsr_box box;
    tsr_layout_box(layout, rank, &box);
    for (int axis = 0; axis < box.ndim; axis++) {
        offset[axis] = box.lo[axis];
        extent[axis] = box.hi[axis] - box.lo[axis];
    }
    return TSR_OK;
}
