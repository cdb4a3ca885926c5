/* Library routines: rank-local work that is no fused kernel, and that each backend does in its own way. */
#ifndef TSR_SRC_DEVICE_ROUTINE_H
#define TSR_SRC_DEVICE_ROUTINE_H

#include "src/device/executor.h"

/* The problem of the routine "contraction" is a tsr_contraction of any dtype but float16. It takes two scalars. */
#define TSR_ROUTINE_CONTRACTION "contraction"
enum { TSR_ALPHA, TSR_BETA };

/* The problem of the routine "scan", which gives running folds along the middle axis of a row-major array. Each result
 * is the same on every run, with any number of threads. */
#define TSR_ROUTINE_SCAN "scan"
typedef struct tsr_scan {
    tsr_dtype dtype;              /* It is not float16. */
    int64_t outer, length, inner; /* These are the extents, and none is 0. */
    int from, to;                 /* These buffers of the run's table start with the arrays. They may be the same. */
    tsr_op op;                    /* It is a fold's, fmax, fmin, logaddexp, or a bitwise and, or or xor. */
} tsr_scan;

/* The problem of the routine "chain", which runs some launches on one tile after another. No tile uses what another
 * writes. The scalars are those of each launch in turn. Only the native backend has it. */
#define TSR_ROUTINE_CHAIN "chain"
typedef struct tsr_moving_buffer {
    int buffer;           /* This is its number in the run's table. */
    int64_t step;         /* Each tile lies this many bytes after the one before. */
    size_t private_bytes; /* If this is not 0, the routine provides the memory, and nothing in it outlasts a tile. */
} tsr_moving_buffer;

typedef struct tsr_tile_work {
    int64_t tiles;
    int count;
    const tsr_launch *launches; /* They address the moving buffers, as those lie for the very first tile. */
} tsr_tile_work;

typedef struct tsr_tiled_launches {
    int buffer_count;
    const tsr_moving_buffer *buffers;
    tsr_tile_work whole, rest; /* The rest is a shorter tile at the end, if there is one. */
} tsr_tiled_launches;

/* The problem of the routine "nest", which only devices have. It is a kernel that uses the results of its own folds.
 * A row is the positions of the cell's folded loops, of which there are several, at one position of its kept loops.
 *
 * A line of the kind TSR_CODE_APPLY that `folds_row` combines its one argument over the row, by `op`. A store whose
 * slot does not move along the row takes a value that does not. A line of the kind TSR_CODE_FOLD combines over all the
 * rows, and sets its outputs. Its slot moves along all the folded loops, or along none. */
#define TSR_ROUTINE_NEST "nest"
typedef struct tsr_nest {
    tsr_kernel kernel;
    tsr_cell cell;
    bool folds_row[TSR_MAX_CODE];
} tsr_nest;

/* The problem of the routine "exact sum", which only devices have. Each output has `count` terms, at least 1, which
 * follow those of the output before. Buffer 0 of the run's table starts with the terms, and buffer 1 with the results.
 * Both may lie at any multiple of an element's size. What was prepared serves any problem of the same dtype. */
#define TSR_ROUTINE_EXACT_SUM "exact sum"
typedef struct tsr_exact_sums {
    tsr_dtype dtype; /* It is float32, float64 or complex. */
    int64_t outputs, count;
    /* A result is the sum over this, rounded once. If it is 0, each real part gives its tsr_accumulator instead. */
    int64_t divisor;
} tsr_exact_sums;

/* The problem of the routine "search", which only the host has. Over the folded loops of a cell, it finds the extreme
 * of the searched elements and the least number in the numbering that has it. A NaN is the extreme of both kinds.
 * The numbering is an index whose strides are not negative. The extremes are not stored if their buffer is -1. */
#define TSR_ROUTINE_SEARCH "search"
enum { TSR_SEARCHED, TSR_NUMBERING, TSR_EXTREMES, TSR_POSITIONS, TSR_SEARCH_SLOTS };
typedef struct tsr_search {
    tsr_dtype dtype; /* It is neither float16 nor complex. */
    tsr_op op;       /* It is TSR_OP_MAXIMUM or TSR_OP_MINIMUM. */
    tsr_cell cell;
} tsr_search;

/* A step that runs the routine `name` on a problem and some scalars, which it copies. If the device's backend has no
 * such routine, preparing the step gives TSR_ERR_UNSUPPORTED. */
tsr_step *tsr_step_routine(tsr_arena *arena, const char *name, const void *problem, size_t problem_bytes,
                           int scalar_count, const tsr_scalar *scalars);
/* Run such a step, which has no scalars, on a problem that its own has prepared for, and on a table of the caller's. It
 * does nothing in a run that has failed, and keeps its failure in the run. */
void tsr_step_routine_run(const tsr_step *step, tsr_run *run, const void *problem, const tsr_memory *buffers);

#endif
