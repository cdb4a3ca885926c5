/* Memory from malloc(), for code that returns a tsr_status. Code that may raise uses an arena instead. */
#ifndef TSR_SRC_BASE_HEAP_H
#define TSR_SRC_BASE_HEAP_H

#include <stdlib.h>

/* If memory is short, these give NULL and set the message, which says `what` the memory was for. */
void *tsr_allocate(size_t bytes, const char *what);
void *tsr_allocate_zeros(size_t count, size_t size, const char *what);

/* Marks a pointer variable whose memory is freed at the end of its scope. */
#define TSR_FREED __attribute__((cleanup(tsr_free_variable)))
void tsr_free_variable(const void *variable);

#endif
