/* Compression by a mask, whose number of true elements is the parameter, as an int64. The operands are the mask, and
 * the elements unless their positions are wanted. Each rank compresses a row-major range, and then sends its elements
 * to where they lie in an even division of the result. */
#include "dist/comm/collectives.h"
#include "dist/comm/dynamic.h"
#include "dist/planner/planner.h"
#include "src/device/indexing.h"

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    const tsr_dtype dtype = node->operand_count > 1 ? node->operands[1]->dtype : TSR_INT64;
    *result = (tsr_value){dtype, .shape = {1, {*(const int64_t *)node->parameters}}};
    return 1;
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    const tsr_shape *shape = &statement->terms.at[0]->pieces->view.shape;
    bool is_replicated = tsr_shape_count(shape) <= TSR_MOST_REPLICATED;
    TSR_EACH_PIECE (piece, statement)
        is_replicated &= shape->ndim == 0 || tsr_layout_is_replicated(planner->placed.at[piece->value].layout);
    const tsr_layout *ranges = (is_replicated ? tsr_planner_replicated : tsr_planner_ranges)(planner, shape);
    for (int i = 0; i < statement->terms.count; i++) tsr_planner_require(planner, statement, i, ranges);
    /* The result's blocks must ascend with the ranks. On several nodes, those of the default layout may not. */
    planner->placed.at[statement->effects.at[0].value].layout =
        (is_replicated ? tsr_planner_replicated : tsr_planner_ranges)(planner, &statement->shape);
    statement->choice = ranges;
}

struct compress_step {
    tsr_dynamic_step base;
    tsr_compression problem;
    int buffers[TSR_COMPRESSION_BUFFERS];
    const tsr_routine *routine;
    void *prepared;
    int64_t count;
    int64_t *found, *sends, *receives; /* They are the starts of all ranks' elements, and of this rank's messages. */
};

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    struct compress_step *self = (struct compress_step *)step;
    self->routine = tsr_backend_routine(device->backend, TSR_ROUTINE_COMPRESS);
    return self->routine->prepare ? self->routine->prepare(device->state, &self->problem, &self->prepared) : TSR_OK;
}

static void release(tsr_step *step, tsr_device *device)
{
    const struct compress_step *self = (struct compress_step *)step;
    if (self->prepared) self->routine->release(device->state, self->prepared);
}

/* Count this rank's elements in `total`, or if that is NULL, copy up to `room` of them. */
static void compress(const struct compress_step *self, tsr_run *run, int64_t *total, tsr_memory to, int64_t room)
{
    tsr_compression problem = self->problem;
    problem.total = total;
    problem.room = room;
    const tsr_memory buffers[] = {run->buffers[self->buffers[TSR_COMPRESSION_MASK]],
                                  run->buffers[self->buffers[TSR_COMPRESSION_FROM]], to};
    if (problem.length > 0 && run->status == TSR_OK)
        tsr_run_fail(run, self->routine->run(run->device->state, &problem, self->prepared, buffers, NULL));
}

static tsr_status run_alone(tsr_step *step, tsr_run *run)
{
    const struct compress_step *self = (struct compress_step *)step;
    compress(self, run, NULL, run->buffers[self->buffers[TSR_COMPRESSION_TO]], self->count);
    return TSR_OK;
}

/* How far into the range from `lo` to `hi` a position is. */
static int64_t within(int64_t position, int64_t lo, int64_t hi)
{
    return tsr_min64(tsr_max64(position, lo), hi) - lo;
}

static void find_messages(const struct compress_step *self, int rank, int ranks)
{
    int64_t own_lo = 0, own_hi = 0;
    tsr_split_range(self->count, ranks, rank, &own_lo, &own_hi);
    for (int peer = 0; peer < ranks; peer++) {
        int64_t lo = 0, hi = 0;
        tsr_split_range(self->count, ranks, peer, &lo, &hi);
        self->sends[peer + 1] = within(hi, self->found[rank], self->found[rank + 1]);
        self->receives[peer + 1] = within(self->found[peer + 1], own_lo, own_hi);
    }
}

static tsr_status run_together(tsr_step *step, tsr_run *run)
{
    const struct compress_step *self = (struct compress_step *)step;
    const tsr_context *ctx = self->base.ctx;
    const size_t size = tsr_dtype_size(self->problem.dtype);
    int64_t own = 0;
    compress(self, run, &own, (tsr_memory){0}, 0);
    TSR_LEASED tsr_lease packed = {0};
    tsr_lease_take(&packed, run, own, size);
    if (own > 0) compress(self, run, NULL, packed.memory, own);
    TSR_TRY(tsr_dynamic_agree(&self->base, run, TSR_OK));
    self->found[ctx->rank + 1] = own;
    TSR_TRY(tsr_comm_allgather(ctx, self->found + 1, sizeof own));
    for (int rank = 0; rank < ctx->machine.ranks; rank++) self->found[rank + 1] += self->found[rank];
    find_messages(self, ctx->rank, ctx->machine.ranks);
    tsr_alltoall(&self->base, run, (tsr_parts){packed.memory, .starts = self->sends},
                 (tsr_parts){run->buffers[self->buffers[TSR_COMPRESSION_TO]], .starts = self->receives}, size);
    return TSR_OK;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    static const tsr_step_kind alone = {.prepare = prepare, .run = run_alone, .release = release};
    static const tsr_step_kind together = {
        .prepare = prepare, .run = run_together, .release = release, .communicates = true};
    const tsr_layout *ranges = statement->choice;
    const int result = statement->effects.at[0].value, ranks = planner->machine->ranks;
    const tsr_dtype dtype = planner->script.values.at[result].dtype;
    struct compress_step *self = TSR_NEW(planner->keep, struct compress_step, 1);
    self->count = statement->shape.extent[0];
    self->problem = (tsr_compression){dtype, tsr_layout_count(ranges, planner->rank),
                                      .gives_positions = statement->terms.count == 1};
    const tsr_box whole = tsr_box_whole(&ranges->shape);
    const tsr_storage numbering = tsr_storage_dense(&whole, TSR_ROW_MAJOR);
    tsr_box block;
    if (tsr_layout_box(ranges, planner->rank, &block)) self->problem.first = tsr_storage_first(&numbering, &block);
    const int values[] = {statement->terms.at[0]->pieces->value,
                          statement->terms.at[statement->terms.count - 1]->pieces->value, result};
    for (int i = 0; i < TSR_COMPRESSION_BUFFERS; i++) {
        self->buffers[i] = tsr_planner_buffer_of(planner, values[i]);
        tsr_planner_use(planner, self->buffers[i]);
    }
    if (!planner->ctx)
        tsr_planner_note(planner, "only a run can count the mask's true elements; this plan assumes %lld of %lld",
                         (long long)self->count, (long long)tsr_shape_count(&ranges->shape));
    const bool exchanges = !tsr_layout_is_replicated(ranges);
    if (exchanges && planner->ctx) {
        self->found = TSR_NEW(planner->keep, int64_t, ranks + 1);
        self->sends = TSR_NEW(planner->keep, int64_t, ranks + 1);
        self->receives = TSR_NEW(planner->keep, int64_t, ranks + 1);
    }
    tsr_planner_estimate(planner, 0, exchanges ? 2 : 0);
    if (exchanges) tsr_planner_estimate_leases(planner, (uint64_t)(self->count / ranks) * tsr_dtype_size(dtype));
    tsr_planner_add_dynamic(planner, statement, &self->base, exchanges ? &together : &alone, exchanges);
    planner->figures.kernels += self->problem.length > 0;
}

static tsr_operation compression = {
    "compress",     infer,         tsr_hash_no_parameters, tsr_describe_no_parameters, .may_overlap = tsr_overlap_never,
    .place = place, .lower = lower};
TSR_REGISTER_OPERATION(compression);
