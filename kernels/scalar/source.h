/* The part of a generated program that is the same in C, CUDA and OpenCL C: what a kernel does to one element.
 *
 * In such a program the type of a dtype is tsr_NAME, such as tsr_float32, both in memory and in a variable, and an
 * operation is a function such as tsr_float32_add(a, b). Compile it without fused multiply-adds. */
#ifndef TSR_KERNELS_SCALAR_SOURCE_H
#define TSR_KERNELS_SCALAR_SOURCE_H

#include "kernels/scalar/text.h"
#include "src/device/kernel.h"

/* The dtypes that a kernel uses: bit d stands for dtype d. */
unsigned tsr_source_dtypes(const tsr_kernel *kernel);

/* The start of a program: the types, and the functions of these dtypes. Those of the others are left out to save the
 * compiler's time. It suits an OpenCL device without float64, unless float64 or complex128 is asked for. */
void tsr_source_prelude(tsr_text *text, unsigned dtypes);

/* The text of tiny.h. */
const char *tsr_source_tiny(void);

/* Writes the expression for a load, an index or a scalar. */
typedef void tsr_source_input(tsr_text *text, const tsr_code *line, const void *context);

/* The expression for a line that applies an operation to the variables of its arguments. */
void tsr_source_application(tsr_text *text, const tsr_kernel *kernel, const tsr_code *line);
/* For line N, which is neither a store nor a fold: `const tsr_DTYPE vN = ...;`. */
void tsr_source_value(tsr_text *text, const tsr_kernel *kernel, int number, tsr_source_input *input,
                      const void *context);
/* For each line N that is neither a store nor a fold: `const tsr_DTYPE vN = ...;`. What a store or a fold takes is then
 * the variable v<argument[0]>. */
void tsr_source_values(tsr_text *text, const tsr_kernel *kernel, tsr_source_input *input, const void *context);

/* The name of an operation's function. */
tsr_label tsr_source_function(tsr_op op, tsr_dtype operands);
/* An expression for the identity of a fold. */
tsr_label tsr_source_identity(tsr_op op, tsr_dtype dtype);

#endif
