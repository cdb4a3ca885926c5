#include "dist/python/extension/calls.h"

#include "dist/python/extension/array.h"
#include "dist/python/extension/loans.h"
#include "dist/python/extension/objects.h"
#include "dist/python/extension/package.h"

typedef struct attempt {
    const py_call *call;
    bool flushes_first;
    PyObject *result;
    int fields;
} attempt;

/* NumPy returns the very argument from `a += b`, `out=` and asarray(). */
static PyObject *wrap_result(const py_call *call, const tsr_object *result)
{
    for (Py_ssize_t i = 0; result->kind == TSR_OBJECT_TENSOR && !result->scalar && i < call->count; i++) {
        const py_array *array = (py_array *)call->arguments[i];
        if (!py_is_array(call->arguments[i]) || array->value.kind != TSR_OBJECT_TENSOR) continue;
        const tsr_object *own = &array->value;
        if (own->view == result->view && own->buffer == result->buffer && !own->scalar &&
            own->read_only == result->read_only)
            return Py_NewRef(call->arguments[i]);
    }
    return py_from_object(call->context, result);
}

static bool reads_shared_memory(const tsr_graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++) {
        const tsr_store *store = graph->values.at[graph->inputs.at[i]].store;
        if (store->exposed || store->backing) return true;
    }
    return false;
}

/* Work that its data can make fail runs at once and alone, so that its error is raised by its own call and costs no
 * other array its values. Work on memory that Python can reach runs at once too, before Python touches that again. */
static void record(void *argument)
{
    attempt *job = argument;
    const py_call *call = job->call;
    py_context *context = call->context;
    tsr_tracer *tracer = &context->tracer;
    tsr_graph *graph = &tracer->graph;
    if (job->flushes_first || context->batch.is_full) tsr_trace_flush(tracer);
    if (graph->nodes.count == 0) context->batch = (py_batch){0};
    tracer->position = context->batch.calls;
    tracer->stack = TSR_NEW(&tracer->scratch, tsr_object, call->count + 2);
    for (; tracer->height < call->count; tracer->height++)
        if (!py_to_object(context, call->arguments[tracer->height], &tracer->stack[tracer->height])) return;
    const bool is_prompt = context->shares_memory && context->deferrals == 0;
    graph->is_guarded = tsr_trace_has_work(tracer);
    graph->loop.changes_extents = true; /* Small products are then recorded as folds, which need no plan. */
    tracer->outside_changes += is_prompt;
    const tsr_object result = call->work(call, tracer->stack);
    job->fields = result.kind == TSR_OBJECT_TUPLE ? result.fields : 0;
    job->result = wrap_result(call, &result);
    if (graph->may_fail || (is_prompt && reads_shared_memory(graph)))
        tsr_trace_flush(tracer);
    else if (graph->nodes.count > context->batch.nodes)
        py_batch_extend(&context->batch, &context->ctx->machine, graph);
}

static tsr_status try_recording(attempt *job)
{
    const py_call *call = job->call;
    tsr_tracer *tracer = &call->context->tracer;
    tsr_graph *graph = &tracer->graph;
    const tsr_status status = tsr_tracer_attempt(tracer, NULL, record, job);
    job->flushes_first = graph->may_fail && graph->is_guarded;
    const bool has_only_failed_work = graph->may_fail && !graph->is_guarded;
    graph->may_fail = false;
    /* Scalars that a call left behind go now, and not when an array next dies, which differs from rank to rank. */
    if (has_only_failed_work || !tsr_trace_has_work(tracer)) tsr_trace_discard(tracer);
    if (status == TSR_OK) return status;
    Py_CLEAR(job->result);
    tsr_mutable *generator = call->count > 0 ? py_generator_of(call->arguments[0]) : NULL;
    if (generator) tsr_generator_recover(tracer, &generator->generator);
    return status;
}

static PyObject *name_fields(PyObject *items, int fields)
{
    PyObject *names = PyTuple_New(PyTuple_GET_SIZE(items));
    for (int i = 0; names && i < PyTuple_GET_SIZE(items); i++) {
        PyObject *name = PyUnicode_FromString(tsr_field_name((tsr_fields)fields, i));
        PyTuple_SET_ITEM(names, i, name);
        if (!name) Py_CLEAR(names);
    }
    return PyObject_CallFunction(py_package.make_named, "NN", names, items);
}

/* If an argument is not plain, it gives NULL with no exception. */
static PyObject *perform_plain(const py_call *call)
{
    py_context *context = call->context;
    if (!py_context_await_device(context) || !py_context_enter(context)) return NULL;
    attempt job = {.call = call};
    tsr_tracing_begin(&context->front_end);
    tsr_status status = try_recording(&job);
    if (job.flushes_first) status = try_recording(&job);
    tsr_tracing_end(&context->front_end);
    py_context_leave(context);
    if (status != TSR_OK) return py_raise(status, call->name);
    if (!call->keeps_loans && !LIST_EMPTY(&context->loans)) py_loans_review(context);
    return job.result && job.fields ? name_fields(job.result, job.fields) : job.result;
}

static tsr_object do_nothing(const py_call *call, const tsr_object *arguments)
{
    (void)call, (void)arguments;
    return TSR_NONE;
}

/* If the call wrote to its copy of a NumPy array, as `out=` does, that array gets the elements. It is false, with an
 * exception, if that fails. */
static bool write_back(PyObject *given, PyObject *plain, PyObject **result)
{
    const bool are_tuples = PyTuple_Check(given) && PyTuple_Check(plain);
    for (Py_ssize_t i = 0; are_tuples && i < PyTuple_GET_SIZE(given); i++)
        if (!write_back(PyTuple_GET_ITEM(given, i), PyTuple_GET_ITEM(plain, i), result)) return false;
    const tsr_object *copy = given != plain && py_is_array(plain) ? &((py_array *)plain)->value : NULL;
    if (!copy || copy->kind != TSR_OBJECT_TENSOR || !copy->buffer || !copy->buffer->was_written) return true;
    if (*result == plain) Py_SETREF(*result, Py_NewRef(given));
    return PyObject_SetItem(given, Py_Ellipsis, plain) == 0;
}

PyObject *py_perform(py_call *call)
{
    PyObject *result = NULL;
    if (call->at_once && call->at_once(call, &result)) return result;
    if (!call->context) call->context = py_find_context(call->count, call->arguments);
    if (!call->context) call->context = py_context_current();
    if (!call->context) return NULL;
    if (call->at_once && call->context->batch.is_full) {
        result = perform_plain(&(py_call){call->name, do_nothing, .context = call->context});
        if (!result) return NULL;
        Py_DECREF(result);
        if (call->at_once(call, &result)) return result;
    }
    result = perform_plain(call);
    if (result || PyErr_Occurred()) return result;

    PyObject *plain = PyTuple_New(call->count);
    for (Py_ssize_t i = 0; plain && i < call->count; i++) {
        PyObject *given = call->arguments[i];
        PyObject *made = py_generator_of(given)
                             ? Py_NewRef(given)
                             : PyObject_CallFunctionObjArgs(py_package.make_plain, given, call->context, NULL);
        PyTuple_SET_ITEM(plain, i, made);
        if (!made) Py_CLEAR(plain);
    }
    if (!plain) return NULL;
    py_call again = *call;
    again.arguments = PySequence_Fast_ITEMS(plain);
    result = perform_plain(&again);
    for (Py_ssize_t i = 0; result && i < call->count; i++)
        if (!write_back(call->arguments[i], again.arguments[i], &result)) Py_CLEAR(result);
    Py_DECREF(plain);
    if (result || PyErr_Occurred()) return result;
    return PyErr_Format(PyExc_TypeError, "%s: an argument is of a type or size that Tessera does not take", call->name);
}

static PyObject *call_entry(PyObject *capsule, PyObject *const *arguments, Py_ssize_t count)
{
    const py_entry *entry = PyCapsule_GetPointer(capsule, NULL);
    bool fits = count == (Py_ssize_t)strlen(entry->kinds);
    for (Py_ssize_t i = 0; fits && i < count; i++)
        fits =
            entry->kinds[i] == 'a' ? py_is_array(arguments[i]) : entry->kinds[i] != 't' || PyTuple_Check(arguments[i]);
    if (!fits) return PyErr_Format(PyExc_TypeError, "%s: an argument is missing or of the wrong type", entry->name);
    return py_perform(&(py_call){entry->name, entry->work, count, .arguments = arguments});
}

bool py_entries_add_to(PyObject *module, const py_entry *entries)
{
    static PyMethodDef definition = {"entry", (PyCFunction)(void (*)(void))call_entry, METH_FASTCALL, NULL};
    for (const py_entry *entry = entries; entry->name; entry++) {
        PyObject *capsule = PyCapsule_New((void *)entry, NULL, NULL);
        PyObject *function = capsule ? PyCFunction_New(&definition, capsule) : NULL;
        const bool is_added = PyModule_AddObjectRef(module, entry->name, function) == 0;
        Py_XDECREF(capsule);
        Py_XDECREF(function);
        if (!is_added) return false;
    }
    return true;
}
