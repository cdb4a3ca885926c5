#include "src/language/lexer.h"

#include <limits.h>
#include <stdlib.h>

enum { TAB_STOP = 8 };

/* Two measures of one indentation. Where they disagree on an order, it would depend on the width of a tab. */
typedef struct indentation {
    int columns, characters;
} indentation;

typedef struct lexer {
    tsr_arena *arena;
    const tsr_source_text *source;
    const char *next;
    TSR_LIST(tsr_token) tokens;
    tsr_objects *literals;
    int open[TSR_MAX_NESTING], open_count;
    indentation indents[TSR_MAX_INDENTS + 1];
    int indent_count;
} lexer;

#define fail(lex, place, ...)                                                                                          \
    tsr_source_raise((lex)->arena, (lex)->source, (int)((place) - (lex)->source->text), __VA_ARGS__)

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/* The value of a hexadecimal digit, or 16 for any other character. */
static int digit_value(char c)
{
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 'a' + 10 : 16;
}

static bool is_digit(char c)
{
    return digit_value(c) < 10;
}

static const char *skip_name(const char *text)
{
    while (is_letter(*text) || is_digit(*text)) text++;
    return text;
}

bool tsr_is_identifier(const char *text)
{
    return is_letter(*text) && *skip_name(text) == '\0';
}

/* Make a token of the text up to `end`. */
static int add(lexer *lex, int kind, const char *end, int detail)
{
    const tsr_token token = {kind, (int)(lex->next - lex->source->text), (int)(end - lex->next), detail};
    lex->next = end;
    return TSR_PUSH(lex->arena, lex->tokens, token);
}

static void add_literal(lexer *lex, const char *end, tsr_object value)
{
    add(lex, TSR_TOKEN_LITERAL, end, TSR_PUSH(lex->arena, *lex->literals, value));
}

static const char *skip_digits(const char *text, int base)
{
    while (digit_value(*text) < base || (*text == '_' && digit_value(text[1]) < base)) text++;
    return text;
}

static tsr_object read_integer(lexer *lex, const char *digits, const char *end, int base)
{
    tsr_integer value = 0;
    for (const char *c = digits; c < end; c++)
        if (*c != '_' &&
            (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit_value(*c), &value)))
            fail(lex, lex->next, "this integer is too large: the limit is 2**127 - 1; write it as a float");
    if (base == 10 && *digits == '0' && value != 0) fail(lex, lex->next, "an integer cannot start with 0; remove it");
    return tsr_object_int(value);
}

static double read_float(lexer *lex, const char *end)
{
    char *digits = TSR_NEW(lex->arena, char, end - lex->next + 1);
    size_t length = 0;
    for (const char *c = lex->next; c < end; c++)
        if (*c != '_') digits[length++] = *c;
    return strtod(digits, NULL);
}

static const char *skip_fraction_and_exponent(const char *end)
{
    if (*end == '.') end = is_digit(end[1]) ? skip_digits(end + 1, 10) : end + 1;
    if (*end != 'e' && *end != 'E') return end;
    const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
    return is_digit(*exponent) ? skip_digits(exponent, 10) : end;
}

static void scan_number(lexer *lex)
{
    const char *const start = lex->next;
    static const int bases[UCHAR_MAX + 1] = {['b'] = 2, ['B'] = 2, ['o'] = 8, ['O'] = 8, ['x'] = 16, ['X'] = 16};
    const int prefixed = start[0] == '0' ? bases[(unsigned char)start[1]] : 0;
    const int base = prefixed ? prefixed : 10;
    const char *const digits = base == 10 ? start : start + 2;
    const char *const whole_end = skip_digits(digits, base);
    const char *end = base == 10 ? skip_fraction_and_exponent(whole_end) : whole_end;
    tsr_object value;
    if (base == 10 && (*end == 'j' || *end == 'J'))
        value = tsr_object_complex(0, read_float(lex, end++));
    else if (end > whole_end)
        value = tsr_object_float(read_float(lex, end));
    else
        value = read_integer(lex, digits, end, base);
    if (end == digits || is_letter(*end) || is_digit(*end)) fail(lex, start, "this is not a valid number");
    add_literal(lex, end, value);
}

static char unescape(lexer *lex, const char *backslash)
{
    switch (backslash[1]) {
    case 'n': return '\n';
    case 't': return '\t';
    case 'r': return '\r';
    case '\\':
    case '\'':
    case '"': return backslash[1];
    default: fail(lex, backslash, "unsupported escape; strings may hold \\n, \\t, \\r, \\\\, \\' and \\\"");
    }
}

static size_t count_quotes(const char *quote)
{
    return quote[1] == *quote && quote[2] == *quote ? 3 : 1;
}

static bool closes_string(const char *quote, const char *text)
{
    return strncmp(text, quote, count_quotes(quote)) == 0;
}

static void check_still_open(lexer *lex, const char *quote, const char *text)
{
    if (!*text || (*text == '\n' && count_quotes(quote) == 1)) fail(lex, quote, "this string is never closed");
}

/* The string of the characters from `start` to `end`. A doubled brace among them stands for one if it `has_fields`. */
static tsr_object read_string(lexer *lex, const char *start, const char *end, bool has_fields)
{
    char *text = TSR_NEW(lex->arena, char, end - start + 1);
    size_t length = 0;
    for (const char *c = start; c < end; c++) {
        c += has_fields && (*c == '{' || *c == '}');
        text[length++] = *c == '\\' ? unescape(lex, c++) : *c;
    }
    return TSR_STRING(text);
}

static void scan_string(lexer *lex)
{
    const char *const quote = lex->next;
    const char *const start = quote + count_quotes(quote);
    const char *end = start;
    for (; !closes_string(quote, end); end += *end == '\\' && end[1] ? 2 : 1) check_still_open(lex, quote, end);
    add_literal(lex, end + count_quotes(quote), read_string(lex, start, end, false));
}

static void open_group(lexer *lex, int kind, const char *end)
{
    if (lex->open_count == TSR_MAX_NESTING)
        fail(lex, lex->next, "brackets are nested deeper than the limit of %d; name some parts", TSR_MAX_NESTING);
    lex->open[lex->open_count++] = add(lex, kind, end, 0);
}

static void close_group(lexer *lex, int kind, const char *end)
{
    lex->tokens.at[lex->open[--lex->open_count]].detail = lex->tokens.count;
    add(lex, kind, end, 0);
}

static void close_bracket(lexer *lex)
{
    const char bracket = *lex->next;
    if (lex->open_count == 0) fail(lex, lex->next, "this '%c' closes nothing", bracket);
    const int opening = lex->tokens.at[lex->open[lex->open_count - 1]].kind;
    if (opening != (bracket == ')' ? '(' : '['))
        fail(lex, lex->next, "this '%c' does not match the '%c' that is open", bracket, opening);
    close_group(lex, bracket, lex->next + 1);
}

static void scan_token(lexer *lex);
static void scan_pieces(lexer *lex, const char *quote, bool is_specification);

/* A field of the f-string that starts at `quote`. */
static void scan_field(lexer *lex, const char *quote)
{
    const char *const opening = lex->next;
    open_group(lex, '{', opening + 1);
    for (const int depth = lex->open_count; lex->open_count > depth || (*lex->next != '}' && *lex->next != ':');) {
        check_still_open(lex, quote, lex->next);
        if (strchr(" \t\n", *lex->next))
            lex->next++;
        else if (*lex->next == '!' && lex->next[1] != '=')
            add(lex, '!', lex->next + 1, 0);
        else
            scan_token(lex);
    }
    if (*lex->next == ':') {
        add(lex, ':', lex->next + 1, 0);
        scan_pieces(lex, quote, true);
    }
    if (*lex->next != '}') fail(lex, opening, "this '{' is never closed");
    close_group(lex, '}', lex->next + 1);
}

/* Text and fields, up to the closing quote or a single '}'. */
static void scan_pieces(lexer *lex, const char *quote, bool is_specification)
{
    for (;;) {
        const char *end = lex->next;
        while (!closes_string(quote, end)) {
            check_still_open(lex, quote, end);
            const bool is_brace = *end == '{' || *end == '}';
            if (is_brace && (is_specification || end[1] != *end)) break;
            end += is_brace || (*end == '\\' && end[1]) ? 2 : 1;
        }
        if (end > lex->next) add_literal(lex, end, read_string(lex, lex->next, end, true));
        if (*end != '{') return;
        scan_field(lex, quote);
    }
}

static void scan_f_string(lexer *lex)
{
    const char *const quote = lex->next + 1;
    open_group(lex, TSR_TOKEN_F_STRING, quote + count_quotes(quote));
    scan_pieces(lex, quote, false);
    if (*lex->next == '}') fail(lex, lex->next, "this '}' closes nothing; write }} for the character");
    close_group(lex, TSR_TOKEN_F_STRING_END, lex->next + count_quotes(quote));
}

static void scan_name(lexer *lex)
{
    const char *const end = skip_name(lex->next);
    if (end - lex->next > 1 || (*end != '\'' && *end != '"'))
        add(lex, TSR_TOKEN_NAME, end, 0);
    else if (*lex->next == 'f' || *lex->next == 'F')
        scan_f_string(lex);
    else
        fail(lex, lex->next, "the only prefix that a string may have is f");
}

static void scan_punctuation(lexer *lex)
{
    const char *const start = lex->next;
    for (int i = 0; tsr_operators[i].text; i++) {
        if (*start != *tsr_operators[i].text || (tsr_operators[i].text[1] && start[1] != tsr_operators[i].text[1]))
            continue;
        const char *const end = start + strlen(tsr_operators[i].text);
        const bool updates = tsr_operators[i].updates && *end == '=';
        add(lex, updates ? TSR_TOKEN_UPDATE : TSR_TOKEN_OPERATOR, end + updates, tsr_operators[i].op);
        return;
    }
    if (strncmp(start, "...", 3) == 0)
        add_literal(lex, start + 3, (tsr_object){.kind = TSR_OBJECT_ELLIPSIS});
    else if (strchr(",:;.=", *start))
        add(lex, *start, start + 1, 0);
    else if (*start > ' ' && *start < 0x7F)
        fail(lex, start, "the character '%c' has no meaning here", *start);
    else
        fail(lex, start, "unexpected byte 0x%02X; outside strings and comments, write ASCII", (unsigned char)*start);
}

static void scan_token(lexer *lex)
{
    const char c = *lex->next;
    if (is_letter(c))
        scan_name(lex);
    else if (is_digit(c) || (c == '.' && is_digit(lex->next[1])))
        scan_number(lex);
    else if (c == '\'' || c == '"')
        scan_string(lex);
    else if (c == '(' || c == '[')
        open_group(lex, c, lex->next + 1);
    else if (c == ')' || c == ']')
        close_bracket(lex);
    else
        scan_punctuation(lex);
}

static void change_indentation(lexer *lex, indentation found)
{
    const indentation *level = &lex->indents[lex->indent_count];
    if (found.columns > level->columns && found.characters > level->characters) {
        if (lex->indent_count == TSR_MAX_INDENTS)
            fail(lex, lex->next, "blocks are nested deeper than the limit of %d", TSR_MAX_INDENTS);
        lex->indents[++lex->indent_count] = found;
        add(lex, TSR_TOKEN_INDENT, lex->next, 0);
        return;
    }
    for (; found.columns < level->columns; level--, lex->indent_count--) add(lex, TSR_TOKEN_DEDENT, lex->next, 0);
    if (found.columns != level->columns || found.characters != level->characters)
        fail(lex, lex->next, "this indentation matches no outer level; check for a mix of tabs and spaces");
}

/* One logical line, which brackets and backslashes may continue. */
static void scan_line(lexer *lex)
{
    indentation found = {0, 0};
    for (; *lex->next == ' ' || *lex->next == '\t'; lex->next++, found.characters++)
        found.columns += *lex->next == ' ' ? 1 : TAB_STOP - found.columns % TAB_STOP;
    bool blank = true;
    while (*lex->next && (*lex->next != '\n' || lex->open_count > 0)) {
        if (*lex->next == '#') {
            lex->next += strcspn(lex->next, "\n");
        } else if (*lex->next == '\\' && lex->next[1] == '\n') {
            lex->next += 2;
        } else if (strchr(" \t\f\n", *lex->next)) {
            lex->next++;
        } else {
            if (blank) change_indentation(lex, found);
            blank = false;
            scan_token(lex);
        }
    }
    if (!blank) add(lex, TSR_TOKEN_NEWLINE, lex->next, 0);
    if (*lex->next) lex->next++;
}

const tsr_token *tsr_tokenize(tsr_arena *arena, const tsr_source_text *source, tsr_objects *literals)
{
    lexer lex = {.arena = arena, .source = source, .next = source->text, .literals = literals};
    while (*lex.next) scan_line(&lex);
    if (lex.open_count > 0) {
        const tsr_token *opening = &lex.tokens.at[lex.open[lex.open_count - 1]];
        tsr_source_raise(arena, source, opening->at, "this '%c' is never closed", opening->kind);
    }
    change_indentation(&lex, (indentation){0, 0});
    add(&lex, TSR_TOKEN_END, lex.next, 0);
    return lex.tokens.at;
}
