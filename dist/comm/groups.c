#include "dist/comm/groups.h"

#include "dist/comm/agree.h"

typedef struct tsr_group {
    LIST_ENTRY(tsr_group) link;
    tsr_hash key;
    int references;
    MPI_Comm comm;
    bool is_connected;
} tsr_group;

tsr_group_step tsr_group_step_make(const tsr_step_kind *kind, tsr_context *ctx, const tsr_layout *layout, int rank)
{
    tsr_group_step self = {.step.kind = kind,
                           .ctx = ctx,
                           .has_peers = layout->copies > 1,
                           .spans_all = tsr_layout_is_replicated(layout),
                           .color = tsr_layout_replica(layout, rank).first};
    if (self.has_peers && !self.spans_all) self.key = tsr_layout_hash_replicas(layout);
    return self;
}

tsr_status tsr_group_step_prepare(tsr_step *step, tsr_device *device)
{
    (void)device;
    tsr_group_step *self = (tsr_group_step *)step;
    if (!self->has_peers || self->spans_all) return TSR_OK;
    tsr_group *group = LIST_FIRST(&self->ctx->groups);
    while (group && !tsr_hash_equal(group->key, self->key)) group = LIST_NEXT(group, link);
    if (!group) {
        group = malloc(sizeof *group);
        if (!group) return tsr_fail(TSR_ERR_MEMORY, "out of memory: could not allocate a group of ranks");
        *group = (tsr_group){.key = self->key, .comm = MPI_COMM_NULL};
        LIST_INSERT_HEAD(&self->ctx->groups, group, link);
    }
    group->references++;
    self->group = group;
    return TSR_OK;
}

tsr_status tsr_group_step_connect(tsr_step *step, void *owner)
{
    const tsr_group_step *self = (tsr_group_step *)step;
    const tsr_context *ctx = owner;
    if (!self->group || self->group->is_connected) return TSR_OK;
    self->group->is_connected = true;
    return tsr_mpi_check(MPI_Comm_split(ctx->comm, self->color, ctx->rank, &self->group->comm), "MPI_Comm_split");
}

void tsr_group_step_release(tsr_step *step, tsr_device *device)
{
    (void)device;
    tsr_group *group = ((tsr_group_step *)step)->group;
    if (!group || --group->references > 0) return;
    LIST_REMOVE(group, link);
    if (group->comm != MPI_COMM_NULL) MPI_Comm_free(&group->comm);
    free(group);
}

MPI_Comm tsr_group_step_comm(const tsr_group_step *self)
{
    return self->group ? self->group->comm : self->ctx->comm;
}

tsr_status tsr_group_step_sum(const tsr_group_step *self, int64_t *words, int count)
{
    const int code = MPI_Allreduce(MPI_IN_PLACE, words, count, MPI_INT64_T, MPI_SUM, tsr_group_step_comm(self));
    return tsr_mpi_check(code, "MPI_Allreduce");
}

tsr_status tsr_group_step_share_failure(const tsr_group_step *self, tsr_run *run, bool any_failed)
{
    if (!self->spans_all) return TSR_OK;
    if (any_failed) return tsr_agree_in_run(self->ctx, run, NULL);
    self->ctx->unsettled = !self->ctx->machine.all_host; /* A device may yet report a fault in its queued work. */
    return TSR_OK;
}
