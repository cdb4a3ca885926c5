/* The state of a running program. Its values and their work are the tracer's, whose variable i is the code's name i. */
#ifndef TSR_SRC_LANGUAGE_MACHINE_H
#define TSR_SRC_LANGUAGE_MACHINE_H

#include <locale.h>

#include "src/language/code.h"
#include "src/language/program.h"

typedef struct tsr_open_loop {
    const tsr_loop *loop;
    tsr_integer step, steps; /* A `while` has no known number of steps. */
    double expected_runs;    /* This is the product of the steps of the loop and of those round it. */
    bool was_plain;          /* The step before this one was plain, or there was none. */
    uint64_t first_guess;    /* The program had made this many guesses when the loop began. */
    int guesses;             /* A model has stayed in the loop this often without knowing whether it should. */
} tsr_open_loop;

/* A call of a function of the text that has not returned. */
typedef struct tsr_frame {
    int definition;
    int resume;          /* The caller goes on at this instruction. */
    int loop_depth;      /* This many loops were open. */
    uint64_t activation; /* The definition had this one before. */
} tsr_frame;

struct tsr_program {
    tsr_tracer tracer; /* Its `position` is a byte of the text. */
    tsr_bytecode code;
    locale_t locale;                                  /* Numbers are read and printed in this "C" locale. */
    bool analyzed;                                    /* Liveness is up to date. */
    TSR_LIST(int) bound;                              /* The caller has bound these names. */
    tsr_open_loop open_loops[TSR_MAX_OPEN_LOOPS + 1]; /* The tracer has their depth, and the outermost is number 1. */
    tsr_frame frames[TSR_MAX_CALL_DEPTH];
    int call_depth;
    uint64_t activations; /* It counts those calls. */
    uint64_t guesses;     /* It counts the branches that a model took without knowing their conditions. */
    uint8_t steering;     /* It has the origins of the numbers that have decided a path. */
};

/* The object with `above` others on top of it. Operands stay on the stack during an operation, to outlast a flush. */
static inline tsr_object *tsr_stack_peek(tsr_tracer *tracer, int above)
{
    return &tracer->stack[tracer->height - 1 - above];
}

static inline void tsr_stack_replace(tsr_tracer *tracer, int count, tsr_object result)
{
    tracer->height -= count;
    tracer->stack[tracer->height++] = result;
}

/* interpret.c */

/* Refuse a name that has no value. */
_Noreturn void tsr_interpret_unknown(tsr_program *program, int name);
/* Forget the variables that are dead on arriving at an instruction. */
void tsr_forget_dead(tsr_program *program, int instruction);
void tsr_interpret(tsr_program *program);

/* The calls of control.c and frames.c do an instruction, and return the number of the next. */

int tsr_control_branch(tsr_program *program, tsr_stack_instruction *instruction, int next);
int tsr_control_start_loop(tsr_program *program, const tsr_loop *loop);
int tsr_control_next_step(tsr_program *program, const tsr_loop *loop);
int tsr_control_leave_loop(tsr_program *program, const tsr_loop *loop);
/* Flush, and have only the `depth` outermost loops stay open. */
void tsr_control_close_loops(tsr_program *program, int depth);

/* Make a function of the defaults on the stack. */
tsr_object tsr_frames_define(tsr_program *program, int definition, int defaults);
int tsr_frames_call(tsr_program *program, const tsr_call_site *site, int count, int next);
int tsr_frames_return(tsr_program *program);

/* iteration.c. An iterable is a sequence, a tensor, or what range, enumerate, zip or reversed gives. */

/* These take shared lists and iterators as they are. */
extern const tsr_function tsr_iteration_functions[];
tsr_integer tsr_iterable_length(tsr_tracer *tracer, const tsr_object *iterable);
/* `position` is a Python integer in range. The item takes on its motion. */
tsr_object tsr_iterable_item(tsr_tracer *tracer, const tsr_object *iterable, const tsr_object *position);
/* A tuple or list of all its items. */
tsr_object tsr_iterable_collect(tsr_tracer *tracer, const tsr_object *iterable, tsr_object_kind kind);
/* Put lists in place of a range, or of those that are items of a tuple, since the array layer knows none. */
void tsr_expand_ranges(tsr_tracer *tracer, tsr_object *object);
bool tsr_is_range(const tsr_object *object);
/* Refuse to keep what enumerate, zip or reversed gave, since Python would go through it only once. */
void tsr_refuse_iterator(tsr_tracer *tracer, const tsr_object *object);

/* lists.c. In a text that appends, a list becomes shared as soon as two names could reach it. */

/* The object with each list in it shared. */
tsr_object tsr_lists_share(tsr_tracer *tracer, const tsr_object *object);
/* A plain list of the present items of a shared one, and any other object as it is. */
tsr_object tsr_list_items(const tsr_object *object);
/* The object with each list in it plain, as the array layer takes it. */
tsr_object tsr_lists_unshare(tsr_tracer *tracer, const tsr_object *object);
/* Make plain the lists among an instruction's operands, as far as it needs that. */
void tsr_lists_prepare(tsr_tracer *tracer, const tsr_stack_instruction *instruction);

/* compare.c */

/* Python's truth of any object. */
bool tsr_python_truth(tsr_tracer *tracer, const tsr_object *object);
/* As tsr_operator_binary(), and for `is`, `in`, and the operands that are not NumPy's. */
tsr_object tsr_python_binary(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b);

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

/* Call the first before an instruction in a loop, and if it gives a depth, the second once there is a result. They mark
 * that, and tell the tracer if the step is not plain. */
tsr_motion tsr_motion_before(tsr_tracer *tracer, const tsr_stack_instruction *instruction);
void tsr_motion_after(tsr_tracer *tracer, const tsr_stack_instruction *instruction, const tsr_motion *motion);
/* Mark a number that the innermost loop changes. `mark` tells it from others. */
void tsr_motion_start(const tsr_tracer *tracer, int mark, tsr_object *number);
/* Clear the marks of an object that owns its items. */
void tsr_motion_forget(tsr_object *object);

#endif
