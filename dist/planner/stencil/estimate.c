/* The margins of a stencil chain, and what tiling it would gain. Costs are in the units of dist/planner/cost.h. */
#include "dist/planner/cost.h"
#include "dist/planner/stencil/chain.h"

enum {
    NEAR_CACHE_BYTES = 1 << 20, /* A core or a multiprocessor keeps this much at no cost. */
    FAR_CACHE_BYTES = 24 << 20,
    TILE_BYTES = 4 << 20, /* The planes that a sweep holds may take this much. */
    PLANES_OF_A_FIELD = 3,
    TILE_ROWS = 64,
    TILE_WIDTH = 512,
    COST_OF_CALL = 3000,       /* A stage pays this on each plane of a tile. */
    COST_OF_ROW = 150,         /* It pays this on each row. */
    COST_OF_EXCHANGE = 2000000 /* A slow network is assumed, since a deep halo costs little on a fast one. */
};
/* An input that the chain overwrites is copied first. That takes memory, and so has bounds. */
enum { SMALL_COPY_BYTES = 1 << 20, LARGEST_COPY_BYTES = 1 << 30 };
static const double cost_of_far_byte = 0.6, cost_of_memory_byte = 2.5, cost_of_copying = 1.6, cost_of_near_copy = 0.3;

int64_t tsr_least_tiled_bytes(const tsr_machine *machine)
{
    if (machine->mechanisms_off & TSR_TILING || !machine->all_host) return INT64_MAX;
    return machine->ranks > 1 ? 0 : NEAR_CACHE_BYTES;
}

static int count_images(const tsr_stencil_chain *chain, const tsr_region *box)
{
    int images = 1;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        if (chain->is_periodic[axis] && tsr_region_extent(box, axis) < chain->grid.hi[axis]) images *= 3;
    return images;
}

static void find_margins(tsr_stencil_chain *chain)
{
    tsr_region *needed = chain->field_margins;
    memset(needed, 0, (size_t)chain->arrays.count * sizeof *needed);
    chain->margin = (tsr_region){0};
    for (tsr_chain_stage *stage = chain->stages.at + chain->stages.count; stage-- > chain->stages.at;) {
        stage->margin = (tsr_region){0};
        for (int slot = stage->load_count; slot < stage->slot_count; slot++)
            tsr_region_include(&stage->margin, &needed[stage->slots[slot].field]);
        for (const tsr_field_access *load = stage->slots; load < stage->slots + stage->load_count; load++) {
            if (load->field < 0) continue;
            tsr_region reach = stage->margin;
            for (int axis = 0; axis < TSR_GRID_NDIM; axis++) reach = tsr_region_moved(reach, axis, load->shift[axis]);
            tsr_region_include(&needed[load->field], &reach);
            tsr_region_include(&chain->margin, &reach);
        }
    }
}

/* The images of an array must not overlap, and a margin reaches only into the nearest. */
static bool wraps_cleanly(const tsr_stencil_chain *chain, int axis)
{
    const int64_t period = chain->grid.hi[axis];
    for (const tsr_grid_array *array = chain->arrays.at; array < chain->arrays.at + chain->arrays.count; array++)
        if (!array->is_constant && (array->box.lo[axis] < 0 || array->box.hi[axis] > period)) return false;
    return -chain->margin.lo[axis] <= period && chain->margin.hi[axis] <= period;
}

/* The positions of a region in one block. */
static double share_of(const tsr_stencil_chain *chain, tsr_region region)
{
    double count = 1;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        count *= (double)tsr_min64(tsr_region_extent(&region, axis), chain->block.extent[axis]);
    return count;
}

static double size_of(const tsr_stencil_chain *chain, int array)
{
    return (double)tsr_dtype_size(chain->planner->script.values.at[chain->arrays.at[array].value].dtype);
}

static double bytes_of(const tsr_stencil_chain *chain, int array, const tsr_regions *regions)
{
    double count = 0;
    for (int i = 0; i < regions->count; i++) count += share_of(chain, regions->at[i]);
    return count * size_of(chain, array);
}

static double copied_bytes(const tsr_stencil_chain *chain)
{
    double bytes = 0;
    for (int i = 0; i < chain->arrays.count; i++) {
        const tsr_grid_array *array = &chain->arrays.at[i];
        for (const tsr_region *input = array->inputs.at; input < array->inputs.at + array->inputs.count; input++)
            if (tsr_regions_touch(&array->outputs, input)) bytes += share_of(chain, *input) * size_of(chain, i);
    }
    return bytes;
}

/* A program that has a second array for its state gets no third. */
static bool has_room_for_copies(const tsr_stencil_chain *chain)
{
    const double copied = copied_bytes(chain), block = (double)tsr_shape_count(&chain->block);
    const double limit = (double)chain->planner->machine->memory_limit;
    if (limit > 0 && copied > limit / 16) return false;
    if (copied <= fmax(SMALL_COPY_BYTES, block / 2)) return true;
    for (int i = 0; i < chain->arrays.count; i++) {
        const tsr_grid_array *array = &chain->arrays.at[i];
        const bool is_stored = chain->planner->script.values.at[array->value].store || array->outputs.count > 0;
        if (is_stored && 2 * bytes_of(chain, i, &array->inputs) < bytes_of(chain, i, &array->written)) return false;
    }
    return copied <= LARGEST_COPY_BYTES;
}

bool tsr_stencil_close(tsr_stencil_chain *chain)
{
    find_margins(chain);
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        if (chain->is_periodic[axis] && !wraps_cleanly(chain, axis)) return false;
    int stages = 0, outputs = 0;
    for (int i = 0; i < chain->stages.count; i++) stages += count_images(chain, &chain->stages.at[i].box);
    for (int i = 0; i < chain->arrays.count; i++) outputs += chain->arrays.at[i].outputs.count;
    return stages <= TSR_MOST_STAGES && outputs > 0 && has_room_for_copies(chain);
}

static bool is_split(const tsr_stencil_chain *chain, int axis)
{
    return chain->block.extent[axis] < chain->grid.hi[axis];
}

/* The extents that a backend is likely to give a tile. */
static tsr_shape likely_tile(const tsr_stencil_chain *chain)
{
    tsr_shape tile = chain->block;
    const bool is_line = tile.extent[0] == 1 && tile.extent[1] == 1;
    tile.extent[2] = tsr_min64(tile.extent[2], is_line ? TILE_ROWS * TILE_WIDTH / 4 : TILE_WIDTH);
    int64_t rows = TILE_ROWS;
    if (tile.extent[0] > 1) {
        double row_bytes = 0;
        for (int i = 0; i < chain->arrays.count; i++)
            row_bytes += PLANES_OF_A_FIELD * size_of(chain, i) * (double)tile.extent[2];
        rows = tsr_min64(rows, (int64_t)(TILE_BYTES / row_bytes) - tsr_region_extent(&chain->margin, 1));
    }
    tile.extent[1] = tsr_min64(tile.extent[1], tsr_max64(rows, 1));
    return tile;
}

/* How many times a position is visited, on average, by work that has this margin. */
static double redundancy(const tsr_stencil_chain *chain, const tsr_shape *tile, const tsr_region *margin)
{
    double factor = 1;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        if (tile->extent[axis] < chain->grid.hi[axis] || chain->is_periodic[axis])
            factor *= 1 + (double)tsr_region_extent(margin, axis) / (double)tile->extent[axis];
    return factor;
}

static bool needs_exchange(const tsr_stencil_chain *chain, const tsr_chain_stage *stage)
{
    for (int slot = 0; slot < stage->load_count; slot++)
        for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
            if (stage->slots[slot].shift[axis] != 0 && is_split(chain, axis)) return true;
    return false;
}

/* The bytes that a kernel moves if it runs alone. */
static double traffic_of(const tsr_stencil_chain *chain, const tsr_statement *kernel)
{
    const tsr_value *values = chain->planner->script.values.at;
    const double share = (double)tsr_shape_count(&chain->block) / tsr_region_count(&chain->grid);
    double bytes = 0;
    for (const tsr_grid_array *array = chain->arrays.at; array < chain->arrays.at + chain->arrays.count; array++) {
        const int uses = tsr_statement_reads(kernel, array->value) + tsr_statement_writes(kernel, array->value);
        if (!array->is_constant) bytes += uses * (double)tsr_dtype_size(values[array->value].dtype);
    }
    return bytes * (double)tsr_shape_count(&kernel->shape) * share;
}

double tsr_stencil_relative_cost(const tsr_stencil_chain *chain)
{
    const tsr_shape tile = likely_tile(chain);
    double moved = 0, moved_again = 0;
    for (int i = 0; i < chain->arrays.count; i++) {
        const tsr_grid_array *array = &chain->arrays.at[i];
        const double inputs = bytes_of(chain, i, &array->inputs);
        moved += array->is_constant ? 0 : inputs + bytes_of(chain, i, &array->outputs);
        moved_again += inputs * (redundancy(chain, &tile, &chain->field_margins[i]) - !array->is_constant);
    }
    const double byte = moved <= NEAR_CACHE_BYTES  ? 0
                        : moved <= FAR_CACHE_BYTES ? cost_of_far_byte
                                                   : cost_of_memory_byte;
    double tiled = (moved + moved_again + 2 * copied_bytes(chain)) * (byte * cost_of_copying + cost_of_near_copy);
    double alone = 0;
    int exchanges = 0;
    const tsr_statement *last_exchanged = NULL;
    for (const tsr_chain_stage *stage = chain->stages.at; stage < chain->stages.at + chain->stages.count; stage++) {
        const double positions = share_of(chain, stage->box);
        const double rows = positions / (double)tsr_min64(tsr_region_extent(&stage->box, 2), tile.extent[2]);
        const double calls = rows / (double)tsr_min64(tsr_region_extent(&stage->box, 1), tile.extent[1]);
        const double overhead = rows * COST_OF_ROW + calls * COST_OF_CALL;
        tiled += (positions * stage->work + overhead) * redundancy(chain, &tile, &stage->margin);
        alone += stage->kernel ? positions * stage->work + rows * COST_OF_ROW : 0;
        if (stage->kernel == last_exchanged || !needs_exchange(chain, stage)) continue;
        last_exchanged = stage->kernel;
        exchanges++;
    }
    for (int i = 0; i < chain->kernels.count; i++) alone += byte * traffic_of(chain, chain->kernels.at[i]);
    return (tiled + (exchanges > 0) * (double)COST_OF_EXCHANGE) / (alone + exchanges * (double)COST_OF_EXCHANGE);
}
