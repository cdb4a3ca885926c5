/* The language's functions, methods and attributes. */
#ifndef TSR_SRC_LANGUAGE_FUNCTION_H
#define TSR_SRC_LANGUAGE_FUNCTION_H

#include "src/language/code.h"

enum { TSR_MAX_PARAMETERS = 6 };

/* How a function may be written. */
enum {
    TSR_FORM_FUNCTION = 1,  /* f(x) and np.f(x) */
    TSR_FORM_METHOD = 2,    /* x.f() */
    TSR_FORM_ATTRIBUTE = 4, /* x.f */
    TSR_FORM_GATHERS = 8,   /* x.f(2, 3) means x.f((2, 3)) */
    TSR_FORM_BOTH = TSR_FORM_FUNCTION | TSR_FORM_METHOD
};

typedef struct tsr_arguments {
    const tsr_object *at[TSR_MAX_PARAMETERS]; /* by parameter; NULL where left out */
    int variant;
    bool method;
} tsr_arguments;

struct tsr_function {
    const char *name;
    int forms;
    tsr_object (*call)(tsr_program *program, const tsr_arguments *arguments);
    int variant;  /* tells apart functions that share `call` */
    int required; /* how many of the first parameters */
    /* "*" takes the other positional arguments as a tuple. "out" holds NumPy's place, and takes only None. */
    const char *parameters[TSR_MAX_PARAMETERS + 1];
};

/* Each table ends with a row of zeros. */
extern const tsr_function tsr_elementwise_functions[], tsr_fold_functions[], tsr_contraction_functions[],
    tsr_shape_functions[], tsr_creation_functions[], tsr_python_functions[];

/* A function, dtype or constant. It is unset if there is none of that name. */
tsr_object tsr_builtin_find(const char *name);
void tsr_builtin_suggest(tsr_suggestion *suggestion);
/* The method or attribute that is the suggestion's name, or NULL, with the nearest one suggested. */
const tsr_function *tsr_member_find(tsr_suggestion *suggestion);

/* Call `callee`. The keywords of `site` go with the last of the `count` arguments. */
tsr_object tsr_function_call(tsr_program *program, const tsr_object *callee, const tsr_call_site *site, int count,
                             const tsr_object *given);

#endif
