/* The pieces that generated kernels share. In their text `thread` is TSR_THREAD and `given` the block of words. */
#ifndef TSR_KERNELS_GPU_PARTS_H
#define TSR_KERNELS_GPU_PARTS_H

#include "kernels/gpu/generate.h"
#include "kernels/gpu/sizes.h"
#include "kernels/scalar/source.h"

/* Loop over the lines of one kind. */
#define TSR_EACH_LINE(line, kernel, wanted)                                                                            \
    for (const tsr_code *line = (kernel)->code; line < (kernel)->code + (kernel)->code_count; line++)                  \
        if (line->kind == (wanted))

/* Everything up to the first statement. The buffers are b0, b1... */
void tsr_part_heading(tsr_text *text, const tsr_kernel *kernel, int pointers, int threads);
/* The same, with other words in the place of TSR_KERNEL(threads). */
void tsr_part_heading_as(tsr_text *text, const tsr_kernel *kernel, int pointers, const char *opening);
/* The heading, and for each fold slot N its running result totalN. */
void tsr_part_open(tsr_text *text, const tsr_kernel *kernel, int pointers, int threads);
/* Declare a cell's sizes: extentL, of the type `counter`, for each loop L; distanceN, from its tsr_slot_leader(), for
 * each slot N; and the strides of the leaders. */
void tsr_part_geometry(tsr_text *text, const tsr_kernel *kernel, const tsr_cell *cell, const char *counter);
/* Write ` + nameL * stride` for each loop of a set. */
void tsr_part_steps(tsr_text *text, const tsr_cell *cell, int leader, const char *name, uint32_t loops);
/* The expression for a scalar. */
void tsr_part_scalar(tsr_text *text, const tsr_kernel *kernel, const tsr_code *line);
/* Fold the expression `term` into the line's running result. */
void tsr_part_accumulate(tsr_text *text, const tsr_code *line, const char *term);
/* The same with the variables totalSUFFIX and lostSUFFIX, which both start as the fold's identity. */
void tsr_part_accumulate_into(tsr_text *text, const tsr_code *line, const char *suffix, const char *term);
/* Compute, store and fold the values of one point. `address` writes the destination of a store too. */
void tsr_part_point(tsr_text *text, const tsr_kernel *kernel, tsr_source_input *address, const void *context);
/* Combine the results of the threads whose numbers differ only in the bits of the expression `lanes`. The first of
 * them, if `inside`, writes *outN for each fold slot N. */
void tsr_part_finish_folds(tsr_text *text, const tsr_kernel *kernel, const char *lanes, const char *overwrite);

#endif
