#include "dist/files/properties.h"

#include <errno.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "dist/files/raw.h"

/* Whether a call failed only because this user, or this file system, cannot do it. */
static bool is_beyond_rights(void)
{
    return errno == EPERM || errno == EACCES || errno == ENOTSUP || errno == ENODATA || errno == EINVAL;
}

/* Access control lists are among these. One that the new file took from its folder is removed first. */
static tsr_status copy_extended_attributes(const char *earlier, const char *file)
{
    removexattr(file, "system.posix_acl_access");
    TSR_FREED char *names = tsr_allocate(XATTR_LIST_MAX + XATTR_SIZE_MAX, "its extended attributes");
    if (!names) return TSR_ERR_MEMORY;
    char *value = names + XATTR_LIST_MAX;
    const ssize_t length = listxattr(earlier, names, XATTR_LIST_MAX);
    bool is_kept = length >= 0 || is_beyond_rights();
    for (const char *name = names; is_kept && name - names < length; name += strlen(name) + 1) {
        const ssize_t bytes = getxattr(earlier, name, value, XATTR_SIZE_MAX);
        is_kept = (bytes >= 0 && setxattr(file, name, value, (size_t)bytes, 0) == 0) || is_beyond_rights();
    }
    return is_kept ? TSR_OK : tsr_fail_errno("keep its extended attributes");
}

tsr_status tsr_properties_copy(const char *earlier, const char *file)
{
    struct stat about;
    if (stat(earlier, &about) != 0)
        return errno == ENOENT || errno == ENOTDIR ? TSR_OK : tsr_fail_errno("keep its permissions");
    mode_t mode = about.st_mode & ALLPERMS;
    if (S_ISDIR(about.st_mode)) mode |= S_IRWXU; /* The folder has yet to be filled. */
    if (chown(file, about.st_uid, about.st_gid) != 0) {
        mode &= ~(mode_t)S_ISUID;
        /* If the group cannot be kept either, the user's own group gets no more than everyone had. */
        if (chown(file, (uid_t)-1, about.st_gid) != 0) mode &= ~(mode_t)(S_ISGID | S_IRWXG) | (mode & S_IRWXO) << 3;
    }
    TSR_TRY(copy_extended_attributes(earlier, file));
    return chmod(file, mode) == 0 || is_beyond_rights() ? TSR_OK : tsr_fail_errno("keep its permissions");
}
