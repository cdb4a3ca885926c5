/* Planning the steps that carry an exchange's messages. */
#ifndef TSR_DIST_PLANNER_MESSAGES_H
#define TSR_DIST_PLANNER_MESSAGES_H

#include "dist/comm/messages.h"
#include "dist/planner/planner.h"

/* Add the step that starts the messages. Returns NULL, and adds no step, if there are none. */
tsr_messages *tsr_messages_start(tsr_planner *planner, const tsr_post *sends, const tsr_post *receives);
/* Add the step that waits for the messages. NULL is allowed. */
void tsr_messages_wait(tsr_planner *planner, tsr_messages *messages);

#endif
