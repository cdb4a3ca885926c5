/* Contractions: sums of products. The rules at the top of ops.h apply, and all are Collective. */
#ifndef TESSERA_CONTRACT_H
#define TESSERA_CONTRACT_H

#include <tessera/index.h>
#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Each call computes `out = alpha * contraction + beta * out`. Integers wrap, and float16 sums in float32. */
typedef struct tsr_contract_options {
    size_t size;
    tsr_number alpha; /**< The default is 1. */
    tsr_number beta;  /**< By default, and if it is 0, the destination is not read. */
    int conjugate_a;  /**< Take the conjugate of the first operand. */
    int conjugate_b;  /**< And of the second. */
    /** Multiply and sum in this dtype, which the destination then has. The default, 0, is the operands' own. */
    tsr_dtype dtype;
} tsr_contract_options;

/** Sum over `a_contracted` paired with `b_contracted`, for each index of `a_batch` paired with `b_batch`.
 *  The destination has the batch axes, then the other axes of `a`, then those of `b`. */
tsr_status tsr_dot_general(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, tsr_axes a_contracted,
                           tsr_axes b_contracted, tsr_axes a_batch, tsr_axes b_batch,
                           const tsr_contract_options *options);
/** The same with no batch axes. */
tsr_status tsr_tensordot(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, tsr_axes a_contracted,
                         tsr_axes b_contracted, const tsr_contract_options *options);
/** NumPy's `a @ b`, with its rules for vectors and for broadcasting the leading axes. */
tsr_status tsr_matmul(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, const tsr_contract_options *options);
/** The sum of `conj(a) * b` in row-major order, for a 0-d destination. The operands have equally many elements. */
tsr_status tsr_vdot(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b, const tsr_contract_options *options);
/** NumPy's einsum, such as "ik,kj->ij", of 1 to 64 operands. They are multiplied in pairs, in a cheap order. */
tsr_status tsr_einsum(tsr_tensor *out, const char *subscripts, int count, const tsr_tensor *const *operands,
                      const tsr_contract_options *options);

#ifdef __cplusplus
}
#endif
#endif
