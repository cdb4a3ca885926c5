/* The dtypes as lists for the preprocessor: id, C type, kind, and whatever else the caller passes on. */
#ifndef TSR_KERNELS_SCALAR_DTYPES_H
#define TSR_KERNELS_SCALAR_DTYPES_H

/* clang-format off */
/* Those that get loops for every instruction set. Complex ones must not: gcc 12 vectorises their products with fused
 * multiply-adds wherever it has them, whatever it is told. */
#define TSR_COMMON_DTYPES(X, ...) \
    X(TSR_BOOL,       tsr_bool,       TSR_KIND_BOOL,     __VA_ARGS__) \
    X(TSR_INT32,      tsr_int32,      TSR_KIND_SIGNED,   __VA_ARGS__) \
    X(TSR_INT64,      tsr_int64,      TSR_KIND_SIGNED,   __VA_ARGS__) \
    X(TSR_UINT64,     tsr_uint64,     TSR_KIND_UNSIGNED, __VA_ARGS__) \
    X(TSR_FLOAT16,    tsr_float16,    TSR_KIND_FLOAT,    __VA_ARGS__) \
    X(TSR_FLOAT32,    tsr_float32,    TSR_KIND_FLOAT,    __VA_ARGS__) \
    X(TSR_FLOAT64,    tsr_float64,    TSR_KIND_FLOAT,    __VA_ARGS__)

#define TSR_ALL_DTYPES(X, ...) \
    TSR_COMMON_DTYPES(X, __VA_ARGS__) \
    X(TSR_INT8,       tsr_int8,       TSR_KIND_SIGNED,   __VA_ARGS__) \
    X(TSR_INT16,      tsr_int16,      TSR_KIND_SIGNED,   __VA_ARGS__) \
    X(TSR_UINT8,      tsr_uint8,      TSR_KIND_UNSIGNED, __VA_ARGS__) \
    X(TSR_UINT16,     tsr_uint16,     TSR_KIND_UNSIGNED, __VA_ARGS__) \
    X(TSR_UINT32,     tsr_uint32,     TSR_KIND_UNSIGNED, __VA_ARGS__) \
    X(TSR_COMPLEX64,  tsr_complex64,  TSR_KIND_COMPLEX,  __VA_ARGS__) \
    X(TSR_COMPLEX128, tsr_complex128, TSR_KIND_COMPLEX,  __VA_ARGS__)
/* clang-format on */

#endif
