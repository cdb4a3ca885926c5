/* TESSERA_TRACE and TESSERA_PROFILE: what a context's ranks did, as a timeline and as a table. */
#ifndef TSR_DIST_RUNTIME_LOG_LOG_H
#define TSR_DIST_RUNTIME_LOG_LOG_H

#include "dist/comm/agree.h"

/* Start to observe the context's device, if rank 0's environment asks for that. Collective. */
tsr_status tsr_log_start(tsr_context *ctx);
/* Start a profile of a context that nothing observes. Collective. */
tsr_status tsr_log_start_profile(tsr_context *ctx);
/* Write what was asked for, and stop. Collective, and allowed if nothing was started. */
void tsr_log_finish(tsr_context *ctx);

#endif
