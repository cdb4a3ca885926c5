/* A kernel as passes of the library's loops over a tile, with values in registers that are reused. */
#include "backends/native/translation.h"

static int take_register(translation *t, value *owner)
{
    owner->owns_register = true;
    return t->free_count > 0 ? t->free_registers[--t->free_count] : tsr_new_register(t, t->tile_bytes);
}

/* A value that is stored is computed in its destination, unless a later line still needs what is there. */
static int place_result(translation *t, int at)
{
    value *result = &t->values[at];
    const tsr_code *store = &t->kernel->code[result->store];
    if (result->store > 0 && tsr_is_in_place(t, store) &&
        tsr_last_use_of_buffer(t, TSR_CODE_LOAD, access_of(t, store)->buffer) <= at)
        return store->slot;
    return take_register(t, result);
}

/* A result may take over an operand's register only if their elements are the same size. */
static void free_arguments(translation *t, int at, bool of_any_size)
{
    const tsr_code *line = &t->kernel->code[at];
    for (int k = 0; k < argument_count(line); k++) {
        value *argument = &t->values[line->argument[k]];
        if (!argument->owns_register || argument->last_use != at) continue;
        if (!of_any_size && size_of(&t->kernel->code[line->argument[k]]) != size_of(line)) continue;
        argument->owns_register = false;
        t->free_registers[t->free_count++] = argument->wide;
    }
}

static void spread(translation *t, int at)
{
    value *result = &t->values[at];
    result->wide = result->pace == PER_CELL ? tsr_new_register(t, t->tile_bytes) : take_register(t, result);
    tsr_emit_instruction(t, result->pace, TSR_DO_GATHER, &t->kernel->code[at], result->wide, result->single);
}

/* How a line's operation acts on its argument number `argument`; TSR_PAIRED_COUNT if it cannot share a loop. */
static tsr_paired paired_as(const tsr_code *line, int argument)
{
    if (line->kind != TSR_CODE_APPLY) return TSR_PAIRED_COUNT;
    if (line->op == TSR_OP_SUBTRACT) return argument == 0 ? TSR_PAIRED_SUBTRACT : TSR_PAIRED_SUBTRACT_FROM;
    if (line->op == TSR_OP_ADD) return TSR_PAIRED_ADD;
    return line->op == TSR_OP_MULTIPLY ? TSR_PAIRED_MULTIPLY : TSR_PAIRED_COUNT;
}

/* Have the last instruction compute this line too, if nothing else needs its own result. That saves a pass. */
static bool pair_with_last(translation *t, int at)
{
    const tsr_code *line = &t->kernel->code[at];
    const int argument = line->argument[1] == t->pairable;
    if (t->each_count == 0 || t->pairable_count != t->each_count || line->argument[argument] != t->pairable)
        return false;
    const tsr_paired inner = paired_as(&t->kernel->code[t->pairable], 0), outer = paired_as(line, argument);
    if (inner == TSR_PAIRED_COUNT || outer == TSR_PAIRED_COUNT || t->values[t->pairable].uses > 1) return false;
    tsr_vector_loop *loop = t->loops->paired[line->dtype][inner][outer];
    if (!loop) return false;
    tsr_instruction *last = &t->each[t->each_count - 1];
    last->loop = loop;
    last->in[2] = (uint16_t)t->values[line->argument[!argument]].wide;
    last->out = (uint16_t)t->values[at].wide;
    t->pairable_count = 0;
    return true;
}

static void translate_wide(translation *t, int at)
{
    const tsr_code *line = &t->kernel->code[at];
    value *result = &t->values[at];
    /* Outputs are written one after another, so one must not be read from where another goes. */
    if (line->kind == TSR_CODE_LOAD && tsr_is_in_place(t, line) &&
        !(result->is_output && tsr_last_use_of_buffer(t, TSR_CODE_STORE, access_of(t, line)->buffer) >= 0)) {
        result->wide = line->slot;
        return;
    }
    free_arguments(t, at, false);
    result->wide = place_result(t, at);
    if (!pair_with_last(t, at)) {
        tsr_emit_value(t, at, result->wide);
        t->pairable = at;
        t->pairable_count = t->each_count;
    }
    free_arguments(t, at, true);
}

/* A copy between two strided blocks, such as from a face to its ghosts, needs no register unless it transposes. */
static bool translate_copy(translation *t)
{
    if (!tsr_tiling_is_copy(t->kernel)) return false;
    const tsr_code *load = &t->kernel->code[0];
    const tsr_code *store = &t->kernel->code[1];
    if (t->values[0].pace != PER_ELEMENT || tsr_is_in_place(t, load) || tsr_is_in_place(t, store) ||
        tsr_is_streamed(t, store))
        return false;
    const tsr_tiling *tiling = &t->program->tiling;
    const int64_t along = tsr_tile_stride(&tiling->along, access_of(t, load));
    if (tiling->across.span > 1 && along != tsr_tile_stride(&tiling->along, access_of(t, store))) return false;
    tsr_instruction *copy = tsr_emit_on_slot(t, PER_ELEMENT, TSR_DO_COPY, store, store->slot, load->slot);
    copy->from_along = along * size_of(load);
    copy->from_across = tsr_tile_stride(&tiling->across, access_of(t, load)) * size_of(load);
    return true;
}

static void choose_prefetches(const translation *t)
{
    tsr_tile_program *program = t->program;
    /* Streamed stores break the processor's own prefetching, so then even a single pass needs it. */
    const int passes = program->streams && t->each_count == 2 ? 1 : t->each_count - 1 - program->streams;
    const int least_passes = program->streams ? 1 : 2;
    if (!t->large || passes < least_passes || program->fold_count > 0 || program->tiling.across.span > 1) return;
    for (int i = 0; i < t->kernel->code_count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        const bool is_read = line->kind == TSR_CODE_STORE || (line->kind == TSR_CODE_LOAD && tsr_is_leading(t, i));
        if (is_read && tsr_is_in_place(t, line)) program->prefetched[program->prefetch_count++] = line->slot;
    }
    program->prefetch_passes = passes;
    program->prefetch_width = (program->tiling.along.span - 1) / passes + 1;
}

void tsr_translate_to_passes(translation *t)
{
    if (translate_copy(t)) return;
    for (int i = 0; i < t->kernel->code_count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        if (is_output(line)) {
            tsr_translate_output(t, line, t->values[line->argument[0]].wide);
        } else if (t->values[i].pace == PER_ELEMENT) {
            translate_wide(t, i);
        } else {
            tsr_translate_single(t, i);
            if (t->values[i].wanted_wide) spread(t, i);
        }
    }
    choose_prefetches(t);
}
