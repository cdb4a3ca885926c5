#include "kernels/gpu/matrix_chores.h"

static void add_transpose(tsr_text *text)
{
    tsr_text_add(text,
                 "if (c.kind == %d) {\n"
                 "const int side = %d, across = %d, x = TSR_THREAD %% side;\n"
                 "__shared__ T tile[side][side + 1];\n"
                 "const tsr_int64 down = (c.rows + side - 1) / side, along = (c.columns + side - 1) / side;\n"
                 "const tsr_int64 matrix = TSR_GROUP / (down * along), rest = TSR_GROUP %% (down * along);\n"
                 "const tsr_int64 top = rest / along * side, left = rest %% along * side;\n"
                 "for (int y = TSR_THREAD / side; y < side; y += across) {\n"
                 "const tsr_int64 i = top + y, j = left + x;\n"
                 "const bool is_dropped = (c.flags & %d && j > i) || (c.flags & %d && j < i);\n"
                 "if (i >= c.rows || j >= c.columns) continue;\n"
                 "tile[y][x] = is_dropped ? zero : c.from[matrix * c.from_matrix_step + i * c.from_row_step + j];\n"
                 "}\nTSR_BARRIER();\n"
                 "for (int y = TSR_THREAD / side; y < side; y += across)\n"
                 "if (top + x < c.rows && left + y < c.columns)\n"
                 "c.to[matrix * c.to_matrix_step + (left + y) * c.to_row_step + top + x] =\n"
                 "c.flags & %d ? OP(conj)(tile[x][y]) : tile[x][y];\n"
                 "return;\n}\n",
                 TSR_CHORE_TRANSPOSE, TSR_CHORE_TILE, TSR_CHORE_THREADS / TSR_CHORE_TILE, TSR_CHORE_KEEPS_UPPER,
                 TSR_CHORE_KEEPS_LOWER, TSR_CHORE_CONJUGATES);
}

/* A fault of 0 is the greatest of all once 1 is taken from it, so the least pivot wins whatever the order. */
static void add_searches(tsr_text *text)
{
    tsr_text_add(text,
                 "if ((c.kind == %d && OP(equal)(diagonal, zero)) || (c.kind == %d && OP(isnan)(diagonal))) {\n"
                 "unsigned *fault = (unsigned *)c.to + matrix, seen = *fault, before = ~seen;\n"
                 "while (seen != before && seen - 1 > j) seen = atomicCAS(fault, before = seen, (unsigned)j + 1);\n}\n"
                 "for (tsr_int64 i = 0; c.kind == %d && i < c.rows; i++)\n"
                 "if (!(OP(abs)(OP(subtract)(from[i * c.from_row_step + j], i == j ? one : zero)) * c.rows <= 0.5f))\n"
                 "*(int *)c.to = 1;\n",
                 TSR_CHORE_FIND_ZERO, TSR_CHORE_FIND_NAN, TSR_CHORE_FIND_DRIFT);
}

/* Thread j has column j. Each reflects its own column of the matrix `a`, and then of the identity. A column is divided
 * by its largest entry before it is squared, which cuBLAS's batched QR omits. */
static void add_householder(tsr_text *text)
{
    tsr_text_add(
        text,
        "if (c.kind == %d) {\n"
        "__shared__ T taus[%d];\n"
        "const int m = c.rows, n = c.columns, width = c.width, j = TSR_THREAD;\n"
        "T *a = (T *)c.from + TSR_GROUP * c.from_matrix_step, *q = c.to + TSR_GROUP * c.to_matrix_step;\n"
        "const auto reflect = [&](int k, T tau, T *column, int step) {\n"
        "T dot = column[k * step];\n"
        "for (int i = k + 1; i < m; i++) dot = OP(add)(dot, OP(multiply)(OP(conj)(a[i * n + k]), column[i * step]));\n"
        "dot = OP(multiply)(tau, dot);\n"
        "for (int i = k; i < m; i++)\n"
        "column[i * step] = OP(subtract)(column[i * step], i == k ? dot : OP(multiply)(a[i * n + k], dot));\n"
        "};\n",
        TSR_CHORE_QR, TSR_CHORE_THREADS);
    tsr_text_add(
        text, "for (int k = 0; k < n; k++) {\n"
              "REAL largest = 0, squares = 0;\n"
              "for (int i = k; i < m && j < m; i++) {\n"
              "const REAL size = OP(abs)(a[i * n + k]);\nif (size > largest || size != size) largest = size;\n}\n"
              "const REAL unit = largest > 0 ? largest : 1;\n"
              "for (int i = k; i < m && j < m; i++) {\n"
              "const REAL re = OP(real)(a[i * n + k]) / unit, im = OP(imag)(a[i * n + k]) / unit;\n"
              "squares += re * re + im * im;\n}\n"
              "const T first = OVER(a[k * n + k], unit);\n"
              "const REAL beta = OP(real)(first) < 0 ? sqrt(squares) : -sqrt(squares);\n"
              "const T head = OP(subtract)(first, OF_PARTS(beta, 0)), tau = largest == 0 ? zero : OVER(head, -beta);\n"
              "TSR_BARRIER();\n"
              "if (j == k) taus[k] = tau, a[k * n + k] = OF_PARTS(beta * unit, 0);\n"
              "if (j > k && j < m && largest != 0) a[j * n + k] = OP(divide)(OVER(a[j * n + k], unit), head);\n"
              "TSR_BARRIER();\n"
              "if (j > k && j < n) reflect(k, OP(conj)(tau), a + j, n);\n"
              "TSR_BARRIER();\n}\n"
              "for (int i = 0; i < n && j < n; i++)\n"
              "((T *)c.extra)[((tsr_int64)TSR_GROUP * n + i) * n + j] = j >= i ? a[i * n + j] : zero;\n"
              "for (int i = 0; i < m && j < width; i++) q[i * width + j] = i == j ? one : zero;\n"
              "for (int k = j < n ? j : n - 1; k >= 0 && j < width; k--) reflect(k, taus[k], q + j, width);\n"
              "return;\n}\n");
}

/* An insertion sort, since all but a few are in order already. Every thread takes the same path. */
static void add_sort(tsr_text *text)
{
    tsr_text_add(text,
                 "if (c.kind == %d) {\n"
                 "REAL *values = (REAL *)c.extra + TSR_GROUP * c.rows;\n"
                 "T *rows = c.to + TSR_GROUP * c.rows * c.width;\n"
                 "for (int i = 1; i < c.rows; i++)\n"
                 "for (int k = i; k > 0 && values[k] < values[k - 1]; k--) {\n"
                 "const REAL less = values[k], more = values[k - 1];\n"
                 "TSR_BARRIER();\n"
                 "if (TSR_THREAD == 0) values[k - 1] = less, values[k] = more;\n"
                 "for (int j = TSR_THREAD; j < c.width; j += %d) {\n"
                 "const T moved = rows[k * c.width + j];\n"
                 "rows[k * c.width + j] = rows[(k - 1) * c.width + j];\n"
                 "rows[(k - 1) * c.width + j] = moved;\n}\n"
                 "TSR_BARRIER();\n}\n"
                 "return;\n}\n",
                 TSR_CHORE_SORT, TSR_CHORE_THREADS);
}

void tsr_chore_source(tsr_text *text, tsr_dtype dtype)
{
    const char *real = tsr_dtype_name(tsr_dtype_real(dtype));
    tsr_text_add(
        text,
        "#define T tsr_%s\n#define REAL tsr_%s\n#define OP(name) TSR_JOIN(T, _##name)\n"
        "#define OF_PARTS OP(from_%s)\n#define OVER(a, x) OF_PARTS(OP(real)(a) / (x), OP(imag)(a) / (x))\n"
        "struct TSR_ENTRY { tsr_int64 kind, flags; T *to; const T *from; const void *extra;\n"
        "tsr_int64 batch, rows, columns, width, to_row_step, to_matrix_step, from_row_step, from_matrix_step,\n"
        "padding; };\n"
        "TSR_KERNEL(%d) TSR_ENTRY(const struct TSR_ENTRY c)\n{\n"
        "const T zero = OF_PARTS(0, 0), one = OF_PARTS(1, 0);\n",
        tsr_dtype_name(dtype), real, real, TSR_CHORE_THREADS);
    add_transpose(text);
    add_householder(text);
    add_sort(text);
    tsr_text_add(
        text,
        "const tsr_int64 place = (tsr_int64)TSR_GROUP * %d + TSR_THREAD;\n"
        "const tsr_int64 matrix = place / c.columns, j = place %% c.columns;\n"
        "if (matrix >= c.batch) return;\n"
        "const T *from = c.from + matrix * c.from_matrix_step;\n"
        "T *to = c.to + matrix * c.to_matrix_step + j;\n"
        "if (c.kind == %d) ((const T **)c.to)[matrix] = from;\n"
        "for (tsr_int64 i = 0; c.kind == %d && i < c.rows; i++)\n"
        "to[i * c.to_row_step] = i == j ? one : zero;\n"
        "for (tsr_int64 i = j + 1; c.kind == %d && i < c.rows; i++) to[i * c.to_row_step] = zero;\n"
        "const T diagonal = c.kind >= %d && c.kind <= %d ? from[j * (c.from_row_step + 1)] : one;\n"
        "if (c.kind == %d) {\n"
        "const tsr_int64 row = c.flags & %d ? ((const tsr_int64 *)c.extra)[place] : ((const int *)c.extra)[place];\n"
        "c.to[place] = row == j + 1 ? diagonal : OP(negative)(diagonal);\n}\n",
        TSR_CHORE_THREADS, TSR_CHORE_ADDRESSES, TSR_CHORE_IDENTITY, TSR_CHORE_CLEAR, TSR_CHORE_PIVOTS,
        TSR_CHORE_FIND_NAN, TSR_CHORE_PIVOTS, TSR_CHORE_WIDE_PIVOTS);
    add_searches(text);
    tsr_text_add(text, "}\n#undef T\n#undef REAL\n#undef OP\n#undef OF_PARTS\n#undef OVER\n");
}

int64_t tsr_chore_groups(const tsr_chore *chore)
{
    if (chore->kind == TSR_CHORE_QR || chore->kind == TSR_CHORE_SORT) return chore->batch;
    if (chore->kind != TSR_CHORE_TRANSPOSE)
        return (chore->batch * chore->columns + TSR_CHORE_THREADS - 1) / TSR_CHORE_THREADS;
    const int64_t down = (chore->rows + TSR_CHORE_TILE - 1) / TSR_CHORE_TILE;
    return chore->batch * down * ((chore->columns + TSR_CHORE_TILE - 1) / TSR_CHORE_TILE);
}
