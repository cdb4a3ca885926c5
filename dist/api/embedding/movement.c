#include "dist/api/embedding/movement.h"

#include <stdlib.h>

#include "dist/planner/exchange.h"
#include "dist/planner/messages.h"
#include "dist/planner/phases.h"
#include "dist/runtime/workspace.h"

struct tsr_movement {
    tsr_context *ctx;
    tsr_device *device;
    tsr_arena arena;
    tsr_step *begin, *end;
    tsr_memory *memory; /* the arrays, then the planner's buffers */
    tsr_workspace space;
    tsr_figures figures;
};

/* Elements that one cell carries from a block or a message to their destination. */
typedef struct delivery {
    const tsr_fragment *fragment;
    const tsr_address *to;
    tsr_dtype dtype;
    int wave; /* deliveries of one wave share a launch. Wave 0 runs before the messages are awaited. */
} delivery;

struct tsr_mover {
    tsr_movement *movement;
    const tsr_movement_setup *setup;
    tsr_planner planner;
    TSR_LIST(tsr_need) needs;
    TSR_LIST(tsr_address) destinations; /* one a need */
    TSR_LIST(delivery) deliveries;
    int waves;
    tsr_status status;
};

tsr_arena *tsr_mover_arena(tsr_mover *mover)
{
    return mover->planner.script.arena;
}

const tsr_layout *tsr_mover_boxes(tsr_mover *mover, tsr_layout *layout)
{
    return tsr_planner_layout(&mover->planner, layout);
}

void tsr_mover_route(tsr_mover *mover, tsr_dtype dtype, const tsr_terminal *to, const tsr_terminal *from,
                     int image_count, const tsr_image *images)
{
    tsr_planner *planner = &mover->planner;
    tsr_arena *arena = planner->script.arena;
    const tsr_image itself = {.box = tsr_box_whole(&to->boxes->shape)};
    if (!images) {
        images = &itself;
        image_count = 1;
    }
    const int source = tsr_planner_value(planner, dtype, from->boxes);
    planner->placed.at[source].buffer = from->array + 1;
    planner->placed.at[source].storage = tsr_arena_copy(arena, &from->storage, sizeof from->storage);
    tsr_piece *pieces = TSR_NEW(arena, tsr_piece, image_count);
    for (int i = 0; i < image_count; i++) {
        pieces[i] = (tsr_piece){images[i].box, source, tsr_view_whole(&to->boxes->shape)};
        memcpy(pieces[i].view.offset, images[i].shift, sizeof images[i].shift);
    }
    const tsr_need need = {to->boxes, .load = tsr_term_pieces(&planner->script, image_count, pieces)};
    tsr_address address = {to->array, .offset = to->storage.offset};
    memcpy(address.stride, to->storage.stride, sizeof to->storage.stride);
    (void)TSR_PUSH(arena, mover->needs, need);
    (void)TSR_PUSH(arena, mover->destinations, address);
}

/* A launch stores an element once, so additions to the same elements go in successive waves. */
static int wave_of(const tsr_mover *mover, const delivery *next)
{
    if (!mover->setup->adds) return next->fragment->is_remote;
    int wave = 1;
    for (int i = 0; i < mover->deliveries.count; i++) {
        const delivery *earlier = &mover->deliveries.at[i];
        if (earlier->wave < wave || earlier->to->buffer != next->to->buffer) continue;
        tsr_box shared = earlier->fragment->box;
        if (tsr_box_intersect(&shared, &next->fragment->box)) wave = earlier->wave + 1;
    }
    return wave;
}

static void list_deliveries(tsr_mover *mover)
{
    for (int i = 0; i < mover->needs.count; i++) {
        const tsr_need *need = &mover->needs.at[i];
        for (int f = 0; f < need->fragments.count; f++) {
            delivery next = {&need->fragments.at[f], &mover->destinations.at[i], need->load->dtype, 0};
            next.wave = wave_of(mover, &next);
            if (next.wave >= mover->waves) mover->waves = next.wave + 1;
            (void)TSR_PUSH(mover->planner.script.arena, mover->deliveries, next);
        }
    }
}

/* Slot 0 is the source, and the others are the destination. */
static tsr_kernel delivering_kernel(tsr_arena *arena, tsr_dtype dtype, bool adds)
{
    const tsr_code code[] = {{TSR_CODE_LOAD, .dtype = dtype},
                             {adds ? TSR_CODE_LOAD : TSR_CODE_STORE, .dtype = dtype, .slot = 1},
                             {TSR_CODE_APPLY, TSR_OP_ADD, dtype, .argument = {1, 0}},
                             {TSR_CODE_STORE, .dtype = dtype, .slot = 2, .argument = {2}}};
    return (tsr_kernel){adds ? 4 : 2, adds ? 3 : 2, 0, tsr_arena_copy(arena, code, sizeof code)};
}

static void launch_wave(tsr_mover *mover, int wave)
{
    tsr_planner *planner = &mover->planner;
    for (int dtype = 0; dtype < TSR_DTYPE_COUNT; dtype++) {
        tsr_kernel kernel = {0};
        TSR_LIST(tsr_cell) cells = {0};
        for (int i = 0; i < mover->deliveries.count; i++) {
            const delivery *next = &mover->deliveries.at[i];
            if (next->wave != wave || (int)next->dtype != dtype) continue;
            if (!kernel.code) kernel = delivering_kernel(planner->keep, next->dtype, mover->setup->adds);
            const tsr_box *box = &next->fragment->box;
            const tsr_cell cell = tsr_cell_make(planner->keep, &kernel, box->ndim, box->lo, box->hi, 0,
                                                (const tsr_address *[]){&next->fragment->address, next->to, next->to});
            (void)TSR_PUSH(planner->keep, cells, cell);
        }
        tsr_planner_launch(planner, &(tsr_launch){kernel, cells.count, .cells = cells.at}, NULL);
    }
}

static void plan_steps(void *argument)
{
    tsr_mover *mover = argument;
    tsr_movement *movement = mover->movement;
    tsr_planner *planner = &mover->planner;
    for (int array = 0; array < mover->setup->array_count; array++) tsr_planner_buffer(planner, TSR_SPACE_TENSOR, 0);
    mover->setup->router(mover, mover->setup->argument);
    tsr_messages *messages = tsr_exchange_begin(planner, mover->needs.count, mover->needs.at);
    list_deliveries(mover);
    launch_wave(mover, 0);
    tsr_step *begin = planner->first_step;
    planner->first_step = planner->last_step = NULL;
    tsr_messages_wait(planner, messages);
    for (int wave = 1; wave < mover->waves; wave++) launch_wave(mover, wave);
    tsr_assign_offsets(planner, true);
    movement->memory = TSR_NEW(&movement->arena, tsr_memory, planner->buffers.count);
    movement->figures = planner->figures;
    movement->begin = begin;
    movement->end = planner->first_step;
}

static void plan_under_both(void *argument)
{
    tsr_mover *mover = argument;
    mover->status = tsr_arena_try(&mover->movement->arena, plan_steps, mover);
}

static tsr_status equip(tsr_movement *movement, const tsr_planner *planner)
{
    tsr_workspace *space = &movement->space;
    TSR_TRY(tsr_workspace_grow(space, movement->device, planner->figures.work_bytes, planner->figures.staging_bytes));
    for (int i = 0; i < planner->buffers.count; i++) {
        const tsr_buffer *buffer = &planner->buffers.at[i];
        if (buffer->space == TSR_SPACE_TENSOR) continue;
        movement->memory[i] =
            (tsr_memory){buffer->space == TSR_SPACE_WORK ? space->work : space->staging, buffer->offset};
    }
    TSR_TRY(tsr_steps_prepare(movement->begin, movement->device));
    return tsr_steps_prepare(movement->end, movement->device);
}

tsr_status tsr_movement_create(tsr_context *ctx, const tsr_movement_setup *setup, tsr_movement **out)
{
    tsr_movement *movement = calloc(1, sizeof *movement);
    if (!movement) return tsr_fail(TSR_ERR_MEMORY, "out of memory for an exchange");
    *movement = (tsr_movement){.ctx = ctx, .device = setup->device};
    tsr_arena scratch = {0};
    tsr_mover mover = {movement, setup,
                       .planner = {.script.arena = &scratch,
                                   .machine = &ctx->machine,
                                   .rank = ctx->rank,
                                   .stages_messages = setup->device == ctx->device && !ctx->mpi_takes_device,
                                   .keep = &movement->arena,
                                   .ctx = ctx}};
    tsr_status status = tsr_arena_try(&scratch, plan_under_both, &mover);
    if (status == TSR_OK) status = mover.status;
    if (status == TSR_OK) status = equip(movement, &mover.planner);
    tsr_planner_release_layouts(&mover.planner, 0);
    tsr_arena_free(&scratch);
    if (status == TSR_OK)
        *out = movement;
    else
        tsr_movement_release(movement);
    return status;
}

void tsr_movement_release(tsr_movement *movement)
{
    if (!movement) return;
    tsr_steps_release(movement->begin, movement->device);
    tsr_steps_release(movement->end, movement->device);
    tsr_workspace_free(&movement->space, movement->device);
    tsr_arena_free(&movement->arena);
    free(movement);
}

void **tsr_movement_array(tsr_movement *movement, int array)
{
    return &movement->memory[array].base;
}

static tsr_status run_steps(const tsr_movement *movement, tsr_step *steps, tsr_status status)
{
    tsr_run run;
    tsr_run_start(&run, movement->device, movement->memory, NULL);
    tsr_run_fail(&run, status);
    return tsr_steps_run(steps, &run);
}

tsr_status tsr_movement_begin(tsr_movement *movement, tsr_status status)
{
    return run_steps(movement, movement->begin, status);
}

tsr_status tsr_movement_end(tsr_movement *movement, tsr_status status)
{
    tsr_figures_count(&movement->figures, movement->ctx->device->counters);
    return run_steps(movement, movement->end, status);
}
