/* The whole API. A program that does without MPI includes core.h instead. */
#ifndef TESSERA_TESSERA_H
#define TESSERA_TESSERA_H

#include <tessera/communicator.h>
#include <tessera/core.h>

#endif
