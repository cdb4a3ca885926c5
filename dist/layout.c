#include "dist/layout.h"

#include <stdlib.h>

#include "src/error.h"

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
    tsr_layout *layout =
        calloc(1, sizeof *layout + corners * sizeof(int64_t) + (size_t)ranks * sizeof(struct tsr_replica));
    if (layout) {
        *layout = (tsr_layout){.references = 1, .ranks = ranks, .shape = *shape};
        layout->order = shape->ndim > 1 ? order : TSR_ROW_MAJOR;
        layout->corners = (int64_t *)(layout + 1);
        layout->replica = (struct tsr_replica *)(layout->corners + corners);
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

int64_t tsr_layout_count(const tsr_layout *layout, int rank)
{
    tsr_box box;
    return tsr_layout_box(layout, rank, &box) ? tsr_box_count(&box) : 0;
}

void tsr_layout_address(const tsr_layout *layout, int rank, int64_t *offset, int64_t *stride)
{
    tsr_box box;
    tsr_layout_box(layout, rank, &box);
    const tsr_shape block = tsr_box_shape(&box);
    tsr_shape_strides(&block, layout->order, stride);
    *offset = 0;
    for (int axis = 0; axis < box.ndim; axis++) *offset -= box.lo[axis] * stride[axis];
}

bool tsr_layout_is_replicated(const tsr_layout *layout)
{
    return layout->replica[0].count == layout->ranks;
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
