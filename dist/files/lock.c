#include "dist/files/lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "dist/files/raw.h"

#define PREFIX ".tessera-"
#define FIRST_WORDS "tessera save "
enum {
    PAUSE_MILLISECONDS = 20,
    PATIENCE_MINUTES = 5,        /* A save waits this long for another that shows no progress. */
    ABANDONED_SECONDS = 60 * 60, /* Another node's free lock counts as a killed job's after this long. */
    SWEPT_FOLDER_BYTES = 32 << 10
};

/* What a lock file says: FIRST_WORDS, the draft's token and the holder's host. */
typedef struct record {
    enum { RECORD_NONE, RECORD_VALID, RECORD_FOREIGN, RECORD_UNREADABLE } state;
    uint64_t token;
    bool is_from_this_host;
    char draft[PATH_MAX];
} record;

static tsr_label record_text(uint64_t token)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return tsr_label_of(FIRST_WORDS "%016" PRIx64 " %s\n", token, host);
}

/* A draft's name is shorter than its lock's. */
static void name_draft(const char *lock, uint64_t token, char *draft)
{
    snprintf(draft, PATH_MAX, "%.*s" PREFIX "%016" PRIx64, tsr_path_folder_length(lock), lock, token);
}

static record read_record(int descriptor, const char *lock)
{
    tsr_label line = {""};
    const ssize_t length = pread(descriptor, line.text, sizeof line.text - 1, 0);
    if (length <= 0) return (record){.state = length == 0 ? RECORD_NONE : RECORD_UNREADABLE};
    if (strncmp(line.text, FIRST_WORDS, strlen(FIRST_WORDS)) != 0) return (record){.state = RECORD_FOREIGN};
    record found = {.state = RECORD_VALID, .token = strtoull(line.text + strlen(FIRST_WORDS), NULL, 16)};
    found.is_from_this_host = strcmp(line.text, record_text(found.token).text) == 0;
    name_draft(lock, found.token, found.draft);
    return found;
}

/* A holder removes the file before it unlocks, so a lock counts only while the file still has its name. */
static tsr_status check_named(int descriptor, const char *name, bool *is_named)
{
    struct stat opened, named;
    const bool exists = fstat(descriptor, &opened) == 0 && stat(name, &named) == 0;
    *is_named = exists && tsr_stat_same_file(&opened, &named);
    return exists || errno == ENOENT || errno == ESTALE ? TSR_OK : tsr_fail_errno("lock it");
}

/* Some clusters' locks hold within a node only, so another node's lock must also have been idle for long. */
static bool is_abandoned(int descriptor, const record *found)
{
    if (found->state == RECORD_NONE || (found->state == RECORD_VALID && found->is_from_this_host)) return true;
    struct stat about;
    return found->state == RECORD_VALID && (stat(found->draft, &about) == 0 || fstat(descriptor, &about) == 0) &&
           time(NULL) - about.st_mtime > ABANDONED_SECONDS;
}

static void remove_if_abandoned(const char *lock)
{
    const int descriptor = open(lock, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return;
    bool is_named = false;
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && check_named(descriptor, lock, &is_named) == TSR_OK && is_named) {
        const record found = read_record(descriptor, lock);
        if (is_abandoned(descriptor, &found) && (!found.draft[0] || unlink(found.draft) == 0 || errno == ENOENT))
            unlink(lock);
    }
    close(descriptor);
}

/* Remove what killed jobs left for other targets in the lock's folder. A large folder is listed by only a matching
 * share of the saves, so that the cost of a series of saves stays in step with their number. */
static void sweep_folder(const tsr_save_lock *lock)
{
    const int folder_length = tsr_path_folder_length(lock->name);
    const tsr_path path = tsr_path_of("%.*s.", folder_length, lock->name);
    struct stat about;
    if (stat(path.text, &about) != 0 || lock->token % (uint64_t)(about.st_size / SWEPT_FOLDER_BYTES + 1) != 0) return;
    DIR *folder = opendir(path.text);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fnmatch(PREFIX "????????????????.lock", entry->d_name, 0) != 0) continue;
        const tsr_path other = tsr_path_of("%.*s%s", folder_length, lock->name, entry->d_name);
        if (strcmp(other.text, lock->name) != 0) remove_if_abandoned(other.text);
    }
    closedir(folder);
}

/* A value that changes as the holder of a lock works. */
static uint64_t progress_of(int descriptor, const char *lock)
{
    const record found = read_record(descriptor, lock);
    struct stat about = {0};
    stat(found.draft, &about);
    return found.token + (uint64_t)about.st_blocks + (uint64_t)about.st_mtim.tv_sec + (uint64_t)about.st_mtim.tv_nsec;
}

/* Afterwards the lock is held, or `*progress` is its holder's. A file system without locks lets every save through. */
static tsr_status try_to_take(const char *name, tsr_save_lock *lock, uint64_t *progress)
{
    const int descriptor = open(name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (descriptor < 0) return errno == ESTALE ? TSR_OK : tsr_fail_errno("write in its folder");
    bool is_named = false;
    tsr_status status = TSR_OK;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        *progress = progress_of(descriptor, name);
    else
        status = check_named(descriptor, name, &is_named);
    if (status == TSR_OK && !is_named) {
        close(descriptor);
        return TSR_OK;
    }
    lock->descriptor = descriptor;
    snprintf(lock->name, sizeof lock->name, "%s", name);
    return status;
}

static tsr_status wait_for(const char *name, tsr_save_lock *lock)
{
    uint64_t progress = 0;
    for (int idle = 0; idle < PATIENCE_MINUTES * 60 * 1000; idle += PAUSE_MILLISECONDS) {
        const uint64_t before = progress;
        TSR_TRY(try_to_take(name, lock, &progress));
        if (lock->name[0]) return TSR_OK;
        if (progress != before) idle = 0;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_MILLISECONDS * 1000000L}, NULL);
    }
    return tsr_fail(TSR_ERR_FILE,
                    "another job is saving to it, and has written nothing for %d minutes; end that job, or save to "
                    "another file",
                    PATIENCE_MINUTES);
}

tsr_status tsr_save_lock_take(const tsr_target *target, tsr_save_lock *lock)
{
    const int folder_length = tsr_path_folder_length(target->file);
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, target->file + folder_length, strlen(target->file + folder_length));
    const tsr_path path = tsr_path_of("%.*s" PREFIX "%016" PRIx64 ".lock", folder_length, target->file, hash.low);
    const char *name = path.text;
    if (!name[0]) return tsr_fail(TSR_ERR_FILE, "the name of its folder is too long");
    if (getentropy(&lock->token, sizeof lock->token) != 0) return tsr_fail_errno("name a temporary file");
    TSR_TRY(wait_for(name, lock));

    const record earlier = read_record(lock->descriptor, name);
    if (earlier.state == RECORD_UNREADABLE) return tsr_fail_errno("lock it");
    if (earlier.state == RECORD_FOREIGN) {
        close(lock->descriptor);
        lock->name[0] = '\0';
        return tsr_fail(TSR_ERR_FILE, "the file '%.1000s' has the name of its lock; rename that file", name);
    }
    if (earlier.state == RECORD_VALID) unlink(earlier.draft);
    sweep_folder(lock);
    fchmod(lock->descriptor, 0666); /* Whoever may replace the target must be able to take its lock. */
    const tsr_label line = record_text(lock->token);
    TSR_TRY(tsr_raw_write(lock->descriptor, 0, line.text, (int64_t)strlen(line.text)));
    if (ftruncate(lock->descriptor, (off_t)strlen(line.text)) != 0) return tsr_fail_errno("lock it");
    sync_file_range(lock->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE); /* An NFS client would hold the record back. */
    name_draft(name, lock->token, lock->draft);
    return TSR_OK;
}

static bool was_taken_over(const tsr_save_lock *lock)
{
    const record found = read_record(lock->descriptor, lock->name);
    return lock->draft[0] && found.state == RECORD_VALID && found.token != lock->token;
}

tsr_status tsr_save_lock_check(const tsr_save_lock *lock)
{
    if (!was_taken_over(lock)) return TSR_OK;
    return tsr_fail(TSR_ERR_FILE, "another job began to save to it, and this file system has no locks to make that job "
                                  "wait; give each job a file of its own, or mount it with locks (flock on Lustre)");
}

void tsr_save_lock_release(tsr_save_lock *lock)
{
    if (!lock->name[0]) return;
    if (lock->draft[0]) unlink(lock->draft);
    if (!was_taken_over(lock)) unlink(lock->name);
    close(lock->descriptor);
    lock->name[0] = '\0';
}
