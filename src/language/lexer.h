/* Splitting program text into Python's tokens. */
#ifndef TSR_SRC_LANGUAGE_LEXER_H
#define TSR_SRC_LANGUAGE_LEXER_H

#include "src/array/operations.h"
#include "src/language/source.h"

/* The kind of a token such as ',' or '(' is its character. */
enum {
    TSR_TOKEN_END = 256,
    TSR_TOKEN_NEWLINE,
    TSR_TOKEN_INDENT,
    TSR_TOKEN_DEDENT,
    TSR_TOKEN_NAME,
    TSR_TOKEN_LITERAL,  /* Its `detail` is its place among the literals. */
    TSR_TOKEN_F_STRING, /* It opens like a bracket. Strings follow, and fields from '{' to '}'. */
    TSR_TOKEN_F_STRING_END,
    TSR_TOKEN_OPERATOR, /* Its `detail` is a tsr_op, or TSR_MATMUL. */
    TSR_TOKEN_UPDATE    /* It is `+=` or its kin, and its `detail` is that of the plain operator. */
};

typedef struct tsr_token {
    int kind, at, length;
    int detail; /* An opening bracket has here the place of the token that closes it. */
} tsr_token;

typedef TSR_LIST(tsr_object) tsr_objects;

/* The tokens end with TSR_TOKEN_END. Brackets are balanced, and so are indents and dedents. Strings are allocated in
 * `arena`, like the tokens, and numbers are read in the thread's locale. */
const tsr_token *tsr_tokenize(tsr_arena *arena, const tsr_source_text *source, tsr_objects *literals);

bool tsr_is_identifier(const char *text);

#endif
