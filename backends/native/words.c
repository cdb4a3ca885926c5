#include "backends/native/words.h"

#include <pthread.h>
#include <string.h>

#include "backends/vqsort/vqsort.h"
#include "src/device/modules.h"

enum { BYTE_VALUES = 256, MOST_INSERTED = 32, LANES = 16, STRETCHES = 4, SEARCHES_AT_ONCE = 16 };

/* No result depends on the instruction set, so the loader may choose. */
#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

#define INLINE static inline __attribute__((always_inline))

/* It stays NULL without the module, and sorts then give the same results more slowly. */
static const tsr_vector_sort *vector_sort;

#define WORD uint8_t
#define NAMED(name) name##_8
#include "backends/native/word_loops.h"
#define WORD uint16_t
#define NAMED(name) name##_16
#include "backends/native/word_loops.h"
#define WORD uint32_t
#define NAMED(name) name##_32
#include "backends/native/word_loops.h"
#define WORD uint64_t
#define NAMED(name) name##_64
#include "backends/native/word_loops.h"

static void load_vector_sort(void)
{
    const void *table = NULL;
    if (tsr_module_find("vqsort", "tsr_vqsort", &table) == TSR_OK) vector_sort = table;
}

const tsr_word_loops *tsr_word_loops_get(size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const tsr_word_loops *const by_size[] = {[1] = &loops_8, [2] = &loops_16, [4] = &loops_32, [8] = &loops_64};
    pthread_once(&once, load_vector_sort);
    return by_size[size];
}
