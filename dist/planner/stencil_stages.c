/* Making stages of kernels. Each array lies in the middle of the grid, or where the kernel that first writes it does,
 * and a load is then a shift. One of more than half the grid wraps round, and makes the axis periodic. */
#include <stdlib.h>

#include "dist/planner/cost.h"
#include "dist/planner/stencil.h"
#include "src/fusion/terms.h"

enum {
    LONGEST_SHIFT = 8,
    MOST_CELLS = 32,  /* The pieces of its loads may cut a kernel into this many stages. */
    MOST_REGIONS = 16 /* An array's inputs, or what is written of it, may have this many parts. */
};

/* One kernel on its way into a chain. */
struct staging {
    tsr_stencil_chain *chain;
    const tsr_statement *kernel;
    tsr_grid_array leader; /* The kernel's positions lie where its first store puts them in this array. */
    tsr_chain_stage stage;
    const tsr_term *loads[TSR_MAX_SLOTS];
    tsr_field_access *accesses[TSR_MAX_SLOTS]; /* A load has one for each piece. */
    int cells;
};

static tsr_arena *arena_of(const tsr_stencil_chain *chain)
{
    return chain->planner->script.arena;
}

static int grid_axis(const tsr_stencil_chain *chain, int stored_axis)
{
    const int ndim = chain->layout->shape.ndim;
    return TSR_GRID_NDIM - 1 - (chain->layout->order == TSR_ROW_MAJOR ? ndim - 1 - stored_axis : stored_axis);
}

bool tsr_stencil_start(tsr_stencil_chain *chain, tsr_planner *planner, const tsr_statement *kernel)
{
    const tsr_layout *layout = planner->placed.at[kernel->effects.at[0].value].layout;
    TSR_EACH_PIECE (piece, kernel) {
        const tsr_layout *read = planner->placed.at[piece->value].layout;
        if (read->shape.ndim == layout->shape.ndim && tsr_shape_count(&read->shape) > tsr_shape_count(&layout->shape))
            layout = read;
    }
    if (layout->shape.ndim < 1 || layout->shape.ndim > TSR_GRID_NDIM) return false;
    *chain = (tsr_stencil_chain){planner, layout, .grid.hi = {1, 1, 1}, .block = {TSR_GRID_NDIM, {1, 1, 1}}};
    for (int j = 0; j < layout->shape.ndim; j++) {
        chain->grid.hi[grid_axis(chain, j)] = layout->shape.extent[j];
        chain->block.extent[grid_axis(chain, j)] = layout->largest.extent[j];
    }
    return 2 * tsr_shape_count(&kernel->shape) >= tsr_shape_count(&layout->shape) / 2;
}

static int add_array(tsr_stencil_chain *chain, tsr_grid_array array)
{
    if (chain->arrays.count == TSR_MOST_FIELDS) return -1;
    array.first_field = array.field = chain->arrays.count;
    (void)TSR_PUSH(arena_of(chain), array.untouched, array.box);
    return TSR_PUSH(arena_of(chain), chain->arrays, array);
}

static int find_array(const tsr_stencil_chain *chain, int value, bool is_constant)
{
    for (int i = 0; i < chain->arrays.count; i++)
        if (chain->arrays.at[i].value == value && chain->arrays.at[i].is_constant == is_constant) return i;
    return -1;
}

/* Whether the ranks hold a value about where they hold the grid, to judge by the first of them. */
static bool lies_on_grid(const tsr_stencil_chain *chain, int value)
{
    const tsr_layout *layout = chain->planner->placed.at[value].layout, *grid = chain->layout;
    if (layout->shape.ndim != grid->shape.ndim || (layout->order != grid->order && grid->shape.ndim > 1)) return false;
    tsr_box first = {0}, grid_first = {0};
    const bool are_held = tsr_layout_box(layout, 0, &first) && tsr_layout_box(grid, 0, &grid_first);
    for (int j = 0; j < grid->shape.ndim; j++) {
        const int64_t most = 2 * LONGEST_SHIFT;
        if (llabs(layout->shape.extent[j] - grid->shape.extent[j]) > most) return false;
        if (llabs(layout->largest.extent[j] - grid->largest.extent[j]) > most) return false;
        if (are_held && llabs(first.lo[j] - grid_first.lo[j]) > most) return false;
    }
    return true;
}

static tsr_grid_array centred_array(const tsr_stencil_chain *chain, int value)
{
    const tsr_shape *shape = &chain->planner->script.values.at[value].shape;
    tsr_grid_array array = {value, {.shape.ndim = TSR_GRID_NDIM, .stored_ndim = shape->ndim}, .box = chain->grid};
    for (int j = 0; j < shape->ndim; j++) {
        const int axis = array.view.axis[j] = grid_axis(chain, j);
        array.box.lo[axis] = (chain->grid.hi[axis] - shape->extent[j]) / 2;
        array.box.hi[axis] = array.box.lo[axis] + shape->extent[j];
        array.view.offset[j] = -array.box.lo[axis];
        array.view.step[j] = 1;
    }
    return array;
}

/* Whether a view walks its value as the kernel's first store does, and stays clear of any ghosts. */
static bool is_shift_of(const tsr_view *view, const tsr_view *store, const tsr_shape *stored)
{
    if (view->stored_ndim != store->stored_ndim) return false;
    for (int j = 0; j < view->stored_ndim; j++) {
        int64_t lo, hi;
        tsr_view_stored_range(view, j, &lo, &hi);
        if (view->axis[j] != store->axis[j] || (view->axis[j] >= 0 && view->step[j] != 1)) return false;
        if (lo < 0 || hi > stored->extent[j]) return false;
    }
    return true;
}

static tsr_view first_store_within(const struct staging *staging, const tsr_box *positions)
{
    tsr_view store = staging->kernel->effects.at[0].view;
    tsr_view_crop(&store, positions);
    return store;
}

static bool place_store(struct staging *staging, const tsr_effect *store, tsr_field_access *access)
{
    tsr_stencil_chain *chain = staging->chain;
    const tsr_view *first = &staging->kernel->effects.at[0].view;
    const bool is_first = store == staging->kernel->effects.at;
    if (!lies_on_grid(chain, store->value) || find_array(chain, store->value, true) >= 0) return false;
    if (!is_shift_of(&store->view, first, &chain->planner->script.values.at[store->value].shape)) return false;
    int number = find_array(chain, store->value, false);
    tsr_grid_array array = number < 0 ? centred_array(chain, store->value) : chain->arrays.at[number];
    if (is_first) staging->stage.box = tsr_array_region_of_view(&array, first);
    const tsr_region reached = tsr_array_region_of_view(&array, &store->view);
    for (int j = 0; j < first->stored_ndim; j++) {
        const int axis = array.view.axis[j];
        const int64_t distance = staging->stage.box.lo[axis] - reached.lo[axis];
        if (distance != 0 && number >= 0) return false;
        array.box = tsr_region_moved(array.box, axis, distance);
        array.view.offset[j] -= distance;
    }
    if (is_first) staging->leader = array;
    if (number < 0) number = add_array(chain, array);
    access->field = number;
    return number >= 0 && tsr_region_count(&staging->stage.box) == (double)tsr_shape_count(&staging->kernel->shape);
}

static bool place_shift(struct staging *staging, int value, const tsr_view *view, const tsr_region *positions,
                        tsr_field_access *access)
{
    tsr_stencil_chain *chain = staging->chain;
    const int known = find_array(chain, value, false);
    const tsr_grid_array array = known < 0 ? centred_array(chain, value) : chain->arrays.at[known];
    const tsr_region reached = tsr_array_region_of_view(&array, view);
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
        const int64_t period = chain->grid.hi[axis];
        int64_t shift = reached.lo[axis] - positions->lo[axis];
        const int64_t turns = (2 * shift > period) - (2 * shift <= -period);
        shift -= turns * period;
        if (llabs(shift) > LONGEST_SHIFT) return false;
        chain->is_periodic[axis] |= turns != 0;
        access->shift[axis] = (int)shift;
    }
    access->field = known < 0 ? add_array(chain, array) : known;
    return access->field >= 0;
}

/* A broadcast gets a field of its own, and so does any view of a few elements. */
static bool place_constant(struct staging *staging, int value, const tsr_view *view, const tsr_view *store,
                           const tsr_region *positions, tsr_field_access *access)
{
    tsr_stencil_chain *chain = staging->chain;
    const bool is_thin = 16 * tsr_shape_count(&view->shape) <= tsr_shape_count(&chain->layout->shape);
    if (!tsr_view_repeats(view) && !is_thin) return false;
    tsr_grid_array array = {value, *view, .is_constant = true};
    array.view.shape = (tsr_shape){.ndim = TSR_GRID_NDIM};
    array.box = (tsr_region){{-TSR_ENDLESS, -TSR_ENDLESS, -TSR_ENDLESS}, {TSR_ENDLESS, TSR_ENDLESS, TSR_ENDLESS}};
    for (int j = 0; j < view->stored_ndim; j++) {
        if (view->axis[j] < 0) continue;
        int stored = 0;
        while (store->axis[stored] != view->axis[j]) stored++;
        const int axis = array.view.axis[j] = grid_axis(chain, stored);
        array.view.offset[j] -= view->step[j] * positions->lo[axis];
        array.box.lo[axis] = positions->lo[axis];
        array.box.hi[axis] = positions->hi[axis];
    }
    for (access->field = 0; access->field < chain->arrays.count; access->field++) {
        const tsr_grid_array *known = &chain->arrays.at[access->field];
        if (known->is_constant && known->value == value && tsr_view_equal(&known->view, &array.view) &&
            memcmp(&known->box, &array.box, sizeof array.box) == 0)
            return true;
    }
    return add_array(chain, array) >= 0;
}

/* The access names an array, and not yet its field. */
static bool place_piece(struct staging *staging, const tsr_piece *piece, tsr_field_access *access)
{
    const tsr_stencil_chain *chain = staging->chain;
    const tsr_layout *layout = chain->planner->placed.at[piece->value].layout;
    const tsr_view view = tsr_piece_within(piece, &piece->box), store = first_store_within(staging, &piece->box);
    const tsr_region positions = tsr_array_region_of_view(&staging->leader, &store);
    if (layout->shape.ndim == 0 && tsr_layout_is_replicated(layout)) {
        *access = (tsr_field_access){.field = -1, .buffer = piece->value};
        return true;
    }
    if (lies_on_grid(chain, piece->value) && is_shift_of(&view, &store, &layout->shape))
        return place_shift(staging, piece->value, &view, &positions, access);
    const int whole = find_array(chain, piece->value, false);
    if (whole >= 0 &&
        (chain->arrays.at[whole].written.count > 0 || tsr_statement_writes(staging->kernel, piece->value)))
        return false;
    return place_constant(staging, piece->value, &view, &store, &positions, access);
}

static void note_read(tsr_stencil_chain *chain, tsr_grid_array *array, const tsr_region *region)
{
    for (int i = array->untouched.count - 1; i >= 0; i--) {
        if (!tsr_regions_meet(array->untouched.at[i], region)) continue;
        (void)TSR_PUSH(arena_of(chain), array->inputs, array->untouched.at[i]);
        array->untouched.at[i] = array->untouched.at[--array->untouched.count];
    }
}

static bool note_write(tsr_stencil_chain *chain, tsr_grid_array *array, const tsr_region *region)
{
    tsr_regions_remove(arena_of(chain), &array->untouched, region);
    tsr_regions_remove(arena_of(chain), &array->written, region);
    (void)TSR_PUSH(arena_of(chain), array->written, *region);
    return array->untouched.count + array->inputs.count <= MOST_REGIONS && array->written.count <= MOST_REGIONS;
}

/* The pieces of a roll all have one access, which then serves the whole load. */
static bool is_uniform(const tsr_term *load, const tsr_field_access *accesses)
{
    for (int p = 1; p < load->piece_count; p++)
        if (accesses[p].field != accesses->field || accesses[p].buffer != accesses->buffer ||
            memcmp(accesses[p].shift, accesses->shift, sizeof accesses->shift) != 0)
            return false;
    return true;
}

static bool place_load(struct staging *staging, const tsr_term *load)
{
    tsr_stencil_chain *chain = staging->chain;
    tsr_field_access *accesses = TSR_NEW(arena_of(chain), tsr_field_access, load->piece_count);
    for (int p = 0; p < load->piece_count; p++) {
        const tsr_piece *piece = &load->pieces[p];
        if (!place_piece(staging, piece, &accesses[p])) return false;
        if (accesses[p].field < 0) continue;
        tsr_grid_array *array = &chain->arrays.at[accesses[p].field];
        const tsr_view view = tsr_piece_within(piece, &piece->box);
        const tsr_region read = array->is_constant ? array->box : tsr_array_region_of_view(array, &view);
        note_read(chain, array, &read);
        accesses[p].field = array->field;
    }
    staging->loads[staging->stage.load_count] = load;
    staging->accesses[staging->stage.load_count++] = accesses;
    return true;
}

static void add_stage(tsr_stencil_chain *chain, tsr_chain_stage stage)
{
    stage.slots = tsr_arena_copy(arena_of(chain), stage.slots, (size_t)stage.slot_count * sizeof *stage.slots);
    (void)TSR_PUSH(arena_of(chain), chain->stages, stage);
}

/* Cut some positions by the pieces of each load from `load` on, and add a stage for each part. */
static void cut(struct staging *staging, int load, const tsr_box *positions)
{
    tsr_chain_stage *stage = &staging->stage;
    if (load == stage->load_count) {
        const tsr_view store = first_store_within(staging, positions);
        stage->box = tsr_array_region_of_view(&staging->leader, &store);
        add_stage(staging->chain, *stage);
        staging->cells++;
        return;
    }
    const tsr_term *term = staging->loads[load];
    const bool is_whole = is_uniform(term, staging->accesses[load]);
    for (int p = 0; p < (is_whole ? 1 : term->piece_count) && staging->cells <= MOST_CELLS; p++) {
        tsr_box part = *positions;
        stage->slots[load] = staging->accesses[load][p];
        if (is_whole || tsr_box_intersect(&part, &term->pieces[p].box)) cut(staging, load + 1, &part);
    }
}

/* After `u[1:-1] = t`, where t dies, u takes over the field of t. Only the edges of u are then copied. */
static bool take_over_field(struct staging *staging, int dying)
{
    tsr_stencil_chain *chain = staging->chain;
    const tsr_statement *kernel = staging->kernel;
    const int number = find_array(chain, dying, false);
    if (number < 0 || kernel->terms.count != 1 || kernel->effects.count != 1) return false;
    const tsr_grid_array *source = &chain->arrays.at[number];
    tsr_grid_array *target = &chain->arrays.at[staging->stage.slots[1].field];
    const tsr_region *box = &staging->stage.box;
    const tsr_field_access *load = staging->accesses[0];
    if (kernel->terms.at[0]->piece_count != 1 || load->field != source->field || source == target) return false;
    if (memcmp(&source->box, box, sizeof *box) != 0 || 2 * tsr_region_count(box) < tsr_region_count(&target->box))
        return false;
    if (tsr_shifts_across(load, -1)) return false;
    tsr_regions edges = {0};
    (void)TSR_PUSH(arena_of(chain), edges, target->box);
    tsr_regions_remove(arena_of(chain), &edges, box);
    tsr_regions_remove(arena_of(chain), &target->untouched, box);
    for (int i = 0; i < edges.count; i++) {
        tsr_field_access slots[] = {{.field = target->field}, {.field = source->field}};
        note_read(chain, target, &edges.at[i]);
        add_stage(chain, (tsr_chain_stage){NULL, 1, 2, slots, edges.at[i], .work = staging->stage.work});
    }
    target->field = source->field;
    return true;
}

bool tsr_stencil_append(tsr_stencil_chain *chain, const tsr_statement *kernel, int dying)
{
    const tsr_kernel_size size = tsr_kernel_measure(kernel);
    tsr_field_access slots[TSR_MAX_SLOTS] = {0}, *stores = slots + size.slots - kernel->effects.count;
    struct staging staging = {chain, kernel, .stage = {kernel, .slot_count = size.slots, .slots = slots}};
    staging.stage.work = tsr_position_cost(kernel);
    chain->scalar_count += size.scalars;
    if (kernel->folded || chain->scalar_count > TSR_MAX_SCALARS) return false;
    for (int e = 0; e < kernel->effects.count; e++)
        if (kernel->effects.at[e].folds || !place_store(&staging, &kernel->effects.at[e], &stores[e])) return false;
    for (int i = 0; i < kernel->terms.count; i++) {
        const tsr_term *term = kernel->terms.at[i];
        if (term->kind == TSR_CODE_INDEX || (term->kind == TSR_CODE_LOAD && !place_load(&staging, term))) return false;
    }
    const bool is_taken_over = take_over_field(&staging, dying);
    for (int e = 0; e < kernel->effects.count; e++) {
        tsr_grid_array *array = &chain->arrays.at[stores[e].field];
        if (!note_write(chain, array, &staging.stage.box)) return false;
        stores[e].field = array->field;
    }
    const tsr_box positions = tsr_box_whole(&kernel->shape);
    if (!is_taken_over) cut(&staging, 0, &positions);
    (void)TSR_PUSH(arena_of(chain), chain->kernels, kernel);
    return staging.cells <= MOST_CELLS;
}
