/* Watching the subscripts in a loop: which axes they move along, and for how long they move evenly. */
#include <stdlib.h>

#include "src/array/tracer.h"

/* Sums of an extent and a subscript up to this size do not overflow. */
#define LARGEST_WATCHED ((int64_t)1 << 60)

void tsr_step_note_fixed(tsr_loops_state *loops, int64_t number)
{
    tsr_hash_word(&loops->samples[loops->present].fixed, (uint64_t)number);
}

void tsr_step_note_sign(tsr_loops_state *loops, tsr_integer number)
{
    tsr_step_sample *sample = &loops->samples[loops->present];
    tsr_step_note_fixed(loops, number < 0);
    const tsr_integer margin = number < 0 ? -number - 1 : number;
    if (sample->count == TSR_MOST_SAMPLED || margin > INT64_MAX)
        loops->is_plain = false;
    else
        sample->numbers[sample->count++] = (int64_t)margin;
}

/* Note how a subscript is counted from the end and clamped to [lowest, highest], and give the outcome. */
static int64_t note_position(tsr_loops_state *loops, int64_t given, int64_t extent, int64_t lowest, int64_t highest)
{
    if (llabs(given) > LARGEST_WATCHED) {
        loops->is_plain = false;
        return 0;
    }
    const int64_t position = given < 0 ? given + extent : given;
    tsr_step_note_sign(loops, given);
    tsr_step_note_sign(loops, position - lowest);
    tsr_step_note_sign(loops, highest - position);
    return tsr_min64(tsr_max64(position, lowest), highest);
}

/* An index that was read from a tensor may be anything in the next step. */
static bool may_move(const tsr_object *item)
{
    return item->loop_depth > 0 || item->kind == TSR_OBJECT_TENSOR;
}

static void mark_moving(const tsr_loops_state *loops, const tsr_object *tensor, int axis)
{
    tsr_array_buffer *buffer = tensor->buffer;
    if (buffer->moved_in != loops->nest) buffer->moving_axes = 0;
    buffer->moved_in = loops->nest;
    for (int j = 0; j < tensor->view->stored_ndim; j++)
        if (tensor->view->axis[j] == axis) buffer->moving_axes |= 1U << j;
}

static bool needs_watching(const tsr_loops_state *loops, const tsr_object *tensor, const tsr_object *item)
{
    return loops->is_plain && (tsr_changes_with_step(loops, item) || tsr_changes_with_step(loops, tensor));
}

void tsr_step_note_index(tsr_tracer *tracer, const tsr_object *tensor, int axis, const tsr_object *item, int64_t index)
{
    tsr_loops_state *loops = &tracer->loops;
    if (loops->depth > 0 && may_move(item)) mark_moving(loops, tensor, axis);
    const int64_t extent = tensor->view->shape.extent[axis];
    if (needs_watching(loops, tensor, item)) note_position(loops, index, extent, 0, extent - 1);
}

static void watch_slice(tsr_loops_state *loops, tsr_slice slice, int64_t extent)
{
    const bool forward = slice.step > 0;
    const int64_t lowest = forward ? 0 : -1, highest = lowest + extent;
    int64_t start = forward ? lowest : highest, stop = forward ? highest : lowest;
    if (slice.start != TSR_OPEN) start = note_position(loops, slice.start, extent, lowest, highest);
    if (slice.stop != TSR_OPEN) stop = note_position(loops, slice.stop, extent, lowest, highest);
    const int64_t length = forward ? stop - start : start - stop;
    tsr_step_note_fixed(loops, slice.step);
    tsr_hash_word(&loops->samples[loops->present].lengths, (uint64_t)length);
    /* An extent of 0 or 1 changes what operations record, and with longer strides the extent does not grow evenly. */
    if (llabs(slice.step) == 1 && length >= 2)
        tsr_step_note_sign(loops, length - 2);
    else
        tsr_step_note_fixed(loops, ~length);
}

static unsigned pace_of(const tsr_object *bound)
{
    return bound->kind == TSR_OBJECT_NUMBER ? bound->pace : bound->kind == TSR_OBJECT_TENSOR;
}

void tsr_step_note_slice(tsr_tracer *tracer, tsr_object *tensor, int axis, const tsr_object *item, tsr_slice slice)
{
    tsr_loops_state *loops = &tracer->loops;
    if (loops->depth == 0) return;
    if (needs_watching(loops, tensor, item)) watch_slice(loops, slice, tensor->view->shape.extent[axis]);
    const tsr_object *start = &item->items[0], *stop = &item->items[1];
    if (may_move(item) || may_move(start) || may_move(stop)) mark_moving(loops, tensor, axis);
    if (item->loop_depth > tensor->loop_depth) tensor->loop_depth = item->loop_depth;
    tensor->pace |= pace_of(stop) - pace_of(start);
}
