/* Reading an encoding from an array's attributes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dist/files/encoding.h"
#include "src/base/error.h"

typedef struct reading {
    tsr_attribute_reader *read;
    const void *array;
    tsr_dtype declared, stored; /* The two differ if `_Unsigned` is set. */
    tsr_encoding *encoding;
} reading;

/* A text that spells one number counts as that number. */
static tsr_status read_numbers(const reading *from, const char *name, tsr_attribute *out)
{
    *out = (tsr_attribute){0};
    TSR_TRY(from->read(from->array, name, out));
    if (out->count > TSR_MOST_ATTRIBUTE_VALUES)
        return tsr_fail(TSR_ERR_FILE, "its attribute %s has over %d values; add :raw to the path for the stored values",
                        name, TSR_MOST_ATTRIBUTE_VALUES);
    char *end;
    const double number = strtod(out->text, &end);
    if (end != out->text && *end == '\0')
        *out = (tsr_attribute){.count = 1, .dtype = TSR_FLOAT64, .values = {tsr_number_real(number)}};
    return TSR_OK;
}

/* False if no stored element can be this number. An unsigned array's attributes may be signed or unsigned. */
static bool as_stored(const reading *from, tsr_number number, tsr_element *out)
{
    return tsr_number_fit(number, from->declared, out) == TSR_OK || tsr_number_fit(number, from->stored, out) == TSR_OK;
}

/* A bound that the stored dtype cannot hold exactly is meant for other units, or for unpacked values. */
static bool as_bound(const reading *from, tsr_number number, tsr_element *out)
{
    if (!as_stored(from, number, out)) return false;
    if (tsr_dtype_kind(from->stored) != TSR_KIND_FLOAT || number.kind != TSR_NUMBER_REAL) return true;
    return tsr_number_from(from->stored, out->bytes).real == number.real;
}

/* A NaN needs no marker. `*is_given` says whether the attribute has a value that an element could have. */
static tsr_status read_markers(const reading *from, const char *name, bool *is_given)
{
    tsr_encoding *encoding = from->encoding;
    tsr_attribute given;
    TSR_TRY(read_numbers(from, name, &given));
    *is_given = false;
    for (int i = 0; i < given.count && encoding->marker_count <= TSR_MOST_ATTRIBUTE_VALUES; i++) {
        const tsr_number number = given.values[i];
        if (!as_stored(from, number, &encoding->markers[encoding->marker_count])) continue;
        *is_given = true;
        encoding->marker_count += number.kind != TSR_NUMBER_REAL || !isnan(number.real);
    }
    return TSR_OK;
}

static tsr_status read_bound(const reading *from, const char *name, bool *has_bound, tsr_element *bound)
{
    tsr_attribute given;
    TSR_TRY(read_numbers(from, name, &given));
    *has_bound = given.count == 1 && as_bound(from, given.values[0], bound);
    return TSR_OK;
}

static tsr_status read_range(const reading *from)
{
    tsr_encoding *encoding = from->encoding;
    tsr_attribute range;
    TSR_TRY(read_numbers(from, "valid_range", &range));
    if (range.count == 2 && as_bound(from, range.values[0], &encoding->least) &&
        as_bound(from, range.values[1], &encoding->most)) {
        encoding->has_least = encoding->has_most = true;
        return TSR_OK;
    }
    TSR_TRY(read_bound(from, "valid_min", &encoding->has_least, &encoding->least));
    return read_bound(from, "valid_max", &encoding->has_most, &encoding->most);
}

static tsr_status read_coefficient(const reading *from, const char *name, tsr_attribute *given, double *value)
{
    TSR_TRY(read_numbers(from, name, given));
    if (given->count == 0 && !given->text[0]) return TSR_OK;
    if (given->count != 1)
        return tsr_fail(TSR_ERR_FILE, "its attribute %s is not one number; add :raw to the path for the stored values",
                        name);
    *value = tsr_number_as(TSR_FLOAT64, given->values[0]).real;
    return TSR_OK;
}

/* The float that NumPy's arithmetic gives for values of `dtype` and a coefficient. */
static tsr_dtype promote(tsr_dtype dtype, const tsr_attribute *coefficient)
{
    const bool fits_float32 = dtype == TSR_FLOAT32 || tsr_dtype_size(dtype) <= 2;
    return coefficient->dtype == TSR_FLOAT32 && fits_float32 ? TSR_FLOAT32 : TSR_FLOAT64;
}

/* A scale of 1 with an offset of 0 still turns integers into floats, if the scale is one. */
static tsr_status read_packing(const reading *from)
{
    tsr_encoding *encoding = from->encoding;
    tsr_attribute scale, offset;
    TSR_TRY(read_coefficient(from, "scale_factor", &scale, &encoding->scale));
    TSR_TRY(read_coefficient(from, "add_offset", &offset, &encoding->offset));
    encoding->product = promote(from->stored, scale.count ? &scale : &offset);
    encoding->unpacked = offset.count ? promote(encoding->product, &offset) : encoding->product;
    const bool makes_floats = scale.count && offset.count && tsr_dtype_kind(scale.dtype) == TSR_KIND_FLOAT &&
                              tsr_dtype_kind(from->stored) != TSR_KIND_FLOAT;
    encoding->is_packed = makes_floats || encoding->scale != 1 || encoding->offset != 0;
    return TSR_OK;
}

/* These are the NC_FILL_ constants of netcdf.h. */
static tsr_number default_fill(tsr_dtype dtype)
{
    const int bits = 8 * (int)tsr_dtype_size(dtype);
    if (tsr_dtype_kind(dtype) == TSR_KIND_FLOAT) return tsr_number_real(9.9692099683868690e+36);
    if (tsr_dtype_kind(dtype) == TSR_KIND_UNSIGNED) return tsr_number_uint((UINT64_MAX >> (64 - bits)) - (bits == 64));
    return tsr_number_int(-(INT64_MAX >> (64 - bits)) + (bits == 64));
}

tsr_status tsr_encoding_read(tsr_attribute_reader *read, const void *array, bool has_default_fill, tsr_dtype *stored,
                             tsr_encoding *out)
{
    *out = (tsr_encoding){.scale = 1};
    if (!(tsr_dtype_kind(*stored) & TSR_KINDS_REAL)) return TSR_OK;
    tsr_attribute sign = {0};
    TSR_TRY(read(array, "_Unsigned", &sign));
    const bool is_unsigned = tsr_dtype_kind(*stored) == TSR_KIND_SIGNED && strcasecmp(sign.text, "true") == 0;
    const reading from = {read, array, *stored, is_unsigned ? *stored - TSR_INT8 + TSR_UINT8 : *stored, out};
    *stored = from.stored;

    bool has_own_fill, has_missing_value;
    TSR_TRY(read_packing(&from));
    TSR_TRY(read_markers(&from, "_FillValue", &has_own_fill));
    TSR_TRY(read_markers(&from, "missing_value", &has_missing_value));
    TSR_TRY(read_range(&from));
    out->is_declared = from.stored != from.declared || !tsr_encoding_is_plain(out);
    if (*stored == TSR_INT8 && !out->is_declared) { /* NetCDF has no bools, so xarray marks them in this way. */
        tsr_attribute dtype = {0};
        TSR_TRY(read(array, "dtype", &dtype));
        if (strcmp(dtype.text, "bool") == 0) *stored = TSR_BOOL;
    }
    if (has_default_fill && !has_own_fill && tsr_dtype_size(*stored) > 1 && *stored != TSR_FLOAT16) {
        out->keeps_nan = out->marker_count == 0 && tsr_dtype_kind(*stored) == TSR_KIND_FLOAT;
        out->markers[out->marker_count++] = tsr_number_cast(default_fill(from.declared), from.declared);
    }
    return TSR_OK;
}
