/* A launch on a device, as a series of passes that each run one kernel once.
 *
 * A large cell has a kernel of its own. Small cells share a kernel that reads a table, and without folds they share a
 * pass too. A fold with too few outputs to fill the device leaves partial results in the scratch buffer, and a second
 * pass folds those: no atomics, so the order is always the same. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/common/queue.h"
#include "kernels/scalar/source.h"
#include "src/base/arena.h"

/* What a pointer may name besides the buffers of a run. */
enum { NO_BUFFER = -1, SCRATCH = -2, TABLE = -3 };

enum {
    BUFFER_STEP = 8,    /* Tabled kernels take a multiple of this many buffers, so that few variants exist. */
    TERMS_PER_LANE = 4, /* A tabled fold aims at this many, until a group's threads run out. */
    MAX_TERMS_PER_LANE = 8
};

typedef struct pass {
    tsr_sized_kernel compiled;
    const tsr_kernel *kernel;
    int64_t groups;
    int pointer_count;
    struct pointer {
        int buffer;
        int64_t offset; /* It counts bytes, or is the value of an index. */
    } pointers[TSR_MAX_POINTERS];
} pass;

typedef struct prepared_launch {
    void *table;
    size_t table_bytes;
    int threads, pass_count;
    tsr_kernel finishing; /* This kernel folds partial results. */
    tsr_code finishing_code[2 * TSR_MAX_FOLDS];
    pass *passes;
} prepared_launch;

typedef struct planner {
    tsr_arena arena;
    tsr_queue *queue;
    const tsr_launch *launch;
    prepared_launch *prepared;
    tsr_text source;
    TSR_LIST(pass) passes;
    TSR_LIST(int64_t) table;
    size_t scratch_bytes;
} planner;

/* A cell in a tabled pass. */
typedef struct entry {
    const tsr_cell *cell;
    int64_t lanes, splits;
    bool overwrite;
} entry;

/* A copy moves bits, so one kernel serves all dtypes of a size. */
static tsr_kernel without_copied_dtypes(planner *p, const tsr_kernel *kernel)
{
    static const uint8_t bits_of_size[] = {
        [1] = TSR_UINT8, [2] = TSR_UINT16, [4] = TSR_UINT32, [8] = TSR_UINT64, [16] = TSR_COMPLEX128};
    tsr_code *code = tsr_arena_copy(&p->arena, kernel->code, kernel->code_count * sizeof *code);
    for (int i = 0; i < kernel->code_count; i++) {
        if (code[i].kind != TSR_CODE_LOAD && code[i].kind != TSR_CODE_STORE && code[i].kind != TSR_CODE_SCALAR)
            return *kernel;
        code[i].dtype = bits_of_size[tsr_dtype_size(code[i].dtype)];
    }
    tsr_kernel copy = *kernel;
    copy.code = code;
    return copy;
}

/* Add a pass that runs the kernel whose text has just been written. */
static void add_pass(planner *p, const pass *added, const tsr_kernel *written)
{
    const int at = TSR_PUSH(&p->arena, p->passes, *added);
    const tsr_status status =
        tsr_queue_request_sized(p->queue, &p->source, tsr_source_dtypes(written),
                                tsr_device_argument_bytes(written, added->pointer_count), &p->passes.at[at].compiled);
    if (status != TSR_OK) tsr_reraise(&p->arena, status);
    tsr_text_free(&p->source);
}

/* The number of a buffer among those after a tabled pass's table. A new one is added; -1 if there is no room. */
static int number_buffer(pass *tabled, int buffer)
{
    if (buffer == NO_BUFFER) return 0;
    int at = 1;
    while (at < tabled->pointer_count && tabled->pointers[at].buffer != buffer) at++;
    if (at == TSR_MAX_POINTERS) return -1;
    if (at == tabled->pointer_count) tabled->pointers[tabled->pointer_count++] = (struct pointer){.buffer = buffer};
    return at - 1;
}

static bool take_buffers(pass *tabled, const tsr_cell *cell)
{
    const int before = tabled->pointer_count;
    for (int slot = 0; slot < tabled->kernel->slot_count; slot++) {
        if (number_buffer(tabled, cell->access[slot].buffer) >= 0) continue;
        tabled->pointer_count = before;
        return false;
    }
    return true;
}

static int64_t entry_groups(const planner *p, const entry *e)
{
    return tsr_divide_up(tsr_cell_positions(e->cell, ~e->cell->folded) * e->lanes * e->splits,
                         p->queue->tuning.threads);
}

static void add_record(planner *p, pass *tabled, const entry *e, int64_t first_group)
{
    const tsr_cell *cell = e->cell;
    const int slots = tabled->kernel->slot_count;
    const int64_t head[TSR_RECORD_SLOTS] = {[TSR_RECORD_FIRST_GROUP] = first_group,
                                            [TSR_RECORD_OUTPUTS] = tsr_cell_positions(cell, ~cell->folded),
                                            [TSR_RECORD_TERMS] = tsr_cell_positions(cell, cell->folded),
                                            [TSR_RECORD_LANES] = e->lanes,
                                            [TSR_RECORD_SPLITS] = e->splits,
                                            [TSR_RECORD_OVERWRITE] = e->overwrite,
                                            [TSR_RECORD_KEPT_LOOPS] =
                                                cell->loop_count - __builtin_popcount(cell->folded),
                                            [TSR_RECORD_LOOPS] = cell->loop_count};
    for (int i = 0; i < TSR_RECORD_SLOTS; i++) TSR_PUSH(&p->arena, p->table, head[i]);
    for (int slot = 0; slot < slots; slot++) {
        TSR_PUSH(&p->arena, p->table, number_buffer(tabled, cell->access[slot].buffer));
        TSR_PUSH(&p->arena, p->table, cell->access[slot].offset);
    }
    for (unsigned folded = 0; folded <= 1; folded++)
        for (int loop = cell->loop_count - 1; loop >= 0; loop--) {
            if ((cell->folded >> loop & 1) != folded) continue;
            TSR_PUSH(&p->arena, p->table, cell->extent[loop]);
            for (int slot = 0; slot < slots; slot++) TSR_PUSH(&p->arena, p->table, cell->access[slot].stride[loop]);
        }
}

/* Add one pass for as many of the entries as fit, at least one, and return how many. */
static int add_tabled(planner *p, const tsr_kernel *kernel, const entry *entries, int count)
{
    const int start = p->table.count;
    pass tabled = {.kernel = kernel, .pointer_count = 1, .pointers = {{TABLE, start * (int64_t)sizeof(int64_t)}}};
    int taken = 0;
    while (taken < count && take_buffers(&tabled, entries[taken].cell))
        for (int64_t n = entry_groups(p, &entries[taken++]); n > 0; n--) TSR_PUSH(&p->arena, p->table, 0);
    for (int i = 0; i < taken; i++) {
        const int64_t first_group = tabled.groups;
        for (int64_t n = entry_groups(p, &entries[i]); n > 0; n--)
            p->table.at[start + tabled.groups++] = p->table.count - start;
        add_record(p, &tabled, &entries[i], first_group);
    }
    while (tabled.pointer_count == 1 || (tabled.pointer_count - 1) % BUFFER_STEP != 0)
        tabled.pointers[tabled.pointer_count++] = (struct pointer){.buffer = NO_BUFFER};
    const tsr_kernel written = without_copied_dtypes(p, kernel);
    tsr_device_tabled(&p->source, &written, tabled.pointer_count - 1, p->queue->tuning.threads);
    add_pass(p, &tabled, &written);
    return taken;
}

static void add_tiled(planner *p, const tsr_cell *cell, const tsr_device_tiling *tiling, bool overwrite)
{
    pass tiled = {.kernel = &p->launch->kernel, .groups = tiling->kept_tiles * tiling->splits};
    if (tiled.groups > INT32_MAX)
        tsr_raise(&p->arena, TSR_ERR_UNSUPPORTED,
                  "%" PRId64 " elements are more than one kernel can compute on %s; use more ranks",
                  tsr_cell_positions(cell, ~cell->folded), p->queue->info.name);
    const tsr_kernel written = without_copied_dtypes(p, tiled.kernel);
    const tsr_code *lines[TSR_MAX_SLOTS];
    tsr_slot_lines(&written, lines);
    for (int slot = 0; slot < written.slot_count; slot++) {
        if (tsr_slot_leader(lines, cell, slot) != slot) continue;
        const int64_t size = lines[slot]->kind == TSR_CODE_INDEX ? 1 : (int64_t)tsr_dtype_size(lines[slot]->dtype);
        tiled.pointers[tiled.pointer_count++] =
            (struct pointer){cell->access[slot].buffer, cell->access[slot].offset * size};
    }
    tsr_device_tiled(&p->source, &written, cell, tiling, overwrite);
    add_pass(p, &tiled, &written);
}

/* The kernel that loads partial results through slot i, and folds them into slot `folds + i`. */
static void write_finishing_code(prepared_launch *prepared, const tsr_kernel *kernel)
{
    const int folds = tsr_kernel_folds(kernel);
    int i = 0;
    for (const tsr_code *line = kernel->code; line < kernel->code + kernel->code_count; line++) {
        if (line->kind != TSR_CODE_FOLD) continue;
        prepared->finishing_code[i] = (tsr_code){.kind = TSR_CODE_LOAD, .dtype = line->dtype, .slot = i};
        prepared->finishing_code[folds + i] =
            (tsr_code){.kind = TSR_CODE_FOLD, .op = line->op, .dtype = line->dtype, .slot = folds + i, .argument = {i}};
        i++;
    }
    prepared->finishing =
        (tsr_kernel){.code_count = 2 * folds, .slot_count = 2 * folds, .code = prepared->finishing_code};
}

/* The strides of a slot along the kept loops of a cell, then `last`. */
static int64_t *keep(planner *p, const tsr_cell *cell, const int64_t *values, int64_t last)
{
    int64_t *kept = TSR_NEW(&p->arena, int64_t, cell->loop_count + 1), *at = kept;
    for (int loop = 0; loop < cell->loop_count; loop++)
        if (!(cell->folded >> loop & 1)) *at++ = values[loop];
    *at = last;
    return kept;
}

/* Point the cell's folds at the scratch buffer, `splits` results an output, and return the cell that folds those. */
static tsr_cell split_folds(planner *p, tsr_cell *cell, int64_t splits)
{
    const tsr_kernel *kernel = &p->launch->kernel;
    const int folds = tsr_kernel_folds(kernel), kept = cell->loop_count - __builtin_popcount(cell->folded);
    int64_t *dense = TSR_NEW(&p->arena, int64_t, cell->loop_count), count = splits;
    for (int loop = cell->loop_count - 1; loop >= 0; loop--) {
        if (cell->folded >> loop & 1) continue;
        dense[loop] = count;
        count *= cell->extent[loop];
    }
    const tsr_cell finishing = {.loop_count = kept + 1,
                                .extent = keep(p, cell, cell->extent, splits),
                                .folded = 1U << kept,
                                .access = TSR_NEW(&p->arena, tsr_access, 2 * folds)};
    cell->access = tsr_arena_copy(&p->arena, cell->access, kernel->slot_count * sizeof *cell->access);
    size_t bytes = 0;
    tsr_access *partial = finishing.access;
    for (const tsr_code *line = kernel->code; line < kernel->code + kernel->code_count; line++) {
        if (line->kind != TSR_CODE_FOLD) continue;
        tsr_access *output = &cell->access[line->slot];
        const size_t size = tsr_dtype_size(line->dtype);
        partial[folds] = (tsr_access){output->buffer, output->offset, keep(p, cell, output->stride, 0)};
        *output = (tsr_access){SCRATCH, (int64_t)(bytes / size), dense};
        *partial++ = (tsr_access){SCRATCH, output->offset, keep(p, cell, dense, 1)};
        bytes += tsr_divide_up(count * (int64_t)size, TSR_MAX_ELEMENT_BYTES) * TSR_MAX_ELEMENT_BYTES;
    }
    if (bytes > p->scratch_bytes) p->scratch_bytes = bytes;
    return finishing;
}

static int64_t lanes_for(const planner *p, int64_t terms)
{
    int64_t lanes = 1;
    while (lanes < p->queue->tuning.threads && lanes * TERMS_PER_LANE < terms) lanes *= 2;
    return lanes;
}

static bool is_small(const planner *p, const tsr_cell *cell)
{
    return tsr_cell_positions(cell, UINT32_MAX) <= p->queue->tuning.small_cell;
}

static void add_folding_cell(planner *p, const tsr_cell *given)
{
    const int64_t terms = tsr_cell_positions(given, given->folded);
    tsr_cell cell = *given, finishing = {0};
    tsr_device_tiling tiling = {0};
    entry first = {.cell = &cell, .lanes = lanes_for(p, terms), .overwrite = p->launch->folds_overwrite};
    if (is_small(p, given)) {
        first.splits = tsr_divide_up(terms, first.lanes * MAX_TERMS_PER_LANE);
    } else {
        tsr_device_tiling_choose(&p->queue->tuning, &p->launch->kernel, given, &tiling);
        first.splits = tiling.splits;
    }
    const entry second = {&finishing, lanes_for(p, first.splits), 1, first.overwrite};
    if (first.splits > 1) {
        finishing = split_folds(p, &cell, first.splits);
        first.overwrite = true;
    }
    if (is_small(p, given))
        add_tabled(p, &p->launch->kernel, &first, 1);
    else
        add_tiled(p, &cell, &tiling, first.overwrite);
    if (first.splits > 1) add_tabled(p, &p->prepared->finishing, &second, 1);
}

static void add_mapping_cells(planner *p)
{
    const tsr_launch *launch = p->launch;
    entry *small = TSR_NEW(&p->arena, entry, launch->cell_count);
    int count = 0;
    for (const tsr_cell *cell = launch->cells; cell < launch->cells + launch->cell_count; cell++) {
        if (is_small(p, cell)) {
            small[count++] = (entry){.cell = cell, .lanes = 1, .splits = 1};
            continue;
        }
        tsr_device_tiling tiling;
        tsr_device_tiling_choose(&p->queue->tuning, &launch->kernel, cell, &tiling);
        add_tiled(p, cell, &tiling, false);
    }
    for (int done = 0; done < count;) done += add_tabled(p, &launch->kernel, small + done, count - done);
}

static void plan_passes(void *argument)
{
    planner *p = argument;
    if (tsr_kernel_folds(&p->launch->kernel) == 0) {
        add_mapping_cells(p);
        return;
    }
    write_finishing_code(p->prepared, &p->launch->kernel);
    for (int i = 0; i < p->launch->cell_count; i++) add_folding_cell(p, &p->launch->cells[i]);
}

/* Move what the planner made out of its arena. */
static tsr_status install(planner *p)
{
    tsr_queue *queue = p->queue;
    prepared_launch *prepared = p->prepared;
    prepared->passes = malloc(p->passes.count * sizeof(pass));
    if (!prepared->passes) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for %d device passes", p->passes.count);
    memcpy(prepared->passes, p->passes.at, p->passes.count * sizeof(pass));
    prepared->pass_count = p->passes.count;
    prepared->threads = queue->tuning.threads;
    p->passes.count = 0;
    TSR_TRY(tsr_queue_reserve(queue, &queue->scratch, p->scratch_bytes));
    if (p->table.count == 0) return TSR_OK;
    prepared->table_bytes = p->table.count * sizeof(int64_t);
    TSR_TRY(queue->backend->allocate(queue, prepared->table_bytes, &prepared->table));
    return queue->backend->upload(queue, (tsr_memory){prepared->table, 0}, p->table.at, prepared->table_bytes);
}

tsr_status tsr_queue_prepare_launch(void *state, const tsr_launch *launch, void **prepared)
{
    planner p = {.queue = state, .launch = launch, .prepared = calloc(1, sizeof(prepared_launch))};
    if (!p.prepared) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for a device launch");
    tsr_status status = tsr_arena_try(&p.arena, plan_passes, &p);
    if (status == TSR_OK) status = install(&p);
    for (int i = 0; i < p.passes.count; i++) tsr_queue_release(p.queue, p.passes.at[i].compiled.function);
    tsr_text_free(&p.source);
    tsr_arena_free(&p.arena);
    if (status == TSR_OK)
        *prepared = p.prepared;
    else
        tsr_queue_release_launch(state, p.prepared);
    return status;
}

void tsr_queue_release_launch(void *state, void *prepared)
{
    tsr_queue *queue = state;
    prepared_launch *launch = prepared;
    if (!launch) return;
    for (int i = 0; i < launch->pass_count; i++) tsr_queue_release(queue, launch->passes[i].compiled.function);
    if (launch->table) queue->backend->free(queue, launch->table, launch->table_bytes);
    free(launch->passes);
    free(launch);
}

tsr_status tsr_queue_run_launch(void *state, void *prepared, const tsr_memory *buffers, const tsr_element *scalars)
{
    tsr_queue *queue = state;
    const prepared_launch *launch = prepared;
    void *pointers[TSR_MAX_POINTERS];
    int64_t words[TSR_MAX_WORDS];
    for (const pass *run = launch->passes; run < launch->passes + launch->pass_count; run++) {
        for (int i = 0; i < run->pointer_count; i++) {
            const int buffer = run->pointers[i].buffer;
            tsr_memory memory = {NULL, 0};
            if (buffer >= 0) memory = buffers[buffer];
            if (buffer == SCRATCH) memory.base = queue->scratch.base;
            if (buffer == TABLE) memory.base = launch->table;
            pointers[i] = memory.base;
            words[i] = (int64_t)memory.offset + run->pointers[i].offset;
        }
        const int count = tsr_device_pack_scalars(run->kernel, scalars, run->pointer_count, words);
        const tsr_dispatch dispatch = {
            run->groups, launch->threads, run->pointer_count, pointers, words, count * sizeof *words, 0};
        TSR_TRY(tsr_queue_dispatch_sized(queue, &run->compiled, &dispatch));
    }
    return TSR_OK;
}
