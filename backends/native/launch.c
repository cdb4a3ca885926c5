/* Preparing a launch cell by cell, and sharing its tiles among threads. */
#include "backends/native/launch.h"

#include <stdlib.h>

#include "backends/native/fold.h"
#include "backends/native/module.h"
#include "src/base/error.h"

/* Cost is counted in cheap operations on one element. */
enum { COST_OF_MATHS = 16, COST_FOR_A_THREAD = 1 << 16, PARTS_FOR_A_THREAD = 16 };

/* The cells of a block lie side by side and share cache lines, so they advance together, by about so many positions. */
enum { SLICE_POSITIONS = 1 << 15, MOST_SLICED_CELLS = 32 };
/* A position in a face across the rows counts as this many, since it brings in cache lines of its own. */
enum { FACE_WEIGHT = 32 };

/* A task is all the tiles of one unit of output. If those are too few to share, it is one part of them. */
typedef struct prepared_cell {
    tsr_tile_program program;
    int threads;
    int64_t parts, part_steps;
} prepared_cell;

typedef struct prepared_launch {
    bool has_folds, folds_overwrite, is_tile, is_padded;
    int threads, cell_count;
    double runs;    /* It is expected to run this often, which may be worth compiling for. */
    int64_t slices; /* A thread's share is cut into slices, and each slice visits every cell. */
    prepared_cell cells[];
} prepared_launch;

typedef struct run {
    const tsr_native_state *state;
    const prepared_launch *launch;
    const prepared_cell *cells;
    int cell_count;
    const tsr_memory *buffers;
    const tsr_element *scalars;
} run;

static int threads_for(const tsr_native_state *state, const tsr_kernel *kernel, double positions)
{
    double cost = 0;
    for (int i = 0; i < kernel->code_count; i++) {
        const tsr_code *line = &kernel->code[i];
        cost += line->kind == TSR_CODE_APPLY && tsr_op_uses_library(line->op, line->dtype) ? COST_OF_MATHS : 1;
    }
    const double worthwhile = cost * positions / COST_FOR_A_THREAD;
    if (worthwhile < 1) return 1;
    return worthwhile < state->setup.threads ? (int)worthwhile : state->setup.threads;
}

static bool has_large_output(const tsr_kernel *kernel, double positions)
{
    double bytes = 0;
    for (int i = 0; i < kernel->code_count; i++)
        if (kernel->code[i].kind == TSR_CODE_STORE) bytes += positions * (double)tsr_dtype_size(kernel->code[i].dtype);
    return bytes >= TSR_NATIVE_LARGE_OUTPUT;
}

static void cut_into_parts(prepared_cell *cell)
{
    const tsr_tiling *tiling = &cell->program.tiling;
    const int64_t most_parts = cell->threads > 1 ? (int64_t)PARTS_FOR_A_THREAD * cell->threads / tiling->units : 1;
    cell->part_steps = tiling->steps;
    if (most_parts > 1) {
        cell->part_steps = cell->program.leaf_tiles;
        while ((tiling->steps - 1) / cell->part_steps >= most_parts) cell->part_steps *= 2;
    }
    cell->parts = (tiling->steps - 1) / cell->part_steps + 1;
}

static tsr_status prepare_cell(tsr_native_state *state, const tsr_kernel *kernel, const tsr_cell *cell,
                               double all_positions, prepared_launch *launch)
{
    const bool large = !launch->is_tile && has_large_output(kernel, all_positions);
    prepared_cell *out = &launch->cells[launch->cell_count++];
    tsr_tile_program *program = &out->program;
    if (!tsr_native_generate(state, kernel, cell, launch->runs * tsr_cells_positions(1, cell),
                             launch->runs * all_positions, large, launch->is_padded, program))
        TSR_TRY(tsr_tile_program_make(kernel, cell, large, NULL, program));
    launch->has_folds = program->fold_count > 0;
    out->threads = launch->is_tile ? 1 : threads_for(state, kernel, tsr_cells_positions(1, cell));
    cut_into_parts(out);
    for (int thread = 0; thread < launch->threads; thread++)
        TSR_TRY(tsr_native_reserve(&state->own[thread], program->scratch_bytes + TSR_NATIVE_LINE));
    if (out->parts == 1) return TSR_OK;
    return tsr_native_reserve(&state->shared, (size_t)(program->tiling.units * out->parts) * program->partial_bytes);
}

static double weighted_positions(const tsr_launch *launch)
{
    const tsr_code *store = &launch->kernel.code[launch->kernel.code_count - 1];
    double positions = 0;
    for (const tsr_cell *cell = launch->cells; cell < launch->cells + launch->cell_count; cell++) {
        const int64_t stride = cell->access[store->slot].stride[cell->loop_count - 1];
        const bool is_face = llabs(stride) * (int64_t)tsr_dtype_size(store->dtype) >= TSR_NATIVE_LINE;
        positions += tsr_cells_positions(1, cell) * (is_face ? FACE_WEIGHT : 1);
    }
    return positions;
}

/* The largest cell streams memory in, and the thin ones beside it then find their lines in the cache. */
static void put_largest_first(prepared_launch *launch)
{
    prepared_cell *largest = launch->cells;
    for (prepared_cell *cell = launch->cells; cell < launch->cells + launch->cell_count; cell++)
        if (tsr_cells_positions(1, cell->program.cell) > tsr_cells_positions(1, largest->program.cell)) largest = cell;
    const prepared_cell first = launch->cells[0];
    launch->cells[0] = *largest;
    *largest = first;
}

tsr_status tsr_native_prepare_launch(tsr_native_state *state, const tsr_launch *launch, bool is_tile, void **prepared)
{
    prepared_launch *result = calloc(1, sizeof *result + (size_t)launch->cell_count * sizeof *result->cells);
    if (!result) return tsr_fail(TSR_ERR_MEMORY, "out of memory while preparing a kernel");
    const double positions = tsr_cells_positions(launch->cell_count, launch->cells);
    result->folds_overwrite = launch->folds_overwrite;
    result->is_tile = is_tile;
    result->is_padded = launch->is_padded;
    result->runs = launch->expected_runs > 1 ? launch->expected_runs : 1;
    result->threads = is_tile ? state->setup.threads : threads_for(state, &launch->kernel, positions);
    for (int i = 0; i < launch->cell_count; i++) {
        const tsr_status status =
            prepare_cell(state, &launch->kernel, &launch->cells[i], positions + launch->earlier_positions, result);
        if (status == TSR_OK) continue;
        tsr_native_release_launch(state, result);
        return status;
    }
    const bool is_sliced = launch->cell_count > 1 && launch->cell_count <= MOST_SLICED_CELLS && !result->has_folds;
    result->slices = is_sliced ? 1 + (int64_t)(weighted_positions(launch) / SLICE_POSITIONS / result->threads) : 1;
    if (is_sliced) put_largest_first(result);
    *prepared = result;
    return TSR_OK;
}

void tsr_native_release_launch(void *state, void *prepared)
{
    (void)state;
    prepared_launch *launch = prepared;
    for (int i = 0; launch && i < launch->cell_count; i++) tsr_tile_program_free(&launch->cells[i].program);
    free(launch);
}

static void run_folding_task(const run *job, const prepared_cell *cell, tsr_native_walk *walk, int64_t task)
{
    const tsr_tile_program *program = &cell->program;
    const int64_t left = program->tiling.steps - task % cell->parts * cell->part_steps;
    const int64_t steps = left < cell->part_steps ? left : cell->part_steps;
    for (int64_t step = 0; step < steps;) {
        if (step > 0) tsr_walk_advance(walk);
        step += tsr_fold_take_tiles(walk, step, steps - step);
    }
    if (cell->parts == 1)
        tsr_fold_write_tiles(walk, steps, job->launch->folds_overwrite);
    else
        tsr_fold_save_part(walk, steps, job->state->shared.data + (size_t)task * program->partial_bytes);
}

static void run_tasks(const run *job, const prepared_cell *cell, int thread, int64_t first, int64_t end)
{
    const tsr_tile_program *program = &cell->program;
    tsr_native_walk walk;
    tsr_walk_start(&walk, program, job->buffers, job->scalars, job->state->own[thread].data,
                   first / cell->parts * program->tiling.steps + first % cell->parts * cell->part_steps);
    tsr_walk_run_once(&walk);
    for (int64_t task = first; task < end; task++) {
        if (task > first) tsr_walk_advance(&walk);
        if (program->fold_count > 0)
            run_folding_task(job, cell, &walk, task);
        else
            tsr_walk_run_tile(&walk);
    }
    if (program->streams) walk.loops->fence();
}

static void run_cells(void *argument, int thread, int threads)
{
    const run *job = argument;
    const int64_t slices = job->launch->slices;
    for (int64_t slice = 0; slice < slices; slice++)
        for (const prepared_cell *cell = job->cells; cell < job->cells + job->cell_count; cell++) {
            const int64_t tasks = cell->program.tiling.units * cell->parts;
            const int64_t first = tsr_native_share(tasks, thread * slices + slice, threads * slices);
            const int64_t end = tsr_native_share(tasks, thread * slices + slice + 1, threads * slices);
            if (first < end) run_tasks(job, cell, thread, first, end);
        }
}

void tsr_native_run_tile(const tsr_native_state *state, const void *prepared, int thread, const tsr_memory *buffers,
                         const tsr_element *scalars)
{
    const prepared_launch *launch = prepared;
    const run job = {state, launch, launch->cells, launch->cell_count, buffers, scalars};
    for (const prepared_cell *cell = job.cells; cell < job.cells + job.cell_count; cell++)
        run_tasks(&job, cell, thread, 0, cell->program.tiling.units);
}

void tsr_native_run_rows(const tsr_native_state *state, const void *prepared, int thread, int64_t width,
                         int64_t first_row, int64_t end_row, char *const *addresses, const tsr_element *scalars)
{
    const prepared_launch *launch = prepared;
    tsr_walk_rows(&launch->cells->program, scalars, state->own[thread].data, width, first_row, end_row, addresses);
}

static void join_parts(const run *job, const prepared_cell *cell)
{
    const tsr_tile_program *program = &cell->program;
    for (int64_t unit = 0; unit < program->tiling.units; unit++) {
        tsr_native_walk walk;
        tsr_walk_start(&walk, program, job->buffers, job->scalars, job->state->own[0].data,
                       unit * program->tiling.steps);
        tsr_fold_write_parts(&walk, job->state->shared.data + (size_t)(unit * cell->parts) * program->partial_bytes,
                             cell->parts, job->launch->folds_overwrite);
    }
}

tsr_status tsr_native_run_launch(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *scalars)
{
    const prepared_launch *launch = prepared;
    run job = {state, launch, launch->cells, launch->cell_count, buffers, scalars};
    if (!launch->has_folds) {
        tsr_native_parallel(state, launch->threads, run_cells, &job);
        return TSR_OK;
    }
    /* Cells may share the outputs of folds, so they take turns. */
    job.cell_count = 1;
    for (; job.cells < launch->cells + launch->cell_count; job.cells++) {
        tsr_native_parallel(state, job.cells->threads, run_cells, &job);
        if (job.cells->parts > 1) join_parts(&job, job.cells);
    }
    return TSR_OK;
}
