/* Which datasets the references in a file lead to. Making such a dataset again would leave them dangling. */
#ifndef TSR_DIST_FILES_HDF5_REFERENCES_H
#define TSR_DIST_FILES_HDF5_REFERENCES_H

#include "dist/files/hdf5/library.h"

/* Set `is_referenced` in each sink of the list whose `address` a reference leads to, and in all of them if the file has
 * references that cannot be followed. Those of dimension scales and of MATLAB do not count. */
void tsr_hdf5_mark_referenced(hid_t file, tsr_sink *sinks);

#endif
