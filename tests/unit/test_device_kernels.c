/* The generated kernels of CUDA and OpenCL, through the backend's table, against a plain loop. */
#include <stdlib.h>

#include "backends/common/queue.h"
#include "src/device/device.h"
#include "tests/support/kinds.h"
#include "tests/support/launches.h"

typedef struct trial {
    test_launch given;
    void *prepared;
    char *host[TEST_LAUNCH_BUFFERS];
    tsr_memory memory[TEST_LAUNCH_BUFFERS];
} trial;

static size_t bytes_of(const trial *t, int buffer)
{
    return (size_t)t->given.elements[buffer] * tsr_dtype_size(t->given.dtype);
}

static tsr_element element_of(tsr_dtype dtype, int64_t value)
{
    tsr_element element = {0};
    tsr_host_cast(dtype, TSR_INT64, 1, &element, &value);
    return element;
}

static int64_t value_at(tsr_dtype dtype, const char *data, int64_t index)
{
    int64_t value = 0;
    tsr_host_cast(TSR_INT64, dtype, 1, &value, data + index * (int64_t)tsr_dtype_size(dtype));
    return value;
}

static int64_t wrapped(tsr_dtype dtype, int64_t value)
{
    const tsr_element element = element_of(dtype, value);
    return value_at(dtype, (const char *)element.bytes, 0);
}

static void write_value(trial *t, int buffer, int64_t index, int64_t value)
{
    const size_t size = tsr_dtype_size(t->given.dtype);
    const tsr_element element = element_of(t->given.dtype, value);
    memcpy(t->host[buffer] + index * (int64_t)size, element.bytes, size);
}

static int64_t combine(tsr_op op, int64_t a, int64_t b)
{
    switch (op) {
    case TSR_OP_ADD: return a + b;
    case TSR_OP_SUBTRACT: return a - b;
    case TSR_OP_MULTIPLY: return a * b;
    case TSR_OP_MAXIMUM: return a > b ? a : b;
    default: return a;
    }
}

static void run_position(trial *t, const tsr_cell *cell, const int64_t *position, int64_t scalar)
{
    const tsr_kernel *kernel = &t->given.launch.kernel;
    const tsr_dtype dtype = t->given.dtype;
    bool starts_fold = t->given.launch.folds_overwrite;
    for (int loop = 0; loop < cell->loop_count; loop++) starts_fold &= !(cell->folded >> loop & 1) || !position[loop];
    int64_t values[32] = {0};
    for (int i = 0; i < kernel->code_count; i++) {
        const tsr_code *line = &kernel->code[i];
        const tsr_access *access = &cell->access[line->slot];
        const int64_t a = values[line->argument[0]];
        int64_t at = access->offset;
        for (int loop = 0; loop < cell->loop_count; loop++) at += position[loop] * access->stride[loop];
        switch (line->kind) {
        case TSR_CODE_LOAD: values[i] = value_at(dtype, t->host[access->buffer], at); break;
        case TSR_CODE_INDEX: values[i] = at; break;
        case TSR_CODE_SCALAR: values[i] = scalar; break;
        case TSR_CODE_APPLY: values[i] = wrapped(dtype, combine(line->op, a, values[line->argument[1]])); break;
        case TSR_CODE_STORE: write_value(t, access->buffer, at, a); break;
        default:
            write_value(t, access->buffer, at,
                        starts_fold ? a : combine(line->op, value_at(dtype, t->host[access->buffer], at), a));
        }
    }
}

static void run_on_host(trial *t, int64_t scalar)
{
    const tsr_launch *launch = &t->given.launch;
    for (const tsr_cell *cell = launch->cells; cell < launch->cells + launch->cell_count; cell++) {
        int64_t position[TSR_MAX_LOOPS] = {0};
        for (int loop = 0; loop >= 0;) {
            run_position(t, cell, position, scalar);
            for (loop = cell->loop_count - 1; loop >= 0; loop--) {
                if (++position[loop] < cell->extent[loop]) break;
                position[loop] = 0;
            }
        }
    }
}

static void fill(tsr_device *device, trial *t, tsr_arena *arena, test_random *random)
{
    for (int buffer = 0; buffer < TEST_LAUNCH_BUFFERS; buffer++) {
        t->host[buffer] = tsr_arena_alloc(arena, bytes_of(t, buffer), 1);
        for (int64_t i = 0; i < t->given.elements[buffer]; i++)
            write_value(t, buffer, i, test_random_int(random, -2, 2));
        t->memory[buffer].offset = 16 * (size_t)buffer;
        check_ok(device->backend->allocate(device->state, bytes_of(t, buffer) + 64, &t->memory[buffer].base));
        check_ok(tsr_device_put(device, t->memory[buffer], t->host[buffer], bytes_of(t, buffer)));
    }
}

static void compare_and_release(tsr_device *device, trial *t, tsr_arena *arena, int number)
{
    for (int buffer = 0; buffer < TEST_LAUNCH_BUFFERS; buffer++) {
        char *got = tsr_arena_alloc(arena, bytes_of(t, buffer), 1);
        check_ok(tsr_device_get(device, got, t->memory[buffer], bytes_of(t, buffer)));
        int64_t i = 0;
        while (i < t->given.elements[buffer] &&
               value_at(t->given.dtype, got, i) == value_at(t->given.dtype, t->host[buffer], i))
            i++;
        check_that(i == t->given.elements[buffer], "launch %d is wrong at %ld of buffer %d", number, (long)i, buffer);
        device->backend->free(device->state, t->memory[buffer].base, bytes_of(t, buffer) + 64);
    }
    device->backend->release_launch(device->state, t->prepared);
}

static void run_series(tsr_device *device, trial *trials, int count, void **memo, int64_t scalar)
{
    const tsr_backend *backend = device->backend;
    if (backend->hold) backend->hold(device->state, memo);
    for (trial *t = trials; t < trials + count; t++) {
        const tsr_element element = element_of(t->given.dtype, scalar);
        check_ok(backend->run_launch(device->state, t->prepared, t->memory, &element));
        run_on_host(t, scalar);
    }
    if (backend->submit) check_ok(backend->submit(device->state));
}

/* Run `count` random launches as one series, once for each scalar. Cells of over `small_cell` positions are tiled. */
static void check_launches(const char *kind, int count, int64_t positions, int64_t small_cell, const int *scalars,
                           int runs)
{
    tsr_device *device = test_open_or_skip(kind);
    ((tsr_queue *)device->state)->tuning.small_cell = small_cell;
    tsr_arena arena = {0};
    test_random random = {(uint64_t)(positions + small_cell)};
    trial *trials = TSR_NEW(&arena, trial, count);
    for (trial *t = trials; t < trials + count; t++) {
        t->given = test_launch_random(&arena, &random, positions);
        check_ok(device->backend->prepare_launch(device->state, &t->given.launch, &t->prepared));
        fill(device, t, &arena, &random);
    }
    check_ok(device->backend->build(device->state));
    void *memo = NULL;
    for (int run = 0; run < runs; run++) run_series(device, trials, count, &memo, scalars[run]);
    if (memo) device->backend->forget(device->state, memo);
    for (int i = 0; i < count; i++) compare_and_release(device, &trials[i], &arena, i);
    tsr_arena_free(&arena);
    tsr_device_close(device);
}

static void large_cells_match_a_plain_loop(void **kind)
{
    check_launches(*kind, test_is_full() ? 150 : 24, 200000, 0, (int[]){1}, 1);
}

static void small_cells_match_a_plain_loop(void **kind)
{
    check_launches(*kind, test_is_full() ? 60 : 10, 100000, INT32_MAX, (int[]){1}, 1);
}

/* A CUDA graph is built, run again, joined by a second, and changed. Folds that accumulate show every run. */
static void a_series_follows_its_scalars(void **kind)
{
    const int scalars[] = {1, 1, 1, 2, 1, 2, 3, 0, 0, 2};
    check_launches(*kind, 12, 2000, 1000, scalars, TEST_COUNT(scalars));
}

static void a_device_without_float64_says_so(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    tsr_queue *queue = device->state;
    queue->info.has_float64 = 0;
    tsr_arena arena = {0};
    test_random random = {1};
    test_launch given = {0};
    while (given.dtype != TSR_FLOAT64 || given.launch.kernel.scalar_count == 0)
        given = test_launch_random(&arena, &random, 100);
    void *prepared = NULL;
    check_error(device->backend->prepare_launch(queue, &given.launch, &prepared), TSR_ERR_UNSUPPORTED, "no float64");
    check_true(strstr(tsr_error_message(), device->info.name));
    tsr_arena_free(&arena);
    tsr_device_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_ACCELERATORS(large_cells_match_a_plain_loop),
        TEST_ON_ACCELERATORS(small_cells_match_a_plain_loop),
        TEST_ON_ACCELERATORS(a_series_follows_its_scalars),
        TEST_ON_ACCELERATORS(a_device_without_float64_says_so),
    };
    return cmocka_run_group_tests_name("device kernels", tests, NULL, NULL);
}
