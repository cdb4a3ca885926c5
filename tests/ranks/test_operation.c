/* An operation that the library does not know: it has two results, a parameter, and a layout of its own choice. */
#include "dist/api/operations/call.h"
#include "dist/planner/planner.h"
#include "tests/support/trial.h"

/* The results are op(a, b) and a - b, where the parameter is op. */
static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *results)
{
    (void)graph;
    results[0] = results[1] = (tsr_value){node->operands[0]->dtype, .shape = node->operands[0]->view.shape};
    return 2;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    tsr_hash_word(hash, *(const tsr_op *)node->parameters);
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    const tsr_layout *layout =
        tsr_planner_layout(planner, tsr_layout_ranges(planner->machine->ranks, &statement->shape, TSR_COLUMN_MAJOR));
    for (int i = 0; i < 2; i++) {
        tsr_planner_require(planner, statement, i, layout);
        planner->placed.at[statement->effects.at[i].value].layout = layout;
    }
}

static bool operands_were_as_required = true;

/* The second kernel reads the operands after the first has written, so no result may take an operand's memory. */
static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const tsr_op ops[] = {*(const tsr_op *)statement->node->parameters, TSR_OP_SUBTRACT};
    tsr_term *operands[TSR_MAX_ARITY] = {statement->terms.at[0], statement->terms.at[1]};
    for (int i = 0; i < 2; i++) {
        const tsr_effect *result = &statement->effects.at[i];
        const tsr_placed *operand = &planner->placed.at[operands[i]->pieces->value];
        operands_were_as_required &= operand->layout == planner->placed.at[result->value].layout;
        tsr_term *term = tsr_term_apply(&planner->script, ops[i], operands[0]->dtype, operands);
        tsr_lower_kernel(planner, tsr_statement_store(&planner->script, result->value, &result->view, term));
    }
}

static tsr_operation pair = {
    "pair", infer, hash, tsr_describe_no_parameters, .may_overlap = tsr_overlap_never, .place = place, .lower = lower};
TSR_REGISTER_OPERATION(pair);
static tsr_operation unhashed = {
    "unhashed",     infer,         NULL, tsr_describe_no_parameters, .may_overlap = tsr_overlap_never,
    .place = place, .lower = lower};
TSR_REGISTER_OPERATION(unhashed);
static tsr_operation careless = {"careless", infer, hash, tsr_describe_no_parameters, .place = place, .lower = lower};
TSR_REGISTER_OPERATION(careless);

typedef struct use {
    const char *name;
    tsr_op op;
    const tsr_tensor *operands[2];
    const tsr_tensor *results[2]; /* A result with no tensor is not wanted. */
} use;

static void record(tsr_call *call)
{
    const use *given = call->arguments;
    const tsr_node node = {tsr_operation_find(&call->graph->arena, given->name), &given->op, 2,
                           .operands = tsr_call_refs(call, 2, given->operands)};
    const tsr_ref *results = tsr_graph_apply(call->graph, &node, sizeof given->op);
    for (int i = 0; i < 2; i++)
        if (given->results[i]) tsr_compose_assign(call->graph, tsr_call_target(call, given->results[i]), &results[i]);
}

static tsr_status run(use given)
{
    return tsr_call_run("a test", NULL, 2, given.operands, record, &given);
}

static void each_result_is_right_whichever_are_wanted(void **state)
{
    (void)state;
    test_random random = {1};
    const test_shape shape = TEST_SHAPE(2, 3);
    const test_array *left = TEST_ARRAY(TSR_INT32, shape, 1, 2, 3, 4, 5, 6);
    const test_array *right = TEST_ARRAY(TSR_INT32, shape, 9, 7, 5, 3, 1, 0);
    const test_array *sum = TEST_ARRAY(TSR_INT32, shape, 10, 9, 8, 7, 6, 6);
    const test_array *product = TEST_ARRAY(TSR_INT32, shape, 9, 14, 15, 12, 5, 0);
    const test_array *difference = TEST_ARRAY(TSR_INT32, shape, -8, -5, -2, 1, 4, 6);
    for (int trial = 0; trial < (test_is_native() ? 10 : 2); trial++) {
        const tsr_tensor *a = test_tensor_anywhere(left, &random), *b = test_tensor_anywhere(right, &random);
        const tsr_tensor *out = test_tensor_anywhere(left, &random);
        check_ok(run((use){"pair", TSR_OP_ADD, {a, b}, {out, NULL}}));
        test_expect(out, sum, 0, "the first result alone");
        check_ok(run((use){"pair", TSR_OP_MULTIPLY, {a, b}, {out, NULL}}));
        test_expect(out, product, 0, "the same with another parameter");
        check_ok(run((use){"pair", TSR_OP_ADD, {a, b}, {NULL, out}}));
        test_expect(out, difference, 0, "the second result alone");
        check_ok(run((use){"pair", TSR_OP_ADD, {a, b}, {a, b}}));
        test_expect(a, sum, 0, "the first result over an operand");
        test_expect(b, difference, 0, "the second result over an operand");
    }
    check_true(operands_were_as_required);
    test_release_all();
}

static void an_incomplete_or_unknown_operation_is_refused(void **state)
{
    (void)state;
    test_random random = {2};
    const tsr_tensor *a = test_tensor_anywhere(test_array_zeros(TSR_INT32, TEST_SHAPE(4)), &random);
    check_error(run((use){"unhashed", TSR_OP_ADD, {a, a}, {a}}), TSR_ERR_STATE, "hash");
    check_error(run((use){"careless", TSR_OP_ADD, {a, a}, {a}}), TSR_ERR_STATE, "may_overlap");
    check_error(run((use){"absent", TSR_OP_ADD, {a, a}, {a}}), TSR_ERR_UNSUPPORTED, "no operation absent");
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_result_is_right_whichever_are_wanted),
                                       cmocka_unit_test(an_incomplete_or_unknown_operation_is_refused)};
    return test_ranks_main("operation", tests, TEST_COUNT(tests));
}
