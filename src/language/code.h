/* A parsed program: instructions for a stack machine. They are flat, so only the parser recurses over the text. */
#ifndef TSR_SRC_LANGUAGE_CODE_H
#define TSR_SRC_LANGUAGE_CODE_H

#include "src/array/function.h"
#include "src/language/lexer.h"

/* The instructions of a stack machine. Of the values that a comment lists, the last is on top. */
typedef enum tsr_opcode {
    TSR_DO_CONSTANT,     /* Push literal number `operand`. */
    TSR_DO_LOAD,         /* Push variable number `operand`. */
    TSR_DO_STORE,        /* Pop a value into variable number `operand`. */
    TSR_DO_DUPLICATE,    /* Push the top value again. */
    TSR_DO_UNPACK,       /* Replace a sequence by its `count` items, with the first on top. */
    TSR_DO_COLLECT,      /* Replace `count` items by an object of kind `operand`. */
    TSR_DO_UNARY,        /* Apply operator `operand` to the top value. TSR_OP_CAST stands for +. */
    TSR_DO_BINARY,       /* Replace a and b by the result of operator `operand`. */
    TSR_DO_UPDATE,       /* Replace a and b by what `a += b` or its kin assigns. */
    TSR_DO_NOT,          /* Replace a by `not a`. */
    TSR_DO_SKIP,         /* Go to `operand` if the top value's truth is `count`, and otherwise pop it. */
    TSR_DO_INDEX,        /* Replace a and index by a[index]. */
    TSR_DO_PEEK_INDEX,   /* Push a[index], and keep a and index beneath it. */
    TSR_DO_STORE_INDEX,  /* Pop value, a and index, and assign a[index] = value. */
    TSR_DO_PUT_BACK,     /* Pop a, index and value, and assign a[index] = value. */
    TSR_DO_CALL,         /* Replace a function and `count` arguments by the result. `operand` is the call site. */
    TSR_DO_LOOP,         /* Pop `count` arguments of range, and enter loop number `operand`. */
    TSR_DO_COUNTER,      /* Push the value of loop number `operand`. */
    TSR_DO_BREAK,        /* Pop a condition, and leave loop number `operand` if it is true. */
    TSR_DO_NEXT,         /* Start the next step of loop number `operand`, or leave it. */
    TSR_DO_END_STATEMENT /* Empty the stack. */
} tsr_opcode;

typedef struct tsr_stack_instruction {
    tsr_opcode opcode;
    int operand, count;
    int at;    /* An error points at this byte of the text. */
    bool last; /* After this load or store, nothing reads the variable's value. */
} tsr_stack_instruction;

typedef struct tsr_name {
    const char *text;
    tsr_object builtin; /* The name means this while no variable has it. It may be unset. */
    int first_read;     /* The text first reads the name at this byte, or it is -1. */
    bool assigned;
    bool result;      /* The text last mentions the name to assign or change it. */
    bool bound, kept; /* The caller has bound the name, or has asked to keep it. */
} tsr_name;

/* A variable that a loop mentions. */
typedef struct tsr_mention {
    int name;
    bool carried; /* The body may read it before it assigns it. */
    bool assigned;
    bool live_inside, live_after;
} tsr_mention;

typedef struct tsr_loop {
    int first, end; /* They bound the body's instructions, of which TSR_DO_NEXT is the last. */
    int depth;      /* The outermost loops have depth 1. */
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
/* Give the number of a name, or -1 if there is none. It does not raise. */
int tsr_bytecode_find_name(const tsr_bytecode *code, const char *text);

/* Work out where each variable's value is last read, given which names are bound and kept. Raises on `scratch` too. */
void tsr_bytecode_find_liveness(tsr_bytecode *code, tsr_arena *scratch);

#endif
