/* Generated kernels compile for CUDA. This needs the toolkit, but no GPU: the queue here compiles and runs nothing. */
#include <dlfcn.h>
#include <stdlib.h>

#include "backends/common/queue.h"
#include "kernels/gpu/contraction.h"
#include "kernels/gpu/hermitian.h"
#include "kernels/gpu/matrix_chores.h"
#include "src/device/indexing.h"
#include "src/device/linalg.h"
#include "src/device/ordering.h"
#include "src/device/registry.h"
#include "src/device/stencil.h"
#include "tests/support/launches.h"

enum { ARCHITECTURE = 90, OPERANDS = 3, RESULTS = TSR_MAX_SLOTS - OPERANDS };

static tsr_status (*compile_for_cuda)(const char *source, int architecture, void **binary, size_t *bytes);

/* It gives no binary, so nothing is kept on disk and every run of the suite compiles. */
static tsr_status compile(tsr_queue *queue, const char *source, void **program, void **binary, size_t *bytes)
{
    (void)queue;
    *binary = NULL;
    return compile_for_cuda(source, ARCHITECTURE, program, bytes);
}

static void unload(tsr_queue *queue, void *program)
{
    (void)queue;
    free(program);
}

static tsr_status find(tsr_queue *queue, void *program, const char *name, void **kernel)
{
    (void)queue, (void)name;
    *kernel = program;
    return TSR_OK;
}

static tsr_status allocate(void *state, size_t bytes, void **base)
{
    (void)bytes;
    *base = state;
    return TSR_OK;
}

static void release(void *state, void *base, size_t bytes)
{
    (void)state, (void)base, (void)bytes;
}

static tsr_status upload(void *state, tsr_memory to, const void *from, size_t bytes)
{
    (void)state, (void)to, (void)from, (void)bytes;
    return TSR_OK;
}

typedef struct fixture {
    tsr_queue queue;
    tsr_arena arena;
    uint64_t counters[TSR_COUNTER_COUNT];
    TSR_LIST(void *) prepared;
} fixture;

static void start(fixture *f)
{
    static const tsr_driver driver = {.compile = compile, .unload = unload, .find = find};
    static const tsr_backend backend = {.allocate = allocate, .free = release, .upload = upload};
    *f = (fixture){.queue = {.backend = &backend,
                             .driver = &driver,
                             .info.has_float64 = 1,
                             .tuning = tsr_tuning_default(132, 1024),
                             .counters = f->counters}};
}

static void add_launch(fixture *f, const tsr_launch *launch)
{
    const int at = TSR_PUSH(&f->arena, f->prepared, NULL);
    check_ok(tsr_queue_prepare_launch(&f->queue, launch, &f->prepared.at[at]));
}

static void compile_and_finish(fixture *f, int fewest_kernels)
{
    check_ok(tsr_queue_build(&f->queue));
    check_true(f->counters[TSR_COUNTER_COMPILATIONS] >= (uint64_t)fewest_kernels);
    for (int i = 0; i < f->prepared.count; i++) tsr_queue_release_launch(&f->queue, f->prepared.at[i]);
    tsr_queue_clear(&f->queue);
    tsr_arena_free(&f->arena);
}

/* Add a kernel that loads a bool and two operands, and then stores each applied line or runs each fold. */
static void add_kernel(fixture *f, tsr_dtype dtype, const tsr_code *lines, int count)
{
    const bool folds = lines->kind == TSR_CODE_FOLD;
    tsr_code *code = TSR_NEW(&f->arena, tsr_code, OPERANDS + 2 * count);
    for (int i = 0; i < OPERANDS; i++)
        code[i] = (tsr_code){.kind = TSR_CODE_LOAD, .dtype = i ? dtype : TSR_BOOL, .slot = i};
    for (int i = 0; i < count; i++) {
        code[OPERANDS + i] = lines[i];
        code[OPERANDS + count + i] =
            (tsr_code){.kind = TSR_CODE_STORE, .dtype = lines[i].dtype, .argument = {OPERANDS + i}};
        code[OPERANDS + (folds ? 0 : count) + i].slot = OPERANDS + i;
    }
    int64_t extent = 100, strides[] = {0, 1};
    tsr_access access[TSR_MAX_SLOTS];
    for (int i = 0; i < OPERANDS + count; i++) access[i] = (tsr_access){i, 0, &strides[i < OPERANDS || !folds]};
    tsr_cell cell = {.loop_count = 1, .extent = &extent, .folded = folds, .access = access};
    const tsr_kernel kernel = {OPERANDS + (folds ? 1 : 2) * count, OPERANDS + count, 0, code};
    add_launch(f, &(tsr_launch){.kernel = kernel, .cell_count = 1, .cells = &cell});
}

static void add_operations(fixture *f, tsr_dtype dtype)
{
    tsr_code lines[TSR_OP_COUNT + TSR_DTYPE_COUNT];
    int count = 0;
    for (tsr_op op = 0; op < TSR_OP_COUNT; op++) {
        if (!tsr_op_takes(op, dtype)) continue;
        tsr_code *line = &lines[count++];
        *line = (tsr_code){.kind = TSR_CODE_APPLY, .op = op, .dtype = tsr_op_result(op, dtype)};
        for (int i = 0; i < tsr_op_arity(op); i++) line->argument[i] = OPERANDS - tsr_op_arity(op) + i;
    }
    for (int to = 0; to < TSR_DTYPE_COUNT; to++)
        lines[count++] = (tsr_code){.kind = TSR_CODE_APPLY, .op = TSR_OP_CAST, .dtype = to, .argument = {1}};
    for (int done = 0; done < count; done += RESULTS)
        add_kernel(f, dtype, lines + done, count - done < RESULTS ? count - done : RESULTS);
}

static void every_operation_and_cast_compiles_in_every_dtype(void **state)
{
    (void)state;
    fixture f;
    start(&f);
    for (tsr_dtype dtype = 0; dtype <= TSR_COMPLEX128; dtype++) add_operations(&f, dtype);
    compile_and_finish(&f, TSR_DTYPE_COUNT);
}

static void every_fold_compiles_in_every_dtype(void **state)
{
    (void)state;
    static const tsr_op ops[] = {TSR_OP_ADD, TSR_OP_MULTIPLY, TSR_OP_MAXIMUM, TSR_OP_MINIMUM};
    fixture f;
    start(&f);
    for (tsr_dtype dtype = 0; dtype <= TSR_COMPLEX128; dtype++) {
        tsr_code lines[TEST_COUNT(ops)];
        for (int i = 0; i < TEST_COUNT(ops); i++)
            lines[i] = (tsr_code){.kind = TSR_CODE_FOLD, .op = ops[i], .dtype = dtype, .argument = {1}};
        if (dtype != TSR_FLOAT16) add_kernel(&f, dtype, lines, TEST_COUNT(ops));
    }
    compile_and_finish(&f, TSR_DTYPE_COUNT - 1);
}

static void kernels_for_large_cells_compile(void **state)
{
    (void)state;
    const int count = test_is_full() ? 200 : 30;
    fixture f;
    start(&f);
    test_random random = {7};
    for (int i = 0; i < count; i++) {
        const test_launch given = test_launch_random(&f.arena, &random, INT64_C(1) << 25);
        add_launch(&f, tsr_arena_copy(&f.arena, &given.launch, sizeof given.launch));
    }
    compile_and_finish(&f, count / 2);
}

/* Tiled, direct, split and small passes, with permuted and padded indices. */
static void contractions_compile_in_every_dtype(void **state)
{
    (void)state;
    static const tsr_contraction forms[] = {
        {.rows = {2, {{45, 2050, 0, 1}, {41, 1, 0, 45}}},
         .columns = {1, {{70, 0, 50, 1845}}},
         .inner = {1, {{50, 41, 1, 0}}}},
        {.rows = {1, {{20, 1, 0, 1}}}, .columns = {1, {{20, 0, 1, 20}}}, .inner = {1, {{100000, 20, 20, 0}}}},
        {.rows = {1, {{100000, 1, 0, 1}}}, .inner = {1, {{9, 100000, 1, 0}}}},
        {.inner = {1, {{9, 1, 1, 0}}}}};
    enum { FORMS = sizeof forms / sizeof *forms };
    fixture f;
    start(&f);
    void *prepared[2][TSR_DTYPE_COUNT][FORMS] = {0};
    for (int units = 0; units < 2; units++)
        for (int dtype = 0; dtype < TSR_DTYPE_COUNT; dtype++)
            for (int i = 0; i < FORMS && dtype != TSR_FLOAT16; i++) {
                tsr_contraction contraction = forms[i];
                contraction.dtype = (tsr_dtype)dtype;
                f.queue.tuning.matrix_bytes = units * (227 << 10);
                check_equal(tsr_contraction_suits_matrix_units(&f.queue.tuning, &contraction),
                            units && dtype == TSR_FLOAT64 && i < 2);
                check_ok(tsr_queue_contraction.prepare(&f.queue, &contraction, &prepared[units][dtype][i]));
            }
    check_ok(tsr_queue_build(&f.queue));
    for (size_t i = 0; i < sizeof prepared / sizeof(void *); i++)
        if (((void **)prepared)[i]) tsr_queue_contraction.release(&f.queue, ((void **)prepared)[i]);
    compile_and_finish(&f, TSR_DTYPE_COUNT);
}

static void scans_compile_in_every_dtype(void **state)
{
    (void)state;
    fixture f;
    start(&f);
    void *prepared[TSR_DTYPE_COUNT] = {0};
    for (tsr_dtype dtype = 0; dtype <= TSR_COMPLEX128; dtype++)
        if (dtype != TSR_FLOAT16)
            check_ok(tsr_queue_scan.prepare(&f.queue, &(tsr_scan){dtype, 2, 1000, 1 + dtype % 2, 0, 1, TSR_OP_ADD},
                                            &prepared[dtype]));
    check_ok(tsr_queue_build(&f.queue));
    for (int i = 0; i < TSR_DTYPE_COUNT; i++) tsr_queue_scan.release(&f.queue, prepared[i]);
    compile_and_finish(&f, TSR_DTYPE_COUNT - 1);
}

static void the_symmetry_of_spectra_compiles(void **state)
{
    (void)state;
    fixture f;
    start(&f);
    tsr_queue_kernel *kernels[2] = {0};
    for (int i = 0; i < 2; i++) {
        const tsr_dtype dtype = i ? TSR_COMPLEX128 : TSR_COMPLEX64;
        tsr_text source = {0};
        tsr_hermitian_source(&source, dtype, f.queue.tuning.threads);
        check_ok(tsr_queue_request(&f.queue, &source, 1U << dtype, &kernels[i]));
        tsr_text_free(&source);
    }
    check_ok(tsr_queue_build(&f.queue));
    for (int i = 0; i < 2; i++) tsr_queue_release(&f.queue, kernels[i]);
    compile_and_finish(&f, 2);
}

static void linear_algebra_compiles(void **state)
{
    (void)state;
    static const tsr_dtype dtypes[] = {TSR_FLOAT32, TSR_COMPLEX128};
    fixture f;
    start(&f);
    void *prepared[TSR_MATRIX_EIG + 1] = {0};
    for (tsr_matrix_task task = 0; task < TSR_MATRIX_EIG; task++) {
        const tsr_matrices problem = {{task, .width = 3}, dtypes[task % 2], 100, 3, .columns = 3};
        check_ok(tsr_queue_tiny_matrices.prepare(&f.queue, &problem, &prepared[task]));
    }
    check_ok(
        tsr_queue_tridiagonal.prepare(&f.queue, &(tsr_tridiagonal){.dtype = TSR_COMPLEX64}, &prepared[TSR_MATRIX_EIG]));
    tsr_queue_kernel *chores[2] = {0};
    for (int i = 0; i < 2; i++) {
        tsr_text source = {0};
        tsr_chore_source(&source, dtypes[i]);
        check_ok(tsr_queue_request(&f.queue, &source, 1U << dtypes[i], &chores[i]));
        tsr_text_free(&source);
    }
    check_ok(tsr_queue_build(&f.queue));
    for (int i = 0; i < TSR_MATRIX_EIG; i++) tsr_queue_tiny_matrices.release(&f.queue, prepared[i]);
    tsr_queue_tridiagonal.release(&f.queue, prepared[TSR_MATRIX_EIG]);
    for (int i = 0; i < 2; i++) tsr_queue_release(&f.queue, chores[i]);
    compile_and_finish(&f, TSR_MATRIX_EIG + 3);
}

static void exact_sums_compile(void **state)
{
    (void)state;
    fixture f;
    start(&f);
    void *narrow = NULL, *wide = NULL;
    check_ok(tsr_queue_exact_sum.prepare(&f.queue, &(tsr_exact_sums){.dtype = TSR_FLOAT32}, &narrow));
    check_ok(tsr_queue_exact_sum.prepare(&f.queue, &(tsr_exact_sums){.dtype = TSR_COMPLEX128}, &wide));
    check_ok(tsr_queue_build(&f.queue));
    tsr_queue_exact_sum.release(&f.queue, narrow);
    tsr_queue_exact_sum.release(&f.queue, wide);
    compile_and_finish(&f, 2);
}

/* It stores x less the greatest of its row, and folds that across the rows unless they are too long to hold. */
static void nests_compile_for_short_and_long_rows(void **state)
{
    (void)state;
    static const tsr_dtype dtypes[] = {TSR_INT8, TSR_FLOAT32, TSR_COMPLEX128};
    static const int64_t widths[] = {3001, 100001, 20};
    enum { COUNT = TEST_COUNT(dtypes) };
    fixture f;
    start(&f);
    f.queue.tuning.warp = 32;
    f.queue.tuning.most_threads = 1024;
    void *prepared[COUNT] = {0};
    for (int i = 0; i < COUNT; i++) {
        const tsr_code code[] = {{TSR_CODE_LOAD, .dtype = dtypes[i]},
                                 {TSR_CODE_APPLY, TSR_OP_MAXIMUM, dtypes[i], .argument = {0}},
                                 {TSR_CODE_APPLY, TSR_OP_SUBTRACT, dtypes[i], .argument = {0, 1}},
                                 {TSR_CODE_STORE, .dtype = dtypes[i], .slot = 1, .argument = {2}},
                                 {TSR_CODE_FOLD, TSR_OP_ADD, dtypes[i], .slot = 2, .argument = {2}}};
        int64_t extent[] = {5001, widths[i]}, dense[] = {widths[i], 1}, across[] = {0, 1};
        tsr_access access[] = {{0, 0, dense}, {1, 0, dense}, {2, 0, across}};
        const int folds = widths[i] < 10000;
        const tsr_nest nest = {{4 + folds, 2 + folds, 0, code}, {2, extent, 2, access}, .folds_row[1] = true};
        check_ok(tsr_queue_nest.prepare(&f.queue, &nest, &prepared[i]));
    }
    check_ok(tsr_queue_build(&f.queue));
    for (int i = 0; i < COUNT; i++) tsr_queue_nest.release(&f.queue, prepared[i]);
    compile_and_finish(&f, COUNT);
}

static void stencils_compile_on_every_grid(void **state)
{
    (void)state;
    static const tsr_dtype dtypes[] = {TSR_FLOAT16, TSR_COMPLEX128, TSR_INT8};
    enum { COUNT = TEST_COUNT(dtypes) };
    fixture f;
    start(&f);
    void *prepared[COUNT] = {0};
    for (int i = 0; i < COUNT; i++) {
        const tsr_code code[] = {{TSR_CODE_LOAD, .dtype = dtypes[i]},
                                 {TSR_CODE_SCALAR, .dtype = dtypes[i]},
                                 {TSR_CODE_APPLY, TSR_OP_ADD, dtypes[i], .argument = {0, 1}},
                                 {TSR_CODE_STORE, .dtype = dtypes[i], .slot = 1, .argument = {2}}};
        const tsr_region domain = {.hi = {i > 1 ? 50 : 1, i > 0 ? 60 : 1, 700}}, margin = {.hi = {0, 0, 1}};
        const tsr_patch input = {tsr_region_widened(domain, &margin), 0, .stride = {42060, 701, 1}};
        const tsr_patch output = {domain, 1, .stride = {42000, 700, 1}};
        const tsr_field fields[] = {{dtypes[i], margin, 1, .inputs = &input},
                                    {dtypes[i], .output_count = 1, .outputs = &output}};
        const tsr_field_access slots[] = {{0, .shift = {0, 0, 1}}, {.field = 1}};
        const tsr_stage stage = {{4, 2, 1, code}, .box = domain, .slots = slots};
        const tsr_stencil stencil = {domain, margin, i + 1, 2, 1, 1, fields, .stages = &stage};
        check_ok(tsr_queue_stencil.prepare(&f.queue, &stencil, &prepared[i]));
    }
    check_ok(tsr_queue_build(&f.queue));
    for (int i = 0; i < COUNT; i++) tsr_queue_stencil.release(&f.queue, prepared[i]);
    compile_and_finish(&f, COUNT);
}

static void sorts_compile_in_every_size(void **state)
{
    (void)state;
    static const tsr_dtype dtypes[] = {TSR_INT8, TSR_FLOAT16, TSR_INT32, TSR_FLOAT64};
    fixture f;
    start(&f);
    void *sorts[TEST_COUNT(dtypes)][2], *bisections[TEST_COUNT(dtypes)], *merges[TEST_COUNT(dtypes)];
    for (int i = 0; i < TEST_COUNT(dtypes); i++) {
        check_ok(tsr_queue_sort.prepare(&f.queue, &(tsr_sort_rows){dtypes[i], 2, .length = 100}, &sorts[i][0]));
        check_ok(tsr_queue_sort.prepare(&f.queue, &(tsr_sort_rows){dtypes[i], 2, 9000, .positions = i % 2 - 1},
                                        &sorts[i][1]));
        check_ok(
            tsr_queue_bisect.prepare(&f.queue, &(tsr_bisection){dtypes[i], 9, 9, .seeks_keys = i % 2}, &bisections[i]));
        check_ok(tsr_queue_merge.prepare(&f.queue, &(tsr_merging){dtypes[i], .count = 9}, &merges[i]));
    }
    check_ok(tsr_queue_build(&f.queue));
    for (int i = 0; i < TEST_COUNT(dtypes); i++) {
        tsr_queue_sort.release(&f.queue, sorts[i][0]);
        tsr_queue_sort.release(&f.queue, sorts[i][1]);
        tsr_queue_bisect.release(&f.queue, bisections[i]);
        tsr_queue_merge.release(&f.queue, merges[i]);
    }
    compile_and_finish(&f, 5 * TEST_COUNT(dtypes));
}

static void gathers_and_scatters_compile(void **state)
{
    (void)state;
    const tsr_indexing rows = {TSR_COMPLEX128, TSR_OP_ADD, .count = 9, 9, .item_stride = 1, 1, 2, 1};
    const tsr_indexing distinct = {TSR_FLOAT16, TSR_OP_MAXIMUM, true, 9, 9, .cell_loops = 1};
    const tsr_indexing vast = {TSR_INT8, TSR_OP_CAST, .count = 9, INT64_C(1) << 40, .cell_loops = 1};
    const tsr_compression elements = {TSR_COMPLEX64, .length = 9}, positions = {TSR_INT64, 9, .gives_positions = true};
    struct {
        const tsr_routine *routine;
        const void *problem;
        void *prepared;
    } uses[] = {{&tsr_queue_survey, .problem = &vast},       {&tsr_queue_gather, .problem = &rows},
                {&tsr_queue_scatter, .problem = &rows},      {&tsr_queue_scatter, .problem = &distinct},
                {&tsr_queue_scatter, .problem = &vast},      {&tsr_queue_compress, .problem = &elements},
                {&tsr_queue_compress, .problem = &positions}};
    fixture f;
    start(&f);
    for (int i = 0; i < TEST_COUNT(uses); i++)
        check_ok(uses[i].routine->prepare(&f.queue, uses[i].problem, &uses[i].prepared));
    check_ok(tsr_queue_build(&f.queue));
    for (int i = 0; i < TEST_COUNT(uses); i++) uses[i].routine->release(&f.queue, uses[i].prepared);
    compile_and_finish(&f, TEST_COUNT(uses));
}

int main(void)
{
    const tsr_backend *backend = NULL;
    if (tsr_registry_backend("cuda", &backend) != TSR_OK) {
        print_message("skipped: %s\n", tsr_error_message());
        return TEST_SKIPPED;
    }
    Dl_info module = {0};
    dladdr(backend, &module);
    *(void **)&compile_for_cuda = dlsym(dlopen(module.dli_fname, RTLD_NOW), "tsr_cuda_compile");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_and_cast_compiles_in_every_dtype),
        cmocka_unit_test(every_fold_compiles_in_every_dtype),
        cmocka_unit_test(contractions_compile_in_every_dtype),
        cmocka_unit_test(scans_compile_in_every_dtype),
        cmocka_unit_test(sorts_compile_in_every_size),
        cmocka_unit_test(gathers_and_scatters_compile),
        cmocka_unit_test(the_symmetry_of_spectra_compiles),
        cmocka_unit_test(exact_sums_compile),
        cmocka_unit_test(linear_algebra_compiles),
        cmocka_unit_test(nests_compile_for_short_and_long_rows),
        cmocka_unit_test(stencils_compile_on_every_grid),
        cmocka_unit_test(kernels_for_large_cells_compile),
    };
    return cmocka_run_group_tests_name("NVRTC", tests, NULL, NULL);
}
