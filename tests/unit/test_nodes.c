/* The default layout on several nodes, however their ranks are numbered. */
#include "dist/layout/layout.h"
#include "tests/support/check.h"

enum { RANKS = 4096, NODE_SIZE = 128, NODES = RANKS / NODE_SIZE, SIDE = 2048 };
enum numbering { BY_BLOCK, ROUND_ROBIN, SHUFFLED };

static tsr_nodes *make_nodes(enum numbering numbering)
{
    static int node_of[RANKS], leaders[RANKS];
    test_random random = {1};
    for (int rank = 0; rank < RANKS; rank++) node_of[rank] = numbering == BY_BLOCK ? rank / NODE_SIZE : rank % NODES;
    for (int rank = 0; numbering == SHUFFLED && rank < RANKS; rank++) {
        const int other = (int)test_random_int(&random, 0, rank), kept = node_of[rank];
        node_of[rank] = node_of[other];
        node_of[other] = kept;
    }
    int first[NODES];
    for (int rank = RANKS - 1; rank >= 0; rank--) first[node_of[rank]] = rank;
    for (int rank = 0; rank < RANKS; rank++) leaders[rank] = first[node_of[rank]];
    return tsr_nodes_create(RANKS, leaders);
}

static void note_rank(void *found, int rank)
{
    *(int *)found = rank;
}

static void box_of_layout(const void *layout, int rank, tsr_box *box)
{
    tsr_layout_box(layout, rank, box);
}

/* The elements of the faces that a rank reads from other nodes in a periodic stencil. */
static int64_t count_remote(const tsr_layout *layout, const tsr_nodes *nodes, int rank)
{
    tsr_box block;
    check_true(tsr_layout_box(layout, rank, &block));
    int64_t remote = 0;
    for (int side = 0; side < 2 * block.ndim; side++) {
        const int axis = side / 2;
        tsr_box face = block;
        face.lo[axis] = (side % 2 ? block.hi[axis] : block.lo[axis] + SIDE - 1) % SIDE;
        face.hi[axis] = face.lo[axis] + 1;
        int neighbour = -1;
        tsr_layout_visit(layout, &face, note_rank, &neighbour);
        if (tsr_nodes_differ(nodes, rank, neighbour)) remote += tsr_box_count(&face);
    }
    return remote;
}

static void each_node_gets_the_best_brick(void **state)
{
    (void)state;
    for (enum numbering numbering = BY_BLOCK; numbering <= SHUFFLED; numbering++) {
        const tsr_machine machine = {RANKS, .nodes = make_nodes(numbering)};
        tsr_layout *layout = tsr_layout_on_nodes(&machine, &(tsr_shape){3, {SIDE, SIDE, SIDE}}, NULL, TSR_ROW_MAJOR);
        int64_t remote[NODES] = {0};
        for (int rank = 0; rank < RANKS; rank++)
            remote[machine.nodes->node_of[rank]] += count_remote(layout, machine.nodes, rank);
        for (int node = 0; node < NODES; node++) check_equal(remote[node], 2 * 512 * 512 + 4 * 512 * 1024);

        tsr_layout *listed = tsr_layout_tabulate(RANKS, &layout->shape, TSR_ROW_MAJOR, box_of_layout, layout);
        check_true(!layout->table && tsr_layout_same_boxes(layout, listed));
        tsr_layout_release(listed);
        tsr_layout_release(layout);
        tsr_nodes_release(machine.nodes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_node_gets_the_best_brick)};
    return cmocka_run_group_tests_name("nodes", tests, NULL, NULL);
}
