/* What array a dataset stands for, under the conventions of the program that wrote it. */
#ifndef TSR_DIST_FILES_HDF5_DATASET_H
#define TSR_DIST_FILES_HDF5_DATASET_H

#include "dist/files/hdf5/types.h"

/* Set all of the header but its offset. `descriptor` is the dataset's file, open for reading. If it is -1, the shape
 * of a netCDF variable is that of its dataset, even where an unlimited dimension is longer. */
tsr_status tsr_hdf5_describe(hid_t dataset, const tsr_array_path *path, int descriptor, tsr_header *header);

/* Whether the file that holds `object` is a netCDF-4 file. */
bool tsr_hdf5_is_netcdf(hid_t object);
bool tsr_hdf5_is_netcdf_variable(hid_t dataset);
/* netCDF keeps an empty dataset for a dimension that has no coordinate variable. */
bool tsr_hdf5_is_bare_dimension(hid_t dataset);
/* Whether dimension scales tie a dataset to other datasets. */
bool tsr_hdf5_has_dimension_scales(hid_t dataset);
/* Write to `stored`, of PATH_MAX bytes, the dataset's name for `name`. It differs for a netCDF variable that has the
 * name of a dimension, and is not its coordinate. */
void tsr_hdf5_stored_name(hid_t file, const char *name, char *stored);

/* Whether reading gives a fill value that the file chose, where nothing was written. */
bool tsr_hdf5_has_own_fill(hid_t creation_properties);

#endif
