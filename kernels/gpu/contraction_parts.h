/* What the kinds of pass share. In their text, VALUE is the dtype, and at_a, at_b and at_c count elements. */
#ifndef TSR_KERNELS_GPU_CONTRACTION_PARTS_H
#define TSR_KERNELS_GPU_CONTRACTION_PARTS_H

#include "kernels/gpu/contraction.h"
#include "kernels/gpu/sizes.h"

int64_t tsr_pass_tiles(const tsr_contraction_pass *pass, int group);
/* Whether an operand is nearer to unbroken in memory along its tile's contracted side than along the other. */
bool tsr_pass_reads_along_inner(const tsr_contraction_pass *pass, int tensor);

/* Declare at_a, at_b and at_c for position `number` of a group, and unless the pass is small, `inside`: whether the
 * group has that position. */
void tsr_pass_add_walk(tsr_text *text, const tsr_contraction_pass *pass, int group, const char *number);
/* Declare SPLITS, thread, split, first_row and first_column, and move a, b and c to the group's batch. */
void tsr_pass_add_tile_position(tsr_text *text, const tsr_contraction_pass *pass);
/* Write the code for c[at] = alpha * sum + beta * c[at]. */
void tsr_pass_add_store(tsr_text *text, const char *at, const char *sum);

#endif
