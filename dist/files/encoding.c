/* Decoding and encoding elements, a batch at a time. */
#include "dist/files/encoding.h"

#include <math.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/op.h"

enum { BATCH = 512 };

bool tsr_encoding_is_plain(const tsr_encoding *encoding)
{
    return !encoding->is_packed && encoding->marker_count == 0 && !encoding->has_least && !encoding->has_most;
}

tsr_dtype tsr_encoding_dtype(const tsr_encoding *encoding, tsr_dtype stored)
{
    return encoding->is_packed ? encoding->unpacked : stored;
}

bool tsr_encoding_may_widen(const tsr_encoding *encoding, tsr_dtype stored)
{
    return !tsr_encoding_is_plain(encoding) && !encoding->is_packed && tsr_dtype_kind(stored) & TSR_KINDS_INTEGER;
}

/* Compare elements with the markers and bounds as numbers of `type`, whose dtype `wide` holds them exactly. */
#define DEFINE_FIND_MISSING(name, type, wide)                                                                          \
    static void name(const tsr_encoding *encoding, tsr_dtype stored, int count, const void *elements, bool *missing)   \
    {                                                                                                                  \
        type numbers[BATCH], limit;                                                                                    \
        tsr_host_cast(wide, stored, count, numbers, elements);                                                         \
        for (int marker = 0; marker < encoding->marker_count; marker++) {                                              \
            tsr_host_cast(wide, stored, 1, &limit, encoding->markers[marker].bytes);                                   \
            for (int i = 0; i < count; i++) missing[i] |= numbers[i] == limit;                                         \
        }                                                                                                              \
        tsr_host_cast(wide, stored, 1, &limit, encoding->least.bytes);                                                 \
        for (int i = 0; i < (encoding->has_least ? count : 0); i++) missing[i] |= numbers[i] < limit;                  \
        tsr_host_cast(wide, stored, 1, &limit, encoding->most.bytes);                                                  \
        for (int i = 0; i < (encoding->has_most ? count : 0); i++) missing[i] |= numbers[i] > limit;                   \
    }
DEFINE_FIND_MISSING(find_missing_floats, double, TSR_FLOAT64)
DEFINE_FIND_MISSING(find_missing_signed, int64_t, TSR_INT64)
DEFINE_FIND_MISSING(find_missing_unsigned, uint64_t, TSR_UINT64)

/* Returns whether any element is missing. */
static bool find_missing(const tsr_encoding *encoding, tsr_dtype stored, int count, const void *elements, bool *missing)
{
    memset(missing, 0, (size_t)count);
    if (tsr_dtype_kind(stored) == TSR_KIND_FLOAT) find_missing_floats(encoding, stored, count, elements, missing);
    if (tsr_dtype_kind(stored) == TSR_KIND_SIGNED) find_missing_signed(encoding, stored, count, elements, missing);
    if (tsr_dtype_kind(stored) == TSR_KIND_UNSIGNED) find_missing_unsigned(encoding, stored, count, elements, missing);
    return memchr(missing, true, (size_t)count) != NULL;
}

static tsr_number number_at(tsr_dtype dtype, const void *elements, int index)
{
    return tsr_number_from(dtype, (const char *)elements + (size_t)index * tsr_dtype_size(dtype));
}

/* A long double holds every 64-bit integer on the machines that Tessera runs on. */
static long double exact_value(tsr_number number)
{
    if (number.kind == TSR_NUMBER_REAL) return number.real;
    return number.kind == TSR_NUMBER_UINT ? (long double)(uint64_t)number.integer : (long double)number.integer;
}

static void unpack(const tsr_encoding *encoding, int count, double *values)
{
    for (int i = 0; i < count; i++) values[i] *= encoding->scale;
    for (int i = 0; i < (encoding->product == TSR_FLOAT32 ? count : 0); i++) values[i] = (float)values[i];
    for (int i = 0; i < (encoding->offset != 0 ? count : 0); i++) values[i] += encoding->offset;
}

static tsr_status decode_batch(const tsr_encoding *encoding, tsr_dtype stored, tsr_dtype dtype, int count,
                               const void *elements, void *out, bool *lacks_nan)
{
    bool missing[BATCH];
    const bool any_missing = find_missing(encoding, stored, count, elements, missing);
    if (tsr_dtype_kind(dtype) != TSR_KIND_FLOAT || (dtype == stored && !any_missing && !encoding->is_packed)) {
        *lacks_nan |= any_missing;
        return TSR_OK;
    }
    double values[BATCH];
    tsr_host_cast(TSR_FLOAT64, stored, count, values, elements);
    const bool may_round = !encoding->is_packed && (stored == TSR_INT64 || stored == TSR_UINT64);
    for (int i = 0; i < count && may_round; i++)
        if (!missing[i] && fabs(values[i]) >= 0x1p53 && exact_value(number_at(stored, elements, i)) != values[i])
            return tsr_fail(TSR_ERR_FILE,
                            "its missing values need float64, which cannot hold its value %s; add :raw to the path "
                            "for the stored integers",
                            tsr_number_text(number_at(stored, elements, i)).text);
    if (encoding->is_packed) unpack(encoding, count, values);
    for (int i = 0; i < count; i++) values[i] = missing[i] ? NAN : values[i];
    tsr_host_cast(dtype, TSR_FLOAT64, count, out, values);
    return TSR_OK;
}

/* Values are at least as wide as stored elements, so going backwards overwrites only what has been decoded. */
tsr_status tsr_decode(const tsr_encoding *encoding, tsr_dtype stored, tsr_dtype dtype, int64_t count, void *block,
                      bool *lacks_nan)
{
    if (tsr_encoding_is_plain(encoding)) return TSR_OK;
    for (int64_t end = count; end > 0; end -= BATCH) {
        const size_t start = (size_t)tsr_max64(0, end - BATCH);
        TSR_TRY(decode_batch(encoding, stored, dtype, (int)(end - (int64_t)start),
                             (char *)block + start * tsr_dtype_size(stored),
                             (char *)block + start * tsr_dtype_size(dtype), lacks_nan));
    }
    return TSR_OK;
}

static tsr_status refuse_value(tsr_dtype dtype, const void *values, int index, const char *why, tsr_dtype stored)
{
    return tsr_fail(TSR_ERR_FILE,
                    "it stores %s, and the value %s %s; change the values or their dtype, or save under another name",
                    tsr_dtype_name(stored), tsr_number_text(number_at(dtype, values, index)).text, why);
}

/* Convert to the stored dtype. `numbers` are the values as float64, and become what is to be stored. */
static tsr_status convert(const tsr_encoding *encoding, tsr_dtype dtype, tsr_dtype stored, int count,
                          const void *values, double *numbers, void *elements)
{
    const bool stores_floats = tsr_dtype_kind(stored) == TSR_KIND_FLOAT;
    for (int i = 0; i < count && encoding->is_packed; i++) {
        /* A constant field may be packed with a scale of 0. */
        numbers[i] = numbers[i] == encoding->offset ? 0 : (numbers[i] - encoding->offset) / encoding->scale;
        if (!stores_floats) numbers[i] = rint(numbers[i]);
    }
    if (encoding->is_packed)
        tsr_host_cast(stored, TSR_FLOAT64, count, elements, numbers);
    else
        tsr_host_cast(stored, dtype, count, elements, values);
    double held[BATCH];
    tsr_host_cast(TSR_FLOAT64, stored, count, held, elements);
    for (int i = 0; i < count; i++) {
        if (isnan(numbers[i])) continue;
        if (encoding->is_packed && (stores_floats ? isinf(held[i]) && !isinf(numbers[i]) : held[i] != numbers[i]))
            return refuse_value(dtype, values, i, "is outside the range of its scale_factor and add_offset", stored);
        if (encoding->is_packed || (held[i] == numbers[i] && fabs(held[i]) < 0x1p53)) continue;
        if (exact_value(number_at(stored, elements, i)) != exact_value(number_at(dtype, values, i)))
            return refuse_value(dtype, values, i, "does not fit that exactly", stored);
    }
    return TSR_OK;
}

static tsr_status encode_batch(const tsr_encoding *encoding, tsr_dtype dtype, tsr_dtype stored, int count,
                               const void *values, char *elements)
{
    const size_t size = tsr_dtype_size(stored);
    double numbers[BATCH];
    tsr_host_cast(TSR_FLOAT64, dtype, count, numbers, values);
    if (dtype == stored && !encoding->is_packed)
        memcpy(elements, values, (size_t)count * size);
    else
        TSR_TRY(convert(encoding, dtype, stored, count, values, numbers, elements));

    bool missing[BATCH];
    find_missing(encoding, stored, count, elements, missing);
    const bool marks_nan = encoding->marker_count > 0 && !encoding->keeps_nan;
    for (int i = 0; i < count; i++) {
        if (!isnan(numbers[i])) {
            if (!missing[i]) continue;
            return refuse_value(dtype, values, i, "would read back as missing (:raw after the path stores it as it is)",
                                stored);
        }
        if (marks_nan)
            memcpy(elements + (size_t)i * size, encoding->markers[0].bytes, size);
        else if (tsr_dtype_kind(stored) != TSR_KIND_FLOAT)
            return refuse_value(dtype, values, i, "has no fill value to stand for it", stored);
    }
    return TSR_OK;
}

tsr_status tsr_encode(const tsr_encoding *encoding, tsr_dtype dtype, tsr_dtype stored, int64_t count,
                      const void *values, void *elements)
{
    const bool is_complex = tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX;
    if (is_complex != (tsr_dtype_kind(stored) == TSR_KIND_COMPLEX))
        return tsr_fail(TSR_ERR_FILE, "it stores %s, but the values are %s; save under another name",
                        tsr_dtype_name(stored), tsr_dtype_name(dtype));
    const tsr_dtype from = tsr_dtype_real(dtype), to = tsr_dtype_real(stored);
    const int64_t parts = is_complex ? 2 * count : count;
    for (int64_t start = 0; start < parts; start += BATCH)
        TSR_TRY(encode_batch(encoding, from, to, (int)tsr_min64(BATCH, parts - start),
                             (const char *)values + (size_t)start * tsr_dtype_size(from),
                             (char *)elements + (size_t)start * tsr_dtype_size(to)));
    return TSR_OK;
}

void tsr_swap_bytes(tsr_dtype dtype, int64_t count, void *block)
{
    const size_t width = tsr_dtype_size(tsr_dtype_real(dtype));
    unsigned char *part = block;
    for (const unsigned char *end = part + (size_t)count * tsr_dtype_size(dtype); part < end; part += width)
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            const unsigned char kept = part[low];
            part[low] = part[high];
            part[high] = kept;
        }
}
