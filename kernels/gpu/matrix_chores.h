/* The CUDA kernel that does the chores around calls of cuSOLVER, on a batch of dense matrices. */
#ifndef TSR_KERNELS_GPU_MATRIX_CHORES_H
#define TSR_KERNELS_GPU_MATRIX_CHORES_H

#include "kernels/gpu/generate.h"

enum { TSR_CHORE_THREADS = 256, TSR_CHORE_TILE = 32 };

/* The first chore has a group for each tile, the last two a group for each matrix, and the others a thread for each of
 * `columns` in each matrix. */
typedef enum tsr_chore_kind {
    TSR_CHORE_TRANSPOSE,  /* Set to[j][i] to from[i][j], for `rows` of i and `columns` of j. */
    TSR_CHORE_ADDRESSES,  /* Set `to` to the address of each matrix of `from`. */
    TSR_CHORE_IDENTITY,   /* Set `to` to square identities. */
    TSR_CHORE_CLEAR,      /* Set to[j][i] to 0 where i < j, in squares. */
    TSR_CHORE_PIVOTS,     /* Set `to` to the diagonals of `from`, negated where `extra` says that LU exchanged rows. */
    TSR_CHORE_FIND_ZERO,  /* Set the faults in `to` for the first 0 on the diagonals of `from`. */
    TSR_CHORE_FIND_NAN,   /* Lower the faults in `to` to the first NaN on the diagonals of `from`. */
    TSR_CHORE_FIND_DRIFT, /* Set the int32 `to` if an entry of `from` is over 1 / (2 rows) from the identity's. */
    /* Set `to` to `width` columns of Q, and `extra` to R. It destroys `from`, which has at most a row for each thread.
     * All three are row-major. */
    TSR_CHORE_QR,
    TSR_CHORE_SORT /* Sort the `rows` real values in `extra`, and with them the rows of `width` in `to`. */
} tsr_chore_kind;

/* A transpose may conjugate, and may set all but one triangle of the row-major `to` to 0. Pivots are int32 or int64. */
enum { TSR_CHORE_CONJUGATES = 1, TSR_CHORE_KEEPS_UPPER = 2, TSR_CHORE_KEEPS_LOWER = 4, TSR_CHORE_WIDE_PIVOTS = 8 };

/* The kernel's block of words. It takes no other buffers. Steps count elements. */
typedef struct tsr_chore {
    int64_t kind, flags;
    void *to;
    const void *from, *extra;
    int64_t batch, rows, columns, width;
    int64_t to_row_step, to_matrix_step, from_row_step, from_matrix_step;
    int64_t padding;
} tsr_chore;

void tsr_chore_source(tsr_text *text, tsr_dtype dtype);
int64_t tsr_chore_groups(const tsr_chore *chore);

#endif
