/* Seeded launches on the native backend, with the library's loops and with generated code. */
#include <stdlib.h>

#include "backends/native/module.h"
#include "tests/support/check.h"
#include "tests/support/native_trial.h"

/* Mostly dense and in order; otherwise transposed, padded, reversed or stepped. It stays put on the loops of `still`.
 */
static int add_random_slot(trial *t, test_random *random, uint32_t still)
{
    int order[LOOPS] = {0, 1, 2, 3};
    const int last = t->cell.loop_count - 1;
    if (test_random_int(random, 0, 7) == 0) {
        const int other = (int)test_random_int(random, 0, last);
        order[last] = other;
        order[other] = last;
    }
    int64_t stride[LOOPS] = {0};
    int64_t step = test_random_int(random, 0, 9) == 0 ? 2 : 1;
    for (int i = last; i >= 0; i--) {
        if (still >> order[i] & 1) continue;
        stride[order[i]] = test_random_int(random, 0, 11) == 0 ? -step : step;
        step *= t->extent[order[i]] + (test_random_int(random, 0, 3) == 0);
    }
    return add_slot(t, stride);
}

static int add_random_input(trial *t, test_random *random)
{
    const int choice = (int)test_random_int(random, 0, 9);
    const tsr_dtype dtype = test_random_int(random, 0, 3) == 0 ? TSR_INT16 : TSR_INT64;
    if (choice == 0) return add_line(t, TSR_CODE_SCALAR, 0, TSR_INT64, (int)test_random_int(random, 0, 1), 0, 0);
    const int slot = add_random_slot(t, random, choice < 4 ? (uint32_t)test_random_bits(random) : 0);
    if (choice != 4) return add_line(t, TSR_CODE_LOAD, 0, dtype, slot, 0, 0);
    t->access[slot].buffer = -1;
    return add_line(t, TSR_CODE_INDEX, 0, TSR_INT64, slot, 0, 0);
}

static int add_random_operation(trial *t, test_random *random)
{
    static const tsr_op operations[] = {TSR_OP_ADD, TSR_OP_SUBTRACT, TSR_OP_MULTIPLY, TSR_OP_MAXIMUM};
    const int count = t->launch.kernel.code_count;
    const int first = (int)test_random_int(random, count > 3 ? count - 3 : 0, count - 1);
    const int second = (int)test_random_int(random, 0, count - 1);
    if (t->code[first].dtype != t->code[second].dtype)
        return add_line(t, TSR_CODE_APPLY, TSR_OP_CAST, t->code[second].dtype, 0, first, 0);
    return add_line(t, TSR_CODE_APPLY, operations[test_random_int(random, 0, 3)], t->code[first].dtype, 0, first,
                    second);
}

static bool visits_each_element_once(const trial *t, int slot)
{
    for (int loop = 0; loop < t->cell.loop_count; loop++)
        if (t->access[slot].stride[loop] == 0) return false;
    return true;
}

/* Output `number` may replace what the input of that number loaded. */
static void add_random_output(trial *t, test_random *random, int number, int value_count)
{
    const int value = (int)test_random_int(random, number == 0 ? value_count - 1 : 0, value_count - 1);
    const tsr_dtype dtype = t->code[value].dtype;
    const tsr_code *input = &t->code[number];
    if (t->cell.folded && (number == 2 || test_random_int(random, 0, 1))) {
        const tsr_op op = test_random_int(random, 0, 2) ? TSR_OP_ADD : TSR_OP_MAXIMUM;
        add_line(t, TSR_CODE_FOLD, op, dtype, add_random_slot(t, random, t->cell.folded), value, 0);
    } else if (input->kind == TSR_CODE_LOAD && input->dtype == dtype && visits_each_element_once(t, input->slot)) {
        add_line(t, TSR_CODE_STORE, 0, dtype, add_alias(t, input->slot), value, 0);
    } else {
        add_line(t, TSR_CODE_STORE, 0, dtype, add_random_slot(t, random, 0), value, 0);
    }
}

static void make_random_trial(trial *t, test_random *random)
{
    static const int64_t extents[] = {2, 3, 5, 9, 33, 64, 70, 255, 513, 2100, 9000};
    int64_t extent[LOOPS] = {0};
    const int loop_count = (int)test_random_int(random, 1, LOOPS);
    for (int64_t positions = INT64_MAX; positions > 40000;) {
        positions = 1;
        for (int i = 0; i < loop_count; i++)
            positions *= extent[i] = extents[test_random_int(random, 0, TEST_COUNT(extents) - 1)];
    }
    if (loop_count == 1 && test_random_int(random, 0, 9) == 0) extent[0] = 1;
    const int64_t folded = test_random_int(random, 0, 1) ? test_random_int(random, 1, (1 << loop_count) - 1) : 0;
    start_trial(t, loop_count, extent, (uint32_t)folded);
    for (int i = 0; i < 3; i++) add_random_input(t, random);
    for (int64_t i = test_random_int(random, 0, 5); i > 0; i--) {
        add_random_operation(t, random);
        if (test_random_int(random, 0, 2) == 0) add_random_input(t, random);
    }
    const int value_count = t->launch.kernel.code_count;
    for (int i = 0; i < 3; i++) add_random_output(t, random, i, value_count);
    t->launch.folds_overwrite = test_random_int(random, 0, 1);
    for (int i = 0; i < SCALARS; i++) t->scalars[i] = tsr_number_cast(tsr_number_int(3 - 8 * i), TSR_INT64);
}

/* Generated code takes its shortest ways only where no slot needs copying, which a random trial seldom has. */
static void make_plain_trial(trial *t, test_random *random)
{
    const int64_t widths[] = {64, 70, 255, 1024, 1100};
    const int64_t extent[] = {test_random_int(random, 2, 4), test_random_int(random, 2, 40),
                              widths[test_random_int(random, 0, TEST_COUNT(widths) - 1)]};
    start_trial(t, 3, extent, (uint32_t)test_random_int(random, 0, 7));
    int value = add_line(t, TSR_CODE_LOAD, 0, TSR_INT64, add_plain_slot(t, 0), 0, 0);
    for (int64_t i = test_random_int(random, 1, 2); i > 0; i--) {
        const int slot = add_plain_slot(t, (uint32_t)test_random_int(random, 0, 7));
        const int load = add_line(t, TSR_CODE_LOAD, 0, TSR_INT64, slot, 0, 0);
        value = add_line(t, TSR_CODE_APPLY, i == 1 ? TSR_OP_MULTIPLY : TSR_OP_SUBTRACT, TSR_INT64, 0, value, load);
    }
    if (!t->cell.folded || test_random_int(random, 0, 3) == 0)
        add_line(t, TSR_CODE_STORE, 0, TSR_INT64, add_plain_slot(t, 0), value, 0);
    if (t->cell.folded) add_line(t, TSR_CODE_FOLD, TSR_OP_ADD, TSR_INT64, add_plain_slot(t, t->cell.folded), value, 0);
    t->launch.folds_overwrite = test_random_int(random, 0, 1);
}

static void try_random_launches(void (*make)(trial *, test_random *), const char *jit, int count)
{
    setenv("TESSERA_JIT", jit, 1);
    engine engines[2];
    open_engine(&engines[0], 1);
    open_engine(&engines[1], 3);
    for (int seed = 0; seed < count; seed++) {
        test_random random = {(uint64_t)seed};
        trial t;
        make(&t, &random);
        check_that(matches_reference(&engines[seed % 2], &t), "launch %d differs from the reference", seed);
    }
    for (int i = 0; i < 2; i++) native->close(engines[i].state);
}

static void interpreted_launches_match_the_reference(void **state)
{
    (void)state;
    try_random_launches(make_random_trial, "0", test_is_full() ? 4000 : 400);
    try_random_launches(make_plain_trial, "0", test_is_full() ? 1000 : 100);
}

static void generated_launches_match_the_reference(void **state)
{
    (void)state;
    try_random_launches(make_random_trial, "always", test_is_full() ? 300 : 12);
    try_random_launches(make_plain_trial, "always", test_is_full() ? 600 : 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interpreted_launches_match_the_reference),
        cmocka_unit_test(generated_launches_match_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
