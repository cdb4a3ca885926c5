/* Planning the allreduces that end folds. Each is put off until its result is needed, so that several share a step. */
#include "dist/comm/allreduce.h"
#include "dist/planner/fold_parts.h"
#include "dist/planner/phases.h"

enum { SMALL_BYTES = 2048, MOST_PARTIALS = 64 };
/* Finding this many ranks' teams takes about as long as planning an exchange with one peer. */
enum { LOOKUPS_PER_PEER = 32 };

struct tsr_partial {
    int value;
    tsr_op op;
};

/* Whether the largest block is small. All ranks must answer alike. */
static bool is_small(const tsr_planner *planner, int value)
{
    const tsr_layout *layout = planner->placed.at[value].layout;
    const size_t size = tsr_dtype_size(planner->script.values.at[value].dtype);
    return tsr_shape_count(&layout->largest) <= SMALL_BYTES / (int64_t)size;
}

static void add_segment(tsr_planner *planner, tsr_allreduce *self, const struct tsr_partial *partial)
{
    const tsr_segment segment = {
        tsr_planner_buffer_of(planner, partial->value), partial->op, planner->script.values.at[partial->value].dtype,
        tsr_layout_count(planner->placed.at[partial->value].layout, planner->rank), self->is_record ? self->unit : 0};
    if (self->is_record) self->unit += tsr_record_slots(segment.dtype, segment.count) * sizeof(tsr_element);
    (void)TSR_PUSH(planner->keep, self->segments, segment);
}

/* How many ranks on this rank's node hold its block, itself included. */
static int count_team_on_node(tsr_planner *planner, const tsr_layout *layout, const tsr_replica *team)
{
    const tsr_nodes *nodes = planner->machine->nodes;
    const int node = nodes->node_of[planner->rank], first = nodes->first_place[node],
              end = nodes->first_place[node + 1];
    if (team->count == layout->ranks) return end - first;
    int count = 0;
    for (int place = first; place < end; place++)
        count += tsr_layout_replica(layout, nodes->rank_at[place]).first == team->first;
    planner->ranks_seen += (size_t)(end - first) / LOOKUPS_PER_PEER;
    return count;
}

void tsr_planner_count_collective(tsr_planner *planner, const tsr_layout *layout, uint64_t bytes)
{
    const tsr_replica team = tsr_layout_replica(layout, planner->rank);
    if (team.count == 1 || bytes == 0) return;
    tsr_planner_count_bytes(planner, bytes, bytes);
    if (!planner->machine->nodes) return;
    const int elsewhere = team.count - count_team_on_node(planner, layout, &team);
    planner->figures.bytes_between_nodes += (uint64_t)((double)bytes * elsewhere / (team.count - 1));
}

static void add_allreduce(tsr_planner *planner, tsr_allreduce *self, const tsr_layout *layout)
{
    size_t bytes = 0;
    for (int i = 0; i < self->segments.count; i++) {
        bytes += tsr_segment_bytes(&self->segments.at[i]);
        tsr_planner_use(planner, self->segments.at[i].buffer);
    }
    self->staging =
        tsr_planner_buffer(planner, TSR_SPACE_STAGING,
                           self->is_record ? self->unit : (size_t)tsr_min64((int64_t)bytes, TSR_ALLREDUCE_CHUNK_BYTES));
    tsr_planner_use(planner, self->staging);
    tsr_planner_note(planner, "allreduce of %d result%s among %d ranks", self->segments.count,
                     self->segments.count == 1 ? "" : "s", layout->copies);
    tsr_step *step = tsr_step_allreduce(planner->keep, planner->ctx, layout, planner->rank, self);
    step->bytes = bytes;
    tsr_planner_add(planner, step);
    planner->figures.collectives +=
        self->is_record ? 1 : (bytes + TSR_ALLREDUCE_CHUNK_BYTES - 1) / TSR_ALLREDUCE_CHUNK_BYTES;
    /* Reducing and then spreading an array in pieces brings each rank twice what it does not own of it. */
    const uint64_t sharing = (uint64_t)tsr_layout_replica(layout, planner->rank).count;
    const uint64_t moved = self->is_record ? bytes : 2 * (bytes - bytes / sharing);
    tsr_planner_count_collective(planner, layout, moved);
}

static const int64_t *list_starts(tsr_planner *planner, const tsr_layout *layout, const tsr_layout *parts, int count)
{
    int64_t *starts = TSR_NEW(planner->keep, int64_t, count + 1);
    for (int i = 0; i < count; i++)
        starts[i + 1] = starts[i] + tsr_layout_count(parts, tsr_layout_replica_at(layout, planner->rank, i));
    return starts;
}

static void add_reduce_scatter(tsr_planner *planner, tsr_allreduce *self, const tsr_layout *layout,
                               const tsr_layout *parts)
{
    const tsr_segment *block = self->segments.at;
    const size_t bytes = tsr_segment_bytes(block);
    const int team = tsr_layout_replica(layout, planner->rank).count;
    const int64_t chunk = tsr_part_chunk(self->unit, team);
    const int64_t sent = tsr_min64(block->count, chunk * team), received = tsr_min64(block->count, chunk);
    self->staging = tsr_planner_buffer(planner, TSR_SPACE_STAGING, (size_t)(sent + received) * self->unit);
    tsr_planner_use(planner, block->buffer);
    tsr_planner_use(planner, self->staging);
    tsr_planner_note(planner, "reduce-scatter among %d ranks", layout->copies);
    /* A model runs no step, and would take long to list a large team for each rank. */
    self->part_count = planner->ctx && block->count > 0 ? team : 0;
    self->starts = list_starts(planner, layout, parts, self->part_count);
    tsr_step *step = tsr_step_allreduce(planner->keep, planner->ctx, layout, planner->rank, self);
    step->bytes = bytes;
    tsr_planner_add(planner, step);
    if (block->count > 0)
        planner->figures.collectives += (uint64_t)((tsr_shape_count(&parts->largest) - 1) / chunk + 1);
    const uint64_t moved = bytes - (size_t)tsr_layout_count(parts, planner->rank) * self->unit;
    tsr_planner_count_collective(planner, layout, moved);
}

void tsr_lower_finish_allreduces(tsr_planner *planner)
{
    struct {
        tsr_allreduce allreduce;
        const tsr_layout *layout, *parts;
        tsr_hash key;
    } steps[MOST_PARTIALS];
    int count = 0;
    for (int i = 0; i < planner->partials.count; i++) {
        const struct tsr_partial *partial = &planner->partials.at[i];
        const tsr_layout *layout = planner->placed.at[partial->value].layout;
        const tsr_hash key = tsr_layout_is_replicated(layout) ? (tsr_hash){0} : tsr_layout_hash_replicas(layout);
        const bool is_record = is_small(planner, partial->value);
        int at = 0;
        while (at < count && !(is_record && steps[at].allreduce.is_record && tsr_hash_equal(steps[at].key, key))) at++;
        if (at == count) {
            const size_t size = tsr_dtype_size(planner->script.values.at[partial->value].dtype);
            steps[count].allreduce =
                (tsr_allreduce){.is_record = is_record, .unit = is_record ? sizeof(tsr_element) : size};
            steps[count].layout = layout;
            steps[count].parts = tsr_parts_read(planner, partial->value);
            steps[count++].key = key;
        }
        add_segment(planner, &steps[at].allreduce, partial);
    }
    for (int i = 0; i < count; i++)
        if (steps[i].parts)
            add_reduce_scatter(planner, &steps[i].allreduce, steps[i].layout, steps[i].parts);
        else
            add_allreduce(planner, &steps[i].allreduce, steps[i].layout);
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
