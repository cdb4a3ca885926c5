#include "dist/runtime/describe.h"

#include "dist/planner/phases.h"
#include "dist/runtime/backing.h"

tsr_label tsr_list_text(int count, const int64_t *numbers)
{
    tsr_shape shape = {.ndim = count};
    memcpy(shape.extent, numbers, (size_t)count * sizeof *numbers);
    return tsr_shape_text(&shape);
}

/* Say which of the view's axes each stored axis follows, with -1 for none, and in what steps, unless that is plain. */
static void print_axes(FILE *text, const tsr_view *view)
{
    int64_t order[TSR_MAX_NDIM];
    bool is_in_order = true, has_steps = false;
    for (int j = 0; j < view->stored_ndim; j++) {
        order[j] = view->axis[j];
        is_in_order &= view->axis[j] == j;
        has_steps |= view->axis[j] >= 0 && view->step[j] != 1;
    }
    if (!is_in_order) fprintf(text, "with axes in the order %s ", tsr_list_text(view->stored_ndim, order).text);
    if (has_steps) fprintf(text, "in steps of %s ", tsr_list_text(view->stored_ndim, view->step).text);
}

static bool is_default(const tsr_layout *layout)
{
    tsr_layout *usual = tsr_layout_grid(layout->ranks, &layout->shape, NULL, layout->order);
    const bool is_usual = usual && tsr_hash_equal(usual->hash, layout->hash);
    tsr_layout_release(usual);
    return is_usual;
}

void tsr_print_layout(FILE *text, const tsr_layout *layout)
{
    fputs(tsr_layout_text(layout).text, text);
    if (tsr_layout_is_replicated(layout) || layout->mapping.nodes || is_default(layout)) return;
    for (int rank = 0; rank < layout->ranks; rank++) {
        tsr_box box;
        if (tsr_layout_box(layout, rank, &box))
            fprintf(text, ", rank %d's from %s", rank, tsr_list_text(box.ndim, box.lo).text);
    }
}

void tsr_print_layers(FILE *text, int ndim, const int64_t *before, const int64_t *after)
{
    fprintf(text, " with layers %s before and %s after", tsr_list_text(ndim, before).text,
            tsr_list_text(ndim, after).text);
}

static void print_backing(FILE *text, const tsr_backing *backing, int ndim)
{
    fputs(backing->kind == TSR_BACKING_OWNED ? ", ghosted" : ", adopted", text);
    tsr_print_layers(text, ndim, backing->edge_ghosts[TSR_BEFORE], backing->edge_ghosts[TSR_AFTER]);
}

void tsr_print_view(FILE *text, tsr_dtype dtype, const tsr_view *view, const tsr_shape *shape, const tsr_store *store)
{
    fprintf(text, "%s ", tsr_dtype_name(dtype));
    if (!tsr_view_is_whole(view, shape)) {
        fprintf(text, "%s ", tsr_shape_text(&view->shape).text);
        print_axes(text, view);
        fprintf(text, "from %s of ", tsr_list_text(view->stored_ndim, view->offset).text);
    }
    if (store && store->layout)
        tsr_print_layout(text, store->layout);
    else
        fputs(tsr_shape_text(shape).text, text);
    if (store && store->backing) print_backing(text, store->backing, shape->ndim);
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
    tsr_print_level(text, task->level);
    if (graph->remark) fprintf(text, " (%s)", graph->remark);
    for (int i = 0; i < graph->nodes.count; i++) {
        const tsr_node *node = &graph->nodes.at[i];
        fputs(i ? "; " : " with ", text);
        for (int j = 0; j < node->result_count; j++) {
            if (j) fputs(", ", text);
            print_operand(text, graph, &node->results[j]);
        }
        tsr_description description = {.name = node->operation->name};
        node->operation->describe(node, &description);
        fprintf(text, " = %s(", description.name);
        for (int j = 0; j < node->operand_count; j++) {
            if (j) fputs(", ", text);
            print_operand(text, graph, node->operands[j]);
        }
        fprintf(text, "%s)", description.parameters.text);
    }
}

tsr_claim tsr_task_claim(const tsr_task *task, tsr_hash key)
{
    const tsr_graph *graph = task->graph;
    tsr_hash_bytes(&key, graph->scalars.at, (size_t)graph->scalars.count * sizeof(tsr_element));
    return (tsr_claim){task->name, key.low, describe, .subject = task, .is_of_graph = true};
}
