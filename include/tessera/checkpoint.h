/* Checkpoints: several named tensors and a step counter, saved all or nothing. docs/files.md has the format. */
#ifndef TESSERA_CHECKPOINT_H
#define TESSERA_CHECKPOINT_H

#include <tessera/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A `path` names a folder that all ranks see. What was saved there loads on any number of ranks, in any layout and on
 * any device. The errors at the top of file.h apply. A model reads no elements, and writes nothing. */
typedef struct tsr_checkpoint tsr_checkpoint;

/** Save `count` tensors, views or constants, and `step`, in place of any checkpoint at `path`. The folder is made if
 *  its parent exists. Names are distinct, and have 1 to 64 letters, digits and underscores. On success the checkpoint
 *  is on the disk. After a failure or a killed rank, the earlier one is still whole. Other files in the folder stay.
 *  Errors: TSR_ERR_FILE if its checkpoint.txt is not Tessera's, or another job is saving there; TSR_ERR_UNSUPPORTED if
 *  the checkpoint is in a newer format. Collective. */
tsr_status tsr_checkpoint_save(tsr_context *ctx, const char *path, int64_t step, int count, const char *const *names,
                               const tsr_tensor *const *tensors);

/** Set `*exists` to 1 if a save to `path` has ever finished, and otherwise to 0. Collective. */
tsr_status tsr_checkpoint_exists(tsr_context *ctx, const char *path, int *exists);

/** Read a checkpoint's manifest. Release `*out` with tsr_checkpoint_release(), before `ctx`. Collective. */
tsr_status tsr_checkpoint_open(tsr_context *ctx, const char *path, tsr_checkpoint **out);
/** NULL is allowed. Local. */
void tsr_checkpoint_release(tsr_checkpoint *checkpoint);

/* All local. A name is borrowed from the checkpoint, and is NULL if `index` is out of range. */
int64_t tsr_checkpoint_step(const tsr_checkpoint *checkpoint);
int tsr_checkpoint_count(const tsr_checkpoint *checkpoint);
const char *tsr_checkpoint_name(const tsr_checkpoint *checkpoint, int index);

/** Verify a tensor's checksum, and then do as tsr_tensor_load().
 *  Errors: TSR_ERR_NAME if there is no such tensor, TSR_ERR_FILE if it is damaged, or if a save has replaced the
 *  checkpoint since it was opened. Collective. */
tsr_status tsr_checkpoint_load(const tsr_checkpoint *checkpoint, const char *name, tsr_tensor **out);
/** The same into a tensor or view with the saved dtype and shape. Failure leaves it untouched. Collective. */
tsr_status tsr_checkpoint_load_into(const tsr_checkpoint *checkpoint, const char *name, tsr_tensor *destination);

#ifdef __cplusplus
}
#endif
#endif
