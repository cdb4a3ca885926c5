/* The steps that carry an exchange's messages. */
#ifndef TSR_DIST_COMM_MESSAGES_H
#define TSR_DIST_COMM_MESSAGES_H

#include <tessera/context.h>

#include "src/device/executor.h"

/* A message's part in a tree, down which the same bytes reach many ranks. */
typedef struct tsr_relay {
    bool is_in_tree;
    bool is_passed_on; /* Its sender received it too. */
    int child_count;   /* Its receiver passes it on to these ranks. */
    int children[2];
} tsr_relay;

typedef struct tsr_message {
    int peer;
    size_t offset, bytes;
    tsr_relay relay;
} tsr_message;

/* One direction of an exchange: messages side by side in a work buffer. A send may repeat the bytes of an earlier one.
 */
typedef struct tsr_post {
    TSR_LIST(tsr_message) messages;
    int buffer;
    size_t bytes;
} tsr_post;

typedef struct tsr_messages {
    tsr_step start, wait;
    int buffers[4]; /* Both steps use these. Any may be -1. */
} tsr_messages;

/* Make the steps in `arena`. `staging` has a host buffer for the sends and one for the receives, or -1 where MPI takes
 * the work buffer itself. Messages are cut into chunks of `chunk_bytes`, which must be the same on all ranks. */
tsr_messages *tsr_messages_create(tsr_arena *arena, tsr_context *ctx, const tsr_post *sends, const tsr_post *receives,
                                  const int staging[2], size_t chunk_bytes);

#endif
