/* Chosen launches on the native backend: stencils, stores, folds and threads. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "backends/native/module.h"
#include "tests/support/check.h"
#include "tests/support/native_trial.h"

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
    check_true(tsr_native_generate(on->state, &t->launch.kernel, &t->cell, 1, 1, large, false, &program));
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
    t.launch = (tsr_launch){t.launch.kernel, 2, .cells = (tsr_cell[]){t.cell, t.cell}};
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

static int loaded_kernels(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    int count = 0;
    for (char line[1024]; fgets(line, sizeof line, maps);)
        count += strstr(line, " r-xp ") && strstr(line, "tessera-kernel");
    fclose(maps);
    return count;
}

/* With a cache that cannot be written, the code can only come from the compiler. */
static void a_launch_changes_to_its_compiled_code_with_the_same_bits(void **state)
{
    (void)state;
    trial t;
    tsr_memory want[SLOTS];
    tsr_memory got[SLOTS];
    make_stencil(&t, TSR_FLOAT32, 1500, 1201);
    run_on_fractions(&t, TSR_FLOAT32, "0", 1, want);
    run_on_fractions(&t, TSR_FLOAT32, "0", 1, got);
    unsetenv("TESSERA_JIT");
    setenv("TESSERA_CACHE_DIR", "/dev/null/cache", 1);
    engine two;
    open_engine(&two, 2);
    void *prepared = NULL;
    check_ok(native->prepare_launch(two.state, &t.launch, &prepared));
    check_equal(loaded_kernels(), 0);
    for (int runs = 0; loaded_kernels() == 0; runs++) {
        check_true(runs < 2000);
        nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
        memset(got[t.access[t.launch.kernel.slot_count - 1].buffer].base, 0, 1201 * sizeof(float));
        check_ok(native->run_launch(two.state, prepared, got, t.scalars));
        check_true(same_buffers(&t, got, want));
    }
    native->release_launch(two.state, prepared);
    native->close(two.state);
    check_equal(loaded_kernels(), 0);
    unsetenv("TESSERA_CACHE_DIR");
    free_buffers(got);
    free_buffers(want);
}

/* This compiler pads each library, so that a few fill a state's room. */
static void idle_code_is_unloaded_to_stay_within_its_bound(void **state)
{
    (void)state;
    enum { MOST_LOADED = 4 };
    char compiler[] = "./padding-XXXXXX";
    const int script = mkstemp(compiler);
    dprintf(script, "#!/bin/sh\ncc \"$@\" -O0 && truncate -s %d \"$TMPDIR/kernel.so\"\n",
            TSR_NATIVE_MODULE_BYTES / MOST_LOADED);
    fchmod(script, S_IRWXU);
    close(script);
    setenv("TESSERA_CC", compiler, 1);
    setenv("TESSERA_JIT", "always", 1);
    setenv("TESSERA_CACHE_DIR", "/dev/null/cache", 1);
    engine one;
    open_engine(&one, 1);
    const tsr_op ops[] = {TSR_OP_ADD, TSR_OP_SUBTRACT, TSR_OP_MULTIPLY};
    for (int i = 0; i < 2 * TEST_COUNT(ops); i++) {
        trial t;
        make_padded_rows(&t, i % 2 ? TSR_INT16 : TSR_INT64, 3, 70, 0, false);
        t.code[2].op = (uint8_t)ops[i / 2];
        check_true(matches_reference(&one, &t));
        check_equal(loaded_kernels(), i < MOST_LOADED ? i + 1 : MOST_LOADED);
    }
    native->close(one.state);
    unsetenv("TESSERA_CACHE_DIR");
    unsetenv("TESSERA_CC");
    unlink(compiler);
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
        cmocka_unit_test(stencils_give_the_same_bits_on_every_path),
        cmocka_unit_test(rows_are_stored_whole_wherever_the_cache_lines_fall),
        cmocka_unit_test(elements_may_straddle_cache_lines),
        cmocka_unit_test(operations_that_share_a_loop_give_the_same_bits),
        cmocka_unit_test(folds_across_rows_keep_their_order_over_two_loops),
        cmocka_unit_test(folds_across_rows_read_the_weight_of_each_row),
        cmocka_unit_test(float_sums_are_accurate_and_the_same_on_every_path),
        cmocka_unit_test(cells_fold_into_one_output),
        cmocka_unit_test(large_outputs_are_streamed_whole),
        cmocka_unit_test(a_launch_changes_to_its_compiled_code_with_the_same_bits),
        cmocka_unit_test(idle_code_is_unloaded_to_stay_within_its_bound),
        cmocka_unit_test(only_large_launches_wake_workers),
        cmocka_unit_test(two_states_work_at_once),
        cmocka_unit_test(memory_is_aligned_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
