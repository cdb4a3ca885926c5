#include "dist/runtime/describe.h"

#include "dist/planner/phases.h"

/* Say which of the view's axes each stored axis follows, unless they are in order. */
static void print_axes(FILE *text, const tsr_view *view)
{
    tsr_shape order = {0};
    bool is_in_order = true;
    for (int j = 0; j < view->stored_ndim; j++) {
        if (view->axis[j] < 0) continue;
        is_in_order &= order.ndim == 0 || order.extent[order.ndim - 1] < view->axis[j];
        order.extent[order.ndim++] = view->axis[j];
    }
    if (!is_in_order) fprintf(text, "with axes in the order %s ", tsr_shape_text(&order).text);
}

static void print_steps(FILE *text, const tsr_view *view)
{
    tsr_shape steps = {0};
    bool are_ones = true;
    for (int j = 0; j < view->stored_ndim; j++) {
        steps.extent[steps.ndim++] = view->axis[j] < 0 ? 0 : view->step[j];
        are_ones &= view->axis[j] < 0 || view->step[j] == 1;
    }
    if (!are_ones) fprintf(text, "in steps of %s ", tsr_shape_text(&steps).text);
}

void tsr_print_view(FILE *text, tsr_dtype dtype, const tsr_view *view, const tsr_shape *shape, const tsr_store *store)
{
    fprintf(text, "%s ", tsr_dtype_name(dtype));
    if (!tsr_view_is_whole(view, shape)) {
        tsr_shape start = {.ndim = view->stored_ndim};
        memcpy(start.extent, view->offset, sizeof start.extent);
        fprintf(text, "%s ", tsr_shape_text(&view->shape).text);
        print_axes(text, view);
        print_steps(text, view);
        fprintf(text, "from %s of ", tsr_shape_text(&start).text);
    }
    fputs((store && store->layout ? tsr_layout_text(store->layout) : tsr_shape_text(shape)).text, text);
}

void tsr_print_level(FILE *text, tsr_optimization level)
{
    if (level != TSR_OPTIMIZE_ALL) fprintf(text, " at TSR_OPTIMIZE_%s", level == TSR_OPTIMIZE_NONE ? "NONE" : "REUSE");
}

static void print_operand(FILE *text, const tsr_graph *graph, const tsr_ref *ref)
{
    if (ref->value < 0) {
        fputs(tsr_number_text(tsr_number_from(ref->dtype, &graph->scalars.at[ref->scalar])).text, text);
        return;
    }
    const tsr_value *value = &graph->values.at[ref->value];
    fprintf(text, "v%d ", ref->value);
    tsr_print_view(text, ref->dtype, &ref->view, &value->shape, value->store);
}

static void describe(const void *subject, FILE *text)
{
    const tsr_task *task = subject;
    const tsr_graph *graph = task->graph;
    fputs(task->name, text);
    tsr_print_level(text, task->level);
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        fputs(i ? "; " : " with ", text);
        print_operand(text, graph, node->target);
        fprintf(text, " = %s(", node->kind == TSR_NODE_MAP || node->kind == TSR_NODE_FOLD ? tsr_op_name(node->op) : "");
        for (int j = 0; j < node->operand_count; j++) {
            if (j) fputs(", ", text);
            print_operand(text, graph, node->operands[j]);
        }
        tsr_shape axes = {0};
        for (int axis = 0; axis < TSR_MAX_NDIM; axis++)
            if (node->axes >> axis & 1) axes.extent[axes.ndim++] = axis;
        if (axes.ndim > 0) fprintf(text, ", along axes %s", tsr_shape_text(&axes).text);
        fputc(')', text);
    }
}

tsr_claim tsr_task_claim(const tsr_task *task, tsr_hash key)
{
    const tsr_graph *graph = task->graph;
    tsr_hash_bytes(&key, graph->scalars.at, (size_t)graph->scalars.count * sizeof(tsr_element));
    return (tsr_claim){.hash = key.low, .describe = describe, .subject = task};
}
