/* Element types, and numbers that are passed by value. */
#ifndef TESSERA_DTYPE_H
#define TESSERA_DTYPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most axes that a tensor can have. */
#define TSR_MAX_NDIM 16

/** Stored as NumPy stores them: a bool is one byte of 0 or 1, and a complex number is its real part, then the other. */
typedef enum tsr_dtype {
    TSR_BOOL = 0,
    TSR_INT8 = 1,
    TSR_INT16 = 2,
    TSR_INT32 = 3,
    TSR_INT64 = 4,
    TSR_UINT8 = 5,
    TSR_UINT16 = 6,
    TSR_UINT32 = 7,
    TSR_UINT64 = 8,
    TSR_FLOAT16 = 9,
    TSR_FLOAT32 = 10,
    TSR_FLOAT64 = 11,
    TSR_COMPLEX64 = 12,
    TSR_COMPLEX128 = 13
} tsr_dtype;

/** NumPy's name, such as "float64", or NULL if `dtype` is none. Local. */
const char *tsr_dtype_name(tsr_dtype dtype);

/** The bytes of one element, or 0 if `dtype` is none. Local. */
size_t tsr_dtype_size(tsr_dtype dtype);

/** The order of a block's elements in memory. */
typedef enum tsr_order { TSR_ROW_MAJOR = 0, TSR_COLUMN_MAJOR = 1 } tsr_order;

typedef enum tsr_number_kind {
    TSR_NUMBER_NONE = 0, /**< No number: in options, the default. */
    TSR_NUMBER_BOOL = 1,
    TSR_NUMBER_INT = 2,
    TSR_NUMBER_UINT = 3, /**< `integer` holds the bits of a uint64_t. */
    TSR_NUMBER_REAL = 4,
    TSR_NUMBER_COMPLEX = 5
} tsr_number_kind;

/** A number with no dtype of its own, like Python's. Make one with the calls below, which are all local. */
typedef struct tsr_number {
    tsr_number_kind kind;
    int64_t integer;
    double real, imag;
} tsr_number;

tsr_number tsr_number_bool(int value);
tsr_number tsr_number_int(int64_t value);
tsr_number tsr_number_uint(uint64_t value);
tsr_number tsr_number_real(double value);
tsr_number tsr_number_complex(double real, double imag);

#ifdef __cplusplus
}
#endif
#endif
