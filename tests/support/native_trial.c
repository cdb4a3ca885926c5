#include "tests/support/native_trial.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/module.h"
#include "tests/support/check.h"

static void note_binding(void *binding, int thread)
{
    atomic_fetch_or(&((engine *)binding)->bound, 1 << thread);
}

void open_engine(engine *out, int threads)
{
    *out = (engine){0};
    const tsr_backend_setup setup = {0, threads, note_binding, out, .counters = out->counters};
    check_ok(native->open(&setup, &out->state));
}

void start_trial(trial *t, int loop_count, const int64_t *extent, uint32_t folded)
{
    memset(t, 0, sizeof *t);
    memcpy(t->extent, extent, loop_count * sizeof *extent);
    t->cell = (tsr_cell){loop_count, t->extent, folded, t->access};
    t->launch = (tsr_launch){{0, 0, SCALARS, t->code}, 1, .cells = &t->cell};
}

int add_line(trial *t, tsr_code_kind kind, tsr_op op, tsr_dtype dtype, int slot, int first, int second)
{
    t->code[t->launch.kernel.code_count] = (tsr_code){kind, op, dtype, slot, {first, second}};
    return t->launch.kernel.code_count++;
}

int add_slot(trial *t, const int64_t *stride)
{
    const int slot = t->launch.kernel.slot_count++;
    t->access[slot] = (tsr_access){slot, 0, t->stride[slot]};
    t->length[slot] = 1;
    for (int loop = 0; loop < t->cell.loop_count; loop++) {
        t->stride[slot][loop] = stride[loop];
        t->length[slot] += llabs(stride[loop]) * (t->extent[loop] - 1);
        if (stride[loop] < 0) t->access[slot].offset -= stride[loop] * (t->extent[loop] - 1);
    }
    return slot;
}

int add_alias(trial *t, int of)
{
    const int slot = t->launch.kernel.slot_count++;
    t->access[slot] = t->access[of];
    return slot;
}

int add_plain_slot(trial *t, uint32_t still)
{
    int64_t stride[LOOPS] = {0}, step = 1;
    for (int loop = t->cell.loop_count - 1; loop >= 0; loop--) {
        if (still >> loop & 1) continue;
        stride[loop] = step;
        step *= t->extent[loop];
    }
    return add_slot(t, stride);
}

void make_buffers(const trial *t, tsr_memory *buffers)
{
    test_random random = {7};
    for (int slot = 0; slot < SLOTS; slot++) {
        uint64_t *words = malloc((size_t)(t->length[slot] + 1) * WORD);
        assert_non_null(words);
        for (int64_t i = 0; i < t->length[slot]; i++) words[i] = test_random_bits(&random);
        buffers[slot] = (tsr_memory){words, 0};
    }
}

void free_buffers(tsr_memory *buffers)
{
    for (int slot = 0; slot < SLOTS; slot++) free(buffers[slot].base);
}

static int64_t combine(tsr_op op, int64_t a, int64_t b)
{
    switch (op) {
    case TSR_OP_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case TSR_OP_SUBTRACT: return (int64_t)((uint64_t)a - (uint64_t)b);
    case TSR_OP_MULTIPLY: return (int64_t)((uint64_t)a * (uint64_t)b);
    case TSR_OP_MAXIMUM: return a > b ? a : b;
    default: return a;
    }
}

static int64_t address_of(const trial *t, int slot, int64_t position)
{
    int64_t address = t->access[slot].offset;
    for (int loop = t->cell.loop_count - 1; loop >= 0; position /= t->extent[loop--])
        address += position % t->extent[loop] * t->access[slot].stride[loop];
    return address;
}

static bool starts_fold(const trial *t, int64_t position)
{
    for (int loop = t->cell.loop_count - 1; loop >= 0; position /= t->extent[loop--])
        if (t->cell.folded >> loop & 1 && position % t->extent[loop] != 0) return false;
    return t->launch.folds_overwrite;
}

static int64_t run_line(const trial *t, const tsr_code *line, const int64_t *values, const tsr_memory *buffers,
                        int64_t position)
{
    int64_t value = values[line->argument[0]];
    if (line->kind == TSR_CODE_SCALAR) return tsr_number_from(TSR_INT64, &t->scalars[line->slot]).integer;
    if (line->kind == TSR_CODE_APPLY) return combine(line->op, value, values[line->argument[1]]);
    const int64_t at = address_of(t, line->slot, position);
    if (line->kind == TSR_CODE_INDEX) return at;
    void *data = buffers[t->access[line->slot].buffer].base;
    const int64_t old = line->dtype == TSR_INT16 ? ((int16_t *)data)[at] : ((int64_t *)data)[at];
    if (line->kind == TSR_CODE_LOAD) return old;
    if (line->kind == TSR_CODE_FOLD && !starts_fold(t, position)) value = combine(line->op, old, value);
    if (line->dtype == TSR_INT16) return ((int16_t *)data)[at] = (int16_t)value;
    return ((int64_t *)data)[at] = value;
}

static void run_reference(const trial *t, const tsr_memory *buffers)
{
    int64_t positions = 1;
    for (int loop = 0; loop < t->cell.loop_count; loop++) positions *= t->extent[loop];
    int64_t values[LINES] = {0};
    for (int64_t position = 0; position < positions; position++)
        for (int i = 0; i < t->launch.kernel.code_count; i++) {
            const int64_t value = run_line(t, &t->code[i], values, buffers, position);
            values[i] = t->code[i].dtype == TSR_INT16 ? (int16_t)value : value;
        }
}

void run_trial(engine *on, const trial *t, const tsr_memory *buffers)
{
    void *prepared = NULL;
    check_ok(native->prepare_launch(on->state, &t->launch, &prepared));
    check_ok(native->run_launch(on->state, prepared, buffers, t->scalars));
    native->release_launch(on->state, prepared);
}

bool same_buffers(const trial *t, const tsr_memory *a, const tsr_memory *b)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (memcmp(a[slot].base, b[slot].base, (size_t)t->length[slot] * WORD) != 0) return false;
    return true;
}

bool matches_reference(engine *on, const trial *t)
{
    tsr_memory got[SLOTS];
    tsr_memory want[SLOTS];
    make_buffers(t, got);
    make_buffers(t, want);
    run_trial(on, t, got);
    run_reference(t, want);
    const bool same = same_buffers(t, got, want);
    free_buffers(got);
    free_buffers(want);
    return same;
}
