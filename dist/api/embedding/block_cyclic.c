/* Copies to and from ScaLAPACK's block-cyclic layout. */
#include <inttypes.h>
#include <tessera/redistribute.h>

#include "dist/api/embedding/blocks.h"
#include "dist/api/tensor.h"
#include "dist/api/user_array.h"
#include "dist/planner/cyclic.h"
#include "dist/runtime/backing.h"
#include "dist/runtime/schedule.h"

/* The entries of a ScaLAPACK descriptor. Those of the columns follow those of the rows. */
enum {
    DESCRIPTOR_TYPE = 0,
    DESCRIPTOR_EXTENT = 2,
    DESCRIPTOR_BLOCK = 4,
    DESCRIPTOR_SOURCE = 6,
    DESCRIPTOR_LEADING = 8
};
enum { DENSE_MATRIX = 1 };
/* The two arrays that the routes join. */
enum { MATRIX, LOCAL, ARRAYS };

typedef tsr_cyclic_member member;

typedef struct cyclic {
    const tsr_tensor *matrix;
    bool into_tensor;
    const member *members; /* There is one for each rank. */
    const member *first;   /* The lowest rank that is in the grid. */
    tsr_backing *local;    /* The caller's array. */
} cyclic;

static tsr_status read_member(const tsr_tensor *matrix, const int *descriptor, member *own)
{
    static const char *const names[] = {"row", "column"};
    const tsr_shape *shape = &matrix->view.shape;
    if (!descriptor) return tsr_fail(TSR_ERR_ARGUMENT, "the descriptor is NULL");
    if (descriptor[DESCRIPTOR_TYPE] != DENSE_MATRIX)
        return tsr_fail(TSR_ERR_ARGUMENT, "the descriptor has type %d, but that of a dense matrix is 1",
                        descriptor[DESCRIPTOR_TYPE]);
    const tsr_shape described = {2, {descriptor[DESCRIPTOR_EXTENT], descriptor[DESCRIPTOR_EXTENT + 1]}};
    if (!tsr_shape_equal(shape, &described))
        return tsr_fail(TSR_ERR_SHAPE, "shape mismatch: the tensor has shape %s, but the descriptor has %s",
                        tsr_shape_text(shape).text, tsr_shape_text(&described).text);
    for (int axis = 0; axis < 2; axis++) {
        const int block = descriptor[DESCRIPTOR_BLOCK + axis];
        const int source = descriptor[DESCRIPTOR_SOURCE + axis];
        const int64_t ranks = own->grid.ranks[axis];
        if (block < 1) return tsr_fail(TSR_ERR_ARGUMENT, "the descriptor's blocks have %d %ss", block, names[axis]);
        if (own->position[axis] < 0 || own->position[axis] >= ranks || source < 0 || source >= ranks)
            return tsr_fail(TSR_ERR_ARGUMENT,
                            "the grid has %" PRId64 " %ss, but the rank is in number %" PRId64
                            " and the first block in number %d",
                            ranks, names[axis], own->position[axis], source);
        own->grid.block[axis] = tsr_min64(block, tsr_max64(shape->extent[axis], 1));
        own->grid.source[axis] = source;
    }
    const int64_t rows = tsr_cyclic_extent(own, 0, shape->extent[0]);
    if (descriptor[DESCRIPTOR_LEADING] >= rows) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "the leading dimension is %d, but the rank holds %" PRId64 " rows",
                    descriptor[DESCRIPTOR_LEADING], rows);
}

static tsr_label grid_text(const member *of)
{
    return tsr_label_of("a grid of %" PRId64 " x %" PRId64 " and blocks of %" PRId64 " x %" PRId64
                        ", the first at (%" PRId64 ", %" PRId64 ")",
                        of->grid.ranks[0], of->grid.ranks[1], of->grid.block[0], of->grid.block[1], of->grid.source[0],
                        of->grid.source[1]);
}

/* Every place of one grid must have one rank. Each rank looks for a rival of its own. */
static tsr_status check_grid(cyclic *job)
{
    const tsr_context *ctx = job->matrix->ctx;
    const member *own = &job->members[ctx->rank];
    int64_t count = 0;
    for (int rank = 0; rank < ctx->machine.ranks; rank++) {
        const member *other = &job->members[rank];
        if (other->position[0] < 0) continue;
        if (count++ == 0) job->first = other;
        if (memcmp(&other->grid, &job->first->grid, sizeof other->grid) != 0)
            return tsr_fail(TSR_ERR_MISMATCH, "ranks differ: rank %d has %s, but rank %d has %s",
                            (int)(job->first - job->members), grid_text(job->first).text, rank, grid_text(other).text);
        if (rank != ctx->rank && memcmp(other->position, own->position, sizeof own->position) == 0)
            return tsr_fail(TSR_ERR_ARGUMENT, "ranks %d and %d are both at (%" PRId64 ", %" PRId64 ") in the grid",
                            ctx->rank, rank, own->position[0], own->position[1]);
    }
    if (count == 0) return tsr_fail(TSR_ERR_ARGUMENT, "no rank is in the grid");
    const int64_t *grid = job->first->grid.ranks;
    if (count == grid[0] * grid[1]) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "the grid is %" PRId64 " x %" PRId64 ", but %" PRId64 " of the ranks are in it",
                    grid[0], grid[1], count);
}

/* Open this rank's part of the matrix, of which a rank outside the grid has none. */
static tsr_status open_local(const member *own, const int *descriptor, tsr_user_array *local)
{
    if (own->position[0] < 0) return TSR_OK;
    for (int axis = 0; axis < 2; axis++)
        local->box.hi[axis] = tsr_cyclic_extent(own, axis, local->tensor->view.shape.extent[axis]);
    if (tsr_box_count(&local->box) == 0) return TSR_OK;
    local->storage = (tsr_storage){.stride = {1, descriptor[DESCRIPTOR_LEADING]}};
    return tsr_user_array_open(local);
}

/* Do all that can fail before any value changes. Local. */
static tsr_status prepare_copy(cyclic *job, const tsr_user_array *local, const tsr_use *uses, tsr_schedule **schedule)
{
    tsr_context *ctx = job->matrix->ctx;
    const tsr_box *box = tsr_box_count(&local->box) > 0 ? &local->box : NULL;
    const tsr_adopt_options options = {.order = TSR_COLUMN_MAJOR, .strides = {1, local->storage.stride[1]}};
    TSR_TRY(tsr_backing_adopt(ctx, job->matrix->dtype, box, local->data, &options, &job->local));
    const tsr_tensor *matrix = job->matrix;
    const tsr_storage stored = tsr_store_storage(matrix->store, TSR_ON_DEVICE);
    const tsr_cyclic_copy copy = {matrix->dtype,
                                  job->into_tensor,
                                  matrix->store->layout,
                                  &matrix->view,
                                  job->members,
                                  job->first,
                                  MATRIX,
                                  LOCAL,
                                  .matrix = tsr_storage_through(&stored, &matrix->view),
                                  .local = job->local->storage[TSR_ON_DEVICE]};
    const tsr_routing routing = {ARRAYS, false, tsr_route_cycles, &copy};
    TSR_TRY(tsr_schedule_create_routes(ctx, ctx->device, &routing, schedule));
    TSR_TRY(tsr_store_prepare(job->matrix->store, uses[MATRIX]));
    return tsr_backing_prepare(job->local, uses[LOCAL]);
}

static tsr_status run_copy(const char *name, cyclic *job, const tsr_user_array *local)
{
    tsr_context *ctx = job->matrix->ctx;
    const bool into = job->into_tensor;
    const tsr_use uses[] = {[MATRIX] = {TSR_ON_DEVICE, true, into}, [LOCAL] = {TSR_ON_DEVICE, into, !into}};
    tsr_schedule *schedule = NULL;
    tsr_backings_hold(ctx);
    tsr_status status = tsr_agree_in(ctx, prepare_copy(job, local, uses, &schedule), name);
    const bool runs = status == TSR_OK && schedule;
    if (runs) {
        status = tsr_store_reach(job->matrix->store, uses[MATRIX], &schedule->memory[MATRIX].base);
        if (status == TSR_OK) status = tsr_backing_reach(job->local, uses[LOCAL], &schedule->memory[LOCAL].base);
        for (int half = 0; half < 2; half++) status = tsr_schedule_run_half(ctx, schedule, half, status);
        if (status == TSR_OK) status = tsr_backing_settle(job->local);
    }
    tsr_schedule_release(schedule);
    tsr_backing_release(job->local);
    status = tsr_backings_settle(ctx, status);
    return runs ? tsr_agree_in(ctx, status, name) : status;
}

static tsr_status copy_cyclic(const char *name, const tsr_tensor *matrix, bool into_tensor, const int *descriptor,
                              member own, void *local)
{
    if (!matrix) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", name);
    tsr_context *ctx = matrix->ctx;
    TSR_TRY(tsr_require_data(ctx, name));
    tsr_status status = tsr_tensor_check_blocks(matrix, into_tensor);
    if (status == TSR_OK && own.position[0] >= 0) status = read_member(matrix, descriptor, &own);
    tsr_user_array array = {matrix, into_tensor, local, {.ndim = 2}, .order = TSR_COLUMN_MAJOR};
    if (status == TSR_OK) status = open_local(&own, descriptor, &array);
    TSR_FREED void *table = NULL;
    tsr_claim claim = tsr_tensor_claim(name, matrix);
    status = tsr_agree_and_gather(ctx, status, &claim, &own, sizeof own, &table);
    cyclic job = {matrix, into_tensor, .members = table};
    if (status == TSR_OK) status = tsr_agree_in(ctx, check_grid(&job), name);
    if (status == TSR_OK) status = run_copy(name, &job, &array);
    return tsr_error_name(tsr_user_array_close(&array, status), name);
}

tsr_status tsr_tensor_to_block_cyclic(const tsr_tensor *matrix, const int *descriptor, int grid_rows, int grid_columns,
                                      int row, int column, void *local)
{
    const member own = {{row, column}, .grid.ranks = {grid_rows, grid_columns}};
    return copy_cyclic(__func__, matrix, false, descriptor, own, local);
}

tsr_status tsr_tensor_from_block_cyclic(tsr_tensor *matrix, const int *descriptor, int grid_rows, int grid_columns,
                                        int row, int column, const void *local)
{
    const member own = {{row, column}, .grid.ranks = {grid_rows, grid_columns}};
    return copy_cyclic(__func__, matrix, true, descriptor, own, (void *)local);
}
