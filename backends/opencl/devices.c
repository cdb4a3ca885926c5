/* Finding OpenCL devices, and what they can do. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "backends/opencl/state.h"

/* The queries of cl_khr_device_uuid and cl_khr_pci_bus_info, which older headers lack. */
enum { QUERY_UUID = 0x106A, QUERY_PCI = 0x410F, MAX_PLATFORMS = 32, MAX_DEVICES = 256, PAGE_BYTES = 4096 };

static cl_device_id devices[MAX_DEVICES];
static int device_count;

/* A platform that fails has no devices, and the loader reports having no platform as a failure. */
static void find_devices(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS) return;
    for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS && device_count < MAX_DEVICES; i++) {
        const cl_uint room = MAX_DEVICES - device_count;
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, devices + device_count, &count) == CL_SUCCESS)
            device_count += (int)(count < room ? count : room);
    }
}

/* PoCL takes over most signals when it starts, so a host would miss a scheduler's warning to save its state. Those that
 * come from outside are given back. The driver keeps those of faults, which its kernels rely on. */
static void start_drivers(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
    enum { COUNT = sizeof signals / sizeof *signals };
    struct sigaction actions[COUNT];
    for (int i = 0; i < COUNT; i++) sigaction(signals[i], NULL, &actions[i]);
    find_devices();
    for (int i = 0; i < COUNT; i++) sigaction(signals[i], &actions[i], NULL);
}

/* Once a process, since not every platform can be started from two threads at a time. */
static int count_devices(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_drivers);
    return device_count;
}

/* `value` stays as it is if the device has no answer. */
#define QUERY(device, what, value) clGetDeviceInfo(device, what, sizeof(__typeof__(value)), &(value), NULL)

/* Several times the longest list of extensions. On the heap, a lack of memory would look like a lack of features. */
typedef struct answer {
    char text[16384];
} answer;

/* It is empty if the device has no answer. */
static answer query_text(cl_device_id device, cl_device_info what)
{
    answer given = {""};
    clGetDeviceInfo(device, what, sizeof given.text - 1, given.text, NULL);
    return given;
}

static void identify(cl_device_id device, tsr_device_info *info)
{
    const answer given = query_text(device, CL_DEVICE_EXTENSIONS);
    const char *extensions = given.text;
    cl_uint pci[4];
    unsigned char uuid[16];
    info->has_float64 = strstr(extensions, "cl_khr_fp64") != NULL;
    if (strstr(extensions, "cl_khr_pci_bus_info") && QUERY(device, QUERY_PCI, pci) == CL_SUCCESS)
        tsr_info_set_pci(info, pci[0], pci[1], pci[2], pci[3]);
    if (strstr(extensions, "cl_khr_device_uuid") && QUERY(device, QUERY_UUID, uuid) == CL_SUCCESS)
        tsr_info_set_uuid(info, uuid);
}

static void describe(int index, tsr_device_info *info)
{
    cl_device_id device = devices[index];
    cl_platform_id platform = NULL;
    cl_device_type type = 0;
    cl_ulong memory = 0, largest = 0;
    QUERY(device, CL_DEVICE_PLATFORM, platform);
    QUERY(device, CL_DEVICE_TYPE, type);
    QUERY(device, CL_DEVICE_GLOBAL_MEM_SIZE, memory);
    QUERY(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest);
    largest -= largest % PAGE_BYTES; /* Banks of this size keep what lies in them aligned. */
    *info = (tsr_device_info){.kind = "opencl",
                              .index = index,
                              .is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0,
                              .memory_bytes = memory,
                              .largest_buffer_bytes = largest};
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof info->platform - 1, info->platform, NULL);
    snprintf(info->blas, sizeof info->blas, "generated kernels");
    snprintf(info->name, sizeof info->name, "%.127s", query_text(device, CL_DEVICE_NAME).text);
    identify(device, info);
}

tsr_status tsr_opencl_list(tsr_device_info *infos, int capacity, int *count)
{
    *count = count_devices();
    for (int i = 0; i < *count && i < capacity; i++) describe(i, &infos[i]);
    return TSR_OK;
}

tsr_status tsr_opencl_locate_queue(void *queue, int *index)
{
    cl_device_id device = NULL;
    TSR_TRY(tsr_opencl_check(clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL),
                             "find the queue's device"));
    for (*index = 0; *index < count_devices(); ++*index)
        if (devices[*index] == device) return TSR_OK;
    return tsr_fail(TSR_ERR_DEVICE, "the queue is on a sub-device; pass one on a whole device");
}

static tsr_hash hash_target(cl_device_id device, const char *options)
{
    static const cl_device_info queries[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION};
    tsr_hash hash = {0, 0};
    tsr_hash_bytes(&hash, options, strlen(options));
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        const answer given = query_text(device, queries[i]);
        tsr_hash_bytes(&hash, given.text, strlen(given.text));
    }
    return hash;
}

tsr_status tsr_opencl_select(tsr_opencl_state *opencl, int index)
{
    if (index < 0 || index >= count_devices())
        return tsr_fail(TSR_ERR_DEVICE, "there is no OpenCL device %d: this process sees %d", index, count_devices());
    opencl->device = devices[index];
    describe(index, &opencl->queue.info);
    cl_uint units = 1;
    size_t threads = 1;
    cl_device_fp_config floats = 0;
    QUERY(opencl->device, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    QUERY(opencl->device, CL_DEVICE_MAX_WORK_GROUP_SIZE, threads);
    QUERY(opencl->device, CL_DEVICE_SINGLE_FP_CONFIG, floats);
    opencl->options = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    opencl->queue.tuning = tsr_tuning_default((int)units, (int)threads);
    opencl->queue.target = hash_target(opencl->device, opencl->options);
    return TSR_OK;
}
