#include "dist/files/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dist/files/raw.h"
#include "src/error.h"

/* The name that a file which does not exist is to get: `file`, or where its links lead. They do not go in a circle. */
static tsr_status find_new_target(const char *file, char *target)
{
    char link[PATH_MAX];
    snprintf(target, PATH_MAX, "%s", file);
    for (ssize_t length; (length = readlink(target, link, sizeof link - 1)) > 0;) {
        link[length] = '\0';
        const char *slash = link[0] == '/' ? NULL : strrchr(target, '/');
        const size_t kept = slash ? (size_t)(slash + 1 - target) : 0;
        if (kept + (size_t)length >= PATH_MAX) return tsr_fail(TSR_ERR_FILE, "the name that it links to is too long");
        memcpy(target + kept, link, (size_t)length + 1);
    }
    return TSR_OK;
}

static tsr_status find_target(const char *file, tsr_draft *draft, struct stat *about)
{
    draft->replaces = realpath(file, draft->target) != NULL;
    if (!draft->replaces) return errno == ENOENT ? find_new_target(file, draft->target) : tsr_fail_errno("write it");
    if (stat(draft->target, about) != 0 || access(draft->target, W_OK) != 0) return tsr_fail_errno("replace it");
    if (!S_ISREG(about->st_mode))
        return tsr_fail(TSR_ERR_FILE, "it is a directory, pipe or device, not a regular file");
    return TSR_OK;
}

tsr_status tsr_draft_create(const char *file, tsr_draft *draft)
{
    struct stat about = {0};
    TSR_TRY(find_target(file, draft, &about));
    uint64_t token;
    if (getentropy(&token, sizeof token) != 0) return tsr_fail_errno("name a temporary file");
    const char *slash = strrchr(draft->target, '/');
    const int folder_length = slash ? (int)(slash + 1 - draft->target) : 0;
    char name[PATH_MAX];
    if (snprintf(name, sizeof name, "%.*s.tessera-%016" PRIx64, folder_length, draft->target, token) >= PATH_MAX)
        return tsr_fail(TSR_ERR_FILE, "the name of its folder is too long");

    const int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, draft->replaces ? 0600 : 0666);
    if (descriptor < 0) return tsr_fail_errno("write in its folder");
    memcpy(draft->name, name, sizeof name);
    if (draft->replaces) fchmod(descriptor, about.st_mode & 0777); /* some file systems have no modes to keep */
    return tsr_raw_close(descriptor, TSR_OK);
}

tsr_status tsr_draft_publish(tsr_draft *draft)
{
    if (rename(draft->name, draft->target) != 0) return tsr_fail_errno("give the new file its name");
    draft->name[0] = '\0';
    return TSR_OK;
}

void tsr_draft_discard(tsr_draft *draft)
{
    if (draft->name[0]) unlink(draft->name);
    draft->name[0] = '\0';
}
