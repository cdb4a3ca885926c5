/* Starting MPI in a command, and making sure that the launcher belongs to it. */
#ifndef TESSERA_JOBS_LAUNCH_H
#define TESSERA_JOBS_LAUNCH_H

#include <stdbool.h>

enum { EXIT_USAGE = 2 };

/* Whether this is the launcher's first process, or there is no launcher. It needs no MPI. */
bool launch_is_first(void);

/* Start MPI. Another MPI's launcher would leave each process a job of one rank: then the first says so, under the
 * name `command`, MPI is stopped again, and the result is false. */
bool launch_start(const char *command, int *argc, char ***argv);

#endif
