/* Cores are assigned one at a time, starting with the ranks that have the least choice. A rank's first core may be far
 * from its device, or even shared, but any further one is near and its own. */
#include "dist/topology/choice.h"

#include <stdlib.h>

#include "src/base/arena.h"

typedef struct part {
    cpu_set_t cpus; /* A part is a core, or a hardware thread if ranks outnumber cores. */
    int demand;     /* The number of ranks whose devices it is near to. */
    int load;       /* The number of ranks that hold it. */
} part;

typedef struct rank_state {
    int rank;
    const cpu_set_t *mask;
    cpu_set_t near;
    int near_count;
    TSR_LIST(int) held;
} rank_state;

typedef struct allotment {
    tsr_arena arena;
    tsr_topology *topology;
    int ranks;
    const tsr_request *requests;
    tsr_assignment *choices;
    rank_state *states; /* They are in the order in which they take cores, with like ranks together. */
    cpu_set_t all;
    part *parts;
    int part_count;
} allotment;

static bool overlap(const cpu_set_t *a, const cpu_set_t *b)
{
    cpu_set_t both;
    CPU_AND(&both, a, b);
    return CPU_COUNT(&both) > 0;
}

static int by_choice(const void *first, const void *second)
{
    const rank_state *a = first;
    const rank_state *b = second;
    if (a->near_count != b->near_count) return a->near_count - b->near_count;
    if (CPU_COUNT(a->mask) != CPU_COUNT(b->mask)) return CPU_COUNT(a->mask) - CPU_COUNT(b->mask);
    return a->rank - b->rank;
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void sort_ranks(allotment *d)
{
    d->states = TSR_NEW(&d->arena, rank_state, d->ranks);
    for (int rank = 0; rank < d->ranks; rank++) {
        const tsr_request *request = &d->requests[rank];
        rank_state *p = &d->states[rank];
        *p = (rank_state){.rank = rank, .mask = &request->mask};
        tsr_topology_distance(d->topology, request->candidates[d->choices[rank].candidate].pci, p->mask, &p->near);
        p->near_count = CPU_COUNT(&p->near);
        CPU_OR(&d->all, &d->all, p->mask);
    }
    qsort(d->states, (size_t)d->ranks, sizeof *d->states, by_choice);
}

static void cut_parts(allotment *d)
{
    cpu_set_t *sets = TSR_NEW(&d->arena, cpu_set_t, CPU_COUNT(&d->all));
    d->part_count = tsr_topology_split(d->topology, &d->all, TSR_UNIT_CORE, sets);
    if (d->part_count < d->ranks)
        d->part_count = tsr_topology_split(d->topology, &d->all, TSR_UNIT_HARDWARE_THREAD, sets);
    d->parts = TSR_NEW(&d->arena, part, d->part_count);
    for (int i = 0; i < d->part_count; i++) {
        d->parts[i].cpus = sets[i];
        for (int j = 0; j < d->ranks; j++) d->parts[i].demand += overlap(&sets[i], &d->states[j].near);
    }
}

/* Take the part within `cpus` that the fewest ranks hold, and then want, unless more than `most_load` hold it. */
static bool take(allotment *d, rank_state *p, const cpu_set_t *cpus, int most_load)
{
    part *best = NULL;
    for (part *next = d->parts; next < d->parts + d->part_count; next++) {
        if (next->load > most_load) continue;
        const bool is_better =
            !best || next->load < best->load || (next->load == best->load && next->demand < best->demand);
        if (is_better && overlap(&next->cpus, cpus)) best = next;
    }
    if (!best) return false;
    best->load++;
    TSR_PUSH(&d->arena, p->held, (int)(best - d->parts));
    return true;
}

static void assign_parts(allotment *d)
{
    rank_state *const end = d->states + d->ranks;
    for (int load = 0; load < d->ranks; load++) {
        for (rank_state *p = d->states; p < end; p++)
            if (p->held.count == 0) take(d, p, &p->near, load);
        for (rank_state *p = d->states; p < end; p++)
            if (p->held.count == 0) take(d, p, p->mask, load);
    }
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (rank_state *p = d->states; p < end; p++)
            if (take(d, p, &p->near, 0)) dealt = true;
    }
}

static bool alike(const rank_state *a, const rank_state *b)
{
    return CPU_EQUAL(a->mask, b->mask) && CPU_EQUAL(&a->near, &b->near);
}

/* Ranks like `first` pool their parts and take them back in runs, so that each one's cores are neighbours. */
static void make_contiguous(allotment *d, rank_state *first, int *pooled)
{
    for (const rank_state *p = d->states; p < first; p++)
        if (alike(p, first)) return;
    size_t count = 0;
    for (const rank_state *p = first; p < d->states + d->ranks; p++)
        for (int i = 0; i < p->held.count && alike(p, first); i++) pooled[count++] = p->held.at[i];
    qsort(pooled, count, sizeof *pooled, ascending);
    for (rank_state *p = first; p < d->states + d->ranks; p++)
        for (int i = 0; i < p->held.count && alike(p, first); i++) p->held.at[i] = *pooled++;
}

static void fill_choice(const allotment *d, const rank_state *p)
{
    tsr_assignment *choice = &d->choices[p->rank];
    CPU_ZERO(&choice->cpus);
    for (int i = 0; i < p->held.count; i++) CPU_OR(&choice->cpus, &choice->cpus, &d->parts[p->held.at[i]].cpus);
    CPU_AND(&choice->cpus, &choice->cpus, p->mask);
    const int cores = tsr_topology_split(d->topology, &choice->cpus, TSR_UNIT_CORE, NULL);
    const tsr_request *request = &d->requests[p->rank];
    const int allowed = request->most_threads > 0 && request->most_threads < cores ? request->most_threads : cores;
    choice->threads = request->threads;
    if (choice->threads == 0) choice->threads = allowed > 0 ? allowed : 1;
    choice->shares_cores = choice->threads > cores;
}

static void mark_shared_cores(allotment *d)
{
    cpu_set_t *cores = TSR_NEW(&d->arena, cpu_set_t, CPU_COUNT(&d->all));
    const int core_count = tsr_topology_split(d->topology, &d->all, TSR_UNIT_CORE, cores);
    for (int i = 0; i < core_count; i++) {
        tsr_assignment *first = NULL;
        for (tsr_assignment *choice = d->choices; choice < d->choices + d->ranks; choice++) {
            if (!overlap(&choice->cpus, &cores[i])) continue;
            if (first) first->shares_cores = choice->shares_cores = true;
            first = choice;
        }
    }
}

static void choose(void *argument)
{
    allotment *d = argument;
    sort_ranks(d);
    cut_parts(d);
    assign_parts(d);
    int *pooled = TSR_NEW(&d->arena, int, d->ranks + d->part_count);
    for (int i = 0; i < d->ranks; i++) make_contiguous(d, &d->states[i], pooled);
    for (int i = 0; i < d->ranks; i++) fill_choice(d, &d->states[i]);
    mark_shared_cores(d);
}

tsr_status tsr_choose_cpus(tsr_topology *topology, int ranks, const tsr_request *requests, tsr_assignment *choices)
{
    allotment d = {.topology = topology, .ranks = ranks, .requests = requests, .choices = choices};
    const tsr_status status = tsr_arena_try(&d.arena, choose, &d);
    tsr_arena_free(&d.arena);
    return status;
}
