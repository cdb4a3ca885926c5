#include "backends/native/program.h"

#include <stdlib.h>
#include <string.h>

#include "src/error.h"

enum {
    MOST_INSTRUCTIONS = 2 * TSR_MAX_CODE + 1,
    STREAMED_RUN_BYTES = 4096, /* shorter runs have too many lines that they share with their neighbours */
    STREAMED_BLOCK_BYTES = 256,
    LINED_ROW_BYTES = 512,    /* in shorter rows, the lines at the ends cost more than the rest gain */
    GROUPED_ROW_BYTES = 8192, /* shorter rows that are read side by side make streams too short to prefetch */
    NEAR = 16                 /* elements */
};

/* How often a value changes. */
typedef enum pace { PER_CELL, PER_TILE, PER_ELEMENT } pace;

typedef struct value {
    pace pace;
    int last_use; /* a line */
    int uses;
    int store;          /* a line that stores it, or 0 */
    bool is_output;     /* it is stored or folded */
    bool wanted_wide;   /* something reads it as a whole tile */
    bool owns_register; /* `wide` can be reused after the last use */
    int single, wide;   /* its places, as one value and as a tile */
} value;

typedef struct translation {
    const tsr_kernel *kernel;
    const tsr_loops *loops;
    tsr_tile_program *program;
    bool large, sweeps;
    size_t tile_bytes;
    value values[TSR_MAX_CODE];
    int free_count, free_registers[TSR_MAX_CODE];
    int once_count, each_count;
    int pairable, pairable_count; /* the last line that a loop computes by itself, and `each_count` after it */
    tsr_instruction once[MOST_INSTRUCTIONS], each[MOST_INSTRUCTIONS];
    size_t register_offset[TSR_MAX_REGISTERS];
    tsr_tile_fold folds[TSR_MAX_FOLDS];
} translation;

static bool is_output(const tsr_code *line)
{
    return line->kind == TSR_CODE_STORE || line->kind == TSR_CODE_FOLD;
}

static int argument_count(const tsr_code *line)
{
    return line->kind == TSR_CODE_APPLY ? tsr_op_arity(line->op) : is_output(line);
}

static int64_t size_of(const tsr_code *line)
{
    return (int64_t)tsr_dtype_size(line->dtype);
}

static const tsr_access *access_of(const translation *t, const tsr_code *line)
{
    return &t->program->cell->access[line->slot];
}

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

static void study_values(translation *t)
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

/* The last line that uses a value which lines of this kind load from, or store to, the buffer; -1 if there is none. */
static int last_use_of_buffer(const translation *t, tsr_code_kind kind, int buffer)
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

static int new_register(translation *t, size_t bytes)
{
    tsr_tile_program *program = t->program;
    t->register_offset[program->register_count] = take_scratch(t, bytes);
    return program->slot_count + program->scalar_count + program->register_count++;
}

static int take_register(translation *t, value *owner)
{
    owner->owns_register = true;
    return t->free_count > 0 ? t->free_registers[--t->free_count] : new_register(t, t->tile_bytes);
}

static tsr_instruction *emit(translation *t, pace when, tsr_instruction_kind kind, const tsr_code *line, int out,
                             int in)
{
    tsr_instruction *instruction = when == PER_CELL ? &t->once[t->once_count++] : &t->each[t->each_count++];
    *instruction = (tsr_instruction){
        .kind = (uint8_t)kind, .size = (uint8_t)size_of(line), .out = (uint16_t)out, .in = {(uint16_t)in}};
    return instruction;
}

static tsr_instruction *emit_on_slot(translation *t, pace when, tsr_instruction_kind kind, const tsr_code *line,
                                     int out, int in)
{
    const tsr_tile_program *program = t->program;
    tsr_instruction *instruction = emit(t, when, kind, line, out, in);
    instruction->along = tsr_tile_stride(&program->tiling.along, access_of(t, line)) * program->slot_size[line->slot];
    instruction->across = tsr_tile_stride(&program->tiling.across, access_of(t, line)) * program->slot_size[line->slot];
    return instruction;
}

/* A line that was just loaded is in the cache already, so an update in place gains nothing from going round it. */
static bool is_streamed(const translation *t, const tsr_code *store)
{
    const tsr_tiling *tiling = &t->program->tiling;
    const tsr_access *access = access_of(t, store);
    if (!t->large || tsr_tile_stride(&tiling->along, access) != 1) return false;
    if (last_use_of_buffer(t, TSR_CODE_LOAD, access->buffer) >= 0) return false;
    if (tsr_tiling_fills_lines(t->program->cell, store))
        return tiling->along.span * size_of(store) % TSR_NATIVE_LINE == 0;
    return tiling->along.span * size_of(store) >= STREAMED_BLOCK_BYTES &&
           tiling->along.extent * size_of(store) >= STREAMED_RUN_BYTES;
}

static bool is_in_place(const translation *t, const tsr_code *line)
{
    if (t->sweeps) return true;
    if (line->kind == TSR_CODE_STORE && is_streamed(t, line)) return false;
    return tsr_tiling_is_contiguous(&t->program->tiling, access_of(t, line));
}

/* A value that is stored is computed in its destination, unless a later line still needs what is there. */
static int place_result(translation *t, int at)
{
    value *result = &t->values[at];
    const tsr_code *store = &t->kernel->code[result->store];
    if (result->store > 0 && is_in_place(t, store) &&
        last_use_of_buffer(t, TSR_CODE_LOAD, access_of(t, store)->buffer) <= at)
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

static void emit_value(translation *t, int at, int out)
{
    const tsr_code *line = &t->kernel->code[at];
    const pace when = t->values[at].pace;
    tsr_instruction *instruction = NULL;
    if (line->kind == TSR_CODE_APPLY) {
        const tsr_dtype operands = t->kernel->code[line->argument[argument_count(line) - 1]].dtype;
        instruction = emit(t, when, TSR_DO_APPLY, line, out, 0);
        instruction->loop =
            line->op == TSR_OP_CAST ? t->loops->cast[operands][line->dtype] : t->loops->apply[operands][line->op];
        for (int k = 0; k < argument_count(line); k++) {
            const value *argument = &t->values[line->argument[k]];
            instruction->in[k] = (uint16_t)(when == PER_ELEMENT ? argument->wide : argument->single);
        }
    } else {
        const tsr_instruction_kind kind = line->kind == TSR_CODE_INDEX ? TSR_DO_INDEX : TSR_DO_GATHER;
        instruction = emit_on_slot(t, when, kind, line, out, line->slot);
    }
    instruction->single = when != PER_ELEMENT;
}

static void translate_single(translation *t, int at)
{
    const tsr_code *line = &t->kernel->code[at];
    value *result = &t->values[at];
    if (line->kind == TSR_CODE_SCALAR) {
        result->single = t->program->slot_count + line->slot;
    } else if (line->kind == TSR_CODE_LOAD) {
        result->single = line->slot;
    } else {
        result->single = new_register(t, TSR_MAX_ELEMENT_BYTES);
        emit_value(t, at, result->single);
    }
}

static void spread(translation *t, int at)
{
    value *result = &t->values[at];
    result->wide = result->pace == PER_CELL ? new_register(t, t->tile_bytes) : take_register(t, result);
    emit(t, result->pace, TSR_DO_GATHER, &t->kernel->code[at], result->wide, result->single);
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
    tsr_loop *loop = t->loops->paired[line->dtype][inner][outer];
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
    if (line->kind == TSR_CODE_LOAD && is_in_place(t, line) &&
        !(result->is_output && last_use_of_buffer(t, TSR_CODE_STORE, access_of(t, line)->buffer) >= 0)) {
        result->wide = line->slot;
        return;
    }
    free_arguments(t, at, false);
    result->wide = place_result(t, at);
    if (!pair_with_last(t, at)) {
        emit_value(t, at, result->wide);
        t->pairable = at;
        t->pairable_count = t->each_count;
    }
    free_arguments(t, at, true);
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
        .is_sum = line->op == TSR_OP_ADD,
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

static void translate_output(translation *t, const tsr_code *line, int from)
{
    if (line->kind == TSR_CODE_FOLD) {
        add_fold(t, line, from);
    } else if (from != line->slot) {
        const bool streamed = is_streamed(t, line);
        emit_on_slot(t, PER_ELEMENT, streamed ? TSR_DO_STREAM : TSR_DO_SCATTER, line, line->slot, from);
        t->program->streams |= streamed;
    }
}

/* A copy between two strided blocks, such as from a face to its ghosts, needs no register unless it transposes. */
static bool translate_copy(translation *t)
{
    if (!tsr_tiling_is_copy(t->kernel)) return false;
    const tsr_code *load = &t->kernel->code[0];
    const tsr_code *store = &t->kernel->code[1];
    if (t->values[0].pace != PER_ELEMENT || is_in_place(t, load) || is_in_place(t, store) || is_streamed(t, store))
        return false;
    const tsr_tiling *tiling = &t->program->tiling;
    const int64_t along = tsr_tile_stride(&tiling->along, access_of(t, load));
    if (tiling->across.span > 1 && along != tsr_tile_stride(&tiling->along, access_of(t, store))) return false;
    tsr_instruction *copy = emit_on_slot(t, PER_ELEMENT, TSR_DO_COPY, store, store->slot, load->slot);
    copy->from_along = along * size_of(load);
    copy->from_across = tsr_tile_stride(&tiling->across, access_of(t, load)) * size_of(load);
    return true;
}

static void translate(translation *t)
{
    if (translate_copy(t)) return;
    for (int i = 0; i < t->kernel->code_count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        if (is_output(line)) {
            translate_output(t, line, t->values[line->argument[0]].wide);
        } else if (t->values[i].pace == PER_ELEMENT) {
            translate_wide(t, i);
        } else {
            translate_single(t, i);
            if (t->values[i].wanted_wide) spread(t, i);
        }
    }
}

static int64_t row_bytes_of(const tsr_tile_program *program, int slot)
{
    return tsr_tile_stride(&program->tiling.across, &program->cell->access[slot]) * program->slot_size[slot];
}

/* A stencil's loads along one row share an address, which leaves the compiler enough registers for the rest. */
static tsr_fused_operand locate_load(const translation *t, const tsr_fused_code *fused, int at)
{
    const tsr_code *line = &t->kernel->code[at];
    const tsr_access *access = access_of(t, line);
    const size_t stride_bytes = (size_t)t->program->cell->loop_count * sizeof *access->stride;
    for (int i = 0; i < at && t->program->tiling.along.span > 1; i++) {
        const tsr_code *other = &t->kernel->code[i];
        if (other->kind != TSR_CODE_LOAD || other->dtype != line->dtype || fused->operand[i].place != other->slot)
            continue;
        const tsr_access *near = access_of(t, other);
        if (near->buffer == access->buffer && llabs(access->offset - near->offset) <= NEAR &&
            memcmp(near->stride, access->stride, stride_bytes) == 0)
            return (tsr_fused_operand){
                .place = other->slot, .shift = (int)(access->offset - near->offset), .in_slot = true};
    }
    return (tsr_fused_operand){.place = line->slot, .in_slot = true};
}

static bool is_leading(const translation *t, int at)
{
    const tsr_access *access = access_of(t, &t->kernel->code[at]);
    for (int i = 0; i < t->kernel->code_count; i++) {
        if (t->kernel->code[i].kind != TSR_CODE_LOAD || t->values[i].pace != PER_ELEMENT) continue;
        const tsr_access *other = access_of(t, &t->kernel->code[i]);
        if (other->buffer == access->buffer && other->offset > access->offset) return false;
    }
    return true;
}

/* Only a sweep's rows are the tile's own. */
static int slot_with_step_of(const translation *t, int slot)
{
    const tsr_tile_program *program = t->program;
    for (int other = 0; t->sweeps && other < slot; other++)
        if (row_bytes_of(program, other) == row_bytes_of(program, slot)) return other;
    return slot;
}

static bool has_one_output(const tsr_kernel *kernel)
{
    return !is_output(&kernel->code[kernel->code_count - 2]);
}

static void choose_storing(const translation *t, tsr_fused_code *fused)
{
    const tsr_code *store = &t->kernel->code[t->kernel->code_count - 1];
    const int64_t row_bytes = t->program->tiling.along.span * size_of(store);
    fused->stores_lines = t->sweeps && has_one_output(t->kernel) && row_bytes >= LINED_ROW_BYTES;
    t->program->streams = fused->streams = fused->stores_lines && is_streamed(t, store);
    if (fused->stores_lines) fused->lanes = (int)(TSR_NATIVE_LINE / size_of(store));
}

/* Generated folds start from the identity, which does not leave every complex number as it is. */
static void choose_folding(const translation *t, tsr_fused_code *fused)
{
    const tsr_tiling *tiling = &t->program->tiling;
    bool has_identities = true, has_one_size = true;
    int64_t size = 0;
    for (const tsr_code *line = t->kernel->code; line < t->kernel->code + t->kernel->code_count; line++) {
        if (line->kind != TSR_CODE_FOLD) continue;
        has_identities &= tsr_dtype_kind(line->dtype) != TSR_KIND_COMPLEX;
        has_one_size &= size == 0 || size == size_of(line);
        size = size_of(line);
    }
    const bool fills_lanes =
        tiling->across.folded || tiling->across.span == 1 || tiling->along.span * size >= 2 * TSR_LANE_BYTES;
    const bool is_in_lanes = has_identities && has_one_size && tiling->along.folded && fills_lanes;
    fused->folding = is_in_lanes ? TSR_FOLDS_IN_LANES : TSR_FOLDS_STORED;
    if (has_identities && !tiling->along.folded && !tiling->across.folded) fused->folding = TSR_FOLDS_INTO;
    if (size == 0) fused->folding = TSR_FOLDS_NOTHING;
    fused->groups_rows = fused->folding == TSR_FOLDS_INTO && tiling->along.span * size >= GROUPED_ROW_BYTES;
    t->program->folding = fused->folding;
    t->program->lanes = fused->lanes = size ? (int)(TSR_LANE_BYTES / size) : 0;
}

/* Generated code reads all its inputs before it writes, so any contiguous slot can be used in place. */
static void translate_for_fusion(translation *t, tsr_fused_code *fused)
{
    fused->count = t->kernel->code_count;
    choose_folding(t, fused);
    choose_storing(t, fused);
    fused->is_column = t->sweeps && t->program->tiling.along.span == 1;
    fused->has_rows = t->sweeps || fused->folding == TSR_FOLDS_INTO;
    for (int i = 0; i < fused->count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        tsr_fused_operand *operand = &fused->operand[i];
        fused->code[i] = *line;
        *operand = (tsr_fused_operand){.place = -1};
        if (line->kind == TSR_CODE_FOLD && fused->folding == TSR_FOLDS_INTO) {
            operand->place = new_register(t, 0);
            operand->leaf = new_register(t, 0);
        } else if (is_output(line)) {
            const bool in_place = line->kind == TSR_CODE_STORE && is_in_place(t, line);
            *operand = (tsr_fused_operand){.place = in_place ? line->slot : new_register(t, t->tile_bytes),
                                           .in_slot = in_place};
        } else if (t->values[i].pace != PER_ELEMENT) {
            fused->code[i].kind = TSR_CODE_SCALAR;
            translate_single(t, i);
            operand->place = t->values[i].single;
        } else if (line->kind == TSR_CODE_LOAD && is_in_place(t, line)) {
            *operand = locate_load(t, fused, i);
            operand->leads = is_leading(t, i);
        } else if (line->kind != TSR_CODE_APPLY) {
            fused->code[i].kind = TSR_CODE_LOAD;
            operand->place = new_register(t, t->tile_bytes);
            emit_value(t, i, operand->place);
        }
        if (operand->in_slot) operand->step = slot_with_step_of(t, operand->place);
    }
    emit(t, PER_ELEMENT, t->sweeps ? TSR_DO_SWEEP : TSR_DO_FUSED, t->kernel->code, 0, 0);
    t->program->taken = fused->taken = new_register(t, 0);
    for (int i = 0; i < fused->count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        if (is_output(line)) translate_output(t, line, fused->operand[i].place);
        if (line->kind == TSR_CODE_FOLD) t->folds[t->program->fold_count - 1].leaf = fused->operand[i].leaf;
    }
}

static void set_strides(tsr_tile_program *program)
{
    const tsr_tiling *tiling = &program->tiling;
    for (int slot = 0; slot < program->slot_count; slot++) {
        const tsr_access *access = &program->cell->access[slot];
        program->row_bytes[slot] = row_bytes_of(program, slot);
        uint64_t covered = 0;
        for (int k = 0; k < tiling->axis_count; k++) {
            const struct tsr_walk_axis *axis = &tiling->axis[k];
            const uint64_t step = (uint64_t)access->stride[axis->loop] * axis->span * program->slot_size[slot];
            program->jump[k * program->slot_count + slot] = (int64_t)(step - covered);
            covered += step * (axis->count - 1);
        }
    }
}

/* The arrays share one allocation, which starts at `folds`. */
static bool keep(const translation *t)
{
    tsr_tile_program *program = t->program;
    program->once_count = t->once_count;
    program->instruction_count = t->once_count + t->each_count;
    const size_t jumps = (size_t)program->tiling.axis_count * program->slot_count;
    const size_t offset_bytes = program->register_count * sizeof *program->register_offset;
    const size_t fold_bytes = program->fold_count * sizeof *program->folds;
    program->folds = malloc(jumps * sizeof *program->jump + offset_bytes + fold_bytes +
                            program->instruction_count * sizeof *program->instructions);
    if (!program->folds) return false;
    program->jump = (int64_t *)(program->folds + program->fold_count);
    memcpy(program->folds, t->folds, fold_bytes);
    program->register_offset = memcpy(program->jump + jumps, t->register_offset, offset_bytes);
    program->instructions =
        memcpy(program->register_offset + program->register_count, t->once, t->once_count * sizeof *t->once);
    memcpy(program->instructions + t->once_count, t->each, t->each_count * sizeof *t->each);
    set_strides(program);
    return true;
}

static void start(translation *t, const tsr_kernel *kernel, bool large, bool may_sweep, tsr_tile_program *program)
{
    t->kernel = kernel;
    t->loops = tsr_loops_get();
    t->program = program;
    t->large = large;
    t->sweeps = false;
    t->free_count = t->once_count = t->each_count = 0;
    tsr_tiling_choose(kernel, program->cell, &program->tiling);
    study_values(t);
    int64_t widest = 1;
    for (int i = 0; i < kernel->code_count; i++) {
        const tsr_code *line = &kernel->code[i];
        if (size_of(line) > widest) widest = size_of(line);
        if (line->kind == TSR_CODE_STORE && !has_one_output(kernel) && is_streamed(t, line)) may_sweep = false;
    }
    t->sweeps = may_sweep && tsr_tiling_sweep(kernel, program->cell, &program->tiling);
    if (t->sweeps) study_values(t);
    /* The spare line keeps registers from lying a multiple of 4096 bytes apart, where loads wait on unrelated stores.
     */
    t->tile_bytes = (size_t)(program->tiling.along.span * program->tiling.across.span * widest) + TSR_NATIVE_LINE;
    program->run_tiles = program->tiling.along.folded ? 1 : TSR_ROW_RUN;
    program->leaf_tiles = program->run_tiles * program->run_tiles;
}

tsr_status tsr_tile_program_make(const tsr_kernel *kernel, const tsr_cell *cell, bool large, tsr_fused_code *fused,
                                 tsr_tile_program *out)
{
    *out = (tsr_tile_program){.cell = cell, .slot_count = kernel->slot_count, .scalar_count = kernel->scalar_count};
    translation *t = calloc(1, sizeof *t);
    if (t) {
        start(t, kernel, large, fused != NULL, out);
        if (fused)
            translate_for_fusion(t, fused);
        else
            translate(t);
    }
    const bool made = t && keep(t);
    free(t);
    return made ? TSR_OK : tsr_fail(TSR_ERR_MEMORY, "out of memory while preparing a kernel");
}

void tsr_tile_program_free(tsr_tile_program *program)
{
    free(program->folds);
    program->folds = NULL;
}
