/* What the functions that are built on sorts share. */
#ifndef TSR_SRC_ARRAY_SORTING_H
#define TSR_SRC_ARRAY_SORTING_H

#include "src/array/function.h"

#define TSR_SENDS_SORTED "If the axis is split, each element once or twice, so that every rank keeps an even share."
#define TSR_SENDS_SEARCHED "The smaller operand, to all ranks. If both are large, they are sorted together instead."

/* A tensor that outlasts flushes until the builder returns. */
static inline tsr_object tsr_to_kept_tensor(tsr_tracer *tracer, const tsr_object *object)
{
    return tsr_trace_keep(tracer, tsr_to_tensor(tracer, object));
}

/* Whether an argument was given and is true. */
static inline bool tsr_option_is_set(tsr_tracer *tracer, const tsr_arguments *arguments, const char *name)
{
    const tsr_object *option = tsr_argument(arguments, name);
    return option && tsr_to_truth(tracer, option);
}

/* A kept tensor with the elements along one axis, which is only to be read. */
tsr_object tsr_flattened(tsr_tracer *tracer, const tsr_object *object);
/* A kept view of `count` positions of the last axis. */
tsr_object tsr_along_last(tsr_tracer *tracer, const tsr_object *tensor, int64_t start, int64_t step, int64_t count);
/* The place of a string among `words`, which end with NULL. It is 0 if the argument is not given. */
int tsr_to_word(tsr_tracer *tracer, const tsr_arguments *arguments, const char *name, const char *const *words);

#endif
