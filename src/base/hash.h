/* A 128-bit hash for cache keys and for comparing arguments between ranks. It does not resist an adversary. */
#ifndef TSR_SRC_BASE_HASH_H
#define TSR_SRC_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zeros is the hash of nothing. */
typedef struct tsr_hash {
    uint64_t low, high;
} tsr_hash;

static inline void tsr_hash_word(tsr_hash *hash, uint64_t word)
{
    const uint64_t low = (hash->low ^ word) * 0x9e3779b97f4a7c15U + 1;
    const uint64_t high = (hash->high + word) * 0xd6e8feb86659fd93U + 1;
    hash->low = low ^ (low >> 32);
    hash->high = (high ^ (high >> 29)) + low;
}

static inline void tsr_hash_bytes(tsr_hash *hash, const void *data, size_t bytes)
{
    tsr_hash_word(hash, bytes);
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, bytes - at < sizeof word ? bytes - at : sizeof word);
        tsr_hash_word(hash, word);
    }
}

static inline void tsr_hash_numbers(tsr_hash *hash, int count, const int64_t *numbers)
{
    for (int i = 0; i < count; i++) tsr_hash_word(hash, (uint64_t)numbers[i]);
}

static inline bool tsr_hash_equal(tsr_hash a, tsr_hash b)
{
    return a.low == b.low && a.high == b.high;
}

#endif
