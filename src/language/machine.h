/* The state of a running program. Its values and their work are the tracer's, whose variable i is the code's name i. */
#ifndef TSR_SRC_LANGUAGE_MACHINE_H
#define TSR_SRC_LANGUAGE_MACHINE_H

#include <locale.h>

#include "src/language/code.h"
#include "src/language/program.h"

typedef struct tsr_range_state {
    tsr_integer value, stop, step;
    double expected_runs; /* This is the product of the steps of the loop and of those round it. */
    int guesses;          /* A model has passed a `break` this often without knowing its condition. */
} tsr_range_state;

struct tsr_program {
    tsr_tracer tracer; /* Its `position` is a byte of the text. */
    tsr_bytecode code;
    locale_t locale;     /* Numbers are read and printed in this "C" locale. */
    bool analyzed;       /* Liveness is up to date. */
    TSR_LIST(int) bound; /* The caller has bound these names. */
    tsr_range_state ranges[TSR_MAX_LOOP_DEPTH + 1];
    uint8_t steering; /* It has the origins of the numbers that have decided a path. */
};

/* An origin has this bit for a value that a model made up, and others for the names that the caller gave numbers. */
enum { TSR_ORIGIN_GUESS = 1 << 7 };
/* Several names share each bit. */
uint8_t tsr_origin_of_name(int name);
/* The origins of an instruction's operands, before it runs. Those that could change its path are noted as steering. */
uint8_t tsr_origin_follow(tsr_program *program, const tsr_stack_instruction *instruction);

/* The objects that an instruction reads from the top of the stack, unless it only moves them. */
int tsr_operand_count(const tsr_stack_instruction *instruction);

/* How the result of an instruction changes with the steps of the open loops. */
typedef struct tsr_motion {
    uint8_t loop_depth, tensor_depth; /* These are the greatest of all the operands, and of the tensors among them. */
    unsigned pace;
    const tsr_function *function; /* It is the one that is called with a shape that changes, or NULL. */
    int scalars;                  /* The graph had this many before. */
} tsr_motion;

/* Call the first before an instruction in a loop, and if it gives a depth, the second afterwards. They mark the result,
 * and tell the tracer if the step is not plain. */
tsr_motion tsr_motion_before(tsr_tracer *tracer, const tsr_stack_instruction *instruction);
void tsr_motion_after(tsr_tracer *tracer, const tsr_stack_instruction *instruction, const tsr_motion *motion);
/* Mark a number that the innermost loop changes. `mark` tells it from others. */
void tsr_motion_start(const tsr_tracer *tracer, int mark, tsr_object *number);
/* Clear the marks that earlier runs left on the variables. They would choose this run's paths, and so its last bits. */
void tsr_motion_forget(tsr_tracer *tracer);

/* Refuse a name that has no value. */
_Noreturn void tsr_interpret_unknown(tsr_program *program, int name);
void tsr_interpret(tsr_program *program);

/* Print as Python's str() does. `file` is NULL on a rank that stays quiet. The stack must hold the object. */
void tsr_print_object(tsr_tracer *tracer, FILE *file, const tsr_object *object);

#endif
