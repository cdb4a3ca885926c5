/* The kernels of a queue: remembered by their text, compiled many to a program, and kept on disk.
 *
 * On disk a program's binary is stored once, and each of its kernels has an entry that holds the program's key. So a
 * kernel is found again whichever others are asked for with it. */
#include "backends/common/queue.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/jit/cache.h"

enum {
    MAX_IDLE = 1024,            /* This many kernels are kept although nothing uses them. */
    MAX_PROGRAM_BYTES = 1 << 18 /* Past this much source, compile time grows faster than the text. */
};

typedef struct program {
    void *handle;
    tsr_hash key;
    int users;
} program;

struct tsr_queue_kernel {
    tsr_queue_kernel *next;
    tsr_hash key;
    char name[40];
    int users;
    unsigned dtypes;
    char *source;     /* It is freed once the kernel is built. */
    program *program; /* It is NULL until the kernel is built. */
    void *handle;
};

static void release_program(tsr_queue *queue, program *used)
{
    if (--used->users > 0) return;
    if (used->handle) queue->driver->unload(queue, used->handle);
    free(used);
}

static void remove_function(tsr_queue *queue, tsr_queue_kernel **link)
{
    tsr_queue_kernel *function = *link;
    *link = function->next;
    if (function->program) {
        if (queue->driver->drop) queue->driver->drop(function->handle);
        release_program(queue, function->program);
    }
    queue->idle_count -= function->users == 0;
    queue->unbuilt_count -= function->source != NULL;
    free(function->source);
    free(function);
}

void tsr_queue_clear(tsr_queue *queue)
{
    while (queue->functions) remove_function(queue, &queue->functions);
    tsr_queue_forget_families(queue);
    tsr_queue_free(queue, &queue->scratch);
    tsr_queue_free(queue, &queue->partial);
}

void tsr_queue_free(tsr_queue *queue, tsr_queue_scratch *scratch)
{
    if (scratch->base) queue->backend->free(queue, scratch->base, scratch->bytes);
    *scratch = (tsr_queue_scratch){0};
}

tsr_status tsr_queue_reserve(tsr_queue *queue, tsr_queue_scratch *scratch, size_t bytes)
{
    if (bytes <= scratch->bytes) return TSR_OK;
    void *larger = NULL;
    TSR_TRY(queue->backend->allocate(queue, bytes, &larger));
    tsr_queue_free(queue, scratch);
    *scratch = (tsr_queue_scratch){larger, bytes};
    return TSR_OK;
}

static tsr_status create_function(const tsr_text *source, unsigned dtypes, tsr_hash key, tsr_queue_kernel **out)
{
    tsr_queue_kernel *function = malloc(sizeof *function);
    char *copy = strdup(source->data);
    if (!function || !copy) {
        free(function);
        free(copy);
        return tsr_fail(TSR_ERR_MEMORY, "out of host memory for a kernel's source of %zu bytes", source->length);
    }
    *function = (tsr_queue_kernel){.key = key, .dtypes = dtypes, .source = copy};
    snprintf(function->name, sizeof function->name, "tsr_%016" PRIx64 "%016" PRIx64, key.high, key.low);
    *out = function;
    return TSR_OK;
}

tsr_status tsr_queue_request(tsr_queue *queue, const tsr_text *source, unsigned dtypes, tsr_queue_kernel **out)
{
    TSR_TRY(tsr_text_status(source));
    if (!queue->info.has_float64 && (dtypes & (1U << TSR_FLOAT64 | 1U << TSR_COMPLEX128)))
        return tsr_fail(TSR_ERR_UNSUPPORTED,
                        "%s device %d (%s) has no float64, which this operation needs; use float32, or another device",
                        queue->info.kind, queue->info.index, queue->info.name);
    tsr_hash key = {0, 0};
    tsr_hash_bytes(&key, source->data, source->length);
    tsr_queue_kernel **link = &queue->functions;
    while (*link && !tsr_hash_equal((*link)->key, key)) link = &(*link)->next;
    tsr_queue_kernel *function = *link;
    if (function) {
        *link = function->next;
        queue->idle_count -= function->users == 0;
    } else {
        TSR_TRY(create_function(source, dtypes, key, &function));
        queue->unbuilt_count++;
    }
    function->users++;
    function->next = queue->functions;
    *out = queue->functions = function;
    return TSR_OK;
}

void tsr_queue_release(tsr_queue *queue, tsr_queue_kernel *function)
{
    if (!function || --function->users > 0) return;
    queue->idle_count++;
    if (!function->source && queue->idle_count <= MAX_IDLE) return;
    int kept = 0;
    for (tsr_queue_kernel **link = &queue->functions; *link;) {
        if ((*link)->users == 0 && ((*link)->source || ++kept > MAX_IDLE * 3 / 4))
            remove_function(queue, link);
        else
            link = &(*link)->next;
    }
}

tsr_status tsr_queue_dispatch(tsr_queue *queue, const tsr_queue_kernel *function, const tsr_dispatch *dispatch)
{
    if (!function->program) return tsr_fail(TSR_ERR_STATE, "a kernel was run before it was built");
    return queue->driver->dispatch(queue, function->handle, dispatch);
}

static tsr_status attach(tsr_queue *queue, tsr_queue_kernel *function, program *home)
{
    TSR_TRY(queue->driver->find(queue, home->handle, function->name, &function->handle));
    function->program = home;
    home->users++;
    free(function->source);
    function->source = NULL;
    queue->unbuilt_count--;
    return TSR_OK;
}

/* Write the program of the unbuilt kernels from `first` on, as many as suit one. `*end` is the first left out. */
static void assemble(tsr_text *text, tsr_queue_kernel *first, tsr_queue_kernel **end)
{
    unsigned dtypes = 0;
    size_t bytes = 0;
    for (*end = first; *end && bytes < MAX_PROGRAM_BYTES; *end = (*end)->next) {
        if (!(*end)->source) continue;
        dtypes |= (*end)->dtypes;
        bytes += strlen((*end)->source);
    }
    tsr_device_prelude(text, dtypes);
    for (const tsr_queue_kernel *function = first; function != *end; function = function->next)
        if (function->source)
            tsr_text_add(text, "#define TSR_ENTRY %s\n%s#undef TSR_ENTRY\n", function->name, function->source);
}

static tsr_hash disk_key(const tsr_queue *queue, const tsr_queue_kernel *function)
{
    tsr_hash key = queue->target;
    tsr_hash_bytes(&key, &queue->prelude, sizeof queue->prelude);
    tsr_hash_bytes(&key, &function->key, sizeof function->key);
    return key;
}

/* The program with this key, from memory or disk, with one more user. NULL if there is none that loads. */
static program *recall_program(tsr_queue *queue, tsr_hash key)
{
    for (const tsr_queue_kernel *function = queue->functions; function; function = function->next) {
        if (!function->program || !tsr_hash_equal(function->program->key, key)) continue;
        function->program->users++;
        return function->program;
    }
    size_t bytes = 0;
    void *binary = tsr_cache_read(key, &bytes);
    program *loaded = binary ? calloc(1, sizeof *loaded) : NULL;
    if (loaded) *loaded = (program){.key = key, .users = 1};
    if (loaded && queue->driver->load(queue, binary, bytes, &loaded->handle) != TSR_OK) {
        free(loaded);
        loaded = NULL;
    }
    free(binary);
    return loaded;
}

/* Whatever goes wrong here, the kernel is simply compiled. */
static void recall(tsr_queue *queue, tsr_queue_kernel *function)
{
    size_t bytes = 0;
    tsr_hash *key = tsr_cache_read(disk_key(queue, function), &bytes);
    program *home = key && bytes == sizeof *key ? recall_program(queue, *key) : NULL;
    free(key);
    if (!home) return;
    attach(queue, function, home);
    release_program(queue, home);
}

static tsr_status compile_from(tsr_queue *queue, tsr_queue_kernel *first)
{
    program *made = calloc(1, sizeof *made);
    if (!made) return tsr_fail(TSR_ERR_MEMORY, "out of host memory for a device program");
    made->users = 1;
    tsr_text text = {0};
    tsr_queue_kernel *end = NULL;
    void *binary = NULL;
    size_t bytes = 0;
    assemble(&text, first, &end);
    tsr_status status = tsr_text_status(&text);
    if (status == TSR_OK) status = queue->driver->compile(queue, text.data, &made->handle, &binary, &bytes);
    if (status == TSR_OK) {
        made->key = queue->target;
        tsr_hash_bytes(&made->key, text.data, text.length);
        if (binary) tsr_cache_write(made->key, binary, bytes);
    }
    for (tsr_queue_kernel *function = first; function != end && status == TSR_OK; function = function->next) {
        if (!function->source) continue;
        status = attach(queue, function, made);
        queue->counters[TSR_COUNTER_COMPILATIONS]++;
        if (binary) tsr_cache_write(disk_key(queue, function), &made->key, sizeof made->key);
    }
    free(binary);
    tsr_text_free(&text);
    release_program(queue, made);
    return status;
}

static tsr_status hash_prelude(tsr_queue *queue)
{
    if (!tsr_hash_equal(queue->prelude, (tsr_hash){0, 0})) return TSR_OK;
    tsr_text text = {0};
    tsr_device_prelude(&text, (1U << TSR_DTYPE_COUNT) - 1);
    const tsr_status status = tsr_text_status(&text);
    if (status == TSR_OK) tsr_hash_bytes(&queue->prelude, text.data, text.length);
    tsr_text_free(&text);
    return status;
}

tsr_status tsr_queue_build(void *state)
{
    tsr_queue *queue = state;
    TSR_TRY(hash_prelude(queue));
    for (tsr_queue_kernel *function = queue->functions; function && queue->unbuilt_count > 0; function = function->next)
        if (function->source) recall(queue, function);
    for (tsr_queue_kernel *function = queue->functions; function && queue->unbuilt_count > 0; function = function->next)
        if (function->source) TSR_TRY(compile_from(queue, function));
    return TSR_OK;
}
