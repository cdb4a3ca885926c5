/* What front ends and the builders of functions do to objects. The rules of tracer.h hold. */
#ifndef TSR_SRC_ARRAY_OPERATIONS_H
#define TSR_SRC_ARRAY_OPERATIONS_H

#include "src/array/tracer.h"

/* The calls of arguments.c read objects on the host, and flush at a tensor. Messages call the object `what`. */

/* The value of a tensor that is known to have one element, or a number as it is. */
tsr_object tsr_to_single(tsr_tracer *tracer, const tsr_object *tensor);
/* A number, or the value of a 0-d tensor. */
tsr_object tsr_to_number(tsr_tracer *tracer, const tsr_object *object, const char *what);
tsr_integer tsr_to_integer(tsr_tracer *tracer, const tsr_object *object, const char *what);
int64_t tsr_to_int64(tsr_tracer *tracer, const tsr_object *object, const char *what);
bool tsr_to_truth(tsr_tracer *tracer, const tsr_object *object);
int tsr_to_axis(tsr_tracer *tracer, const tsr_object *object);
/* One integer, or a sequence of up to 16. The values are not checked. */
tsr_shape tsr_to_integers(tsr_tracer *tracer, const tsr_object *object, const char *what);
tsr_shape tsr_to_shape(tsr_tracer *tracer, const tsr_object *object);
tsr_axes tsr_to_axes(tsr_tracer *tracer, const tsr_object *object);
/* The dtype is `otherwise` if the argument is not given. This call never flushes. */
tsr_dtype tsr_to_dtype(tsr_tracer *tracer, const tsr_object *object, tsr_dtype otherwise);

/* The calls of promote.c apply NumPy's rules for dtypes, and make operands. */

tsr_dtype tsr_promote(tsr_dtype a, tsr_dtype b);
/* NumPy's result_type of numbers and tensors. */
tsr_dtype tsr_result_type(int count, const tsr_object *operands);
/* Whether NumPy's "same_kind" casting allows it. */
bool tsr_casts_in_kind(tsr_dtype from, tsr_dtype to);
/* A number as an element of `dtype`. A Python number must be in range, and a NumPy scalar is cast. */
tsr_element tsr_to_element(tsr_tracer *tracer, const tsr_object *number, tsr_dtype dtype);
/* A number or a tensor as it is, or an array made of a sequence. */
tsr_object tsr_to_operand(tsr_tracer *tracer, const tsr_object *object);
/* As tsr_to_operand(), but a Python number takes NumPy's default dtype. */
tsr_object tsr_to_strong(tsr_tracer *tracer, const tsr_object *object);
/* As tsr_to_strong(), but a number becomes a 0-d tensor that is still a scalar. */
tsr_object tsr_to_tensor(tsr_tracer *tracer, const tsr_object *object);
/* A number or tensor, cast to `dtype` and broadcast to `shape`, or in its own shape if that is NULL. */
const tsr_ref *tsr_to_ref(tsr_tracer *tracer, const tsr_object *operand, tsr_dtype dtype, const tsr_shape *shape);

/* The shape that the first item at each level of nested sequences implies. */
tsr_shape tsr_nested_shape(tsr_tracer *tracer, const tsr_object *object);
/* Make a new tensor of nested sequences. With NULL for `dtype`, the items decide. */
tsr_object tsr_tensor_of_nested(tsr_tracer *tracer, const tsr_object *object, const tsr_dtype *dtype);
/* Refuse to join the items of a sequence, if with the tensors nested in them they are over TSR_MAX_PARTS. */
void tsr_check_parts(tsr_tracer *tracer, const tsr_object *sequence);

/* Do Python's arithmetic on weak numbers. `b` is NULL for an operator with one operand. */
tsr_object tsr_weak_arithmetic(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b);
/* A comparison of numbers that are not complex. */
bool tsr_weak_compare(tsr_op op, const tsr_object *a, const tsr_object *b);

/* sequence.c */

/* Refuse a sequence that would have so many items at all its levels, or an item of so many levels. */
void tsr_check_weight(tsr_tracer *tracer, tsr_integer weight);
void tsr_check_depth(tsr_tracer *tracer, int depth);
/* A tuple, list or slice of copies of the items. */
tsr_object tsr_sequence_make(tsr_tracer *tracer, tsr_object_kind kind, int count, const tsr_object *items);
#define TSR_TUPLE(tracer, ...) tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, TSR_OBJECTS(__VA_ARGS__))
/* A tuple of Python's integers, such as a shape. */
tsr_object tsr_sequence_of_integers(tsr_tracer *tracer, int count, const int64_t *values);
/* A tuple or list as it is, or a tuple of a tensor's rows, which outlasts flushes until the builder returns. */
tsr_object tsr_sequence_of(tsr_tracer *tracer, const tsr_object *object);
tsr_object tsr_sequence_index(tsr_tracer *tracer, const tsr_object *sequence, const tsr_object *index);
/* Python's + and * where an operand is a sequence. */
tsr_object tsr_sequence_arithmetic(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b);

/* fields.c */

/* NumPy's results whose items have names. */
typedef enum tsr_fields {
    TSR_FIELDS_EIG = 1,
    TSR_FIELDS_QR,
    TSR_FIELDS_SVD,
    TSR_FIELDS_SLOGDET,
    TSR_FIELDS_UNIQUE_ALL,
    TSR_FIELDS_UNIQUE_COUNTS,
    TSR_FIELDS_UNIQUE_INVERSE,
    TSR_FIELDS_FINFO,
    TSR_FIELDS_IINFO,
    TSR_FIELDS_END
} tsr_fields;

/* The tuple, with names for its items. */
tsr_object tsr_with_fields(tsr_object tuple, tsr_fields fields);
/* The name of an item, or NULL after the last. */
const char *tsr_field_name(tsr_fields fields, int position);
/* Whether an item of any result has this name. */
bool tsr_is_field(const char *name);

/* index.c */

tsr_slice tsr_to_slice(tsr_tracer *tracer, const tsr_object *slice);
tsr_object tsr_index_get(tsr_tracer *tracer, const tsr_object *object, const tsr_object *index);
void tsr_index_set(tsr_tracer *tracer, const tsr_object *object, const tsr_object *index, const tsr_object *value);
/* Whether the object is a tensor and its subscript has a mask. Reading `object[index]` would then flush. */
bool tsr_index_has_mask(const tsr_object *object, const tsr_object *index);
/* Do `object[index] op= value` to a tensor. With a mask and a scalar, it selects nothing, and fuses as where() does. */
void tsr_index_update(tsr_tracer *tracer, int op, const tsr_object *object, const tsr_object *index,
                      const tsr_object *value);

/* Apply NumPy's function for an operation of the table. `b` is NULL if it has one operand. */
tsr_object tsr_ufunc(tsr_tracer *tracer, tsr_op op, const tsr_object *a, const tsr_object *b);
/* Refuse a number or tensor with a negative element as the exponent of integers. */
void tsr_check_exponent(tsr_tracer *tracer, const tsr_object *exponent);
/* The smallest float or complex dtype that stands for every operand, which is what maths functions compute in. */
tsr_dtype tsr_inexact_type(int count, const tsr_object *operands);
/* The shape that the operands broadcast to. */
tsr_shape tsr_common_shape(tsr_tracer *tracer, int count, const tsr_object *operands);

/* operators.c */

/* An operator is a tsr_op, where TSR_OP_CAST stands for a unary +, or it is this one. */
enum { TSR_MATMUL = TSR_OP_COUNT };

typedef struct tsr_operator {
    const char *text;
    int op;
    bool updates; /* It has a form like +=. */
} tsr_operator;

/* Longer texts come before their prefixes, and a row of zeros ends the table. */
extern const tsr_operator tsr_operators[];
const char *tsr_operator_text(int op);
tsr_object tsr_operator_unary(tsr_tracer *tracer, tsr_op op, const tsr_object *a);
tsr_object tsr_operator_binary(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b);
/* What `a op= b` assigns: `a` itself, changed in place, unless it is a scalar or a tuple. */
tsr_object tsr_operator_update(tsr_tracer *tracer, int op, const tsr_object *a, const tsr_object *b);

/* Builders that other files need too. */

/* `dtype` may be NULL. */
tsr_object tsr_matrix_product(tsr_tracer *tracer, const tsr_object *a, const tsr_object *b, const tsr_object *dtype);
/* A copy with another dtype, which is a scalar if `operand` is. */
tsr_object tsr_object_astype(tsr_tracer *tracer, const tsr_object *operand, tsr_dtype dtype);

#endif
