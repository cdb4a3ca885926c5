#include "kernels/gpu/sort.h"

enum { NETWORK_ITEMS = 8, WARP = 32 };

/* A thread takes this many elements. A tile then fits the 32 KiB of shared memory that every device has. */
static int radix_items(const tsr_sort_form *form)
{
    return form->size == sizeof(uint64_t) ? 12 : 16;
}

int tsr_sort_network_tile(const tsr_sort_form *form)
{
    return NETWORK_ITEMS * form->threads;
}

int tsr_sort_radix_tile(const tsr_sort_form *form)
{
    return radix_items(form) * form->threads;
}

/* KEY() is tsr_key(). WIDE holds an element, a key or a place. */
static const char opening[] =
    "#define SIGN ((WIDE)1 << (8 * sizeof(WORD) - 1))\n"
    "#define MAGNITUDE(bits) ((bits) & (SIGN - 1))\n"
    "#define KEY(bits) (!infinity ? (bits) ^ flip : MAGNITUDE(bits) > infinity ? SIGN | (SIGN - 1) : "
    "((bits) & SIGN ? SIGN - MAGNITUDE(bits) : SIGN + MAGNITUDE(bits)) ^ flip)\n"
    "#define DIGIT(bits) ((unsigned)(KEY(bits) >> shift) & (THREADS - 1))\n"
    "#define ARRAY(type, n) ((TSR_GLOBAL type *)(b##n + given.offset[n]))\n"
    "#define HAS(n) (given.offset[n] >= 0)\n"
    "#define POSITION(start, place) (HAS(5) ? ARRAY(tsr_int64, 5)[(start) + (place)] : given.first + (place))\n"
    "#ifdef __CUDACC__\n"
    "#define EACH_ITEM _Pragma(\"unroll\") for (unsigned i = 0; i < ITEMS; i++)\n"
    "#else\n"
    "#define EACH_ITEM for (unsigned i = 0; i < ITEMS; i++)\n"
    "#endif\n"
    "struct TSR_ENTRY { tsr_int64 offset[7]; tsr_uint64 infinity, flip;\n"
    "tsr_int64 rows, length, first, tiles, shift, sought, counts_equal; };\n"
    "TSR_KERNEL(THREADS) TSR_ENTRY(TSR_GLOBAL char *b0, TSR_GLOBAL char *b1, TSR_GLOBAL char *b2,\n"
    "TSR_GLOBAL char *b3, TSR_GLOBAL char *b4, TSR_GLOBAL char *b5, TSR_GLOBAL char *b6,\n"
    "const struct TSR_ENTRY given)\n{\n"
    "const WIDE infinity = (WIDE)given.infinity, flip = (WIDE)given.flip;\n"
    "const unsigned thread = TSR_THREAD, shift = (unsigned)given.shift;\n";

static const char closing[] = "}\n#undef WORD\n#undef WIDE\n#undef THREADS\n#undef ITEMS\n#undef LANES\n"
                              "#undef HAS_POSITIONS\n#undef SIGN\n#undef MAGNITUDE\n#undef KEY\n#undef DIGIT\n"
                              "#undef ARRAY\n#undef HAS\n#undef POSITION\n#undef EACH_ITEM\n";

/* Batcher's bitonic sort, in the form whose comparisons all ascend. A key's slot breaks ties, which makes it stable,
 * and keeps the padding last. */
static const char network[] =
    "TSR_SHARED WIDE keys[ITEMS * THREADS];\n"
    "TSR_SHARED unsigned short slots[ITEMS * THREADS];\n"
    "const unsigned padded = 1U << shift, length = (unsigned)given.length;\n"
    "const tsr_int64 first_row = (tsr_int64)TSR_GROUP * (ITEMS * THREADS >> shift);\n"
    "WIDE own[ITEMS];\n"
    "EACH_ITEM {\n"
    "const unsigned slot = i * THREADS + thread, column = slot & (padded - 1);\n"
    "const tsr_int64 row = first_row + (slot >> shift);\n"
    "const bool is_element = column < length && row < given.rows;\n"
    "own[i] = is_element ? ARRAY(WORD, 0)[row * length + column] : 0;\n"
    "keys[slot] = is_element ? KEY(own[i]) : ~(WIDE)0;\n"
    "slots[slot] = (unsigned short)slot;\n"
    "}\n"
    "for (unsigned run = 1; run < padded; run *= 2)\n"
    "for (unsigned distance = run; distance > 0; distance /= 2) {\n"
    "TSR_BARRIER();\n"
    "for (unsigned i = 0; i < ITEMS / 2; i++) {\n"
    "const unsigned pair = i * THREADS + thread, low = 2 * pair - (pair & (distance - 1));\n"
    "const unsigned high = low ^ (distance == run ? 2 * run - 1 : distance);\n"
    "const WIDE a = keys[low], b = keys[high];\n"
    "const unsigned short a_slot = slots[low], b_slot = slots[high];\n"
    "if (a > b || (a == b && a_slot > b_slot)) keys[low] = b, keys[high] = a, slots[low] = b_slot, slots[high] = "
    "a_slot;\n"
    "}\n"
    "}\n"
    "TSR_BARRIER();\n"
    "EACH_ITEM keys[i * THREADS + thread] = own[i];\n"
    "TSR_BARRIER();\n"
    "EACH_ITEM {\n"
    "const unsigned slot = i * THREADS + thread, column = slot & (padded - 1), old_slot = slots[slot];\n"
    "const tsr_int64 row = first_row + (slot >> shift), start = row * length;\n"
    "if (column >= length || row >= given.rows) continue;\n"
    "if (HAS(1)) ARRAY(WORD, 1)[start + column] = (WORD)keys[old_slot];\n"
    "if (HAS(4)) ARRAY(tsr_int64, 4)[start + column] = POSITION(start, old_slot & (padded - 1));\n"
    "}\n";

static const char radix_tile[] =
    "const unsigned tiles = (unsigned)given.tiles, row = TSR_GROUP / tiles, tile = TSR_GROUP - row * tiles;\n"
    "const unsigned tile_start = tile * (ITEMS * THREADS), rest = (unsigned)given.length - tile_start;\n"
    "const unsigned count = rest < ITEMS * THREADS ? rest : ITEMS * THREADS;\n"
    "const tsr_int64 start = row * given.length;\n"
    "TSR_GLOBAL const WORD *from = ARRAY(WORD, 0) + start + tile_start;\n"
    "TSR_GLOBAL unsigned *own_count = ARRAY(unsigned, 6) + ((tsr_int64)row * THREADS + thread) * tiles + tile;\n"
    "WIDE own[ITEMS];\n";

static const char count_digits[] = "TSR_SHARED unsigned counts[THREADS];\n"
                                   "counts[thread] = 0;\n"
                                   "EACH_ITEM own[i] = i * THREADS + thread < count ? from[i * THREADS + thread] : 0;\n"
                                   "TSR_BARRIER();\n"
                                   "EACH_ITEM if (i * THREADS + thread < count)\n"
                                   "#ifdef __CUDACC__\n"
                                   "atomicAdd(&counts[DIGIT(own[i])], 1);\n"
                                   "#else\n"
                                   "atomic_inc(&counts[DIGIT(own[i])]);\n"
                                   "#endif\n"
                                   "TSR_BARRIER();\n"
                                   "*own_count = counts[thread];\n";

/* Each warp ranks a stretch of the tile among the elements with the same digit, as in Ashkiani and others' multisplit.
 * OpenCL has no votes within a warp, so there the lanes compare their digits in shared memory. */
static const char rank_in_warps[] =
    "TSR_SHARED WIDE staged[ITEMS * THREADS];\n"
    "TSR_SHARED unsigned short seen[THREADS / LANES][THREADS], totals[THREADS], warp_totals[THREADS / LANES];\n"
    "TSR_SHARED unsigned offsets[THREADS];\n"
    "const unsigned warp = thread / LANES, lane = thread % LANES, own_start = warp * LANES * ITEMS + lane;\n"
    "const unsigned digit_start = thread > 0 || tile > 0 ? own_count[-1] : 0;\n"
    "unsigned ranks[ITEMS];\n"
    "EACH_ITEM own[i] = own_start + i * LANES < count ? from[own_start + i * LANES] : 0;\n"
    "for (unsigned w = 0; w < THREADS / LANES; w++) seen[w][thread] = 0;\n"
    "TSR_BARRIER();\n"
    "EACH_ITEM {\n"
    "const unsigned digit = own_start + i * LANES < count ? DIGIT(own[i]) : THREADS - 1;\n"
    "#ifdef __CUDACC__\n"
    "unsigned peers = ~0U;\n"
    "_Pragma(\"unroll\") for (unsigned bit = 1; bit < THREADS; bit *= 2)\n"
    "peers &= __ballot_sync(~0U, digit & bit) ^ (digit & bit ? 0 : ~0U);\n"
    "const unsigned rank = seen[warp][digit] + __popc(peers & ((1U << lane) - 1));\n"
    "__syncwarp();\n"
    "if (peers >> lane == 1) seen[warp][digit] = (unsigned short)(rank + 1);\n"
    "__syncwarp();\n"
    "#else\n"
    "totals[thread] = (unsigned short)digit;\n"
    "TSR_BARRIER();\n"
    "unsigned rank = seen[warp][digit], later = 0;\n"
    "for (unsigned other = 0; other < LANES; other++) {\n"
    "const unsigned is_peer = totals[warp * LANES + other] == digit;\n"
    "rank += is_peer & (other < lane);\n"
    "later += is_peer & (other > lane);\n"
    "}\n"
    "TSR_BARRIER();\n"
    "if (!later) seen[warp][digit] = (unsigned short)(rank + 1);\n"
    "#endif\n"
    "ranks[i] = rank * THREADS + digit;\n"
    "}\n"
    "TSR_BARRIER();\n";

/* Here a thread stands for the digit with its number, and finds where each warp's elements with it go in the tile. */
static const char place_digits[] = "unsigned total = 0, before = 0;\n"
                                   "for (unsigned w = 0; w < THREADS / LANES; w++) total += seen[w][thread];\n"
                                   "totals[thread] = (unsigned short)total;\n"
                                   "TSR_BARRIER();\n"
                                   "for (unsigned other = 0; other < LANES; other++)\n"
                                   "before += other < lane ? totals[warp * LANES + other] : 0;\n"
                                   "if (lane == LANES - 1) warp_totals[warp] = (unsigned short)(before + total);\n"
                                   "TSR_BARRIER();\n"
                                   "for (unsigned w = 0; w < warp; w++) before += warp_totals[w];\n"
                                   "offsets[thread] = digit_start - before;\n"
                                   "for (unsigned w = 0; w < THREADS / LANES; w++) {\n"
                                   "const unsigned in_warp = seen[w][thread];\n"
                                   "seen[w][thread] = (unsigned short)before;\n"
                                   "before += in_warp;\n"
                                   "}\n"
                                   "TSR_BARRIER();\n";

/* The tile is put in order in shared memory, so that neighbouring threads write neighbouring elements. */
static const char move_elements[] =
    "EACH_ITEM {\n"
    "ranks[i] = ranks[i] / THREADS + seen[warp][ranks[i] % THREADS];\n"
    "staged[ranks[i]] = own[i];\n"
    "}\n"
    "#if HAS_POSITIONS\n"
    "unsigned old_places[ITEMS], new_places[ITEMS];\n"
    "EACH_ITEM {\n"
    "const unsigned at = own_start + i * LANES;\n"
    "old_places[i] = HAS(2) && at < count ? ARRAY(unsigned, 2)[start + tile_start + at] : tile_start + at;\n"
    "}\n"
    "#endif\n"
    "TSR_BARRIER();\n"
    "EACH_ITEM {\n"
    "const unsigned at = i * THREADS + thread;\n"
    "const WIDE bits = staged[at];\n"
    "const unsigned place = offsets[DIGIT(bits)] + at;\n"
    "if (at < count && HAS(1)) (ARRAY(WORD, 1) + start)[place] = (WORD)bits;\n"
    "#if HAS_POSITIONS\n"
    "new_places[i] = place;\n"
    "#endif\n"
    "}\n"
    "#if HAS_POSITIONS\n"
    "TSR_BARRIER();\n"
    "EACH_ITEM staged[ranks[i]] = old_places[i];\n"
    "TSR_BARRIER();\n"
    "EACH_ITEM {\n"
    "if (i * THREADS + thread >= count) continue;\n"
    "const unsigned first_place = (unsigned)staged[i * THREADS + thread];\n"
    "if (HAS(3)) (ARRAY(unsigned, 3) + start)[new_places[i]] = first_place;\n"
    "else (ARRAY(tsr_int64, 4) + start)[new_places[i]] = POSITION(start, first_place);\n"
    "}\n"
    "#endif\n";

static const char one_search[] = "const tsr_int64 at = (tsr_int64)TSR_GROUP * THREADS + thread;\n"
                                 "if (at >= given.sought) return;\n"
                                 "tsr_int64 start = 0, length = given.length;\n"
                                 "bool counts_equal = given.counts_equal;\n";

static const char bisect[] = "tsr_int64 before = 0;\n"
                             "for (tsr_int64 answers = length + 1; answers > 1; answers -= answers >> 1) {\n"
                             "const WIDE bits = ARRAY(WORD, 0)[start + before + (answers >> 1) - 1], key = KEY(bits);\n"
                             "if (counts_equal ? key <= sought : key < sought) before += answers >> 1;\n"
                             "}\n";

static const char write_count[] = "ARRAY(tsr_int64, 4)[at] = given.first + before;\n";

static const char seek_in_other_run[] = "const WIDE own = ARRAY(WORD, 0)[at], sought = KEY(own);\n"
                                        "const bool is_second = at >= given.length;\n"
                                        "counts_equal = is_second;\n"
                                        "if (!is_second) start = given.length, length = given.sought - given.length;\n";

static const char write_merged[] = "const tsr_int64 place = before + (is_second ? at - given.length : at);\n"
                                   "if (HAS(4)) ARRAY(tsr_int64, 4)[place] = ARRAY(tsr_int64, 5)[at];\n"
                                   "else ARRAY(WORD, 1)[place] = (WORD)own;\n";

void tsr_sort_source(tsr_text *text, tsr_sort_kernel kernel, const tsr_sort_form *form)
{
    const char *const bodies[][4] = {
        [TSR_SORT_NETWORK] = {network},
        [TSR_SORT_COUNT] = {radix_tile, count_digits},
        [TSR_SORT_MOVE] = {radix_tile, rank_in_warps, place_digits, move_elements},
        [TSR_SORT_BISECT] = {one_search, "const WIDE given_bits = ARRAY(WORD, 5)[at], sought = KEY(given_bits);\n",
                             bisect, write_count},
        [TSR_SORT_BISECT_KEYS] = {one_search, "const WIDE sought = (WIDE)ARRAY(tsr_uint64, 5)[at];\n", bisect,
                                  write_count},
        [TSR_SORT_MERGE] = {one_search, seek_in_other_run, bisect, write_merged}};
    tsr_text_add(text, "#define WORD tsr_uint%d\n#define WIDE tsr_uint%d\n", 8 * form->size,
                 form->size == sizeof(uint64_t) ? 64 : 32);
    tsr_text_add(text, "#define THREADS %d\n#define LANES %d\n#define ITEMS %d\n#define HAS_POSITIONS %d\n%s",
                 form->threads, form->threads < WARP ? form->threads : WARP,
                 kernel == TSR_SORT_NETWORK ? NETWORK_ITEMS : radix_items(form),
                 kernel == TSR_SORT_MOVE && form->has_positions, opening);
    for (size_t i = 0; i < sizeof *bodies / sizeof **bodies && bodies[kernel][i]; i++)
        tsr_text_add(text, "%s", bodies[kernel][i]);
    tsr_text_add(text, "%s", closing);
}
