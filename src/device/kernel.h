/* A fused kernel as a backend sees it: straight-line code, and the rank-local loops that it runs over. */
#ifndef TSR_SRC_DEVICE_KERNEL_H
#define TSR_SRC_DEVICE_KERNEL_H

#include "src/base/op.h"

/* Fusion keeps within these. */
enum {
    TSR_MAX_CODE = 256,
    TSR_MAX_SLOTS = 56, /* OpenCL promises a kernel only 1,024 bytes of arguments, and a slot may take 16. */
    TSR_MAX_SCALARS = 64,
    TSR_MAX_FOLDS = 8,
    TSR_MAX_LOOPS = 2 * TSR_MAX_NDIM
};

typedef enum tsr_code_kind {
    TSR_CODE_LOAD,   /* Read the element that `slot` addresses. */
    TSR_CODE_INDEX,  /* Give the address in `slot` itself, offset + sum of index * stride, as an int64. */
    TSR_CODE_SCALAR, /* Give the launch's run-time scalar number `slot`. */
    TSR_CODE_APPLY,  /* Apply `op` to the arguments, and round to `dtype`. */
    TSR_CODE_STORE,  /* Write argument 0 to the element that `slot` addresses. */
    TSR_CODE_FOLD    /* Combine argument 0, by `op`, into the element that `slot` addresses. */
} tsr_code_kind;

/* Each line defines one value, and its arguments are the numbers of earlier lines. Stores and folds come last, and
 * each slot belongs to one line. Unused members are 0, so equal code is equal bytes. */
typedef struct tsr_code {
    uint8_t kind;  /* It holds a tsr_code_kind. */
    uint8_t op;    /* It holds a tsr_op. */
    uint8_t dtype; /* The line's value, or what it stores or folds, has this dtype. */
    uint8_t slot;
    uint8_t argument[4];
} tsr_code;

typedef struct tsr_kernel {
    int code_count, slot_count, scalar_count;
    const tsr_code *code;
} tsr_kernel;

/* A scalar that a step passes to its device. */
typedef struct tsr_scalar {
    int argument; /* It indexes the graph's scalars, or is -1 for `constant`. */
    tsr_element constant;
} tsr_scalar;

/* Where a slot points at each position of a cell. Offset and strides count elements of the slot's dtype, and strides
 * may be negative or 0. */
typedef struct tsr_access {
    int buffer; /* It indexes the run's table of memory, or is -1 for a TSR_CODE_INDEX, which has none. */
    int64_t offset;
    int64_t *stride; /* Each loop has one. */
} tsr_access;

/* A box of positions in which every slot is one affine function. A rank's block is cut into cells where an operand
 * passes from its own block to a halo, or wraps round.
 *
 * The planner has simplified the loops: there is at least one, none has extent 0, none has extent 1 unless it is the
 * only one, and neighbours that every slot walks evenly are joined. They are ordered outermost first by the strides of
 * the first store, or else of the largest load. A backend may run them in any order. */
typedef struct tsr_cell {
    int loop_count;
    int64_t *extent;
    uint32_t folded;    /* Bit i says that loop i is folded. Fold slots have stride 0 on just those loops. */
    tsr_access *access; /* Each slot has one. */
} tsr_cell;

/* One kernel over some cells.
 *
 * Aliasing: buffers with different numbers do not overlap. A stored element is stored once, and is loaded by no other
 * position; its own position may load it, through another slot, and must get the old value.
 *
 * Folds: cells may share outputs, so they combine into them one after another. The same launch on the same device gives
 * the same bits each time. Float sums are at least as accurate as pairwise summation, along any axis. */
typedef struct tsr_launch {
    tsr_kernel kernel;
    int cell_count; /* It is at least 1. */
    tsr_cell *cells;
    bool folds_overwrite;     /* There is one cell, and its folds set their outputs without reading them. */
    double earlier_positions; /* Another launch did this many of the same work, which guides the choice of code. */
    double expected_runs;     /* If it is a step of a loop or a tile, this guides the choice too. Otherwise it is 0. */
    bool is_padded; /* Its rows start on cache lines, but for the offsets, and a line on either side may be read. */
} tsr_launch;

/* The product of the extents of `loops`, a set of bits, or INT64_MAX if it is greater. */
static inline int64_t tsr_cell_positions(const tsr_cell *cell, uint32_t loops)
{
    int64_t count = 1;
    for (int loop = 0; loop < cell->loop_count; loop++)
        if ((loops >> loop & 1) && __builtin_mul_overflow(count, cell->extent[loop], &count)) return INT64_MAX;
    return count;
}

/* The positions of some cells together. */
static inline double tsr_cells_positions(int count, const tsr_cell *cells)
{
    double total = 0;
    for (int i = 0; i < count; i++) total += (double)tsr_cell_positions(&cells[i], UINT32_MAX);
    return total;
}

#endif
