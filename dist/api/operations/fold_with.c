/* Folds by the caller's function. Each rank folds a range of the elements, and all combine those results in order. */
#include <stdio.h>
#include <stdlib.h>
#include <tessera/fold.h>

#include "dist/api/transfer.h"
#include "dist/runtime/runtime.h"

typedef struct partial {
    tsr_element value;
    bool exists;
} partial;

typedef struct folding {
    const tsr_tensor *tensor;
    tsr_fold_function *function;
    void *user;
    tsr_element total;
    partial *partials; /* Each rank has one. */
} folding;

static tsr_status fold_piece(void *argument, const tsr_box *piece, const void *elements)
{
    folding *fold = argument;
    tsr_context *ctx = fold->tensor->ctx;
    const size_t size = tsr_dtype_size(fold->tensor->dtype);
    partial *own = &fold->partials[ctx->rank];
    own->exists = elements != NULL;
    if (elements) {
        memcpy(own->value.bytes, elements, size);
        for (int64_t i = 1, count = tsr_box_count(piece); i < count; i++)
            fold->function(own->value.bytes, (const char *)elements + (size_t)i * size, fold->user);
    }
    TSR_TRY(tsr_comm_allgather(ctx, fold->partials, sizeof *own));
    for (const partial *next = fold->partials; next < fold->partials + ctx->machine.ranks; next++)
        if (next->exists) fold->function(fold->total.bytes, next->value.bytes, fold->user);
    return TSR_OK;
}

/* Whether the blocks, rank after rank, are the elements in row-major order. */
static bool lies_in_order(const tsr_layout *layout)
{
    if (!layout || (layout->order != TSR_ROW_MAJOR && layout->shape.ndim > 1)) return false;
    int64_t stride[TSR_MAX_NDIM], next = 0;
    tsr_shape_strides(&layout->shape, TSR_ROW_MAJOR, stride);
    for (int rank = 0; rank < layout->ranks; rank++) {
        tsr_box box;
        if (!tsr_layout_box(layout, rank, &box)) continue;
        int64_t first = 0, last = 0;
        for (int axis = 0; axis < box.ndim; axis++) {
            first += box.lo[axis] * stride[axis];
            last += (box.hi[axis] - 1) * stride[axis];
        }
        if (first != next || last - first + 1 != tsr_box_count(&box)) return false;
        next = last + 1;
    }
    return true;
}

static tsr_status fold_blocks(folding *fold)
{
    tsr_context *ctx = fold->tensor->ctx;
    const tsr_store *store = fold->tensor->store;
    const void *block = NULL;
    TSR_TRY(tsr_agree_in(ctx, tsr_shared_read(store->local, TSR_HOST, &block), "tsr_fold_with"));
    tsr_box box;
    const bool has_elements = tsr_layout_box(store->layout, ctx->rank, &box);
    return fold_piece(fold, &box, has_elements ? block : NULL);
}

static tsr_status prepare(folding *fold, const void *value)
{
    const tsr_context *ctx = fold->tensor->ctx;
    if (!value || !fold->function)
        return tsr_fail(TSR_ERR_ARGUMENT, "tsr_fold_with: the %s is NULL", value ? "function" : "value");
    if (ctx->is_model) return tsr_fail(TSR_ERR_UNSUPPORTED, "tsr_fold_with: a model's tensors hold no data");
    TSR_TRY(tsr_error_name(tsr_tensor_check_stored(fold->tensor), "tsr_fold_with"));
    memcpy(fold->total.bytes, value, tsr_dtype_size(fold->tensor->dtype));
    fold->partials = calloc((size_t)ctx->machine.ranks, sizeof *fold->partials);
    return fold->partials ? TSR_OK : tsr_fail(TSR_ERR_MEMORY, "tsr_fold_with: out of memory");
}

static void describe(const void *subject, FILE *text)
{
    const folding *fold = subject;
    tsr_describe_tensor(fold->tensor, text);
    fputs(", from an initial value with the bytes ", text);
    for (size_t i = 0; i < tsr_dtype_size(fold->tensor->dtype); i++) fprintf(text, "%02x", fold->total.bytes[i]);
}

tsr_status tsr_fold_with(void *value, const tsr_tensor *a, tsr_fold_function *function, void *user)
{
    if (!a) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the operand is NULL", __func__);
    TSR_TRY(tsr_refuse_recording(a->ctx, __func__));
    folding fold = {.tensor = a, .function = function, .user = user};
    tsr_status status = prepare(&fold, value);
    tsr_hash hash = tsr_tensor_key(a);
    tsr_hash_bytes(&hash, &fold.total, sizeof fold.total);
    status = tsr_agree(a->ctx, status, &(tsr_claim){__func__, hash.low, describe, .subject = &fold});
    if (status == TSR_OK && value && fold.partials) {
        const tsr_layout *layout = tsr_tensor_own_layout(a);
        status = layout && !a->store->backing && lies_in_order(layout) ? fold_blocks(&fold)
                                                                       : tsr_slabs_visit(a, fold_piece, &fold);
        if (status == TSR_OK) memcpy(value, fold.total.bytes, tsr_dtype_size(a->dtype));
    }
    free(fold.partials);
    return status;
}
