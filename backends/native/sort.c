/* Stable sorts on the host, made of sorts of words. Elements alone are sorted as their codes. For positions, a word
 * holds the leading bits of a key above the element's index, and words that tie are sorted again by the other bits. */
#include <string.h>

#include "backends/native/word_sort.h"
#include "src/device/ordering.h"

/* Short rows are taken in batches that stay in the cache from one loop to the next. */
enum { ELEMENTS_PER_THREAD = 1 << 14, BATCH_ELEMENTS = 4096, KEYS_AT_ONCE = 512, WORD_BITS = 64 };

/* One long row, or some short ones. The arrays that the problem lacks are NULL. */
struct batch {
    const tsr_sort_rows *sort;
    const tsr_word_loops *loops;
    tsr_key_rule rule;
    tsr_sorters sorters;
    int64_t rows, length;
    const char *elements;
    char *sorted, *spare;
    int64_t *positions;
    const int64_t *carried;

    void *words;
    uint64_t found[TSR_MOST_SORTERS];     /* Each part leaves the bits that it met. */
    int64_t bounds[TSR_MOST_SORTERS + 1]; /* These cut the words into parts, and no tie spans two. */
    uint64_t least_key;                   /* No key is less. Words hold what a key has above it. */
    int index_bits, dropped_bits;
};

static uint64_t found_by_all(const struct batch *batch)
{
    uint64_t found = 0;
    for (int part = 0; part < batch->sorters.count; part++) found |= batch->found[part];
    return found;
}

static void encode(void *argument, int part, int64_t from, int64_t to)
{
    struct batch *batch = argument;
    const int64_t offset = from * batch->loops->size;
    batch->found[part] = batch->loops->encode(batch->rule, to - from, batch->sorted + offset, batch->elements + offset);
}

static void decode(void *argument, int part, int64_t from, int64_t to)
{
    (void)part;
    const struct batch *batch = argument;
    const int64_t offset = from * batch->loops->size;
    batch->loops->decode(batch->rule, to - from, batch->sorted + offset, (char *)batch->words + offset);
}

static void sort_codes(struct batch *batch, int64_t rows, int64_t length)
{
    batch->words = tsr_words_sort(&batch->sorters, batch->loops, rows, length, batch->sorted, batch->spare);
    tsr_sorters_share(&batch->sorters, rows * length, decode, batch);
}

static void sort_elements(struct batch *batch)
{
    const tsr_word_loops *loops = batch->loops;
    tsr_sorters_share(&batch->sorters, batch->rows * batch->length, encode, batch);
    const unsigned found = (unsigned)found_by_all(batch);
    if (!found) sort_codes(batch, batch->rows, batch->length);
    for (int64_t row = 0; found && row < batch->rows; row++, batch->sorted += batch->length * loops->size) {
        const int64_t kept = loops->set_aside(batch->rule, found, batch->length, batch->sorted, batch->spare);
        sort_codes(batch, 1, kept);
        loops->put_back(batch->rule, batch->length, kept, batch->sorted, batch->spare);
    }
}

static uint64_t key_at(const struct batch *batch, int64_t index)
{
    uint64_t key = 0;
    batch->loops->find_keys(batch->rule, 1, &key, batch->elements + index * batch->loops->size, 0);
    return key;
}

static uint64_t index_mask(const struct batch *batch)
{
    return (UINT64_C(1) << batch->index_bits) - 1;
}

/* How many of a key's lowest `bits` do not fit in a word beside an index. */
static int count_dropped(const struct batch *batch, int bits)
{
    return (int)tsr_max64(0, bits + batch->index_bits - WORD_BITS);
}

static void find_keys(void *argument, int part, int64_t from, int64_t to)
{
    struct batch *batch = argument;
    batch->found[part] = batch->loops->find_keys(batch->rule, to - from, (uint64_t *)batch->words + from,
                                                 batch->elements + from * batch->loops->size, key_at(batch, 0));
}

static void add_indices(void *argument, int part, int64_t from, int64_t to)
{
    (void)part;
    const struct batch *batch = argument;
    uint64_t *words = batch->words;
    const int dropped_bits = batch->dropped_bits, index_bits = batch->index_bits;
    const uint64_t least_key = batch->least_key;
    for (int64_t i = from; i < to; i++) words[i] = (words[i] - least_key) >> dropped_bits << index_bits | (uint64_t)i;
}

/* Sort the words that tie by the lowest `bits` of their keys. The bits that are shifted out at the top are the same
 * within a tie. Only the words' indices are of use afterwards. */
static void break_ties(const struct batch *batch, uint64_t *words, int64_t count, int bits)
{
    const uint64_t mask = index_mask(batch);
    const int dropped_bits = count_dropped(batch, bits);
    for (int64_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && (words[start] ^ words[end]) <= mask) end++;
        if (end - start == 1) continue;
        bool is_sorted = true;
        for (int64_t i = start; i < end; i++) {
            const uint64_t index = words[i] & mask;
            words[i] = (key_at(batch, (int64_t)index) - batch->least_key) >> dropped_bits << batch->index_bits | index;
            is_sorted &= i == start || words[i - 1] < words[i];
        }
        if (!is_sorted) tsr_word_loops_get(sizeof *words)->sort(words + start, end - start);
        if (dropped_bits > 0) break_ties(batch, words + start, end - start, dropped_bits);
    }
}

static void cut_between_ties(struct batch *batch)
{
    const int parts = batch->sorters.count;
    const uint64_t *words = batch->words;
    batch->bounds[0] = 0;
    batch->bounds[parts] = batch->rows * batch->length;
    for (int part = 1; part < parts; part++) {
        uint64_t bound = words[tsr_native_share(batch->length, part, parts)] & ~index_mask(batch);
        tsr_word_loops_get(sizeof bound)->bisect((tsr_key_rule){0}, batch->length, words, false, 1, &bound);
        batch->bounds[part] = (int64_t)bound;
    }
}

static inline void gather(char *to, const char *from, const uint64_t *words, uint64_t mask, int64_t count, size_t size)
{
    for (int64_t i = 0; i < count; i++) memcpy(to + (size_t)i * size, from + (words[i] & mask) * size, size);
}

/* Turn some of one row's words into results. The row starts at element `row_start` of the batch. */
static void write_results(const struct batch *batch, int64_t row_start, int64_t from, int64_t count)
{
    uint64_t *words = (uint64_t *)batch->words + from;
    const uint64_t mask = index_mask(batch);
    if (batch->dropped_bits > 0) break_ties(batch, words, count, batch->dropped_bits);
    const int64_t size = batch->sorted ? batch->loops->size : 0, first = batch->sort->first - row_start;
    if (size == 1) gather(batch->sorted + from, batch->elements, words, mask, count, 1);
    if (size == 2) gather(batch->sorted + from * 2, batch->elements, words, mask, count, 2);
    if (size == 4) gather(batch->sorted + from * 4, batch->elements, words, mask, count, 4);
    if (size == 8) gather(batch->sorted + from * 8, batch->elements, words, mask, count, 8);
    int64_t *positions = batch->positions + from;
    if (batch->carried)
        gather((char *)positions, (const char *)batch->carried, words, mask, count, sizeof *positions);
    else
        for (int64_t i = 0; i < count; i++) positions[i] = first + (int64_t)(words[i] & mask);
}

static void write_part(void *argument, int part, int64_t from, int64_t to)
{
    const struct batch *batch = argument;
    from = batch->bounds[part];
    to = batch->bounds[part + 1];
    if (batch->rows == 1) write_results(batch, 0, from, to - from);
    for (; batch->rows > 1 && from < to; from += batch->length) write_results(batch, from, from, batch->length);
}

static int bit_length(uint64_t number)
{
    return number ? WORD_BITS - __builtin_clzll(number) : 0;
}

static void sort_positions(struct batch *batch)
{
    const int64_t count = batch->rows * batch->length;
    batch->words = batch->positions;
    batch->index_bits = bit_length((uint64_t)count - 1);
    tsr_sorters_share(&batch->sorters, count, find_keys, batch);
    const uint64_t first_key = key_at(batch, 0), reach = found_by_all(batch);
    batch->least_key = first_key > reach ? first_key - reach : 0;
    batch->dropped_bits = count_dropped(batch, (int)tsr_min64(bit_length(reach) + 1, WORD_BITS));
    tsr_sorters_share(&batch->sorters, count, add_indices, batch);
    batch->words = tsr_words_sort(&batch->sorters, tsr_word_loops_get(sizeof(uint64_t)), batch->rows, batch->length,
                                  batch->words, batch->spare);
    cut_between_ties(batch);
    tsr_sorters_share(&batch->sorters, count, write_part, batch);
}

struct job {
    const tsr_sort_rows *sort;
    const tsr_memory *buffers;
    tsr_sorters sorters_of_a_row;
};

static void *address(const tsr_memory *buffers, int buffer, int64_t bytes)
{
    return buffer < 0 ? NULL : (char *)buffers[buffer].base + buffers[buffer].offset + bytes;
}

static void sort_rows(void *argument, int part, int64_t from, int64_t to)
{
    const struct job *job = argument;
    const tsr_sort_rows *sort = job->sort;
    const int64_t size = (int64_t)tsr_dtype_size(sort->dtype), position_size = sizeof(int64_t);
    const int64_t rows_at_once = sort->length <= TSR_SHORT_ROW ? BATCH_ELEMENTS / sort->length : 1;
    struct batch batch = {sort, tsr_word_loops_get((size_t)size), tsr_key_rule_of(sort->dtype, sort->descending),
                          job->sorters_of_a_row, .length = sort->length};
    batch.spare =
        address(job->buffers, sort->spare, part * sort->length * (sort->positions < 0 ? size : position_size));
    for (int64_t row = from; row < to; row += rows_at_once) {
        const int64_t start = row * sort->length;
        batch.rows = tsr_min64(rows_at_once, to - row);
        batch.elements = address(job->buffers, sort->elements, start * size);
        batch.sorted = address(job->buffers, sort->sorted, start * size);
        batch.positions = address(job->buffers, sort->positions, start * position_size);
        batch.carried = address(job->buffers, sort->carried, start * position_size);
        (batch.positions ? sort_positions : sort_elements)(&batch);
    }
}

static tsr_sorters sorters_for(const tsr_native_state *native, int64_t elements)
{
    const int64_t most = tsr_min64(native->setup.threads, TSR_MOST_SORTERS);
    return (tsr_sorters){native, (int)tsr_max64(1, tsr_min64(most, elements / ELEMENTS_PER_THREAD))};
}

static tsr_status run_sort(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                           const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    const tsr_sort_rows *sort = problem;
    const tsr_sorters one = {state, 1}, within_row = sorters_for(state, sort->length);
    tsr_sorters all = sorters_for(state, sort->rows * sort->length);
    all.count = (int)tsr_min64(all.count, tsr_sort_spare_rows(sort));
    const bool shares_rows = all.count >= within_row.count;
    tsr_sorters_share(shares_rows ? &all : &one, sort->rows, sort_rows,
                      &(struct job){sort, buffers, shares_rows ? one : within_row});
    return TSR_OK;
}

const tsr_routine tsr_native_sort = {TSR_ROUTINE_SORT, .run = run_sort};

struct merges {
    const tsr_word_loops *loops;
    tsr_run_pair pair;
    void *merged;
};

static void merge_range(void *argument, int part, int64_t from, int64_t to)
{
    (void)part;
    const struct merges *job = argument;
    job->loops->merge(&job->pair, from, to, job->merged);
}

static tsr_status run_merge(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                            const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    const tsr_merging *merging = problem;
    const tsr_run_pair pair = {tsr_key_rule_of(merging->dtype, merging->descending),
                               address(buffers, TSR_MERGE_ELEMENTS, 0), merging->middle, merging->count,
                               merging->carries ? address(buffers, TSR_MERGE_CARRIED, 0) : NULL};
    struct merges job = {tsr_word_loops_get(tsr_dtype_size(merging->dtype)), pair,
                         address(buffers, TSR_MERGE_RESULT, 0)};
    const tsr_sorters sorters = sorters_for(state, merging->count);
    tsr_sorters_share(&sorters, merging->count, merge_range, &job);
    return TSR_OK;
}

const tsr_routine tsr_native_merge = {TSR_ROUTINE_MERGE, .run = run_merge};

struct searches {
    const tsr_bisection *bisection;
    const tsr_memory *buffers;
};

static void bisect_range(void *argument, int part, int64_t from, int64_t to)
{
    (void)part;
    const struct searches *job = argument;
    const tsr_bisection *bisection = job->bisection;
    const tsr_word_loops *loops = tsr_word_loops_get(tsr_dtype_size(bisection->dtype));
    const tsr_word_loops *sought_loops = bisection->seeks_keys ? tsr_word_loops_get(sizeof(uint64_t)) : loops;
    const tsr_key_rule rule = tsr_key_rule_of(bisection->dtype, bisection->descending);
    for (; from < to; from += KEYS_AT_ONCE) {
        const int64_t count = tsr_min64(KEYS_AT_ONCE, to - from);
        uint64_t *keys = address(job->buffers, bisection->counts, from * (int64_t)sizeof *keys);
        const void *sought = address(job->buffers, bisection->sought, from * sought_loops->size);
        sought_loops->find_keys(bisection->seeks_keys ? (tsr_key_rule){0} : rule, count, keys, sought, 0);
        loops->bisect(rule, bisection->length, address(job->buffers, bisection->sorted, 0), bisection->counts_equal,
                      count, keys);
        for (int64_t i = 0; i < count; i++) keys[i] += (uint64_t)bisection->first;
    }
}

static tsr_status run_bisect(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                             const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    const tsr_bisection *bisection = problem;
    const tsr_sorters sorters = sorters_for(state, bisection->count);
    tsr_sorters_share(&sorters, bisection->count, bisect_range, &(struct searches){bisection, buffers});
    return TSR_OK;
}

const tsr_routine tsr_native_bisect = {TSR_ROUTINE_BISECT, .run = run_bisect};
