/* The generator of device kernels. What it writes is both CUDA and OpenCL C.
 *
 * A kernel runs on a one-dimensional grid. It takes some buffers, then one block of 64-bit words by value: a byte
 * offset into each buffer, then the scalars. */
#ifndef TSR_KERNELS_GPU_GENERATE_H
#define TSR_KERNELS_GPU_GENERATE_H

#include "kernels/gpu/tiling.h"
#include "kernels/scalar/text.h"

enum { TSR_MAX_POINTERS = TSR_MAX_SLOTS + 1, TSR_MAX_WORDS = TSR_MAX_POINTERS + 2 * TSR_MAX_CODE + 1 };

/* The start of a program: tsr_source_prelude(), and the words in which the two languages differ.
 *
 *     TSR_KERNEL(threads)   opens a kernel's definition
 *     TSR_CROWDED(t, n)     does so for t threads, with few enough registers for n groups on a multiprocessor
 *     TSR_TABLE             declares an array of constants, at the top of a kernel
 *     TSR_GLOBAL            qualifies what a pointer into a buffer points to
 *     TSR_SHARED            declares an array that the group shares, at the top of a kernel
 *     TSR_IN_SHARED         qualifies what a pointer into such an array points to
 *     TSR_BARRIER()         waits for the group
 *     TSR_THREAD, TSR_GROUP the thread's number in its group, and the group's, both unsigned
 *     TSR_ATOMIC(Add, add)  an atomic function on an int, by its two names
 *     TSR_SIZE(n), TSR_SIZES  see kernels/gpu/sizes.h
 *
 * If the tuning has a `warp`, tsr_from_thread(value, thread) gives the value that another thread of the warp passes.
 *
 * A kernel calls itself TSR_ENTRY, which whoever assembles the program defines before it. */
void tsr_device_prelude(tsr_text *text, unsigned dtypes);

/* Write the kernel's scalars into `words`, after the offsets of `pointers` buffers. Returns the size of the block. */
int tsr_device_pack_scalars(const tsr_kernel *kernel, const tsr_element *scalars, int pointers, int64_t *words);
/* The most that such a kernel's pointers and block take. */
size_t tsr_device_argument_bytes(const tsr_kernel *kernel, int pointers);

/* A kernel for one cell, with its extents and strides as sizes. It has one buffer for each slot that is its own
 * tsr_slot_leader(), in order, whose offset is that of the slot. For an index, the offset is the slot's own.
 * It runs on kept_tiles * splits groups. Each split's results lie one element after those of the last. */
void tsr_device_tiled(tsr_text *text, const tsr_kernel *kernel, const tsr_cell *cell, const tsr_device_tiling *tiling,
                      bool overwrite);

/* A kernel for any cells, which a table of 64-bit words describes. Buffer 0 is the table, and `buffers` more follow.
 * Word g of the table says where the record of group g's cell starts. A record is these words; then for each slot the
 * number of its buffer, from 0, and its offset; then for each loop its extent and each slot's stride. The kept loops
 * come first, and of each kind the innermost first. Counts of positions are below 2^31. */
enum {
    TSR_RECORD_FIRST_GROUP,
    TSR_RECORD_OUTPUTS, /* The kept loops have this many positions. */
    TSR_RECORD_TERMS,   /* The folded loops have this many positions. */
    TSR_RECORD_LANES,   /* This many threads of a group share an output. It is a power of two. */
    TSR_RECORD_SPLITS,  /* This many sets of lanes share an output, and their results lie side by side. */
    TSR_RECORD_OVERWRITE,
    TSR_RECORD_KEPT_LOOPS,
    TSR_RECORD_LOOPS,
    TSR_RECORD_SLOTS
};
void tsr_device_tabled(tsr_text *text, const tsr_kernel *kernel, int buffers, int threads);

#endif
