/* Shared storage that no view can express. Where NumPy's reshape, real, imag or sliding windows are a view, the result
 * here is a copy, linked to its source by an alias. The copies of a buffer form a tree, whose root always has the true
 * elements.
 *
 * A write to a copy is passed on to its source at once. A write to a source empties its other copies, and an empty copy
 * is made again when it is next used. So a copy may be emptied at any time, as after a failure. A root that only its
 * copies need goes, and they become roots, so the operand of a reshape is not stored on account of the link. */
#ifndef TSR_SRC_ARRAY_SHARING_H
#define TSR_SRC_ARRAY_SHARING_H

#include <sys/queue.h>

#include "src/array/object.h"

/* This part is a read-only copy whose last axis runs over the windows of the one axis that it has shortened. */
#define TSR_WINDOWS TSR_OP_ADD

typedef struct tsr_alias {
    tsr_array_buffer *copy, *source;
    tsr_view view;   /* The copy has these elements of the source. */
    tsr_op part;     /* It is TSR_OP_REAL, TSR_OP_IMAG, TSR_WINDOWS, or TSR_OP_CAST for a reshape. */
    bool is_settled; /* It has outlasted a flush, so all ranks have it. */
    bool is_lent;    /* The caller has got the copy's store, so the copy counts as empty. */
    LIST_ENTRY(tsr_alias) siblings;
} tsr_alias;

/* A buffer's place in its tree. All zeros is a tree of one. */
typedef struct tsr_sharing {
    tsr_alias *alias; /* It is NULL in a root. */
    LIST_HEAD(, tsr_alias) copies;
    uint64_t checked_at, polled_at; /* These are the tracer's `outside_changes` when a root was last looked at. */
    bool is_needed, goes;           /* The coming flush keeps it, or cuts it off, although nothing holds it. */
} tsr_sharing;

/* Link `copy`, a new result, to the tensor of which it is a reshape or `part`. */
void tsr_sharing_join(tsr_tracer *tracer, const tsr_object *source, tsr_op part, tsr_object *copy);
/* The windows of `length` elements along an axis, which is at least 2 and at most the extent, linked to `source`. */
tsr_object tsr_sharing_windows(tsr_tracer *tracer, const tsr_object *source, int axis, int64_t length);
/* Before a buffer is used: make it again if it is an empty copy. */
void tsr_sharing_refresh(tsr_tracer *tracer, tsr_array_buffer *buffer);
/* After a write has been recorded: have the rest of the tree see it. */
void tsr_sharing_pass_on(tsr_tracer *tracer, const tsr_object *tensor);
/* Note that the caller gets the store of a computed buffer. That of a copy is no longer linked to its source. */
void tsr_sharing_expose(tsr_array_buffer *buffer);

/* The rest do not raise. */

tsr_array_buffer *tsr_sharing_root(tsr_array_buffer *buffer);
/* Before a flush: set `is_needed` and `goes`. */
void tsr_sharing_prepare(tsr_tracer *tracer);
/* After a flush has run: cut off what goes. Collective. */
tsr_status tsr_sharing_settle(tsr_tracer *tracer);
/* Cut a copy off from its source. */
void tsr_sharing_leave(tsr_tracer *tracer, tsr_array_buffer *copy);
/* After a failure, which ranks may have met at different points: bring a buffer to a state that they share, and say
 * whether it still has elements. */
bool tsr_sharing_recover(tsr_tracer *tracer, tsr_array_buffer *buffer);

#endif
