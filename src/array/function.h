/* The function table: NumPy's functions, methods and attributes, each with its parameters and its builder. */
#ifndef TSR_SRC_ARRAY_FUNCTION_H
#define TSR_SRC_ARRAY_FUNCTION_H

#include "src/array/operations.h"
#include "src/array/suggestion.h"

enum { TSR_MAX_PARAMETERS = 12 };

/* How a function may be written. */
enum {
    TSR_FORM_FUNCTION = 1,     /* It is called as f(x) or np.f(x). */
    TSR_FORM_METHOD = 2,       /* It is called as x.f(). */
    TSR_FORM_ATTRIBUTE = 4,    /* It is read as x.f. */
    TSR_FORM_GATHERS = 8,      /* The call x.f(2, 3) means x.f((2, 3)). */
    TSR_FORM_SYNTAX = 16,      /* Program text has an operator or other syntax for it, and no name. */
    TSR_FORM_PYTHON = 32,      /* It is a built-in of Python, which only program text has. */
    TSR_FORM_UFUNC = 64,       /* It is elementwise, and the rows named "ufunc.METHOD" are its methods. */
    TSR_FORM_SUBSCRIPT = 128,  /* It is written f[index], and the index is its one argument. */
    TSR_FORM_ANY_OBJECT = 256, /* The object of this method or attribute need not be a tensor. */
    TSR_FORM_WRAPS = 512,      /* NumPy gives a view of the new array, which is therefore no temporary. */
    TSR_FORM_BOTH = TSR_FORM_FUNCTION | TSR_FORM_METHOD
};

/* What most functions communicate, in the words of the manual's table. Any other sentence will do as well. */
#define TSR_SENDS_NOTHING "Nothing."
#define TSR_SENDS_UNALIGNED "Elements that a result's owner lacks: none for equal layouts."
#define TSR_SENDS_MOVED "The elements that change owner."
#define TSR_SENDS_PARTIALS "Partial results, among the ranks that share a block of the result."
#define TSR_SENDS_PANELS "[Panels of the operands, and partial sums](contractions.md)."
#define TSR_SENDS_SORTED "If the axis is split, each element once or twice, so that every rank keeps an even share."
#define TSR_SENDS_VALUE "One value, to all ranks."

typedef struct tsr_arguments {
    const tsr_object *at[TSR_MAX_PARAMETERS]; /* Each parameter has one, which is NULL if it was left out. */
    int variant;
    bool method;
    const tsr_function *function;
} tsr_arguments;

/* The argument for the parameter `name`. It is NULL if it was left out or is None, or if there is no such parameter. */
const tsr_object *tsr_argument(const tsr_arguments *arguments, const char *name);

struct tsr_function {
    const char *name; /* It may have dots, as "linalg.solve" does. */
    int forms;
    const char *communicates; /* The manual's table of functions prints this sentence. */
    tsr_object (*call)(tsr_tracer *tracer, const tsr_arguments *arguments);
    int variant;  /* It tells apart the functions that share `call`. */
    int required; /* This many of the first parameters must be given. */
    /* The name "*" takes the other positional arguments as a tuple, and "ddof|correction" answers to both words. The
     * builder may ignore "out", since the caller stores the result there. */
    const char *parameters[TSR_MAX_PARAMETERS + 1];
};

/* Each table ends with a row of zeros. */
extern const tsr_function tsr_elementwise_functions[], tsr_fold_functions[], tsr_contraction_functions[],
    tsr_shape_functions[], tsr_creation_functions[];

typedef struct tsr_function_list {
    const tsr_function *rows;
    struct tsr_function_list *next;
} tsr_function_list;

/* The first of all the lists. */
const tsr_function_list *tsr_function_lists(void);
void tsr_functions_register(tsr_function_list *list);
/* At file scope, in any folder: add the static array `table`, which ends with a row of zeros, when the library loads.
 */
#define TSR_REGISTER_FUNCTIONS(table)                                                                                  \
    static tsr_function_list table##_list;                                                                             \
    __attribute__((constructor)) static void table##_register(void)                                                    \
    {                                                                                                                  \
        tsr_functions_register(&table##_list);                                                                         \
    }                                                                                                                  \
    static tsr_function_list table##_list = {.rows = (table)}

/* The first function of this name that has one of `forms`, or NULL. The others are considered for `suggestion`, which
 * may be NULL. */
const tsr_function *tsr_function_find(const char *name, int forms, tsr_suggestion *suggestion);
/* The row "ufunc.NAME", whose first argument is the ufunc, or NULL. */
const tsr_function *tsr_ufunc_method_find(const char *name);
/* Whether a row's name starts with `name` and a dot. */
bool tsr_is_module(const char *name);
/* Whether a function is a row of this table. */
bool tsr_function_is_in(const tsr_function *table, const tsr_function *function);
/* A function, dtype or constant. It is unset if there is none of that name. */
tsr_object tsr_builtin_find(const char *name);
void tsr_builtin_suggest(tsr_suggestion *suggestion);

typedef struct tsr_call_site {
    TSR_LIST(const char *) keywords; /* They name the last arguments. */
    bool method;                     /* It is written x.f(), and x is the first argument. */
} tsr_call_site;

/* Call `callee`. The keywords of `site` go with the last of the `count` arguments, which the stack must hold. */
tsr_object tsr_function_call(tsr_tracer *tracer, const tsr_object *callee, const tsr_call_site *site, int count,
                             const tsr_object *given);
/* The same for a NumPy name of any form, or for a dtype or constant, which is itself the result of no arguments.
 * "add.at" names a ufunc's method, and "ndarray.sort" the method where a function has that name too. */
tsr_object tsr_function_call_named(tsr_tracer *tracer, const char *name, const tsr_call_site *site, int count,
                                   const tsr_object *given);

/* For builders: call a function by name, as in TSR_CALL(tracer, "sum", x, TSR_KEYWORD("axis"), axis). The arguments are
 * objects. They and the result outlast flushes until the builder returns, and errors name the outermost function. */
#define TSR_CALL(tracer, name, ...) tsr_call(tracer, name, TSR_OBJECTS(__VA_ARGS__))
#define TSR_KEYWORD(name) ((tsr_object){.kind = TSR_OBJECT_UNSET, .text = (name)})
tsr_object tsr_call(tsr_tracer *tracer, const char *name, int count, const tsr_object *given);

/* An argument to pass on in TSR_CALL(), which stays left out if it is NULL. */
static inline tsr_object tsr_optional(const tsr_object *argument)
{
    return argument ? *argument : (tsr_object){.kind = TSR_OBJECT_UNSET, .text = NULL};
}

/* Whether a ufunc applies one operation of the table to two operands. Logical functions give the operation that does
 * their work on bools, and set `*is_logical`. */
bool tsr_is_binary_op(const tsr_object *ufunc, tsr_op *op, bool *is_logical);
/* Store a function's result in its argument "out", and give that. */
tsr_object tsr_output_store(tsr_tracer *tracer, const tsr_arguments *arguments, const tsr_object *result);

#endif
