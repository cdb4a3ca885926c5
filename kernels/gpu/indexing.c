#include "kernels/gpu/indexing.h"

#include "kernels/scalar/source.h"

static void open_kernel(tsr_text *text, tsr_dtype dtype, int loops, int threads)
{
    tsr_text_add(text,
                 "#define ELEMENT tsr_%s\n"
                 "struct TSR_ENTRY { tsr_int64 offset[4], positions, count, cells, table_offset, item_stride,\n"
                 "item_elements, inner_elements, phase, level, key_bytes;\n"
                 "struct { tsr_int64 extent, table_stride, list_stride; } loops[%d]; };\n"
                 "TSR_KERNEL(%d) TSR_ENTRY(TSR_GLOBAL char *b0, TSR_GLOBAL char *b1, TSR_GLOBAL char *b2,\n"
                 "TSR_GLOBAL char *b3, TSR_GLOBAL tsr_int64 *flags, const struct TSR_ENTRY given)\n{\n"
                 "TSR_GLOBAL const tsr_int64 *keys = (TSR_GLOBAL const tsr_int64 *)(b0 + given.offset[0]);\n"
                 "TSR_GLOBAL ELEMENT *table = (TSR_GLOBAL ELEMENT *)(b1 + given.offset[1]) + given.table_offset;\n"
                 "TSR_GLOBAL ELEMENT *list = (TSR_GLOBAL ELEMENT *)(b2 + given.offset[2]);\n"
                 "TSR_GLOBAL char *spare = b3 + given.offset[3];\n",
                 tsr_dtype_name(dtype), loops, threads);
}

static void open_problem(tsr_text *text, const tsr_indexing *problem, int threads)
{
    open_kernel(text, problem->dtype, problem->outer_loops + problem->cell_loops + problem->inner_loops, threads);
}

static void close_kernel(tsr_text *text)
{
    tsr_text_add(text, "}\n#undef ELEMENT\n");
}

/* Open a loop whose body sees `position`. Past the end it is the last one again, so that loads need no branch. */
static void each_position(tsr_text *text, int threads)
{
    tsr_text_add(text,
                 "#pragma unroll\nfor (int turn = 0; turn < %d; turn++) {\n"
                 "const tsr_int64 place = ((tsr_int64)TSR_GROUP * %d + turn) * %d + TSR_THREAD;\n"
                 "const tsr_int64 position = place < given.positions ? place : given.positions - 1;\n",
                 TSR_INDEXING_UNROLL, TSR_INDEXING_UNROLL, threads);
}

/* Take the indices of some loops out of `rest`, innermost first. With `is_outermost`, the first takes all of it. */
static void step_through(tsr_text *text, int first, int count, bool is_outermost)
{
    for (int loop = first + count - 1; loop >= first; loop--) {
        if (is_outermost && loop == first)
            tsr_text_add(text, "index = rest;\n");
        else
            tsr_text_add(text, "index = rest %% given.loops[%d].extent; rest /= given.loops[%d].extent;\n", loop, loop);
        tsr_text_add(text,
                     "in_table += index * given.loops[%d].table_stride;\n"
                     "in_list += index * given.loops[%d].list_stride;\n",
                     loop, loop);
    }
}

/* Define the `item` of `position`, and where the position lies in a cell and in an item. */
static void split_position(tsr_text *text, const tsr_indexing *problem)
{
    tsr_text_add(text, "tsr_int64 rest = position, index, in_table = 0, in_list = 0;\n");
    step_through(text, problem->outer_loops + problem->cell_loops, problem->inner_loops, false);
    if (problem->outer_loops == 0)
        tsr_text_add(text, "const tsr_int64 item = rest, plane = 0;\n");
    else
        tsr_text_add(text, "const tsr_int64 item = rest %% given.count, plane = rest /= given.count;\n");
    step_through(text, 0, problem->outer_loops, true);
}

/* Define the `cell` of a key, which is 0 for a bad one, and note that in `is_bad`. */
static void find_cell(tsr_text *text, const char *item)
{
    tsr_text_add(text,
                 "const tsr_int64 key = keys[%s];\n"
                 "const int is_good = key >= -given.cells && key < given.cells;\n"
                 "const tsr_int64 cell = !is_good ? 0 : key < 0 ? key + given.cells : key;\n"
                 "is_bad |= !is_good;\n",
                 item);
}

static void enter_cell(tsr_text *text, const tsr_indexing *problem)
{
    tsr_text_add(text, "rest = cell;\n");
    step_through(text, problem->outer_loops, problem->cell_loops, true);
}

static tsr_label combined(const tsr_indexing *problem, const char *cell, const char *item)
{
    if (problem->op == TSR_OP_CAST) return tsr_label_of("%s", item);
    return tsr_label_of("%s(%s, %s)", tsr_source_function(problem->op, problem->dtype).text, cell, item);
}

void tsr_survey_source(tsr_text *text, int threads)
{
    open_kernel(text, TSR_INT64, 1, threads);
    tsr_text_add(text, "TSR_GLOBAL tsr_int64 *kept = (TSR_GLOBAL tsr_int64 *)spare;\nint is_bad = 0, differs = 0;\n");
    each_position(text, threads);
    find_cell(text, "position");
    tsr_text_add(text, "if (given.key_bytes && place == position && kept[position] != key) {\n"
                       "kept[position] = key;\ndiffers = 1;\n}\n}\n"
                       "if (is_bad) flags[0] = 1;\nif (differs) flags[1] = 1;\n");
    close_kernel(text);
}

/* All of a thread's loads come before its stores, so that they are under way together. */
void tsr_gather_source(tsr_text *text, const tsr_indexing *problem, int threads)
{
    open_problem(text, problem, threads);
    tsr_text_add(text, "ELEMENT values[%d];\ntsr_int64 places[%d];\nint is_bad = 0;\n", TSR_INDEXING_UNROLL,
                 TSR_INDEXING_UNROLL);
    each_position(text, threads);
    split_position(text, problem);
    find_cell(text, "item");
    enter_cell(text, problem);
    tsr_text_add(text, "values[turn] = table[in_table];\nplaces[turn] = in_list + item * given.item_stride;\n}\n");
    each_position(text, threads);
    tsr_text_add(text, "if (place == position) list[places[turn]] = values[turn];\n}\nif (is_bad) flags[0] = 1;\n");
    close_kernel(text);
}

void tsr_distinct_scatter_source(tsr_text *text, const tsr_indexing *problem, int threads)
{
    open_problem(text, problem, threads);
    tsr_text_add(text, "int is_bad = 0;\n");
    each_position(text, threads);
    split_position(text, problem);
    find_cell(text, "item");
    enter_cell(text, problem);
    tsr_text_add(text, "if (place == position) table[in_table] = %s;\n}\nif (is_bad) flags[0] = 1;\n",
                 combined(problem, "table[in_table]", "list[in_list + item * given.item_stride]").text);
    close_kernel(text);
}

static void number_phase(tsr_text *text, int threads)
{
    tsr_text_add(text, "if (given.phase == %d) {\nint is_bad = 0;\n", TSR_PHASE_NUMBER);
    each_position(text, threads);
    find_cell(text, "position");
    tsr_text_add(text, "if (place == position) ((TSR_GLOBAL KEY *)spare)[position] = (KEY)cell;\n}\n"
                       "if (is_bad) flags[0] = 1;\nreturn;\n}\n");
}

/* Items that are all the same have no positions. */
static void order_phase(tsr_text *text, const tsr_indexing *problem, int threads)
{
    tsr_text_add(text, "if (given.phase == %d) {\nELEMENT values[%d];\n", TSR_PHASE_ORDER, TSR_INDEXING_UNROLL);
    each_position(text, threads);
    split_position(text, problem);
    tsr_text_add(text, "values[turn] = list[in_list%s];\n}\n",
                 problem->item_stride ? " + origins[item] * given.item_stride" : "");
    each_position(text, threads);
    tsr_text_add(text, "if (place == position) terms[position] = values[turn];\n}\nreturn;\n}\n");
}

static void total_phase(tsr_text *text, const tsr_indexing *problem)
{
    tsr_text_add(text,
                 "if (given.phase == %d) {\n"
                 "const int bits = (int)given.level * BITS;\n"
                 "const tsr_int64 spans = given.count >> bits, below = given.count >> (bits - BITS);\n"
                 "const tsr_int64 span = position / inner %% spans, plane = position / inner / spans;\n"
                 "if (sorted[span << bits] != sorted[((span + 1) << bits) - 1]) return;\n"
                 "for (int lower = 0; lower < bits - BITS; lower += BITS)\n"
                 "terms += given.item_elements * (given.count >> lower);\n"
                 "const tsr_int64 first = (plane * below + (span << BITS)) * inner + position %% inner;\n"
                 "ELEMENT total = terms[first];\n"
                 "for (int i = 1; i < 1 << BITS; i++) total = %s;\n"
                 "terms[given.item_elements * below + position] = total;\n"
                 "return;\n}\n",
                 TSR_PHASE_TOTAL, combined(problem, "total", "terms[first + i * inner]").text);
}

/* The thread at the start of a run takes the longest span that it can at each step. */
static void combine_run(tsr_text *text, const tsr_indexing *problem)
{
    tsr_text_add(text, "if (item > 0 && sorted[item - 1] == cell) return;\n");
    enter_cell(text, problem);
    tsr_text_add(text, "const tsr_int64 within = position - (plane * given.count + item) * inner;\n"
                       "ELEMENT value = table[in_table];\n"
                       "for (tsr_int64 at = item; at < given.count && sorted[at] == cell;) {\n"
                       "int bits = 0;\ntsr_int64 start = 0;\n");
    if (tsr_scatter_merges(problem->op, problem->dtype))
        tsr_text_add(text, "for (tsr_int64 span = 1 << BITS; (at & (span - 1)) == 0 && at + span <= given.count &&\n"
                           "sorted[at + span - 1] == cell; span <<= BITS) {\n"
                           "start += given.item_elements * (given.count >> bits);\nbits += BITS;\n}\n");
    tsr_text_add(
        text,
        "const ELEMENT term = terms[start + (plane * (given.count >> bits) + (at >> bits)) * inner + within];\n"
        "value = %s;\nat += (tsr_int64)1 << bits;\n}\ntable[in_table] = value;\n",
        combined(problem, "value", "term").text);
}

static void assign_last_of_run(tsr_text *text, const tsr_indexing *problem)
{
    tsr_text_add(text, "if (item + 1 < given.count && sorted[item + 1] == cell) return;\n");
    enter_cell(text, problem);
    tsr_text_add(text, "table[in_table] = terms[position];\n");
}

void tsr_sorted_scatter_source(tsr_text *text, const tsr_indexing *problem, tsr_dtype key_dtype, int threads)
{
    tsr_text_add(text, "#define KEY tsr_%s\n#define BITS %d\n", tsr_dtype_name(key_dtype), TSR_SPAN_BITS);
    open_problem(text, problem, threads);
    tsr_text_add(text, "TSR_GLOBAL const KEY *sorted = (TSR_GLOBAL const KEY *)(spare + given.key_bytes);\n"
                       "TSR_GLOBAL const tsr_int64 *origins = (TSR_GLOBAL tsr_int64 *)(spare + 2 * given.key_bytes);\n"
                       "TSR_GLOBAL ELEMENT *terms = (TSR_GLOBAL ELEMENT *)(spare + 3 * given.key_bytes);\n");
    number_phase(text, threads);
    order_phase(text, problem, threads);
    tsr_text_add(text,
                 "const tsr_int64 position = (tsr_int64)TSR_GROUP * %d + TSR_THREAD, inner = %s;\n"
                 "if (position >= given.positions) return;\n",
                 threads, problem->inner_loops > 0 ? "given.inner_elements" : "1");
    if (tsr_scatter_merges(problem->op, problem->dtype)) total_phase(text, problem);
    split_position(text, problem);
    tsr_text_add(text, "const KEY cell = sorted[item];\n");
    (problem->op == TSR_OP_CAST ? assign_last_of_run : combine_run)(text, problem);
    close_kernel(text);
    tsr_text_add(text, "#undef KEY\n#undef BITS\n");
}

/* Add up `own` over the group into `tally[0]`. */
static void add_over_group(tsr_text *text)
{
    tsr_text_add(text, "tally[TSR_THREAD] = own;\nTSR_BARRIER();\n"
                       "for (int half_way = THREADS / 2; half_way > 0; half_way /= 2) {\n"
                       "if (TSR_THREAD < half_way) tally[TSR_THREAD] += tally[TSR_THREAD + half_way];\n"
                       "TSR_BARRIER();\n}\n");
}

/* A tile has four rows, each with one element for each thread. One scan serves them all, with 16 bits for each row. */
static void copy_part(tsr_text *text, const tsr_compression *problem)
{
    tsr_text_add(text,
                 "tsr_int64 done = tally[0];\n"
                 "for (tsr_int64 tile = start; tile < end && given.copies; tile += 4 * THREADS) {\n"
                 "tsr_int64 marks = 0;\n"
                 "for (int row = 0; row < 4; row++) {\n"
                 "const tsr_int64 at = tile + row * THREADS + TSR_THREAD;\n"
                 "if (at < end && mask[at]) marks |= (tsr_int64)1 << 16 * row;\n}\n"
                 "tsr_int64 so_far = marks;\n"
                 "TSR_BARRIER();\ntally[TSR_THREAD] = so_far;\nTSR_BARRIER();\n"
                 "for (int distance = 1; distance < THREADS; distance *= 2) {\n"
                 "if (TSR_THREAD >= distance) so_far += tally[TSR_THREAD - distance];\n"
                 "TSR_BARRIER();\ntally[TSR_THREAD] = so_far;\nTSR_BARRIER();\n}\n"
                 "for (int row = 0; row < 4; row++) {\n"
                 "const tsr_int64 at = tile + row * THREADS + TSR_THREAD;\n"
                 "const tsr_int64 place = done + (so_far >> 16 * row & 0xffff) - 1;\n"
                 "if ((marks >> 16 * row & 1) && place < given.room) to[place] = %s;\n"
                 "done += tally[THREADS - 1] >> 16 * row & 0xffff;\n}\n}\n",
                 problem->gives_positions ? "given.first + at" : "from[at]");
}

void tsr_compress_source(tsr_text *text, const tsr_compression *problem, int threads)
{
    tsr_text_add(text,
                 "#define ELEMENT tsr_%s\n#define THREADS %d\n"
                 "struct TSR_ENTRY { tsr_int64 offset[3], length, part_length, first, room, copies; };\n"
                 "TSR_KERNEL(THREADS) TSR_ENTRY(TSR_GLOBAL char *b0, TSR_GLOBAL char *b1, TSR_GLOBAL char *b2,\n"
                 "TSR_GLOBAL tsr_int64 *counts, const struct TSR_ENTRY given)\n{\n"
                 "TSR_SHARED tsr_int64 tally[THREADS];\n"
                 "TSR_GLOBAL const char *mask = b0 + given.offset[0];\n"
                 "TSR_GLOBAL const ELEMENT *from = (TSR_GLOBAL const ELEMENT *)(b1 + given.offset[1]);\n"
                 "TSR_GLOBAL ELEMENT *to = (TSR_GLOBAL ELEMENT *)(b2 + given.offset[2]);\n"
                 "const tsr_int64 start = TSR_GROUP * given.part_length;\n"
                 "const tsr_int64 end = start + given.part_length < given.length ? start + given.part_length\n"
                 ": given.length;\n"
                 "tsr_int64 own = 0;\n"
                 "if (given.copies)\n"
                 "for (unsigned group = TSR_THREAD; group < TSR_GROUP; group += THREADS) own += counts[group];\n"
                 "else\n"
                 "for (tsr_int64 at = start + TSR_THREAD; at < end; at += THREADS) own += mask[at] != 0;\n",
                 tsr_dtype_name(problem->dtype), threads);
    add_over_group(text);
    tsr_text_add(text, "if (!given.copies && TSR_THREAD == 0) counts[TSR_GROUP] = tally[0];\n");
    copy_part(text, problem);
    close_kernel(text);
    tsr_text_add(text, "#undef THREADS\n");
}
