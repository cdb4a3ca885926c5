/* The tracer records NumPy's operations in a graph, and runs that when a value is needed: a flush.
 *
 * Everything here runs under tsr_tracer_try(), unless it says that it does not raise. A flush clears the graph, so no
 * tsr_ref outlives one; objects do, if the stack or a variable holds them. Whatever needs a tensor's value on the host
 * flushes. So an operation first reads its axes, extents and other such arguments, and then makes references. */
#ifndef TSR_SRC_ARRAY_TRACER_H
#define TSR_SRC_ARRAY_TRACER_H

#include "src/array/loops.h"
#include "src/array/mutable.h"
#include "src/array/sharing.h"
#include "src/array/strides.h"
#include "src/graph/compose/basic.h"

/* The elements that a tensor and its views share. */
struct tsr_array_buffer {
    tsr_dtype dtype;
    tsr_shape shape;
    tsr_store *store; /* The buffer owns it. It is NULL until a flush has computed it, and in an empty copy. */
    int value;        /* It is the buffer's number in the graph, or -1. */
    int holders;      /* This many variables that may still be read hold the buffer. */
    bool external;    /* The caller may hold the store, so it is never dead. */
    bool is_pinned;   /* Plans treat it as held, so that they do not depend on when a garbage collector found it. */
    bool is_watched;  /* The front end holds it until all ranks have let go of it. */
    bool is_written;  /* The graph writes to it. */
    bool was_written; /* This graph or an earlier one does. */
    bool is_stale;    /* The front end has found that a write to it was in a run that failed. */
    bool listed;      /* The buffer is in the tracer's `changed` list. */
    int64_t stride[TSR_MAX_NDIM]; /* NumPy's array would have these strides; see strides.h. */
    tsr_sharing sharing;
    uint32_t moving_axes; /* Subscripts have moved along these axes in the nest of loops numbered `moved_in`. */
    uint64_t moved_in;
    tsr_array_buffer *next;
    int replayed_value; /* A result of tsr_replay has this number in the replayed graph. */
    tsr_array_buffer *next_result;
};

/* An object, with a copy of all that it points to. */
typedef struct tsr_owned_object {
    tsr_object object;
    char *memory;
    size_t capacity;
} tsr_owned_object;

typedef struct tsr_variable {
    tsr_owned_object slot;
    bool given;                 /* It still has the value that the caller gave it. */
    tsr_owned_object displaced; /* The caller's value waits here, once replaced or forgotten, until a flush succeeds. */
    int next_displaced;         /* It continues the list that starts at the tracer's `first_displaced`. */
} tsr_variable;

/* A 0-d bool that must come out false. */
typedef struct tsr_deferred_check {
    tsr_array_buffer *buffer;
    const char *message;
    int position;
    struct tsr_deferred_check *next;
} tsr_deferred_check;

/* The one graph of the last run, for a next run that would only record it again. */
typedef struct tsr_replay {
    /* A front end makes it possible before it records a run that starts from the same values as the next one will. */
    enum { TSR_REPLAY_NONE, TSR_REPLAY_POSSIBLE, TSR_REPLAY_READY } state;
    tsr_graph graph; /* It borrows the tracer's graph, which has been cleared but not yet written over. */
    tsr_array_buffer *results;
} tsr_replay;

/* Objects that a call of a function is using. */
typedef struct tsr_held {
    int count;
    const tsr_object *objects;
    const struct tsr_held *next;
} tsr_held;

/* All zeros, with a runner, is a new one. */
struct tsr_tracer {
    tsr_runner runner;
    TSR_LIST(tsr_variable) variables; /* The list's memory is from malloc. */
    int first_displaced;              /* It is the number, plus 1, of the first variable that has a displaced value. */
    tsr_owned_object spare;           /* It receives the next value that is assigned. */

    tsr_graph graph;
    tsr_arena scratch; /* It holds what objects point to. The front end may reset it while the stack is empty. */
    tsr_array_buffer *changed; /* It lists the buffers that are in the graph or have lost their last holder. */
    union tsr_record *free_records;
    tsr_mutable *unheld;     /* It lists those that have lost their last holder. */
    tsr_generator generator; /* NumPy's functions in `random` draw from this one. */
    uint64_t attempts;       /* It counts the calls of tsr_tracer_try(). */
    int alias_count;
    uint64_t outside_changes; /* A front end adds 1 whenever the caller may have written to its tensors. */
    bool tensors_overlap;     /* Some of the caller's tensors may share memory, so a write to one counts as that too. */
    int records_owed;         /* The next flush adds this many spare records, so that a second run needs no more. */
    bool grew;                /* The tracer has called malloc, outside its arenas, since the ranks last agreed. */
    tsr_deferred_check *checks;
    int first_unowned; /* No buffer stands for the graph's values from this one on. */
    tsr_replay replay;
    tsr_loops_state loops;

    tsr_object *stack; /* The operands in use are here, and outlast a flush. The front end leaves room for two more. */
    int height;
    const tsr_held *held; /* These outlast a flush too. It is NULL outside the calls of functions. */
    int position; /* The front end marks the present operation with it, or has -1. After an error it marks the cause. */
    const char *function_name; /* Unless it is NULL, an error's message starts with it. */
    bool runner_failed;        /* The error is the runner's, so all ranks know of it already. */
    bool guessed;              /* A model has made up a tensor's value since the front end cleared this. */
    bool has_read_number;      /* A tensor's value has been used on the host, and so may have decided a path. */
};

/* Long work is flushed in pieces of about this many nodes, so that planning takes time in step with its length. */
enum { TSR_FLUSH_NODES = 512 };

#define tsr_refuse(tracer, ...) tsr_raise(&(tracer)->graph.arena, __VA_ARGS__)
#define tsr_require(tracer, status) tsr_compose_require(&(tracer)->graph, status)

/* Raise a failure of the runner, of which all ranks know. */
static inline void tsr_require_runner(tsr_tracer *tracer, tsr_status status)
{
    tracer->runner_failed = status != TSR_OK;
    tsr_require(tracer, status);
}

/* The calls of recovery.c do not raise. */

/* Call `work(argument)`, and then empty the stack and the scratch arena. If it raises, on the tracer's arenas or on the
 * front end's `own`, which may be NULL, all that was recorded is dropped. The caller then has the ranks agree, unless
 * `runner_failed`, and calls tsr_tracer_recover(). */
tsr_status tsr_tracer_try(tsr_tracer *tracer, tsr_arena *own, void (*work)(void *), void *argument);
/* The same for a front end with no variables, except that a failure drops nothing. The results of the failed work are
 * not held, and so are never computed. */
tsr_status tsr_tracer_attempt(tsr_tracer *tracer, tsr_arena *own, void (*work)(void *), void *argument);
/* Whether memory was needed since the ranks last agreed, which some of them alone may have failed to get. */
bool tsr_tracer_has_grown(const tsr_tracer *tracer);

typedef enum tsr_survivors {
    TSR_KEEP_COMPUTED, /* All ranks stopped in the same operation. */
    TSR_KEEP_GIVEN,    /* Ranks may have stopped at different operations, so only the caller's values are alike. */
    TSR_KEEP_NOTHING   /* A rank could not even take a value from the caller. */
} tsr_survivors;

/* After all ranks have heard of a failure: go back to a state that they are sure to share, with no spare memory. */
void tsr_tracer_recover(tsr_tracer *tracer, tsr_survivors survivors);
void tsr_tracer_free(tsr_tracer *tracer);

/* trace.c */

/* As malloc, but it raises, and has the ranks agree at the next flush. */
void *tsr_trace_allocate(tsr_tracer *tracer, size_t bytes);
/* Memory for a buffer or an alias, and its return, which does not raise. */
void *tsr_trace_take_record(tsr_tracer *tracer);
void tsr_trace_return_record(tsr_tracer *tracer, void *memory);
/* A tensor for the result of an operation. It shares nothing, so a mere view is copied. */
tsr_object tsr_trace_result(tsr_tracer *tracer, const tsr_ref *ref);
/* As tsr_trace_result(), but it is a scalar if it has no axes, as the results of NumPy's arithmetic are. */
tsr_object tsr_trace_scalar_result(tsr_tracer *tracer, const tsr_ref *ref);
/* A tensor for a store, which is retained. */
tsr_object tsr_trace_adopt(tsr_tracer *tracer, const tsr_stored *stored);
/* Have a tensor that was just adopted use the buffer of `other`, which may be any object, or the root of that, if it
 * has the same store. A write through one is then known to reach the other. */
void tsr_trace_share(tsr_object *tensor, const tsr_object *other);
/* Flush, and prepare a tensor that is held to be handed to the caller. */
tsr_stored tsr_trace_expose(tsr_tracer *tracer, const tsr_object *tensor);
/* The store and view of a tensor that has been computed. It does not raise. */
tsr_stored tsr_trace_stored(const tsr_object *tensor);
/* Another tensor on the same elements, through a copy of `view`. */
tsr_object tsr_trace_view(tsr_tracer *tracer, const tsr_object *tensor, const tsr_view *view);
tsr_ref *tsr_trace_read(tsr_tracer *tracer, const tsr_object *tensor);
/* Have `change` record nodes that write to a tensor's elements. Every write goes this way. */
typedef void tsr_change(tsr_graph *graph, const tsr_ref *target, const void *argument);
void tsr_trace_change(tsr_tracer *tracer, const tsr_object *tensor, tsr_change *change, const void *argument);
/* Cast `value`, which has the tensor's shape, into its elements. */
void tsr_trace_write(tsr_tracer *tracer, const tsr_object *tensor, const tsr_ref *value);
/* Have the next flush fail with `message` if the 0-d bool `fault` is true. */
void tsr_trace_check(tsr_tracer *tracer, const tsr_ref *fault, const char *message);

/* These serve sharing.c. The first gives a destination whose write is not passed on. */
tsr_ref *tsr_trace_target(tsr_tracer *tracer, const tsr_object *tensor);
/* Have a buffer give up its elements, and take those of a new value of the graph. */
void tsr_trace_empty(tsr_tracer *tracer, tsr_array_buffer *buffer);
void tsr_trace_fill(tsr_tracer *tracer, tsr_array_buffer *buffer, const tsr_ref *whole);
/* These two do not raise. The graph must not go on to use a store that is released. */
void tsr_trace_release_store(tsr_tracer *tracer, tsr_array_buffer *buffer);
void tsr_trace_list_change(tsr_tracer *tracer, tsr_array_buffer *buffer);

/* Add `change` to the holders of every buffer in `object`. */
void tsr_trace_hold(tsr_tracer *tracer, const tsr_object *object, int change);
/* In a builder: have an object outlast flushes until the builder returns, or sets `held` back. Returns the object. */
tsr_object tsr_trace_keep(tsr_tracer *tracer, tsr_object object);
/* Say which values are wanted, and make room by releasing the dead stores that the graph does not use. */
void tsr_trace_mark_kept(tsr_tracer *tracer);
/* Whether there is anything to run. It does not raise. */
bool tsr_trace_has_work(const tsr_tracer *tracer);
/* Whether the ranks must agree before they go on together. The caller then sees to it that they do. */
bool tsr_trace_must_agree(tsr_tracer *tracer);
/* Raise a failure that all ranks found in a run, with the thread's message, as that of an earlier operation. */
_Noreturn void tsr_trace_blame(tsr_tracer *tracer, int position, tsr_status status);
/* Run what has been recorded, and release what nothing holds. */
void tsr_trace_flush(tsr_tracer *tracer);
/* As tsr_trace_flush(), where the graph is all the work of a run or of a step, and so may be run again. */
void tsr_trace_finish(tsr_tracer *tracer);
/* Drop what has been recorded, and release what nothing holds. It does not raise. */
void tsr_trace_discard(tsr_tracer *tracer);
/* Flush, and give the store of a tensor's buffer, to be read at once. The stack must hold the tensor. */
tsr_store *tsr_trace_compute(tsr_tracer *tracer, const tsr_object *tensor);
/* Copy a view of a tensor's buffer to the host. The stack must hold the tensor. */
void tsr_trace_fetch(tsr_tracer *tracer, const tsr_object *tensor, const tsr_view *view, void *elements);

/* replay.c */

/* Call this on changing what a run starts from, and when a run or a step does anything besides recording its graph. */
void tsr_replay_cancel(tsr_tracer *tracer);
/* Keep the graph for replay if that is still possible. Its kept values are marked, and it is about to run. */
void tsr_replay_keep(tsr_tracer *tracer);
/* Run the kept graph, if there is one, and say so. */
bool tsr_replay_run(tsr_tracer *tracer);

/* A front end keeps its values in variables, which it names by number (variables.c). */

/* Have at least `count` variables. New ones are unset. */
void tsr_variables_extend(tsr_tracer *tracer, int count);
/* The bytes that an object points to, and a copy that has them in `*memory`, which moves on. They do not raise. */
size_t tsr_object_bytes(const tsr_object *object);
tsr_object tsr_object_flatten(const tsr_object *object, char **memory);
/* A copy that stays as it is when variables are assigned. */
tsr_object tsr_object_detach(tsr_tracer *tracer, const tsr_object *object);
void tsr_variable_assign(tsr_tracer *tracer, int name, const tsr_object *value);
/* What was loaded from the variable stays valid until something is assigned. It does not raise. */
void tsr_variable_forget(tsr_tracer *tracer, int name);
/* Take the memory for a new number from the caller, so that ranks need not agree after they are given one. */
void tsr_variable_reserve(tsr_tracer *tracer, int name);
/* Exchange two variables, neither of which has a displaced value. */
void tsr_variables_swap(tsr_tracer *tracer, int first, int second);
/* Let go of the displaced values, once the work that replaces them has succeeded. */
void tsr_variables_commit(tsr_tracer *tracer);
/* After a failure: forget what was never computed, and put back the displaced values. */
void tsr_variables_recover(tsr_tracer *tracer);
/* Forget all values but those that the caller gave. */
void tsr_variables_drop_assigned(tsr_tracer *tracer);
/* Keep no room beyond what the variables hold. */
void tsr_variables_trim(tsr_tracer *tracer);
void tsr_variables_free(tsr_tracer *tracer);

#endif
