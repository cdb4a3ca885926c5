/* What ranks compare before they run a graph together. */
#ifndef TSR_DIST_RUNTIME_DESCRIBE_H
#define TSR_DIST_RUNTIME_DESCRIBE_H

#include "dist/runtime/runtime.h"

/* The claim of a request whose graph has this key. It borrows the request. */
tsr_claim tsr_request_claim(const tsr_request *request, tsr_hash key);

#endif
