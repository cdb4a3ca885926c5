/* Every operation on one element of every dtype, for the library's own C code. scalar/base.h names the functions. */
#ifndef TSR_KERNELS_SCALAR_FUNCTIONS_H
#define TSR_KERNELS_SCALAR_FUNCTIONS_H

#include "kernels/scalar/base.h"
#include "src/base/table.h"

/* NOLINTBEGIN(readability-duplicate-include) */
#define TSR_IS_BOOL
#define T tsr_bool
#include "kernels/scalar/integer.h"
#define T tsr_int8
#include "kernels/scalar/integer.h"
#define T tsr_int16
#include "kernels/scalar/integer.h"
#define T tsr_int32
#include "kernels/scalar/integer.h"
#define T tsr_int64
#include "kernels/scalar/integer.h"
#define T tsr_uint8
#include "kernels/scalar/integer.h"
#define T tsr_uint16
#include "kernels/scalar/integer.h"
#define T tsr_uint32
#include "kernels/scalar/integer.h"
#define T tsr_uint64
#include "kernels/scalar/integer.h"
#define T tsr_float32
#include "kernels/scalar/float.h"
#define T tsr_float64
#include "kernels/scalar/float.h"
#define T tsr_float16
#include "kernels/scalar/half.h"
#define T tsr_complex64
#include "kernels/scalar/complex.h"
#define T tsr_complex128
#include "kernels/scalar/complex.h"
/* NOLINTEND(readability-duplicate-include) */

#include "kernels/scalar/end.h"

#endif
