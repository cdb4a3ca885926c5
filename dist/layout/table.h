/* The blocks of an irregular layout, listed rank by rank. */
#ifndef TSR_DIST_LAYOUT_TABLE_H
#define TSR_DIST_LAYOUT_TABLE_H

#include "dist/layout/grid.h"

/* Sets `box`, whose `ndim` is filled in, to the block of `rank`, which lies within the shape. An empty box or an `ndim`
 * of -1 says that the rank has none. */
typedef void tsr_box_function(const void *argument, int rank, tsr_box *box);

typedef struct tsr_box_table tsr_box_table;

/* Release the table with free(). NULL if memory is short. */
tsr_box_table *tsr_table_create(int ranks, int ndim, tsr_box_function *boxes, const void *argument);
/* Say whether the block of `rank` has elements, and if so set `box` to it. */
bool tsr_table_box(const tsr_box_table *table, int rank, tsr_box *box);
tsr_replica tsr_table_replica(const tsr_box_table *table, int rank);
int tsr_table_replica_at(const tsr_box_table *table, int rank, int index);
/* Visit the ranks whose blocks meet `box`. */
void tsr_table_visit(const tsr_box_table *table, const tsr_box *box, tsr_rank_visitor *visit, void *argument);

#endif
