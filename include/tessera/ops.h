/* Elementwise operations, under NumPy's names. */
#ifndef TESSERA_OPS_H
#define TESSERA_OPS_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These rules hold for every operation, here and in create.h, rearrange.h, fold.h and contract.h.
 *
 * The destination comes first, and exists already. It may overlap the operands, which then count as read before it is
 * written. All tensors belong to one context, may have any layouts, and are borrowed for the call.
 * Operations are strict: shapes and dtypes must match. Broadcast with tsr_tensor_broadcast_to(), convert with
 * tsr_astype(), and make an operand of a number with tsr_tensor_constant(). Values are NumPy's, and integers wrap.
 *
 * Collective, or Logically collective while a plan is being recorded: all ranks pass the same arguments.
 * Errors: TSR_ERR_ARGUMENT, TSR_ERR_SHAPE, TSR_ERR_DTYPE, TSR_ERR_MISMATCH and TSR_ERR_MEMORY leave the destination
 * untouched. A call whose tensors are all NULL has no context to reach the other ranks through, and fails locally. */

/** `out[...] = a`, between any layouts. */
tsr_status tsr_copy(tsr_tensor *out, const tsr_tensor *a);
/** The same, converted to the destination's dtype. */
tsr_status tsr_astype(tsr_tensor *out, const tsr_tensor *a);

/* Any dtype. Bools add as `or` and multiply as `and`. Complex numbers order by real part first, and NaN wins. */
tsr_status tsr_add(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_multiply(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_maximum(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_minimum(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/* Any dtype. A NaN loses to a number. */
tsr_status tsr_fmax(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_fmin(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/* Any dtype but bool. `relu` is `maximum(a, 0)`. */
tsr_status tsr_negative(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_sign(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_square(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_relu(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_conj(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_subtract(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_power(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/* Integers and floats. The quotient rounds down, and integer division by zero gives 0. */
tsr_status tsr_floor_divide(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_remainder(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
/** The remainder with the sign of `a`, as in C. */
tsr_status tsr_fmod(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/* Floats and complex numbers. */
tsr_status tsr_sqrt(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_exp(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_expm1(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_log(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_log1p(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_sin(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_cos(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_tan(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_tanh(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_sinh(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_cosh(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_arcsin(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_arccos(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_arctan(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_arcsinh(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_arccosh(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_arctanh(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_exp2(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_log2(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_log10(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_rint(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_divide(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/* Floats. */
tsr_status tsr_floor(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_ceil(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_trunc(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_cbrt(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_erf(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_erfc(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_arctan2(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_hypot(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_logaddexp(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_copysign(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_nextafter(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
/** `a` times 2 to the whole part of `b`. */
tsr_status tsr_ldexp(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
/** The destination is bool. */
tsr_status tsr_signbit(tsr_tensor *out, const tsr_tensor *a);

/* Any dtype. For a complex operand the destination has the dtype of its parts. */
tsr_status tsr_abs(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_real(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_imag(tsr_tensor *out, const tsr_tensor *a);

/** Complex numbers whose two parts are the real parts of the complex `a` and `b`. Unlike a sum, it keeps infinities. */
tsr_status tsr_from_parts(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/* Bools and integers. */
tsr_status tsr_invert(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_bitwise_and(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_bitwise_or(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_bitwise_xor(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/* Integers. A negative or too large count shifts every bit out. */
tsr_status tsr_left_shift(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_right_shift(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/** The greatest common divisor of integers. */
tsr_status tsr_gcd(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/* Any dtype. The destination is bool. */
tsr_status tsr_isnan(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_isfinite(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_isinf(tsr_tensor *out, const tsr_tensor *a);
tsr_status tsr_less(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_less_equal(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_greater(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_greater_equal(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_equal(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);
tsr_status tsr_not_equal(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *b);

/** `a` where the bool `condition` holds, and `b` elsewhere. */
tsr_status tsr_where(tsr_tensor *out, const tsr_tensor *condition, const tsr_tensor *a, const tsr_tensor *b);
/** `minimum(maximum(a, low), high)`. Either bound may be NULL, for none. */
tsr_status tsr_clip(tsr_tensor *out, const tsr_tensor *a, const tsr_tensor *low, const tsr_tensor *high);

#ifdef __cplusplus
}
#endif
#endif
