#include "kernels/gpu/hermitian.h"

void tsr_hermitian_source(tsr_text *text, tsr_dtype dtype, int threads)
{
    const char *type = tsr_dtype_name(dtype);
    tsr_text_add(
        text,
        "struct TSR_ENTRY { tsr_int64 offset, batch, rows, columns, length, planes; };\n"
        "TSR_KERNEL(%d) TSR_ENTRY(TSR_GLOBAL char *b0, const struct TSR_ENTRY given)\n{\n"
        "const tsr_int64 place = (tsr_int64)TSR_GROUP * %d + TSR_THREAD, line = place / given.planes;\n"
        "const tsr_int64 rows = given.rows, columns = given.columns, waves = given.length / 2 + 1;\n"
        "const tsr_int64 column = line %% columns, row = line / columns %% rows, item = line / columns / rows;\n"
        "const tsr_int64 opposite = (item * rows + (rows - row) %% rows) * columns + (columns - column) %% columns;\n"
        "if (item >= given.batch || opposite < line) return;\n"
        "TSR_GLOBAL tsr_%s *plane = (TSR_GLOBAL tsr_%s *)(b0 + given.offset) + place %% given.planes * (waves - 1);\n"
        "tsr_%s mean = plane[line * waves], other = plane[opposite * waves];\n"
        "mean.re = mean.re / 2 + other.re / 2;\n"
        "mean.im = opposite == line ? 0 : mean.im / 2 - other.im / 2;\n"
        "plane[line * waves] = mean;\n"
        "mean.im = -mean.im;\n"
        "plane[opposite * waves] = mean;\n"
        "}\n",
        threads, threads, type, type, type);
}
