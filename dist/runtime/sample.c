#include "dist/runtime/sample.h"

#include "dist/planner/phases.h"

/* A unit of effort is a cell, a step or a peer, and takes a microsecond or two. */
enum { MOST_EFFORT = 1 << 20, NEVER_SAMPLED = 1024, MOST_PIECES = 64 };

typedef struct sample {
    tsr_planner *planner;
    tsr_arena *trial;
    bool reuse;
    tsr_schedule *schedule;
    tsr_planner analysed;
    tsr_arena mark;
    bool *is_lowered;
    int count;
    size_t effort;
    tsr_figures most;
} sample;

static void raise_to(uint64_t *most, uint64_t figure)
{
    if (figure > *most) *most = figure;
}

/* The text is rank 0's, and the bytes are the most that any rank moves. */
static void merge_notes(tsr_schedule *schedule, const tsr_planner *planner)
{
    for (int i = 0; i < planner->notes.count; i++) {
        const tsr_note *note = &planner->notes.at[i];
        if (planner->rank == 0) {
            const tsr_note copy = {.text = tsr_arena_format(&schedule->arena, "%s", note->text)};
            (void)TSR_PUSH(&schedule->arena, schedule->notes, copy);
        }
        if (i >= schedule->notes.count) return;
        raise_to(&schedule->notes.at[i].bytes_received, note->bytes_received);
        raise_to(&schedule->notes.at[i].bytes_sent, note->bytes_sent);
    }
}

static void lower_rank(sample *self, int rank)
{
    if (self->is_lowered[rank]) return;
    self->is_lowered[rank] = true;
    self->count++;
    tsr_planner *planner = self->planner;
    tsr_planner_release_layouts(planner, self->analysed.layouts.count);
    tsr_arena_rewind(planner->script.arena, &self->mark);
    tsr_arena_reset(self->trial);
    *planner = self->analysed;
    for (int value = 0; value < planner->placed.count; value++) planner->placed.at[value].buffer = 0;
    planner->keep = self->trial;
    planner->rank = rank;
    planner->writes_notes = rank == 0;
    planner->ranks_seen = 0;
    tsr_lower_statements(planner);
    tsr_assign_offsets(planner, self->reuse);
    merge_notes(self->schedule, planner);
    self->effort +=
        planner->cell_count + (size_t)(planner->step_count + planner->script.statements.count) + planner->ranks_seen;

    const tsr_figures *figures = &planner->figures;
    self->schedule->figures[rank] = *figures;
    raise_to(&self->most.bytes_received, figures->bytes_received);
    raise_to(&self->most.bytes_sent, figures->bytes_sent);
    raise_to(&self->most.kernels, figures->kernels);
    raise_to(&self->most.collectives, figures->collectives);
    raise_to(&self->most.work_bytes, figures->work_bytes);
    raise_to(&self->most.staging_bytes, figures->staging_bytes);
    raise_to(&self->most.leased_bytes, figures->leased_bytes);
}

/* Lower the first rank with the largest of some amounts. */
static void lower_largest(sample *self, const double *amounts)
{
    int largest = 0;
    for (int rank = 1; rank < self->analysed.machine->ranks; rank++)
        if (amounts[rank] > amounts[largest]) largest = rank;
    lower_rank(self, largest);
}

/* How many of a piece's positions a rank computes in a kernel, but does not hold. */
static int64_t count_missing(const tsr_layout *where, const tsr_layout *stored, const tsr_piece *piece, int rank)
{
    tsr_box box;
    if (!tsr_layout_box(where, rank, &box) || !tsr_box_intersect(&box, &piece->box)) return 0;
    const int64_t needed = tsr_box_count(&box);
    return needed - (tsr_layout_preimage(stored, &piece->view, rank, &box) ? tsr_box_count(&box) : 0);
}

/* Each has an entry for each rank. */
typedef struct tallies {
    double *latest, *held, *missing;
} tallies;

static void lower_extremes(sample *self, const tallies *tally)
{
    const tsr_planner *analysed = &self->analysed;
    const int ranks = analysed->machine->ranks;
    for (int i = 0; i < analysed->layouts.count; i++) {
        for (int rank = 0; rank < ranks; rank++)
            tally->held[rank] += tally->latest[rank] = (double)tsr_layout_count(analysed->layouts.at[i], rank);
        lower_largest(self, tally->latest);
    }
    for (int i = 0, pieces = 0; i < analysed->script.statements.count; i++) {
        const tsr_statement *statement = analysed->script.statements.at[i];
        TSR_EACH_PIECE (piece, statement) {
            const tsr_layout *stored = analysed->placed.at[piece->value].layout;
            if (!tsr_statement_is_kernel(statement) || tsr_layout_is_replicated(stored) || pieces++ >= MOST_PIECES)
                continue;
            for (int rank = 0; rank < ranks; rank++) {
                tsr_box read = piece->box;
                const bool holds_some = tsr_layout_preimage(stored, &piece->view, rank, &read);
                tally->latest[rank] = holds_some ? (double)tsr_box_count(&read) : 0;
                tally->missing[rank] += (double)count_missing(statement->placement, stored, piece, rank);
            }
            lower_largest(self, tally->latest);
        }
    }
    lower_largest(self, tally->held);
    lower_largest(self, tally->missing);
}

/* Steps of about the golden ratio reach every node once, and any first few are spread evenly. */
static void lower_nodes(sample *self)
{
    const tsr_machine *machine = self->analysed.machine;
    const tsr_nodes *nodes = machine->nodes;
    const int count = nodes ? nodes->count : machine->ranks;
    int64_t step = (int64_t)(count * 0.6180339887) + 1;
    while (tsr_common_divisor(step, count) != 1) step++;
    for (int i = 1; i <= count && (i == 1 || machine->ranks <= NEVER_SAMPLED || self->effort < MOST_EFFORT); i++) {
        const int node = (int)(i * step % count);
        if (!nodes)
            lower_rank(self, node);
        else
            for (int place = nodes->first_place[node]; place < nodes->first_place[node + 1]; place++)
                lower_rank(self, nodes->rank_at[place]);
    }
}

void tsr_lower_model(tsr_planner *planner, tsr_arena *trial, bool reuse, tsr_schedule *schedule)
{
    tsr_arena *scratch = planner->script.arena;
    const int ranks = planner->machine->ranks;
    sample self = {planner, trial, reuse, schedule, *planner, .is_lowered = TSR_NEW(scratch, bool, ranks)};
    const tallies tally = {TSR_NEW(scratch, double, ranks), TSR_NEW(scratch, double, ranks),
                           TSR_NEW(scratch, double, ranks)};
    schedule->figures = TSR_NEW(&schedule->arena, tsr_figures, ranks);
    self.mark = *scratch;
    lower_rank(&self, 0);
    lower_nodes(&self);
    if (self.count == ranks) return;
    lower_extremes(&self, &tally);
    schedule->sampled_ranks = self.count;
    for (int rank = 0; rank < ranks; rank++)
        if (!self.is_lowered[rank]) schedule->figures[rank] = self.most;
}
