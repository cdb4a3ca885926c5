/* Copies between a tensor and the dense boxes that ranks name. They go in rounds, one slab of each box at a time, so
 * that the messages take little memory beside the arrays. */
#include <inttypes.h>
#include <stdlib.h>
#include <tessera/redistribute.h>

#include "dist/api/embedding/blocks.h"
#include "dist/api/embedding/handover.h"
#include "dist/api/transfer.h"
#include "dist/api/user_array.h"

typedef struct request {
    const tsr_tensor *tensor;
    bool into_tensor;
    tsr_order order;
    int root;    /* or -1 */
    tsr_box box; /* this rank's. A tensor with no axes is given one of extent 1, so that a box can be empty. */
    void *values;
    int64_t *table; /* every rank's box */
    int64_t most;   /* elements in a slab */
    int64_t round;
} request;

static tsr_slabs slabs_of(const request *job, int rank)
{
    tsr_box box = {.ndim = job->box.ndim};
    tsr_box_in_table(job->table, rank, &box);
    box = tsr_box_in_order(&box, job->order);
    return tsr_slabs_cut(&box, job->most);
}

static void slab_in_round(const void *rule, int rank, tsr_box *box)
{
    const request *job = rule;
    const tsr_slabs slabs = slabs_of(job, rank);
    if (job->round >= slabs.count) return;
    const tsr_box slab = tsr_slabs_get(&slabs, job->round);
    *box = tsr_box_in_order(&slab, job->order);
}

static void route_slabs(const tsr_handover *handover, tsr_mover *mover, const tsr_terminal *tensor,
                        const tsr_terminal *array)
{
    const request *job = handover->argument;
    const tsr_layout *holders = tensor->boxes;
    tsr_terminal slabs = *array;
    slabs.boxes =
        tsr_mover_boxes(mover, tsr_layout_from_rule(holders->ranks, &holders->shape, job->order, slab_in_round, job));
    tsr_handover_route(handover, mover, tensor, &slabs);
}

static tsr_status run_round(const request *job)
{
    tsr_box slab = {.ndim = job->box.ndim};
    slab_in_round(job, job->tensor->ctx->rank, &slab);
    const bool has_slab = tsr_box_count(&slab) > 0;
    const tsr_storage dense = tsr_storage_dense(&job->box, job->order);
    const tsr_adopt_options options = {.order = job->order, .start = has_slab ? tsr_storage_first(&dense, &slab) : 0};
    return tsr_handover_run(&(tsr_handover){job->tensor, job->into_tensor, has_slab ? &slab : NULL, job->values,
                                            options, route_slabs, job});
}

/* A rank packs a slab for each box that meets its block, so slabs shrink as more boxes do. Collective. */
static tsr_status size_slabs(request *job)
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

static tsr_status run_rounds(request *job)
{
    tsr_context *ctx = job->tensor->ctx;
    TSR_TRY(size_slabs(job));
    int64_t rounds = 0;
    for (int rank = 0; rank < ctx->machine.ranks; rank++) rounds = tsr_max64(rounds, slabs_of(job, rank).count);
    tsr_status status = TSR_OK;
    tsr_backings_hold(ctx);
    for (job->round = 0; job->round < rounds && status == TSR_OK; job->round++) status = run_round(job);
    return tsr_backings_settle(ctx, status);
}

static void describe_request(const void *subject, FILE *text)
{
    const request *job = subject;
    fprintf(text, ", a %s-major copy %s ", job->order == TSR_ROW_MAJOR ? "row" : "column",
            job->into_tensor ? "from" : "to");
    if (job->root >= 0)
        fprintf(text, "rank %d of ", job->root);
    else
        fputs("boxes of ", text);
    tsr_print_tensor(text, job->tensor);
}

static tsr_status check_request(const request *job)
{
    TSR_TRY(tsr_order_check(job->order));
    if (!job->values && tsr_box_count(&job->box) > 0) return tsr_fail(TSR_ERR_ARGUMENT, "the array is NULL");
    return tsr_tensor_check_blocks(job->tensor, job->into_tensor);
}

static tsr_status serve(const char *name, tsr_status status, request job)
{
    tsr_context *ctx = job.tensor->ctx;
    TSR_TRY(tsr_require_data(ctx, name));
    tsr_tensor with_axis = *job.tensor;
    if (with_axis.view.shape.ndim == 0) tsr_view_insert(&with_axis.view, 0, 1);
    job.tensor = &with_axis;
    const int ndim = job.box.ndim = with_axis.view.shape.ndim;
    if (status == TSR_OK) status = check_request(&job);
    tsr_user_array array = {job.tensor, job.into_tensor, job.values, job.box, .order = job.order};
    if (status == TSR_OK) {
        array.storage = tsr_storage_dense(&job.box, job.order);
        status = tsr_user_array_open(&array);
        job.values = array.data;
    }

    int64_t corners[2 * TSR_MAX_NDIM];
    memcpy(corners, job.box.lo, (size_t)ndim * sizeof *corners);
    memcpy(corners + ndim, job.box.hi, (size_t)ndim * sizeof *corners);
    tsr_hash hash = tsr_tensor_key(job.tensor);
    tsr_hash_word(&hash, (uint64_t)job.root << 2 | (uint64_t)(job.order != TSR_ROW_MAJOR) << 1 | job.into_tensor);
    tsr_claim claim = {name, hash.low, describe_request, .subject = &job};
    status = tsr_words_gather(ctx, status, &claim, 2 * ndim, corners, &job.table);
    if (status == TSR_OK) status = run_rounds(&job);
    free(job.table);
    return tsr_error_name(tsr_user_array_close(&array, status), name);
}

static tsr_status serve_root(const char *name, request job)
{
    if (!job.tensor) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the tensor is NULL", name);
    const tsr_context *ctx = job.tensor->ctx;
    if (ctx->rank == job.root) {
        job.box = tsr_box_whole(&job.tensor->view.shape);
        if (job.box.ndim == 0) job.box = (tsr_box){.hi = {1}};
    }
    const bool exists = job.root >= 0 && job.root < ctx->machine.ranks;
    return serve(name,
                 exists ? TSR_OK
                        : tsr_fail(TSR_ERR_ARGUMENT, "there is no rank %d among %d", job.root, ctx->machine.ranks),
                 job);
}

tsr_status tsr_tensor_gather(const tsr_tensor *tensor, int root, tsr_order order, void *values)
{
    return serve_root(__func__, (request){tensor, false, order, root, .values = values});
}

tsr_status tsr_tensor_scatter(tsr_tensor *tensor, int root, tsr_order order, const void *values)
{
    return serve_root(__func__, (request){tensor, true, order, root, .values = (void *)values});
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
    request job = {tensor, false, order, -1, .values = values};
    const tsr_status status = read_corners(&tensor->view.shape, offset, extent, &job.box);
    return serve(__func__, status, job);
}
