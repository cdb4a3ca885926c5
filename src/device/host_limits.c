#include "src/device/host_limits.h"

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "src/base/shape.h"

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The number after `key` on the first line that starts with it. */
static uint64_t read_number(const char *folder, const char *name, const char *key, uint64_t otherwise)
{
    FILE *file = open_in(folder, name);
    if (!file) return otherwise;
    uint64_t result = otherwise;
    const size_t length = strlen(key);
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, key, length) != 0) continue;
        char *end = NULL;
        const uint64_t number = strtoull(line + length, &end, 10);
        if (end != line + length) result = number;
        break;
    }
    fclose(file);
    return result;
}

static uint64_t room_in_group(const char *folder, const char *limit_file, const char *unreclaimable_key)
{
    const uint64_t limit = read_number(folder, limit_file, "", UINT64_MAX);
    if (limit == UINT64_MAX) return limit;
    return limit - least(limit, read_number(folder, "memory.stat", unreclaimable_key, 0));
}

/* What the group in `folder` allows, by version 1 or 2 of control groups. */
typedef uint64_t group_limit(const char *folder, bool is_version_1);

static uint64_t memory_of_group(const char *folder, bool is_version_1)
{
    return is_version_1 ? room_in_group(folder, "memory.limit_in_bytes", "total_rss ")
                        : room_in_group(folder, "memory.max", "anon ");
}

/* Without a quota, version 1 has -1 and version 2 has "max". */
static uint64_t cpus_of_group(const char *folder, bool is_version_1)
{
    const uint64_t quota = read_number(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", "", UINT64_MAX);
    if (quota == UINT64_MAX) return quota;
    char before_period[24];
    snprintf(before_period, sizeof before_period, "%" PRIu64 " ", quota);
    const uint64_t period = is_version_1 ? read_number(folder, "cpu.cfs_period_us", "", 0)
                                         : read_number(folder, "cpu.max", before_period, 0);
    return period > 0 ? quota / period : UINT64_MAX;
}

/* Any ancestor may hold the limit: Slurm sets it on the job, and a container sees its own group as the top one.
 * Version 2 has one hierarchy, for which `controller` is empty. */
static uint64_t least_of_ancestors(const char *root, const char *controller, const char *group, group_limit *limit_of)
{
    char folder[PATH_MAX];
    const int length = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controller, group);
    if (length >= (int)sizeof folder) return UINT64_MAX;
    char *below_mount = folder + length - strlen(group);
    for (uint64_t limit = UINT64_MAX;;) {
        limit = least(limit, limit_of(folder, controller[0] != '\0'));
        char *slash = strrchr(below_mount, '/');
        if (!slash) return limit;
        *slash = '\0';
    }
}

/* Each line of /proc/self/cgroup is NUMBER:CONTROLLER,CONTROLLER...:GROUP. */
static uint64_t least_of_groups(const char *root, const char *controller, group_limit *limit_of)
{
    uint64_t limit = UINT64_MAX;
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups) return limit;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        char *rest = line;
        strsep(&rest, ":");
        char *names = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        for (const char *name; group && (name = strsep(&names, ","));)
            if (!name[0] || strcmp(name, controller) == 0)
                limit = least(limit, least_of_ancestors(root, name, group, limit_of));
    }
    fclose(groups);
    return limit;
}

uint64_t tsr_host_memory_under(const char *root)
{
    const uint64_t kibibytes = read_number(root, "proc/meminfo", "MemAvailable:", UINT64_MAX);
    const uint64_t available = kibibytes == UINT64_MAX ? kibibytes : kibibytes * 1024;
    return least(available, least_of_groups(root, "memory", memory_of_group));
}

uint64_t tsr_host_memory(void)
{
    return tsr_host_memory_under("");
}

uint64_t tsr_host_cpu_quota_under(const char *root)
{
    return least_of_groups(root, "cpu", cpus_of_group);
}

uint64_t tsr_host_cpu_quota(void)
{
    return tsr_host_cpu_quota_under("");
}

tsr_status tsr_host_check_room(size_t bytes, const char *library)
{
    enum { MARGIN = 4 << 20 };
    bytes += MARGIN;
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (trial == MAP_FAILED)
        return tsr_fail(
            TSR_ERR_MEMORY,
            "out of memory: %s may need %s of its own, which the system refuses; use smaller tensors or more "
            "ranks, or raise `ulimit -v`",
            library, tsr_bytes_text((double)bytes).text);
    munmap(trial, bytes);
    return TSR_OK;
}
