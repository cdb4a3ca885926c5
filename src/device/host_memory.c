#include "src/device/host_memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where each version of control groups keeps a group's limit, and its use that the kernel cannot reclaim. */
static const struct hierarchy {
    const char *marker, *mount, *limit_file, *used_key;
} hierarchies[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "anon "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "},
};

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

/* Any ancestor may hold the limit: Slurm sets it on the job, and a container sees its own group as the top one. */
static uint64_t room_in_group(const char *root, const struct hierarchy *hierarchy, const char *group)
{
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, hierarchy->mount, group) >= (int)sizeof folder)
        return UINT64_MAX;
    char *below_mount = folder + strlen(root) + strlen(hierarchy->mount);
    for (uint64_t room = UINT64_MAX;;) {
        const uint64_t limit = read_number(folder, hierarchy->limit_file, "", UINT64_MAX);
        if (limit != UINT64_MAX)
            room = least(room, limit - least(limit, read_number(folder, "memory.stat", hierarchy->used_key, 0)));
        char *slash = strrchr(below_mount, '/');
        if (!slash) return room;
        *slash = '\0';
    }
}

uint64_t tsr_host_memory_under(const char *root)
{
    uint64_t room = read_number(root, "proc/meminfo", "MemAvailable:", UINT64_MAX);
    if (room != UINT64_MAX) room *= 1024;
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups) return room;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++) {
            const char *marker = strstr(line, hierarchies[i].marker);
            if (marker)
                room = least(room, room_in_group(root, &hierarchies[i], marker + strlen(hierarchies[i].marker)));
        }
    }
    fclose(groups);
    return room;
}

uint64_t tsr_host_memory(void)
{
    return tsr_host_memory_under("");
}
