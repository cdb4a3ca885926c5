/* The names, arities and dtypes of the elementwise operations, and their loops on the host. */
#ifndef TSR_SRC_BASE_OP_H
#define TSR_SRC_BASE_OP_H

#include "src/base/dtype.h"
#include "src/base/table.h"

#define TSR_OP_ID(id, ...) TSR_OP_##id,
typedef enum tsr_op { TSR_OPERATIONS(TSR_OP_ID) TSR_OP_COUNT } tsr_op;
#undef TSR_OP_ID

enum { TSR_MAX_ARITY = 3 };

const char *tsr_op_name(tsr_op op);
int tsr_op_arity(tsr_op op);
bool tsr_op_takes(tsr_op op, tsr_dtype operands);
/* The result's dtype. That of TSR_OP_CAST is the caller's choice, and here is the operand's. */
tsr_dtype tsr_op_result(tsr_op op, tsr_dtype operands);
/* Whether the operation's bits are a maths library's choice. */
bool tsr_op_is_approximate(tsr_op op, tsr_dtype operands);
/* Whether on the CPU only the built-in loops may compute it: it is approximate, calls the maths library, or has a far
 * quicker method there. */
bool tsr_op_uses_library(tsr_op op, tsr_dtype operands);

/* Folds combine with TSR_OP_ADD, TSR_OP_MULTIPLY, TSR_OP_MAXIMUM or TSR_OP_MINIMUM, in any dtype but float16.
 * This is the element that changes no other. */
tsr_element tsr_op_identity(tsr_op op, tsr_dtype dtype);

/* The next three run the native device's loops on contiguous host memory, in the caller's thread. */

/* Compute `out[i] = op(a[i], b[i])`. The operation is not a cast or `where`, and `b` is ignored if it has one operand.
 */
void tsr_host_apply(tsr_op op, tsr_dtype dtype, int64_t count, void *out, const void *a, const void *b);
/* Compute `into[i] = op(into[i], other[i])` for a fold's operation. Exchanging the operands changes no bit, even of
 * zeros or NaNs, so MPI may be told that it commutes. */
void tsr_host_combine(tsr_op op, tsr_dtype dtype, int64_t count, void *into, const void *other);
/* Compute `to[i] = astype(from[i])`. */
void tsr_host_cast(tsr_dtype to_dtype, tsr_dtype from_dtype, int64_t count, void *to, const void *from);

#endif
