#include "src/language/format.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_DECIMALS = 8, ALL_DECIMALS = 16 };

/* A finite value that is not negative, as `whole` with a point before its last `decimals` digits, times 10 to
 * `exponent`. There is one digit before that point. */
typedef struct digits {
    unsigned long long whole;
    int decimals, exponent;
} digits;

static double rounded(double value, tsr_dtype dtype)
{
    return tsr_number_as(dtype, tsr_number_real(value)).real;
}

static digits nearest(double value, int decimals)
{
    char text[40];
    snprintf(text, sizeof text, "%#.*e", decimals, value);
    text[1] = text[0]; /* The first digit covers the point, so that the digits read as one integer. */
    char *mark = NULL;
    const unsigned long long whole = strtoull(text + 1, &mark, 10);
    return (digits){whole, decimals, (int)strtol(mark + 1, NULL, 10)};
}

static double read_back(digits number, tsr_dtype dtype)
{
    const tsr_label label = tsr_label_of("%llue%d", number.whole, number.exponent - number.decimals);
    return dtype == TSR_FLOAT32 ? strtof(label.text, NULL) : rounded(strtod(label.text, NULL), dtype);
}

/* The fewest digits that tell a value from the others of its dtype, or else the nearest with `most_decimals`. */
static digits shortest(double value, tsr_dtype dtype, int most_decimals)
{
    int binary_exponent = 0;
    const bool is_power_of_two = frexp(value, &binary_exponent) == 0.5;
    for (int decimals = 0; decimals <= most_decimals; decimals++) {
        digits number = nearest(value, decimals);
        if (read_back(number, dtype) == value) return number;
        /* The gap above a power of two is twice that below, so digits above may do where nearer ones below do not.
         * A last 9 would become a 0, and those digits were tried without it. */
        if (!is_power_of_two || number.whole % 10 == 9) continue;
        number.whole++;
        if (read_back(number, dtype) == value) return number;
    }
    digits number = nearest(value, most_decimals);
    for (; number.decimals > 0 && number.whole % 10 == 0; number.decimals--) number.whole /= 10;
    return number;
}

static const char *sign_text(double value, bool plus)
{
    if (signbit(value) && !isnan(value)) return "-";
    return plus ? "+" : "";
}

/* As in 1.5e-07. A point with no digit after it is written only if it is `forced`. */
static tsr_label with_exponent(const char *sign, digits number, bool forced, int exponent_digits)
{
    char all[24];
    snprintf(all, sizeof all, "%0*llu", number.decimals + 1, number.whole);
    return tsr_label_of("%s%c%s%se%+0*d", sign, all[0], forced || number.decimals > 0 ? "." : "", all + 1,
                        exponent_digits + 1, number.exponent);
}

/* As in 0.0015 or 1500, for exponents from -9 to 15. A whole number is followed by `ending`. */
static tsr_label without_exponent(const char *sign, digits number, const char *ending)
{
    int places = number.decimals - number.exponent;
    for (; places < 0; places++) number.whole *= 10;
    char all[40];
    const int before = snprintf(all, sizeof all, "%0*llu", places + 1, number.whole) - places;
    return tsr_label_of("%s%.*s%s%s", sign, before, all, places > 0 ? "." : ending, all + before);
}

/* From here on NumPy writes an exponent: where the dtype has no digits left for a fraction. */
static double positional_limit(tsr_dtype dtype, double of_float64)
{
    if (dtype == TSR_FLOAT64) return of_float64;
    return dtype == TSR_FLOAT32 ? 1e6 : 1e3;
}

static tsr_label lone_float(double value, tsr_dtype dtype, bool plus, const char *ending)
{
    const char *sign = sign_text(value, plus);
    value = fabs(value);
    if (!isfinite(value)) return tsr_label_of("%s%s", sign, isnan(value) ? "nan" : "inf");
    const digits needed = shortest(value, dtype, ALL_DECIMALS);
    if (value != 0 && (value < 1e-4 || value >= positional_limit(dtype, 1e16)))
        return with_exponent(sign, needed, false, 2);
    return without_exponent(sign, needed, ending);
}

tsr_label tsr_format_number(const tsr_object *number)
{
    if (number->dtype == TSR_BOOL) return number->integer ? (tsr_label){"True"} : (tsr_label){"False"};
    if (tsr_is_kind(number->dtype, TSR_KINDS_INTEGER)) return tsr_integer_text(number->integer);
    const tsr_dtype dtype = tsr_dtype_real(number->dtype);
    if (dtype == number->dtype) return lone_float(number->real, dtype, false, ".0");
    const bool is_imaginary = number->real == 0 && !signbit(number->real);
    const tsr_label imag = lone_float(number->imag, dtype, !is_imaginary, "");
    if (is_imaginary) return tsr_label_of("%sj", imag.text);
    return tsr_label_of("(%s%sj)", lone_float(number->real, dtype, false, "").text, imag.text);
}

/* A finite value with no padding to the left or right. */
static tsr_label array_float(const tsr_float_style *format, tsr_dtype dtype, double value)
{
    const char *sign = sign_text(value, format->plus);
    value = fabs(value);
    if (format->scientific) {
        /* Where other elements need more digits, this one is padded with its true ones. */
        const digits needed = shortest(value, dtype, format->decimals);
        const digits shown = needed.decimals == format->decimals ? needed : nearest(value, format->decimals);
        return with_exponent(sign, shown, true, format->exponent_digits);
    }
    const int most_decimals = MOST_DECIMALS + nearest(value, ALL_DECIMALS).exponent;
    return without_exponent(sign, shortest(value, dtype, most_decimals), ".");
}

static void widen(int *width, size_t needed)
{
    if ((int)needed > *width) *width = (int)needed;
}

/* `count` floats, `stride` bytes apart. */
typedef struct column {
    tsr_dtype dtype;
    int64_t count, stride;
    const char *first;
} column;

static double column_at(const column *values, int64_t i)
{
    return tsr_number_from(values->dtype, values->first + i * values->stride).real;
}

static bool needs_exponent(const column *values)
{
    double largest = 0;
    double smallest = INFINITY;
    for (int64_t i = 0; i < values->count; i++) {
        const double size = fabs(column_at(values, i));
        if (!isfinite(size) || size == 0) continue;
        largest = fmax(largest, size);
        smallest = fmin(smallest, size);
    }
    return largest >= positional_limit(values->dtype, 1e8) || smallest < rounded(1e-4, values->dtype) ||
           rounded(largest / smallest, values->dtype) > 1000;
}

static tsr_float_style choose_float(const column *values, bool plus)
{
    tsr_float_style format = {.scientific = needs_exponent(values), .plus = plus, .exponent_digits = 2};
    int word = 0; /* It is the length of the longest of nan, inf and -inf among the values. */
    for (int64_t i = 0; i < values->count; i++) {
        const double value = column_at(values, i);
        if (!isfinite(value)) {
            widen(&word, 3 + (plus || value < 0));
        } else if (format.scientific) {
            const digits needed = shortest(fabs(value), values->dtype, MOST_DECIMALS);
            widen(&format.left, 1 + (plus || signbit(value)));
            widen(&format.decimals, (size_t)needed.decimals);
            widen(&format.exponent_digits, abs(needed.exponent) >= 100 ? 3 : 2);
            format.right = format.decimals + 2 + format.exponent_digits;
        } else {
            const tsr_label label = array_float(&format, values->dtype, value);
            const size_t point = strcspn(label.text, ".");
            widen(&format.left, point);
            widen(&format.right, strlen(label.text) - point - 1);
        }
    }
    format.left = (int)tsr_max64(format.left, word - format.right - 1);
    return format;
}

tsr_format tsr_format_choose(tsr_dtype dtype, int64_t count, const char *elements)
{
    tsr_format format = {.dtype = dtype, .integer_width = dtype == TSR_BOOL ? 5 : 0};
    column values = {tsr_dtype_real(dtype), count, (int64_t)tsr_dtype_size(dtype), elements};
    for (int64_t i = 0; tsr_is_kind(dtype, TSR_KINDS_INTEGER) && i < count; i++) {
        const tsr_object number = tsr_object_scalar(dtype, elements + i * values.stride);
        widen(&format.integer_width, strlen(tsr_format_number(&number).text));
    }
    if (tsr_is_kind(dtype, TSR_KINDS_INEXACT)) format.real = choose_float(&values, false);
    values.first += values.stride / 2;
    if (tsr_is_kind(dtype, TSR_KIND_COMPLEX)) format.imag = choose_float(&values, true);
    return format;
}

/* A float in the common width of its array. `suffix` comes before the padding on the right. */
static tsr_label padded_float(const tsr_float_style *format, tsr_dtype dtype, double value, const char *suffix)
{
    const bool finite = isfinite(value);
    const tsr_label label = finite ? array_float(format, dtype, value) : lone_float(value, dtype, format->plus, "");
    const int padding = format->left + 1 + format->right - (int)strlen(label.text);
    const int before = finite ? format->left - (int)strcspn(label.text, ".") : padding;
    return tsr_label_of("%*s%s%s%*s", before, "", label.text, suffix, padding - before, "");
}

tsr_label tsr_format_element(const tsr_format *format, const void *element)
{
    const tsr_object number = tsr_object_scalar(format->dtype, element);
    if (tsr_is_kind(format->dtype, TSR_KINDS_BITS))
        return tsr_label_of("%*s", format->integer_width, tsr_format_number(&number).text);
    const tsr_dtype part = tsr_dtype_real(format->dtype);
    const tsr_label real = padded_float(&format->real, part, number.real, "");
    if (part == format->dtype) return real;
    return tsr_label_of("%s%s", real.text, padded_float(&format->imag, part, number.imag, "j").text);
}
