#include "tests/support/launches.h"

enum { MOST_AXES = 4, MOST_SLOTS = 7, MOST_LINES = 16 };

typedef struct maker {
    test_random *random;
    test_launch made;
    int ndim;
    int64_t shape[MOST_AXES];
    tsr_code *code;
    tsr_address addresses[MOST_SLOTS];
} maker;

static bool one_in(maker *m, int count)
{
    return test_random_int(m->random, 1, count) == 1;
}

static void choose_shape(maker *m, int64_t positions)
{
    static const int64_t extents[] = {2, 3, 7, 16, 33, 64, 100, 128, 254, 513, 1024, 5000, 40000, 1 << 20};
    m->ndim = (int)test_random_int(m->random, 1, MOST_AXES);
    for (int64_t size = 0; size > positions || size < positions / 64;) {
        size = 1;
        for (int axis = 0; axis < m->ndim && size <= positions; axis++)
            size *= m->shape[axis] = extents[test_random_int(m->random, 0, TEST_COUNT(extents) - 1)];
    }
}

/* A view of a buffer that has a margin round it, and stride 0 along the axes in `absent`. */
static tsr_address choose_address(maker *m, int buffer, uint32_t absent, bool permuted, int margin)
{
    int order[MOST_AXES] = {0, 1, 2, 3};
    for (int i = m->ndim - 1; i > 0 && permuted; i--) {
        const int other = (int)test_random_int(m->random, 0, i), axis = order[i];
        order[i] = order[other];
        order[other] = axis;
    }
    tsr_address address = {.buffer = buffer};
    int64_t size = one_in(m, 8) ? 2 : 1;
    for (int i = m->ndim - 1; i >= 0; i--) {
        const int axis = order[i];
        if (absent >> axis & 1) continue;
        const bool reversed = one_in(m, 8);
        address.stride[axis] = reversed ? -size : size;
        address.offset += size * (margin + (reversed ? m->shape[axis] - 1 : 0));
        size *= m->shape[axis] + margin + margin;
    }
    m->made.elements[buffer] = size;
    return address;
}

static int add_line(maker *m, tsr_code line)
{
    if (line.kind != TSR_CODE_INDEX) line.dtype = m->made.dtype;
    m->code[m->made.launch.kernel.code_count] = line;
    return m->made.launch.kernel.code_count++;
}

static int add_slot(maker *m, tsr_code line, tsr_address address)
{
    line.slot = m->made.launch.kernel.slot_count++;
    m->addresses[line.slot] = address;
    return add_line(m, line);
}

static int apply(maker *m, tsr_op op, int a, int b)
{
    return add_line(m, (tsr_code){.kind = TSR_CODE_APPLY, .op = op, .argument = {a, b}});
}

static int add_value(maker *m)
{
    const tsr_code load = {.kind = TSR_CODE_LOAD};
    const bool is_stencil = one_in(m, 3);
    const tsr_address centre = choose_address(m, 0, 0, one_in(m, 3), is_stencil);
    int value = add_slot(m, load, centre);
    for (int side = -1; side <= 1 && is_stencil; side += 2) {
        tsr_address neighbour = centre;
        neighbour.offset += side * centre.stride[test_random_int(m->random, 0, m->ndim - 1)];
        value = apply(m, side < 0 ? TSR_OP_ADD : TSR_OP_SUBTRACT, value, add_slot(m, load, neighbour));
    }
    if (one_in(m, 5)) return value;
    const uint32_t broadcast = one_in(m, 3) ? (uint32_t)test_random_bits(m->random) : 0;
    value = apply(m, TSR_OP_MULTIPLY, value, add_slot(m, load, choose_address(m, 1, broadcast, one_in(m, 3), 0)));
    m->made.launch.kernel.scalar_count = 1;
    value = apply(m, TSR_OP_ADD, value, add_line(m, (tsr_code){.kind = TSR_CODE_SCALAR}));
    if (tsr_dtype_kind(m->made.dtype) != TSR_KIND_SIGNED) return value;
    const int index = add_slot(m, (tsr_code){.kind = TSR_CODE_INDEX, .dtype = TSR_INT64},
                               (tsr_address){.buffer = -1, .offset = 5, .stride = {3, -7, 1, 11}});
    return apply(m, TSR_OP_ADD, value, apply(m, TSR_OP_CAST, index, 0));
}

static void add_cells(maker *m, tsr_arena *arena, uint32_t folded)
{
    tsr_launch *launch = &m->made.launch;
    const tsr_address *addresses[MOST_SLOTS];
    for (int slot = 0; slot < MOST_SLOTS; slot++) addresses[slot] = &m->addresses[slot];
    int64_t lo[MOST_AXES] = {0};
    launch->cells = TSR_NEW(arena, tsr_cell, 2);
    if (one_in(m, 3)) {
        const int axis = (int)test_random_int(m->random, 0, m->ndim - 1);
        int64_t hi[MOST_AXES];
        for (int i = 0; i < m->ndim; i++) hi[i] = i == axis ? 1 : m->shape[i];
        launch->cells[launch->cell_count++] = tsr_cell_make(arena, &launch->kernel, m->ndim, lo, hi, folded, addresses);
        lo[axis] = 1;
    }
    launch->cells[launch->cell_count++] =
        tsr_cell_make(arena, &launch->kernel, m->ndim, lo, m->shape, folded, addresses);
    launch->folds_overwrite = folded && launch->cell_count == 1 && one_in(m, 2);
}

test_launch test_launch_random(tsr_arena *arena, test_random *random, int64_t positions)
{
    static const tsr_dtype dtypes[] = {TSR_INT8,    TSR_UINT16,  TSR_INT32,     TSR_INT64,
                                       TSR_FLOAT32, TSR_FLOAT64, TSR_COMPLEX64, TSR_COMPLEX128};
    maker m = {.random = random, .code = TSR_NEW(arena, tsr_code, MOST_LINES), .made.elements = {1, 1, 1, 1}};
    m.made.dtype = dtypes[test_random_int(random, 0, TEST_COUNT(dtypes) - 1)];
    m.made.launch.kernel.code = m.code;
    choose_shape(&m, positions);
    const int value = add_value(&m);
    const uint32_t folded = one_in(&m, 2) ? (uint32_t)test_random_int(random, 1, (1 << m.ndim) - 1) : 0;
    if (!folded || one_in(&m, 4))
        add_slot(&m, (tsr_code){.kind = TSR_CODE_STORE, .argument = {value}},
                 choose_address(&m, 2, 0, false, one_in(&m, 2)));
    if (folded) {
        const tsr_op op = one_in(&m, 4) ? TSR_OP_MAXIMUM : TSR_OP_ADD;
        add_slot(&m, (tsr_code){.kind = TSR_CODE_FOLD, .op = op, .argument = {value}},
                 choose_address(&m, 3, folded, one_in(&m, 4), 0));
    }
    add_cells(&m, arena, folded);
    return m.made;
}
