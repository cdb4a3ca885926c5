#include "backends/native/walk.h"

#include "kernels/cpu/block.h"
#include "kernels/cpu/prefetch.h"
#include "src/base/shape.h"

static const int64_t nowhere[TSR_MAX_SLOTS];

static int64_t span_here(const tsr_native_walk *walk, const tsr_tile_side *side)
{
    const int64_t left = side->axis < 0 ? side->span : side->extent - walk->counter[side->axis] * side->span;
    return left < side->span ? left : side->span;
}

static void measure_tile(tsr_native_walk *walk)
{
    walk->width = span_here(walk, &walk->program->tiling.along);
    walk->rows = span_here(walk, &walk->program->tiling.across);
    const tsr_tiling *tiling = &walk->program->tiling;
    int k = 0;
    while (k < tiling->axis_count && walk->counter[k] + 1 == tiling->axis[k].count) k++;
    walk->jump = k < tiling->axis_count ? walk->program->jump + (ptrdiff_t)k * walk->program->slot_count : nowhere;
}

static tsr_fused_place locate(const tsr_native_walk *walk, const tsr_memory *buffers, int slot)
{
    const tsr_tiling *tiling = &walk->program->tiling;
    const tsr_access *access = &walk->program->cell->access[slot];
    uint64_t element = (uint64_t)access->offset;
    for (int k = 0; k < tiling->axis_count; k++)
        element += (uint64_t)access->stride[tiling->axis[k].loop] * walk->counter[k] * tiling->axis[k].span;
    if (access->buffer < 0) return (tsr_fused_place){.number = element};
    const tsr_memory *memory = &buffers[access->buffer];
    return (tsr_fused_place){.data = (char *)memory->base + memory->offset +
                                     (int64_t)element * walk->program->slot_size[slot]};
}

/* Set all the places but those of the slots. */
static void equip(tsr_native_walk *walk, const tsr_tile_program *program, const tsr_element *scalars, char *scratch)
{
    walk->program = program;
    walk->loops = tsr_loops_get();
    walk->scratch = scratch;
    tsr_fused_place *place = walk->place + program->slot_count;
    for (int i = 0; i < program->scalar_count; i++) (place++)->data = (char *)scalars[i].bytes;
    for (int i = 0; i < program->register_count; i++) (place++)->data = scratch + program->register_offset[i];
    if (program->fused) walk->place[program->loops].data = (char *)walk->loops->apply;
}

void tsr_walk_start(tsr_native_walk *walk, const tsr_tile_program *program, const tsr_memory *buffers,
                    const tsr_element *scalars, char *scratch, int64_t tile)
{
    equip(walk, program, scalars, scratch);
    for (int k = 0; k < program->tiling.axis_count; k++) {
        walk->counter[k] = tile % program->tiling.axis[k].count;
        tile /= program->tiling.axis[k].count;
    }
    measure_tile(walk);
    for (int i = 0; i < program->slot_count; i++) walk->place[i] = locate(walk, buffers, i);
}

void tsr_walk_advance(tsr_native_walk *walk)
{
    const tsr_tile_program *program = walk->program;
    int k = 0;
    while (++walk->counter[k] == program->tiling.axis[k].count) walk->counter[k++] = 0;
    const int slot_count = program->slot_count;
    const int64_t *jump = walk->jump;
    for (int slot = 0; slot < slot_count; slot++) walk->place[slot].number += (uint64_t)jump[slot];
    measure_tile(walk);
}

static void write_indices(int64_t width, int64_t rows, int64_t *out, uint64_t first, const tsr_instruction *instruction)
{
    const uint64_t along = (uint64_t)instruction->along;
    for (int64_t r = 0; r < rows; r++) {
        uint64_t index = first + (uint64_t)instruction->across * r;
        for (int64_t i = 0; i < width; i++, index += along) out[r * width + i] = (int64_t)index;
    }
}

static inline void execute(const tsr_native_walk *walk, const tsr_instruction *instruction, int64_t width, int64_t rows)
{
    if (instruction->single) width = rows = 1;
    const tsr_fused_place *place = walk->place;
    char *out = place[instruction->out].data;
    char *in = place[instruction->in[0]].data;
    const int64_t size = instruction->size;
    switch ((tsr_instruction_kind)instruction->kind) {
    case TSR_DO_APPLY:
        instruction->loop(width * rows, out, in, place[instruction->in[1]].data, place[instruction->in[2]].data);
        break;
    case TSR_DO_GATHER:
        tsr_block_copy(size, width, rows, (tsr_block){out, size, width * size},
                       (tsr_block){in, instruction->along, instruction->across},
                       rows > 1 && instruction->in[0] < walk->program->slot_count ? walk->jump[instruction->in[0]] : 0);
        break;
    case TSR_DO_INDEX: write_indices(width, rows, (void *)out, place[instruction->in[0]].number, instruction); break;
    case TSR_DO_SCATTER:
        tsr_block_copy(size, width, rows, (tsr_block){out, instruction->along, instruction->across},
                       (tsr_block){in, size, width * size}, 0);
        break;
    case TSR_DO_COPY:
        tsr_block_copy(size, width, rows, (tsr_block){out, instruction->along, instruction->across},
                       (tsr_block){in, instruction->from_along, instruction->from_across}, 0);
        break;
    case TSR_DO_STREAM:
        tsr_block_stream(size, width, rows, (tsr_block){out, size, instruction->across},
                         (tsr_block){in, size, width * size}, walk->jump[instruction->out]);
        break;
    case TSR_DO_FUSED:
        if (walk->program->folding == TSR_FOLDS_IN_LANES && !walk->program->tiling.across.folded)
            walk->program->fused(width, rows, place, NULL);
        else
            walk->program->fused(width * rows, 1, place, walk->jump);
        break;
    case TSR_DO_SWEEP: walk->program->fused(width, rows, place, walk->program->row_bytes); break;
    }
}

void tsr_walk_run_once(tsr_native_walk *walk)
{
    const tsr_tile_program *program = walk->program;
    for (int i = 0; i < program->once_count; i++)
        execute(walk, &program->instructions[i], program->tiling.along.span * program->tiling.across.span, 1);
}

static void prefetch_part(const tsr_native_walk *walk, int part)
{
    const tsr_tile_program *program = walk->program;
    for (const uint8_t *slot = program->prefetched; slot < program->prefetched + program->prefetch_count; slot++) {
        const int64_t bytes = program->prefetch_width * program->slot_size[*slot];
        const int64_t end = (part + 1) * bytes;
        for (int64_t at = (int64_t)tsr_native_whole_lines((size_t)(end - bytes)); at < end; at += TSR_CACHE_LINE)
            tsr_prefetch(walk->place[*slot].data, walk->jump[*slot] + at);
    }
}

void tsr_walk_run_tile(tsr_native_walk *walk)
{
    const tsr_tile_program *program = walk->program;
    for (int i = program->once_count; i < program->instruction_count; i++) {
        execute(walk, &program->instructions[i], walk->width, walk->rows);
        if (i - program->once_count < program->prefetch_passes) prefetch_part(walk, i - program->once_count);
    }
}

int64_t tsr_walk_run_tiles(tsr_native_walk *walk, int64_t most)
{
    const tsr_tile_program *program = walk->program;
    if (most == 1 || program->instruction_count - program->once_count > 1) {
        tsr_walk_run_tile(walk);
        return 1;
    }
    /* Tiles along the fastest axis, which is folded, are the rows of one call. */
    const int64_t left = program->tiling.axis[0].count - walk->counter[0];
    const int64_t count = left < most ? left : most;
    program->fused(walk->width * walk->rows, count, walk->place, program->jump);
    for (int slot = 0; slot < program->slot_count; slot++)
        walk->place[slot].number += (uint64_t)((count - 1) * program->jump[slot]);
    walk->counter[0] += count - 1;
    measure_tile(walk);
    return count;
}

void tsr_walk_rows(const tsr_tile_program *program, const tsr_element *scalars, char *scratch, int64_t width,
                   int64_t first_row, int64_t end_row, char *const *addresses)
{
    const tsr_tiling *tiling = &program->tiling;
    tsr_native_walk walk;
    equip(&walk, program, scalars, scratch);
    walk.jump = nowhere;
    for (int64_t row = first_row; row < end_row; row += tiling->across.span)
        for (int64_t column = 0; column < width; column += tiling->along.span) {
            walk.rows = tsr_min64(end_row - row, tiling->across.span);
            walk.width = tsr_min64(width - column, tiling->along.span);
            for (int slot = 0; slot < program->slot_count; slot++) {
                const int64_t *stride = program->cell->access[slot].stride;
                walk.place[slot].data =
                    addresses[slot] + (row * stride[0] + column * stride[1]) * program->slot_size[slot];
            }
            if (row == first_row && column == 0) tsr_walk_run_once(&walk);
            tsr_walk_run_tile(&walk);
        }
}
