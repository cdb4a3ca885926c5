/* The job that this process is a rank of: starting MPI, and how this rank and the others end. */
#ifndef TSR_DIST_PYTHON_EXTENSION_JOB_H
#define TSR_DIST_PYTHON_EXTENSION_JOB_H

#include <Python.h>
#include <stdbool.h>

bool py_mpi_is_running(void);
/* Start MPI if nobody has, and then end it as Python exits. */
void py_mpi_start(void);

/* It does not need the interpreter's lock. */
bool py_is_main_thread(void);
/* The status of the SystemExit that is ending this process, or 0. */
int py_exit_status(void);
/* End all ranks. The caller holds the interpreter's lock, if there still is an interpreter. */
void py_job_abort(int status);

bool py_job_add_to(PyObject *module);

#endif
