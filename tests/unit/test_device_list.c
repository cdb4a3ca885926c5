/* Listing, opening and closing every device that this machine has. */
#include <glob.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/kinds.h"

static tsr_device_list *list_or_skip(const char *kind)
{
    tsr_device_list *list = NULL;
    check_ok(tsr_device_list_create(kind, &list));
    if (tsr_device_list_count(list) == 0) {
        tsr_device_list_release(list);
        print_message("skipped: there is no %s device\n", kind);
        skip();
    }
    return list;
}

static void every_device_is_described(void **kind)
{
    tsr_device_list *list = list_or_skip(*kind);
    const int count = tsr_device_list_count(list);
    for (int i = 0; i < count; i++) {
        const tsr_device_info *info = tsr_device_list_get(list, i);
        print_message("%s:%d is '%s' on '%s'\n", info->kind, info->index, info->name, info->platform);
        assert_string_equal(info->kind, *kind);
        check_equal(info->index, i);
        check_true(info->name[0] && info->platform[0] && info->blas[0]);
    }
    check_true(!tsr_device_list_get(list, -1) && !tsr_device_list_get(list, count));
    tsr_device *device = NULL;
    check_error(tsr_device_open(*kind, count, &device), TSR_ERR_DEVICE, "this process sees");
    check_error(tsr_device_open(*kind, -1, &device), TSR_ERR_DEVICE, "device -1");
    check_true(!device);
    tsr_device_list_release(list);
}

static void check_small_array(const tsr_device_info *info)
{
    float sent[3][3];
    float got[3][3] = {{0}};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) sent[i][j] = (float)(3 * i + 5 * j);
    tsr_device *device = NULL;
    tsr_shared *array = NULL;
    void *data = NULL;
    check_ok(tsr_device_open(info->kind, info->index, &device));
    assert_string_equal(tsr_device_describe(device)->name, info->name);
    check_ok(tsr_shared_create(TSR_FLOAT32, 2, (int64_t[]){3, 3}, &array));
    check_ok(tsr_shared_write(array, device, &data));
    check_ok(tsr_device_upload(device, data, sent, sizeof sent));
    check_ok(tsr_device_download(device, got, data, sizeof got));
    assert_memory_equal(got, sent, sizeof sent);
    check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_IN_USE), sizeof sent);
    tsr_shared_release(array);
    check_equal(tsr_device_counter(device, TSR_COUNTER_BYTES_IN_USE), 0);
    tsr_device_close(device);
}

static void every_device_holds_a_small_array(void **kind)
{
    tsr_device_list *list = list_or_skip(*kind);
    for (int i = 0; i < tsr_device_list_count(list); i++) check_small_array(tsr_device_list_get(list, i));
    tsr_device_list_release(list);
}

static size_t count_files(const char *pattern)
{
    glob_t files;
    check_equal(glob(pattern, 0, NULL, &files), 0);
    const size_t count = files.gl_pathc;
    globfree(&files);
    return count;
}

/* A leaked context, queue or buffer shows as heap memory, a thread or an open file. Drivers keep caches of their own,
 * so the heap has to be flat over one stretch of rounds, not over all. */
static void check_no_leak(const tsr_device_info *info)
{
    enum { STRETCHES = 50, ROUNDS = 4 };
    check_small_array(info);
    bool is_flat = false;
    for (int stretch = 0; stretch < STRETCHES && !is_flat; stretch++) {
        const size_t handles = count_files("/proc/self/fd/*") + count_files("/proc/self/task/*");
        const size_t heap = mallinfo2().uordblks + mallinfo2().hblkhd;
        for (int round = 0; round < ROUNDS; round++) check_small_array(info);
        is_flat = mallinfo2().uordblks + mallinfo2().hblkhd <= heap &&
                  count_files("/proc/self/fd/*") + count_files("/proc/self/task/*") <= handles;
    }
    check_that(is_flat, "opening and closing %s:%d keeps taking memory, threads or files", info->kind, info->index);
}

static void opening_and_closing_leaks_nothing(void **kind)
{
    tsr_device_list *list = list_or_skip(*kind);
    for (int i = 0; i < tsr_device_list_count(list); i++) check_no_leak(tsr_device_list_get(list, i));
    tsr_device_list_release(list);
}

static void auto_takes_a_gpu_or_else_native(void **state)
{
    (void)state;
    tsr_device_list *list = NULL;
    check_ok(tsr_device_list_create(NULL, &list));
    const char *expected = tsr_device_list_get(list, 0)->kind;
    assert_string_equal(expected, "native");
    for (int i = tsr_device_list_count(list) - 1; i > 0; i--)
        if (tsr_device_list_get(list, i)->is_gpu) expected = tsr_device_list_get(list, i)->kind;

    /* A described topology has the drivers asked, on any machine. */
    for (int pretends = 0; pretends < 2; pretends++) {
        if (pretends) setenv("HWLOC_XMLFILE", TSR_TEST_DIR "/data/two-socket-four-gpu.xml", 1);
        tsr_context *engine = NULL;
        check_ok(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "auto"), &engine));
        assert_string_equal(tsr_device_describe(tsr_context_device(engine))->kind, expected);
        tsr_context_release(engine);
    }
    unsetenv("HWLOC_XMLFILE");
    tsr_device_list_release(list);
}

int main(void)
{
    /* Have PoCL show two devices. */
    setenv("POCL_DEVICES", "basic pthread", 0);
    const struct CMUnitTest tests[] = {
        TEST_ON_ALL(every_device_is_described),
        TEST_ON_ALL(every_device_holds_a_small_array),
        TEST_ON_ALL(opening_and_closing_leaks_nothing),
        cmocka_unit_test(auto_takes_a_gpu_or_else_native),
    };
    return cmocka_run_group_tests_name("device list", tests, NULL, NULL);
}
