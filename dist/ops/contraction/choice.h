/* What placing a contraction leaves for lowering it. It is the same on all ranks. */
#ifndef TSR_DIST_OPS_CONTRACTION_CHOICE_H
#define TSR_DIST_OPS_CONTRACTION_CHOICE_H

#include "dist/ops/contraction/panels.h"
#include "dist/planner/planner.h"

typedef struct tsr_operand {
    int value;
    tsr_view view; /* It has the shape of the index space's tensor. */
} tsr_operand;

typedef struct tsr_choice {
    tsr_index_space space;
    tsr_split split;
    tsr_panels panels;
    tsr_operand tensor[TSR_ROLES];
    /* For each stage and operand, NULL or the copy that gives a panel to the ranks that lack it. */
    const tsr_statement *(*fetch)[2];
    const tsr_layout *outputs; /* Each rank adds to its block of the result in this layout. */
    tsr_operand sums; /* Ranks add into this target or temporary. In a scattered merge, axis 0 numbers the sums. */
    const tsr_statement *fold;  /* NULL, or what first adds up the sums of a large team */
    const tsr_statement *store; /* NULL, or what makes the target from the temporary */
    const char *note;
} tsr_choice;

static inline const tsr_product *tsr_product_of(const tsr_statement *statement)
{
    return statement->node->parameters;
}

/* The operation's slots. No extent is 0, and the target overlaps neither a nor b. */
bool tsr_contraction_expand(tsr_planner *planner, const tsr_script *before, int at);
void tsr_contraction_place(tsr_planner *planner, tsr_statement *statement);
void tsr_contraction_lower(tsr_planner *planner, const tsr_statement *statement);

#endif
