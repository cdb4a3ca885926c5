/* The one allreduce with which every collective call starts. It has the same size and operation in all of them, so
 * ranks that make different calls still meet in it. It has room for the results of a few folds. */
#ifndef TSR_DIST_COMM_BALLOT_H
#define TSR_DIST_COMM_BALLOT_H

#include <mpi.h>

#include "src/base/op.h"

enum { TSR_BALLOT_VOTES = 5, TSR_CARGO_SLOTS = 8 };

/* Each fold takes as many whole slots as it needs, in order. Ranks that list different folds get nonsense back. */
typedef struct tsr_cargo {
    struct tsr_cargo_fold {
        uint8_t op, dtype, count; /* a count of 0 ends the list */
    } folds[TSR_CARGO_SLOTS];
    tsr_element slots[TSR_CARGO_SLOTS];
} tsr_cargo;

typedef struct tsr_ballot {
    uint64_t votes[TSR_BALLOT_VOTES]; /* the largest of each comes back */
    uint64_t flags;                   /* those of any rank come back */
    tsr_cargo cargo;
} tsr_ballot;

typedef struct tsr_ballot_box {
    MPI_Datatype type;
    MPI_Op op;
} tsr_ballot_box;

/* Local. It returns MPI's code, and the box is to be released in any case. */
int tsr_ballot_box_create(tsr_ballot_box *out);
void tsr_ballot_box_release(tsr_ballot_box *box);
/* Collective. It returns MPI's code. */
int tsr_ballot_cast(const tsr_ballot_box *box, MPI_Comm comm, tsr_ballot *ballot);

/* The slots that so many elements take. */
static inline size_t tsr_cargo_slots(tsr_dtype dtype, int64_t count)
{
    return ((size_t)count * tsr_dtype_size(dtype) + sizeof(tsr_element) - 1) / sizeof(tsr_element);
}

#endif
