/* The planner's lists of layouts, values, buffers, steps and notes. */
#include "dist/planner/planner.h"

#include <stdio.h>

const tsr_layout *tsr_planner_layout(tsr_planner *planner, tsr_layout *layout)
{
    tsr_arena *arena = planner->script.arena;
    if (!layout) tsr_reraise(arena, TSR_ERR_MEMORY);
    if (layout->table || layout->mapping.nodes) planner->ranks_seen += (size_t)layout->ranks;
    for (int i = planner->layouts.count - 1; i >= 0; i--) {
        tsr_layout *known = planner->layouts.at[i];
        if (tsr_layout_same_boxes(known, layout) && known->order == layout->order) {
            tsr_layout_release(layout);
            return known;
        }
    }
    planner->unlisted = layout; /* The push may raise, and the layout must still be released. */
    (void)TSR_PUSH(arena, planner->layouts, layout);
    planner->unlisted = NULL;
    return layout;
}

void tsr_planner_release_layouts(tsr_planner *planner, int kept)
{
    tsr_layout_release(planner->unlisted);
    planner->unlisted = NULL;
    while (planner->layouts.count > kept) tsr_layout_release(planner->layouts.at[--planner->layouts.count]);
}

int tsr_planner_value(tsr_planner *planner, tsr_dtype dtype, const tsr_layout *layout)
{
    const int value = tsr_script_value(&planner->script, dtype, &layout->shape);
    return TSR_PUSH(planner->script.arena, planner->placed, (tsr_placed){.layout = layout, .home = value});
}

const tsr_layout *tsr_planner_holders(tsr_planner *planner, int value, const tsr_view *view)
{
    const tsr_layout *stored = planner->placed.at[value].layout;
    if (stored->order == TSR_ROW_MAJOR && tsr_view_is_whole(view, &stored->shape)) return stored;
    return tsr_planner_layout(planner, tsr_layout_through(stored, view, TSR_ROW_MAJOR));
}

int tsr_planner_buffer(tsr_planner *planner, tsr_space space, size_t bytes)
{
    return TSR_PUSH(planner->script.arena, planner->buffers,
                    (tsr_buffer){space, bytes, .first_step = -1, .last_step = -1});
}

int tsr_planner_buffer_of(tsr_planner *planner, int value)
{
    const int home = planner->placed.at[value].home;
    tsr_placed *placed = &planner->placed.at[home];
    if (!placed->buffer) {
        const tsr_value *stored = &planner->script.values.at[home];
        const size_t bytes = (size_t)tsr_layout_count(placed->layout, planner->rank) * tsr_dtype_size(stored->dtype);
        const tsr_space space = stored->store || stored->kept ? TSR_SPACE_TENSOR : TSR_SPACE_WORK;
        placed->buffer = 1 + tsr_planner_buffer(planner, space, bytes);
    }
    return placed->buffer - 1;
}

tsr_address tsr_planner_address(tsr_planner *planner, int value, const tsr_view *view)
{
    tsr_address address = {.buffer = tsr_planner_buffer_of(planner, value)};
    const tsr_placed *placed = &planner->placed.at[value];
    const tsr_storage stored = placed->storage ? *placed->storage : tsr_layout_storage(placed->layout, planner->rank);
    address.offset = stored.offset;
    tsr_view_address(view, stored.stride, &address.offset, address.stride);
    return address;
}

void tsr_planner_use(tsr_planner *planner, int buffer)
{
    if (buffer < 0) return;
    tsr_buffer *used = &planner->buffers.at[buffer];
    if (used->first_step < 0) used->first_step = planner->step_count;
    used->last_step = planner->step_count;
}

void tsr_planner_add(tsr_planner *planner, tsr_step *step)
{
    *(planner->last_step ? &planner->last_step->next : &planner->first_step) = step;
    step->label = planner->notes.count > 0 ? planner->notes.at[planner->notes.count - 1].text : "";
    planner->last_step = step;
    planner->step_count++;
}

void tsr_planner_launch(tsr_planner *planner, const tsr_launch *launch, const tsr_scalar *scalars)
{
    if (launch->cell_count == 0) return;
    for (int i = 0; i < launch->cell_count; i++)
        for (int slot = 0; slot < launch->kernel.slot_count; slot++)
            tsr_planner_use(planner, launch->cells[i].access[slot].buffer);
    tsr_launch repeated = *launch;
    repeated.expected_runs = planner->expected_runs;
    planner->cell_count += (size_t)launch->cell_count;
    tsr_planner_add(planner, tsr_step_launch(planner->keep, &repeated, scalars));
}

void tsr_planner_note(tsr_planner *planner, const char *format, ...)
{
    char text[TSR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const tsr_note note = {.text = tsr_arena_format(planner->keep, "%s", text)};
    (void)TSR_PUSH(planner->keep, planner->notes, note);
}

void tsr_planner_count_bytes(tsr_planner *planner, uint64_t received, uint64_t sent)
{
    planner->figures.bytes_received += received;
    planner->figures.bytes_sent += sent;
    if (planner->notes.count == 0) return;
    planner->notes.at[planner->notes.count - 1].bytes_received += received;
    planner->notes.at[planner->notes.count - 1].bytes_sent += sent;
}

static void count_user(int *users, int *last_user, int value, int number)
{
    users[value] += last_user[value] != number;
    last_user[value] = number;
}

const int *tsr_count_users(const tsr_planner *planner, bool of_homes)
{
    const tsr_script *script = &planner->script;
    const tsr_placed *placed = planner->placed.at;
    int *users = TSR_NEW(script->arena, int, script->values.count);
    int *last_user = TSR_NEW(script->arena, int, script->values.count);
    for (int at = 0; at < script->statements.count; at++) {
        const tsr_statement *statement = script->statements.at[at];
        for (int e = 0; e < statement->effects.count; e++) {
            const int value = statement->effects.at[e].value;
            count_user(users, last_user, of_homes ? placed[value].home : value, at + 1);
        }
        TSR_EACH_PIECE (piece, statement)
            count_user(users, last_user, of_homes ? placed[piece->value].home : piece->value, at + 1);
    }
    return users;
}
