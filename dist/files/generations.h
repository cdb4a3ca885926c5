/* A checkpoint's folder while it is saved to. Each save fills a subfolder of its own, a generation, and then replaces
 * the manifest. Only after that is the earlier generation removed. All of this is local, and one rank does it. */
#ifndef TSR_DIST_FILES_GENERATIONS_H
#define TSR_DIST_FILES_GENERATIONS_H

#include "dist/files/manifest.h"

typedef struct tsr_generation {
    const char *folder;
    uint64_t number;
    int lock;
    bool is_locked, is_draft;
} tsr_generation;

/* Make and lock `folder`, clear away what killed saves left, and start a generation. `*generation` starts as all zeros,
 * and goes to tsr_generation_end() even after a failure. */
tsr_status tsr_generation_begin(const char *folder, tsr_generation *generation);
/* Make it the checkpoint, once its files are on the disk. */
tsr_status tsr_generation_publish(tsr_generation *generation, const tsr_manifest *manifest);
/* Remove it unless it was published, and unlock the folder. */
void tsr_generation_end(tsr_generation *generation);

#endif
