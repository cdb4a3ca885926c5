#include "tests/support/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct owned {
    tsr_tensor *tensor;
    struct owned *previous;
} owned;

typedef struct entry {
    test_trial trial;
    char name[160];
    tsr_tensor *out;
    const tsr_tensor *operands[TEST_MAX_OPERANDS];
    struct entry *next;
} entry;

static owned *latest_tensor;
static entry *entries;

tsr_tensor *test_own(tsr_tensor *tensor)
{
    owned *link = test_allocate(sizeof *link);
    *link = (owned){tensor, latest_tensor};
    latest_tensor = link;
    return tensor;
}

void test_release_all(void)
{
    for (; latest_tensor; latest_tensor = latest_tensor->previous) tsr_tensor_release(latest_tensor->tensor);
    entries = NULL;
    test_free_all();
}

tsr_tensor *test_tensor(const test_array *array)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_from_array(test_context(), array->dtype, array->shape.ndim, array->shape.extent, TSR_ROW_MAJOR,
                                   test_array_pack(array), &tensor));
    return test_own(tensor);
}

tsr_tensor *test_tensor_anywhere(const test_array *array, test_random *random)
{
    int parts[TSR_MAX_NDIM];
    for (int axis = 0; axis < array->shape.ndim; axis++)
        parts[axis] = test_random_int(random, 0, 2) ? TSR_SPLIT : TSR_WHOLE;
    /* A fixed count gives empty blocks on a short axis, and replicas of blocks on the ranks that are left over. */
    if (array->shape.ndim > 0 && test_random_int(random, 0, 3) == 0) {
        for (int axis = 0; axis < array->shape.ndim; axis++) parts[axis] = TSR_WHOLE;
        const int64_t axis = test_random_int(random, 0, array->shape.ndim - 1);
        parts[axis] = test_random_int(random, 0, 1) ? test_ranks() : (test_ranks() + 1) / 2;
    }
    const tsr_order order = test_random_int(random, 0, 2) ? TSR_ROW_MAJOR : TSR_COLUMN_MAJOR;
    tsr_layout *layout = NULL;
    tsr_tensor *tensor = NULL;
    tsr_status status =
        tsr_layout_create(test_context(), array->shape.ndim, array->shape.extent, parts, order, &layout);
    if (status == TSR_OK) status = tsr_tensor_create_in(test_context(), array->dtype, layout, &tensor);
    if (status == TSR_OK) status = tsr_tensor_set(tensor, TSR_ROW_MAJOR, test_array_pack(array));
    tsr_layout_release(layout);
    check_ok(status);
    return test_own(tensor);
}

test_array *test_fetch(const tsr_tensor *tensor)
{
    test_shape shape = {.ndim = tsr_tensor_ndim(tensor)};
    for (int axis = 0; axis < shape.ndim; axis++) shape.extent[axis] = tsr_tensor_shape(tensor)[axis];
    test_array *array = test_array_zeros(tsr_tensor_dtype(tensor), shape);
    void *elements = test_allocate((size_t)array->count * tsr_dtype_size(array->dtype));
    check_ok(tsr_tensor_get(tensor, TSR_ROW_MAJOR, elements));
    test_array_unpack(array, elements);
    return array;
}

const test_array *test_expect(const tsr_tensor *tensor, const test_array *want, double tolerance, const char *name)
{
    const test_array *got = test_fetch(tensor);
    const bool alike = got->dtype == want->dtype && got->shape.ndim == want->shape.ndim &&
                       !memcmp(got->shape.extent, want->shape.extent, (size_t)got->shape.ndim * sizeof(int64_t));
    int64_t i = 0;
    while (alike && i < want->count && test_matches(want->dtype, got->at[i], want->at[i], tolerance)) i++;
    if (!alike || i == want->count)
        check_that(alike, "%s: the dtype or shape is wrong", name);
    else
        check_that(false, "%s: element %" PRId64 " is %.20Lg%+.17Lgj, not %.20Lg%+.17Lgj", name, i, creall(got->at[i]),
                   cimagl(got->at[i]), creall(want->at[i]), cimagl(want->at[i]));
    return got;
}

void test_add_trial(test_trial trial, const char *name_format, ...)
{
    entry *added = test_allocate(sizeof *added);
    *added = (entry){.trial = trial, .next = entries};
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(added->name, sizeof added->name, name_format, arguments);
    va_end(arguments);
    entries = added;
}

/* Keep one trial, picked at random, of each run of neighbours. So every operation of a sweep has its share. */
static entry *take_sample(entry *all, int sample, test_random *random)
{
    int count = 0;
    for (const entry *e = all; e; e = e->next) count++;
    const int stride = count > sample ? count / sample : 1;
    entry *taken = NULL;
    int64_t pick = 0;
    for (int i = 0; all; i++) {
        entry *e = all;
        all = all->next;
        if (i % stride == 0) pick = i + test_random_int(random, 0, stride - 1);
        if (i != pick) continue;
        e->next = taken;
        taken = e;
    }
    return taken;
}

static void make_tensors(entry *e, test_random *random)
{
    test_trial *trial = &e->trial;
    for (int i = 0; i < TEST_MAX_OPERANDS && trial->operands[i]; i++)
        e->operands[i] = test_tensor_anywhere(trial->operands[i], random);
    if (!trial->before) trial->before = test_array_random(trial->want->dtype, trial->want->shape, random, 50, 99);
    e->out = test_tensor_anywhere(trial->before, random);
}

static tsr_status call(const entry *e)
{
    return e->trial.call(e->out, e->operands, e->trial.detail);
}

/* Work that fell back to the host would have fetched its operands, and left its result there. */
static void check_ran_on_device(const entry *list)
{
    const tsr_device *device = tsr_context_device(test_context());
    const bool is_host = strcmp(tsr_device_describe(device)->kind, "native") == 0;
    if (test_ranks() == 1) check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_TO_HOST), 0);
    const char *on_host = NULL;
    for (const entry *e = list; e && !is_host; e = e->next) {
        const tsr_shared *block = tsr_tensor_local(e->out);
        if (tsr_shared_count(block) > 0 && tsr_shared_is_current(block, TSR_HOST)) on_host = e->name;
    }
    check_that(!on_host, "%s: the result is on the host", on_host ? on_host : "");
}

static void run_recorded(const entry *list)
{
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_begin(test_context(), &plan));
    tsr_status status = TSR_OK;
    for (const entry *e = list; e && status == TSR_OK; e = e->next) {
        status = call(e);
        if (status != TSR_OK) print_error("%s was refused: %s\n", e->name, tsr_error_message());
    }
    check_ok(tsr_plan_end(plan));
    check_ok(status);
    tsr_context_reset_counters(test_context());
    check_ok(tsr_plan_run(plan));
    check_ran_on_device(list);
    tsr_plan_release(plan);
    for (const entry *e = list; e; e = e->next) test_expect(e->out, e->trial.want, e->trial.tolerance, e->name);
}

void test_run_trials(int sample)
{
    const bool exhaustive = test_is_native() || test_is_full();
    test_random random = {(uint64_t)test_ranks()};
    entry *list = take_sample(entries, exhaustive ? INT32_MAX : sample, &random);
    entries = NULL;
    check_that(list != NULL, "there are no trials");
    for (entry *e = list; e; e = e->next) make_tensors(e, &random);
    run_recorded(list);
    for (const entry *e = take_sample(list, exhaustive ? 4 * sample : 1, &random); e; e = e->next) {
        check_ok(tsr_tensor_set(e->out, TSR_ROW_MAJOR, test_array_pack(e->trial.before)));
        check_ok(call(e));
        test_expect(e->out, e->trial.want, e->trial.tolerance, e->name);
    }
    test_release_all();
}
