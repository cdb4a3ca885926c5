/* Kernels that read their geometry from a table, so that one of them serves every small cell of its code. */
#include "kernels/gpu/parts.h"

static void add_element(tsr_text *text, const tsr_code *line)
{
    tsr_text_add(text, "((TSR_GLOBAL tsr_%s *)buffer[cell[%d]])[at%d]", tsr_dtype_name(line->dtype),
                 TSR_RECORD_SLOTS + 2 * line->slot, line->slot);
}

static void add_input(tsr_text *text, const tsr_code *line, const void *kernel)
{
    if (line->kind == TSR_CODE_SCALAR)
        tsr_part_scalar(text, kernel, line);
    else if (line->kind == TSR_CODE_INDEX)
        tsr_text_add(text, "at%d", line->slot);
    else
        add_element(text, line);
}

/* Move each atN to position `place` of the loops from `first` up to the record's word `end`. */
static void add_walk(tsr_text *text, const tsr_kernel *kernel, const char *first, int end)
{
    tsr_text_add(text,
                 "#pragma unroll 1\n"
                 "for (int i = %s; i < (int)cell[%d]; i++) {\n"
                 "TSR_GLOBAL const tsr_int64 *loop = cell + %d + i * %d;\n"
                 "const unsigned extent = (unsigned)loop[0], index = place %% extent;\n"
                 "place /= extent;\n",
                 first, end, TSR_RECORD_SLOTS + 2 * kernel->slot_count, 1 + kernel->slot_count);
    for (int slot = 0; slot < kernel->slot_count; slot++)
        tsr_text_add(text, "at%d += index * loop[%d];\n", slot, 1 + slot);
    tsr_text_add(text, "}\n");
}

static void add_output_position(tsr_text *text, const tsr_kernel *kernel)
{
    tsr_text_add(text, "const bool inside = place < cell[%d];\n", TSR_RECORD_OUTPUTS);
    for (int slot = 0; slot < kernel->slot_count; slot++)
        tsr_text_add(text, "tsr_int64 at%d = cell[%d];\n", slot, TSR_RECORD_SLOTS + 2 * slot + 1);
    add_walk(text, kernel, "0", TSR_RECORD_KEPT_LOOPS);
}

static void add_folding(tsr_text *text, const tsr_kernel *kernel)
{
    tsr_text_add(text,
                 "const unsigned lanes = (unsigned)cell[%d], splits = (unsigned)cell[%d];\n"
                 "const unsigned split = place / lanes %% splits, kept_loops = (unsigned)cell[%d];\n"
                 "const bool overwrite = cell[%d] != 0;\n"
                 "place /= lanes * splits;\n",
                 TSR_RECORD_LANES, TSR_RECORD_SPLITS, TSR_RECORD_KEPT_LOOPS, TSR_RECORD_OVERWRITE);
    add_output_position(text, kernel);
    TSR_EACH_LINE(line, kernel, TSR_CODE_FOLD)
    {
        tsr_text_add(text, "TSR_GLOBAL tsr_%s *const out%d = split + &", tsr_dtype_name(line->dtype), line->slot);
        add_element(text, line);
        tsr_text_add(text, ";\n");
    }
    for (int slot = 0; slot < kernel->slot_count; slot++)
        tsr_text_add(text, "const tsr_int64 start%d = at%d;\n", slot, slot);
    tsr_text_add(
        text,
        "const unsigned terms = inside ? (unsigned)cell[%d] : 0;\n"
        "#pragma unroll 1\n"
        "for (unsigned step = split * lanes + (thread & (lanes - 1)); step < terms; step += lanes * splits) {\n"
        "place = step;\n",
        TSR_RECORD_TERMS);
    for (int slot = 0; slot < kernel->slot_count; slot++) tsr_text_add(text, "at%d = start%d;\n", slot, slot);
    add_walk(text, kernel, "kept_loops", TSR_RECORD_LOOPS);
    tsr_part_point(text, kernel, add_input, kernel);
    tsr_text_add(text, "}\n");
    tsr_part_finish_folds(text, kernel, "(lanes - 1)", "overwrite");
}

void tsr_device_tabled(tsr_text *text, const tsr_kernel *kernel, int buffers, int threads)
{
    tsr_part_open(text, kernel, 1 + buffers, threads);
    tsr_text_add(text, "TSR_GLOBAL char *const buffer[] = {");
    for (int i = 1; i <= buffers; i++) tsr_text_add(text, "b%d + given.offset[%d], ", i, i);
    tsr_text_add(text,
                 "};\n"
                 "TSR_GLOBAL const tsr_int64 *const table = (TSR_GLOBAL const tsr_int64 *)(b0 + given.offset[0]);\n"
                 "TSR_GLOBAL const tsr_int64 *const cell = table + table[TSR_GROUP];\n"
                 "unsigned place = (TSR_GROUP - (unsigned)cell[%d]) * %d + thread;\n",
                 TSR_RECORD_FIRST_GROUP, threads);
    if (tsr_kernel_folds(kernel) > 0) {
        add_folding(text, kernel);
    } else {
        add_output_position(text, kernel);
        tsr_text_add(text, "if (!inside) return;\n");
        tsr_part_point(text, kernel, add_input, kernel);
    }
    tsr_text_add(text, "}\n");
}
