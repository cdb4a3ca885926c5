/* Layouts from the blocks that the ranks say they hold. */
#ifndef TSR_DIST_API_EMBEDDING_BLOCKS_H
#define TSR_DIST_API_EMBEDDING_BLOCKS_H

#include "dist/comm/agree.h"
#include "dist/layout/layout.h"

/* The arguments of tsr_tensor_adopt() that describe a block. */
typedef struct tsr_declared_block {
    int ndim;
    const int64_t *shape, *offset, *extent;
    tsr_order order;
    const char *contents; /* Words such as the dtype's name, which must be the same on all ranks. */
} tsr_declared_block;

/* Make the layout of all ranks' blocks, or refuse them, or report `status` if that is a failure. Collective. */
tsr_status tsr_blocks_agree(tsr_context *ctx, tsr_status status, const tsr_declared_block *block, tsr_layout **out);

/* The box of `rank` in a table that has lo, then hi, for each rank. `box->ndim` is filled in. A tsr_box_function. */
void tsr_box_in_table(const void *table, int rank, tsr_box *box);

/* TSR_ERR_UNSUPPORTED for a model, and TSR_ERR_STATE while recording. The outcome is the same on all ranks. Local. */
tsr_status tsr_check_data(const tsr_context *ctx, const char *name);
/* Make that check at the start of a collective call, and agree on a refusal. */
tsr_status tsr_require_data(tsr_context *ctx, const char *name);

#endif
