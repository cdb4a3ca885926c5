/* The loops that sorts are made of. They work on words: unsigned integers of 1, 2, 4 or 8 bytes. Equal words cannot be
 * told apart, so their sorts need not be stable. */
#ifndef TSR_NATIVE_WORDS_H
#define TSR_NATIVE_WORDS_H

#include "kernels/scalar/keys.h"

/* Rows of up to this length are best sorted many at a time. */
enum { TSR_SHORT_ROW = 256 };

/* The floats whose codes are not in the order of a stable sort. */
enum { TSR_HAS_NAN = 1, TSR_HAS_NEGATIVE_ZERO = 2 };

/* Two sorted runs, either of which may be empty. The second starts at `middle`. */
typedef struct tsr_run_pair {
    tsr_key_rule rule;
    const void *elements;
    int64_t middle, count;
    const int64_t *carried; /* Unless it is NULL, a merge gives these in place of the elements. */
} tsr_run_pair;

typedef struct tsr_word_loops {
    int64_t size;

    /* A code is like a key, but keeps all of an element's bits. Encoding says which TSR_HAS_ floats it met. For both,
     * `to` may be `from`. */
    unsigned (*encode)(tsr_key_rule rule, int64_t count, void *to, const void *from);
    void (*decode)(tsr_key_rule rule, int64_t count, void *to, const void *from);
    /* Move the codes of the NaNs, and of all zeros if one is negative, to the end of `aside`, in order and decoded.
     * Close up the rest, and count them. Both arrays have room for `count`. */
    int64_t (*set_aside)(tsr_key_rule rule, unsigned found, int64_t count, void *codes, void *aside);
    /* Put the elements that were set aside in their places, among the `kept` sorted ones that start the row. */
    void (*put_back)(tsr_key_rule rule, int64_t count, int64_t kept, void *row, const void *aside);
    /* Write the keys of elements, and return the union of the bits of their distances from `other`. */
    uint64_t (*find_keys)(tsr_key_rule rule, int64_t count, uint64_t *keys, const void *elements, uint64_t other);

    /* Sort in place, in the caller's thread. */
    void (*sort)(void *words, int64_t count);
    void (*sort_short_rows)(void *words, int64_t rows, int length);
    /* Write where each ascending run starts, and then `count`. Return their number, or 0 if that is over `most`. */
    int (*find_runs)(const void *words, int64_t count, int most, int64_t *starts);
    /* Write places `from` to `to` of the merged runs. The first run wins ties. */
    void (*merge)(const tsr_run_pair *pair, int64_t from, int64_t to, void *merged);

    /* Replace each of `count` keys by the number of sorted elements whose keys are less, or with `counts_equal` not
     * greater. */
    void (*bisect)(tsr_key_rule rule, int64_t length, const void *sorted, bool counts_equal, int64_t count,
                   uint64_t *keys);
} tsr_word_loops;

const tsr_word_loops *tsr_word_loops_get(size_t size);

#endif
