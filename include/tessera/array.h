/* Arrays: NumPy's functions by name, with NumPy's broadcasting and promotion, and with no destinations.
 *
 *     tsr_array x = {0};
 *     tsr_array_keep(&x, tsr_array_from_tensor(tensor));
 *     status = tsr_array_item(TSR_ARRAY_CALL(ctx, "sum", TSR_ARRAY_CALL(ctx, "multiply", x, x)), TSR_FLOAT64, &total);
 *     tsr_array_release(x);
 *
 * Calls only record their work. A batch of them ends with tsr_array_evaluate(), tsr_array_item() or
 * tsr_array_to_tensor(), which runs it fused, and returns the batch's first error on all ranks. After an error the
 * batch's other calls do nothing, and all the handles that it made are released.
 *
 * Every call compares the ranks, unless the context trusts them. Once a batch has recorded work, and until it ends, the
 * calls that read or write tensors' elements are TSR_ERR_STATE, and you must leave their memory alone. */
#ifndef TESSERA_ARRAY_H
#define TESSERA_ARRAY_H

#include <tessera/index.h>
#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A handle to an array, or to another value that a function takes or gives: a number, a tuple, a slice or a text.
 *  The members are private, and all zeros is no value. A handle that a call returns is a temporary: the first call that
 *  it is passed to releases it, even if that call fails. Using a released handle is TSR_ERR_ARGUMENT. */
typedef struct tsr_array {
    tsr_context *context;
    uint64_t id;
} tsr_array;

/** An array that shares the elements of a tensor or view, and keeps them alive. Collective. */
tsr_array tsr_array_from_tensor(const tsr_tensor *tensor);
/** A number that yields to the other operand's dtype, as Python's do. Collective. */
tsr_array tsr_array_number(tsr_context *ctx, tsr_number value);
/** A copy of a text, such as a dtype's name or einsum's subscripts. Collective. */
tsr_array tsr_array_text(tsr_context *ctx, const char *text);
/** The argument `name=value`, which follows the others in tsr_array_call(). Collective. */
tsr_array tsr_array_keyword(const char *name, tsr_array value);

/** Call a function, attribute or constant by its NumPy name. Operators have the names of NumPy's functions for them,
 *  and "getitem", "setitem", "tuple", "slice", "None" and "Ellipsis" are Python's. A result of None needs no release.
 *  Errors: TSR_ERR_NAME, TSR_ERR_SHAPE, TSR_ERR_DTYPE, and TSR_ERR_PROGRAM for other unfit arguments. Collective. */
tsr_array tsr_array_call(tsr_context *ctx, const char *name, int count, const tsr_array *arguments);
/* The same in C, with one or more arguments written out. */
#define TSR_ARRAY_CALL(ctx, name, ...) tsr_array_call(ctx, name, TSR_COUNTED(const tsr_array, __VA_ARGS__))

/** As Python's `variable = value`: release `*variable`, which may be all zeros, and put there a handle that lasts until
 *  it is released. What is still kept when its batch runs is stored, and the rest may be fused away. Collective. */
void tsr_array_keep(tsr_array *variable, tsr_array value);
/** A handle with no value is allowed. Releasing the context releases all its handles, after which none may be
 *  passed here. Logically collective. */
void tsr_array_release(tsr_array array);
/** The dtype and shape of an array or number, with no work done and no temporary released. Each output may be NULL, and
 *  `shape` has room for TSR_MAX_NDIM. Errors: the batch's, which stays to be reported at its end too. Local. */
tsr_status tsr_array_inspect(tsr_array array, tsr_dtype *dtype, int *ndim, int64_t *shape);

/** End the context's batch. A batch that has run before, even with other numbers as operands, is not planned
 *  again. Collective. */
tsr_status tsr_array_evaluate(tsr_context *ctx);
/** End the batch, and read an array of one element on every rank, converted to `dtype`. Collective. */
tsr_status tsr_array_item(tsr_array array, tsr_dtype dtype, void *value);
/** End the batch, and make a tensor that shares the array's elements. A reshape, real or imag of another tensor is as
 *  in tsr_plan_get(). Release `*out` with tsr_tensor_release(). Collective. */
tsr_status tsr_array_to_tensor(tsr_array array, tsr_tensor **out);

#ifdef __cplusplus
}
#endif
#endif
