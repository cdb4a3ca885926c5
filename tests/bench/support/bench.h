/* What the benchmark programs share. A failure ends the whole job, with a message. */
#ifndef TESSERA_TESTS_BENCH_H
#define TESSERA_TESTS_BENCH_H

#include <stdbool.h>
#include <tessera/tessera.h>

enum { BENCH_MAX_TENSORS = 32, BENCH_SKIPPED = 77 };

/* From --in or --out NAME:DTYPE:EXTENT,EXTENT... The dtype is float32, float64 or complex128. */
typedef struct bench_array {
    const char *name;
    tsr_dtype dtype;
    int ndim;
    int64_t shape[TSR_MAX_NDIM];
} bench_array;

/* One rank's part of an array, contiguous and row-major. */
typedef struct bench_block {
    const bench_array *array;
    int64_t offset[TSR_MAX_NDIM], extent[TSR_MAX_NDIM];
    void *data;
} bench_block;

typedef struct bench_work {
    int rank, ranks, threads;
    const char *device, *side, *program;
    double scale;
    bool shows_memory;
    int input_count, output_count;
    bench_array inputs[BENCH_MAX_TENSORS], outputs[BENCH_MAX_TENSORS];
    char **words; /* the arguments that are not options, and a NULL */
} bench_work;

/* Over all outputs, the sums of x and of |x|, each times 1 + (its row-major position mod 251). */
typedef struct bench_checksum {
    double sum, absolute;
} bench_checksum;

typedef struct bench_side {
    const char *name;
    double scale; /* if not 0, its time is reported times this: it stands for more work than it does */
    void *state;
    void (*run)(void *state);
    void (*finish)(void *state);                        /* waits for a device; may be NULL */
    void (*check)(void *state, bench_checksum *part);   /* adds this rank's part; NULL if the side does other work */
    void (*note)(void *state, char *text, size_t size); /* for the table, without quotes; may be NULL; collective */
} bench_side;

/* Start MPI, and read --threads, --device, --side, --scale, --memory, --program, --in and --out. */
bench_work bench_start(int argc, char **argv);
_Noreturn void bench_fail(const char *message);
void bench_ok(tsr_status status);

/* The time of one call on the slowest rank. Collective. */
double bench_sample(const bench_side *side, int calls);
/* Sample the sides in turn, so that a change in the machine's speed hits all alike, and print each one's best time on
 * the slowest rank. Collective. */
void bench_race(const bench_side *sides, int count);

/* The work's program as a warm plan, on tensors in the default layout. Exits as skipped if the device is missing. */
bench_side bench_tessera(const bench_work *work);
tsr_context *bench_tessera_context(const bench_side *side);
void bench_tessera_release(bench_side *side);

/* Zeros on huge pages, for free(). */
void *bench_allocate(size_t bytes);
int64_t bench_count(const bench_block *block);
/* Allocate the share of `rank` when the first axis is cut among `ranks`. With one rank, that is the whole array. */
bench_block bench_slab(const bench_array *array, int rank, int ranks);
/* Pattern k is ((389 * position + 131 * k) mod 1009 - 504) / 1024, which every float type holds exactly. */
void bench_fill(const bench_block *block, int pattern);
void bench_add_checksum(const bench_block *block, bench_checksum *part);

#endif
