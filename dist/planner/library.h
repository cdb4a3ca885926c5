/* Steps that call a library routine, on the rank's device or, where that lacks the routine, on the host. */
#ifndef TSR_DIST_PLANNER_LIBRARY_H
#define TSR_DIST_PLANNER_LIBRARY_H

#include "dist/planner/planner.h"

/* How a step uses one buffer, which is -1 for none. A buffer that is written only in part must be read too. One that is
 * neither read nor written is scratch. A value's buffer must be dense, as tsr_planner_require() makes it. */
typedef struct tsr_buffer_use {
    int buffer;
    bool reads, writes;
} tsr_buffer_use;

/* Whether this rank's device has a routine of its own. Ranks may differ in this, so it is for lowering only, and must
 * change no message. */
bool tsr_planner_has_routine(const tsr_planner *planner, const char *name);

/* Add a step that runs the routine `name` on a problem, which is copied, and count it as a kernel. Where the device
 * lacks the routine, the native backend's runs as tsr_planner_add_on_host() says. */
void tsr_planner_routine(tsr_planner *planner, const char *name, const void *problem, size_t problem_bytes, int count,
                         const tsr_buffer_use *uses);

/* Add a step that needs host memory and a native device. If the rank computes elsewhere, the buffers that the step
 * reads are first copied to staging memory, those that it writes are copied back, and the last note says so. */
void tsr_planner_add_on_host(tsr_planner *planner, tsr_step *step, int count, const tsr_buffer_use *uses);

#endif
