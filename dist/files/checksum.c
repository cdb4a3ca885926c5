#include "dist/files/checksum.h"

#include <endian.h>
#include <string.h>

enum { WORD = sizeof(uint32_t) };

/* A key is odd, so that a change to any one word shows. */
static uint64_t key(int64_t word)
{
    const uint64_t spread = (uint64_t)(word + 1) * 0x9e3779b97f4a7c15U;
    return (spread ^ spread >> 32) | 1;
}

static uint64_t of_byte(int64_t offset, unsigned char byte)
{
    return ((uint64_t)byte << offset % WORD * 8) * key(offset / WORD);
}

uint64_t tsr_checksum(int64_t offset, const void *data, int64_t bytes)
{
    const unsigned char *next = data, *end = next + bytes;
    uint64_t sum = 0;
    while (next < end && offset % WORD != 0) sum += of_byte(offset++, *next++);
    const int64_t words = (end - next) / WORD;
    for (int64_t i = 0; i < words; i++) {
        uint32_t word;
        memcpy(&word, next + i * WORD, WORD);
        sum += le32toh(word) * key(offset / WORD + i);
    }
    next += words * WORD;
    for (offset += words * WORD; next < end;) sum += of_byte(offset++, *next++);
    return sum;
}
