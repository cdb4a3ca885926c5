/* A stable sort along the last axis. The parameters are a tsr_sorting. If there are enough rows, each rank gets whole
 * ones. Otherwise each sorts a piece of a row, the ranks deal out their pieces, and each merges what it has received.
 */
#include "dist/ops/sort/steps.h"
#include "src/graph/compose/sort.h"

struct choice {
    const tsr_layout *layout; /* The operands and the results share it. */
    tsr_split_rows split;
    bool splits_rows;
};

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *results)
{
    (void)graph;
    const tsr_sorting *sorting = node->parameters;
    const tsr_ref *a = node->operands[0];
    int count = 0;
    if (sorting->gives_elements) results[count++] = (tsr_value){a->dtype, .shape = a->view.shape};
    if (sorting->gives_positions) results[count++] = (tsr_value){TSR_INT64, .shape = a->view.shape};
    return count;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const tsr_sorting *sorting = node->parameters;
    tsr_hash_word(hash, sorting->descending);
    tsr_hash_word(hash, sorting->gives_elements);
}

static void describe(const tsr_node *node, tsr_description *description)
{
    const tsr_sorting *sorting = node->parameters;
    if (!sorting->gives_elements) description->name = "argsort";
    if (sorting->descending) description->parameters = tsr_label_of(", descending");
}

static bool may_overlap(const tsr_node *node, int operand)
{
    (void)operand;
    return !((const tsr_sorting *)node->parameters)->gives_positions;
}

struct pieces {
    const tsr_split_rows *split;
    const tsr_shape *shape;
};

static void piece_box(const void *rule, int rank, tsr_box *box)
{
    const struct pieces *pieces = rule;
    tsr_row_piece piece = tsr_row_piece_of(pieces->split, rank);
    box->ndim = pieces->shape->ndim;
    box->lo[box->ndim - 1] = piece.lo;
    box->hi[box->ndim - 1] = piece.hi;
    for (int axis = box->ndim - 2; axis >= 0; axis--) {
        box->lo[axis] = piece.row % pieces->shape->extent[axis];
        box->hi[axis] = box->lo[axis] + 1;
        piece.row /= pieces->shape->extent[axis];
    }
}

/* The operand stays where it is if its holders have whole rows, unless each would sort all of a broadcast. */
static const tsr_layout *choose_layout(tsr_planner *planner, const tsr_piece *operand, struct choice *choice)
{
    const tsr_shape *shape = &operand->view.shape;
    const int ranks = planner->machine->ranks, last = shape->ndim - 1;
    const tsr_layout *holders = tsr_planner_holders(planner, operand->value, &operand->view);
    if (holders->least.extent[last] == shape->extent[last] && !tsr_view_repeats(&operand->view)) return holders;

    choice->split = (tsr_split_rows){ranks, tsr_shape_count(shape) / shape->extent[last], shape->extent[last]};
    choice->splits_rows = choice->split.rows < ranks && tsr_shape_count(shape) > TSR_MOST_REPLICATED;
    if (choice->splits_rows)
        return tsr_planner_layout(planner, tsr_layout_tabulate(ranks, shape, TSR_ROW_MAJOR, piece_box,
                                                               &(struct pieces){&choice->split, shape}));
    int parts[TSR_MAX_NDIM];
    for (int axis = 0; axis <= last; axis++) parts[axis] = axis < last ? TSR_SPLIT : 1;
    return tsr_planner_layout(planner, tsr_layout_grid(ranks, shape, parts, TSR_ROW_MAJOR));
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    struct choice *choice = TSR_NEW(planner->script.arena, struct choice, 1);
    choice->layout = choose_layout(planner, statement->terms.at[0]->pieces, choice);
    for (int i = 0; i < statement->terms.count; i++) tsr_planner_require(planner, statement, i, choice->layout);
    for (int i = 0; i < statement->effects.count; i++)
        planner->placed.at[statement->effects.at[i].value].layout = choice->layout;
    statement->choice = choice;
}

static void lower(tsr_planner *planner, const tsr_statement *statement)
{
    const struct choice *choice = statement->choice;
    const tsr_sorting *sorting = statement->node->parameters;
    tsr_term *const *operands = statement->terms.at;
    const tsr_effect *results = statement->effects.at;
    tsr_sort_rows sort = {operands[0]->dtype, .descending = sorting->descending,
                          .sorted = -1,       .positions = -1,
                          .carried = -1,      .spare = -1};
    sort.elements = tsr_planner_buffer_of(planner, operands[0]->pieces->value);
    if (statement->terms.count > 1) sort.carried = tsr_planner_buffer_of(planner, operands[1]->pieces->value);
    if (sorting->gives_elements) sort.sorted = tsr_planner_buffer_of(planner, results[0].value);
    if (sorting->gives_positions)
        sort.positions = tsr_planner_buffer_of(planner, results[sorting->gives_elements].value);
    tsr_box block;
    if (tsr_layout_box(choice->layout, planner->rank, &block)) {
        sort.first = block.lo[block.ndim - 1];
        sort.length = block.hi[block.ndim - 1] - sort.first;
        sort.rows = tsr_box_count(&block) / sort.length;
    }
    if (choice->splits_rows)
        tsr_lower_split_sort(planner, statement, &choice->split, sort);
    else
        tsr_lower_local_sort(planner, sort);
}

static tsr_operation sort = {"sort", infer, hash, describe, .may_overlap = may_overlap, .place = place, .lower = lower};
TSR_REGISTER_OPERATION(sort);
