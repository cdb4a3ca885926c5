/* The buffer pool and the memory limit. */
#include "src/base/error.h"
#include "src/device/device.h"
#include "src/device/host_limits.h"
#include "tests/support/kinds.h"

enum { MIB = 1 << 20 };

/* A backend that only counts, so that the tests see what the pool holds and can use any size. */
static struct {
    tsr_backend backend;
    uint64_t held, most_held, capacity;
    int buffers;
} counting;

static tsr_status count_allocate(void *state, size_t bytes, void **base)
{
    (void)state;
    if (counting.held + bytes > counting.capacity) return tsr_fail(TSR_ERR_MEMORY, "the device is full");
    *base = &counting;
    counting.held += bytes;
    counting.buffers++;
    if (counting.held > counting.most_held) counting.most_held = counting.held;
    return TSR_OK;
}

static void count_free(void *state, void *base, size_t bytes)
{
    (void)state;
    (void)base;
    counting.held -= bytes;
    counting.buffers--;
}

static tsr_device *open_counting(uint64_t limit, uint64_t capacity)
{
    tsr_device *device = test_open_or_skip("native");
    counting.backend = *device->backend;
    counting.backend.allocate = count_allocate;
    counting.backend.free = count_free;
    counting.most_held = 0;
    counting.capacity = capacity;
    device->backend = &counting.backend;
    device->info.is_gpu = 1; /* so that this machine's memory is no limit */
    tsr_device_limit_memory(device, limit, 1);
    return device;
}

static void close_counting(tsr_device *device)
{
    tsr_device_close(device);
    check_equal(counting.held, 0);
}

static void use_once(tsr_device *device, size_t bytes)
{
    void *base = NULL;
    check_ok(tsr_buffer_acquire(device, bytes, &base));
    tsr_buffer_release(device, base, bytes);
}

static void buffers_are_reused_by_size(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    const size_t sizes[] = {64, 1000, 64, 0};
    void *bases[TEST_COUNT(sizes)];
    for (int run = 0; run < 3; run++) {
        for (int i = 0; i < TEST_COUNT(sizes); i++) check_ok(tsr_buffer_acquire(device, sizes[i], &bases[i]));
        check_true(bases[0] != bases[1] && bases[0] != bases[2] && bases[1] != bases[2] && !bases[3]);
        check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_IN_USE), 1128);
        for (int i = 0; i < TEST_COUNT(sizes); i++) tsr_buffer_release(device, bases[i], sizes[i]);
    }
    check_equal(tsr_device_counter(device, TSR_COUNTER_ALLOCATIONS), 3);
    check_equal(tsr_device_counter(device, TSR_COUNTER_PEAK_BYTES), 1128);

    check_ok(tsr_buffer_acquire(device, 64, &bases[0]));
    tsr_device_reset_counters(device);
    check_equal(tsr_device_counter(device, TSR_COUNTER_ALLOCATIONS), 0);
    check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_IN_USE), 64);
    check_equal(tsr_device_counter(device, TSR_COUNTER_PEAK_BYTES), 64);
    check_equal(tsr_device_counter(device, (tsr_counter)99), 0);
    tsr_buffer_release(device, bases[0], 64);
    tsr_device_close(device);
}

static void more_than_the_machine_has_is_refused(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    void *base = NULL;
    check_error(tsr_buffer_acquire(device, (size_t)1 << 50, &base), TSR_ERR_MEMORY, "1.0 PiB more is needed");
    tsr_device_limit_memory(device, UINT64_MAX, 1);
    check_error(tsr_buffer_acquire(device, (size_t)1 << 50, &base), TSR_ERR_MEMORY, "1.0 PiB more is needed");
    check_error(tsr_buffer_acquire(device, SIZE_MAX, &base), TSR_ERR_MEMORY, "16.0 EiB more is needed");
    use_once(device, 64);
    tsr_device_close(device);
}

static void ranks_share_the_memory_of_a_node(void **state)
{
    (void)state;
    tsr_device *device = test_open_or_skip("native");
    tsr_device_limit_memory(device, 0, 8);
    void *base = NULL;
    check_error(tsr_buffer_acquire(device, tsr_host_memory() / 2, &base), TSR_ERR_MEMORY, "this rank's share");
    tsr_device_close(device);
}

static void the_limit_is_exact_and_covers_idle_buffers(void **state)
{
    (void)state;
    tsr_device *device = open_counting(4 * MIB, UINT64_MAX);
    void *kept = NULL;
    void *refused = NULL;
    check_ok(tsr_buffer_acquire(device, MIB, &kept));
    use_once(device, 2 * MIB);
    use_once(device, 3 * MIB);
    check_error(tsr_buffer_acquire(device, 3 * MIB + 1, &refused), TSR_ERR_MEMORY,
                "3.0 MiB more is needed on the native device, with 1.0 MiB in use, but the memory limit is 4.0 MiB");
    check_equal(counting.most_held, 4 * MIB);
    check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_IN_USE), MIB);
    tsr_buffer_release(device, kept, MIB);
    close_counting(device);
}

static void idle_buffers_are_freed_before_a_failure(void **state)
{
    (void)state;
    tsr_device *device = open_counting(0, 4 * MIB);
    use_once(device, 2 * MIB);
    use_once(device, 3 * MIB);
    void *base = NULL;
    check_error(tsr_buffer_acquire(device, 5 * MIB, &base), TSR_ERR_MEMORY, "5.0 MiB");
    check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_IN_USE), 0);
    close_counting(device);
}

static void sizes_that_never_return_do_not_pile_up(void **state)
{
    (void)state;
    tsr_device *device = open_counting(0, UINT64_MAX);
    for (size_t bytes = 1; bytes <= 6000; bytes++) use_once(device, bytes);
    assert_in_range(counting.buffers, 1, 4096);
    for (size_t extra = 0; extra < 100; extra++) use_once(device, (size_t)500 * MIB + extra);
    assert_in_range(counting.most_held, 500 * MIB, 550 * MIB);
    tsr_buffer_trim(device);
    check_equal(counting.held, 0);
    close_counting(device);
}

static void a_loop_over_large_sizes_stops_allocating(void **state)
{
    (void)state;
    tsr_device *device = open_counting(0, UINT64_MAX);
    for (int run = 0; run < 3; run++) {
        tsr_device_reset_counters(device);
        for (size_t size = 300; size <= 500; size += 100) use_once(device, size * MIB);
    }
    check_equal(tsr_device_counter(device, TSR_COUNTER_ALLOCATIONS), 0);
    close_counting(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_ALL(buffers_are_reused_by_size),
        TEST_ON_ALL(more_than_the_machine_has_is_refused),
        cmocka_unit_test(ranks_share_the_memory_of_a_node),
        cmocka_unit_test(the_limit_is_exact_and_covers_idle_buffers),
        cmocka_unit_test(idle_buffers_are_freed_before_a_failure),
        cmocka_unit_test(sizes_that_never_return_do_not_pile_up),
        cmocka_unit_test(a_loop_over_large_sizes_stops_allocating),
    };
    return cmocka_run_group_tests_name("pool", tests, NULL, NULL);
}
