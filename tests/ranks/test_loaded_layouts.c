/* A loaded tensor moves to the layout that its use wants, unless the caller could tell. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/folder.h"

typedef struct program {
    const char *text; /* Its input is `a`, and its result `r`. */
    int ndim;
    int64_t shape[4];
} program;

/* On any number of ranks above 1, the default layout suits neither. */
static const program gram = {"x = a.reshape(4, -1); r = x @ x.T", 4, {4, 32, 256, 32}};
static const program sweep = {"for i in range(1, 128):\n    a[i] += a[i - 1]\nr = a[-1, :4, :4] + 0", 3, {128, 96, 96}};
enum { MOST_ELEMENTS = 128 * 96 * 96, RESULTS = 16 };

typedef struct block {
    int64_t offset[4], extent[4];
} block;

static block block_in(const tsr_layout *layout)
{
    block own = {0};
    check_ok(tsr_layout_block(layout, test_rank(), own.offset, own.extent));
    return own;
}

static bool has_block(const tsr_tensor *tensor, block wanted)
{
    const block own = block_in(tsr_tensor_layout(tensor));
    return memcmp(&own, &wanted, sizeof own) == 0;
}

/* Save small integers, whose sums are exact, and give them as a tensor in the default layout. */
static tsr_tensor *save_input(tsr_context *ctx, const program *of)
{
    static float values[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++) values[i] = (float)(i % 1021 % 4);
    tsr_tensor *made = NULL;
    check_ok(tsr_tensor_from_array(ctx, TSR_FLOAT32, of->ndim, of->shape, TSR_ROW_MAJOR, values, &made));
    check_ok(tsr_tensor_save(made, "a.npy"));
    return made;
}

static tsr_tensor *load_input(tsr_context *ctx)
{
    tsr_tensor *loaded = NULL;
    check_ok(tsr_tensor_load(ctx, "a.npy", &loaded));
    return loaded;
}

static uint64_t bytes_received(tsr_context *ctx)
{
    uint64_t bytes = 0;
    check_ok(tsr_context_counter(ctx, TSR_COUNTER_BYTES_RECEIVED, &bytes));
    return bytes;
}

typedef struct outcome {
    float r[RESULTS];
    uint64_t bytes;
} outcome;

static outcome run(const program *what, tsr_tensor *a)
{
    tsr_context *ctx = tsr_tensor_context(a);
    tsr_plan *plan = NULL;
    tsr_tensor *r = NULL;
    outcome got;
    check_ok(tsr_plan_create(ctx, what->text, &plan));
    check_ok(tsr_plan_bind(plan, "a", a));
    tsr_context_reset_counters(ctx);
    check_ok(tsr_plan_run(plan));
    got.bytes = bytes_received(ctx);
    check_ok(tsr_plan_get(plan, "r", &r));
    check_ok(tsr_tensor_get(r, TSR_ROW_MAJOR, got.r));
    tsr_tensor_release(r);
    tsr_plan_release(plan);
    return got;
}

static void check_same_results(const outcome *got, const outcome *want)
{
    for (int i = 0; i < RESULTS; i++) check_that(got->r[i] == want->r[i], "result %d is %g", i, (double)got->r[i]);
}

/* The input as the command has it: in the layout that a rehearsal of the program chooses. */
static tsr_tensor *as_rehearsed(const program *what, const tsr_tensor *values)
{
    tsr_context *model = NULL;
    tsr_plan *plan = NULL;
    tsr_tensor *placed = NULL;
    check_ok(tsr_context_create_model(test_ranks(), NULL, &model));
    tsr_tensor *a = load_input(model);
    check_ok(tsr_plan_create(model, what->text, &plan));
    check_ok(tsr_plan_bind(plan, "a", a));
    check_ok(tsr_plan_rehearse(plan));
    check_ok(tsr_tensor_redistribute(values, tsr_tensor_layout(a), &placed));
    tsr_tensor_release(a);
    tsr_plan_release(plan);
    tsr_context_release(model);
    return placed;
}

static void check_follows(const program *what)
{
    tsr_tensor *made = save_input(test_context(), what), *loaded = load_input(test_context());
    tsr_tensor *rehearsed = as_rehearsed(what, made);
    MPI_Barrier(MPI_COMM_WORLD);
    check_equal(test_rank() == 0 ? truncate("a.npy", 0) : 0, 0);
    check_ok(tsr_tensor_save(loaded, "copy.npy")); /* A save does not count as observing it. */
    const uint64_t share = MOST_ELEMENTS * sizeof(float) / (uint64_t)test_ranks();
    for (int use = 0; use < 2; use++) {
        const outcome got = run(what, loaded), best = run(what, rehearsed), unmoved = run(what, made);
        check_same_results(&got, &unmoved);
        check_true(use == 0 ? got.bytes <= best.bytes + share : got.bytes == best.bytes);
        check_true(test_ranks() == 1 || best.bytes < unmoved.bytes);
    }
    const block own = block_in(tsr_tensor_layout(loaded));
    check_true(has_block(rehearsed, own));
    check_equal(own.extent[0], what->shape[0]);
    check_true(tsr_shared_count(tsr_tensor_local(loaded)) > 0);
    tsr_tensor_release(made);
    tsr_tensor_release(loaded);
    tsr_tensor_release(rehearsed);
}

static void snapshots_move_to_where_the_command_loads_them(void **state)
{
    (void)state;
    check_follows(&gram);
}

static void a_swept_tensor_moves_to_where_the_command_loads_it(void **state)
{
    (void)state;
    check_follows(&sweep);
}

enum way { BY_LAYOUT, BY_LOCAL, BY_LOAN_OF_VIEW, BY_TWIN, WAYS };

/* Only the last rank asks, where the call is local. */
static void observe(const tsr_tensor *tensor, enum way way)
{
    tsr_tensor *other = NULL;
    tsr_block_info lent = {.size = sizeof lent};
    const bool asks = test_is_last();
    if (way == BY_LAYOUT && asks) (void)tsr_tensor_layout(tensor);
    if (way == BY_LOCAL && asks) (void)tsr_tensor_local(tensor);
    if (way == BY_LOAN_OF_VIEW) {
        check_ok(tsr_tensor_select(tensor, 0, 1, &other));
        check_ok(asks ? tsr_tensor_borrow(other, TSR_ON_HOST, TSR_READ, &lent) : TSR_OK);
    }
    if (way == BY_TWIN) check_ok(tsr_tensor_create_like(tensor, &other));
    tsr_tensor_release(other);
}

static void a_tensor_that_one_rank_has_observed_stays(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        const program *what = i == 0 ? &gram : &sweep;
        tsr_tensor *made = save_input(test_context(), what);
        const outcome want = run(what, made);
        for (enum way way = BY_LAYOUT; way < (i == 0 ? WAYS : BY_LOCAL); way++) {
            tsr_tensor *loaded = load_input(test_context());
            observe(loaded, way);
            const outcome got = run(what, loaded);
            check_same_results(&got, &want);
            check_that(has_block(loaded, block_in(tsr_tensor_layout(made))), "program %d, way %d", i, (int)way);
            tsr_tensor_release(loaded);
        }
        tsr_tensor_release(made);
    }
}

static void a_tensor_goes_back_for_good_to_one_that_cannot_follow(void **state)
{
    (void)state;
    tsr_context *ctx = test_context();
    tsr_tensor *made = save_input(ctx, &gram), *loaded = load_input(ctx);
    const outcome want = run(&gram, loaded);
    for (int use = 0; use < 2; use++) {
        tsr_context_reset_counters(ctx);
        check_ok(tsr_copy(made, loaded));
        check_equal(bytes_received(ctx) > 0, use == 0 && test_ranks() > 1);
        const outcome got = run(&gram, loaded);
        check_same_results(&got, &want);
    }
    check_true(has_block(loaded, block_in(tsr_tensor_layout(made))));
    tsr_tensor_release(made);
    tsr_tensor_release(loaded);
}

/* Change the header of "a.npy" to say that its elements are in Fortran order. */
static void declare_fortran_order(void)
{
    char header[64] = {0};
    FILE *file = test_rank() == 0 ? fopen("a.npy", "r+") : NULL;
    const char *word = file && fread(header, sizeof header - 1, 1, file) ? strstr(header + 10, "False") : NULL;
    bool is_done = word && fseek(file, word - header, SEEK_SET) == 0 && fputs("True ", file) >= 0;
    if (file) is_done &= fclose(file) == 0;
    check_true(is_done || test_rank() > 0);
}

static void a_moved_tensor_keeps_the_order_of_its_file(void **state)
{
    (void)state;
    tsr_tensor_release(save_input(test_context(), &gram));
    declare_fortran_order();
    tsr_tensor *unmoved = load_input(test_context()), *loaded = load_input(test_context());
    observe(unmoved, BY_LAYOUT);
    const outcome got = run(&gram, loaded), want = run(&gram, unmoved);
    check_same_results(&got, &want);
    tsr_block_info lent = {.size = sizeof lent};
    check_ok(tsr_tensor_borrow(loaded, TSR_ON_HOST, TSR_READ, &lent));
    check_true(lent.extent[2] == 256 && lent.strides[0] == 1);
    tsr_tensor_release(unmoved);
    tsr_tensor_release(loaded);
}

static void a_named_layout_stays(void **state)
{
    (void)state;
    tsr_context *ctx = test_context();
    tsr_tensor *made = save_input(ctx, &gram), *loaded = NULL;
    tsr_layout *usual = NULL, *other = NULL;
    check_ok(tsr_layout_create_on_nodes(ctx, gram.ndim, gram.shape, NULL, TSR_ROW_MAJOR, &usual));
    check_ok(tsr_layout_create_on_nodes(ctx, sweep.ndim, sweep.shape, NULL, TSR_ROW_MAJOR, &other));
    check_error(tsr_tensor_load_in(ctx, "a.npy", other, &loaded), TSR_ERR_SHAPE, "the layout has (128, 96, 96)");
    check_error(tsr_tensor_load_in(ctx, "a.npy", test_is_last() ? NULL : usual, &loaded), TSR_ERR_ARGUMENT, "NULL");
    if (test_ranks() > 1)
        check_error(tsr_tensor_load_in(ctx, "a.npy", test_is_last() ? other : usual, &loaded), TSR_ERR_MISMATCH, "");
    check_ok(tsr_tensor_load_in(ctx, "a.npy", usual, &loaded));
    const outcome got = run(&gram, loaded), want = run(&gram, made);
    check_same_results(&got, &want);
    check_true(has_block(loaded, block_in(tsr_tensor_layout(made))));
    tsr_layout_release(usual);
    tsr_layout_release(other);
    tsr_tensor_release(made);
    tsr_tensor_release(loaded);
}

static void nothing_moves_under_a_memory_limit(void **state)
{
    (void)state;
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .memory_limit = 1 << 30), &ctx));
    tsr_tensor *made = save_input(ctx, &gram), *loaded = load_input(ctx);
    run(&gram, loaded);
    check_true(has_block(loaded, block_in(tsr_tensor_layout(made))));
    tsr_tensor_release(made);
    tsr_tensor_release(loaded);
    tsr_context_release(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST_IN_FOLDER(snapshots_move_to_where_the_command_loads_them),
                                       TEST_IN_FOLDER(a_swept_tensor_moves_to_where_the_command_loads_it),
                                       TEST_IN_FOLDER(a_tensor_that_one_rank_has_observed_stays),
                                       TEST_IN_FOLDER(a_tensor_goes_back_for_good_to_one_that_cannot_follow),
                                       TEST_IN_FOLDER(a_moved_tensor_keeps_the_order_of_its_file),
                                       TEST_IN_FOLDER(a_named_layout_stays),
                                       TEST_IN_FOLDER(nothing_moves_under_a_memory_limit)};
    return test_ranks_main("loaded_layouts", tests, TEST_COUNT(tests));
}
