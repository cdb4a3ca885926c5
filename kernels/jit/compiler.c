#include "kernels/jit/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/jit/cache.h"
#include "kernels/jit/temporary_folder.h"

enum { MOST_WORDS = 24, SHELL_WORDS = 4 };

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

bool tsr_library_find(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out)
{
    size_t bytes = 0;
    void *image = tsr_cache_read(key_of(source, isa), &bytes);
    const bool loaded = image && tsr_library_load(image, bytes, name, out);
    free(image);
    return loaded;
}

static bool write_file(const char *path, const tsr_text *source)
{
    FILE *file = fopen(path, "we");
    if (!file) return false;
    const bool whole = fwrite(source->data, 1, source->length, file) == source->length;
    return fclose(file) == 0 && whole;
}

static bool silence(posix_spawn_file_actions_t *actions)
{
    return posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
           posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO) == 0 &&
           posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDERR_FILENO) == 0;
}

/* A host may ignore SIGCHLD. A compiler that inherited that could not wait for its own parts. */
static bool restore_child_signal(posix_spawnattr_t *options)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return posix_spawnattr_setsigdefault(options, &signals) == 0 &&
           posix_spawnattr_setflags(options, POSIX_SPAWN_SETSIGDEF) == 0;
}

static void run_silently(const char *const *words)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t options;
    if (posix_spawn_file_actions_init(&actions) != 0) return;
    if (posix_spawnattr_init(&options) == 0) {
        pid_t child = 0;
        if (silence(&actions) && restore_child_signal(&options) &&
            posix_spawnp(&child, words[0], &actions, &options, (char *const *)words, environ) == 0)
            while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
        posix_spawnattr_destroy(&options);
    }
    posix_spawn_file_actions_destroy(&actions);
}

/* A host that reaps its own children would take the compiler's exit status, so a shell notes success in a file. It
 * also sends the compiler's own temporaries to `folder`. */
static bool run_compiler(tsr_isa isa, const char *folder, const char *source_path, const char *library_path)
{
    static const char script[] = "export TMPDIR=\"$0\"; \"$@\" && : >\"$0/succeeded\"";
    const char *words[SHELL_WORDS + MOST_WORDS] = {"/bin/sh", "-c", script, folder};
    int count = SHELL_WORDS + write_command(isa, words + SHELL_WORDS);
    words[count++] = source_path;
    words[count++] = "-o";
    words[count++] = library_path;
    words[count++] = "-lm";
    words[count] = NULL;
    run_silently(words);
    char note[PATH_MAX];
    snprintf(note, sizeof note, "%s/succeeded", folder);
    return access(note, F_OK) == 0;
}

/* What the compiler wrote, which the caller frees; or NULL. */
static void *compile_in(const char *parent, const tsr_text *source, tsr_isa isa, size_t *bytes)
{
    tsr_temporary_folder temporary;
    if (!tsr_temporary_folder_make(parent, &temporary)) return NULL;
    char source_path[PATH_MAX];
    char library_path[PATH_MAX];
    snprintf(source_path, sizeof source_path, "%s/kernel.c", temporary.path);
    snprintf(library_path, sizeof library_path, "%s/kernel.so", temporary.path);
    const bool compiled =
        write_file(source_path, source) && run_compiler(isa, temporary.path, source_path, library_path);
    void *image = compiled ? tsr_cache_read_file(library_path, bytes) : NULL;
    tsr_temporary_folder_remove(&temporary);
    return image;
}

/* A folder that is full, or whose name the compiler trips over, looks like any other failure. So each is tried. */
bool tsr_library_compile(const tsr_text *source, tsr_isa isa, const char *name, tsr_library *out)
{
    const char *chosen = secure_getenv("TMPDIR");
    const bool is_chosen = chosen && *chosen == '/' && strcmp(chosen, "/tmp") != 0;
    const char *const parents[] = {chosen, "/tmp", "/dev/shm"};
    bool loaded = false;
    for (size_t i = is_chosen ? 0 : 1; i < sizeof parents / sizeof *parents && !loaded; i++) {
        size_t bytes = 0;
        void *image = compile_in(parents[i], source, isa, &bytes);
        loaded = image && tsr_library_load(image, bytes, name, out);
        if (loaded) tsr_cache_write(key_of(source, isa), image, bytes);
        free(image);
    }
    return loaded;
}
