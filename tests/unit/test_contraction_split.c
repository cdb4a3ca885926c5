/* How contractions are shared among ranks, for up to 4,096 of them in one process. */
#include <math.h>
#include <stdlib.h>

#include "dist/ops/contraction/panels.h"
#include "tests/support/check.h"

typedef struct model {
    tsr_arena arena;
    tsr_index_space space;
    tsr_layout *layouts[TSR_ROLES];
    tsr_split split;
    tsr_panels panels;
} model;

/* A batch of matrix products whose operands have the default layouts, and whose target has none yet. */
static model start(int ranks, int64_t batch, int64_t m, int64_t n, int64_t k)
{
    const tsr_shape a = {3, {batch, m, k}};
    const tsr_shape b = {3, {batch, k, n}};
    const tsr_product product = {.batch = 1, .rows = 1, .columns = 1, .inner = 1};
    return (model){
        .space = tsr_index_space_make(product, &a, &b, TSR_FLOAT64, ranks),
        .layouts = {tsr_layout_grid(ranks, &a, NULL, TSR_ROW_MAJOR), tsr_layout_grid(ranks, &b, NULL, TSR_ROW_MAJOR)}};
}

static void set_layout(model *self, int tensor, tsr_layout *layout)
{
    tsr_layout_release(self->layouts[tensor]);
    self->layouts[tensor] = layout;
}

static void choose_now(void *argument)
{
    model *self = argument;
    self->split = tsr_split_choose(&self->arena, &self->space, true);
    self->panels = tsr_panels_choose(&self->space, &self->split);
}

static void choose(model *self)
{
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) self->space.tensor[tensor].holders = self->layouts[tensor];
    check_ok(tsr_arena_try(&self->arena, choose_now, self));
}

static void finish(model *self)
{
    for (int tensor = 0; tensor < TSR_ROLES; tensor++) tsr_layout_release(self->layouts[tensor]);
    tsr_arena_free(&self->arena);
}

/* By trying every grid that uses all but a twentieth of the ranks. */
static double blocks_of_best_grid(int ranks, double m, double n, double k)
{
    double best = INFINITY;
    for (int x = 1; x <= ranks; x++)
        for (int y = 1; x * y <= ranks; y++) {
            const int z = ranks / x / y;
            const double side[] = {ceil(m / x), ceil(n / y), ceil(k / z)};
            if (x * y * z >= 0.95 * ranks) best = fmin(best, side[0] * side[1] + side[1] * side[2] + side[2] * side[0]);
        }
    return best * sizeof(double);
}

static void large_machines_stay_near_the_best_grid(void **state)
{
    (void)state;
    static const int ranks[] = {1000, 1009, 3600, 4093, 4096};
    static const int64_t sides[][3] = {
        {100000, 100000, 100000}, {512, 512, 100000000}, {500000, 500000, 256}, {10000000, 1000, 1000}};
    for (int i = 0; i < TEST_COUNT(ranks); i++)
        for (int j = 0; j < TEST_COUNT(sides); j++) {
            model self = start(ranks[i], 1, sides[j][0], sides[j][1], sides[j][2]);
            choose(&self);
            const double best = blocks_of_best_grid(ranks[i], sides[j][0], sides[j][1], sides[j][2]);
            const double got = self.split.bytes_received;
            check_that(got <= 1.5 * best, "shape %d on %d ranks: %g bytes, against %g", j, ranks[i], got, best);
            check_that(got >= 0.99 * tsr_least_bytes_received(&self.space), "shape %d is below the bound", j);
            finish(&self);
        }
}

static void operands_that_line_up_are_not_sent(void **state)
{
    (void)state;
    model batched = start(7, 700, 30, 20, 10);
    choose(&batched);
    check_equal(batched.split.bytes_received, 0);
    finish(&batched);

    model tall = start(5, 1, 100000, 40, 40);
    set_layout(&tall, TSR_B, tsr_layout_replicated(5, &tall.space.tensor[TSR_B].shape, TSR_ROW_MAJOR));
    choose(&tall);
    check_equal(tall.split.bytes_received, 0);
    finish(&tall);

    model thin = start(2, 1, 128, 128, 1000000);
    choose(&thin);
    check_equal(thin.split.merge, TSR_MERGE_SCATTER);
    check_equal(thin.split.bytes_received, 128 * 64 * sizeof(double));
    finish(&thin);
}

static void a_rank_starts_with_the_panels_that_it_holds(void **state)
{
    (void)state;
    model self = start(2, 1, 3000, 3000, 3000);
    choose(&self);
    check_equal(self.split.bytes_received, 1500 * 3000 * sizeof(double));
    for (int rank = 0; rank < 2; rank++) {
        tsr_share share;
        check_true(tsr_panel_share(&self.space, &self.split, &self.panels, rank, 0, &share));
        for (int tensor = TSR_A; tensor <= TSR_B; tensor++) {
            const tsr_box box = tsr_share_box(&self.space, &share, tensor);
            check_equal(tsr_held_count(self.layouts[tensor], rank, &box), tsr_box_count(&box));
        }
    }
    finish(&self);
}

static void a_memory_limit_narrows_panels_and_forbids_partial_sums(void **state)
{
    (void)state;
    model self = start(64, 1, 16000, 16000, 16000);
    choose(&self);
    check_true(self.split.depth > 1);
    const double block = 2000.0 * 2000 * sizeof(double);
    self.space.spare_bytes = 2 * block;
    choose(&self);
    check_equal(self.split.depth, 1);
    check_true(6 * (double)self.panels.width * (2000 + 2000) * sizeof(double) <= block);
    finish(&self);
}

static tsr_layout *random_layout(test_random *random, int ranks, const tsr_shape *shape)
{
    int parts[3];
    for (int axis = 0; axis < 3; axis++) parts[axis] = test_random_int(random, 0, 1) ? TSR_SPLIT : TSR_WHOLE;
    if (test_random_int(random, 0, 3) == 0) return tsr_layout_ranges(ranks, shape, test_random_int(random, 0, 1));
    if (ranks > 3 && test_random_int(random, 0, 3) == 0)
        for (int axis = 0; axis < 3; axis++) parts[axis] = 1 + (axis == ranks % 3);
    return tsr_layout_grid(ranks, shape, parts, TSR_ROW_MAJOR);
}

static void count_visits(const tsr_index_space *space, const tsr_share *share, int *visits, int index, int64_t at)
{
    if (index == space->count) {
        visits[at]++;
        return;
    }
    for (int64_t i = share->lo[index]; i < share->hi[index]; i++)
        count_visits(space, share, visits, index + 1, at * space->extent[index] + i);
}

static void check_cover(const model *self)
{
    int64_t total = 1;
    for (int index = 0; index < self->space.count; index++) total *= self->space.extent[index];
    int *visits = calloc((size_t)total, sizeof *visits);
    if (!visits) abort();
    tsr_share share;
    for (int rank = 0; rank < self->space.ranks; rank++)
        for (int stage = 0; stage < self->panels.stages; stage++)
            if (tsr_panel_share(&self->space, &self->split, &self->panels, rank, stage, &share))
                count_visits(&self->space, &share, visits, 0, 0);
    int64_t wrong = 0;
    for (int64_t i = 0; i < total; i++) wrong += visits[i] != (self->split.redundant ? self->space.ranks : 1);
    free(visits);
    check_equal(wrong, 0);
}

static void each_multiplication_is_done_once(void **state)
{
    (void)state;
    test_random random = {3};
    int staged = 0;
    for (int trial = 0; trial < 600; trial++) {
        const int ranks = (int)test_random_int(&random, 1, 13);
        int64_t side[4];
        for (int i = 0; i < 4; i++) side[i] = test_random_int(&random, 1, i == 0 ? 3 : 24);
        model self = start(ranks, side[0], side[1], side[2], side[3]);
        self.space.element_bytes = 4096; /* so that small shapes behave like large ones */
        if (trial % 3 == 0) self.space.spare_bytes = 4096.0 * (double)test_random_int(&random, 1, 2000);
        for (int tensor = 0; tensor < (trial % 2 ? TSR_ROLES : TSR_C); tensor++)
            set_layout(&self, tensor, random_layout(&random, ranks, &self.space.tensor[tensor].shape));
        choose(&self);
        check_cover(&self);
        staged += self.panels.stages > 1;
        finish(&self);
    }
    check_true(staged > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_machines_stay_near_the_best_grid),
        cmocka_unit_test(operands_that_line_up_are_not_sent),
        cmocka_unit_test(a_rank_starts_with_the_panels_that_it_holds),
        cmocka_unit_test(a_memory_limit_narrows_panels_and_forbids_partial_sums),
        cmocka_unit_test(each_multiplication_is_done_once),
    };
    return cmocka_run_group_tests_name("contraction split", tests, NULL, NULL);
}
