/* Devices: listing them, opening them, and their counters. Nothing here needs MPI. */
#ifndef TESSERA_DEVICE_H
#define TESSERA_DEVICE_H

#include <stdint.h>
#include <tessera/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tsr_device tsr_device;
typedef struct tsr_device_list tsr_device_list;

/** What is known of a device. The library owns it, and later releases may add members at the end. */
typedef struct tsr_device_info {
    char kind[16];      /**< "native", "cuda" or "opencl". */
    int index;          /**< Among the devices of this kind that this process sees. */
    char name[128];     /**< The maker's name for it. */
    char platform[128]; /**< The OpenCL platform, the CUDA driver, or the vector instructions of the CPU. */
    char blas[128];     /**< What multiplies matrices on it. */
    char pci[16];       /**< Such as "0000:11:00.0", or empty. */
    char uuid[40];      /**< Or empty. */
    int is_gpu;
    int has_float64;
    uint64_t memory_bytes;         /**< 0 for the native device, whose memory is the host's. */
    uint64_t largest_buffer_bytes; /**< The most that one block or temporary can take, or 0 for no such limit. */
    char problem[256]; /**< Empty, or why the device cannot be opened. A context then chooses it only by number. */
} tsr_device_info;

/** List the devices of one kind, or if `kind` is NULL, the native one and then all others, platform by platform.
 *  A kind that this build or machine lacks gives an empty list. Release `*out` with tsr_device_list_release(). Local.
 */
tsr_status tsr_device_list_create(const char *kind, tsr_device_list **out);
/** Local. */
int tsr_device_list_count(const tsr_device_list *list);
/** Borrowed from the list; NULL if `index` is out of range. Local. */
const tsr_device_info *tsr_device_list_get(const tsr_device_list *list, int index);
/** NULL is allowed. Local. */
void tsr_device_list_release(tsr_device_list *list);

/** Open device `index` of `kind`. Close it with tsr_device_close(); it lasts while shared tensors have copies on it.
 *  One thread at a time may use a device. Errors: TSR_ERR_DEVICE says why it is missing. Local. */
tsr_status tsr_device_open(const char *kind, int index, tsr_device **out);
/** NULL is allowed. Local. */
void tsr_device_close(tsr_device *device);
/** Borrowed from the device. Local. */
const tsr_device_info *tsr_device_describe(const tsr_device *device);

/** Copy between the host and a copy that a shared tensor gave out on `device`, and wait for it. Local. */
tsr_status tsr_device_upload(tsr_device *device, void *device_data, const void *host_data, uint64_t bytes);
tsr_status tsr_device_download(tsr_device *device, void *host_data, const void *device_data, uint64_t bytes);

/** What a device, and the context that it serves, have done. Later releases may add values. */
typedef enum tsr_counter {
    TSR_COUNTER_BYTES_TO_DEVICE = 0,
    TSR_COUNTER_BYTES_TO_HOST = 1,
    TSR_COUNTER_ALLOCATIONS = 2,         /**< Buffers that the pool could not supply from those it held. */
    TSR_COUNTER_BYTES_IN_USE = 3,        /**< Tensor and work memory now. */
    TSR_COUNTER_PEAK_BYTES = 4,          /**< The most tensor and work memory at one time. */
    TSR_COUNTER_KERNELS = 5,             /**< Fused kernels and contractions run, each once however its block is cut. */
    TSR_COUNTER_COMPILATIONS = 6,        /**< Kernels compiled, not those found in a cache. */
    TSR_COUNTER_BYTES_RECEIVED = 7,      /**< Tensor data from other ranks. */
    TSR_COUNTER_COLLECTIVES = 8,         /**< MPI collective operations. */
    TSR_COUNTER_PLANS = 9,               /**< Graphs planned, not those found in the cache. */
    TSR_COUNTER_BYTES_SENT = 10,         /**< Tensor data for other ranks. */
    TSR_COUNTER_BYTES_BETWEEN_NODES = 11 /**< Tensor data from other nodes, estimated for collectives. */
} tsr_counter;

/** The count since the device was opened or its counters were reset; 0 if `counter` is none. Local. */
uint64_t tsr_device_counter(const tsr_device *device, tsr_counter counter);
/** Zero the counts, and lower the peak to the memory now in use. Local. */
void tsr_device_reset_counters(tsr_device *device);

#ifdef __cplusplus
}
#endif
#endif
