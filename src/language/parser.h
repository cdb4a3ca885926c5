/* What the parsers of expressions and of statements share. */
#ifndef TSR_SRC_LANGUAGE_PARSER_H
#define TSR_SRC_LANGUAGE_PARSER_H

#include "src/language/code.h"

typedef struct tsr_parser {
    tsr_bytecode *code;
    const tsr_token *tokens, *next;
    int nesting;
    int loop;            /* It numbers the innermost open loop. */
    int statement_start; /* The present statement starts at this instruction. */
} tsr_parser;

#define tsr_parser_fail(parser, token, ...)                                                                            \
    tsr_source_raise(&(parser)->code->arena, &(parser)->code->source, (token)->at, __VA_ARGS__)

/* Take the next token if it is this one, and say whether it was. */
bool tsr_parser_accept(tsr_parser *parser, int kind);
bool tsr_parser_accept_word(tsr_parser *parser, const char *word);
void tsr_parser_expect(tsr_parser *parser, int kind, const char *wanted);

/* Append an instruction, and give its number. */
int tsr_parser_emit(tsr_parser *parser, const tsr_token *token, tsr_opcode opcode, int operand, int count);
void tsr_parser_emit_constant(tsr_parser *parser, const tsr_token *token, tsr_object value);

void tsr_parse_expression(tsr_parser *parser);
/* An expression, or several with commas, which make a tuple. */
void tsr_parse_expressions(tsr_parser *parser);
/* An atom with its calls, subscripts and attributes. */
void tsr_parse_primary(tsr_parser *parser);

#endif
