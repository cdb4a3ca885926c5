/* Buffer reuse: results computed in their operands' place, and work memory shared by liveness. */
#include <stdlib.h>

#include "dist/planner/phases.h"

enum { ALIGNMENT = 256 };

/* The statements, counted from 1, in which a value is used. For a home, `first` is that of all who share it. */
struct span {
    int first, last, so_far;
};

static void extend(struct span *span, int number)
{
    if (!span->first) span->first = number;
    span->last = number;
}

static struct span *find_spans(const tsr_script *script)
{
    struct span *spans = TSR_NEW(script->arena, struct span, script->values.count);
    for (int i = 0; i < script->statements.count; i++) {
        const tsr_statement *statement = script->statements.at[i];
        TSR_EACH_PIECE (piece, statement) extend(&spans[piece->value], i + 1);
        for (int e = 0; e < statement->effects.count; e++) extend(&spans[statement->effects.at[e].value], i + 1);
    }
    return spans;
}

static int home_of(tsr_planner *planner, int value)
{
    tsr_placed *placed = planner->placed.at;
    while (placed[value].home != value) value = placed[value].home = placed[placed[value].home].home;
    return value;
}

/* Whether the statement reads `operand` only at the element that `store` then writes. */
static bool lines_up(const tsr_planner *planner, const tsr_statement *statement, int operand, const tsr_effect *store)
{
    const tsr_value *values = planner->script.values.at;
    const tsr_node *node = statement->node;
    if (values[operand].dtype != values[store->value].dtype || tsr_statement_writes(statement, operand) ||
        planner->placed.at[operand].layout != planner->placed.at[store->value].layout)
        return false;
    for (int i = 0; i < statement->terms.count; i++) {
        const tsr_term *term = statement->terms.at[i];
        const bool may_overlap =
            tsr_term_loads_through(term, &store->view) && (!node || node->operation->may_overlap(node, i));
        for (int p = 0; p < term->piece_count; p++)
            if (term->pieces[p].value == operand && !may_overlap) return false;
    }
    return true;
}

/* `last_fallible` is the latest statement up to `number` that may fail, or 0. */
static void reuse_for(tsr_planner *planner, struct span *spans, int number, int last_fallible, const tsr_effect *store)
{
    const tsr_statement *statement = planner->script.statements.at[number - 1];
    const tsr_value *values = planner->script.values.at;
    const int result = store->value;
    if (store->folds || !tsr_view_covers(&store->view, &values[result].shape) || tsr_statement_reads(statement, result))
        return;
    if (planner->placed.at[result].storage || (!values[result].store && spans[result].first != number)) return;
    TSR_EACH_PIECE (piece, statement) {
        const int operand = piece->value;
        if (values[operand].kept || spans[operand].last != number || !lines_up(planner, statement, operand, store))
            continue;
        if (planner->placed.at[operand].may_borrow) continue;
        const int home = home_of(planner, operand);
        /* A tensor that exists can take in temporaries, but only if it has been idle for as long as they have lived. */
        if (values[result].store && (values[home].store || spans[result].so_far >= spans[home].first)) continue;
        if (values[result].store && last_fallible >= spans[home].first) continue;
        if (values[home].store) {
            planner->placed.at[result].home = home;
        } else {
            planner->placed.at[home].home = result;
            spans[result].first = spans[home].first;
        }
        spans[operand].last = 0; /* No other result may take the operand's memory. */
        return;
    }
}

static bool copies_to_itself(const tsr_planner *planner, const tsr_effect *effect)
{
    return !effect->folds && tsr_term_loads_through(effect->term, &effect->view) &&
           planner->placed.at[effect->term->pieces[0].value].home == planner->placed.at[effect->value].home;
}

static void drop_idle_copies(tsr_planner *planner)
{
    tsr_script *script = &planner->script;
    int count = 0;
    for (int i = 0; i < script->statements.count; i++) {
        tsr_statement *statement = script->statements.at[i];
        if (tsr_statement_is_kernel(statement)) {
            int kept = 0;
            for (int e = 0; e < statement->effects.count; e++) {
                const tsr_effect *effect = &statement->effects.at[e];
                if (copies_to_itself(planner, effect)) {
                    planner->placed.at[effect->term->pieces[0].value].has_twin = true;
                    planner->placed.at[effect->value].has_twin = true;
                } else {
                    statement->effects.at[kept++] = *effect;
                }
            }
            statement->effects.count = kept;
            tsr_statement_refresh(script, statement);
        }
        if (statement->effects.count > 0) script->statements.at[count++] = statement;
    }
    script->statements.count = count;
}

void tsr_reuse_in_place(tsr_planner *planner)
{
    const tsr_script *script = &planner->script;
    struct span *spans = find_spans(script);
    planner->shares_buffers = true;
    for (int i = 0, last_fallible = 0; i < script->statements.count; i++) {
        const tsr_statement *statement = script->statements.at[i];
        if (tsr_statement_may_fail(statement)) last_fallible = i + 1;
        for (int e = 0; e < statement->effects.count; e++) {
            reuse_for(planner, spans, i + 1, last_fallible, &statement->effects.at[e]);
            spans[statement->effects.at[e].value].so_far = i + 1;
        }
        TSR_EACH_PIECE (piece, statement) spans[piece->value].so_far = i + 1;
    }
    for (int value = 0; value < script->values.count; value++) planner->placed.at[value].home = home_of(planner, value);
    drop_idle_copies(planner);
}

static int by_first_step_then_size(const void *left, const void *right)
{
    const tsr_buffer *a = *(tsr_buffer *const *)left;
    const tsr_buffer *b = *(tsr_buffer *const *)right;
    if (a->first_step != b->first_step) return a->first_step < b->first_step ? -1 : 1;
    if (a->bytes != b->bytes) return a->bytes > b->bytes ? -1 : 1;
    return (a > b) - (a < b);
}

static size_t end_of(const tsr_buffer *buffer)
{
    return buffer->offset + (buffer->bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* The first offset, from `offset` on, at which a buffer lies within one bank. Offsets here run through all banks. */
static size_t within_bank(size_t offset, size_t bytes, size_t bank_bytes)
{
    const size_t room = bank_bytes - offset % bank_bytes;
    return bytes <= room ? offset : offset + room;
}

/* First fit, among the buffers still in use, which are kept in order of offset. Returns the bytes needed. */
static uint64_t pack(tsr_planner *planner, tsr_space space, bool reuse)
{
    tsr_buffer **queue = TSR_NEW(planner->script.arena, tsr_buffer *, planner->buffers.count);
    tsr_buffer **live = TSR_NEW(planner->script.arena, tsr_buffer *, planner->buffers.count);
    int count = 0;
    for (int i = 0; i < planner->buffers.count; i++) {
        tsr_buffer *buffer = &planner->buffers.at[i];
        if (buffer->space == space && buffer->first_step >= 0 && buffer->bytes > 0) queue[count++] = buffer;
    }
    qsort(queue, (size_t)count, sizeof(tsr_buffer *), by_first_step_then_size);
    const size_t bank_bytes = planner->device->largest_buffer_bytes ? planner->device->largest_buffer_bytes : SIZE_MAX;
    size_t total = 0;
    int living = 0;
    for (int i = 0; i < count; i++) {
        tsr_buffer *buffer = queue[i];
        if (tsr_buffer_check_size(planner->device, buffer->bytes) != TSR_OK)
            tsr_reraise(planner->script.arena, TSR_ERR_MEMORY);
        int kept = 0;
        for (int j = 0; j < living; j++)
            if (!reuse || live[j]->last_step >= buffer->first_step) live[kept++] = live[j];
        int at = 0;
        for (buffer->offset = 0; at < kept && end_of(buffer) > live[at]->offset; at++)
            buffer->offset = within_bank(end_of(live[at]), buffer->bytes, bank_bytes);
        for (int j = kept; j > at; j--) live[j] = live[j - 1];
        live[at] = buffer;
        living = kept + 1;
        if (end_of(buffer) > total) total = end_of(buffer);
        if (total > SIZE_MAX / 4 || total / TSR_MOST_BANKS >= bank_bytes)
            tsr_raise(planner->script.arena, TSR_ERR_MEMORY, "out of memory: the temporaries need over %s",
                      tsr_bytes_text((double)total).text);
    }
    for (int i = 0; i < count; i++) {
        queue[i]->bank = (int)(queue[i]->offset / bank_bytes);
        queue[i]->offset %= bank_bytes;
    }
    return total;
}

void tsr_assign_offsets(tsr_planner *planner, bool reuse)
{
    planner->figures.work_bytes = pack(planner, TSR_SPACE_WORK, reuse);
    planner->figures.staging_bytes = pack(planner, TSR_SPACE_STAGING, true);
}
