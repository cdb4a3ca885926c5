/* A sort of rows that span ranks. Each rank sorts its piece, and the ranks deal their pieces out. Each then has one
 * sorted run from each rank of its row, and merges neighbours until one run is left.
 *
 * The elements, and their positions if there are any, take turns in the result and the spare memory. Each exchange or
 * merge moves one array to the place that is vacant. So the spare memory is one piece, or two with positions. */
#include "dist/ops/sort/steps.h"
#include "dist/planner/library.h"

struct split_sort {
    tsr_dynamic_step base;
    tsr_sort_rows sort;
    tsr_partition partition;
    int rounds; /* Each round of merges halves the number of runs. */
    tsr_step *merge;
    tsr_move take_elements, take_carried;
};

struct places {
    tsr_memory elements, positions, vacant;
};

void tsr_lower_local_sort(tsr_planner *planner, tsr_sort_rows sort)
{
    if (sort.length == 0) return;
    if (sort.spare < 0) sort.spare = tsr_planner_buffer(planner, TSR_SPACE_WORK, tsr_sort_spare_bytes(&sort));
    const tsr_buffer_use uses[] = {{sort.elements, .reads = true},
                                   {sort.carried, .reads = true},
                                   {sort.sorted, .writes = true},
                                   {sort.positions, .writes = true},
                                   {.buffer = sort.spare}};
    tsr_planner_routine(planner, TSR_ROUTINE_SORT, &sort, sizeof sort, sizeof uses / sizeof *uses, uses);
}

/* Note that an array has been written to the vacant place. */
static void moved(struct places *at, tsr_memory *array)
{
    const tsr_memory left = *array;
    *array = at->vacant;
    at->vacant = left;
}

/* Without positions, the piece is sorted into the buffer from which the moves that follow end in the result. */
static bool starts_in_result(const struct split_sort *self)
{
    return self->rounds % 2 == 1;
}

/* With positions, the local sort has given only the permutation that sorts the piece. */
static struct places find_sorted_piece(const struct split_sort *self, tsr_run *run)
{
    const tsr_sort_rows *sort = &self->sort;
    const tsr_memory *buffers = run->buffers, spare = buffers[sort->spare];
    if (sort->positions < 0)
        return starts_in_result(self) ? (struct places){buffers[sort->sorted], .vacant = spare}
                                      : (struct places){spare, .vacant = buffers[sort->sorted]};
    struct places at = {spare, buffers[sort->positions],
                        tsr_memory_after(spare, (size_t)sort->length * sizeof(int64_t))};
    const tsr_memory of_elements[TSR_INDEXING_BUFFERS] = {at.positions, buffers[sort->elements], at.elements};
    tsr_move_run(&self->take_elements, run, of_elements, NULL);
    if (sort->carried < 0) return at;
    const tsr_memory of_carried[TSR_INDEXING_BUFFERS] = {at.positions, buffers[sort->carried], at.vacant};
    tsr_move_run(&self->take_carried, run, of_carried, NULL);
    moved(&at, &at.positions);
    return at;
}

static void exchange(const struct split_sort *self, tsr_run *run, struct places *at, tsr_memory *array, size_t unit)
{
    const tsr_sorted_run *own = self->partition.runs;
    tsr_alltoall(&self->base, run, (tsr_parts){*array, .starts = own->send_starts},
                 (tsr_parts){at->vacant, .starts = own->receive_starts}, unit);
    moved(at, array);
}

/* Write the elements or the positions to the vacant place, with each two runs of `width` ranks as one. */
static void merge_pairs(const struct split_sort *self, tsr_run *run, const struct places *at, int width, bool carries)
{
    const int64_t *starts = self->partition.runs->receive_starts;
    const int end_rank = self->partition.piece.end_rank;
    const size_t size = tsr_dtype_size(self->sort.dtype);
    for (int rank = self->partition.piece.first_rank; rank < end_rank; rank += 2 * width) {
        const int64_t start = starts[rank], middle = starts[tsr_min64(rank + width, end_rank)];
        const int64_t end = starts[tsr_min64(rank + 2 * width, end_rank)];
        const size_t offset = (size_t)start * size, positions_offset = (size_t)start * sizeof(int64_t);
        const tsr_memory buffers[] = {tsr_memory_after(at->elements, offset),
                                      tsr_memory_after(at->positions, positions_offset),
                                      tsr_memory_after(at->vacant, carries ? positions_offset : offset)};
        const tsr_merging merging = {self->sort.dtype, end - start, middle - start, self->sort.descending, carries};
        if (merging.count > 0) tsr_step_routine_run(self->merge, run, &merging, buffers);
    }
}

static void merge_all(const struct split_sort *self, tsr_run *run, struct places *at)
{
    const tsr_sort_rows *sort = &self->sort;
    for (int round = 0; round < self->rounds; round++) {
        if (sort->positions >= 0) {
            merge_pairs(self, run, at, 1 << round, true);
            moved(at, &at->positions);
        }
        if (round == self->rounds - 1) {
            if (sort->sorted < 0) return;
            at->vacant = run->buffers[sort->sorted];
        }
        merge_pairs(self, run, at, 1 << round, false);
        moved(at, &at->elements);
    }
}

static void bring_positions_home(const struct split_sort *self, tsr_run *run, const struct places *at)
{
    const tsr_sort_rows *sort = &self->sort;
    const tsr_memory home = run->buffers[sort->positions];
    if (sort->length == 0 || (at->positions.base == home.base && at->positions.offset == home.offset)) return;
    const tsr_merging copy = {sort->dtype, sort->length, sort->length, .carries = true};
    /* The elements of a single run decide nothing, so any will do. */
    tsr_step_routine_run(self->merge, run, &copy, (tsr_memory[]){at->positions, at->positions, home});
}

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const struct split_sort *self = (struct split_sort *)step;
    const bool has_positions = self->sort.positions >= 0;
    struct places at = find_sorted_piece(self, run);
    TSR_TRY(tsr_partition_find(&self->partition, &self->base, run, &at.elements));
    exchange(self, run, &at, &at.elements, tsr_dtype_size(self->sort.dtype));
    if (has_positions) exchange(self, run, &at, &at.positions, sizeof(int64_t));
    merge_all(self, run, &at);
    if (has_positions) bring_positions_home(self, run, &at);
    return TSR_OK;
}

static tsr_status prepare(tsr_step *step, tsr_device *device)
{
    struct split_sort *self = (struct split_sort *)step;
    TSR_TRY(self->partition.bisect->kind->prepare(self->partition.bisect, device));
    TSR_TRY(self->merge->kind->prepare(self->merge, device));
    TSR_TRY(tsr_move_prepare(&self->take_elements, device));
    return tsr_move_prepare(&self->take_carried, device);
}

static void release(tsr_step *step, tsr_device *device)
{
    struct split_sort *self = (struct split_sort *)step;
    tsr_steps_release(self->partition.bisect, device);
    tsr_steps_release(self->merge, device);
    tsr_move_release(&self->take_elements, device);
    tsr_move_release(&self->take_carried, device);
}

static void sort_piece(tsr_planner *planner, struct split_sort *self)
{
    tsr_sort_rows piece = self->sort;
    if (piece.positions >= 0) {
        if (piece.carried >= 0)
            self->take_carried = tsr_move_by_permutation(TSR_ROUTINE_GATHER, TSR_INT64, piece.length, piece.first);
        self->take_elements = tsr_move_by_permutation(TSR_ROUTINE_GATHER, piece.dtype, piece.length, piece.first);
        piece.sorted = piece.carried = -1;
    } else if (!starts_in_result(self)) {
        piece.spare = self->sort.sorted;
        piece.sorted = self->sort.spare;
    }
    tsr_lower_local_sort(planner, piece);
}

void tsr_lower_split_sort(tsr_planner *planner, const tsr_statement *statement, const tsr_split_rows *split,
                          tsr_sort_rows sort)
{
    static const tsr_step_kind kind = {.prepare = prepare,
                                       .run = run_step,
                                       .release = release,
                                       .communicates = true,
                                       .activity = TSR_ACTIVITY_COLLECTIVE};
    const bool has_positions = sort.positions >= 0;
    const size_t size = tsr_dtype_size(sort.dtype), spare_unit = has_positions ? 2 * sizeof(int64_t) : size;
    sort.spare = tsr_planner_buffer(planner, TSR_SPACE_WORK, (size_t)sort.length * spare_unit);
    const tsr_merging largest = {sort.dtype, .count = sort.length};
    struct split_sort *self = TSR_NEW(planner->keep, struct split_sort, 1);
    *self = (struct split_sort){.sort = sort,
                                {*split, sort.dtype, sort.descending, 1, .runs = {{.length = sort.length}}},
                                .rounds = 1,
                                tsr_step_routine(planner->keep, TSR_ROUTINE_MERGE, &largest, sizeof largest, 0, NULL)};
    const tsr_row_piece piece = tsr_row_piece_of(split, planner->rank);
    while (1 << self->rounds < piece.end_rank - piece.first_rank) self->rounds++;
    sort_piece(planner, self);

    tsr_planner_note(planner, "deal the sorted pieces of %lld row%s evenly to the ranks, and merge them",
                     (long long)split->rows, split->rows == 1 ? "" : "s");
    tsr_partition_plan(planner, &self->partition, size + (has_positions ? sizeof(int64_t) : 0));
    const int buffers[] = {has_positions ? sort.elements : -1, sort.carried, sort.sorted, sort.positions, sort.spare};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) tsr_planner_use(planner, buffers[i]);
    tsr_planner_add_dynamic(planner, statement, &self->base, &kind, true);
    planner->figures.kernels += sort.length > 0;
}
