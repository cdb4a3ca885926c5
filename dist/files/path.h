/* What a path such as "FILE.npy" or "FILE:/name" names. All of this is local. */
#ifndef TSR_DIST_FILES_PATH_H
#define TSR_DIST_FILES_PATH_H

#include <limits.h>
#include <sys/stat.h>

#include "src/base/error.h"
#include "src/base/hash.h"
#include "src/base/heap.h"

typedef struct tsr_path {
    char text[PATH_MAX];
} tsr_path;

/* The path that printf() would print. One that is too long becomes empty, and so names no file. */
tsr_path tsr_path_of(const char *format, ...) TSR_PRINTF(1);

typedef struct tsr_array_path {
    char file[PATH_MAX];
    char name[PATH_MAX]; /* It names a dataset or variable, and is empty if the file holds one array. */
    bool is_raw;         /* The path ended with ":raw". */
} tsr_array_path;

tsr_status tsr_array_path_parse(const char *path, tsr_array_path *out);
/* Upper and lower case count as the same. */
bool tsr_path_has_suffix(const char *path, const char *suffix);
/* The length of the path up to and including its last slash. */
int tsr_path_folder_length(const char *path);

/* The entry of a folder that a save to a file replaces or creates. */
typedef struct tsr_target {
    char file[PATH_MAX]; /* Symbolic links have been followed. */
    tsr_hash key;        /* All spellings of the path have this key on one node. */
} tsr_target;

tsr_status tsr_target_find(const char *file, tsr_target *out);

bool tsr_stat_same_file(const struct stat *a, const struct stat *b);
/* Whether the two also have the same size and time of last write. */
bool tsr_stat_same_version(const struct stat *a, const struct stat *b);

#endif
