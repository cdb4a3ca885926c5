/* The short steps of which most builders are made. Objects go in and out by value, and every result outlasts flushes
 * until the builder returns. */
#ifndef TSR_SRC_ARRAY_BUILDING_H
#define TSR_SRC_ARRAY_BUILDING_H

#include "src/array/function.h"
#include "src/graph/compose/fold.h"

static inline int tsr_ndim_of(tsr_object object)
{
    return tsr_object_shape(&object)->ndim;
}

static inline int64_t tsr_extent_of(tsr_object tensor, int axis)
{
    return tensor.view->shape.extent[axis];
}

/* These read an argument, which is `otherwise` if it is NULL or None. */

bool tsr_flag_or(tsr_tracer *tracer, const tsr_object *argument, bool otherwise);
int64_t tsr_int64_or(tsr_tracer *tracer, const tsr_object *argument, const char *what, int64_t otherwise);
/* The axis is checked, and counted from the front. */
int tsr_axis_or(tsr_tracer *tracer, const tsr_object *argument, int ndim, int otherwise);
/* The position of a string among `words`, which end with NULL. It is 0 if the argument is not given. */
int tsr_word_among(tsr_tracer *tracer, const tsr_object *argument, const char *what, const char *const *words);
#define TSR_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Distinct axes, counted from the front. They are all the axes if the argument is not given. */
tsr_axes tsr_axes_or_all(tsr_tracer *tracer, const tsr_object *argument, int ndim);

/* As NumPy's asarray: a tensor whose views may be written to, so a scalar is copied to a 0-d array. */
tsr_object tsr_as_array(tsr_tracer *tracer, const tsr_object *object);
/* The same, where it must have from `least` to `most` axes. */
tsr_object tsr_as_array_of(tsr_tracer *tracer, const tsr_object *object, int least, int most);
/* A tensor's elements as nested lists of Python's numbers. Any other object stays as it is. */
tsr_object tsr_as_lists(tsr_tracer *tracer, const tsr_object *object);

tsr_object tsr_unary(tsr_tracer *tracer, tsr_op op, tsr_object a);
tsr_object tsr_binary(tsr_tracer *tracer, tsr_op op, tsr_object a, tsr_object b);
/* NumPy's where, but a result with no axes is a scalar. */
tsr_object tsr_either(tsr_tracer *tracer, tsr_object condition, tsr_object a, tsr_object b);
/* `a` itself if it has the dtype, and otherwise a copy that has. It is never a Python number. */
tsr_object tsr_converted(tsr_tracer *tracer, tsr_object a, tsr_dtype dtype);
/* The dtype itself if it is a float or complex, and otherwise float64. */
tsr_dtype tsr_inexact_or_float64(tsr_dtype dtype);

/* Complex numbers with these parts, which have one float dtype. */
tsr_object tsr_complex_of(tsr_tracer *tracer, tsr_object real, tsr_object imag);
double tsr_largest_float(tsr_dtype dtype);
/* End a step of a builder's loop. Of all that has been kept since the tracer had `held`, only `state` stays, and the
 * work is run if there is much of it. */
tsr_object tsr_carried(tsr_tracer *tracer, const tsr_held *held, tsr_object state);

/* These three give views of a tensor, and count axes from the front. */

/* Bounds are as in Python, with TSR_OPEN for one that is left out. */
tsr_object tsr_sliced(tsr_tracer *tracer, tsr_object a, int axis, int64_t start, int64_t stop);
tsr_object tsr_flipped(tsr_tracer *tracer, tsr_object a, int axis);
/* With new axes of extent 1: `before` of them in front, and `after` at the end. */
tsr_object tsr_padded_with_axes(tsr_tracer *tracer, tsr_object a, int before, int after);

/* A new tensor. The parts have one dtype. */
tsr_object tsr_joined(tsr_tracer *tracer, int axis, int count, const tsr_object *parts);
/* The int64 vector 0, 1, 2 and so on. */
tsr_object tsr_counting(tsr_tracer *tracer, int64_t count);
/* A new tensor with the elements of `a` in row-major order, or a view if it has one axis already. For reading only. */
tsr_object tsr_flat(tsr_tracer *tracer, tsr_object a);

/* The argument `order`, in either case, as one of the capital `letters`. It is the first if it is not given. */
char tsr_order_among(tsr_tracer *tracer, const tsr_object *order, const char *const *letters);
/* Give a new tensor the strides that the argument `order` asks for, if it is given. 'A' and 'K' follow `like`. */
tsr_object tsr_with_order(tsr_tracer *tracer, tsr_object result, const tsr_object *order, const tsr_object *like);
/* Whether the argument `order` of reshape or ravel asks for the elements of `a` in column-major order. */
bool tsr_reads_by_columns(tsr_tracer *tracer, const tsr_object *a, const tsr_object *order);
/* Refuse a cast that NumPy's argument `casting` forbids. It is 'same_kind' if it is not given. */
void tsr_check_cast(tsr_tracer *tracer, tsr_dtype from, tsr_dtype to, const tsr_object *casting);
/* The argument `where`, which must be of bools. */
tsr_object tsr_to_mask(tsr_tracer *tracer, const tsr_object *where);
/* Operand `i` of a ufunc, in the dtype that its argument `dtype` asks for. */
tsr_object tsr_ufunc_operand(tsr_tracer *tracer, const tsr_arguments *arguments, int i);
/* Give a ufunc's result, or both of its results, the shape and the strides that follow from all its arguments. */
tsr_object tsr_ufunc_finish(tsr_tracer *tracer, const tsr_arguments *arguments, tsr_object result);
/* The methods `accumulate` and `at` of any ufunc, by calls of that ufunc. `b` is NULL if it has one operand. */
tsr_object tsr_accumulate_by_steps(tsr_tracer *tracer, const tsr_object *ufunc, tsr_object a, int axis,
                                   tsr_dtype dtype);
void tsr_at_by_rounds(tsr_tracer *tracer, const tsr_object *ufunc, tsr_object a, tsr_object indices,
                      const tsr_object *b);
/* Rows of the table for ufuncs. */
#define TSR_UNARY_UFUNC(name, call, variant)                                                                           \
    {                                                                                                                  \
        name, TSR_FORM_FUNCTION | TSR_FORM_UFUNC, TSR_SENDS_UNALIGNED, call, variant, 1,                               \
        {                                                                                                              \
            "x", "out", "where", "dtype", "casting", "order"                                                           \
        }                                                                                                              \
    }
#define TSR_BINARY_UFUNC(name, call, variant)                                                                          \
    {                                                                                                                  \
        name, TSR_FORM_FUNCTION | TSR_FORM_UFUNC, TSR_SENDS_UNALIGNED, call, variant, 2,                               \
        {                                                                                                              \
            "x1", "x2", "out", "where", "dtype", "casting", "order"                                                    \
        }                                                                                                              \
    }

/* A fold of the first argument that passes over NaNs if it `skips_nans`, and over what the argument `where` rules out.
 */
tsr_object tsr_masked_fold(tsr_tracer *tracer, const tsr_arguments *arguments, bool skips_nans);

#endif
