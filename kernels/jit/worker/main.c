/* The program that compiles one kernel and puts it in the cache, as kernels/jit/request.h describes. It is a process of
 * its own so that it can finish after the job has gone. */
#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernels/jit/cache.h"
#include "kernels/jit/checked_name.h"
#include "kernels/jit/library.h"
#include "kernels/jit/request.h"
#include "kernels/jit/whole_file.h"
#include "kernels/jit/worker/command.h"
#include "kernels/jit/worker/temporary_folder.h"
#include "kernels/jit/worker/turn.h"

enum { USUAL_SECONDS = 30, MOST_SECONDS = 24 * 60 * 60, BACKGROUND_NICENESS = 5 };

typedef struct request {
    bool is_awaited;
    tsr_hash key;
    const char *function;
    char *const *command;
    double seconds; /* This bounds the wait for a turn, and then each run of the compiler. */
} request;

typedef struct contents {
    void *data;
    size_t bytes;
} contents;

/* A launcher or a pipeline waits until every copy of its descriptors is closed. */
static void close_inherited_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const int file = (int)strtol(entry->d_name, NULL, 10);
        if (file > STDERR_FILENO && file != dirfd(folder)) close(file);
    }
    closedir(folder);
}

/* A host may have ignored or blocked any signal, and have bound its rank to a core that the rank keeps busy. */
static void drop_inherited_settings(void)
{
    for (int number = 1; number < NSIG; number++) signal(number, number == SIGXFSZ ? SIG_IGN : SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    cpu_set_t all_cores;
    memset(&all_cores, 0xff, sizeof all_cores);
    sched_setaffinity(0, sizeof all_cores, &all_cores);
}

/* Go on as an orphan in a session of its own, which the signals that end the job do not reach. */
static void detach(void)
{
    setsid();
    if (fork() != 0) _exit(EXIT_SUCCESS);
    close_inherited_files();
    drop_inherited_settings();
}

static double allowed_seconds(void)
{
    const char *setting = getenv("TESSERA_CC_SECONDS");
    const double seconds = setting ? strtod(setting, NULL) : 0;
    if (seconds > MOST_SECONDS) return MOST_SECONDS;
    return seconds > 0 ? seconds : USUAL_SECONDS;
}

static bool write_source(const char *path)
{
    contents source = {0};
    source.data = tsr_read_whole(STDIN_FILENO, &source.bytes);
    FILE *file = source.data ? fopen(path, "we") : NULL;
    const bool whole = file && fwrite(source.data, 1, source.bytes, file) == source.bytes;
    free(source.data);
    return file && fclose(file) == 0 && whole;
}

static tsr_command_end run_compiler(const request *asked, const char *source_path, const char *library_path)
{
    const char *const files[] = {source_path, "-o", library_path, "-lm", NULL};
    const char *words[TSR_REQUEST_MOST_WORDS + sizeof files / sizeof *files];
    int count = 0;
    for (; asked->command[count]; count++) words[count] = asked->command[count];
    memcpy(words + count, files, sizeof files);
    return tsr_command_run(words, asked->seconds);
}

/* Keep `*library` only if it loads and has the function. */
static void check_library(const request *asked, contents *library)
{
    tsr_library loaded = {0};
    if (!library->data || tsr_library_load(library->data, library->bytes, asked->function, &loaded)) return;
    free(library->data);
    library->data = NULL;
}

/* Compile in a new folder in `parent`, which also takes the compiler's own temporaries. */
static tsr_command_end compile_in(const char *parent, const request *asked, contents *library)
{
    tsr_temporary_folder temporary;
    if (!tsr_temporary_folder_make(parent, &temporary)) return TSR_COMMAND_FAILED;
    char source_path[PATH_MAX];
    char library_path[PATH_MAX];
    snprintf(source_path, sizeof source_path, "%s/kernel.c", temporary.path);
    snprintf(library_path, sizeof library_path, "%s/kernel.so", temporary.path);
    const bool is_ready = write_source(source_path) && setenv("TMPDIR", temporary.path, 1) == 0;
    const tsr_command_end end = is_ready ? run_compiler(asked, source_path, library_path) : TSR_COMMAND_FAILED;
    if (end == TSR_COMMAND_SUCCEEDED) library->data = tsr_read_file(library_path, &library->bytes);
    tsr_temporary_folder_remove(&temporary);
    check_library(asked, library);
    return end;
}

/* A folder that is full, or whose name the compiler trips over, looks like any other failure. So each is tried. */
static contents compile(const request *asked)
{
    const char *chosen = secure_getenv("TMPDIR");
    const bool is_chosen = chosen && *chosen == '/' && strcmp(chosen, "/tmp") != 0;
    const char *const parents[] = {chosen, "/tmp", "/dev/shm"};
    contents library = {0};
    for (size_t i = is_chosen ? 0 : 1; i < sizeof parents / sizeof *parents && !library.data; i++)
        if (compile_in(parents[i], asked, &library) == TSR_COMMAND_KILLED) break;
    return library;
}

static bool hand_over(contents library)
{
    const off_t length = (off_t)library.bytes;
    return pwrite(STDIN_FILENO, library.data, library.bytes, 0) == length && ftruncate(STDIN_FILENO, length) == 0;
}

static tsr_compile_outcome serve(const request *asked)
{
    char cache[PATH_MAX] = "";
    tsr_cache_folder(true, cache);
    if (!tsr_turn_take(cache, asked->key, asked->is_awaited, asked->seconds) && !asked->is_awaited)
        return TSR_COMPILE_BUSY;
    contents library = {0};
    library.data = tsr_cache_read(asked->key, &library.bytes);
    check_library(asked, &library);
    if (!library.data) {
        library = compile(asked);
        /* A cache that was deleted meanwhile, perhaps with the job's whole folder, is not made again. */
        if (library.data && tsr_cache_folder(false, cache)) tsr_cache_write(asked->key, library.data, library.bytes);
    }
    const bool is_done = library.data && hand_over(library);
    free(library.data);
    return is_done ? TSR_COMPILE_DONE : TSR_COMPILE_FAILED;
}

int main(int count, char **words)
{
    const bool has_words = count > TSR_REQUEST_COMMAND && count <= TSR_REQUEST_MOST_WORDS;
    if (!has_words || !tsr_checked_name_skip(words[TSR_REQUEST_KEY])) {
        fputs("tessera-compile is a part of the Tessera library, which starts it when it needs it\n", stderr);
        return EXIT_FAILURE;
    }
    detach();
    const request asked = {.is_awaited = strcmp(words[TSR_REQUEST_MODE], TSR_WORKER_AWAITED) == 0,
                           .key = tsr_checked_name_hash(words[TSR_REQUEST_KEY]),
                           .function = words[TSR_REQUEST_FUNCTION],
                           .command = words + TSR_REQUEST_COMMAND,
                           .seconds = allowed_seconds()};
    if (!asked.is_awaited) setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + BACKGROUND_NICENESS);
    const unsigned char outcome = (unsigned char)serve(&asked);
    _exit(write(STDOUT_FILENO, &outcome, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
}
