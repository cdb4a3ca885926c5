/* The text of a contraction's kernels. */
#include "kernels/gpu/contraction_matrix.h"

/* Contractions promise no particular rounding, so unlike other kernels they fuse their multiply-adds. */
static void define_arithmetic(tsr_text *text, tsr_dtype dtype)
{
    const char *name = tsr_dtype_name(dtype);
    tsr_text_add(text, "#define VALUE tsr_%s\n#define CALL(function) tsr_%s_##function\n", name, name);
    if (tsr_dtype_kind(dtype) == TSR_KIND_COMPLEX) {
        tsr_text_add(text, "#define ADD_PRODUCT(sum, x, y) (sum.re = fma(x.re, y.re, fma(-x.im, y.im, sum.re)), "
                           "sum.im = fma(x.re, y.im, fma(x.im, y.re, sum.im)))\n"
                           "#define READ(tensor, at) "
                           "(given.conjugate_##tensor ? CALL(conj)(tensor[at]) : tensor[at])\n");
        return;
    }
    tsr_text_add(text, "#define ADD_PRODUCT(sum, x, y) (sum = %s)\n#define READ(tensor, at) tensor[at]\n",
                 tsr_dtype_kind(dtype) == TSR_KIND_FLOAT ? "fma(x, y, sum)" : "CALL(add)(sum, CALL(multiply)(x, y))");
}

static void open_kernel(tsr_text *text, const tsr_contraction_pass *pass)
{
    define_arithmetic(text, pass->dtype);
    tsr_text_add(text, "struct TSR_ENTRY {\n"
                       "union { tsr_int64 words[2]; VALUE value; } alpha, beta;\n"
                       "tsr_int64 offset[3], conjugate_a, conjugate_b, only_adds, reads_c;\n"
                       "tsr_int64 splits, splits_fastest, outputs, terms, output_count, index_count, unused;\n");
    if (pass->is_small) tsr_text_add(text, "tsr_int64 index[%d][4];\n", TSR_SMALL_INDICES);
    tsr_text_add(text,
                 "TSR_SIZES\n};\n"
                 "TSR_KERNEL(%d) TSR_ENTRY(TSR_GLOBAL char *buffer_a, TSR_GLOBAL char *buffer_b, "
                 "TSR_GLOBAL char *buffer_c, const struct TSR_ENTRY given)\n{\n"
                 "TSR_GLOBAL const VALUE *a = (TSR_GLOBAL const VALUE *)(buffer_a + given.offset[0]);\n"
                 "TSR_GLOBAL const VALUE *b = (TSR_GLOBAL const VALUE *)(buffer_b + given.offset[1]);\n"
                 "TSR_GLOBAL VALUE *c = (TSR_GLOBAL VALUE *)(buffer_c + given.offset[2]);\n"
                 "const VALUE zero = CALL(from_int64)(0);\n",
                 pass->threads);
}

static void add_direct(tsr_text *text, const tsr_contraction_pass *pass)
{
    tsr_text_add(text,
                 "const tsr_int64 place = (tsr_int64)TSR_GROUP * %d + TSR_THREAD;\n"
                 "if (place >= given.outputs * given.splits) return;\n"
                 "tsr_int64 output = place, split = 0;\n"
                 "if (given.splits > 1) {\n"
                 "const unsigned divisor = (unsigned)(given.splits_fastest ? given.splits : given.outputs);\n"
                 "const unsigned slow = (unsigned)place / divisor, fast = (unsigned)place %% divisor;\n"
                 "output = given.splits_fastest ? slow : fast;\n"
                 "split = given.splits_fastest ? fast : slow;\n"
                 "}\n{\n",
                 pass->threads);
    tsr_pass_add_walk(text, pass, TSR_BATCH, "output");
    tsr_text_add(text, "a += at_a; b += at_b; c += at_c;\n}\n"
                       "VALUE sum = zero;\n"
                       "for (tsr_int64 term = split; term < given.terms; term += given.splits) {\n");
    tsr_pass_add_walk(text, pass, TSR_INNER, "term");
    tsr_text_add(text, "const VALUE x = READ(a, at_a);\n"
                       "if (given.only_adds) {\nsum = CALL(add)(sum, x);\n} else {\n"
                       "const VALUE y = READ(b, at_b);\nADD_PRODUCT(sum, x, y);\n}\n}\n");
    tsr_pass_add_store(text, "split * given.outputs", "sum");
}

/* Where each of the tile's rows and columns lies. Those past the end repeat the last. */
static void add_tables(tsr_text *text, const tsr_contraction_pass *pass)
{
    tsr_text_add(text, "for (unsigned i = thread; i < HEIGHT; i += THREADS) {\n");
    tsr_pass_add_walk(text, pass, TSR_ROWS, "first_row + i < ROWS ? first_row + i : ROWS - 1");
    tsr_text_add(text, "outer_a[i] = at_a; row_c[i] = at_c;\n}\n"
                       "for (unsigned i = thread; i < WIDTH; i += THREADS) {\n");
    tsr_pass_add_walk(text, pass, TSR_COLUMNS, "first_column + i < COLUMNS ? first_column + i : COLUMNS - 1");
    tsr_text_add(text, "outer_b[i] = at_b; column_c[i] = at_c;\n}\n");
}

/* Neighbouring threads read along whichever side of the tile is nearer to unbroken in memory. */
static void add_tile_load(tsr_text *text, const tsr_contraction_pass *pass, int tensor)
{
    const char name = tensor == TSR_A ? 'a' : 'b';
    const int outer = tensor == TSR_A ? TSR_ROWS : TSR_COLUMNS;
    const bool along_inner = tsr_pass_reads_along_inner(pass, tensor);
    tsr_text_add(text,
                 "#pragma unroll\n"
                 "for (unsigned base = 0; base < %d * DEPTH; base += THREADS) {\n"
                 "const unsigned n = base + thread, %s = n %% %d, %s = n / %d;\n",
                 pass->tile[outer], along_inner ? "k" : "i", pass->tile[along_inner ? TSR_INNER : outer],
                 along_inner ? "i" : "k", pass->tile[along_inner ? TSR_INNER : outer]);
    tsr_text_add(
        text,
        "if (n < %d * DEPTH) tile_%c[k][i] = first + k < TERMS ? READ(%c, outer_%c[i] + inner_%c[k]) : zero;\n}\n",
        pass->tile[outer], name, name, name, name);
}

/* The loop over the terms is tested at its end. If it could be skipped, PoCL would let every thread load a tile as the
 * first does, even those past the tile's end. A split with no terms adds only zeros. */
static void add_tiled(tsr_text *text, const tsr_contraction_pass *pass)
{
    tsr_text_add(text,
                 "enum { HEIGHT = %d, WIDTH = %d, DEPTH = %d, EACH = %d, THREADS = %d };\n"
                 "const tsr_int64 ROWS = " TSR_SIZE ", COLUMNS = " TSR_SIZE ", TERMS = " TSR_SIZE ";\n"
                 "TSR_SHARED VALUE tile_a[DEPTH][HEIGHT + 1], tile_b[DEPTH][WIDTH + 1];\n"
                 "TSR_SHARED tsr_int64 outer_a[HEIGHT], row_c[HEIGHT], outer_b[WIDTH], column_c[WIDTH];\n"
                 "TSR_SHARED tsr_int64 inner_a[DEPTH], inner_b[DEPTH];\n",
                 pass->tile[TSR_ROWS], pass->tile[TSR_COLUMNS], pass->tile[TSR_INNER], TSR_THREAD_TILE, pass->threads,
                 pass->group[TSR_ROWS].size, pass->group[TSR_COLUMNS].size, pass->group[TSR_INNER].size);
    tsr_pass_add_tile_position(text, pass);
    add_tables(text, pass);
    const char *each =
        "#pragma unroll\nfor (int j = 0; j < EACH; j++)\n#pragma unroll\nfor (int i = 0; i < EACH; i++) {\n"
        "const unsigned row = thread % (HEIGHT / EACH) + i * (HEIGHT / EACH);\n"
        "const unsigned column = thread / (HEIGHT / EACH) + j * (WIDTH / EACH);\n";
    tsr_text_add(text,
                 "VALUE sum[EACH][EACH];\n%ssum[j][i] = zero;\n}\n"
                 "tsr_int64 first = (tsr_int64)split * DEPTH;\ndo {\n"
                 "if (thread < DEPTH) {\n",
                 each);
    tsr_pass_add_walk(text, pass, TSR_INNER, "first + thread < TERMS ? first + thread : TERMS - 1");
    tsr_text_add(text, "inner_a[thread] = at_a; inner_b[thread] = at_b;\n}\nTSR_BARRIER();\n");
    add_tile_load(text, pass, TSR_A);
    add_tile_load(text, pass, TSR_B);
    tsr_text_add(text,
                 "TSR_BARRIER();\n"
                 "for (int k = 0; k < DEPTH; k++) {\n%s"
                 "const VALUE x = tile_a[k][row], y = tile_b[k][column];\n"
                 "ADD_PRODUCT(sum[j][i], x, y);\n}\n}\n"
                 "first += SPLITS * DEPTH;\n} while (first < TERMS);\n"
                 "%sif (first_row + row < ROWS && first_column + column < COLUMNS) {\n",
                 each, each);
    tsr_pass_add_store(text, "row_c[row] + column_c[column]", "sum[j][i]");
    tsr_text_add(text, "}\n}\n");
}

void tsr_contraction_source(tsr_text *text, const tsr_contraction_pass *pass)
{
    open_kernel(text, pass);
    if (pass->warps[0] > 0)
        tsr_matrix_pass_source(text, pass);
    else
        (pass->is_tiled ? add_tiled : add_direct)(text, pass);
    tsr_text_add(text, "}\n#undef VALUE\n#undef CALL\n#undef ADD_PRODUCT\n#undef READ\n");
}
