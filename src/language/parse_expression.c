/* The parser of expressions, by precedence climbing. It loops over a + b + c, so such a sum may be of any length. */
#include <stdio.h>

#include "src/language/parser.h"

enum precedence { NOT_BINARY, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, TERM, SIGN, POWER };

static bool ends_items(int kind)
{
    return kind == ')' || kind == ']' || kind == ';' || kind == '=' || kind == ':' || kind == '}' ||
           kind == TSR_TOKEN_NEWLINE;
}

static void parse_index(tsr_parser *parser);

/* One item as it is, or a tuple if there is a comma. */
static void parse_tuple(tsr_parser *parser, void (*parse_item)(tsr_parser *))
{
    const tsr_token *start = parser->next;
    parse_item(parser);
    if (parser->next->kind != ',') return;
    int count = 1;
    for (; tsr_parser_accept(parser, ','); count++) {
        const int kind = parser->next->kind;
        if (ends_items(kind) && !(kind == ':' && parse_item == parse_index)) break;
        parse_item(parser);
    }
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
            const char *keyword = tsr_parser_take_word(parser);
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
    const char *name = tsr_parser_take_word(parser);
    while (parser->next->kind == '.' && tsr_is_module(name)) {
        parser->next++;
        const char *member = tsr_parser_take_word(parser);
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

static void parse_atom(tsr_parser *parser)
{
    const tsr_token *token = parser->next;
    if (tsr_parser_is_at_string(parser)) {
        tsr_parse_strings(parser);
    } else if (tsr_parser_accept(parser, TSR_TOKEN_LITERAL)) {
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
        tsr_parser_emit_constant(parser, token, tsr_object_bool(tsr_parser_is_word(parser, token, "True")));
    } else if (tsr_parser_accept_word(parser, "None")) {
        tsr_parser_emit_constant(parser, token, (tsr_object){.kind = TSR_OBJECT_NONE});
    } else if (tsr_parser_accept_word(parser, "np")) {
        tsr_parser_expect(parser, '.', "'.' after 'np'");
        parse_numpy_name(parser);
    } else if (is_at_dotted_name(parser)) {
        parse_numpy_name(parser);
    } else if (token->kind == TSR_TOKEN_NAME && !tsr_parser_is_keyword(parser, token)) {
        tsr_parser_emit(parser, token, TSR_DO_LOAD, tsr_parser_take_variable(parser), 0);
    } else {
        tsr_parser_refuse(parser, "a value");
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
    if (start->kind == ',' || start->kind == ']') tsr_parser_refuse(parser, "an index");
    parse_slice_bound(parser);
    if (!tsr_parser_accept(parser, ':')) return;
    parse_slice_bound(parser);
    if (tsr_parser_accept(parser, ':'))
        parse_slice_bound(parser);
    else
        tsr_parser_emit_constant(parser, start, (tsr_object){.kind = TSR_OBJECT_NONE});
    tsr_parser_emit(parser, start, TSR_DO_COLLECT, TSR_OBJECT_SLICE, 3);
}

/* An attribute is a call of a function with the object as its one argument. */
static void parse_member(tsr_parser *parser)
{
    const tsr_token *token = parser->next;
    tsr_suggestion suggestion = {.name = tsr_parser_take_word(parser)};
    const bool is_field = parser->next->kind != '(' && tsr_is_field(suggestion.name);
    const tsr_function *function =
        is_field ? tsr_function_find("getattr", TSR_FORM_SYNTAX, NULL)
                 : tsr_function_find(suggestion.name, TSR_FORM_METHOD | TSR_FORM_ATTRIBUTE, &suggestion);
    if (!function) function = tsr_ufunc_method_find(suggestion.name);
    if (!function)
        function = tsr_function_find(tsr_label_of("Generator.%.40s", suggestion.name).text, TSR_FORM_METHOD, NULL);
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
    parser->code->appends |= strcmp(suggestion.name, "append") == 0;
    tsr_parser_emit_call(parser, token, site, -1, count);
}

void tsr_parse_primary(tsr_parser *parser)
{
    const int first = parser->code->instructions.count;
    parse_atom(parser);
    for (;;) {
        const tsr_token *token = parser->next;
        if (tsr_parser_accept(parser, '(')) {
            tsr_call_site site = {.method = false};
            const int callee = parser->code->instructions.count == first + 1 ? first : -1;
            const int count = parse_items(parser, &site);
            tsr_parser_emit_call(parser, token - 1, site, callee, count);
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
    if (tsr_parser_is_word(parser, token, "or")) return OR;
    if (tsr_parser_is_word(parser, token, "and")) return AND;
    if (tsr_parser_is_word(parser, token, "is") || tsr_parser_is_word(parser, token, "in")) return COMPARISON;
    if (tsr_parser_is_word(parser, token, "not") && tsr_parser_is_word(parser, token + 1, "in")) return COMPARISON;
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

/* In a chain such as a < b < c, each operand but the last stays on the stack beneath the comparison with it. */
static void parse_comparisons(tsr_parser *parser)
{
    int to_false = TSR_NO_JUMP;
    for (bool goes_on = true; goes_on;) {
        const tsr_token *token = parser->next;
        bool negates = tsr_parser_accept_word(parser, "not");
        int op = parser->next++->detail;
        if (token->kind == TSR_TOKEN_NAME) op = tsr_parser_is_word(parser, token, "is") ? TSR_IS : TSR_IN;
        if (op == TSR_IS) negates = tsr_parser_accept_word(parser, "not");
        parse_operators(parser, COMPARISON + 1);
        goes_on = precedence_of(parser, parser->next) == COMPARISON;
        if (goes_on) tsr_parser_emit(parser, token, TSR_DO_TUCK, 0, 0);
        tsr_parser_emit(parser, token, TSR_DO_BINARY, op, 0);
        if (negates) tsr_parser_emit(parser, token, TSR_DO_NOT, 0, 0);
        if (goes_on) to_false = tsr_parser_emit(parser, parser->next, TSR_DO_SKIP, to_false, false);
    }
    if (to_false == TSR_NO_JUMP) return;
    const int to_end = tsr_parser_emit(parser, parser->next, TSR_DO_JUMP, TSR_NO_JUMP, 0);
    tsr_parser_land(parser, to_false);
    tsr_parser_emit(parser, parser->next, TSR_DO_NIP, 0, 0);
    tsr_parser_land(parser, to_end);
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
        if (found == COMPARISON) {
            parse_comparisons(parser);
            continue;
        }
        const tsr_token *token = parser->next++;
        if (found == OR || found == AND) {
            const int skip = tsr_parser_emit(parser, token, TSR_DO_SKIP, TSR_NO_JUMP, found == OR);
            parse_operators(parser, found + 1);
            tsr_parser_land(parser, skip);
        } else {
            parse_operators(parser, found == POWER ? SIGN : found + 1);
            tsr_parser_emit(parser, token, TSR_DO_BINARY, token->detail, 0);
        }
    }
    parser->nesting--;
}

/* The `if` of a conditional expression that starts at the next token, or NULL. */
static const tsr_token *find_if(const tsr_parser *parser)
{
    const tsr_token *token = parser->next;
    for (; token->length > 0 && token->kind != ',' && !ends_items(token->kind); token = tsr_parser_skip(parser, token))
        if (tsr_parser_is_word(parser, token, "if")) return token;
    return NULL;
}

/* In `a if c else b`, the condition is evaluated first, and so is parsed first. */
void tsr_parse_expression(tsr_parser *parser)
{
    int to_end = TSR_NO_JUMP;
    for (const tsr_token *word; (word = find_if(parser));) {
        const tsr_token *const value = parser->next;
        parser->next = word + 1;
        parse_operators(parser, OR);
        if (!tsr_parser_accept_word(parser, "else")) tsr_parser_refuse(parser, "'else'");
        const tsr_token *const otherwise = parser->next;
        const int branch = tsr_parser_emit(parser, word + 1, TSR_DO_BRANCH, TSR_NO_JUMP, TSR_EXITS_NEVER);
        parser->next = value;
        parse_operators(parser, OR);
        if (parser->next != word) tsr_parser_refuse(parser, "'if'");
        to_end = tsr_parser_emit(parser, word, TSR_DO_JUMP, to_end, 0);
        tsr_parser_land(parser, branch);
        parser->next = otherwise;
    }
    parse_operators(parser, OR);
    tsr_parser_land(parser, to_end);
}
