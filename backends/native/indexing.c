/* Gathers and scatters on the host. Each cell takes its items in order, on one thread, so threads change no bit. */
#include "src/device/indexing.h"

#include <stdatomic.h>

#include "backends/native/state.h"
#include "kernels/scalar/dtypes.h"
#include "kernels/scalar/functions.h"

/* Threads that share out a scatter's cells each read all the keys, which pays only for long items. */
enum { ELEMENTS_PER_THREAD = 1 << 15, LONG_ITEM = 32, LOOK_AHEAD = 48 };
/* Fetching cells ahead pays from these sizes of a table on. */
enum { LARGE_GATHER_BYTES = 16 << 20, LARGE_SCATTER_BYTES = 1 << 20 };

/* Some elements of a table and of a list, evenly spaced in each. */
typedef struct line {
    char *table, *list;
    int64_t count, table_stride, list_stride;
    const int64_t *keys; /* If it is NULL, element i of the list goes with element i of the table. */
    int64_t cells;
    tsr_op op;
    int64_t fetching_end; /* The elements before this one ask for the cell of a later one. */
} line;

/* Returns false at a bad key. */
typedef bool mover(line);

static inline uint64_t cell_of(int64_t key, int64_t cells)
{
    return (uint64_t)key + (key < 0 ? (uint64_t)cells : 0);
}

/* The key may be bad, so the address is computed as an integer. */
static inline void fetch_ahead(const line *at, int64_t i, size_t size)
{
    const uintptr_t offset = (uint64_t)at->keys[i + LOOK_AHEAD] * (uint64_t)at->table_stride * size;
    __builtin_prefetch((const void *)((uintptr_t)at->table + offset)); // NOLINT(performance-no-int-to-ptr)
}

/* The processor overlaps more cache misses the fewer instructions lie between them. So the loops are unrolled, have a
 * copy for strides of 1, and leave negative keys to a branch. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_MOVER(name, type, action)                                                                               \
    static inline bool name##_one_##type(const line *at, int64_t i, uint64_t number)                                   \
    {                                                                                                                  \
        if (__builtin_expect(number >= (uint64_t)at->cells, 0)) number += (uint64_t)at->cells;                         \
        if (number >= (uint64_t)at->cells) return false;                                                               \
        type *cell = (type *)at->table + (int64_t)number * at->table_stride;                                           \
        type *item = (type *)at->list + i * at->list_stride;                                                           \
        action;                                                                                                        \
        return true;                                                                                                   \
    }                                                                                                                  \
    static bool name##_##type(line at)                                                                                 \
    {                                                                                                                  \
        int64_t i = 0;                                                                                                 \
        if (!at.keys) {                                                                                                \
            for (at.cells = at.count; i < at.count; i++) name##_one_##type(&at, i, (uint64_t)i);                       \
        } else if (at.table_stride == 1 && at.list_stride == 1) {                                                      \
            _Pragma("GCC unroll 4") for (; i < at.fetching_end; i++)                                                   \
            {                                                                                                          \
                fetch_ahead(&at, i, sizeof(type));                                                                     \
                if (!name##_one_##type(&at, i, (uint64_t)at.keys[i])) return false;                                    \
            }                                                                                                          \
            _Pragma("GCC unroll 4") for (; i < at.count; i++)                                                          \
            {                                                                                                          \
                if (!name##_one_##type(&at, i, (uint64_t)at.keys[i])) return false;                                    \
            }                                                                                                          \
        }                                                                                                              \
        for (; i < at.count; i++) {                                                                                    \
            if (i < at.fetching_end) fetch_ahead(&at, i, sizeof(type));                                                \
            if (!name##_one_##type(&at, i, (uint64_t)at.keys[i])) return false;                                        \
        }                                                                                                              \
        return true;                                                                                                   \
    }
#define DEFINE_MOVERS(id, type, ...)                                                                                   \
    DEFINE_MOVER(gather, type, *item = *cell)                                                                          \
    DEFINE_MOVER(assign, type, *cell = *item)                                                                          \
    DEFINE_MOVER(add, type, *cell = type##_add(*cell, *item))                                                          \
    DEFINE_MOVER(maximum, type, *cell = type##_maximum(*cell, *item))                                                  \
    DEFINE_MOVER(minimum, type, *cell = type##_minimum(*cell, *item))                                                  \
    DEFINE_MOVER(apply, type, tsr_host_apply(at->op, id, 1, cell, cell, item))
/* NOLINTEND(bugprone-macro-parentheses) */
TSR_ALL_DTYPES(DEFINE_MOVERS, )

#define LIST_MOVERS(id, type, ...)                                                                                     \
    [id] = {gather_##type, assign_##type, add_##type, maximum_##type, minimum_##type, apply_##type},
static const struct movers {
    mover *gather, *assign, *add, *maximum, *minimum, *apply;
} movers[] = {TSR_ALL_DTYPES(LIST_MOVERS, )};

static mover *scatter_mover(tsr_op op, tsr_dtype dtype)
{
    switch (op) {
    case TSR_OP_CAST: return movers[dtype].assign;
    case TSR_OP_ADD: return movers[dtype].add;
    case TSR_OP_MAXIMUM: return movers[dtype].maximum;
    case TSR_OP_MINIMUM: return movers[dtype].minimum;
    default: return movers[dtype].apply;
    }
}

typedef struct job {
    const tsr_indexing *problem;
    const tsr_memory *buffers;
    mover *move;
    int64_t large_bytes;
    enum { BY_OUTER, BY_KEYS, BY_CELLS } shared; /* The threads divide these among themselves. */
    atomic_bool has_bad_key, keys_differ;
} job;

typedef struct range {
    int64_t start, end;
} range;

static char *address_of(const job *work, int buffer)
{
    return (char *)work->buffers[buffer].base + work->buffers[buffer].offset;
}

/* Move a line to a row-major position of some loops. */
static inline void shift(line *at, const tsr_index_loop *loops, int count, int64_t position, int64_t size)
{
    for (int i = count - 1; i >= 0; i--) {
        const int64_t index = i > 0 ? position % loops[i].extent : position;
        position = i > 0 ? position / loops[i].extent : 0;
        at->table += index * loops[i].table_stride * size;
        at->list += index * loops[i].list_stride * size;
    }
}

/* Move one item after another, along its innermost loop. */
static bool move_items(const job *work, line items, range cells, int64_t size)
{
    const tsr_indexing *problem = work->problem;
    const tsr_index_loop *inner = tsr_inner_loops(problem);
    const int row_loops = problem->inner_loops > 0 ? problem->inner_loops - 1 : 0;
    const tsr_index_loop last = problem->inner_loops > 0 ? inner[row_loops] : (tsr_index_loop){.extent = 1};
    const int64_t rows = tsr_index_positions(inner, row_loops);
    for (int64_t i = 0; i < items.count; i++) {
        const uint64_t cell = cell_of(items.keys[i], problem->cells);
        if (cell >= (uint64_t)problem->cells) return false;
        if ((int64_t)cell < cells.start || (int64_t)cell >= cells.end) continue;
        line item = {items.table,      items.list + i * items.list_stride * size,
                     last.extent,      last.table_stride,
                     last.list_stride, .op = problem->op};
        shift(&item, problem->loops + problem->outer_loops, problem->cell_loops, (int64_t)cell, size);
        for (int64_t row = 0; row < rows; row++) {
            line at = item;
            shift(&at, inner, row_loops, row, size);
            work->move(at);
        }
    }
    return true;
}

static range share_of(int64_t count, bool is_shared, int thread, int threads)
{
    if (!is_shared) return (range){0, count};
    return (range){tsr_native_share(count, thread, threads), tsr_native_share(count, thread + 1, threads)};
}

static void move_share(void *argument, int thread, int threads)
{
    job *work = argument;
    const tsr_indexing *problem = work->problem;
    const int64_t size = (int64_t)tsr_dtype_size(problem->dtype);
    const int64_t outer_count = tsr_index_positions(problem->loops, problem->outer_loops);
    const range outer = share_of(outer_count, work->shared == BY_OUTER, thread, threads);
    const range keys = share_of(problem->count, work->shared == BY_KEYS, thread, threads);
    const range cells = share_of(problem->cells, work->shared == BY_CELLS, thread, threads);
    const bool is_one_line = problem->cell_loops == 1 && problem->inner_loops == 0;
    const bool is_large = problem->cells >= work->large_bytes / size;
    const line first = {address_of(work, TSR_INDEXING_TABLE) + problem->table_offset * size,
                        address_of(work, TSR_INDEXING_LIST) + keys.start * problem->item_stride * size,
                        keys.end - keys.start,
                        problem->loops[problem->outer_loops].table_stride,
                        problem->item_stride,
                        (const int64_t *)address_of(work, TSR_INDEXING_KEYS) + keys.start,
                        problem->cells,
                        problem->op,
                        is_large ? keys.end - keys.start - LOOK_AHEAD : 0};
    bool is_good = true;
    for (int64_t position = outer.start; is_good && position < outer.end; position++) {
        line items = first;
        shift(&items, problem->loops, problem->outer_loops, position, size);
        is_good = is_one_line ? work->move(items) : move_items(work, items, cells, size);
    }
    if (!is_good) work->has_bad_key = true;
}

static tsr_status perform(const tsr_native_state *native, job *work, tsr_native_work *share, int64_t elements)
{
    const int threads = (int)tsr_min64(elements / ELEMENTS_PER_THREAD, native->setup.threads);
    tsr_native_parallel(native, threads, share, work);
    if (work->problem->findings) *work->problem->findings = (tsr_findings){work->has_bad_key, work->keys_differ};
    return TSR_OK;
}

static tsr_status run_gather(void *state, const void *given, void *prepared, const tsr_memory *buffers,
                             const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    const tsr_indexing *problem = given;
    const bool has_many_outer = tsr_index_positions(problem->loops, problem->outer_loops) > problem->count;
    job work = {problem, buffers, movers[problem->dtype].gather, LARGE_GATHER_BYTES,
                .shared = has_many_outer ? BY_OUTER : BY_KEYS};
    return perform(state, &work, move_share, problem->count * tsr_item_elements(problem));
}

static tsr_status run_scatter(void *state, const void *given, void *prepared, const tsr_memory *buffers,
                              const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    const tsr_indexing *problem = given;
    const int64_t outer = tsr_index_positions(problem->loops, problem->outer_loops);
    const int64_t inner = tsr_index_positions(tsr_inner_loops(problem), problem->inner_loops);
    job work = {problem, buffers, scatter_mover(problem->op, problem->dtype), LARGE_SCATTER_BYTES, .shared = BY_OUTER};
    if (inner >= LONG_ITEM && problem->cells > outer) work.shared = BY_CELLS;
    if (problem->is_distinct && problem->count > outer) work.shared = BY_KEYS;
    const bool is_serial = work.shared == BY_OUTER && outer == 1;
    return perform(state, &work, move_share, is_serial ? 0 : problem->count * outer * inner);
}

static void survey_share(void *argument, int thread, int threads)
{
    job *work = argument;
    const int64_t cells = work->problem->cells;
    const range share = share_of(work->problem->count, true, thread, threads);
    const int64_t *keys = (const int64_t *)address_of(work, TSR_INDEXING_KEYS);
    /* A key is bad if its distance from either end is negative. Sign bits are cheap to combine in vectors. */
    uint64_t signs = 0;
    for (int64_t i = share.start; i < share.end; i++)
        signs |= ((uint64_t)keys[i] + (uint64_t)cells) | ((uint64_t)cells - 1 - (uint64_t)keys[i]);
    if (signs >> 63) work->has_bad_key = true;
    if (!work->buffers[TSR_INDEXING_SPARE].base) return;
    int64_t *kept = (int64_t *)address_of(work, TSR_INDEXING_SPARE);
    const size_t bytes = (size_t)(share.end - share.start) * sizeof *keys;
    if (memcmp(kept + share.start, keys + share.start, bytes) == 0) return;
    memcpy(kept + share.start, keys + share.start, bytes);
    work->keys_differ = true;
}

static tsr_status run_survey(void *state, const void *given, void *prepared, const tsr_memory *buffers,
                             const tsr_element *scalars)
{
    (void)prepared, (void)scalars;
    job work = {given, .buffers = buffers};
    return perform(state, &work, survey_share, work.problem->count);
}

const tsr_routine tsr_native_gather = {TSR_ROUTINE_GATHER, .run = run_gather};
const tsr_routine tsr_native_scatter = {TSR_ROUTINE_SCATTER, .run = run_scatter};
const tsr_routine tsr_native_survey = {TSR_ROUTINE_SURVEY, .run = run_survey};
