/* One outcome on all ranks: tsr_agree(), and the making of contexts. */
#include <stdlib.h>
#include <string.h>

#include "dist/comm/agree.h"
#include "tests/support/ranks.h"

/* The call gave `want` on all ranks, with one message that contains `words`. */
static void check_same_error(tsr_status got, tsr_status want, const char *words)
{
    char own[TSR_MESSAGE_SIZE];
    char first[TSR_MESSAGE_SIZE];
    snprintf(own, sizeof own, "%s", tsr_error_message());
    memcpy(first, own, sizeof first);
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
    check_error(got, want, words);
    check_that(strcmp(own, first) == 0, "'%s' is not rank 0's '%s'", own, first);
}

static void success_costs_one_collective_and_carries_a_flag(void **state)
{
    (void)state;
    tsr_context *ctx = test_context();
    const uint64_t hashes[] = {0, 1, UINT64_MAX, UINT64_C(1) << 63};
    for (int i = 0; i < TEST_COUNT(hashes); i++) {
        tsr_device_reset_counters(ctx->device);
        tsr_claim claim = {"a test", hashes[i], .flags = i % 2 && test_is_last()};
        check_ok(tsr_agree(ctx, TSR_OK, &claim));
        check_equal(claim.flags, i % 2);
        check_equal(tsr_device_counter(ctx->device, TSR_COUNTER_COLLECTIVES), test_ranks() > 1);
    }
}

static void the_lowest_failing_rank_speaks_for_all(void **state)
{
    (void)state;
    for (int lowest = 0; lowest < test_ranks(); lowest++) {
        tsr_status status = TSR_OK;
        if (test_is_last()) status = tsr_fail(TSR_ERR_FILE, "a later failure");
        if (test_rank() == lowest) status = tsr_fail(TSR_ERR_MEMORY, "100%% full");
        char words[64] = "100% full";
        if (test_ranks() > 1) snprintf(words, sizeof words, "rank %d: 100%% full", lowest);
        tsr_claim claim = {"a test", .hash = (uint64_t)test_rank()};
        check_same_error(tsr_agree(test_context(), status, &claim), TSR_ERR_MEMORY, words);
    }
    check_same_error(tsr_agree_in(test_context(), tsr_fail(TSR_ERR_SHAPE, "alike"), "a test"), TSR_ERR_SHAPE, "alike");
    check_true(strcmp(tsr_error_message(), "alike") == 0);
}

static void describe_hash(const void *subject, FILE *text)
{
    fprintf(text, " %d", *(const int *)subject);
}

static void differing_claims_are_put_into_words(void **state)
{
    (void)state;
    if (test_ranks() == 1) skip();
    const int extent = test_is_last() ? 6 : 5;
    tsr_claim claim = {"extent", (uint64_t)extent << 61, describe_hash, .subject = &extent};
    char words[128];
    snprintf(words, sizeof words, "rank 0 has extent 5, but rank %d has extent 6", test_ranks() - 1);
    check_same_error(tsr_agree(test_context(), TSR_OK, &claim), TSR_ERR_MISMATCH, words);
    snprintf(words, sizeof words, "rank 0 has this, but rank %d has that", test_ranks() - 1);
    check_same_error(tsr_agree_in(test_context(), TSR_OK, test_is_last() ? "that" : "this"), TSR_ERR_MISMATCH, words);
    claim.subject = &(int){5};
    check_same_error(tsr_agree(test_context(), TSR_OK, &claim), TSR_ERR_MISMATCH, "ranks 0 and ");
    check_ok(tsr_sync(test_context()));
}

static void the_first_deferred_failure_is_reported_once(void **state)
{
    (void)state;
    tsr_context *ctx = test_context();
    tsr_defer(ctx, TSR_OK);
    if (test_is_last()) tsr_defer(ctx, tsr_fail(TSR_ERR_DEVICE, "the first failure"));
    if (test_is_last()) tsr_defer(ctx, tsr_fail(TSR_ERR_MEMORY, "the second failure"));
    ctx->unsettled = true;
    check_same_error(tsr_sync(ctx), TSR_ERR_DEVICE, "the first failure");
    check_true(!ctx->unsettled);
    check_ok(tsr_sync(ctx));
}

static void check_refused(const tsr_context_options *on_last_rank, tsr_status status, const char *words)
{
    tsr_context *ctx = NULL;
    check_same_error(tsr_context_create(MPI_COMM_WORLD, test_is_last() ? on_last_rank : NULL, &ctx), status, words);
    check_true(!ctx);
}

static void one_rank_with_bad_options_fails_all(void **state)
{
    (void)state;
    check_refused(TSR_OPTIONS(tsr_context_options, .threads = -2), TSR_ERR_ARGUMENT, "-2 threads");
    check_refused(TSR_OPTIONS(tsr_context_options, .device = "native:1"), TSR_ERR_DEVICE, "no native device 1");
    check_refused(&(tsr_context_options){0}, TSR_ERR_ARGUMENT, "sizeof");
    const char *const names[] = {"gpu", "nat", "native:", "native:-1", "native:0x", "native:4294967296", "auto:0"};
    for (int i = 0; i < TEST_COUNT(names); i++)
        check_refused(TSR_OPTIONS(tsr_context_options, .device = names[i]), TSR_ERR_ARGUMENT, names[i]);
    tsr_context *ctx = NULL;
    check_same_error(tsr_context_create(MPI_COMM_WORLD, NULL, test_is_last() ? NULL : &ctx), TSR_ERR_ARGUMENT,
                     "out is");
    check_error(tsr_context_create(MPI_COMM_NULL, NULL, &ctx), TSR_ERR_ARGUMENT, "MPI_COMM_NULL");
    check_error(tsr_context_create_model(0, NULL, &ctx), TSR_ERR_ARGUMENT, "0 ranks");
}

static void ranks_agree_on_the_machine(void **state)
{
    (void)state;
    const tsr_context_options options = {
        .size = sizeof options, .threads = test_is_last() ? 2 : 1, .memory_limit = test_is_last() ? 1 << 20 : 0};
    if (test_is_last()) setenv("TESSERA_CHECK", "1", 1);
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD, &options, &ctx));
    unsetenv("TESSERA_CHECK");
    check_equal(tsr_context_threads(ctx), options.threads);
    check_equal(ctx->machine.like_devices, test_context()->machine.like_devices);
    check_equal(ctx->machine.like_blas, test_ranks() == 1);
    check_equal(ctx->machine.memory_limit, 1 << 20);
    check_true(ctx->checks_every_run);

    tsr_tensor *tensor = NULL;
    const int64_t each_2_mib = (int64_t)test_ranks() << 18;
    check_same_error(tsr_tensor_create(ctx, TSR_FLOAT64, 1, &each_2_mib, &tensor), TSR_ERR_MEMORY, "1.0 MiB");
    check_ok(tsr_tensor_create(ctx, TSR_INT8, 1, &each_2_mib, &tensor));
    tsr_tensor_release(tensor);
    tsr_context_release(ctx);
}

static void a_tensor_larger_than_the_machine_is_refused(void **state)
{
    (void)state;
    tsr_tensor *tensor = NULL;
    const int64_t each_1_pib = (int64_t)test_ranks() << 47;
    check_same_error(tsr_tensor_create(test_context(), TSR_FLOAT64, 1, &each_1_pib, &tensor), TSR_ERR_MEMORY,
                     "1.0 PiB");
    check_ok(tsr_sync(test_context()));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(success_costs_one_collective_and_carries_a_flag),
        cmocka_unit_test(the_lowest_failing_rank_speaks_for_all),
        cmocka_unit_test(differing_claims_are_put_into_words),
        cmocka_unit_test(the_first_deferred_failure_is_reported_once),
        cmocka_unit_test(one_rank_with_bad_options_fails_all),
        cmocka_unit_test(ranks_agree_on_the_machine),
        cmocka_unit_test(a_tensor_larger_than_the_machine_is_refused),
    };
    return test_ranks_main("agree", tests, TEST_COUNT(tests));
}
