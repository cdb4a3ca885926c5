/* A tracer whose variables are reached by handles, for a front end that gets its operations one call at a time. */
#ifndef TSR_SRC_ARRAY_HANDLES_H
#define TSR_SRC_ARRAY_HANDLES_H

#include "src/array/function.h"

typedef struct tsr_handle {
    uint32_t generation; /* It grows with each release, so that an old id no longer matches. */
    int next_free;       /* It is the number of the next free variable plus 1, or 0. */
    uint64_t batch;      /* The number, from 1, of the batch that made it, or 0 while it is free. */
    bool is_kept;        /* It outlasts the call that it is passed to. */
    bool is_keyword;     /* Its value is a tuple of a keyword and an argument. */
} tsr_handle;

/* All zeros, with a runner in the tracer, is a new one. */
typedef struct tsr_handles {
    tsr_tracer tracer;
    tsr_handle *at; /* Each of the tracer's variables has one. */
    int first_free; /* It is the number of a free variable plus 1, or 0. */

    uint64_t batch;      /* This many batches have ended. */
    int calls;           /* This many calls were made since the last flush. */
    uint64_t mismatches; /* The context had counted this many when the ranks last surely held the tracer alike. */
    tsr_status failure;  /* All ranks have agreed on it, but the caller has not been told. */
    char message[TSR_MESSAGE_SIZE];
} tsr_handles;

/* Put the value in a variable, and give the id of its new handle, which is not 0. It raises. */
uint64_t tsr_handle_create(tsr_handles *handles, const tsr_object *value, tsr_handle flags);
/* NULL if the handle was released, or never made. */
const tsr_handle *tsr_handle_find(const tsr_handles *handles, uint64_t id);
/* Unset if there is no such handle, or if a failure dropped the value. It stays valid until a handle is created. */
tsr_object tsr_handle_value(const tsr_handles *handles, uint64_t id);
/* Any id is allowed. */
void tsr_handle_release(tsr_handles *handles, uint64_t id);
/* Drop the present batch, with its work and the handles that it made. */
void tsr_handles_drop_batch(tsr_handles *handles);
/* Free the table, which is from malloc or NULL, with all that it holds. */
void tsr_handles_release(tsr_handles *handles);

#endif
