/* A parsed program: instructions for a stack machine. They are flat, so only the parser recurses over the text. */
#ifndef TSR_SRC_LANGUAGE_CODE_H
#define TSR_SRC_LANGUAGE_CODE_H

#include "src/array/function.h"
#include "src/language/lexer.h"

/* After each: what it takes from the stack, and what it leaves there. */
typedef enum tsr_opcode {
    TSR_DO_CONSTANT,    /* -> literal `operand` */
    TSR_DO_LOAD,        /* -> variable `operand` */
    TSR_DO_STORE,       /* value -> */
    TSR_DO_DUPLICATE,   /* value -> value value */
    TSR_DO_UNPACK,      /* sequence -> its `count` items, with the first on top */
    TSR_DO_COLLECT,     /* `count` items -> an object of kind `operand` */
    TSR_DO_UNARY,       /* a -> `operand` a, where TSR_OP_CAST stands for + */
    TSR_DO_BINARY,      /* a b -> a `operand` b */
    TSR_DO_UPDATE,      /* a b -> what `+=` or its kin assigns */
    TSR_DO_NOT,         /* a -> not a */
    TSR_DO_SKIP,        /* a -> a, and go to `operand`, if a's truth is `count`; otherwise a -> */
    TSR_DO_INDEX,       /* a index -> a[index] */
    TSR_DO_PEEK_INDEX,  /* a index -> a index a[index] */
    TSR_DO_STORE_INDEX, /* value a index -> */
    TSR_DO_PUT_BACK,    /* a index value -> */
    TSR_DO_CALL,        /* function and `count` arguments -> result; `operand` is its call site */
    TSR_DO_LOOP,        /* `count` arguments of range -> ; this and the next three work on loop `operand` */
    TSR_DO_COUNTER,     /* -> the loop's value */
    TSR_DO_BREAK,       /* condition -> */
    TSR_DO_NEXT,
    TSR_DO_END_STATEMENT /* anything -> */
} tsr_opcode;

typedef struct tsr_stack_instruction {
    tsr_opcode opcode;
    int operand, count;
    int at;    /* the byte of the text that an error points at */
    bool last; /* of a load or store: nothing reads the variable's value afterwards */
} tsr_stack_instruction;

typedef struct tsr_name {
    const char *text;
    tsr_object builtin; /* what it means while no variable has it, or unset */
    int first_read;     /* the byte of the text, or -1 */
    bool assigned;
    bool result;      /* the text last mentions it to assign or change it */
    bool bound, kept; /* by the caller */
} tsr_name;

/* A variable that a loop mentions. */
typedef struct tsr_mention {
    int name;
    bool carried; /* the body may read it before it assigns it */
    bool assigned;
    bool live_inside, live_after;
} tsr_mention;

typedef struct tsr_loop {
    int first, end; /* the instructions of the body, of which TSR_DO_NEXT is the last */
    int depth;      /* the outermost loops have 1 */
    TSR_LIST(tsr_mention) mentions;
} tsr_loop;

typedef struct tsr_bytecode {
    tsr_arena arena;
    tsr_source_text source;
    TSR_LIST(tsr_stack_instruction) instructions;
    tsr_objects literals;
    TSR_LIST(tsr_call_site) call_sites;
    TSR_LIST(tsr_loop) loops; /* Loop 0 is the whole program, which runs repeat. */
    TSR_LIST(tsr_name) names;
    int *name_table, name_slots;
    int stack_size;
    bool prints, imports_numpy;
} tsr_bytecode;

/* These raise on the code's arena. */

/* Fill in `code` from its source. */
void tsr_bytecode_parse(tsr_bytecode *code);
/* The number of a name, which is added if it is new. */
int tsr_bytecode_add_name(tsr_bytecode *code, const char *text, size_t length);
/* -1 if there is no such name. This one does not raise. */
int tsr_bytecode_find_name(const tsr_bytecode *code, const char *text);

/* Work out where each variable's value is last read, given which names are bound and kept. Raises on `scratch` too. */
void tsr_bytecode_find_liveness(tsr_bytecode *code, tsr_arena *scratch);

#endif
