#include "dist/files/netcdf/variables.h"

#include <ctype.h>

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

/* Every element will be written, so filling a variable first would only double the work. */
static tsr_status define_all(int file, const tsr_sink *first)
{
    TSR_TRY(tsr_netcdf_check(nc_redef(file), "create the variable"));
    for (const tsr_sink *sink = first; sink; sink = sink->next) {
        if (!sink->is_new) continue;
        int group, variable;
        char rest[NC_MAX_NAME + 1];
        TSR_TRY(tsr_netcdf_find_group(file, sink->path->name, true, &group, rest));
        TSR_TRY(tsr_netcdf_define(group, rest, sink, &variable));
        TSR_TRY(tsr_netcdf_check(nc_def_var_fill(group, variable, NC_NOFILL, NULL), "create the variable"));
    }
    return TSR_OK;
}

tsr_status tsr_netcdf_add_variables(const tsr_sink *first)
{
    int file;
    TSR_TRY(tsr_netcdf_open(first->descriptor, NC_WRITE, &file));
    return tsr_netcdf_close(file, define_all(file, first));
}

/* The library checks a name only when it is defined, which is after a long run. */
tsr_status tsr_netcdf_check_name(const char *name)
{
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        const bool starts_part = *at != '/' && (at == (const unsigned char *)name || at[-1] == '/');
        const bool ends_part = at[1] == '/' || at[1] == '\0';
        if (iscntrl(*at) || (ends_part && *at == ' ') || (starts_part && !isalnum(*at) && *at != '_' && *at < 0x80))
            return tsr_fail(TSR_ERR_FILE,
                            "a netCDF name starts with a letter, a digit or an underscore, and has no control "
                            "characters and no space at its end");
    }
    return TSR_OK;
}
