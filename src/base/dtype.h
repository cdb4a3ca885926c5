/* Kinds of dtype, and single elements on the host. */
#ifndef TSR_SRC_BASE_DTYPE_H
#define TSR_SRC_BASE_DTYPE_H

#include <stdbool.h>
#include <tessera/dtype.h>
#include <tessera/status.h>

#include "src/base/shape.h"

enum { TSR_DTYPE_COUNT = TSR_COMPLEX128 + 1, TSR_MAX_ELEMENT_BYTES = 16 };

/* Each kind is a bit, so that a set of kinds is their union. */
enum {
    TSR_KIND_BOOL = 1,
    TSR_KIND_SIGNED = 2,
    TSR_KIND_UNSIGNED = 4,
    TSR_KIND_FLOAT = 8,
    TSR_KIND_COMPLEX = 16,
    TSR_KINDS_INTEGER = TSR_KIND_SIGNED | TSR_KIND_UNSIGNED,
    TSR_KINDS_BITS = TSR_KIND_BOOL | TSR_KINDS_INTEGER,
    TSR_KINDS_INEXACT = TSR_KIND_FLOAT | TSR_KIND_COMPLEX,
    TSR_KINDS_REAL = TSR_KINDS_INTEGER | TSR_KIND_FLOAT,
    TSR_KINDS_NUMBER = TSR_KINDS_INTEGER | TSR_KINDS_INEXACT,
    TSR_KINDS_ALL = TSR_KIND_BOOL | TSR_KINDS_NUMBER
};

/* One element of any dtype, in its first bytes. */
typedef struct tsr_element {
    _Alignas(16) unsigned char bytes[TSR_MAX_ELEMENT_BYTES];
} tsr_element;

/* The kind of a dtype, or 0 if the value names no dtype. */
int tsr_dtype_kind(tsr_dtype dtype);
/* The dtype of a complex dtype's parts. Any other dtype is its own. */
tsr_dtype tsr_dtype_real(tsr_dtype dtype);
/* Fail with TSR_ERR_DTYPE if the value names no dtype. */
tsr_status tsr_dtype_check(tsr_dtype dtype);

/* Convert as astype does: integers wrap, and floats round. */
tsr_element tsr_number_cast(tsr_number number, tsr_dtype dtype);
/* Convert a number, or fail with TSR_ERR_DTYPE if an integer is out of range or a fraction or an imaginary part would
 * be lost. */
tsr_status tsr_number_fit(tsr_number number, tsr_dtype dtype, tsr_element *out);
tsr_number tsr_number_from(tsr_dtype dtype, const void *element);
/* The number that an element of `dtype` holds after tsr_number_cast(). */
tsr_number tsr_number_as(tsr_dtype dtype, tsr_number number);
/* NumPy's dtype for a number by itself: bool, int64, uint64, float64 or complex128. */
tsr_dtype tsr_number_dtype(tsr_number number);
/* A number with all its digits, for a message. */
tsr_label tsr_number_text(tsr_number number);

#endif
