#include "dist/files/hdf5/matlab.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "dist/files/hdf5/types.h"
#include "dist/files/raw.h"

#define CLASS "MATLAB_class"
#define FIRST_WORDS "MATLAB 7." /* The minor version is left out, as early releases wrote 7.0 for this format. */
enum { HEADER_BYTES = 512, TEXT_BYTES = 116, MOST_NAME_BYTES = 63 };

static const char *class_of(tsr_dtype dtype)
{
    switch (tsr_dtype_real(dtype)) {
    case TSR_BOOL: return "logical";
    case TSR_FLOAT32: return "single";
    case TSR_FLOAT64: return "double";
    default: return tsr_dtype_name(dtype);
    }
}

static tsr_status read_class(hid_t object, tsr_dtype *dtype)
{
    tsr_attribute class = {0};
    TSR_TRY(tsr_hdf5_read_attribute(&object, CLASS, &class));
    for (int candidate = 0; candidate < TSR_DTYPE_COUNT; candidate++) {
        *dtype = (tsr_dtype)candidate;
        if (strcmp(class.text, class_of(*dtype)) == 0) return TSR_OK;
    }
    return tsr_fail(TSR_ERR_FILE, "it is a MATLAB %s, not a numeric array%s", class.text,
                    strcmp(class.text, "struct") == 0 ? "; name one of its fields, as in FILE:/s/field" : "");
}

bool tsr_matlab_has_class(hid_t object)
{
    return tsr_hdf5_has_attribute(object, CLASS);
}

bool tsr_matlab_describes_values(const char *attribute)
{
    return (fnmatch("MATLAB_*", attribute, 0) == 0 && strcmp(attribute, "MATLAB_global") != 0) ||
           fnmatch("Python.*", attribute, 0) == 0;
}

tsr_status tsr_matlab_check_class(hid_t object)
{
    if (tsr_hdf5_has_attribute(object, "MATLAB_sparse"))
        return tsr_fail(TSR_ERR_FILE, "it is a sparse MATLAB matrix; save full() of it");
    tsr_dtype dtype;
    return read_class(object, &dtype);
}

/* The dataset of an empty array holds its extents, in MATLAB's order. */
static tsr_status describe_empty(hid_t dataset, tsr_header *header)
{
    int64_t extents[TSR_MAX_NDIM];
    const int64_t ndim = tsr_shape_count(&header->shape);
    if (ndim > TSR_MAX_NDIM) return tsr_fail(TSR_ERR_FILE, "it has more than %d axes", TSR_MAX_NDIM);
    if (H5Dread(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, extents) < 0)
        return tsr_hdf5_fail("read its shape");
    if (tsr_shape_read((int)ndim, extents, &header->shape) != TSR_OK) return TSR_ERR_FILE;
    if (tsr_shape_count(&header->shape) > 0) return tsr_fail(TSR_ERR_FILE, "it is marked as empty, but has elements");
    return read_class(dataset, &header->dtype);
}

tsr_status tsr_matlab_describe(hid_t dataset, tsr_header *header)
{
    header->order = TSR_COLUMN_MAJOR;
    tsr_attribute empty = {0};
    TSR_TRY(tsr_hdf5_read_attribute(&dataset, "MATLAB_empty", &empty));
    if (empty.count > 0 && empty.values[0].integer != 0) return describe_empty(dataset, header);
    header->shape = tsr_header_stored_shape(header); /* Reversing the axes is its own inverse. */
    tsr_dtype class;
    TSR_TRY(read_class(dataset, &class));
    if (class == TSR_BOOL && tsr_dtype_size(header->dtype) == 1) header->dtype = TSR_BOOL;
    return TSR_OK;
}

bool tsr_matlab_is_file(int descriptor)
{
    char start[sizeof FIRST_WORDS] = "";
    return pread(descriptor, start, sizeof start - 1, 0) > 0 && strcmp(start, FIRST_WORDS) == 0;
}

tsr_status tsr_matlab_create_file(const tsr_sink *sink)
{
    TSR_CLOSED const hid_t properties = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(properties, HEADER_BYTES);
    const hid_t file = H5Fcreate(sink->draft, H5F_ACC_TRUNC, properties, H5P_DEFAULT);
    if (file < 0 || H5Fclose(file) < 0) return tsr_hdf5_fail("write it");
    /* After the text come eight unused bytes, the version 0x0200, and a mark of the byte order. */
    char header[TEXT_BYTES + 12] = "";
    snprintf(header, TEXT_BYTES + 1, "%-*s", TEXT_BYTES,
             FIRST_WORDS "3 MAT-file, Created by: Tessera, HDF5 schema 1.00 .");
    memcpy(header + sizeof header - 4, (char[]){0, 2, 'I', 'M'}, 4);
    return tsr_raw_write(sink->descriptor, 0, header, sizeof header);
}

tsr_status tsr_matlab_check_name(const char *name)
{
    name += strspn(name, "/");
    if (strchr(name, '/')) return tsr_fail(TSR_ERR_FILE, "a field cannot be added to a MATLAB struct; save a variable");
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (isalpha((unsigned char)name[0]) && !name[length] && length <= MOST_NAME_BYTES) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE,
                    "a new MATLAB variable's name is a letter and then up to %d letters, digits and "
                    "underscores",
                    MOST_NAME_BYTES - 1);
}

tsr_shape tsr_matlab_stored_shape(const tsr_shape *shape)
{
    tsr_shape stored = tsr_header_stored_shape(&(tsr_header){.shape = *shape, .order = TSR_COLUMN_MAJOR});
    while (stored.ndim < 2) stored.extent[stored.ndim++] = 1;
    return stored;
}

tsr_status tsr_matlab_type(const tsr_sink *sink, hid_t *type)
{
    if (tsr_shape_count(&sink->shape) == 0) return tsr_fail(TSR_ERR_FILE, "an empty array cannot be saved for MATLAB");
    if (tsr_dtype_kind(sink->dtype) == TSR_KIND_COMPLEX)
        *type = tsr_hdf5_complex_type(sink->dtype, "real", "imag");
    else
        *type = tsr_hdf5_type(sink->dtype == TSR_BOOL      ? TSR_UINT8
                              : sink->dtype == TSR_FLOAT16 ? TSR_FLOAT32
                                                           : sink->dtype);
    return TSR_OK;
}

static tsr_status add_attribute(hid_t dataset, const char *name, hid_t type, const void *value)
{
    TSR_CLOSED const hid_t space = H5Screate(H5S_SCALAR);
    TSR_CLOSED const hid_t attribute = H5Acreate2(dataset, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return attribute < 0 || H5Awrite(attribute, type, value) < 0 ? tsr_hdf5_fail("write its class") : TSR_OK;
}

tsr_status tsr_matlab_set_class(hid_t dataset, tsr_dtype dtype)
{
    const char *class = class_of(dtype == TSR_FLOAT16 ? TSR_FLOAT32 : dtype);
    TSR_CLOSED const hid_t text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, strlen(class));
    TSR_TRY(add_attribute(dataset, CLASS, text, class));
    return dtype == TSR_BOOL ? add_attribute(dataset, "MATLAB_int_decode", H5T_NATIVE_INT32, &(int32_t){1}) : TSR_OK;
}
