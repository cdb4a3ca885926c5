/* Tensors and arrays that share memory. Most overlaps here are on the last rank alone. */
#include "tests/support/trial.h"

enum { N = 8 };

/* Each rank has N elements. */
static tsr_tensor *adopt_as(tsr_dtype dtype, void *data, tsr_adopt_options options)
{
    tsr_tensor *tensor = NULL;
    options.size = sizeof options;
    check_ok(tsr_tensor_adopt(test_context(), dtype, 1, NULL, NULL, (int64_t[]){N}, data, &options, &tensor));
    return test_own(tensor);
}

static tsr_tensor *adopt(double *data)
{
    return adopt_as(TSR_FLOAT64, data, (tsr_adopt_options){0});
}

/* Room for several blocks, with each element's number as its value. */
static double *counting(void)
{
    double *memory = test_allocate(sizeof(double[8 * N]));
    for (int i = 0; i < 8 * N; i++) memory[i] = i;
    return memory;
}

static bool counts(const double *memory, double first, double step)
{
    for (int i = 0; i < N; i++)
        if (memory[i] != first + i * step) return false;
    return true;
}

static tsr_plan *plan_on(const char *text, int count, tsr_tensor *const *tensors)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(test_context(), text, &plan));
    for (int i = 0; i < count; i++) check_ok(tsr_plan_bind(plan, (char[]){(char)('a' + i), '\0'}, tensors[i]));
    return plan;
}

/* It computes a = b + c. */
static tsr_plan *adding_plan(bool is_text, tsr_tensor *const *tensors)
{
    if (is_text) return plan_on("a[...] = b + c", 3, tensors);
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_begin(test_context(), &plan));
    for (int i = 0; i < 3; i++) check_ok(tsr_plan_bind(plan, (char[]){(char)('a' + i), '\0'}, tensors[i]));
    check_ok(tsr_add(tensors[0], tensors[1], tensors[2]));
    check_ok(tsr_plan_end(plan));
    return plan;
}

static void a_call_that_writes_to_one_of_two_overlapping_tensors_is_refused(void **state)
{
    (void)state;
    const struct {
        tsr_dtype dtype;
        bool overlaps;
        int64_t start, stride; /* against 2 * N doubles, of which every other one is written */
    } cases[] = {{TSR_FLOAT64, true, 0, 2},   {TSR_FLOAT64, false, 1, 2},  {TSR_FLOAT64, true, 14, 1},
                 {TSR_FLOAT64, false, 15, 1}, {TSR_FLOAT64, true, 21, -1}, {TSR_FLOAT64, false, 1, 4},
                 {TSR_INT32, true, 1, 4},     {TSR_INT32, false, 3, 4},    {TSR_UINT8, false, 8, 1},
                 {TSR_UINT8, true, 9, 1}};
    for (int i = 0; i < TEST_COUNT(cases); i++) {
        double *memory = counting();
        tsr_tensor *a = adopt_as(TSR_FLOAT64, memory, (tsr_adopt_options){.strides = {2}});
        tsr_tensor *b = adopt_as(cases[i].dtype, test_is_last() ? memory : counting(),
                                 (tsr_adopt_options){.start = cases[i].start, .strides = {cases[i].stride}});
        if (cases[i].overlaps) {
            check_error(tsr_astype(a, b), TSR_ERR_ARGUMENT, "overlaps in memory");
            check_error(tsr_astype(b, a), TSR_ERR_ARGUMENT, "overlaps in memory");
            check_true(counts(memory, 0, 1));
        } else {
            check_ok(tsr_astype(a, b));
        }
        test_release_all();
    }
}

static uint64_t collectives_with_swaps(tsr_plan *plan)
{
    uint64_t count = 0;
    for (int run = 0; run < 8; run++) {
        if (run == 6) tsr_context_reset_counters(test_context());
        check_ok(tsr_plan_swap(plan, "b", "c"));
        check_ok(tsr_plan_run(plan));
    }
    check_ok(tsr_context_counter(test_context(), TSR_COUNTER_COLLECTIVES, &count));
    return count;
}

static void warm_plans_read_overlapping_tensors_at_no_cost_and_refuse_to_write_one(void **state)
{
    (void)state;
    for (int is_text = 0; is_text < 2; is_text++) {
        double *out = counting(), *in = counting();
        tsr_tensor *tensors[] = {adopt(out), adopt(in), adopt(counting())};
        tsr_plan *plan = adding_plan(is_text, tensors);
        const uint64_t usual = collectives_with_swaps(plan);
        check_ok(tsr_plan_bind(plan, "c", adopt(test_is_last() ? in + 1 : counting() + 1)));
        check_equal(collectives_with_swaps(plan), usual);
        check_true(counts(out, 1, 2));

        check_ok(tsr_plan_swap(plan, "a", "b"));
        for (int run = 0; run < 2; run++) check_error(tsr_plan_run(plan), TSR_ERR_ARGUMENT, "overlaps in memory");
        check_true(counts(in, 0, 1));
        check_ok(tsr_plan_swap(plan, "a", "b"));
        check_ok(tsr_plan_run(plan));
        check_ok(tsr_plan_bind(plan, "a", adopt(test_is_last() ? in + N : out)));
        check_error(tsr_plan_run(plan), TSR_ERR_ARGUMENT, "overlaps in memory");
        tsr_plan_release(plan);
        test_release_all();
    }
}

static void a_loop_that_turns_to_an_overlapping_pair_is_refused(void **state)
{
    (void)state;
    double *memory = counting();
    tsr_tensor *tensors[] = {adopt(counting()), adopt(memory), adopt(test_is_last() ? memory : counting())};
    tsr_plan *plan = plan_on("for i in range(6):\n    a[...] = b[::-1]\n    a, b, c = b, c, a", 3, tensors);
    check_error(tsr_plan_run(plan), TSR_ERR_ARGUMENT, "overlaps in memory");
    tsr_plan_release(plan);
    test_release_all();
}

static void separate_calls_and_pieces_see_each_others_writes(void **state)
{
    (void)state;
    double *memory = counting(), *out = counting();
    const tsr_adopt_options reporting = {.reports_changes = 1};
    tsr_tensor *tensors[] = {adopt_as(TSR_FLOAT64, memory, reporting), adopt_as(TSR_FLOAT64, memory, reporting),
                             adopt(out)};
    check_ok(tsr_copy(tensors[2], tensors[1]));
    check_ok(tsr_negative(tensors[0], tensors[0]));
    check_ok(tsr_copy(tensors[2], tensors[1]));
    check_true(counts(out, 0, -1));

    tsr_plan *plan =
        plan_on("for i in range(2):\n    a += 1\n    for j in range(1):\n        b *= 2\nc[...] = a", 3, tensors);
    check_ok(tsr_plan_run(plan));
    check_true(counts(memory, 6, -4) && counts(out, 6, -4));
    tsr_plan_release(plan);
    test_release_all();
}

static void ghosts_that_lie_in_another_tensor_count_only_where_they_are_used(void **state)
{
    (void)state;
    double *memory = counting();
    const tsr_adopt_options ghosted = {.ghosts_before = {1}, .ghosts_after = {1}, .reports_changes = 1};
    tsr_tensor *tensors[] = {adopt_as(TSR_FLOAT64, memory, ghosted),
                             adopt_as(TSR_FLOAT64, test_is_last() ? memory + N : counting() + N, ghosted), NULL};
    check_ok(tsr_tensor_with_ghosts(tensors[0], &tensors[2]));
    test_own(tensors[2]);
    tsr_plan *plan = plan_on("b[...] = c[2:]", 3, tensors);
    check_error(tsr_plan_run(plan), TSR_ERR_ARGUMENT, "overlaps in memory");
    tsr_plan_release(plan);

    plan = plan_on("a += 1; b += a\nfor i in range(1):\n    a[-1] = c[-1]", 3, tensors);
    check_ok(tsr_plan_run(plan));
    check_true(memory[1] == 2 && (!test_is_last() || (memory[N] == N + 3 && memory[N + 1] == N + 3)));
    tsr_plan_release(plan);

    tsr_halo *halo = NULL;
    check_error(tsr_halo_create(2, tensors, TSR_OPTIONS(tsr_halo_options, .periodic = {1}), &halo), TSR_ERR_ARGUMENT,
                "overlaps tensor 0");
    if (test_ranks() == 1) check_ok(tsr_halo_create(2, tensors, NULL, &halo));
    tsr_halo_release(halo);
    test_release_all();
}

static void borrowed_memory_that_is_adopted_overlaps_its_owner(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        const tsr_location location = i % 2 ? TSR_ON_DEVICE : TSR_ON_HOST;
        tsr_tensor *owner = NULL, *other = NULL;
        check_ok(tsr_tensor_create_like(adopt(counting()), &owner));
        check_ok(tsr_tensor_create_like(test_own(owner), &other));
        tsr_block_info block = {.size = sizeof block};
        if (i == 2)
            check_ok(tsr_shared_read_write(tsr_tensor_local(owner), TSR_HOST, &block.data));
        else
            check_ok(tsr_tensor_borrow(owner, location, TSR_READ_WRITE, &block));
        tsr_tensor *alias = adopt_as(TSR_FLOAT64, block.data, (tsr_adopt_options){.location = location});
        tsr_tensor *again = adopt_as(TSR_FLOAT64, block.data, (tsr_adopt_options){.location = location});
        check_error(tsr_negative(again, alias), TSR_ERR_ARGUMENT, "overlaps in memory");

        tsr_plan *plan = plan_on("a[...] = b[::-1]", 3, (tsr_tensor *[]){test_own(other), alias, owner});
        for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
        check_ok(tsr_plan_swap(plan, "a", "c"));
        check_error(tsr_plan_run(plan), TSR_ERR_ARGUMENT, "overlaps in memory");
        tsr_plan_release(plan);
        test_release_all();
    }
}

/* Rank 0 holds the tensor, in the array that is also the other side of each copy. Each copy transposes it. */
static void an_array_that_overlaps_the_tensor_gets_or_gives_the_values_from_before(void **state)
{
    (void)state;
    enum { GET, GATHER, READ_BOX, SCATTER, TO_CYCLIC, FROM_CYCLIC, COPIES };
    const int side = 1100; /* so that there are several slabs */
    const int64_t shape[] = {side, side}, origin[] = {0, 0};
    const bool holds = test_rank() == 0;
    const int descriptor[] = {1, 0, side, side, 64, 64, 0, 0, side};
    double *memory = test_allocate(sizeof(double) * side * side);
    tsr_tensor *a = NULL;
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 2, shape, origin, holds ? shape : origin, memory,
                              TSR_OPTIONS(tsr_adopt_options, .reports_changes = 1), &a));
    tsr_tensor *row = NULL, *corner = NULL;
    check_ok(tsr_tensor_select(test_own(a), 0, 0, &row));
    check_ok(tsr_tensor_select(test_own(row), 0, 1, &corner));
    test_own(corner);
    for (int copy = 0; copy < COPIES; copy++) {
        for (int i = 0; i < side * side; i++) memory[i] = i;
        check_ok(tsr_tensor_changed(a));
        const int place = holds ? 0 : -1;
        if (copy == GET) check_ok(tsr_tensor_get(a, TSR_COLUMN_MAJOR, memory));
        if (copy == GATHER) check_ok(tsr_tensor_gather(a, 0, TSR_COLUMN_MAJOR, memory));
        if (copy == READ_BOX)
            check_ok(tsr_tensor_read_box(a, origin, holds ? shape : origin, TSR_COLUMN_MAJOR, memory));
        if (copy == SCATTER) check_ok(tsr_tensor_scatter(a, 0, TSR_COLUMN_MAJOR, memory));
        if (copy == TO_CYCLIC) check_ok(tsr_tensor_to_block_cyclic(a, descriptor, 1, 1, place, place, memory));
        if (copy == FROM_CYCLIC) check_ok(tsr_tensor_from_block_cyclic(a, descriptor, 1, 1, place, place, memory));
        int wrong = 0;
        for (int i = 0; holds && i < side * side; i++) wrong += (int)memory[i] != i % side * side + i / side;
        check_that(wrong == 0, "copy %d leaves %d elements wrong", copy, wrong);
        double value = 0;
        check_ok(tsr_tensor_item(corner, TSR_FLOAT64, &value));
        check_close(value, side, 0);
    }
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_that_writes_to_one_of_two_overlapping_tensors_is_refused),
        cmocka_unit_test(warm_plans_read_overlapping_tensors_at_no_cost_and_refuse_to_write_one),
        cmocka_unit_test(a_loop_that_turns_to_an_overlapping_pair_is_refused),
        cmocka_unit_test(separate_calls_and_pieces_see_each_others_writes),
        cmocka_unit_test(ghosts_that_lie_in_another_tensor_count_only_where_they_are_used),
        cmocka_unit_test(borrowed_memory_that_is_adopted_overlaps_its_owner),
        cmocka_unit_test(an_array_that_overlaps_the_tensor_gets_or_gives_the_values_from_before),
    };
    return test_ranks_main("overlap", tests, TEST_COUNT(tests));
}
