/* Text that grows, for generated source. */
#ifndef TSR_KERNELS_SCALAR_TEXT_H
#define TSR_KERNELS_SCALAR_TEXT_H

#include <stdbool.h>

#include "src/base/error.h"

/* All zeros is empty. Once memory has run out, adding does nothing, so a writer checks only at the end. */
typedef struct tsr_text {
    char *data; /* It ends with a 0 byte. */
    size_t length, capacity;
    bool failed;
} tsr_text;

void tsr_text_add(tsr_text *text, const char *format, ...) TSR_PRINTF(2);
/* Returns TSR_ERR_MEMORY if memory ran out while the text was written. */
tsr_status tsr_text_status(const tsr_text *text);
/* Free the text, and leave it empty. */
void tsr_text_free(tsr_text *text);

#endif
