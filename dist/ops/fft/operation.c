/* The operation's table. */
#include <stdio.h>

#include "dist/ops/fft/fft.h"

/* Larger fields have messages that are long enough alone, and joining them would only keep more of them in memory. */
enum { MOST_JOINED_BYTES = 64 << 20, LOOK_AHEAD = 256 };

static int infer(tsr_graph *graph, const tsr_node *node, tsr_value *result)
{
    const tsr_fft *fft = node->parameters;
    const tsr_ref *a = node->operands[0];
    *result = (tsr_value){a->dtype, .shape = a->view.shape};
    if (fft->kind == TSR_TRANSFORM_FROM_REAL) {
        result->dtype = a->dtype == TSR_FLOAT32 ? TSR_COMPLEX64 : TSR_COMPLEX128;
        result->shape = tsr_transform_spectrum(fft->kind, a->view.shape);
    } else if (fft->kind == TSR_TRANSFORM_TO_REAL) {
        result->dtype = tsr_dtype_real(a->dtype);
        result->shape.extent[result->shape.ndim - 1] = fft->real_length;
    }
    tsr_graph_check_shape(graph, &result->shape);
    return 1;
}

static void hash(const tsr_node *node, tsr_hash *hash)
{
    const tsr_fft *fft = node->parameters;
    tsr_hash_word(hash, (uint64_t)fft->axes << 32 | fft->kind);
    tsr_hash_bytes(hash, &fft->scale, sizeof fft->scale);
}

static void describe(const tsr_node *node, tsr_description *description)
{
    static const char *const names[] = {"fftn", "ifftn", "rfftn", "irfftn"};
    const tsr_fft *fft = node->parameters;
    description->name = names[fft->kind];
    tsr_describe_axes(fft->axes, description);
    description->parameters = tsr_label_of("%s, scaled by %g", description->parameters.text, fft->scale);
}

/* Real lines of 2k and 2k + 1 points have spectra of one length, so both sides' shapes are compared. */
static bool is_like(const tsr_statement *a, const tsr_statement *b)
{
    if (tsr_statement_is_kernel(b) || b->node->operation != a->node->operation) return false;
    const tsr_fft *first = a->node->parameters, *second = b->node->parameters;
    return first->kind == second->kind && first->axes == second->axes && first->scale == second->scale &&
           tsr_shape_equal(&a->shape, &b->shape) && a->terms.at[0]->dtype == b->terms.at[0]->dtype &&
           tsr_shape_equal(&a->node->operands[0]->view.shape, &b->node->operands[0]->view.shape);
}

/* Hand a statement's fields to the next like transform, if nothing needs them sooner, so that they share messages. */
static bool join_next(tsr_planner *planner, const tsr_script *before, int at)
{
    const tsr_statement *statement = before->statements.at[at];
    const int fields = statement->effects.count, ranks = planner->machine->ranks;
    const int64_t size = (int64_t)tsr_dtype_size(before->values.at[statement->effects.at[0].value].dtype);
    const int64_t block_bytes = tsr_shape_count(&statement->shape) / ranks * size;
    if (ranks == 1 || fields == TSR_FFT_MOST_FIELDS || block_bytes > MOST_JOINED_BYTES / (fields + 1)) return false;
    for (int i = at + 1; i < before->statements.count && i <= at + LOOK_AHEAD; i++) {
        tsr_statement *later = before->statements.at[i];
        if (tsr_statements_conflict(statement, later)) return false;
        if (!is_like(statement, later)) continue;
        if (later->effects.count + fields > TSR_FFT_MOST_FIELDS) return false;
        for (int field = 0; field < fields; field++) {
            (void)TSR_PUSH(planner->script.arena, later->effects, statement->effects.at[field]);
            (void)TSR_PUSH(planner->script.arena, later->terms, statement->terms.at[field]);
        }
        return true;
    }
    return false;
}

/* The layout of an operand's holders, or NULL if they should not do the work. Replicas would each do all of it. */
static const tsr_layout *start_of(tsr_planner *planner, const tsr_piece *operand)
{
    if (tsr_view_repeats(&operand->view)) return NULL;
    const tsr_layout *holders = tsr_planner_holders(planner, operand->value, &operand->view);
    const bool is_small = tsr_shape_count(&holders->shape) <= TSR_MOST_REPLICATED;
    const bool replicates = is_small && planner->machine->like_devices && tsr_layout_is_replicated(holders);
    return holders->copies == 1 || replicates ? holders : NULL;
}

static void place(tsr_planner *planner, tsr_statement *statement)
{
    const tsr_fft_method **methods = TSR_NEW(planner->script.arena, const tsr_fft_method *, statement->effects.count);
    for (int field = 0; field < statement->effects.count; field++) {
        const tsr_term *term = statement->terms.at[field];
        const tsr_piece *operand = term->pieces;
        const tsr_layout *start = start_of(planner, operand);
        int earlier = 0;
        while (earlier < field && methods[earlier]->start != start) earlier++;
        const tsr_fft_method *method = methods[field] =
            earlier < field
                ? methods[earlier]
                : tsr_fft_choose(planner, statement->node->parameters, &operand->view.shape, term->dtype, start);
        planner->placed.at[statement->effects.at[field].value].layout =
            method->stages[method->stage_count - 1].whole.after;
        if (tsr_view_is_whole(&operand->view, &planner->script.values.at[operand->value].shape))
            planner->placed.at[operand->value].preferred = method->stages[0].whole.before;
    }
    statement->choice = methods;
}

static tsr_operation transform = {"fft",
                                  infer,
                                  hash,
                                  describe,
                                  .may_overlap = tsr_overlap_never,
                                  .place = place,
                                  .lower = tsr_fft_lower,
                                  .expand = join_next,
                                  .anchors = true};
TSR_REGISTER_OPERATION(transform);

const tsr_ref *tsr_fft_record(tsr_graph *graph, const tsr_fft *fft, const tsr_ref *a)
{
    const tsr_ref *stored = tsr_graph_stored(graph, a);
    return tsr_graph_apply(graph, &(tsr_node){&transform, fft, 1, .operands = &stored}, sizeof *fft);
}
