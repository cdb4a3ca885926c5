#include "dist/api/transfer.h"

#include <tessera/ops.h>

#include "dist/runtime/backing.h"
#include "dist/runtime/describe.h"

enum { SHARE_BYTES = 8 << 20, SHARES_IN_LIMIT = 32 };

int64_t tsr_slab_share(const tsr_tensor *tensor)
{
    const uint64_t limit = tensor->ctx->machine.memory_limit;
    const int64_t bytes = limit ? tsr_min64(SHARE_BYTES, (int64_t)(limit / SHARES_IN_LIMIT)) : SHARE_BYTES;
    return tsr_max64(1, bytes / (int64_t)tsr_dtype_size(tensor->dtype));
}

static void all_on_first(const void *shape, int rank, tsr_box *box)
{
    *box = tsr_box_whole(shape);
    if (rank > 0) box->ndim = -1;
}

static tsr_layout *layout_on_first(int ranks, const tsr_shape *shape, tsr_order order)
{
    return tsr_layout_from_rule(ranks, shape, order, all_on_first, shape);
}

typedef tsr_layout *slab_layout(int ranks, const tsr_shape *shape, tsr_order order);

/* Make a handle to a slab, and a blank tensor for the ranks' pieces of it. Local. */
static tsr_status prepare_slab(const tsr_tensor *tensor, const tsr_box *slab, slab_layout *spread, tsr_tensor **source,
                               tsr_tensor **copy)
{
    tsr_view view = tensor->view;
    tsr_view_crop(&view, slab);
    TSR_TRY(tsr_tensor_with_view(tensor, &view, source));
    tsr_layout *layout = spread(tensor->ctx->machine.ranks, &view.shape, TSR_ROW_MAJOR);
    if (!layout) return TSR_ERR_MEMORY;
    const tsr_status status = tsr_tensor_create_blank(tensor->ctx, tensor->dtype, layout, copy);
    tsr_layout_release(layout);
    return status;
}

static const char walk[] = "a walk over a tensor";

static tsr_status visit_copy(const tsr_tensor *copy, const tsr_box *slab, tsr_piece_visitor *visit, void *argument)
{
    tsr_context *ctx = copy->ctx;
    const void *elements = NULL;
    TSR_TRY(tsr_agree_in(ctx, tsr_shared_read(copy->store->local, TSR_HOST, &elements), walk));
    tsr_box piece;
    const tsr_layout *layout = copy->store->layout; /* replicated if it is 0-d */
    const bool has_elements =
        tsr_layout_box(layout, ctx->rank, &piece) && tsr_layout_replica(layout, ctx->rank).index == 0;
    tsr_box_shift(&piece, slab);
    return tsr_agree_in(ctx, visit(argument, &piece, has_elements ? elements : NULL), walk);
}

static tsr_status visit_slabs(const tsr_tensor *tensor, tsr_slabs slabs, slab_layout *spread, tsr_piece_visitor *visit,
                              void *argument)
{
    tsr_status status = TSR_OK;
    tsr_backings_hold(tensor->ctx);
    for (int64_t index = 0; index < slabs.count && status == TSR_OK; index++) {
        const tsr_box slab = tsr_slabs_get(&slabs, index);
        tsr_tensor *source = NULL, *copy = NULL;
        status = tsr_agree_in(tensor->ctx, prepare_slab(tensor, &slab, spread, &source, &copy), walk);
        if (status == TSR_OK) status = tsr_copy(copy, source);
        if (status == TSR_OK && copy) status = visit_copy(copy, &slab, visit, argument);
        tsr_tensor_release(copy);
        tsr_tensor_release(source);
    }
    return tsr_backings_settle(tensor->ctx, status);
}

tsr_status tsr_slabs_visit(const tsr_tensor *tensor, tsr_piece_visitor *visit, void *argument)
{
    const tsr_box whole = tsr_box_whole(&tensor->view.shape);
    const tsr_slabs slabs = tsr_slabs_cut(&whole, tsr_slab_share(tensor) * tensor->ctx->machine.ranks);
    return visit_slabs(tensor, slabs, tsr_layout_ranges, visit, argument);
}

tsr_status tsr_slabs_visit_on_first(const tsr_tensor *tensor, const int64_t *chunk, tsr_piece_visitor *visit,
                                    void *argument)
{
    const tsr_box whole = tsr_box_whole(&tensor->view.shape);
    const tsr_slabs slabs = tsr_slabs_cut_chunks(&whole, chunk, tsr_slab_share(tensor));
    return visit_slabs(tensor, slabs, layout_on_first, visit, argument);
}
