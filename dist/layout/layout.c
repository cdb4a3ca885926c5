#include "dist/layout/layout.h"

#include <stdlib.h>

#include "src/base/error.h"

static tsr_layout *out_of_memory(int ranks)
{
    tsr_error_set("out of memory: could not allocate a layout for %d ranks", ranks);
    return NULL;
}

static tsr_layout *allocate(int ranks, const tsr_shape *shape, tsr_order order, int grids)
{
    tsr_layout *layout = malloc(sizeof *layout + (size_t)grids * sizeof(tsr_grid));
    if (!layout) return NULL;
    *layout = (tsr_layout){.references = 1, .ranks = ranks, .shape = *shape, .fewest_copies = ranks, .least = *shape};
    layout->order = shape->ndim > 1 ? order : TSR_ROW_MAJOR;
    layout->largest = (tsr_shape){.ndim = 1};
    layout->uncovered = tsr_shape_count(shape);
    return layout;
}

/* Add to a layout's totals some blocks that tile `box`, each of which `copies` ranks hold. */
static void count_blocks(tsr_layout *layout, const tsr_box *box, int blocks, int copies, const tsr_shape *least,
                         const tsr_shape *greatest)
{
    if (tsr_shape_count(greatest) > tsr_shape_count(&layout->largest)) layout->largest = *greatest;
    for (int axis = 0; axis < least->ndim; axis++)
        layout->least.extent[axis] = tsr_min64(layout->least.extent[axis], least->extent[axis]);
    if (layout->uncovered >= 0) layout->uncovered -= tsr_box_count(box);
    if (copies > layout->copies) layout->copies = copies;
    if (copies < layout->fewest_copies) layout->fewest_copies = copies;
    layout->blocks += blocks;
    layout->holders += blocks * copies;
}

tsr_layout *tsr_layout_tabulate(int ranks, const tsr_shape *shape, tsr_order order, tsr_box_function *boxes,
                                const void *argument)
{
    tsr_layout *layout = allocate(ranks, shape, order, 0);
    if (layout) layout->table = tsr_table_create(ranks, shape->ndim, boxes, argument);
    if (!layout || !layout->table) {
        free(layout);
        return out_of_memory(ranks);
    }
    layout->first_idle = ranks;
    for (int rank = 0; rank < ranks; rank++) {
        const tsr_replica replica = tsr_table_replica(layout->table, rank);
        tsr_box box;
        if (!tsr_table_box(layout->table, rank, &box)) {
            layout->first_idle = replica.first;
        } else if (replica.index == 0) {
            const tsr_shape block = tsr_box_shape(&box);
            count_blocks(layout, &box, 1, replica.count, &block, &block);
        }
    }
    tsr_layout_set_hashes(layout);
    return layout;
}

/* How many ranks below `rank` are idle in a layout of grids. */
static int idle_below(const tsr_layout *layout, int rank)
{
    int idle = rank;
    for (int i = 0; i < layout->grid_count; i++) idle -= tsr_grid_ranks_below(&layout->grids[i], rank);
    return idle;
}

static int find_first_idle(const tsr_layout *layout)
{
    int lo = layout->holders == layout->ranks ? layout->ranks : 0;
    int hi = layout->holders;
    while (lo < hi) {
        const int middle = lo + (hi - lo) / 2;
        if (idle_below(layout, middle + 1) > 0)
            hi = middle;
        else
            lo = middle + 1;
    }
    return lo;
}

tsr_layout *tsr_layout_from_grids(int ranks, const tsr_shape *shape, tsr_order order, int count, const tsr_grid *grids)
{
    tsr_layout *layout = allocate(ranks, shape, order, count);
    if (!layout) return out_of_memory(ranks);
    for (const tsr_grid *grid = grids; grid < grids + count; grid++) {
        if (tsr_box_count(&grid->box) == 0) continue;
        layout->grids[layout->grid_count++] = *grid;
        tsr_replica replica;
        tsr_shape least, greatest;
        tsr_grid_replica(grid, grid->first_rank, &replica);
        tsr_grid_extents(grid, &least, &greatest);
        const int blocks = tsr_grid_ranks_below(grid, ranks) / replica.count;
        count_blocks(layout, &grid->box, blocks, replica.count, &least, &greatest);
    }
    layout->first_idle = find_first_idle(layout);
    tsr_layout_set_hashes(layout);
    return layout;
}

tsr_layout *tsr_layout_retain(const tsr_layout *layout)
{
    tsr_layout *counted = (tsr_layout *)layout; /* The reference count is no part of a layout's value. */
    counted->references++;
    return counted;
}

void tsr_layout_release(tsr_layout *layout)
{
    if (!layout || --layout->references > 0) return;
    tsr_nodes_release(layout->mapping.nodes);
    free(layout->table);
    free(layout);
}

bool tsr_layout_box(const tsr_layout *layout, int rank, tsr_box *box)
{
    if (layout->table && tsr_table_box(layout->table, rank, box)) return true;
    const int slot = tsr_mapping_slot(&layout->mapping, rank);
    for (int i = 0; i < layout->grid_count; i++)
        if (tsr_grid_box(&layout->grids[i], slot, box)) return true;
    *box = (tsr_box){.ndim = layout->shape.ndim};
    return false;
}

void tsr_layout_add_ghosts(const tsr_layout *layout, tsr_box *box)
{
    const int64_t far = (int64_t)1 << 61;
    for (int axis = 0; axis < box->ndim; axis++) {
        if (box->lo[axis] == 0) box->lo[axis] = -far;
        if (box->hi[axis] == layout->shape.extent[axis]) box->hi[axis] = far;
    }
}

bool tsr_layout_preimage(const tsr_layout *stored, const tsr_view *view, int rank, tsr_box *positions)
{
    tsr_box held;
    if (!tsr_layout_box(stored, rank, &held)) return false;
    tsr_layout_add_ghosts(stored, &held);
    return tsr_view_preimage(view, &held, positions);
}

bool tsr_layout_box_through(const tsr_layout *stored, const tsr_view *view, int rank, tsr_box *box)
{
    *box = tsr_box_whole(&view->shape);
    return tsr_layout_preimage(stored, view, rank, box);
}

struct slot_visitor {
    const tsr_mapping *mapping;
    tsr_rank_visitor *visit;
    void *argument;
};

static void visit_slot(void *argument, int slot)
{
    const struct slot_visitor *visitor = argument;
    visitor->visit(visitor->argument, tsr_mapping_rank(visitor->mapping, slot));
}

void tsr_layout_visit(const tsr_layout *layout, const tsr_box *box, tsr_rank_visitor *visit, void *argument)
{
    /* A ghost lies with the nearest element of the shape. */
    tsr_box inside = *box;
    for (int axis = 0; axis < box->ndim; axis++) {
        const int64_t extent = layout->shape.extent[axis];
        inside.lo[axis] = tsr_max64(tsr_min64(box->lo[axis], extent - 1), 0);
        inside.hi[axis] = tsr_min64(tsr_max64(box->hi[axis], 1), extent);
    }
    if (layout->table) tsr_table_visit(layout->table, &inside, visit, argument);
    for (int i = 0; i < layout->grid_count; i++) {
        tsr_box shared = inside;
        if (tsr_box_intersect(&shared, &layout->grids[i].box))
            tsr_grid_visit(&layout->grids[i], &shared, visit_slot,
                           &(struct slot_visitor){&layout->mapping, visit, argument});
    }
}

tsr_replica tsr_layout_replica(const tsr_layout *layout, int rank)
{
    if (layout->table) return tsr_table_replica(layout->table, rank);
    if (layout->mapping.nodes) return (tsr_replica){rank, 0, 1};
    tsr_replica replica;
    for (int i = 0; i < layout->grid_count; i++)
        if (tsr_grid_replica(&layout->grids[i], rank, &replica)) return replica;
    return (tsr_replica){layout->first_idle, idle_below(layout, rank), layout->ranks - layout->holders};
}

int tsr_layout_replica_at(const tsr_layout *layout, int rank, int index)
{
    if (layout->table) return tsr_table_replica_at(layout->table, rank, index);
    tsr_replica replica;
    for (int i = 0; layout->copies > 1 && i < layout->grid_count; i++)
        if (tsr_grid_replica(&layout->grids[i], rank, &replica))
            return replica.first + tsr_grid_replica_offset(&layout->grids[i], index);
    return rank;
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
    return layout->copies == layout->ranks || layout->holders == 0;
}

tsr_status tsr_layout_check(const tsr_layout *layout, int ranks)
{
    if (!layout) return tsr_fail(TSR_ERR_ARGUMENT, "the layout is NULL");
    if (layout->ranks == ranks) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "the layout is for %d ranks, but the context has %d", layout->ranks, ranks);
}

tsr_status tsr_layout_check_parts(int ranks, int ndim, const int *parts)
{
    int64_t blocks = 1;
    for (int axis = 0; parts && axis < ndim; axis++) {
        if (parts[axis] < 0)
            return tsr_fail(TSR_ERR_ARGUMENT, "axis %d has %d parts; pass a count, TSR_SPLIT or TSR_WHOLE", axis,
                            parts[axis]);
        blocks *= tsr_max64(parts[axis], 1);
        if (blocks > ranks)
            return tsr_fail(TSR_ERR_ARGUMENT, "the parts make more blocks than the %d ranks can hold", ranks);
    }
    return TSR_OK;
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
