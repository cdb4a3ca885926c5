/* Contractions as generated kernels, for CUDA and OpenCL alike.
 *
 * A tiled pass permutes tiles of both operands into shared memory and multiplies them there. A direct pass gives each
 * output a thread, and suits products that are small or thin. If there are too few outputs to fill the device, a pass
 * splits each sum and leaves the parts in scratch memory, and direct passes add those up, always in the same order. */
#ifndef TSR_KERNELS_GPU_CONTRACTION_H
#define TSR_KERNELS_GPU_CONTRACTION_H

#include "kernels/gpu/generate.h"
#include "src/device/contraction.h"

enum {
    TSR_MAX_PASSES = 4,
    TSR_SCRATCH_BUFFER = -1,
    TSR_THREAD_TILE = 4, /* A thread of a tiled pass has this many rows and as many columns. */
    /* A small pass reads its geometry from its arguments, so one kernel serves all of a dtype. */
    TSR_SMALL_INDICES = 18,
    TSR_SMALL_PRODUCT = 1 << TSR_SMALL_INDICES
};

/* Indices that are counted through as one number, the first fastest. */
typedef struct tsr_index_group {
    int count;
    int64_t size;
    int64_t padded; /* Unless this is 0, indices 0 and 2 split one index of this extent, and overshoot it. */
    tsr_index at[2 * TSR_MAX_NDIM];
} tsr_index_group;

typedef struct tsr_contraction_pass {
    tsr_dtype dtype;
    struct tsr_place place[TSR_ROLES];
    bool conjugate[2];
    bool only_adds; /* The pass has no operand b, and sums a alone. */
    /* In a direct pass, the batch has all the indices of c. */
    tsr_index_group group[TSR_GROUPS];
    bool is_tiled, is_small;
    int tile[TSR_BATCH];
    int warps[2];        /* A pass on matrix units has this many warps along the rows and the columns. */
    size_t shared_bytes; /* A pass on matrix units asks for this much shared memory at its launch. */
    int64_t splits;      /* Each sum has this many parts. Part s lies s * outputs elements after part 0. */
    bool splits_fastest; /* Neighbouring threads of a direct pass share an output. */
    int threads;
    int64_t groups;
} tsr_contraction_pass;

/* Whether a contraction's first pass would use matrix units. */
bool tsr_contraction_suits_matrix_units(const tsr_tuning *tuning, const tsr_contraction *contraction);

/* Fill `passes`, count them, and say how much scratch memory they use. Only the last writes c, or takes alpha and beta.
 */
int tsr_contraction_passes(const tsr_tuning *tuning, const tsr_contraction *contraction, tsr_contraction_pass *passes,
                           size_t *scratch_bytes);

/* A pass's kernel takes the buffers of a, b and c, and then this, up to `index` unless the pass is small. */
typedef struct tsr_contraction_block {
    tsr_element alpha, beta;
    int64_t offset[TSR_ROLES]; /* The offsets count bytes. */
    int64_t conjugate[2], only_adds, reads_c;
    int64_t splits, splits_fastest, outputs, terms, output_count, index_count, unused;
    tsr_index index[TSR_SMALL_INDICES]; /* The indices of c come first, and then the contracted ones. */
} tsr_contraction_block;

/* Fill all but alpha, beta, the offsets and `reads_c`. Returns the bytes that the kernel takes. */
size_t tsr_contraction_fill_block(const tsr_contraction_pass *pass, tsr_contraction_block *block);
void tsr_contraction_source(tsr_text *text, const tsr_contraction_pass *pass);

#endif
