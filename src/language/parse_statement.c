/* The parser of simple statements. */
#include "src/language/parser.h"

static tsr_stack_instruction *last_instruction(const tsr_parser *parser)
{
    return &parser->code->instructions.at[parser->code->instructions.count - 1];
}

/* The next `=`, `+=` or its kin outside brackets, or else the statement's end. */
static const tsr_token *find_assignment(const tsr_parser *parser, const tsr_token *token)
{
    while (token->kind != '=' && token->kind != TSR_TOKEN_UPDATE && token->kind != ';' &&
           token->kind != TSR_TOKEN_NEWLINE && token->length > 0)
        token = tsr_parser_skip(parser, token);
    return token;
}

/* Parse a name or a subscript as if it were read, and give its first instruction. x.real counts as x.real[...]. */
static int parse_place(tsr_parser *parser)
{
    const tsr_token *start = parser->next;
    const int first = parser->code->instructions.count;
    tsr_parse_primary(parser);
    const tsr_token *end = parser->next - 1;
    const bool is_name =
        last_instruction(parser)->opcode == TSR_DO_LOAD && parser->code->instructions.count == first + 1;
    const bool is_subscript = last_instruction(parser)->opcode == TSR_DO_INDEX && end->kind == ']';
    if (is_name || is_subscript) return first;
    const bool is_part = tsr_parser_is_word(parser, end, "real") || tsr_parser_is_word(parser, end, "imag");
    if (!is_part || last_instruction(parser)->opcode != TSR_DO_CALL)
        tsr_parser_fail(parser, start, "syntax error: only a name, a subscript, .real or .imag can be assigned to");
    tsr_parser_emit_constant(parser, end, (tsr_object){.kind = TSR_OBJECT_ELLIPSIS});
    tsr_parser_emit(parser, end, TSR_DO_INDEX, 0, 0);
    return first;
}

static void parse_targets(tsr_parser *parser, bool always_unpacks);

static void parse_target(tsr_parser *parser)
{
    const int opening = parser->next->kind;
    if (opening == '(' || opening == '[') {
        const int after = tsr_parser_skip(parser, parser->next)->kind;
        if (after != '[' && after != '.' && after != '(') {
            parser->next++;
            parse_targets(parser, opening == '[');
            tsr_parser_expect(parser, opening == '(' ? ')' : ']', "',' or a closing bracket");
            return;
        }
    }
    const int first = parse_place(parser);
    tsr_stack_instruction *last = last_instruction(parser);
    if (last->opcode == TSR_DO_INDEX) last->operand = first;
    last->opcode = last->opcode == TSR_DO_LOAD ? TSR_DO_STORE : TSR_DO_STORE_INDEX;
}

static bool ends_targets(const tsr_parser *parser, const tsr_token *token)
{
    return token->kind == '=' || token->kind == ')' || token->kind == ']' || tsr_parser_is_word(parser, token, "in");
}

static void parse_targets(tsr_parser *parser, bool always_unpacks)
{
    const tsr_token *token = parser->next;
    while (!ends_targets(parser, token) && token->kind != ',') token = tsr_parser_skip(parser, token);
    if (token->kind != ',' && !always_unpacks) {
        parse_target(parser);
        return;
    }
    const int unpack = tsr_parser_emit(parser, parser->next, TSR_DO_UNPACK, 0, 0);
    do {
        parse_target(parser);
        parser->code->instructions.at[unpack].count++;
    } while (tsr_parser_accept(parser, ',') && !ends_targets(parser, parser->next));
}

void tsr_parse_targets(tsr_parser *parser)
{
    parse_targets(parser, false);
}

/* The value is evaluated first, and then each list of targets from the left. */
static void parse_assignment(tsr_parser *parser)
{
    const tsr_token *const start = parser->next;
    for (const tsr_token *sign; (sign = find_assignment(parser, parser->next))->kind == '=';) parser->next = sign + 1;
    const tsr_token *const value = parser->next;
    tsr_parse_expressions(parser);
    const tsr_token *const end = parser->next;
    for (parser->next = start; parser->next < value;) {
        if (find_assignment(parser, parser->next) + 1 < value)
            tsr_parser_emit(parser, parser->next, TSR_DO_DUPLICATE, 0, 0);
        parse_targets(parser, false);
        tsr_parser_expect(parser, '=', "'='");
    }
    parser->next = end;
}

static void parse_update(tsr_parser *parser)
{
    const int first = parse_place(parser);
    const bool is_name = last_instruction(parser)->opcode == TSR_DO_LOAD;
    const int target = is_name ? last_instruction(parser)->operand : first;
    if (!is_name) last_instruction(parser)->opcode = TSR_DO_PEEK_INDEX;
    const tsr_token *sign = parser->next;
    tsr_parser_expect(parser, TSR_TOKEN_UPDATE, "an assignment");
    tsr_parse_expressions(parser);
    tsr_parser_emit(parser, sign, TSR_DO_UPDATE, sign->detail, 0);
    tsr_parser_emit(parser, sign, is_name ? TSR_DO_STORE : TSR_DO_PUT_BACK, target, 0);
}

static void parse_loop_exit(tsr_parser *parser, const tsr_token *word, bool breaks)
{
    tsr_scope *scope = &parser->scope;
    if (scope->loop_depth == 0)
        tsr_parser_fail(parser, word, "syntax error: '%s' is outside any loop", breaks ? "break" : "continue");
    if (breaks)
        tsr_parser_emit(parser, word, TSR_DO_BREAK, scope->loop, 0);
    else
        scope->continues = tsr_parser_emit(parser, word, TSR_DO_JUMP, scope->continues, 0);
}

static void parse_return(tsr_parser *parser, const tsr_token *word)
{
    if (parser->scope.definition == 0) tsr_parser_fail(parser, word, "syntax error: 'return' is outside any function");
    if (parser->next->kind == ';' || parser->next->kind == TSR_TOKEN_NEWLINE)
        tsr_parser_emit_constant(parser, word, TSR_NONE);
    else
        tsr_parse_expressions(parser);
    tsr_parser_emit(parser, word, TSR_DO_RETURN, 0, 0);
}

static void parse_declaration(tsr_parser *parser, bool is_global)
{
    do {
        const tsr_declaration declaration = {tsr_parser_take_variable(parser), is_global};
        TSR_PUSH(&parser->code->arena, parser->scope.declarations, declaration);
    } while (tsr_parser_accept(parser, ','));
}

static void parse_import(tsr_parser *parser, const tsr_token *word)
{
    if (!tsr_parser_accept_word(parser, "numpy") || !tsr_parser_accept_word(parser, "as") ||
        !tsr_parser_accept_word(parser, "np"))
        tsr_parser_fail(parser, word, "the only import is 'import numpy as np', and it may be left out");
    parser->code->imports_numpy = true;
}

static void parse_simple_statement(tsr_parser *parser)
{
    const tsr_token *start = parser->next;
    const int sign = find_assignment(parser, start)->kind;
    if (tsr_parser_accept_word(parser, "break") || tsr_parser_accept_word(parser, "continue"))
        parse_loop_exit(parser, start, tsr_parser_is_word(parser, start, "break"));
    else if (tsr_parser_accept_word(parser, "return"))
        parse_return(parser, start);
    else if (tsr_parser_accept_word(parser, "global") || tsr_parser_accept_word(parser, "nonlocal"))
        parse_declaration(parser, tsr_parser_is_word(parser, start, "global"));
    else if (tsr_parser_accept_word(parser, "import"))
        parse_import(parser, start);
    else if (sign == '=')
        parse_assignment(parser);
    else if (sign == TSR_TOKEN_UPDATE)
        parse_update(parser);
    else if (!tsr_parser_accept_word(parser, "pass"))
        tsr_parse_expressions(parser);
    tsr_parser_end_statement(parser);
}

void tsr_parse_line(tsr_parser *parser)
{
    do parse_simple_statement(parser);
    while (tsr_parser_accept(parser, ';') && parser->next->kind != TSR_TOKEN_NEWLINE);
    tsr_parser_expect(parser, TSR_TOKEN_NEWLINE, "the end of the statement");
}
