#include "dist/api/embedding/blocks.h"

#include <inttypes.h>

#include "dist/runtime/runtime.h"

/* No tensor has an index this large, and sums of such do not overflow. */
#define FAR_INDEX ((int64_t)1 << 61)

tsr_status tsr_check_data(const tsr_context *ctx, const char *name)
{
    if (ctx->is_model) return tsr_fail(TSR_ERR_UNSUPPORTED, "%s: a model's tensors hold no data", name);
    return tsr_check_not_recording(ctx, name);
}

tsr_status tsr_require_data(tsr_context *ctx, const char *name)
{
    const tsr_status status = tsr_check_data(ctx, name);
    return status == TSR_OK ? TSR_OK : tsr_agree_in(ctx, status, name);
}

void tsr_box_in_table(const void *table, int rank, tsr_box *box)
{
    const int64_t *row = (const int64_t *)table + (size_t)rank * 2 * (size_t)box->ndim;
    memcpy(box->lo, row, (size_t)box->ndim * sizeof *row);
    memcpy(box->hi, row + box->ndim, (size_t)box->ndim * sizeof *row);
}

/* A box as Python's slices, such as "[0:4, 2:8]". */
static tsr_label box_text(const tsr_box *box)
{
    tsr_label slices = {""};
    for (int axis = 0; axis < box->ndim; axis++)
        slices = tsr_label_of("%s%s%" PRId64 ":%" PRId64, slices.text, axis ? ", " : "", box->lo[axis], box->hi[axis]);
    return tsr_label_of("[%s]", slices.text);
}

/* Every rank's block. */
typedef struct block_table {
    tsr_context *ctx;
    const tsr_declared_block *own;
    tsr_shape shape;
    int64_t *table;
} block_table;

static bool block_of(const block_table *all, int rank, tsr_box *box)
{
    box->ndim = all->own->ndim;
    tsr_box_in_table(all->table, rank, box);
    return tsr_box_count(box) > 0;
}

static tsr_status read_own(block_table *all, int64_t *corners)
{
    const tsr_declared_block *own = all->own;
    tsr_shape extent;
    TSR_TRY(tsr_order_check(own->order));
    if (own->shape) TSR_TRY(tsr_shape_read(own->ndim, own->shape, &all->shape));
    const tsr_status status = tsr_shape_read(own->ndim, own->extent, &extent);
    if (status != TSR_OK) return tsr_fail(status, "the block's extents: %s", tsr_error_message());
    for (int axis = 0; axis < own->ndim; axis++) {
        const int64_t offset = own->offset && tsr_shape_count(&extent) > 0 ? own->offset[axis] : 0;
        if (offset < 0 || offset > FAR_INDEX)
            return tsr_fail(TSR_ERR_SHAPE, "the block's offset on axis %d is %" PRId64 ", outside any shape", axis,
                            offset);
        corners[axis] = offset;
        corners[own->ndim + axis] = offset + extent.extent[axis];
    }
    return TSR_OK;
}

static tsr_label block_text(const block_table *all)
{
    const tsr_declared_block *own = all->own;
    return tsr_label_of("a %s-major block of %s with %d axes, %s offset, and %s%s",
                        own->order == TSR_ROW_MAJOR ? "row" : "column", own->contents, own->ndim,
                        own->offset ? "an" : "no", own->shape ? "the global shape " : "no global shape",
                        own->shape ? tsr_shape_text(&all->shape).text : "");
}

/* How many ranks lie side by side on each axis. MPI numbers a Cartesian grid in row-major order. */
static tsr_status find_grid(const block_table *all, int *parts)
{
    const tsr_context *ctx = all->ctx;
    const int ndim = all->own->ndim;
    int topology = MPI_UNDEFINED;
    for (int axis = 0; axis < ndim; axis++) parts[axis] = 1;
    if (tsr_context_has_peers(ctx)) TSR_TRY(tsr_mpi_check(MPI_Topo_test(ctx->comm, &topology), "MPI_Topo_test"));
    if (topology != MPI_CART) {
        parts[all->own->order == TSR_ROW_MAJOR ? 0 : ndim - 1] = ctx->machine.ranks;
        return TSR_OK;
    }
    int dimensions = 0;
    TSR_TRY(tsr_mpi_check(MPI_Cartdim_get(ctx->comm, &dimensions), "MPI_Cartdim_get"));
    if (dimensions > ndim)
        return tsr_fail(TSR_ERR_SHAPE,
                        "the Cartesian communicator has %d dimensions, but the block has only %d axes; give offsets",
                        dimensions, ndim);
    int periodic[TSR_MAX_NDIM];
    int coordinates[TSR_MAX_NDIM];
    return tsr_mpi_check(MPI_Cart_get(ctx->comm, dimensions, parts, periodic, coordinates), "MPI_Cart_get");
}

/* Give the blocks their offsets on one axis, along which a rank's place is rank / `period` % `parts`. */
static tsr_status line_up(block_table *all, int axis, int period, int parts)
{
    TSR_FREED int64_t *starts = tsr_allocate_zeros((size_t)parts + 1, sizeof *starts, "a table of the ranks");
    if (!starts) return TSR_ERR_MEMORY;
    const int ndim = all->own->ndim;
    tsr_box box;
    for (int rank = 0; rank < all->ctx->machine.ranks; rank++) {
        int64_t *width = &starts[rank / period % parts + 1];
        if (block_of(all, rank, &box)) *width = tsr_max64(*width, box.hi[axis]);
    }
    for (int part = 1; part <= parts; part++) starts[part] = tsr_min64(starts[part] + starts[part - 1], FAR_INDEX);
    for (int rank = 0; rank < all->ctx->machine.ranks; rank++) {
        int64_t *row = all->table + (size_t)rank * 2 * (size_t)ndim;
        row[axis] += starts[rank / period % parts];
        row[ndim + axis] += row[axis];
    }
    return TSR_OK;
}

static tsr_status lay_side_by_side(block_table *all)
{
    int parts[TSR_MAX_NDIM];
    TSR_TRY(find_grid(all, parts));
    int period = 1;
    for (int axis = all->own->ndim - 1; axis >= 0; period *= parts[axis--])
        TSR_TRY(line_up(all, axis, period, parts[axis]));
    return TSR_OK;
}

/* Empty blocks count only if all are, so that a shape such as (0, 5) comes out. */
static tsr_status infer_shape(block_table *all)
{
    int64_t ends[2][TSR_MAX_NDIM] = {{0}};
    bool any = false;
    for (int rank = 0; rank < all->ctx->machine.ranks; rank++) {
        tsr_box box;
        const bool has_elements = block_of(all, rank, &box);
        any |= has_elements;
        for (int axis = 0; axis < box.ndim; axis++)
            ends[has_elements][axis] = tsr_max64(ends[has_elements][axis], box.hi[axis]);
    }
    return tsr_shape_read(all->own->ndim, ends[any], &all->shape);
}

static tsr_status check_inside(const block_table *all)
{
    for (int rank = 0; rank < all->ctx->machine.ranks; rank++) {
        tsr_box box;
        if (!block_of(all, rank, &box)) continue;
        for (int axis = 0; axis < box.ndim; axis++)
            if (box.hi[axis] > all->shape.extent[axis])
                return tsr_fail(TSR_ERR_SHAPE, "the block %s of rank %d reaches outside the shape %s",
                                box_text(&box).text, rank, tsr_shape_text(&all->shape).text);
    }
    return TSR_OK;
}

/* Each rank compares only its own block with the others, which keeps the cost linear. */
static tsr_status check_apart(const block_table *all)
{
    tsr_box own;
    if (!block_of(all, all->ctx->rank, &own)) return TSR_OK;
    for (int rank = 0; rank < all->ctx->machine.ranks; rank++) {
        tsr_box other;
        tsr_box shared = own;
        if (block_of(all, rank, &other) && !tsr_box_equal(&own, &other) && tsr_box_intersect(&shared, &other))
            return tsr_fail(TSR_ERR_SHAPE,
                            "the blocks %s of rank %d and %s of rank %d overlap in %s; an offset and extent describe "
                            "only the elements that a rank owns, without its ghosts",
                            box_text(&own).text, all->ctx->rank, box_text(&other).text, rank, box_text(&shared).text);
    }
    return TSR_OK;
}

/* Of the elements of `region`, how many no block holds. The blocks are disjoint or identical. */
static int64_t count_unheld(const tsr_layout *layout, const tsr_box *region)
{
    int64_t count = tsr_box_count(region);
    for (int rank = 0; rank < layout->ranks; rank++) {
        tsr_box box;
        if (tsr_layout_replica(layout, rank).index == 0 && tsr_layout_box(layout, rank, &box) &&
            tsr_box_intersect(&box, region))
            count -= tsr_box_count(&box);
    }
    return count;
}

/* Find the first element that no block holds by bisection, and grow a box from it until blocks stop it. */
static tsr_box find_gap(const tsr_layout *layout)
{
    tsr_box gap = tsr_box_whole(&layout->shape);
    for (int axis = 0; axis < gap.ndim; axis++)
        while (gap.hi[axis] - gap.lo[axis] > 1) {
            tsr_box half = gap;
            half.hi[axis] = gap.lo[axis] + (gap.hi[axis] - gap.lo[axis]) / 2;
            if (count_unheld(layout, &half) > 0)
                gap = half;
            else
                gap.lo[axis] = half.hi[axis];
        }
    for (int axis = gap.ndim - 1; axis >= 0; axis--) {
        gap.hi[axis] = layout->shape.extent[axis];
        for (int rank = 0; rank < layout->ranks; rank++) {
            tsr_box box;
            if (tsr_layout_box(layout, rank, &box) && tsr_box_intersect(&box, &gap)) gap.hi[axis] = box.lo[axis];
        }
    }
    return gap;
}

static tsr_status check_covered(const tsr_layout *layout)
{
    const int64_t unheld = layout->uncovered;
    if (unheld == 0) return TSR_OK;
    const tsr_box gap = find_gap(layout);
    return tsr_fail(TSR_ERR_SHAPE,
                    "the blocks leave a gap: no rank owns %s of the shape %s, and %" PRId64
                    " elements in all; offsets count from 0",
                    box_text(&gap).text, tsr_shape_text(&layout->shape).text, unheld);
}

static tsr_status make_layout(block_table *all, tsr_layout **out)
{
    if (!all->own->offset && all->own->ndim > 0) TSR_TRY(lay_side_by_side(all));
    if (!all->own->shape) TSR_TRY(infer_shape(all));
    TSR_TRY(check_inside(all));
    TSR_TRY(check_apart(all));
    *out = tsr_layout_tabulate(all->ctx->machine.ranks, &all->shape, all->own->order, tsr_box_in_table, all->table);
    return *out ? TSR_OK : TSR_ERR_MEMORY;
}

tsr_status tsr_blocks_agree(tsr_context *ctx, tsr_status status, const tsr_declared_block *block, tsr_layout **out)
{
    block_table all = {ctx, block, .table = NULL};
    int64_t corners[2 * TSR_MAX_NDIM];
    if (status == TSR_OK) status = read_own(&all, corners);
    const tsr_label words = status == TSR_OK ? block_text(&all) : (tsr_label){""};
    TSR_FREED void *table = NULL;
    const size_t bytes = 2 * (size_t)block->ndim * sizeof *corners;
    TSR_TRY(tsr_agree_and_gather(ctx, status, &(tsr_claim){.call = words.text}, corners, bytes, &table));
    all.table = table;

    tsr_layout *layout = NULL;
    status = tsr_agree_in(ctx, make_layout(&all, &layout), "a layout of the ranks' own blocks");
    if (status == TSR_OK && layout) status = check_covered(layout);
    if (status == TSR_OK)
        *out = layout;
    else
        tsr_layout_release(layout);
    return status;
}
