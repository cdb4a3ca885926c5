/* The slots of tsr_file_format_hdf5. Those that read are in read.c, and those that save are in write.c. */
#ifndef TSR_DIST_FILES_HDF5_SLOTS_H
#define TSR_DIST_FILES_HDF5_SLOTS_H

#include "dist/files/hdf5/library.h"

tsr_status tsr_hdf5_open(tsr_source *source);
tsr_status tsr_hdf5_read(tsr_source *source, const tsr_box *box, void *block);
void tsr_hdf5_close_source(tsr_source *source);

tsr_status tsr_hdf5_identify(const tsr_array_path *path, bool file_exists, char *key);
tsr_status tsr_hdf5_begin(tsr_sink *first);
tsr_status tsr_hdf5_prepare(tsr_sink *sink);
tsr_status tsr_hdf5_write(tsr_sink *sink, const tsr_box *box, const void *block);
tsr_status tsr_hdf5_finish(tsr_sink *sink, tsr_status status);

#endif
