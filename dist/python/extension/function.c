#include "dist/python/extension/function.h"

#include <structmember.h>

#include "dist/python/extension/calls.h"
#include "dist/python/extension/vectors.h"

enum { MOST_KEYWORDS = TSR_MAX_PARAMETERS + 1 };

PyTypeObject *py_function_type;

typedef struct application {
    const py_function *function;
    tsr_call_site site;
} application;

static tsr_object apply(const py_call *call, const tsr_object *arguments)
{
    const application *job = call->subject;
    const tsr_object callee = {.kind = TSR_OBJECT_FUNCTION, .function = job->function->row};
    return tsr_function_call(&call->context->tracer, &callee, &job->site, (int)call->count, arguments);
}

static bool apply_at_once(const py_call *call, PyObject **result)
{
    const py_function *function = ((const application *)call->subject)->function;
    if (function->fills || function->collects) {
        py_context *context = py_context_current();
        if (!context) return true;
        return function->fills ? py_vectors_fill(context, call->arguments[0], function->row->variant, result)
                               : py_vectors_collect(context, call->arguments[0], result);
    }
    return py_vectors_apply(function->op, call->arguments[0], call->count == 2 ? call->arguments[1] : NULL, result);
}

static bool starts_with_text(PyObject *object)
{
    for (int depth = 0; depth < TSR_MAX_NDIM; depth++) {
        if (!(PyList_Check(object) || PyTuple_Check(object)) || PySequence_Fast_GET_SIZE(object) == 0) break;
        object = PySequence_Fast_GET_ITEM(object, 0);
    }
    return PyUnicode_Check(object);
}

/* The array layer never sees the Array API's `device`, which is a context, nor numbers that are written as text. */
static PyObject *call_in_python(PyObject *self, const char *method, PyObject *const *arguments, Py_ssize_t positional,
                                PyObject *keywords)
{
    PyObject *bound = PyObject_GetAttrString(self, method);
    PyObject *result = bound ? PyObject_Vectorcall(bound, arguments, (size_t)positional, keywords) : NULL;
    Py_XDECREF(bound);
    return result;
}

static PyObject *function_call(PyObject *self, PyObject *const *arguments, size_t flags, PyObject *keywords)
{
    const py_function *function = (py_function *)self;
    const Py_ssize_t positional = PyVectorcall_NARGS(flags), named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    const char *name = function->row->name, *words[MOST_KEYWORDS];
    if (named > MOST_KEYWORDS || positional > TSR_MAX_ITEMS || (function->is_member && positional == 0))
        return PyErr_Format(PyExc_TypeError, "%s: the number of arguments is wrong", name);
    for (Py_ssize_t i = 0; i < named; i++) {
        words[i] = PyUnicode_AsUTF8(PyTuple_GET_ITEM(keywords, i));
        if (!words[i]) return NULL;
        if (strcmp(words[i], "device") == 0) return call_in_python(self, "_on_device", arguments, positional, keywords);
    }
    if (function->collects && positional > 0 && starts_with_text(arguments[0]))
        return call_in_python(self, "_of_text", arguments, positional, keywords);
    const application job = {function, {{words, (int)named, MOST_KEYWORDS}, function->is_member}};
    const bool is_simple = (function->op >= 0 || function->fills || function->collects) && named == 0 &&
                           positional == function->row->required;
    return py_perform(&(py_call){name, apply, positional + named, arguments, .subject = &job,
                                 .at_once = is_simple ? apply_at_once : NULL});
}

static PyObject *function_bind(PyObject *self, PyObject *object, PyObject *type)
{
    (void)type;
    return object && ((py_function *)self)->is_member ? PyMethod_New(self, object) : Py_NewRef(self);
}

static int op_of(const tsr_function *row, bool is_member)
{
    if (strcmp(row->name, "dot") == 0 || strcmp(row->name, "matmul") == 0) return TSR_MATMUL;
    if (is_member || !(row->forms & TSR_FORM_UFUNC) || !tsr_function_is_in(tsr_elementwise_functions, row)) return -1;
    const tsr_op op = (tsr_op)row->variant;
    return op < TSR_OP_COUNT && strcmp(row->name, tsr_op_name(op)) == 0 && tsr_op_arity(op) == row->required ? (int)op
                                                                                                             : -1;
}

static PyObject *wrap_row(const tsr_function *row, bool is_member)
{
    py_function *function = (py_function *)PyType_GenericAlloc(py_function_type, 0);
    if (!function) return NULL;
    function->call = function_call;
    function->row = row;
    function->is_member = is_member;
    function->op = op_of(row, is_member);
    function->fills =
        strcmp(row->name, "zeros") == 0 || strcmp(row->name, "ones") == 0 || strcmp(row->name, "empty") == 0;
    function->collects = strcmp(row->name, "array") == 0 || strcmp(row->name, "asarray") == 0;
    return (PyObject *)function;
}

static PyObject *parameters_of(const tsr_function *row)
{
    int count = 0;
    while (row->parameters[count]) count++;
    PyObject *names = PyTuple_New(count);
    for (int i = 0; names && i < count; i++) {
        PyObject *name = PyUnicode_FromString(row->parameters[i]);
        PyTuple_SET_ITEM(names, i, name);
        if (!name) Py_CLEAR(names);
    }
    return names;
}

static bool list_row(PyObject *list, const tsr_function *row)
{
    static const struct {
        int form;
        const char *word;
    } uses[] = {{TSR_FORM_FUNCTION, "function"},
                {TSR_FORM_METHOD, "method"},
                {TSR_FORM_ATTRIBUTE, "attribute"},
                {TSR_FORM_SUBSCRIPT, "subscript"}};
    for (size_t i = 0; i < sizeof uses / sizeof *uses; i++) {
        if (!(row->forms & uses[i].form) || row->forms & TSR_FORM_PYTHON) continue;
        const bool is_member = uses[i].form & (TSR_FORM_METHOD | TSR_FORM_ATTRIBUTE);
        const char *word = !is_member && row->forms & TSR_FORM_UFUNC ? "ufunc" : uses[i].word;
        PyObject *entry = Py_BuildValue("ssNNis", row->name, word, wrap_row(row, is_member), parameters_of(row),
                                        row->required, row->communicates);
        const bool is_added = entry && PyList_Append(list, entry) == 0;
        Py_XDECREF(entry);
        if (!is_added) return false;
    }
    return true;
}

static PyObject *list_functions(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    PyObject *all = PyList_New(0);
    for (const tsr_function_list *list = tsr_function_lists(); list; list = list->next)
        for (const tsr_function *row = list->rows; all && row->name; row++)
            if (!list_row(all, row)) Py_CLEAR(all);
    return all;
}

bool py_functions_add_to(PyObject *module)
{
    static PyMemberDef members[] = {{"__dictoffset__", T_PYSSIZET, offsetof(py_function, dict), READONLY, NULL},
                                    {"__vectorcalloffset__", T_PYSSIZET, offsetof(py_function, call), READONLY, NULL},
                                    {0}};
    static PyType_Slot slots[] = {
        {Py_tp_call, PyVectorcall_Call}, {Py_tp_descr_get, function_bind}, {Py_tp_members, members}, {0}};
    static PyType_Spec spec = {"tessera.function", sizeof(py_function), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               slots};
    static PyMethodDef functions[] = {
        {"functions", list_functions, METH_NOARGS,
         "The table's rows, as (name, use, callable, parameters, how many are required, what it communicates)."},
        {0}};
    py_function_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return py_function_type && PyModule_AddType(module, py_function_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
