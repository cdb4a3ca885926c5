/* One rank's planning looks at a number of blocks that follows its neighbours, and not the size of the job. */
#include "dist/planner/phases.h"
#include "src/fusion/passes.h"
#include "tests/support/check.h"

/* Grids of 8 x 8 and of 1000 x 1000 ranks both divide it evenly. */
enum { SIDE = 128000 };

static int64_t blocks_seen;

/* A layout is asked about a rank only through these calls, which the linker sends here to be counted. */
#define COUNTED(result, name, parameters, arguments)                                                                   \
    result real_##name parameters __asm__("__real_" #name);                                                            \
    result counted_##name parameters __asm__("__wrap_" #name);                                                         \
    result counted_##name parameters                                                                                   \
    {                                                                                                                  \
        blocks_seen++;                                                                                                 \
        return real_##name arguments;                                                                                  \
    }

COUNTED(bool, tsr_grid_box, (const tsr_grid *grid, int rank, tsr_box *box), (grid, rank, box))
COUNTED(bool, tsr_grid_replica, (const tsr_grid *grid, int rank, tsr_replica *replica), (grid, rank, replica))
COUNTED(bool, tsr_table_box, (const tsr_box_table *table, int rank, tsr_box *box), (table, rank, box))

typedef const tsr_ref *program(tsr_graph *graph, const tsr_ref *u);

static const tsr_ref *cropped(tsr_graph *graph, const tsr_ref *u, const tsr_box *box)
{
    tsr_ref *part = tsr_graph_ref(graph, u);
    tsr_view_crop(&part->view, box);
    return part;
}

static const tsr_ref *stencil(tsr_graph *graph, const tsr_ref *u)
{
    const tsr_ref *sum = NULL;
    for (int point = 0; point < 9; point++) {
        const int row = point / 3, column = point % 3;
        const tsr_ref *shifted = cropped(graph, u, &(tsr_box){2, {row, column}, {SIDE - 2 + row, SIDE - 2 + column}});
        sum = sum ? tsr_graph_map(graph, TSR_OP_ADD, NULL, sum, shifted, NULL) : shifted;
    }
    return sum;
}

static const tsr_ref *roll(tsr_graph *graph, const tsr_ref *u)
{
    const tsr_ref *parts[] = {cropped(graph, u, &(tsr_box){2, {SIDE - 1, 0}, {SIDE, SIDE}}),
                              cropped(graph, u, &(tsr_box){2, {0, 0}, {SIDE - 1, SIDE}})};
    const tsr_box boxes[] = {{2, {0, 0}, {1, SIDE}}, {2, {1, 0}, {SIDE, SIDE}}};
    return tsr_graph_map(graph, TSR_OP_ADD, NULL, u, tsr_graph_pieces(graph, &u->view.shape, 2, parts, boxes), NULL);
}

/* The sums of the columns, subtracted from each row. */
static const tsr_ref *fold(tsr_graph *graph, const tsr_ref *u)
{
    tsr_ref *sums = tsr_graph_ref(graph, tsr_graph_fold(graph, TSR_OP_ADD, u, 1));
    tsr_view_insert(&sums->view, 0, SIDE);
    return tsr_graph_map(graph, TSR_OP_SUBTRACT, NULL, u, sums, NULL);
}

typedef struct job {
    program *write;
    tsr_graph graph;
    tsr_planner planner;
} job;

static void plan(void *argument)
{
    job *self = argument;
    tsr_planner *planner = &self->planner;
    tsr_graph *graph = &self->graph;
    const tsr_ref *u = tsr_graph_index(graph, &(tsr_shape){2, {SIDE, SIDE}});
    const int result = self->write(graph, u)->value;
    graph->values.at[result].kept = graph->values.at[u->value].kept = true;
    tsr_script_translate(&planner->script, graph);
    tsr_script_inline(&planner->script);
    tsr_script_separate(&planner->script);
    for (int value = 0; value < planner->script.values.count; value++)
        (void)TSR_PUSH(&graph->arena, planner->placed, (tsr_placed){.home = value});
    tsr_place_statements(planner);
    tsr_lower_statements(planner);
}

static int64_t count_blocks_seen(program *write, int ranks, int rank)
{
    const tsr_machine machine = {ranks, .like_devices = true, .like_blas = true};
    job self = {write, .planner = {.machine = &machine, .rank = rank, .writes_notes = true}};
    self.planner.script.arena = self.planner.keep = &self.graph.arena;
    blocks_seen = 0;
    check_equal(tsr_arena_try(&self.graph.arena, plan, &self), TSR_OK);
    check_true(self.planner.figures.bytes_received > 0);
    tsr_planner_release_layouts(&self.planner, 0);
    tsr_graph_free(&self.graph);
    return blocks_seen;
}

/* The most for the first rank, the last, and some in between, one of which has neighbours on all sides. */
static int64_t most_blocks_seen(program *write, int ranks)
{
    int64_t most = 0;
    for (int i = 0; i < 8; i++) {
        const int rank = (int)((int64_t)(ranks - 1) * i / 7);
        most = tsr_max64(most, count_blocks_seen(write, ranks, rank));
    }
    return most;
}

static void planning_does_not_grow_with_the_ranks(void **state)
{
    (void)state;
    program *const programs[] = {stencil, roll, fold};
    for (int i = 0; i < 3; i++) {
        const int64_t few = most_blocks_seen(programs[i], 64);
        check_true(few > 0);
        check_true(most_blocks_seen(programs[i], 1000000) <= few);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(planning_does_not_grow_with_the_ranks)};
    return cmocka_run_group_tests_name("planning_scale", tests, NULL, NULL);
}
