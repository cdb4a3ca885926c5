/* Float64 contractions on the matrix units of NVIDIA's GPUs, from compute capability 9.0 on.
 *
 * A group copies tiles of both operands to shared memory asynchronously, some stages ahead of their use, and permutes
 * them on the way. Each warp multiplies fragments of 16 x 8 by 8 x 8. The instructions, and which thread holds which
 * element of a fragment, are in the PTX manual under cp.async and mma.m16n8k8. */
#include "kernels/gpu/contraction_matrix.h"

#include <math.h>

enum { WARP = 32, FRAGMENT_ROWS = 16, FRAGMENT_SIDE = 8, MOST_FRAGMENTS = 18, ELEMENT = 8, STAGES = 3 };

/* These describe one multiprocessor, in cycles and bytes. */
static const double MULTIPLY_ADDS_A_CYCLE = 128, CACHE_BYTES_A_CYCLE = 32, TILE_LATENCY = 2500, REGISTERS = 65536;
enum { THIN = 48, FEWEST_TERMS = 256, MOST_PARTS = 1 << 22 };

/* Rows that are 4 elements past a multiple of 8 apart put a fragment's elements in different banks. */
static int stage_elements(int outer, int depth, bool along_inner)
{
    return along_inner ? outer * (depth + 4) : depth * (outer + 4);
}

static size_t shared_bytes(const tsr_contraction_pass *pass)
{
    const int depth = pass->tile[TSR_INNER];
    return (size_t)STAGES * ELEMENT *
           (size_t)(stage_elements(pass->tile[TSR_ROWS], depth, tsr_pass_reads_along_inner(pass, TSR_A)) +
                    stage_elements(pass->tile[TSR_COLUMNS], depth, tsr_pass_reads_along_inner(pass, TSR_B)));
}

static bool is_bound_by_memory(const tsr_contraction_pass *pass)
{
    return pass->group[TSR_ROWS].size <= THIN || pass->group[TSR_COLUMNS].size <= THIN;
}

/* Set the pass's splits, and return the cycles that the model gives it. */
static double evaluate(const tsr_tuning *tuning, tsr_contraction_pass *pass)
{
    const double height = pass->tile[TSR_ROWS], width = pass->tile[TSR_COLUMNS];
    const double rows = height / pass->warps[0] / FRAGMENT_ROWS, columns = width / pass->warps[1] / FRAGMENT_SIDE;
    const double registers = 8 * rows * columns + 8 * rows + 4 * columns + 48;
    const double resident =
        floor(fmin(REGISTERS / registers / pass->threads, (double)tuning->matrix_bytes / (double)pass->shared_bytes));
    if (resident < 1) return INFINITY;
    const double tiles = (double)pass->group[TSR_BATCH].size * (double)tsr_pass_tiles(pass, TSR_ROWS) *
                         (double)tsr_pass_tiles(pass, TSR_COLUMNS);
    const double outputs = (double)pass->group[TSR_BATCH].size * (double)pass->group[TSR_ROWS].size *
                           (double)pass->group[TSR_COLUMNS].size;
    const int64_t most_splits = (int64_t)fmin((double)pass->group[TSR_INNER].size / FEWEST_TERMS, MOST_PARTS / outputs);
    pass->splits = (int64_t)fmax(1, fmin((double)most_splits, tuning->units * resident / tiles));

    /* A term takes the longest of its arithmetic, its way from the cache, and its way from shared memory. */
    const double arithmetic = height * width / MULTIPLY_ADDS_A_CYCLE;
    const double fetching = (height + width) * ELEMENT / CACHE_BYTES_A_CYCLE;
    const double sharing = arithmetic * (1 / columns + 0.5 / rows);
    const double term = fmax(arithmetic, fmax(fetching, sharing)) + 0.4 * fetching + 0.15 * sharing;
    const double terms = (double)(tsr_divide_up(tsr_pass_tiles(pass, TSR_INNER), pass->splits) * pass->tile[TSR_INNER]);
    const double edges = TILE_LATENCY + height * width * ELEMENT / CACHE_BYTES_A_CYCLE;
    /* A group pauses at each barrier, and waits longer for memory than for the cache. Others then fill in. */
    const double pauses =
        1 + (is_bound_by_memory(pass) ? 2 : 0.15) / resident + (resident * pass->threads < 8 * WARP ? 0.3 : 0);
    return ceil(tiles * (double)pass->splits / tuning->units) * (terms * term * pauses + edges / resident);
}

static void shape_tile(tsr_contraction_pass *pass, int row_warps, int column_warps, int rows, int columns)
{
    pass->warps[0] = row_warps;
    pass->warps[1] = column_warps;
    pass->threads = WARP * row_warps * column_warps;
    pass->tile[TSR_ROWS] = row_warps * rows * FRAGMENT_ROWS;
    pass->tile[TSR_COLUMNS] = column_warps * columns * FRAGMENT_SIDE;
    pass->shared_bytes = shared_bytes(pass);
}

bool tsr_matrix_pass_choose(const tsr_tuning *tuning, tsr_contraction_pass *pass)
{
    const int64_t terms = pass->group[TSR_INNER].size;
    if (tuning->matrix_bytes == 0 || pass->dtype != TSR_FLOAT64 || terms <= 2 ||
        pass->group[TSR_ROWS].size < FRAGMENT_SIDE / 2 || pass->group[TSR_COLUMNS].size < FRAGMENT_SIDE / 2 ||
        pass->group[TSR_ROWS].size * pass->group[TSR_COLUMNS].size < (int64_t)FRAGMENT_ROWS * FRAGMENT_ROWS)
        return false;
    tsr_contraction_pass tried = *pass;
    tried.tile[TSR_INNER] = 1.05 * (double)terms >= 16.0 * (double)tsr_divide_up(terms, 16) ? 16 : 8;
    double least = INFINITY;
    for (int warps = 4; warps <= 8; warps *= 2)
        for (int row_warps = 1; row_warps <= warps; row_warps *= 2)
            for (int rows = 1; rows <= 5; rows++)
                for (int columns = 1; rows * columns <= MOST_FRAGMENTS && columns <= 10; columns++) {
                    shape_tile(&tried, row_warps, warps / row_warps, rows, columns);
                    const double cost = evaluate(tuning, &tried);
                    if (cost >= least) continue;
                    least = cost;
                    *pass = tried;
                }
    return isfinite(least);
}

static void define_sizes(tsr_text *text, const tsr_contraction_pass *pass)
{
    const int height = pass->tile[TSR_ROWS], width = pass->tile[TSR_COLUMNS], depth = pass->tile[TSR_INNER];
    const bool a_along = tsr_pass_reads_along_inner(pass, TSR_A), b_along = tsr_pass_reads_along_inner(pass, TSR_B);
    tsr_text_add(text, "enum { HEIGHT = %d, WIDTH = %d, DEPTH = %d, THREADS = %d, STAGES = %d };\n", height, width,
                 depth, pass->threads, STAGES);
    tsr_text_add(text, "enum { ROW_WARPS = %d, ROW_PARTS = %d, COLUMN_PARTS = %d };\n", pass->warps[0],
                 height / pass->warps[0] / FRAGMENT_ROWS, width / pass->warps[1] / FRAGMENT_SIDE);
    tsr_text_add(text, "enum { a_outer = %d, a_inner = %d, a_start = 0, b_outer = %d, b_inner = %d, b_start = %d };\n",
                 a_along ? depth + 4 : 1, a_along ? 1 : height + 4, b_along ? depth + 4 : 1, b_along ? 1 : width + 4,
                 stage_elements(height, depth, a_along));
    tsr_text_add(text, "enum { STAGE = b_start + %d };\nconst tsr_int64 STEPS = " TSR_SIZE ";\n",
                 stage_elements(width, depth, b_along), tsr_pass_tiles(pass, TSR_INNER));
}

/* Whether neighbours along a side of the tile come in pairs that are unbroken and aligned in the operand. */
static bool has_pairs(const tsr_contraction_pass *pass, int tensor, int side)
{
    const tsr_index *first = &pass->group[side].at[0];
    bool has = pass->group[side].count > 0 && tsr_index_stride(first, tensor) == 1 && first->extent % 2 == 0 &&
               pass->group[side].padded % 2 == 0 && pass->place[tensor].offset % 2 == 0;
    for (const tsr_index_group *walk = pass->group; walk < pass->group + TSR_GROUPS; walk++)
        for (const tsr_index *index = walk->at; index < walk->at + walk->count; index++)
            has &= index == first || tsr_index_stride(index, tensor) % 2 == 0;
    return has;
}

/* What lies outside the operand is filled with zeros. */
static void add_copy(tsr_text *text, const tsr_contraction_pass *pass, int tensor)
{
    const char name = tensor == TSR_A ? 'a' : 'b';
    const int outer = tensor == TSR_A ? TSR_ROWS : TSR_COLUMNS;
    const bool along_inner = tsr_pass_reads_along_inner(pass, tensor);
    const int side = along_inner ? TSR_INNER : outer;
    const int each = has_pairs(pass, tensor, side) ? 2 : 1;
    const int count = pass->tile[outer] * pass->tile[TSR_INNER] / each;
    tsr_text_add(text,
                 "#pragma unroll\nfor (unsigned base = 0; base < %d; base += THREADS) {\n"
                 "const unsigned n = base + thread, %s = n * %d %% %d, %s = n * %d / %d;\n"
                 "if (base + THREADS > %d && n >= %d) break;\n"
                 "const VALUE *from = %c;\nbool exists = fetched < STEPS;\n{\n",
                 count, along_inner ? "k" : "i", each, pass->tile[side], along_inner ? "i" : "k", each,
                 pass->tile[side], count, count, name);
    tsr_pass_add_walk(text, pass, outer, tensor == TSR_A ? "first_row + i" : "first_column + i");
    tsr_text_add(text, "from += at_%c; exists &= inside;\n}\n{\n", name);
    tsr_pass_add_walk(text, pass, TSR_INNER, "fetched * DEPTH + k");
    tsr_text_add(text,
                 "from += at_%c; exists &= inside;\n}\n"
                 "const unsigned to = shared_address + 8 * (filled * STAGE + %c_start + i * %c_outer + k * %c_inner);\n"
                 "asm volatile(\"cp.async.%s.shared.global.L2::128B [%%0], [%%1], %d, %%2;\" "
                 ":: \"r\"(to), \"l\"(from), \"r\"(exists ? %d : 0));\n}\n",
                 name, name, name, name, each == 2 ? "cg" : "ca", each * ELEMENT, each * ELEMENT);
}

static void add_fetch(tsr_text *text, const tsr_contraction_pass *pass)
{
    add_copy(text, pass, TSR_A);
    add_copy(text, pass, TSR_B);
    tsr_text_add(text, "asm volatile(\"cp.async.commit_group;\");\n"
                       "fetched += SPLITS;\nfilled = filled + 1 == STAGES ? 0 : filled + 1;\n");
}

/* The products of the terms from `k` to k + 7 of the stage in use. */
static void add_products(tsr_text *text, int k)
{
    tsr_text_add(
        text,
        "#pragma unroll\nfor (int j = 0; j < COLUMN_PARTS; j++)\n"
        "#pragma unroll\nfor (int i = 0; i < ROW_PARTS; i++) {\n"
        "const VALUE *const p = x + 16 * i * a_outer + %d * a_inner, *const q = y + 8 * j * b_outer + %d * b_inner;\n"
        "asm volatile(\"mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
        "{%%0, %%1, %%2, %%3}, {%%4, %%5, %%6, %%7}, {%%8, %%9}, {%%0, %%1, %%2, %%3};\"\n"
        ": \"+d\"(sum[j][i][0]), \"+d\"(sum[j][i][1]), \"+d\"(sum[j][i][2]), \"+d\"(sum[j][i][3])\n"
        ": \"d\"(p[0]), \"d\"(p[8 * a_outer]), \"d\"(p[4 * a_inner]), \"d\"(p[8 * a_outer + 4 * a_inner]),\n"
        "\"d\"(q[0]), \"d\"(q[4 * b_inner]));\n}\n",
        k, k);
}

static void add_step(tsr_text *text, const tsr_contraction_pass *pass)
{
    tsr_text_add(
        text,
        "asm volatile(\"cp.async.wait_group %%0;\" :: \"n\"(STAGES - 2) : \"memory\");\nTSR_BARRIER();\n"
        "const VALUE *const x = shared + used * STAGE + a_start + (own_row + major) * a_outer + minor * a_inner;\n"
        "const VALUE *const y = shared + used * STAGE + b_start + (own_column + major) * b_outer + minor * b_inner;\n");
    for (int k = 0; k < pass->tile[TSR_INNER]; k += FRAGMENT_SIDE) {
        add_products(text, k);
        if (k == 0) add_fetch(text, pass); /* The matrix units have work while this fetch runs. */
    }
    tsr_text_add(text, "used = used + 1 == STAGES ? 0 : used + 1;\n");
}

static void add_results(tsr_text *text, const tsr_contraction_pass *pass)
{
    tsr_text_add(text, "#pragma unroll\nfor (int j = 0; j < 2 * COLUMN_PARTS; j++)\n"
                       "#pragma unroll\nfor (int i = 0; i < 2 * ROW_PARTS; i++) {\n"
                       "tsr_int64 place;\nbool exists;\n{\n");
    tsr_pass_add_walk(text, pass, TSR_ROWS, "first_row + own_row + 8 * i + major");
    tsr_text_add(text, "place = at_c; exists = inside;\n}\n");
    tsr_pass_add_walk(text, pass, TSR_COLUMNS, "first_column + own_column + j / 2 * 8 + 2 * minor + j % 2");
    tsr_text_add(text, "if (exists && inside) {\n");
    tsr_pass_add_store(text, "place + at_c", "sum[j / 2][i / 2][i % 2 * 2 + j % 2]");
    tsr_text_add(text, "}\n}\n");
}

void tsr_matrix_pass_source(tsr_text *text, const tsr_contraction_pass *pass)
{
    define_sizes(text, pass);
    tsr_pass_add_tile_position(text, pass);
    tsr_text_add(text, "extern __shared__ double shared_doubles[];\nconst VALUE *const shared = shared_doubles;\n"
                       "const unsigned shared_address = (unsigned)__cvta_generic_to_shared(shared_doubles);\n"
                       "const unsigned major = thread %% 32 / 4, minor = thread %% 4;\n"
                       "const unsigned own_row = thread / 32 %% ROW_WARPS * ROW_PARTS * 16;\n"
                       "const unsigned own_column = thread / 32 / ROW_WARPS * COLUMN_PARTS * 8;\n"
                       "VALUE sum[COLUMN_PARTS][ROW_PARTS][4] = {};\n"
                       "tsr_int64 fetched = split;\nunsigned filled = 0, used = 0;\n"
                       "#pragma unroll 1\nfor (int early = 1; early < STAGES; early++) {\n");
    add_fetch(text, pass);
    tsr_text_add(text, "}\n#pragma unroll 1\nfor (tsr_int64 next = split; next < STEPS; next += SPLITS) {\n");
    add_step(text, pass);
    tsr_text_add(text, "}\nasm volatile(\"cp.async.wait_all;\");\n");
    add_results(text, pass);
}
