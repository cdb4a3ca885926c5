#include "dist/files/netcdf/library.h"

#include <stdio.h>

static const nc_type types[TSR_DTYPE_COUNT] = {
    [TSR_INT8] = NC_BYTE,     [TSR_INT16] = NC_SHORT,   [TSR_INT32] = NC_INT,   [TSR_INT64] = NC_INT64,
    [TSR_UINT8] = NC_UBYTE,   [TSR_UINT16] = NC_USHORT, [TSR_UINT32] = NC_UINT, [TSR_UINT64] = NC_UINT64,
    [TSR_FLOAT32] = NC_FLOAT, [TSR_FLOAT64] = NC_DOUBLE};

tsr_status tsr_netcdf_check(int code, const char *action)
{
    return code == NC_NOERR ? TSR_OK : tsr_fail(TSR_ERR_FILE, "cannot %s (%s)", action, nc_strerror(code));
}

tsr_label tsr_netcdf_file_name(int descriptor)
{
    return tsr_label_of("/proc/self/fd/%d", descriptor);
}

tsr_status tsr_netcdf_open(int descriptor, int mode, int *file)
{
    return tsr_netcdf_check(nc_open(tsr_netcdf_file_name(descriptor).text, mode, file), "open it as a netCDF file");
}

tsr_status tsr_netcdf_close(int file, tsr_status status)
{
    const int code = nc_close(file);
    return status == TSR_OK ? tsr_netcdf_check(code, "close it") : status;
}

tsr_status tsr_netcdf_find_group(int file, const char *name, bool creates, int *group, char *rest)
{
    *group = file;
    for (name += strspn(name, "/");;) {
        const size_t length = strcspn(name, "/");
        if (length > NC_MAX_NAME) return tsr_netcdf_check(NC_EMAXNAME, "use the name");
        snprintf(rest, NC_MAX_NAME + 1, "%.*s", (int)length, name);
        name += length + strspn(name + length, "/");
        if (!*name) return TSR_OK;
        const int parent = *group;
        const int code = strcmp(rest, ".") == 0 ? NC_NOERR : nc_inq_grp_ncid(parent, rest, group);
        TSR_TRY(
            tsr_netcdf_check(code == NC_ENOGRP && creates ? nc_def_grp(parent, rest, group) : code, "use its group"));
    }
}

tsr_status tsr_netcdf_variable_shape(int group, int variable, tsr_shape *shape)
{
    int ndim, dimensions[TSR_MAX_NDIM];
    TSR_TRY(tsr_netcdf_check(nc_inq_varndims(group, variable, &ndim), "read its shape"));
    if (ndim > TSR_MAX_NDIM) return tsr_fail(TSR_ERR_FILE, "it has more than %d axes", TSR_MAX_NDIM);
    TSR_TRY(tsr_netcdf_check(nc_inq_vardimid(group, variable, dimensions), "read its shape"));
    int64_t extents[TSR_MAX_NDIM];
    for (int axis = 0; axis < ndim; axis++) {
        size_t length;
        TSR_TRY(tsr_netcdf_check(nc_inq_dimlen(group, dimensions[axis], &length), "read its shape"));
        extents[axis] = (int64_t)length;
    }
    return tsr_shape_read(ndim, extents, shape) == TSR_OK ? TSR_OK : TSR_ERR_FILE;
}

bool tsr_netcdf_dtype(nc_type type, tsr_dtype *dtype)
{
    for (int candidate = 0; candidate < TSR_DTYPE_COUNT && type != NC_NAT; candidate++) {
        *dtype = (tsr_dtype)candidate;
        if (types[candidate] == type) return true;
    }
    return false;
}

/* A complex number is a compound of "r" and "i", which netCDF4 and xarray read with auto_complex=True. */
static int complex_type(int group, tsr_dtype dtype, nc_type *type)
{
    const char *name = tsr_dtype_name(dtype);
    if (nc_inq_typeid(group, name, type) == NC_NOERR) return NC_NOERR;
    const nc_type part = types[tsr_dtype_real(dtype)];
    int code = nc_def_compound(group, tsr_dtype_size(dtype), name, type);
    if (code == NC_NOERR) code = nc_insert_compound(group, *type, "r", 0, part);
    return code == NC_NOERR ? nc_insert_compound(group, *type, "i", tsr_dtype_size(dtype) / 2, part) : code;
}

/* The classic data model has no unsigned or 64-bit integers. Values that int32 cannot hold are refused later. */
static int choose_type(int group, tsr_dtype dtype, nc_type *type)
{
    if (tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX) return complex_type(group, dtype, type);
    *type = types[dtype == TSR_BOOL ? TSR_INT8 : dtype == TSR_FLOAT16 ? TSR_FLOAT32 : dtype];
    int format;
    const int code = nc_inq_format(group, &format);
    if (*type > NC_DOUBLE && format != NC_FORMAT_NETCDF4 && format != NC_FORMAT_64BIT_DATA) *type = NC_INT;
    return code;
}

static bool has_dimension(int group, const char *name, int64_t extent, int *dimension)
{
    size_t length;
    return nc_inq_dimid(group, name, dimension) == NC_NOERR && nc_inq_dimlen(group, *dimension, &length) == NC_NOERR &&
           (int64_t)length == extent;
}

/* A vector with the name and length of a dimension becomes its coordinate variable. */
static int choose_dimension(int group, const char *variable, const tsr_shape *shape, int axis, int *dimension)
{
    if (shape->ndim == 1 && has_dimension(group, variable, shape->extent[0], dimension)) return NC_NOERR;
    char name[NC_MAX_NAME + 32];
    int length = snprintf(name, sizeof name, "%s_dim%d", variable, axis), taken;
    while (length <= NC_MAX_NAME &&
           (nc_inq_dimid(group, name, &taken) == NC_NOERR || nc_inq_varid(group, name, &taken) == NC_NOERR))
        length += snprintf(name + length, sizeof name - (size_t)length, "_");
    return nc_def_dim(group, name, (size_t)shape->extent[axis], dimension);
}

tsr_status tsr_netcdf_define(int group, const char *name, const tsr_sink *sink, int *variable)
{
    nc_type type;
    int dimensions[TSR_MAX_NDIM], code = choose_type(group, sink->dtype, &type);
    for (int axis = 0; axis < sink->shape.ndim && code == NC_NOERR; axis++)
        code = choose_dimension(group, name, &sink->shape, axis, &dimensions[axis]);
    if (code == NC_NOERR) code = nc_def_var(group, name, type, sink->shape.ndim, dimensions, variable);
    if (code == NC_NOERR && sink->dtype == TSR_BOOL) code = nc_put_att_text(group, *variable, "dtype", 4, "bool");
    if (code == NC_NOERR) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE, "cannot create the variable '%s' (%s)", name, nc_strerror(code));
}
