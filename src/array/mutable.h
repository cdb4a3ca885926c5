/* The objects besides tensors that can change, and that several variables may therefore share: lists that grow, and
 * generators of random numbers. Each lasts while a variable or another of them holds it. */
#ifndef TSR_SRC_ARRAY_MUTABLE_H
#define TSR_SRC_ARRAY_MUTABLE_H

#include "src/array/object.h"

/* Each draw of random numbers has a key of its own, which follows from these two. */
typedef struct tsr_stream {
    uint64_t seed, draws;
} tsr_stream;

/* Ranks may fail at different points of a call, so after a failure a generator goes back to where it was before. */
typedef struct tsr_generator {
    tsr_stream now, before;
    uint64_t changed_in; /* It was last changed in this one of the tracer's `attempts`. */
} tsr_generator;

struct tsr_mutable {
    int holders;
    bool is_listed;   /* It is in the tracer's `unheld` list, which `next` continues. */
    bool holds_items; /* It counts as a holder of all that its items hold. */
    tsr_mutable *next;
    tsr_generator generator;
    tsr_object list; /* It is a plain list of the present items, which has room for `capacity`. */
    int capacity;
    struct tsr_block *blocks; /* The items, and what they point to, lie in these and never move. */
};

/* A new empty list, or a new generator. */
tsr_object tsr_mutable_create(tsr_tracer *tracer, tsr_object_kind kind);
/* Add a copy of `item` to a list, in constant time on average, and give that copy. */
tsr_object *tsr_mutable_append(tsr_tracer *tracer, tsr_mutable *list, const tsr_object *item);

/* The rest do not raise. */

void tsr_mutable_hold(tsr_tracer *tracer, tsr_mutable *mutable, int change);
/* Have the lists that nothing holds let go of their items. Their memory stays valid. */
void tsr_mutables_let_go(tsr_tracer *tracer);
/* Free all that nothing holds. The stack must be empty. */
void tsr_mutables_free_unheld(tsr_tracer *tracer);
/* Undo the draws of a call that has failed. */
void tsr_generator_recover(const tsr_tracer *tracer, tsr_generator *generator);

#endif
