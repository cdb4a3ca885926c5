/* What planning knows of the machine. All ranks agree on it. */
#ifndef TSR_DIST_LAYOUT_MACHINE_H
#define TSR_DIST_LAYOUT_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

enum tsr_mechanism {
    TSR_UNROLLING = 1,
    TSR_RECOMPUTING = 2,
    TSR_CHAINS = 4,
    TSR_SCATTERING = 8,
    TSR_FOLDED_PRODUCTS = 16,
    TSR_NESTS = 32,
    TSR_SHORT_PATH = 64,
    TSR_LOOP_WINDOWS = 128,
    TSR_SCALAPACK = 256,
    TSR_TILING = 512
};

typedef struct tsr_machine {
    int ranks;
    bool like_devices;     /* The same work gives the same bits on all ranks, except for that of the host's BLAS. */
    bool like_blas;        /* That does too: the threads and memory limits, by which it is cut up, are also equal. */
    bool all_host;         /* Every rank computes in host memory. */
    bool reproducible;     /* Float sums are exact. */
    uint64_t memory_limit; /* It is the least limit that any rank was given, or 0 for none. */
    unsigned mechanisms_off;
    struct tsr_nodes *nodes; /* It is NULL if all ranks share one node. The context owns it. */
} tsr_machine;

#endif
