#include "dist/files/elements.h"

/* Each run is locked for its write, which on NFS costs two round trips. So short runs are first exchanged for long
 * ones, unless they are few. */
enum { LONG_RUN_BYTES = 1 << 20, FEW_RUNS = 16 };

/* Where a tensor's elements go: through the library of `format` if there is one, or else to `writer`. */
typedef struct destination {
    tsr_dtype dtype; /* The tensor has this dtype, which may not be the file's. */
    const tsr_header *header;
    const tsr_raw_writer *writer;
    const tsr_file_format *format;
    tsr_sink *sink;
} destination;

static bool needs_encoding(const destination *to)
{
    const tsr_header *header = to->header;
    return header->dtype != to->dtype || header->swapped || !tsr_encoding_is_plain(&header->encoding);
}

static tsr_status write_stored(const destination *to, const tsr_box *piece, const void *elements)
{
    if (!to->format) return tsr_raw_write_box(to->writer, to->header, piece, elements);
    return tsr_file_format_leave(to->format, tsr_file_format_enter(to->format)->write(to->sink, piece, elements));
}

static tsr_status write_piece(const destination *to, const tsr_box *piece, const void *values)
{
    if (!needs_encoding(to)) return write_stored(to, piece, values);
    const tsr_header *header = to->header;
    const int64_t count = tsr_box_count(piece);
    TSR_FREED void *elements = tsr_allocate((size_t)count * tsr_dtype_size(header->dtype), "a buffer");
    if (!elements) return TSR_ERR_MEMORY;
    TSR_TRY(tsr_encode(&header->encoding, to->dtype, header->dtype, count, values, elements));
    if (header->swapped) tsr_swap_bytes(header->dtype, count, elements);
    return write_stored(to, piece, elements);
}

/* Write this rank's block of a stored, row-major tensor. One replica does it. A block goes in slabs if it is encoded on
 * the way, or if the host has no copy of it. */
static tsr_status write_block(const destination *to, const tsr_tensor *tensor)
{
    const tsr_store *store = tensor->store;
    const tsr_context *ctx = tensor->ctx;
    tsr_box box;
    if (!tsr_layout_box(store->layout, ctx->rank, &box) || tsr_layout_replica(store->layout, ctx->rank).index > 0)
        return TSR_OK;
    const bool is_on_host = tsr_shared_is_current(store->local, TSR_HOST);
    const void *block;
    TSR_TRY(tsr_shared_read(store->local, is_on_host ? TSR_HOST : ctx->device, &block));
    if (is_on_host && !needs_encoding(to)) return write_stored(to, &box, block);

    const int64_t most = tsr_min64(tsr_slab_share(tensor), tsr_box_count(&box));
    TSR_FREED void *buffer = is_on_host ? NULL : tsr_allocate((size_t)most * tsr_dtype_size(tensor->dtype), "a buffer");
    if (!is_on_host && !buffer) return TSR_ERR_MEMORY;
    const tsr_slabs slabs = tsr_slabs_cut(&box, most);
    tsr_memory from = {(void *)block, 0};
    for (int64_t index = 0; index < slabs.count; index++) {
        const tsr_box slab = tsr_slabs_get(&slabs, index);
        const size_t bytes = (size_t)tsr_box_count(&slab) * tsr_dtype_size(tensor->dtype);
        if (!is_on_host) TSR_TRY(tsr_device_get(ctx->device, buffer, from, bytes));
        TSR_TRY(write_piece(to, &slab, is_on_host ? (const char *)block + from.offset : buffer));
        from.offset += bytes;
    }
    return TSR_OK;
}

static bool suits_the_file(const tsr_tensor *tensor)
{
    const tsr_layout *layout = tsr_tensor_own_layout(tensor);
    if (!layout || tensor->store->backing || layout->order != TSR_ROW_MAJOR) return false;
    const int64_t long_run = LONG_RUN_BYTES / (int64_t)tsr_dtype_size(tensor->dtype);
    /* The worst block has the shortest runs and, on the axes before those that a run spans, the most of them. */
    const tsr_box least = tsr_box_whole(&layout->least);
    const int64_t length = tsr_raw_run_length(&layout->shape, &least);
    int axis = layout->shape.ndim - 1;
    while (axis > 0 && layout->least.extent[axis] == layout->shape.extent[axis]) axis--;
    int64_t runs = 1;
    while (--axis >= 0) runs *= layout->largest.extent[axis];
    return length >= long_run || runs <= FEW_RUNS;
}

/* The tensor with the axes of the stored array. */
static tsr_tensor as_stored(const tsr_tensor *tensor, const tsr_header *header)
{
    tsr_tensor stored = *tensor;
    const tsr_shape shape = tsr_header_stored_shape(header);
    const int ndim = tensor->view.shape.ndim;
    int to[TSR_MAX_NDIM];
    for (int axis = 0; axis < ndim; axis++)
        to[axis] = header->order == TSR_COLUMN_MAJOR ? ndim - 1 - axis : shape.ndim - ndim + axis;
    tsr_view_rearrange(&stored.view, &shape, to);
    return stored;
}

static tsr_status visit_piece(void *to, const tsr_box *piece, const void *values)
{
    return values ? write_piece(to, piece, values) : TSR_OK;
}

tsr_status tsr_elements_write(const tsr_tensor *tensor, const tsr_header *header, const tsr_raw_writer *writer)
{
    destination to = {tensor->dtype, header, .writer = writer};
    const tsr_tensor stored = as_stored(tensor, header);
    return suits_the_file(&stored) ? write_block(&to, &stored) : tsr_slabs_visit(&stored, visit_piece, &to);
}

tsr_status tsr_elements_stream(const tsr_tensor *tensor, const tsr_file_format *format, tsr_sink *sink)
{
    destination to = {tensor->dtype, &sink->header, .format = format, .sink = sink};
    const tsr_tensor stored = as_stored(tensor, &sink->header);
    return tsr_slabs_visit_on_first(&stored, sink->chunk, visit_piece, &to);
}
