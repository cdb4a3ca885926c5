/* A host program's own use of a device, through CUDA or OpenCL. Each call checks its outcome, so all ranks make it. */
#ifndef TSR_TESTS_EMBED_QUEUE_H
#define TSR_TESTS_EMBED_QUEUE_H

#include "tests/support/ranks.h"

extern const char host_device_kind[];

/* A new stream or queue, on the device of the suite's context. */
void *host_queue_create(void);
void host_queue_release(void *queue);
void host_queue_finish(void *queue);
/* Later work in the queue waits until host_queue_resume(). */
void host_queue_stall(void *queue);
void host_queue_resume(void);

void *host_buffer_create(void *queue, size_t bytes);
void host_buffer_release(void *buffer);
/* Enqueue a fill of `count` 32-bit words with one byte, from word `first`, and do not wait. */
void host_buffer_fill(void *queue, void *buffer, size_t first, size_t count, unsigned char byte);
/* Read in the queue's order, and wait. */
void host_buffer_read(void *queue, void *buffer, size_t bytes, void *to);

/* The tests that only one of the two interfaces has. */
void host_specific_tests(void **state);

#endif
