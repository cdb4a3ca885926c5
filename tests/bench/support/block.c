#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bench.h"

void *bench_allocate(size_t bytes)
{
    const size_t page = 2 << 20, size = (bytes / page + 1) * page;
    void *data = aligned_alloc(page, size);
    if (!data) bench_fail("out of memory");
    madvise(data, size, MADV_HUGEPAGE);
    return memset(data, 0, size);
}

int64_t bench_count(const bench_block *block)
{
    int64_t count = 1;
    for (int axis = 0; axis < block->array->ndim; axis++) count *= block->extent[axis];
    return count;
}

bench_block bench_slab(const bench_array *array, int rank, int ranks)
{
    bench_block block = {.array = array};
    memcpy(block.extent, array->shape, sizeof block.extent);
    block.offset[0] = array->shape[0] * rank / ranks;
    block.extent[0] = array->shape[0] * (rank + 1) / ranks - block.offset[0];
    block.data = bench_allocate((size_t)bench_count(&block) * tsr_dtype_size(array->dtype));
    return block;
}

/* A complex element counts as two numbers, in patterns and in checksums. */
static int64_t parts_of(const bench_block *block)
{
    return block->array->dtype == TSR_COMPLEX128 ? 2 : 1;
}

static int64_t row_length(const bench_block *block)
{
    return parts_of(block) * (block->array->ndim ? block->extent[block->array->ndim - 1] : 1);
}

/* The row-major position in the whole array of the block's number `local`, which starts an element. */
static int64_t position(const bench_block *block, int64_t local)
{
    int64_t global = 0, stride = parts_of(block);
    local /= parts_of(block);
    for (int axis = block->array->ndim - 1; axis >= 0; axis--) {
        global += (block->offset[axis] + local % block->extent[axis]) * stride;
        local /= block->extent[axis];
        stride *= block->array->shape[axis];
    }
    return global;
}

void bench_fill(const bench_block *block, int pattern)
{
    const int64_t count = parts_of(block) * bench_count(block), length = row_length(block);
    for (int64_t row = 0; row < count; row += length) {
        int phase = (int)((389 * position(block, row) + 131 * pattern) % 1009);
        for (int64_t i = row; i < row + length; i++) {
            const double value = (phase - 504) / 1024.0;
            if (block->array->dtype == TSR_FLOAT32)
                ((float *)block->data)[i] = (float)value;
            else
                ((double *)block->data)[i] = value;
            phase += phase < 1009 - 389 ? 389 : 389 - 1009;
        }
    }
}

void bench_add_checksum(const bench_block *block, bench_checksum *part)
{
    const int64_t count = parts_of(block) * bench_count(block), length = row_length(block);
    const bool is_single = block->array->dtype == TSR_FLOAT32;
    long double sum = 0, absolute = 0;
    for (int64_t row = 0; row < count; row += length) {
        int weight = (int)(position(block, row) % 251) + 1;
        for (int64_t i = row; i < row + length; i++) {
            const double term = weight * (is_single ? ((float *)block->data)[i] : ((double *)block->data)[i]);
            sum += term;
            absolute += fabs(term);
            weight = weight == 251 ? 1 : weight + 1;
        }
    }
    part->sum += (double)sum;
    part->absolute += (double)absolute;
}
