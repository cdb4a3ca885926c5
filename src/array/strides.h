/* The strides that NumPy's array would have in a tensor's place, which decide whether its reshape is a view or a copy.
 * They say nothing of where Tessera keeps the elements. A new result starts as row-major, and an operation for which
 * NumPy chooses another order passes it through one of these calls. Each returns `result`. */
#ifndef TSR_SRC_ARRAY_STRIDES_H
#define TSR_SRC_ARRAY_STRIDES_H

#include <tessera/index.h>

#include "src/array/object.h"

tsr_object tsr_strides_set(tsr_object result, const int64_t *stride);
tsr_object tsr_strides_row_major(tsr_object result);
tsr_object tsr_strides_column_major(tsr_object result);
/* `order` has the axes from the slowest to the fastest. It may leave out those of extent 1. */
tsr_object tsr_strides_ordered(tsr_object result, const tsr_axes *order);
/* For a view that is row-major once `count` axes, from `first` on, are moved to `place`. */
tsr_object tsr_strides_moved(tsr_object result, int first, int count, int place);
/* As order='K' in a copy of `operand`, which may be any object, of any shape. */
tsr_object tsr_strides_like(tsr_object result, const tsr_object *operand);
/* Column-major if `operand` is contiguous in that order alone. */
tsr_object tsr_strides_fortran_if(tsr_object result, const tsr_object *operand);
tsr_object tsr_strides_elementwise(tsr_object result, int count, const tsr_object *operands);
/* NULL `axes` are all of them. */
tsr_object tsr_strides_folded(tsr_object result, const tsr_object *operand, const tsr_axes *axes);
/* For a fold of axes that were first made one, the axis `place` of `merged`. `result` may keep the folded axes. */
tsr_object tsr_strides_unmerged(tsr_object result, const tsr_object *merged, int place);
/* For a concatenation, or with `new_axis` not -1 a stack. */
tsr_object tsr_strides_joined(tsr_object result, int count, const tsr_object *operands, int new_axis);
/* For a function of the last `core_ndim` axes of one or two operands, such as matmul. The result may be a tuple. */
tsr_object tsr_strides_batched(tsr_object result, int core_ndim, int count, const tsr_object *operands);
/* For what index arrays select. `item` is what one index does, and their axes stand before its axis `first`. */
tsr_object tsr_strides_gathered(tsr_object result, const tsr_object *item, int first, int count,
                                const tsr_object *arrays);
/* For one of `count` tensors whose elements take turns in one array. */
tsr_object tsr_strides_interleaved(tsr_object result, int count);
/* For the real or imaginary part of a complex tensor. */
tsr_object tsr_strides_part(tsr_object result, const tsr_object *operand);
/* For the sliding windows along an axis. */
tsr_object tsr_strides_windows(tsr_object result, const tsr_object *operand, int axis);

/* A model has a shape and strides, but no elements. It stands for an array that NumPy makes on the way to a result, and
 * may be passed only to this file's calls and to those that give views. This one is row-major. */
tsr_object tsr_strides_model(tsr_tracer *tracer, const tsr_shape *shape);
/* A model of the array that NumPy makes of a sequence. Any other object stays as it is. */
tsr_object tsr_strides_model_of_sequence(tsr_tracer *tracer, const tsr_object *operand);
/* A model of what `operand`, which may be any object, becomes in a copy with order='K'. */
tsr_object tsr_strides_model_of_copy(tsr_tracer *tracer, const tsr_object *operand);
/* A model of a tensor whose `axes` are made one, which is then its axis `place`. */
tsr_object tsr_strides_model_of_merge(tsr_tracer *tracer, const tsr_object *tensor, const tsr_axes *axes, int place);

/* It is positive if the later axis goes outside the earlier one, negative if it must not, and 0 if that is open. */
typedef int tsr_axis_comparison(const void *subject, int earlier, int later);
/* List axes from the slowest to the fastest, by a stable insertion sort that passes over open pairs. Those make the
 * outcome depend on where it starts: NumPy's iterator starts at the last axis, and its copies at the first. */
void tsr_strides_sort(int ndim, bool from_first, tsr_axis_comparison *compare, const void *subject, int *order);
/* The axes of a tensor from the slowest to the fastest, as order='K' reads them. */
tsr_axes tsr_strides_order_of(const tsr_object *tensor);
/* Whether NumPy holds the elements of a tensor with no gaps, in this order. */
bool tsr_strides_are_dense(const tsr_object *tensor, tsr_order order);
/* Whether NumPy gives the reshape of `operand` as a view. If so, `result` takes that view's strides. */
bool tsr_strides_reshape(const tsr_object *result, const tsr_object *operand);

#endif
