#include "kernels/gpu/scan.h"

#include "kernels/scalar/source.h"

/* A thread of a tile takes this many elements. An odd number keeps threads in different banks of shared memory. */
static int tile_items(tsr_dtype dtype)
{
    const size_t size = tsr_dtype_size(dtype);
    if (size < sizeof(double)) return 15;
    return size == sizeof(double) ? 11 : 5;
}

int tsr_scan_tile(tsr_dtype dtype, int threads)
{
    return tile_items(dtype) * threads;
}

static const char opening[] =
    "struct TSR_ENTRY { tsr_int64 offset[3], outer, length, inner, chunk_length, chunks, writes_sums, padding; };\n"
    "TSR_KERNEL(THREADS) TSR_ENTRY(TSR_GLOBAL char *b0, TSR_GLOBAL char *b1, TSR_GLOBAL char *b2,\n"
    "const struct TSR_ENTRY given)\n{\n"
    "TSR_GLOBAL const ELEMENT *terms = (TSR_GLOBAL const ELEMENT *)(b0 + given.offset[0]);\n"
    "TSR_GLOBAL ELEMENT *sums = (TSR_GLOBAL ELEMENT *)(b1 + given.offset[1]);\n"
    "TSR_GLOBAL ELEMENT *totals = (TSR_GLOBAL ELEMENT *)(b2 + given.offset[2]);\n";

static const char by_threads[] =
    "const tsr_int64 place = (tsr_int64)TSR_GROUP * THREADS + TSR_THREAD, inner = given.inner;\n"
    "const tsr_int64 row = place / inner, plane = row / given.chunks;\n"
    "if (plane >= given.outer) return;\n"
    "const tsr_int64 first = (row - plane * given.chunks) * given.chunk_length, rest = given.length - first;\n"
    "const tsr_int64 count = rest < given.chunk_length ? rest : given.chunk_length;\n"
    "tsr_int64 at = (plane * given.length + first) * inner + (place - row * inner);\n"
    "ELEMENT total = terms[at];\n"
    "if (!given.writes_sums) {\n"
    "for (tsr_int64 i = 1; i < count; i++) total = COMBINE(total, terms[at + i * inner]);\n"
    "totals[place] = total;\n"
    "return;\n"
    "}\n"
    "if (first > 0) total = COMBINE(totals[place - inner], total);\n"
    "sums[at] = total;\n"
    "for (tsr_int64 i = 1; i < count; i++) sums[at + i * inner] = total = COMBINE(total, terms[at + i * inner]);\n";

/* Each thread scans its own stretch of the tile, and the stretches' ends are scanned by recursive doubling. `reach`
 * counts the elements that come before a stretch's last one in the same line. */
static const char by_tiles[] =
    "TSR_SHARED ELEMENT tile[ITEMS * THREADS], ends[THREADS];\n"
    "const unsigned thread = TSR_THREAD, chunks = (unsigned)given.chunks, chunk = TSR_GROUP % chunks;\n"
    "const unsigned period = (unsigned)given.chunk_length, lines = ITEMS * THREADS / period;\n"
    "const tsr_int64 line = (tsr_int64)(TSR_GROUP / chunks) * lines;\n"
    "const tsr_int64 start = line * given.length + (tsr_int64)chunk * period;\n"
    "const tsr_int64 rest = (chunks > 1 ? line + 1 : given.outer) * given.length - start;\n"
    "const unsigned count = rest < lines * period ? (unsigned)rest : lines * period;\n"
    "for (unsigned i = 0; i < ITEMS; i++) {\n"
    "const unsigned at = i * THREADS + thread;\n"
    "tile[at] = terms[start + (at < count ? at : 0)];\n"
    "}\n"
    "TSR_BARRIER();\n"
    "const unsigned phase = thread * ITEMS % period;\n"
    "unsigned reach = phase;\n"
    "ELEMENT own[ITEMS], total = own[0] = tile[thread * ITEMS];\n"
    "for (unsigned i = 1; i < ITEMS; i++) {\n"
    "const ELEMENT term = tile[thread * ITEMS + i];\n"
    "reach = reach + 1 == period ? 0 : reach + 1;\n"
    "own[i] = total = reach ? COMBINE(total, term) : term;\n"
    "}\n"
    "ends[thread] = total;\n"
    "for (unsigned distance = 1; distance < THREADS; distance *= 2) {\n"
    "TSR_BARRIER();\n"
    "if (reach >= distance * ITEMS) total = COMBINE(ends[thread - distance], total);\n"
    "TSR_BARRIER();\n"
    "ends[thread] = total;\n"
    "}\n"
    "TSR_BARRIER();\n"
    "if (given.writes_sums) {\n"
    "ELEMENT carry = ends[thread > 0 ? thread - 1 : 0];\n"
    "if (chunk > 0) carry = thread > 0 ? COMBINE(totals[TSR_GROUP - 1], carry) : totals[TSR_GROUP - 1];\n"
    "const unsigned carried = phase > 0 || chunk > 0 ? period - phase : 0;\n"
    "for (unsigned i = 0; i < ITEMS; i++) tile[thread * ITEMS + i] = i < carried ? COMBINE(carry, own[i]) : own[i];\n"
    "} else if (thread == THREADS - 1) {\n"
    "totals[TSR_GROUP] = total;\n"
    "}\n"
    "TSR_BARRIER();\n"
    "for (unsigned i = 0; i < ITEMS; i++) {\n"
    "const unsigned at = i * THREADS + thread;\n"
    "if (given.writes_sums && at < count) sums[start + at] = tile[at];\n"
    "}\n";

void tsr_scan_source(tsr_text *text, tsr_op op, tsr_dtype dtype, bool has_tiles, int threads)
{
    tsr_text_add(text, "#define ELEMENT tsr_%s\n#define COMBINE %s\n#define THREADS %d\n#define ITEMS %d\n",
                 tsr_dtype_name(dtype), tsr_source_function(op, dtype).text, threads, tile_items(dtype));
    tsr_text_add(text, "%s%s}\n#undef ELEMENT\n#undef COMBINE\n#undef THREADS\n#undef ITEMS\n", opening,
                 has_tiles ? by_tiles : by_threads);
}
