/* The one step of a gather, a scatter or a check of keys. */
#ifndef TSR_DIST_OPS_INDEXING_STEPS_H
#define TSR_DIST_OPS_INDEXING_STEPS_H

#include "dist/ops/indexing/moves.h"
#include "dist/ops/indexing/placement.h"

/* This rank's share of the work. */
typedef struct tsr_lookup_share {
    bool scatters;
    tsr_dtype dtype;
    int buffers[TSR_INDEXING_SPARE]; /* They are -1 where the step has no such array. */
    int64_t count;                   /* The rank has this many keys. */
    bool has_cells;
    tsr_shape block; /* It is the shape of its block of the table. With no cells, the indexed axes have extent 1. */
    int64_t table_offset;
    tsr_spacing table, list;
} tsr_lookup_share;

/* The move between the rank's block of the table and `count` items of a list. */
static inline tsr_move tsr_move_of_block(const tsr_lookup_share *share, const tsr_lookup *lookup,
                                         const tsr_spacing *list, int64_t count)
{
    tsr_move move = tsr_move_make(share->scatters ? TSR_ROUTINE_SCATTER : TSR_ROUTINE_GATHER, share->dtype, lookup,
                                  &share->block, &share->table, list, count);
    move.problem.table_offset = share->table_offset;
    return move;
}

/* Set the first entries of a routine's table to the memory of a share's buffers. */
static inline void tsr_locate_share(const int *buffers, const tsr_run *run, tsr_memory *memory)
{
    for (int i = 0; i < TSR_INDEXING_SPARE; i++)
        memory[i] = buffers[i] < 0 ? (tsr_memory){0} : run->buffers[buffers[i]];
}

/* Add the step of a plan that has no teams, or that has. The share's buffers have been marked as used. */
void tsr_add_local_step(tsr_planner *planner, const tsr_statement *statement, const tsr_lookup_share *share);
void tsr_add_routed_step(tsr_planner *planner, const tsr_statement *statement, const tsr_lookup_share *share);

#endif
