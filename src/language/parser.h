/* What the parts of the parser share. */
#ifndef TSR_SRC_LANGUAGE_PARSER_H
#define TSR_SRC_LANGUAGE_PARSER_H

#include "src/language/code.h"

/* A name in a `global` or `nonlocal` statement. */
typedef struct tsr_declaration {
    int name;
    bool is_global;
} tsr_declaration;

/* Where the parser is in the body of one function, or of the whole program. */
typedef struct tsr_scope {
    int definition;
    int loop_depth;
    int loop;      /* It numbers the innermost open loop. */
    int continues; /* It starts the chain of that loop's `continue` jumps. */
    TSR_LIST(tsr_declaration) declarations;
} tsr_scope;

typedef struct tsr_parser {
    tsr_bytecode *code;
    const tsr_token *tokens, *next;
    int nesting;
    int statement_start; /* The present statement starts at this instruction. */
    tsr_scope scope;
} tsr_parser;

#define tsr_parser_fail(parser, token, ...)                                                                            \
    tsr_source_raise(&(parser)->code->arena, &(parser)->code->source, (token)->at, __VA_ARGS__)

/* parser.c */

bool tsr_parser_is_word(const tsr_parser *parser, const tsr_token *token, const char *word);
bool tsr_parser_is_keyword(const tsr_parser *parser, const tsr_token *token);
/* The token after this one, and after all that it encloses. */
const tsr_token *tsr_parser_skip(const tsr_parser *parser, const tsr_token *token);
/* Say that `wanted` should stand in place of the next token. */
_Noreturn void tsr_parser_refuse(tsr_parser *parser, const char *wanted);
/* Take the next token if it is this one, and say whether it was. */
bool tsr_parser_accept(tsr_parser *parser, int kind);
bool tsr_parser_accept_word(tsr_parser *parser, const char *word);
void tsr_parser_expect(tsr_parser *parser, int kind, const char *wanted);
const char *tsr_parser_take_word(tsr_parser *parser);
/* Take a name that a variable may have, and give its number. */
int tsr_parser_take_variable(tsr_parser *parser);

/* Append an instruction, and give its number. */
int tsr_parser_emit(tsr_parser *parser, const tsr_token *token, tsr_opcode opcode, int operand, int count);
void tsr_parser_emit_constant(tsr_parser *parser, const tsr_token *token, tsr_object value);
/* `callee` is as in tsr_call_instruction. */
void tsr_parser_emit_call(tsr_parser *parser, const tsr_token *token, tsr_call_site site, int callee, int count);
void tsr_parser_end_statement(tsr_parser *parser);

/* Until its target is known, a jump's operand is the jump before it in a chain, or this. */
enum { TSR_NO_JUMP = -1 };
/* Have all the jumps of a chain go to the next instruction that is emitted. */
void tsr_parser_land(tsr_parser *parser, int chain);

void tsr_parse_expression(tsr_parser *parser);
/* An expression, or several with commas, which make a tuple. */
void tsr_parse_expressions(tsr_parser *parser);
/* An atom with its calls, subscripts and attributes. */
void tsr_parse_primary(tsr_parser *parser);
/* Whether a string or an f-string starts here, and the parser of one or several of those in a row. */
bool tsr_parser_is_at_string(const tsr_parser *parser);
void tsr_parse_strings(tsr_parser *parser);

/* Assign the value on the stack to the targets that come next. */
void tsr_parse_targets(tsr_parser *parser);
/* Simple statements, up to the end of the line. */
void tsr_parse_line(tsr_parser *parser);

/* scopes.c */

/* At the end of a `def`, give it variables of its own for the names that it assigns. */
void tsr_scope_resolve(tsr_bytecode *code, const tsr_scope *scope);
/* At the end of the text, note how each variable is used, and which ones each loop mentions. */
void tsr_scopes_survey(tsr_bytecode *code);

#endif
