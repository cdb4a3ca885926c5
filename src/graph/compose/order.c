#include "src/graph/compose/order.h"

#include <math.h>

#include "src/graph/compose/contract.h"

enum { MOST_SEARCHED = 8, SUBSETS = 1 << MOST_SEARCHED };

/* The operands that are still to be multiplied. */
typedef struct ordering {
    int count;
    int place[TSR_MAX_EINSUM_OPERANDS];
    uint64_t labels[TSR_MAX_EINSUM_OPERANDS];
    uint64_t output;
    const int64_t *extent;
    tsr_pairing *next;
} ordering;

static double elements(const ordering *order, uint64_t labels)
{
    double count = 1;
    for (; labels; labels &= labels - 1) count *= (double)order->extent[__builtin_ctzll(labels)];
    return count;
}

static bool fits(uint64_t labels)
{
    return __builtin_popcountll(labels) <= TSR_MAX_NDIM;
}

/* Multiply the pair that frees the most memory, and take an outer product only if there is no other. */
static bool pair_greedily(ordering *order)
{
    uint64_t once = 0;
    uint64_t twice = 0;
    uint64_t thrice = 0;
    for (int i = 0; i < order->count; i++) {
        thrice |= twice & order->labels[i];
        twice |= once & order->labels[i];
        once |= order->labels[i];
    }
    tsr_pairing best = {-1, -1, 0};
    double least_growth = INFINITY;
    bool best_shares = false;
    for (int left = 0; left < order->count; left++)
        for (int right = left + 1; right < order->count; right++) {
            const uint64_t a = order->labels[left];
            const uint64_t b = order->labels[right];
            const uint64_t kept = (a | b) & (order->output | thrice | (twice & ~(a & b)));
            const bool shares = (a & b) || !a || !b;
            const double growth = elements(order, kept) - elements(order, a) - elements(order, b);
            if (!fits(kept) || (shares == best_shares ? growth >= least_growth : best_shares)) continue;
            best = (tsr_pairing){left, right, kept};
            least_growth = growth;
            best_shares = shares;
        }
    if (best.left < 0) return false;
    *order->next++ = (tsr_pairing){order->place[best.left], order->place[best.right], best.kept};
    order->labels[best.left] = best.kept;
    order->count--;
    order->labels[best.right] = order->labels[order->count];
    order->place[best.right] = order->place[order->count];
    return true;
}

/* The cheapest way to multiply a subset of the operands. */
typedef struct subset {
    uint64_t all_labels, kept;
    double cost;
    unsigned left; /* Of the two parts that are multiplied last, this one holds the first operand. */
} subset;

static void split_cheaply(const ordering *order, subset *subsets, unsigned members)
{
    subset *whole = &subsets[members];
    const unsigned first = members & -members;
    whole->cost = members == first ? 0 : INFINITY;
    if (!fits(whole->kept)) return;
    const double stored = elements(order, whole->kept);
    for (unsigned right = members ^ first; right; right = (right - 1) & (members ^ first)) {
        const subset *a = &subsets[members ^ right];
        const subset *b = &subsets[right];
        const double cost = a->cost + b->cost + elements(order, a->kept | b->kept) + stored;
        if (cost >= whole->cost) continue;
        whole->cost = cost;
        whole->left = members ^ right;
    }
}

/* List the pairings that multiply a subset, each after those that make its operands. */
static void list_pairings(ordering *order, const subset *subsets, unsigned members)
{
    const unsigned left = subsets[members].left, right = members ^ left;
    if (!left) return;
    list_pairings(order, subsets, left);
    list_pairings(order, subsets, right);
    *order->next++ =
        (tsr_pairing){order->place[__builtin_ctz(left)], order->place[__builtin_ctz(right)], subsets[members].kept};
}

static bool pair_optimally(ordering *order)
{
    subset subsets[SUBSETS] = {{0}};
    const unsigned all = (1U << order->count) - 1;
    for (unsigned members = 1; members <= all; members++)
        subsets[members].all_labels =
            subsets[members & (members - 1)].all_labels | order->labels[__builtin_ctz(members)];
    for (unsigned members = 1; members <= all; members++) {
        subsets[members].kept = subsets[members].all_labels & (order->output | subsets[all ^ members].all_labels);
        split_cheaply(order, subsets, members);
    }
    if (isinf(subsets[all].cost)) return false;
    list_pairings(order, subsets, all);
    return true;
}

bool tsr_order_pairs(int count, const uint64_t *operands, uint64_t output, const int64_t *extent, tsr_pairing *pairings)
{
    ordering order = {.count = count, .output = output, .extent = extent, .next = pairings};
    for (int i = 0; i < count; i++) {
        order.place[i] = i;
        order.labels[i] = operands[i];
    }
    while (order.count > MOST_SEARCHED)
        if (!pair_greedily(&order)) return false;
    return pair_optimally(&order);
}
