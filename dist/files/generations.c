#include "dist/files/generations.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dist/files/properties.h"
#include "dist/files/raw.h"

/* A journal's name is this, and then that of its generation. */
#define JOURNAL_PREFIX ".tessera-"

/* The files of a journal, in the order of their making. All have the format of a manifest. */
enum { DRAFT, WRITTEN, REPLACED, JOURNAL_FILES };
static const char *const journal_files[JOURNAL_FILES] = {"draft", "written", "replaced"};

static tsr_path journal_path(const char *folder, uint64_t number)
{
    return tsr_path_of("%s/" JOURNAL_PREFIX TSR_GENERATION_NAME, folder, number);
}

static tsr_path journal_file(const char *folder, uint64_t number, int which)
{
    return tsr_path_of("%s/%s", journal_path(folder, number).text, journal_files[which]);
}

/* Put a folder's list of names on the disk. EINVAL comes from file systems that have no such step. */
static tsr_status flush_folder(const char *folder)
{
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return tsr_fail_errno("flush its folder");
    const tsr_status status = fsync(descriptor) == 0 || errno == EINVAL ? TSR_OK : tsr_fail_errno("flush its folder");
    close(descriptor);
    return status;
}

/* False if Tessera's file may still be there. A link or folder in its place is the user's, and stays. So does a file
 * whose size is not `bytes`, unless that is 0. */
static bool remove_file(const char *path, int64_t bytes)
{
    struct stat about;
    if (lstat(path, &about) != 0) return errno == ENOENT;
    if (!S_ISREG(about.st_mode) || (bytes > 0 && about.st_size != bytes)) return true;
    return unlinkat(AT_FDCWD, path, 0) == 0 || errno == ENOENT;
}

/* Remove the files that `listed` names, and their subfolder if it holds no others. False if some are left. */
static bool remove_generation(const char *folder, const tsr_manifest *listed)
{
    const tsr_path path = tsr_generation_path(folder, listed->generation);
    struct stat about;
    if (lstat(path.text, &about) != 0) return errno == ENOENT;
    if (!S_ISDIR(about.st_mode)) return true;
    for (int i = 0; i < listed->count; i++)
        if (!remove_file(tsr_entry_path(folder, listed, i).text, listed->entries[i].bytes)) return false;
    return rmdir(path.text) == 0 || errno == ENOTEMPTY || errno == ENOENT;
}

/* Remove a generation that can no longer be published, unless it is the checkpoint. False if that is left to do. */
static bool remove_unless_current(const char *folder, const tsr_manifest *listed)
{
    tsr_manifest current = {0};
    tsr_manifest_state state;
    const tsr_status status = tsr_manifest_inspect(tsr_manifest_path(folder).text, &current, &state);
    free(current.entries);
    if (status != TSR_OK || (state != TSR_MANIFEST_WHOLE && state != TSR_MANIFEST_MISSING)) return false;
    if (state == TSR_MANIFEST_WHOLE && current.generation == listed->generation) return true;
    /* Until the manifest's name is on the disk, a power cut could bring the earlier one back. */
    return flush_folder(folder) == TSR_OK && remove_generation(folder, listed);
}

/* Keep a journal's save from finishing, remove what the checkpoint does not need, and then the journal. A list is NULL
 * if the save did not get as far. What cannot be removed now is left, with the journal, for the next save. */
static void close_journal(const char *folder, uint64_t number, const tsr_manifest *written,
                          const tsr_manifest *replaced)
{
    const bool was_unpublished = unlinkat(AT_FDCWD, journal_file(folder, number, DRAFT).text, 0) == 0;
    if (!was_unpublished && errno != ENOENT) return;
    if (written && !(was_unpublished ? remove_generation(folder, written) : remove_unless_current(folder, written)))
        return;
    if (replaced && !was_unpublished && !remove_unless_current(folder, replaced)) return;
    if (remove_file(journal_file(folder, number, WRITTEN).text, 0) &&
        remove_file(journal_file(folder, number, REPLACED).text, 0))
        rmdir(journal_path(folder, number).text);
}

/* The lists are read before the draft is removed. A save that has written one has made its draft, so cannot escape. */
static void close_other_journal(const char *folder, uint64_t number)
{
    struct stat about;
    if (lstat(journal_path(folder, number).text, &about) != 0 || !S_ISDIR(about.st_mode)) return;
    tsr_manifest lists[JOURNAL_FILES] = {{0}};
    tsr_manifest_state states[JOURNAL_FILES];
    bool is_own = true;
    for (int which = 0; which < JOURNAL_FILES && is_own; which++)
        is_own =
            tsr_manifest_inspect(journal_file(folder, number, which).text, &lists[which], &states[which]) == TSR_OK &&
            states[which] != TSR_MANIFEST_FOREIGN;
    if (is_own)
        close_journal(folder, number, states[WRITTEN] == TSR_MANIFEST_WHOLE ? &lists[WRITTEN] : NULL,
                      states[REPLACED] == TSR_MANIFEST_WHOLE ? &lists[REPLACED] : NULL);
    for (int which = 0; which < JOURNAL_FILES; which++) free(lists[which].entries);
}

static void close_other_journals(const char *folder, uint64_t own)
{
    DIR *files = opendir(folder);
    if (!files) return;
    const size_t prefix = strlen(JOURNAL_PREFIX);
    uint64_t number;
    for (const struct dirent *file; (file = readdir(files));) {
        if (strncmp(file->d_name, JOURNAL_PREFIX, prefix) != 0) continue;
        if (tsr_generation_parse(file->d_name + prefix, &number) && number != own) close_other_journal(folder, number);
    }
    closedir(files);
}

/* The lock turns a second job away before it cancels the first one's save. No data depends on it, so a save goes on
 * where the file system has no locks, or the name is taken by a link, folder or protected file of the user's. */
static tsr_status lock_folder(tsr_generation *generation)
{
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    generation->lock = open(tsr_path_of("%s/.lock", generation->folder).text, flags, 0666);
    if (generation->lock < 0)
        return errno == ELOOP || errno == EISDIR || errno == EACCES ? TSR_OK : tsr_fail_errno("write in its folder");
    generation->is_locked = true;
    if (flock(generation->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return tsr_fail(TSR_ERR_FILE, "another job is saving to it now; give each job a folder of its own");
    return TSR_OK;
}

/* Read the manifest that is to be replaced, and fail if that file is not Tessera's. */
static tsr_status read_earlier(tsr_generation *generation)
{
    const tsr_path path = tsr_manifest_path(generation->folder);
    free(generation->earlier.entries);
    generation->earlier = (tsr_manifest){0};
    generation->replaces = false;
    struct stat about;
    tsr_manifest_state state = TSR_MANIFEST_FOREIGN;
    if (lstat(path.text, &about) != 0 || S_ISREG(about.st_mode))
        TSR_TRY(tsr_manifest_inspect(path.text, &generation->earlier, &state));
    if (state == TSR_MANIFEST_FOREIGN)
        return tsr_fail(TSR_ERR_FILE, "it has a " TSR_MANIFEST_NAME " that Tessera did not write; move that away, or "
                                      "save to another folder");
    generation->replaces = state == TSR_MANIFEST_WHOLE;
    return TSR_OK;
}

static tsr_status open_journal(tsr_generation *generation)
{
    const char *folder = generation->folder;
    const uint64_t number = generation->manifest->generation;
    if (mkdir(journal_path(folder, number).text, 0777) != 0) return tsr_fail_errno("write in its folder");
    generation->has_journal = true;
    for (int which = 0; which < JOURNAL_FILES; which++) {
        const int file = open(journal_file(folder, number, which).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file < 0) return tsr_fail_errno("write in its folder");
        generation->has_draft = true;
        TSR_TRY(tsr_raw_close(file, TSR_OK));
    }
    return TSR_OK;
}

tsr_status tsr_generation_begin(const char *folder, tsr_manifest *manifest, tsr_generation *generation)
{
    generation->folder = folder;
    generation->manifest = manifest;
    if (mkdir(folder, 0777) == 0)
        (void)flush_folder(tsr_path_of("%s/..", folder).text); /* This may fail, as the parent need not be readable. */
    else if (errno != EEXIST)
        return tsr_fail_errno("make its folder");
    TSR_TRY(read_earlier(generation));
    TSR_TRY(lock_folder(generation));
    uint64_t number;
    if (getentropy(&number, sizeof number) != 0) return tsr_fail_errno("name a subfolder");
    manifest->generation = number;
    /* Each save makes its journal before it looks for others, so of two at once, at least one finds the other. */
    TSR_TRY(open_journal(generation));
    close_other_journals(folder, number);
    TSR_TRY(tsr_manifest_write(manifest, journal_file(folder, number, WRITTEN).text));
    const tsr_path path = tsr_generation_path(folder, number);
    if (mkdir(path.text, 0777) != 0) return tsr_fail_errno("write in its folder");
    if (!generation->replaces) return TSR_OK;
    return tsr_properties_copy(tsr_generation_path(folder, generation->earlier.generation).text, path.text);
}

/* Give the manifest and each tensor's file the permissions of the one that it replaces. */
static tsr_status keep_properties(const tsr_generation *generation, const char *draft)
{
    const char *folder = generation->folder;
    for (int i = 0; i < generation->manifest->count; i++) {
        const int earlier = tsr_manifest_find(&generation->earlier, generation->manifest->entries[i].name);
        if (earlier >= 0)
            TSR_TRY(tsr_properties_copy(tsr_entry_path(folder, &generation->earlier, earlier).text,
                                        tsr_entry_path(folder, generation->manifest, i).text));
    }
    return tsr_properties_copy(tsr_manifest_path(folder).text, draft);
}

tsr_status tsr_generation_publish(tsr_generation *generation)
{
    const char *folder = generation->folder;
    const uint64_t number = generation->manifest->generation;
    const tsr_path draft = journal_file(folder, number, DRAFT);
    TSR_TRY(tsr_manifest_write(generation->manifest, draft.text));
    TSR_TRY(read_earlier(generation));
    if (generation->replaces) {
        TSR_TRY(tsr_manifest_write(&generation->earlier, journal_file(folder, number, REPLACED).text));
        TSR_TRY(keep_properties(generation, draft.text));
    }
    TSR_TRY(flush_folder(tsr_generation_path(folder, number).text));
    TSR_TRY(flush_folder(folder));
    if (rename(draft.text, tsr_manifest_path(folder).text) != 0) return tsr_fail_errno("replace its manifest");
    generation->is_published = true;
    (void)flush_folder(folder); /* The save has taken effect, even if this fails. */
    return TSR_OK;
}

tsr_status tsr_generation_end(tsr_generation *generation)
{
    bool was_cancelled = false;
    if (generation->has_journal) {
        const char *folder = generation->folder;
        const uint64_t number = generation->manifest->generation;
        const tsr_path made =
            generation->has_draft ? journal_file(folder, number, DRAFT) : journal_path(folder, number);
        struct stat about;
        was_cancelled = !generation->is_published && lstat(made.text, &about) != 0 && errno == ENOENT;
        close_journal(folder, number, generation->has_draft ? generation->manifest : NULL,
                      generation->is_published && generation->replaces ? &generation->earlier : NULL);
    }
    if (generation->is_locked) close(generation->lock);
    free(generation->earlier.entries);
    if (!was_cancelled) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE,
                    "another job saved to it at the same time, and its file system has no locks that both "
                    "see; give each job a folder of its own, or mount it with locks (flock on Lustre)");
}
