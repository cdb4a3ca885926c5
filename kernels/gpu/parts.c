#include "kernels/gpu/parts.h"

#include <string.h>

void tsr_device_prelude(tsr_text *text, unsigned dtypes)
{
    tsr_source_prelude(text, dtypes);
    tsr_text_add(
        text, "#ifdef __CUDACC__\n"
              "#define TSR_KERNEL(threads) extern \"C\" __global__ void __launch_bounds__(threads)\n"
              "#define TSR_CROWDED(threads, groups) extern \"C\" __global__ void __launch_bounds__(threads, groups)\n"
              "#define TSR_TABLE static __constant__ const\n"
              "#define TSR_GLOBAL\n"
              "#define TSR_SHARED __shared__\n"
              "#define TSR_IN_SHARED\n"
              "#define TSR_BARRIER() __syncthreads()\n"
              "#define TSR_THREAD threadIdx.x\n"
              "#define TSR_GROUP blockIdx.x\n"
              "#define TSR_ATOMIC(Cuda, opencl) atomic##Cuda\n"
              "template <class V> TSR_FUNCTION V tsr_from_thread(V value, unsigned thread)\n{\n"
              "union { V value; int words[(sizeof(V) + 3) / 4]; } both = {value};\n"
              "for (int &word : both.words) word = __shfl_sync(~0U, word, thread);\n"
              "return both.value;\n}\n"
              "#else\n"
              "#define TSR_KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void\n"
              "#define TSR_CROWDED(threads, groups) TSR_KERNEL(threads)\n"
              "#define TSR_TABLE __constant\n"
              "#define TSR_GLOBAL __global\n"
              "#define TSR_SHARED __local\n"
              "#define TSR_IN_SHARED __local\n"
              "#define TSR_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)\n"
              "#define TSR_THREAD ((unsigned)get_local_id(0))\n"
              "#define TSR_GROUP ((unsigned)get_group_id(0))\n"
              "#define TSR_ATOMIC(Cuda, opencl) atomic_##opencl\n"
              "#endif\n"
              "#define TSR_SIZE(size) (size)\n"
              "#define TSR_SIZES\n");
}

/* Scalars of two words come first, and start on an even word, since CUDA aligns them. */
static int scalar_words(const tsr_code *line)
{
    return tsr_dtype_size(line->dtype) > sizeof(int64_t) ? 2 : 1;
}

static int offset_words(int pointers)
{
    return (pointers + 1) / 2 * 2;
}

int tsr_device_pack_scalars(const tsr_kernel *kernel, const tsr_element *scalars, int pointers, int64_t *words)
{
    int count = offset_words(pointers);
    if (count > pointers) words[pointers] = 0;
    for (int size = 2; size > 0 && kernel->scalar_count > 0; size--) TSR_EACH_LINE(line, kernel, TSR_CODE_SCALAR)
        {
            if (scalar_words(line) != size) continue;
            memcpy(&words[count], scalars[line->slot].bytes, size * sizeof *words);
            count += size;
        }
    return count;
}

size_t tsr_device_argument_bytes(const tsr_kernel *kernel, int pointers)
{
    size_t words = (size_t)pointers + (size_t)offset_words(pointers);
    TSR_EACH_LINE(line, kernel, TSR_CODE_SCALAR) words += (size_t)scalar_words(line);
    return words * sizeof(int64_t);
}

static bool is_compensated(const tsr_code *line)
{
    return line->op == TSR_OP_ADD && (tsr_dtype_kind(line->dtype) & TSR_KINDS_INEXACT);
}

static void declare_block(tsr_text *text, const tsr_kernel *kernel, int pointers)
{
    tsr_text_add(text, "struct TSR_ENTRY {\ntsr_int64 offset[%d];\n", offset_words(pointers));
    for (int size = 2; size > 0; size--) TSR_EACH_LINE(line, kernel, TSR_CODE_SCALAR)
        {
            if (scalar_words(line) != size) continue;
            tsr_text_add(text, "union { tsr_int64 words[%d]; tsr_%s value; } scalar%d;\n", size,
                         tsr_dtype_name(line->dtype), (int)(line - kernel->code));
        }
    tsr_text_add(text, "TSR_SIZES\n};\n");
}

void tsr_part_heading_as(tsr_text *text, const tsr_kernel *kernel, int pointers, const char *opening)
{
    declare_block(text, kernel, pointers);
    tsr_text_add(text, "%s TSR_ENTRY(", opening);
    for (int i = 0; i < pointers; i++) tsr_text_add(text, "TSR_GLOBAL char *b%d, ", i);
    tsr_text_add(text, "const struct TSR_ENTRY given)\n{\nconst unsigned thread = TSR_THREAD;\n");
}

void tsr_part_heading(tsr_text *text, const tsr_kernel *kernel, int pointers, int threads)
{
    tsr_part_heading_as(text, kernel, pointers, tsr_label_of("TSR_KERNEL(%d)", threads).text);
}

void tsr_part_open(tsr_text *text, const tsr_kernel *kernel, int pointers, int threads)
{
    tsr_part_heading(text, kernel, pointers, threads);
    TSR_EACH_LINE(line, kernel, TSR_CODE_FOLD)
    {
        const char *type = tsr_dtype_name(line->dtype);
        tsr_text_add(text, "TSR_SHARED tsr_%s totals%d[%d];\ntsr_%s total%d = %s;\n", type, line->slot, threads, type,
                     line->slot, tsr_source_identity(line->op, line->dtype).text);
        if (is_compensated(line)) tsr_text_add(text, "tsr_%s lost%d = total%d;\n", type, line->slot, line->slot);
    }
}

void tsr_part_geometry(tsr_text *text, const tsr_kernel *kernel, const tsr_cell *cell, const char *counter)
{
    const tsr_code *lines[TSR_MAX_SLOTS];
    tsr_slot_lines(kernel, lines);
    for (int loop = 0; loop < cell->loop_count; loop++)
        tsr_text_add(text, "const %s extent%d = " TSR_SIZE ";\n", counter, loop, cell->extent[loop]);
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        const tsr_access *access = &cell->access[slot];
        const int leader = tsr_slot_leader(lines, cell, slot);
        tsr_text_add(text, "const tsr_int64 distance%d = " TSR_SIZE ";\n", slot,
                     access->offset - cell->access[leader].offset);
        for (int loop = 0; loop < cell->loop_count && leader == slot; loop++)
            if (access->stride[loop] != 0)
                tsr_text_add(text, "const tsr_int64 stride%d_%d = " TSR_SIZE ";\n", slot, loop, access->stride[loop]);
    }
}

void tsr_part_steps(tsr_text *text, const tsr_cell *cell, int leader, const char *name, uint32_t loops)
{
    for (int loop = 0; loop < cell->loop_count; loop++)
        if (cell->access[leader].stride[loop] != 0 && loops >> loop & 1)
            tsr_text_add(text, " + %s%d * stride%d_%d", name, loop, leader, loop);
}

void tsr_part_scalar(tsr_text *text, const tsr_kernel *kernel, const tsr_code *line)
{
    tsr_text_add(text, "given.scalar%d.value", (int)(line - kernel->code));
}

/* Float sums are Kahan's. What was lost is dropped once it is not finite, or an infinite sum would become NaN. */
void tsr_part_accumulate_into(tsr_text *text, const tsr_code *line, const char *suffix, const char *term)
{
    const char *type = tsr_dtype_name(line->dtype), *n = suffix;
    if (!is_compensated(line)) {
        tsr_text_add(text, "total%s = %s(total%s, %s);\n", n, tsr_source_function(line->op, line->dtype).text, n, term);
        return;
    }
    tsr_text_add(text, "{\nconst tsr_%s term = tsr_%s_add(%s, lost%s), before = total%s;\n", type, type, term, n, n);
    tsr_text_add(text, "total%s = tsr_%s_add(before, term);\n", n, type);
    tsr_text_add(text, "lost%s = tsr_%s_subtract(term, tsr_%s_subtract(total%s, before));\n", n, type, type, n);
    tsr_text_add(text, "if (!tsr_%s_isfinite(lost%s)) lost%s = tsr_%s_identity_add();\n}\n", type, n, n, type);
}

void tsr_part_accumulate(tsr_text *text, const tsr_code *line, const char *term)
{
    tsr_part_accumulate_into(text, line, tsr_label_of("%d", line->slot).text, term);
}

void tsr_part_point(tsr_text *text, const tsr_kernel *kernel, tsr_source_input *address, const void *context)
{
    tsr_source_values(text, kernel, address, context);
    TSR_EACH_LINE(line, kernel, TSR_CODE_STORE)
    {
        address(text, line, context);
        tsr_text_add(text, " = v%d;\n", line->argument[0]);
    }
    TSR_EACH_LINE(line, kernel, TSR_CODE_FOLD)
    tsr_part_accumulate(text, line, tsr_label_of("v%d", line->argument[0]).text);
}

void tsr_part_finish_folds(tsr_text *text, const tsr_kernel *kernel, const char *lanes, const char *overwrite)
{
    TSR_EACH_LINE(line, kernel, TSR_CODE_FOLD)
    tsr_text_add(text, "totals%d[thread] = total%d;\n", line->slot, line->slot);
    tsr_text_add(text,
                 "for (unsigned rest = %s; rest; rest &= rest - 1) {\n"
                 "const unsigned bit = rest & (0 - rest);\n"
                 "TSR_BARRIER();\n"
                 "if (!(thread & %s & (2 * bit - 1))) {\n",
                 lanes, lanes);
    TSR_EACH_LINE(line, kernel, TSR_CODE_FOLD)
    {
        tsr_text_add(text, "totals%d[thread] = %s(totals%d[thread], totals%d[thread + bit]);\n", line->slot,
                     tsr_source_function(line->op, line->dtype).text, line->slot, line->slot);
    }
    tsr_text_add(text, "}\n}\nif (inside && !(thread & %s)) {\n", lanes);
    TSR_EACH_LINE(line, kernel, TSR_CODE_FOLD)
    {
        tsr_text_add(text, "*out%d = %s ? totals%d[thread] : %s(*out%d, totals%d[thread]);\n", line->slot, overwrite,
                     line->slot, tsr_source_function(line->op, line->dtype).text, line->slot, line->slot);
    }
    tsr_text_add(text, "}\n");
}
