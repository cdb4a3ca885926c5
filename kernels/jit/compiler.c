#include "kernels/jit/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/jit/cache.h"
#include "kernels/jit/checked_name.h"
#include "kernels/jit/whole_file.h"

enum { MOST_COMMAND_WORDS = TSR_REQUEST_MOST_WORDS - TSR_REQUEST_COMMAND - 1 };

/* The instruction sets are named, not taken from -march=native, so unlike nodes can share one cache. */
static int write_command(tsr_isa isa, const char *words[static MOST_COMMAND_WORDS])
{
    static const char *const common[] = {"-std=c11",
                                         "-O3",
                                         "-fPIC",
                                         "-shared",
                                         "-ffp-contract=off",
                                         "-fno-math-errno",
                                         "-fno-trapping-math",
                                         "-fno-strict-aliasing"};
    static const char *const avx512[] = {"-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl",
                                         "-mprefer-vector-width=512"};
    const char *compiler = secure_getenv("TESSERA_CC");
    int count = 0;
    words[count++] = compiler && *compiler ? compiler : "cc";
    for (size_t i = 0; i < sizeof common / sizeof *common; i++) words[count++] = common[i];
    if (isa == TSR_ISA_AVX2) words[count++] = "-mavx2";
    for (size_t i = 0; isa == TSR_ISA_AVX512 && i < sizeof avx512 / sizeof *avx512; i++) words[count++] = avx512[i];
    return count;
}

static tsr_hash key_of(const tsr_text *source, tsr_isa isa)
{
    tsr_hash key = {0};
    const char *words[MOST_COMMAND_WORDS];
    const int count = write_command(isa, words);
    for (int i = 0; i < count; i++) tsr_hash_bytes(&key, words[i], strlen(words[i]));
    struct utsname system;
    if (uname(&system) == 0) tsr_hash_bytes(&key, system.machine, strlen(system.machine));
    tsr_hash_bytes(&key, source->data, source->length);
    return key;
}

bool tsr_library_find(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out)
{
    size_t bytes = 0;
    void *image = tsr_cache_read(key_of(source, isa), &bytes);
    const bool loaded = image && tsr_library_load(image, bytes, name, out);
    free(image);
    return loaded;
}

static bool name_worker(char path[static PATH_MAX])
{
    static const char in_this_library = 0;
    Dl_info library = {0};
    dladdr(&in_this_library, &library);
    const char *slash = library.dli_fname ? strrchr(library.dli_fname, '/') : NULL;
    if (!slash) return false;
    const int folder_length = (int)(slash - library.dli_fname);
    return snprintf(path, PATH_MAX, "%.*s/" TSR_WORKER_PATH, folder_length, library.dli_fname) < PATH_MAX;
}

static void reap(pid_t which)
{
    while (waitpid(which, NULL, 0) < 0 && errno == EINTR) continue;
}

/* The process that is started here forks the worker and exits at once, so the host is left with no child. */
static bool spawn_worker(const char *const *words, int file, int answer, pid_t *group)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0) return false;
    const bool started = posix_spawn_file_actions_adddup2(&actions, file, STDIN_FILENO) == 0 &&
                         posix_spawn_file_actions_adddup2(&actions, answer, STDOUT_FILENO) == 0 &&
                         posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
                         posix_spawn(group, words[0], &actions, NULL, (char *const *)words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    if (started) reap(*group);
    return started;
}

bool tsr_compilation_start(const tsr_text *source, tsr_isa isa, const char *name, bool is_awaited, tsr_compilation *out)
{
    char worker[PATH_MAX];
    if (!name_worker(worker)) return false;
    const tsr_checked_name key = tsr_checked_name_of(key_of(source, isa));
    const char *words[TSR_REQUEST_MOST_WORDS] = {worker, is_awaited ? TSR_WORKER_AWAITED : TSR_WORKER_BACKGROUND,
                                                 key.text, name};
    write_command(isa, words + TSR_REQUEST_COMMAND);

    const int file = tsr_memory_file(source->data, source->length);
    if (file < 0) return false;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        close(file);
        return false;
    }
    *out = (tsr_compilation){.name = name, .is_awaited = is_awaited, .file = file, .answer = ends[0]};
    const bool started = spawn_worker(words, file, ends[1], &out->group);
    close(ends[1]);
    if (!started) tsr_compilation_leave(out);
    return started;
}

/* A worker becomes the child of such a process after all, as it does of the first one in a container. */
static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

static bool load_result(const tsr_compilation *compilation, tsr_library *out)
{
    size_t bytes = 0;
    void *image = tsr_read_whole(compilation->file, &bytes);
    const bool loaded = image && tsr_library_load(image, bytes, compilation->name, out);
    free(image);
    return loaded;
}

tsr_compile_outcome tsr_compilation_collect(const tsr_compilation *compilation, tsr_library *out)
{
    struct pollfd answer = {.fd = compilation->answer, .events = POLLIN};
    while (poll(&answer, 1, compilation->is_awaited ? -1 : 0) < 1)
        if (!compilation->is_awaited) return TSR_COMPILE_RUNNING;
    unsigned char outcome = TSR_COMPILE_FAILED;
    if (read(compilation->answer, &outcome, 1) != 1) outcome = TSR_COMPILE_FAILED;
    if (outcome == TSR_COMPILE_DONE && !load_result(compilation, out)) outcome = TSR_COMPILE_FAILED;
    if (adopts_orphans()) reap(-compilation->group);
    tsr_compilation_leave(compilation);
    return (tsr_compile_outcome)outcome;
}

void tsr_compilation_leave(const tsr_compilation *compilation)
{
    close(compilation->file);
    close(compilation->answer);
}
