/* Trees for broadcasts. Where a few ranks hold what many need, the ranks that need the same elements are a team. A
 * holder sends to the team's first member, and each member passes the message on to at most two higher ranks. So no
 * rank waits for a higher one to pass anything on, and trees cannot block each other. */
#ifndef TSR_DIST_PLANNER_TREE_H
#define TSR_DIST_PLANNER_TREE_H

#include "dist/planner/exchange.h"

/* A layout whose replicas are the teams of a need, or NULL if direct messages are better. All ranks get the same. */
const tsr_layout *tsr_tree_teams(tsr_planner *planner, const tsr_need *need);
/* The part of `rank` in the tree by which another rank, `source`, reaches its team. `*parent` is set to its sender. */
tsr_relay tsr_tree_relay(const tsr_layout *teams, int source, int rank, int *parent);

#endif
