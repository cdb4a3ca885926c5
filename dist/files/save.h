/* Saving for checkpoints. */
#ifndef TSR_DIST_FILES_SAVE_H
#define TSR_DIST_FILES_SAVE_H

#include "dist/api/tensor.h"
#include "dist/files/manifest.h"

/* Create an .npy file, with no draft, and flush it to the disk. `entry` gets the file's size, and this rank's
 * part of its checksum. Collective. */
tsr_status tsr_save_entry(const tsr_tensor *tensor, const char *path, tsr_entry *entry);

#endif
