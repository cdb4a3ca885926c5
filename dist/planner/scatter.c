#include "dist/planner/scatter.h"

#include "dist/planner/chain.h"
#include "dist/planner/phases.h"

enum { LEAST_POSITIONS = 1 << 14, MOST_PIECES = 64, MOST_CELLS = 64, LOOK_BACK = 12 };

/* Whether a load takes each element of a value at most once, and in the order in which it is stored. */
static bool moves_each_once(const tsr_term *load, int value)
{
    for (const tsr_piece *piece = load->pieces; piece < load->pieces + load->piece_count; piece++) {
        if (piece->value != value) continue;
        const tsr_view view = tsr_piece_within(piece, &piece->box);
        if (!tsr_view_keeps_order(&view) || tsr_view_repeats(&view)) return false;
        if (tsr_term_may_read(&(tsr_term){.piece_count = (int)(piece - load->pieces), .pieces = load->pieces}, value,
                              &view))
            return false;
    }
    return true;
}

/* The elements of a view that only shifts. */
static tsr_box elements_of(tsr_view view)
{
    tsr_box elements = {.ndim = view.stored_ndim};
    for (int j = 0; j < view.stored_ndim; j++) tsr_view_stored_range(&view, j, &elements.lo[j], &elements.hi[j]);
    return elements;
}

/* A bound on the cells into which a kernel would be cut by its own loads and by scattering a value. */
static bool has_few_cells(const tsr_statement *kernel, const tsr_term *load, int value)
{
    TSR_EACH_PIECE (piece, kernel)
        if (tsr_box_count(&piece->box) < tsr_shape_count(&kernel->shape)) return false;
    double cells = 1;
    for (int axis = 0; axis < kernel->shape.ndim; axis++) {
        int64_t starts[MOST_CELLS] = {0};
        int count = 1;
        for (const tsr_effect *store = kernel->effects.at; store < kernel->effects.at + kernel->effects.count; store++)
            for (const tsr_piece *piece = load->pieces; piece < load->pieces + load->piece_count; piece++) {
                if (store->value != value || piece->value != value) continue;
                const tsr_box elements = elements_of(tsr_piece_within(piece, &piece->box));
                tsr_box box = tsr_box_whole(&kernel->shape);
                if (!tsr_view_preimage(&store->view, &elements, &box)) continue;
                int at = 0;
                while (at < count && starts[at] != box.lo[axis]) at++;
                if (at == MOST_CELLS) return false;
                starts[at] = box.lo[axis];
                count += at == count;
            }
        cells *= count;
    }
    return cells <= MOST_CELLS;
}

static bool uses_home(const tsr_planner *planner, const tsr_statement *statement, int home)
{
    TSR_EACH_PIECE (piece, statement)
        if (planner->placed.at[piece->value].home == home) return true;
    for (int e = 0; e < statement->effects.count; e++)
        if (planner->placed.at[statement->effects.at[e].value].home == home) return true;
    return false;
}

static bool is_in_chain(const tsr_planner *planner, int at)
{
    for (int i = 0; i < planner->chains.count; i++)
        if (at >= planner->chains.at[i].first && at < planner->chains.at[i].first + planner->chains.at[i].count)
            return true;
    return false;
}

static bool is_plain_kernel(const tsr_planner *planner, int at)
{
    const tsr_statement *statement = planner->script.statements.at[at];
    return tsr_statement_is_kernel(statement) && !statement->folded && statement->placement->copies == 1 &&
           tsr_shape_count(&statement->placement->largest) >= LEAST_POSITIONS && !is_in_chain(planner, at);
}

/* Whether the kernel that writes a value may write the destination of the copy at `at` instead. */
static bool writer_can_scatter(const tsr_planner *planner, int at, int value)
{
    const tsr_script *script = &planner->script;
    const tsr_effect *copy = &script->statements.at[at]->effects.at[0];
    const tsr_placed *destination = &planner->placed.at[copy->value];
    if (planner->placed.at[value].layout->order != destination->layout->order) return false;
    for (int i = at - 1; i >= 0 && i >= at - LOOK_BACK; i--) {
        const tsr_statement *statement = script->statements.at[i];
        /* A borrowed buffer's uses are only kept apart from a write if a standalone operation lies between them. */
        if (!tsr_statement_is_kernel(statement) || uses_home(planner, statement, destination->home)) return false;
        if (!tsr_statement_writes(statement, value)) continue;
        for (int e = 0; e < statement->effects.count; e++) {
            const tsr_effect *store = &statement->effects.at[e];
            if (planner->placed.at[store->value].scattered_by) return false; /* Its cells have not been counted. */
            if (store->value == value && !tsr_view_keeps_order(&store->view)) return false;
        }
        return is_plain_kernel(planner, i) && !tsr_statement_reads(statement, value) &&
               has_few_cells(statement, copy->term, value);
    }
    return false;
}

void tsr_find_scatters(tsr_planner *planner)
{
    const tsr_script *script = &planner->script;
    if (planner->machine->mechanisms_off & TSR_SCATTERING) return;
    const int *users = NULL;
    for (int at = 1; at < script->statements.count; at++) {
        const tsr_statement *copy = script->statements.at[at];
        if (copy->effects.count != 1 || !is_plain_kernel(planner, at)) continue;
        const tsr_term *load = copy->effects.at[0].term;
        if (load->piece_count < 2 || load->piece_count > MOST_PIECES) continue;
        if (!users) users = tsr_count_users(planner, false);
        for (int p = 0; p < load->piece_count; p++) {
            const int value = load->pieces[p].value;
            const tsr_value *temporary = &script->values.at[value];
            const bool has_other_users = users[value] != 2 || planner->placed.at[value].has_twin;
            if (has_other_users || temporary->store || temporary->kept) continue;
            if (writer_can_scatter(planner, at, value) && moves_each_once(load, value))
                planner->placed.at[value].scattered_by = copy;
        }
    }
}

/* Where the copy would put each element that a piece reads at `positions`, by the positions of the effect. */
static tsr_address destination_of(tsr_planner *planner, const tsr_effect *effect, const tsr_piece *piece,
                                  const tsr_box *positions)
{
    const tsr_effect *copy = &planner->placed.at[effect->value].scattered_by->effects.at[0];
    const tsr_address to = tsr_planner_address(planner, copy->value, &copy->view);
    const tsr_view read = tsr_piece_within(piece, positions);
    tsr_address address = {to.buffer, .offset = to.offset};
    for (int axis = 0; axis < positions->ndim; axis++) address.offset += positions->lo[axis] * to.stride[axis];
    int64_t by_element[TSR_MAX_NDIM] = {0};
    for (int j = 0; j < read.stored_ndim; j++) {
        if (read.axis[j] >= 0) by_element[j] = to.stride[read.axis[j]];
        address.offset -= read.offset[j] * by_element[j];
    }
    tsr_view_address(&effect->view, by_element, &address.offset, address.stride);
    return address;
}

/* Take a box out of the fragments, and leave what was around it as smaller ones. */
static void remove_box(tsr_arena *arena, tsr_need *stores, const tsr_box *removed)
{
    for (int i = stores->fragments.count - 1; i >= 0; i--) {
        tsr_fragment around = stores->fragments.at[i];
        tsr_box common = around.box;
        if (!tsr_box_intersect(&common, removed)) continue;
        stores->fragments.at[i] = stores->fragments.at[--stores->fragments.count];
        for (int axis = 0; axis < common.ndim; axis++) {
            tsr_fragment below = around, above = around;
            below.box.hi[axis] = around.box.lo[axis] = common.lo[axis];
            above.box.lo[axis] = around.box.hi[axis] = common.hi[axis];
            if (tsr_box_count(&below.box) > 0) (void)TSR_PUSH(arena, stores->fragments, below);
            if (tsr_box_count(&above.box) > 0) (void)TSR_PUSH(arena, stores->fragments, above);
        }
    }
}

tsr_address tsr_spill_address(const tsr_planner *planner, const tsr_spill *spill, const tsr_view *view)
{
    const tsr_storage stored = tsr_storage_dense(&spill->elements, planner->placed.at[spill->value].layout->order);
    tsr_address address = {spill->buffer, .offset = stored.offset};
    tsr_view_address(view, stored.stride, &address.offset, address.stride);
    return address;
}

static tsr_address add_spill(tsr_planner *planner, const tsr_effect *effect, const tsr_box *positions)
{
    tsr_view stored = effect->view;
    tsr_view_crop(&stored, positions);
    const size_t bytes = (size_t)tsr_box_count(positions) * tsr_dtype_size(effect->term->dtype);
    const tsr_spill spill = {effect->value, tsr_planner_buffer(planner, TSR_SPACE_WORK, bytes), elements_of(stored)};
    (void)TSR_PUSH(planner->script.arena, planner->spills, spill);
    return tsr_spill_address(planner, &spill, &effect->view);
}

void tsr_scatter_fragments(tsr_planner *planner, const tsr_effect *effect, const tsr_box *block, tsr_need *stores)
{
    tsr_arena *arena = planner->script.arena;
    const tsr_statement *copy = planner->placed.at[effect->value].scattered_by;
    const tsr_term *load = copy->effects.at[0].term;
    const tsr_fragment unmoved = {*block, .address.buffer = -1};
    (void)TSR_PUSH(arena, stores->fragments, unmoved);
    for (const tsr_piece *piece = load->pieces; piece < load->pieces + load->piece_count; piece++) {
        tsr_box positions;
        if (piece->value != effect->value || !tsr_layout_box(copy->placement, planner->rank, &positions)) continue;
        if (!tsr_box_intersect(&positions, &piece->box)) continue;
        const tsr_box elements = elements_of(tsr_piece_within(piece, &positions));
        tsr_fragment moved = {.box = *block};
        if (!tsr_view_preimage(&effect->view, &elements, &moved.box)) continue;
        moved.address = destination_of(planner, effect, piece, &positions);
        remove_box(arena, stores, &moved.box);
        (void)TSR_PUSH(arena, stores->fragments, moved);
    }
    for (tsr_fragment *left = stores->fragments.at; left < stores->fragments.at + stores->fragments.count; left++)
        if (left->address.buffer < 0) left->address = add_spill(planner, effect, &left->box);
}
