#include "dist/python/extension/context.h"

#include <structmember.h>
#include <tessera/communicator.h>
#include <unistd.h>

#include "dist/python/extension/array.h"
#include "dist/python/extension/calls.h"
#include "dist/python/extension/loans.h"
#include "dist/python/extension/package.h"
#include "dist/python/extension/runner.h"
#include "dist/python/extension/tensors.h"
#include "dist/python/extension/watch.h"
#include "dist/runtime/log/log.h"

enum { WAIT_MICROSECONDS = 100 };

PyTypeObject *py_context_type;

/* Closing is collective, so the collector must not do it: this list holds a reference to each open context. */
static TAILQ_HEAD(context_list, py_context) open_contexts = TAILQ_HEAD_INITIALIZER(open_contexts);
static py_context *current;

py_context *py_context_current(void)
{
    if (current) return current;
    PyObject *made = PyObject_CallNoArgs(py_package.default_context);
    Py_XDECREF(made);
    return made ? current : NULL;
}

bool py_context_enter(py_context *context)
{
    const unsigned long thread = PyThread_get_thread_ident();
    const bool is_nested = context->user == thread;
    const unsigned turn = is_nested ? context->turns_ended : context->turns_given++;
    while (context->ctx && context->turns_ended != turn) {
        PyThreadState *state = PyEval_SaveThread();
        usleep(WAIT_MICROSECONDS);
        PyEval_RestoreThread(state);
    }
    if (is_nested || !context->ctx) {
        PyErr_SetString(PyExc_RuntimeError,
                        context->ctx ? "Tessera was called from within one of its own calls" : "the context is closed");
        return false;
    }
    context->user = thread;
    return true;
}

void py_context_leave(py_context *context)
{
    context->user = 0;
    context->turns_ended++;
    if (!LIST_EMPTY(&context->dying)) py_arrays_bury(context);
}

bool py_context_await_device(const py_context *context)
{
    if (!context->await_device || context->deferrals > 0) return true;
    PyObject *none = PyObject_CallNoArgs(context->await_device);
    Py_XDECREF(none);
    return none != NULL;
}

/* It calls nothing of Python's, since MPI_Finalize() may come here without the interpreter's lock. */
static void shut(py_context *context)
{
    if (!context->ctx) return;
    py_arrays_abandon(context);
    py_runner_release(context);
    tsr_tracer_free(&context->tracer);
    py_loans_end(context);
    tsr_watch *watch = context->ctx->watch;
    py_watch_note_closing(watch);
    tsr_context_release(context->ctx);
    py_watch_release(watch);
    context->ctx = NULL;
}

/* The newest context that is open, or NULL. */
static py_context *newest(void)
{
    py_context *context = TAILQ_LAST(&open_contexts, context_list);
    while (context && !context->ctx) context = TAILQ_PREV(context, context_list, open);
    return context;
}

static int shut_all(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    py_watch_note_end();
    while (newest()) shut(newest());
    py_watch_finish();
    return MPI_SUCCESS;
}

/* Whoever ends MPI closes the contexts first, since MPI_Finalize() begins by deleting MPI_COMM_SELF's attributes. */
static void hook_finalize(void)
{
    static bool is_hooked;
    if (is_hooked || !py_mpi_is_running()) return;
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, shut_all, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    is_hooked = true;
}

static PyObject *notice_mpi(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    hook_finalize();
    Py_RETURN_NONE;
}

/* It gives the first rank's seed. */
static PyObject *context_open(py_context *self, PyObject *arguments)
{
    PyObject *handle = NULL;
    tsr_context_options options = {.size = sizeof options};
    unsigned long long memory_limit = 0, seed = 0;
    if (!PyArg_ParseTuple(arguments, "OziKppK", &handle, &options.device, &options.threads, &memory_limit,
                          &options.reproducible, &options.allow_tf32, &seed))
        return NULL;
    if (self->library.self) return PyErr_Format(PyExc_RuntimeError, "a context can be opened only once");
    options.memory_limit = memory_limit;
    const long fortran_handle = handle == Py_None ? 0 : PyLong_AsLong(handle);
    if (PyErr_Occurred()) return NULL;
    py_mpi_start(); /* The interpreter's lock keeps two threads from both doing it. */
    hook_finalize();
    MPI_Comm comm = handle == Py_None || !py_mpi_is_running() ? MPI_COMM_WORLD : MPI_Comm_f2c((MPI_Fint)fortran_handle);
    tsr_watch *watch = NULL;
    tsr_status status = py_watch_create(comm, seed, &watch);
    PyThreadState *state = PyEval_SaveThread();
    if (status == TSR_OK) status = tsr_context_create(comm, &options, &self->ctx);
    if (status == TSR_OK) status = tsr_comm_broadcast(self->ctx, &seed, sizeof seed, 0);
    PyEval_RestoreThread(state);
    if (status != TSR_OK) {
        py_watch_release(watch);
        return py_raise(status, "Context");
    }
    self->ctx->watch = watch;
    py_runner_install(self);
    self->tracer.generator.now.seed = seed;
    Py_INCREF(self);
    TAILQ_INSERT_TAIL(&open_contexts, self, open);
    return PyLong_FromUnsignedLongLong(seed);
}

static PyObject *context_close(py_context *self, PyObject *unused)
{
    (void)unused;
    if (!self->ctx) Py_RETURN_NONE;
    if (!py_context_enter(self)) return NULL;
    shut(self);
    py_context_leave(self);
    py_loans_review(self);
    TAILQ_REMOVE(&open_contexts, self, open);
    Py_DECREF(self);
    Py_RETURN_NONE;
}

/* The variant says whether to wait for the device too. */
static tsr_object finish_work(const py_call *call, const tsr_object *unused)
{
    (void)unused;
    py_context *context = call->context;
    tsr_trace_flush(&context->tracer);
    if (call->variant) PY_COLLECTIVE(context, tsr_sync(context->ctx));
    return TSR_NONE;
}

static PyObject *context_sync(py_context *self, PyObject *unused)
{
    (void)unused;
    return py_perform(&(py_call){"sync", finish_work, .context = self, .variant = true});
}

static PyObject *context_flush(py_context *self, PyObject *unused)
{
    (void)unused;
    return py_perform(&(py_call){"sync", finish_work, .context = self});
}

/* It starts a profile and says so, unless one is being taken, or ends one. */
static tsr_object switch_profile(const py_call *call, const tsr_object *starts)
{
    py_context *context = call->context;
    tsr_context *ctx = context->ctx;
    const bool is_start = tsr_to_truth(&context->tracer, starts), is_observed = ctx->device->observer != NULL;
    tsr_trace_flush(&context->tracer);
    PY_COLLECTIVE(context, tsr_sync(ctx));
    tsr_tracing_end(&context->front_end);
    if (is_start && !is_observed) PY_COLLECTIVE(context, tsr_log_start_profile(ctx));
    if (!is_start) tsr_log_finish(ctx);
    return tsr_object_bool(!is_observed);
}

static PyObject *context_profile(py_context *self, PyObject *starts)
{
    return py_perform(&(py_call){"profile", switch_profile, 1, &starts, .context = self});
}

static tsr_object share_failure(const py_call *call, const tsr_object *text)
{
    const tsr_status status = text->kind == TSR_OBJECT_STRING ? tsr_fail(TSR_ERR_STATE, "%s", text->text) : TSR_OK;
    PY_COLLECTIVE(call->context, tsr_agree_in(call->context->ctx, status, "work that each rank does in Python"));
    return TSR_NONE;
}

static PyObject *context_agree(py_context *self, PyObject *text)
{
    return py_perform(&(py_call){"agree", share_failure, 1, &text, .context = self});
}

static PyObject *context_counters(py_context *self, PyObject *unused)
{
    (void)unused;
    static const char *const names[] = {
        [TSR_COUNTER_BYTES_TO_DEVICE] = "bytes_to_device", [TSR_COUNTER_BYTES_TO_HOST] = "bytes_to_host",
        [TSR_COUNTER_ALLOCATIONS] = "allocations",         [TSR_COUNTER_BYTES_IN_USE] = "bytes_in_use",
        [TSR_COUNTER_PEAK_BYTES] = "peak_bytes",           [TSR_COUNTER_KERNELS] = "kernels",
        [TSR_COUNTER_COMPILATIONS] = "compilations",       [TSR_COUNTER_BYTES_RECEIVED] = "bytes_received",
        [TSR_COUNTER_COLLECTIVES] = "collectives",         [TSR_COUNTER_PLANS] = "plans",
        [TSR_COUNTER_BYTES_SENT] = "bytes_sent",           [TSR_COUNTER_BYTES_BETWEEN_NODES] = "bytes_between_nodes"};
    if (!py_context_enter(self)) return NULL;
    PyObject *counters = Py_BuildValue("{sK}", "bytes_gathered", (unsigned long long)self->bytes_gathered);
    for (size_t i = 0; counters && i < sizeof names / sizeof *names; i++) {
        PyObject *count = PyLong_FromUnsignedLongLong(tsr_device_counter(self->ctx->device, (tsr_counter)i));
        if (!count || PyDict_SetItemString(counters, names[i], count) < 0) Py_CLEAR(counters);
        Py_XDECREF(count);
    }
    py_context_leave(self);
    return counters;
}

static PyObject *context_explain(py_context *self, PyObject *unused)
{
    (void)unused;
    TSR_FREED char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream) return PyErr_NoMemory();
    const bool is_open = py_context_enter(self);
    const tsr_status status = is_open ? tsr_context_explain(self->ctx, stream) : TSR_OK;
    fclose(stream);
    if (!is_open) return NULL;
    py_context_leave(self);
    return status == TSR_OK ? PyUnicode_FromString(text) : py_raise(status, "explain");
}

static PyObject *context_describe(py_context *self, PyObject *unused)
{
    (void)unused;
    if (!self->ctx) return PyErr_Format(PyExc_RuntimeError, "the context is closed");
    const tsr_context *ctx = self->ctx;
    return Py_BuildValue("iiis", ctx->rank, ctx->machine.ranks, ctx->threads, ctx->device->backend->kind);
}

static PyObject *make_current(PyObject *module, PyObject *context)
{
    (void)module;
    if (context != Py_None && !PyObject_TypeCheck(context, py_context_type))
        return PyErr_Format(PyExc_TypeError, "expected a context or None");
    PyObject *before = current ? (PyObject *)current : Py_NewRef(Py_None);
    current = context == Py_None ? NULL : (py_context *)Py_NewRef(context);
    return before;
}

static PyObject *get_current(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return Py_XNewRef((PyObject *)py_context_current());
}

/* A daemon thread may be in a call, which must end first. */
static PyObject *close_all(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    hook_finalize();
    py_watch_note_end();
    while (newest()) {
        PyObject *none = context_close(newest(), NULL);
        if (!none) return NULL;
        Py_DECREF(none);
    }
    Py_RETURN_NONE;
}

bool py_contexts_add_to(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"_open", (PyCFunction)context_open, METH_VARARGS, NULL},
        {"_describe", (PyCFunction)context_describe, METH_NOARGS, NULL},
        {"_flush", (PyCFunction)context_flush, METH_NOARGS, NULL},
        {"_profile", (PyCFunction)context_profile, METH_O, NULL},
        {"_agree", (PyCFunction)context_agree, METH_O, "Raise the first rank's text that is not None. Collective."},
        {"_explain", (PyCFunction)context_explain, METH_NOARGS, NULL},
        {"close", (PyCFunction)context_close, METH_NOARGS,
         "Release the context and the memory of its arrays, whose unfinished work is dropped. Collective."},
        {"sync", (PyCFunction)context_sync, METH_NOARGS, "Finish the work on all live arrays. Collective."},
        {"counters", (PyCFunction)context_counters, METH_NOARGS, "This rank's counters, as a dict. Local."},
        {0}};
    static PyMethodDef functions[] = {
        {"make_current", make_current, METH_O, "Set the context of calls that take no array, and give the last."},
        {"current", get_current, METH_NOARGS, "The context of calls that take no array."},
        {"close_all", close_all, METH_NOARGS, "Close all contexts, the newest first."},
        {"notice_mpi", notice_mpi, METH_NOARGS, "If MPI is running, have its end tell the other ranks."},
        {0}};
    static PyMemberDef members[] = {{"_deferrals", T_INT, offsetof(py_context, deferrals), 0, NULL},
                                    {"_await_device", T_OBJECT, offsetof(py_context, await_device), 0, NULL},
                                    {0}};
    static PyType_Slot slots[] = {
        {Py_tp_new, PyType_GenericNew}, {Py_tp_methods, methods}, {Py_tp_members, members}, {0}};
    static PyType_Spec spec = {"tessera._core.Context", sizeof(py_context), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                               slots};
    py_context_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return py_context_type && PyModule_AddType(module, py_context_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
