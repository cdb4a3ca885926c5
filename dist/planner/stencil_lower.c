/* The statement of a stencil chain, and its steps: one exchange of deep halos, and the routine "stencil". */
#include <inttypes.h>

#include "dist/planner/exchange.h"
#include "dist/planner/phases.h"
#include "dist/planner/stencil.h"
#include "src/device/routine.h"
#include "src/fusion/terms.h"

enum { MOST_IMAGES = 27, ALIGNMENT = 256 };

/* A copy of a region that lies `shift` further on, beyond the ends of periodic axes. */
struct image {
    tsr_region box;
    int64_t shift[TSR_GRID_NDIM];
};

typedef TSR_LIST(tsr_patch) patch_list;

struct stencil_lowering {
    tsr_planner *planner;
    const tsr_stencil_chain *chain;
    tsr_stencil problem;
    tsr_field *fields;
    tsr_scalar scalars[TSR_MAX_SCALARS];
    int aside; /* This buffer takes the inputs that the outputs would overwrite. */
    TSR_LIST(tsr_need) needs;
    TSR_LIST(int) needers; /* Each need is for an input of this array. */
};

/* List the parts of a region's images that lie in `within`, and return how many there are. */
static int list_images(const tsr_stencil_chain *chain, const tsr_region *region, const tsr_region *within,
                       struct image *images)
{
    int count = 0;
    for (int choice = 0; choice < MOST_IMAGES; choice++) {
        struct image image = {.box = *region};
        bool exists = true;
        for (int axis = 0, rest = choice; axis < TSR_GRID_NDIM; axis++, rest /= 3) {
            image.shift[axis] = (rest % 3 - 1) * chain->grid.hi[axis];
            image.box = tsr_region_moved(image.box, axis, image.shift[axis]);
            exists &= image.shift[axis] == 0 || (chain->is_periodic[axis] && region->hi[axis] < TSR_ENDLESS);
        }
        if (exists && tsr_region_intersect(&image.box, within)) images[count++] = image;
    }
    return count;
}

/* Narrow a region of an array to a rank's block, and say whether any of it is left. */
static bool own_part(const tsr_stencil_chain *chain, const tsr_grid_array *array, int rank, tsr_region *region)
{
    tsr_box elements;
    if (!tsr_layout_box(chain->planner->placed.at[array->value].layout, rank, &elements)) return false;
    const tsr_region block = tsr_array_region(array, &elements);
    return tsr_region_intersect(region, &block);
}

/* The least region that holds a rank's outputs, or with a rank of -1 those of all. It is false if there are none. */
static bool find_domain(const tsr_stencil_chain *chain, int rank, tsr_region *domain)
{
    bool has_outputs = false;
    for (const tsr_grid_array *array = chain->arrays.at; array < chain->arrays.at + chain->arrays.count; array++)
        for (int i = 0; i < array->outputs.count; i++) {
            tsr_region output = array->outputs.at[i];
            if (rank >= 0 && !own_part(chain, array, rank, &output)) continue;
            if (!has_outputs) *domain = output;
            tsr_region_include(domain, &output);
            has_outputs = true;
        }
    return has_outputs;
}

static tsr_box box_in_frame(const tsr_stencil_chain *chain, const tsr_region *region)
{
    tsr_box box = {.ndim = TSR_GRID_NDIM};
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
        box.lo[axis] = region->lo[axis] - chain->frame.lo[axis];
        box.hi[axis] = region->hi[axis] - chain->frame.lo[axis];
    }
    return box;
}

static void halo_of_rank(const void *argument, int rank, tsr_box *box)
{
    const tsr_stencil_chain *chain = argument;
    tsr_region domain;
    if (!find_domain(chain, rank, &domain)) return;
    domain = tsr_region_widened(domain, &chain->margin);
    *box = box_in_frame(chain, &domain);
}

static void add_need(struct stencil_lowering *lowering, int number, const tsr_region *input)
{
    const tsr_stencil_chain *chain = lowering->chain;
    const tsr_grid_array *array = &chain->arrays.at[number];
    tsr_script *script = &lowering->planner->script;
    struct image images[MOST_IMAGES];
    const int count = list_images(chain, input, &chain->frame, images);
    if (count == 0) return;
    tsr_piece *pieces = TSR_NEW(script->arena, tsr_piece, count);
    for (int i = 0; i < count; i++) {
        tsr_region source = chain->frame;
        for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
            source = tsr_region_moved(source, axis, -images[i].shift[axis]);
        pieces[i] = (tsr_piece){box_in_frame(chain, &images[i].box), array->value, tsr_array_view(array, &source)};
    }
    const tsr_need need = {chain->halos, .load = tsr_term_pieces(script, count, pieces)};
    (void)TSR_PUSH(script->arena, lowering->needs, need);
    (void)TSR_PUSH(script->arena, lowering->needers, number);
}

/* `address` counts positions from `corner`. */
static tsr_patch patch_of(const tsr_region *box, const tsr_address *address, const int64_t *corner)
{
    tsr_patch patch = {*box, address->buffer, .offset = address->offset};
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
        patch.stride[axis] = address->stride[axis];
        patch.offset -= corner[axis] * address->stride[axis];
    }
    return patch;
}

/* Copy a fragment to work memory, and say where it then lies. */
static tsr_address set_aside(const struct stencil_lowering *lowering, tsr_dtype dtype, const tsr_fragment *fragment)
{
    tsr_planner *planner = lowering->planner;
    const tsr_box *box = &fragment->box;
    const tsr_storage dense = tsr_storage_dense(box, TSR_ROW_MAJOR);
    size_t *bytes = &planner->buffers.at[lowering->aside].bytes;
    const size_t size = tsr_dtype_size(dtype), start = (*bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    *bytes = start + (size_t)tsr_box_count(box) * size;
    tsr_address copy = {lowering->aside, .offset = dense.offset + (int64_t)(start / size)};
    memcpy(copy.stride, dense.stride, TSR_GRID_NDIM * sizeof *copy.stride);
    const tsr_kernel kernel = tsr_kernel_copy(planner->keep, dtype, false);
    const tsr_cell cell = tsr_cell_make(planner->keep, &kernel, box->ndim, box->lo, box->hi, 0,
                                        (const tsr_address *[]){&fragment->address, &copy});
    tsr_planner_launch(planner, &(tsr_launch){kernel, 1, .cells = tsr_arena_copy(planner->keep, &cell, sizeof cell)},
                       NULL);
    return copy;
}

static bool is_overwritten(const tsr_grid_array *array, const tsr_term *input)
{
    for (const tsr_piece *piece = input->pieces; piece < input->pieces + input->piece_count && array->outputs.count;
         piece++) {
        const tsr_view view = tsr_piece_within(piece, &piece->box);
        const tsr_region read = tsr_array_region_of_view(array, &view);
        if (tsr_regions_touch(&array->outputs, &read)) return true;
    }
    return false;
}

static void list_inputs(struct stencil_lowering *lowering, int number)
{
    tsr_planner *planner = lowering->planner;
    const tsr_stencil_chain *chain = lowering->chain;
    const tsr_grid_array *array = &chain->arrays.at[number];
    tsr_field *field = &lowering->fields[array->first_field];
    patch_list inputs = {0};
    for (int i = 0; i < lowering->needs.count; i++) {
        const tsr_need *need = &lowering->needs.at[i];
        if (lowering->needers.at[i] != number) continue;
        const bool is_at_risk = is_overwritten(array, need->load);
        for (int f = 0; f < need->fragments.count; f++) {
            const tsr_fragment *part = &need->fragments.at[f];
            tsr_region box;
            for (int axis = 0; axis < TSR_GRID_NDIM; axis++) {
                box.lo[axis] = part->box.lo[axis] + chain->frame.lo[axis];
                box.hi[axis] = part->box.hi[axis] + chain->frame.lo[axis];
            }
            const tsr_address address =
                is_at_risk && !part->is_remote ? set_aside(lowering, field->dtype, part) : part->address;
            (void)TSR_PUSH(planner->keep, inputs, patch_of(&box, &address, chain->frame.lo));
        }
    }
    field->input_count = inputs.count;
    field->inputs = inputs.at;
}

static void list_outputs(struct stencil_lowering *lowering, const tsr_grid_array *array)
{
    tsr_planner *planner = lowering->planner;
    patch_list outputs = {0};
    for (int i = 0; i < array->outputs.count; i++) {
        tsr_region box = array->outputs.at[i];
        if (!own_part(lowering->chain, array, planner->rank, &box)) continue;
        const tsr_view view = tsr_array_view(array, &box);
        const tsr_address address = tsr_planner_address(planner, array->value, &view);
        (void)TSR_PUSH(planner->keep, outputs, patch_of(&box, &address, box.lo));
    }
    if (outputs.count == 0) return;
    lowering->fields[array->field].output_count = outputs.count;
    lowering->fields[array->field].outputs = outputs.at;
}

static const tsr_field_access *locate_slots(tsr_planner *planner, const tsr_chain_stage *stage)
{
    tsr_field_access *slots = tsr_arena_copy(planner->keep, stage->slots, (size_t)stage->slot_count * sizeof *slots);
    for (tsr_field_access *slot = slots; slot < slots + stage->load_count; slot++) {
        if (slot->field >= 0) continue;
        const tsr_address address = tsr_planner_address(planner, slot->buffer, &(tsr_view){0});
        slot->buffer = address.buffer;
        slot->offset = address.offset;
    }
    return slots;
}

static void list_stages(struct stencil_lowering *lowering)
{
    tsr_planner *planner = lowering->planner;
    const tsr_stencil_chain *chain = lowering->chain;
    tsr_stencil *problem = &lowering->problem;
    TSR_LIST(tsr_stage) stages = {0};
    tsr_stage stage = {0};
    for (const tsr_chain_stage *each = chain->stages.at; each < chain->stages.at + chain->stages.count; each++) {
        if (!each->kernel) {
            stage.kernel = tsr_kernel_copy(planner->keep, lowering->fields[each->slots->field].dtype, false);
        } else if (each == chain->stages.at || each->kernel != each[-1].kernel) {
            stage.first_scalar = problem->scalar_count;
            stage.kernel = tsr_lower_code(planner, each->kernel, lowering->scalars + stage.first_scalar);
            problem->scalar_count += stage.kernel.scalar_count;
        }
        stage.margin = each->margin;
        stage.slots = locate_slots(planner, each);
        tsr_region box = each->box;
        for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
            if (chain->is_periodic[axis] && tsr_region_extent(&box, axis) == chain->grid.hi[axis]) {
                box.lo[axis] = -TSR_ENDLESS;
                box.hi[axis] = TSR_ENDLESS;
            }
        const tsr_region reach = tsr_region_widened(problem->domain, &each->margin);
        struct image images[MOST_IMAGES];
        const int count = list_images(chain, &box, &reach, images);
        for (int i = 0; i < count; i++) {
            stage.box = images[i].box;
            (void)TSR_PUSH(planner->keep, stages, stage);
        }
    }
    problem->stage_count = stages.count;
    problem->stages = stages.at;
}

static uint64_t use_patches(tsr_planner *planner, const tsr_field *field, int count, const tsr_patch *patches)
{
    double elements = 0;
    for (int i = 0; i < count; i++) {
        tsr_planner_use(planner, patches[i].buffer);
        elements += tsr_region_count(&patches[i].box);
    }
    return (uint64_t)elements * tsr_dtype_size(field->dtype);
}

static void add_routine(struct stencil_lowering *lowering)
{
    tsr_planner *planner = lowering->planner;
    const tsr_stencil *problem = &lowering->problem;
    tsr_step *step = tsr_step_routine(planner->keep, TSR_ROUTINE_STENCIL, problem, sizeof *problem,
                                      problem->scalar_count, lowering->scalars);
    for (const tsr_field *field = problem->fields; field < problem->fields + problem->field_count; field++)
        step->bytes += use_patches(planner, field, field->input_count, field->inputs) +
                       use_patches(planner, field, field->output_count, field->outputs);
    for (const tsr_stage *stage = problem->stages; stage < problem->stages + problem->stage_count; stage++)
        for (int slot = 0; slot < stage->kernel.slot_count; slot++)
            if (stage->slots[slot].field < 0) tsr_planner_use(planner, stage->slots[slot].buffer);
    tsr_planner_add(planner, step);
    planner->cell_count += (size_t)problem->stage_count;
    planner->figures.kernels++;
}

/* Each kernel is shown once, however many steps repeat it. */
static void note_chain(tsr_planner *planner, const tsr_stencil_chain *chain)
{
    uint64_t *signatures = TSR_NEW(planner->script.arena, uint64_t, chain->kernels.count);
    int kinds = 0;
    for (int i = 0; i < chain->kernels.count; i++) {
        int first = 0;
        signatures[i] = tsr_kernel_signature(chain->kernels.at[i]);
        while (signatures[first] != signatures[i]) first++;
        if (first == i) tsr_note_statement(planner, chain->kernels.at[i]);
        kinds += first == i;
    }
    tsr_shape halo = {.ndim = chain->layout->shape.ndim};
    for (int j = 0; j < halo.ndim; j++) {
        const int axis = chain->arrays.at[0].view.axis[j];
        halo.extent[j] = tsr_max64(-chain->margin.lo[axis], chain->margin.hi[axis]);
    }
    tsr_planner_note(planner, "tiles that each run %d kernels like the last %d, with a halo of %s",
                     chain->kernels.count, kinds, tsr_shape_text(&halo).text);
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_stencil_chain *chain = statement->choice;
    struct stencil_lowering lowering = {planner, chain,
                                        .fields = TSR_NEW(planner->keep, tsr_field, chain->arrays.count)};
    lowering.problem = (tsr_stencil){.margin = chain->margin,
                                     .ndim = chain->layout->shape.ndim,
                                     .field_count = chain->arrays.count,
                                     .fields = lowering.fields,
                                     .expected_runs = planner->expected_runs};
    lowering.aside = tsr_planner_buffer(planner, TSR_SPACE_WORK, 0);
    note_chain(planner, chain);
    for (int i = 0; i < chain->arrays.count; i++) {
        const tsr_grid_array *array = &chain->arrays.at[i];
        lowering.fields[i] =
            (tsr_field){planner->script.values.at[array->value].dtype, .margin = chain->field_margins[i]};
        for (int input = 0; input < array->inputs.count; input++) add_need(&lowering, i, &array->inputs.at[input]);
    }
    tsr_messages *messages = tsr_exchange_begin(planner, lowering.needs.count, lowering.needs.at);
    for (int i = 0; i < chain->arrays.count; i++) {
        list_inputs(&lowering, i);
        list_outputs(&lowering, &chain->arrays.at[i]);
    }
    tsr_messages_wait(planner, messages);
    if (!find_domain(chain, planner->rank, &lowering.problem.domain)) return;
    list_stages(&lowering);
    add_routine(&lowering);
}

/* No graph has this operation, so it needs only the slots that follow placement. */
static const tsr_operation tiling = {"time tiling", .may_overlap = tsr_overlap_never, .lower = lower};
static const tsr_node tiling_node = {.operation = &tiling};

static void add_operand(tsr_script *script, tsr_statement *statement, int value)
{
    const tsr_view whole = tsr_view_whole(&script->values.at[value].shape);
    if (!tsr_statement_reads(statement, value))
        (void)TSR_PUSH(script->arena, statement->terms, tsr_term_load(script, value, &whole));
}

/* The view of a region of an array, with the value's own axes. */
static tsr_view stored_view(const tsr_script *script, const tsr_grid_array *array, const tsr_region *region)
{
    tsr_view view = tsr_view_whole(&script->values.at[array->value].shape);
    for (int j = 0; j < view.stored_ndim; j++) {
        const int axis = array->view.axis[j];
        tsr_view_slice(&view, j, region->lo[axis] + array->view.offset[j], 1, tsr_region_extent(region, axis));
    }
    return view;
}

tsr_statement *tsr_stencil_statement(tsr_stencil_chain *chain)
{
    tsr_planner *planner = chain->planner;
    tsr_script *script = &planner->script;
    tsr_statement *statement = TSR_NEW(script->arena, tsr_statement, 1);
    *statement = (tsr_statement){&tiling_node, chain->layout->shape, .choice = chain};
    for (const tsr_grid_array *array = chain->arrays.at; array < chain->arrays.at + chain->arrays.count; array++) {
        if (array->inputs.count > 0) add_operand(script, statement, array->value);
        for (int i = 0; i < array->outputs.count; i++) {
            const tsr_effect output = {.value = array->value,
                                       .view = stored_view(script, array, &array->outputs.at[i])};
            (void)TSR_PUSH(script->arena, statement->effects, output);
        }
    }
    for (const tsr_chain_stage *stage = chain->stages.at; stage < chain->stages.at + chain->stages.count; stage++)
        for (int slot = 0; slot < stage->load_count; slot++)
            if (stage->slots[slot].field < 0) add_operand(script, statement, stage->slots[slot].buffer);

    find_domain(chain, -1, &chain->frame);
    chain->frame = tsr_region_widened(chain->frame, &chain->margin);
    const tsr_box frame = box_in_frame(chain, &chain->frame);
    const tsr_shape shape = tsr_box_shape(&frame);
    chain->halos = tsr_planner_layout(
        planner, tsr_layout_tabulate(planner->machine->ranks, &shape, TSR_ROW_MAJOR, halo_of_rank, chain));
    return statement;
}
