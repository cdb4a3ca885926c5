/* The public calls that make a layout for the ranks of a context. */
#include "dist/layout/layout.h"

#include "dist/comm/context.h"

static tsr_status create(const char *call, const tsr_machine *machine, int ndim, const int64_t *shape, const int *parts,
                         tsr_order order, tsr_layout **out)
{
    if (!machine || !out) return tsr_fail(TSR_ERR_ARGUMENT, "%s: ctx or out is NULL", call);
    tsr_shape checked;
    tsr_status status = tsr_shape_read(ndim, shape, &checked);
    if (status == TSR_OK) status = tsr_order_check(order);
    if (status == TSR_OK) status = tsr_layout_check_parts(machine->ranks, ndim, parts);
    TSR_TRY(tsr_error_name(status, call));
    tsr_layout *layout = tsr_layout_on_nodes(machine, &checked, parts, order);
    if (!layout) return TSR_ERR_MEMORY;
    *out = layout;
    return TSR_OK;
}

/* On one node, the ranks take the blocks in row-major order. */
tsr_status tsr_layout_create(tsr_context *ctx, int ndim, const int64_t *shape, const int *parts, tsr_order order,
                             tsr_layout **out)
{
    const tsr_machine *one_node = ctx ? &(tsr_machine){.ranks = ctx->machine.ranks} : NULL;
    return create(__func__, one_node, ndim, shape, parts, order, out);
}

tsr_status tsr_layout_create_on_nodes(tsr_context *ctx, int ndim, const int64_t *shape, const int *parts,
                                      tsr_order order, tsr_layout **out)
{
    return create(__func__, ctx ? &ctx->machine : NULL, ndim, shape, parts, order, out);
}
