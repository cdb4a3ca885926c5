/* A contraction as plain matrix products, on pieces of its tensors that are permuted through scratch memory.
 * Where each element serves many multiplications, that costs little and reaches the speed of the device's BLAS. */
#ifndef TSR_BACKENDS_COMMON_PACKED_H
#define TSR_BACKENDS_COMMON_PACKED_H

#include "src/device/backend.h"

typedef struct tsr_packed tsr_packed;

/* The multiply-adds for each element that must be permuted to make a thick product; 0 if none must, or none will do. */
double tsr_packed_reuse(const tsr_contraction *contraction);

/* Cut the contraction into pieces that need at most `most_bytes` of scratch, and prepare their copies and products
 * through the backend's own table. `*scratch_bytes` is set to what the runs need. */
tsr_status tsr_packed_prepare(const tsr_backend *backend, void *state, const tsr_contraction *contraction,
                              size_t most_bytes, tsr_packed **out, size_t *scratch_bytes);
/* Run all the pieces. `scratch` is from allocate(), and the backend itself does not use it. */
tsr_status tsr_packed_run(const tsr_packed *packed, const tsr_memory *buffers, void *scratch, const tsr_element *alpha,
                          const tsr_element *beta);
/* Accepts NULL. */
void tsr_packed_release(tsr_packed *packed);

#endif
