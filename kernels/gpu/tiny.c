#include "kernels/gpu/tiny.h"

#include "kernels/scalar/source.h"

/* It leaves the kernel open, with `place` as the thread's problem and p0, p1 and so on as the buffers. */
static void begin_kernel(tsr_text *text, tsr_dtype dtype, int order, bool unrolls, int buffers)
{
    if (tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX) tsr_text_add(text, "#define TINY_COMPLEX\n");
    tsr_text_add(text,
                 "#define T tsr_%s\n#define TINY(name) TSR_JOIN(TSR_ENTRY, _##name)\n"
                 "#define TINY_ORDER %d\n#define TINY_LANES 1\n"
                 "#ifdef __CUDACC__\n#define TINY_FUNCTION static __device__ __forceinline__\n#define TINY_UNROLL %s\n"
                 "#else\n#define TINY_FUNCTION TSR_FUNCTION\n#define TINY_UNROLL\n#endif\n%s"
                 "struct TSR_ENTRY { tsr_int64 offset[%d], count, length, inner; };\nTSR_KERNEL(%d) TSR_ENTRY(",
                 tsr_dtype_name(dtype), order, unrolls ? "_Pragma(\"unroll\")" : "_Pragma(\"unroll 1\")",
                 tsr_source_tiny(), TSR_TINY_SYSTEM_BUFFERS, TSR_TINY_THREADS);
    for (int i = 0; i < buffers; i++) tsr_text_add(text, "TSR_GLOBAL char *b%d, ", i);
    tsr_text_add(text,
                 "const struct TSR_ENTRY given)\n{\nconst tsr_int64 place = (tsr_int64)TSR_GROUP * %d + TSR_THREAD;\n"
                 "if (place >= given.count) return;\n",
                 TSR_TINY_THREADS);
    for (int i = 0; i < buffers; i++) tsr_text_add(text, "TSR_GLOBAL char *p%d = b%d + given.offset[%d];\n", i, i, i);
}

static void end_kernel(tsr_text *text)
{
    tsr_text_add(text, "}\n#undef T\n#undef TINY\n#undef TINY_COMPLEX\n#undef TINY_ORDER\n#undef TINY_LANES\n"
                       "#undef TINY_FUNCTION\n#undef TINY_UNROLL\n");
}

void tsr_tiny_matrices_source(tsr_text *text, const tsr_matrices *problem)
{
    /* Beyond this order, unrolled rotations take seconds to compile. */
    enum { MOST_UNROLLED_ITERATION = 4 };
    const tsr_matrix_options *options = &problem->options;
    const int rows = (int)problem->rows, columns = (int)problem->columns, width = (int)options->width;
    const bool unrolls = options->task < TSR_MATRIX_EIGH || rows <= MOST_UNROLLED_ITERATION;
    begin_kernel(text, problem->dtype, rows, unrolls, TSR_TINY_MATRIX_BUFFERS);
    for (int i = 0; i < tsr_matrix_result_count(options); i++)
        tsr_text_add(text, "p%d += place * %zu;\n", 2 + i, tsr_matrix_result_bytes(problem, i));
    tsr_text_add(text,
                 "((TSR_GLOBAL tsr_int32 *)p5)[place] = TINY(task)(%d, %d, %d, %d, %d, %d,\n"
                 "(TSR_GLOBAL const T *)p0 + place * %d, (TSR_GLOBAL const T *)p1 + place * %d, p2,\n"
                 "(TSR_GLOBAL T *)p3, (TSR_GLOBAL T *)p4);\n",
                 (int)options->task, rows, columns, width, options->is_upper, options->has_unit_diagonal,
                 rows * columns, problem->b >= 0 ? rows * width : 0);
    end_kernel(text);
}

/* The work arrays have the lines side by side, however the operands have them. */
void tsr_tridiagonal_source(tsr_text *text, const tsr_tridiagonal *problem)
{
    begin_kernel(text, problem->dtype, 1, true, TSR_TINY_SYSTEM_BUFFERS);
    tsr_text_add(text,
                 "const tsr_int64 first = place / given.inner * given.length * given.inner + place %% given.inner;\n");
    for (int i = 0; i < TSR_BANDS + 2; i++) {
        const bool is_shared = i < TSR_BANDS && problem->is_shared[i];
        tsr_text_add(text, "const TINY(lines) l%d = {(TSR_GLOBAL T *)p%d%s, 0};\n", i, i,
                     is_shared ? ", 1" : " + first, given.inner");
    }
    tsr_text_add(text, "const TINY(lines) near = {(TSR_GLOBAL T *)p6 + place, given.count, 0};\n"
                       "const TINY(lines) far = {near.at + given.count * given.length, given.count, 0};\n"
                       "TINY(tridiagonal)(given.length, 1, l0, l1, l2, l3, l4, near, far,\n"
                       "(TSR_GLOBAL tsr_int32 *)p5 + place);\n");
    end_kernel(text);
}
