#include "kernels/gpu/scan.h"

void tsr_scan_source(tsr_text *text, tsr_dtype dtype, int threads)
{
    const char *type = tsr_dtype_name(dtype);
    tsr_text_add(text, "#define ELEMENT tsr_%s\n#define ADD tsr_%s_add\n", type, type);
    tsr_text_add(
        text,
        "struct TSR_ENTRY { tsr_int64 offset[3], outer, length, inner, chunk_length, chunks, writes_sums, padding; };\n"
        "TSR_KERNEL(%d) TSR_ENTRY(TSR_GLOBAL char *b0, TSR_GLOBAL char *b1, TSR_GLOBAL char *b2,\n"
        "const struct TSR_ENTRY given)\n{\n"
        "const tsr_int64 place = (tsr_int64)TSR_GROUP * %d + TSR_THREAD, inner = given.inner;\n"
        "const tsr_int64 row = place / inner, plane = row / given.chunks;\n"
        "if (plane >= given.outer) return;\n"
        "TSR_GLOBAL const ELEMENT *terms = (TSR_GLOBAL const ELEMENT *)(b0 + given.offset[0]);\n"
        "TSR_GLOBAL ELEMENT *sums = (TSR_GLOBAL ELEMENT *)(b1 + given.offset[1]);\n"
        "TSR_GLOBAL ELEMENT *totals = (TSR_GLOBAL ELEMENT *)(b2 + given.offset[2]);\n"
        "const tsr_int64 first = (row - plane * given.chunks) * given.chunk_length, rest = given.length - first;\n"
        "const tsr_int64 count = rest < given.chunk_length ? rest : given.chunk_length;\n"
        "tsr_int64 at = (plane * given.length + first) * inner + (place - row * inner);\n"
        "ELEMENT total = terms[at];\n"
        "if (!given.writes_sums) {\n"
        "for (tsr_int64 i = 1; i < count; i++) total = ADD(total, terms[at + i * inner]);\n"
        "totals[place] = total;\n"
        "return;\n"
        "}\n"
        "if (first > 0) total = ADD(totals[place - inner], total);\n"
        "sums[at] = total;\n"
        "for (tsr_int64 i = 1; i < count; i++) sums[at + i * inner] = total = ADD(total, terms[at + i * inner]);\n"
        "}\n#undef ELEMENT\n#undef ADD\n",
        threads, threads);
}
