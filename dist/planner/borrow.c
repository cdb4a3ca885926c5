/* Borrowing: a result that would be a copy of a block, byte for byte, uses that block's buffer instead. */
#include "dist/planner/planner.h"

/* The buffer that a value has been given so far, or -1. */
static int buffer_so_far(const tsr_planner *planner, int value)
{
    return planner->placed.at[planner->placed.at[value].home].buffer - 1;
}

/* Of some statements, counted from 1, these are the first that writes some memory and the last that uses it, or 0. */
struct uses {
    int first_write, last_use;
};

/* The uses of a buffer by the statements after `start`. */
static struct uses find_uses(const tsr_planner *planner, const tsr_statement *start, int buffer)
{
    struct uses uses = {0};
    const tsr_script *script = &planner->script;
    for (int number = script->statements.count; script->statements.at[number - 1] != start; number--) {
        const tsr_statement *statement = script->statements.at[number - 1];
        bool reads = false, writes = false;
        TSR_EACH_PIECE (piece, statement) reads |= buffer_so_far(planner, piece->value) == buffer;
        for (int i = 0; i < statement->effects.count; i++)
            writes |= buffer_so_far(planner, statement->effects.at[i].value) == buffer;
        if (writes) uses.first_write = number;
        if ((reads || writes) && !uses.last_use) uses.last_use = number;
    }
    /* Kernels that follow each other may run a tile at a time, so a use lasts until the end of them all. */
    while (uses.last_use > 0 && uses.last_use < script->statements.count &&
           tsr_statement_is_kernel(script->statements.at[uses.last_use - 1]) &&
           tsr_statement_is_kernel(script->statements.at[uses.last_use]))
        uses.last_use++;
    return uses;
}

bool tsr_planner_borrow(tsr_planner *planner, const tsr_statement *statement, int result, int operand)
{
    if (!planner->shares_buffers || !planner->placed.at[result].may_borrow) return false;
    const int lent = tsr_planner_buffer_of(planner, operand), own = tsr_planner_buffer_of(planner, result);
    tsr_buffer *buffers = planner->buffers.at;
    const struct uses lender = find_uses(planner, statement, lent), borrower = find_uses(planner, statement, own);
    const bool lender_lasts = buffers[lent].space == TSR_SPACE_TENSOR;
    const bool borrower_lasts = buffers[own].space == TSR_SPACE_TENSOR;
    if (lender_lasts && borrower_lasts) return false; /* Two tensors never share a block. */
    if (lender.first_write && (borrower_lasts || lender.first_write <= borrower.last_use)) return false;
    if (borrower.first_write && (lender_lasts || borrower.first_write <= lender.last_use)) return false;
    if (borrower_lasts) buffers[lent].space = TSR_SPACE_TENSOR;
    buffers[own] = (tsr_buffer){TSR_SPACE_NONE, .first_step = -1, .last_step = -1};
    planner->placed.at[result].buffer = lent + 1;
    return true;
}

bool tsr_planner_may_overwrite(tsr_planner *planner, const tsr_statement *statement, int value)
{
    const int buffer = tsr_planner_buffer_of(planner, value);
    int readers = 0;
    TSR_EACH_PIECE (piece, statement) readers += buffer_so_far(planner, piece->value) == buffer;
    return planner->shares_buffers && planner->buffers.at[buffer].space == TSR_SPACE_WORK && readers == 1 &&
           find_uses(planner, statement, buffer).last_use == 0;
}
