/* The margins of a stencil chain, and what tiling it would gain. Costs are in the units of dist/planner/cost.h. */
#include "dist/planner/cost.h"
#include "dist/planner/stencil.h"

enum {
    NEAR_CACHE_BYTES = 1 << 20, /* A core or a multiprocessor keeps this much at no cost. */
    FAR_CACHE_BYTES = 24 << 20,
    TILE_BYTES = 4 << 20,     /* The planes that a sweep holds may take this much. */
    MOST_DEVICE_LINES = 1200, /* A thread's code may have this many lines. */
    PLANES_OF_A_FIELD = 3,
    TILE_ROWS = 64,
    TILE_WIDTH = 512,
    BAND_POSITIONS = 2048,
    COST_OF_CALL = 2000, /* A stage pays this on each band of a tile's rows, and more for each slot. */
    COST_OF_SLOT = 250,
    COST_OF_ROW = 150,
    COST_OF_TEST = 1, /* A thread pays this to learn whether a stage has its position. */
    CORES_OF_A_DEVICE = 100,
    COST_OF_EXCHANGE = 2000000 /* A slow network is assumed, since a deep halo costs little on a fast one. */
};
/* An input that the chain overwrites is copied first. That takes memory, and so has bounds. */
enum { SMALL_COPY_BYTES = 1 << 20, LARGEST_COPY_BYTES = 1 << 30 };
enum { LARGE_BLOCK_BYTES = 32 << 20 };
static const double most_widening = 0.095;
static const double cost_of_far_byte = 0.6, cost_of_memory_byte = 2.5, cost_of_copying = 1.6, cost_of_near_copy = 0.3;
static const double cost_of_device_work = 0.5, cost_of_crowding = 1.6;

int64_t tsr_least_tiled_bytes(const tsr_machine *machine, tsr_optimization level)
{
    if (level != TSR_OPTIMIZE_ALL || machine->mechanisms_off & TSR_TILING) return INT64_MAX;
    return machine->ranks > 1 ? 0 : machine->all_host ? NEAR_CACHE_BYTES : FAR_CACHE_BYTES / 2;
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
        for (int input = 0; input < array->inputs.count; input++)
            if (tsr_regions_touch(&array->outputs, &array->inputs.at[input]))
                bytes += share_of(chain, array->inputs.at[input]) * size_of(chain, i);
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

static bool is_split(const tsr_stencil_chain *chain, int axis)
{
    return chain->block.extent[axis] < chain->grid.hi[axis];
}

/* The halos that a large block sends and receives stay under a tenth of its two copies. A smaller block may
 * have as many bytes of them, since its messages cost more beside its work. */
static bool has_room_for_halos(const tsr_stencil_chain *chain)
{
    const double block = (double)tsr_shape_count(&chain->block);
    double widened = 1;
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        widened *=
            (double)(chain->block.extent[axis] + is_split(chain, axis) * tsr_region_extent(&chain->margin, axis));
    return widened - block <= most_widening * fmax(block, (double)LARGE_BLOCK_BYTES / size_of(chain, 0));
}

static int count_shared_bytes(const tsr_stencil_chain *chain, const tsr_chain_stage *stage, int axis)
{
    int bytes = 0;
    for (const tsr_field_access *load = stage->slots; load < stage->slots + stage->load_count; load++) {
        const tsr_field_access *first = stage->slots;
        while (first < load && (first->field != load->field || first->shift[axis] != load->shift[axis] ||
                                !tsr_shifts_across(first, axis)))
            first++;
        if (first == load && tsr_shifts_across(load, axis)) bytes += (int)size_of(chain, load->field);
    }
    /* The images of a stage that reads its own results each wait for the one before. */
    const bool images_differ = tsr_shifts_own_field(stage->slots, stage->load_count, stage->slot_count);
    return images_differ ? bytes * count_images(chain, &stage->box) : bytes;
}

/* About how many bytes a position keeps from one turn of a sweep to the next. A large stage keeps the planes of each
 * field that it reads, less the newest. */
static double estimate_window(const tsr_stencil_chain *chain)
{
    const int axis = chain->layout->shape.ndim == 2 ? 1 : 0;
    double bytes = 0;
    for (const tsr_chain_stage *stage = chain->stages.at; stage < chain->stages.at + chain->stages.count; stage++) {
        if (4 * tsr_region_count(&stage->box) < tsr_region_count(&chain->grid)) continue;
        for (int field = 0; field < chain->arrays.count; field++) {
            int64_t least = INT32_MAX, most = INT32_MIN;
            for (const tsr_field_access *load = stage->slots; load < stage->slots + stage->load_count; load++) {
                if (load->field != field) continue;
                least = tsr_min64(least, load->shift[axis]);
                most = tsr_max64(most, load->shift[axis]);
            }
            if (most >= least) bytes += (double)tsr_max64(most - least, 1) * size_of(chain, field);
        }
    }
    for (int i = 0; i < chain->arrays.count; i++) bytes += chain->arrays.at[i].inputs.count > 0 ? size_of(chain, i) : 0;
    return bytes;
}

static bool fits_devices(const tsr_stencil_chain *chain)
{
    const int ndim = chain->layout->shape.ndim, axis = ndim == 2 ? 1 : 0;
    const int side = ndim == 3 ? TSR_DEVICE_SIDE : TSR_DEVICE_ROW, positions = ndim == 3 ? side * side : side;
    int shared_bytes = 0, lines = 0, buffers = 2; /* The messages have one, and the copies of inputs another. */
    for (const tsr_chain_stage *stage = chain->stages.at; stage < chain->stages.at + chain->stages.count; stage++) {
        shared_bytes += positions * count_shared_bytes(chain, stage, axis);
        lines += count_images(chain, &stage->box) * (stage->kernel ? stage->kernel->terms.count : 1);
        for (int slot = 0; slot < stage->load_count; slot++) buffers += stage->slots[slot].field < 0;
    }
    for (const tsr_grid_array *array = chain->arrays.at; array < chain->arrays.at + chain->arrays.count; array++)
        buffers += array->inputs.count + array->outputs.count > 0;
    for (int across = axis + 1; across < TSR_GRID_NDIM; across++)
        if (2 * tsr_region_extent(&chain->margin, across) > side) return false;
    if (estimate_window(chain) * positions > (double)TSR_DEVICE_WINDOW * TSR_DEVICE_THREADS) return false;
    return shared_bytes <= TSR_DEVICE_SHARED_BYTES && buffers <= TSR_DEVICE_MOST_BUFFERS &&
           lines * positions <= MOST_DEVICE_LINES * TSR_DEVICE_ROW;
}

bool tsr_stencil_close(tsr_stencil_chain *chain)
{
    find_margins(chain);
    for (int axis = 0; axis < TSR_GRID_NDIM; axis++)
        if (chain->is_periodic[axis] && !wraps_cleanly(chain, axis)) return false;
    int stages = 0, outputs = 0;
    for (int i = 0; i < chain->stages.count; i++) stages += count_images(chain, &chain->stages.at[i].box);
    for (int i = 0; i < chain->arrays.count; i++) outputs += chain->arrays.at[i].outputs.count;
    if (!chain->planner->machine->all_host && !fits_devices(chain)) return false;
    return stages <= TSR_MOST_STAGES && outputs > 0 && has_room_for_copies(chain) && has_room_for_halos(chain);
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

/* The kernels of a chain that would each exchange a halo. */
static int count_exchanges(const tsr_stencil_chain *chain)
{
    int exchanges = 0;
    const tsr_statement *last = NULL;
    for (const tsr_chain_stage *stage = chain->stages.at; stage < chain->stages.at + chain->stages.count; stage++) {
        if (stage->kernel == last || !needs_exchange(chain, stage)) continue;
        last = stage->kernel;
        exchanges++;
    }
    return exchanges;
}

/* The bytes of a block that a tiled chain must move, and those that its tiles do. */
struct traffic {
    double least, tiled;
};

static struct traffic measure_traffic(const tsr_stencil_chain *chain, const tsr_shape *tile)
{
    struct traffic traffic = {.tiled = 2 * copied_bytes(chain)};
    for (int i = 0; i < chain->arrays.count; i++) {
        const tsr_grid_array *array = &chain->arrays.at[i];
        const double inputs = bytes_of(chain, i, &array->inputs), outputs = bytes_of(chain, i, &array->outputs);
        traffic.least += array->is_constant ? 0 : inputs + outputs;
        traffic.tiled += inputs * redundancy(chain, tile, &chain->field_margins[i]) + outputs;
    }
    return traffic;
}

static double cost_of_byte(double moved)
{
    return moved <= NEAR_CACHE_BYTES ? 0 : moved <= FAR_CACHE_BYTES ? cost_of_far_byte : cost_of_memory_byte;
}

struct costs {
    double tiled, alone;
};

static struct costs costs_on_host(const tsr_stencil_chain *chain)
{
    const tsr_shape tile = likely_tile(chain);
    const struct traffic traffic = measure_traffic(chain, &tile);
    const double byte = cost_of_byte(traffic.least);
    const int64_t band = tsr_min64(tile.extent[1], tsr_max64(BAND_POSITIONS / tile.extent[2], 1));
    struct costs costs = {.tiled = traffic.tiled * (byte * cost_of_copying + cost_of_near_copy)};
    for (const tsr_chain_stage *stage = chain->stages.at; stage < chain->stages.at + chain->stages.count; stage++) {
        const double positions = share_of(chain, stage->box);
        const double rows = positions / (double)tsr_min64(tsr_region_extent(&stage->box, 2), tile.extent[2]);
        const double calls = rows / (double)tsr_min64(tsr_region_extent(&stage->box, 1), band);
        const double work = positions * stage->work + rows * COST_OF_ROW;
        costs.tiled += (work + calls * (COST_OF_CALL + COST_OF_SLOT * stage->slot_count)) *
                       redundancy(chain, &tile, &stage->margin);
        costs.alone += stage->kernel ? work : 0;
    }
    for (int i = 0; i < chain->kernels.count; i++) costs.alone += byte * traffic_of(chain, chain->kernels.at[i]);
    return costs;
}

/* Every stage runs on all of a tile's plane. A kernel that runs alone computes while it waits for memory. */
static struct costs costs_on_device(const tsr_stencil_chain *chain)
{
    const int ndim = chain->layout->shape.ndim;
    tsr_shape tile = chain->block;
    for (int axis = ndim == 3 ? 1 : 2; axis < TSR_GRID_NDIM; axis++)
        tile.extent[axis] = (ndim == 3 ? TSR_DEVICE_SIDE : TSR_DEVICE_ROW) - tsr_region_extent(&chain->margin, axis);
    const struct traffic traffic = measure_traffic(chain, &tile);
    const double byte = cost_of_byte(traffic.least), block = (double)tsr_shape_count(&chain->block);
    const bool is_crowded = ndim == 2 && estimate_window(chain) > TSR_DEVICE_LIGHT_WINDOW;
    const double pace = cost_of_device_work * (is_crowded ? cost_of_crowding : 1);
    struct costs costs = {.tiled = traffic.tiled * byte};
    for (const tsr_chain_stage *stage = chain->stages.at; stage < chain->stages.at + chain->stages.count; stage++)
        costs.tiled += (share_of(chain, stage->box) * stage->work * pace + block * COST_OF_TEST) *
                       redundancy(chain, &tile, &chain->margin);
    for (int i = 0; i < chain->kernels.count; i++) {
        const tsr_statement *kernel = chain->kernels.at[i];
        const double positions = (double)tsr_shape_count(&kernel->placement->largest);
        costs.alone +=
            fmax(byte * traffic_of(chain, kernel), positions * tsr_position_cost(kernel) * cost_of_device_work);
    }
    return costs;
}

double tsr_stencil_relative_cost(const tsr_stencil_chain *chain)
{
    const bool is_on_host = chain->planner->machine->all_host;
    const struct costs costs = is_on_host ? costs_on_host(chain) : costs_on_device(chain);
    const double exchange = is_on_host ? COST_OF_EXCHANGE : (double)COST_OF_EXCHANGE * CORES_OF_A_DEVICE;
    const int exchanges = count_exchanges(chain);
    return (costs.tiled + (exchanges > 0) * exchange) / (costs.alone + exchanges * exchange);
}
