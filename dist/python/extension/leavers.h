/* How ranks that share no communicator of Tessera's learn of each other's end. A message on MPI_COMM_WORLD could meet
 * one of the program's own receives, so they use MPI's name service, or under srun the cache of kernels. With any other
 * launcher, no rank is ever known to have left. Ranks are those of MPI_COMM_WORLD. */
#ifndef TSR_DIST_PYTHON_EXTENSION_LEAVERS_H
#define TSR_DIST_PYTHON_EXTENSION_LEAVERS_H

#include <stdbool.h>

void py_leavers_announce(int own_rank);
bool py_leavers_include(int rank);

/* Call this as the process exits. It does nothing if MPI has been started. */
void py_leavers_announce_without_mpi(void);
/* Start MPI, or exit with a message if that would wait for a rank that has made the call above. */
void py_leavers_init_mpi(void);

#endif
