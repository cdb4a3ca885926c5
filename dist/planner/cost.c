/* A core with wide vectors and a GPU both do about as much arithmetic in the time that memory takes for a byte. */
#include "dist/planner/cost.h"

enum {
    CACHED_BYTES = 1 << 20, /* A smaller block is taken to be in a cache. */
    COST_OF_DIVISION = 6,
    COST_OF_LIBRARY = 100,
    COST_OF_CUT = 16, /* A cut across the rows of a block costs as much as this many more positions in each. */
    COST_OF_CELL = 2000
};
static const double cost_of_load = 1.5, cost_of_byte = 2.5, cost_of_cached_byte = 0.5;

static double cost_of_operation(const tsr_term *term)
{
    const tsr_dtype operands = term->argument[tsr_op_arity(term->op) - 1]->dtype;
    const bool is_complex = tsr_dtype_kind(operands) == TSR_KIND_COMPLEX;
    if (tsr_op_uses_library(term->op, operands)) return COST_OF_LIBRARY;
    switch (term->op) {
    case TSR_OP_POWER:
    case TSR_OP_NORMAL:
    case TSR_OP_RANDOM: return COST_OF_LIBRARY;
    case TSR_OP_DIVIDE:
    case TSR_OP_SQRT: return is_complex ? COST_OF_LIBRARY : COST_OF_DIVISION;
    case TSR_OP_ABS:
    case TSR_OP_SIGN: return is_complex ? COST_OF_LIBRARY : 1;
    default: return is_complex || operands == TSR_FLOAT16 ? 4 : 1;
    }
}

double tsr_position_cost(const tsr_statement *kernel)
{
    double cost = 0;
    for (int i = 0; i < kernel->terms.count; i++) {
        const tsr_term *term = kernel->terms.at[i];
        const double width = fmax((double)tsr_dtype_size(term->dtype) / sizeof(double), 0.5);
        if (term->kind != TSR_CODE_SCALAR)
            cost += width * (term->kind == TSR_CODE_APPLY ? cost_of_operation(term) : cost_of_load);
    }
    return cost;
}

double tsr_view_footprint(const tsr_view *view, const tsr_shape *block)
{
    const uint32_t repeated = tsr_view_broadcast_axes(view);
    double count = 1;
    for (int axis = 0; axis < block->ndim; axis++)
        if (!(repeated >> axis & 1)) count *= (double)block->extent[axis];
    return count;
}

/* The cost of moving some of a value's elements, but at most its block, to or from memory. */
static double cost_of_elements(const tsr_planner *planner, int value, double count)
{
    const double size = (double)tsr_dtype_size(planner->script.values.at[value].dtype);
    const double block = (double)tsr_shape_count(&planner->placed.at[value].layout->largest);
    return fmin(count, block) * size * (block * size < CACHED_BYTES ? cost_of_cached_byte : cost_of_byte);
}

/* The piece of a load that has the most positions. */
static const tsr_piece *main_piece(const tsr_term *load)
{
    const tsr_piece *main = load->pieces;
    for (int p = 1; p < load->piece_count; p++)
        if (tsr_box_count(&load->pieces[p].box) > tsr_box_count(&main->box)) main = &load->pieces[p];
    return main;
}

static double cost_of_traffic(const tsr_planner *planner, const tsr_statement *kernel)
{
    const tsr_shape *block = &kernel->placement->largest;
    int values[TSR_MAX_SLOTS], count = 0;
    double elements[TSR_MAX_SLOTS] = {0};
    for (int i = 0; i < kernel->terms.count; i++) {
        if (kernel->terms.at[i]->kind != TSR_CODE_LOAD) continue;
        const tsr_piece *piece = main_piece(kernel->terms.at[i]);
        int at = 0;
        while (at < count && values[at] != piece->value) at++;
        values[at] = piece->value;
        count += at == count;
        elements[at] += tsr_view_footprint(&piece->view, block);
    }
    double cost = 0;
    for (int at = 0; at < count; at++) cost += cost_of_elements(planner, values[at], elements[at]);
    for (int e = 0; e < kernel->effects.count; e++)
        cost += cost_of_elements(planner, kernel->effects.at[e].value, (double)tsr_shape_count(block));
    return cost;
}

/* At how many places the pieces of a kernel's loads cut an axis. */
static int count_cuts(const tsr_statement *kernel, int axis)
{
    enum { MOST_COUNTED = 64 };
    int64_t cuts[MOST_COUNTED];
    int count = 0;
    TSR_EACH_PIECE (piece, kernel) {
        int at = 0;
        while (at < count && cuts[at] != piece->box.lo[axis]) at++;
        if (at == count && count < MOST_COUNTED && piece->box.lo[axis] > 0) cuts[count++] = piece->box.lo[axis];
    }
    return count;
}

double tsr_kernel_cost(const tsr_planner *planner, const tsr_statement *kernel)
{
    const tsr_shape *block = &kernel->placement->largest;
    double positions = 1, cells = 1;
    for (int axis = 0; axis < block->ndim; axis++) {
        const int cuts = count_cuts(kernel, axis);
        positions *= (double)block->extent[axis] + (axis == block->ndim - 1 ? COST_OF_CUT * cuts : 0);
        cells *= cuts + 1;
    }
    return tsr_position_cost(kernel) * (positions + (cells - 1) * COST_OF_CELL) + cost_of_traffic(planner, kernel);
}
