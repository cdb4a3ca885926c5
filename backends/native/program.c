#include "backends/native/program.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/translation.h"
#include "src/base/error.h"

static void set_strides(tsr_tile_program *program)
{
    const tsr_tiling *tiling = &program->tiling;
    for (int slot = 0; slot < program->slot_count; slot++) {
        const tsr_access *access = &program->cell->access[slot];
        program->row_bytes[slot] = tsr_row_bytes_of(program, slot);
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
    tsr_study_values(t);
    int64_t widest = 1;
    for (int i = 0; i < kernel->code_count; i++) {
        const tsr_code *line = &kernel->code[i];
        if (size_of(line) > widest) widest = size_of(line);
        if (line->kind == TSR_CODE_STORE && !has_one_output(kernel) && tsr_is_streamed(t, line)) may_sweep = false;
    }
    t->sweeps = may_sweep && tsr_tiling_sweep(kernel, program->cell, &program->tiling);
    if (t->sweeps) tsr_study_values(t);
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
            tsr_translate_for_generation(t, fused);
        else
            tsr_translate_to_passes(t);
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
