#include "dist/api/transfer.h"

#include "dist/runtime/backing.h"
#include "dist/runtime/runtime.h"

enum { SHARE_BYTES = 8 << 20, SHARES_IN_LIMIT = 32 };

int64_t tsr_slab_share(const tsr_tensor *tensor)
{
    const uint64_t limit = tensor->ctx->machine.memory_limit;
    const int64_t bytes = limit ? tsr_min64(SHARE_BYTES, (int64_t)(limit / SHARES_IN_LIMIT)) : SHARE_BYTES;
    return tsr_max64(1, bytes / (int64_t)tsr_dtype_size(tensor->dtype));
}

static void record_copy(void *argument)
{
    const tsr_tensor *const *pair = argument;
    tsr_graph *graph = &pair[0]->ctx->runtime->direct;
    const tsr_ref *target = tsr_tensor_ref(pair[0], graph);
    tsr_graph_map(graph, TSR_OP_CAST, target, tsr_tensor_ref(pair[1], graph), NULL, NULL);
}

tsr_status tsr_transfer_copy(const char *name, tsr_status status, const tsr_tensor *to, const tsr_tensor *from,
                             tsr_context *ctx)
{
    const tsr_tensor *pair[] = {to, from};
    if (status == TSR_OK) status = tsr_arena_try(&ctx->runtime->direct.arena, record_copy, pair);
    return tsr_runtime_run_direct(ctx, name, true, status);
}

/* Make the memory at `*next` this rank's block of `pieces`, and move `*next` past it. */
static tsr_status adopt_piece(const tsr_tensor *pieces, char **next)
{
    tsr_store *store = pieces->store;
    tsr_box box;
    const bool has_elements = tsr_layout_box(store->layout, store->ctx->rank, &box);
    const tsr_adopt_options dense = {.order = TSR_ROW_MAJOR};
    TSR_TRY(tsr_backing_adopt(store->ctx, store->dtype, has_elements ? &box : NULL, *next, &dense, &store->backing));
    store->backing->is_plain = true;
    if (has_elements) *next += (size_t)tsr_box_count(&box) * tsr_dtype_size(store->dtype);
    return TSR_OK;
}

static tsr_status run_round(const tsr_transfer *transfer, int64_t round, char **next)
{
    tsr_box box;
    tsr_tensor slab = *transfer->tensor, *pieces = NULL;
    tsr_layout *layout = transfer->lay_out(transfer->argument, round, &box);
    tsr_status status = tsr_tensor_create_with(slab.ctx, slab.dtype, layout, &pieces);
    tsr_view_crop(&slab.view, &box);
    if (status == TSR_OK && pieces && !transfer->read) status = adopt_piece(pieces, next);
    const bool into = transfer->into_tensor;
    status = tsr_transfer_copy(transfer->name, status, into ? &slab : pieces, into ? pieces : &slab, slab.ctx);
    if (status == TSR_OK && pieces && transfer->read) status = transfer->read(transfer->argument, pieces, &box);
    tsr_tensor_release(pieces);
    return status;
}

tsr_status tsr_transfer_run(const tsr_transfer *transfer)
{
    char *next = transfer->array;
    tsr_status status = TSR_OK;
    tsr_backings_hold(transfer->tensor->ctx);
    for (int64_t round = 0; round < transfer->rounds && status == TSR_OK; round++)
        status = run_round(transfer, round, &next);
    return tsr_backings_settle(transfer->tensor->ctx, status);
}

/* A transfer of a whole tensor, one slab a round. */
typedef struct slab_walk {
    const char *name;
    const tsr_tensor *tensor;
    tsr_slabs slabs;
    tsr_layout *(*spread)(int ranks, const tsr_shape *shape, tsr_order order); /* NULL puts a slab on `root`. */
    tsr_piece_visitor *visit; /* Without one, `argument` is the array that takes the whole tensor. */
    void *argument;
    int root;
} slab_walk;

static tsr_layout *lay_out_slab(const void *argument, int64_t round, tsr_box *slab)
{
    const slab_walk *walk = argument;
    *slab = tsr_slabs_get(&walk->slabs, round);
    const tsr_shape shape = tsr_box_shape(slab);
    const int ranks = walk->tensor->ctx->machine.ranks;
    if (walk->spread) return walk->spread(ranks, &shape, TSR_ROW_MAJOR);
    const tsr_grid on_root = {.box = tsr_box_whole(&shape), .first_rank = walk->root};
    return tsr_layout_from_grids(ranks, &shape, TSR_ROW_MAJOR, 1, &on_root);
}

static tsr_status visit_piece(const void *argument, const tsr_tensor *pieces, const tsr_box *slab)
{
    const slab_walk *walk = argument;
    tsr_context *ctx = pieces->ctx;
    const void *elements = NULL;
    TSR_TRY(tsr_agree_in(ctx, tsr_shared_read(pieces->store->local, TSR_HOST, &elements), walk->name));
    tsr_box piece;
    const tsr_layout *layout = pieces->store->layout;
    const bool has_elements = tsr_layout_box(layout, ctx->rank, &piece);
    const bool is_first_replica = tsr_layout_replica(layout, ctx->rank).index == 0; /* A 0-d slab is replicated. */
    tsr_box_shift(&piece, slab);
    const tsr_status status = walk->visit(walk->argument, &piece, has_elements && is_first_replica ? elements : NULL);
    return tsr_agree_in(ctx, status, walk->name);
}

static tsr_status read_replica(const char *name, const tsr_tensor *tensor, void *values)
{
    tsr_context *ctx = tensor->ctx;
    const size_t bytes = (size_t)tsr_shape_count(&tensor->view.shape) * tsr_dtype_size(tensor->dtype);
    if (ctx->is_model) {
        memset(values, 0, bytes);
        return TSR_OK;
    }
    const void *block = NULL;
    tsr_status status = tsr_shared_read(tensor->store->local, TSR_HOST, &block);
    if (ctx->unsettled || ctx->replicas_may_differ || !ctx->machine.all_host)
        status = tsr_agree_in(ctx, status, "a read of a tensor");
    TSR_TRY(tsr_error_name(status, name));
    const tsr_storage stored = tsr_store_storage(tensor->store, TSR_ON_HOST);
    const tsr_storage viewed = tsr_storage_through(&stored, &tensor->view);
    const tsr_box whole = tsr_box_whole(&tensor->view.shape);
    const tsr_storage array = tsr_storage_dense(&whole, TSR_ROW_MAJOR);
    tsr_strided_copy(&whole, TSR_ROW_MAJOR, tsr_dtype_size(tensor->dtype), values, &array, block, &viewed);
    if (ctx->machine.like_devices && !ctx->replicas_may_differ) return TSR_OK;
    /* Unlike devices or a failed run may have left replicas unequal, and ranks that then branched apart would hang. */
    tsr_comm_count(ctx, 1);
    return tsr_comm_broadcast(ctx, values, bytes, 0);
}

static tsr_status read_slab(const void *argument, const tsr_tensor *replica, const tsr_box *slab)
{
    const slab_walk *walk = argument;
    const tsr_storage array = tsr_storage_dense(&walk->slabs.box, TSR_ROW_MAJOR);
    const size_t offset = (size_t)tsr_storage_first(&array, slab) * tsr_dtype_size(replica->dtype);
    return read_replica(walk->name, replica, (char *)walk->argument + offset);
}

static tsr_status walk_slabs(const slab_walk *walk)
{
    return tsr_transfer_run(&(tsr_transfer){walk->name, walk->tensor, walk->slabs.count, lay_out_slab, walk,
                                            .read = walk->visit ? visit_piece : read_slab});
}

tsr_status tsr_transfer_out(const char *name, const tsr_tensor *tensor, void *values)
{
    const tsr_store *store = tensor->store;
    const tsr_box whole = tsr_box_whole(&tensor->view.shape);
    const int64_t share = tsr_slab_share(tensor);
    /* From a device, a few elements are not worth fetching the whole of a large block for. */
    const bool is_at_hand = store && !store->backing && tsr_layout_is_replicated(store->layout) &&
                            (tensor->ctx->machine.all_host || tsr_shape_count(&store->shape) <= share);
    if (is_at_hand && tsr_box_count(&whole) > 0) return read_replica(name, tensor, values);
    return walk_slabs(
        &(slab_walk){name, tensor, tsr_slabs_cut(&whole, share), tsr_layout_replicated, .argument = values});
}

tsr_status tsr_transfer_on_root(const char *name, const tsr_tensor *tensor, bool into_tensor, int root, void *values)
{
    const tsr_box whole = tsr_box_whole(&tensor->view.shape);
    const slab_walk walk = {name, tensor, tsr_slabs_cut(&whole, tsr_slab_share(tensor)), .root = root};
    return tsr_transfer_run(
        &(tsr_transfer){name, tensor, walk.slabs.count, lay_out_slab, &walk, NULL, values, into_tensor});
}

static const char visiting[] = "a copy to the host";

tsr_status tsr_slabs_visit(const tsr_tensor *tensor, tsr_piece_visitor *visit, void *argument)
{
    const tsr_box whole = tsr_box_whole(&tensor->view.shape);
    const tsr_slabs slabs = tsr_slabs_cut(&whole, tsr_slab_share(tensor) * tensor->ctx->machine.ranks);
    return walk_slabs(&(slab_walk){visiting, tensor, slabs, tsr_layout_ranges, visit, .argument = argument});
}

tsr_status tsr_slabs_visit_on_first(const tsr_tensor *tensor, const int64_t *chunk, tsr_piece_visitor *visit,
                                    void *argument)
{
    const tsr_box whole = tsr_box_whole(&tensor->view.shape);
    const tsr_slabs slabs = tsr_slabs_cut_chunks(&whole, chunk, tsr_slab_share(tensor));
    return walk_slabs(&(slab_walk){visiting, tensor, slabs, NULL, visit, argument, .root = 0});
}

tsr_status tsr_transfer_check_array(const tsr_tensor *tensor, const void *values)
{
    if (values || tsr_shape_count(&tensor->view.shape) == 0) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "the array is NULL");
}

static tsr_status write_block(const tsr_tensor *blank, const void *values)
{
    tsr_context *ctx = blank->ctx;
    const tsr_layout *layout = blank->store->layout;
    tsr_box box;
    TSR_TRY(tsr_transfer_check_array(blank, values));
    if (ctx->is_model || !tsr_layout_box(layout, ctx->rank, &box)) return TSR_OK;
    void *block = NULL;
    TSR_TRY(tsr_shared_write(blank->store->local, tsr_context_host(ctx), &block));
    const tsr_storage stored = tsr_layout_storage(layout, ctx->rank);
    const tsr_box whole = tsr_box_whole(&layout->shape);
    const tsr_storage array = tsr_storage_dense(&whole, layout->order);
    tsr_strided_copy(&box, layout->order, tsr_dtype_size(blank->dtype), block, &stored, values, &array);
    return TSR_OK;
}

tsr_status tsr_transfer_in(tsr_context *ctx, const char *name, tsr_status status, tsr_tensor *blank, const void *values)
{
    if (status != TSR_OK) return tsr_error_name(tsr_agree_in(ctx, status, name), name);
    tsr_claim claim = tsr_tensor_claim(name, blank);
    return tsr_error_name(tsr_agree(ctx, write_block(blank, values), &claim), name);
}
