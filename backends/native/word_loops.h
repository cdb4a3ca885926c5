/* The loops of words.h for one size. It is read once for each, with WORD as the type and NAMED() adding a suffix. */

#define SIGN ((WORD)((WORD)1 << (8 * sizeof(WORD) - 1)))

static inline WORD NAMED(decoded_float)(WORD code, WORD flip)
{
    const WORD ascending = code ^ flip;
    return ascending & SIGN ? ascending ^ SIGN : (WORD)~ascending;
}

VECTORISED static unsigned NAMED(encode)(tsr_key_rule rule, int64_t count, void *to, const void *from)
{
    const WORD *elements = from, flip = (WORD)rule.flip, infinity = (WORD)rule.infinity;
    WORD *codes = to, found = 0;
    if (!infinity) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++) codes[i] = elements[i] ^ flip;
        return 0;
    }
#pragma omp simd reduction(| : found)
    for (int64_t i = 0; i < count; i++) {
        const WORD bits = elements[i], magnitude = bits & (SIGN - 1);
        found |= (magnitude > infinity ? TSR_HAS_NAN : 0) | (bits == SIGN ? TSR_HAS_NEGATIVE_ZERO : 0);
        codes[i] = (bits & SIGN ? (WORD)~bits : bits ^ SIGN) ^ flip;
    }
    return (unsigned)found;
}

VECTORISED static void NAMED(decode)(tsr_key_rule rule, int64_t count, void *to, const void *from)
{
    const WORD *codes = from, flip = (WORD)rule.flip;
    WORD *elements = to;
    if (!rule.infinity) {
        NAMED(encode)(rule, count, to, from);
        return;
    }
#pragma omp simd
    for (int64_t i = 0; i < count; i++) elements[i] = NAMED(decoded_float)(codes[i], flip);
}

static int64_t NAMED(set_aside)(tsr_key_rule rule, unsigned found, int64_t count, void *words, void *aside)
{
    WORD *codes = words, *others = aside;
    const bool takes_zeros = found & TSR_HAS_NEGATIVE_ZERO;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        const WORD code = codes[i], bits = NAMED(decoded_float)(code, (WORD)rule.flip), magnitude = bits & (SIGN - 1);
        others[i - kept] = bits;
        codes[kept] = code;
        kept += (magnitude <= rule.infinity) & ((magnitude != 0) | !takes_zeros);
    }
    memmove(others + kept, others, (size_t)(count - kept) * sizeof *others);
    return kept;
}

/* Several searches advance together, so that their cache misses overlap. */
VECTORISED static void NAMED(bisect)(tsr_key_rule rule, int64_t length, const void *sorted, bool counts_equal,
                                     int64_t count, uint64_t *keys)
{
    const WORD *elements = sorted;
    for (int64_t first = 0; first < count; first += SEARCHES_AT_ONCE) {
        const int searches = (int)tsr_min64(SEARCHES_AT_ONCE, count - first);
        int64_t before[SEARCHES_AT_ONCE] = {0};
        for (int64_t answers = length + 1; answers > 1; answers -= answers / 2) {
            const int64_t half = answers / 2;
            for (int i = 0; i < searches; i++) {
                const uint64_t key = tsr_key(rule, SIGN, elements[before[i] + half - 1]), sought = keys[first + i];
                const bool comes_before = counts_equal ? key <= sought : key < sought;
                before[i] += half & -(int64_t)comes_before;
            }
        }
        for (int i = 0; i < searches; i++) keys[first + i] = (uint64_t)before[i];
    }
}

static void NAMED(put_back)(tsr_key_rule rule, int64_t count, int64_t kept, void *row, const void *aside)
{
    WORD *elements = row;
    const WORD *others = aside;
    int64_t zeros = 0;
    for (int64_t i = kept; i < count; i++) zeros += (others[i] & (SIGN - 1)) == 0;
    uint64_t before_zero = tsr_key(rule, SIGN, 0);
    if (zeros > 0) NAMED(bisect)(rule, kept, row, false, 1, &before_zero);
    WORD *next_nan = elements + kept + zeros, *next_zero = zeros > 0 ? elements + before_zero : next_nan;
    memmove(next_zero + zeros, next_zero, (size_t)(elements + kept - next_zero) * sizeof *elements);
    for (int64_t i = kept; i < count; i++) *(others[i] & (SIGN - 1) ? next_nan++ : next_zero++) = others[i];
}

VECTORISED static uint64_t NAMED(find_keys)(tsr_key_rule rule, int64_t count, uint64_t *keys, const void *elements,
                                            uint64_t other)
{
    uint64_t distances = 0;
    for (int64_t i = 0; i < count; i++) {
        keys[i] = tsr_key(rule, SIGN, ((const WORD *)elements)[i]);
        distances |= keys[i] > other ? keys[i] - other : other - keys[i];
    }
    return distances;
}

static void NAMED(sort_by_insertion)(WORD *words, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        const WORD word = words[i];
        int64_t at = i;
        for (; at > 0 && words[at - 1] > word; at--) words[at] = words[at - 1];
        words[at] = word;
    }
}

/* McIlroy, Bostic and McIlroy's American flag sort, by the byte at `shift` and then the lower ones. */
static void NAMED(sort_by_bytes)(WORD *words, int64_t count, int shift)
{
    if (count <= MOST_INSERTED) {
        NAMED(sort_by_insertion)(words, count);
        return;
    }
    int64_t end[BYTE_VALUES] = {0}, next[BYTE_VALUES];
    for (int64_t i = 0; i < count; i++) end[(uint8_t)(words[i] >> shift)]++;
    for (int64_t byte = 0, total = 0; byte < BYTE_VALUES; byte++) {
        next[byte] = total;
        end[byte] = total += end[byte];
    }
    const WORD high_bytes = words[0] ^ (uint8_t)words[0];
    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        if (shift == 0)
            for (int64_t at = next[byte], last = end[byte]; at < last; at++) words[at] = high_bytes | (WORD)byte;
        /* Each swap puts one word in its place. A sweep does not wait to see what it got in return. */
        while (shift > 0 && next[byte] < end[byte])
            for (int64_t at = next[byte]; at < end[byte]; at++) {
                const WORD word = words[at];
                WORD *place = &words[next[(uint8_t)(word >> shift)]++];
                words[at] = *place;
                *place = word;
            }
    }
    for (int64_t byte = 0, start = 0; shift > 0 && byte < BYTE_VALUES; start = end[byte++])
        NAMED(sort_by_bytes)(words + start, end[byte] - start, shift - 8);
}

static void NAMED(sort)(void *words, int64_t count)
{
    if (sizeof(WORD) > 1 && count > MOST_INSERTED && vector_sort)
        vector_sort->run(words, (size_t)count, sizeof(WORD));
    else
        NAMED(sort_by_bytes)(words, count, 8 * sizeof(WORD) - 8);
}

static inline void NAMED(order_lanes)(WORD *restrict low, WORD *restrict high)
{
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        const WORD a = low[lane], b = high[lane];
        low[lane] = a < b ? a : b;
        high[lane] = a < b ? b : a;
    }
}

/* Each row takes one lane of the vectors, and all go through Batcher's merge exchange (Knuth's Algorithm 5.2.2M). */
VECTORISED static void NAMED(sort_short_rows)(void *words, int64_t rows, int length)
{
    _Alignas(64) WORD columns[TSR_SHORT_ROW][LANES];
    int top = 1;
    while (2 * top < length) top *= 2;
    if (rows < LANES) memset(columns, 0, (size_t)length * sizeof *columns);
    for (int64_t first = 0; first < rows; first += LANES) {
        WORD *block = (WORD *)words + first * length;
        const int lanes = (int)tsr_min64(LANES, rows - first);
        for (int lane = 0; lane < lanes; lane++)
            for (int i = 0; i < length; i++) columns[i][lane] = block[lane * length + i];
        for (int bit = top; bit > 0; bit /= 2)
            for (int span = top, distance = bit, side = 0; distance > 0; distance = span - bit, span /= 2, side = bit)
                for (int i = side; i < length - distance; i = ((((i | bit) + 1) & ~bit) | side))
                    NAMED(order_lanes)(columns[i], columns[i + distance]);
        for (int lane = 0; lane < lanes; lane++)
            for (int i = 0; i < length; i++) block[lane * length + i] = columns[i][lane];
    }
}

VECTORISED static int NAMED(find_runs)(const void *memory, int64_t count, int most, int64_t *starts)
{
    const WORD *words = memory;
    int runs = 1;
    starts[0] = 0;
    for (int64_t first = 1; first < count; first += TSR_SHORT_ROW) {
        const int64_t end = tsr_min64(count, first + TSR_SHORT_ROW);
        WORD descends = 0;
        for (int64_t i = first; i < end; i++) descends |= words[i] < words[i - 1];
        for (int64_t i = first; descends && i < end; i++) {
            if (words[i] >= words[i - 1]) continue;
            if (runs >= most) return 0;
            starts[runs++] = i;
        }
    }
    starts[runs] = count;
    return runs;
}

/* How many of the first `places` merged elements come from the first run. */
static int64_t NAMED(count_from_first)(const tsr_run_pair *pair, int64_t places)
{
    const WORD *first = pair->elements, *second = first + pair->middle;
    int64_t low = tsr_max64(0, places - (pair->count - pair->middle)), high = tsr_min64(places, pair->middle);
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (tsr_key(pair->rule, SIGN, first[middle]) <= tsr_key(pair->rule, SIGN, second[places - middle - 1]))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Write one place of the result, and move on in the run that it came from. Both runs have elements left. */
INLINE void NAMED(take_least)(const tsr_run_pair *pair, bool carries, const WORD **first, const WORD **second,
                              void *merged, int64_t at)
{
    const WORD a = **first, b = **second;
    /* The choice is made by arithmetic, since a branch would be mispredicted half the time. */
    const ptrdiff_t takes_second = tsr_key(pair->rule, SIGN, b) < tsr_key(pair->rule, SIGN, a);
    if (carries)
        ((int64_t *)merged)[at] =
            pair->carried[*first - (const WORD *)pair->elements + ((*second - *first) & -takes_second)];
    else
        ((WORD *)merged)[at] = a ^ ((a ^ b) & (WORD)-takes_second);
    *first += 1 - takes_second;
    *second += takes_second;
}

/* Several stretches of the result are merged together, since each step must wait for the one before. */
INLINE void NAMED(interleave)(tsr_run_pair pair, bool carries, int64_t from, int64_t to, void *merged)
{
    const int64_t stretch = (to - from) / STRETCHES;
    const WORD *a[STRETCHES], *b[STRETCHES];
    for (int s = 0; s < STRETCHES; s++) {
        const int64_t start = from + s * stretch, taken = NAMED(count_from_first)(&pair, start);
        a[s] = (const WORD *)pair.elements + taken;
        b[s] = (const WORD *)pair.elements + pair.middle + (start - taken);
    }
    for (int64_t at = from; at < from + stretch; at++)
#pragma GCC unroll 4
        for (int s = 0; s < STRETCHES; s++) NAMED(take_least)(&pair, carries, &a[s], &b[s], merged, at + s * stretch);
    for (int64_t at = from + STRETCHES * stretch; at < to; at++)
        NAMED(take_least)(&pair, carries, &a[STRETCHES - 1], &b[STRETCHES - 1], merged, at);
}

/* The place at which one run has been used up. `*rest` is where the other run then goes on. */
static int64_t NAMED(end_of_interleaving)(const tsr_run_pair *pair, int64_t *rest)
{
    const WORD *elements = pair->elements;
    const int64_t second_count = pair->count - pair->middle;
    *rest = 0;
    if (pair->middle == 0 || second_count == 0) return 0;
    uint64_t first_last = tsr_key(pair->rule, SIGN, elements[pair->middle - 1]);
    uint64_t second_last = tsr_key(pair->rule, SIGN, elements[pair->count - 1]);
    if (first_last <= second_last) {
        NAMED(bisect)(pair->rule, second_count, elements + pair->middle, false, 1, &first_last);
        return *rest = pair->middle + (int64_t)first_last;
    }
    NAMED(bisect)(pair->rule, pair->middle, elements, true, 1, &second_last);
    *rest = (int64_t)second_last;
    return second_count + *rest;
}

static void NAMED(merge)(const tsr_run_pair *pair, int64_t from, int64_t to, void *merged)
{
    int64_t rest = 0;
    const int64_t interleaved = NAMED(end_of_interleaving)(pair, &rest);
    const int64_t end = tsr_max64(from, tsr_min64(to, interleaved));
    const int64_t size = pair->carried ? sizeof *pair->carried : sizeof(WORD);
    const char *source = pair->carried ? pair->carried : pair->elements;
    if (end < to)
        memcpy((char *)merged + end * size, source + (rest + end - interleaved) * size, (size_t)((to - end) * size));
    /* Each call becomes a loop of its own. The last is for integers, and lacks the work that floats need. */
    const tsr_run_pair of_integers = {{.flip = pair->rule.flip}, pair->elements, pair->middle, .count = pair->count};
    if (pair->carried)
        NAMED(interleave)(*pair, true, from, end, merged);
    else if (pair->rule.infinity)
        NAMED(interleave)(*pair, false, from, end, merged);
    else
        NAMED(interleave)(of_integers, false, from, end, merged);
}

static const tsr_word_loops NAMED(loops) = {sizeof(WORD),     NAMED(encode),    NAMED(decode), NAMED(set_aside),
                                            NAMED(put_back),  NAMED(find_keys), NAMED(sort),   NAMED(sort_short_rows),
                                            NAMED(find_runs), NAMED(merge),     NAMED(bisect)};

#undef SIGN
#undef WORD
#undef NAMED
