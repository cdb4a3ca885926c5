/* Whichever two collective calls the ranks make, with the most alike arguments, all get an error and can go on. */
#include <string.h>

#include "tests/support/folder.h"
#include "tests/support/trial.h"

enum { SIDE = 4 };

/* The operands, and then what a call may make. */
typedef struct scene {
    tsr_context *ctx;
    tsr_tensor *a, *b, *single, *ghosted, *adopted;
    const tsr_layout *layout;
    tsr_plan *text, *recorded;
    tsr_array array;
    tsr_halo *halos[2];
    tsr_checkpoint *checkpoint;
    double values[SIDE * SIDE], block[SIDE * SIDE];
    int64_t offset[2], extent[2];
    struct {
        tsr_tensor *tensor;
        tsr_layout *layout;
        tsr_plan *plan;
        tsr_halo *halo;
        tsr_checkpoint *checkpoint;
        tsr_survey *survey;
    } made;
} scene;

static const int64_t shape[] = {SIDE, SIDE}, origin[] = {0, 0}, layers[] = {1, 1};
static const int descriptor[] = {1, 0, SIDE, SIDE, 2, 2, 0, 0, SIDE};

enum { TENSOR_CALLS = 21, FILE_CALLS = 14, OTHER_CALLS = 18, CALLS = TENSOR_CALLS + FILE_CALLS + OTHER_CALLS };
enum { COPY = 8, FILL = 9 }; /* the two that a plan can record */

static tsr_status tensor_call(scene *on, int which)
{
    tsr_tensor **out = &on->made.tensor;
    const int rank = test_rank(), ranks = test_ranks();
    switch (which) {
    case 0: return tsr_tensor_create(on->ctx, TSR_FLOAT64, 2, shape, out);
    case 1: return tsr_tensor_create_in(on->ctx, TSR_FLOAT64, on->layout, out);
    case 2: return tsr_tensor_create_ghosted(on->ctx, TSR_FLOAT64, on->layout, NULL, NULL, out);
    case 3: return tsr_tensor_create_ghosted(on->ctx, TSR_FLOAT64, on->layout, layers, NULL, out);
    case 4: return tsr_tensor_create_ghosted(on->ctx, TSR_FLOAT64, on->layout, NULL, layers, out);
    case 5: return tsr_tensor_from_array(on->ctx, TSR_FLOAT64, 2, shape, TSR_ROW_MAJOR, on->values, out);
    case 6: return tsr_tensor_adopt(on->ctx, TSR_FLOAT64, 2, shape, on->offset, on->extent, on->values, NULL, out);
    case 7: return tsr_tensor_redistribute(on->a, on->layout, out);
    case COPY: return tsr_copy(on->b, on->a);
    case FILL: return tsr_fill(on->a, tsr_number_int(0));
    case 10: return tsr_tensor_set(on->a, TSR_ROW_MAJOR, on->values);
    case 11: return tsr_tensor_get(on->a, TSR_ROW_MAJOR, on->values);
    case 12: return tsr_tensor_get(on->adopted, TSR_ROW_MAJOR, on->values);
    case 13: return tsr_tensor_set(on->single, TSR_ROW_MAJOR, on->values);
    case 14: return tsr_tensor_item(on->single, TSR_FLOAT64, on->values);
    case 15: return tsr_tensor_item(on->single, TSR_INT8, on->values);
    case 16: return tsr_tensor_gather(on->a, 0, TSR_ROW_MAJOR, on->values);
    case 17: return tsr_tensor_scatter(on->a, 0, TSR_ROW_MAJOR, on->values);
    case 18: return tsr_tensor_read_box(on->a, origin, shape, TSR_ROW_MAJOR, on->values);
    case 19: return tsr_tensor_to_block_cyclic(on->a, descriptor, ranks, 1, rank, 0, on->values);
    default: return tsr_tensor_from_block_cyclic(on->a, descriptor, ranks, 1, rank, 0, on->values);
    }
}

static tsr_status save_checkpoint(const scene *on, const char *path, const tsr_tensor *tensor)
{
    return tsr_checkpoint_save(on->ctx, path, 0, 1, (const char *[]){"a"}, &tensor);
}

static tsr_status file_call(scene *on, int which)
{
    switch (which) {
    case 0: return tsr_file_inspect(on->ctx, "a.npy", &(tsr_dtype){0}, &(int){0}, (int64_t[TSR_MAX_NDIM]){0});
    case 1: return tsr_tensor_load(on->ctx, "a.npy", &on->made.tensor);
    case 2: return tsr_tensor_load_into(on->a, "a.npy", NULL);
    case 3: return tsr_tensor_save(on->a, "a.npy");
    case 4: return tsr_tensor_save(on->ghosted, "a.npy");
    case 5: return tsr_file_check_writable(on->ctx, "a.npy");
    case 6: return save_checkpoint(on, "other", on->a);
    case 7: return save_checkpoint(on, "other", on->adopted);
    case 8: return tsr_checkpoint_exists(on->ctx, "run", &(int){0});
    case 9: return tsr_checkpoint_open(on->ctx, "run", &on->made.checkpoint);
    case 10: return tsr_checkpoint_load(on->checkpoint, "a", &on->made.tensor);
    case 11: return tsr_file_save_all(on->ctx, 1, (const char *[]){"a.npy"}, (const tsr_tensor *[]){on->a});
    case 12: return tsr_file_check_all_writable(on->ctx, 2, (const char *[]){"a.npy", "b.npy"});
    default: return tsr_checkpoint_load_into(on->checkpoint, "a", on->a);
    }
}

static tsr_status other_call(scene *on, int which)
{
    switch (which) {
    case 0: return tsr_sync(on->ctx);
    case 1: return tsr_context_counter(on->ctx, TSR_COUNTER_PLANS, &(uint64_t){0});
    case 2: return tsr_survey_create(on->ctx, &on->made.survey);
    case 3: return tsr_context_print_ranks(on->ctx, stdout);
    case 4: return tsr_layout_from_blocks(on->ctx, 2, shape, on->offset, on->extent, TSR_ROW_MAJOR, &on->made.layout);
    case 5: return tsr_halo_create(1, &on->ghosted, NULL, &on->made.halo);
    case 6: return tsr_halo_exchange(on->halos[0], TSR_HALO_FILL);
    case 7: return tsr_halo_exchange(on->halos[0], TSR_HALO_ADD);
    case 8: return tsr_halo_exchange(on->halos[1], TSR_HALO_FILL);
    case 9: return tsr_plan_create(on->ctx, "b[...] = a", &on->made.plan);
    case 10: return tsr_plan_begin(on->ctx, &on->made.plan);
    case 11: return tsr_plan_run(on->text);
    case 12: return tsr_plan_get(on->text, "b", &on->made.tensor);
    case 13: return tsr_plan_run(on->recorded);
    case 14: return tsr_array_evaluate(on->ctx);
    case 15: return tsr_array_item(on->array, TSR_FLOAT64, on->values);
    case 16: return tsr_array_to_tensor(on->array, &on->made.tensor);
    default: return tsr_plan_step(on->recorded, &(int){0});
    }
}

static tsr_status call(scene *on, int which)
{
    if (which < TENSOR_CALLS) return tensor_call(on, which);
    which -= TENSOR_CALLS;
    return which < FILE_CALLS ? file_call(on, which) : other_call(on, which - FILE_CALLS);
}

static void release_made(scene *on)
{
    tsr_tensor_release(on->made.tensor);
    tsr_layout_release(on->made.layout);
    tsr_plan_release(on->made.plan);
    tsr_halo_release(on->made.halo);
    tsr_checkpoint_release(on->made.checkpoint);
    tsr_survey_release(on->made.survey);
    memset(&on->made, 0, sizeof on->made);
}

static void make_tensors(scene *on)
{
    const int64_t rows = test_rank() == 0 ? SIDE / 2 : test_is_last() ? SIDE - SIDE / 2 : 0;
    memcpy(on->offset, (int64_t[]){test_rank() == 0 ? 0 : SIDE / 2, 0}, sizeof on->offset);
    memcpy(on->extent, (int64_t[]){rows, SIDE}, sizeof on->extent);
    check_ok(tsr_tensor_adopt(on->ctx, TSR_FLOAT64, 2, shape, on->offset, on->extent, on->block, NULL, &on->adopted));
    on->layout = tsr_tensor_layout(test_own(on->adopted));
    check_ok(tsr_tensor_create_in(on->ctx, TSR_FLOAT64, on->layout, &on->a));
    check_ok(tsr_tensor_create_like(test_own(on->a), &on->b));
    check_ok(tsr_tensor_create(on->ctx, TSR_FLOAT64, 0, NULL, &on->single));
    check_ok(tsr_tensor_create_ghosted(on->ctx, TSR_FLOAT64, on->layout, layers, layers, &on->ghosted));
    test_own(on->b), test_own(on->single), test_own(on->ghosted);
}

static void set_up(scene *on)
{
    if (test_ranks() == 1) skip();
    check_ok(tsr_context_create(MPI_COMM_WORLD, NULL, &on->ctx));
    make_tensors(on);
    for (int i = 0; i < 2; i++) check_ok(tsr_halo_create(1, &on->ghosted, NULL, &on->halos[i]));
    check_ok(tsr_plan_create(on->ctx, "b[...] = a", &on->text));
    check_ok(tsr_plan_bind(on->text, "a", on->a));
    check_ok(tsr_plan_bind(on->text, "b", on->b));
    check_ok(tsr_plan_begin(on->ctx, &on->recorded));
    check_ok(tsr_copy(on->b, on->a));
    check_ok(tsr_plan_end(on->recorded));
    tsr_array_keep(&on->array, tsr_array_from_tensor(on->single));
    check_ok(tsr_array_evaluate(on->ctx));
    check_ok(tsr_tensor_save(on->a, "a.npy"));
    check_ok(save_checkpoint(on, "run", on->a));
    check_ok(tsr_checkpoint_open(on->ctx, "run", &on->checkpoint));
}

static void tear_down(scene *on)
{
    tsr_checkpoint_release(on->checkpoint);
    tsr_plan_release(on->text);
    tsr_plan_release(on->recorded);
    for (int i = 0; i < 2; i++) tsr_halo_release(on->halos[i]);
    test_release_all();
    tsr_context_release(on->ctx);
}

static void any_two_calls_are_told_apart(void **state)
{
    (void)state;
    scene on = {0};
    set_up(&on);
    for (int usual = 0; usual < CALLS; usual++) {
        for (int other = 0; other < CALLS; other++) {
            if (other == usual) continue;
            const tsr_status status = call(&on, test_is_last() ? other : usual);
            check_that(status == TSR_ERR_MISMATCH && strstr(tsr_error_message(), "ranks differ: rank 0 has"),
                       "calls %d and %d gave %d: %s", usual, other, status, tsr_error_message());
        }
        check_ok(call(&on, usual));
        release_made(&on);
    }
    tear_down(&on);
}

static void a_call_out_of_turn_fails_on_all_ranks(void **state)
{
    (void)state;
    scene on = {0};
    set_up(&on);
    tsr_halo *halo = on.halos[0];
    check_error(test_is_last() ? tsr_halo_end(halo) : tsr_sync(on.ctx), TSR_ERR_STATE, "no exchange is under way");
    check_ok((test_is_last() ? tsr_halo_begin : tsr_halo_exchange)(halo, TSR_HALO_FILL));
    check_error(tsr_halo_exchange(halo, TSR_HALO_FILL), TSR_ERR_STATE, "an exchange is under way");
    check_ok(test_is_last() ? tsr_halo_end(halo) : TSR_OK);
    check_error(tsr_plan_step(test_is_last() ? on.text : on.recorded, &(int){0}), TSR_ERR_UNSUPPORTED, "program text");
    check_error(test_is_last() ? tsr_plan_end(on.recorded) : tsr_sync(on.ctx), TSR_ERR_STATE, "not being recorded");
    check_ok(tsr_plan_begin(on.ctx, &on.made.plan));
    check_error(tsr_plan_end(test_is_last() ? on.recorded : on.made.plan), TSR_ERR_STATE, "not being recorded");
    check_error(tsr_plan_step(test_is_last() ? on.made.plan : on.recorded, &(int){0}), TSR_ERR_STATE, "cannot run");
    release_made(&on);
    check_ok(tsr_plan_run(on.recorded));
    tear_down(&on);
}

static void a_call_that_cannot_be_recorded_fails_on_all_ranks(void **state)
{
    (void)state;
    scene on = {0};
    set_up(&on);
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_begin(on.ctx, &plan));
    for (int which = 0; which < CALLS; which++) {
        if (which == COPY || which == FILL) continue;
        const tsr_status status = test_is_last() ? call(&on, which) : tsr_tensor_get(on.b, TSR_ROW_MAJOR, on.values);
        check_that(status == TSR_ERR_STATE, "call %d gave %d: %s", which, status, tsr_error_message());
    }
    check_ok(tsr_plan_end(plan));
    tsr_plan_release(plan);
    tear_down(&on);
}

static bool uses_elements(int which)
{
    const int other = which - TENSOR_CALLS - FILE_CALLS;
    return (which >= 7 && other < 0) || (other >= 6 && other <= 8) || (other >= 10 && other <= 13) || other == 17;
}

static void no_call_overtakes_a_batch_on_arrays(void **state)
{
    (void)state;
    scene on = {0};
    set_up(&on);
    tsr_array_release(TSR_ARRAY_CALL(on.ctx, "sum", tsr_array_from_tensor(on.a)));
    for (int which = 0; which < CALLS; which++) {
        if (!uses_elements(which)) continue;
        const tsr_status status = call(&on, which);
        check_that(status == TSR_ERR_STATE, "call %d gave %d: %s", which, status, tsr_error_message());
    }
    check_ok(tsr_array_evaluate(on.ctx));
    tear_down(&on);
}

static void a_rank_that_leaves_early_fails_the_calls_of_the_others(void **state)
{
    (void)state;
    scene on = {0};
    set_up(&on);
    int told = 0;
    for (int which = 0; which < CALLS && !test_is_last(); which++)
        told += call(&on, which) == TSR_ERR_MISMATCH && strstr(tsr_error_message(), "has tsr_context_release");
    const tsr_status own = tsr_sync(NULL);
    tear_down(&on);
    check_error(own, TSR_ERR_ARGUMENT, "ctx is NULL");
    check_equal(told, test_is_last() ? 0 : CALLS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(any_two_calls_are_told_apart),
        TEST_IN_FOLDER(a_call_out_of_turn_fails_on_all_ranks),
        TEST_IN_FOLDER(a_call_that_cannot_be_recorded_fails_on_all_ranks),
        TEST_IN_FOLDER(no_call_overtakes_a_batch_on_arrays),
        TEST_IN_FOLDER(a_rank_that_leaves_early_fails_the_calls_of_the_others),
    };
    return test_ranks_main("call pairs", tests, TEST_COUNT(tests));
}
