/* Giving a context's rank its device and its CPUs. */
#ifndef TSR_DIST_TOPOLOGY_BINDING_H
#define TSR_DIST_TOPOLOGY_BINDING_H

#include "dist/comm/agree.h"
#include "dist/topology/choice.h"

typedef struct tsr_binding {
    tsr_topology *topology;
    tsr_assignment choice;
    int core_count;
    cpu_set_t *cores; /* The chosen CPUs, core by core. */
} tsr_binding;

/* Choose with the other ranks of the node, and set `ctx->binding`, `ctx->threads` and `ctx->device`.
 * Collective, with one status on all ranks. After a failure, the context's release frees what was made. */
tsr_status tsr_binding_create(tsr_context *ctx, const tsr_context_options *options);
void tsr_binding_release(tsr_binding *binding);

#endif
