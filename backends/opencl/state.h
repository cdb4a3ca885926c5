/* The state of an open OpenCL device, and what the backend's files share. */
#ifndef TSR_BACKENDS_OPENCL_STATE_H
#define TSR_BACKENDS_OPENCL_STATE_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "backends/common/queue.h"

typedef struct tsr_opencl_state {
    tsr_queue queue;
    cl_device_id device;
    cl_context context;
    cl_command_queue commands;
    const char *options; /* These are passed to the OpenCL compiler. */
    struct tsr_opencl_staging *staging;
} tsr_opencl_state;

/* TSR_OK, or a failure whose message says that OpenCL could not do `action`. */
tsr_status tsr_opencl_check(cl_int result, const char *action);

/* Devices are numbered through all platforms, in the loader's order. */
tsr_status tsr_opencl_list(tsr_device_info *infos, int capacity, int *count);
tsr_status tsr_opencl_locate_queue(void *queue, int *index);
/* Fill `device` and `options`, and the queue's `info`, `tuning` and `target`. */
tsr_status tsr_opencl_select(tsr_opencl_state *opencl, int index);

extern const tsr_driver tsr_opencl_driver;

#endif
