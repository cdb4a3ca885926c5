/* The key at which each rank's piece starts is found a digit at a time: all ranks count their elements below some trial
 * keys, and add up the counts. Elements that equal such a key are shared out in the order of the ranks, so the pieces
 * come out exactly even for any data. */
#include "dist/ops/sort/deal.h"

#include "dist/comm/collectives.h"
#include "dist/comm/dynamic.h"
#include "src/device/ordering.h"
#include "src/graph/compose/sort.h"

/* A trial is made for each value of a digit but 0. */
enum { DIGIT_BITS = 4, TRIALS = (1 << DIGIT_BITS) - 1 };

tsr_row_piece tsr_row_piece_of(const tsr_split_rows *split, int rank)
{
    tsr_row_piece piece = {.row = ((rank + 1) * split->rows - 1) / split->ranks};
    piece.first_rank = (int)(piece.row * split->ranks / split->rows);
    piece.end_rank = (int)((piece.row + 1) * split->ranks / split->rows);
    tsr_split_range(split->length, piece.end_rank - piece.first_rank, rank - piece.first_rank, &piece.lo, &piece.hi);
    return piece;
}

/* The search for the start of one rank's piece, which `wanted` elements of its row must precede. */
struct cut {
    uint64_t key; /* It has the digits so far of the greatest key that has at most `wanted` elements below it. */
    int64_t wanted, below;
    int64_t own_below, own_through; /* This rank has so many below the key, and below those with a greater digit. */
};

struct deal {
    tsr_dynamic_step base;
    tsr_split_rows split;
    tsr_row_piece piece;
    tsr_bisection bisection;
    tsr_step *bisect; /* It is NULL if this rank has no elements. */
    tsr_sort_buffers from, to;
    struct cut *cuts;             /* Each rank has one. */
    int64_t *own_counts, *totals; /* Each rank has TRIALS of them. */
    int64_t *send_starts, *receive_starts;
};

static tsr_status count_own(const struct deal *self, tsr_run *run, int shift)
{
    const size_t bytes = (size_t)self->bisection.count * sizeof(int64_t);
    int64_t *counts = self->own_counts + (ptrdiff_t)self->piece.first_rank * TRIALS;
    uint64_t *trial = (uint64_t *)counts;
    for (int rank = self->piece.first_rank; rank < self->piece.end_rank; rank++)
        for (uint64_t digit = 1; digit <= TRIALS; digit++) *trial++ = self->cuts[rank].key | digit << shift;
    TSR_TRY(tsr_device_put(run->device, run->buffers[self->bisection.sought], counts, bytes));
    TSR_TRY(self->bisect->kind->run(self->bisect, run));
    return tsr_device_get(run->device, counts, run->buffers[self->bisection.counts], bytes);
}

static void choose_digit(struct cut *cut, const int64_t *own_counts, const int64_t *totals, int shift)
{
    int digit = 0;
    while (digit < TRIALS && totals[digit] <= cut->wanted) digit++;
    cut->key |= (uint64_t)digit << shift;
    if (digit < TRIALS) cut->own_through = own_counts[digit];
    if (digit == 0) return;
    cut->own_below = own_counts[digit - 1];
    cut->below = totals[digit - 1];
}

/* Return whether some cut falls among equal elements. All ranks decide that, and when to stop, by the same totals. */
static bool find_keys(const struct deal *self, tsr_run *run)
{
    const int ranks = self->split.ranks, count = ranks * TRIALS;
    for (int rank = 0; rank < ranks; rank++)
        self->cuts[rank] =
            (struct cut){.wanted = tsr_row_piece_of(&self->split, rank).lo, .own_through = self->bisection.length};
    bool is_open = true;
    for (int shift = 8 * (int)tsr_dtype_size(self->bisection.dtype) - DIGIT_BITS; shift >= 0 && is_open;
         shift -= DIGIT_BITS) {
        if (self->bisect && run->status == TSR_OK) tsr_run_fail(run, count_own(self, run, shift));
        memcpy(self->totals, self->own_counts, (size_t)count * sizeof *self->totals);
        tsr_run_fail(run, tsr_comm_sum(self->base.ctx, self->totals, count));
        tsr_comm_count(self->base.ctx, 1);
        is_open = false;
        for (ptrdiff_t rank = 0; rank < ranks; rank++) {
            choose_digit(&self->cuts[rank], self->own_counts + rank * TRIALS, self->totals + rank * TRIALS, shift);
            is_open |= self->cuts[rank].below != self->cuts[rank].wanted;
        }
    }
    return is_open;
}

static bool shares_row(const struct deal *self, int rank)
{
    return rank >= self->piece.first_rank && rank < self->piece.end_rank;
}

static void find_send_starts(const struct deal *self, tsr_run *run)
{
    const int ranks = self->split.ranks;
    const bool has_ties = find_keys(self, run);
    int64_t *ties_before = self->totals;
    for (int rank = 0; rank < ranks; rank++)
        ties_before[rank] =
            has_ties && shares_row(self, rank) ? self->cuts[rank].own_through - self->cuts[rank].own_below : 0;
    if (has_ties) tsr_run_fail(run, tsr_comm_sum_before(self->base.ctx, ties_before, ranks));
    for (int rank = 0; rank <= ranks; rank++) {
        self->send_starts[rank] = rank < self->piece.end_rank ? 0 : self->bisection.length;
        if (!shares_row(self, rank)) continue;
        const struct cut *cut = &self->cuts[rank];
        const int64_t ties_wanted = tsr_max64(0, cut->wanted - cut->below - ties_before[rank]);
        self->send_starts[rank] = tsr_min64(cut->own_below + ties_wanted, cut->own_through);
    }
}

static void exchange(const struct deal *self, tsr_run *run, int from, int to, size_t unit)
{
    tsr_alltoall(&self->base, run, (tsr_parts){run->buffers[from], .starts = self->send_starts},
                 (tsr_parts){run->buffers[to], .starts = self->receive_starts}, unit);
}

static tsr_status run_deal(tsr_step *step, tsr_run *run)
{
    const struct deal *self = (struct deal *)step;
    /* The ranks agree first, since until then they may not even be running the same steps. */
    TSR_TRY(tsr_dynamic_agree(&self->base, run, TSR_OK));
    find_send_starts(self, run);
    tsr_run_fail(run, tsr_alltoall_starts(&self->base, self->send_starts, self->receive_starts));
    TSR_TRY(tsr_dynamic_agree(&self->base, run, TSR_OK));
    exchange(self, run, self->from.elements, self->to.elements, tsr_dtype_size(self->bisection.dtype));
    if (self->from.positions >= 0) exchange(self, run, self->from.positions, self->to.positions, sizeof(int64_t));
    return TSR_OK;
}

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    tsr_step *bisect = ((struct deal *)step)->bisect;
    return bisect ? bisect->kind->prepare(bisect, device) : TSR_OK;
}

static void release(tsr_step *step, tsr_device *device)
{
    tsr_steps_release(((struct deal *)step)->bisect, device);
}

void tsr_deal_sorted(tsr_planner *planner, const tsr_statement *statement, const tsr_split_rows *split,
                     tsr_sort_buffers from, tsr_sort_buffers to)
{
    static const tsr_step_kind kind = {.prepare = prepare,
                                       .run = run_deal,
                                       .release = release,
                                       .communicates = true,
                                       .activity = TSR_ACTIVITY_COLLECTIVE};
    const tsr_dtype dtype = statement->terms.at[0]->dtype;
    const tsr_row_piece piece = tsr_row_piece_of(split, planner->rank);
    const int64_t length = piece.hi - piece.lo, peers = piece.end_rank - piece.first_rank;
    const size_t trial_bytes = (size_t)peers * TRIALS * sizeof(int64_t);
    const int64_t table_rows = planner->ctx ? split->ranks : 0; /* A model runs no step. */
    struct deal *self = TSR_NEW(planner->keep, struct deal, 1);
    *self = (struct deal){.split = *split,
                          .piece = piece,
                          .bisection = {dtype, length, peers * TRIALS,
                                        ((const tsr_sorting *)statement->node->parameters)->descending,
                                        .seeks_keys = true, .sorted = from.elements,
                                        .sought = tsr_planner_buffer(planner, TSR_SPACE_WORK, trial_bytes),
                                        .counts = tsr_planner_buffer(planner, TSR_SPACE_WORK, trial_bytes)},
                          .from = from,
                          .to = to,
                          .cuts = TSR_NEW(planner->keep, struct cut, table_rows),
                          .own_counts = TSR_NEW(planner->keep, int64_t, table_rows * TRIALS),
                          .totals = TSR_NEW(planner->keep, int64_t, table_rows * TRIALS),
                          .send_starts = TSR_NEW(planner->keep, int64_t, table_rows + 1),
                          .receive_starts = TSR_NEW(planner->keep, int64_t, table_rows + 1)};
    if (length > 0)
        self->bisect =
            tsr_step_routine(planner->keep, TSR_ROUTINE_BISECT, &self->bisection, sizeof self->bisection, 0, NULL);
    const int buffers[] = {from.elements, from.positions,         to.elements,
                           to.positions,  self->bisection.sought, self->bisection.counts};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) tsr_planner_use(planner, buffers[i]);
    tsr_planner_add_dynamic(planner, statement, &self->base, &kind, true);

    const size_t unit = tsr_dtype_size(dtype) + (from.positions < 0 ? 0 : sizeof(int64_t));
    const int digits = 8 * (int)tsr_dtype_size(dtype) / DIGIT_BITS, other_collectives = 4;
    tsr_planner_estimate(planner, (uint64_t)(length - length / peers) * unit, digits + other_collectives);
}
