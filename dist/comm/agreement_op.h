/* The datatype and operation of the allreduce with which every collective call starts. They are the same in all calls,
 * so ranks that make different calls still meet in it. The data has room for the results of a few small folds. */
#ifndef TSR_DIST_COMM_AGREEMENT_OP_H
#define TSR_DIST_COMM_AGREEMENT_OP_H

#include <mpi.h>

#include "src/base/op.h"

enum { TSR_AGREEMENT_MAXIMA = 5, TSR_AGREEMENT_SLOTS = 8 };

/* Each fold takes as many whole slots as it needs, in order. The slots are not combined if ranks list different folds.
 */
typedef struct tsr_small_folds {
    struct tsr_small_fold {
        uint8_t op, dtype, count; /* A count of 0 ends the list. */
    } list[TSR_AGREEMENT_SLOTS];
    tsr_element slots[TSR_AGREEMENT_SLOTS];
} tsr_small_folds;

typedef struct tsr_agreement_data {
    uint64_t maxima[TSR_AGREEMENT_MAXIMA]; /* Each becomes the largest of all ranks'. */
    uint64_t flags;                        /* They become the union of all ranks'. */
    tsr_small_folds folds;
} tsr_agreement_data;

typedef struct tsr_agreement_op {
    MPI_Datatype type;
    MPI_Op op;
} tsr_agreement_op;

/* Returns MPI's code. Release `*out` even after a failure. Local. */
int tsr_agreement_op_create(tsr_agreement_op *out);
void tsr_agreement_op_release(tsr_agreement_op *op);

#endif
