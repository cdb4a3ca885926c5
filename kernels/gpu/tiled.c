/* Kernels for one large cell.
 *
 * Along loop L, originL is where the group's tile starts and laneL is the thread's place in it. The thread's point
 * number `point` lies stepL further on. A thread whose points are all inside the cell loads them all before it computes
 * or stores any: the loads then overlap, and the compiler merges those that a stencil repeats. */
#include "kernels/gpu/parts.h"

typedef struct writer {
    tsr_text *text;
    const tsr_kernel *kernel;
    const tsr_cell *cell;
    const tsr_device_tiling *tiling;
    const tsr_code *lines[TSR_MAX_SLOTS];
    int leader[TSR_MAX_SLOTS];
    int pitch[TSR_MAX_LOOPS], staged_count; /* These are the strides and size of a tile in shared memory. */
    bool preloaded;                         /* The loads are already in the arrays loadedN. */
} writer;

static int tile_size(const writer *w, int loop)
{
    return w->tiling->threads[loop] * w->tiling->unroll[loop];
}

static bool is_staged(const writer *w, int slot)
{
    return w->tiling->staged >> slot & 1;
}

static const char *slot_type(const writer *w, int slot)
{
    return tsr_dtype_name(w->lines[slot]->dtype);
}

/* Odd strides keep a warp's threads on different banks, whichever loop they walk. */
static void lay_out_staging(writer *w)
{
    w->staged_count = 1;
    for (int loop = w->cell->loop_count - 1; loop >= 0; loop--) {
        if (tile_size(w, loop) > 1 && w->staged_count >= 16) w->staged_count |= 1;
        w->pitch[loop] = w->staged_count;
        w->staged_count *= tile_size(w, loop);
    }
}

static void add_terms(const writer *w, int slot, const char *name, uint32_t loops)
{
    tsr_part_steps(w->text, w->cell, w->leader[slot], name, loops);
}

/* What the slot addresses at the current point. */
static void add_element(const writer *w, int slot)
{
    if (is_staged(w, slot)) {
        tsr_text_add(w->text, "staged%d[0", slot);
        for (int loop = 0; loop < w->cell->loop_count; loop++)
            tsr_text_add(w->text, " + (lane%d + step%d) * %d", loop, loop, w->pitch[loop]);
        tsr_text_add(w->text, "]");
        return;
    }
    const bool is_index = w->lines[slot]->kind == TSR_CODE_INDEX;
    tsr_text_add(w->text, "%s(first%d + (distance%d", is_index ? "" : "*", w->leader[slot], slot);
    add_terms(w, slot, "step", UINT32_MAX);
    tsr_text_add(w->text, "))");
}

static void add_input(tsr_text *text, const tsr_code *line, const void *context)
{
    const writer *w = context;
    if (line->kind == TSR_CODE_SCALAR)
        tsr_part_scalar(text, w->kernel, line);
    else if (line->kind == TSR_CODE_LOAD && w->preloaded)
        tsr_text_add(text, "loaded%d[point]", line->slot);
    else
        add_element(w, line->slot);
}

/* A condition: on each loop of the set, originL + nameL is inside the cell, and so is the last point if `whole`. */
static void add_inside(const writer *w, uint32_t loops, const char *name, bool whole)
{
    tsr_text_add(w->text, "(true");
    for (int loop = 0; loop < w->cell->loop_count; loop++) {
        const bool shifted = loop == w->cell->loop_count - 1 && w->tiling->shift > 0;
        const int reach = whole ? tile_size(w, loop) - w->tiling->threads[loop] : 0;
        if (!(loops >> loop & 1)) continue;
        if (shifted) tsr_text_add(w->text, " && origin%d + %s%d >= 0", loop, name, loop);
        if (!shifted && tile_size(w, loop) == 1) continue;
        tsr_text_add(w->text, " && (%s || origin%d + %s%d < extent%d - %d)",
                     shifted ? "false" : tsr_label_of("even%d", loop).text, loop, name, loop, loop, reach);
    }
    tsr_text_add(w->text, ")");
}

/* Open a loop over the thread's points. */
static void open_points(const writer *w, bool unrolled)
{
    tsr_text_add(w->text, "#pragma unroll%s\nfor (int point = 0; point < %d; point++) {\n", unrolled ? "" : " 1",
                 w->tiling->points);
    for (int loop = w->cell->loop_count - 1, below = 1; loop >= 0; below *= w->tiling->unroll[loop--])
        tsr_text_add(w->text, "const int step%d = point / %d %% %d * %d;\n", loop, below, w->tiling->unroll[loop],
                     w->tiling->threads[loop]);
}

static void add_pairwise_fold(const writer *w, const tsr_code *line)
{
    const int n = line->slot;
    for (int gap = 1; gap < w->tiling->points; gap *= 2)
        for (int point = 0; point + gap < w->tiling->points; point += 2 * gap) {
            tsr_text_add(w->text, "result%d[%d] = %s(result%d[%d], result%d[%d]);\n", n, point,
                         tsr_source_function(line->op, line->dtype).text, n, point, n, point + gap);
        }
    tsr_part_accumulate(w->text, line, tsr_label_of("result%d[0]", n).text);
}

static bool is_result(const tsr_code *line)
{
    return line->kind == TSR_CODE_STORE || line->kind == TSR_CODE_FOLD;
}

static void add_all_points(writer *w)
{
    tsr_text *text = w->text;
    for (int slot = 0; slot < w->kernel->slot_count; slot++)
        if (w->lines[slot]->kind != TSR_CODE_INDEX)
            tsr_text_add(text, "tsr_%s %s%d[%d];\n", slot_type(w, slot),
                         is_result(w->lines[slot]) ? "result" : "loaded", slot, w->tiling->points);
    open_points(w, true);
    TSR_EACH_LINE(line, w->kernel, TSR_CODE_LOAD)
    {
        tsr_text_add(text, "loaded%d[point] = ", line->slot);
        add_element(w, line->slot);
        tsr_text_add(text, ";\n");
    }
    tsr_text_add(text, "}\n");

    open_points(w, true);
    w->preloaded = true;
    tsr_source_values(text, w->kernel, add_input, w);
    w->preloaded = false;
    for (int slot = 0; slot < w->kernel->slot_count; slot++)
        if (is_result(w->lines[slot]))
            tsr_text_add(text, "result%d[point] = v%d;\n", slot, w->lines[slot]->argument[0]);
    tsr_text_add(text, "}\n");

    open_points(w, true);
    TSR_EACH_LINE(line, w->kernel, TSR_CODE_STORE)
    {
        add_element(w, line->slot);
        tsr_text_add(text, " = result%d[point];\n", line->slot);
    }
    tsr_text_add(text, "}\n");
    TSR_EACH_LINE(line, w->kernel, TSR_CODE_FOLD) add_pairwise_fold(w, line);
}

static void add_points_inside(const writer *w)
{
    tsr_text *text = w->text;
    open_points(w, false);
    for (int loop = 0; loop < w->cell->loop_count; loop++)
        tsr_text_add(text, "const int place%d = lane%d + step%d;\n", loop, loop, loop);
    tsr_text_add(text, "if ");
    add_inside(w, UINT32_MAX, "place", false);
    tsr_text_add(text, " {\n");
    tsr_part_point(text, w->kernel, add_input, w);
    tsr_text_add(text, "}\n}\n");
}

/* Open a loop in which the group covers its tile in the order of the slot's strides. */
static void open_staging(const writer *w, int slot)
{
    int order[TSR_MAX_LOOPS];
    tsr_slot_order(w->cell, slot, order);
    tsr_text_add(w->text, "#pragma unroll\nfor (int point = 0; point < %d; point++) {\n", w->tiling->points);
    const int threads = w->tiling->group_threads;
    for (int i = 0, below = 1; i < w->cell->loop_count; below *= tile_size(w, order[i++])) {
        const int loop = order[i], size = tile_size(w, loop);
        tsr_text_add(w->text, "const int near%d = thread / %d %% %d, far%d = point * %d / %d %% %d;\n", loop, below,
                     size, loop, threads, below, size);
        tsr_text_add(w->text, "const int place%d = near%d + far%d;\n", loop, loop, loop);
    }
}

static void add_staging(const writer *w)
{
    for (int slot = 0; slot < w->kernel->slot_count; slot++) {
        if (!is_staged(w, slot)) continue;
        tsr_text_add(w->text, "tsr_%s held%d[%d];\n", slot_type(w, slot), slot, w->tiling->points);
        open_staging(w, slot);
        tsr_text_add(w->text, "held%d[point] = ", slot);
        add_inside(w, UINT32_MAX, "place", false);
        tsr_text_add(w->text, " ? (tile%d + (distance%d", w->leader[slot], slot);
        add_terms(w, slot, "near", UINT32_MAX);
        tsr_text_add(w->text, "))[0");
        add_terms(w, slot, "far", UINT32_MAX);
        tsr_text_add(w->text, "] : tsr_bool_to(tsr_%s, 0);\n}\n", slot_type(w, slot));
    }
    for (int slot = 0; slot < w->kernel->slot_count; slot++) {
        if (!is_staged(w, slot)) continue;
        open_staging(w, slot);
        tsr_text_add(w->text, "staged%d[0", slot);
        for (int loop = 0; loop < w->cell->loop_count; loop++)
            tsr_text_add(w->text, " + place%d * %d", loop, w->pitch[loop]);
        tsr_text_add(w->text, "] = held%d[point];\n}\n", slot);
    }
    tsr_text_add(w->text, "TSR_BARRIER();\n");
}

/* Declare `name` followed by the slot's number: a pointer, or for an index an integer. */
static void declare_address(const writer *w, int slot, const char *name)
{
    if (w->lines[slot]->kind == TSR_CODE_INDEX)
        tsr_text_add(w->text, "const tsr_int64 %s%d = ", name, slot);
    else
        tsr_text_add(w->text, "TSR_GLOBAL tsr_%s *const %s%d = ", slot_type(w, slot), name, slot);
}

/* Declare `name` as the address `from`, moved along the loops by the variables `by`. */
static void add_moved(const writer *w, int slot, const char *name, const char *from, const char *by)
{
    declare_address(w, slot, name);
    tsr_text_add(w->text, "%s%d + (0", from, slot);
    add_terms(w, slot, by, w->lines[slot]->kind == TSR_CODE_FOLD ? ~w->cell->folded : UINT32_MAX);
    tsr_text_add(w->text, ");\n");
}

static void add_tile(writer *w)
{
    for (int slot = 0; slot < w->kernel->slot_count; slot++) {
        if (w->leader[slot] != slot || w->lines[slot]->kind == TSR_CODE_FOLD) continue;
        add_moved(w, slot, "tile", "base", "origin");
        add_moved(w, slot, "first", "tile", "lane");
    }
    if (w->tiling->staged) add_staging(w);
    tsr_text_add(w->text, "if ");
    add_inside(w, UINT32_MAX, "lane", true);
    tsr_text_add(w->text, " {\n");
    add_all_points(w);
    if (w->tiling->points > 1) {
        tsr_text_add(w->text, "} else if (false");
        for (int loop = 0; loop < w->cell->loop_count; loop++)
            if (w->tiling->unroll[loop] > 1) tsr_text_add(w->text, " || !even%d", loop);
        tsr_text_add(w->text, ") {\n");
        add_points_inside(w);
    }
    tsr_text_add(w->text, "}\n");
}

/* Take the origins along a set of loops from the tile's number in the variable `name`, and leave there what is over. */
static void add_origins(const writer *w, uint32_t loops, const char *type, const char *name)
{
    for (int loop = w->cell->loop_count - 1; loop >= 0; loop--) {
        if (!(loops >> loop & 1)) continue;
        const int64_t shift = loop == w->cell->loop_count - 1 ? w->tiling->shift : 0;
        tsr_text_add(w->text, "const %s tiles%d = " TSR_SIZE ";\n", type, loop, w->tiling->tiles[loop]);
        tsr_text_add(w->text, "const tsr_int64 origin%d = (tsr_int64)(%s %% tiles%d) * %d - " TSR_SIZE ";\n", loop,
                     name, loop, tile_size(w, loop), shift);
        tsr_text_add(w->text, "%s /= tiles%d;\n", name, loop);
    }
}

static void add_folding(writer *w, bool overwrite)
{
    const tsr_device_tiling *tiling = w->tiling;
    const char *counter = tiling->folded_tiles <= INT32_MAX ? "unsigned" : "tsr_uint64";
    tsr_text_add(w->text,
                 "#pragma unroll 1\nfor (%s next = group; next < (%s)" TSR_SIZE "; next += (%s)" TSR_SIZE ") {\n",
                 counter, counter, tiling->folded_tiles, counter, tiling->splits);
    tsr_text_add(w->text, "%s number = next;\n", counter);
    add_origins(w, w->cell->folded, counter, "number");
    add_tile(w);
    tsr_text_add(w->text, "%s}\nconst bool inside = ", tiling->staged ? "TSR_BARRIER();\n" : "");
    add_inside(w, ~w->cell->folded, "lane", false);
    tsr_text_add(w->text, ";\n");
    TSR_EACH_LINE(line, w->kernel, TSR_CODE_FOLD)
    {
        add_moved(w, line->slot, "tile", "base", "origin");
        add_moved(w, line->slot, "first", "tile", "lane");
        declare_address(w, line->slot, "out");
        tsr_text_add(w->text, "first%d + group;\n", line->slot);
    }
    int mask = 0;
    for (int loop = w->cell->loop_count - 1, below = 1; loop >= 0; below *= tiling->threads[loop--])
        if (w->cell->folded >> loop & 1) mask |= (tiling->threads[loop] - 1) * below;
    tsr_part_finish_folds(w->text, w->kernel, tsr_label_of("%dU", mask).text, overwrite ? "true" : "false");
}

static void add_bases(const writer *w)
{
    for (int slot = 0, pointer = 0; slot < w->kernel->slot_count; slot++) {
        if (is_staged(w, slot))
            tsr_text_add(w->text, "TSR_SHARED tsr_%s staged%d[%d];\n", slot_type(w, slot), slot, w->staged_count);
        if (w->leader[slot] != slot) continue;
        declare_address(w, slot, "base");
        if (w->lines[slot]->kind != TSR_CODE_INDEX)
            tsr_text_add(w->text, "(TSR_GLOBAL tsr_%s *)(b%d + ", slot_type(w, slot), pointer);
        tsr_text_add(w->text, "given.offset[%d]%s;\n", pointer++, w->lines[slot]->kind != TSR_CODE_INDEX ? ")" : "");
    }
}

void tsr_device_tiled(tsr_text *text, const tsr_kernel *kernel, const tsr_cell *cell, const tsr_device_tiling *tiling,
                      bool overwrite)
{
    writer w = {.text = text, .kernel = kernel, .cell = cell, .tiling = tiling};
    tsr_slot_lines(kernel, w.lines);
    int pointers = 0;
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        w.leader[slot] = tsr_slot_leader(w.lines, cell, slot);
        pointers += w.leader[slot] == slot;
    }
    lay_out_staging(&w);

    tsr_part_open(text, kernel, pointers, tiling->group_threads);
    tsr_part_geometry(text, kernel, cell, "tsr_int64");
    add_bases(&w);
    for (int loop = 0; loop < cell->loop_count; loop++)
        tsr_text_add(text, "const bool even%d = extent%d %% %d == 0;\n", loop, loop, tile_size(&w, loop));
    for (int loop = cell->loop_count - 1, below = 1; loop >= 0; below *= tiling->threads[loop--])
        tsr_text_add(text, "const int lane%d = thread / %d %% %d;\n", loop, below, tiling->threads[loop]);
    tsr_text_add(text, "unsigned group = TSR_GROUP;\n");
    add_origins(&w, ~cell->folded, "unsigned", "group");
    if (tsr_kernel_folds(kernel) > 0)
        add_folding(&w, overwrite);
    else
        add_tile(&w);
    tsr_text_add(text, "}\n");
}
