/* A kernel as one call of generated code on a tile, and the description of that code. */
#include <stdlib.h>
#include <string.h>

#include "backends/native/translation.h"

enum {
    LINED_ROW_BYTES = 512,    /* In shorter rows, the lines at the ends cost more than the rest gain. */
    GROUPED_ROW_BYTES = 8192, /* Shorter rows that are read side by side make streams too short to prefetch. */
    LEAST_CALLED_WIDTH = 32,  /* A library loop is not called on fewer elements at a time. */
    NEAR = 16                 /* Loads at most this many elements apart may share an address. */
};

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

static bool is_row_scalar(const translation *t, const tsr_code *load)
{
    const tsr_tile_side *along = &t->program->tiling.along;
    return t->sweeps && along->span > 1 && tsr_tile_stride(along, access_of(t, load)) == 0;
}

/* Only a sweep's rows are the tile's own. */
static int slot_with_step_of(const translation *t, int slot)
{
    const tsr_tile_program *program = t->program;
    for (int other = 0; t->sweeps && other < slot; other++)
        if (tsr_row_bytes_of(program, other) == tsr_row_bytes_of(program, slot)) return other;
    return slot;
}

static void choose_storing(const translation *t, tsr_fused_code *fused)
{
    const tsr_code *store = &t->kernel->code[t->kernel->code_count - 1];
    const int64_t row_bytes = t->program->tiling.along.span * size_of(store);
    const bool only_stores_once = store->kind == TSR_CODE_STORE && has_one_output(t->kernel);
    fused->stores_lines = t->sweeps && only_stores_once && row_bytes >= LINED_ROW_BYTES;
    t->program->streams = fused->streams = fused->stores_lines && tsr_is_streamed(t, store);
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

static bool can_call(const translation *t, const tsr_fused_code *fused, const tsr_code *line)
{
    const tsr_tiling *tiling = &t->program->tiling;
    const bool takes_rows = t->sweeps || (fused->folding == TSR_FOLDS_IN_LANES && !tiling->across.folded);
    const int64_t width = tiling->along.span * (takes_rows ? 1 : tiling->across.span);
    return line->kind == TSR_CODE_APPLY && tsr_op_uses_library(line->op, line->dtype) && width >= LEAST_CALLED_WIDTH &&
           fused->call_count < TSR_MOST_CALLS;
}

static void add_call(translation *t, tsr_fused_code *fused, int at)
{
    const tsr_code *line = &t->kernel->code[at];
    const int second = tsr_new_register(t, tsr_op_arity(line->op) > 1 ? t->tile_bytes : 0);
    fused->calls[fused->call_count++] = (tsr_fused_call){at, *line, second};
    fused->code[at].kind = TSR_CODE_LOAD;
    fused->operand[at].place = tsr_new_register(t, t->tile_bytes);
    fused->groups_rows = false;
}

/* Generated code reads all its inputs before it writes, so any contiguous slot can be used in place. */
void tsr_translate_for_generation(translation *t, tsr_fused_code *fused)
{
    fused->count = t->kernel->code_count;
    fused->call_count = 0;
    fused->joins_lines = false;
    choose_folding(t, fused);
    const tsr_tile_program *program = t->program;
    const bool folds_each_row = fused->folding == TSR_FOLDS_IN_LANES && !program->tiling.across.folded;
    if (fused->folding == TSR_FOLDS_STORED || folds_each_row)
        t->sweeps = tsr_tiling_has_rows_in_place(t->kernel, program->cell, &program->tiling);
    choose_storing(t, fused);
    fused->is_column = t->sweeps && t->program->tiling.along.span == 1;
    fused->has_rows = t->sweeps || fused->folding == TSR_FOLDS_INTO;
    for (int i = 0; i < fused->count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        tsr_fused_operand *operand = &fused->operand[i];
        fused->code[i] = *line;
        *operand = (tsr_fused_operand){.place = -1};
        if (line->kind == TSR_CODE_FOLD && fused->folding == TSR_FOLDS_INTO) {
            operand->place = tsr_new_register(t, 0);
            operand->leaf = tsr_new_register(t, 0);
        } else if (is_output(line)) {
            const bool in_place = line->kind == TSR_CODE_STORE && tsr_is_in_place(t, line);
            *operand = (tsr_fused_operand){.place = in_place ? line->slot : tsr_new_register(t, t->tile_bytes),
                                           .in_slot = in_place};
        } else if (t->values[i].pace != PER_ELEMENT) {
            fused->code[i].kind = TSR_CODE_SCALAR;
            tsr_translate_single(t, i);
            operand->place = t->values[i].single;
            /* The rows of such a fold's call are tiles. */
            operand->in_slot =
                fused->folding == TSR_FOLDS_INTO && line->kind == TSR_CODE_LOAD && t->values[i].pace == PER_TILE;
        } else if (line->kind == TSR_CODE_LOAD && tsr_is_in_place(t, line)) {
            *operand = locate_load(t, fused, i);
            operand->leads = tsr_is_leading(t, i);
            if (is_row_scalar(t, line)) fused->code[i].kind = TSR_CODE_SCALAR;
        } else if (can_call(t, fused, line)) {
            add_call(t, fused, i);
        } else if (line->kind != TSR_CODE_APPLY) {
            fused->code[i].kind = TSR_CODE_LOAD;
            operand->place = tsr_new_register(t, t->tile_bytes);
            tsr_emit_value(t, i, operand->place);
        }
        if (operand->in_slot) operand->step = slot_with_step_of(t, operand->place);
    }
    tsr_emit_instruction(t, PER_ELEMENT, t->sweeps ? TSR_DO_SWEEP : TSR_DO_FUSED, t->kernel->code, 0, 0);
    t->program->loops = fused->loops = tsr_new_register(t, 0);
    t->program->taken = fused->taken = tsr_new_register(t, 0);
    for (int i = 0; i < fused->count; i++) {
        const tsr_code *line = &t->kernel->code[i];
        if (is_output(line)) tsr_translate_output(t, line, fused->operand[i].place);
        if (line->kind == TSR_CODE_FOLD) t->folds[t->program->fold_count - 1].leaf = fused->operand[i].leaf;
    }
}
