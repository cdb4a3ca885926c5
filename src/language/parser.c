/* Taking tokens, and emitting instructions. */
#include "src/language/parser.h"

static const char *const keywords[] = {
    "and",  "as",       "assert",  "async", "await", "break",  "class", "continue", "def",  "del",   "elif",
    "else", "except",   "finally", "for",   "from",  "global", "if",    "import",   "in",   "is",    "lambda",
    "not",  "nonlocal", "or",      "pass",  "raise", "return", "try",   "while",    "with", "yield",
};

static const char *text_of(const tsr_parser *parser, const tsr_token *token)
{
    return parser->code->source.text + token->at;
}

bool tsr_parser_is_word(const tsr_parser *parser, const tsr_token *token, const char *word)
{
    return token->kind == TSR_TOKEN_NAME && *text_of(parser, token) == *word &&
           strncmp(text_of(parser, token), word, (size_t)token->length) == 0 && word[token->length] == '\0';
}

bool tsr_parser_is_keyword(const tsr_parser *parser, const tsr_token *token)
{
    for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++)
        if (tsr_parser_is_word(parser, token, keywords[i])) return true;
    return false;
}

const tsr_token *tsr_parser_skip(const tsr_parser *parser, const tsr_token *token)
{
    const bool opens = token->kind == '(' || token->kind == '[' || token->kind == TSR_TOKEN_F_STRING;
    return (opens ? &parser->tokens[token->detail] : token) + 1;
}

void tsr_parser_refuse(tsr_parser *parser, const char *wanted)
{
    const tsr_token *token = parser->next;
    const int length = (int)tsr_min64(token->length, 40);
    if (token->kind == TSR_TOKEN_INDENT) tsr_parser_fail(parser, token, "syntax error: unexpected indentation");
    if (length == 0) tsr_parser_fail(parser, token, "syntax error: expected %s before the end of the line", wanted);
    if (tsr_parser_is_keyword(parser, token))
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
    const bool found = tsr_parser_is_word(parser, parser->next, word);
    parser->next += found;
    return found;
}

void tsr_parser_expect(tsr_parser *parser, int kind, const char *wanted)
{
    if (!tsr_parser_accept(parser, kind)) tsr_parser_refuse(parser, wanted);
}

const char *tsr_parser_take_word(tsr_parser *parser)
{
    const tsr_token *token = parser->next;
    tsr_parser_expect(parser, TSR_TOKEN_NAME, "a name");
    return memcpy(TSR_NEW(&parser->code->arena, char, token->length + 1), text_of(parser, token),
                  (size_t)token->length);
}

int tsr_parser_take_variable(tsr_parser *parser)
{
    static const char *const constants[] = {"True", "False", "None", "np"};
    const tsr_token *token = parser->next;
    bool is_taken = tsr_parser_is_keyword(parser, token);
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        is_taken |= tsr_parser_is_word(parser, token, constants[i]);
    if (is_taken || !tsr_parser_accept(parser, TSR_TOKEN_NAME)) tsr_parser_refuse(parser, "a name");
    return tsr_bytecode_add_name(parser->code, text_of(parser, token), (size_t)token->length);
}

int tsr_parser_emit(tsr_parser *parser, const tsr_token *token, tsr_opcode opcode, int operand, int count)
{
    const tsr_stack_instruction instruction = {opcode, operand, count, token->at,
                                               .definition = parser->scope.definition};
    return TSR_PUSH(&parser->code->arena, parser->code->instructions, instruction);
}

void tsr_parser_emit_constant(tsr_parser *parser, const tsr_token *token, tsr_object value)
{
    tsr_parser_emit(parser, token, TSR_DO_CONSTANT, TSR_PUSH(&parser->code->arena, parser->code->literals, value), 0);
}

void tsr_parser_emit_call(tsr_parser *parser, const tsr_token *token, tsr_call_site site, int callee, int count)
{
    const tsr_call_instruction call = {site, .callee = callee};
    tsr_parser_emit(parser, token, TSR_DO_CALL, TSR_PUSH(&parser->code->arena, parser->code->calls, call), count);
}

void tsr_parser_end_statement(tsr_parser *parser)
{
    tsr_bytecode *code = parser->code;
    const int end = tsr_parser_emit(parser, parser->next, TSR_DO_END_STATEMENT, 0, 0);
    /* No instruction pushes more than one object, except an unpacking or a call, which a store for each follows. */
    code->stack_size = (int)tsr_max64(code->stack_size, end - parser->statement_start);
    parser->statement_start = end;
}

void tsr_parser_land(tsr_parser *parser, int chain)
{
    while (chain != TSR_NO_JUMP) {
        tsr_stack_instruction *jump = &parser->code->instructions.at[chain];
        chain = jump->operand;
        jump->operand = parser->code->instructions.count;
    }
}
