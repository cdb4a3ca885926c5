#include "dist/planner/tree.h"

/* A member sends twice what it receives, and later than a holder could. That pays only if the receivers far outnumber
 * the holders, and a holder would take long to serve a team. A message costs at least as much as LATENCY_BYTES. */
enum { RECEIVERS_A_HOLDER = 6, LEAST_TEAM = 4, LATENCY_BYTES = 2 << 10, LEAST_TEAM_BYTES = 64 << 10 };

/* About how many ranks hold some of what a view reads. */
static int64_t count_holders(const tsr_layout *stored, const tsr_view *view)
{
    int64_t holders = 1;
    for (int axis = 0; axis < view->stored_ndim && holders < stored->holders; axis++) {
        int64_t lo, hi;
        tsr_view_stored_range(view, axis, &lo, &hi);
        holders *= tsr_min64((hi - lo - 1) / stored->largest.extent[axis] + 1, stored->holders);
    }
    return tsr_min64(holders, stored->holders);
}

const tsr_layout *tsr_tree_teams(tsr_planner *planner, const tsr_need *need)
{
    const tsr_layout *where = need->where;
    if (need->load->piece_count != 1 || where->holders < RECEIVERS_A_HOLDER) return NULL;
    const tsr_piece *piece = need->load->pieces;
    const tsr_layout *stored = planner->placed.at[piece->value].layout;
    if (stored->copies != 1 || tsr_box_count(&piece->box) != tsr_shape_count(&where->shape)) return NULL;
    if (where->holders < RECEIVERS_A_HOLDER * count_holders(stored, &piece->view)) return NULL;
    const uint32_t repeated = tsr_view_broadcast_axes(&piece->view);
    const tsr_layout *teams = repeated ? tsr_planner_layout(planner, tsr_layout_drop_axes(where, repeated)) : where;
    const int64_t elements = tsr_min64(tsr_shape_count(&teams->largest), LEAST_TEAM_BYTES);
    const int64_t bytes = tsr_max64(elements * (int64_t)tsr_dtype_size(need->load->dtype), LATENCY_BYTES);
    return teams->copies >= LEAST_TEAM && teams->copies * bytes >= LEAST_TEAM_BYTES ? teams : NULL;
}

/* The members of a team are numbered in the order of their ranks. The source is left out. */
struct team {
    const tsr_layout *layout;
    int any_member;
    int source_index; /* It is the team's size if the source is no member. */
};

static int rank_of(const struct team *team, int number)
{
    return tsr_layout_replica_at(team->layout, team->any_member, number + (number >= team->source_index));
}

/* The first of a range of members serves the two halves of the rest. So most messages go to near ranks, which are
 * likely to share a node. */
static int second_half(int first, int end)
{
    return first + 1 + (end - first) / 2;
}

tsr_relay tsr_tree_relay(const tsr_layout *teams, int source, int rank, int *parent)
{
    const tsr_replica own = tsr_layout_replica(teams, rank), of_source = tsr_layout_replica(teams, source);
    const bool has_source = of_source.first == own.first;
    const struct team team = {teams, rank, has_source ? of_source.index : own.count};
    const int number = own.index - (own.index > team.source_index);
    int first = 0, end = own.count - has_source, above = -1;
    while (first != number) {
        const int middle = second_half(first, end);
        above = first;
        first = number < middle ? first + 1 : middle;
        if (number < middle) end = middle;
    }
    *parent = above < 0 ? source : rank_of(&team, above);
    tsr_relay relay = {.is_in_tree = true, .is_passed_on = above >= 0};
    if (first + 1 < end) relay.children[relay.child_count++] = rank_of(&team, first + 1);
    if (second_half(first, end) < end) relay.children[relay.child_count++] = rank_of(&team, second_half(first, end));
    return relay;
}
