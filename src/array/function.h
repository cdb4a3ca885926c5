/* The function table: NumPy's functions, methods and attributes, each with its parameters and its builder. */
#ifndef TSR_SRC_ARRAY_FUNCTION_H
#define TSR_SRC_ARRAY_FUNCTION_H

#include "src/array/operations.h"
#include "src/array/suggestion.h"

enum { TSR_MAX_PARAMETERS = 6 };

/* How a function may be written. */
enum {
    TSR_FORM_FUNCTION = 1,  /* It is called as f(x) or np.f(x). */
    TSR_FORM_METHOD = 2,    /* It is called as x.f(). */
    TSR_FORM_ATTRIBUTE = 4, /* It is read as x.f. */
    TSR_FORM_GATHERS = 8,   /* The call x.f(2, 3) means x.f((2, 3)). */
    TSR_FORM_SYNTAX = 16,   /* Program text has an operator or other syntax for it, and no name. */
    TSR_FORM_PYTHON = 32,   /* It is a built-in of Python, which only program text has. */
    TSR_FORM_BOTH = TSR_FORM_FUNCTION | TSR_FORM_METHOD
};

typedef struct tsr_arguments {
    const tsr_object *at[TSR_MAX_PARAMETERS]; /* Each parameter has one, which is NULL if it was left out. */
    int variant;
    bool method;
} tsr_arguments;

struct tsr_function {
    const char *name;
    int forms;
    tsr_object (*call)(tsr_tracer *tracer, const tsr_arguments *arguments);
    int variant;  /* It tells apart the functions that share `call`. */
    int required; /* This many of the first parameters must be given. */
    /* The name "*" takes the other positional arguments as a tuple. "out" holds NumPy's place, and takes only None. */
    const char *parameters[TSR_MAX_PARAMETERS + 1];
};

/* Each table ends with a row of zeros. */
extern const tsr_function tsr_elementwise_functions[], tsr_fold_functions[], tsr_contraction_functions[],
    tsr_shape_functions[], tsr_creation_functions[];

typedef struct tsr_function_list {
    const tsr_function *rows;
    struct tsr_function_list *next;
} tsr_function_list;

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
/* The same for a NumPy name of any form, or for a dtype or constant, which is itself the result of no arguments. */
tsr_object tsr_function_call_named(tsr_tracer *tracer, const char *name, const tsr_call_site *site, int count,
                                   const tsr_object *given);

#endif
