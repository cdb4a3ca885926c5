/* Layouts: which block of a tensor each rank holds. */
#ifndef TESSERA_LAYOUT_H
#define TESSERA_LAYOUT_H

#include <tessera/context.h>
#include <tessera/dtype.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tsr_layout tsr_layout;

/** For `parts` below: split this axis over as many ranks as suits the shape. */
#define TSR_SPLIT 0
/** For `parts` below: every rank that holds a block holds the whole of this axis. */
#define TSR_WHOLE 1

/** Name a layout: axis `a` is cut into `parts[a]` near-equal pieces, or is TSR_SPLIT or TSR_WHOLE. Ranks take the
 * blocks in row-major order, and ranks that are left over hold replicas, so all TSR_WHOLE replicates a tensor
 * everywhere. NULL for `parts` splits every axis. Release `*out` with tsr_layout_release(). Logically collective. */
tsr_status tsr_layout_create(tsr_context *ctx, int ndim, const int64_t *shape, const int *parts, tsr_order order,
                             tsr_layout **out);

/** The blocks of tsr_layout_create(), dealt to the ranks so that neighbours share a node. With NULL for `parts` it is
 *  the default layout. Ask tsr_layout_block() which block a rank has. Logically collective. */
tsr_status tsr_layout_create_on_nodes(tsr_context *ctx, int ndim, const int64_t *shape, const int *parts,
                                      tsr_order order, tsr_layout **out);

/** Tensors that were made with the layout keep it alive, also those of contexts in other threads. NULL is allowed.
 * Local. */
void tsr_layout_release(tsr_layout *layout);

/** Set `offset` and `extent`, one entry an axis, to the block that `rank` holds. Local. */
tsr_status tsr_layout_block(const tsr_layout *layout, int rank, int64_t *offset, int64_t *extent);

#ifdef __cplusplus
}
#endif
#endif
