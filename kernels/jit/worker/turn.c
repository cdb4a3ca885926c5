/* A turn is made of locks on bytes of an empty file, which the system releases however their process ends. */
#include "kernels/jit/worker/turn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_COMPILERS = 8, MOST_IN_BACKGROUND = 64, TRIES_A_SECOND = 100 };

/* The cache itself may be shared among nodes, read-only, or on a file system without locks. */
static int open_locks(void)
{
    static const char *const folders[] = {"/dev/shm", "/tmp"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/tessera-locks-%u", folders[i], (unsigned)geteuid());
        const int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (file < 0) continue;
        struct stat status;
        if (fstat(file, &status) == 0 && status.st_uid == geteuid()) return file;
        close(file);
    }
    return -1;
}

/* Lock one of the `count` bytes that `name` stands for. Where locks do not work, every worker may go ahead. */
static bool lock_one(int locks, tsr_hash name, int count)
{
    for (int i = 0; i < count; i++) {
        struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)(name.high >> 2) + i, .l_len = 1};
        if (fcntl(locks, F_SETLK, &byte) == 0 || (errno != EAGAIN && errno != EACCES)) return true;
    }
    return false;
}

static bool wait_for_one(int locks, tsr_hash name, int count, double seconds)
{
    const struct timespec pause = {.tv_nsec = 1000000000 / TRIES_A_SECOND};
    for (int64_t tries = 0; !lock_one(locks, name, count); tries++) {
        if ((double)tries >= seconds * TRIES_A_SECOND) return false;
        nanosleep(&pause, NULL);
    }
    return true;
}

static tsr_hash name_lock(const char *cache, const void *what, size_t bytes)
{
    tsr_hash name = {0};
    tsr_hash_bytes(&name, cache, strlen(cache));
    tsr_hash_bytes(&name, what, bytes);
    return name;
}

static int most_compilers(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) return MOST_COMPILERS;
    return CPU_COUNT(&cores) < MOST_COMPILERS ? CPU_COUNT(&cores) : MOST_COMPILERS;
}

bool tsr_turn_take(const char *cache, tsr_hash key, bool is_awaited, double seconds)
{
    const int locks = open_locks();
    if (!wait_for_one(locks, name_lock(cache, &key, sizeof key), 1, is_awaited ? seconds : 0)) return false;
    if (!is_awaited && !lock_one(locks, name_lock(cache, "workers", sizeof "workers"), MOST_IN_BACKGROUND))
        return false;
    return wait_for_one(locks, name_lock(cache, "compilers", sizeof "compilers"), most_compilers(), seconds);
}
