#include "dist/runtime/short_places.h"

#include "dist/runtime/short_shares.h"

/* Values that take less together lie side by side. */
enum { LEAST_REUSED_BYTES = 128 << 10, SIZE_CLASSES = 64 };

typedef struct heap {
    size_t end;
    size_t *offsets;
    size_t room[TSR_SHORT_MOST_VALUES]; /* It is 0 for a value that has not been placed. */
    int first_free[SIZE_CLASSES];       /* These start lists of dead values, each as 1 more than its number. */
    int next_free[TSR_SHORT_MOST_VALUES];
} heap;

static int class_of(size_t bytes)
{
    return __builtin_clzll(bytes);
}

static void take(heap *memory, int value, size_t bytes)
{
    int *link = &memory->first_free[class_of(bytes)];
    while (*link && memory->room[*link - 1] < bytes) link = &memory->next_free[*link - 1];
    const int dead = *link - 1;
    memory->offsets[value] = dead < 0 ? memory->end : memory->offsets[dead];
    memory->room[value] = dead < 0 ? bytes : memory->room[dead];
    if (dead < 0)
        memory->end += bytes;
    else
        *link = memory->next_free[dead];
}

static size_t place_with_reuse(const tsr_graph *graph, const size_t *sizes, size_t *offsets)
{
    heap memory;
    int uses[TSR_SHORT_MOST_VALUES];
    memory.end = 0;
    memory.offsets = offsets;
    memset(memory.first_free, 0, sizeof memory.first_free);
    for (int i = 0; i < graph->values.count; i++) {
        const tsr_value *value = &graph->values.at[i];
        memory.room[i] = offsets[i] = 0;
        uses[i] = value->kept;
        if (value->kept && sizes[i] > 0) take(&memory, i, sizes[i]);
    }
    const tsr_node *const end = graph->nodes.at + graph->nodes.count;
    for (const tsr_node *node = graph->nodes.at; node < end; node++)
        for (int j = 0; j < tsr_node_ref_count(node); j++)
            if (tsr_node_ref(node, j)->value >= 0) uses[tsr_node_ref(node, j)->value]++;
    for (const tsr_node *node = graph->nodes.at; node < end; node++) {
        for (int j = 0; j < tsr_node_ref_count(node); j++) {
            const int value = tsr_node_ref(node, j)->value;
            const size_t bytes = value < 0 || memory.room[value] > 0 ? 0 : sizes[value];
            if (bytes > 0) take(&memory, value, bytes);
        }
        for (int j = 0; j < tsr_node_ref_count(node); j++) {
            const int value = tsr_node_ref(node, j)->value;
            if (value < 0 || --uses[value] > 0 || memory.room[value] == 0) continue;
            int *first = &memory.first_free[class_of(memory.room[value])];
            memory.next_free[value] = *first;
            *first = value + 1;
        }
    }
    return memory.end;
}

/* Results have stores during a run, so only the graph's list tells which values are inputs. */
size_t tsr_short_place_values(const tsr_graph *graph, size_t *offsets)
{
    size_t sizes[TSR_SHORT_MOST_VALUES], end = 0;
    for (int i = 0; i < graph->values.count; i++)
        sizes[i] = tsr_short_bytes(graph->values.at[i].dtype, &graph->values.at[i].shape);
    for (int i = 0; i < graph->inputs.count; i++) sizes[graph->inputs.at[i]] = 0;
    for (int i = 0; i < graph->values.count; i++) {
        offsets[i] = end;
        end += sizes[i];
    }
    return end <= LEAST_REUSED_BYTES ? end : place_with_reuse(graph, sizes, offsets);
}
