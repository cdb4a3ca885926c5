/* Layouts that are rules, against plain lists of every rank's box. */
#include <pthread.h>

#include "dist/layout/layout.h"
#include "tests/support/check.h"

enum { MOST_RANKS = 365 };

/* A box with an `ndim` of -1 is that of an idle rank. */
typedef struct listing {
    int ranks;
    tsr_shape shape;
    tsr_box boxes[MOST_RANKS];
} listing;

static int pick(test_random *random, int64_t lo, int64_t hi)
{
    return (int)test_random_int(random, lo, hi);
}

static void listed_box(const void *list, int rank, tsr_box *box)
{
    *box = ((const listing *)list)->boxes[rank];
}

static void set_box(listing *list, int rank, const tsr_box *box, bool exists)
{
    list->boxes[rank] = exists && tsr_box_count(box) > 0 ? *box : (tsr_box){.ndim = -1};
}

static bool same_box(const tsr_box *a, const tsr_box *b)
{
    return a->ndim == b->ndim && tsr_box_equal(a, b);
}

static tsr_box with_ghosts(const listing *list, int rank)
{
    tsr_box box = list->boxes[rank];
    for (int axis = 0; axis < box.ndim; axis++) {
        if (box.lo[axis] == 0) box.lo[axis] = -1000000;
        if (box.hi[axis] == list->shape.extent[axis]) box.hi[axis] = 1000000;
    }
    return box;
}

static tsr_layout *make_grid(test_random *random, listing *list)
{
    const int ndim = list->shape.ndim;
    int parts[TSR_MAX_NDIM];
    int left = list->ranks;
    int blocks = 1;
    for (int axis = 0; axis < ndim; axis++) {
        do parts[axis] = pick(random, 1, left);
        while (left % parts[axis] != 0 && pick(random, 0, 40) > 0);
        left /= parts[axis];
        blocks *= parts[axis];
    }
    for (int rank = 0; rank < list->ranks; rank++) {
        tsr_box box = {.ndim = ndim};
        int step = blocks;
        for (int axis = 0; axis < ndim; axis++) {
            step /= parts[axis];
            const int part = rank / step % parts[axis];
            tsr_split_range(list->shape.extent[axis], parts[axis], part, &box.lo[axis], &box.hi[axis]);
        }
        set_box(list, rank, &box, true);
    }
    return tsr_layout_grid(list->ranks, &list->shape, parts, TSR_ROW_MAJOR);
}

static void list_ranges(listing *list, tsr_box box, int axis, int64_t first, int64_t end)
{
    const int64_t extent = axis < box.ndim ? list->shape.extent[axis] : 0;
    if (extent >= end - first || axis >= box.ndim - 1) {
        for (int64_t rank = first; rank < end; rank++) {
            tsr_split_range(extent, end - first, rank - first, &box.lo[axis], &box.hi[axis]);
            set_box(list, (int)rank, &box, true);
        }
        return;
    }
    for (int64_t rank = first; rank < end; rank++) set_box(list, (int)rank, &box, false);
    for (int64_t index = 0; index < extent; index++) {
        int64_t lo, hi;
        tsr_split_range(end - first, extent, index, &lo, &hi);
        box.lo[axis] = index;
        box.hi[axis] = index + 1;
        list_ranges(list, box, axis + 1, first + lo, first + hi);
    }
}

/* Slices, which may reach into ghosts, and then perhaps a selection, a broadcast, a transpose or a diagonal. */
static tsr_view random_view(test_random *random, const tsr_shape *shape)
{
    tsr_view view = tsr_view_whole(shape);
    for (int axis = 0; axis < shape->ndim; axis++) {
        const int64_t extent = shape->extent[axis];
        if (extent == 0 || pick(random, 0, 2) == 0) continue;
        const int ghosts = pick(random, 0, 3) == 0 ? 3 : 0;
        const int lo = pick(random, -ghosts, extent / 3), last = pick(random, extent / 2, extent - 1 + ghosts);
        const int step = pick(random, 0, 1) ? 1 : pick(random, 2, 7);
        const bool descends = pick(random, 0, 2) == 0;
        tsr_view_slice(&view, axis, descends ? last : lo, descends ? -step : step, (last - lo) / step + 1);
    }
    if (view.shape.ndim == 0) return view;
    const int a = pick(random, 0, view.shape.ndim - 1), b = pick(random, 0, view.shape.ndim - 1);
    const int kind = pick(random, 0, 5);
    if (kind == 0 && view.shape.extent[a] > 0) tsr_view_select(&view, a, pick(random, 0, view.shape.extent[a] - 1));
    if (kind == 1) tsr_view_insert(&view, a, pick(random, 1, 4));
    if (kind != 2 && kind != 3) return view;
    int to[TSR_MAX_NDIM];
    for (int axis = 0; axis < view.shape.ndim; axis++) to[axis] = axis;
    tsr_shape rearranged = view.shape;
    to[a] = b;
    if (kind == 2) {
        to[b] = a;
        rearranged.extent[a] = view.shape.extent[b];
        rearranged.extent[b] = view.shape.extent[a];
    } else {
        rearranged.extent[b] = tsr_min64(view.shape.extent[a], view.shape.extent[b]);
    }
    tsr_view_rearrange(&view, &rearranged, to);
    return view;
}

static tsr_layout *look_through(test_random *random, const tsr_layout *layout, listing *list)
{
    const tsr_view view = random_view(random, &list->shape);
    for (int rank = 0; rank < list->ranks; rank++) {
        const tsr_box held = with_ghosts(list, rank);
        tsr_box box = tsr_box_whole(&view.shape);
        set_box(list, rank, &box, held.ndim >= 0 && tsr_view_preimage(&view, &held, &box));
    }
    list->shape = view.shape;
    return tsr_layout_through(layout, &view, TSR_ROW_MAJOR);
}

static tsr_layout *project(test_random *random, const tsr_layout *layout, listing *list)
{
    const uint32_t axes = (uint32_t)pick(random, 0, (1 << list->shape.ndim) - 1);
    tsr_box whole = tsr_box_whole(&list->shape);
    tsr_box_project(&whole, axes);
    list->shape = tsr_box_shape(&whole);
    bool is_split = false;
    for (tsr_box *box = list->boxes; box < list->boxes + list->ranks; box++) {
        if (box->ndim < 0) continue;
        tsr_box_project(box, axes);
        is_split |= !same_box(box, &whole);
    }
    for (int rank = 0; !is_split && rank < list->ranks; rank++) set_box(list, rank, &whole, true);
    return tsr_layout_project(layout, axes);
}

static tsr_replica listed_replica(const listing *list, int rank)
{
    tsr_replica replica = {0};
    for (int other = list->ranks - 1; other >= 0; other--)
        if (same_box(&list->boxes[other], &list->boxes[rank]))
            replica = (tsr_replica){other, replica.index + (other < rank), replica.count + 1};
    return replica;
}

static void check_ranks(const tsr_layout *layout, const listing *list)
{
    int blocks = 0, holders = 0, copies = 0, fewest_copies = list->ranks;
    int64_t uncovered = tsr_shape_count(&list->shape);
    tsr_shape least = list->shape, largest = {1, {0}};
    for (int rank = 0; rank < list->ranks; rank++) {
        tsr_box box;
        if (!tsr_layout_box(layout, rank, &box)) box.ndim = -1;
        check_true(same_box(&box, &list->boxes[rank]));
        const tsr_replica replica = tsr_layout_replica(layout, rank), expected = listed_replica(list, rank);
        assert_memory_equal(&replica, &expected, sizeof replica);
        if (box.ndim < 0) continue;
        holders++;
        if (replica.index > 0) continue;
        blocks++;
        uncovered -= tsr_box_count(&box);
        copies = (int)tsr_max64(copies, replica.count);
        fewest_copies = (int)tsr_min64(fewest_copies, replica.count);
        if (tsr_box_count(&box) > tsr_shape_count(&largest)) largest = tsr_box_shape(&box);
        for (int axis = 0; axis < box.ndim; axis++)
            least.extent[axis] = tsr_min64(least.extent[axis], box.hi[axis] - box.lo[axis]);
    }
    check_true(layout->blocks == blocks && layout->holders == holders);
    check_true(layout->copies == copies && layout->fewest_copies == fewest_copies);
    check_true((layout->uncovered == 0) == (uncovered == 0) && tsr_shape_equal(&layout->least, &least));
    check_true(tsr_shape_equal(&layout->largest, &largest));
    check_true(tsr_layout_is_replicated(layout) == (listed_replica(list, 0).count == list->ranks));
}

static void count_visit(void *visits, int rank)
{
    ((int *)visits)[rank]++;
}

static void check_visits(test_random *random, const tsr_layout *layout, const listing *list)
{
    tsr_box box = {.ndim = list->shape.ndim};
    for (int axis = 0; axis < box.ndim; axis++) {
        box.lo[axis] = pick(random, -2, list->shape.extent[axis] + 1);
        box.hi[axis] = pick(random, box.lo[axis] + 1, list->shape.extent[axis] + 2);
    }
    int visits[MOST_RANKS] = {0};
    tsr_layout_visit(layout, &box, count_visit, visits);
    for (int rank = 0; rank < list->ranks; rank++) {
        tsr_box held = with_ghosts(list, rank);
        assert_int_equal(visits[rank], held.ndim >= 0 && tsr_box_intersect(&held, &box));
    }
}

/* A table of the same boxes is the same layout, and one in which two ranks have traded blocks is not. */
static void check_table(test_random *random, const tsr_layout *layout, listing list)
{
    tsr_layout *table = tsr_layout_tabulate(list.ranks, &list.shape, TSR_ROW_MAJOR, listed_box, &list);
    check_ranks(table, &list);
    check_visits(random, table, &list);
    check_true(tsr_layout_same_boxes(layout, table));
    check_true(tsr_hash_equal(tsr_layout_hash_replicas(layout), tsr_layout_hash_replicas(table)));
    tsr_layout_release(table);

    const int a = pick(random, 0, list.ranks - 1), b = pick(random, 0, list.ranks - 1);
    const tsr_box box = list.boxes[a];
    const bool changes = !same_box(&box, &list.boxes[b]);
    const bool regroups = changes && listed_replica(&list, a).count + listed_replica(&list, b).count > 2;
    list.boxes[a] = list.boxes[b];
    list.boxes[b] = box;
    table = tsr_layout_tabulate(list.ranks, &list.shape, TSR_ROW_MAJOR, listed_box, &list);
    check_true(tsr_layout_same_boxes(layout, table) != changes);
    check_true(tsr_hash_equal(tsr_layout_hash_replicas(layout), tsr_layout_hash_replicas(table)) != regroups);
    tsr_layout_release(table);
}

static void rules_agree_with_lists(void **state)
{
    (void)state;
    test_random random = {17};
    for (int trial = 0; trial < 3000; trial++) {
        listing list = {pick(&random, 1, 72), .shape.ndim = pick(&random, 0, 4)};
        for (int axis = 0; axis < list.shape.ndim; axis++)
            list.shape.extent[axis] = pick(&random, 0, 1) ? pick(&random, trial % 9 > 0, 6) : pick(&random, 7, 900);
        const bool is_ranges = trial % 3 == 0;
        if (is_ranges) list_ranges(&list, tsr_box_whole(&list.shape), 0, 0, list.ranks);
        tsr_layout *layout =
            is_ranges ? tsr_layout_ranges(list.ranks, &list.shape, TSR_ROW_MAJOR) : make_grid(&random, &list);
        for (int step = 0; step < 4; step++) {
            check_ranks(layout, &list);
            check_visits(&random, layout, &list);
            check_table(&random, layout, list);
            tsr_layout *next =
                pick(&random, 0, 3) ? look_through(&random, layout, &list) : project(&random, layout, &list);
            tsr_layout_release(layout);
            layout = next;
        }
        tsr_layout_release(layout);
    }
}

static void ranges_of_many_uneven_teams_become_a_table(void **state)
{
    (void)state;
    listing list = {MOST_RANKS, .shape = {6, {3, 3, 3, 3, 3, 5}}};
    list_ranges(&list, tsr_box_whole(&list.shape), 0, 0, list.ranks);
    tsr_layout *layout = tsr_layout_ranges(list.ranks, &list.shape, TSR_ROW_MAJOR);
    check_true(layout->table != NULL);
    check_ranks(layout, &list);
    tsr_layout_release(layout);
}

static void regular_layouts_have_no_table_on_any_number_of_ranks(void **state)
{
    (void)state;
    const tsr_shape shape = {3, {200, 70001, (int64_t)1 << 33}};
    tsr_view view = tsr_view_whole(&shape);
    tsr_view_slice(&view, 2, shape.extent[2] - 2, -3, shape.extent[2] / 3 - 5);
    const int counts[] = {1000000, 1000003, INT32_MAX};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        tsr_layout *stored[] = {tsr_layout_grid(counts[i], &shape, NULL, TSR_ROW_MAJOR),
                                tsr_layout_replicated(counts[i], &shape, TSR_ROW_MAJOR),
                                tsr_layout_ranges(counts[i], &shape, TSR_ROW_MAJOR)};
        for (int kind = 0; kind < 3; kind++) {
            tsr_layout *seen = tsr_layout_through(stored[kind], &view, TSR_ROW_MAJOR);
            tsr_layout *total = tsr_layout_project(seen, 7);
            check_true(!stored[kind]->table && !seen->table && !total->table && seen->uncovered == 0);
            tsr_layout_release(total);
            tsr_layout_release(seen);
            tsr_layout_release(stored[kind]);
        }
    }
}

static void *use_layout(void *layout)
{
    bool is_steady = true;
    const tsr_hash first = tsr_layout_hash_replicas(layout);
    for (int i = 0; i < 2000000; i++) {
        tsr_layout *held = tsr_layout_retain(layout);
        is_steady &= tsr_hash_equal(tsr_layout_hash_replicas(held), first);
        tsr_layout_release(held);
    }
    return is_steady ? layout : NULL;
}

/* Contexts in two threads may each have tensors in one layout. */
static void threads_may_share_a_layout(void **state)
{
    (void)state;
    tsr_layout *layout = tsr_layout_grid(7, &(tsr_shape){1, {100}}, (const int[]){2}, TSR_ROW_MAJOR);
    pthread_t other;
    void *from_other = NULL;
    check_equal(pthread_create(&other, NULL, use_layout, layout), 0);
    const void *from_own = use_layout(layout);
    pthread_join(other, &from_other);
    check_true(from_own && from_other);
    check_equal(layout->references, 1);
    tsr_layout_release(layout);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rules_agree_with_lists),
                                       cmocka_unit_test(threads_may_share_a_layout),
                                       cmocka_unit_test(ranges_of_many_uneven_teams_become_a_table),
                                       cmocka_unit_test(regular_layouts_have_no_table_on_any_number_of_ranks)};
    return cmocka_run_group_tests_name("layout_rules", tests, NULL, NULL);
}
