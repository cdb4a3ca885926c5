/* Copies between strided arrays in host memory. */
#ifndef TSR_DIST_LAYOUT_STRIDED_H
#define TSR_DIST_LAYOUT_STRIDED_H

#include "dist/layout/layout.h"

/* Copy the elements of `box`, each of `size` bytes, with the last axis of `order` innermost. */
void tsr_strided_copy(const tsr_box *box, tsr_order order, size_t size, void *to, const tsr_storage *to_storage,
                      const void *from, const tsr_storage *from_storage);

#endif
