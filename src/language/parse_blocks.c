/* The parser of the statements that have a body: `if`, `for`, `while` and `def`. */
#include "src/language/parser.h"

static void parse_statement(tsr_parser *parser);

static void parse_body(tsr_parser *parser)
{
    tsr_parser_expect(parser, ':', "':'");
    if (!tsr_parser_accept(parser, TSR_TOKEN_NEWLINE)) {
        tsr_parse_line(parser);
        return;
    }
    if (!tsr_parser_accept(parser, TSR_TOKEN_INDENT))
        tsr_parser_fail(parser, parser->next, "syntax error: the lines after a ':' must be indented");
    while (!tsr_parser_accept(parser, TSR_TOKEN_DEDENT)) parse_statement(parser);
}

/* Whether the body that was just parsed ends with `break` or `return`. */
static bool has_just_exited(const tsr_bytecode *code)
{
    const tsr_stack_instruction *last = &code->instructions.at[code->instructions.count - 1];
    return last->opcode == TSR_DO_END_STATEMENT &&
           (last[-1].opcode == TSR_DO_BREAK || last[-1].opcode == TSR_DO_RETURN);
}

static void parse_if(tsr_parser *parser)
{
    tsr_bytecode *code = parser->code;
    int branch = 0;
    int to_end = TSR_NO_JUMP;
    do {
        const tsr_token *condition = parser->next;
        tsr_parse_expression(parser);
        branch = tsr_parser_emit(parser, condition, TSR_DO_BRANCH, TSR_NO_JUMP, TSR_EXITS_NEVER);
        parse_body(parser);
        if (has_just_exited(code)) code->instructions.at[branch].count = TSR_EXITS_IF_TRUE;
        to_end = tsr_parser_emit(parser, condition, TSR_DO_JUMP, to_end, 0);
        tsr_parser_land(parser, branch);
    } while (tsr_parser_accept_word(parser, "elif"));
    if (tsr_parser_accept_word(parser, "else")) {
        parse_body(parser);
        if (has_just_exited(code) && code->instructions.at[branch].count == TSR_EXITS_NEVER)
            code->instructions.at[branch].count = TSR_EXITS_IF_FALSE;
    }
    tsr_parser_land(parser, to_end);
}

static int open_loop(tsr_parser *parser, const tsr_token *token, bool is_while)
{
    tsr_bytecode *code = parser->code;
    if (parser->scope.loop_depth == TSR_MAX_LOOP_DEPTH)
        tsr_parser_fail(parser, token, "loops are nested deeper than the limit of %d", TSR_MAX_LOOP_DEPTH);
    const int start = tsr_parser_emit(parser, token, TSR_DO_LOOP, code->loops.count, !is_while);
    return TSR_PUSH(&code->arena, code->loops, (tsr_loop){start, .first = start + 1, .is_while = is_while});
}

/* A `continue` goes to the instruction after the body. */
static void parse_loop_body(tsr_parser *parser, int loop)
{
    tsr_scope *scope = &parser->scope;
    const int outer = scope->loop, outer_continues = scope->continues;
    scope->loop = loop;
    scope->continues = TSR_NO_JUMP;
    scope->loop_depth++;
    parse_body(parser);
    tsr_parser_land(parser, scope->continues);
    scope->loop_depth--;
    scope->loop = outer;
    scope->continues = outer_continues;
}

/* A step begins after the condition. So a body and the next condition are one graph, which reading that runs. */
static void parse_while(tsr_parser *parser)
{
    tsr_bytecode *code = parser->code;
    const tsr_token *condition = parser->next;
    const int loop = open_loop(parser, condition, true);
    tsr_parse_expression(parser);
    code->loops.at[loop].first = tsr_parser_emit(parser, condition, TSR_DO_NEXT, loop, 0) + 1;
    parse_loop_body(parser, loop);
    code->loops.at[loop].end = tsr_parser_emit(parser, condition, TSR_DO_JUMP, code->loops.at[loop].start + 1, 0) + 1;
}

/* A variable that no text can name holds the iterable. */
static void parse_for(tsr_parser *parser)
{
    tsr_bytecode *code = parser->code;
    const tsr_token *const targets = parser->next;
    while (parser->next->length > 0 && !tsr_parser_is_word(parser, parser->next, "in"))
        parser->next = tsr_parser_skip(parser, parser->next);
    if (!tsr_parser_accept_word(parser, "in")) tsr_parser_refuse(parser, "'in'");
    const tsr_token *const iterable = parser->next;
    tsr_parse_expressions(parser);
    const tsr_token *const body = parser->next;
    const tsr_label hidden = tsr_label_of("(the iterable of the loops at depth %d)", parser->scope.loop_depth);
    const int holder = tsr_bytecode_add_name(code, hidden.text, strlen(hidden.text));
    tsr_parser_emit(parser, iterable, TSR_DO_STORE, holder, 1);
    tsr_parser_emit(parser, iterable, TSR_DO_LOAD, holder, 0);
    const int loop = open_loop(parser, iterable, false);

    tsr_parser_emit(parser, iterable, TSR_DO_LOAD, holder, 0);
    tsr_parser_emit(parser, iterable, TSR_DO_ITEM, loop, 0);
    parser->next = targets;
    tsr_parse_targets(parser);
    if (parser->next + 1 != iterable) tsr_parser_refuse(parser, "'in'");
    parser->next = body;
    tsr_parser_end_statement(parser);
    parse_loop_body(parser, loop);
    tsr_parser_emit(parser, targets, TSR_DO_LOAD, holder, 0);
    code->loops.at[loop].end = tsr_parser_emit(parser, targets, TSR_DO_NEXT, loop, 0) + 1;
}

/* An annotation has no effect, so it is passed over up to the next ',', '=', ':' or ')'. */
static void skip_annotation(tsr_parser *parser)
{
    for (int kind; (kind = parser->next->kind) != ',' && kind != '=' && kind != ':' && kind != ')';) {
        if (parser->next->length == 0) return;
        parser->next = tsr_parser_skip(parser, parser->next);
    }
}

/* The defaults are evaluated here, where the `def` is. Returns their number. */
static int parse_parameters(tsr_parser *parser, tsr_definition *definition)
{
    tsr_bytecode *code = parser->code;
    int defaults = 0;
    tsr_parser_expect(parser, '(', "'('");
    while (parser->next->kind != ')') {
        const tsr_token *token = parser->next;
        const int name = tsr_parser_take_variable(parser);
        const char *text = code->names.at[name].text;
        if (definition->parameters.count == TSR_MAX_DEFINED_PARAMETERS)
            tsr_parser_fail(parser, token, "there are more parameters than the limit of %d",
                            TSR_MAX_DEFINED_PARAMETERS);
        for (int i = 0; i < definition->parameters.count; i++)
            if (definition->parameters.at[i] == text)
                tsr_parser_fail(parser, token, "syntax error: two parameters have the name '%.100s'", text);
        TSR_PUSH(&code->arena, definition->parameters, text);
        if (tsr_parser_accept(parser, ':')) skip_annotation(parser);
        if (tsr_parser_accept(parser, '=')) {
            tsr_parse_expression(parser);
            defaults++;
        } else if (defaults > 0) {
            tsr_parser_fail(parser, token, "syntax error: a parameter with no default follows one that has one");
        }
        if (!tsr_parser_accept(parser, ',')) break;
    }
    tsr_parser_expect(parser, ')', "',' or ')'");
    if (strncmp(code->source.text + parser->next->at, "->", 2) == 0) skip_annotation(parser);
    return defaults;
}

static void parse_function_body(tsr_parser *parser, const tsr_token *token, tsr_definition definition)
{
    tsr_bytecode *code = parser->code;
    const tsr_scope outer = parser->scope;
    definition.first = code->instructions.count;
    parser->scope = (tsr_scope){.definition = TSR_PUSH(&code->arena, code->definitions, definition)};
    for (int i = definition.parameters.count - 1; i >= 0; i--)
        tsr_parser_emit(parser, token, TSR_DO_STORE, tsr_bytecode_find_name(code, definition.parameters.at[i]), 0);
    tsr_parser_end_statement(parser);
    parse_body(parser);
    tsr_parser_emit_constant(parser, token, TSR_NONE);
    tsr_parser_emit(parser, token, TSR_DO_RETURN, 0, 0);
    tsr_scope_resolve(code, &parser->scope);
    parser->scope = outer;
}

static void parse_def(tsr_parser *parser)
{
    tsr_bytecode *code = parser->code;
    const tsr_token *token = parser->next;
    const int name = tsr_parser_take_variable(parser);
    tsr_definition definition = {code->names.at[name].text, .parent = parser->scope.definition};
    const int defaults = parse_parameters(parser, &definition);
    tsr_parser_emit(parser, token, TSR_DO_DEFINE, code->definitions.count, defaults);
    tsr_parser_emit(parser, token, TSR_DO_STORE, name, 0);
    tsr_parser_end_statement(parser);
    const int over = tsr_parser_emit(parser, token, TSR_DO_JUMP, TSR_NO_JUMP, 0);
    parse_function_body(parser, token, definition);
    tsr_parser_land(parser, over);
}

static void parse_statement(tsr_parser *parser)
{
    if (tsr_parser_accept_word(parser, "for"))
        parse_for(parser);
    else if (tsr_parser_accept_word(parser, "if"))
        parse_if(parser);
    else if (tsr_parser_accept_word(parser, "while"))
        parse_while(parser);
    else if (tsr_parser_accept_word(parser, "def"))
        parse_def(parser);
    else
        tsr_parse_line(parser);
}

void tsr_bytecode_parse(tsr_bytecode *code)
{
    const tsr_token *tokens = tsr_tokenize(&code->arena, &code->source, &code->literals);
    tsr_parser parser = {.code = code, .tokens = tokens, .next = tokens};
    TSR_PUSH(&code->arena, code->definitions, (tsr_definition){.name = ""});
    while (parser.next->kind != TSR_TOKEN_END) parse_statement(&parser);
    tsr_parser_end_statement(&parser);
    code->first_frame = code->names.count;
    for (int depth = 0; code->definitions.count > 1 && depth < TSR_MAX_CALL_DEPTH; depth++)
        tsr_bytecode_add_local(code, "", code->definitions.count);
    tsr_scopes_survey(code);
}
