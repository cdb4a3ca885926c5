#include "kernels/gpu/contraction_parts.h"

#include <inttypes.h>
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
    tsr_text_add(text, "bool inside = rest < %" PRId64 ";\n", walk->size);
    if (walk->padded)
        tsr_text_add(text,
                     "inside &= rest %% %" PRId64 " + rest / %" PRId64 " %% %" PRId64 " * %" PRId64 " < %" PRId64 ";\n",
                     walk->at[0].extent, walk->at[0].extent * walk->at[1].extent, walk->at[2].extent,
                     walk->at[0].extent, walk->padded);
    for (const tsr_index *index = walk->at; index < walk->at + walk->count; index++) {
        if (index + 1 < walk->at + walk->count)
            tsr_text_add(text, "step = rest %% %" PRId64 "; rest /= %" PRId64 ";\n", index->extent, index->extent);
        else
            tsr_text_add(text, "step = rest;\n");
        tsr_text_add(text, "at_a += step * %" PRId64 "; at_b += step * %" PRId64 "; at_c += step * %" PRId64 ";\n",
                     index->a, index->b, index->c);
    }
}

void tsr_pass_add_tile_position(tsr_text *text, const tsr_contraction_pass *pass)
{
    const int64_t row_tiles = tsr_pass_tiles(pass, TSR_ROWS);
    const int64_t column_tiles = tsr_pass_tiles(pass, TSR_COLUMNS);
    tsr_text_add(text,
                 "const unsigned thread = TSR_THREAD;\n"
                 "const tsr_int64 first_row = (tsr_int64)(TSR_GROUP %% %" PRId64 ") * HEIGHT;\n"
                 "const tsr_int64 first_column = (tsr_int64)(TSR_GROUP / %" PRId64 " %% %" PRId64 ") * WIDTH;\n"
                 "const unsigned layer = TSR_GROUP / %" PRId64 ", split = layer %% SPLITS;\n{\n",
                 row_tiles, row_tiles, column_tiles, row_tiles * column_tiles);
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
