/* The key at which each rank's piece starts is found a digit at a time: all ranks count their elements below some trial
 * keys, and add up the counts. Elements that equal such a key are shared out in the order of the ranks, so the pieces
 * come out exactly even for any data. */
#include "dist/ops/sort/partition.h"

#include "dist/comm/collectives.h"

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
struct tsr_piece_start {
    uint64_t key; /* It has the digits so far of the greatest key that has at most `wanted` elements below it. */
    int64_t wanted, below;
};

static int peer_count(const tsr_partition *self)
{
    return self->piece.end_rank - self->piece.first_rank;
}

/* Count a run's elements that come before each of the first `count` keys. After a failure the counts are all 0. */
static void count_before(const tsr_partition *self, tsr_run *run, const tsr_memory *sorted, int which, int count,
                         bool counts_equal, int64_t *counts)
{
    const size_t bytes = (size_t)count * sizeof *counts;
    const tsr_memory buffers[] = {sorted[which], run->buffers[self->keys_buffer], run->buffers[self->counts_buffer]};
    const tsr_bisection bisection = {self->dtype,  self->runs[which].length, count,       self->descending,
                                     counts_equal, .seeks_keys = true,       .sorted = 0, .sought = 1,
                                     .counts = 2};
    if (bisection.length > 0 && run->status == TSR_OK) {
        tsr_run_fail(run, tsr_device_put(run->device, buffers[bisection.sought], self->keys, bytes));
        tsr_step_routine_run(self->bisect, run, &bisection, buffers);
        tsr_run_fail(run, tsr_device_get(run->device, counts, buffers[bisection.counts], bytes));
    }
    if (bisection.length == 0 || run->status != TSR_OK) memset(counts, 0, bytes);
}

/* Set `totals` to the number of elements, on all ranks, below each trial key for the digit at `shift`. */
static void count_trials(const tsr_partition *self, const tsr_context *ctx, tsr_run *run, const tsr_memory *sorted,
                         int shift)
{
    const int count = peer_count(self) * TRIALS, all = self->split.ranks * TRIALS;
    uint64_t *trial = self->keys;
    for (int rank = self->piece.first_rank; rank < self->piece.end_rank; rank++)
        for (uint64_t digit = 1; digit <= TRIALS; digit++) *trial++ = self->cuts[rank].key | digit << shift;
    memset(self->totals, 0, (size_t)all * sizeof *self->totals);
    int64_t *of_row = self->totals + (ptrdiff_t)self->piece.first_rank * TRIALS;
    for (int which = 0; which < self->run_count; which++) {
        count_before(self, run, sorted, which, count, false, self->counts);
        for (int i = 0; i < count; i++) of_row[i] += self->counts[i];
    }
    tsr_run_fail(run, tsr_comm_sum(ctx, self->totals, all));
    tsr_comm_count(ctx, 1);
}

static void choose_digit(struct tsr_piece_start *cut, const int64_t *totals, int shift)
{
    int digit = 0;
    while (digit < TRIALS && totals[digit] <= cut->wanted) digit++;
    cut->key |= (uint64_t)digit << shift;
    if (digit > 0) cut->below = totals[digit - 1];
}

/* Return whether some cut falls among equal elements. All ranks decide that, and when to stop, by the same totals. */
static bool find_keys(const tsr_partition *self, const tsr_context *ctx, tsr_run *run, const tsr_memory *sorted)
{
    const int ranks = self->split.ranks;
    for (int rank = 0; rank < ranks; rank++)
        self->cuts[rank] = (struct tsr_piece_start){.wanted = tsr_row_piece_of(&self->split, rank).lo};
    bool is_open = true;
    for (int shift = 8 * (int)tsr_dtype_size(self->dtype) - DIGIT_BITS; shift >= 0 && is_open; shift -= DIGIT_BITS) {
        count_trials(self, ctx, run, sorted, shift);
        is_open = false;
        for (ptrdiff_t rank = 0; rank < ranks; rank++) {
            choose_digit(&self->cuts[rank], self->totals + rank * TRIALS, shift);
            is_open |= self->cuts[rank].below != self->cuts[rank].wanted;
        }
    }
    return is_open;
}

/* Move the cuts of one run over as many of the elements that equal their keys as they still want. */
static void share_ties(const tsr_partition *self, const tsr_context *ctx, tsr_run *run, const tsr_memory *sorted,
                       int which)
{
    const int ranks = self->split.ranks, first = self->piece.first_rank, end = self->piece.end_rank;
    int64_t *starts = self->runs[which].send_starts, *ties = self->counts, *sums = self->totals;
    const size_t bytes = (size_t)ranks * sizeof *ties;
    memset(ties, 0, bytes);
    count_before(self, run, sorted, which, end - first, true, ties + first);
    for (int rank = first; rank < end; rank++) ties[rank] -= starts[rank];
    tsr_run_fail(run, tsr_comm_sum_before(ctx, memcpy(sums, ties, bytes), ranks));
    for (int rank = first; rank < end; rank++) {
        const int64_t lacking = self->cuts[rank].wanted - self->cuts[rank].below - sums[rank];
        starts[rank] += tsr_min64(tsr_max64(0, lacking), ties[rank]);
    }
    if (which == self->run_count - 1) return;
    tsr_run_fail(run, tsr_comm_sum(ctx, ties, ranks));
    tsr_comm_count(ctx, 1);
    for (int rank = first; rank < end; rank++) self->cuts[rank].below += ties[rank];
}

tsr_status tsr_partition_find(const tsr_partition *partition, const tsr_dynamic_step *step, tsr_run *run,
                              const tsr_memory *sorted)
{
    /* The ranks agree first, since until then they may not even be running the same steps. */
    TSR_TRY(tsr_dynamic_agree(step, run, TSR_OK));
    const int first = partition->piece.first_rank, end = partition->piece.end_rank;
    const bool has_ties = find_keys(partition, step->ctx, run, sorted);
    for (int rank = first; rank < end; rank++) partition->keys[rank - first] = partition->cuts[rank].key;
    for (int which = 0; which < partition->run_count; which++) {
        const tsr_sorted_run *own = &partition->runs[which];
        for (int rank = 0; rank <= partition->split.ranks; rank++)
            own->send_starts[rank] = rank < end ? 0 : own->length;
        count_before(partition, run, sorted, which, end - first, false, own->send_starts + first);
        if (has_ties) share_ties(partition, step->ctx, run, sorted, which);
        tsr_run_fail(run, tsr_alltoall_starts(step, own->send_starts, own->receive_starts));
    }
    return tsr_dynamic_agree(step, run, TSR_OK);
}

void tsr_partition_plan(tsr_planner *planner, tsr_partition *partition, size_t unit)
{
    partition->piece = tsr_row_piece_of(&partition->split, planner->rank);
    const int64_t peers = peer_count(partition), length = partition->piece.hi - partition->piece.lo;
    const tsr_bisection largest = {partition->dtype, length, peers * TRIALS, .seeks_keys = true};
    partition->bisect = tsr_step_routine(planner->keep, TSR_ROUTINE_BISECT, &largest, sizeof largest, 0, NULL);
    const size_t trial_bytes = (size_t)largest.count * sizeof(int64_t);
    partition->keys_buffer = tsr_planner_buffer(planner, TSR_SPACE_WORK, trial_bytes);
    partition->counts_buffer = tsr_planner_buffer(planner, TSR_SPACE_WORK, trial_bytes);
    tsr_planner_use(planner, partition->keys_buffer);
    tsr_planner_use(planner, partition->counts_buffer);

    const int64_t ranks = planner->ctx ? partition->split.ranks : 0; /* A model runs no step. */
    partition->cuts = TSR_NEW(planner->keep, struct tsr_piece_start, ranks);
    partition->keys = TSR_NEW(planner->keep, uint64_t, ranks * TRIALS);
    partition->counts = TSR_NEW(planner->keep, int64_t, ranks * TRIALS);
    partition->totals = TSR_NEW(planner->keep, int64_t, ranks * TRIALS);
    for (int which = 0; which < partition->run_count; which++) {
        partition->runs[which].send_starts = TSR_NEW(planner->keep, int64_t, ranks + 1);
        partition->runs[which].receive_starts = TSR_NEW(planner->keep, int64_t, ranks + 1);
    }
    const int digits = 8 * (int)tsr_dtype_size(partition->dtype) / DIGIT_BITS;
    const int other_collectives = 1 + 3 * partition->run_count;
    tsr_planner_estimate(planner, (uint64_t)(length - length / peers) * unit, digits + other_collectives);
}
