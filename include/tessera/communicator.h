/* Contexts on an MPI communicator. This is the only header that needs MPI's. */
#ifndef TESSERA_COMMUNICATOR_H
#define TESSERA_COMMUNICATOR_H

#include <mpi.h>
#include <tessera/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Make a context on a duplicate of `comm`, and give each rank a device and a share of the cores.
 *  MPI must be running. Release `*out` with tsr_context_release() before MPI_Finalize(). Collective over `comm`. */
tsr_status tsr_context_create(MPI_Comm comm, const tsr_context_options *options, tsr_context **out);

#ifdef __cplusplus
}
#endif
#endif
