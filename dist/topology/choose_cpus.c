/* Cores are dealt one at a time, starting with the ranks that have the least choice. A rank's first core may be far
 * from its device, or even shared, but any further one is near and its own. */
#include "dist/topology/choice.h"

#include <stdlib.h>

#include "src/base/arena.h"

typedef struct part {
    cpu_set_t cpus; /* a core, or a hardware thread if ranks outnumber cores */
    int demand;     /* ranks that it is near to */
    int load;       /* ranks that hold it */
} part;

typedef struct player {
    int rank;
    const cpu_set_t *mask;
    cpu_set_t near;
    int near_count;
    TSR_LIST(int) hand;
} player;

typedef struct deal {
    tsr_arena arena;
    tsr_topology *topology;
    int ranks;
    const tsr_request *requests;
    tsr_choice *choices;
    player *players; /* in the order of dealing, with like ranks together */
    cpu_set_t all;
    part *parts;
    int part_count;
} deal;

static bool overlap(const cpu_set_t *a, const cpu_set_t *b)
{
    cpu_set_t both;
    CPU_AND(&both, a, b);
    return CPU_COUNT(&both) > 0;
}

static int by_choice(const void *first, const void *second)
{
    const player *a = first;
    const player *b = second;
    if (a->near_count != b->near_count) return a->near_count - b->near_count;
    if (CPU_COUNT(a->mask) != CPU_COUNT(b->mask)) return CPU_COUNT(a->mask) - CPU_COUNT(b->mask);
    return a->rank - b->rank;
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void seat_players(deal *d)
{
    d->players = TSR_NEW(&d->arena, player, d->ranks);
    for (int rank = 0; rank < d->ranks; rank++) {
        const tsr_request *request = &d->requests[rank];
        player *p = &d->players[rank];
        *p = (player){.rank = rank, .mask = &request->mask};
        tsr_topology_distance(d->topology, request->candidates[d->choices[rank].candidate].pci, p->mask, &p->near);
        p->near_count = CPU_COUNT(&p->near);
        CPU_OR(&d->all, &d->all, p->mask);
    }
    qsort(d->players, (size_t)d->ranks, sizeof *d->players, by_choice);
}

static void cut_parts(deal *d)
{
    cpu_set_t *sets = TSR_NEW(&d->arena, cpu_set_t, CPU_COUNT(&d->all));
    d->part_count = tsr_topology_split(d->topology, &d->all, TSR_UNIT_CORE, sets);
    if (d->part_count < d->ranks)
        d->part_count = tsr_topology_split(d->topology, &d->all, TSR_UNIT_HARDWARE_THREAD, sets);
    d->parts = TSR_NEW(&d->arena, part, d->part_count);
    for (int i = 0; i < d->part_count; i++) {
        d->parts[i].cpus = sets[i];
        for (int j = 0; j < d->ranks; j++) d->parts[i].demand += overlap(&sets[i], &d->players[j].near);
    }
}

/* Take the part within `cpus` that the fewest ranks hold, and then want, unless more than `most_load` hold it. */
static bool take(deal *d, player *p, const cpu_set_t *cpus, int most_load)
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
    TSR_PUSH(&d->arena, p->hand, (int)(best - d->parts));
    return true;
}

static void deal_parts(deal *d)
{
    player *const end = d->players + d->ranks;
    for (int load = 0; load < d->ranks; load++) {
        for (player *p = d->players; p < end; p++)
            if (p->hand.count == 0) take(d, p, &p->near, load);
        for (player *p = d->players; p < end; p++)
            if (p->hand.count == 0) take(d, p, p->mask, load);
    }
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (player *p = d->players; p < end; p++)
            if (take(d, p, &p->near, 0)) dealt = true;
    }
}

static bool alike(const player *a, const player *b)
{
    return CPU_EQUAL(a->mask, b->mask) && CPU_EQUAL(&a->near, &b->near);
}

/* Ranks like `first` pool their parts and take them back in runs, so that each one's cores are neighbours. */
static void sort_hands(deal *d, player *first, int *pooled)
{
    for (const player *p = d->players; p < first; p++)
        if (alike(p, first)) return;
    size_t count = 0;
    for (const player *p = first; p < d->players + d->ranks; p++)
        for (int i = 0; i < p->hand.count && alike(p, first); i++) pooled[count++] = p->hand.at[i];
    qsort(pooled, count, sizeof *pooled, ascending);
    for (player *p = first; p < d->players + d->ranks; p++)
        for (int i = 0; i < p->hand.count && alike(p, first); i++) p->hand.at[i] = *pooled++;
}

static void fill_choice(const deal *d, const player *p)
{
    tsr_choice *choice = &d->choices[p->rank];
    CPU_ZERO(&choice->cpus);
    for (int i = 0; i < p->hand.count; i++) CPU_OR(&choice->cpus, &choice->cpus, &d->parts[p->hand.at[i]].cpus);
    CPU_AND(&choice->cpus, &choice->cpus, p->mask);
    const int cores = tsr_topology_split(d->topology, &choice->cpus, TSR_UNIT_CORE, NULL);
    choice->threads = d->requests[p->rank].threads;
    if (choice->threads == 0) choice->threads = cores > 0 ? cores : 1;
    choice->shares_cores = choice->threads > cores;
}

static void mark_shared_cores(deal *d)
{
    cpu_set_t *cores = TSR_NEW(&d->arena, cpu_set_t, CPU_COUNT(&d->all));
    const int core_count = tsr_topology_split(d->topology, &d->all, TSR_UNIT_CORE, cores);
    for (int i = 0; i < core_count; i++) {
        tsr_choice *first = NULL;
        for (tsr_choice *choice = d->choices; choice < d->choices + d->ranks; choice++) {
            if (!overlap(&choice->cpus, &cores[i])) continue;
            if (first) first->shares_cores = choice->shares_cores = true;
            first = choice;
        }
    }
}

static void choose(void *argument)
{
    deal *d = argument;
    seat_players(d);
    cut_parts(d);
    deal_parts(d);
    int *pooled = TSR_NEW(&d->arena, int, d->ranks + d->part_count);
    for (int i = 0; i < d->ranks; i++) sort_hands(d, &d->players[i], pooled);
    for (int i = 0; i < d->ranks; i++) fill_choice(d, &d->players[i]);
    mark_shared_cores(d);
}

tsr_status tsr_choose_cpus(tsr_topology *topology, int ranks, const tsr_request *requests, tsr_choice *choices)
{
    deal d = {.topology = topology, .ranks = ranks, .requests = requests, .choices = choices};
    const tsr_status status = tsr_arena_try(&d.arena, choose, &d);
    tsr_arena_free(&d.arena);
    return status;
}
