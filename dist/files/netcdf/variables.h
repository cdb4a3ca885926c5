/* What netCDF-4 files need of the netCDF library. Their elements move through HDF5. All of this folder is local, and is
 * called between tsr_hdf5_enter() and tsr_hdf5_leave(). */
#ifndef TSR_DIST_FILES_NETCDF_VARIABLES_H
#define TSR_DIST_FILES_NETCDF_VARIABLES_H

#include "dist/files/format.h"

#ifdef TSR_HAVE_NETCDF

/* Refuse a path of groups and a variable that netCDF would not take. */
tsr_status tsr_netcdf_check_name(const char *name);
/* Turn the shape of a variable's dataset into its own. Its file is open as `descriptor`. */
tsr_status tsr_netcdf_shape(int descriptor, const char *name, tsr_shape *shape);
/* Make an empty file into a netCDF-4 file with no variables. */
tsr_status tsr_netcdf_create_file(int descriptor);
/* Add to the draft a variable, with any groups above it, for each sink of the list that `is_new`. */
tsr_status tsr_netcdf_add_variables(const tsr_sink *first);

#else

#define TSR_WITHOUT_NETCDF                                                                                             \
    tsr_fail(TSR_ERR_UNSUPPORTED, "this build has no netCDF; install it and configure again, or use HDF5 or .npy")
#define tsr_netcdf_check_name(name) TSR_WITHOUT_NETCDF
#define tsr_netcdf_shape(descriptor, name, shape) ((void)(descriptor), (void)(name), (void)(shape), TSR_WITHOUT_NETCDF)
#define tsr_netcdf_create_file(descriptor) TSR_WITHOUT_NETCDF
#define tsr_netcdf_add_variables(first) TSR_WITHOUT_NETCDF

#endif
#endif
