/* A dynamic step of an operation that the library does not know. Its sizes and its fate are set for each run. */
#include <stdlib.h>

#include "dist/api/operations/call.h"
#include "dist/comm/dynamic.h"
#include "dist/planner/planner.h"
#include "tests/support/trial.h"

enum { MOST_RANKS = 64 };

static int64_t scale;         /* Rank s sends rank r this many words, times (s + 2 r) % 3. */
static int64_t excess_words;  /* The last rank asks for this much more memory. */
static bool last_finds_fault; /* The last rank objects to its elements. */
static bool words_were_right;

static int64_t word_at(int sender, int receiver, int64_t i)
{
    return i * MOST_RANKS * MOST_RANKS + (int64_t)sender * MOST_RANKS + receiver;
}

static tsr_status run_step(tsr_step *step, tsr_run *run)
{
    const tsr_dynamic_step *self = (tsr_dynamic_step *)step;
    const int ranks = test_ranks(), rank = test_rank();
    int64_t sends[MOST_RANKS + 1] = {0}, receives[MOST_RANKS + 1];
    for (int peer = 0; peer < ranks; peer++) sends[peer + 1] = sends[peer] + scale * ((rank + 2 * peer) % 3);
    tsr_run_fail(run, tsr_alltoall_starts(self, sends, receives));
    TSR_LEASED tsr_lease outbox = {0}, inbox = {0};
    tsr_lease_take(&outbox, run, sends[ranks] + 1, sizeof(int64_t));
    tsr_lease_take(&inbox, run, receives[ranks] + 1 + (test_is_last() ? excess_words : 0), sizeof(int64_t));
    const bool objects = last_finds_fault && test_is_last();
    TSR_TRY(tsr_dynamic_agree(self, run, objects ? tsr_fail(TSR_ERR_ARGUMENT, "an element is odd") : TSR_OK));
    words_were_right = true;
    if (ranks == 1) return TSR_OK;

    TSR_FREED int64_t *words = calloc((size_t)(sends[ranks] + receives[ranks] + 1), sizeof *words);
    if (!words) abort();
    for (int peer = 0; peer < ranks; peer++)
        for (int64_t i = sends[peer]; i < sends[peer + 1]; i++) words[i] = word_at(rank, peer, i - sends[peer]);
    tsr_run_fail(run, tsr_device_put(run->device, outbox.memory, words, (size_t)(sends[ranks] + 1) * sizeof *words));
    tsr_alltoall(self, run, (tsr_parts){outbox.memory, .starts = sends}, (tsr_parts){inbox.memory, .starts = receives},
                 sizeof *words);
    tsr_run_fail(run, tsr_device_get(run->device, words, inbox.memory, (size_t)(receives[ranks] + 1) * sizeof *words));
    for (int peer = 0; peer < ranks; peer++) {
        words_were_right &= receives[peer + 1] - receives[peer] == scale * ((peer + 2 * rank) % 3);
        for (int64_t i = receives[peer]; i < receives[peer + 1]; i++)
            words_were_right &= words[i] == word_at(peer, rank, i - receives[peer]);
    }
    return TSR_OK;
}

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    (void)graph;
    *result = (tsr_value){node->operands[0]->dtype, .shape = node->operands[0]->view.shape};
    return 1;
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    planner->placed.at[statement->effects.at[0].value].layout = tsr_planner_grid(planner, &statement->shape);
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    static const tsr_step_kind kind = {.run = run_step, .communicates = true};
    tsr_planner_add_dynamic(planner, statement, TSR_NEW(planner->keep, tsr_dynamic_step, 1), &kind, true);
}

static tsr_operation gossip = {"gossip",
                               infer,
                               tsr_hash_no_parameters,
                               tsr_describe_no_parameters,
                               .may_overlap = tsr_overlap_never,
                               .place = place,
                               .lower = lower,
                               .may_fail = true};
TSR_REGISTER_OPERATION(gossip);

/* Nothing reads the operation's result, and the write after it could merge with the kernel before it. */
static void record(tsr_call *call)
{
    const tsr_ref *a = tsr_call_target(call, call->arguments);
    const tsr_ref *twice = tsr_graph_map(call->graph, TSR_OP_ADD, NULL, a, a, NULL);
    tsr_graph_apply(call->graph, &(tsr_node){&gossip, NULL, 1, .operands = &twice}, 0);
    tsr_graph_map(call->graph, TSR_OP_ADD, a, twice, twice, NULL);
}

static tsr_status quadruple(const tsr_tensor *a)
{
    return tsr_call_run("a test", NULL, 1, &a, record, a);
}

static void parts_of_any_size_arrive(void **state)
{
    (void)state;
    test_random random = {1};
    const tsr_tensor *a = test_tensor_anywhere(test_array_zeros(TSR_INT32, TEST_SHAPE(4)), &random);
    static const int64_t scales[] = {0, 5, 150000, 1};
    for (size_t i = 0; i < TEST_COUNT(scales); i++) {
        scale = scales[i];
        words_were_right = false;
        check_ok(quadruple(a));
        check_true(words_were_right);
    }
    test_release_all();
}

static void one_rank_stops_all_before_a_later_write(void **state)
{
    (void)state;
    test_random random = {2};
    const test_array *values = TEST_ARRAY(TSR_INT32, TEST_SHAPE(3), 1, 2, 3);
    const tsr_tensor *a = test_tensor_anywhere(values, &random);
    last_finds_fault = true;
    check_error(quadruple(a), TSR_ERR_ARGUMENT, "a test: an element is odd");
    last_finds_fault = false;
    excess_words = (int64_t)1 << 50;
    check_error(quadruple(a), TSR_ERR_MEMORY, "out of memory");
    excess_words = 0;
    test_expect(a, values, 0, "the destination after two failures");
    check_ok(quadruple(a));
    test_expect(a, TEST_ARRAY(TSR_INT32, TEST_SHAPE(3), 4, 8, 12), 0, "the destination after a success");
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(parts_of_any_size_arrive),
                                       cmocka_unit_test(one_rank_stops_all_before_a_later_write)};
    return test_ranks_main("dynamic", tests, TEST_COUNT(tests));
}
