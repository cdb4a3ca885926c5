/* What ranks compare before they run a graph together. */
#ifndef TSR_DIST_RUNTIME_DESCRIBE_H
#define TSR_DIST_RUNTIME_DESCRIBE_H

#include "dist/runtime/runtime.h"

/* The claim of a task whose graph has this key. It borrows the task. */
tsr_claim tsr_task_claim(const tsr_task *task, tsr_hash key);
/* At most TSR_MAX_NDIM numbers, written as a shape is. */
tsr_label tsr_list_text(int count, const int64_t *numbers);
/* Put a view of something of that shape into words, with its layout if it has a store. */
void tsr_print_view(FILE *text, tsr_dtype dtype, const tsr_view *view, const tsr_shape *shape, const tsr_store *store);
/* Print a layout, with where each block starts unless it is the default one. */
void tsr_print_layout(FILE *text, const tsr_layout *layout);
/* Print the numbers of ghost layers before and after a block. */
void tsr_print_layers(FILE *text, int ndim, const int64_t *before, const int64_t *after);
/* Print a level of optimization, unless it is the default. */
void tsr_print_level(FILE *text, tsr_optimization level);

#endif
