/* The job that this process is a rank of: starting MPI, and how this rank and the others end. */
#ifndef TSR_DIST_PYTHON_EXTENSION_JOB_H
#define TSR_DIST_PYTHON_EXTENSION_JOB_H

#include <Python.h>
#include <stdbool.h>

bool py_mpi_is_running(void);
/* Start MPI if nobody has, and then end it as Python exits. */
void py_mpi_start(void);

/* The status of the SystemExit that is ending this process, or 0. */
int py_exit_status(void);
/* End all ranks. The caller holds the interpreter's lock, if there still is an interpreter. */
void py_job_abort(int status);

/* Ranks that share no communicator of Tessera's learn of each other's end through MPI's name service, since a message
 * on MPI_COMM_WORLD could meet one of the program's own receives. If the launcher has no such service, no rank is ever
 * known to have left. Ranks are those of MPI_COMM_WORLD. */
void py_job_announce_leaving(int own_rank);
bool py_job_has_left(int rank);

bool py_job_add_to(PyObject *module);

#endif
