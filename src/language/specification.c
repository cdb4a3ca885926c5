/* Python's format specifications: [[fill]align][sign][z][#][0][width][grouping][.precision][type]. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "src/language/format.h"
#include "src/language/text.h"

enum { MOST_WIDTH = 10000, DEFAULT_PRECISION = 6 };

typedef struct specification {
    tsr_tracer *tracer;
    const char *text;
    const tsr_object *value;
    char fill[5]; /* It is one character of UTF-8. */
    char align, sign, grouping, type;
    bool drops_negative_zero, is_alternate;
    int width, precision; /* The precision is -1 if none is given. */
} specification;

_Noreturn static void refuse(const specification *spec)
{
    tsr_refuse(spec->tracer, TSR_ERR_PROGRAM, "'%.100s' is not a format for %s", spec->text,
               tsr_object_describe(spec->value).text);
}

static bool is_one_of(char c, const char *choices)
{
    return c && strchr(choices, c);
}

/* Take the next character if it is one of these, and give it or 0. */
static char take(const char **next, const char *choices)
{
    return is_one_of(**next, choices) ? *(*next)++ : 0;
}

static int take_number(const specification *spec, const char **next)
{
    int number = 0;
    for (char digit; (digit = take(next, "0123456789"));) {
        number = 10 * number + digit - '0';
        if (number > MOST_WIDTH)
            tsr_refuse(spec->tracer, TSR_ERR_PROGRAM, "a width or precision is over the limit of %d", MOST_WIDTH);
    }
    return number;
}

/* The bytes of the first `most` characters of UTF-8 text. `*characters` becomes their number. */
static size_t measure(const char *text, int most, int *characters)
{
    size_t bytes = 0;
    for (*characters = 0; text[bytes] && *characters < most; ++*characters) do
            bytes++;
        while (((unsigned char)text[bytes] & 0xC0) == 0x80);
    return bytes;
}

static void parse(specification *spec)
{
    const char *next = spec->text;
    int characters;
    const size_t first = measure(next, 1, &characters);
    if (first < sizeof spec->fill && is_one_of(next[first], "<>=^")) {
        memcpy(spec->fill, next, first);
        next += first;
    }
    spec->align = take(&next, "<>=^");
    spec->sign = take(&next, "+- ");
    spec->drops_negative_zero = take(&next, "z");
    spec->is_alternate = take(&next, "#");
    const bool is_number = spec->value->kind != TSR_OBJECT_STRING;
    const bool pads_with_zeros = !*spec->fill && take(&next, "0");
    if (!*spec->fill) *spec->fill = pads_with_zeros ? '0' : ' ';
    if (!spec->align && is_number) spec->align = pads_with_zeros ? '=' : '>';
    spec->width = take_number(spec, &next);
    spec->grouping = take(&next, ",_");
    const bool has_precision = take(&next, ".");
    if (has_precision && !isdigit((unsigned char)*next)) refuse(spec);
    spec->precision = has_precision ? take_number(spec, &next) : -1;
    spec->type = take(&next, "bdeEfFgGosxX%");
    if (*next) refuse(spec);
}

/* With '=', the padding comes between `prefix` and `body`. */
static void add_padded(tsr_string *text, const specification *spec, const char *prefix, const char *body)
{
    int characters;
    measure(body, spec->width, &characters);
    const int padding = spec->width - characters - (int)strlen(prefix);
    int before = spec->align == '>' ? padding : 0;
    if (spec->align == '^') before = padding / 2;
    const int between = spec->align == '=' ? padding : 0;
    tsr_string_repeat(text, spec->fill, before);
    tsr_string_add(text, prefix);
    tsr_string_repeat(text, spec->fill, between);
    tsr_string_add(text, body);
    tsr_string_repeat(text, spec->fill, padding - before - between);
}

static void add_string(tsr_string *text, const specification *spec)
{
    const bool has_number_option = spec->sign || spec->drops_negative_zero || spec->is_alternate || spec->grouping;
    if (has_number_option || spec->align == '=' || (spec->type && spec->type != 's')) refuse(spec);
    int characters;
    const size_t bytes = measure(spec->value->text, spec->precision < 0 ? INT32_MAX : spec->precision, &characters);
    add_padded(text, spec, "", tsr_arena_format(&spec->tracer->scratch, "%.*s", (int)bytes, spec->value->text));
}

/* Part the digits that `number` starts with into groups, with zeros in front until it has `width` characters. */
static const char *grouped(const specification *spec, const char *number, int width)
{
    const bool is_decimal = !is_one_of(spec->type, "boxX");
    const int size = is_decimal ? 3 : 4;
    const int digits = (int)(is_decimal ? strspn(number, "0123456789") : strlen(number));
    if (!spec->grouping || digits == 0) return number;
    int count = digits;
    while (count + (count - 1) / size + (int)strlen(number + digits) < width) count++;
    tsr_string text = {.tracer = spec->tracer};
    for (int left = count; left > 0; left--) {
        tsr_string_add_bytes(&text, left > digits ? "0" : &number[digits - left], 1);
        if (left > 1 && (left - 1) % size == 0) tsr_string_add_bytes(&text, &spec->grouping, 1);
    }
    tsr_string_add(&text, number + digits);
    return text.at;
}

static const char *sign_of(char option, bool is_negative)
{
    if (is_negative) return "-";
    if (option == ' ') return " ";
    return option == '+' ? "+" : "";
}

static void add_number(tsr_string *text, const specification *spec, const char *prefix, const char *magnitude)
{
    const bool groups_padding = spec->align == '=' && strcmp(spec->fill, "0") == 0;
    add_padded(text, spec, prefix, grouped(spec, magnitude, groups_padding ? spec->width - (int)strlen(prefix) : 0));
}

static void add_integer(tsr_string *text, const specification *spec, tsr_integer value)
{
    int base = 10;
    if (is_one_of(spec->type, "bo")) base = spec->type == 'b' ? 2 : 8;
    if (is_one_of(spec->type, "xX")) base = 16;
    if (spec->precision >= 0 || spec->drops_negative_zero || (base != 10 && spec->grouping == ',')) refuse(spec);
    const char *alphabet = spec->type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    char digits[8 * sizeof value + 1] = "";
    char *first = digits + sizeof digits - 1;
    tsr_integer rest = value;
    do *--first = alphabet[abs((int)(rest % base))];
    while ((rest /= base) != 0);
    const char marker[] = {spec->is_alternate && base != 10 ? '0' : '\0', spec->type, '\0'};
    add_number(text, spec, tsr_label_of("%s%s", sign_of(spec->sign, value < 0), marker).text, first);
}

/* As the type 'g'. A float that has no type shows a point, and so takes an exponent one digit sooner. */
static const char *general(const specification *spec, double size, bool shows_point)
{
    tsr_arena *scratch = &spec->tracer->scratch;
    const int digits = spec->precision < 0 ? DEFAULT_PRECISION : (int)tsr_max64(spec->precision, 1);
    char *text = tsr_arena_format(scratch, "%#.*e", digits - 1, size);
    const int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    const bool is_positional = exponent >= -4 && exponent < digits - shows_point;
    if (is_positional) text = tsr_arena_format(scratch, "%#.*f", digits - 1 - exponent, size);
    if (spec->is_alternate) return text;
    const size_t mantissa = strcspn(text, "e");
    size_t kept = mantissa;
    while (text[kept - 1] == '0') kept--;
    if (text[kept - 1] == '.') kept = is_positional && shows_point ? kept + 1 : kept - 1;
    return tsr_arena_format(scratch, "%.*s%s", (int)kept, text, text + mantissa);
}

/* The fewest digits that give the value back. */
static const char *shortest(const specification *spec, double size, bool shows_point)
{
    const tsr_object number = tsr_object_float(size);
    const tsr_label label = tsr_format_number(&number);
    const int whole = (int)strcspn(label.text, ".e");
    const char *rest = label.text + whole;
    if (!shows_point && strcmp(rest, ".0") == 0) rest = "";
    const char *point = spec->is_alternate && *rest != '.' ? "." : "";
    return tsr_arena_format(&spec->tracer->scratch, "%.*s%s%s", whole, label.text, point, rest);
}

static const char *lower_case_magnitude(const specification *spec, double size, bool shows_point)
{
    tsr_arena *scratch = &spec->tracer->scratch;
    const int precision = spec->precision < 0 ? DEFAULT_PRECISION : spec->precision;
    if (!isfinite(size)) return isnan(size) ? "nan" : "inf";
    if (is_one_of(spec->type, "fF%"))
        return tsr_arena_format(scratch, spec->is_alternate ? "%#.*f" : "%.*f", precision, size);
    if (is_one_of(spec->type, "eE"))
        return tsr_arena_format(scratch, spec->is_alternate ? "%#.*e" : "%.*e", precision, size);
    if (!spec->type && spec->precision < 0) return shortest(spec, size, shows_point);
    return general(spec, size, shows_point && !spec->type);
}

/* The text of a float without its sign. */
static const char *magnitude_of(const specification *spec, double value, bool shows_point, bool *is_negative)
{
    const bool is_percentage = spec->type == '%';
    const char *lower = lower_case_magnitude(spec, fabs(is_percentage ? value * 100 : value), shows_point);
    char *text = tsr_arena_format(&spec->tracer->scratch, "%s%s", lower, is_percentage ? "%" : "");
    for (char *c = text; *c && is_one_of(spec->type, "EFG"); c++) *c = (char)toupper((unsigned char)*c);
    *is_negative = signbit(value) && !isnan(value) && !(spec->drops_negative_zero && strtod(text, NULL) == 0);
    return text;
}

static void add_complex_part(tsr_string *text, const specification *spec, double value, char sign)
{
    bool is_negative;
    const char *magnitude = magnitude_of(spec, value, false, &is_negative);
    tsr_string_add(text, sign_of(sign, is_negative));
    tsr_string_add(text, grouped(spec, magnitude, 0));
}

static void add_complex(tsr_string *text, const specification *spec, double real, double imag)
{
    if (spec->type == '%' || spec->align == '=' || *spec->fill == '0') refuse(spec);
    const bool shows_real = spec->type || real != 0 || signbit(real);
    const bool is_enclosed = shows_real && !spec->type;
    tsr_string body = {.tracer = spec->tracer};
    tsr_string_add(&body, is_enclosed ? "(" : "");
    if (shows_real) add_complex_part(&body, spec, real, spec->sign);
    add_complex_part(&body, spec, imag, shows_real ? '+' : spec->sign);
    tsr_string_add(&body, is_enclosed ? "j)" : "j");
    add_padded(text, spec, "", body.at);
}

/* NumPy formats a scalar as the Python number of the same value. */
static void add_single(tsr_string *text, const specification *spec)
{
    const tsr_object number = tsr_to_single(spec->tracer, spec->value);
    const bool is_whole = tsr_is_kind(number.dtype, TSR_KINDS_BITS);
    const bool wants_integer = is_one_of(spec->type, "bdoxX");
    if (spec->type == 's' || (wants_integer && !is_whole)) refuse(spec);
    if (is_whole && (wants_integer || !spec->type)) {
        add_integer(text, spec, number.integer);
    } else if (tsr_is_kind(number.dtype, TSR_KIND_COMPLEX)) {
        add_complex(text, spec, number.real, number.imag);
    } else {
        bool is_negative;
        const char *magnitude = magnitude_of(spec, tsr_object_real(&number), true, &is_negative);
        add_number(text, spec, sign_of(spec->sign, is_negative), magnitude);
    }
}

void tsr_string_add_formatted(tsr_string *text, const tsr_object *object, const char *format)
{
    specification spec = {text->tracer, format, .value = object};
    const bool is_single = tsr_is_numeric(object) && tsr_object_shape(object)->ndim == 0;
    if (!*spec.text && !(is_single && object->dtype != TSR_BOOL)) {
        tsr_string_add_str(text, object);
        return;
    }
    if (!is_single && object->kind != TSR_OBJECT_STRING) refuse(&spec);
    parse(&spec);
    (is_single ? add_single : add_string)(text, &spec);
}
