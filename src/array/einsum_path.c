/* The pairs of NumPy's einsum_path, which come from opt_einsum (Smith and Gray, 2018). */
#include <math.h>

#include "src/array/building.h"
#include "src/array/einsum_order.h"

/* The orders of more operands than this are too many to try, so the greedy order stands in. */
enum { MOST_SEARCHED = 8 };

/* The labels of the operands that are left. The product of a step goes last. */
typedef struct operand_list {
    int count;
    uint64_t labels[TSR_MAX_EINSUM_OPERANDS];
} operand_list;

typedef struct search {
    const tsr_network *network;
    uint64_t output;
    tsr_einsum_path *path;
    double cost; /* It is that of `path`. */
} search;

typedef struct pair {
    uint64_t places, product;
    double saving, cost;
} pair;

static double size_of(const search *job, uint64_t labels)
{
    double size = 1;
    for (; labels; labels &= labels - 1) size *= (double)job->network->extent[__builtin_ctzll(labels)];
    return size;
}

static pair weigh(const search *job, const operand_list *left, uint64_t places)
{
    uint64_t own = 0, needed = job->output;
    double before = 0;
    for (int i = 0; i < left->count; i++) {
        *(places >> i & 1 ? &own : &needed) |= left->labels[i];
        if (places >> i & 1) before += size_of(job, left->labels[i]);
    }
    const int operations = __builtin_popcountll(places) - 1 + ((own & ~needed) != 0);
    return (pair){places, own & needed, before - size_of(job, own & needed), operations * size_of(job, own)};
}

static uint64_t two_places(int first, int second)
{
    return UINT64_C(1) << first | UINT64_C(1) << second;
}

static uint64_t all_places(int count)
{
    return UINT64_MAX >> (64 - count);
}

static bool fits(const search *job, const pair *step)
{
    return size_of(job, step->product) <= job->path->most_elements;
}

static operand_list after(const operand_list *left, const pair *step)
{
    operand_list next = {0};
    for (int i = 0; i < left->count; i++)
        if (!(step->places >> i & 1)) next.labels[next.count++] = left->labels[i];
    next.labels[next.count++] = step->product;
    return next;
}

/* Where some places are once the `taken` ones have gone. */
static uint64_t moved_places(uint64_t places, uint64_t taken)
{
    uint64_t moved = 0;
    for (; places; places &= places - 1) {
        const uint64_t place = places & -places;
        moved |= place >> __builtin_popcountll(taken & (place - 1));
    }
    return moved;
}

typedef TSR_LIST(pair) pair_list;

/* Add the pairs whose second place is `first_new` or later, and which leave the path cheaper than `budget`. */
static void add_pairs(tsr_arena *arena, const search *job, const operand_list *left, int first_new, bool may_be_outer,
                      double budget, pair_list *known)
{
    for (int i = 0; i < left->count; i++)
        for (int j = i < first_new ? first_new : i + 1; j < left->count; j++) {
            if (!may_be_outer && !(left->labels[i] & left->labels[j])) continue;
            const pair step = weigh(job, left, two_places(i, j));
            if (fits(job, &step) && job->cost + step.cost <= budget) (void)TSR_PUSH(arena, *known, step);
        }
}

/* Each step frees the most memory, and then costs least. Of equal pairs, it takes the one that was found first. */
static void choose_greedily(tsr_arena *arena, search *job, operand_list left)
{
    const double budget = weigh(job, &left, all_places(left.count)).cost;
    pair_list known = {0};
    for (int first_new = 0; left.count > 1; first_new = left.count - 1) {
        add_pairs(arena, job, &left, first_new, false, budget, &known);
        if (known.count == 0) add_pairs(arena, job, &left, 0, true, budget, &known);
        if (known.count == 0) return;
        pair best = known.at[0];
        for (const pair *step = known.at; step < known.at + known.count; step++)
            if (step->saving > best.saving || (step->saving == best.saving && step->cost < best.cost)) best = *step;
        int kept = 0;
        for (int i = 0; i < known.count; i++) {
            if (known.at[i].places & best.places) continue;
            known.at[kept] = known.at[i];
            known.at[kept++].places = moved_places(known.at[i].places, best.places);
        }
        known.count = kept;
        left = after(&left, &best);
        job->path->steps[job->path->step_count++] = best.places;
        job->cost += best.cost;
    }
}

/* The path with the most pairs wins, and then the cheapest. The first `depth` of `steps` lead to `left`. */
static void try_all(search *job, const operand_list *left, uint64_t *steps, int depth, double cost)
{
    tsr_einsum_path *path = job->path;
    if (depth > path->step_count || (depth == path->step_count && cost < job->cost)) {
        memcpy(path->steps, steps, (size_t)depth * sizeof *steps);
        path->step_count = depth;
        job->cost = cost;
    }
    for (int i = 0; i < left->count; i++)
        for (int j = i + 1; j < left->count; j++) {
            const pair step = weigh(job, left, two_places(i, j));
            if (!fits(job, &step)) continue;
            const operand_list next = after(left, &step);
            steps[depth] = step.places;
            try_all(job, &next, steps, depth + 1, cost + step.cost);
        }
}

void tsr_einsum_path_find(tsr_arena *arena, const tsr_network *network, tsr_einsum_path *path)
{
    if (path->kind == TSR_EINSUM_LISTED) return;
    search job = {network, tsr_label_set(&network->output), path, 0};
    operand_list left = {.count = network->count};
    uint64_t all = 0;
    double largest = size_of(&job, job.output);
    for (int i = 0; i < left.count; i++) {
        all |= left.labels[i] = tsr_label_set(&network->labels[i]);
        double size = 1;
        for (int k = 0; k < network->labels[i].count; k++) size *= (double)network->extent[network->labels[i].at[k]];
        largest = fmax(largest, size);
    }
    if (path->most_elements == 0) path->most_elements = largest;
    const bool has_choice = path->kind != TSR_EINSUM_AT_ONCE && left.count > 2 && all != job.output;
    if (has_choice && path->kind == TSR_EINSUM_OPTIMAL && left.count <= MOST_SEARCHED)
        try_all(&job, &left, (uint64_t[MOST_SEARCHED]){0}, 0, 0);
    else if (has_choice)
        choose_greedily(arena, &job, left);
    const int rest = left.count - path->step_count;
    if (rest > 1 || path->step_count == 0) path->steps[path->step_count++] = all_places(rest);
}

static void read_steps(tsr_tracer *tracer, const tsr_object *list, int left, tsr_einsum_path *path)
{
    static const char fault[] = "the steps of the path must take distinct operands that are left, until one is";
    if (list->count == 1 || list->count > TSR_MAX_EINSUM_OPERANDS) tsr_refuse(tracer, TSR_ERR_ARGUMENT, fault);
    for (int i = 1; i < list->count; i++) {
        const tsr_object step = tsr_sequence_of(tracer, &list->items[i]);
        uint64_t places = 0;
        for (int k = 0; k < step.count; k++) {
            const int64_t place = tsr_to_int64(tracer, &step.items[k], "an operand's place");
            if (place >= 0 && place < left) places |= UINT64_C(1) << place;
        }
        if (!places || __builtin_popcountll(places) != step.count) tsr_refuse(tracer, TSR_ERR_ARGUMENT, fault);
        path->steps[path->step_count++] = places;
        left -= step.count - 1;
    }
    if (left != 1) tsr_refuse(tracer, TSR_ERR_ARGUMENT, fault);
}

tsr_einsum_path tsr_to_einsum_path(tsr_tracer *tracer, const tsr_object *optimize, int operand_count)
{
    if (!optimize || tsr_is_numeric(optimize))
        return (tsr_einsum_path){.kind = tsr_flag_or(tracer, optimize, false) ? TSR_EINSUM_GREEDY : TSR_EINSUM_AT_ONCE};
    const bool has_items = tsr_is_sequence(optimize) && optimize->count > 0;
    const tsr_object *word = has_items ? optimize->items : optimize;
    if (word->kind != TSR_OBJECT_STRING)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "optimize must be a bool, a word, or a list that starts with one");
    /* Words of other libraries, such as 'auto', count as 'greedy'. */
    tsr_einsum_path path = {.kind = strcmp(word->text, "optimal") == 0 ? TSR_EINSUM_OPTIMAL : TSR_EINSUM_GREEDY};
    if (has_items && strcmp(word->text, "einsum_path") == 0) {
        path.kind = TSR_EINSUM_LISTED;
        read_steps(tracer, optimize, (int)tsr_min64(operand_count, TSR_MAX_EINSUM_OPERANDS), &path);
    } else if (has_items && optimize->count > 1) {
        const tsr_object limit = tsr_to_number(tracer, &optimize->items[1], "the limit of optimize");
        path.most_elements = tsr_object_real(&limit);
    }
    return path;
}
