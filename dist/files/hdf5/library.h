/* Calling the HDF5 library. Only its serial calls are made, so any build of it will do, and one rank's failure cannot
 * hang another inside it. All of this folder is local. */
#ifndef TSR_DIST_FILES_HDF5_LIBRARY_H
#define TSR_DIST_FILES_HDF5_LIBRARY_H

#define H5_USE_110_API /* Later versions of HDF5 then give their calls the signatures of 1.10. */
#include <hdf5.h>

#include "dist/files/format.h"

/* Marks a variable whose handle, unless it is invalid, is closed at the end of its scope. */
#define TSR_CLOSED __attribute__((cleanup(tsr_hdf5_close)))
void tsr_hdf5_close(const hid_t *handle);

/* TSR_ERR_FILE for the HDF5 call that has just failed, with its cause and, where there is one, the cure. */
tsr_status tsr_hdf5_fail(const char *action);

tsr_status tsr_hdf5_open_file(const char *name, unsigned mode, hid_t *file);
hid_t tsr_hdf5_space(const tsr_shape *shape);
/* Combine the selection of a dataspace with a box that has elements. */
herr_t tsr_hdf5_select(hid_t space, H5S_seloper_t operation, const tsr_box *box);
/* The extents of a dataset's dataspace. Unless `most` is NULL, it gets how far they can grow, or H5S_UNLIMITED. */
tsr_status tsr_hdf5_extents(hid_t dataset, tsr_shape *shape, hsize_t *most);

bool tsr_hdf5_has_attribute(hid_t object, const char *name);
/* `object` points to a hid_t. */
tsr_attribute_reader tsr_hdf5_read_attribute;

#endif
