/* Which NaN the CPU's arithmetic gives. The processor passes on that of its first operand, but a compiler may exchange
 * the operands, or move a negation. So every NaN that arithmetic gives is replaced by the canonical one, which is
 * positive and has no payload, and the built-in loops and compiled kernels have the same bits. */
#ifndef TSR_KERNELS_CPU_NAN_H
#define TSR_KERNELS_CPU_NAN_H

#include "src/base/op.h"

static inline bool tsr_op_is_arithmetic(tsr_op op)
{
    return op == TSR_OP_ADD || op == TSR_OP_SUBTRACT || op == TSR_OP_MULTIPLY || op == TSR_OP_DIVIDE ||
           op == TSR_OP_SQUARE;
}

#endif
