/* The parser of statements. */
#include "src/language/parser.h"

static tsr_stack_instruction *last_instruction(const tsr_parser *parser)
{
    return &parser->code->instructions.at[parser->code->instructions.count - 1];
}

/* The token after this one, and after all that it encloses. */
static const tsr_token *skip(const tsr_parser *parser, const tsr_token *token)
{
    return (token->kind == '(' || token->kind == '[' ? &parser->tokens[token->detail] : token) + 1;
}

/* The next `=`, `+=` or its kin outside brackets, or else the statement's end. */
static const tsr_token *find_assignment(const tsr_parser *parser, const tsr_token *token)
{
    while (token->kind != '=' && token->kind != TSR_TOKEN_UPDATE && token->kind != ';' &&
           token->kind != TSR_TOKEN_NEWLINE && token->length > 0)
        token = skip(parser, token);
    return token;
}

static void end_statement(tsr_parser *parser)
{
    tsr_bytecode *code = parser->code;
    const int end = tsr_parser_emit(parser, parser->next, TSR_DO_END_STATEMENT, 0, 0);
    /* No instruction pushes more than one object, except an unpacking, which a store for each item follows. */
    code->stack_size = (int)tsr_max64(code->stack_size, end - parser->statement_start);
    parser->statement_start = end;
}

/* Parse a name or a subscript as if it were read, and give the variable that it starts with, or -1. */
static int parse_place(tsr_parser *parser)
{
    const tsr_token *start = parser->next;
    const int first = parser->code->instructions.count;
    tsr_parse_primary(parser);
    const tsr_stack_instruction *instructions = parser->code->instructions.at;
    const tsr_opcode last = last_instruction(parser)->opcode;
    const bool is_name = last == TSR_DO_LOAD && parser->code->instructions.count == first + 1;
    if (!is_name && (last != TSR_DO_INDEX || parser->next[-1].kind != ']'))
        tsr_parser_fail(parser, start, "syntax error: only a name or a subscript can be assigned to");
    if (instructions[first].opcode != TSR_DO_LOAD) return -1;
    parser->code->names.at[instructions[first].operand].assigned |= is_name;
    return instructions[first].operand;
}

static void parse_targets(tsr_parser *parser, bool always_unpacks);

static void parse_target(tsr_parser *parser)
{
    const int opening = parser->next->kind;
    if (opening == '(' || opening == '[') {
        const int after = skip(parser, parser->next)->kind;
        if (after != '[' && after != '.' && after != '(') {
            parser->next++;
            parse_targets(parser, opening == '[');
            tsr_parser_expect(parser, opening == '(' ? ')' : ']', "',' or a closing bracket");
            return;
        }
    }
    const int name = parse_place(parser);
    tsr_stack_instruction *last = last_instruction(parser);
    last->opcode = last->opcode == TSR_DO_LOAD ? TSR_DO_STORE : TSR_DO_STORE_INDEX;
    if (name >= 0) parser->code->names.at[name].result = true;
}

static bool ends_targets(const tsr_token *token)
{
    return token->kind == '=' || token->kind == ')' || token->kind == ']';
}

static void parse_targets(tsr_parser *parser, bool always_unpacks)
{
    const tsr_token *token = parser->next;
    while (!ends_targets(token) && token->kind != ',') token = skip(parser, token);
    if (token->kind != ',' && !always_unpacks) {
        parse_target(parser);
        return;
    }
    const int unpack = tsr_parser_emit(parser, parser->next, TSR_DO_UNPACK, 0, 0);
    do {
        parse_target(parser);
        parser->code->instructions.at[unpack].count++;
    } while (tsr_parser_accept(parser, ',') && !ends_targets(parser->next));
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
    const int name = parse_place(parser);
    const bool is_name = last_instruction(parser)->opcode == TSR_DO_LOAD;
    if (!is_name) last_instruction(parser)->opcode = TSR_DO_PEEK_INDEX;
    const tsr_token *sign = parser->next;
    tsr_parser_expect(parser, TSR_TOKEN_UPDATE, "an assignment");
    tsr_parse_expressions(parser);
    tsr_parser_emit(parser, sign, TSR_DO_UPDATE, sign->detail, 0);
    tsr_parser_emit(parser, sign, is_name ? TSR_DO_STORE : TSR_DO_PUT_BACK, name, 0);
    if (name >= 0) parser->code->names.at[name].result = true;
}

/* Emit a `break`, whose condition the instructions before it have put on the stack. */
static void emit_break(tsr_parser *parser, const tsr_token *token)
{
    if (parser->loop == 0) tsr_parser_fail(parser, token, "syntax error: 'break' is outside any loop");
    tsr_parser_emit(parser, token, TSR_DO_BREAK, parser->loop, 0);
}

static void parse_simple_statement(tsr_parser *parser)
{
    const tsr_token *start = parser->next;
    const int sign = find_assignment(parser, start)->kind;
    if (tsr_parser_accept_word(parser, "break")) {
        tsr_parser_emit_constant(parser, start, tsr_object_bool(true));
        emit_break(parser, start);
    } else if (tsr_parser_accept_word(parser, "import")) {
        if (!tsr_parser_accept_word(parser, "numpy") || !tsr_parser_accept_word(parser, "as") ||
            !tsr_parser_accept_word(parser, "np"))
            tsr_parser_fail(parser, start, "the only import is 'import numpy as np', and it may be left out");
        parser->code->imports_numpy = true;
    } else if (sign == '=') {
        parse_assignment(parser);
    } else if (sign == TSR_TOKEN_UPDATE) {
        parse_update(parser);
    } else if (!tsr_parser_accept_word(parser, "pass")) {
        tsr_parse_expressions(parser);
    }
    end_statement(parser);
}

static void parse_line(tsr_parser *parser)
{
    do parse_simple_statement(parser);
    while (tsr_parser_accept(parser, ';') && parser->next->kind != TSR_TOKEN_NEWLINE);
    tsr_parser_expect(parser, TSR_TOKEN_NEWLINE, "the end of the statement");
}

static void parse_if(tsr_parser *parser)
{
    const tsr_token *condition = parser->next;
    tsr_parse_expression(parser);
    tsr_parser_expect(parser, ':', "':'");
    const bool indented = tsr_parser_accept(parser, TSR_TOKEN_NEWLINE);
    bool valid = (!indented || tsr_parser_accept(parser, TSR_TOKEN_INDENT)) && tsr_parser_accept_word(parser, "break");
    tsr_parser_accept(parser, ';');
    valid = valid && tsr_parser_accept(parser, TSR_TOKEN_NEWLINE) &&
            (!indented || tsr_parser_accept(parser, TSR_TOKEN_DEDENT));
    if (!valid)
        tsr_parser_fail(parser, parser->next, "syntax error: 'if' supports only 'break'; choose values with where()");
    emit_break(parser, condition);
    end_statement(parser);
}

static int parse_range(tsr_parser *parser)
{
    if (!tsr_parser_accept_word(parser, "in") || !tsr_parser_accept_word(parser, "range"))
        tsr_parser_fail(parser, parser->next, "syntax error: the only loop is 'for NAME in range(...):'");
    tsr_parser_expect(parser, '(', "'('");
    int count = 0;
    do {
        tsr_parse_expression(parser);
        count++;
    } while (tsr_parser_accept(parser, ',') && count < 3 && parser->next->kind != ')');
    tsr_parser_expect(parser, ')', "')'");
    tsr_parser_expect(parser, ':', "':'");
    return count;
}

static void parse_statement(tsr_parser *parser);

static void parse_body(tsr_parser *parser)
{
    if (!tsr_parser_accept(parser, TSR_TOKEN_NEWLINE)) {
        parse_line(parser);
        return;
    }
    if (!tsr_parser_accept(parser, TSR_TOKEN_INDENT))
        tsr_parser_fail(parser, parser->next, "syntax error: the body of a loop must be indented");
    while (!tsr_parser_accept(parser, TSR_TOKEN_DEDENT)) parse_statement(parser);
}

static void parse_for(tsr_parser *parser)
{
    tsr_bytecode *code = parser->code;
    const tsr_token *const counter = parser->next;
    const int outer = parser->loop;
    const int depth = code->loops.at[outer].depth + 1;
    if (depth > TSR_MAX_LOOP_DEPTH)
        tsr_parser_fail(parser, counter, "loops are nested deeper than the limit of %d", TSR_MAX_LOOP_DEPTH);
    tsr_parser_expect(parser, TSR_TOKEN_NAME, "a name");
    const int count = parse_range(parser);
    const int loop = TSR_PUSH(&code->arena, code->loops, (tsr_loop){.depth = depth});
    tsr_parser_emit(parser, counter + 2, TSR_DO_LOOP, loop, count);
    code->loops.at[loop].first = tsr_parser_emit(parser, counter, TSR_DO_COUNTER, loop, 0);
    const tsr_token *const body = parser->next;
    parser->next = counter;
    parse_target(parser);
    parser->next = body;
    end_statement(parser);

    parser->loop = loop;
    parse_body(parser);
    parser->loop = outer;
    code->loops.at[loop].end = tsr_parser_emit(parser, counter, TSR_DO_NEXT, loop, 0) + 1;
}

static void parse_statement(tsr_parser *parser)
{
    if (tsr_parser_accept_word(parser, "for"))
        parse_for(parser);
    else if (tsr_parser_accept_word(parser, "if"))
        parse_if(parser);
    else
        parse_line(parser);
}

void tsr_bytecode_parse(tsr_bytecode *code)
{
    const tsr_token *tokens = tsr_tokenize(&code->arena, &code->source, &code->literals);
    tsr_parser parser = {.code = code, .tokens = tokens, .next = tokens};
    TSR_PUSH(&code->arena, code->loops, (tsr_loop){.depth = 0});
    while (parser.next->kind != TSR_TOKEN_END) parse_statement(&parser);
    code->loops.at[0].end = code->instructions.count;
}
