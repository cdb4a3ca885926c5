/* What einsum puts in the graph: a cheap order of pairs, and nothing needless. */
#include "src/graph/compose/contract.h"
#include "src/graph/operation.h"
#include "tests/support/check.h"

typedef struct lowered {
    const char *subscripts;
    const int64_t *extents; /* of the indices a, b, c and so on */
    tsr_graph graph;
    int contractions, maps, folds;
    int64_t largest_value;
} lowered;

static void record(void *argument)
{
    lowered *l = argument;
    const tsr_ref *operands[TSR_MAX_EINSUM_OPERANDS];
    int count = 0;
    for (const char *c = l->subscripts; *c != '>'; c++) {
        tsr_shape shape = {0};
        for (; *c >= 'a'; c++) shape.extent[shape.ndim++] = l->extents[*c - 'a'];
        operands[count++] = tsr_graph_value(&l->graph, TSR_FLOAT64, &shape);
    }
    tsr_compose_einsum(&l->graph, l->subscripts, count, operands, NULL);
}

static lowered lower(const char *subscripts, const int64_t *extents)
{
    lowered l = {.subscripts = subscripts, .extents = extents};
    check_ok(tsr_arena_try(&l.graph.arena, record, &l));
    for (int i = 0; i < l.graph.nodes.count; i++) {
        const tsr_node *node = &l.graph.nodes.at[i];
        l.contractions += strcmp(node->operation->name, "contraction") == 0;
        l.maps += strcmp(node->operation->name, "map") == 0;
        l.folds += strcmp(node->operation->name, "fold") == 0;
        l.largest_value = tsr_max64(l.largest_value, tsr_shape_count(&node->results->view.shape));
    }
    tsr_graph_free(&l.graph);
    return l;
}

static const int64_t tens[] = {10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10};

static void a_shuffled_chain_is_four_matrix_products(void **state)
{
    (void)state;
    const lowered l = lower("ab,cd,ef,bc,de->af", tens);
    check_equal(l.contractions, 4);
    check_equal(l.maps, 0);
    check_equal(l.largest_value, 100);
}

static void a_long_chain_takes_no_outer_product(void **state)
{
    (void)state;
    const lowered l = lower("ab,cd,ef,gh,ij,kl,bc,de,fg,hi,jk,lm->ma", tens);
    check_equal(l.contractions, 11);
    check_equal(l.maps, 0);
    check_equal(l.largest_value, 100);
}

static void weights_go_on_the_smaller_operand(void **state)
{
    (void)state;
    const lowered l = lower("ab,ac,a->bc", (const int64_t[]){1000, 30, 20});
    check_equal(l.contractions, 1);
    check_equal(l.largest_value, 1000 * 20);
}

static void a_vector_at_either_end_goes_first(void **state)
{
    (void)state;
    check_equal(lower("ab,bc,cd,d->a", tens).largest_value, 10);
    check_equal(lower("a,ab,bc,cd->d", tens).largest_value, 10);
}

static void a_lone_index_is_summed_first(void **state)
{
    (void)state;
    const lowered l = lower("ab,cd->ac", tens);
    check_equal(l.folds, 2);
    check_equal(l.largest_value, 100);
}

static void products_with_no_reuse_are_left_to_fusion(void **state)
{
    (void)state;
    check_equal(lower("ab,ab->a", tens).contractions, 0);
    check_equal(lower("a,b->ba", tens).contractions, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_shuffled_chain_is_four_matrix_products),
                                       cmocka_unit_test(a_long_chain_takes_no_outer_product),
                                       cmocka_unit_test(weights_go_on_the_smaller_operand),
                                       cmocka_unit_test(a_vector_at_either_end_goes_first),
                                       cmocka_unit_test(a_lone_index_is_summed_first),
                                       cmocka_unit_test(products_with_no_reuse_are_left_to_fusion)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
