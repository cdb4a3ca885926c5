/* Folds: operations that combine elements along axes. The rules at the top of ops.h apply, and all are Collective. */
#ifndef TESSERA_FOLD_H
#define TESSERA_FOLD_H

#include <tessera/index.h>
#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Setting a member that a fold has no use for is TSR_ERR_ARGUMENT. */
typedef struct tsr_fold_options {
    size_t size;
    tsr_axes axes; /**< The axes to fold. The default is all of them, for a 0-d destination. */
    int keepdims;  /**< The destination keeps the folded axes, with extent 1. */
    /** Convert the elements to this dtype first, which the destination then has. The default, 0, converts nothing. */
    tsr_dtype dtype;
    tsr_number initial; /**< Combined once into each result of sum, prod, max or min. It must fit the dtype. */
    double ddof;        /**< For var and std: divide by the count less this. */
} tsr_fold_options;

/* The destination has the operand's dtype, so integers wrap unless `dtype` widens them. Float16 is combined in float32.
 * NaN wins max and min. These two give TSR_ERR_SHAPE along an empty axis, unless there is an initial value. */
tsr_status tsr_sum(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);
tsr_status tsr_prod(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);
tsr_status tsr_max(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);
tsr_status tsr_min(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);

/* For floats and complex numbers, and for others through `dtype`. The var and std of complex numbers are real. */
tsr_status tsr_mean(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);
tsr_status tsr_var(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);
tsr_status tsr_std(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);

/* Whether any or all elements are not zero. The destination is bool. */
tsr_status tsr_any(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);
tsr_status tsr_all(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);

/* The first position of a NaN, or else of the extreme, counted in row-major order over the folded axes.
 * The destination is int64. An empty axis is TSR_ERR_SHAPE. */
tsr_status tsr_argmax(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);
tsr_status tsr_argmin(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);

/** Running sums along the one axis in the options, into a destination of a's shape, which may be `a`. With no axis they
 *  run over all elements in row-major order, and the destination has one axis. Dtypes are as for tsr_sum().
 *  Several axes, `keepdims` and `initial` are TSR_ERR_ARGUMENT. */
tsr_status tsr_cumsum(tsr_tensor *out, const tsr_tensor *a, const tsr_fold_options *options);

typedef enum tsr_fold_operation {
    TSR_FOLD_ADD = 0,
    TSR_FOLD_SUBTRACT = 1, /**< The initial value less the sum. */
    TSR_FOLD_MULTIPLY = 2,
    TSR_FOLD_MAXIMUM = 3,
    TSR_FOLD_MINIMUM = 4
} tsr_fold_operation;

/** Fold by `operation`, from `initial`, which counts once and takes the place of the options' own. */
tsr_status tsr_fold(tsr_tensor *out, const tsr_tensor *a, tsr_fold_operation operation, tsr_number initial,
                    const tsr_fold_options *options);

/** Set the element `*left` to `*left` combined with `*right`. It must be associative, and need not commute. */
typedef void tsr_fold_function(void *left, const void *right, void *user);

/** Fold all of `a` by the caller's function, in global row-major order, on the host and in the caller's thread.
 *  `*value` is one element of a's dtype: the initial value before the call, and the result after it, on every rank.
 *  The function must not call Tessera. While a plan is being recorded this is TSR_ERR_STATE. */
tsr_status tsr_fold_with(void *value, const tsr_tensor *a, tsr_fold_function *function, void *user);

#ifdef __cplusplus
}
#endif
#endif
