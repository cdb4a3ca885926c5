/* The parser of expressions, by precedence climbing. It loops over a + b + c, so such a sum may be of any length. */
#include <stdio.h>

#include "src/language/parser.h"

enum precedence { NOT_BINARY, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, TERM, SIGN, POWER };

static const char *const keywords[] = {
    "and",  "as",       "assert",  "async", "await", "break",  "class", "continue", "def",  "del",   "elif",
    "else", "except",   "finally", "for",   "from",  "global", "if",    "import",   "in",   "is",    "lambda",
    "not",  "nonlocal", "or",      "pass",  "raise", "return", "try",   "while",    "with", "yield",
};

static const char *text_of(const tsr_parser *parser, const tsr_token *token)
{
    return parser->code->source.text + token->at;
}

static bool is_word(const tsr_parser *parser, const tsr_token *token, const char *word)
{
    return token->kind == TSR_TOKEN_NAME && *text_of(parser, token) == *word &&
           strncmp(text_of(parser, token), word, (size_t)token->length) == 0 && word[token->length] == '\0';
}

static bool is_keyword(const tsr_parser *parser, const tsr_token *token)
{
    for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++)
        if (is_word(parser, token, keywords[i])) return true;
    return false;
}

/* Say that `wanted` should stand in place of the next token. */
_Noreturn static void refuse_token(tsr_parser *parser, const char *wanted)
{
    const tsr_token *token = parser->next;
    const int length = (int)tsr_min64(token->length, 40);
    if (token->kind == TSR_TOKEN_INDENT) tsr_parser_fail(parser, token, "syntax error: unexpected indentation");
    if (length == 0) tsr_parser_fail(parser, token, "syntax error: expected %s before the end of the line", wanted);
    if (is_keyword(parser, token))
        tsr_parser_fail(parser, token, "syntax error: '%.*s' is not supported here; expected %s", length,
                        text_of(parser, token), wanted);
    tsr_parser_fail(parser, token, "syntax error: expected %s, but found '%.*s'", wanted, length,
                    text_of(parser, token));
}

bool tsr_parser_accept(tsr_parser *parser, int kind)
{
    const bool found = parser->next->kind == kind;
    parser->next += found;
    return found;
}

bool tsr_parser_accept_word(tsr_parser *parser, const char *word)
{
    const bool found = is_word(parser, parser->next, word);
    parser->next += found;
    return found;
}

void tsr_parser_expect(tsr_parser *parser, int kind, const char *wanted)
{
    if (!tsr_parser_accept(parser, kind)) refuse_token(parser, wanted);
}

int tsr_parser_emit(tsr_parser *parser, const tsr_token *token, tsr_opcode opcode, int operand, int count)
{
    const tsr_stack_instruction instruction = {.opcode = opcode, .operand = operand, .count = count, .at = token->at};
    return TSR_PUSH(&parser->code->arena, parser->code->instructions, instruction);
}

void tsr_parser_emit_constant(tsr_parser *parser, const tsr_token *token, tsr_object value)
{
    tsr_parser_emit(parser, token, TSR_DO_CONSTANT, TSR_PUSH(&parser->code->arena, parser->code->literals, value), 0);
}

static const char *take_word(tsr_parser *parser)
{
    const tsr_token *token = parser->next;
    tsr_parser_expect(parser, TSR_TOKEN_NAME, "a name");
    return memcpy(TSR_NEW(&parser->code->arena, char, token->length + 1), text_of(parser, token),
                  (size_t)token->length);
}

static bool ends_items(int kind)
{
    return kind == ')' || kind == ']' || kind == ';' || kind == '=' || kind == TSR_TOKEN_NEWLINE;
}

/* One item as it is, or a tuple if there is a comma. */
static void parse_tuple(tsr_parser *parser, void (*parse_item)(tsr_parser *))
{
    const tsr_token *start = parser->next;
    parse_item(parser);
    if (parser->next->kind != ',') return;
    int count = 1;
    for (; tsr_parser_accept(parser, ',') && !ends_items(parser->next->kind); count++) parse_item(parser);
    tsr_parser_emit(parser, start, TSR_DO_COLLECT, TSR_OBJECT_TUPLE, count);
}

void tsr_parse_expressions(tsr_parser *parser)
{
    parse_tuple(parser, tsr_parse_expression);
}

/* Parse the items of a list, or with a `site` the arguments of a call, and the closing bracket. Returns their number.
 */
static int parse_items(tsr_parser *parser, tsr_call_site *site)
{
    const int closing = site ? ')' : ']';
    int count = 0;
    while (parser->next->kind != closing) {
        if (site && parser->next->kind == TSR_TOKEN_NAME && parser->next[1].kind == '=') {
            const char *keyword = take_word(parser);
            TSR_PUSH(&parser->code->arena, site->keywords, keyword);
            parser->next++;
        } else if (site && site->keywords.count > 0) {
            tsr_parser_fail(parser, parser->next, "syntax error: a positional argument follows a keyword argument");
        }
        tsr_parse_expression(parser);
        count++;
        if (!tsr_parser_accept(parser, ',')) break;
    }
    tsr_parser_expect(parser, closing, site ? "',' or ')'" : "',' or ']'");
    return count;
}

/* A word, with the one after the dot if the first is a module such as linalg. */
static const char *take_dotted_name(tsr_parser *parser)
{
    const char *name = take_word(parser);
    while (parser->next->kind == '.' && tsr_is_module(name)) {
        parser->next++;
        const char *member = take_word(parser);
        const size_t size = strlen(name) + strlen(member) + 2;
        char *dotted = TSR_NEW(&parser->code->arena, char, size);
        snprintf(dotted, size, "%s.%s", name, member);
        name = dotted;
    }
    return name;
}

/* Whether the next words name a function of a module, as linalg.solve does with no `np.` before it. */
static bool is_at_dotted_name(tsr_parser *parser)
{
    const tsr_token *start = parser->next;
    if (start->kind != TSR_TOKEN_NAME || start[1].kind != '.' || start[2].kind != TSR_TOKEN_NAME) return false;
    const char *name = take_dotted_name(parser);
    parser->next = start;
    return strchr(name, '.') && tsr_function_find(name, TSR_FORM_FUNCTION, NULL);
}

static void parse_numpy_name(tsr_parser *parser)
{
    const tsr_token *token = parser->next;
    tsr_suggestion suggestion = {.name = take_dotted_name(parser)};
    const tsr_object value = tsr_builtin_find(suggestion.name);
    if (value.kind == TSR_OBJECT_UNSET) {
        tsr_builtin_suggest(&suggestion);
        tsr_parser_fail(parser, token, "unknown name 'np.%.100s'%s", suggestion.name,
                        tsr_suggestion_text(&suggestion, "; the language has only a part of NumPy"));
    }
    tsr_parser_emit_constant(parser, token, value);
}

static void parse_variable(tsr_parser *parser)
{
    const tsr_token *token = parser->next++;
    const int index = tsr_bytecode_add_name(parser->code, text_of(parser, token), (size_t)token->length);
    tsr_name *name = &parser->code->names.at[index];
    if (name->first_read < 0) name->first_read = token->at;
    name->result = false;
    parser->code->prints |= is_word(parser, token, "print");
    tsr_parser_emit(parser, token, TSR_DO_LOAD, index, 0);
}

static void parse_atom(tsr_parser *parser)
{
    const tsr_token *token = parser->next;
    if (tsr_parser_accept(parser, TSR_TOKEN_LITERAL)) {
        tsr_parser_emit(parser, token, TSR_DO_CONSTANT, token->detail, 0);
    } else if (tsr_parser_accept(parser, '[')) {
        tsr_parser_emit(parser, token, TSR_DO_COLLECT, TSR_OBJECT_LIST, parse_items(parser, NULL));
    } else if (tsr_parser_accept(parser, '(')) {
        if (parser->next->kind == ')')
            tsr_parser_emit(parser, token, TSR_DO_COLLECT, TSR_OBJECT_TUPLE, 0);
        else
            tsr_parse_expressions(parser);
        tsr_parser_expect(parser, ')', "',' or ')'");
    } else if (tsr_parser_accept_word(parser, "True") || tsr_parser_accept_word(parser, "False")) {
        tsr_parser_emit_constant(parser, token, tsr_object_bool(*text_of(parser, token) == 'T'));
    } else if (tsr_parser_accept_word(parser, "None")) {
        tsr_parser_emit_constant(parser, token, (tsr_object){.kind = TSR_OBJECT_NONE});
    } else if (tsr_parser_accept_word(parser, "np")) {
        tsr_parser_expect(parser, '.', "'.' after 'np'");
        parse_numpy_name(parser);
    } else if (is_at_dotted_name(parser)) {
        parse_numpy_name(parser);
    } else if (token->kind == TSR_TOKEN_NAME && !is_keyword(parser, token)) {
        parse_variable(parser);
    } else {
        refuse_token(parser, "a value");
    }
}

static void parse_slice_bound(tsr_parser *parser)
{
    const int kind = parser->next->kind;
    if (kind == ':' || kind == ',' || kind == ']')
        tsr_parser_emit_constant(parser, parser->next, (tsr_object){.kind = TSR_OBJECT_NONE});
    else
        tsr_parse_expression(parser);
}

static void parse_index(tsr_parser *parser)
{
    const tsr_token *start = parser->next;
    if (start->kind == ',' || start->kind == ']') refuse_token(parser, "an index");
    parse_slice_bound(parser);
    if (!tsr_parser_accept(parser, ':')) return;
    parse_slice_bound(parser);
    if (tsr_parser_accept(parser, ':'))
        parse_slice_bound(parser);
    else
        tsr_parser_emit_constant(parser, start, (tsr_object){.kind = TSR_OBJECT_NONE});
    tsr_parser_emit(parser, start, TSR_DO_COLLECT, TSR_OBJECT_SLICE, 3);
}

static void emit_call(tsr_parser *parser, const tsr_token *token, tsr_call_site site, int count)
{
    tsr_parser_emit(parser, token, TSR_DO_CALL, TSR_PUSH(&parser->code->arena, parser->code->call_sites, site), count);
}

/* An attribute is a call of a function with the object as its one argument. */
static void parse_member(tsr_parser *parser)
{
    const tsr_token *token = parser->next;
    tsr_suggestion suggestion = {.name = take_word(parser)};
    const bool is_field = parser->next->kind != '(' && tsr_is_field(suggestion.name);
    const tsr_function *function =
        is_field ? tsr_function_find("getattr", TSR_FORM_SYNTAX, NULL)
                 : tsr_function_find(suggestion.name, TSR_FORM_METHOD | TSR_FORM_ATTRIBUTE, &suggestion);
    if (!function) function = tsr_ufunc_method_find(suggestion.name);
    if (!function)
        tsr_parser_fail(parser, token, "tensors have no attribute or method '%.100s'%s", suggestion.name,
                        tsr_suggestion_text(&suggestion, ""));
    tsr_parser_emit_constant(parser, token, (tsr_object){.kind = TSR_OBJECT_FUNCTION, .function = function});
    tsr_call_site site = {.method = true};
    int count = 1 + is_field;
    if (is_field) tsr_parser_emit_constant(parser, token, TSR_STRING(suggestion.name));
    if (function->forms & TSR_FORM_METHOD) {
        tsr_parser_expect(parser, '(', "'(' after a method");
        count += parse_items(parser, &site);
    }
    emit_call(parser, token, site, count);
}

void tsr_parse_primary(tsr_parser *parser)
{
    parse_atom(parser);
    for (;;) {
        const tsr_token *token = parser->next;
        if (tsr_parser_accept(parser, '(')) {
            tsr_call_site site = {.method = false};
            const int count = parse_items(parser, &site);
            emit_call(parser, token - 1, site, count);
        } else if (tsr_parser_accept(parser, '[')) {
            parse_tuple(parser, parse_index);
            tsr_parser_expect(parser, ']', "',' or ']'");
            tsr_parser_emit(parser, token, TSR_DO_INDEX, 0, 0);
        } else if (tsr_parser_accept(parser, '.')) {
            parse_member(parser);
        } else {
            return;
        }
    }
}

static enum precedence precedence_of(const tsr_parser *parser, const tsr_token *token)
{
    if (is_word(parser, token, "or")) return OR;
    if (is_word(parser, token, "and")) return AND;
    static const enum precedence of_operator[TSR_MATMUL + 1] = {
        [TSR_OP_BITWISE_OR] = BIT_OR, [TSR_OP_BITWISE_XOR] = BIT_XOR, [TSR_OP_BITWISE_AND] = BIT_AND,
        [TSR_OP_LEFT_SHIFT] = SHIFT,  [TSR_OP_RIGHT_SHIFT] = SHIFT,   [TSR_OP_ADD] = SUM,
        [TSR_OP_SUBTRACT] = SUM,      [TSR_OP_MULTIPLY] = TERM,       [TSR_OP_DIVIDE] = TERM,
        [TSR_OP_FLOOR_DIVIDE] = TERM, [TSR_OP_REMAINDER] = TERM,      [TSR_MATMUL] = TERM,
        [TSR_OP_POWER] = POWER,
    };
    if (token->kind != TSR_TOKEN_OPERATOR) return NOT_BINARY;
    return tsr_is_comparison(token->detail) ? COMPARISON : of_operator[token->detail];
}

static void parse_operators(tsr_parser *parser, enum precedence lowest);

static void parse_prefixed(tsr_parser *parser, enum precedence lowest)
{
    const tsr_token *token = parser->next;
    if (lowest <= NOT && tsr_parser_accept_word(parser, "not")) {
        parse_operators(parser, NOT);
        tsr_parser_emit(parser, token, TSR_DO_NOT, 0, 0);
    } else if (token->kind == TSR_TOKEN_OPERATOR &&
               (token->detail == TSR_OP_INVERT || precedence_of(parser, token) == SUM)) {
        parser->next++;
        parse_operators(parser, SIGN);
        const int sign = token->detail == TSR_OP_ADD ? TSR_OP_CAST : TSR_OP_NEGATIVE;
        tsr_parser_emit(parser, token, TSR_DO_UNARY, token->detail == TSR_OP_INVERT ? TSR_OP_INVERT : sign, 0);
    } else {
        tsr_parse_primary(parser);
    }
}

/* An expression whose operators bind at least as tightly as `lowest`. */
static void parse_operators(tsr_parser *parser, enum precedence lowest)
{
    /* The lexer limits brackets, and each level of those may hold operators of every precedence. */
    if (++parser->nesting > 5 * TSR_MAX_NESTING)
        tsr_parser_fail(parser, parser->next, "operators are nested deeper than the limit of %d; name some parts",
                        5 * TSR_MAX_NESTING);
    parse_prefixed(parser, lowest);
    for (enum precedence found; (found = precedence_of(parser, parser->next)) >= lowest;) {
        const tsr_token *token = parser->next++;
        if (found == OR || found == AND) {
            const int skip = tsr_parser_emit(parser, token, TSR_DO_SKIP, 0, found == OR);
            parse_operators(parser, found + 1);
            parser->code->instructions.at[skip].operand = parser->code->instructions.count;
            continue;
        }
        parse_operators(parser, found == POWER ? SIGN : found + 1);
        tsr_parser_emit(parser, token, TSR_DO_BINARY, token->detail, 0);
        if (found == COMPARISON && precedence_of(parser, parser->next) == COMPARISON)
            tsr_parser_fail(parser, parser->next, "comparisons cannot be chained; write (a < b) & (b < c)");
    }
    parser->nesting--;
}

void tsr_parse_expression(tsr_parser *parser)
{
    parse_operators(parser, OR);
}
