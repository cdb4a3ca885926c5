/* Each backend's routines for sorts, merges and bisections, against qsort() of the elements as numbers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/device/ordering.h"
#include "tests/support/array.h"

enum { ELEMENTS, SORTED, POSITIONS, CARRIED, SPARE, BUFFERS, OFFSET = 16, FIRST = 1000 };
typedef enum pattern { ANY_BITS, FEW_VALUES, NEAR_TIES, SORTED_RUNS, PATTERNS } pattern;
typedef enum form { APART, IN_PLACE, FROM_SPARE, POSITIONS_ALONE, WITH_CARRIED, FORMS } form;

typedef struct item {
    long double value; /* It is negated for a descending sort. */
    int64_t index;
} item;

static int compare_values(long double a, long double b)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

static int compare_items(const void *left, const void *right)
{
    const item *a = left, *b = right;
    const int order = compare_values(a->value, b->value);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static item *sort_plainly(const tsr_sort_rows *sort, void *elements)
{
    test_array *numbers = test_array_zeros(sort->dtype, TEST_SHAPE(sort->rows, sort->length));
    test_array_unpack(numbers, elements);
    item *items = calloc((size_t)numbers->count, sizeof *items);
    for (int64_t i = 0; i < numbers->count; i++)
        items[i] = (item){sort->descending ? -creall(numbers->at[i]) : creall(numbers->at[i]), i};
    for (int64_t row = 0; row < sort->rows; row++)
        qsort(items + row * sort->length, (size_t)sort->length, sizeof *items, compare_items);
    return items;
}

/* The few values are both zeros, both least subnormals, and NaNs of both signs, or what has their bits. */
static char *make_elements(tsr_dtype dtype, int64_t count, pattern chosen, test_random *random)
{
    const size_t size = tsr_dtype_size(dtype);
    const uint64_t sign = UINT64_C(1) << (8 * size - 1), few[] = {0, sign, 1, sign + 1, sign - 1, sign - 2, UINT64_MAX};
    char *elements = calloc((size_t)count, size);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        for (int part = 0; part < 4; part++) bits = bits << 16 | (uint64_t)test_random_int(random, 0, UINT16_MAX);
        if (chosen == FEW_VALUES) bits = few[bits % TEST_COUNT(few)];
        if (chosen == NEAR_TIES) bits &= sign | sign >> 2 | 0x33;
        if (chosen == SORTED_RUNS) bits = (uint64_t)(i % (count / 5 + 1)) * 4 + bits % 4;
        if (dtype == TSR_BOOL) bits %= 2;
        memcpy(elements + (size_t)i * size, &bits, size);
    }
    return elements;
}

static void run_routine(tsr_device *device, const char *name, const void *problem, size_t bytes,
                        const tsr_memory *buffers)
{
    tsr_arena arena = {0};
    tsr_step *step = tsr_step_routine(&arena, name, problem, bytes, 0, NULL);
    tsr_run run;
    tsr_run_start(&run, device, buffers, NULL);
    check_ok(tsr_steps_prepare(step, device));
    check_ok(tsr_steps_run(step, &run));
    tsr_steps_release(step, device);
    tsr_arena_free(&arena);
}

/* Seek the first row's own elements, each of which must be found at the end of its ties. */
static void check_bisection(tsr_device *device, const tsr_sort_rows *sort, const tsr_memory *buffers, const item *want,
                            int64_t *counts)
{
    const bool counts_equal = sort->length % 2;
    const tsr_bisection bisection = {sort->dtype,  sort->length,     sort->length,       sort->descending,
                                     counts_equal, .sorted = SORTED, .sought = ELEMENTS, .counts = POSITIONS};
    run_routine(device, TSR_ROUTINE_BISECT, &bisection, sizeof bisection, buffers);
    check_ok(tsr_device_get(device, counts, buffers[POSITIONS], (size_t)sort->length * sizeof *counts));
    int64_t wrong = 0;
    for (int64_t start = 0, end = 0; start < sort->length; start = end) {
        while (end < sort->length && compare_values(want[start].value, want[end].value) == 0) end++;
        for (int64_t i = start; i < end; i++) wrong += counts[want[i].index] != (counts_equal ? end : start);
    }
    check_that(wrong == 0, "%ld of %ld counts in %s are wrong", (long)wrong, (long)sort->length,
               tsr_dtype_name(sort->dtype));
}

/* Sort the two parts of the first row apart, and merge them. That must give the row's elements and their old places. */
static void check_merge(tsr_device *device, const tsr_sort_rows *sort, const tsr_memory *buffers, const item *want,
                        const char *elements, int64_t middle)
{
    const size_t size = tsr_dtype_size(sort->dtype), length = (size_t)sort->length;
    char *runs = calloc(length, size);
    int64_t *places = calloc(length, sizeof *places), next[] = {0, middle};
    for (size_t i = 0; i < length; i++) {
        const int64_t index = want[i].index, at = next[index >= middle]++;
        memcpy(runs + (size_t)at * size, elements + (size_t)index * size, size);
        places[at] = index;
    }
    check_ok(tsr_device_put(device, buffers[ELEMENTS], runs, length * size));
    check_ok(tsr_device_put(device, buffers[CARRIED], places, length * sizeof *places));
    for (int carries = 0; carries < 2; carries++) {
        const tsr_merging merging = {sort->dtype, sort->length, middle, sort->descending, carries};
        run_routine(device, TSR_ROUTINE_MERGE, &merging, sizeof merging,
                    (tsr_memory[]){buffers[ELEMENTS], buffers[CARRIED], buffers[carries ? POSITIONS : SORTED]});
    }
    check_ok(tsr_device_get(device, runs, buffers[SORTED], length * size));
    check_ok(tsr_device_get(device, places, buffers[POSITIONS], length * sizeof *places));
    int64_t wrong = 0;
    for (size_t i = 0; i < length; i++)
        wrong +=
            places[i] != want[i].index || memcmp(runs + i * size, elements + (size_t)want[i].index * size, size) != 0;
    check_that(wrong == 0, "%ld of %zu elements of %s that were merged at %ld are wrong", (long)wrong, length,
               tsr_dtype_name(sort->dtype), (long)middle);
    free(places), free(runs);
}

static void check_sort(tsr_device *device, tsr_sort_rows sort, pattern chosen, form way, test_random *random)
{
    const int sources[FORMS] = {[IN_PLACE] = SORTED, [FROM_SPARE] = sort.rows == 1 ? SPARE : ELEMENTS};
    sort.elements = sources[way];
    sort.sorted = way == POSITIONS_ALONE ? -1 : SORTED;
    sort.positions = way >= POSITIONS_ALONE ? POSITIONS : -1;
    sort.carried = way == WITH_CARRIED ? CARRIED : -1;
    sort.first = FIRST;
    sort.spare = SPARE;
    const size_t count = (size_t)(sort.rows * sort.length), size = tsr_dtype_size(sort.dtype);
    const size_t bytes[] = {count * size, count * size, count * 8, count * 8, tsr_sort_spare_bytes(&sort)};
    tsr_memory buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i].offset = OFFSET;
        check_ok(tsr_buffer_acquire(device, bytes[i] + OFFSET, &buffers[i].base));
    }
    char *elements = make_elements(sort.dtype, (int64_t)count, chosen, random), *sorted = calloc(count, size);
    int64_t *positions = calloc(count, sizeof *positions);
    for (size_t i = 0; i < count; i++) positions[i] = -3 * (int64_t)i;
    check_ok(tsr_device_put(device, buffers[sort.elements], elements, bytes[ELEMENTS]));
    check_ok(tsr_device_put(device, buffers[CARRIED], positions, bytes[CARRIED]));
    run_routine(device, TSR_ROUTINE_SORT, &sort, sizeof sort, buffers);
    if (sort.sorted >= 0) check_ok(tsr_device_get(device, sorted, buffers[SORTED], bytes[SORTED]));
    if (sort.positions >= 0) check_ok(tsr_device_get(device, positions, buffers[POSITIONS], bytes[POSITIONS]));

    item *want = sort_plainly(&sort, elements);
    size_t at = 0;
    for (; at < count; at++) {
        const int64_t index = want[at].index, position = sort.carried < 0 ? FIRST + index % sort.length : -3 * index;
        if (sort.sorted >= 0 && memcmp(sorted + at * size, elements + (size_t)index * size, size) != 0) break;
        if (sort.positions >= 0 && positions[at] != position) break;
    }
    check_that(at == count, "element %zu of %ld rows of %ld in %s is wrong, with pattern %d in form %d", at,
               (long)sort.rows, (long)sort.length, tsr_dtype_name(sort.dtype), chosen, way);
    if (way == APART) check_bisection(device, &sort, buffers, want, positions);
    if (way <= IN_PLACE) check_merge(device, &sort, buffers, want, elements, test_random_int(random, 0, sort.length));
    for (int i = 0; i < BUFFERS; i++) tsr_buffer_release(device, buffers[i].base, bytes[i] + OFFSET);
    free(want), free(positions), free(sorted), free(elements);
    test_free_all();
}

/* Every dtype meets every shape, and the patterns, forms and directions take turns. A device that compiles a kernel for
 * each size of element gets only some dtypes, unless the run is a full one. */
static void sorts_match_qsort(void **state)
{
    static const int64_t shapes[][2] = {{1, 1},   {3, 2},    {1500, 3}, {2, 31},   {19, 33},  {17, 256},
                                        {3, 257}, {2, 2048}, {2, 2049}, {1, 8192}, {5, 9001}, {1, 50001}};
    tsr_device *device = NULL;
    if (tsr_device_open_with(*state, &(tsr_backend_setup){.threads = 3}, &device) != TSR_OK) skip();
    const bool is_full = getenv("TESSERA_TEST_FULL"), has_all_dtypes = is_full || strcmp(*state, "opencl") != 0;
    test_random random = {1};
    TEST_EACH_DTYPE (dtype) {
        if (test_kind(dtype) == 'c' || !(has_all_dtypes || dtype == TSR_FLOAT64)) continue;
        for (int i = 0; i < TEST_COUNT(shapes) * (is_full ? PATTERNS * FORMS : FORMS); i++) {
            const int64_t *shape = shapes[i % TEST_COUNT(shapes)];
            const int round = i / TEST_COUNT(shapes);
            const tsr_sort_rows sort = {dtype, shape[0], shape[1], .descending = test_random_int(&random, 0, 1)};
            check_sort(device, sort, (round + i % TEST_COUNT(shapes) + dtype) % PATTERNS, round % FORMS, &random);
        }
    }
    for (form way = 0; way < FORMS; way++)
        check_sort(device, (tsr_sort_rows){TSR_INT64, 1, 9000, .bits = 13}, SORTED_RUNS, way, &random);
    tsr_device_close(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {{"sorts on native", sorts_match_qsort, .initial_state = "native"},
                                       {"sorts on cuda", sorts_match_qsort, .initial_state = "cuda"},
                                       {"sorts on opencl", sorts_match_qsort, .initial_state = "opencl"}};
    return cmocka_run_group_tests_name("local sort", tests, NULL, NULL);
}
