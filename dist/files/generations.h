/* A checkpoint's folder while it is saved to. Each save fills a subfolder of its own, a generation, and then replaces
 * the manifest. Only after that is the earlier generation removed. All of this is local, and one rank does it.
 *
 * A name does not show that a file is Tessera's. So a save first makes a journal: a hidden folder with lists of the
 * files that it will write and replace. Nothing is ever removed that a journal does not list.
 *
 * The journal also holds the draft of the next manifest. A save starts by removing the drafts of all other journals,
 * after which their saves cannot finish. So it can clear away their files even where no lock shows that they are dead.
 */
#ifndef TSR_DIST_FILES_GENERATIONS_H
#define TSR_DIST_FILES_GENERATIONS_H

#include "dist/files/manifest.h"

typedef struct tsr_generation {
    const char *folder;
    const tsr_manifest *manifest;
    tsr_manifest earlier; /* If `replaces` is set, the save supersedes this manifest. */
    int lock;
    bool is_locked, has_journal, has_draft, replaces, is_published;
} tsr_generation;

/* Make and lock `folder`, clear away what killed saves left, and start a generation for the tensors of `manifest`,
 * which gets its number and is borrowed. `*generation` starts as all zeros, and goes to tsr_generation_end() even after
 * a failure. */
tsr_status tsr_generation_begin(const char *folder, tsr_manifest *manifest, tsr_generation *generation);
/* Make it the checkpoint, once its files are on the disk and the manifest has their sizes and checksums. */
tsr_status tsr_generation_publish(tsr_generation *generation);
/* Remove the earlier generation if this one was published, or else this one, and unlock the folder. It fails only to
 * say that this save was cancelled by another job's. */
tsr_status tsr_generation_end(tsr_generation *generation);

#endif
