/* Ranks that pass different arguments, or ask for too much, all get one error that says what was wrong. */
#include <stdlib.h>

#include "tests/support/folder.h"
#include "tests/support/trial.h"

static tsr_context *trusting_context(void)
{
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .trusts_ranks = 1), &ctx));
    return ctx;
}

static tsr_tensor *zeros(tsr_context *ctx, int ndim, const int64_t *shape)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_create(ctx, TSR_FLOAT64, ndim, shape, &tensor));
    return test_own(tensor);
}

static void check_differ(tsr_status status, const char *usual, const char *other)
{
    check_error(status, TSR_ERR_MISMATCH, usual);
    check_error(status, TSR_ERR_MISMATCH, other);
}

static void direct_calls_say_what_differed(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = test_context();
    tsr_tensor *none = NULL, *square = zeros(ctx, TSR_SHAPE(4, 4)), *row = zeros(ctx, TSR_SHAPE(4));
    tsr_tensor *scalar = zeros(ctx, 0, NULL);
    double value[16] = {0};
    for (int again = 0; again < 2; again++) { /* the second time, the usual ranks have the call in their cache */
        check_differ(tsr_tensor_create(ctx, TSR_FLOAT64, TSR_SHAPE(4, 4 + test_is_last()), &none), "(4, 4)", "(4, 5)");
        check_differ(tsr_tensor_create(ctx, test_is_last() ? TSR_INT8 : TSR_FLOAT64, TSR_SHAPE(4), &none), "float64",
                     "int8");
        check_differ(tsr_fill(row, tsr_number_real(1.5 + test_is_last())), "1.5", "2.5");
        check_differ((test_is_last() ? tsr_multiply : tsr_add)(row, row, row), "tsr_add", "tsr_multiply");
        check_differ(tsr_sum(row, square, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(test_is_last()))), "axes (0,)",
                     "axes (1,)");
        check_differ(tsr_einsum(square, test_is_last() ? "ij->ji" : "ij->ij", 1, (const tsr_tensor *[]){square}, NULL),
                     "tsr_einsum", "axes in the order (1, 0)");
        check_differ(tsr_tensor_get(test_is_last() ? row : square, TSR_ROW_MAJOR, value), "(4, 4)", "(4,)");
        check_differ(test_is_last() ? tsr_sync(ctx) : tsr_add(row, row, row), "tsr_add", "tsr_sync");
        check_error(tsr_add(row, row, test_is_last() ? NULL : row), TSR_ERR_ARGUMENT, "NULL");
        check_error(tsr_tensor_item(test_is_last() ? row : scalar, TSR_FLOAT64, value), TSR_ERR_SHAPE, "one element");
        check_error(tsr_tensor_item(scalar, TSR_FLOAT64, test_is_last() ? NULL : value), TSR_ERR_ARGUMENT, "NULL");
        check_ok(tsr_add(row, row, row));
        check_ok(tsr_sum(row, square, TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(0))));
    }
    check_true(none == NULL);
    test_release_all();
}

static void copies_files_and_halos_say_which_tensor_differed(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = test_context();
    tsr_tensor *wide = zeros(ctx, TSR_SHAPE(4, 6)), *part = NULL;
    const tsr_slice slices[] = {{0, 4, 1}, {0, test_is_last() ? 6 : 3, test_is_last() ? 2 : 1}};
    check_ok(tsr_tensor_slice(wide, 2, slices, &part));
    double values[24] = {0};
    check_differ(tsr_tensor_get(test_own(part), TSR_ROW_MAJOR, values), "tsr_tensor_get of", "in steps of (1, 2)");
    check_differ(tsr_tensor_gather(part, 0, TSR_ROW_MAJOR, values), "to rank 0", "in steps of (1, 2)");
    const int descriptor[] = {1, 0, 4, 3, 2, 2, 0, 0, 4};
    check_differ(tsr_tensor_to_block_cyclic(part, descriptor, test_ranks(), 1, test_rank(), 0, values),
                 "tsr_tensor_to_block_cyclic of float64 (4, 3)", "in steps of (1, 2)");
    check_differ(tsr_tensor_save(part, "part.npy"), "part.npy", "in steps of (1, 2)");
    check_ok(tsr_tensor_save(wide, "wide.npy"));
    check_differ(tsr_tensor_load_into(part, "wide.npy", (int64_t[]){0, 0}), "wide.npy", "in steps of (1, 2)");

    tsr_tensor *ghosted[3] = {0};
    const int64_t layers[] = {1, 1};
    for (int i = 0; i < 3; i++) {
        const tsr_dtype dtype = i == 2 ? TSR_INT16 : TSR_FLOAT32;
        check_ok(tsr_tensor_create_ghosted(ctx, dtype, tsr_tensor_layout(wide), layers, layers, &ghosted[i]));
        test_own(ghosted[i]);
    }
    tsr_halo *halo = NULL;
    check_differ(tsr_halo_create(2, (tsr_tensor *[]){ghosted[0], ghosted[1 + test_is_last()]}, NULL, &halo), "float32",
                 "int16");
    test_release_all();
}

static void views_layouts_and_options_are_put_into_words(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = test_context(), *no_context = NULL;
    const bool is_odd = test_is_last();
    tsr_tensor *square = zeros(ctx, TSR_SHAPE(4, 4)), *line = NULL, *waves[2] = {0}, *none = NULL;
    check_ok(tsr_tensor_select(square, is_odd, 0, &line));
    check_differ(tsr_fill(test_own(line), tsr_number_int(1)), "order (-1, 0)", "order (0, -1)");
    check_differ(tsr_var(zeros(ctx, 0, NULL), square, TSR_OPTIONS(tsr_fold_options, .ddof = is_odd)), "ddof = 0",
                 "ddof = 1");
    for (int i = 0; i < 2; i++) {
        check_ok(tsr_tensor_create(ctx, TSR_COMPLEX64, TSR_SHAPE(4, 4), &waves[i]));
        test_own(waves[i]);
    }
    const tsr_contract_options *options =
        TSR_OPTIONS(tsr_contract_options, .conjugate_a = !is_odd, .conjugate_b = is_odd);
    check_differ(tsr_matmul(waves[0], waves[1], waves[1], options), "conjugate_a", "conjugate_b");
    check_differ(
        tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .allow_tf32 = is_odd), &no_context),
        "allow_tf32 = 0", "allow_tf32 = 1");

    tsr_layout *layouts[2] = {0};
    for (int i = 0; i < 2; i++) {
        const int64_t cut = i ? 2 : 4, offset = test_rank() == 0 ? 0 : cut;
        const int64_t extent = test_rank() == 0 ? cut : is_odd ? 6 - cut : 0;
        check_ok(tsr_layout_from_blocks(ctx, TSR_SHAPE(6), &offset, &extent, TSR_ROW_MAJOR, &layouts[i]));
    }
    check_differ(tsr_tensor_create_in(ctx, TSR_INT8, layouts[is_odd], &none), "from (4,)", "from (2,)");
    for (int i = 0; i < 2; i++) tsr_layout_release(layouts[i]);
    test_release_all();
}

static void long_programs_are_quoted_where_they_differ(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    static char text[4000];
    for (int blanks = 1; blanks < 3900; blanks += 97) {
        snprintf(text, sizeof text, "x = 0%*s\nlast = %d\n", blanks, "", 7 + test_is_last());
        tsr_plan *plan = NULL;
        check_differ(tsr_plan_create(test_context(), text, &plan), "last = 7", "last = 8");
    }
}

static void plans_say_what_differed(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = test_context();
    tsr_tensor *short_one = zeros(ctx, TSR_SHAPE(9)), *long_one = zeros(ctx, TSR_SHAPE(10));
    tsr_plan *plan = NULL;
    check_differ(tsr_plan_create(ctx, test_is_last() ? "y = 2" : "y = 1", &plan), "y = 1", "y = 2");
    check_ok(tsr_plan_create(ctx, "for i in range(n): x[...] = roll(x, 1) + sum(x)", &plan));
    check_ok(tsr_plan_set(plan, "n", tsr_number_int(2)));
    check_ok(tsr_plan_bind(plan, "x", test_is_last() ? long_one : short_one));
    check_differ(tsr_plan_run(plan), "(9,)", "(10,)");
    check_ok(tsr_plan_bind(plan, "x", short_one));
    for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_set(plan, "n", tsr_number_int(2 + test_is_last())));
    check_differ(tsr_plan_run(plan), "n = 2", "n = 3");
    tsr_plan_release(plan);

    check_ok(tsr_plan_begin(ctx, &plan));
    check_ok((test_is_last() ? tsr_multiply : tsr_add)(short_one, short_one, short_one));
    check_differ(tsr_plan_end(plan), "add(", "multiply(");
    tsr_plan_release(plan);
    test_release_all();
}

/* v = dt * roll(u, 1), run until it is warm. */
static tsr_plan *warm_step(tsr_context *ctx, bool is_text, tsr_tensor *u, tsr_tensor *v)
{
    tsr_plan *plan = NULL;
    tsr_tensor *dt = NULL;
    check_ok(is_text ? tsr_plan_create(ctx, "v[...] = dt * roll(u, 1)", &plan) : tsr_plan_begin(ctx, &plan));
    if (!is_text) {
        check_ok(tsr_tensor_constant(u, tsr_number_real(1), &dt));
        check_ok(tsr_roll(v, u, TSR_AXES(0), (int64_t[]){1}));
        check_ok(tsr_multiply(v, test_own(dt), v));
        check_ok(tsr_plan_bind(plan, "dt", dt));
        check_ok(tsr_plan_bind(plan, "u", u));
        check_ok(tsr_plan_bind(plan, "v", v));
        check_ok(tsr_plan_end(plan));
    }
    for (int run = 0; run < 4; run++) {
        check_ok(tsr_plan_set(plan, "dt", tsr_number_real(1)));
        check_ok(tsr_plan_bind(plan, "u", u));
        check_ok(tsr_plan_bind(plan, "v", v));
        check_ok(tsr_plan_run(plan));
    }
    return plan;
}

/* The usual ranks bind what they had before, so nothing but the call itself tells them to compare. */
static void warm_plans_say_which_tensor_differed(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = trusting_context();
    tsr_tensor *u = zeros(ctx, TSR_SHAPE(9)), *v = zeros(ctx, TSR_SHAPE(9)), *longer = zeros(ctx, TSR_SHAPE(10));
    tsr_tensor *bytes = NULL, *shifted = NULL;
    check_ok(tsr_tensor_create(ctx, TSR_INT8, TSR_SHAPE(9), &bytes));
    check_ok(tsr_tensor_slice(longer, TSR_SLICES(TSR_RANGE(1, 10)), &shifted));
    const struct {
        const tsr_tensor *tensor;
        tsr_status refusal[2]; /* by a recorded plan, and by text */
        const char *words[2];
    } cases[] = {{longer, {TSR_ERR_SHAPE}, {"(10,)", "(10,)"}},
                 {test_own(bytes), {TSR_ERR_DTYPE}, {"int8", "int8"}},
                 {test_own(shifted), {TSR_OK}, {"of (10,)", "from (1,) of (10,)"}},
                 {v, {TSR_OK}, {"a recorded plan", "in the memory of"}},
                 {NULL, {TSR_ERR_ARGUMENT, TSR_ERR_ARGUMENT}, {"NULL", "NULL"}}};
    for (int i = 0; i < 2 * TEST_COUNT(cases); i++) {
        const int is_text = i % 2, which = i / 2;
        const tsr_status refusal = cases[which].refusal[is_text];
        tsr_plan *plan = warm_step(ctx, is_text, u, v);
        check_equal(tsr_plan_bind(plan, "u", test_is_last() ? cases[which].tensor : u),
                    test_is_last() ? refusal : TSR_OK);
        /* A difference lasts until it is put right. */
        for (int run = 0; run < (refusal ? 1 : 3); run++)
            check_error(tsr_plan_run(plan), refusal ? refusal : TSR_ERR_MISMATCH, cases[which].words[is_text]);
        check_ok(tsr_plan_bind(plan, "u", u));
        for (int run = 0; run < 2; run++) check_ok(tsr_plan_run(plan));
        check_ok(tsr_sync(ctx));
        tsr_plan_release(plan);
    }
    test_release_all();
    tsr_context_release(ctx);
}

static void warm_plans_report_other_calls_that_differ(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = trusting_context();
    tsr_tensor *u = zeros(ctx, TSR_SHAPE(9)), *v = zeros(ctx, TSR_SHAPE(9));
    for (int is_text = 0; is_text < 2; is_text++) {
        tsr_plan *plan = warm_step(ctx, is_text, u, v);
        check_ok(test_is_last() ? tsr_plan_swap(plan, "u", "v") : TSR_OK);
        check_ok(tsr_plan_run(plan));
        check_error(tsr_sync(ctx), TSR_ERR_MISMATCH, "tsr_plan_swap");
        check_ok(test_is_last() ? TSR_OK : tsr_plan_swap(plan, "u", "v"));
        check_error(tsr_sync(ctx), TSR_ERR_MISMATCH, "tsr_plan_swap");
        for (int run = 0; run < 2; run++) check_ok(tsr_plan_run(plan));
        check_ok(test_is_last() ? tsr_plan_set(plan, "dt", tsr_number_real(2)) : TSR_OK);
        check_ok(tsr_plan_run(plan));
        check_error(tsr_sync(ctx), TSR_ERR_MISMATCH, "tsr_plan_set");
        check_ok(tsr_plan_set(plan, "dt", tsr_number_real(1)));
        check_equal(tsr_plan_keep(plan, test_is_last() ? "nothing" : "v"), test_is_last() ? TSR_ERR_NAME : TSR_OK);
        check_error(tsr_plan_run(plan), is_text ? TSR_ERR_MISMATCH : TSR_ERR_NAME, is_text ? "kept v" : "nothing");
        check_ok(tsr_plan_keep(plan, "v"));
        check_ok(tsr_plan_run(plan));
        check_ok(tsr_plan_optimize(plan, test_is_last() ? TSR_OPTIMIZE_NONE : TSR_OPTIMIZE_ALL));
        check_error(tsr_plan_run(plan), TSR_ERR_MISMATCH, "at TSR_OPTIMIZE_NONE");
        tsr_plan_release(plan);
    }
    test_release_all();
    tsr_context_release(ctx);
}

/* Calls that differ on the odd rank. Each returns the status that all ranks are to get later. */
static tsr_status differ_in_call(int which, tsr_plan *plan, tsr_tensor *u, tsr_tensor *v)
{
    switch (which) {
    case 0: tsr_plan_bind(plan, "u", test_is_last() ? NULL : u); return TSR_ERR_ARGUMENT;
    case 1: tsr_plan_bind(plan, test_is_last() ? "v" : "u", test_is_last() ? v : u); return TSR_ERR_MISMATCH;
    case 2: tsr_plan_set(plan, test_is_last() ? NULL : "dt", tsr_number_real(1)); return TSR_ERR_ARGUMENT;
    case 3: tsr_plan_swap(plan, "u", test_is_last() ? "v" : "u"); return TSR_ERR_MISMATCH;
    case 4: check_ok(test_is_last() ? tsr_plan_set(plan, "dt", tsr_number_real(1)) : TSR_OK); return TSR_ERR_MISMATCH;
    default:
        tsr_plan_swap(plan, "u", "nothing");
        tsr_plan_bind(plan, "u", test_is_last() ? NULL : u);
        return TSR_ERR_ARGUMENT;
    }
}

/* No name has had a second value yet, so ranks that differ could take different memory for one. */
static void a_plan_runs_again_after_ranks_differed(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    enum { KINDS = 6 };
    tsr_context *ctx = trusting_context();
    tsr_tensor *u = zeros(ctx, TSR_SHAPE(9)), *v = zeros(ctx, TSR_SHAPE(9));
    for (int i = 0; i < 4 * KINDS; i++) {
        const bool is_warm = i / KINDS % 2, runs = i / KINDS / 2;
        tsr_plan *plan = NULL;
        check_ok(tsr_plan_create(ctx, "v[...] = dt * roll(u, 1)", &plan));
        check_ok(tsr_plan_set(plan, "dt", tsr_number_real(1)));
        check_ok(tsr_plan_bind(plan, "u", u));
        check_ok(tsr_plan_bind(plan, "v", v));
        for (int run = 0; is_warm && run < 3; run++) check_ok(tsr_plan_run(plan));
        const tsr_status expected = differ_in_call(i % KINDS, plan, u, v);
        tsr_status status = runs ? tsr_plan_run(plan) : TSR_OK;
        if (status == TSR_OK) status = tsr_sync(ctx);
        check_that(status == expected, "case %d gives %d: %s", i, status, tsr_error_message());
        for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
        check_ok(tsr_sync(ctx));
        tsr_plan_release(plan);
    }
    test_release_all();
    tsr_context_release(ctx);
}

static void checking_compares_warm_runs_too(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    setenv("TESSERA_CHECK", "1", 1);
    tsr_context *ctx = trusting_context();
    unsetenv("TESSERA_CHECK");
    tsr_tensor *u = zeros(ctx, TSR_SHAPE(9)), *v = zeros(ctx, TSR_SHAPE(9)), *longer = zeros(ctx, TSR_SHAPE(10));
    tsr_plan *plans[] = {warm_step(ctx, false, u, v), warm_step(ctx, true, u, v)};
    check_differ(tsr_plan_run(plans[test_is_last()]), "a recorded plan", "dt = 1");
    check_ok(test_is_last() ? tsr_plan_set(plans[1], "dt", tsr_number_int(2)) : TSR_OK);
    check_differ(tsr_plan_run(plans[1]), "dt = 1", "dt = 2");
    check_ok(tsr_plan_set(plans[1], "dt", tsr_number_real(1)));
    check_ok(tsr_plan_bind(plans[1], "u", test_is_last() ? longer : u));
    check_differ(tsr_plan_run(plans[1]), "u = float64 (9,)", "u = float64 (10,)");
    for (int i = 0; i < 2; i++) tsr_plan_release(plans[i]);
    test_release_all();
    tsr_context_release(ctx);
}

/* The odd rank has lost its copy of `t`, so it fails inside a warm run, and its replica of `s` falls behind. */
static void ranks_read_one_value_after_a_failed_run(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    tsr_context *ctx = trusting_context();
    tsr_plan *plan = NULL;
    double value = 0;
    tsr_tensor *s = zeros(ctx, 0, NULL), *t = zeros(ctx, 0, NULL);
    check_ok(tsr_plan_create(ctx, "s += t + 1", &plan));
    check_ok(tsr_plan_bind(plan, "t", t));
    check_ok(tsr_plan_bind(plan, "s", s));
    for (int run = 0; run < 3; run++) check_ok(tsr_plan_run(plan));
    check_ok(test_is_last() ? tsr_shared_dealloc(tsr_tensor_local(t), tsr_context_device(ctx)) : TSR_OK);
    check_ok(tsr_plan_run(plan));
    check_error(tsr_tensor_item(s, TSR_FLOAT64, &value), TSR_ERR_UNINITIALIZED, "rank");
    check_ok(tsr_tensor_item(s, TSR_FLOAT64, &value));
    check_true(value == 4);
    check_error(tsr_tensor_item(t, TSR_FLOAT64, &value), TSR_ERR_UNINITIALIZED, "rank");
    tsr_plan_release(plan);
    test_release_all();
    tsr_context_release(ctx);
}

/* A float that only scales is compared by the next agreement, and one that can change the path before the run. */
static void floats_that_differ_in_a_warm_plan_are_reported(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    const char *const texts[] = {"v[...] = 2 * dt * roll(u, 1)", "h = (2 * dt, 1); v[...] = 1 / h[0] * roll(u, 1)",
                                 "for i in range(9):\n v += roll(u, 1)\n if i * dt > 4: break"};
    for (int i = 0; i < TEST_COUNT(texts); i++) {
        tsr_context *ctx = trusting_context();
        tsr_plan *plan = NULL;
        check_ok(tsr_plan_create(ctx, texts[i], &plan));
        check_ok(tsr_plan_bind(plan, "u", zeros(ctx, TSR_SHAPE(40))));
        check_ok(tsr_plan_bind(plan, "v", zeros(ctx, TSR_SHAPE(40))));
        for (int run = 0; run < 4; run++) {
            check_ok(tsr_plan_set(plan, "dt", tsr_number_real(1 + run)));
            check_ok(tsr_plan_run(plan));
        }
        check_ok(tsr_plan_set(plan, "dt", tsr_number_real(test_is_last() ? 0 : 1)));
        if (i == 0) check_ok(tsr_plan_run(plan));
        check_error(i == 0 ? tsr_sync(ctx) : tsr_plan_run(plan), TSR_ERR_MISMATCH, i == 0 ? "tsr_plan_set" : "dt = 0");
        check_ok(tsr_sync(ctx));
        tsr_plan_release(plan);
        test_release_all();
        tsr_context_release(ctx);
    }
}

static void the_second_run_of_a_trusted_plan_agrees_on_nothing(void **state)
{
    (void)state;
    tsr_context *ctx = trusting_context();
    tsr_plan *plan = NULL;
    double value = 0;
    tsr_tensor *u = zeros(ctx, TSR_SHAPE(40)), *norm = zeros(ctx, 0, NULL);
    check_ok(tsr_plan_create(ctx, "a = u + 1; b = a.reshape(4, 10) * 2; norm[...] = sum(b)", &plan));
    check_ok(tsr_plan_bind(plan, "norm", norm));
    check_ok(tsr_plan_bind(plan, "u", u));
    check_ok(tsr_plan_keep(plan, "a"));
    check_ok(tsr_plan_keep(plan, "b"));
    for (int run = 0; run < 20; run++) {
        tsr_tensor *a = NULL;
        tsr_context_reset_counters(ctx);
        check_ok(tsr_plan_run(plan));
        if (test_is_native()) check_ok(tsr_tensor_item(norm, TSR_FLOAT64, &value));
        if (run > 0)
            check_equal(tsr_device_counter(tsr_context_device(ctx), TSR_COUNTER_COLLECTIVES), test_ranks() > 1);
        check_ok(tsr_plan_get(plan, "a", &a));
        test_own(a);
    }
    tsr_plan_release(plan);
    test_release_all();
    tsr_context_release(ctx);
}

static void too_large_a_tensor_is_refused_with_both_sizes(void **state)
{
    (void)state;
    tsr_plan *plan = NULL;
    tsr_tensor *none = NULL;
    const tsr_status status = tsr_tensor_create(test_context(), TSR_INT8, TSR_SHAPE(test_ranks(), 1L << 44), &none);
    check_error(status, TSR_ERR_MEMORY, "16.0 TiB more is needed");
    check_error(status, TSR_ERR_MEMORY, "iB; use smaller tensors");
    const char *const texts[] = {"y = ones(2**45)", "y = roll(eye(2**27), 2**26)",
                                 "x = arange(2**23) * 1.0; y = sum((x[:, None] * x) @ (x[:, None] * ones(2)))"};
    for (int i = 0; i < TEST_COUNT(texts); i++) {
        check_ok(tsr_plan_create(test_context(), texts[i], &plan));
        check_error(tsr_plan_run(plan), TSR_ERR_MEMORY, "iB more is needed");
        tsr_plan_release(plan);
    }
    zeros(test_context(), TSR_SHAPE(100));
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(direct_calls_say_what_differed),
        TEST_IN_FOLDER(copies_files_and_halos_say_which_tensor_differed),
        cmocka_unit_test(views_layouts_and_options_are_put_into_words),
        cmocka_unit_test(long_programs_are_quoted_where_they_differ),
        cmocka_unit_test(plans_say_what_differed),
        cmocka_unit_test(warm_plans_say_which_tensor_differed),
        cmocka_unit_test(warm_plans_report_other_calls_that_differ),
        cmocka_unit_test(a_plan_runs_again_after_ranks_differed),
        cmocka_unit_test(checking_compares_warm_runs_too),
        cmocka_unit_test(ranks_read_one_value_after_a_failed_run),
        cmocka_unit_test(floats_that_differ_in_a_warm_plan_are_reported),
        cmocka_unit_test(the_second_run_of_a_trusted_plan_agrees_on_nothing),
        cmocka_unit_test(too_large_a_tensor_is_refused_with_both_sizes),
    };
    return test_ranks_main("mismatch", tests, TEST_COUNT(tests));
}
