/* Numbers that have no dtype, and their conversion to elements. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/op.h"

tsr_number tsr_number_bool(int value)
{
    return (tsr_number){.kind = TSR_NUMBER_BOOL, .integer = value != 0};
}

tsr_number tsr_number_int(int64_t value)
{
    return (tsr_number){.kind = TSR_NUMBER_INT, .integer = value};
}

tsr_number tsr_number_uint(uint64_t value)
{
    return (tsr_number){.kind = TSR_NUMBER_UINT, .integer = (int64_t)value};
}

tsr_number tsr_number_real(double value)
{
    return (tsr_number){.kind = TSR_NUMBER_REAL, .real = value};
}

tsr_number tsr_number_complex(double real, double imag)
{
    return (tsr_number){.kind = TSR_NUMBER_COMPLEX, .real = real, .imag = imag};
}

tsr_dtype tsr_number_dtype(tsr_number number)
{
    switch (number.kind) {
    case TSR_NUMBER_BOOL: return TSR_BOOL;
    case TSR_NUMBER_UINT: return TSR_UINT64;
    case TSR_NUMBER_REAL: return TSR_FLOAT64;
    case TSR_NUMBER_COMPLEX: return TSR_COMPLEX128;
    default: return TSR_INT64;
    }
}

static bool is_inexact(tsr_number number)
{
    return number.kind == TSR_NUMBER_REAL || number.kind == TSR_NUMBER_COMPLEX;
}

tsr_element tsr_number_cast(tsr_number number, tsr_dtype dtype)
{
    tsr_element element = {{0}};
    const double parts[2] = {number.real, number.imag};
    const tsr_dtype held_as = number.kind == TSR_NUMBER_BOOL ? TSR_INT64 : tsr_number_dtype(number);
    tsr_host_cast(dtype, held_as, 1, element.bytes, is_inexact(number) ? (const void *)parts : &number.integer);
    return element;
}

tsr_number tsr_number_from(tsr_dtype dtype, const void *element)
{
    tsr_element aligned;
    memcpy(aligned.bytes, element, tsr_dtype_size(dtype));
    const int kind = tsr_dtype_kind(dtype);
    if (kind & TSR_KINDS_INEXACT) {
        double parts[2];
        tsr_host_cast(TSR_COMPLEX128, dtype, 1, parts, aligned.bytes);
        return kind == TSR_KIND_FLOAT ? tsr_number_real(parts[0]) : tsr_number_complex(parts[0], parts[1]);
    }
    int64_t integer = 0;
    tsr_host_cast(TSR_INT64, dtype, 1, &integer, aligned.bytes);
    if (kind == TSR_KIND_BOOL) return tsr_number_bool(integer != 0);
    return kind == TSR_KIND_UNSIGNED ? tsr_number_uint((uint64_t)integer) : tsr_number_int(integer);
}

static bool is_negative_integer(tsr_number number)
{
    return number.kind != TSR_NUMBER_UINT && number.integer < 0;
}

/* Whether an integer or bool dtype holds the number's real part exactly. */
static bool is_held(tsr_number number, tsr_dtype dtype)
{
    if (is_inexact(number)) {
        if (!(number.real >= -0x1p63 && number.real < 0x1p64) || number.real != floor(number.real)) return false;
        number = number.real < 0 ? tsr_number_int((int64_t)number.real) : tsr_number_uint((uint64_t)number.real);
    }
    const tsr_number held = tsr_number_as(dtype, number);
    return held.integer == number.integer && is_negative_integer(held) == is_negative_integer(number);
}

tsr_number tsr_number_as(tsr_dtype dtype, tsr_number number)
{
    const tsr_element element = tsr_number_cast(number, dtype);
    return tsr_number_from(dtype, element.bytes);
}

tsr_label tsr_number_text(tsr_number number)
{
    if (number.kind == TSR_NUMBER_COMPLEX && number.imag != 0)
        return tsr_label_of("%.17g%+.17gj", number.real, number.imag);
    if (is_inexact(number)) return tsr_label_of("%.17g", number.real);
    return tsr_label_of(is_negative_integer(number) ? "%" PRId64 : "%" PRIu64, number.integer);
}

tsr_status tsr_number_fit(tsr_number number, tsr_dtype dtype, tsr_element *out)
{
    const int kind = tsr_dtype_kind(dtype);
    if (number.kind == TSR_NUMBER_COMPLEX && number.imag != 0 && kind != TSR_KIND_COMPLEX)
        return tsr_fail(TSR_ERR_DTYPE, "%g%+gj has an imaginary part, which %s cannot hold; use a complex dtype",
                        number.real, number.imag, tsr_dtype_name(dtype));
    if (!(kind & TSR_KINDS_INEXACT) && !is_held(number, dtype))
        return tsr_fail(TSR_ERR_DTYPE, "%s is out of bounds for %s, or not whole; use a dtype that holds it",
                        tsr_number_text(number).text, tsr_dtype_name(dtype));
    *out = tsr_number_cast(number, dtype);
    return TSR_OK;
}
