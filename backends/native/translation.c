#include "backends/native/translation.h"

enum {
    STREAMED_RUN_BYTES = 4096, /* Shorter runs share too many of their cache lines with their neighbours. */
    STREAMED_BLOCK_BYTES = 256
};

static pace pace_of(const translation *t, const tsr_code *line)
{
    pace found = PER_CELL;
    for (int i = 0; i < argument_count(line); i++)
        if (t->values[line->argument[i]].pace > found) found = t->values[line->argument[i]].pace;
    if (is_output(line)) return PER_ELEMENT;
    if (line->kind != TSR_CODE_LOAD && line->kind != TSR_CODE_INDEX) return found;
    const tsr_tiling *tiling = &t->program->tiling;
    const tsr_access *access = access_of(t, line);
    if (tsr_tile_stride(&tiling->along, access) || tsr_tile_stride(&tiling->across, access)) return PER_ELEMENT;
    for (int axis = 0; axis < tiling->axis_count; axis++)
        if (access->stride[tiling->axis[axis].loop] != 0) return PER_TILE;
    return PER_CELL;
}

void tsr_study_values(translation *t)
{
    for (int i = 0; i < t->kernel->code_count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        t->values[i] = (value){.pace = pace_of(t, line), .last_use = i};
        for (int k = 0; k < argument_count(line); k++) {
            value *argument = &t->values[line->argument[k]];
            argument->last_use = i;
            argument->uses++;
            argument->wanted_wide |= t->values[i].pace == PER_ELEMENT;
            argument->is_output |= is_output(line);
            if (line->kind == TSR_CODE_STORE) argument->store = i;
        }
        if (line->kind != TSR_CODE_APPLY && line->kind != TSR_CODE_SCALAR)
            t->program->slot_size[line->slot] = line->kind == TSR_CODE_INDEX ? 1 : (uint8_t)size_of(line);
    }
}

int tsr_last_use_of_buffer(const translation *t, tsr_code_kind kind, int buffer)
{
    int last = -1;
    for (int i = 0; i < t->kernel->code_count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        if (line->kind == kind && access_of(t, line)->buffer == buffer && t->values[i].last_use > last)
            last = t->values[i].last_use;
    }
    return last;
}

static size_t take_scratch(translation *t, size_t bytes)
{
    const size_t offset = t->program->scratch_bytes;
    t->program->scratch_bytes += tsr_native_whole_lines(bytes);
    return offset;
}

int tsr_new_register(translation *t, size_t bytes)
{
    tsr_tile_program *program = t->program;
    t->register_offset[program->register_count] = take_scratch(t, bytes);
    return program->slot_count + program->scalar_count + program->register_count++;
}

tsr_instruction *tsr_emit_instruction(translation *t, pace when, tsr_instruction_kind kind, const tsr_code *line,
                                      int out, int in)
{
    tsr_instruction *instruction = when == PER_CELL ? &t->once[t->once_count++] : &t->each[t->each_count++];
    *instruction = (tsr_instruction){
        .kind = (uint8_t)kind, .size = (uint8_t)size_of(line), .out = (uint16_t)out, .in = {(uint16_t)in}};
    return instruction;
}

tsr_instruction *tsr_emit_on_slot(translation *t, pace when, tsr_instruction_kind kind, const tsr_code *line, int out,
                                  int in)
{
    const tsr_tile_program *program = t->program;
    tsr_instruction *instruction = tsr_emit_instruction(t, when, kind, line, out, in);
    instruction->along = tsr_tile_stride(&program->tiling.along, access_of(t, line)) * program->slot_size[line->slot];
    instruction->across = tsr_tile_stride(&program->tiling.across, access_of(t, line)) * program->slot_size[line->slot];
    return instruction;
}

int64_t tsr_row_bytes_of(const tsr_tile_program *program, int slot)
{
    return tsr_tile_stride(&program->tiling.across, &program->cell->access[slot]) * program->slot_size[slot];
}

/* A line that was just loaded is in the cache already, so an update in place gains nothing from going round it. */
bool tsr_is_streamed(const translation *t, const tsr_code *store)
{
    const tsr_tiling *tiling = &t->program->tiling;
    const tsr_access *access = access_of(t, store);
    if (!t->large || tsr_tile_stride(&tiling->along, access) != 1) return false;
    if (tsr_last_use_of_buffer(t, TSR_CODE_LOAD, access->buffer) >= 0) return false;
    if (tsr_tiling_fills_lines(t->program->cell, store))
        return tiling->along.span * size_of(store) % TSR_NATIVE_LINE == 0;
    return tiling->along.span * size_of(store) >= STREAMED_BLOCK_BYTES &&
           tiling->along.extent * size_of(store) >= STREAMED_RUN_BYTES;
}

bool tsr_is_in_place(const translation *t, const tsr_code *line)
{
    if (t->sweeps) return true;
    if (line->kind == TSR_CODE_STORE && tsr_is_streamed(t, line)) return false;
    return tsr_tiling_is_contiguous(&t->program->tiling, access_of(t, line));
}

bool tsr_is_leading(const translation *t, int at)
{
    const tsr_access *access = access_of(t, &t->kernel->code[at]);
    for (int i = 0; i < t->kernel->code_count; i++) {
        if (t->kernel->code[i].kind != TSR_CODE_LOAD || t->values[i].pace != PER_ELEMENT) continue;
        const tsr_access *other = access_of(t, &t->kernel->code[i]);
        if (other->buffer == access->buffer && other->offset > access->offset) return false;
    }
    return true;
}

void tsr_emit_value(translation *t, int at, int out)
{
    const tsr_code *line = &t->kernel->code[at];
    const pace when = t->values[at].pace;
    tsr_instruction *instruction = NULL;
    if (line->kind == TSR_CODE_APPLY) {
        const tsr_dtype operands = t->kernel->code[line->argument[argument_count(line) - 1]].dtype;
        instruction = tsr_emit_instruction(t, when, TSR_DO_APPLY, line, out, 0);
        instruction->loop =
            line->op == TSR_OP_CAST ? t->loops->cast[operands][line->dtype] : t->loops->apply[operands][line->op];
        for (int k = 0; k < argument_count(line); k++) {
            const value *argument = &t->values[line->argument[k]];
            instruction->in[k] = (uint16_t)(when == PER_ELEMENT ? argument->wide : argument->single);
        }
    } else {
        const tsr_instruction_kind kind = line->kind == TSR_CODE_INDEX ? TSR_DO_INDEX : TSR_DO_GATHER;
        instruction = tsr_emit_on_slot(t, when, kind, line, out, line->slot);
    }
    instruction->single = when != PER_ELEMENT;
}

void tsr_translate_single(translation *t, int at)
{
    const tsr_code *line = &t->kernel->code[at];
    value *result = &t->values[at];
    if (line->kind == TSR_CODE_SCALAR) {
        result->single = t->program->slot_count + line->slot;
    } else if (line->kind == TSR_CODE_LOAD) {
        result->single = line->slot;
    } else {
        result->single = tsr_new_register(t, TSR_MAX_ELEMENT_BYTES);
        tsr_emit_value(t, at, result->single);
    }
}

static void add_fold(translation *t, const tsr_code *line, int from)
{
    tsr_tile_program *program = t->program;
    const tsr_tiling *tiling = &program->tiling;
    const int64_t size = size_of(line);
    const int64_t outputs =
        (tiling->along.folded ? 1 : tiling->along.span) * (tiling->across.folded ? 1 : tiling->across.span);
    const size_t bytes = tsr_native_whole_lines((size_t)(outputs * size));
    const size_t levels = 65 - (size_t)__builtin_clzll((uint64_t)(tiling->steps / program->leaf_tiles) | 1);
    if (program->fold_count == 0) program->work = take_scratch(t, t->tile_bytes);
    const size_t stack = take_scratch(t, levels * bytes);
    t->folds[program->fold_count++] = (tsr_tile_fold){
        .combine = t->loops->apply[line->dtype][line->op],
        .reduce = t->loops->reduce[line->dtype][line->op],
        .identity = tsr_op_identity(line->op, line->dtype),
        .starts_from_identity =
            line->op == TSR_OP_ADD || (line->op == TSR_OP_MULTIPLY && tsr_dtype_kind(line->dtype) == TSR_KIND_FLOAT),
        .slot = line->slot,
        .value = from,
        .size = size,
        .along = tsr_tile_stride(&tiling->along, access_of(t, line)) * size,
        .across = tsr_tile_stride(&tiling->across, access_of(t, line)) * size,
        .bytes = bytes,
        .run = tiling->steps <= program->run_tiles ? stack : take_scratch(t, bytes),
        .stack = stack,
        .partial = program->partial_bytes,
    };
    program->partial_bytes += bytes;
}

void tsr_translate_output(translation *t, const tsr_code *line, int from)
{
    if (line->kind == TSR_CODE_FOLD) {
        add_fold(t, line, from);
    } else if (from != line->slot) {
        const bool streamed = tsr_is_streamed(t, line);
        tsr_emit_on_slot(t, PER_ELEMENT, streamed ? TSR_DO_STREAM : TSR_DO_SCATTER, line, line->slot, from);
        t->program->streams |= streamed;
    }
}
