#include "kernels/jit/checked_name.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORD_DIGITS = 16 };

tsr_checked_name tsr_checked_name_of(tsr_hash hash)
{
    tsr_hash check = hash;
    tsr_hash_bytes(&check, "tessera", strlen("tessera"));
    tsr_checked_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 "%016" PRIx64, hash.high, hash.low, check.high);
    return name;
}

bool tsr_checked_name_random(tsr_checked_name *out)
{
    tsr_hash hash;
    if (getentropy(&hash, sizeof hash) != 0) return false;
    *out = tsr_checked_name_of(hash);
    return true;
}

static uint64_t read_word(const char *text)
{
    char digits[WORD_DIGITS + 1] = "";
    memcpy(digits, text, WORD_DIGITS);
    return strtoull(digits, NULL, 16);
}

tsr_hash tsr_checked_name_hash(const char *text)
{
    return (tsr_hash){.high = read_word(text), .low = read_word(text + WORD_DIGITS)};
}

const char *tsr_checked_name_skip(const char *text)
{
    if (strlen(text) < TSR_CHECKED_NAME_DIGITS) return NULL;
    const tsr_checked_name expected = tsr_checked_name_of(tsr_checked_name_hash(text));
    const bool is_checked = memcmp(text, expected.text, TSR_CHECKED_NAME_DIGITS) == 0;
    return is_checked ? text + TSR_CHECKED_NAME_DIGITS : NULL;
}
