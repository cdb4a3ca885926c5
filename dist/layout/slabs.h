/* Cutting a box into slabs, each of which is one unbroken range of its elements in row-major order. */
#ifndef TSR_DIST_LAYOUT_SLABS_H
#define TSR_DIST_LAYOUT_SLABS_H

#include "src/base/view.h"

typedef struct tsr_slabs {
    tsr_box box;
    int64_t count;
    int64_t thickness[TSR_MAX_NDIM], across[TSR_MAX_NDIM];
} tsr_slabs;

/* Cut a box into slabs of at most `most` elements. */
tsr_slabs tsr_slabs_cut(const tsr_box *box, int64_t most);
/* Cut a box into slabs of one or more whole chunks, counted from the box's corner. A chunk's extent of 0 counts as 1.
 */
tsr_slabs tsr_slabs_cut_chunks(const tsr_box *box, const int64_t *chunk, int64_t most);
tsr_box tsr_slabs_get(const tsr_slabs *slabs, int64_t index);

#endif
