/* A parsed program: instructions for a stack machine. They are flat, so only the parser recurses over the text. */
#ifndef TSR_SRC_LANGUAGE_CODE_H
#define TSR_SRC_LANGUAGE_CODE_H

#include "src/array/function.h"
#include "src/language/lexer.h"

/* The instructions of a stack machine. Of the values that a comment lists, the last is on top. */
typedef enum tsr_opcode {
    TSR_DO_CONSTANT,     /* Push literal number `operand`. */
    TSR_DO_LOAD,         /* Push variable number `operand`. */
    TSR_DO_STORE,        /* Pop a value into variable number `operand`, which a `for` goes through if `count` is 1. */
    TSR_DO_DUPLICATE,    /* Push the top value again. */
    TSR_DO_TUCK,         /* Replace a and b by b, a and b. */
    TSR_DO_NIP,          /* Replace a and b by b. */
    TSR_DO_UNPACK,       /* Replace a sequence by its `count` items, with the first on top. */
    TSR_DO_COLLECT,      /* Replace `count` items by an object of kind `operand`. */
    TSR_DO_UNARY,        /* Apply operator `operand` to the top value. TSR_OP_CAST stands for +. */
    TSR_DO_BINARY,       /* Replace a and b by the result of operator `operand`. */
    TSR_DO_UPDATE,       /* Replace a and b by what `a += b` or its kin assigns. */
    TSR_DO_NOT,          /* Replace a by `not a`. */
    TSR_DO_INDEX,        /* Replace a and index by a[index]. */
    TSR_DO_PEEK_INDEX,   /* Push a[index], and keep a and index beneath it. */
    TSR_DO_STORE_INDEX,  /* Pop value, a and index, and assign a[index] = value. Instruction `operand` began a. */
    TSR_DO_PUT_BACK,     /* Pop a, index and value, and do the same. */
    TSR_DO_CALL,         /* Replace a function and `count` arguments by the result. `operand` is the call site. */
    TSR_DO_DEFINE,       /* Replace `count` defaults by the function of definition number `operand`. */
    TSR_DO_RETURN,       /* Pop a value, and give it to the caller. */
    TSR_DO_JUMP,         /* Go to `operand`. */
    TSR_DO_SKIP,         /* Go to `operand` if the top value's truth is `count`, and otherwise pop it. */
    TSR_DO_BRANCH,       /* Pop a condition, and go to `operand` if it is false. `count` is a tsr_exit_arm. */
    TSR_DO_LOOP,         /* Enter loop number `operand`. A `for` pops its iterable, and has a `count` of 1. */
    TSR_DO_ITEM,         /* Replace the iterable of loop number `operand` by the item of this step. */
    TSR_DO_NEXT,         /* Pop the iterable or condition of loop number `operand`, and start a step or leave. */
    TSR_DO_BREAK,        /* Leave loop number `operand`. */
    TSR_DO_END_STATEMENT /* Empty the stack. */
} tsr_opcode;

/* Python's operators that NumPy lacks follow those of operations.h. */
enum { TSR_IS = TSR_MATMUL + 1, TSR_IN };

/* The arm of an `if` that ends with `break` or `return`. */
typedef enum tsr_exit_arm { TSR_EXITS_NEVER, TSR_EXITS_IF_TRUE, TSR_EXITS_IF_FALSE } tsr_exit_arm;

typedef struct tsr_stack_instruction {
    tsr_opcode opcode;
    int operand, count;
    int at;                     /* An error points at this byte of the text. */
    int definition;             /* It is part of the body of this one. */
    int first_dead, dead_count; /* On arriving here, these entries of the code's `dead` list may be forgotten. */
    bool last;                  /* After this load or store, nothing reads the variable's value. */
    bool is_resolved;           /* This load or store has found the scope of its name. */
    bool guess_is_flipped;      /* A model takes the other arm of this branch next time. */
} tsr_stack_instruction;

/* A variable. Each function has its own for the names that it assigns. */
typedef struct tsr_name {
    const char *text;
    tsr_object builtin; /* The name means this while no variable has it. It may be unset. */
    int owner;          /* It is local to this definition, or global if that is 0. */
    int first_read;     /* The text first reads the name at this byte, or it is -1. */
    int resolved_by;    /* This definition was the last to give the name a scope, */
    int resolves_to;    /* which was that of this variable, or of an enclosing function's if it is -1. */
    bool assigned;
    bool captured;          /* A function other than its owner mentions it. */
    bool assigned_by_calls; /* Such a function assigns it. */
    bool result;            /* The text last mentions the name to assign or change it. */
    bool bound, kept;       /* The caller has bound the name, or has asked to keep it. */
    bool outlasts_runs;     /* A run may need the value that it had before. */
} tsr_name;

/* A variable that a loop mentions. */
typedef struct tsr_mention {
    int name;
    bool assigned;
} tsr_mention;

typedef struct tsr_loop {
    int start;      /* This is its TSR_DO_LOOP. */
    int first, end; /* Each step begins at `first`, and `end` follows the loop. */
    bool is_while;
    bool calls; /* It may call a function of the text. */
    TSR_LIST(tsr_mention) mentions;
} tsr_loop;

/* A `def`. Its body begins by storing the arguments, which are on the stack in the order of the parameters. */
typedef struct tsr_definition {
    const char *name;
    int parent; /* It is written inside this definition. */
    int first;  /* The body begins at this instruction. */
    TSR_LIST(const char *) parameters;
    int first_local, local_count;
    bool is_closure;     /* It mentions a variable of a function round it. */
    uint64_t activation; /* It numbers the latest call that has not returned, or is 0. */
} tsr_definition;

typedef struct tsr_call_instruction {
    tsr_call_site site;
    int callee;          /* It is the instruction that alone gives the function, or -1. */
    bool may_be_defined; /* The function may be one of the text's. */
} tsr_call_instruction;

typedef struct tsr_bytecode {
    tsr_arena arena;
    tsr_source_text source;
    TSR_LIST(tsr_stack_instruction) instructions; /* The last is a TSR_DO_END_STATEMENT. */
    tsr_objects literals;
    TSR_LIST(tsr_call_instruction) calls;
    TSR_LIST(tsr_loop) loops;
    TSR_LIST(tsr_definition) definitions; /* Definition 0 is the whole program. */
    TSR_LIST(tsr_name) names;
    TSR_LIST(int) captured, dead; /* Both list variables. */
    int *name_table, name_slots;
    int first_frame; /* From this one on, a variable for each depth of calls holds what the caller was using. */
    int stack_size;
    bool imports_numpy;
    bool appends;        /* Lists can change, so they are shared by reference. */
    bool reads_last_run; /* A run may read a value that the run before assigned. */
} tsr_bytecode;

/* These raise on the code's arena. */

/* Fill in `code` from its source. */
void tsr_bytecode_parse(tsr_bytecode *code);
/* The number of a global name, which is added if it is new. */
int tsr_bytecode_add_name(tsr_bytecode *code, const char *text, size_t length);
/* Add a variable of a definition. The text is borrowed. */
int tsr_bytecode_add_local(tsr_bytecode *code, const char *text, int owner);
/* Give the number of a global name, or -1 if there is none. It does not raise. */
int tsr_bytecode_find_name(const tsr_bytecode *code, const char *text);

/* Work out where each variable's value is last read, given which names are bound and kept. Raises on `scratch` too. */
void tsr_bytecode_find_liveness(tsr_bytecode *code, tsr_arena *scratch);

static inline bool tsr_mentions_variable(const tsr_stack_instruction *instruction)
{
    return instruction->opcode == TSR_DO_LOAD || instruction->opcode == TSR_DO_STORE;
}

static inline bool tsr_may_call_definition(const tsr_bytecode *code, const tsr_stack_instruction *instruction)
{
    return instruction->opcode == TSR_DO_CALL && code->calls.at[instruction->operand].may_be_defined;
}

#endif
