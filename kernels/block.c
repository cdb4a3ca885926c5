#include "kernels/block.h"

#include <stdlib.h>
#include <string.h>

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

SPECIALISED void copy_rows(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from)
{
    for (int64_t r = 0; r < rows; r++)
        copy_row(size, width, to.data + r * to.across, to.along, from.data + r * from.across, from.along);
}

static tsr_block transposed(tsr_block block)
{
    return (tsr_block){block.data, block.across, block.along};
}

static int is_column_major(tsr_block block)
{
    return block.across != 0 && llabs(block.across) < llabs(block.along);
}

void tsr_block_copy(int64_t size, int64_t width, int64_t rows, tsr_block to, tsr_block from)
{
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
    case 1: copy_rows(1, width, rows, to, from); break;
    case 2: copy_rows(2, width, rows, to, from); break;
    case 4: copy_rows(4, width, rows, to, from); break;
    case 8: copy_rows(8, width, rows, to, from); break;
    default: copy_rows(16, width, rows, to, from); break;
    }
}
