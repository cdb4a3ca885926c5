/* What planning knows of the machine. All ranks agree on it. */
#ifndef TSR_DIST_LAYOUT_MACHINE_H
#define TSR_DIST_LAYOUT_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tsr_machine {
    int ranks;
    bool uniform;          /* all ranks have like devices and thread counts, so the same work gives the same bits */
    bool all_host;         /* every rank computes in host memory */
    bool reproducible;     /* float sums are exact */
    uint64_t memory_limit; /* the least that any rank was given, or 0 for none */
} tsr_machine;

#endif
