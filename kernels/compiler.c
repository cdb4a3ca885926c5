#include "kernels/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/cache.h"

enum { MOST_WORDS = 24 };

/* The instruction sets are named, not taken from -march=native, so unlike nodes can share one cache. */
static int write_command(tsr_isa isa, const char *words[static MOST_WORDS])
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
    const char *words[MOST_WORDS];
    const int count = write_command(isa, words);
    for (int i = 0; i < count; i++) tsr_hash_bytes(&key, words[i], strlen(words[i]));
    struct utsname system;
    if (uname(&system) == 0) tsr_hash_bytes(&key, system.machine, strlen(system.machine));
    tsr_hash_bytes(&key, source->data, source->length);
    return key;
}

static bool load(const char *path, const char *name, tsr_library *out)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (symbol) {
        out->handle = handle;
        memcpy(&out->function, &symbol, sizeof symbol);
    } else if (handle) {
        dlclose(handle);
    }
    return symbol != NULL;
}

bool tsr_library_find(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out)
{
    char path[PATH_MAX];
    return tsr_cache_find(key_of(source, isa), path) && load(path, name, out);
}

static bool write_file(const char *path, const tsr_text *source)
{
    FILE *file = fopen(path, "we");
    if (!file) return false;
    const bool whole = fwrite(source->data, 1, source->length, file) == source->length;
    return fclose(file) == 0 && whole;
}

/* The exit status is not asked for, as a host that reaps its own children would take it. Loading is the test. */
static void run_silently(const char *const *words)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0) return;
    pid_t child = 0;
    if (posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO) == 0 &&
        posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ) == 0)
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    posix_spawn_file_actions_destroy(&actions);
}

static void run_compiler(tsr_isa isa, const char *source_path, const char *library_path)
{
    const char *words[MOST_WORDS];
    int count = write_command(isa, words);
    words[count++] = source_path;
    words[count++] = "-o";
    words[count++] = library_path;
    words[count++] = "-lm";
    words[count] = NULL;
    run_silently(words);
}

/* Either the temporary folder or the cache may be on a file system that forbids running code, so both are tried. */
static bool keep_and_load(tsr_hash key, const char *built, const char *name, tsr_library *out)
{
    size_t bytes = 0;
    void *data = tsr_cache_read_file(built, &bytes);
    if (!data) return false;
    tsr_cache_write(key, data, bytes);
    free(data);
    char kept[PATH_MAX];
    return load(built, name, out) || (tsr_cache_find(key, kept) && load(kept, name, out));
}

bool tsr_library_compile(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out)
{
    const char *temporary = secure_getenv("TMPDIR");
    char folder[PATH_MAX - 64];
    snprintf(folder, sizeof folder, "%s/tessera-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(folder)) return false;
    /* The loader knows a library by its path, so one path must never stand for two. */
    const tsr_hash key = key_of(source, isa);
    char source_path[PATH_MAX];
    char library_path[PATH_MAX];
    snprintf(source_path, sizeof source_path, "%s/kernel.c", folder);
    snprintf(library_path, sizeof library_path, "%s/%016" PRIx64 ".so", folder, key.low);
    if (write_file(source_path, source)) run_compiler(isa, source_path, library_path);
    const bool loaded = keep_and_load(key, library_path, name, out);
    unlink(source_path);
    unlink(library_path);
    rmdir(folder);
    return loaded;
}

void tsr_library_close(tsr_library *library)
{
    if (library->handle) dlclose(library->handle);
    *library = (tsr_library){0};
}
