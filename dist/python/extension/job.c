#include "dist/python/extension/job.h"

#include <mpi.h>
#include <unistd.h>

#include "dist/python/extension/leavers.h"

static int exit_status;
static unsigned long main_thread;

bool py_mpi_is_running(void)
{
    int has_started = 0, has_ended = 0;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    return has_started && !has_ended;
}

static void finish_mpi(void)
{
    if (py_mpi_is_running()) MPI_Finalize();
}

void py_mpi_start(void)
{
    int has_started = 0;
    MPI_Initialized(&has_started);
    if (has_started) return;
    py_leavers_init_mpi();
    Py_AtExit(finish_mpi);
}

bool py_is_main_thread(void)
{
    return PyThread_get_thread_ident() == main_thread;
}

int py_exit_status(void)
{
    return exit_status;
}

void py_job_abort(int status)
{
    static const char *const streams[] = {"stdout", "stderr"};
    for (size_t i = 0; Py_IsInitialized() && i < sizeof streams / sizeof *streams; i++) {
        PyObject *stream = PySys_GetObject(streams[i]);
        if (stream) Py_XDECREF(PyObject_CallMethod(stream, "flush", NULL));
        PyErr_Clear();
    }
    usleep(200000); /* MPICH's launcher drops the output that it has not yet passed on, and so the error's message. */
    /* Open MPI 4.1's mpirun may crash or hang if a rank aborts while others finalize, but ends the job if one exits. */
    (void)fflush(NULL);
    if (getenv("OMPI_COMM_WORLD_SIZE")) _exit(status);
    MPI_Abort(MPI_COMM_WORLD, status);
}

static PyObject *abort_job(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    int ranks = 1;
    if (py_mpi_is_running()) MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 1) py_job_abort(1);
    Py_RETURN_NONE;
}

/* Only the interpreter reads a SystemExit's code while no frame is running, and it does so in order to exit. */
static PyObject *get_exit_code(PyObject *error, void *unused)
{
    (void)unused;
    PyObject *code = ((PySystemExitObject *)error)->code;
    if (!code) Py_RETURN_NONE;
    if (code != Py_None && !PyEval_GetFrame())
        exit_status = PyLong_Check(code) ? (int)(PyLong_AsUnsignedLongMask(code) & 0xff) : 1;
    return Py_NewRef(code);
}

static int set_exit_code(PyObject *error, PyObject *code, void *unused)
{
    (void)unused;
    Py_XSETREF(((PySystemExitObject *)error)->code, Py_XNewRef(code));
    return 0;
}

/* Python tells no exit handler the status, so the attribute SystemExit.code is replaced by one that notes it. */
static bool note_exit_status(void)
{
    static PyGetSetDef definition = {"code", get_exit_code, set_exit_code, "exception code", NULL};
    PyTypeObject *type = (PyTypeObject *)PyExc_SystemExit;
#if PY_VERSION_HEX >= 0x030C0000
    PyObject *attributes = PyType_GetDict(type);
#else
    PyObject *attributes = Py_NewRef(type->tp_dict);
#endif
    PyObject *attribute = PyDescr_NewGetSet(type, &definition);
    const bool is_set = attribute && PyDict_SetItemString(attributes, "code", attribute) == 0;
    PyType_Modified(type);
    Py_XDECREF(attribute);
    Py_DECREF(attributes);
    return is_set;
}

static bool note_main_thread(void)
{
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *number = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (number) main_thread = PyLong_AsUnsignedLong(number);
    Py_XDECREF(threading);
    Py_XDECREF(thread);
    Py_XDECREF(number);
    return !PyErr_Occurred();
}

bool py_job_add_to(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"abort_job", abort_job, METH_NOARGS, "End all ranks, if MPI is running and there are others."}, {0}};
    Py_AtExit(py_leavers_announce_without_mpi);
    return PyModule_AddFunctions(module, functions) == 0 && note_exit_status() && note_main_thread();
}
