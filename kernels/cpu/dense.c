#include "kernels/cpu/dense.h"

#include <string.h>

#include "kernels/cpu/block.h"
#include "kernels/cpu/loops.h"

/* One loop of a copy, with its strides in bytes. */
typedef struct copy_loop {
    int64_t extent, to, from;
} copy_loop;

/* The loops are innermost first, and the first two make one block. */
static void copy_nest(const copy_loop *loops, int count, int64_t size, char *to, char *from)
{
    if (count <= 2) {
        tsr_block_copy(size, loops[0].extent, loops[1].extent, (tsr_block){to, loops[0].to, loops[1].to},
                       (tsr_block){from, loops[0].from, loops[1].from}, 0);
        return;
    }
    const copy_loop *outer = &loops[count - 1];
    for (int64_t i = 0; i < outer->extent; i++)
        copy_nest(loops, count - 1, size, to + i * outer->to, from + i * outer->from);
}

void tsr_dense_copy(const tsr_shape *shape, const tsr_strided *to, const tsr_strided *from)
{
    const int64_t size = to->size;
    copy_loop loops[TSR_MAX_NDIM];
    int count = 0;
    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        const copy_loop next = {shape->extent[axis], to->stride[axis] * size, from->stride[axis] * size};
        if (next.extent == 1) continue;
        copy_loop *inner = count > 0 ? &loops[count - 1] : NULL;
        if (inner && next.to == inner->to * inner->extent && next.from == inner->from * inner->extent)
            inner->extent *= next.extent;
        else
            loops[count++] = next;
    }
    if (count == 0) {
        memcpy(to->data, from->data, (size_t)size);
        return;
    }
    if (count == 1) loops[1] = (copy_loop){.extent = 1};
    copy_nest(loops, count, size, to->data, from->data);
}

void tsr_dense_map(tsr_op op, tsr_dtype dtype, tsr_dtype result_dtype, int64_t count, char *out, char *const *operands)
{
    const tsr_loops *loops = tsr_loops_get();
    tsr_vector_loop *loop = op == TSR_OP_CAST ? loops->cast[dtype][result_dtype] : loops->apply[dtype][op];
    loop(count, out, operands[0], operands[1], operands[2]);
}

static char *row_at(const tsr_strided *array, int outer_axes, const int64_t *position)
{
    int64_t offset = 0;
    for (int axis = 0; axis < outer_axes; axis++) offset += position[axis] * array->stride[axis];
    return array->data + offset * array->size;
}

void tsr_dense_map_rows(tsr_op op, tsr_dtype dtype, tsr_dtype result_dtype, const tsr_shape *shape,
                        const tsr_strided *out, const tsr_strided *operands, char *const *rows)
{
    const int inner = shape->ndim - 1, arity = tsr_op_arity(op);
    const int64_t width = shape->extent[inner];
    int64_t position[TSR_MAX_NDIM] = {0};
    const char *copied[TSR_MAX_ARITY] = {NULL};
    for (int axis = 0; axis >= 0;) {
        char *row[TSR_MAX_ARITY] = {NULL};
        for (int i = 0; i < arity; i++) {
            const int64_t size = operands[i].size, stride = operands[i].stride[inner];
            char *first = row_at(&operands[i], inner, position);
            row[i] = stride == 1 ? first : rows[i];
            if (stride == 1 || copied[i] == first) continue;
            tsr_block_copy(size, width, 1, (tsr_block){rows[i], size, 0}, (tsr_block){first, stride * size, 0}, 0);
            copied[i] = first;
        }
        tsr_dense_map(op, dtype, result_dtype, width, row_at(out, inner, position), row);
        for (axis = inner - 1; axis >= 0 && ++position[axis] == shape->extent[axis]; axis--) position[axis] = 0;
    }
}

bool tsr_dense_can_fold_row(tsr_dtype dtype, int64_t length)
{
    return length * (int64_t)tsr_dtype_size(dtype) <= TSR_REDUCTION_BYTES;
}

/* The later half of the rows is combined into the earlier, until one is left. */
static const char *fold_across_rows(const tsr_dense_folding *fold, tsr_vector_loop *combine, const char *rows,
                                    char *scratch)
{
    const int64_t row_bytes = fold->results * (int64_t)tsr_dtype_size(fold->dtype);
    for (int64_t count = fold->length; count > 1; count -= count / 2) {
        const int64_t half = count / 2;
        combine(half * fold->results, scratch, rows, rows + (count - half) * row_bytes, NULL);
        if (count % 2 == 1 && rows != scratch)
            memcpy(scratch + half * row_bytes, rows + half * row_bytes, (size_t)row_bytes);
        rows = scratch;
    }
    return rows;
}

void tsr_dense_fold(const tsr_dense_folding *fold, char *out, const char *terms, char *scratch)
{
    const tsr_loops *loops = tsr_loops_get();
    tsr_vector_loop *combine = loops->apply[fold->dtype][fold->op];
    const size_t bytes = (size_t)fold->results * tsr_dtype_size(fold->dtype);
    const char *folded = scratch;
    if (fold->is_along_rows)
        loops->reduce[fold->dtype][fold->op](fold->length, fold->results, scratch, terms);
    else
        folded = fold_across_rows(fold, combine, terms, scratch);
    /* A sum starts from 0, as NumPy's does, so that of negative zeros is not negative. */
    if (fold->op == TSR_OP_ADD)
        combine(fold->results, out, memset(out, 0, bytes), folded, NULL);
    else
        memcpy(out, folded, bytes);
}
