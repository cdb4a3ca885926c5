/* The calls of <tessera/array.h>. What the functions compute is tested through program text, which shares them. */
#include "tests/support/trial.h"

enum { ROWS = 5, COLUMNS = 3 };

#define CALL(...) TSR_ARRAY_CALL(test_context(), __VA_ARGS__)

static tsr_array integer(int64_t value)
{
    return tsr_array_number(test_context(), tsr_number_int(value));
}

static tsr_array real(double value)
{
    return tsr_array_number(test_context(), tsr_number_real(value));
}

static tsr_array text(const char *value)
{
    return tsr_array_text(test_context(), value);
}

static tsr_array constant(const char *name)
{
    return tsr_array_call(test_context(), name, 0, NULL);
}

static tsr_array kept(tsr_array value)
{
    tsr_array variable = {0};
    tsr_array_keep(&variable, value);
    return variable;
}

static double item(tsr_array array)
{
    double value = -1;
    check_ok(tsr_array_item(array, TSR_FLOAT64, &value));
    return value;
}

static uint64_t counter(tsr_counter which)
{
    uint64_t value = 0;
    check_ok(tsr_context_counter(test_context(), which, &value));
    return value;
}

/* It holds 0, 1, 2 and so on. */
static tsr_tensor *counting_tensor(void)
{
    float values[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++) values[i] = (float)i;
    tsr_tensor *tensor = NULL;
    check_ok(
        tsr_tensor_from_array(test_context(), TSR_FLOAT32, TSR_SHAPE(ROWS, COLUMNS), TSR_ROW_MAJOR, values, &tensor));
    return test_own(tensor);
}

static void functions_broadcast_and_promote(void **state)
{
    (void)state;
    const tsr_array x = kept(tsr_array_from_tensor(counting_tensor()));
    const tsr_array means = CALL("mean", x, tsr_array_keyword("axis", integer(0)));
    const tsr_array scaled = CALL("multiply", CALL("subtract", x, means), real(0.5));
    tsr_dtype dtype = TSR_BOOL;
    int ndim = 0;
    int64_t shape[TSR_MAX_NDIM] = {0};
    check_ok(tsr_array_inspect(scaled, &dtype, &ndim, shape));
    check_true(dtype == TSR_FLOAT32 && ndim == 2 && shape[0] == ROWS && shape[1] == COLUMNS);
    tsr_tensor *result = NULL;
    float values[ROWS][COLUMNS];
    check_ok(tsr_array_to_tensor(scaled, &result));
    check_ok(tsr_tensor_get(test_own(result), TSR_ROW_MAJOR, values));
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++) check_true(values[row][column] == (row - 2) * 1.5);

    check_true(item(CALL("einsum", text("ij,ij"), x, x)) == 1015);
    check_true(item(CALL("getitem", CALL("shape", CALL("T", x)), integer(0))) == COLUMNS);
    check_true(item(CALL("int8", CALL("max", CALL("divide", x, integer(4))))) == 3);
    check_true(item(CALL("sum", CALL("ones", CALL("tuple", integer(0), integer(2)), text("int16")))) == 0);
    check_true(item(CALL("floor", constant("pi"))) == 3);
    check_true(item(CALL("max", CALL("cumsum", x))) == 105); /* Its row is registered outside the array layer. */
    tsr_array_release(x);
    test_release_all();
}

static void texts_are_copied(void **state)
{
    (void)state;
    char name[8] = "dtype", dtype[8] = "uint8";
    const tsr_array argument = tsr_array_keyword(name, text(dtype));
    name[0] = dtype[0] = 'x';
    check_true(item(CALL("negative", CALL("ones", integer(1), argument))) == 255);
}

static void writes_reach_the_tensor_and_no_call_overtakes_them(void **state)
{
    (void)state;
    tsr_tensor *tensor = counting_tensor();
    const tsr_array x = kept(tsr_array_from_tensor(tensor));
    const tsr_array before = kept(CALL("sum", x));
    const tsr_array rows = CALL("getitem", tsr_array_from_tensor(tensor), CALL("slice", integer(1), constant("None")));
    CALL("setitem", rows, CALL("tuple", constant("Ellipsis"), integer(0)), integer(-1));
    float values[ROWS][COLUMNS];
    check_error(tsr_tensor_get(tensor, TSR_ROW_MAJOR, values), TSR_ERR_STATE, "tsr_array_evaluate()");
    check_error(tsr_fill(tensor, tsr_number_int(0)), TSR_ERR_STATE, "tsr_array_evaluate()");
    check_ok(tsr_array_evaluate(test_context()));
    check_ok(tsr_tensor_get(tensor, TSR_ROW_MAJOR, values));
    check_true(values[0][0] == 0 && values[1][0] == -1 && values[4][0] == -1 && values[4][1] == 13);
    check_ok(tsr_fill(tensor, tsr_number_int(2)));
    check_true(item(before) == 105 && item(CALL("sum", x)) == 30);
    tsr_array_release(before);
    tsr_array_release(x);
    test_release_all();
}

static void a_reshape_and_its_operand_see_each_others_writes(void **state)
{
    (void)state;
    tsr_tensor *tensor = counting_tensor();
    const tsr_array flat = kept(CALL("reshape", tsr_array_from_tensor(tensor), integer(-1)));
    check_true(item(CALL("getitem", flat, integer(7))) == 7 && item(CALL("max", flat)) == 14);
    check_ok(tsr_fill(tensor, tsr_number_int(2)));
    check_true(item(CALL("max", flat)) == 2);
    (void)CALL("setitem", flat, integer(7), real(5));
    check_true(item(CALL("getitem", tsr_array_from_tensor(tensor), CALL("tuple", integer(2), integer(1)))) == 5);
    (void)CALL("setitem", tsr_array_from_tensor(tensor), integer(0), real(0));
    check_true(item(CALL("sum", flat)) == 27);

    /* A batch that fails leaves no trace in a reshape, and a call that fails none in a generator. */
    const tsr_array rows = kept(CALL("add", tsr_array_from_tensor(tensor), real(0)));
    const tsr_array line = kept(CALL("reshape", rows, integer(-1))),
                    generator = kept(CALL("random.default_rng", integer(3)));
    check_ok(tsr_array_evaluate(test_context()));
    (void)CALL("setitem", line, integer(0), real(100));
    (void)CALL("Generator.integers", generator, integer(0));
    check_error(tsr_array_evaluate(test_context()), TSR_ERR_ARGUMENT, "no integer");
    (void)CALL("Generator.normal", generator, real(0), real(-1));
    check_error(tsr_array_evaluate(test_context()), TSR_ERR_ARGUMENT, "negative");
    check_true(item(CALL("Generator.random", generator)) ==
               item(CALL("Generator.random", CALL("random.default_rng", integer(3)))));
    tsr_array_release(rows);
    check_true(item(CALL("sum", line)) == 27);
    tsr_array_release(line);
    tsr_array_release(generator);
    tsr_array_release(flat);
    test_release_all();
}

static void a_reshape_of_adopted_memory_is_never_read_stale(void **state)
{
    (void)state;
    double own[2][2] = {{1, 2}, {3, 4}};
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 2, NULL, NULL, (int64_t[]){2, 2}, own, NULL, &tensor));
    const tsr_array flat = kept(CALL("reshape", tsr_array_from_tensor(test_own(tensor)), integer(-1)));
    const tsr_array first = kept(CALL("getitem", flat, CALL("slice", integer(1))));
    check_true(item(first) == 1);
    own[0][0] = 5;
    check_true(item(first) == 5);
    tsr_array_release(first);
    tsr_array_release(flat);
    test_release_all();
}

static void a_batch_and_its_fold_are_one_kernel(void **state)
{
    (void)state;
    const tsr_array x = kept(tsr_array_from_tensor(counting_tensor()));
    for (int round = 0; round < 4; round++) {
        tsr_context_reset_counters(test_context());
        const tsr_array squares = CALL("square", CALL("add", CALL("multiply", x, real(round)), real(1)));
        check_true(item(CALL("sum", squares)) == 1015 * round * round + 210 * round + 15);
        check_equal(counter(TSR_COUNTER_KERNELS), 1);
        check_equal(counter(TSR_COUNTER_PLANS), round == 0);
    }
    check_true(!test_is_native() ||
               counter(TSR_COUNTER_COLLECTIVES) <= (test_compares() ? 6 + 2 : 1)); /* one a call, and two to read */
    tsr_array_release(x);
    test_release_all();
}

static void run_steps(tsr_array *u, int steps, bool evaluates)
{
    for (int step = 0; step < steps; step++) {
        tsr_array_keep(u, CALL("add", *u, integer(step % 2)));
        if (evaluates) check_ok(tsr_array_evaluate(test_context()));
    }
    check_ok(tsr_array_evaluate(test_context()));
}

static void a_loop_reuses_its_plan_and_its_memory(void **state)
{
    (void)state;
    tsr_array u = kept(CALL("zeros", integer(1000), text("int32")));
    run_steps(&u, 6, true);
    const uint64_t bytes = counter(TSR_COUNTER_BYTES_IN_USE);
    tsr_context_reset_counters(test_context());
    run_steps(&u, 50, true);
    check_equal(counter(TSR_COUNTER_PLANS), 0);
    check_equal(counter(TSR_COUNTER_ALLOCATIONS), 0);
    check_equal(counter(TSR_COUNTER_BYTES_IN_USE), bytes);
    check_true(counter(TSR_COUNTER_COLLECTIVES) <= (test_compares() ? 4 * 50 + 1 : 0)); /* one a call */
    check_true(item(CALL("sum", u)) == 28000);
    if (test_is_native()) {
        tsr_context_reset_counters(test_context());
        run_steps(&u, 3000, false);
        check_true(counter(TSR_COUNTER_KERNELS) >= 5 && counter(TSR_COUNTER_PLANS) <= 2);
        check_true(item(CALL("min", u)) == 1528);
    }
    tsr_array_release(u);
}

static void the_first_error_comes_at_the_end_of_the_batch(void **state)
{
    (void)state;
    const tsr_array earlier = kept(CALL("arange", integer(4)));
    check_ok(tsr_array_evaluate(test_context()));
    const tsr_array lost = kept(CALL("add", earlier, integer(1)));
    const tsr_array failed = CALL("no_such_function", CALL("add", lost, CALL("ones", integer(3))));
    double value = 7;
    check_error(tsr_array_inspect(failed, NULL, NULL, NULL), TSR_ERR_SHAPE, "add");
    check_error(tsr_array_item(failed, TSR_FLOAT64, &value), TSR_ERR_SHAPE, "add");
    check_true(value == 7 && item(CALL("sum", earlier)) == 6);
    check_error(tsr_array_item(CALL("sum", lost), TSR_FLOAT64, &value), TSR_ERR_ARGUMENT, "has no value");
    CALL("setitem", earlier, constant("Ellipsis"), CALL("power", integer(2), CALL("negative", earlier)));
    check_error(tsr_array_evaluate(test_context()), TSR_ERR_PROGRAM, "negative integer powers");
    tsr_array_release(lost);
    tsr_array_release(earlier);
}

#define check_refused(array, status, words) check_error(tsr_array_item(array, TSR_FLOAT64, &(double){0}), status, words)

static void misuse_is_refused(void **state)
{
    (void)state;
    const tsr_array once = integer(3);
    check_true(item(CALL("multiply", once, once)) == 9);
    check_refused(CALL("add", integer(1), once), TSR_ERR_ARGUMENT, "tsr_array_keep()");
    tsr_array_release(once);
    check_refused(CALL("multipy", integer(1), integer(2)), TSR_ERR_NAME, "did you mean 'multiply'");
    check_refused(CALL("print", integer(1)), TSR_ERR_NAME, "no function 'print'");
    check_refused(CALL("add", integer(1)), TSR_ERR_PROGRAM, "'x2' is missing");
    check_refused(CALL("T", text("a")), TSR_ERR_PROGRAM, "has no attribute");
    check_refused(CALL("sum", tsr_array_keyword("axis", integer(0)), integer(1)), TSR_ERR_ARGUMENT, "keywords");
    check_refused(CALL("zeros", integer(2)), TSR_ERR_SHAPE, "expected one element");
    check_refused(CALL("abs", tsr_array_from_tensor(NULL)), TSR_ERR_ARGUMENT, "never made");
    check_refused(tsr_array_call(test_context(), "abs", 1, NULL), TSR_ERR_ARGUMENT, "is NULL");
    check_refused(tsr_array_call(test_context(), "abs", -1, NULL), TSR_ERR_ARGUMENT, "count");
    check_refused(tsr_array_number(test_context(), (tsr_number){0}), TSR_ERR_ARGUMENT, "no number");
    check_refused(constant(NULL), TSR_ERR_ARGUMENT, "the name is NULL");
    check_refused(text(NULL), TSR_ERR_ARGUMENT, "the text is NULL");
    check_refused((tsr_array){0}, TSR_ERR_ARGUMENT, "never made");
    check_error(tsr_array_item(integer(1), TSR_FLOAT64, NULL), TSR_ERR_ARGUMENT, "value is NULL");
    check_error(tsr_array_to_tensor(integer(1), NULL), TSR_ERR_ARGUMENT, "out is NULL");

    tsr_context *other = NULL;
    check_ok(tsr_context_create_engine(NULL, &other));
    const tsr_array foreign = TSR_ARRAY_CALL(other, "ones", tsr_array_number(other, tsr_number_int(5)));
    check_refused(CALL("sum", foreign), TSR_ERR_ARGUMENT, "another context");
    tsr_context_release(other);
}

/* The last rank records another number, another function or more calls, or is refused alone. */
static tsr_array batch_of_kind(tsr_array x, int kind)
{
    const bool differs = test_is_last();
    tsr_array y = CALL(differs && kind == 0 ? "subtract" : "add", x, real(differs && kind == 1 ? 2 : 1));
    for (int i = 0; differs && kind == 2 && i < 600; i++) y = CALL("negative", y);
    if (differs && kind == 3) y = CALL("add", y, text(NULL));
    return kept(y);
}

static void ranks_that_differ_all_fail_and_can_go_on(void **state)
{
    (void)state;
    if (test_ranks() == 1 || !test_compares()) skip();
    const tsr_array x = kept(tsr_array_from_tensor(counting_tensor()));
    for (int kind = 0; kind < 4; kind++) {
        for (int round = 0; round < 4; round++) {
            const tsr_array y = batch_of_kind(x, -1);
            check_true(item(CALL("sum", y)) == 120);
            tsr_array_release(y);
        }
        const tsr_array y = batch_of_kind(x, kind);
        check_refused(CALL("sum", y), kind == 3 ? TSR_ERR_ARGUMENT : TSR_ERR_MISMATCH, "rank");
        check_true(item(CALL("max", x)) == 14);
        tsr_array_release(y);
    }
    tsr_array_release(x);
    test_release_all();
}

static void ranks_that_read_different_things_all_fail(void **state)
{
    (void)state;
    if (test_ranks() == 1 || !test_compares()) skip();
    const tsr_array corner = CALL("tuple", integer(0), CALL("slice", integer(1)));
    const tsr_array split = kept(CALL("getitem", tsr_array_from_tensor(counting_tensor()), corner));
    const tsr_array whole = kept(CALL("sum", split, tsr_array_keyword("keepdims", integer(1))));
    check_ok(tsr_array_evaluate(test_context()));
    check_refused(test_is_last() ? split : whole, TSR_ERR_MISMATCH, "rank");
    check_refused(integer(test_is_last()), TSR_ERR_MISMATCH, "rank");
    check_error(tsr_array_to_tensor(test_is_last() ? split : whole, &(tsr_tensor *){NULL}), TSR_ERR_MISMATCH, "rank");
    tsr_array_release(whole);
    tsr_array_release(split);
    test_release_all();
}

static void the_callers_own_collectives_may_follow_a_refusal_on_one_rank(void **state)
{
    (void)state;
    if (!test_compares()) skip();
    const tsr_array x = kept(tsr_array_from_tensor(counting_tensor()));
    for (int round = 0; round < 6; round++) {
        const tsr_array row = CALL("getitem", x, integer(round == 5 && test_is_last() ? 99 : 1));
        MPI_Barrier(MPI_COMM_WORLD);
        const tsr_status status = tsr_array_item(CALL("sum", row), TSR_FLOAT64, &(double){0});
        check_equal(status != TSR_OK, round == 5);
    }
    tsr_array_release(x);
    test_release_all();
}

static void the_end_of_a_halo_exchange_overtakes_no_write(void **state)
{
    (void)state;
    double own[] = {1, 0, 0, 1};
    tsr_tensor *tensor = NULL;
    tsr_halo *halo = NULL;
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 1, NULL, NULL, (int64_t[]){2}, own,
                              TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {1}, .ghosts_after = {1}), &tensor));
    check_ok(tsr_halo_create(1, &tensor, TSR_OPTIONS(tsr_halo_options, .periodic = {1}), &halo));
    check_ok(tsr_halo_begin(halo, TSR_HALO_ADD));
    CALL("setitem", tsr_array_from_tensor(test_own(tensor)), constant("Ellipsis"), integer(10));
    check_ok(tsr_halo_end(halo));
    check_true(item(CALL("min", tsr_array_from_tensor(tensor))) == 11);
    tsr_halo_release(halo);
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_broadcast_and_promote),
        cmocka_unit_test(texts_are_copied),
        cmocka_unit_test(writes_reach_the_tensor_and_no_call_overtakes_them),
        cmocka_unit_test(a_reshape_and_its_operand_see_each_others_writes),
        cmocka_unit_test(a_reshape_of_adopted_memory_is_never_read_stale),
        cmocka_unit_test(a_batch_and_its_fold_are_one_kernel),
        cmocka_unit_test(a_loop_reuses_its_plan_and_its_memory),
        cmocka_unit_test(the_first_error_comes_at_the_end_of_the_batch),
        cmocka_unit_test(ranks_that_read_different_things_all_fail),
        cmocka_unit_test(the_callers_own_collectives_may_follow_a_refusal_on_one_rank),
        cmocka_unit_test(the_end_of_a_halo_exchange_overtakes_no_write),
        cmocka_unit_test(misuse_is_refused),
        cmocka_unit_test(ranks_that_differ_all_fail_and_can_go_on),
    };
    return test_ranks_main("arrays", tests, TEST_COUNT(tests));
}
