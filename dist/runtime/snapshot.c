#include "dist/runtime/snapshot.h"

#include "dist/runtime/runtime.h"
#include "src/device/shared.h"

void tsr_snapshot_make(tsr_store *store, tsr_store *original)
{
    if (store->is_snapshot) return;
    store->is_snapshot = true;
    store->number = ++store->ctx->runtime->numbered_stores;
    tsr_shared_forbid_writes(store->local);
    if (original && original->is_snapshot) original = original->original; /* Only a true original can change. */
    if (!original) return;
    store->original = original;
    store->original_writes = tsr_store_writes(original);
    LIST_INSERT_HEAD(&original->snapshots, store, sibling);
}

static bool is_stale(const tsr_store *snapshot)
{
    const tsr_store *original = snapshot->original;
    return snapshot->is_stale || (original && tsr_store_writes(original) != snapshot->original_writes);
}

void tsr_snapshot_unlink(tsr_store *store)
{
    for (tsr_store *snapshot = LIST_FIRST(&store->snapshots); snapshot; snapshot = LIST_NEXT(snapshot, sibling)) {
        snapshot->is_stale = is_stale(snapshot);
        snapshot->original = NULL;
    }
    if (store->original) LIST_REMOVE(store, sibling);
}

tsr_status tsr_snapshot_check(const tsr_store *store, bool writes)
{
    if (!store->is_snapshot) return TSR_OK;
    if (writes)
        return tsr_fail(TSR_ERR_STATE,
                        "the tensor is a plan's reshape, real or imag of another, which this write would not reach; "
                        "write to that other, or have the text copy() this one");
    if (!is_stale(store)) return TSR_OK;
    return tsr_fail(TSR_ERR_STATE,
                    "the tensor is a plan's reshape, real or imag of another, which may have changed since; run the "
                    "plan and get it again, or have the text copy() it");
}
