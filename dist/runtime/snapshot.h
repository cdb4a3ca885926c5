/* Snapshots: stores that the caller got from program text, which hold a copy where NumPy would have given a view of
 * another store, the original. Nothing may write to a snapshot, nor read it once the original has changed.
 * All calls are local. */
#ifndef TSR_DIST_RUNTIME_SNAPSHOT_H
#define TSR_DIST_RUNTIME_SNAPSHOT_H

#include "dist/runtime/store.h"

/* All ranks call it. `original` is not kept alive, and is NULL on a rank where nothing can change it any more. */
void tsr_snapshot_make(tsr_store *store, tsr_store *original);
/* Cut the links to and from a store that is being released. */
void tsr_snapshot_unlink(tsr_store *store);
/* TSR_ERR_STATE if the store is a snapshot that may not be used so. */
tsr_status tsr_snapshot_check(const tsr_store *store, bool writes);

#endif
