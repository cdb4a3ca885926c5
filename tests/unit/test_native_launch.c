/* Launches through the native backend's table, against a plain loop over every position. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backends/native/module.h"
#include "src/backend.h"
#include "tests/support/check.h"

enum { LOOPS = 4, SLOTS = 12, LINES = 40, SCALARS = 2, WORD = 8 };

static const tsr_backend *const native = &tsr_backend_native;

/* One cell whose buffers are numbered like its slots, and hold elements of at most a word. */
typedef struct trial {
    tsr_code code[LINES];
    int64_t extent[LOOPS], stride[SLOTS][LOOPS];
    tsr_access access[SLOTS];
    int64_t length[SLOTS];
    tsr_cell cell;
    tsr_launch launch;
    tsr_element scalars[SCALARS];
} trial;

typedef struct engine {
    void *state;
    uint64_t counters[TSR_COUNTER_COUNT];
    atomic_int bound;
} engine;

static void note_binding(void *binding, int thread)
{
    atomic_fetch_or(&((engine *)binding)->bound, 1 << thread);
}

static void open_engine(engine *out, int threads)
{
    *out = (engine){0};
    const tsr_backend_setup setup = {0, threads, note_binding, out, .counters = out->counters};
    check_ok(native->open(&setup, &out->state));
}

static void start_trial(trial *t, int loop_count, const int64_t *extent, uint32_t folded)
{
    memset(t, 0, sizeof *t);
    memcpy(t->extent, extent, loop_count * sizeof *extent);
    t->cell = (tsr_cell){loop_count, t->extent, folded, t->access};
    t->launch = (tsr_launch){{0, 0, SCALARS, t->code}, 1, &t->cell, false};
}

static int add_line(trial *t, tsr_code_kind kind, tsr_op op, tsr_dtype dtype, int slot, int first, int second)
{
    t->code[t->launch.kernel.code_count] = (tsr_code){kind, op, dtype, slot, {first, second}};
    return t->launch.kernel.code_count++;
}

/* A slot with a buffer of its own, just large enough. */
static int add_slot(trial *t, const int64_t *stride)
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

static int add_alias(trial *t, int of)
{
    const int slot = t->launch.kernel.slot_count++;
    t->access[slot] = t->access[of];
    return slot;
}

/* Mostly dense and in order; otherwise transposed, padded, reversed or stepped. It stays put on the loops of `still`.
 */
static int add_random_slot(trial *t, test_random *random, uint32_t still)
{
    int order[LOOPS] = {0, 1, 2, 3};
    const int last = t->cell.loop_count - 1;
    if (test_random_int(random, 0, 7) == 0) {
        const int other = (int)test_random_int(random, 0, last);
        order[last] = other;
        order[other] = last;
    }
    int64_t stride[LOOPS] = {0};
    int64_t step = test_random_int(random, 0, 9) == 0 ? 2 : 1;
    for (int i = last; i >= 0; i--) {
        if (still >> order[i] & 1) continue;
        stride[order[i]] = test_random_int(random, 0, 11) == 0 ? -step : step;
        step *= t->extent[order[i]] + (test_random_int(random, 0, 3) == 0);
    }
    return add_slot(t, stride);
}

static int add_random_input(trial *t, test_random *random)
{
    const int choice = (int)test_random_int(random, 0, 9);
    const tsr_dtype dtype = test_random_int(random, 0, 3) == 0 ? TSR_INT16 : TSR_INT64;
    if (choice == 0) return add_line(t, TSR_CODE_SCALAR, 0, TSR_INT64, (int)test_random_int(random, 0, 1), 0, 0);
    const int slot = add_random_slot(t, random, choice < 4 ? (uint32_t)test_random_bits(random) : 0);
    if (choice != 4) return add_line(t, TSR_CODE_LOAD, 0, dtype, slot, 0, 0);
    t->access[slot].buffer = -1;
    return add_line(t, TSR_CODE_INDEX, 0, TSR_INT64, slot, 0, 0);
}

static int add_random_operation(trial *t, test_random *random)
{
    static const tsr_op operations[] = {TSR_OP_ADD, TSR_OP_SUBTRACT, TSR_OP_MULTIPLY, TSR_OP_MAXIMUM};
    const int count = t->launch.kernel.code_count;
    const int first = (int)test_random_int(random, count > 3 ? count - 3 : 0, count - 1);
    const int second = (int)test_random_int(random, 0, count - 1);
    if (t->code[first].dtype != t->code[second].dtype)
        return add_line(t, TSR_CODE_APPLY, TSR_OP_CAST, t->code[second].dtype, 0, first, 0);
    return add_line(t, TSR_CODE_APPLY, operations[test_random_int(random, 0, 3)], t->code[first].dtype, 0, first,
                    second);
}

static bool visits_each_element_once(const trial *t, int slot)
{
    for (int loop = 0; loop < t->cell.loop_count; loop++)
        if (t->access[slot].stride[loop] == 0) return false;
    return true;
}

/* Output `number` may replace what the input of that number loaded. */
static void add_random_output(trial *t, test_random *random, int number, int value_count)
{
    const int value = (int)test_random_int(random, number == 0 ? value_count - 1 : 0, value_count - 1);
    const tsr_dtype dtype = t->code[value].dtype;
    const tsr_code *input = &t->code[number];
    if (t->cell.folded && (number == 2 || test_random_int(random, 0, 1))) {
        const tsr_op op = test_random_int(random, 0, 2) ? TSR_OP_ADD : TSR_OP_MAXIMUM;
        add_line(t, TSR_CODE_FOLD, op, dtype, add_random_slot(t, random, t->cell.folded), value, 0);
    } else if (input->kind == TSR_CODE_LOAD && input->dtype == dtype && visits_each_element_once(t, input->slot)) {
        add_line(t, TSR_CODE_STORE, 0, dtype, add_alias(t, input->slot), value, 0);
    } else {
        add_line(t, TSR_CODE_STORE, 0, dtype, add_random_slot(t, random, 0), value, 0);
    }
}

static void make_random_trial(trial *t, test_random *random)
{
    static const int64_t extents[] = {2, 3, 5, 9, 33, 64, 70, 255, 513, 2100, 9000};
    int64_t extent[LOOPS] = {0};
    const int loop_count = (int)test_random_int(random, 1, LOOPS);
    for (int64_t positions = INT64_MAX; positions > 40000;) {
        positions = 1;
        for (int i = 0; i < loop_count; i++)
            positions *= extent[i] = extents[test_random_int(random, 0, TEST_COUNT(extents) - 1)];
    }
    if (loop_count == 1 && test_random_int(random, 0, 9) == 0) extent[0] = 1;
    const int64_t folded = test_random_int(random, 0, 1) ? test_random_int(random, 1, (1 << loop_count) - 1) : 0;
    start_trial(t, loop_count, extent, (uint32_t)folded);
    for (int i = 0; i < 3; i++) add_random_input(t, random);
    for (int64_t i = test_random_int(random, 0, 5); i > 0; i--) {
        add_random_operation(t, random);
        if (test_random_int(random, 0, 2) == 0) add_random_input(t, random);
    }
    const int value_count = t->launch.kernel.code_count;
    for (int i = 0; i < 3; i++) add_random_output(t, random, i, value_count);
    t->launch.folds_overwrite = test_random_int(random, 0, 1);
    for (int i = 0; i < SCALARS; i++) t->scalars[i] = tsr_number_cast(tsr_number_int(3 - 8 * i), TSR_INT64);
}

/* Dense, in order, and still on the loops of `still`. */
static int add_plain_slot(trial *t, uint32_t still)
{
    int64_t stride[LOOPS] = {0}, step = 1;
    for (int loop = t->cell.loop_count - 1; loop >= 0; loop--) {
        if (still >> loop & 1) continue;
        stride[loop] = step;
        step *= t->extent[loop];
    }
    return add_slot(t, stride);
}

/* Generated code takes its shortest ways only where no slot needs copying, which a random trial seldom has. */
static void make_plain_trial(trial *t, test_random *random)
{
    const int64_t widths[] = {64, 70, 255, 1024, 1100};
    const int64_t extent[] = {test_random_int(random, 2, 4), test_random_int(random, 2, 40),
                              widths[test_random_int(random, 0, TEST_COUNT(widths) - 1)]};
    start_trial(t, 3, extent, (uint32_t)test_random_int(random, 0, 7));
    int value = add_line(t, TSR_CODE_LOAD, 0, TSR_INT64, add_plain_slot(t, 0), 0, 0);
    for (int64_t i = test_random_int(random, 1, 2); i > 0; i--) {
        const int slot = add_plain_slot(t, (uint32_t)test_random_int(random, 0, 7));
        const int load = add_line(t, TSR_CODE_LOAD, 0, TSR_INT64, slot, 0, 0);
        value = add_line(t, TSR_CODE_APPLY, i == 1 ? TSR_OP_MULTIPLY : TSR_OP_SUBTRACT, TSR_INT64, 0, value, load);
    }
    if (!t->cell.folded || test_random_int(random, 0, 3) == 0)
        add_line(t, TSR_CODE_STORE, 0, TSR_INT64, add_plain_slot(t, 0), value, 0);
    if (t->cell.folded) add_line(t, TSR_CODE_FOLD, TSR_OP_ADD, TSR_INT64, add_plain_slot(t, t->cell.folded), value, 0);
    t->launch.folds_overwrite = test_random_int(random, 0, 1);
}

static void make_buffers(const trial *t, tsr_memory *buffers)
{
    test_random random = {7};
    for (int slot = 0; slot < SLOTS; slot++) {
        uint64_t *words = malloc((size_t)(t->length[slot] + 1) * WORD);
        assert_non_null(words);
        for (int64_t i = 0; i < t->length[slot]; i++) words[i] = test_random_bits(&random);
        buffers[slot] = (tsr_memory){words, 0};
    }
}

static void free_buffers(tsr_memory *buffers)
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

static void run_trial(engine *on, const trial *t, const tsr_memory *buffers)
{
    void *prepared = NULL;
    check_ok(native->prepare_launch(on->state, &t->launch, &prepared));
    check_ok(native->run_launch(on->state, prepared, buffers, t->scalars));
    native->release_launch(on->state, prepared);
}

static bool same_buffers(const trial *t, const tsr_memory *a, const tsr_memory *b)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (memcmp(a[slot].base, b[slot].base, (size_t)t->length[slot] * WORD) != 0) return false;
    return true;
}

static bool matches_reference(engine *on, const trial *t)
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

static void try_random_launches(void (*make)(trial *, test_random *), const char *jit, int count)
{
    setenv("TESSERA_JIT", jit, 1);
    engine engines[2];
    open_engine(&engines[0], 1);
    open_engine(&engines[1], 3);
    for (int seed = 0; seed < count; seed++) {
        test_random random = {(uint64_t)seed};
        trial t;
        make(&t, &random);
        check_that(matches_reference(&engines[seed % 2], &t), "launch %d differs from the reference", seed);
    }
    for (int i = 0; i < 2; i++) native->close(engines[i].state);
}

static void interpreted_launches_match_the_reference(void **state)
{
    (void)state;
    try_random_launches(make_random_trial, "0", test_is_full() ? 4000 : 400);
    try_random_launches(make_plain_trial, "0", test_is_full() ? 1000 : 100);
}

static void generated_launches_match_the_reference(void **state)
{
    (void)state;
    try_random_launches(make_random_trial, "always", test_is_full() ? 300 : 12);
    try_random_launches(make_plain_trial, "always", test_is_full() ? 600 : 12);
}

/* out = in * scalar + its neighbours along and across the rows, inside a margin of one. */
static void make_stencil(trial *t, tsr_dtype dtype, int64_t rows, int64_t width)
{
    const int64_t pitch = width + 2;
    const int64_t shifts[] = {-1, 1, -pitch, pitch};
    start_trial(t, 2, (int64_t[]){rows, width}, 0);
    const int centre = add_slot(t, (int64_t[]){pitch, 1});
    t->access[centre].offset = pitch + 1;
    t->length[centre] = (rows + 2) * pitch;
    t->scalars[0] = tsr_number_cast(tsr_number_real(-4.1), dtype);
    const int scalar = add_line(t, TSR_CODE_SCALAR, 0, dtype, 0, 0, 0);
    const int load = add_line(t, TSR_CODE_LOAD, 0, dtype, centre, 0, 0);
    int sum = add_line(t, TSR_CODE_APPLY, TSR_OP_MULTIPLY, dtype, 0, scalar, load);
    for (int i = 0; i < TEST_COUNT(shifts); i++) {
        const int slot = add_alias(t, centre);
        t->access[slot].offset += shifts[i];
        sum = add_line(t, TSR_CODE_APPLY, TSR_OP_ADD, dtype, 0, sum, add_line(t, TSR_CODE_LOAD, 0, dtype, slot, 0, 0));
    }
    add_line(t, TSR_CODE_STORE, 0, dtype, add_slot(t, (int64_t[]){pitch, 1}), sum, 0);
}

/* Code that fails to compile gives way to the library's loops, and the results would not show it. */
static void check_compiles(const engine *on, const trial *t, bool large)
{
    tsr_tile_program program;
    check_true(tsr_native_generate(on->state, &t->launch.kernel, &t->cell, 1, 1, large, &program));
    tsr_tile_program_free(&program);
}

/* The buffers after a run on fractions of `dtype`. */
static void run_on_fractions(const trial *t, tsr_dtype dtype, const char *jit, int threads, tsr_memory *buffers)
{
    setenv("TESSERA_JIT", jit, 1);
    make_buffers(t, buffers);
    test_random random = {1};
    for (int64_t i = 0; i < t->length[0] * WORD / (int64_t)tsr_dtype_size(dtype); i++) {
        const double value = test_random_real(&random);
        tsr_host_cast(dtype, TSR_FLOAT64, 1, (char *)buffers[0].base + i * tsr_dtype_size(dtype), &value);
    }
    engine one;
    open_engine(&one, threads);
    run_trial(&one, t, buffers);
    if (strcmp(jit, "always") == 0) check_compiles(&one, t, false);
    native->close(one.state);
}

static void check_bits_never_change(const trial *t, tsr_dtype dtype, tsr_memory *want)
{
    run_on_fractions(t, dtype, "0", 1, want);
    for (int threads = 2; threads <= 3; threads++) {
        tsr_memory got[SLOTS];
        run_on_fractions(t, dtype, threads == 2 ? "always" : "0", threads, got);
        check_that(same_buffers(t, got, want), "%s bits changed on %d threads", tsr_dtype_name(dtype), threads);
        free_buffers(got);
    }
}

static void stencils_give_the_same_bits_on_every_path(void **state)
{
    (void)state;
    const tsr_dtype dtypes[] = {TSR_FLOAT16, TSR_FLOAT64, TSR_COMPLEX64};
    trial t;
    for (int i = 0; i < TEST_COUNT(dtypes); i++) {
        tsr_memory buffers[SLOTS];
        make_stencil(&t, dtypes[i], 150, 253);
        check_bits_never_change(&t, dtypes[i], buffers);
        free_buffers(buffers);
    }
    engine one;
    open_engine(&one, 1);
    setenv("TESSERA_JIT", "always", 1);
    make_stencil(&t, TSR_INT64, 41, 253);
    check_true(matches_reference(&one, &t));
    native->close(one.state);
}

/* out = in * in + in, on rows that start `shift` elements into a wider array. */
static void make_padded_rows(trial *t, tsr_dtype dtype, int64_t rows, int64_t width, int shift, bool in_place)
{
    const int64_t stride[] = {width + 3, 1};
    start_trial(t, 2, (int64_t[]){rows, width}, 0);
    const int in = add_slot(t, stride), out = in_place ? add_alias(t, in) : add_slot(t, stride);
    t->access[in].offset = t->access[out].offset = shift;
    t->length[in] = t->length[out] = rows * stride[0] + shift;
    const int load = add_line(t, TSR_CODE_LOAD, 0, dtype, in, 0, 0);
    const int square = add_line(t, TSR_CODE_APPLY, TSR_OP_MULTIPLY, dtype, 0, load, load);
    add_line(t, TSR_CODE_STORE, 0, dtype, out, add_line(t, TSR_CODE_APPLY, TSR_OP_ADD, dtype, 0, square, load), 0);
}

/* The last two are large enough to go round the cache, and the very last leaves a tile shorter than a line. */
static void rows_are_stored_whole_wherever_the_cache_lines_fall(void **state)
{
    (void)state;
    const int64_t shapes[][2] = {{37, 256}, {37, 258}, {3, 16387}, {2101, 1000}, {129, 16386}};
    engine three;
    open_engine(&three, 3);
    for (int i = 0; i < 4 * TEST_COUNT(shapes); i++) {
        const int64_t *shape = shapes[i / 4];
        const bool is_large = shape[0] * shape[1] > 1 << 20;
        setenv("TESSERA_JIT", is_large && i % 2 ? "0" : "always", 1);
        trial t;
        make_padded_rows(&t, !is_large && i % 2 ? TSR_INT16 : TSR_INT64, shape[0], shape[1], i % 7, i / 2 % 2);
        check_that(matches_reference(&three, &t), "case %d differs from the reference", i);
        if (i % 2 == 0) check_compiles(&three, &t, is_large);
    }
    native->close(three.state);
}

static void elements_may_straddle_cache_lines(void **state)
{
    (void)state;
    trial t;
    make_padded_rows(&t, TSR_COMPLEX64, 5, 300, 0, false);
    tsr_memory got[SLOTS];
    tsr_memory want[SLOTS];
    run_on_fractions(&t, TSR_COMPLEX64, "0", 1, want);
    run_on_fractions(&t, TSR_COMPLEX64, "always", 1, got);
    const size_t bytes = (size_t)t.length[1] * WORD;
    got[1].offset = sizeof(float);
    memmove((char *)got[1].base + sizeof(float), got[1].base, bytes);
    memset((char *)got[1].base + sizeof(float), 0, (size_t)300 * WORD);
    engine one;
    open_engine(&one, 1);
    run_trial(&one, &t, got);
    native->close(one.state);
    assert_memory_equal((char *)got[1].base + sizeof(float), want[1].base, bytes);
    free_buffers(got);
    free_buffers(want);
}

static void operations_that_share_a_loop_give_the_same_bits(void **state)
{
    (void)state;
    const tsr_op ops[] = {TSR_OP_ADD, TSR_OP_MULTIPLY, TSR_OP_SUBTRACT, TSR_OP_SUBTRACT};
    for (tsr_dtype dtype = TSR_FLOAT32; dtype <= TSR_FLOAT64; dtype++) {
        trial t;
        start_trial(&t, 1, (int64_t[]){1001}, 0);
        const int in = add_slot(&t, (int64_t[]){1}), next = add_alias(&t, in);
        t.access[next].offset++;
        t.length[in]++;
        const int a = add_line(&t, TSR_CODE_LOAD, 0, dtype, in, 0, 0),
                  b = add_line(&t, TSR_CODE_LOAD, 0, dtype, next, 0, 0);
        int value = a;
        for (int i = 0; i < 12; i++) {
            const int inner = add_line(&t, TSR_CODE_APPLY, ops[i / 4], dtype, 0, value, b);
            value = add_line(&t, TSR_CODE_APPLY, ops[i % 4], dtype, 0, i % 4 == 3 ? a : inner, i % 4 == 3 ? inner : a);
        }
        add_line(&t, TSR_CODE_STORE, 0, dtype, add_slot(&t, (int64_t[]){1}), value, 0);
        tsr_memory buffers[SLOTS];
        check_bits_never_change(&t, dtype, buffers);
        free_buffers(buffers);
    }
}

/* Two folded loops that cannot be joined, so that calls begin and end inside runs and leaves. */
static void folds_across_rows_keep_their_order_over_two_loops(void **state)
{
    (void)state;
    const int64_t shapes[][3] = {{41, 37, 150}, {3, 301, 2100}, {2, 3, 150}, {5, 16, 150}};
    engine one;
    open_engine(&one, 1);
    for (int i = 0; i < 2 * TEST_COUNT(shapes); i++) {
        const int64_t *shape = shapes[i / 2];
        const tsr_dtype dtype = i % 2 ? TSR_FLOAT32 : TSR_INT64;
        trial t;
        start_trial(&t, 3, shape, 3);
        const int slot = add_slot(&t, (int64_t[]){(shape[1] + 1) * shape[2], shape[2], 1});
        const int load = add_line(&t, TSR_CODE_LOAD, 0, dtype, slot, 0, 0);
        add_line(&t, TSR_CODE_FOLD, TSR_OP_ADD, dtype, add_slot(&t, (int64_t[]){0, 0, 1}), load, 0);
        t.launch.folds_overwrite = true;
        tsr_memory buffers[SLOTS];
        check_bits_never_change(&t, dtype, buffers);
        free_buffers(buffers);
        setenv("TESSERA_JIT", "always", 1);
        if (dtype == TSR_INT64) check_true(matches_reference(&one, &t));
    }
    native->close(one.state);
}

/* sum(a * v[:, None], 0), on rows that are taken one by one and on rows that are taken in groups. */
static void folds_across_rows_read_the_weight_of_each_row(void **state)
{
    (void)state;
    setenv("TESSERA_JIT", "always", 1);
    engine one;
    open_engine(&one, 1);
    for (int64_t width = 70; width < 2000; width += 1000) {
        trial t;
        start_trial(&t, 2, (int64_t[]){301, width}, 1);
        const int load = add_line(&t, TSR_CODE_LOAD, 0, TSR_INT64, add_plain_slot(&t, 0), 0, 0);
        const int weight = add_line(&t, TSR_CODE_LOAD, 0, TSR_INT64, add_plain_slot(&t, 2), 0, 0);
        const int product = add_line(&t, TSR_CODE_APPLY, TSR_OP_MULTIPLY, TSR_INT64, 0, load, weight);
        add_line(&t, TSR_CODE_FOLD, TSR_OP_ADD, TSR_INT64, add_plain_slot(&t, 1), product, 0);
        check_true(matches_reference(&one, &t));
        check_compiles(&one, &t, false);
    }
    native->close(one.state);
}

static void make_sum_of_squares(trial *t, int64_t rows, int64_t width, uint32_t folded)
{
    start_trial(t, 2, (int64_t[]){rows, width}, folded);
    t->launch.folds_overwrite = true;
    const int load = add_line(t, TSR_CODE_LOAD, 0, TSR_FLOAT32, add_slot(t, (int64_t[]){width, 1}), 0, 0);
    const int square = add_line(t, TSR_CODE_APPLY, TSR_OP_SQUARE, TSR_FLOAT32, 0, load, 0);
    add_line(t, TSR_CODE_FOLD, TSR_OP_ADD, TSR_FLOAT32, add_slot(t, (int64_t[]){folded == 2, folded == 1}), square, 0);
}

/* Adding this many float32 in turn would be wrong in the fourth digit. */
static void float_sums_are_accurate_and_the_same_on_every_path(void **state)
{
    (void)state;
    const int64_t shapes[][3] = {{300001, 3, 1}, {3, 300001, 2}, {1001, 701, 3}, {20011, 70, 1},
                                 {2300, 701, 1}, {70, 1003, 2},  {19, 4096, 2},  {600, 65, 2}};
    for (int i = 0; i < TEST_COUNT(shapes); i++) {
        trial t;
        tsr_memory buffers[SLOTS];
        const int64_t width = shapes[i][1];
        make_sum_of_squares(&t, shapes[i][0], width, (uint32_t)shapes[i][2]);
        check_bits_never_change(&t, TSR_FLOAT32, buffers);
        const float *in = buffers[0].base;
        double first = 0;
        for (int64_t r = 0; r < (t.cell.folded & 1 ? shapes[i][0] : 1); r++)
            for (int64_t c = 0; c < (t.cell.folded & 2 ? width : 1); c++)
                first += in[r * width + c] * in[r * width + c];
        check_close(*(float *)buffers[1].base, first, 3e-7);
        free_buffers(buffers);
    }
}

static void cells_fold_into_one_output(void **state)
{
    (void)state;
    float in[] = {1, 2, 3, 4, 5, 6};
    float total = 9;
    trial t;
    make_sum_of_squares(&t, 2, 3, 3);
    t.launch = (tsr_launch){t.launch.kernel, 2, (tsr_cell[]){t.cell, t.cell}, false};
    engine one;
    open_engine(&one, 2);
    run_trial(&one, &t, (tsr_memory[]){{in, 0}, {&total, 0}});
    check_close(total, 9 + 2 * 91, 0);
    native->close(one.state);
}

static void large_outputs_are_streamed_whole(void **state)
{
    (void)state;
    setenv("TESSERA_JIT", "0", 1);
    engine two;
    open_engine(&two, 2);
    const int64_t strides[][2] = {{1451, 1}, {1, 1447}};
    for (int i = 0; i < TEST_COUNT(strides); i++) {
        trial t;
        start_trial(&t, 2, (int64_t[]){1447, 1451}, 0);
        const int load = add_line(&t, TSR_CODE_LOAD, 0, TSR_INT64, add_slot(&t, strides[i]), 0, 0);
        add_line(&t, TSR_CODE_STORE, 0, TSR_INT64, add_slot(&t, (int64_t[]){1453, 1}), load, 0);
        check_true(matches_reference(&two, &t));
    }
    native->close(two.state);
}

static void only_large_launches_wake_workers(void **state)
{
    (void)state;
    setenv("TESSERA_JIT", "0", 1);
    engine three;
    trial t;
    open_engine(&three, 3);
    make_stencil(&t, TSR_INT64, 10, 100);
    check_true(matches_reference(&three, &t));
    check_equal(three.bound, 0);
    make_stencil(&t, TSR_INT64, 300, 100);
    check_true(matches_reference(&three, &t));
    check_equal(three.bound, 1 << 1 | 1 << 2);
    native->close(three.state);
}

static void *run_stencils(void *argument)
{
    trial t;
    make_stencil(&t, TSR_INT64, 200, 130);
    bool same = true;
    for (int i = 0; i < 5; i++) same &= matches_reference(argument, &t);
    return same ? argument : NULL;
}

static void two_states_work_at_once(void **state)
{
    (void)state;
    engine engines[2];
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) open_engine(&engines[i], 2);
    for (int i = 0; i < 2; i++) check_equal(pthread_create(&threads[i], NULL, run_stencils, &engines[i]), 0);
    for (int i = 0; i < 2; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        check_true(result == &engines[i]);
        native->close(engines[i].state);
    }
}

static void memory_is_aligned_or_refused(void **state)
{
    (void)state;
    engine two;
    open_engine(&two, 2);
    void *base = NULL;
    for (size_t bytes = 1; bytes < 20 << 20; bytes = bytes * 8 + 3) {
        check_ok(native->allocate(two.state, bytes, &base));
        check_equal((uintptr_t)base % 64, 0);
        memset(base, 1, bytes);
        native->free(two.state, base, bytes);
    }
    check_error(native->allocate(two.state, SIZE_MAX - 100, &base), TSR_ERR_MEMORY, "no room");
    check_error(native->allocate(two.state, (size_t)1 << 62, &base), TSR_ERR_MEMORY, "no room");
    native->close(two.state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interpreted_launches_match_the_reference),
        cmocka_unit_test(generated_launches_match_the_reference),
        cmocka_unit_test(stencils_give_the_same_bits_on_every_path),
        cmocka_unit_test(rows_are_stored_whole_wherever_the_cache_lines_fall),
        cmocka_unit_test(elements_may_straddle_cache_lines),
        cmocka_unit_test(operations_that_share_a_loop_give_the_same_bits),
        cmocka_unit_test(folds_across_rows_keep_their_order_over_two_loops),
        cmocka_unit_test(folds_across_rows_read_the_weight_of_each_row),
        cmocka_unit_test(float_sums_are_accurate_and_the_same_on_every_path),
        cmocka_unit_test(cells_fold_into_one_output),
        cmocka_unit_test(large_outputs_are_streamed_whole),
        cmocka_unit_test(only_large_launches_wake_workers),
        cmocka_unit_test(two_states_work_at_once),
        cmocka_unit_test(memory_is_aligned_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
