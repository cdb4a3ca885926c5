/* Launches built line by line for the native backend's table, and checked against a plain loop over every position. */
#ifndef TSR_TESTS_NATIVE_TRIAL_H
#define TSR_TESTS_NATIVE_TRIAL_H

#include <stdatomic.h>

#include "src/device/backend.h"

enum { LOOPS = 4, SLOTS = 12, LINES = 40, SCALARS = 2, WORD = 8 };

static const tsr_backend *const native = &tsr_backend_native;

/* One cell whose buffers are numbered like its slots, and hold elements of at most a word. */
typedef struct trial {
    tsr_code code[LINES];
    int64_t extent[LOOPS], stride[SLOTS][LOOPS];
    tsr_access access[SLOTS];
    int64_t length[SLOTS];
    tsr_cell cell;
    tsr_launch launch;
    tsr_element scalars[SCALARS];
} trial;

typedef struct engine {
    void *state;
    uint64_t counters[TSR_COUNTER_COUNT];
    atomic_int bound;
} engine;

void open_engine(engine *out, int threads);
void start_trial(trial *t, int loop_count, const int64_t *extent, uint32_t folded);
int add_line(trial *t, tsr_code_kind kind, tsr_op op, tsr_dtype dtype, int slot, int first, int second);
/* A slot with a buffer of its own, just large enough. */
int add_slot(trial *t, const int64_t *stride);
int add_alias(trial *t, int of);
/* Dense, in order, and still on the loops of `still`. */
int add_plain_slot(trial *t, uint32_t still);
void make_buffers(const trial *t, tsr_memory *buffers);
void free_buffers(tsr_memory *buffers);
void run_trial(engine *on, const trial *t, const tsr_memory *buffers);
bool same_buffers(const trial *t, const tsr_memory *a, const tsr_memory *b);
bool matches_reference(engine *on, const trial *t);

#endif
