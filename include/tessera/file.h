/* Loading and saving tensors. Each rank reads and writes its own part, so all ranks must see one file system. */
#ifndef TESSERA_FILE_H
#define TESSERA_FILE_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A `path` is "FILE.npy", or "FILE.h5:/dataset" or "FILE.hdf5:/dataset" for HDF5, and is the same on all ranks.
 * Errors of every call here: TSR_ERR_FILE names the file and the cause, TSR_ERR_UNSUPPORTED is HDF5 in a build without
 * it, and TSR_ERR_STATE is a call while a plan is being recorded. A model reads headers only, and writes nothing. */

/** Give the dtype and shape of what `path` holds. `shape` has room for TSR_MAX_NDIM entries. Collective. */
tsr_status tsr_file_inspect(tsr_context *ctx, const char *path, tsr_dtype *dtype, int *ndim, int64_t *shape);

/** Make a tensor in the default layout, stored in the file's order. Release `*out` with tsr_tensor_release().
 *  Collective. */
tsr_status tsr_tensor_load(tsr_context *ctx, const char *path, tsr_tensor **out);

/** Fill a tensor or view from the box of `path` that has its shape and starts at `start`, one entry an axis. If `start`
 *  is NULL the box is the whole array. Errors: TSR_ERR_DTYPE if the dtypes differ, TSR_ERR_SHAPE if the box does not
 *  fit. Failure leaves the destination untouched. Collective. */
tsr_status tsr_tensor_load_into(tsr_tensor *destination, const char *path, const int64_t *start);

/** Save a tensor, view or constant in row-major order. An HDF5 file keeps its other datasets.
 *  The file appears whole or not at all: after a failure, what was at `path` is still there. Collective. */
tsr_status tsr_tensor_save(const tsr_tensor *tensor, const char *path);

/** Fail now if a later save to `path` could not begin, as when its folder is missing on some rank. It changes no file.
 *  Collective. */
tsr_status tsr_file_check_writable(tsr_context *ctx, const char *path);

#ifdef __cplusplus
}
#endif
#endif
