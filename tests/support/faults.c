#include "tests/support/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/error.h"
#include "src/device/device.h"
#include "src/device/routine.h"
#include "tests/support/hooks.h"

static _Atomic int64_t held[TEST_RESOURCES];
static struct {
    bool is_armed;
    test_fault fault;
    long passing, calls;
    const char *failed;
} plan;

void test_faults_arm(test_fault fault, long passing)
{
    plan.is_armed = true;
    plan.fault = fault;
    plan.passing = passing;
    plan.calls = 0;
}

const char *test_faults_disarm(long *calls)
{
    const char *failed = plan.failed;
    plan.is_armed = false;
    plan.failed = NULL;
    if (calls) *calls = plan.calls;
    return failed;
}

/* `error` is the errno to fail with: ENOMEM, or another for a file call. */
static bool fails(const char *name, int error)
{
    if (!plan.is_armed || (plan.fault == TEST_KILL_AT_FILE_CALL && error == ENOMEM)) return false;
    const bool is_turn = plan.calls++ == plan.passing;
    if (is_turn && plan.fault == TEST_KILL_AT_FILE_CALL) raise(SIGKILL);
    if (is_turn) plan.failed = name;
    if (!is_turn && !(plan.fault == TEST_FAIL_FROM_THEN_ON && plan.failed && !strcmp(plan.failed, name))) return false;
    errno = error;
    return true;
}

/* Blocks count by the size that was asked for, since malloc_usable_size() varies with the state of the heap. */
typedef struct heap_block {
    void *address;
    size_t bytes;
} heap_block;

static void *heap_blocks;
static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;

static int by_address(const void *left, const void *right)
{
    const uintptr_t a = (uintptr_t)((const heap_block *)left)->address;
    const uintptr_t b = (uintptr_t)((const heap_block *)right)->address;
    return (a > b) - (a < b);
}

static void *note_block(void *address, size_t bytes)
{
    if (!address) return NULL;
    heap_block *block = malloc(sizeof *block);
    if (!block) abort();
    *block = (heap_block){address, bytes};
    pthread_mutex_lock(&heap_lock);
    if (!tsearch(block, &heap_blocks, by_address)) abort();
    pthread_mutex_unlock(&heap_lock);
    held[TEST_HEAP_BLOCKS]++;
    held[TEST_HEAP_BYTES] += (int64_t)bytes;
    return address;
}

static void *forget_block(void *address)
{
    pthread_mutex_lock(&heap_lock);
    heap_block *const *found = tfind(&(heap_block){address, 0}, &heap_blocks, by_address);
    heap_block *block = found ? *found : NULL;
    if (block) {
        tdelete(block, &heap_blocks, by_address);
        held[TEST_HEAP_BLOCKS]--;
        held[TEST_HEAP_BYTES] -= (int64_t)block->bytes;
    }
    pthread_mutex_unlock(&heap_lock);
    free(block);
    return address;
}

static void *faulty_malloc(size_t bytes)
{
    return fails("malloc", ENOMEM) ? NULL : note_block(malloc(bytes), bytes);
}

static void *faulty_calloc(size_t count, size_t size)
{
    return fails("malloc", ENOMEM) ? NULL : note_block(calloc(count, size), count * size);
}

static void *faulty_realloc(void *block, size_t bytes)
{
    return fails("malloc", ENOMEM) ? NULL : note_block(realloc(forget_block(block), bytes), bytes);
}

static char *faulty_strdup(const char *text)
{
    return fails("malloc", ENOMEM) ? NULL : note_block(strdup(text), strlen(text) + 1);
}

static int faulty_posix_memalign(void **block, size_t alignment, size_t bytes)
{
    const int error = fails("malloc", ENOMEM) ? ENOMEM : posix_memalign(block, alignment, bytes);
    if (!error) note_block(*block, bytes);
    return error;
}

static void faulty_free(void *block)
{
    free(forget_block(block));
}

static int64_t whole_pages(size_t bytes)
{
    const int64_t page = sysconf(_SC_PAGESIZE);
    return ((int64_t)bytes + page - 1) / page * page;
}

static void *faulty_mmap(void *address, size_t bytes, int access, int flags, int file, off_t offset)
{
    void *mapped = fails("mmap", ENOMEM) ? MAP_FAILED : mmap(address, bytes, access, flags, file, offset);
    held[TEST_MAPPED_BYTES] += mapped == MAP_FAILED ? 0 : whole_pages(bytes);
    return mapped;
}

static int faulty_munmap(void *address, size_t bytes)
{
    held[TEST_MAPPED_BYTES] -= whole_pages(bytes);
    return munmap(address, bytes);
}

static int note_descriptor(int descriptor)
{
    held[TEST_DESCRIPTORS] += descriptor >= 0;
    return descriptor;
}

static int faulty_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return fails("open", EMFILE) ? -1 : note_descriptor(open(path, flags, mode));
}

static int faulty_memfd_create(const char *name, unsigned flags)
{
    return fails("open", EMFILE) ? -1 : note_descriptor(memfd_create(name, flags));
}

/* As the real one, it gives the descriptor back even when it fails. */
static int faulty_close(int descriptor)
{
    held[TEST_DESCRIPTORS]--;
    return close(descriptor) != 0 || fails("close", EIO) ? -1 : 0;
}

#define FILE_CALLS(X)                                                                                                  \
    X(ssize_t, pread, EIO, (int f, void *data, size_t bytes, off_t at), (f, data, bytes, at))                          \
    X(ssize_t, pwrite, ENOSPC, (int f, const void *data, size_t bytes, off_t at), (f, data, bytes, at))                \
    X(ssize_t, sendfile, ENOSPC, (int to, int from, off_t *at, size_t bytes), (to, from, at, bytes))                   \
    X(int, ftruncate, ENOSPC, (int f, off_t bytes), (f, bytes))                                                        \
    X(int, fallocate, ENOSPC, (int f, int mode, off_t at, off_t bytes), (f, mode, at, bytes))                          \
    X(int, fdatasync, EIO, (int f), (f))                                                                               \
    X(int, fsync, EIO, (int f), (f))                                                                                   \
    X(int, access, EIO, (const char *path, int mode), (path, mode))                                                    \
    X(int, stat, EIO, (const char *path, struct stat *about), (path, about))                                           \
    X(int, fstat, EIO, (int f, struct stat *about), (f, about))                                                        \
    X(int, mkdir, ENOSPC, (const char *path, mode_t mode), (path, mode))                                               \
    X(int, rename, ENOSPC, (const char *from, const char *to), (from, to))                                             \
    X(int, unlinkat, EIO, (int folder, const char *name, int flags), (folder, name, flags))                            \
    X(int, rmdir, EIO, (const char *path), (path))
#define DEFINE_FILE_CALL(type, name, error, parameters, arguments)                                                     \
    static type faulty_##name parameters                                                                               \
    {                                                                                                                  \
        return fails(#name, error) ? -1 : name arguments;                                                              \
    }
FILE_CALLS(DEFINE_FILE_CALL)

static int faulty_posix_spawnp(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,
                               const posix_spawnattr_t *options, char *const *words, char *const *variables)
{
    return fails("the compiler", ENOMEM) ? ENOMEM : posix_spawnp(child, file, actions, options, words, variables);
}

/* All arguments of these fit a register or a stack slot each, so one kind of function can pass on those of any. */
typedef intptr_t word;
typedef word any_call(word, word, word, word, word, word, word);
#define WORDS word a, word b, word c, word d, word e, word f, word g

static word pass_on(const char *name, WORDS)
{
    any_call *real = NULL;
    *(void **)&real = dlsym(name[0] == 'c' ? dlopen("libOpenCL.so.1", RTLD_LAZY) : RTLD_DEFAULT, name);
    return real(a, b, c, d, e, f, g);
}

#define COUNTED_CALLS(X)                                                                                               \
    X(MPI_Comm_dup, TEST_COMMUNICATORS, 1)                                                                             \
    X(MPI_Comm_split, TEST_COMMUNICATORS, 1)                                                                           \
    X(MPI_Comm_split_type, TEST_COMMUNICATORS, 1)                                                                      \
    X(MPI_Comm_free, TEST_COMMUNICATORS, -1)                                                                           \
    X(MPI_Type_contiguous, TEST_MPI_OBJECTS, 1)                                                                        \
    X(MPI_Type_free, TEST_MPI_OBJECTS, -1)                                                                             \
    X(MPI_Op_create, TEST_MPI_OBJECTS, 1)                                                                              \
    X(MPI_Op_free, TEST_MPI_OBJECTS, -1)                                                                               \
    X(MPI_Send_init, TEST_MPI_OBJECTS, 1)                                                                              \
    X(MPI_Recv_init, TEST_MPI_OBJECTS, 1)                                                                              \
    X(MPI_Request_free, TEST_MPI_OBJECTS, -1)                                                                          \
    X(clCreateContext, TEST_OPENCL_OBJECTS, 1)                                                                         \
    X(clReleaseContext, TEST_OPENCL_OBJECTS, -1)                                                                       \
    X(clCreateCommandQueue, TEST_OPENCL_OBJECTS, 1)                                                                    \
    X(clReleaseCommandQueue, TEST_OPENCL_OBJECTS, -1)                                                                  \
    X(clCreateBuffer, TEST_OPENCL_OBJECTS, 1)                                                                          \
    X(clReleaseMemObject, TEST_OPENCL_OBJECTS, -1)                                                                     \
    X(clCreateProgramWithSource, TEST_OPENCL_OBJECTS, 1)                                                               \
    X(clCreateProgramWithBinary, TEST_OPENCL_OBJECTS, 1)                                                               \
    X(clReleaseProgram, TEST_OPENCL_OBJECTS, -1)                                                                       \
    X(clCreateKernel, TEST_OPENCL_OBJECTS, 1)                                                                          \
    X(clReleaseKernel, TEST_OPENCL_OBJECTS, -1)
#define DEFINE_COUNTED_CALL(name, resource, change)                                                                    \
    static word faulty_##name(WORDS)                                                                                   \
    {                                                                                                                  \
        held[resource] += (change);                                                                                    \
        return pass_on(#name, a, b, c, d, e, f, g);                                                                    \
    }
COUNTED_CALLS(DEFINE_COUNTED_CALL)

static word faulty_clBuildProgram(WORDS)
{
    enum { CL_BUILD_PROGRAM_FAILURE = -11 };
    return fails("the compiler", ENOMEM) ? CL_BUILD_PROGRAM_FAILURE : pass_on("clBuildProgram", a, b, c, d, e, f, g);
}

#define HOOK(name, ...) test_hook("tessera", #name, (test_function *)faulty_##name)
#define HOOK_FILE_CALL(type, name, ...) HOOK(name, 0);
#define HOOK_COUNTED_CALL(name, ...) HOOK(name, 0);

void test_faults_watch(void)
{
    if (!HOOK(malloc, 0) || !HOOK(free, 0) || !HOOK(open, 0)) abort();
    HOOK(calloc, 0), HOOK(realloc, 0), HOOK(strdup, 0), HOOK(posix_memalign, 0), HOOK(mmap, 0), HOOK(munmap, 0);
    HOOK(memfd_create, 0), HOOK(close, 0), HOOK(posix_spawnp, 0), HOOK(clBuildProgram, 0);
    FILE_CALLS(HOOK_FILE_CALL)
    COUNTED_CALLS(HOOK_COUNTED_CALL)
    test_hook("libhdf5", "pread", (test_function *)faulty_pread);
}

static const tsr_backend *real;

/* A host's backend promises that only those which may allocate can fail. */
#define DEVICE_CALLS(X)                                                                                                \
    X(allocate_staging, true, (void *s, size_t bytes, void **host), (s, bytes, host))                                  \
    X(prepare_launch, true, (void *s, const tsr_launch *launch, void **out), (s, launch, out))                         \
    X(build, true, (void *s), (s))                                                                                     \
    X(upload, false, (void *s, tsr_memory to, const void *from, size_t bytes), (s, to, from, bytes))                   \
    X(download, false, (void *s, void *to, tsr_memory from, size_t bytes), (s, to, from, bytes))                       \
    X(finish, false, (void *s), (s))                                                                                   \
    X(run_launch, false, (void *s, void *p, const tsr_memory *at, const tsr_element *x), (s, p, at, x))
#define DEFINE_DEVICE_CALL(name, may_allocate, parameters, arguments)                                                  \
    static tsr_status device_##name parameters                                                                         \
    {                                                                                                                  \
        if (((may_allocate) || !real->is_host) && fails(#name, ENOMEM))                                                \
            return tsr_fail(TSR_ERR_DEVICE, "the device failed in " #name);                                            \
        return real->name arguments;                                                                                   \
    }
DEVICE_CALLS(DEFINE_DEVICE_CALL)

static tsr_status device_allocate(void *state, size_t bytes, void **base)
{
    if (fails("allocate", ENOMEM)) return tsr_fail(TSR_ERR_MEMORY, "the device is out of memory");
    TSR_TRY(real->allocate(state, bytes, base));
    held[TEST_DEVICE_BUFFERS]++;
    return TSR_OK;
}

static void device_free(void *state, void *base, size_t bytes)
{
    held[TEST_DEVICE_BUFFERS]--;
    real->free(state, base, bytes);
}

static const tsr_routine *real_contraction;

static tsr_status prepare_contraction(void *state, const void *problem, void **prepared)
{
    if (fails("prepare_contraction", ENOMEM))
        return tsr_fail(TSR_ERR_DEVICE, "the device failed in prepare_contraction");
    return real_contraction->prepare(state, problem, prepared);
}

static tsr_status run_contraction(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                                  const tsr_element *scalars)
{
    if (!real->is_host && fails("run_contraction", ENOMEM))
        return tsr_fail(TSR_ERR_DEVICE, "the device failed in run_contraction");
    return real_contraction->run(state, problem, prepared, buffers, scalars);
}

#define USE_DEVICE_CALL(name, ...) faulty.name = real->name ? device_##name : NULL;

void test_faults_watch_device(tsr_context *ctx)
{
    static tsr_backend faulty;
    tsr_device *device = tsr_context_device(ctx);
    real = device->backend;
    faulty = *real;
    DEVICE_CALLS(USE_DEVICE_CALL)
    static tsr_routine contraction;
    enum { MOST_ROUTINES = 64 };
    static const tsr_routine *routines[MOST_ROUTINES + 1];
    real_contraction = tsr_backend_routine(real, TSR_ROUTINE_CONTRACTION);
    contraction = (tsr_routine){TSR_ROUTINE_CONTRACTION, prepare_contraction, run_contraction,
                                real_contraction->release, real_contraction->scratch_bytes};
    for (int i = 0; i < MOST_ROUTINES && real->routines[i]; i++)
        routines[i] = real->routines[i] == real_contraction ? &contraction : real->routines[i];
    faulty.routines = routines;
    faulty.allocate = device_allocate;
    faulty.free = device_free;
    device->backend = &faulty;
}

test_holdings test_faults_holdings(void)
{
    test_holdings now;
    for (int i = 0; i < TEST_RESOURCES; i++) now.of[i] = held[i];
    return now;
}

const char *test_faults_leak(const test_holdings *before)
{
    static const char *const names[TEST_RESOURCES] = {"heap blocks",    "heap bytes",    "mapped bytes",
                                                      "descriptors",    "communicators", "MPI objects",
                                                      "OpenCL objects", "device buffers"};
    static char text[128];
    for (int i = 0; i < TEST_RESOURCES; i++) {
        if (held[i] == before->of[i]) continue;
        snprintf(text, sizeof text, "%s went from %" PRId64 " to %" PRId64, names[i], before->of[i], (int64_t)held[i]);
        return text;
    }
    return NULL;
}
