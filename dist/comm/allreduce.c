/* The allreduce that ends a fold, with Tessera's own operation: MPI's saturate small integers, misorder unsigned ones
 * and ignore NaN in some releases.
 *
 * Small results with the same ranks travel as one record, whose first word says whether any rank has failed.
 * A large one travels alone, as an array that MPI may cut up. The smallest records can share an agreement. */
#include "dist/comm/allreduce.h"

#include <pthread.h>

#include "dist/comm/groups.h"
#include "dist/planner/phases.h"

enum { SMALL_BYTES = 2048, CHUNK_BYTES = 4 << 20, MOST_PARTIALS = 64 };

struct tsr_partial {
    int value;
    tsr_op op;
};

struct segment {
    int buffer;
    tsr_op op;
    tsr_dtype dtype;
    int64_t count;
    size_t offset; /* in the record */
};

struct allreduce {
    tsr_step step;
    tsr_context *ctx;
    TSR_LIST(struct segment) segments;
    bool is_record;
    size_t unit; /* the bytes of the record, or of one element */
    int staging;
    bool spans_all; /* it uses the context's communicator, and has no group */
    tsr_hash key;
    int color;
    tsr_group *group;
    MPI_Datatype type;
    MPI_Op op;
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
    const struct allreduce *self = NULL;
    int found = 0;
    MPI_Type_get_attr(*type, step_key, (void *)&self, &found);
    if (!found || *count == 0) return;
    if (self->is_record) *(int *)into |= *(const int *)other;
    for (int i = 0; i < self->segments.count; i++) {
        const struct segment *segment = &self->segments.at[i];
        tsr_host_combine(segment->op, segment->dtype, self->is_record ? segment->count : *count,
                         (char *)into + segment->offset, (const char *)other + segment->offset);
    }
}

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    (void)device;
    struct allreduce *self = (struct allreduce *)step;
    pthread_once(&step_key_once, make_step_key);
    /* MPI aligns its own buffers for the basic type, so that is as wide as the elements allow. */
    const bool in_words = self->unit % sizeof(uint64_t) == 0;
    TSR_TRY(tsr_mpi_check(MPI_Type_contiguous((int)(self->unit / (in_words ? sizeof(uint64_t) : 1)),
                                              in_words ? MPI_UINT64_T : MPI_BYTE, &self->type),
                          "MPI_Type_contiguous"));
    TSR_TRY(tsr_mpi_check(MPI_Type_commit(&self->type), "MPI_Type_commit"));
    TSR_TRY(tsr_mpi_check(MPI_Type_set_attr(self->type, step_key, self), "MPI_Type_set_attr"));
    TSR_TRY(tsr_mpi_check(MPI_Op_create(combine, 1, &self->op), "MPI_Op_create"));
    return self->spans_all ? TSR_OK : tsr_group_find(&self->ctx->groups, self->key, &self->group);
}

static tsr_status connect(tsr_step *step, void *owner)
{
    const struct allreduce *self = (struct allreduce *)step;
    return self->group ? tsr_group_connect(owner, self->group, self->color) : TSR_OK;
}

static void release(tsr_step *step, tsr_device *device)
{
    (void)device;
    struct allreduce *self = (struct allreduce *)step;
    if (self->type != MPI_DATATYPE_NULL) MPI_Type_free(&self->type);
    if (self->op != MPI_OP_NULL) MPI_Op_free(&self->op);
    tsr_group_release(&self->ctx->groups, self->group);
}

/* Copy `bytes` of a segment, from byte `from` on, to staging memory or back. */
static void transfer(tsr_run *run, const struct segment *segment, char *staging, size_t from, size_t bytes, bool back)
{
    if (run->status != TSR_OK || bytes == 0) return;
    const tsr_memory *block = &run->buffers[segment->buffer];
    const tsr_memory memory = {block->base, block->offset + from};
    tsr_run_fail(run, back ? tsr_device_put(run->device, memory, staging + segment->offset, bytes)
                           : tsr_device_get(run->device, staging + segment->offset, memory, bytes));
}

static size_t bytes_of(const struct segment *segment)
{
    return (size_t)segment->count * tsr_dtype_size(segment->dtype);
}

static tsr_status reduce(const struct allreduce *self, char *staging, size_t count)
{
    MPI_Comm comm = self->group ? self->group->comm : self->ctx->comm;
    return tsr_mpi_check(MPI_Allreduce(MPI_IN_PLACE, staging, (int)count, self->type, self->op, comm), "MPI_Allreduce");
}

/* The record's first slot, which tells of a failure, stays behind. */
static tsr_status agree_with_record(const struct allreduce *self, tsr_run *run, char *record)
{
    tsr_cargo cargo = {0};
    for (int i = 0, listed = 0; i < self->segments.count; i++) {
        const struct segment *segment = &self->segments.at[i];
        if (segment->count > 0)
            cargo.folds[listed++] =
                (struct tsr_cargo_fold){(uint8_t)segment->op, (uint8_t)segment->dtype, (uint8_t)segment->count};
    }
    memcpy(cargo.slots, record + sizeof(tsr_element), self->unit - sizeof(tsr_element));
    if (run->status != TSR_OK) tsr_defer(self->ctx, tsr_fail(run->status, "%s", run->message));
    const tsr_status status = tsr_agree_carrying(self->ctx, &cargo);
    memcpy(record + sizeof(tsr_element), cargo.slots, self->unit - sizeof(tsr_element));
    run->status = TSR_OK; /* the outcome of all ranks takes its place */
    run->is_abandoned = status != TSR_OK;
    return status;
}

static tsr_status run_record(const struct allreduce *self, tsr_run *run, char *record)
{
    const struct segment *segments = self->segments.at;
    for (int i = 0; i < self->segments.count; i++)
        transfer(run, &segments[i], record, 0, bytes_of(&segments[i]), false);
    int *failed = (int *)record;
    *failed = run->status != TSR_OK;
    TSR_TRY(self->ctx->riding ? agree_with_record(self, run, record) : reduce(self, record, 1));
    if (self->spans_all) tsr_context_hear(self->ctx, *failed);
    for (int i = 0; i < self->segments.count; i++) transfer(run, &segments[i], record, 0, bytes_of(&segments[i]), true);
    return TSR_OK;
}

static tsr_status run_allreduce(tsr_step *step, tsr_run *run)
{
    const struct allreduce *self = (struct allreduce *)step;
    char *staging = (char *)run->buffers[self->staging].base + run->buffers[self->staging].offset;
    if (self->is_record) return run_record(self, run, staging);
    const struct segment *segment = &self->segments.at[0];
    for (size_t done = 0; done < bytes_of(segment); done += CHUNK_BYTES) {
        const size_t bytes = (size_t)tsr_min64((int64_t)(bytes_of(segment) - done), CHUNK_BYTES);
        transfer(run, segment, staging, done, bytes, false);
        TSR_TRY(reduce(self, staging, bytes / self->unit));
        transfer(run, segment, staging, done, bytes, true);
    }
    return TSR_OK;
}

static const tsr_step_kind kind = {prepare, connect, run_allreduce, release, true, TSR_ACTIVITY_COLLECTIVE};

bool tsr_steps_carry_agreement(const tsr_step *first)
{
    while (first && !first->kind->communicates) first = first->next;
    if (!first || first->kind != &kind) return false;
    const struct allreduce *self = (const struct allreduce *)first;
    return self->spans_all && self->is_record && self->unit <= (1 + TSR_CARGO_SLOTS) * sizeof(tsr_element);
}

/* Whether the largest block is small. All ranks must answer alike. */
static bool is_small(const tsr_planner *planner, int value)
{
    const tsr_layout *layout = planner->placed.at[value].layout;
    const int64_t most = SMALL_BYTES / (int64_t)tsr_dtype_size(planner->script.values.at[value].dtype);
    if (tsr_shape_count(&layout->shape) <= most) return true;
    for (int rank = 0; rank < layout->ranks; rank++)
        if (tsr_layout_count(layout, rank) > most) return false;
    return true;
}

static struct allreduce *new_allreduce(tsr_planner *planner, int value)
{
    const tsr_layout *layout = planner->placed.at[value].layout;
    struct allreduce *self = TSR_NEW(planner->keep, struct allreduce, 1);
    *self = (struct allreduce){.step.kind = &kind, .ctx = planner->ctx, .type = MPI_DATATYPE_NULL, .op = MPI_OP_NULL};
    self->is_record = is_small(planner, value);
    self->unit = self->is_record ? sizeof(tsr_element) : tsr_dtype_size(planner->script.values.at[value].dtype);
    self->spans_all = tsr_layout_is_replicated(layout);
    self->color = tsr_layout_replica(layout, planner->rank).first;
    if (!self->spans_all) self->key = tsr_group_key(layout);
    return self;
}

static void add_segment(tsr_planner *planner, struct allreduce *self, const struct tsr_partial *partial)
{
    const struct segment segment = {
        tsr_planner_buffer_of(planner, partial->value), partial->op, planner->script.values.at[partial->value].dtype,
        tsr_layout_count(planner->placed.at[partial->value].layout, planner->rank), self->is_record ? self->unit : 0};
    if (self->is_record) self->unit += tsr_cargo_slots(segment.dtype, segment.count) * sizeof(tsr_element);
    (void)TSR_PUSH(planner->keep, self->segments, segment);
}

static void add_allreduce(tsr_planner *planner, struct allreduce *self, const tsr_layout *layout)
{
    size_t bytes = 0;
    for (int i = 0; i < self->segments.count; i++) {
        bytes += bytes_of(&self->segments.at[i]);
        tsr_planner_use(planner, self->segments.at[i].buffer);
    }
    self->staging = tsr_planner_buffer(planner, TSR_SPACE_STAGING,
                                       self->is_record ? self->unit : (size_t)tsr_min64((int64_t)bytes, CHUNK_BYTES));
    tsr_planner_use(planner, self->staging);
    tsr_planner_note(planner, "allreduce of %d result%s among %d ranks", self->segments.count,
                     self->segments.count == 1 ? "" : "s", layout->copies);
    self->step.bytes = bytes;
    tsr_planner_add(planner, &self->step);
    planner->figures.collectives += self->is_record ? 1 : (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
    /* Reducing and then spreading an array in pieces brings each rank twice what it does not own of it. */
    const uint64_t sharing = (uint64_t)tsr_layout_replica(layout, planner->rank).count;
    if (sharing > 1) tsr_planner_receive(planner, self->is_record ? bytes : 2 * (bytes - bytes / sharing));
}

void tsr_lower_finish_allreduces(tsr_planner *planner)
{
    struct allreduce *steps[MOST_PARTIALS];
    const tsr_layout *layouts[MOST_PARTIALS];
    int count = 0;
    for (int i = 0; i < planner->partials.count; i++) {
        const struct tsr_partial *partial = &planner->partials.at[i];
        struct allreduce *self = new_allreduce(planner, partial->value);
        int at = 0;
        while (at < count && !(self->is_record && steps[at]->is_record && tsr_hash_equal(steps[at]->key, self->key)))
            at++;
        if (at == count) {
            layouts[count] = planner->placed.at[partial->value].layout;
            steps[count++] = self;
        }
        add_segment(planner, steps[at], partial);
    }
    for (int i = 0; i < count; i++) add_allreduce(planner, steps[i], layouts[i]);
    planner->partials.count = 0;
}

void tsr_lower_allreduce(tsr_planner *planner, int value, tsr_op op)
{
    if (planner->placed.at[value].layout->copies <= 1) return;
    (void)TSR_PUSH(planner->script.arena, planner->partials, (struct tsr_partial){value, op});
    if (planner->partials.count == MOST_PARTIALS) tsr_lower_finish_allreduces(planner);
}

static bool is_partial(const tsr_planner *planner, int value)
{
    for (int i = 0; i < planner->partials.count; i++)
        if (planner->placed.at[planner->partials.at[i].value].home == planner->placed.at[value].home) return true;
    return false;
}

bool tsr_uses_partial(const tsr_planner *planner, const tsr_statement *statement)
{
    TSR_EACH_PIECE (piece, statement)
        if (is_partial(planner, piece->value)) return true;
    for (int i = 0; i < statement->effects.count; i++)
        if (is_partial(planner, statement->effects.at[i].value)) return true;
    return false;
}
