/* Plans that are recorded from calls. The calls add their nodes to one graph, which is kept whole. Unlike the array
 * layer, which runs its graph and forgets it, a recording puts other tensors into that graph between runs. */
#ifndef TSR_DIST_API_PLANS_RECORDING_H
#define TSR_DIST_API_PLANS_RECORDING_H

#include <tessera/plan.h>

#include "dist/api/tensor.h"

typedef struct tsr_recording tsr_recording;

/* All are local, unless they say otherwise. */

/* NULL if memory is short. */
tsr_recording *tsr_recording_create(tsr_context *ctx);
void tsr_recording_release(tsr_recording *recording);

/* Keep a failure for tsr_plan_end(), since other ranks may not have met it, and return it. */
tsr_status tsr_recording_fail(tsr_recording *recording, tsr_status status);
/* Add one operation, which `record` puts into the graph under its arena. A failure is kept for tsr_plan_end(). */
tsr_status tsr_recording_add(tsr_recording *recording, const char *name,
                             void (*record)(tsr_graph *graph, const void *argument), const void *argument);
/* For `record`: as tsr_tensor_ref(), and the tensor becomes one that a name can replace. */
tsr_ref *tsr_recording_ref(tsr_recording *recording, const tsr_tensor *tensor);
/* Collective. */
tsr_status tsr_recording_end(tsr_recording *recording);

/* As the calls of <tessera/plan.h>, which name themselves in the messages. */
tsr_status tsr_recording_bind(tsr_recording *recording, const char *name, const tsr_tensor *tensor);
tsr_status tsr_recording_set(tsr_recording *recording, const char *name, tsr_number value);
tsr_status tsr_recording_swap(tsr_recording *recording, const char *first, const char *second);
/* `*out` is not a handle, and holds no reference. */
tsr_status tsr_recording_find(const tsr_recording *recording, const char *name, tsr_tensor *out);
tsr_status tsr_recording_address(const tsr_recording *recording, const tsr_tensor *tensor, tsr_memory *out);
/* Collective. */
tsr_status tsr_recording_run(tsr_recording *recording, tsr_optimization level, bool agrees);
tsr_status tsr_recording_step(tsr_recording *recording, tsr_status status, bool *more);

#endif
