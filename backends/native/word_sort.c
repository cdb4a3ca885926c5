/* A row that is made of a few sorted runs is only merged. Otherwise each thread first sorts a run of its own. */
#include "backends/native/word_sort.h"

#include <string.h>

enum { MOST_RUNS = TSR_MOST_SORTERS, SHORTEST_MEAN_RUN = 256, FEWEST_ROWS_TOGETHER = 4 };

struct sharing {
    int parts;
    int64_t count;
    tsr_range_work *work;
    void *argument;
};

static void do_parts(void *argument, int thread, int threads)
{
    const struct sharing *job = argument;
    for (int part = thread; part < job->parts; part += threads)
        job->work(job->argument, part, tsr_native_share(job->count, part, job->parts),
                  tsr_native_share(job->count, part + 1, job->parts));
}

void tsr_sorters_share(const tsr_sorters *sorters, int64_t count, tsr_range_work *work, void *argument)
{
    if (sorters->count == 1)
        work(argument, 0, 0, count);
    else
        tsr_native_parallel(sorters->native, sorters->count, do_parts,
                            &(struct sharing){sorters->count, count, work, argument});
}

struct runs {
    const tsr_word_loops *loops;
    char *words, *spare;
    int count;
    int64_t starts[MOST_RUNS + 1];
};

static void sort_run(void *argument, int part, int64_t from, int64_t to)
{
    struct runs *runs = argument;
    runs->loops->sort(runs->words + from * runs->loops->size, to - from);
    runs->starts[part + 1] = to;
}

/* Write places `from` to `to` of the spare array, in which each pair of runs becomes one. */
static void merge_pairs(void *argument, int part, int64_t from, int64_t to)
{
    (void)part;
    const struct runs *runs = argument;
    const int64_t size = runs->loops->size;
    for (int run = 0; run < runs->count; run += 2) {
        const int64_t start = runs->starts[run], middle = runs->starts[run + 1];
        const int64_t end = runs->starts[tsr_min64(run + 2, runs->count)];
        const int64_t low = tsr_max64(from, start), high = tsr_min64(to, end);
        if (low >= high) continue;
        const tsr_run_pair pair = {.elements = runs->words + start * size, middle - start, .count = end - start};
        runs->loops->merge(&pair, low - start, high - start, runs->spare + start * size);
    }
}

static void *sort_long_row(const tsr_sorters *sorters, const tsr_word_loops *loops, int64_t length, void *words,
                           void *spare)
{
    struct runs runs = {loops, words, .spare = spare};
    runs.count = loops->find_runs(words, length, (int)tsr_min64(MOST_RUNS, length / SHORTEST_MEAN_RUN), runs.starts);
    if (runs.count == 0) {
        tsr_sorters_share(sorters, length, sort_run, &runs);
        runs.count = sorters->count;
    }
    while (runs.count > 1) {
        tsr_sorters_share(sorters, length, merge_pairs, &runs);
        char *const merged = runs.spare;
        runs.spare = runs.words;
        runs.words = merged;
        runs.count = (runs.count + 1) / 2;
        for (size_t run = 1; run < (size_t)runs.count; run++) runs.starts[run] = runs.starts[2 * run];
        runs.starts[runs.count] = length;
    }
    return runs.words;
}

void *tsr_words_sort(const tsr_sorters *sorters, const tsr_word_loops *loops, int64_t rows, int64_t length, void *words,
                     void *spare)
{
    if (length > TSR_SHORT_ROW) return sort_long_row(sorters, loops, length, words, spare);
    if (rows >= FEWEST_ROWS_TOGETHER)
        loops->sort_short_rows(words, rows, (int)length);
    else
        for (int64_t row = 0; row < rows; row++) loops->sort((char *)words + row * length * loops->size, length);
    return words;
}
