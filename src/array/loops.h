/* What the tracer knows of the loops that a front end is in, and how it runs their steps without recording each.
 *
 * A step is plain if it records one graph and does nothing else, and if numbers that change from step to step have only
 * been added, scaled, compared, divided by a period and used as subscripts. Each offset and extent of such a graph is a
 * linear function of the step, as long as no comparison or quotient changes and no subscript wraps round or is clamped
 * in another way. So two plain steps in a row, which leave the variables as they found them, give the graphs of the
 * steps that follow. */
#ifndef TSR_SRC_ARRAY_LOOPS_H
#define TSR_SRC_ARRAY_LOOPS_H

#include <tessera/index.h>

#include "src/array/object.h"

/* A step with more than these is not plain. */
enum { TSR_MOST_SAMPLED = 512, TSR_MOST_CARRIED = 32 };

/* What one plain step was like. */
typedef struct tsr_step_sample {
    tsr_hash fixed;   /* It covers all that must be the same in the next step. */
    tsr_hash lengths; /* It covers the lengths of the slices that may change. */
    int margin_count, count;
    /* The margins, which must not become negative, are followed by the graph's offsets and extents that may change. */
    int64_t numbers[TSR_MOST_SAMPLED];
    int result_count;
    tsr_array_buffer *results[TSR_MOST_CARRIED]; /* The step's variables carry these new buffers to the next. */
} tsr_step_sample;

typedef struct tsr_loops_state {
    int depth;            /* It counts the open loops. */
    uint64_t nest;        /* It counts the outermost loops that have been entered. */
    double expected_runs; /* This is the product of the steps of the open loops. */

    int postponed; /* The graph holds this many earlier steps. From here on, they and the present one count as one. */
    bool has_flushed;         /* Some of the present step has run. */
    bool is_plain;            /* The present step of the innermost loop has been plain so far. */
    bool needs_fixed_lengths; /* It has called a function that may depend on the lengths of slices in any way. */
    bool follows_plain;       /* The other sample is of the step before. */
    tsr_hash first_state, last_state; /* These hash the carried variables before and after the step. */
    int present;
    tsr_step_sample samples[2];
    int64_t *places[TSR_MOST_SAMPLED]; /* The present sample's numbers lie at these places in the graph. */
    tsr_drift drifts[TSR_MOST_SAMPLED];
    tsr_carry carries[TSR_MOST_CARRIED];
} tsr_loops_state;

/* Whether an object may change from step to step of the innermost loop. */
static inline bool tsr_changes_with_step(const tsr_loops_state *loops, const tsr_object *object)
{
    return loops->depth > 0 && object->loop_depth >= loops->depth;
}

/* Between two steps, and before the first, a front end shows each variable that the next step may read before it
 * assigns it. It then ends the last step, if there was one, and begins the next. Only tsr_step_end() raises. */
void tsr_step_carry(tsr_tracer *tracer, const tsr_object *variable);
/* Say whether a step that has just been recorded should stay in the graph, to be tiled with the next. If so, the front
 * end goes on to the next with none of the other calls here. */
bool tsr_step_postpone(tsr_tracer *tracer);
/* Flush the step, with up to `most` of the next if their graphs are known. Returns how many of those it ran. */
int64_t tsr_step_end(tsr_tracer *tracer, int64_t most);
/* If it `watches`, the variables have been shown, and the step may turn out plain. */
void tsr_step_begin(tsr_tracer *tracer, bool watches);
/* Set the open loops, on entering or leaving one. Steps on the two sides of this call have nothing in common. */
void tsr_loops_set(tsr_tracer *tracer, int depth, double expected_runs);

/* Later steps are like this one only while `number` stays as it is, or on its side of zero. It must be linear. */
void tsr_step_note_fixed(tsr_loops_state *loops, int64_t number);
void tsr_step_note_sign(tsr_loops_state *loops, tsr_integer number);
/* Note a subscript of an axis of a tensor, before it is applied. `item` is the index or slice as it was given. */
void tsr_step_note_index(tsr_tracer *tracer, const tsr_object *tensor, int axis, const tsr_object *item, int64_t index);
/* The same for a slice. It also marks the tensor if its shape may now change. */
void tsr_step_note_slice(tsr_tracer *tracer, tsr_object *tensor, int axis, const tsr_object *item, tsr_slice slice);

#endif
