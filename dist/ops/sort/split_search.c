/* A search in which both operands are too large for one rank. Each rank sorts its own sought elements. Both operands
 * are then dealt out as if they were being merged, so no rank gets more than its share of the two, wherever the sought
 * elements lie. Each rank searches in what it has received, and sends the counts back. */
#include "dist/comm/collectives.h"
#include "dist/ops/sort/steps.h"

struct split_search {
    tsr_dynamic_step base;
    tsr_bisection own; /* Until they are dealt, the sought elements lie sorted in the buffer of the counts. */
    int permutation, spare;
    tsr_partition partition;
    tsr_step *bisect, *copy;
    tsr_move unsort;
};

/* The number of an operand among the partition's runs, which decides the order of ties. */
static int run_of_sorted(const tsr_bisection *own)
{
    return own->counts_equal ? 0 : 1;
}

/* The spare buffer has this for each element of the rank's share. Counts replace sought elements of their own size. */
static size_t bytes_for_sought(tsr_dtype dtype)
{
    const size_t size = tsr_dtype_size(dtype);
    return size == sizeof(int64_t) ? size : sizeof(int64_t) + size;
}

static void deal(const struct split_search *self, tsr_run *run, const tsr_sorted_run *dealt, tsr_memory from,
                 tsr_memory to)
{
    tsr_alltoall(&self->base, run, (tsr_parts){from, .starts = dealt->send_starts},
                 (tsr_parts){to, .starts = dealt->receive_starts}, tsr_dtype_size(self->own.dtype));
}

/* How many sorted elements went to lower ranks. It uses up the starts of what was sent. */
static int64_t count_dealt_before(const tsr_context *ctx, tsr_run *run, const tsr_sorted_run *sorted)
{
    tsr_run_fail(run, tsr_comm_sum(ctx, sorted->send_starts, ctx->machine.ranks));
    tsr_comm_count(ctx, 1);
    return sorted->send_starts[ctx->rank];
}

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const struct split_search *self = (struct split_search *)step;
    const tsr_bisection *own = &self->own;
    const int which = run_of_sorted(own), ranks = self->partition.split.ranks;
    const tsr_sorted_run *sorted = &self->partition.runs[which], *sought = &self->partition.runs[1 - which];
    const tsr_memory result = run->buffers[own->counts], spare = run->buffers[self->spare];
    tsr_memory operands[TSR_MOST_PARTITIONED] = {result, result};
    operands[which] = run->buffers[own->sorted];
    TSR_TRY(tsr_partition_find(&self->partition, &self->base, run, operands));

    /* The spare buffer has the counts, then the sought elements, and then the sorted ones. */
    tsr_bisection received = {own->dtype,
                              sorted->receive_starts[ranks],
                              sought->receive_starts[ranks],
                              .counts_equal = own->counts_equal,
                              .sorted = 0,
                              .sought = 1,
                              .counts = 2};
    const size_t sought_end = (size_t)received.count * bytes_for_sought(own->dtype);
    const size_t sought_start = sought_end - (size_t)received.count * tsr_dtype_size(own->dtype);
    const tsr_memory buffers[] = {tsr_memory_after(spare, sought_end), tsr_memory_after(spare, sought_start), spare};
    deal(self, run, sorted, operands[which], buffers[received.sorted]);
    deal(self, run, sought, result, buffers[received.sought]);
    received.first = count_dealt_before(self->base.ctx, run, sorted);
    if (received.count > 0) tsr_step_routine_run(self->bisect, run, &received, buffers);

    tsr_alltoall(&self->base, run, (tsr_parts){spare, .starts = sought->receive_starts},
                 (tsr_parts){result, .starts = sought->send_starts}, sizeof(int64_t));
    tsr_move_run(&self->unsort, run, (tsr_memory[TSR_INDEXING_BUFFERS]){run->buffers[self->permutation], spare, result},
                 NULL);
    const tsr_merging copy = {TSR_INT64, own->count, .middle = own->count};
    if (own->count > 0) tsr_step_routine_run(self->copy, run, &copy, (tsr_memory[]){spare, {0}, result});
    return TSR_OK;
}

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    struct split_search *self = (struct split_search *)step;
    tsr_step *const routines[] = {self->partition.bisect, self->bisect, self->copy};
    for (size_t i = 0; i < sizeof routines / sizeof(tsr_step *); i++)
        TSR_TRY(routines[i]->kind->prepare(routines[i], device));
    return tsr_move_prepare(&self->unsort, device);
}

static void release(tsr_step *step, tsr_device *device)
{
    struct split_search *self = (struct split_search *)step;
    tsr_steps_release(self->partition.bisect, device);
    tsr_steps_release(self->bisect, device);
    tsr_steps_release(self->copy, device);
    tsr_move_release(&self->unsort, device);
}

void tsr_lower_split_search(tsr_planner *planner, const tsr_statement *statement, const tsr_bisection *own,
                            int64_t total)
{
    static const tsr_step_kind kind = {.prepare = prepare,
                                       .run = run_step,
                                       .release = release,
                                       .communicates = true,
                                       .activity = TSR_ACTIVITY_COLLECTIVE};
    const int ranks = planner->machine->ranks;
    const tsr_bisection largest = {own->dtype, .count = (total + ranks - 1) / ranks};
    const tsr_merging copy = {TSR_INT64, .count = own->count};
    tsr_sort_rows sort = {own->dtype, 1, own->count, .elements = own->sought, .sorted = own->counts, .carried = -1};
    const size_t received_bytes = (size_t)largest.count * bytes_for_sought(own->dtype);
    const size_t sort_bytes = tsr_sort_spare_bytes(&sort);
    sort.positions = tsr_planner_buffer(planner, TSR_SPACE_WORK, (size_t)own->count * sizeof(int64_t));
    sort.spare = tsr_planner_buffer(planner, TSR_SPACE_WORK, received_bytes > sort_bytes ? received_bytes : sort_bytes);
    tsr_lower_local_sort(planner, sort);

    struct split_search *self = TSR_NEW(planner->keep, struct split_search, 1);
    *self = (struct split_search){
        .own = *own,
        .permutation = sort.positions,
        .spare = sort.spare,
        .partition = {{ranks, 1, total}, own->dtype, .run_count = 2},
        .bisect = tsr_step_routine(planner->keep, TSR_ROUTINE_BISECT, &largest, sizeof largest, 0, NULL),
        .copy = tsr_step_routine(planner->keep, TSR_ROUTINE_MERGE, &copy, sizeof copy, 0, NULL),
        .unsort = tsr_move_by_permutation(TSR_ROUTINE_SCATTER, TSR_INT64, own->count, 0)};
    self->partition.runs[run_of_sorted(own)].length = own->length;
    self->partition.runs[1 - run_of_sorted(own)].length = own->count;
    tsr_planner_note(planner, "deal both operands evenly to the ranks, search there, and return the counts");
    tsr_partition_plan(planner, &self->partition, tsr_dtype_size(own->dtype));
    tsr_planner_estimate(planner, (uint64_t)(own->count - own->count / ranks) * sizeof(int64_t), 1);
    const int buffers[] = {own->sorted, own->counts, self->permutation, self->spare};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) tsr_planner_use(planner, buffers[i]);
    tsr_planner_add_dynamic(planner, statement, &self->base, &kind, true);
    planner->figures.kernels++;
}
