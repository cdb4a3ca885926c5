/* What a context needs of the part that plans and runs graphs. */
#ifndef TSR_DIST_RUNTIME_H
#define TSR_DIST_RUNTIME_H

#include "dist/context.h"

/* Local: it sets `ctx->runtime`, once the rest of the context is filled in. */
tsr_status tsr_runtime_create(tsr_context *ctx);
/* Collective, and allowed if there is no runtime. */
void tsr_runtime_release(tsr_context *ctx);

#endif
