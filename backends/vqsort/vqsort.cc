/* Highway has only a C++ interface, so this is the one file in that language. */
#include <hwy/contrib/sort/vqsort.h>

extern "C" {
#include "backends/vqsort/vqsort.h"

static void run(void *words, size_t count, size_t size)
{
    const hwy::Sorter sorter;
    if (size == sizeof(uint16_t)) sorter(static_cast<uint16_t *>(words), count, hwy::SortAscending());
    if (size == sizeof(uint32_t)) sorter(static_cast<uint32_t *>(words), count, hwy::SortAscending());
    if (size == sizeof(uint64_t)) sorter(static_cast<uint64_t *>(words), count, hwy::SortAscending());
}

extern const tsr_vector_sort tsr_vqsort = {run};
}
