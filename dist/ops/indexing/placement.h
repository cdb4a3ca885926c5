/* Where a gather or a scatter does its work.
 *
 * The ranks whose blocks of the table differ only along the indexed axes are a team. A team works on its own part of
 * each cell, and shares the keys out among its members. So messages stay within a team, and one rank needs none. */
#ifndef TSR_DIST_OPS_INDEXING_PLACEMENT_H
#define TSR_DIST_OPS_INDEXING_PLACEMENT_H

#include "dist/planner/planner.h"
#include "src/graph/compose/index.h"

typedef struct tsr_lookup_plan {
    const tsr_lookup *lookup;
    tsr_term *table;           /* It loads the operand, or a temporary that a scatter works on. */
    const tsr_layout *holders; /* They hold the positions of that load. */
    const tsr_layout *keys, *list;
    /* It has the table's axes that are not indexed, and a team's ranks are its replicas. It is NULL if each rank holds
     * all the cells that its keys could name. */
    const tsr_layout *teams;
    enum {
        TSR_IN_PLACE,
        TSR_IN_COPY,    /* The scatter's table is copied to the temporary, and back. */
        TSR_IN_PARTIALS /* Each rank scatters to a table of its own, and an allreduce combines them. */
    } way;
    bool has_one_value; /* All the elements of a scatter's list are one 0-d operand. */
    int identity;       /* This 0-d value is for the element that changes no other, or it is -1. */
} tsr_lookup_plan;

/* These are slots of the operations. Each leaves a plan as the statement's `choice`. */
void tsr_place_gather(tsr_planner *planner, tsr_statement *statement);
void tsr_place_scatter(tsr_planner *planner, tsr_statement *statement);
void tsr_place_check(tsr_planner *planner, tsr_statement *statement);

#endif
