/* Fourier transforms on the host, one axis at a time. The library sees only unbroken lines: strided ones are gathered
 * into a tile that stays in the cache. One plan does every line of an axis, so the threads change no bit. */
#include <stdlib.h>
#include <string.h>

#include "backends/native/line_library.h"
#include "backends/native/state.h"
#include "src/base/error.h"
#include "src/base/heap.h"
#include "src/device/host_limits.h"
#include "src/device/modules.h"

enum { TILE_BYTES = 512 << 10, MOST_TILE_LINES = 32, ROWS_AHEAD = 8, ELEMENTS_PER_THREAD = 1 << 14 };

/* The transforms along the middle axis of an array of three. `inner` is 1 for a real transform. */
struct pass {
    tsr_line_problem line;
    void *plan;
    int64_t outer, inner;
    size_t from_bytes, to_bytes; /* These are the sizes of a line. */
    int64_t width;               /* A tile has this many lines, and room for one more. */
    size_t pitch;                /* Its lines start this many bytes apart, which spreads them over the cache's sets. */
    double scale;
};

struct prepared {
    const tsr_line_library *library;
    int threads, pass_count;
    size_t tile_bytes;
    /* A run on the host must not fail, so this untouched memory keeps a place for the library's own between runs. */
    void *reserve;
    size_t reserve_bytes;
    struct pass passes[TSR_MAX_NDIM];
};

typedef float pair32 __attribute__((vector_size(8), aligned(4), may_alias));
typedef double pair64 __attribute__((vector_size(16), aligned(8), may_alias));

static void prefetch_row(const void *row, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += TSR_NATIVE_LINE) __builtin_prefetch((const char *)row + at);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_COPIES(real, pair)                                                                                      \
    static void gather_##real(const struct pass *pass, int64_t width, const void *array, void *tile)                   \
    {                                                                                                                  \
        const int64_t length = pass->line.length, inner = pass->inner, pitch = (int64_t)(pass->pitch / sizeof(pair));  \
        for (int64_t i = 0; i < length; i++) {                                                                         \
            const pair *row = (const pair *)array + i * inner;                                                         \
            if (i + ROWS_AHEAD < length) prefetch_row(row + ROWS_AHEAD * inner, (size_t)width * sizeof(pair));         \
            for (int64_t line = 0; line < width; line++) ((pair *)tile)[line * pitch + i] = row[line];                 \
        }                                                                                                              \
    }                                                                                                                  \
    static void scatter_##real(const struct pass *pass, int64_t width, const void *tile, void *array)                  \
    {                                                                                                                  \
        const int64_t length = pass->line.length, inner = pass->inner, pitch = (int64_t)(pass->pitch / sizeof(pair));  \
        const real scale = (real)pass->scale;                                                                          \
        for (int64_t i = 0; i < length; i++) {                                                                         \
            pair *row = (pair *)array + i * inner;                                                                     \
            if (i + ROWS_AHEAD < length) prefetch_row(row + ROWS_AHEAD * inner, (size_t)width * sizeof(pair));         \
            for (int64_t line = 0; line < width; line++) row[line] = ((const pair *)tile)[line * pitch + i] * scale;   \
        }                                                                                                              \
    }                                                                                                                  \
    static void scale_##real(const struct pass *pass, const void *from, void *to)                                      \
    {                                                                                                                  \
        const real scale = (real)pass->scale;                                                                          \
        const size_t count = pass->to_bytes / sizeof(real);                                                            \
        for (size_t i = 0; i < count; i++) ((real *)to)[i] = ((const real *)from)[i] * scale;                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
DEFINE_COPIES(float, pair32)
DEFINE_COPIES(double, pair64)

struct job {
    const tsr_native_state *native;
    const tsr_line_library *library;
    const struct pass *pass;
    char *from, *to;
    bool spares_source; /* The library would overwrite a line that must be kept. */
};

static bool is_aligned(const char *line)
{
    return (uintptr_t)line % TSR_LINE_ALIGNMENT == 0;
}

static void transform_line(const struct job *job, int64_t number, char *tile)
{
    const struct pass *pass = job->pass;
    char *from = job->from + (size_t)number * pass->from_bytes, *to = job->to + (size_t)number * pass->to_bytes;
    if (!is_aligned(from) || job->spares_source) from = memcpy(tile + pass->pitch, from, pass->from_bytes);
    char *written = is_aligned(to) && to != from ? to : tile;
    job->library->execute(&pass->line, pass->plan, from, written);
    if (pass->scale != 1)
        (pass->line.dtype == TSR_COMPLEX128 ? scale_double : scale_float)(pass, written, to);
    else if (written != to)
        memcpy(to, written, pass->to_bytes);
}

static int64_t tiles_across(const struct pass *pass)
{
    return (pass->inner + pass->width - 1) / pass->width;
}

/* Each line's result takes the place of the line before it in the tile. */
static void transform_tile(const struct job *job, int64_t number, char *tile)
{
    const struct pass *pass = job->pass;
    const bool is_double = pass->line.dtype == TSR_COMPLEX128;
    const int64_t column = number % tiles_across(pass) * pass->width;
    const int64_t width = tsr_min64(pass->width, pass->inner - column);
    const int64_t first = number / tiles_across(pass) * pass->line.length * pass->inner + column;
    const size_t offset = (size_t)first * tsr_dtype_size(pass->line.dtype);
    (is_double ? gather_double : gather_float)(pass, width, job->from + offset, tile + pass->pitch);
    for (char *line = tile; line < tile + (size_t)width * pass->pitch; line += pass->pitch)
        job->library->execute(&pass->line, pass->plan, line + pass->pitch, line);
    (is_double ? scatter_double : scatter_float)(pass, width, tile, job->to + offset);
}

static void transform_share(void *argument, int thread, int threads)
{
    const struct job *job = argument;
    const int64_t tiles = job->pass->outer * tiles_across(job->pass);
    const int64_t end = tsr_native_share(tiles, thread + 1, threads);
    for (int64_t number = tsr_native_share(tiles, thread, threads); number < end; number++)
        (job->pass->inner == 1 ? transform_line : transform_tile)(job, number, job->native->own[thread].data);
}

static tsr_status run(void *state, const void *problem, void *prepared, const tsr_memory *buffers,
                      const tsr_element *scalars)
{
    (void)scalars;
    const tsr_transform *transform = problem;
    struct prepared *self = prepared;
    free(self->reserve);
    const bool ends_real = transform->kind == TSR_TRANSFORM_TO_REAL;
    int from = transform->from;
    for (int i = 0; i < self->pass_count; i++) {
        const int to = ends_real && i < self->pass_count - 1 ? transform->spare : transform->to;
        struct job job = {state,
                          self->library,
                          &self->passes[i],
                          (char *)buffers[from].base + buffers[from].offset,
                          (char *)buffers[to].base + buffers[to].offset,
                          .spares_source =
                              self->passes[i].line.kind == TSR_TRANSFORM_TO_REAL && from != transform->spare};
        tsr_native_parallel(state, self->threads, transform_share, &job);
        from = to;
    }
    self->reserve = malloc(self->reserve_bytes);
    return TSR_OK;
}

static struct pass pass_along(const tsr_transform *transform, int axis)
{
    const tsr_shape spectrum = tsr_transform_spectrum(transform->kind, transform->shape);
    const size_t size = tsr_dtype_size(transform->dtype), line_bytes = (size_t)spectrum.extent[axis] * size;
    const tsr_transform_kind kind =
        axis == spectrum.ndim - 1 ? transform->kind : tsr_transform_direction(transform->kind);
    const int64_t length = transform->shape.extent[axis];
    const size_t real_bytes = (size_t)length * size / 2;
    struct pass pass = {.line = {kind, transform->dtype, length, TSR_PLAN_ESTIMATE},
                        .outer = tsr_extents_product(&spectrum, 0, axis),
                        .inner = tsr_extents_product(&spectrum, axis + 1, spectrum.ndim),
                        .from_bytes = kind == TSR_TRANSFORM_FROM_REAL ? real_bytes : line_bytes,
                        .to_bytes = kind == TSR_TRANSFORM_TO_REAL ? real_bytes : line_bytes,
                        .pitch = tsr_native_whole_lines(line_bytes) | TSR_NATIVE_LINE,
                        .scale = 1};
    const int64_t fitting = tsr_max64(1, (int64_t)(TILE_BYTES / line_bytes));
    pass.width = tsr_min64(pass.inner, tsr_min64(fitting, MOST_TILE_LINES));
    return pass;
}

static void list_passes(const tsr_native_state *native, const tsr_transform *transform, struct prepared *self)
{
    int64_t most_tiles = 1;
    for (int i = 0; i < transform->shape.ndim; i++) {
        const int axis = transform->kind == TSR_TRANSFORM_TO_REAL ? i : transform->shape.ndim - 1 - i;
        if (!(transform->axes >> axis & 1)) continue;
        const struct pass pass = self->passes[self->pass_count++] = pass_along(transform, axis);
        const size_t tile_bytes = (size_t)(pass.width + 1) * pass.pitch;
        if (tile_bytes > self->tile_bytes) self->tile_bytes = tile_bytes;
        most_tiles = tsr_max64(most_tiles, pass.outer * tiles_across(&pass));
    }
    self->passes[self->pass_count - 1].scale = transform->scale;
    const int64_t worthwhile = tsr_max64(1, tsr_shape_count(&transform->shape) / ELEMENTS_PER_THREAD);
    self->threads = (int)tsr_min64(tsr_min64(worthwhile, most_tiles), native->setup.threads);
}

static tsr_status plan_passes(tsr_native_state *native, const tsr_transform *transform, struct prepared *self)
{
    const char *setting = getenv("TESSERA_FFT");
    const bool measures = setting && strcmp(setting, "measure") == 0;
    if (setting && *setting && !measures && strcmp(setting, "estimate") != 0)
        return tsr_fail(TSR_ERR_ARGUMENT, "TESSERA_FFT is '%.100s'; use estimate or measure", setting);
    for (int thread = 0; thread < self->threads; thread++)
        TSR_TRY(tsr_native_reserve(&native->own[thread], self->tile_bytes));
    char *tile = native->own[0].data;
    size_t most_inner_bytes = 0;
    for (struct pass *pass = self->passes; pass < self->passes + self->pass_count; pass++) {
        if (measures) pass->line.planning = transform->is_replica ? TSR_PLAN_FORGET : TSR_PLAN_MEASURE;
        const size_t inner_bytes = self->library->inner_bytes(&pass->line);
        if (inner_bytes > most_inner_bytes) most_inner_bytes = inner_bytes;
        TSR_TRY(tsr_host_check_room(3 * inner_bytes, "FFTW"));
        pass->plan = self->library->plan(&pass->line, tile + pass->pitch, tile);
        if (!pass->plan)
            return tsr_fail(TSR_ERR_UNSUPPORTED, "FFTW has no plan for a length of %lld", (long long)pass->line.length);
    }
    self->reserve_bytes = (size_t)self->threads * most_inner_bytes;
    self->reserve = tsr_allocate(self->reserve_bytes, "FFTW's buffers");
    return self->reserve ? TSR_OK : TSR_ERR_MEMORY;
}

static void release(void *state, void *prepared)
{
    (void)state;
    struct prepared *self = prepared;
    for (const struct pass *pass = self->passes; pass < self->passes + self->pass_count; pass++)
        if (pass->plan) self->library->destroy(&pass->line, pass->plan);
    free(self->reserve);
    free(self);
}

static tsr_status prepare(void *state, const void *problem, void **prepared)
{
    const void *library = NULL;
    if (tsr_module_find("fftw", "tsr_fftw_lines", &library) != TSR_OK)
        return tsr_fail(TSR_ERR_UNSUPPORTED,
                        "Fourier transforms on the host need Tessera's FFTW module (%s); install the package "
                        "tessera-fftw, or libfftw3-dev and build again",
                        tsr_error_message());
    struct prepared *self = calloc(1, sizeof *self);
    if (!self) return tsr_fail(TSR_ERR_MEMORY, "out of memory for the plan of a Fourier transform");
    self->library = library;
    list_passes(state, problem, self);
    const tsr_status status = plan_passes(state, problem, self);
    if (status == TSR_OK)
        *prepared = self;
    else
        release(state, self);
    return status;
}

static size_t scratch_bytes(const void *prepared)
{
    const struct prepared *self = prepared;
    return (size_t)self->threads * self->tile_bytes;
}

const tsr_routine tsr_native_transform = {TSR_ROUTINE_TRANSFORM, prepare, run, release, scratch_bytes};
