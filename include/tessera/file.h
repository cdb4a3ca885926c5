/* Loading and saving tensors. Each rank reads and writes its own part, so all ranks must see one file system. */
#ifndef TESSERA_FILE_H
#define TESSERA_FILE_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A `path` is "FILE.npy", or "FILE:/name" for an array in an HDF5, netCDF or MATLAB 7.3 file, and is the same on all
 * ranks. Packed, unsigned and missing values are decoded and encoded, unless the path is "FILE:/name:raw".
 * Errors of every call here: TSR_ERR_FILE names the file and the cause, TSR_ERR_UNSUPPORTED is a format whose library
 * this build lacks, and TSR_ERR_STATE is a call while a plan is being recorded. A model reads headers only, and writes
 * nothing. A load gets one version of a file that is being replaced, or fails. */

/** Give the dtype and shape of what `path` holds. `shape` has room for TSR_MAX_NDIM entries. It reads no elements, so
 *  it gives an integer dtype even if some are missing and would load as float64. Collective. */
tsr_status tsr_file_inspect(tsr_context *ctx, const char *path, tsr_dtype *dtype, int *ndim, int64_t *shape);

/** Make a tensor in the default layout, stored in the file's order. A large one may later move to a layout that suits
 *  its use, until some rank asks for its layout or its block. A file name with `*` in it that no file has stands for
 *  all that match: their arrays are stacked, in natural order, along a new first axis of a row-major tensor. Release
 *  `*out` with tsr_tensor_release(). Collective. */
tsr_status tsr_tensor_load(tsr_context *ctx, const char *path, tsr_tensor **out);

/** As tsr_tensor_load(), in the layout that tsr_layout_create_on_nodes() makes of `parts`, which has one entry for
 *  each of the tensor's `ndim` axes. The tensor stays there. Collective. */
tsr_status tsr_tensor_load_split(tsr_context *ctx, const char *path, int ndim, const int *parts, tsr_tensor **out);

/** As tsr_tensor_load_split(), in the blocks of `layout`, which is borrowed. The storage order is still the file's.
 *  Errors: TSR_ERR_SHAPE if the file has another shape. Collective. */
tsr_status tsr_tensor_load_in(tsr_context *ctx, const char *path, const tsr_layout *layout, tsr_tensor **out);

/** Fill a tensor or view from the box of `path` that has its shape and starts at `start`, one entry an axis. If `start`
 *  is NULL the box is the whole array. Integers that can be missing also load into float64. Errors: TSR_ERR_DTYPE if
 * the dtypes differ otherwise, TSR_ERR_SHAPE if the box does not fit. Failure leaves the destination untouched.
 *  Collective. */
tsr_status tsr_tensor_load_into(tsr_tensor *destination, const char *path, const int64_t *start);

/** Save a tensor, view or constant. Everything in the file but the array's values is kept, or the save is refused.
 *  It waits for another job's save to the file. The file appears whole or not at all: after a failure, what was at
 *  `path` is still there. Collective. */
tsr_status tsr_tensor_save(const tsr_tensor *tensor, const char *path);

/** Save `count` tensors, with one copy of each file, which gets all its arrays or none. Files are saved in the order of
 *  their first paths, and those before a failure remain.
 *  Errors: TSR_ERR_ARGUMENT, before anything is saved, if two paths name one array. Collective. */
tsr_status tsr_file_save_all(tsr_context *ctx, int count, const char *const *paths, const tsr_tensor *const *tensors);

/** Fail now if a later save to `path` could not begin, as when its folder is missing on some rank. It changes no file.
 *  Collective. */
tsr_status tsr_file_check_writable(tsr_context *ctx, const char *path);
/** The same for a later tsr_file_save_all(). Collective. */
tsr_status tsr_file_check_all_writable(tsr_context *ctx, int count, const char *const *paths);

/** 1 if the file of `path` is `file`, however the two are spelled and whether or not it exists yet, and otherwise 0.
 *  It lets a program keep its own outputs apart from its tensors'. Local. */
int tsr_file_is_same(const char *path, const char *file);

#ifdef __cplusplus
}
#endif
#endif
