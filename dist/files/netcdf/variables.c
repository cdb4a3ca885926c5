#include "dist/files/netcdf/variables.h"

#include "dist/files/netcdf/library.h"

static tsr_status find_shape(int file, const char *name, tsr_shape *shape)
{
    int group, variable;
    char rest[NC_MAX_NAME + 1];
    TSR_TRY(tsr_netcdf_find_group(file, name, false, &group, rest));
    TSR_TRY(tsr_netcdf_check(nc_inq_varid(group, rest, &variable), "find the variable"));
    const int ndim = shape->ndim;
    TSR_TRY(tsr_netcdf_variable_shape(group, variable, shape));
    return shape->ndim == ndim ? TSR_OK : tsr_fail(TSR_ERR_FILE, "its dimensions are not those of its dataset");
}

tsr_status tsr_netcdf_shape(int descriptor, const char *name, tsr_shape *shape)
{
    int file;
    TSR_TRY(tsr_netcdf_open(descriptor, NC_NOWRITE, &file));
    return tsr_netcdf_close(file, find_shape(file, name, shape));
}

tsr_status tsr_netcdf_create_file(int descriptor)
{
    int file;
    TSR_TRY(
        tsr_netcdf_check(nc_create(tsr_netcdf_file_name(descriptor).text, NC_NETCDF4 | NC_CLOBBER, &file), "write it"));
    return tsr_netcdf_close(file, TSR_OK);
}

/* Every element will be written, so filling the variable first would only double the work. */
static tsr_status define(int file, const tsr_sink *sink, const char *name)
{
    int group, variable;
    char rest[NC_MAX_NAME + 1];
    TSR_TRY(tsr_netcdf_check(nc_redef(file), "create the variable"));
    TSR_TRY(tsr_netcdf_find_group(file, name, true, &group, rest));
    TSR_TRY(tsr_netcdf_define(group, rest, sink, &variable));
    return tsr_netcdf_check(nc_def_var_fill(group, variable, NC_NOFILL, NULL), "create the variable");
}

tsr_status tsr_netcdf_add_variable(const tsr_sink *sink, const char *name)
{
    int file;
    TSR_TRY(tsr_netcdf_open(sink->descriptor, NC_WRITE, &file));
    return tsr_netcdf_close(file, define(file, sink, name));
}
