#include "dist/files/path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <tessera/file.h>
#include <unistd.h>

#include "dist/files/raw.h"

enum { MOST_LINKS = 40 }; /* Linux's own limit */

tsr_path tsr_path_of(const char *format, ...)
{
    tsr_path path;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path.text, sizeof path.text, format, arguments) >= PATH_MAX) path.text[0] = '\0';
    va_end(arguments);
    return path;
}

bool tsr_path_has_suffix(const char *path, const char *suffix)
{
    const size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(path + length - suffix_length, suffix) == 0;
}

int tsr_path_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Whether a colon parts a file from a name in it. It does not if it ends the name of a folder, as in "12:/u.npy". */
static bool starts_name(const char *path, const char *colon)
{
    const tsr_path before = tsr_path_of("%.*s", (int)(colon - path), path);
    if (colon[1] == '/') return access(tsr_path_of("%s:/", before.text).text, F_OK) != 0;
    return tsr_path_has_suffix(before.text, ".h5") || tsr_path_has_suffix(before.text, ".hdf5") ||
           tsr_path_has_suffix(before.text, ".nc") || tsr_path_has_suffix(before.text, ".mat");
}

tsr_status tsr_array_path_parse(const char *path, tsr_array_path *out)
{
    static const char raw[] = ":raw";
    if (!path) return tsr_fail(TSR_ERR_ARGUMENT, "the path is NULL");
    if (strlen(path) >= PATH_MAX) return tsr_fail(TSR_ERR_FILE, "the path is longer than %d bytes", PATH_MAX - 1);
    const char *colon = strchr(path, ':');
    while (colon && !starts_name(path, colon)) colon = strchr(colon + 1, ':');
    *out = (tsr_array_path){0};
    memcpy(out->file, path, colon ? (size_t)(colon - path) : strlen(path));
    if (!colon) return TSR_OK;

    out->is_raw = tsr_path_has_suffix(colon + 1, raw);
    memcpy(out->name, colon + 1, strlen(colon + 1) - (out->is_raw ? strlen(raw) : 0));
    if (out->name[strspn(out->name, "/")] == '\0')
        return tsr_fail(TSR_ERR_FILE, "no dataset is named; write FILE:/name");
    return TSR_OK;
}

/* The last link may lead to a file that does not exist yet. */
static tsr_status follow_links(char *file)
{
    char link[PATH_MAX];
    for (int followed = 0; followed < MOST_LINKS; followed++) {
        const ssize_t length = readlink(file, link, sizeof link - 1);
        if (length < 0) return errno == EINVAL || errno == ENOENT ? TSR_OK : tsr_fail_errno("write it");
        link[length] = '\0';
        const int kept = link[0] == '/' ? 0 : tsr_path_folder_length(file);
        if (kept + length >= PATH_MAX) return tsr_fail(TSR_ERR_FILE, "the name that it links to is too long");
        memcpy(file + kept, link, (size_t)length + 1);
    }
    return tsr_fail(TSR_ERR_FILE, "its symbolic links go in a circle");
}

tsr_status tsr_target_find(const char *file, tsr_target *out)
{
    *out = (tsr_target){0};
    snprintf(out->file, sizeof out->file, "%s", file);
    TSR_TRY(follow_links(out->file));
    const int folder_length = tsr_path_folder_length(out->file);
    struct stat about;
    if (stat(tsr_path_of("%.*s.", folder_length, out->file).text, &about) != 0)
        return tsr_fail_errno("write in its folder");
    tsr_hash_word(&out->key, about.st_dev);
    tsr_hash_word(&out->key, about.st_ino);
    tsr_hash_bytes(&out->key, out->file + folder_length, strlen(out->file + folder_length));
    return TSR_OK;
}

bool tsr_stat_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool tsr_stat_same_version(const struct stat *a, const struct stat *b)
{
    return tsr_stat_same_file(a, b) && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

int tsr_file_is_same(const char *path, const char *file)
{
    tsr_array_path parsed;
    if (!file || tsr_array_path_parse(path, &parsed) != TSR_OK) return 0;
    struct stat first, second;
    if (stat(parsed.file, &first) == 0 && stat(file, &second) == 0) return tsr_stat_same_file(&first, &second);
    tsr_target one, other;
    return tsr_target_find(parsed.file, &one) == TSR_OK && tsr_target_find(file, &other) == TSR_OK &&
           tsr_hash_equal(one.key, other.key);
}
