#include <stdlib.h>

#include "src/array/operations.h"

/* Each block is at least twice the size of the one before. */
struct tsr_block {
    struct tsr_block *earlier;
    size_t size, used;
    _Alignas(tsr_object) char bytes[];
};

enum { FIRST_CAPACITY = 4 };

void tsr_mutable_hold(tsr_tracer *tracer, tsr_mutable *mutable, int change)
{
    mutable->holders += change;
    if (mutable->holders > 0 || mutable->is_listed) return;
    mutable->is_listed = true;
    mutable->next = tracer->unheld;
    tracer->unheld = mutable;
}

tsr_object tsr_mutable_create(tsr_tracer *tracer, tsr_object_kind kind)
{
    tsr_mutable *mutable = tsr_trace_allocate(tracer, sizeof *mutable);
    *mutable = (tsr_mutable){.holds_items = true, .list = {.kind = TSR_OBJECT_LIST, .depth = 1}};
    tsr_mutable_hold(tracer, mutable, 0);
    tsr_replay_cancel(tracer);
    return (tsr_object){.kind = kind, .mutable = mutable};
}

/* `bytes` is a multiple of an object's alignment. */
static char *take_memory(tsr_tracer *tracer, tsr_mutable *list, size_t bytes)
{
    struct tsr_block *block = list->blocks;
    if (!block || block->size - block->used < bytes) {
        const size_t size = bytes + (block ? 2 * block->size : 0);
        block = tsr_trace_allocate(tracer, sizeof *block + size);
        *block = (struct tsr_block){list->blocks, size, 0};
        list->blocks = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

tsr_object *tsr_mutable_append(tsr_tracer *tracer, tsr_mutable *list, const tsr_object *item)
{
    tsr_object *plain = &list->list;
    const int weight = plain->weight + 1 + (tsr_has_items(item) ? item->weight : 0);
    const int depth = tsr_has_items(item) ? item->depth : 0;
    tsr_check_weight(tracer, weight);
    tsr_check_depth(tracer, depth);
    if (plain->count == list->capacity) {
        const int capacity = list->capacity ? 2 * list->capacity : FIRST_CAPACITY;
        tsr_object *moved = (void *)take_memory(tracer, list, (size_t)capacity * sizeof *moved);
        for (int i = 0; i < plain->count; i++) moved[i] = plain->items[i];
        plain->items = moved;
        list->capacity = capacity;
    }
    char *memory = take_memory(tracer, list, tsr_object_bytes(item));
    tsr_object *copy = (tsr_object *)&plain->items[plain->count++];
    *copy = tsr_object_flatten(item, &memory);
    plain->weight = weight;
    if (depth >= plain->depth) plain->depth = depth + 1;
    tsr_trace_hold(tracer, copy, 1);
    tsr_replay_cancel(tracer);
    return copy;
}

/* Letting go may list more, at the front, so the list is built anew. */
void tsr_mutables_let_go(tsr_tracer *tracer)
{
    tsr_mutable *dead = NULL;
    while (tracer->unheld) {
        tsr_mutable *mutable = tracer->unheld;
        tracer->unheld = mutable->next;
        mutable->is_listed = mutable->holders == 0;
        if (!mutable->is_listed) continue;
        mutable->next = dead;
        dead = mutable;
        if (mutable->holds_items) tsr_trace_hold(tracer, &mutable->list, -1);
        mutable->holds_items = false;
    }
    tracer->unheld = dead;
}

void tsr_mutables_free_unheld(tsr_tracer *tracer)
{
    tsr_mutables_let_go(tracer);
    while (tracer->unheld) {
        tsr_mutable *mutable = tracer->unheld;
        tracer->unheld = mutable->next;
        while (mutable->blocks) {
            struct tsr_block *block = mutable->blocks;
            mutable->blocks = block->earlier;
            free(block);
        }
        free(mutable);
    }
}

void tsr_generator_recover(const tsr_tracer *tracer, tsr_generator *generator)
{
    if (generator->changed_in == tracer->attempts) generator->now = generator->before;
}
