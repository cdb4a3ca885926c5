/* The size that a classic netCDF file must have. The library reads zeros past the end of a truncated one, and does not
 * tell where a variable starts, so the header is walked here. */
#ifndef TSR_DIST_FILES_NETCDF_CLASSIC_SIZE_H
#define TSR_DIST_FILES_NETCDF_CLASSIC_SIZE_H

#include "dist/files/netcdf/library.h"

/* Refuse a file that ends before its last element. It is open both as `descriptor` and, in the library, as `file`. */
tsr_status tsr_netcdf_check_size(int descriptor, int file);

#endif
