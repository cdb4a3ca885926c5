/* Checking a classic netCDF file before the library opens it. The library reads zeros past the end of a truncated one,
 * does not tell where a variable starts, and can crash on a damaged count. So the header is walked here. */
#ifndef TSR_DIST_FILES_NETCDF_CLASSIC_SIZE_H
#define TSR_DIST_FILES_NETCDF_CLASSIC_SIZE_H

#include "dist/files/netcdf/library.h"

/* Refuse a file whose header is damaged, or that ends before its last element. */
tsr_status tsr_netcdf_check_size(int descriptor);

#endif
