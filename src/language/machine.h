/* The state of a running program, and the link between its tensors and the graph that it records.
 *
 * Everything here runs under tsr_arena_try() on the graph's arena and on the scratch arena. A flush clears the graph,
 * so no tsr_ref outlives one; objects do, if the stack or a variable holds them. Whatever needs a tensor's value on the
 * host flushes. So an operation first reads its axes, extents and other such arguments, and then makes references. */
#ifndef TSR_SRC_LANGUAGE_MACHINE_H
#define TSR_SRC_LANGUAGE_MACHINE_H

#include <locale.h>

#include "src/graph/compose/basic.h"
#include "src/language/code.h"
#include "src/language/strides.h"

/* Buffers that NumPy might have made one, such as a tensor and its reshape. A write to one makes the others stale. */
typedef struct tsr_family {
    int members;
    uint64_t writes;
    tsr_buffer *source; /* the member that the others are copies of, or NULL once it is gone */
    bool has_outside;   /* some rank's caller may reach the source, so the family is in the program's list of those */
    struct tsr_family *next;

    /* These differ between ranks, and so decide nothing without a vote. */
    tsr_store *store;      /* owned: that of a source that is gone, while the caller can reach it; or NULL */
    uint64_t store_writes; /* those of the source's store when the last call ended */
    uint64_t changed_in;   /* the last call that found the source changed by the caller, or 0 */
} tsr_family;

/* The elements that a tensor and its views share. */
struct tsr_buffer {
    tsr_dtype dtype;
    tsr_shape shape;
    tsr_store *store;             /* owned; NULL until a flush has computed it */
    int value;                    /* in the graph, or -1 */
    int holders;                  /* variables that may still be read */
    bool external;                /* the caller may hold the store, so it is never dead */
    bool listed;                  /* in the program's `changed` list */
    int64_t stride[TSR_MAX_NDIM]; /* see strides.h */
    bool strides_unknown;         /* only which of them are 0 is sure */
    tsr_family *family;
    uint64_t writes_seen;
    uint64_t checked_in;  /* the last call in which this copy was known to have the values of the caller's source */
    uint64_t compared_at; /* the program's `listings` when `overlaps_source` was set */
    bool overlaps_source; /* on some rank it shares memory with the source of another family */
    tsr_buffer *next;
    int replayed_value; /* if it is among the results of tsr_replay */
    tsr_buffer *next_result;
};

/* An object, with a copy of all that it points to. */
typedef struct tsr_slot {
    tsr_object object;
    char *memory;
    size_t capacity;
} tsr_slot;

typedef struct tsr_variable {
    tsr_slot slot;
    bool given;         /* it still has the value that the caller gave it */
    tsr_slot displaced; /* that value, from when the program drops it until the next flush succeeds */
    int next_displaced; /* plus 1 */
} tsr_variable;

/* A 0-d bool that must come out false. */
typedef struct tsr_check {
    tsr_buffer *buffer;
    const char *message;
    int at;
    struct tsr_check *next;
} tsr_check;

typedef struct tsr_range_state {
    tsr_integer value, stop, step;
    int guesses; /* how often a model has passed a `break` whose condition it cannot know */
} tsr_range_state;

/* The one graph of the last run, for a next run that would only record it again. */
typedef struct tsr_replay {
    enum { TSR_REPLAY_NONE, TSR_REPLAY_POSSIBLE, TSR_REPLAY_READY } state;
    tsr_graph graph; /* borrowed from the program's, which has been cleared but not yet written over */
    tsr_buffer *results;
} tsr_replay;

struct tsr_program {
    tsr_code code;
    tsr_runner runner;
    locale_t locale; /* "C", for reading and printing numbers */
    bool analyzed;   /* liveness is up to date */

    TSR_LIST(tsr_variable) variables; /* one a name */
    TSR_LIST(int) bound;              /* the names that the caller has bound */
    int first_displaced;              /* plus 1 */
    tsr_slot spare;

    tsr_graph graph;
    tsr_arena scratch;   /* emptied after each statement */
    tsr_buffer *changed; /* those in the graph, and those that have lost their last holder */
    tsr_buffer *free_buffers;
    tsr_family *free_families, *outside_families;
    uint64_t calls;                  /* the runs and gets so far, without replays */
    uint64_t listings;               /* grows whenever `outside_families` gains a source, and after a failure */
    int buffers_owed, families_owed; /* spares that the next flush adds, so that a second run needs no more */
    bool grew;                       /* it has called malloc, outside its arenas, since the ranks last agreed */
    tsr_check *checks;
    int first_unowned; /* no buffer stands for the graph's values from here on */
    tsr_replay replay;

    tsr_object *stack;
    int height;
    tsr_range_state ranges[TSR_MAX_LOOP_DEPTH + 1];
    int at;             /* the byte of the text that an error points at, or -1 */
    const char *inside; /* the function being called, or NULL */
    bool runner_failed; /* so all ranks know of the error already */
    bool guessed;       /* a model has made up a tensor's value, in the present instruction */
    uint8_t steering;   /* the origins of the numbers that have decided a path */
};

#define tsr_refuse(program, ...) tsr_raise(&(program)->graph.arena, __VA_ARGS__)
#define tsr_require(program, status) tsr_compose_require(&(program)->graph, status)

/* Raise a failure of the runner, of which all ranks know. */
static inline void tsr_require_runner(tsr_program *program, tsr_status status)
{
    program->runner_failed = status != TSR_OK;
    tsr_require(program, status);
}

/* trace.c */

/* As malloc, but it raises, and has the ranks agree at the next flush. */
void *tsr_trace_allocate(tsr_program *program, size_t bytes);
/* A tensor for the result of an operation. It shares nothing, so a mere view is copied. */
tsr_object tsr_trace_result(tsr_program *program, const tsr_ref *ref);
/* The same, but a scalar if it has no axes, as the results of NumPy's arithmetic are. */
tsr_object tsr_trace_scalar_result(tsr_program *program, const tsr_ref *ref);
/* A tensor for a store, which is retained. */
tsr_object tsr_trace_adopt(tsr_program *program, const tsr_stored *stored);
/* Another tensor on the same elements. Its view starts as a copy, which the caller may change through `*view`. */
tsr_object tsr_trace_view(tsr_program *program, const tsr_object *tensor, tsr_view **view);
tsr_ref *tsr_trace_read(tsr_program *program, const tsr_object *tensor);
/* Cast `value`, which has the tensor's shape, into its elements. */
void tsr_trace_write(tsr_program *program, const tsr_object *tensor, const tsr_ref *value);
/* Have the next flush refuse the program, with `message`, if the 0-d bool `fault` is true. */
void tsr_trace_check(tsr_program *program, const tsr_ref *fault, const char *message);

/* Add `change` to the holders of every buffer in `object`. */
void tsr_trace_hold(tsr_program *program, const tsr_object *object, int change);
/* Run what has been recorded, and release what nothing holds. */
void tsr_trace_flush(tsr_program *program);
/* The flush that ends a run. */
void tsr_trace_finish(tsr_program *program);
/* Drop what has been recorded, and release what nothing holds. It does not raise. */
void tsr_trace_discard(tsr_program *program);
/* Copy a view of a tensor's buffer to the host. The stack must hold the tensor. */
void tsr_trace_fetch(tsr_program *program, const tsr_object *tensor, const tsr_view *view, void *elements);
/* Discard, and free the memory that is kept for later use. Recording may start again. */
void tsr_trace_free(tsr_program *program);

/* sharing.c */

/* Note that NumPy may share the elements of `source` with `copy`, a new result. */
void tsr_sharing_join(tsr_program *program, const tsr_object *source, tsr_object *copy);
/* Refuse a buffer whose elements depend on whether NumPy would have shared them. */
void tsr_sharing_check_read(tsr_program *program, tsr_buffer *buffer);
/* The same for the program's own writes alone, which needs no other rank. */
void tsr_sharing_check_output(tsr_program *program, const tsr_buffer *buffer);
/* Note a write that is about to be recorded, or refuse it if NumPy would pass it on to the caller. */
void tsr_sharing_write(tsr_program *program, const tsr_object *tensor);
/* Note that the caller gets a computed buffer. Returns tsr_fetched's `is_snapshot`, and may set its `original`. */
bool tsr_sharing_expose(tsr_program *program, tsr_buffer *buffer, tsr_store **original);
/* The rest do not raise. These two bracket a run or a get, to tell the caller's writes from the program's. */
void tsr_sharing_begin_call(tsr_program *program, bool is_run);
void tsr_sharing_end_call(tsr_program *program);
/* Take the store, if any, from a buffer that nothing holds. */
void tsr_sharing_release_store(tsr_program *program, tsr_buffer *buffer);
/* Forget all that the buffer may share. */
void tsr_sharing_leave(tsr_program *program, tsr_buffer *buffer);
void tsr_sharing_add_spare(tsr_program *program, tsr_family *family);

/* replay.c */

/* Before a run is recorded. */
void tsr_replay_begin(tsr_program *program);
/* For whatever changes what a run starts from, and whatever a run does besides recording its one graph. */
void tsr_replay_cancel(tsr_program *program);
/* Just before the graph runs, once its kept values are marked. */
void tsr_replay_keep(tsr_program *program);
/* Run the kept graph, if there is one, and say so. */
bool tsr_replay_run(tsr_program *program);

/* variables.c */

/* A copy that stays as it is when variables are assigned. */
tsr_object tsr_object_detach(tsr_program *program, const tsr_object *object);
void tsr_variable_assign(tsr_program *program, int name, const tsr_object *value);
/* What was loaded from the variable stays valid until something is assigned. It does not raise. */
void tsr_variable_forget(tsr_program *program, int name);
/* Take the memory for a new number from the caller, so that ranks need not agree after they are given one. */
void tsr_variable_reserve(tsr_program *program, int name);
/* Only between runs. */
void tsr_variables_swap(tsr_program *program, int first, int second);
/* Let go of the displaced values, once the work that replaces them has succeeded. */
void tsr_variables_commit(tsr_program *program);
/* After a failure: forget what was never computed, and put back the displaced values. */
void tsr_variables_recover(tsr_program *program);
/* Forget all that the text assigned, since the ranks may have stopped at different points of it. */
void tsr_variables_drop_assigned(tsr_program *program);
/* Keep no room beyond what the variables hold. */
void tsr_variables_trim(tsr_program *program);
void tsr_variables_free(tsr_program *program);

/* origin.c */

/* An origin has this bit for a value that a model made up, and others for the names that the caller gave numbers. */
enum { TSR_ORIGIN_GUESS = 1 << 7, TSR_ORIGIN_ANY_NAME = TSR_ORIGIN_GUESS - 1 };
/* Several names share each bit. */
uint8_t tsr_origin_of_name(int name);
/* The origins of an instruction's operands, before it runs. Those that could change its path are noted as steering. */
uint8_t tsr_origin_follow(tsr_program *program, const tsr_instruction *instruction);

/* interpret.c */

/* Refuse a name that has no value. */
_Noreturn void tsr_interpret_unknown(tsr_program *program, int name);
void tsr_interpret(tsr_program *program);

#endif
