/* The operation is Tessera's own, since some releases of MPI saturate small integers, misorder unsigned ones and ignore
 * NaN. */
#include "dist/comm/allreduce.h"

#include <pthread.h>

#include "dist/comm/agree.h"

struct allreduce_step {
    tsr_group_step base;
    tsr_allreduce plan;
    MPI_Datatype type;
    MPI_Op op;
    int *counts; /* Each part has this many elements in the present chunk. */
};

/* The attribute by which the operation finds its step from the datatype. */
static int step_key = MPI_KEYVAL_INVALID;
static pthread_once_t step_key_once = PTHREAD_ONCE_INIT;

static void make_step_key(void)
{
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &step_key, NULL);
}

static void combine(void *other, void *into, int *count, MPI_Datatype *type) // NOLINT(readability-non-const-parameter)
{
    const struct allreduce_step *self = NULL;
    int found = 0;
    MPI_Type_get_attr(*type, step_key, (void *)&self, &found);
    if (!found || *count == 0) return;
    if (self->plan.is_record) *(int *)into |= *(const int *)other;
    for (int i = 0; i < self->plan.segments.count; i++) {
        const tsr_segment *segment = &self->plan.segments.at[i];
        tsr_host_combine(segment->op, segment->dtype, self->plan.is_record ? segment->count : *count,
                         (char *)into + segment->offset, (const char *)other + segment->offset);
    }
}

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    struct allreduce_step *self = (struct allreduce_step *)step;
    pthread_once(&step_key_once, make_step_key);
    /* MPI aligns its own buffers for the basic type, so that is as wide as the elements allow. */
    const bool in_words = self->plan.unit % sizeof(uint64_t) == 0;
    TSR_TRY(tsr_mpi_check(MPI_Type_contiguous((int)(self->plan.unit / (in_words ? sizeof(uint64_t) : 1)),
                                              in_words ? MPI_UINT64_T : MPI_BYTE, &self->type),
                          "MPI_Type_contiguous"));
    TSR_TRY(tsr_mpi_check(MPI_Type_commit(&self->type), "MPI_Type_commit"));
    TSR_TRY(tsr_mpi_check(MPI_Type_set_attr(self->type, step_key, self), "MPI_Type_set_attr"));
    TSR_TRY(tsr_mpi_check(MPI_Op_create(combine, 1, &self->op), "MPI_Op_create"));
    return tsr_group_step_prepare(step, device);
}

static void release(tsr_step *step, tsr_device *device)
{
    struct allreduce_step *self = (struct allreduce_step *)step;
    if (self->type != MPI_DATATYPE_NULL) MPI_Type_free(&self->type);
    if (self->op != MPI_OP_NULL) MPI_Op_free(&self->op);
    tsr_group_step_release(step, device);
}

/* Copy `bytes` of a segment, from byte `from` on, to staging memory or back. */
static void transfer(tsr_run *run, const tsr_segment *segment, char *staging, size_t from, size_t bytes, bool back)
{
    if (run->status != TSR_OK || bytes == 0) return;
    const tsr_memory *block = &run->buffers[segment->buffer];
    const tsr_memory memory = {block->base, block->offset + from};
    tsr_run_fail(run, back ? tsr_device_put(run->device, memory, staging + segment->offset, bytes)
                           : tsr_device_get(run->device, staging + segment->offset, memory, bytes));
}

static tsr_status reduce(const struct allreduce_step *self, char *staging, size_t count)
{
    MPI_Comm comm = tsr_group_step_comm(&self->base);
    return tsr_mpi_check(MPI_Allreduce(MPI_IN_PLACE, staging, (int)count, self->type, self->op, comm), "MPI_Allreduce");
}

/* An agreement tells of failures itself, so the record's first slot is not sent. */
static tsr_status agree_with_record(const struct allreduce_step *self, tsr_run *run, char *record)
{
    tsr_small_folds folds = {0};
    for (int i = 0, listed = 0; i < self->plan.segments.count; i++) {
        const tsr_segment *segment = &self->plan.segments.at[i];
        if (segment->count > 0)
            folds.list[listed++] =
                (struct tsr_small_fold){(uint8_t)segment->op, (uint8_t)segment->dtype, (uint8_t)segment->count};
    }
    memcpy(folds.slots, record + sizeof(tsr_element), self->plan.unit - sizeof(tsr_element));
    const tsr_status status = tsr_agree_in_run(self->base.ctx, run, &folds);
    memcpy(record + sizeof(tsr_element), folds.slots, self->plan.unit - sizeof(tsr_element));
    return status;
}

static tsr_status run_record(const struct allreduce_step *self, tsr_run *run, char *record)
{
    const tsr_segment *segments = self->plan.segments.at;
    for (int i = 0; i < self->plan.segments.count; i++)
        transfer(run, &segments[i], record, 0, tsr_segment_bytes(&segments[i]), false);
    int *failed = (int *)record;
    *failed = run->status != TSR_OK;
    TSR_TRY(self->base.ctx->pending_claim ? agree_with_record(self, run, record) : reduce(self, record, 1));
    TSR_TRY(tsr_group_step_share_failure(&self->base, run, *failed));
    for (int i = 0; i < self->plan.segments.count; i++)
        transfer(run, &segments[i], record, 0, tsr_segment_bytes(&segments[i]), true);
    return TSR_OK;
}

static tsr_status run_in_parts(const struct allreduce_step *self, tsr_run *run, char *staging)
{
    const tsr_allreduce *plan = &self->plan;
    const int64_t most = tsr_part_chunk(plan->unit, plan->part_count);
    MPI_Comm comm = tsr_group_step_comm(&self->base);
    int own = 0;
    MPI_Comm_rank(comm, &own);
    for (int64_t done = 0;; done += most) {
        size_t filled = 0;
        for (int part = 0; part < plan->part_count; part++) {
            const int64_t first = plan->starts[part] + done;
            self->counts[part] = (int)tsr_min64(tsr_max64(plan->starts[part + 1] - first, 0), most);
            const size_t bytes = (size_t)self->counts[part] * plan->unit;
            transfer(run, plan->segments.at, staging + filled, (size_t)first * plan->unit, bytes, false);
            filled += bytes;
        }
        if (filled == 0) return TSR_OK;
        /* In place, MPICH 4.0 aborts on a part that is longer than all those before it. */
        char *received = staging + filled;
        TSR_TRY(tsr_mpi_check(MPI_Reduce_scatter(staging, received, self->counts, self->type, self->op, comm),
                              "MPI_Reduce_scatter"));
        transfer(run, plan->segments.at, received, (size_t)(plan->starts[own] + done) * plan->unit,
                 (size_t)self->counts[own] * plan->unit, true);
    }
}

static tsr_status run_allreduce(tsr_step *step, tsr_run *run)
{
    const struct allreduce_step *self = (struct allreduce_step *)step;
    char *staging = (char *)run->buffers[self->plan.staging].base + run->buffers[self->plan.staging].offset;
    if (self->plan.is_record) return run_record(self, run, staging);
    if (self->plan.part_count > 0) return run_in_parts(self, run, staging);
    const tsr_segment *segment = &self->plan.segments.at[0];
    for (size_t done = 0; done < tsr_segment_bytes(segment); done += TSR_ALLREDUCE_CHUNK_BYTES) {
        const size_t bytes = (size_t)tsr_min64((int64_t)(tsr_segment_bytes(segment) - done), TSR_ALLREDUCE_CHUNK_BYTES);
        transfer(run, segment, staging, done, bytes, false);
        TSR_TRY(reduce(self, staging, bytes / self->plan.unit));
        transfer(run, segment, staging, done, bytes, true);
    }
    return TSR_OK;
}

static const tsr_step_kind kind = {prepare, tsr_group_step_connect, run_allreduce, release,
                                   true,    TSR_ACTIVITY_COLLECTIVE};

bool tsr_steps_merge_agreement(const tsr_step *first)
{
    while (first && !first->kind->communicates) first = first->next;
    if (!first || first->kind != &kind) return false;
    const struct allreduce_step *self = (const struct allreduce_step *)first;
    return self->base.spans_all && self->plan.is_record &&
           self->plan.unit <= (1 + TSR_AGREEMENT_SLOTS) * sizeof(tsr_element);
}

tsr_step *tsr_step_allreduce(tsr_arena *arena, tsr_context *ctx, const tsr_layout *layout, int rank,
                             const tsr_allreduce *allreduce)
{
    struct allreduce_step *self = TSR_NEW(arena, struct allreduce_step, 1);
    *self = (struct allreduce_step){tsr_group_step_make(&kind, ctx, layout, rank), *allreduce, MPI_DATATYPE_NULL,
                                    MPI_OP_NULL, TSR_NEW(arena, int, allreduce->part_count)};
    return &self->base.step;
}
