/* The text of a nest's kernel.
 *
 * Line N is the variable vN. A wide line is also the array wideN, which has a value for each of the lane's points. A
 * point lies at `place` in the row, and at indexL along each loop L. Threads with no row or no place compute on zeros,
 * so that all of a group reach its barriers. */
#include "kernels/gpu/nest.h"

#include <string.h>

#include "kernels/gpu/parts.h"

enum { MOST_MEETING = 16 }; /* This many threads read each other's results in one round through shared memory. */

typedef struct writer {
    tsr_text *text;
    const tsr_nest *nest;
    const tsr_kernel *kernel;
    const tsr_cell *cell;
    const tsr_nest_tiling *tiling;
    const tsr_code *slot_lines[TSR_MAX_SLOTS];
    const char *counter; /* This type can count the rows, and the places in one. */
    int teams;
    unsigned lane_mask; /* The threads of a team differ in these bits of their numbers. */
    bool has[TSR_MAX_CODE];
} writer;

#define EACH_NUMBER(i, w) for (int i = 0; i < (w)->kernel->code_count; i++) /* NOLINT(bugprone-macro-parentheses) */

static const char *type_of(const writer *w, int number)
{
    return tsr_dtype_name(w->kernel->code[number].dtype);
}

static bool is_kind(const writer *w, int number, tsr_code_kind kind)
{
    return w->kernel->code[number].kind == kind;
}

static bool is_wide(const writer *w, int number)
{
    return w->tiling->lines[number].is_wide;
}

/* Declare the indices along a set of loops, from the position's number among them. */
static void add_indices(const writer *w, uint32_t loops, const char *number)
{
    for (int loop = w->cell->loop_count - 1; loop >= 0; loop--) {
        if (!(loops >> loop & 1)) continue;
        tsr_text_add(w->text, "const %s index%d = %s / (1", w->counter, loop, number);
        for (int inner = loop + 1; inner < w->cell->loop_count; inner++)
            if (loops >> inner & 1) tsr_text_add(w->text, " * extent%d", inner);
        tsr_text_add(w->text, ")");
        if (loops & ((1U << loop) - 1)) tsr_text_add(w->text, " %% extent%d", loop);
        tsr_text_add(w->text, ";\n");
    }
}

/* What a slot addresses in the current row, at the current point if it moves along that. */
static void add_element(const writer *w, int slot)
{
    const int leader = tsr_slot_leader(w->slot_lines, w->cell, slot);
    tsr_text_add(w->text, "%s(first%d + (distance%d", w->slot_lines[slot]->kind == TSR_CODE_INDEX ? "" : "*", leader,
                 slot);
    tsr_part_steps(w->text, w->cell, leader, "index", w->cell->folded);
    tsr_text_add(w->text, "))");
}

static void add_input(tsr_text *text, const tsr_code *line, const void *context)
{
    const writer *w = context;
    const tsr_nest_line *facts = &w->tiling->lines[line - w->kernel->code];
    if (line->kind == TSR_CODE_SCALAR) {
        tsr_part_scalar(text, w->kernel, line);
    } else if (line->kind == TSR_CODE_INDEX) {
        add_element(w, line->slot);
    } else {
        tsr_text_add(text, "%s ? ",
                     facts->is_streamed ? "has_row && has_place"
                     : facts->is_wide   ? "has_place"
                                        : "has_row");
        add_element(w, line->slot);
        tsr_text_add(text, " : tsr_bool_to(tsr_%s, 0)", tsr_dtype_name(line->dtype));
    }
}

static void open_points(const writer *w)
{
    const tsr_nest_tiling *t = w->tiling;
    tsr_text_add(w->text, "#pragma unroll\nfor (int point = 0; point < %d; point++) {\n", t->points);
    tsr_text_add(w->text, "const %s place = start + point * %d + lane;\n", w->counter, t->lanes);
    tsr_text_add(w->text, "const bool has_place = width %% %d == 0 || place < width;\n", t->lanes * t->points);
    add_indices(w, w->cell->folded, "place");
}

/* The expression that folds, in pairs, `count` elements of an array that lie `step` apart. */
static void add_tree(const writer *w, const tsr_code *fold, const char *array, int first, int count, int step)
{
    if (count == 1) {
        tsr_text_add(w->text, "%s[%d]", array, first * step);
        return;
    }
    tsr_text_add(w->text, "%s(", tsr_source_function(fold->op, fold->dtype).text);
    add_tree(w, fold, array, first, count / 2, step);
    tsr_text_add(w->text, ", ");
    add_tree(w, fold, array, first + count / 2, count - count / 2, step);
    tsr_text_add(w->text, ")");
}

/* Fold a variable over the threads whose numbers differ only in a range of bits, and give them all the result. */
static void add_meeting(const writer *w, int number, const char *variable, unsigned mask)
{
    const tsr_code *fold = &w->kernel->code[number];
    const unsigned in_warp = mask & ((unsigned)w->tiling->warp - 1);
    for (unsigned bit = 1; bit <= in_warp; bit *= 2)
        if (in_warp & bit)
            tsr_text_add(w->text, "%s = %s(%s, tsr_from_thread(%s, thread ^ %uU));\n", variable,
                         tsr_source_function(fold->op, fold->dtype).text, variable, variable, bit);
    /* Of equal extremes, such as zeros of both signs, each thread would keep another. */
    if (in_warp && fold->op != TSR_OP_ADD)
        tsr_text_add(w->text, "%s = tsr_from_thread(%s, thread & ~%uU);\n", variable, variable, in_warp);
    for (unsigned rest = mask & ~in_warp; rest;) {
        const unsigned step = rest & -rest, round = rest & (step * MOST_MEETING - 1);
        tsr_text_add(w->text, "TSR_BARRIER();\nmeeting.of%d[thread] = %s;\nTSR_BARRIER();\n%s = ", number, variable,
                     variable);
        add_tree(w, fold, tsr_label_of("(meeting.of%d + (thread & ~%uU))", number, round).text, 0,
                 (int)(round / step) + 1, (int)step);
        tsr_text_add(w->text, ";\n");
        rest &= ~round;
    }
}

/* A fold across the rows has a running result for each point, unless it is not wide. */
static tsr_label suffix_of(const writer *w, int number)
{
    return tsr_label_of("%d%s", number, is_wide(w, number) ? "[point]" : "");
}

static void declare_total(const writer *w, int number)
{
    const tsr_code *fold = &w->kernel->code[number];
    const tsr_label suffix = suffix_of(w, number), size = tsr_label_of("[%d]", w->tiling->points);
    const char *array = is_wide(w, number) ? size.text : "";
    tsr_text_add(w->text, "tsr_%s total%d%s, lost%d%s;\n", type_of(w, number), number, array, number, array);
    if (is_wide(w, number)) open_points(w);
    tsr_text_add(w->text, "total%s = lost%s = %s;\n%s", suffix.text, suffix.text,
                 tsr_source_identity(fold->op, fold->dtype).text, is_wide(w, number) ? "}\n" : "");
}

/* All of a lane's loads come before any arithmetic, so that they overlap. */
static void add_wide_values(writer *w, int pass)
{
    bool uses[TSR_MAX_CODE];
    tsr_nest_pass_lines(w->nest, w->tiling, pass, w->has, uses);
    for (int loading = 1; loading >= 0; loading--) {
        open_points(w);
        EACH_NUMBER (i, w) {
            if (!uses[i] || (loading && (w->has[i] || !w->tiling->lines[i].is_streamed))) continue;
            if (w->has[i]) {
                tsr_text_add(w->text, "const tsr_%s v%d = wide%d[point];\n", type_of(w, i), i, i);
                continue;
            }
            tsr_source_value(w->text, w->kernel, i, add_input, w);
            tsr_text_add(w->text, "wide%d[point] = v%d;\n", i, i);
            w->has[i] = true;
        }
        tsr_text_add(w->text, "}\n");
    }
}

/* The argument of a fold or a store, within a loop over the points if it is wide. */
static tsr_label argument_of(const writer *w, int number)
{
    const int argument = w->kernel->code[number].argument[0];
    return is_wide(w, argument) ? tsr_label_of("wide%d[point]", argument) : tsr_label_of("v%d", argument);
}

static void add_row_fold(const writer *w, int number)
{
    const tsr_code *fold = &w->kernel->code[number];
    tsr_text_add(w->text, "{\ntsr_%s terms[%d];\n", type_of(w, number), w->tiling->points);
    open_points(w);
    tsr_text_add(w->text, "terms[point] = has_place ? %s : %s;\n}\nconst tsr_%s folded = ", argument_of(w, number).text,
                 tsr_source_identity(fold->op, fold->dtype).text, type_of(w, number));
    add_tree(w, fold, "terms", 0, w->tiling->points, 1);
    tsr_text_add(w->text, ";\n");
    tsr_part_accumulate_into(w->text, fold, suffix_of(w, number).text, "folded");
    tsr_text_add(w->text, "}\n");
}

/* A store, or a fold across the rows. */
static void add_result(const writer *w, int number)
{
    const tsr_code *line = &w->kernel->code[number];
    if (is_wide(w, number)) open_points(w);
    if (line->kind == TSR_CODE_FOLD) {
        tsr_text_add(w->text, "if (has_row) ");
        tsr_part_accumulate_into(w->text, line, suffix_of(w, number).text, argument_of(w, number).text);
    } else {
        tsr_text_add(w->text, "if (has_row && %s) ", is_wide(w, number) ? "has_place" : "lane == 0");
        add_element(w, line->slot);
        tsr_text_add(w->text, " = %s;\n", argument_of(w, number).text);
    }
    if (is_wide(w, number)) tsr_text_add(w->text, "}\n");
}

/* Whether the first lane stores what the others must have loaded before. */
static bool overwrites_narrow_load(const writer *w)
{
    const tsr_code *code = w->kernel->code;
    const tsr_access *access = w->cell->access;
    EACH_NUMBER (store, w) {
        if (!is_kind(w, store, TSR_CODE_STORE) || is_wide(w, store)) continue;
        EACH_NUMBER (load, w)
            if (is_kind(w, load, TSR_CODE_LOAD) && access[code[load].slot].buffer == access[code[store].slot].buffer)
                return true;
    }
    return false;
}

static void add_narrow_values(const writer *w, int level)
{
    EACH_NUMBER (i, w) {
        if (is_wide(w, i) || w->tiling->lines[i].level != level || is_kind(w, i, TSR_CODE_STORE) ||
            is_kind(w, i, TSR_CODE_FOLD))
            continue;
        if (w->nest->folds_row[i]) {
            add_meeting(w, i, tsr_label_of("total%d", i).text, w->lane_mask);
            tsr_text_add(w->text, "const tsr_%s v%d = total%d;\n", type_of(w, i), i, i);
        } else {
            tsr_source_value(w->text, w->kernel, i, add_input, w);
        }
    }
}

static void add_pass(writer *w, int pass)
{
    const tsr_nest_tiling *t = w->tiling;
    add_narrow_values(w, pass);
    EACH_NUMBER (i, w)
        if (w->nest->folds_row[i] && tsr_nest_ends_pass(w->nest, t, i, pass)) declare_total(w, i);
    if (!t->holds_rows) {
        memset(w->has, 0, sizeof w->has);
        tsr_text_add(w->text, "#pragma unroll 1\nfor (%s start = 0; start < width; start += %d) ", w->counter,
                     t->lanes * t->points);
    }
    tsr_text_add(w->text, "{\n");
    add_wide_values(w, pass);
    EACH_NUMBER (i, w) {
        if (!tsr_nest_ends_pass(w->nest, t, i, pass)) continue;
        if (w->nest->folds_row[i]) add_row_fold(w, i);
        if (is_wide(w, i)) add_result(w, i);
    }
    tsr_text_add(w->text, "}\n");
}

/* Declare firstN for each slot N that has a buffer of its own: where it points in the row, or for a fold in the group's
 * results. */
static void add_addresses(const writer *w, bool of_folds)
{
    for (int slot = 0, pointer = -1; slot < w->kernel->slot_count; slot++) {
        if (tsr_slot_leader(w->slot_lines, w->cell, slot) != slot) continue;
        const tsr_code *line = w->slot_lines[slot];
        const int number = (int)(line - w->kernel->code);
        pointer++;
        if ((line->kind == TSR_CODE_FOLD) != of_folds) continue;
        if (line->kind == TSR_CODE_INDEX)
            tsr_text_add(w->text, "const tsr_int64 first%d = given.offset[%d] + (0", slot, pointer);
        else
            tsr_text_add(w->text,
                         "TSR_GLOBAL tsr_%s *const first%d = (TSR_GLOBAL tsr_%s *)(b%d + given.offset[%d]) + (0",
                         type_of(w, number), slot, type_of(w, number), pointer, pointer);
        if (of_folds)
            tsr_text_add(w->text, " + TSR_GROUP * (tsr_int64)%s", is_wide(w, number) ? "width" : "1");
        else
            tsr_part_steps(w->text, w->cell, slot, "index", ~w->cell->folded);
        tsr_text_add(w->text, ");\n");
    }
}

static void add_rows(writer *w)
{
    const tsr_nest_tiling *t = w->tiling;
    if (t->groups == t->tiles)
        tsr_text_add(w->text, "{\nconst %s tile = TSR_GROUP;\n", w->counter);
    else
        tsr_text_add(w->text,
                     "#pragma unroll 1\nfor (%s tile = TSR_GROUP; tile < (%s)" TSR_SIZE "; tile += " TSR_SIZE ") {\n",
                     w->counter, w->counter, t->tiles, t->groups);
    tsr_text_add(w->text, "const %s row = tile * %d + team;\nconst bool has_row = rows %% %d == 0 || row < rows;\n",
                 w->counter, w->teams, w->teams);
    add_indices(w, ~w->cell->folded, "row");
    add_addresses(w, false);
    EACH_NUMBER (i, w)
        if (is_wide(w, i)) tsr_text_add(w->text, "tsr_%s wide%d[%d];\n", type_of(w, i), i, t->points);
    for (int pass = 0; pass <= t->last_pass; pass++) add_pass(w, pass);
    if (overwrites_narrow_load(w)) tsr_text_add(w->text, "TSR_BARRIER();\n");
    EACH_NUMBER (i, w)
        if (!is_wide(w, i) && tsr_nest_ends_pass(w->nest, t, i, t->last_pass)) add_result(w, i);
    tsr_text_add(w->text, "}\n");
}

/* The teams meet in a loop that is not unrolled, since barriers take long to compile. It reads a copy of the running
 * results, so that those can stay in registers. */
static void add_group_result(const writer *w, int number)
{
    const tsr_nest_tiling *t = w->tiling;
    const int count = is_wide(w, number) ? t->points : 1;
    tsr_text_add(w->text, "{\ntsr_%s results[%d];\n", type_of(w, number), count);
    tsr_text_add(w->text, "#pragma unroll\nfor (int point = 0; point < %d; point++) results[point] = total%s;\n", count,
                 suffix_of(w, number).text);
    tsr_text_add(w->text, "#pragma unroll 1\nfor (int point = 0; point < %d; point++) {\n", count);
    tsr_text_add(w->text, "tsr_%s result = results[point];\n", type_of(w, number));
    add_meeting(w, number, "result", ((unsigned)t->threads - 1) & ~w->lane_mask);
    tsr_text_add(w->text, "const int place = point * %d + lane;\n", t->lanes);
    tsr_text_add(w->text, "if (team == 0 && place < %s) first%d[place] = result;\n}\n}\n",
                 is_wide(w, number) ? "width" : "1", w->kernel->code[number].slot);
}

void tsr_device_nest(tsr_text *text, const tsr_nest *nest, const tsr_nest_tiling *tiling)
{
    const int teams = tiling->threads / tiling->lanes, lane_step = tiling->is_interleaved ? teams : 1;
    writer w = {.text = text,
                .nest = nest,
                .kernel = &nest->kernel,
                .cell = &nest->cell,
                .tiling = tiling,
                .counter = tsr_max64(tiling->rows, tiling->width) < INT32_MAX / 4 ? "int" : "tsr_int64",
                .teams = teams,
                .lane_mask = (unsigned)((tiling->lanes - 1) * lane_step)};
    tsr_slot_lines(w.kernel, w.slot_lines);
    int pointers = 0;
    for (int slot = 0; slot < w.kernel->slot_count; slot++)
        pointers += tsr_slot_leader(w.slot_lines, w.cell, slot) == slot;

    tsr_part_heading(text, w.kernel, pointers, tiling->threads);
    tsr_part_geometry(text, w.kernel, w.cell, w.counter);
    tsr_text_add(text, "const %s rows = " TSR_SIZE ", width = " TSR_SIZE ";\n", w.counter, tiling->rows, tiling->width);
    tsr_text_add(text, "TSR_SHARED union {\n");
    EACH_NUMBER (i, &w)
        if (nest->folds_row[i] || is_kind(&w, i, TSR_CODE_FOLD))
            tsr_text_add(text, "tsr_%s of%d[%d];\n", type_of(&w, i), i, tiling->threads);
    tsr_text_add(text, "} meeting;\nconst int start = 0, lane = thread / %d %% %d, team = thread / %d %% %d;\n",
                 lane_step, tiling->lanes, tiling->is_interleaved ? 1 : tiling->lanes, teams);
    EACH_NUMBER (i, &w)
        if (is_kind(&w, i, TSR_CODE_FOLD)) declare_total(&w, i);
    add_rows(&w);
    add_addresses(&w, true);
    EACH_NUMBER (i, &w)
        if (is_kind(&w, i, TSR_CODE_FOLD)) add_group_result(&w, i);
    tsr_text_add(text, "}\n");
}
