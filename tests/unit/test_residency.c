/* Shared tensors: which copies are current, and what moves. Each test runs on every kind of device. */
#include <string.h>

#include "src/device/shared.h"
#include "tests/support/kinds.h"

static const float values[3] = {1, 2, 123.456F};

static tsr_shared *make_floats(int64_t count)
{
    tsr_shared *shared = NULL;
    check_ok(tsr_shared_create(TSR_FLOAT32, 1, &count, &shared));
    return shared;
}

static tsr_shared *make_values_on_host(void)
{
    tsr_shared *shared = make_floats(3);
    void *data = NULL;
    check_ok(tsr_shared_write(shared, TSR_HOST, &data));
    memcpy(data, values, sizeof values);
    return shared;
}

static void check_values(tsr_shared *shared, tsr_device *device)
{
    const void *data = NULL;
    check_ok(tsr_shared_read(shared, device, &data));
    float got[3] = {0};
    if (device) check_ok(tsr_device_download(device, got, data, sizeof got));
    assert_memory_equal(device ? got : data, values, sizeof values);
}

static uint64_t bytes_moved(const tsr_device *device)
{
    return tsr_device_counter(device, TSR_COUNTER_BYTES_TO_DEVICE) +
           tsr_device_counter(device, TSR_COUNTER_BYTES_TO_HOST);
}

static bool is_native(void **kind)
{
    return strcmp(*kind, "native") == 0;
}

static void a_new_tensor_can_be_written_anywhere(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    tsr_device *const places[] = {TSR_HOST, device};
    for (int i = 0; i < TEST_COUNT(places); i++) {
        tsr_shared *shared = make_floats(10);
        void *data = NULL;
        check_ok(tsr_shared_write(shared, places[i], &data));
        check_true(data && tsr_shared_is_current(shared, places[i]));
        check_equal(tsr_shared_count(shared), 10);
        const float ten[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
        if (places[i]) check_ok(tsr_device_upload(device, data, ten, sizeof ten));
        if (!places[i]) memcpy(data, ten, sizeof ten);
        check_ok(tsr_shared_read_write(shared, TSR_HOST, &data));
        assert_memory_equal(data, ten, sizeof ten);
        tsr_shared_release(shared);
    }
    tsr_device_close(device);
}

static void reading_needs_a_current_copy(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    tsr_device *const places[] = {TSR_HOST, device};
    tsr_shared *shared = make_floats(10);
    const void *seen = NULL;
    void *data = NULL;
    for (int i = 0; i < TEST_COUNT(places); i++) {
        check_error(tsr_shared_read(shared, places[i], &seen), TSR_ERR_UNINITIALIZED, "uninitialised");
        check_error(tsr_shared_read_write(shared, places[i], &data), TSR_ERR_UNINITIALIZED, "uninitialised");
    }
    check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_IN_USE), 0);

    /* The other copy is there, but stale. */
    for (int i = 0; i < TEST_COUNT(places); i++) {
        check_ok(tsr_shared_write(shared, places[1 - i], &data));
        check_ok(tsr_shared_write(shared, places[i], &data));
        check_ok(tsr_shared_dealloc(shared, places[i]));
        check_error(tsr_shared_read(shared, TSR_HOST, &seen), TSR_ERR_UNINITIALIZED, "dropped");
        check_error(tsr_shared_read(shared, device, &seen), TSR_ERR_UNINITIALIZED, "dropped");
    }
    tsr_shared_release(shared);
    tsr_device_close(device);
}

static void either_copy_restores_the_other(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    tsr_shared *shared = make_values_on_host();
    check_values(shared, device);
    check_ok(tsr_shared_dealloc(shared, device));
    check_true(!tsr_shared_is_current(shared, device));
    check_values(shared, TSR_HOST);

    check_values(shared, device);
    check_ok(tsr_shared_dealloc(shared, TSR_HOST));
    check_true(!tsr_shared_is_current(shared, TSR_HOST));
    check_values(shared, TSR_HOST);
    tsr_shared_release(shared);
    tsr_device_close(device);
}

static void the_native_copy_is_the_host_copy(void **state)
{
    (void)state;
    tsr_device *native = test_open_or_skip("native");
    tsr_shared *shared = make_floats(10);
    void *written = NULL;
    const void *seen = NULL;
    check_ok(tsr_shared_write(shared, native, &written));
    check_ok(tsr_shared_read(shared, TSR_HOST, &seen));
    check_true(seen == written);
    check_equal(tsr_device_counter(native, TSR_COUNTER_BYTES_IN_USE), 40);
    check_ok(tsr_shared_dealloc(shared, TSR_HOST));
    check_equal(tsr_device_counter(native, TSR_COUNTER_BYTES_IN_USE), 0);
    tsr_shared_release(shared);
    tsr_device_close(native);
}

static void check_passage(tsr_device *first, tsr_device *second)
{
    tsr_shared *shared = make_values_on_host();
    check_values(shared, first);
    check_ok(tsr_shared_dealloc(shared, TSR_HOST));
    check_values(shared, second);
    check_true(tsr_shared_is_current(shared, first));
    check_ok(tsr_shared_dealloc(shared, TSR_HOST));
    check_ok(tsr_shared_dealloc(shared, first));
    check_values(shared, TSR_HOST);
    tsr_shared_release(shared);
    tsr_device_close(first);
    tsr_device_close(second);
}

static void values_pass_between_devices_of_a_kind(void **kind)
{
    tsr_device *first = test_open_or_skip(*kind);
    check_passage(first, test_open_or_skip(*kind));
}

static void values_pass_from_cuda_to_opencl(void **state)
{
    (void)state;
    tsr_device_close(test_open_or_skip("opencl"));
    tsr_device *cuda = test_open_or_skip("cuda");
    check_passage(cuda, test_open_or_skip("opencl"));
}

static void only_reading_a_stale_copy_moves_anything(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    const uint64_t transfer = is_native(kind) ? 0 : sizeof values;
    tsr_shared *shared = make_values_on_host();
    const void *seen = NULL;
    void *data = NULL;
    for (int i = 0; i < 2; i++) {
        check_ok(tsr_shared_read(shared, device, &seen));
        check_ok(tsr_shared_read(shared, TSR_HOST, &seen));
        check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_TO_DEVICE), transfer);
    }
    check_ok(tsr_shared_read_write(shared, device, &data));
    check_equal(bytes_moved(device), transfer);
    for (int i = 0; i < 2; i++) {
        check_values(shared, TSR_HOST);
        check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_TO_HOST), transfer);
    }

    tsr_device_reset_counters(device);
    for (int i = 0; i < 2; i++) {
        check_ok(tsr_shared_write(shared, TSR_HOST, &data));
        check_equal(tsr_shared_is_current(shared, device), is_native(kind));
        check_ok(tsr_shared_write(shared, device, &data));
        check_equal(tsr_shared_is_current(shared, TSR_HOST), is_native(kind));
    }
    check_equal(bytes_moved(device), 0);
    tsr_shared_release(shared);
    tsr_device_close(device);
}

static void reshaping_keeps_the_data_or_changes_nothing(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    tsr_shared *shared = make_floats(10);
    const float ten[10] = {9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    void *data = NULL;
    check_ok(tsr_shared_write(shared, device, &data));
    check_ok(tsr_device_upload(device, data, ten, sizeof ten));
    check_ok(tsr_shared_reshape(shared, 2, (int64_t[]){5, 2}));
    check_error(tsr_shared_reshape(shared, 2, (int64_t[]){10, 2}), TSR_ERR_SHAPE, "(10, 2) has 20");
    check_error(tsr_shared_reshape(shared, 2, (int64_t[]){-5, -2}), TSR_ERR_SHAPE, "negative");
    check_equal(tsr_shared_ndim(shared), 2);
    assert_memory_equal(tsr_shared_shape(shared), ((int64_t[]){5, 2}), 2 * sizeof(int64_t));
    check_ok(tsr_shared_read_write(shared, TSR_HOST, &data));
    assert_memory_equal(data, ten, sizeof ten);
    tsr_shared_release(shared);
    tsr_device_close(device);
}

static void an_empty_tensor_needs_no_write_or_memory(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    tsr_shared *shared = make_floats(0);
    const void *seen = NULL;
    void *data = NULL;
    check_ok(tsr_shared_read(shared, device, &seen));
    check_ok(tsr_shared_read_write(shared, TSR_HOST, &data));
    check_ok(tsr_shared_write(shared, device, &data));
    check_ok(tsr_shared_dealloc(shared, device));
    check_equal(tsr_device_counter(device, TSR_COUNTER_ALLOCATIONS), 0);
    tsr_shared_release(shared);
    tsr_device_close(device);
}

static void a_copy_keeps_its_device_open(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    tsr_shared *shared = make_floats(3);
    void *data = NULL;
    check_ok(tsr_shared_write(shared, device, &data));
    check_ok(tsr_device_upload(device, data, values, sizeof values));
    tsr_device_close(device);
    check_values(shared, TSR_HOST);
    tsr_shared_release(shared);
}

static void recycling_forgets_the_values_and_reuses_the_memory(void **kind)
{
    tsr_device *device = test_open_or_skip(*kind);
    tsr_shared *shared = make_floats(10);
    for (int run = 0; run < 3; run++) {
        const void *seen = NULL;
        void *data = NULL;
        check_ok(tsr_shared_write(shared, device, &data));
        check_ok(tsr_shared_read(shared, TSR_HOST, &seen));
        tsr_shared_recycle(shared, TSR_INT64, 1, (int64_t[]){5});
        check_error(tsr_shared_read(shared, TSR_HOST, &seen), TSR_ERR_UNINITIALIZED, "(5,)");
        check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_IN_USE), 0);
    }
    check_equal(tsr_shared_dtype(shared), TSR_INT64);
    check_equal(tsr_device_counter(device, TSR_COUNTER_ALLOCATIONS), 1);
    tsr_shared_release(shared);
    tsr_device_close(device);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    tsr_shared *shared = NULL;
    void *data = NULL;
    check_error(tsr_shared_create((tsr_dtype)99, 0, NULL, &shared), TSR_ERR_DTYPE, "99");
    check_error(tsr_shared_create(TSR_INT8, 17, (int64_t[17]){0}, &shared), TSR_ERR_SHAPE, "17 axes");
    check_error(tsr_shared_create(TSR_INT8, 0, NULL, NULL), TSR_ERR_ARGUMENT, "out is NULL");
    check_error(tsr_shared_write(shared, TSR_HOST, &data), TSR_ERR_ARGUMENT, "shared is NULL");
    shared = make_floats(INT64_C(1) << 48);
    check_error(tsr_shared_write(shared, TSR_HOST, NULL), TSR_ERR_ARGUMENT, "data is NULL");
    check_error(tsr_shared_write(shared, TSR_HOST, &data), TSR_ERR_MEMORY, "needs 1.0 PiB, but the host has");
    tsr_shared_release(shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_ALL(a_new_tensor_can_be_written_anywhere),
        TEST_ON_ALL(reading_needs_a_current_copy),
        TEST_ON_ACCELERATORS(either_copy_restores_the_other),
        cmocka_unit_test(the_native_copy_is_the_host_copy),
        TEST_ON_ACCELERATORS(values_pass_between_devices_of_a_kind),
        cmocka_unit_test(values_pass_from_cuda_to_opencl),
        TEST_ON_ALL(only_reading_a_stale_copy_moves_anything),
        TEST_ON_ALL(reshaping_keeps_the_data_or_changes_nothing),
        TEST_ON_ALL(an_empty_tensor_needs_no_write_or_memory),
        TEST_ON_ALL(a_copy_keeps_its_device_open),
        TEST_ON_ALL(recycling_forgets_the_values_and_reuses_the_memory),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests_name("residency", tests, NULL, NULL);
}
