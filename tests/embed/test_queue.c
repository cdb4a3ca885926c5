/* Working in the caller's CUDA stream or OpenCL queue, on buffers that the caller allocated. */
#include <stdlib.h>

#include "tests/embed/queue.h"

/* A buffer has an unused word, a ghost, the block and a ghost. Filling it with byte b makes each word b * ONES. */
enum { COUNT = 100000, WORDS = COUNT + 3, ONES = 0x01010101 };

static tsr_tensor *adopt_buffer(tsr_context *ctx, void *buffer)
{
    tsr_tensor *tensor = NULL;
    check_ok(tsr_tensor_adopt(ctx, TSR_INT32, 1, NULL, NULL, (int64_t[]){COUNT}, buffer,
                              TSR_OPTIONS(tsr_adopt_options, .location = TSR_ON_DEVICE, .start = 1,
                                          .ghosts_before = {1}, .ghosts_after = {1}),
                              &tensor));
    return tensor;
}

static void check_buffer(void *queue, void *buffer, int32_t unused, int32_t ghost, int32_t owned)
{
    static int32_t words[WORDS];
    host_buffer_read(queue, buffer, sizeof words, words);
    int wrong = 0;
    for (int i = 2; i < WORDS - 1; i++) wrong += words[i] != owned;
    check_equal(wrong, 0);
    check_true(words[0] == unused && words[1] == ghost && words[WORDS - 1] == ghost);
}

static tsr_context *create_on(void *queue)
{
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(MPI_COMM_WORLD,
                                TSR_OPTIONS(tsr_context_options, .device = host_device_kind, .queue = queue), &ctx));
    return ctx;
}

static void a_plan_joins_the_callers_queue_and_does_not_wait(void **state)
{
    (void)state;
    void *queue = host_queue_create();
    void *buffer = host_buffer_create(queue, sizeof(int32_t[WORDS]));
    tsr_context *ctx = create_on(queue);
    check_true(tsr_context_queue(ctx) == queue);
    tsr_tensor *a = adopt_buffer(ctx, buffer);
    tsr_plan *plan = NULL;
    check_ok(tsr_plan_create(ctx, "a[...] = 2 * a + 1", &plan));
    check_ok(tsr_plan_bind(plan, "a", a));
    for (unsigned char byte = 1; byte <= 3; byte++) {
        host_buffer_fill(queue, buffer, 0, WORDS, byte);
        check_ok(tsr_plan_run(plan));
        check_buffer(queue, buffer, byte * ONES, byte * ONES, 2 * byte * ONES + 1);
    }

    /* Work in another queue would miss the fill, and a wait for this one would never end. */
    tsr_context_reset_counters(ctx);
    host_queue_stall(queue);
    host_buffer_fill(queue, buffer, 0, WORDS, 5);
    const tsr_status status = tsr_plan_run(plan);
    host_queue_resume();
    check_ok(status);
    check_buffer(queue, buffer, 5 * ONES, 5 * ONES, 10 * ONES + 1);
    const tsr_device *device = tsr_context_device(ctx);
    check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_TO_DEVICE), 0);
    check_equal(tsr_device_counter(device, TSR_COUNTER_PEAK_BYTES), 0);

    tsr_halo *halo = NULL;
    check_ok(tsr_halo_create(1, &a, TSR_OPTIONS(tsr_halo_options, .periodic = {1}), &halo));
    host_buffer_fill(queue, buffer, 2, COUNT, 7);
    check_ok(tsr_halo_exchange(halo, TSR_HALO_FILL));
    tsr_halo_release(halo);
    tsr_plan_release(plan);
    tsr_tensor_release(a);
    tsr_context_release(ctx);
    check_buffer(queue, buffer, 5 * ONES, 7 * ONES, 7 * ONES); /* the queue and the buffer outlast the context */
    host_buffer_release(buffer);
    host_queue_release(queue);
}

static void the_callers_kernel_fills_a_borrowed_block(void **state)
{
    (void)state;
    void *queue = host_queue_create();
    tsr_context *const contexts[] = {create_on(queue), test_context()};
    for (int i = 0; i < 2; i++) {
        tsr_tensor *a = NULL;
        tsr_block_info block = {.size = sizeof block};
        int32_t values[9];
        check_ok(tsr_tensor_create(contexts[i], TSR_INT32, TSR_SHAPE(9), &a));
        check_ok(tsr_tensor_borrow(a, TSR_ON_DEVICE, TSR_WRITE, &block));
        host_buffer_fill(tsr_context_queue(contexts[i]), block.data, (size_t)block.start, (size_t)block.count, 3);
        check_ok(tsr_add(a, a, a));
        check_ok(tsr_tensor_get(a, TSR_ROW_MAJOR, values));
        check_true(values[0] == 6 * ONES && values[8] == 6 * ONES);
        tsr_tensor_release(a);
    }
    tsr_context_release(contexts[0]);
    host_queue_release(queue);
}

static void a_queue_needs_its_kind_and_its_own_device(void **state)
{
    (void)state;
    void *queue = host_queue_create();
    tsr_context *ctx = NULL;
    char other[32];
    snprintf(other, sizeof other, "%s:99", host_device_kind);
    check_error(
        tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .device = "auto", .queue = queue), &ctx),
        TSR_ERR_ARGUMENT, "not its kind");
    check_error(
        tsr_context_create(MPI_COMM_WORLD, TSR_OPTIONS(tsr_context_options, .device = other, .queue = queue), &ctx),
        TSR_ERR_ARGUMENT, "but the queue is on");
    host_queue_finish(queue);
    host_queue_release(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_joins_the_callers_queue_and_does_not_wait),
        cmocka_unit_test(the_callers_kernel_fills_a_borrowed_block),
        cmocka_unit_test(a_queue_needs_its_kind_and_its_own_device),
        cmocka_unit_test(host_specific_tests),
    };
    return test_ranks_main("queue", tests, TEST_COUNT(tests));
}
