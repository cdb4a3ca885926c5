#include "dist/files/hdf5/types.h"

enum { HALF_BIAS = 15 };

static hid_t bool_type(void)
{
    const hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

static hid_t half_type(void)
{
    const hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
    H5Tset_fields(type, 15, 10, 5, 0, 10);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, HALF_BIAS);
    return type;
}

hid_t tsr_hdf5_complex_type(tsr_dtype dtype, const char *real, const char *imaginary)
{
    const hid_t part = dtype == TSR_COMPLEX64 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    const hid_t type = H5Tcreate(H5T_COMPOUND, tsr_dtype_size(dtype));
    H5Tinsert(type, real, 0, part);
    H5Tinsert(type, imaginary, H5Tget_size(part), part);
    return type;
}

hid_t tsr_hdf5_type(tsr_dtype dtype)
{
    if (dtype == TSR_BOOL) return bool_type();
    if (dtype == TSR_FLOAT16) return half_type();
    if (tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX) return tsr_hdf5_complex_type(dtype, "r", "i");
    const hid_t natives[] = {
        [TSR_INT8] = H5T_NATIVE_INT8,     [TSR_INT16] = H5T_NATIVE_INT16,   [TSR_INT32] = H5T_NATIVE_INT32,
        [TSR_INT64] = H5T_NATIVE_INT64,   [TSR_UINT8] = H5T_NATIVE_UINT8,   [TSR_UINT16] = H5T_NATIVE_UINT16,
        [TSR_UINT32] = H5T_NATIVE_UINT32, [TSR_UINT64] = H5T_NATIVE_UINT64, [TSR_FLOAT32] = H5T_NATIVE_FLOAT,
        [TSR_FLOAT64] = H5T_NATIVE_DOUBLE};
    return H5Tcopy(natives[dtype]);
}

static tsr_status find_dtype(int kind, size_t size, tsr_dtype *dtype)
{
    for (int candidate = 0; candidate < TSR_DTYPE_COUNT; candidate++) {
        *dtype = (tsr_dtype)candidate;
        if (tsr_dtype_kind(*dtype) == kind && tsr_dtype_size(*dtype) == size) return TSR_OK;
    }
    return tsr_fail(TSR_ERR_FILE, "its dtype is not supported; convert it to bool, an integer, float16 to float64, "
                                  "complex64 or complex128");
}

/* A complex number is a pair of like floats with the names of its parts. */
static tsr_status read_complex(hid_t type, tsr_hdf5_element *out)
{
    static const char *const names[][2] = {{"r", "i"}, {"re", "im"}, {"real", "imag"}};
    const bool is_pair = H5Tget_nmembers(type) == 2 && H5Tget_member_class(type, 0) == H5T_FLOAT;
    TSR_CLOSED const hid_t first = is_pair ? H5Tget_member_type(type, 0) : H5I_INVALID_HID;
    TSR_CLOSED const hid_t second = is_pair ? H5Tget_member_type(type, 1) : H5I_INVALID_HID;
    for (size_t i = 0; i < sizeof names / sizeof *names && is_pair && H5Tequal(first, second) > 0; i++) {
        if (H5Tget_member_index(type, names[i][0]) < 0 || H5Tget_member_index(type, names[i][1]) < 0) continue;
        TSR_TRY(find_dtype(TSR_KIND_COMPLEX, 2 * H5Tget_size(first), &out->dtype));
        out->in_memory = tsr_hdf5_complex_type(out->dtype, names[i][0], names[i][1]);
        return TSR_OK;
    }
    return tsr_fail(TSR_ERR_FILE, "it has a record (compound) dtype; save each field as a dataset of its own");
}

static int integer_kind(hid_t type)
{
    return H5Tget_sign(type) == H5T_SGN_NONE ? TSR_KIND_UNSIGNED : TSR_KIND_SIGNED;
}

static bool is_bool_enum(hid_t type)
{
    int8_t no = 1, yes = 0;
    return H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 && H5Tenum_valueof(type, "FALSE", &no) >= 0 &&
           H5Tenum_valueof(type, "TRUE", &yes) >= 0 && no == 0 && yes == 1;
}

/* HDF5 cannot convert integers to enums or bit fields, so those move as the bits that are stored. */
static tsr_status read_bits(hid_t type, int kind, tsr_hdf5_element *out)
{
    out->in_memory = H5Tcopy(type);
    out->swapped = H5Tget_size(type) > 1 && H5Tget_order(type) != H5Tget_order(H5T_NATIVE_INT);
    return find_dtype(out->is_narrowed ? 0 : kind, H5Tget_size(type), &out->dtype);
}

static tsr_status read_number(hid_t type, int kind, tsr_hdf5_element *out)
{
    TSR_TRY(find_dtype(kind, H5Tget_size(type), &out->dtype));
    out->in_memory = tsr_hdf5_type(out->dtype);
    return TSR_OK;
}

static tsr_status read_type(hid_t type, tsr_hdf5_element *out);

static tsr_status read_array(hid_t type, tsr_hdf5_element *out)
{
    hsize_t extents[H5S_MAX_RANK];
    const int ndim = H5Tget_array_dims2(type, extents);
    if (ndim < 0) return tsr_hdf5_fail("read its dtype");
    if (out->shape.ndim + ndim > TSR_MAX_NDIM) return tsr_fail(TSR_ERR_FILE, "it has more than %d axes", TSR_MAX_NDIM);
    for (int axis = 0; axis < ndim; axis++) out->shape.extent[out->shape.ndim++] = (int64_t)extents[axis];
    TSR_CLOSED const hid_t base = H5Tget_super(type);
    TSR_TRY(read_type(base, out));
    TSR_CLOSED const hid_t base_in_memory = out->in_memory;
    out->in_memory = H5Tarray_create2(base_in_memory, (unsigned)ndim, extents);
    return TSR_OK;
}

static tsr_status read_type(hid_t type, tsr_hdf5_element *out)
{
    const H5T_class_t class = H5Tget_class(type);
    if (class == H5T_ARRAY) return read_array(type, out);
    if (class == H5T_COMPOUND) return read_complex(type, out);
    const size_t size = H5Tget_size(type);
    out->is_narrowed = H5Tget_precision(type) < 8 * size;
    switch (class) {
    case H5T_INTEGER: return read_number(type, integer_kind(type), out);
    case H5T_FLOAT: return read_number(type, size > 2 || H5Tget_ebias(type) == HALF_BIAS ? TSR_KIND_FLOAT : 0, out);
    case H5T_ENUM: return read_bits(type, is_bool_enum(type) ? TSR_KIND_BOOL : integer_kind(type), out);
    case H5T_BITFIELD: {
        /* PyTables stores a bool as the lowest bit of a byte. */
        const bool is_bool = size == 1 && H5Tget_precision(type) == 1 && H5Tget_offset(type) == 0;
        out->is_narrowed &= !is_bool;
        return read_bits(type, is_bool ? TSR_KIND_BOOL : TSR_KIND_UNSIGNED, out);
    }
    case H5T_STRING: return tsr_fail(TSR_ERR_FILE, "its dtype is text, not numbers");
    case H5T_VLEN: return tsr_fail(TSR_ERR_FILE, "its dtype has variable length; pad its rows to one length");
    default: return find_dtype(0, size, &out->dtype);
    }
}

tsr_status tsr_hdf5_element_read(hid_t dataset, tsr_hdf5_element *out)
{
    TSR_CLOSED const hid_t type = H5Dget_type(dataset);
    if (type < 0) return tsr_hdf5_fail("read its dtype");
    TSR_TRY(read_type(type, out));
    out->is_verbatim = H5Tequal(type, out->in_memory) > 0;
    return TSR_OK;
}

void tsr_hdf5_element_release(const tsr_hdf5_element *element)
{
    tsr_hdf5_close(&element->in_memory);
}
