/* An OpenCL device without float64. Two calls of the loader are replaced here, to make any device such a one. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/kinds.h"

/* From the OpenCL specification, so that this builds without its headers. */
enum { CL_DRIVER_VERSION = 0x102D, CL_DEVICE_EXTENSIONS = 0x1030 };
typedef int32_t get_device_info(void *device, uint32_t what, size_t size, void *value, size_t *needed);
typedef void *create_program(void *context, uint32_t count, const char **texts, const size_t *lengths, int32_t *error);
get_device_info clGetDeviceInfo;
create_program clCreateProgramWithSource;

static void *from_loader(const char *name)
{
    return dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), name);
}

int32_t clGetDeviceInfo(void *device, uint32_t what, size_t size, void *value, size_t *needed)
{
    get_device_info *real = NULL;
    *(void **)&real = from_loader(__func__);
    const int32_t error = real(device, what, size, value, needed);
    if (error || !value) return error;
    char *extension = what == CL_DEVICE_EXTENSIONS ? strstr(value, "cl_khr_fp64") : NULL;
    if (extension) memset(extension, ' ', strlen("cl_khr_fp64"));
    if (what == CL_DRIVER_VERSION) *(char *)value = '?'; /* or the real device's kernels would come from the cache */
    return error;
}

void *clCreateProgramWithSource(void *context, uint32_t count, const char **texts, const size_t *lengths,
                                int32_t *error)
{
    create_program *real = NULL;
    *(void **)&real = from_loader(__func__);
    const char **all = calloc(count + 1, sizeof *all);
    size_t *all_lengths = calloc(count + 1, sizeof *all_lengths);
    if (!all || !all_lengths) abort();
    all[0] = "#undef cl_khr_fp64\n#define double this_device_has_no_float64\n";
    memcpy(all + 1, texts, count * sizeof *all);
    if (lengths) memcpy(all_lengths + 1, lengths, count * sizeof *lengths);
    void *program = real(context, count + 1, all, all_lengths, error);
    free(all);
    free(all_lengths);
    return program;
}

static tsr_context *open_engine(void)
{
    tsr_device_close(test_open_or_skip("opencl"));
    tsr_context *engine = NULL;
    check_ok(tsr_context_create_engine(TSR_OPTIONS(tsr_context_options, .device = "opencl"), &engine));
    check_true(!tsr_device_describe(tsr_context_device(engine))->has_float64);
    return engine;
}

static void float64_is_refused_by_name(void **state)
{
    (void)state;
    tsr_context *engine = open_engine();
    const char *device = tsr_device_describe(tsr_context_device(engine))->name;
    const tsr_dtype dtypes[] = {TSR_FLOAT64, TSR_COMPLEX128};
    for (int i = 0; i < TEST_COUNT(dtypes); i++) {
        const double values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
        tsr_tensor *a = NULL;
        check_ok(tsr_tensor_from_array(engine, dtypes[i], TSR_SHAPE(2, 2), TSR_ROW_MAJOR, values, &a));
        check_error(tsr_add(a, a, a), TSR_ERR_UNSUPPORTED, "has no float64");
        check_error(tsr_matmul(a, a, a, NULL), TSR_ERR_UNSUPPORTED, device);
        const void *block = NULL;
        check_ok(tsr_shared_read(tsr_tensor_local(a), TSR_HOST, &block));
        assert_memory_equal(block, values, 4 * tsr_dtype_size(dtypes[i]));
        tsr_tensor_release(a);
    }
    tsr_context_release(engine);
}

static void other_dtypes_need_no_float64(void **state)
{
    (void)state;
    tsr_context *engine = open_engine();
    tsr_plan *plan = NULL;
    tsr_tensor *result = NULL;
    double value = 0;
    check_ok(tsr_plan_create(engine,
                             "a = arange(1, 5).reshape(2, 2).astype(float32)\n"
                             "b = sqrt(a * a) @ (a / 2)\n"
                             "z = abs(a.astype(complex64) * 1j) + a.astype(float16) * 2\n"
                             "r = sum(b) + mean(z) + var(a) + max(exp(a * 0))",
                             &plan));
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "r", &result));
    check_ok(tsr_tensor_item(result, TSR_FLOAT64, &value));
    check_close(value, 27 + 7.5 + 1.25 + 1, 1e-6);
    tsr_tensor_release(result);
    tsr_plan_release(plan);
    tsr_context_release(engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(float64_is_refused_by_name),
                                       cmocka_unit_test(other_dtypes_need_no_float64)};
    return cmocka_run_group_tests_name("no float64", tests, NULL, NULL);
}
