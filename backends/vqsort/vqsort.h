/* What the optional module tessera_vqsort.so exports as tsr_vqsort: Highway's vectorised quicksort. */
#ifndef TSR_BACKENDS_VQSORT_VQSORT_H
#define TSR_BACKENDS_VQSORT_VQSORT_H

#include <stddef.h>

typedef struct tsr_vector_sort {
    /* Sort unsigned integers of 2, 4 or 8 bytes in place. Any thread may call it. */
    void (*run)(void *words, size_t count, size_t size);
} tsr_vector_sort;

#endif
