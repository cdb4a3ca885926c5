/* Drafts: a file is written under a hidden name beside its target, and takes the target's name once it is whole.
 * All of this is local, and one rank does it, but for tsr_check_not_open(). */
#ifndef TSR_DIST_FILES_DRAFT_H
#define TSR_DIST_FILES_DRAFT_H

#include "dist/files/lock.h"

typedef struct tsr_draft {
    tsr_target target;
    tsr_save_lock lock; /* The lock holds the draft's name. */
    int descriptor;
    int original; /* This is the target, open for reading, or -1 if it does not exist. */
    struct stat about_original;
} tsr_draft;

/* Make an empty draft for `file`, once no other save has one. Call tsr_draft_end() even after a failure. */
tsr_status tsr_draft_begin(const char *file, tsr_draft *draft);
/* Fail if any process on this node that the user may look into has the original open for writing. */
tsr_status tsr_draft_check_no_writer(const tsr_draft *draft);
tsr_status tsr_draft_copy_original(const tsr_draft *draft);
/* Give the draft the target's name, and the original's owner, permissions and extended attributes. */
tsr_status tsr_draft_publish(tsr_draft *draft);
/* Remove the draft unless it was published, and let other saves begin. */
void tsr_draft_end(tsr_draft *draft);

/* Fail if this process has the file open for writing, since its later writes would go to the replaced version. */
tsr_status tsr_check_not_open(const char *file);

#endif
