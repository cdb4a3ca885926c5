#include "kernels/cpu/block.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/loops.h"
#include "kernels/cpu/prefetch.h"

#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED void copy_row(int64_t size, int64_t width, char *restrict to, int64_t to_step, const char *restrict from,
                          int64_t from_step)
{
    if (to_step == size && from_step == size) {
        memcpy(to, from, (size_t)(width * size));
    } else if (to_step == size && from_step == 0) {
        for (int64_t i = 0; i < width; i++) memcpy(to + i * size, from, (size_t)size);
    } else {
#pragma GCC unroll 4
        for (int64_t i = 0; i < width; i++) memcpy(to + i * to_step, from + i * from_step, (size_t)size);
    }
}

SPECIALISED void copy_rows(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from, int64_t ahead)
{
    const int64_t prefetched = ahead != 0 && from.along == size ? width * size : 0;
    for (int64_t r = 0; r < rows; r++) {
        const char *row = from.data + r * from.across;
        for (int64_t at = 0; at < prefetched; at += TSR_CACHE_LINE) tsr_prefetch(row + at, ahead);
        copy_row(size, width, to.data + r * to.across, to.along, row, from.along);
    }
}

static tsr_block transposed(tsr_block block)
{
    return (tsr_block){block.data, block.across, block.along};
}

static int is_column_major(tsr_block block)
{
    return block.across != 0 && llabs(block.across) < llabs(block.along);
}

static bool transpose(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from, int64_t ahead)
{
    tsr_transposition *in_vectors = tsr_loops_get()->transpose[size];
    if (!in_vectors) return false;
    if (to.along == size && from.across == size)
        return in_vectors(width, rows, to.data, to.across, from.data, from.along, ahead);
    /* NOLINTNEXTLINE(readability-suspicious-call-argument): here the columns are the unbroken side */
    return to.across == size && from.along == size &&
           in_vectors(rows, width, to.data, to.along, from.data, from.across, ahead);
}

void tsr_block_copy(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from, int64_t ahead)
{
    if (rows > 1 && transpose(size, width, rows, to, from, ahead)) return;
    /* Walk the longer side if one is very short. Otherwise follow a transposed side's memory, and so use up each of its
     * cache lines at once: they may lie a power of two apart, where few can stay in the cache together. */
    enum { SHORT = 8 };
    if (width < SHORT || rows < SHORT ? rows > width : is_column_major(to) || is_column_major(from)) {
        const int64_t columns = width;
        width = rows;
        rows = columns;
        to = transposed(to);
        from = transposed(from);
    }
    switch (size) {
    case 1: copy_rows(1, width, rows, to, from, ahead); break;
    case 2: copy_rows(2, width, rows, to, from, ahead); break;
    case 4: copy_rows(4, width, rows, to, from, ahead); break;
    case 8: copy_rows(8, width, rows, to, from, ahead); break;
    default: copy_rows(16, width, rows, to, from, ahead); break;
    }
}

void tsr_block_stream(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from, int64_t ahead)
{
    enum { STAGE_BYTES = 8192, FEW_ROWS = 16 };
    const int64_t row_bytes = width * size;
    const bool is_gathered = from.along != size;
    if (to.along != size || row_bytes < TSR_CACHE_LINE || (is_gathered && row_bytes * FEW_ROWS > STAGE_BYTES)) {
        tsr_block_copy(size, width, rows, to, from, 0);
        return;
    }
    _Alignas(TSR_CACHE_LINE) char stage[STAGE_BYTES];
    const tsr_loops *loops = tsr_loops_get();
    for (int64_t first = 0; first < rows; first += FEW_ROWS) {
        const int64_t count = rows - first < FEW_ROWS ? rows - first : FEW_ROWS;
        tsr_block part = {from.data + first * from.across, from.along, from.across};
        if (is_gathered) {
            tsr_block_copy(size, width, count, (tsr_block){stage, size, row_bytes}, part, 0);
            part = (tsr_block){stage, size, row_bytes};
        }
        for (int64_t r = 0; r < count; r++) {
            char *row = to.data + (first + r) * to.across;
            if (ahead != 0 && ((uintptr_t)row + (uintptr_t)(ahead + row_bytes)) % TSR_CACHE_LINE != 0)
                tsr_prefetch(row, ahead + row_bytes);
            loops->stream(row, part.data + r * part.across, (size_t)row_bytes);
        }
    }
}
