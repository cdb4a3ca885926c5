/* A checkpoint's manifest: the one file whose renaming makes a save count. All of this is local. */
#ifndef TSR_DIST_FILES_MANIFEST_H
#define TSR_DIST_FILES_MANIFEST_H

#include <inttypes.h>

#include "dist/files/format.h"

#define TSR_MANIFEST_NAME "checkpoint.txt"
#define TSR_GENERATION_PREFIX "save-"
#define TSR_GENERATION_NAME TSR_GENERATION_PREFIX "%016" PRIx64
enum { TSR_MOST_ENTRIES = 4096, TSR_MOST_NAME_BYTES = 64 };

typedef struct tsr_entry {
    char name[TSR_MOST_NAME_BYTES + 1];
    int64_t bytes; /* The size and the checksum are those of its whole .npy file. */
    uint64_t checksum;
} tsr_entry;

/* All zeros is empty. Free `entries` with free(), also after a failure. */
typedef struct tsr_manifest {
    int64_t step;
    uint64_t generation; /* It names the subfolder that holds this save's files. */
    int count;
    tsr_entry *entries;
} tsr_manifest;

/* Fail unless all of a checkpoint's paths under `folder` fit a tsr_path, as the calls below assume. */
tsr_status tsr_checkpoint_folder_check(const char *folder);
tsr_path tsr_manifest_path(const char *folder);
tsr_path tsr_generation_path(const char *folder, uint64_t generation);
tsr_path tsr_entry_path(const char *folder, const tsr_manifest *manifest, int index);
/* Whether `name` is that of some generation's subfolder, and if so whose. */
bool tsr_generation_parse(const char *name, uint64_t *generation);

/* Add an entry with no size or checksum yet, if the name is valid and new. */
tsr_status tsr_manifest_add(tsr_manifest *manifest, const char *name);
/* The index of an entry, or -1. */
int tsr_manifest_find(const tsr_manifest *manifest, const char *name);

typedef enum tsr_manifest_state {
    TSR_MANIFEST_WHOLE,
    TSR_MANIFEST_MISSING,
    TSR_MANIFEST_DAMAGED, /* The file starts as a manifest does, but is cut short or altered. */
    TSR_MANIFEST_FOREIGN
} tsr_manifest_state;

/* Say what `file` is, and read it if it is whole. A newer version, like a file that cannot be read, is a failure. */
tsr_status tsr_manifest_inspect(const char *file, tsr_manifest *manifest, tsr_manifest_state *state);
tsr_status tsr_manifest_exists(const char *folder, bool *exists);
/* Read a checkpoint's manifest, and fail unless it is whole. */
tsr_status tsr_manifest_read(const char *folder, tsr_manifest *manifest);
/* Write it to `file`, which must exist and be empty, and flush it to the disk. */
tsr_status tsr_manifest_write(const tsr_manifest *manifest, const char *file);

#endif
