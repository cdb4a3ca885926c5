/* The extents and strides in a kernel's text, which are constants unless they are made into arguments.
 *
 * A generator writes each with TSR_SIZE, and ends the struct `given` with the word TSR_SIZES. Texts that differ only in
 * their sizes are a family. One kernel can serve it, with the same bits, if it takes the sizes that differ in `given`.
 */
#ifndef TSR_KERNELS_GPU_SIZES_H
#define TSR_KERNELS_GPU_SIZES_H

#include <inttypes.h>

#include "kernels/scalar/text.h"
#include "src/base/hash.h"

/* The format of an int64_t. In the kernel it may be an int or a tsr_int64, and is no constant expression. */
#define TSR_SIZE "TSR_SIZE(%" PRId64 ")"
#define TSR_ANY_SIZE INT64_MIN

typedef struct tsr_sizes {
    tsr_hash family;
    int count;
    int64_t at[]; /* They are in the order of the text. */
} tsr_sizes;

/* The sizes of a text, to be freed with free(). It is NULL if memory ran out. */
tsr_sizes *tsr_sizes_read(const char *source);
/* Put TSR_ANY_SIZE wherever `other`, of the same family, differs. Returns how many of those `pattern` now has. */
int tsr_sizes_widen(tsr_sizes *pattern, const tsr_sizes *other);
/* Write `source` with an argument for each TSR_ANY_SIZE of `pattern`, and list the values that it has for those. */
void tsr_sizes_generalize(tsr_text *text, const char *source, const tsr_sizes *pattern, int64_t *arguments);

#endif
