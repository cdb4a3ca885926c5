/* Folding tiles in pairs, then pairs of pairs, and so on.
 *
 * A thread keeps a stack with one partial result for each set bit of the number of leaves that it has taken. If the
 * tiles of one output are cut into parts at multiples of a power of two of leaves, folding the parts' results in the
 * same way builds the same tree. So the bits of a fold do not depend on the number of threads. */
#ifndef TSR_NATIVE_FOLD_H
#define TSR_NATIVE_FOLD_H

#include "backends/native/walk.h"

/* Each acts on all the folds of the walk's program. */

/* Run the current tile, after `taken` others, and perhaps more, up to `most`. Stay on the last, and say how many. */
int64_t tsr_fold_take_tiles(tsr_native_walk *walk, int64_t taken, int64_t most);
/* Combine what is on the stack after `taken` tiles, and copy that result to a part's place in the shared scratch. */
void tsr_fold_save_part(const tsr_native_walk *walk, int64_t taken, char *part);
/* Or put it into the outputs. */
void tsr_fold_write_tiles(const tsr_native_walk *walk, int64_t taken, bool overwrite);
/* Combine `count` consecutive parts, and put the result into the outputs of the current tile. */
void tsr_fold_write_parts(const tsr_native_walk *walk, const char *parts, int64_t count, bool overwrite);

#endif
