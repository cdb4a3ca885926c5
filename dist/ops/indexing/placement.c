#include "dist/ops/indexing/placement.h"

#include "src/device/indexing.h"

enum { MOST_PATCHES_PER_RANK = 16 };

static const tsr_shape *shape_of(const tsr_term *load)
{
    return &load->pieces->view.shape;
}

static void use_table(tsr_planner *planner, tsr_lookup_plan *plan, tsr_term *load)
{
    plan->table = load;
    plan->holders = tsr_planner_holders(planner, load->pieces->value, &load->pieces->view);
}

static tsr_lookup_plan *start_plan(tsr_planner *planner, tsr_statement *statement)
{
    tsr_lookup_plan *plan = TSR_NEW(planner->script.arena, tsr_lookup_plan, 1);
    *plan = (tsr_lookup_plan){statement->node->parameters, .identity = -1};
    statement->choice = plan;
    return plan;
}

static bool holds_all_cells(const tsr_lookup_plan *plan)
{
    for (int axis = plan->lookup->first; axis < plan->lookup->first + plan->lookup->count; axis++)
        if (plan->holders->least.extent[axis] < plan->holders->shape.extent[axis]) return false;
    return true;
}

/* The holders without the indexed axes. */
static const tsr_layout *teams_of(tsr_planner *planner, const tsr_lookup_plan *plan)
{
    const uint32_t indexed = ((1U << plan->lookup->count) - 1) << plan->lookup->first;
    return tsr_planner_layout(planner, tsr_layout_project(plan->holders, indexed));
}

/* Whether the ranks form teams of one size, and the blocks cut the cells into few patches, as those of a grid do. */
static bool forms_teams(tsr_planner *planner, const tsr_lookup_plan *plan)
{
    const tsr_layout *teams = teams_of(planner, plan);
    double patches = 1;
    int64_t *starts = NULL;
    for (int i = 0; i < plan->lookup->count; i++)
        patches *= tsr_block_starts(planner->script.arena, plan->holders, plan->lookup->first + i, &starts);
    return teams->uncovered == 0 && teams->copies == teams->fewest_copies &&
           patches <= (double)MOST_PATCHES_PER_RANK * teams->ranks;
}

/* Whether a rank would get much more than its share of a large list. A short slice of keys may lie on a single rank. */
static bool is_lopsided(const tsr_layout *keys, const tsr_shape *list)
{
    const int64_t count = tsr_shape_count(&keys->shape), most = tsr_shape_count(&keys->largest);
    const int64_t item = tsr_shape_count(list) / count;
    return item > 1 && most * item > TSR_MOST_REPLICATED && most > 2 * (count / keys->ranks + 1);
}

/* A layout that gives each key to one rank, and that leaves the keys where they are if it can. */
static const tsr_layout *spread_keys(tsr_planner *planner, const tsr_term *keys, const tsr_shape *list)
{
    const tsr_piece *piece = keys->pieces;
    const tsr_layout *holders = tsr_planner_holders(planner, piece->value, &piece->view);
    const bool may_stay = holders->copies == 1 && !tsr_view_repeats(&piece->view) && !is_lopsided(holders, list);
    return may_stay ? holders : tsr_planner_ranges(planner, shape_of(keys));
}

struct team_share {
    const tsr_layout *teams;
    const tsr_shape *keys;
    int axis;
};

static void team_share_box(const void *argument, int rank, tsr_box *box)
{
    const struct team_share *rule = argument;
    const tsr_replica member = tsr_layout_replica(rule->teams, rank);
    *box = tsr_box_whole(rule->keys);
    tsr_split_range(rule->keys->extent[rule->axis], member.count, member.index, &box->lo[rule->axis],
                    &box->hi[rule->axis]);
    if (tsr_layout_count(rule->teams, rank) == 0) box->ndim = -1;
}

/* Share the keys out in each team. With `in_order`, each member's keys come after those of the lower ranks. */
static const tsr_layout *share_keys(tsr_planner *planner, const tsr_layout *teams, const tsr_term *keys,
                                    const tsr_shape *list, bool in_order)
{
    const tsr_shape *shape = shape_of(keys);
    if (tsr_layout_is_replicated(teams))
        return in_order ? tsr_planner_ranges(planner, shape) : spread_keys(planner, keys, list);
    struct team_share rule = {teams, shape, 0};
    for (int axis = 1; axis < shape->ndim; axis++)
        if (in_order ? shape->extent[rule.axis] == 1 : shape->extent[axis] > shape->extent[rule.axis]) rule.axis = axis;
    return tsr_planner_layout(planner, tsr_layout_tabulate(teams->ranks, shape, TSR_ROW_MAJOR, team_share_box, &rule));
}

struct list_rule {
    const tsr_layout *teams, *keys;
    int first;
};

static void list_box(const void *argument, int rank, tsr_box *box)
{
    const struct list_rule *rule = argument;
    tsr_box part, keys;
    if (!tsr_layout_box(rule->teams, rank, &part) || !tsr_layout_box(rule->keys, rank, &keys)) box->ndim = -1;
    for (int axis = 0; axis < box->ndim; axis++) {
        const bool is_key = axis >= rule->first && axis < rule->first + keys.ndim;
        const int own_axis = is_key ? axis - rule->first : axis < rule->first ? axis : axis - keys.ndim;
        box->lo[axis] = (is_key ? &keys : &part)->lo[own_axis];
        box->hi[axis] = (is_key ? &keys : &part)->hi[own_axis];
    }
}

/* Have the keys in `plan->keys`, and lay the list out with them and with the teams. */
static void place_list(tsr_planner *planner, tsr_statement *statement, tsr_lookup_plan *plan, const tsr_shape *shape)
{
    const struct list_rule rule = {teams_of(planner, plan), plan->keys, plan->lookup->first};
    tsr_planner_require(planner, statement, TSR_LOOKUP_KEYS, plan->keys);
    plan->list =
        rule.teams->shape.ndim == 0
            ? plan->keys
            : tsr_planner_layout(planner, tsr_layout_tabulate(rule.keys->ranks, shape, TSR_ROW_MAJOR, list_box, &rule));
}

static void require_table(tsr_planner *planner, tsr_statement *statement, tsr_lookup_plan *plan,
                          const tsr_layout *layout)
{
    tsr_planner_require(planner, statement, TSR_LOOKUP_TABLE, layout);
    use_table(planner, plan, statement->terms.at[TSR_LOOKUP_TABLE]);
}

/* Whether every rank may hold so many elements: they are few, or no more than its share of the list. */
static bool is_affordable(const tsr_planner *planner, const tsr_shape *shape, const tsr_shape *list)
{
    return tsr_shape_count(shape) <= tsr_max64(TSR_MOST_REPLICATED, tsr_shape_count(list) / planner->machine->ranks);
}

void tsr_place_gather(tsr_planner *planner, tsr_statement *statement)
{
    tsr_lookup_plan *plan = start_plan(planner, statement);
    use_table(planner, plan, statement->terms.at[TSR_LOOKUP_TABLE]);
    const tsr_term *keys = statement->terms.at[TSR_LOOKUP_KEYS];
    const tsr_shape *table = shape_of(plan->table), *list = &statement->shape;
    const bool is_small_table = is_affordable(planner, table, list);
    if (is_small_table && !tsr_layout_is_replicated(plan->holders))
        require_table(planner, statement, plan, tsr_planner_replicated(planner, table));
    if (!forms_teams(planner, plan)) require_table(planner, statement, plan, tsr_planner_grid(planner, table));
    const tsr_layout *teams = teams_of(planner, plan);
    const bool is_local = holds_all_cells(plan) && plan->holders->holders == teams->holders;
    const tsr_layout *key_holders = tsr_planner_holders(planner, keys->pieces->value, &keys->pieces->view);
    const bool stays_replicated = tsr_layout_is_replicated(plan->holders) && tsr_layout_is_replicated(key_holders) &&
                                  tsr_shape_count(list) <= TSR_MOST_REPLICATED;
    plan->keys = stays_replicated ? key_holders : share_keys(planner, teams, keys, list, false);
    plan->teams = is_local ? NULL : teams;
    place_list(planner, statement, plan, list);
    planner->placed.at[statement->effects.at[0].value].layout = plan->list;
}

static void use_temporary(tsr_planner *planner, tsr_lookup_plan *plan, const tsr_layout *layout)
{
    const tsr_view whole = tsr_view_whole(&layout->shape);
    const int value = tsr_planner_value(planner, plan->table->dtype, layout);
    use_table(planner, plan, tsr_term_load(&planner->script, value, &whole));
}

/* Whether each holder of the table can apply all the keys to its own block. Unlike devices might round differently. */
static bool all_apply_all(tsr_planner *planner, const tsr_lookup_plan *plan, const tsr_shape *keys,
                          const tsr_shape *list)
{
    if (!holds_all_cells(plan) || !is_affordable(planner, keys, list)) return false;
    if (tsr_shape_count(list) <= TSR_MOST_REPLICATED)
        return plan->holders->copies == 1 || planner->machine->like_devices;
    return plan->holders->copies == 1 && !is_affordable(planner, &plan->holders->shape, list) &&
           plan->holders->blocks > 1;
}

static void choose_way(tsr_planner *planner, tsr_lookup_plan *plan, const tsr_term *keys, const tsr_shape *list)
{
    const tsr_shape *table = shape_of(plan->table);
    const bool merges = tsr_scatter_merges(plan->lookup->op, plan->table->dtype);
    if (planner->machine->ranks == 1 || all_apply_all(planner, plan, shape_of(keys), list)) {
        /* Nothing may be written if a key is bad. Two copies of a small table cost less than reading the keys twice. */
        const bool may_be_bad = plan->lookup->named_axis != TSR_KEYS_ARE_GOOD;
        if (may_be_bad && 4 * tsr_shape_count(table) <= tsr_shape_count(shape_of(keys))) plan->way = TSR_IN_COPY;
        if (plan->way == TSR_IN_COPY) use_temporary(planner, plan, plan->holders);
        plan->keys = tsr_planner_replicated(planner, shape_of(keys));
    } else if (merges && is_affordable(planner, table, list)) {
        plan->way = TSR_IN_PARTIALS;
        use_temporary(planner, plan, tsr_planner_replicated(planner, table));
        plan->keys = spread_keys(planner, keys, list);
    } else {
        if (plan->holders->copies > 1 || !forms_teams(planner, plan)) plan->way = TSR_IN_COPY;
        if (plan->way == TSR_IN_COPY) use_temporary(planner, plan, tsr_planner_grid(planner, table));
        plan->teams = teams_of(planner, plan);
        plan->keys = share_keys(planner, plan->teams, keys, list, !merges && !plan->lookup->is_distinct);
        if (merges && !plan->lookup->is_distinct)
            plan->identity = tsr_planner_value(planner, plan->table->dtype,
                                               tsr_planner_replicated(planner, &(tsr_shape){.ndim = 0}));
    }
}

static bool reads_one_element(const tsr_view *view)
{
    for (int j = 0; j < view->stored_ndim; j++)
        if (view->axis[j] >= 0) return false;
    return true;
}

void tsr_place_scatter(tsr_planner *planner, tsr_statement *statement)
{
    tsr_lookup_plan *plan = start_plan(planner, statement);
    use_table(planner, plan, statement->terms.at[TSR_LOOKUP_TABLE]);
    const tsr_piece *list = statement->terms.at[TSR_LOOKUP_LIST]->pieces;
    choose_way(planner, plan, statement->terms.at[TSR_LOOKUP_KEYS], &list->view.shape);
    place_list(planner, statement, plan, &list->view.shape);
    plan->has_one_value = reads_one_element(&list->view);
    tsr_view single = list->view;
    single.shape.ndim = 0;
    if (plan->has_one_value)
        statement->terms.at[TSR_LOOKUP_LIST] = tsr_term_load(&planner->script, list->value, &single);
    tsr_planner_require(planner, statement, TSR_LOOKUP_LIST,
                        plan->has_one_value ? tsr_planner_replicated(planner, &single.shape) : plan->list);
}

void tsr_place_check(tsr_planner *planner, tsr_statement *statement)
{
    tsr_lookup_plan *plan = start_plan(planner, statement);
    const tsr_piece *keys = statement->terms.at[TSR_LOOKUP_KEYS]->pieces;
    plan->keys = tsr_view_repeats(&keys->view) ? tsr_planner_ranges(planner, &keys->view.shape)
                                               : tsr_planner_holders(planner, keys->value, &keys->view);
    tsr_planner_require(planner, statement, TSR_LOOKUP_KEYS, plan->keys);
    planner->placed.at[statement->effects.at[0].value].layout = tsr_planner_replicated(planner, &statement->shape);
}
