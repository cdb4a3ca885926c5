/* Lowering a chain: its kernels become launches on the rank's first tile, with buffers that move from tile to tile. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "dist/planner/chain.h"
#include "dist/planner/phases.h"
#include "src/device/routine.h"

/* A fold along the chain's axis leaves one result for each tile, in a buffer of its own. */
struct tile_results {
    const tsr_effect *fold;
    int result, buffer;
};

struct chain_lowering {
    tsr_planner *planner;
    const tsr_chain *chain;
    int64_t lo, hi, tiles; /* This is the rank's range of the axis. */
    int axis;              /* This is the axis of the kernel that is being lowered. */
    TSR_LIST(tsr_moving_buffer) buffers;
    TSR_LIST(struct tile_results) tile_results;
    size_t private_bytes[TSR_MOST_CHAIN_VALUES];
    int scalar_count;
    tsr_scalar scalars[TSR_MAX_SCALARS];
};

static const tsr_statement *member(const struct chain_lowering *lowering, int number)
{
    return lowering->planner->script.statements.at[lowering->chain->first + number];
}

/* Give a private value, and all that share its memory, the storage of the first tile or else its usual one. */
static void store_one_tile(struct chain_lowering *lowering, int number, bool is_tile)
{
    tsr_planner *planner = lowering->planner;
    const tsr_chain_value *use = &lowering->chain->values[number];
    const tsr_layout *layout = planner->placed.at[use->home].layout;
    tsr_box box;
    if (!use->is_private || !tsr_layout_box(layout, planner->rank, &box)) return;
    box.lo[use->axis] = lowering->lo + use->offset;
    box.hi[use->axis] = box.lo[use->axis] + lowering->chain->rows;
    const tsr_storage dense = tsr_storage_dense(&box, layout->order);
    const tsr_storage *storage = is_tile ? tsr_arena_copy(planner->script.arena, &dense, sizeof dense) : NULL;
    lowering->private_bytes[number] =
        (size_t)tsr_box_count(&box) * tsr_dtype_size(planner->script.values.at[use->home].dtype);
    for (int i = 0; i < lowering->chain->count; i++) {
        const tsr_statement *kernel = member(lowering, i);
        TSR_EACH_PIECE (piece, kernel)
            if (planner->placed.at[piece->value].home == use->home) planner->placed.at[piece->value].storage = storage;
        for (const tsr_effect *effect = kernel->effects.at; effect < kernel->effects.at + kernel->effects.count;
             effect++)
            if (planner->placed.at[effect->value].home == use->home)
                planner->placed.at[effect->value].storage = storage;
    }
}

static int number_of(struct chain_lowering *lowering, tsr_moving_buffer wanted)
{
    for (int i = 0; i < lowering->buffers.count; i++)
        if (lowering->buffers.at[i].buffer == wanted.buffer && lowering->buffers.at[i].step == wanted.step) return i;
    return TSR_PUSH(lowering->planner->keep, lowering->buffers, wanted);
}

/* Turn an address in one of the rank's buffers into one in the chain's. */
static void readdress(void *context, tsr_dtype dtype, tsr_address *address)
{
    struct chain_lowering *lowering = context;
    const tsr_planner *planner = lowering->planner;
    const tsr_chain *chain = lowering->chain;
    tsr_moving_buffer moving = {address->buffer,
                                .step = address->stride[lowering->axis] * chain->rows * (int64_t)tsr_dtype_size(dtype)};
    for (int i = 0; i < chain->value_count; i++)
        if (chain->values[i].is_private && planner->placed.at[chain->values[i].home].buffer - 1 == address->buffer)
            moving = (tsr_moving_buffer){address->buffer, .private_bytes = lowering->private_bytes[i]};
    for (int i = 0; i < lowering->tile_results.count; i++) {
        const struct tile_results *results = &lowering->tile_results.at[i];
        if (results->result == address->buffer)
            moving = (tsr_moving_buffer){results->buffer, .step = (int64_t)planner->buffers.at[results->result].bytes};
    }
    address->buffer = number_of(lowering, moving);
}

static void keep_results_of_tiles(struct chain_lowering *lowering, const tsr_statement *kernel)
{
    tsr_planner *planner = lowering->planner;
    for (const tsr_effect *fold = kernel->effects.at; fold < kernel->effects.at + kernel->effects.count; fold++) {
        if (!fold->folds) continue;
        const int result = tsr_planner_buffer_of(planner, fold->value);
        const size_t bytes = planner->buffers.at[result].bytes * (size_t)lowering->tiles;
        const struct tile_results results = {fold, result, tsr_planner_buffer(planner, TSR_SPACE_WORK, bytes)};
        (void)TSR_PUSH(planner->script.arena, lowering->tile_results, results);
    }
}

static void fold_results_of_tiles(const struct chain_lowering *lowering, const struct tile_results *results)
{
    tsr_planner *planner = lowering->planner;
    const tsr_dtype dtype = results->fold->term->dtype;
    const tsr_code code[] = {{TSR_CODE_LOAD, .dtype = dtype}, {TSR_CODE_FOLD, results->fold->op, dtype, .slot = 1}};
    const tsr_kernel kernel = {2, 2, 0, tsr_arena_copy(planner->keep, code, sizeof code)};
    const int64_t count = (int64_t)(planner->buffers.at[results->result].bytes / tsr_dtype_size(dtype));
    const tsr_address from = {results->buffer, .stride = {count, 1}}, to = {results->result, .stride = {0, 1}};
    tsr_cell cell = tsr_cell_make(planner->keep, &kernel, 2, (int64_t[]){0, 0}, (int64_t[]){lowering->tiles, count}, 1,
                                  (const tsr_address *[]){&from, &to});
    const tsr_launch launch = {kernel, 1, tsr_arena_copy(planner->keep, &cell, sizeof cell), .folds_overwrite = true};
    tsr_planner_launch(planner, &launch, NULL);
}

/* The launches of a first tile that has this many rows. */
static tsr_tile_work lower_tile(struct chain_lowering *lowering, int64_t tiles, int64_t rows)
{
    tsr_planner *planner = lowering->planner;
    tsr_launch *launches = TSR_NEW(planner->keep, tsr_launch, lowering->chain->count);
    tsr_tile_work work = {tiles, .launches = launches};
    lowering->scalar_count = 0;
    for (int i = 0; i < lowering->chain->count; i++) {
        const tsr_statement *kernel = member(lowering, i);
        tsr_box box;
        if (!tsr_layout_box(kernel->placement, planner->rank, &box)) continue;
        lowering->axis = lowering->chain->axis[i];
        box.hi[lowering->axis] = lowering->lo + rows;
        tsr_launch *launch = &launches[work.count++];
        *launch = tsr_lower_box(planner, kernel, &box, readdress, lowering, lowering->scalars + lowering->scalar_count);
        launch->expected_runs = (double)tiles * fmax(planner->expected_runs, 1);
        planner->cell_count += (size_t)launch->cell_count;
        lowering->scalar_count += launch->kernel.scalar_count;
    }
    return work;
}

static void add_step(struct chain_lowering *lowering, const char *label)
{
    tsr_planner *planner = lowering->planner;
    const tsr_chain *chain = lowering->chain;
    const int64_t whole = (lowering->hi - lowering->lo) / chain->rows,
                  rest = (lowering->hi - lowering->lo) % chain->rows;
    tsr_tiled_launches problem = {0};
    for (int i = 0; i < chain->value_count; i++) store_one_tile(lowering, i, true);
    if (whole > 0) problem.whole = lower_tile(lowering, whole, chain->rows);
    if (rest > 0) problem.rest = lower_tile(lowering, 1, rest);
    for (int i = 0; i < chain->value_count; i++) store_one_tile(lowering, i, false);
    problem.buffer_count = lowering->buffers.count;
    problem.buffers = lowering->buffers.at;
    tsr_step *step = tsr_step_routine(planner->keep, TSR_ROUTINE_CHAIN, &problem, sizeof problem,
                                      lowering->scalar_count, lowering->scalars);
    for (int i = 0; i < problem.buffer_count; i++) {
        if (problem.buffers[i].private_bytes) continue;
        tsr_planner_use(planner, problem.buffers[i].buffer);
        step->bytes += (uint64_t)(llabs(problem.buffers[i].step) * lowering->tiles);
    }
    tsr_planner_add(planner, step);
    step->label = label;
    for (int i = 0; i < lowering->tile_results.count; i++)
        fold_results_of_tiles(lowering, &lowering->tile_results.at[i]);
}

static const char *note_chain(tsr_planner *planner, const tsr_chain *chain)
{
    const char *kept = "";
    for (const tsr_chain_value *use = chain->values; use < chain->values + chain->value_count; use++)
        if (use->is_private)
            kept = tsr_arena_format(planner->script.arena, "%s%s v%d", kept, *kept ? "," : ", storing only a tile of",
                                    use->home);
    tsr_planner_note(planner, "chain of the next %d kernels, %" PRId64 " of %" PRId64 " rows at a time%s", chain->count,
                     chain->rows, planner->script.statements.at[chain->first]->shape.extent[chain->axis[0]], kept);
    return planner->notes.at[planner->notes.count - 1].text;
}

void tsr_lower_chain(tsr_planner *planner, const tsr_chain *chain)
{
    struct chain_lowering lowering = {planner, .chain = chain};
    for (int i = 0; i < chain->count; i++)
        if (tsr_uses_partial(planner, member(&lowering, i))) tsr_lower_finish_allreduces(planner);
    const char *label = note_chain(planner, chain);
    for (int i = 0; i < chain->count; i++) {
        const tsr_statement *kernel = member(&lowering, i);
        tsr_note_statement(planner, kernel);
        tsr_box box;
        if (!tsr_layout_box(kernel->placement, planner->rank, &box)) continue;
        lowering.lo = box.lo[chain->axis[i]];
        lowering.hi = box.hi[chain->axis[i]];
        lowering.tiles = (lowering.hi - lowering.lo - 1) / chain->rows + 1;
        if (kernel->folded >> chain->axis[i] & 1) keep_results_of_tiles(&lowering, kernel);
        planner->figures.kernels++;
    }
    if (lowering.tiles > 0) add_step(&lowering, label);
    for (int i = 0; i < chain->count; i++) {
        const tsr_statement *kernel = member(&lowering, i);
        if (tsr_layout_count(kernel->placement, planner->rank) == 0) tsr_reset_folds(planner, kernel);
        tsr_combine_folds(planner, kernel);
    }
}
