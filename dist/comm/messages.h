/* The steps that carry an exchange's messages. */
#ifndef TSR_DIST_COMM_MESSAGES_H
#define TSR_DIST_COMM_MESSAGES_H

#include "dist/planner/planner.h"

typedef struct tsr_message {
    int peer;
    size_t offset, bytes;
} tsr_message;

/* One direction of an exchange: messages side by side in a work buffer. */
typedef struct tsr_post {
    TSR_LIST(tsr_message) messages; /* in the planner's `keep` */
    int buffer;
    size_t bytes;
} tsr_post;

typedef struct tsr_messages tsr_messages;

/* Add the step that starts them. NULL, with no step, if there are none. */
tsr_messages *tsr_messages_start(tsr_planner *planner, const tsr_post *sends, const tsr_post *receives);
/* Add the step that waits for them. NULL is allowed. */
void tsr_messages_wait(tsr_planner *planner, tsr_messages *messages);

#endif
