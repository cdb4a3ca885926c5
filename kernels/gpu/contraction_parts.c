#include "kernels/gpu/contraction_parts.h"

#include <stdlib.h>

int64_t tsr_pass_tiles(const tsr_contraction_pass *pass, int group)
{
    return tsr_divide_up(pass->group[group].size, pass->tile[group]);
}

static int64_t least_stride(const tsr_index_group *walk, int tensor)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < walk->count; i++) {
        const int64_t stride = llabs(tsr_index_stride(&walk->at[i], tensor));
        if (stride > 0 && stride < least) least = stride;
    }
    return least;
}

bool tsr_pass_reads_along_inner(const tsr_contraction_pass *pass, int tensor)
{
    const int outer = tensor == TSR_A ? TSR_ROWS : TSR_COLUMNS;
    return least_stride(&pass->group[TSR_INNER], tensor) < least_stride(&pass->group[outer], tensor);
}

void tsr_pass_add_walk(tsr_text *text, const tsr_contraction_pass *pass, int group, const char *number)
{
    const tsr_index_group *walk = &pass->group[group];
    const char *type = pass->is_small || walk->size <= INT32_MAX ? "tsr_uint32" : "tsr_uint64";
    tsr_text_add(text, "tsr_int64 at_a = 0, at_b = 0, at_c = 0, step;\n%s rest = (%s)(%s);\n", type, type, number);
    if (pass->is_small) {
        tsr_text_add(text,
                     "#pragma unroll 1\n"
                     "for (int i = %s; i++) {\n"
                     "step = rest %% (tsr_uint32)given.index[i][0];\n"
                     "rest /= (tsr_uint32)given.index[i][0];\n"
                     "at_a += step * given.index[i][1];\n"
                     "at_b += step * given.index[i][2];\n"
                     "at_c += step * given.index[i][3];\n"
                     "}\n",
                     group == TSR_INNER ? "(int)given.output_count; i < (int)given.index_count"
                                        : "0; i < (int)given.output_count");
        return;
    }
    tsr_text_add(text, "bool inside = rest < (%s)" TSR_SIZE ";\n", type, walk->size);
    for (int i = 0; i + 1 < walk->count || (walk->padded && i < 3); i++)
        tsr_text_add(text, "const %s extent%d = " TSR_SIZE ";\n", type, i, walk->at[i].extent);
    if (walk->padded)
        tsr_text_add(
            text, "inside &= rest %% extent0 + rest / (extent0 * extent1) %% extent2 * extent0 < (%s)" TSR_SIZE ";\n",
            type, walk->padded);
    for (int i = 0; i < walk->count; i++) {
        if (i + 1 < walk->count)
            tsr_text_add(text, "step = rest %% extent%d; rest /= extent%d;\n", i, i);
        else
            tsr_text_add(text, "step = rest;\n");
        tsr_text_add(text, "at_a += step * " TSR_SIZE "; at_b += step * " TSR_SIZE "; at_c += step * " TSR_SIZE ";\n",
                     walk->at[i].a, walk->at[i].b, walk->at[i].c);
    }
}

void tsr_pass_add_tile_position(tsr_text *text, const tsr_contraction_pass *pass)
{
    tsr_text_add(text,
                 "const unsigned thread = TSR_THREAD, row_tiles = " TSR_SIZE ", column_tiles = " TSR_SIZE ";\n"
                 "const int SPLITS = " TSR_SIZE ";\n"
                 "const tsr_int64 first_row = (tsr_int64)(TSR_GROUP %% row_tiles) * HEIGHT;\n"
                 "const tsr_int64 first_column = (tsr_int64)(TSR_GROUP / row_tiles %% column_tiles) * WIDTH;\n"
                 "const unsigned layer = TSR_GROUP / (row_tiles * column_tiles), split = layer %% SPLITS;\n{\n",
                 tsr_pass_tiles(pass, TSR_ROWS), tsr_pass_tiles(pass, TSR_COLUMNS), pass->splits);
    tsr_pass_add_walk(text, pass, TSR_BATCH, "layer / SPLITS");
    tsr_text_add(text, "a += at_a; b += at_b; c += at_c + split * given.outputs;\n}\n");
}

void tsr_pass_add_store(tsr_text *text, const char *at, const char *sum)
{
    tsr_text_add(text,
                 "TSR_GLOBAL VALUE *const out = c + %s;\n"
                 "const VALUE scaled = CALL(multiply)(given.alpha.value, %s);\n"
                 "*out = given.reads_c ? CALL(add)(scaled, CALL(multiply)(given.beta.value, *out)) : scaled;\n",
                 at, sum);
}
