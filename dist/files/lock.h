/* The lock that gives one save at a time the right to replace a file. It is a hidden file beside the target, and names
 * the save's draft, so that whoever takes it next can remove the draft of a job that was killed. All of this is local.
 */
#ifndef TSR_DIST_FILES_LOCK_H
#define TSR_DIST_FILES_LOCK_H

#include "dist/files/path.h"

typedef struct tsr_save_lock {
    char name[PATH_MAX]; /* The name is empty unless the lock is held. */
    int descriptor;
    uint64_t token;
    char draft[PATH_MAX]; /* The draft gets this new name, in the target's folder. */
} tsr_save_lock;

/* Wait for other saves to the target, for as long as they make progress. `*lock` starts as all zeros, and goes to
 * tsr_save_lock_release() even after a failure. */
tsr_status tsr_save_lock_take(const tsr_target *target, tsr_save_lock *lock);
/* Fail if another save has taken the lock over, as happens where the file system has no locks between the two jobs. */
tsr_status tsr_save_lock_check(const tsr_save_lock *lock);
/* Remove the draft, if it is still there, and then the lock. */
void tsr_save_lock_release(tsr_save_lock *lock);

#endif
