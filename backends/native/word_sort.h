/* Sorting words on some of a device's threads. */
#ifndef TSR_NATIVE_WORD_SORT_H
#define TSR_NATIVE_WORD_SORT_H

#include "backends/native/state.h"
#include "backends/native/words.h"

enum { TSR_MOST_SORTERS = 64 };

/* The threads that work on one row. */
typedef struct tsr_sorters {
    const tsr_native_state *native;
    int count; /* It is at most TSR_MOST_SORTERS. */
} tsr_sorters;

/* Cut `count` things into an even range for each sorter, and call `work` on each. */
typedef void tsr_range_work(void *argument, int part, int64_t from, int64_t to);
void tsr_sorters_share(const tsr_sorters *sorters, int64_t count, tsr_range_work *work, void *argument);

/* Sort rows that lie one after another. There is one row, or they are short. Both arrays are overwritten, and the
 * result says which of them has the sorted words. */
void *tsr_words_sort(const tsr_sorters *sorters, const tsr_word_loops *loops, int64_t rows, int64_t length, void *words,
                     void *spare);

#endif
