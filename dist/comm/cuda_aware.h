/* Whether MPI can be given addresses in a GPU's memory. One that cannot takes them for the host's, and crashes.
 * MPI must be running. */
#ifndef TSR_DIST_COMM_CUDA_AWARE_H
#define TSR_DIST_COMM_CUDA_AWARE_H

#include <stdbool.h>

/* What the MPI library says of itself. */
bool tsr_mpi_is_cuda_aware(void);
/* Whether it says so, and there is no reason to doubt it. TESSERA_STAGING=0 sets doubts aside, and 1 gives false. */
bool tsr_mpi_takes_cuda_addresses(void);

#endif
