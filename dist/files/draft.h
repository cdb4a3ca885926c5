/* Drafts: a file is written under a hidden name beside its target, and takes the target's name once it is whole.
 * All of this is local, and one rank does it. */
#ifndef TSR_DIST_FILES_DRAFT_H
#define TSR_DIST_FILES_DRAFT_H

#include "dist/files/format.h"

typedef struct tsr_draft {
    char name[PATH_MAX];   /* empty if there is no draft */
    char target[PATH_MAX]; /* with symbolic links followed */
    bool replaces;         /* the target exists */
    int64_t offset;        /* of the elements */
} tsr_draft;

/* Make an empty draft for `file`, with its permissions if it exists. `*draft` starts as all zeros. */
tsr_status tsr_draft_create(const char *file, tsr_draft *draft);
tsr_status tsr_draft_publish(tsr_draft *draft);
/* Remove the draft, if there still is one. */
void tsr_draft_discard(tsr_draft *draft);

#endif
