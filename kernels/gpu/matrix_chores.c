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

static void add_reflections(tsr_text *text)
{
    tsr_text_add(
        text,
        "for (tsr_int64 k = j < c.depth ? j : c.depth - 1; c.kind == %d && k >= 0; k--) {\n"
        "const T *v = from + k * c.from_row_step;\n"
        "T dot = to[k * c.to_row_step];\n"
        "for (tsr_int64 i = k + 1; i < c.rows; i++)\n"
        "dot = OP(add)(dot, OP(multiply)(OP(conj)(v[i]), to[i * c.to_row_step]));\n"
        "dot = OP(multiply)(((const T *)c.extra)[matrix * c.depth + k], dot);\n"
        "for (tsr_int64 i = k; i < c.rows; i++)\n"
        "to[i * c.to_row_step] = OP(subtract)(to[i * c.to_row_step], i == k ? dot : OP(multiply)(v[i], dot));\n"
        "}\n",
        TSR_CHORE_FORM_Q);
}

void tsr_chore_source(tsr_text *text, tsr_dtype dtype)
{
    tsr_text_add(
        text,
        "#define T tsr_%s\n#define OP(name) TSR_JOIN(T, _##name)\n"
        "struct TSR_ENTRY { tsr_int64 kind, flags; T *to; const T *from; const void *extra;\n"
        "tsr_int64 batch, rows, columns, depth, to_row_step, to_matrix_step, from_row_step, from_matrix_step,\n"
        "padding; };\n"
        "TSR_KERNEL(%d) TSR_ENTRY(const struct TSR_ENTRY c)\n{\n"
        "const T zero = OP(from_int64)(0), one = OP(from_int64)(1);\n",
        tsr_dtype_name(dtype), TSR_CHORE_THREADS);
    add_transpose(text);
    tsr_text_add(
        text,
        "const tsr_int64 place = (tsr_int64)TSR_GROUP * %d + TSR_THREAD;\n"
        "const tsr_int64 matrix = place / c.columns, j = place %% c.columns;\n"
        "if (matrix >= c.batch) return;\n"
        "const T *from = c.from + matrix * c.from_matrix_step;\n"
        "T *to = c.to + matrix * c.to_matrix_step + j;\n"
        "if (c.kind == %d) ((const T **)c.to)[matrix] = from;\n"
        "for (tsr_int64 i = 0; (c.kind == %d || c.kind == %d) && i < c.rows; i++)\n"
        "to[i * c.to_row_step] = i == j ? one : zero;\n"
        "for (tsr_int64 i = j + 1; c.kind == %d && i < c.rows; i++) to[i * c.to_row_step] = zero;\n"
        "const T diagonal = c.kind >= %d && c.kind <= %d ? from[j * (c.from_row_step + 1)] : one;\n"
        "if (c.kind == %d) {\n"
        "const tsr_int64 row = c.flags & %d ? ((const tsr_int64 *)c.extra)[place] : ((const int *)c.extra)[place];\n"
        "c.to[place] = row == j + 1 ? diagonal : OP(negative)(diagonal);\n}\n",
        TSR_CHORE_THREADS, TSR_CHORE_ADDRESSES, TSR_CHORE_IDENTITY, TSR_CHORE_FORM_Q, TSR_CHORE_CLEAR, TSR_CHORE_PIVOTS,
        TSR_CHORE_FIND_NAN, TSR_CHORE_PIVOTS, TSR_CHORE_WIDE_PIVOTS);
    add_searches(text);
    add_reflections(text);
    tsr_text_add(text, "}\n#undef T\n#undef OP\n");
}

int64_t tsr_chore_groups(const tsr_chore *chore)
{
    if (chore->kind != TSR_CHORE_TRANSPOSE)
        return (chore->batch * chore->columns + TSR_CHORE_THREADS - 1) / TSR_CHORE_THREADS;
    const int64_t down = (chore->rows + TSR_CHORE_TILE - 1) / TSR_CHORE_TILE;
    return chore->batch * down * ((chore->columns + TSR_CHORE_TILE - 1) / TSR_CHORE_TILE);
}
