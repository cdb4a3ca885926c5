/* What the interpreter and the functions do to objects. The rules of machine.h hold. */
#ifndef TSR_SRC_LANGUAGE_OPERATIONS_H
#define TSR_SRC_LANGUAGE_OPERATIONS_H

#include "src/language/machine.h"

/* arguments.c: reading objects on the host. These flush if they meet a tensor. `what` names the object in messages. */

/* A number, or the value of a 0-d tensor. */
tsr_object tsr_to_number(tsr_program *program, const tsr_object *object, const char *what);
tsr_integer tsr_to_integer(tsr_program *program, const tsr_object *object, const char *what);
int64_t tsr_to_int64(tsr_program *program, const tsr_object *object, const char *what);
bool tsr_to_truth(tsr_program *program, const tsr_object *object);
int tsr_to_axis(tsr_program *program, const tsr_object *object);
/* One integer, or a sequence of up to 16. The values are not checked. */
tsr_shape tsr_to_integers(tsr_program *program, const tsr_object *object, const char *what);
tsr_shape tsr_to_shape(tsr_program *program, const tsr_object *object);
tsr_axes tsr_to_axes(tsr_program *program, const tsr_object *object);
/* `otherwise` if the argument is not given. This one never flushes. */
tsr_dtype tsr_to_dtype(tsr_program *program, const tsr_object *object, tsr_dtype otherwise);

/* promote.c: NumPy's rules for dtypes, and making operands. */

tsr_dtype tsr_promote(tsr_dtype a, tsr_dtype b);
/* NumPy's result_type of numbers and tensors. */
tsr_dtype tsr_result_type(int count, const tsr_object *operands);
/* Whether NumPy's "same_kind" casting allows it. */
bool tsr_casts_in_kind(tsr_dtype from, tsr_dtype to);
/* A number as an element of `dtype`. A Python number must be in range, and a NumPy scalar is cast. */
tsr_element tsr_to_element(tsr_program *program, const tsr_object *number, tsr_dtype dtype);
/* A number or a tensor as it is, or an array made of a sequence. */
tsr_object tsr_to_operand(tsr_program *program, const tsr_object *object);
/* The same, but a Python number takes NumPy's default dtype. */
tsr_object tsr_to_strong(tsr_program *program, const tsr_object *object);
/* The same again, but a number becomes a 0-d tensor that is still a scalar. */
tsr_object tsr_to_tensor(tsr_program *program, const tsr_object *object);
/* A number or tensor, cast to `dtype` and broadcast to `shape`, or in its own shape if that is NULL. */
const tsr_ref *tsr_to_ref(tsr_program *program, const tsr_object *operand, tsr_dtype dtype, const tsr_shape *shape);

/* array.c: a new tensor of nested sequences. With NULL for `dtype`, the items decide. */
tsr_object tsr_array_of(tsr_program *program, const tsr_object *object, const tsr_dtype *dtype);
/* Refuse to join the items of a sequence, if with the tensors nested in them they are over TSR_MAX_PARTS. */
void tsr_check_parts(tsr_program *program, const tsr_object *sequence);

/* python.c: Python's arithmetic. `b` is NULL for an operator with one operand. */
tsr_object tsr_python_arithmetic(tsr_program *program, int op, const tsr_object *a, const tsr_object *b);
/* A comparison of numbers that are not complex. */
bool tsr_python_compare(tsr_op op, const tsr_object *a, const tsr_object *b);

/* sequence.c */

/* A tuple, list or slice of copies of the items. */
tsr_object tsr_sequence_make(tsr_program *program, tsr_object_kind kind, int count, const tsr_object *items);
/* A tuple or list as it is, or a tuple of a tensor's rows. */
tsr_object tsr_sequence_of(tsr_program *program, const tsr_object *object);
tsr_object tsr_sequence_index(tsr_program *program, const tsr_object *sequence, const tsr_object *index);
/* Python's + and * where an operand is a sequence. */
tsr_object tsr_sequence_arithmetic(tsr_program *program, int op, const tsr_object *a, const tsr_object *b);

/* index.c */

tsr_slice tsr_to_slice(tsr_program *program, const tsr_object *slice);
tsr_object tsr_index_get(tsr_program *program, const tsr_object *object, const tsr_object *index);
void tsr_index_set(tsr_program *program, const tsr_object *object, const tsr_object *index, const tsr_object *value);

/* ufunc.c: NumPy's function for an operation of the table. `b` is NULL if it has one operand. */
tsr_object tsr_ufunc(tsr_program *program, tsr_op op, const tsr_object *a, const tsr_object *b);
/* The shape that the operands broadcast to. */
tsr_shape tsr_common_shape(tsr_program *program, int count, const tsr_object *operands);

/* operators.c */

tsr_object tsr_operator_unary(tsr_program *program, tsr_op op, const tsr_object *a);
tsr_object tsr_operator_binary(tsr_program *program, int op, const tsr_object *a, const tsr_object *b);
/* What `a op= b` assigns: `a` itself, changed in place, unless it is a scalar or a tuple. */
tsr_object tsr_operator_update(tsr_program *program, int op, const tsr_object *a, const tsr_object *b);

/* Functions that the language's syntax needs too. */

tsr_object tsr_language_matmul(tsr_program *program, const tsr_object *a, const tsr_object *b);
/* A copy with another dtype, which is a scalar if `operand` is. */
tsr_object tsr_language_astype(tsr_program *program, const tsr_object *operand, tsr_dtype dtype);

/* print.c: as Python's str(), to `file`, which is NULL on a rank that stays quiet. The stack must hold the object. */
void tsr_print_object(tsr_program *program, FILE *file, const tsr_object *object);

#endif
