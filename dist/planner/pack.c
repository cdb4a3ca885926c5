/* Packing: a small operand that a kernel reads many times, with a stride or from other ranks, is first copied to where
 * it is dense and local. */
#include "dist/planner/cost.h"
#include "dist/planner/phases.h"
#include "src/fusion/terms.h"

enum { LEAST_REPEATS = 64, LEAST_ROW = 16, LEAST_POSITIONS = 1 << 14 };

struct packing {
    tsr_planner *planner;
    const tsr_statement *kernel;
    uint32_t repeated;   /* Only loads that repeat along just these axes are packed. */
    tsr_statement *copy; /* It has one effect for each load. */
};

/* The axes along which a load repeats, if it is worth packing, and else 0. */
static uint32_t axes_to_pack(tsr_planner *planner, const tsr_statement *kernel, const tsr_term *load)
{
    if (load->piece_count != 1) return 0;
    const tsr_view *view = &load->pieces[0].view;
    const tsr_shape *block = &kernel->placement->largest;
    const int last = kernel->shape.ndim - 1;
    const uint32_t repeated = tsr_view_broadcast_axes(view);
    if (repeated == 0 || repeated >> last & 1 || block->extent[last] < LEAST_ROW) return 0;
    const double positions = (double)tsr_shape_count(block);
    if (positions < LEAST_POSITIONS || positions < LEAST_REPEATS * tsr_view_footprint(view, block)) return 0;
    const tsr_layout *stored = planner->placed.at[load->pieces[0].value].layout;
    int64_t stored_stride[TSR_MAX_NDIM], stride[TSR_MAX_NDIM], offset = 0;
    tsr_shape_strides(&stored->shape, stored->order, stored_stride);
    tsr_view_address(view, stored_stride, &offset, stride);
    return stride[last] == 1 && tsr_load_is_local(planner, load, kernel->placement) ? 0 : repeated;
}

static tsr_term *load_packed(tsr_term_table *table, const tsr_term *leaf, const void *context)
{
    const struct packing *packing = context;
    tsr_planner *planner = packing->planner;
    tsr_script *script = &planner->script;
    if (axes_to_pack(planner, packing->kernel, leaf) != packing->repeated) return tsr_term_share(table, leaf);
    const tsr_shape *shape = &packing->kernel->shape;
    tsr_view once = leaf->pieces[0].view;
    for (int axis = shape->ndim - 1; axis >= 0; axis--)
        if (packing->repeated >> axis & 1) tsr_view_select(&once, axis, 0);
    const tsr_effect store = {tsr_term_load(script, leaf->pieces[0].value, &once),
                              tsr_planner_value(planner, leaf->dtype, packing->copy->placement),
                              .view = tsr_view_whole(&once.shape)};
    (void)TSR_PUSH(script->arena, packing->copy->effects, store);
    tsr_view spread = store.view;
    for (int axis = 0; axis < shape->ndim; axis++)
        if (packing->repeated >> axis & 1) tsr_view_insert(&spread, axis, shape->extent[axis]);
    return tsr_term_share(table, tsr_term_load(script, store.value, &spread));
}

/* Add the copy that a kernel needs, if any, to the script's end, and have the kernel read it. */
static void pack_operands(tsr_planner *planner, tsr_term_table *table, tsr_statement *kernel)
{
    tsr_script *script = &planner->script;
    struct packing packing = {planner, .kernel = kernel};
    int count = 0;
    for (int i = 0; i < kernel->terms.count; i++) {
        const uint32_t repeated = axes_to_pack(planner, kernel, kernel->terms.at[i]);
        if (!packing.repeated) packing.repeated = repeated;
        count += repeated && repeated == packing.repeated;
    }
    if (count == 0 || 2 * count > TSR_MAX_SLOTS) return;
    const tsr_layout *layout = tsr_planner_layout(planner, tsr_layout_project(kernel->placement, packing.repeated));
    if (layout->uncovered != 0) return;
    packing.copy = TSR_NEW(script->arena, tsr_statement, 1);
    *packing.copy = (tsr_statement){.shape = layout->shape, .placement = layout};
    tsr_term *images[TSR_MAX_CODE];
    tsr_terms_rewrite(table, kernel, load_packed, &packing, images);
    for (int e = 0; e < kernel->effects.count; e++)
        kernel->effects.at[e].term = images[tsr_statement_line(kernel, kernel->effects.at[e].term)];
    tsr_statement_refresh(script, kernel);
    tsr_statement_refresh(script, packing.copy);
    (void)TSR_PUSH(script->arena, script->statements, packing.copy);
}

void tsr_pack_repeated_operands(tsr_planner *planner)
{
    tsr_script *script = &planner->script;
    tsr_term_table table = {.script = script};
    const tsr_script before = *script;
    script->statements = (tsr_script){0}.statements;
    for (int i = 0; i < before.statements.count; i++) {
        tsr_statement *statement = before.statements.at[i];
        if (tsr_statement_is_kernel(statement)) pack_operands(planner, &table, statement);
        (void)TSR_PUSH(script->arena, script->statements, statement);
    }
}
