#include "dist/files/generations.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dist/files/raw.h"
#include "src/error.h"

/* What cannot be removed now is left for the next save. A symbolic link is never followed. */
static void remove_generation(const char *folder, uint64_t number)
{
    const tsr_path path = tsr_generation_path(folder, number);
    struct stat about;
    DIR *files = lstat(path.text, &about) == 0 && S_ISDIR(about.st_mode) ? opendir(path.text) : NULL;
    if (!files) return;
    for (const struct dirent *file; (file = readdir(files));) unlinkat(dirfd(files), file->d_name, 0);
    closedir(files);
    rmdir(path.text);
}

static void remove_all_but(const char *folder, uint64_t kept)
{
    DIR *files = opendir(folder);
    if (!files) return;
    uint64_t number;
    for (const struct dirent *file; (file = readdir(files));)
        if (tsr_generation_parse(file->d_name, &number) && number != kept) remove_generation(folder, number);
    closedir(files);
}

/* Without a manifest that says which generation counts, all stay until a new one does. */
static void remove_abandoned(const char *folder)
{
    tsr_manifest manifest = {0};
    if (tsr_manifest_read(folder, &manifest) == TSR_OK) remove_all_but(folder, manifest.generation);
    free(manifest.entries);
}

/* Two saves at once would remove each other's files. Some file systems have no locks, and are used without. */
static tsr_status lock_folder(tsr_generation *generation)
{
    generation->lock = open(tsr_path_join(generation->folder, ".lock").text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (generation->lock < 0) return tsr_fail_errno("write in its folder");
    generation->is_locked = true;
    if (flock(generation->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return tsr_fail(TSR_ERR_FILE, "another job is saving to it now; give each job a folder of its own");
    return TSR_OK;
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

tsr_status tsr_generation_begin(const char *folder, tsr_generation *generation)
{
    generation->folder = folder;
    if (mkdir(folder, 0777) == 0)
        (void)flush_folder(tsr_path_join(folder, "..").text); /* the parent need not be readable */
    else if (errno != EEXIST)
        return tsr_fail_errno("make its folder");
    TSR_TRY(lock_folder(generation));
    remove_abandoned(folder);
    if (getentropy(&generation->number, sizeof generation->number) != 0) return tsr_fail_errno("name a subfolder");
    if (mkdir(tsr_generation_path(folder, generation->number).text, 0777) != 0)
        return tsr_fail_errno("write in its folder");
    generation->is_draft = true;
    return TSR_OK;
}

tsr_status tsr_generation_publish(tsr_generation *generation, const tsr_manifest *manifest)
{
    const char *folder = generation->folder;
    const tsr_path own = tsr_generation_path(folder, generation->number);
    const tsr_path draft = tsr_path_join(own.text, TSR_MANIFEST_NAME);
    TSR_TRY(tsr_manifest_write(manifest, draft.text));
    TSR_TRY(flush_folder(own.text));
    TSR_TRY(flush_folder(folder));
    if (rename(draft.text, tsr_path_join(folder, TSR_MANIFEST_NAME).text) != 0)
        return tsr_fail_errno("replace its manifest");
    generation->is_draft = false;
    /* Until the new name is on the disk, a power cut could bring the earlier manifest back. */
    if (flush_folder(folder) == TSR_OK) remove_all_but(folder, generation->number);
    return TSR_OK;
}

void tsr_generation_end(tsr_generation *generation)
{
    if (generation->is_draft) remove_generation(generation->folder, generation->number);
    if (generation->is_locked) close(generation->lock);
}
