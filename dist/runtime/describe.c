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

static void print_operand(FILE *text, const tsr_graph *graph, const tsr_ref *ref)
{
    if (ref->value < 0) {
        fputs(tsr_number_text(tsr_number_from(ref->dtype, &graph->scalars.at[ref->scalar])).text, text);
        return;
    }
    const tsr_value *value = &graph->values.at[ref->value];
    fprintf(text, "v%d %s ", ref->value, tsr_dtype_name(ref->dtype));
    if (!tsr_view_is_whole(&ref->view, &value->shape)) {
        tsr_shape start = {.ndim = ref->view.stored_ndim};
        memcpy(start.extent, ref->view.offset, sizeof start.extent);
        fprintf(text, "%s ", tsr_shape_text(&ref->view.shape).text);
        print_axes(text, &ref->view);
        fprintf(text, "from %s of ", tsr_shape_text(&start).text);
    }
    fputs((value->store && value->store->layout ? tsr_layout_text(value->store->layout) : tsr_shape_text(&value->shape))
              .text,
          text);
}

static void describe(const void *subject, char *buffer, size_t size)
{
    const tsr_task *task = subject;
    const tsr_graph *graph = task->graph;
    FILE *text = fmemopen(buffer, size - 1, "w");
    if (!text) return;
    fputs(task->name, text);
    for (int i = 0; i < graph->nodes.count && ftell(text) < (long)size; i++) {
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
    fclose(text);
}

tsr_claim tsr_task_claim(const tsr_task *task, tsr_hash key)
{
    const tsr_graph *graph = task->graph;
    tsr_hash_bytes(&key, graph->scalars.at, (size_t)graph->scalars.count * sizeof(tsr_element));
    return (tsr_claim){.hash = key.low, .describe = describe, .subject = task};
}
