#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

bool parse_count(const char *text, int *out)
{
    const long long value = strtoll(text, NULL, 10);
    if (text[strspn(text, DIGITS)] || value < 1 || value > INT_MAX) return false;
    *out = (int)value;
    return true;
}

bool parse_parts(const char *text, int *count, int *parts)
{
    for (*count = 0; *count < TSR_MAX_NDIM; text++) {
        const size_t digits = strspn(text, DIGITS);
        const long long value = strtoll(text, NULL, 10);
        if (digits == 0 || value > INT_MAX) return false;
        parts[(*count)++] = (int)value;
        text += digits;
        if (*text != ',') return !*text;
    }
    return false;
}

bool parse_size(const char *text, uint64_t *out)
{
    static const char units[] = "KMGTP";
    char *end;
    double bytes = strtod(text, &end);
    if (end != text + strspn(text, DIGITS ".e+")) return false;
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes *= (double)(1ULL << 10 * (unit - units + 1));
        end += strcasecmp(end + 1, "iB") == 0 ? 2 : 1;
    }
    if ((*end && strcasecmp(end, "B") != 0) || bytes < 1 || bytes >= 0x1p63) return false;
    *out = (uint64_t)bytes;
    return true;
}

/* `digits` has been checked to hold digits of the base and nothing else. */
static bool parse_integer(bool negative, const char *digits, int base, tsr_number *out)
{
    errno = 0;
    const uint64_t size = strtoull(digits, NULL, base);
    if (errno || (negative && size > 1ULL << 63)) return false;
    if (negative)
        *out = tsr_number_int((int64_t)(0 - size));
    else
        *out = size > INT64_MAX ? tsr_number_uint(size) : tsr_number_int((int64_t)size);
    return true;
}

static bool parse_inexact(const char *text, tsr_number *out)
{
    if (strpbrk(text, "xX(")) return false; /* strtod takes more than Python does */
    char *end;
    const double first = strtod(text, &end);
    if (end == text) return false;
    if (*end == '+' || *end == '-') {
        *out = tsr_number_complex(first, strtod(end, &end));
        return strcasecmp(end, "j") == 0;
    }
    *out = *end ? tsr_number_complex(0, first) : tsr_number_real(first);
    return !*end || strcasecmp(end, "j") == 0;
}

static bool parse_plain(const char *text, tsr_number *out)
{
    static const struct {
        const char *prefix, *digits;
        int base;
    } bases[] = {{"0x", DIGITS "abcdefABCDEF", 16}, {"0o", "01234567", 8}, {"0b", "01", 2}, {"", DIGITS, 10}};
    const char *unsigned_text = text + (*text == '-' || *text == '+');
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        if (strncasecmp(unsigned_text, bases[i].prefix, strlen(bases[i].prefix)) != 0) continue;
        const char *digits = unsigned_text + strlen(bases[i].prefix);
        if (*digits && !digits[strspn(digits, bases[i].digits)])
            return parse_integer(*text == '-', digits, bases[i].base, out);
    }
    return parse_inexact(text, out);
}

bool parse_number(const char *text, tsr_number *out)
{
    if (strcmp(text, "True") == 0 || strcmp(text, "False") == 0) {
        *out = tsr_number_bool(*text == 'T');
        return true;
    }
    char plain[1024] = "";
    size_t length = 0;
    for (const char *at = text; *at; at++) {
        if (length == sizeof plain - 1 || isspace((unsigned char)*at)) return false;
        const bool parts_digits =
            *at == '_' && at > text && isxdigit((unsigned char)at[-1]) && isxdigit((unsigned char)at[1]);
        if (!parts_digits) plain[length++] = *at;
    }
    return parse_plain(plain, out);
}
