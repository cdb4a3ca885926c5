/* Generated code that stores whole cache lines. */
#include "kernels/cpu/prefetch.h"
#include "kernels/jit/fused_parts.h"

void tsr_fused_line_macros(tsr_text *text)
{
    tsr_text_add(
        text,
        "#if defined __AVX512F__\n#define PIECE 64\n#elif defined __AVX__\n#define PIECE 32\n"
        "#else\n#define PIECE 16\n#endif\n"
        "typedef long long tsr_piece __attribute__((vector_size(PIECE)));\n"
        "#define STORE(to, from) (to) = (from)\n#if defined __AVX__\n#define STREAM(to, from) __asm__(\"vmovntdq %%1, "
        "%%0\" : \"=m\"(to) : \"v\"(from))\n"
        "#elif defined __x86_64__\n#define STREAM(to, from) __asm__(\"movntdq %%1, %%0\" : \"=m\"(to) : \"x\"(from))\n"
        "#else\n#define STREAM STORE\n#endif\n");
}

/* At either end of a row a whole line's worth is computed, from inside the row, and only the end's own part stored. */
static void write_row_end(tsr_text *text, const tsr_fused_code *code)
{
    tsr_text_add(text,
                 "const int64_t from = side ? last : 0, to = side ? width : first;\nif (from < to) {\n"
                 "start = side ? width - %d : 0;\n",
                 code->lanes);
    tsr_fused_loop(text, code, false);
    tsr_fused_open_loop(text, code, false);
    tsr_text_add(text, "if (i >= from && i < to) p%d[i] = line.at[j];\n}\n}\n", code->count - 1);
}

static void write_join(tsr_text *text, const tsr_fused_code *code, int at)
{
    const int skew = code->operand[at].skew, words = skew * (int)tsr_dtype_size(code->code[at].dtype) / 4;
    tsr_text_add(text,
                 "struct { _Alignas(%d) tsr_%s at[%d]; } joined%d;\n{\ntsr_piece next, both;\n"
                 "__builtin_memcpy(&next, p%d + start + %d, PIECE);\n"
                 "__asm__(\"valignd $%d, %%2, %%1, %%0\" : \"=v\"(both) : \"v\"(next), \"v\"(held%d));\n"
                 "*(tsr_piece *)joined%d.at = both;\nheld%d = next;\n}\n",
                 TSR_CACHE_LINE, tsr_dtype_name(code->code[at].dtype), code->lanes, at, at, code->lanes - skew, words,
                 at, at, at);
}

static void write_whole_lines(tsr_text *text, const tsr_fused_code *code)
{
    tsr_fused_code joining = *code;
    joining.joins_lines = true;
    for (int i = 0; i < code->count; i++)
        if (code->operand[i].skew)
            tsr_text_add(text, "tsr_piece held%d;\n__builtin_memcpy(&held%d, p%d + first - %d, PIECE);\n", i, i, i,
                         code->operand[i].skew);
    tsr_text_add(text, "#pragma GCC unroll 1\nfor (start = first; start < last; start += %d) {\n", code->lanes);
    tsr_fused_prefetches(text, code, true);
    for (int i = 0; i < code->count; i++)
        if (code->operand[i].skew) write_join(text, code, i);
    tsr_fused_loop(text, &joining, false);
    tsr_text_add(
        text,
        "for (int k = 0; k < %d / PIECE; k++) %s(((tsr_piece *)(p%d + start))[k], ((tsr_piece *)line.at)[k]);\n}\n",
        TSR_CACHE_LINE, code->streams ? "STREAM" : "STORE", code->count - 1);
}

void tsr_fused_lines(tsr_text *text, const tsr_fused_code *code)
{
    const int out = code->count - 1, lanes = code->lanes;
    tsr_text_add(text, "if (width >= %d && (uint64_t)p%d %% sizeof *p%d == 0) {\n", lanes, out, out);
    tsr_text_add(
        text,
        "const int64_t first = -(uint64_t)p%d / sizeof *p%d %% %d, last = width - (uint64_t)(width - first) %% %d;\n",
        out, out, lanes, lanes);
    tsr_text_add(text, "struct { _Alignas(%d) tsr_%s at[%d]; } line;\n", TSR_CACHE_LINE,
                 tsr_dtype_name(code->code[out].dtype), lanes);
    tsr_text_add(text, "#pragma GCC unroll 1\nfor (int side = 0; side < 2; side++) {\n");
    write_row_end(text, code);
    if (code->streams) /* The ends are read before they are written, and the stream no longer brings them. */
        tsr_text_add(text, "if (from < to) __builtin_prefetch((char *)(p%d + from) + 2 * step%d, 1);\n", out, out);
    tsr_text_add(text, "if (side) break;\n");
    write_whole_lines(text, code);
    tsr_text_add(text, "}\nstart = width;\n}\n");
}
