/* Calling the netCDF library, for classic and netCDF-4 files alike. */
#ifndef TSR_DIST_FILES_NETCDF_LIBRARY_H
#define TSR_DIST_FILES_NETCDF_LIBRARY_H

#include <netcdf.h>

#include "dist/files/format.h"

/* TSR_OK for NC_NOERR, or else TSR_ERR_FILE with the library's words. */
tsr_status tsr_netcdf_check(int code, const char *action);

/* A name for the file that is open as `descriptor`. The library would take some of users' names for URLs. */
tsr_label tsr_netcdf_file_name(int descriptor);
tsr_status tsr_netcdf_open(int descriptor, int mode, int *file);
/* Returns the first failure. */
tsr_status tsr_netcdf_close(int file, tsr_status status);

/* The group that holds `name`, and the rest of the name. */
tsr_status tsr_netcdf_find_group(int file, const char *name, bool creates, int *group, char *rest);
tsr_status tsr_netcdf_variable_shape(int group, int variable, tsr_shape *shape);
/* The dtype of a numeric type. False for others. */
bool tsr_netcdf_dtype(nc_type type, tsr_dtype *dtype);
/* Define a variable for the sink's tensor, with dimensions of its own. The file is in define mode. */
tsr_status tsr_netcdf_define(int group, const char *name, const tsr_sink *sink, int *variable);

#endif
