/* The parser of strings. An f-string becomes calls that format its fields and join its pieces. */
#include "src/language/parser.h"
#include "src/language/text.h"

static bool is_plain_string(const tsr_parser *parser, const tsr_token *token)
{
    return token->kind == TSR_TOKEN_LITERAL && parser->code->literals.at[token->detail].kind == TSR_OBJECT_STRING;
}

bool tsr_parser_is_at_string(const tsr_parser *parser)
{
    return parser->next->kind == TSR_TOKEN_F_STRING || is_plain_string(parser, parser->next);
}

static void parse_plain_string(tsr_parser *parser)
{
    const tsr_token *token = parser->next++;
    tsr_parser_emit(parser, token, TSR_DO_CONSTANT, token->detail, 0);
}

/* Returns the number of the instruction. */
static int emit_function(tsr_parser *parser, const tsr_function *function)
{
    tsr_parser_emit_constant(parser, parser->next, (tsr_object){.kind = TSR_OBJECT_FUNCTION, .function = function});
    return parser->code->instructions.count - 1;
}

static int parse_pieces(tsr_parser *parser);

/* In {x = }, the text of the field is shown before its value. */
static const char *take_label(tsr_parser *parser, const tsr_token *opening)
{
    if (!tsr_parser_accept(parser, '=')) return "";
    const char *start = parser->code->source.text + opening->at + 1;
    return tsr_arena_format(&parser->code->arena, "%.*s", parser->next->at - opening->at - 1, start);
}

static void parse_field(tsr_parser *parser)
{
    const int callee = emit_function(parser, &tsr_field_function);
    const tsr_token *opening = parser->next++;
    tsr_parse_expressions(parser);
    const char *label = take_label(parser, opening);
    const char *conversion = *label && parser->next->kind == '}' ? "r" : "";
    if (tsr_parser_accept(parser, '!')) {
        const bool is_known =
            tsr_parser_is_word(parser, parser->next, "s") || tsr_parser_is_word(parser, parser->next, "r");
        if (!is_known) tsr_parser_refuse(parser, "the conversion 's' or 'r'");
        conversion = tsr_parser_take_word(parser);
    }
    tsr_parser_emit_constant(parser, opening, TSR_STRING(label));
    tsr_parser_emit_constant(parser, opening, TSR_STRING(conversion));
    const int pieces = tsr_parser_accept(parser, ':') ? parse_pieces(parser) : 0;
    tsr_parser_expect(parser, '}', "'}'");
    tsr_parser_emit_call(parser, opening, (tsr_call_site){.method = false}, callee, 3 + pieces);
}

/* Text and fields, each of which leaves a string on the stack. Returns their number. */
static int parse_pieces(tsr_parser *parser)
{
    int count = 0;
    for (; parser->next->kind == '{' || parser->next->kind == TSR_TOKEN_LITERAL; count++)
        (parser->next->kind == '{' ? parse_field : parse_plain_string)(parser);
    return count;
}

void tsr_parse_strings(tsr_parser *parser)
{
    const tsr_token *start = parser->next;
    if (start->kind == TSR_TOKEN_LITERAL && start[1].kind != TSR_TOKEN_F_STRING &&
        !is_plain_string(parser, start + 1)) {
        parse_plain_string(parser);
        return;
    }
    const int callee = emit_function(parser, &tsr_join_function);
    int count = 0;
    while (tsr_parser_is_at_string(parser)) {
        if (tsr_parser_accept(parser, TSR_TOKEN_F_STRING)) {
            count += parse_pieces(parser);
            tsr_parser_expect(parser, TSR_TOKEN_F_STRING_END, "the end of the string");
        } else {
            parse_plain_string(parser);
            count++;
        }
    }
    tsr_parser_emit_call(parser, start, (tsr_call_site){.method = false}, callee, count);
}
