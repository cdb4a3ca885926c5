#include "dist/runtime/describe.h"

#include "dist/planner/phases.h"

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
        fprintf(text, "%s from %s of ", tsr_shape_text(&ref->view.shape).text, tsr_shape_text(&start).text);
    }
    fputs((value->store ? tsr_layout_text(value->store->layout) : tsr_shape_text(&value->shape)).text, text);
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
