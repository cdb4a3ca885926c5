/* How much memory and CPU time the host can give. */
#ifndef TSR_SRC_DEVICE_HOST_LIMITS_H
#define TSR_SRC_DEVICE_HOST_LIMITS_H

#include <stddef.h>
#include <stdint.h>

#include "src/base/error.h"

/* The bytes that can be touched now without swapping or passing a control group's limit. UINT64_MAX if unknown.
 * Linux grants larger requests, and kills the process later. */
uint64_t tsr_host_memory(void);
/* The whole CPUs whose time a control group's quota allows, or UINT64_MAX. Threads past it are stopped in turns. */
uint64_t tsr_host_cpu_quota(void);

/* TSR_ERR_MEMORY unless the process could map this many more bytes now, and a margin for the stack and for MPI. It
 * comes before a call into a library that would abort or hang if it were refused memory. */
tsr_status tsr_host_check_room(size_t bytes, const char *library);

/* The first two for a tree laid out like the machine's, whose `proc` and `sys` are in the folder `root`. */
uint64_t tsr_host_memory_under(const char *root);
uint64_t tsr_host_cpu_quota_under(const char *root);

#endif
