/* The kernels for sorts. They treat elements as unsigned integers, and get the rule for their keys as they run, so that
 * one kernel serves all the dtypes of a size. Each takes the buffers below, any of which may be NULL, and one block. */
#ifndef TSR_KERNELS_GPU_SORT_H
#define TSR_KERNELS_GPU_SORT_H

#include "kernels/gpu/generate.h"
#include "kernels/scalar/keys.h"

enum {
    TSR_SORT_FROM,
    TSR_SORT_TO,
    TSR_SORT_OLD_PLACES, /* Between the passes of a radix sort, an element's first place in its row is a uint32. */
    TSR_SORT_NEW_PLACES,
    TSR_SORT_POSITIONS,
    TSR_SORT_CARRIED,
    TSR_SORT_COUNTS, /* They are uint32, for [row, digit, tile]. */
    TSR_SORT_BUFFERS
};

typedef struct tsr_sort_block {
    int64_t offset[TSR_SORT_BUFFERS]; /* These count bytes, and are -1 for a buffer that is not used. */
    tsr_key_rule rule;
    int64_t rows, length, first;
    int64_t tiles, shift; /* A row of a radix sort has this many tiles, and the digit starts at this bit. */
    int64_t sought, counts_equal;
} tsr_sort_block;

typedef enum tsr_sort_kernel {
    /* A group sorts whole rows, each padded to 2^shift elements, that fill tsr_sort_network_tile(). */
    TSR_SORT_NETWORK,
    /* A group counts the digits in one tsr_sort_radix_tile() of a row. A digit has as many values as it has threads. */
    TSR_SORT_COUNT,
    /* Given the running sums of each row's counts, a group moves the elements of its tile to their places. */
    TSR_SORT_MOVE,
    /* A thread counts the elements of FROM that come before one of the `sought` in CARRIED, and adds `first` for a
     * position. The second form is given keys. */
    TSR_SORT_BISECT,
    TSR_SORT_BISECT_KEYS,
    /* FROM has `sought` elements in two sorted runs, of which the first has `length`. A thread moves one element to its
     * place in TO, or if there are POSITIONS, the one beside it in CARRIED to its place there. */
    TSR_SORT_MERGE
} tsr_sort_kernel;

typedef struct tsr_sort_form {
    int size, threads;
    bool has_positions;
} tsr_sort_form;

int tsr_sort_network_tile(const tsr_sort_form *form);
int tsr_sort_radix_tile(const tsr_sort_form *form);
void tsr_sort_source(tsr_text *text, tsr_sort_kernel kernel, const tsr_sort_form *form);

#endif
