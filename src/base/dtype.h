/* Kinds of dtype, and single elements on the host. */
#ifndef TSR_SRC_BASE_DTYPE_H
#define TSR_SRC_BASE_DTYPE_H

#include <stdbool.h>
#include <tessera/dtype.h>
#include <tessera/status.h>

#include "src/base/shape.h"

enum { TSR_DTYPE_COUNT = TSR_COMPLEX128 + 1, TSR_MAX_ELEMENT_BYTES = 16 };

/* Bits, so that a set of kinds is their union. */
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

/* 0 if `dtype` is none. */
int tsr_dtype_kind(tsr_dtype dtype);
/* The dtype of a complex dtype's parts. Any other dtype is its own. */
tsr_dtype tsr_dtype_real(tsr_dtype dtype);
/* TSR_ERR_DTYPE unless `dtype` is one. */
tsr_status tsr_dtype_check(tsr_dtype dtype);

/* Convert as astype does: integers wrap, and floats round. */
tsr_element tsr_number_cast(tsr_number number, tsr_dtype dtype);
/* The same, but TSR_ERR_DTYPE for an integer out of range, or if a fraction or an imaginary part would be lost. */
tsr_status tsr_number_fit(tsr_number number, tsr_dtype dtype, tsr_element *out);
tsr_number tsr_number_from(tsr_dtype dtype, const void *element);
/* NumPy's dtype for a number by itself: bool, int64, uint64, float64 or complex128. */
tsr_dtype tsr_number_dtype(tsr_number number);
/* For messages, with all its digits. */
tsr_label tsr_number_text(tsr_number number);

#endif
