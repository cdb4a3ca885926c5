/* How much memory and CPU time the host can give. */
#ifndef TSR_SRC_DEVICE_HOST_LIMITS_H
#define TSR_SRC_DEVICE_HOST_LIMITS_H

#include <stdint.h>

/* The bytes that can be touched now without swapping or passing a control group's limit. UINT64_MAX if unknown.
 * Linux grants larger requests, and kills the process later. */
uint64_t tsr_host_memory(void);
/* The whole CPUs whose time a control group's quota allows, or UINT64_MAX. Threads past it are stopped in turns. */
uint64_t tsr_host_cpu_quota(void);

/* The same for a tree laid out like the machine's, whose `proc` and `sys` are in the folder `root`. */
uint64_t tsr_host_memory_under(const char *root);
uint64_t tsr_host_cpu_quota_under(const char *root);

#endif
