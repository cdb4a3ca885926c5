/* Copies between a tensor and the dense boxes that ranks name. They go in rounds, one piece of each box at a time, so
 * that the messages take little memory beside the arrays. */
#include <inttypes.h>
#include <tessera/redistribute.h>

#include "dist/api/embedding/blocks.h"
#include "dist/api/transfer.h"
#include "dist/api/user_array.h"

typedef struct box_copy {
    const tsr_tensor *tensor;
    bool into_tensor;
    tsr_order order;
    int root; /* It is -1 if each rank names a box. */
    /* This rank's box. A tensor with no axes is given one of extent 1, so that a box can be empty. */
    tsr_box box;
    void *values;
    void *table;  /* Every rank's box, if there is no root. */
    int64_t most; /* The elements in a piece. */
} box_copy;

static tsr_slabs pieces_of(const box_copy *job, int rank)
{
    tsr_box box = {.ndim = job->box.ndim};
    tsr_box_in_table(job->table, rank, &box);
    return tsr_slabs_cut(&box, job->most);
}

typedef struct copy_round {
    const box_copy *job;
    int64_t number;
} copy_round;

static void piece_in_round(const void *rule, int rank, tsr_box *box)
{
    const copy_round *round = rule;
    const tsr_slabs pieces = pieces_of(round->job, rank);
    if (round->number < pieces.count) *box = tsr_slabs_get(&pieces, round->number);
}

/* The pieces may lie anywhere, so each round's slab is the whole tensor. */
static tsr_layout *lay_out_round(const void *argument, int64_t number, tsr_box *slab)
{
    const copy_round round = {argument, number};
    const tsr_tensor *tensor = round.job->tensor;
    *slab = tsr_box_whole(&tensor->view.shape);
    return tsr_layout_tabulate(tensor->ctx->machine.ranks, &tensor->view.shape, TSR_ROW_MAJOR, piece_in_round, &round);
}

/* A rank packs a piece for each box that meets its block, so pieces shrink as more boxes do. Collective. */
static tsr_status size_pieces(box_copy *job)
{
    const tsr_tensor *tensor = job->tensor;
    tsr_context *ctx = tensor->ctx;
    tsr_box held;
    int64_t meetings = 0;
    const bool holds_any = tsr_layout_box_through(tensor->store->layout, &tensor->view, ctx->rank, &held);
    for (int rank = 0; holds_any && rank < ctx->machine.ranks; rank++) {
        tsr_box box = {.ndim = job->box.ndim};
        tsr_box_in_table(job->table, rank, &box);
        meetings += tsr_box_intersect(&box, &held);
    }
    tsr_comm_count(ctx, 1);
    TSR_TRY(tsr_comm_max(ctx, &meetings, 1));
    job->most = tsr_max64(1, tsr_slab_share(tensor) / tsr_max64(meetings, 1));
    return TSR_OK;
}

static tsr_status read_boxes(const char *name, box_copy *job)
{
    TSR_TRY(tsr_error_name(size_pieces(job), name));
    tsr_transfer transfer = {name, job->tensor, 0, lay_out_round, job, .array = job->values};
    for (int rank = 0; rank < job->tensor->ctx->machine.ranks; rank++)
        transfer.rounds = tsr_max64(transfer.rounds, pieces_of(job, rank).count);
    return tsr_transfer_run(&transfer);
}

/* Agree on the copy, and if it has no root, gather the ranks' boxes. Collective. */
static tsr_status agree_on_request(const char *name, tsr_status status, const tsr_tensor *given, box_copy *job)
{
    const bool has_root = job->root >= 0;
    const tsr_label words =
        tsr_label_of("%s, a %s-major copy %s %s", name, job->order == TSR_ROW_MAJOR ? "row" : "column",
                     job->into_tensor ? "from" : "to", has_root ? tsr_label_of("rank %d", job->root).text : "boxes");
    tsr_claim claim = tsr_tensor_claim(words.text, given);
    if (has_root) return tsr_agree(given->ctx, status, &claim);
    int64_t corners[2 * TSR_MAX_NDIM];
    const size_t bytes = (size_t)job->box.ndim * sizeof *corners;
    memcpy(corners, job->box.lo, bytes);
    memcpy(corners + job->box.ndim, job->box.hi, bytes);
    return tsr_agree_and_gather(given->ctx, status, &claim, corners, 2 * bytes, &job->table);
}

static tsr_status check_request(const box_copy *job)
{
    TSR_TRY(tsr_order_check(job->order));
    if (!job->values && tsr_box_count(&job->box) > 0) return tsr_fail(TSR_ERR_ARGUMENT, "the array is NULL");
    return tsr_tensor_check_blocks(job->tensor, job->into_tensor);
}

static tsr_status serve(const char *name, tsr_status status, box_copy job)
{
    const tsr_tensor *given = job.tensor;
    TSR_TRY(tsr_require_data(given->ctx, name));
    /* From here on, the axes of a column-major copy are reversed, so that it is a row-major one. */
    tsr_tensor with_axis = tsr_tensor_in_order(job.tensor, job.order);
    if (with_axis.view.shape.ndim == 0) tsr_view_insert(&with_axis.view, 0, 1);
    job.tensor = &with_axis;
    job.box.ndim = with_axis.view.shape.ndim;
    job.box = tsr_box_in_order(&job.box, job.order);
    if (status == TSR_OK) status = check_request(&job);
    tsr_user_array array = {job.tensor, job.into_tensor, job.values, job.box, .order = TSR_ROW_MAJOR};
    if (status == TSR_OK) {
        array.storage = tsr_storage_dense(&job.box, TSR_ROW_MAJOR);
        status = tsr_user_array_open(&array);
        job.values = array.data;
    }
    status = tsr_error_name(agree_on_request(name, status, given, &job), name);
    if (status == TSR_OK)
        status = job.root >= 0 ? tsr_transfer_on_root(name, job.tensor, job.into_tensor, job.root, job.values)
                               : read_boxes(name, &job);
    if (status == TSR_OK) status = tsr_error_name(tsr_agree_in(given->ctx, TSR_OK, name), name);
    free(job.table);
    return tsr_user_array_close(&array, status);
}

static tsr_status serve_root(const char *name, box_copy job)
{
    if (!job.tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", name);
    const tsr_context *ctx = job.tensor->ctx;
    if (ctx->rank == job.root) {
        job.box = tsr_box_whole(&job.tensor->view.shape);
        if (job.box.ndim == 0) job.box = (tsr_box){.hi = {1}};
    }
    if (job.root >= 0 && job.root < ctx->machine.ranks) return serve(name, TSR_OK, job);
    return serve(name, tsr_fail(TSR_ERR_ARGUMENT, "there is no rank %d among %d", job.root, ctx->machine.ranks), job);
}

tsr_status tsr_tensor_gather(const tsr_tensor *tensor, int root, tsr_order order, void *values)
{
    return serve_root(__func__, (box_copy){tensor, false, order, root, .values = values});
}

tsr_status tsr_tensor_scatter(tsr_tensor *tensor, int root, tsr_order order, const void *values)
{
    return serve_root(__func__, (box_copy){tensor, true, order, root, .values = (void *)values});
}

static tsr_status read_corners(const tsr_shape *shape, const int64_t *offset, const int64_t *extent, tsr_box *box)
{
    if (shape->ndim == 0) box->hi[0] = 1;
    if (shape->ndim > 0 && (!offset || !extent)) return tsr_fail(TSR_ERR_ARGUMENT, "the offset or the extent is NULL");
    for (int axis = 0; axis < shape->ndim; axis++) {
        if (offset[axis] < 0 || extent[axis] < 0 || offset[axis] > shape->extent[axis] - extent[axis])
            return tsr_fail(TSR_ERR_SHAPE, "%" PRId64 " elements from %" PRId64 " on axis %d do not fit the shape %s",
                            extent[axis], offset[axis], axis, tsr_shape_text(shape).text);
        box->lo[axis] = offset[axis];
        box->hi[axis] = offset[axis] + extent[axis];
    }
    return TSR_OK;
}

tsr_status tsr_tensor_read_box(const tsr_tensor *tensor, const int64_t *offset, const int64_t *extent, tsr_order order,
                               void *values)
{
    if (!tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    box_copy job = {tensor, false, order, -1, .values = values};
    const tsr_status status = read_corners(&tensor->view.shape, offset, extent, &job.box);
    return serve(__func__, status, job);
}
