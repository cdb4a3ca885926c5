/* One rank fails at each of its allocations, device calls, compilations and file calls in turn. All ranks must get the
 * same status and message, the same work must then succeed on the same handles, and nothing may leak. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"
#include "tests/support/faults.h"
#include "tests/support/folder.h"

enum { SIDE = 12, TENSORS = 6 };

/* What a story has made so far. It makes only what is missing, so a second telling uses the first one's handles. */
typedef struct stage {
    tsr_context *ctx;
    tsr_tensor *tensors[TENSORS];
    tsr_plan *plans[2];
    tsr_halo *halo;
    double result;
} stage;

typedef struct story {
    tsr_status (*tell)(stage *on);
    int reproducible;
} story;

static double values[SIDE * SIDE];

/* Have the first `count` tensors be square, and hold `values`. The last of all is 0-d. */
static tsr_status set_stage(stage *on, int count)
{
    for (int i = 0; i < count; i++)
        TSR_TRY(on->tensors[i] ? tsr_tensor_set(on->tensors[i], TSR_ROW_MAJOR, values)
                               : tsr_tensor_from_array(on->ctx, TSR_FLOAT64, TSR_SHAPE(SIDE, SIDE), TSR_ROW_MAJOR,
                                                       values, &on->tensors[i]));
    tsr_tensor **scalar = &on->tensors[TENSORS - 1];
    return *scalar ? TSR_OK : tsr_tensor_create(on->ctx, TSR_FLOAT64, 0, NULL, scalar);
}

static tsr_status add_to_result(stage *on, const tsr_tensor *tensor)
{
    double total = 0;
    TSR_TRY(tsr_vdot(on->tensors[TENSORS - 1], tensor, tensor, NULL));
    TSR_TRY(tsr_tensor_item(on->tensors[TENSORS - 1], TSR_FLOAT64, &total));
    on->result += total;
    return TSR_OK;
}

static tsr_status direct_calls(stage *on)
{
    tsr_tensor **t = on->tensors;
    double sums[SIDE];
    TSR_TRY(set_stage(on, 2));
    if (!t[2]) TSR_TRY(tsr_tensor_create(on->ctx, TSR_FLOAT64, TSR_SHAPE(SIDE), &t[2]));
    TSR_TRY(tsr_matmul(t[1], t[0], t[0], NULL));
    TSR_TRY(tsr_sum(t[2], t[1], TSR_OPTIONS(tsr_fold_options, .axes = TSR_AXES(0))));
    TSR_TRY(tsr_tensor_get(t[2], TSR_ROW_MAJOR, sums));
    on->result = sums[SIDE - 1];
    return add_to_result(on, t[1]);
}

/* The calls that do not wait for other ranks are not checked, so their failures must come out of later ones. */
static tsr_status record(stage *on)
{
    tsr_tensor **t = on->tensors, *temporary = NULL;
    TSR_TRY(tsr_plan_begin(on->ctx, &on->plans[0]));
    tsr_plan_temporary(on->plans[0], TSR_FLOAT64, TSR_SHAPE(SIDE, SIDE), &temporary);
    tsr_plan_bind(on->plans[0], "a", t[0]);
    tsr_plan_bind(on->plans[0], "b", t[1]);
    tsr_matmul(temporary, t[0], t[1], NULL);
    for (int i = 0; i < 10; i++) tsr_add(t[2], temporary, t[2]);
    tsr_max(t[TENSORS - 1], t[2], NULL);
    tsr_tensor_release(temporary);
    const tsr_status status = tsr_plan_end(on->plans[0]);
    if (status == TSR_OK) return status;
    tsr_plan_release(on->plans[0]);
    on->plans[0] = NULL;
    return status;
}

static tsr_status recorded_plan(stage *on)
{
    TSR_TRY(set_stage(on, 3));
    if (!on->plans[0]) TSR_TRY(record(on));
    for (int run = 0; run < 4; run++) {
        tsr_plan_bind(on->plans[0], "a", on->tensors[run % 2]);
        tsr_plan_bind(on->plans[0], "b", on->tensors[run == 0]);
        TSR_TRY(tsr_plan_run(on->plans[0]));
    }
    return tsr_tensor_item(on->tensors[TENSORS - 1], TSR_FLOAT64, &on->result);
}

static tsr_status add_w_to_result(stage *on, tsr_plan *plan)
{
    tsr_tensor *w = NULL;
    TSR_TRY(tsr_plan_get(plan, "w", &w));
    const tsr_status status = add_to_result(on, w);
    tsr_tensor_release(w);
    return status;
}

static tsr_status run_text(stage *on, tsr_plan **plan)
{
    static const char text[] = "v = u + 0\n"
                               "for i in range(n):\n"
                               "    v = roll(v, 1, axis=0) + v.T\n"
                               "    shapes = (v.shape, (i, i), [1, 2, 3])\n"
                               "    w = v.reshape(-1) + shapes[2][0]\n"
                               "    if i > 0 and max(w) > 1: break\n"
                               "    v = roll(v, 1, axis=0) + v.T\n"
                               "u[...] = v\n";
    if (!*plan) TSR_TRY(tsr_plan_create(on->ctx, text, plan));
    tsr_plan_keep(*plan, "w");
    for (int run = 0; run < 2; run++) {
        tsr_plan_bind(*plan, "u", on->tensors[run]);
        if (run == 0) tsr_plan_set(*plan, "n", tsr_number_int(3));
        TSR_TRY(tsr_plan_run(*plan));
    }
    return add_w_to_result(on, *plan);
}

/* The second plan records for the first time what the first has made warm. */
static tsr_status text_plans(stage *on)
{
    TSR_TRY(set_stage(on, 2));
    TSR_TRY(run_text(on, &on->plans[0]));
    return run_text(on, &on->plans[1]);
}

static tsr_status replayed_text(stage *on)
{
    TSR_TRY(set_stage(on, 1));
    if (!on->plans[0]) TSR_TRY(tsr_plan_create(on->ctx, "u[...] += 1; w = u.T * sum(u)", &on->plans[0]));
    tsr_plan_bind(on->plans[0], "u", on->tensors[0]);
    for (int run = 0; run < 4; run++) TSR_TRY(tsr_plan_run(on->plans[0]));
    return add_w_to_result(on, on->plans[0]);
}

/* The first loop takes the short path and carries a result, and on several ranks the second has windows. */
static tsr_status looping_text(stage *on)
{
    static const char text[] = "s = u[0, 0]\nfor i in range(len(u)):\n s = s + u[i, :i].sum()\n"
                               "for i in range(1, len(u)):\n u[i] += u[i - 1]\nw = u + s";
    TSR_TRY(set_stage(on, 1));
    if (!on->plans[0]) TSR_TRY(tsr_plan_create(on->ctx, text, &on->plans[0]));
    tsr_plan_bind(on->plans[0], "u", on->tensors[0]);
    TSR_TRY(tsr_plan_run(on->plans[0]));
    return add_w_to_result(on, on->plans[0]);
}

/* A function draws numbers, and writes through a reshape of the caller's tensor. */
static tsr_status calling_text(stage *on)
{
    static const char text[] = "def note(x, t):\n c.append(x * len([f'{t}']))\n x[t] += g.random()\n"
                               "g = random.default_rng(1); c = []; flat = u.reshape(-1)\n"
                               "for t in (0, 1):\n note(flat, t); u[1] += 1\n"
                               "w = (stack(c) + 0).reshape(-1)";
    TSR_TRY(set_stage(on, 1));
    if (!on->plans[0]) TSR_TRY(tsr_plan_create(on->ctx, text, &on->plans[0]));
    tsr_plan_bind(on->plans[0], "u", on->tensors[0]);
    TSR_TRY(tsr_plan_run(on->plans[0]));
    return add_w_to_result(on, on->plans[0]);
}

/* Only the calls that end a batch are checked. */
static tsr_status arrays(stage *on)
{
    tsr_context *ctx = on->ctx;
    tsr_array v = {0};
    tsr_tensor *w = NULL;
    TSR_TRY(set_stage(on, 1));
    tsr_array_keep(&v, tsr_array_from_tensor(on->tensors[0]));
    tsr_status status = TSR_OK;
    for (int step = 0; step < 4 && status == TSR_OK; step++) {
        const tsr_array axis = tsr_array_keyword("axis", tsr_array_number(ctx, tsr_number_int(0)));
        tsr_array_keep(&v,
                       TSR_ARRAY_CALL(ctx, "add", TSR_ARRAY_CALL(ctx, "max", v, axis), TSR_ARRAY_CALL(ctx, "T", v)));
        status = tsr_array_item(TSR_ARRAY_CALL(ctx, "sum", v), TSR_FLOAT64, &on->result);
    }
    if (status == TSR_OK)
        status = tsr_array_to_tensor(TSR_ARRAY_CALL(ctx, "reshape", v, tsr_array_number(ctx, tsr_number_int(-1))), &w);
    tsr_array_release(v);
    if (status == TSR_OK) status = add_to_result(on, w);
    tsr_tensor_release(w);
    return status;
}

static tsr_status guest_calls(stage *on)
{
    static double own[2 + SIDE];
    double gathered[SIDE * SIDE];
    tsr_tensor **t = on->tensors;
    TSR_TRY(set_stage(on, 1));
    if (!t[1])
        TSR_TRY(tsr_tensor_adopt(on->ctx, TSR_FLOAT64, 1, NULL, NULL, (int64_t[]){SIDE}, own,
                                 TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {1}, .ghosts_after = {1}), &t[1]));
    if (!on->halo) TSR_TRY(tsr_halo_create(1, &t[1], TSR_OPTIONS(tsr_halo_options, .periodic = {1}), &on->halo));
    memcpy(own, values, sizeof own);
    TSR_TRY(tsr_add(t[1], t[1], t[1]));
    TSR_TRY(tsr_halo_exchange(on->halo, TSR_HALO_FILL));
    for (int i = 0; i < 2; i++) TSR_TRY(tsr_halo_exchange(on->halo, TSR_HALO_ADD));
    TSR_TRY(tsr_tensor_gather(t[0], 0, TSR_COLUMN_MAJOR, gathered));
    TSR_TRY(tsr_tensor_scatter(t[0], 0, TSR_ROW_MAJOR, gathered));
    if (!t[2]) TSR_TRY(tsr_tensor_redistribute(t[0], tsr_tensor_layout(t[0]), &t[2]));
    TSR_TRY(tsr_tensor_read_box(t[2], (int64_t[]){1, 2}, (int64_t[]){1, 1}, TSR_ROW_MAJOR, &on->result));
    return add_to_result(on, t[1]);
}

/* What an earlier telling saved must still be there, whatever became of this one's save. */
static tsr_status save_and_load(stage *on, const char *kept, const char *path)
{
    static bool has_saved[2];
    bool *is_there = &has_saved[kept != path];
    tsr_tensor **t = on->tensors;
    TSR_TRY(set_stage(on, 1));
    if (!*is_there) TSR_TRY(tsr_tensor_save(t[0], kept));
    *is_there = true;
    if (!t[1]) TSR_TRY(tsr_tensor_load(on->ctx, kept, &t[1]));
    TSR_TRY(tsr_tensor_load_into(t[1], kept, NULL));
    if (!t[2])
        TSR_TRY(tsr_tensor_from_array(on->ctx, TSR_FLOAT64, TSR_SHAPE(SIDE, SIDE), TSR_COLUMN_MAJOR, values, &t[2]));
    TSR_TRY(tsr_tensor_save(t[2], path));
    TSR_TRY(tsr_tensor_load_into(t[1], kept, NULL));
    return add_to_result(on, t[1]);
}

static tsr_status npy_files(stage *on)
{
    static const char path[] = "a.npy";
    TSR_TRY(save_and_load(on, path, path));
    return on->tensors[3] ? TSR_OK : tsr_tensor_load(on->ctx, "a*.npy", &on->tensors[3]);
}

static tsr_status hdf5_files(stage *on)
{
    return save_and_load(on, "a.h5:/kept", "a.h5:/group/other");
}

static tsr_status load_checkpoint(stage *on)
{
    tsr_checkpoint *checkpoint = NULL;
    TSR_TRY(tsr_checkpoint_open(on->ctx, "run", &checkpoint));
    const tsr_status status = tsr_checkpoint_load_into(checkpoint, "b", on->tensors[1]);
    tsr_checkpoint_release(checkpoint);
    return status;
}

static tsr_status checkpoints(stage *on)
{
    static bool has_saved;
    TSR_TRY(set_stage(on, 2));
    if (has_saved) TSR_TRY(load_checkpoint(on));
    TSR_TRY(tsr_checkpoint_save(on->ctx, "run", 1, 2, (const char *[]){"a", "b"}, (const tsr_tensor **)on->tensors));
    has_saved = true;
    return add_to_result(on, on->tensors[1]);
}

static tsr_status tell(const story *tale, stage *on)
{
    on->result = 0;
    if (!on->ctx) {
        TSR_TRY(tsr_context_create(MPI_COMM_WORLD,
                                   TSR_OPTIONS(tsr_context_options, .threads = 1, .reproducible = tale->reproducible,
                                               .trusts_ranks = !test_compares()),
                                   &on->ctx));
        test_faults_watch_device(on->ctx);
    }
    TSR_TRY(tale->tell(on));
    return tsr_sync(on->ctx);
}

static void clear(stage *on)
{
    tsr_halo_release(on->halo);
    for (int i = 0; i < TEST_COUNT(on->plans); i++) tsr_plan_release(on->plans[i]);
    for (int i = 0; i < TENSORS; i++) tsr_tensor_release(on->tensors[i]);
    tsr_context_release(on->ctx);
}

static void check_one_outcome(tsr_status status, int victim, const char *where)
{
    struct {
        tsr_status status;
        char message[TSR_MESSAGE_SIZE];
    } first = {status, ""};
    char own[TSR_MESSAGE_SIZE], blame[32];
    snprintf(own, sizeof own, "%s", status == TSR_OK ? "" : tsr_error_message());
    memcpy(first.message, own, sizeof own);
    MPI_Bcast(&first, sizeof first, MPI_BYTE, victim, MPI_COMM_WORLD);
    check_that(status == first.status && !strcmp(own, first.message), "%s: %d \"%s\", but the victim has %d \"%s\"",
               where, status, own, first.status, first.message);
    snprintf(blame, sizeof blame, "rank %d: ", victim);
    check_that(status == TSR_OK || (test_ranks() == 1 ? own[0] != '\0' : strstr(own, blame) != NULL),
               "%s: \"%s\" names no rank", where, own);
}

/* Returns whether the story failed. The library may do without some things, such as its cache on disk. */
static bool try_fault(const story *tale, int victim, test_fault fault, long passing, double want)
{
    const test_holdings before = test_faults_holdings();
    stage on = {0};
    if (test_rank() == victim) test_faults_arm(fault, passing);
    const tsr_status status = tell(tale, &on);
    const char *call = test_faults_disarm(NULL);
    const int drafts = test_count_paths(".tessera-*"); /* at once, as a rank that aborts now would leave them */
    char where[128];
    snprintf(where, sizeof where, "call %ld (%s) of rank %d, fault %d", passing, call ? call : "?", victim, fault);
    MPI_Bcast(where, sizeof where, MPI_CHAR, victim, MPI_COMM_WORLD);
    check_one_outcome(status, victim, where);
    check_that(drafts == 0, "after %s, a draft was still there", where);
    if (status != TSR_OK) check_that(tell(tale, &on) == TSR_OK, "after %s: %s", where, tsr_error_message());
    check_that(on.result == want, "after %s the result is %g, not %g", where, on.result, want);
    clear(&on);
    const char *leak = test_faults_leak(&before);
    check_that(!leak, "after %s, %s", where, leak);
    return status != TSR_OK;
}

/* Every call is failed on two native ranks, and elsewhere a sample. A full run fails every call on two ranks of each
 * device, and on three, whose context compares them, where the compiler is quick enough. */
static long stride_for(long calls)
{
    const bool is_native = test_is_native();
    const bool is_cuda = strcmp(tsr_device_describe(tsr_context_device(test_context()))->kind, "cuda") == 0;
    if (is_native && (test_ranks() == 2 || (test_is_full() && test_ranks() <= 4))) return 1;
    if (test_is_full() && (test_ranks() == 2 || (test_ranks() == 3 && is_cuda))) return 1;
    return calls / (is_native ? 8 : 2) + 1;
}

static void fail_each_call(void **state)
{
    const story *tale = *state;
    stage on = {0};
    for (int i = 0; i < SIDE * SIDE; i++) values[i] = i % 7;
    test_faults_watch();
    long calls = 0;
    for (int round = 0; round < 2; round++) { /* the first fills the cache on disk */
        on = (stage){0};
        test_faults_arm(TEST_FAIL_ONCE, LONG_MAX);
        const tsr_status status = tell(tale, &on);
        test_faults_disarm(&calls);
        clear(&on);
        if (status == TSR_ERR_UNSUPPORTED && tale->tell == hdf5_files) skip();
        check_ok(status);
    }
    MPI_Allreduce(MPI_IN_PLACE, &calls, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    int failures = 0;
    const long stride = stride_for(calls);
    for (long passing = stride / 2; passing < calls; passing += stride) {
        failures += try_fault(tale, 0, passing % 2 ? TEST_FAIL_ONCE : TEST_FAIL_FROM_THEN_ON, passing, on.result);
        failures += try_fault(tale, test_ranks() - 1, passing % 2 ? TEST_FAIL_FROM_THEN_ON : TEST_FAIL_ONCE, passing,
                              on.result);
    }
    failures += try_fault(tale, 0, TEST_FAIL_ONCE, 0, on.result);
    print_message("%d failures, from every %ld of %ld calls\n", failures, stride, calls);
    check_true(failures > (stride == 1 ? calls / 2 : 0));
    check_equal(test_count_paths(".tessera-*"), 0);
}

#define STORY(name, tale) ((struct CMUnitTest){name, fail_each_call, test_enter_folder, test_leave_folder, &(tale)})

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY("direct calls", (story){.tell = direct_calls}),
        STORY("reproducible sums", ((story){.tell = direct_calls, .reproducible = 1})),
        STORY("a recorded plan", (story){.tell = recorded_plan}),
        STORY("text plans", (story){.tell = text_plans}),
        STORY("a text plan that is replayed", (story){.tell = replayed_text}),
        STORY("loops in text", (story){.tell = looping_text}),
        STORY("calling text", (story){.tell = calling_text}),
        STORY("arrays", (story){.tell = arrays}),
        STORY("adopted memory, halos and gathering", (story){.tell = guest_calls}),
        STORY(".npy files", (story){.tell = npy_files}),
        STORY("checkpoints", (story){.tell = checkpoints}),
        STORY("HDF5 files", (story){.tell = hdf5_files}),
    };
    setenv("HWLOC_SYNTHETIC", "core:2 pu:1", 1); /* or most of the time would go into finding the real machine */
    return test_ranks_main("faults", tests, TEST_COUNT(tests));
}
