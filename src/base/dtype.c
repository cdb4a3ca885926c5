#include "src/base/dtype.h"

#include "src/base/error.h"

static const struct {
    const char *name;
    size_t size;
    int kind;
} dtypes[TSR_DTYPE_COUNT] = {
    [TSR_BOOL] = {"bool", 1, TSR_KIND_BOOL},
    [TSR_INT8] = {"int8", 1, TSR_KIND_SIGNED},
    [TSR_INT16] = {"int16", 2, TSR_KIND_SIGNED},
    [TSR_INT32] = {"int32", 4, TSR_KIND_SIGNED},
    [TSR_INT64] = {"int64", 8, TSR_KIND_SIGNED},
    [TSR_UINT8] = {"uint8", 1, TSR_KIND_UNSIGNED},
    [TSR_UINT16] = {"uint16", 2, TSR_KIND_UNSIGNED},
    [TSR_UINT32] = {"uint32", 4, TSR_KIND_UNSIGNED},
    [TSR_UINT64] = {"uint64", 8, TSR_KIND_UNSIGNED},
    [TSR_FLOAT16] = {"float16", 2, TSR_KIND_FLOAT},
    [TSR_FLOAT32] = {"float32", 4, TSR_KIND_FLOAT},
    [TSR_FLOAT64] = {"float64", 8, TSR_KIND_FLOAT},
    [TSR_COMPLEX64] = {"complex64", 8, TSR_KIND_COMPLEX},
    [TSR_COMPLEX128] = {"complex128", 16, TSR_KIND_COMPLEX},
};

static bool is_dtype(tsr_dtype dtype)
{
    return (unsigned)dtype < TSR_DTYPE_COUNT;
}

const char *tsr_dtype_name(tsr_dtype dtype)
{
    return is_dtype(dtype) ? dtypes[dtype].name : NULL;
}

size_t tsr_dtype_size(tsr_dtype dtype)
{
    return is_dtype(dtype) ? dtypes[dtype].size : 0;
}

int tsr_dtype_kind(tsr_dtype dtype)
{
    return is_dtype(dtype) ? dtypes[dtype].kind : 0;
}

tsr_dtype tsr_dtype_real(tsr_dtype dtype)
{
    if (dtype == TSR_COMPLEX64) return TSR_FLOAT32;
    return dtype == TSR_COMPLEX128 ? TSR_FLOAT64 : dtype;
}

tsr_status tsr_dtype_check(tsr_dtype dtype)
{
    return is_dtype(dtype) ? TSR_OK : tsr_fail(TSR_ERR_DTYPE, "%d is not a dtype; pass one like TSR_FLOAT64", dtype);
}
