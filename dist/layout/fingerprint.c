/* Hashes of layouts that do not depend on how the layouts were made.
 *
 * Each is a polynomial fingerprint, as in Rabin and Karp's string search: the sum of value(rank) * x^rank over the
 * ranks with elements, modulo a prime. A table or a mapped grid adds the terms one by one. In another grid a rank's
 * value is a sum with one term for each cut, and along a cut it rises regularly, so repeated squaring gives the same
 * total in few steps. */
#include "dist/layout/layout.h"

__extension__ typedef unsigned __int128 wide;

static const uint64_t PRIME = ((uint64_t)1 << 61) - 1;

/* A number modulo the prime, in two fingerprints with unrelated bases. */
typedef struct residue {
    uint64_t a, b;
} residue;

static const residue ONE = {1, 1};
static const residue RANK_BASE = {0x1e3779b97f4a7c15U, 0x16e8feb86659fd93U};
static const residue CORNER_BASE = {0x0bf58476d1ce4e5bU, 0x14d049bb133111ebU};

static uint64_t reduce(wide number)
{
    const uint64_t folded = ((uint64_t)number & PRIME) + (uint64_t)(number >> 61);
    return folded >= PRIME ? folded - PRIME : folded;
}

static residue residue_of(int64_t number)
{
    const uint64_t reduced = reduce(number < 0 ? (uint64_t)number + PRIME : (uint64_t)number);
    return (residue){reduced, reduced};
}

static residue multiply_add(residue x, residue y, residue addend)
{
    return (residue){reduce((wide)x.a * y.a + addend.a), reduce((wide)x.b * y.b + addend.b)};
}

static residue multiply(residue x, residue y)
{
    return multiply_add(x, y, (residue){0});
}

static residue subtract(residue x, residue y)
{
    return (residue){reduce(x.a + PRIME - y.a), reduce(x.b + PRIME - y.b)};
}

/* A sequence of n values, as a polynomial in some x. */
typedef struct series {
    residue power; /* It equals x^n. */
    residue ones;  /* It sums x^i for i < n. */
    residue sum;   /* It sums value(i) * x^i for i < n. */
    residue rise;  /* Each value that is appended to the series is first raised by this much. */
} series;

static const series EMPTY = {.power = {1, 1}};

static series append(const series *front, const series *back)
{
    const residue raised = multiply_add(front->rise, back->ones, back->sum);
    return (series){multiply(front->power, back->power), multiply_add(front->power, back->ones, front->ones),
                    multiply_add(front->power, raised, front->sum), multiply_add(front->rise, ONE, back->rise)};
}

static series repeat(const series *period, int times)
{
    if (times <= 1) return times == 1 ? *period : EMPTY;
    const series half = repeat(period, times / 2);
    const series doubled = append(&half, &half);
    return times % 2 ? append(&doubled, period) : doubled;
}

static series first_ranks(int count)
{
    return repeat(&(series){RANK_BASE, .ones = ONE}, count);
}

/* The value of a rank, which is 0 if it has no elements. */
typedef residue rank_value(const tsr_layout *layout, int rank);

/* The values of the ranks along one cut, starting from `first_rank`. */
static series along_cut(const tsr_layout *layout, rank_value *value, const tsr_cut *cut, int first_rank)
{
    const residue base = first_ranks(cut->rank_step).power;
    series all = EMPTY;
    for (int part = 0; part < cut->parts; part = tsr_cut_run_end(cut, part)) {
        const int rank = first_rank + part * cut->rank_step;
        const int count = tsr_cut_run_end(cut, part) - part;
        const int length = (int)tsr_min64(cut->stride, count);
        series period = EMPTY;
        series remainder = EMPTY;
        for (int i = 0; i < length; i++) {
            const series next = {base, ONE, .sum = value(layout, rank + i * cut->rank_step)};
            period = i == 0 ? next : append(&period, &next);
            if (i + 1 == count % length) remainder = period;
        }
        if (length < count) period.rise = subtract(value(layout, rank + length * cut->rank_step), value(layout, rank));
        series run = repeat(&period, count / length);
        if (count % length > 0) run = append(&run, &remainder);
        all = append(&all, &run);
        all.rise = (residue){0};
    }
    return all;
}

static residue fingerprint(const tsr_layout *layout, rank_value *value)
{
    residue total = {0};
    if (layout->table || layout->mapping.nodes) {
        for (int rank = layout->ranks - 1; rank >= 0; rank--)
            total = multiply_add(total, RANK_BASE, value(layout, rank));
        return total;
    }
    for (const tsr_grid *grid = layout->grids; grid < layout->grids + layout->grid_count; grid++) {
        const residue first = value(layout, grid->first_rank);
        residue ones = first_ranks(grid->first_rank).power;
        residue sum = multiply(ones, first);
        for (int i = 0; i < grid->cut_count; i++) {
            const series line = along_cut(layout, value, &grid->cuts[i], grid->first_rank);
            const residue changes = subtract(line.sum, multiply(line.ones, first));
            sum = multiply_add(sum, line.ones, multiply(ones, changes));
            ones = multiply(ones, line.ones);
        }
        total = multiply_add(sum, ONE, total);
    }
    return total;
}

static residue corners(const tsr_layout *layout, int rank)
{
    tsr_box box;
    if (!tsr_layout_box(layout, rank, &box)) return (residue){0};
    residue value = ONE;
    for (int axis = 0; axis < box.ndim; axis++) {
        value = multiply_add(value, CORNER_BASE, residue_of(box.lo[axis]));
        value = multiply_add(value, CORNER_BASE, residue_of(box.hi[axis]));
    }
    return value;
}

static tsr_hash hash_boxes(const tsr_layout *layout)
{
    const residue boxes = fingerprint(layout, corners);
    tsr_hash hash = {boxes.a, boxes.b};
    tsr_hash_word(&hash, (uint64_t)layout->ranks);
    tsr_hash_bytes(&hash, layout->shape.extent, (size_t)layout->shape.ndim * sizeof(int64_t));
    return hash;
}

static residue first_replica_from_first_idle(const tsr_layout *layout, int rank)
{
    return residue_of(tsr_layout_replica(layout, rank).first - layout->first_idle);
}

static tsr_hash hash_replicas(const tsr_layout *layout)
{
    const residue relative = fingerprint(layout, first_replica_from_first_idle);
    const residue firsts = multiply_add(first_ranks(layout->ranks).ones, residue_of(layout->first_idle), relative);
    tsr_hash hash = {firsts.a, firsts.b};
    tsr_hash_word(&hash, (uint64_t)layout->ranks);
    return hash;
}

void tsr_layout_set_hashes(tsr_layout *layout)
{
    layout->hash = hash_boxes(layout);
    if (layout->table) layout->replicas = hash_replicas(layout);
}

tsr_hash tsr_layout_hash_replicas(const tsr_layout *layout)
{
    return layout->table ? layout->replicas : hash_replicas(layout);
}
