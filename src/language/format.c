#include "src/language/format.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_DECIMALS = 8 };

/* The fewest digits that tell a finite value from the others of its dtype: d.ddd times 10 to `exponent`. */
typedef struct digits {
    int decimals, exponent;
} digits;

static double rounded(double value, tsr_dtype dtype)
{
    const tsr_element element = tsr_number_cast(tsr_number_real(value), dtype);
    return tsr_number_from(dtype, &element).real;
}

static digits shortest(double value, tsr_dtype dtype, int most_decimals)
{
    char text[40];
    int decimals = 0;
    for (;; decimals++) {
        snprintf(text, sizeof text, "%.*e", decimals, value);
        if (decimals == most_decimals || rounded(strtod(text, NULL), dtype) == value) break;
    }
    const char *mark = strchr(text, 'e');
    for (const char *last = mark - 1; decimals > 0 && *last == '0'; last--) decimals--;
    return (digits){decimals, (int)strtol(mark + 1, NULL, 10)};
}

/* From here on NumPy writes an exponent: where the dtype has no digits left for a fraction. */
static double positional_limit(tsr_dtype dtype, double of_float64)
{
    if (dtype == TSR_FLOAT64) return of_float64;
    return dtype == TSR_FLOAT32 ? 1e6 : 1e3;
}

static tsr_label lone_float(double value, tsr_dtype dtype, bool plus, int fewest_decimals)
{
    tsr_label label;
    const char *sign = plus ? "+" : "";
    if (signbit(value) && !isnan(value)) sign = "-";
    value = fabs(value);
    if (!isfinite(value)) {
        snprintf(label.text, sizeof label.text, "%s%s", sign, isnan(value) ? "nan" : "inf");
        return label;
    }
    const digits needed = shortest(value, dtype, 16);
    if (value != 0 && (value < 1e-4 || value >= positional_limit(dtype, 1e16)))
        snprintf(label.text, sizeof label.text, "%s%.*e", sign, needed.decimals, value);
    else
        snprintf(label.text, sizeof label.text, "%s%.*f", sign,
                 (int)tsr_max64(needed.decimals - needed.exponent, fewest_decimals), value);
    return label;
}

tsr_label tsr_format_number(const tsr_object *number)
{
    if (number->dtype == TSR_BOOL) return number->integer ? (tsr_label){"True"} : (tsr_label){"False"};
    if (tsr_is_kind(number->dtype, TSR_KINDS_INTEGER)) return tsr_integer_text(number->integer);
    const tsr_dtype dtype = tsr_dtype_real(number->dtype);
    if (dtype == number->dtype) return lone_float(number->real, dtype, false, 1);
    tsr_label label;
    if (number->real == 0 && !signbit(number->real))
        snprintf(label.text, sizeof label.text, "%.40sj", lone_float(number->imag, dtype, false, 0).text);
    else
        snprintf(label.text, sizeof label.text, "(%.40s%.40sj)", lone_float(number->real, dtype, false, 0).text,
                 lone_float(number->imag, dtype, true, 0).text);
    return label;
}

/* A finite value with no padding to the left or right. */
static tsr_label array_float(const tsr_float_format *format, tsr_dtype dtype, double value)
{
    tsr_label label;
    if (format->scientific) {
        snprintf(label.text, sizeof label.text, format->plus ? "%+#.*e" : "%#.*e", format->decimals, value);
        char *exponent = strchr(label.text, 'e') + 2;
        snprintf(exponent, 24, "%0*ld", format->exponent_digits, strtol(exponent, NULL, 10));
        return label;
    }
    const digits needed = shortest(value, dtype, 16);
    const int decimals = (int)tsr_min64(tsr_max64(needed.decimals - needed.exponent, 0), MOST_DECIMALS);
    int length = snprintf(label.text, sizeof label.text, format->plus ? "%+#.*f" : "%#.*f", decimals, value);
    while (label.text[length - 1] == '0') label.text[--length] = '\0';
    return label;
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

static tsr_float_format choose_float(const column *values, bool plus)
{
    tsr_float_format format = {.scientific = needs_exponent(values), .plus = plus, .exponent_digits = 2};
    int word = 0; /* the longest of nan, inf and -inf that is there */
    for (int64_t i = 0; i < values->count; i++) {
        const double value = column_at(values, i);
        if (!isfinite(value)) {
            widen(&word, 3 + (plus || value < 0));
        } else if (format.scientific) {
            const digits needed = shortest(value, values->dtype, MOST_DECIMALS);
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

/* `suffix` comes before the padding on the right. */
static int write_float(char *text, const tsr_float_format *format, tsr_dtype dtype, double value, const char *suffix)
{
    const bool finite = isfinite(value);
    const tsr_label label = finite ? array_float(format, dtype, value) : lone_float(value, dtype, format->plus, 0);
    const int padding = format->left + 1 + format->right - (int)strlen(label.text);
    const int before = finite ? format->left - (int)strcspn(label.text, ".") : padding;
    return snprintf(text, 64, "%*s%.30s%s%*s", before, "", label.text, suffix, padding - before, "");
}

tsr_label tsr_format_element(const tsr_format *format, const void *element)
{
    const tsr_object number = tsr_object_scalar(format->dtype, element);
    const tsr_dtype part = tsr_dtype_real(format->dtype);
    tsr_label label;
    if (tsr_is_kind(format->dtype, TSR_KINDS_BITS)) {
        snprintf(label.text, sizeof label.text, "%*.40s", format->integer_width, tsr_format_number(&number).text);
        return label;
    }
    const int length = write_float(label.text, &format->real, part, number.real, "");
    if (part != format->dtype) write_float(label.text + length, &format->imag, part, number.imag, "j");
    return label;
}
