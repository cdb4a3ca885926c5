/* A process that has no OpenCL platform. The tests' order matters, since a backend stays loaded. */
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/check.h"

static int is_backend_module(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    return strstr(object->dlpi_name, "/tessera/tessera_") != NULL;
}

static void the_native_device_loads_no_module(void **state)
{
    (void)state;
    tsr_context *engine = NULL;
    check_ok(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "native"), &engine));
    check_true(!dl_iterate_phdr(is_backend_module, NULL));
    tsr_context_release(engine);
}

static void a_missing_kind_gives_an_empty_list(void **state)
{
    (void)state;
    const char *const kinds[] = {"opencl", "abacus"};
    for (int i = 0; i < TEST_COUNT(kinds); i++) {
        tsr_device_list *list = NULL;
        check_ok(tsr_device_list_create(kinds[i], &list));
        check_equal(tsr_device_list_count(list), 0);
        tsr_device_list_release(list);
    }
}

static void naming_a_missing_device_is_an_error(void **state)
{
    (void)state;
    tsr_device *device = NULL;
    tsr_context *engine = NULL;
    check_error(tsr_device_open("opencl", 0, &device), TSR_ERR_DEVICE, "there is no opencl device: ");
    check_error(tsr_device_open("abacus", 0, &device), TSR_ERR_DEVICE, "'abacus'");
    check_error(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "opencl"), &engine),
                TSR_ERR_DEVICE, "there is no opencl device: ");
    check_true(!device && !engine);
}

static void auto_needs_no_platform(void **state)
{
    (void)state;
    tsr_context *engine = NULL;
    check_ok(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "auto"), &engine));
    assert_string_not_equal(tsr_device_describe(tsr_context_device(engine))->kind, "opencl");
    tsr_context_release(engine);
}

int main(void)
{
    /* This folder names no vendor. */
    setenv("OCL_ICD_VENDORS", TSR_TEST_DIR "/data", 1);
    unsetenv("OCL_ICD_FILENAMES");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_native_device_loads_no_module),
        cmocka_unit_test(a_missing_kind_gives_an_empty_list),
        cmocka_unit_test(naming_a_missing_device_is_an_error),
        cmocka_unit_test(auto_needs_no_platform),
    };
    return cmocka_run_group_tests_name("no platform", tests, NULL, NULL);
}
