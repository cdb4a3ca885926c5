/* The positions of extremes, in one pass over memory. A tile of long rows is folded, and searched while it is in cache.
 * The least position wins a tie wherever it is met, so no order of tiles or threads changes a result. */
#include "backends/native/state.h"
#include "kernels/cpu/block.h"
#include "src/device/routine.h"

/* Vectors run across the rows if there are LEAST_ROWS, and they are shorter than LONG_ROW or lie side by side. */
enum { LEAST_ROWS = 16, LONG_ROW = 128 };
enum { TILE_BYTES = 16384, MOST_ROWS = 512, BYTES_PER_THREAD = 1 << 19, TASKS_PER_THREAD = 4 };

/* The rows of a tile lie along the innermost folded loop, and follow each other along the innermost kept one. A task is
 * the outputs of one tile's rows, and its steps are the tiles that have those outputs. */
typedef struct walk {
    const tsr_search *search;
    const tsr_native_state *native;
    char *data[TSR_SEARCH_SLOTS];
    int64_t size;
    int along, across; /* Either is -1 if there is no such loop. */
    int64_t width, rows;
    bool runs_across; /* Each lane of a vector has a row. */
    int64_t tasks, steps;
    int64_t shared_task; /* It is the task whose steps the threads share, or -1 if they share the tasks. */
} walk;

/* The extremes so far of a task's outputs. */
typedef struct leaders {
    int64_t position[MOST_ROWS];
    _Alignas(int64_t) char value[MOST_ROWS * sizeof(int64_t)];
} leaders;

static int64_t tile_extent(const walk *w, int loop)
{
    if (loop == w->along) return w->width;
    return loop == w->across ? w->rows : 1;
}

static int64_t tiles_along(const walk *w, int loop)
{
    return (w->search->cell.extent[loop] - 1) / tile_extent(w, loop) + 1;
}

static int64_t stride_of(const walk *w, int slot, int loop)
{
    return loop < 0 ? 0 : w->search->cell.access[slot].stride[loop];
}

/* Move `offset` to a task, or with `is_folded` to a step. Returns the tile's rows, or with `is_folded` its width. */
static int64_t seek(const walk *w, bool is_folded, int64_t number, int64_t *offset)
{
    const tsr_cell *cell = &w->search->cell;
    int64_t extent = 1;
    for (int loop = cell->loop_count - 1; loop >= 0; loop--) {
        if ((cell->folded >> loop & 1) != is_folded) continue;
        const int64_t first = number % tiles_along(w, loop) * tile_extent(w, loop);
        number /= tiles_along(w, loop);
        for (int slot = 0; slot < TSR_SEARCH_SLOTS; slot++) offset[slot] += first * stride_of(w, slot, loop);
        if (loop == w->along || loop == w->across) extent = tsr_min64(tile_extent(w, loop), cell->extent[loop] - first);
    }
    return extent;
}

static const tsr_searches *searches_of(const walk *w)
{
    return &w->native->loops->search[w->search->dtype][w->search->op == TSR_OP_MAXIMUM];
}

/* The tile lacks only its elements, which are in `from`. */
static void search_tile(const walk *w, tsr_searched_rows tile, tsr_block from, leaders *best)
{
    _Alignas(TSR_NATIVE_LINE) char gathered[TILE_BYTES], extremes[sizeof best->value];
    const int64_t size = w->size, row_bytes = tile.width * size;
    const bool is_dense = from.along == size && (tile.rows == 1 || from.across == row_bytes);
    if (w->runs_across ? from.across != size : !is_dense) {
        const tsr_block to =
            w->runs_across ? (tsr_block){gathered, tile.rows * size, size} : (tsr_block){gathered, size, row_bytes};
        tsr_block_copy(size, tile.width, tile.rows, to, from, is_dense ? tile.rows * row_bytes : 0);
        from = to;
    }
    tile.elements = from.data;
    if (w->runs_across) {
        tile.pitch = from.along / size;
        searches_of(w)->across(&tile, best->value, best->position);
    } else {
        tile.extremes = extremes;
        w->native->loops->reduce[w->search->dtype][w->search->op](tile.width, tile.rows, extremes, tile.elements);
        searches_of(w)->along(&tile, best->value, best->position);
    }
}

static void search_steps(const walk *w, int64_t task, int64_t first, int64_t end, leaders *best)
{
    const tsr_search *search = w->search;
    const int64_t size = w->size;
    int64_t start[TSR_SEARCH_SLOTS] = {0};
    const int64_t rows = seek(w, false, task, start);
    const tsr_element identity = tsr_op_identity(search->op, search->dtype);
    tsr_block_copy(size, rows, 1, (tsr_block){best->value, size, 0}, (tsr_block){(char *)identity.bytes, 0, 0}, 0);
    for (int64_t row = 0; row < rows; row++) best->position[row] = INT64_MAX;

    for (int64_t step = first; step < end; step++) {
        int64_t offset[TSR_SEARCH_SLOTS] = {start[TSR_SEARCHED], search->cell.access[TSR_NUMBERING].offset};
        const int64_t width = seek(w, true, step, offset);
        const tsr_block from = {w->data[TSR_SEARCHED] + offset[TSR_SEARCHED] * size,
                                stride_of(w, TSR_SEARCHED, w->along) * size,
                                stride_of(w, TSR_SEARCHED, w->across) * size};
        const tsr_searched_rows tile = {width, rows, .first = offset[TSR_NUMBERING],
                                        .step = stride_of(w, TSR_NUMBERING, w->along)};
        search_tile(w, tile, from, best);
    }
}

static void write_results(const walk *w, int64_t task, leaders *best)
{
    int64_t offset[TSR_SEARCH_SLOTS] = {0};
    const int64_t rows = seek(w, false, task, offset);
    for (int slot = TSR_EXTREMES; slot <= TSR_POSITIONS; slot++) {
        const int64_t size = slot == TSR_EXTREMES ? w->size : (int64_t)sizeof(int64_t);
        if (!w->data[slot]) continue;
        const tsr_block to = {w->data[slot] + offset[slot] * size, stride_of(w, slot, w->across) * size, 0};
        const tsr_block from = {slot == TSR_EXTREMES ? best->value : (char *)best->position, size, 0};
        tsr_block_copy(size, rows, 1, to, from, 0);
    }
}

static leaders *leaders_of(const walk *w, int share)
{
    return (leaders *)w->native->own[share].data;
}

static int count_shares(const walk *w)
{
    const int64_t worthwhile = tsr_cell_positions(&w->search->cell, UINT32_MAX) * w->size / BYTES_PER_THREAD;
    return (int)tsr_max64(1, tsr_min64(worthwhile, w->native->setup.threads));
}

static void run_shares(void *argument, int thread, int threads)
{
    const walk *w = argument;
    const int shares = count_shares(w);
    const int64_t count = w->shared_task < 0 ? w->tasks : w->steps;
    for (int share = thread; share < shares; share += threads) {
        const int64_t first = tsr_native_share(count, share, shares), end = tsr_native_share(count, share + 1, shares);
        if (w->shared_task >= 0) search_steps(w, w->shared_task, first, end, leaders_of(w, share));
        for (int64_t task = first; w->shared_task < 0 && task < end; task++) {
            search_steps(w, task, 0, w->steps, leaders_of(w, share));
            write_results(w, task, leaders_of(w, share));
        }
    }
}

/* Each leader of a share is taken as a row of one element. */
static void merge_shares(const walk *w, int shares)
{
    const int64_t rows = seek(w, false, w->shared_task, (int64_t[TSR_SEARCH_SLOTS]){0});
    for (int share = 1; share < shares; share++)
        for (int64_t row = 0; row < rows; row++) {
            const char *value = leaders_of(w, share)->value + row * w->size;
            const tsr_searched_rows single = {1, 1, value, .first = leaders_of(w, share)->position[row]};
            searches_of(w)->across(&single, leaders_of(w, 0)->value + row * w->size, leaders_of(w, 0)->position + row);
        }
    write_results(w, w->shared_task, leaders_of(w, 0));
}

static walk plan_walk(const tsr_native_state *native, const tsr_search *search)
{
    const tsr_cell *cell = &search->cell;
    walk w = {search,      native,           .size = (int64_t)tsr_dtype_size(search->dtype),
              .along = -1, .across = -1,     .tasks = 1,
              .steps = 1,  .shared_task = -1};
    for (int loop = 0; loop < cell->loop_count; loop++) {
        if (cell->folded >> loop & 1)
            w.along = loop;
        else
            w.across = loop;
    }
    const int64_t elements = TILE_BYTES / w.size, most_rows = w.across < 0 ? 1 : cell->extent[w.across];
    const int64_t length = w.along < 0 ? 1 : cell->extent[w.along];
    const int64_t least_rows = w.across > w.along ? tsr_min64(most_rows, MOST_ROWS) : 1;
    w.runs_across = most_rows >= LEAST_ROWS && (w.across > w.along || length < LONG_ROW);
    w.width = tsr_min64(length, elements / least_rows);
    const int64_t fitting_rows = tsr_min64(MOST_ROWS, elements / w.width);
    w.rows = tsr_min64(most_rows, fitting_rows);
    if (w.runs_across && w.rows < most_rows) w.rows -= w.rows % LEAST_ROWS;
    for (int loop = 0; loop < cell->loop_count; loop++) {
        if (cell->folded >> loop & 1)
            w.steps *= tiles_along(&w, loop);
        else
            w.tasks *= tiles_along(&w, loop);
    }
    return w;
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    (void)problem, (void)prepared;
    tsr_native_state *native = state;
    for (int share = 0; share < native->setup.threads; share++)
        TSR_TRY(tsr_native_reserve(&native->own[share], sizeof(leaders)));
    return TSR_OK;
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    walk w = plan_walk(state, problem);
    for (int slot = 0; slot < TSR_SEARCH_SLOTS; slot++) {
        const tsr_access *access = &w.search->cell.access[slot];
        if (access->buffer < 0) continue;
        const int64_t size = slot == TSR_POSITIONS ? (int64_t)sizeof(int64_t) : w.size;
        w.data[slot] = (char *)buffers[access->buffer].base + buffers[access->buffer].offset + access->offset * size;
    }
    const int shares = count_shares(&w);
    if (shares == 1 || w.tasks >= (int64_t)TASKS_PER_THREAD * shares) {
        tsr_native_parallel(w.native, shares, run_shares, &w);
        return TSR_OK;
    }
    for (w.shared_task = 0; w.shared_task < w.tasks; w.shared_task++) {
        tsr_native_parallel(w.native, shares, run_shares, &w);
        merge_shares(&w, shares);
    }
    return TSR_OK;
}

const tsr_routine tsr_native_search = {TSR_ROUTINE_SEARCH, prepare, .run = run};
