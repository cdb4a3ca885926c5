/* What placing a contraction leaves for lowering it. It is the same on all ranks. */
#ifndef TSR_DIST_OPS_CONTRACTION_CHOICE_H
#define TSR_DIST_OPS_CONTRACTION_CHOICE_H

#include "dist/ops/contraction/contraction.h"
#include "dist/ops/contraction/panels.h"

typedef struct tsr_operand {
    int value;
    tsr_view view; /* has the shape of the space's tensor */
} tsr_operand;

typedef struct tsr_choice {
    tsr_index_space space;
    tsr_split split;
    tsr_panels panels;
    tsr_operand tensor[TSR_ROLES];
    /* For each stage and operand, NULL or the copy that gives a panel to the ranks that lack it. */
    const tsr_statement *(*fetch)[2];
    const tsr_layout *outputs;  /* the block of the result that each rank adds to */
    tsr_operand sums;           /* where: the target, or a temporary. In a scattered merge, axis 0 numbers the sums. */
    const tsr_statement *store; /* NULL, or what makes the target from the temporary */
    const char *note;
} tsr_choice;

/* Operand 2 or 3 of a contraction's node. */
static inline tsr_scalar tsr_contraction_scalar(const tsr_node *node, int operand)
{
    return (tsr_scalar){.argument = node->operands[operand]->scalar};
}

#endif
