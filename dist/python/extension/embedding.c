#include "dist/python/extension/embedding.h"

#include <tessera/block.h>

#include "dist/python/extension/calls.h"
#include "dist/python/extension/loans.h"
#include "dist/python/extension/tensors.h"
#include "dist/runtime/backing.h"

/* What a call is given, or gives, besides the array layer's objects. */
typedef struct dealing {
    PyObject *memory;
    py_loan *loan;
} dealing;

static dealing *dealing_of(const py_call *call)
{
    return (dealing *)call->subject;
}

/* Copy a tuple with one integer for each axis, or give NULL for None. */
static const int64_t *read_axes(tsr_tracer *tracer, const tsr_object *tuple, int ndim, int64_t *out)
{
    if (!tsr_is_given(tuple)) return NULL;
    const tsr_shape numbers = tsr_to_integers(tracer, tuple, "an entry for an axis");
    if (numbers.ndim != ndim) tsr_refuse(tracer, TSR_ERR_SHAPE, "%d entries are given for %d axes", numbers.ndim, ndim);
    return memcpy(out, numbers.extent, (size_t)ndim * sizeof *out);
}

enum { ADDRESS, IS_ON_DEVICE, DTYPE, IS_COLUMN_MAJOR, EXTENT, STRIDES, BEFORE, AFTER, SHAPE, OFFSET, ADOPT_ARGUMENTS };

static tsr_object adopt_memory(const py_call *call, const tsr_object *arguments)
{
    py_context *context = call->context;
    tsr_tracer *tracer = &context->tracer;
    const tsr_shape extent = tsr_to_shape(tracer, &arguments[EXTENT]);
    const int ndim = extent.ndim;
    tsr_adopt_options options = {sizeof options, (tsr_order)tsr_to_truth(tracer, &arguments[IS_COLUMN_MAJOR]),
                                 .location = (tsr_location)tsr_to_truth(tracer, &arguments[IS_ON_DEVICE])};
    read_axes(tracer, &arguments[STRIDES], ndim, options.strides);
    read_axes(tracer, &arguments[BEFORE], ndim, options.ghosts_before);
    read_axes(tracer, &arguments[AFTER], ndim, options.ghosts_after);
    const int64_t *shape = read_axes(tracer, &arguments[SHAPE], ndim, (int64_t[TSR_MAX_NDIM]){0});
    const int64_t *offset = read_axes(tracer, &arguments[OFFSET], ndim, (int64_t[TSR_MAX_NDIM]){0});
    const tsr_dtype dtype = tsr_to_dtype(tracer, &arguments[DTYPE], TSR_FLOAT64);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the array interfaces give addresses as integers */
    void *data = (void *)(uintptr_t)tsr_to_integer(tracer, &arguments[ADDRESS], "the address");
    py_loan *loan = py_loan_create(context);
    loan->memory = Py_NewRef(dealing_of(call)->memory);
    PY_COLLECTIVE(context, tsr_tensor_adopt(context->ctx, dtype, ndim, shape, offset, extent.extent, data, &options,
                                            &loan->tensor));
    context->shares_memory = true;
    return py_tensor_share(context, loan->tensor);
}

static PyObject *adopt(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (count != 1 + ADOPT_ARGUMENTS) return PyErr_Format(PyExc_TypeError, "adopt: the number of arguments is wrong");
    return py_perform(&(py_call){"adopt", adopt_memory, ADOPT_ARGUMENTS, arguments + 1,
                                 .subject = &(dealing){.memory = arguments[0]}});
}

static tsr_object with_ghosts(const py_call *call, const tsr_object *array)
{
    py_context *context = call->context;
    tsr_tensor *padded = NULL;
    tsr_require(&context->tracer, tsr_tensor_with_ghosts(*py_tensors_of(context, 1, array), &padded));
    const tsr_view view = padded->view;
    tsr_tensor_release(padded);
    return tsr_trace_view(&context->tracer, array, &view);
}

static tsr_object with_writable_ghosts(const py_call *call, const tsr_object *array)
{
    py_context *context = call->context;
    tsr_require(&context->tracer, tsr_tensor_allow_ghost_writes(*py_tensors_of(context, 1, array)));
    return with_ghosts(call, array);
}

/* A write through the block of a reshape would not reach the array that it was made from, so that is read-only. */
static tsr_object lend_block(const py_call *call, const tsr_object *array)
{
    py_context *context = call->context;
    tsr_tracer *tracer = &context->tracer;
    const tsr_tensor *tensor = *py_tensors_of(context, 1, array);
    const bool is_own = array->kind == TSR_OBJECT_TENSOR && !array->scalar && !array->buffer->sharing.alias;
    const bool is_writable = is_own && !array->read_only;
    const tsr_backing *backing = tensor->store->backing;
    const bool is_on_device =
        context->ctx->device->backend->has_cuda_addresses && !(backing && backing->kind == TSR_BACKING_MIRRORED);
    py_loan *loan = dealing_of(call)->loan = py_loan_create(context);
    tsr_status status = tsr_store_expose(tensor->store);
    if (status == TSR_OK) status = tsr_tensor_of_store(tensor->store, &tensor->view, &loan->tensor);
    tsr_block_info block = {.size = sizeof block};
    if (status == TSR_OK)
        status = tsr_tensor_borrow(tensor, (tsr_location)is_on_device, is_writable ? TSR_READ_WRITE : TSR_READ, &block);
    PY_COLLECTIVE(context, tsr_agree_in(context->ctx, status, "a loan of a block"));
    if (is_own) tsr_sharing_expose(array->buffer);
    context->shares_memory = true;
    const int ndim = block.ndim;
    return TSR_TUPLE(tracer, tsr_object_int((uintptr_t)block.data), tsr_object_bool(is_on_device),
                     tsr_object_bool(is_writable), tsr_sequence_of_integers(tracer, ndim, block.offset),
                     tsr_sequence_of_integers(tracer, ndim, block.extent),
                     tsr_sequence_of_integers(tracer, ndim, block.strides),
                     tsr_sequence_of_integers(tracer, ndim, block.ghosts_before),
                     tsr_sequence_of_integers(tracer, ndim, block.ghosts_after));
}

/* The work's result, and the token of the loan that it made. The loan is wanted meanwhile. */
static PyObject *with_token(py_call *call)
{
    dealing deal = {0};
    call->subject = &deal;
    call->keeps_loans = true;
    PyObject *result = py_perform(call);
    if (!result) return NULL;
    PyObject *token = py_loan_token(deal.loan);
    if (token) py_loans_review(call->context);
    return Py_BuildValue("NN", result, token);
}

static PyObject *borrow(PyObject *module, PyObject *array)
{
    (void)module;
    return with_token(&(py_call){"block", lend_block, 1, .arguments = &array});
}

/* The arguments are a tuple of arrays, the periodic axes, and whether corners are exchanged. */
static tsr_object plan_halo(const py_call *call, const tsr_object *arguments)
{
    py_context *context = call->context;
    tsr_tracer *tracer = &context->tracer;
    tsr_halo_options options = {sizeof options, .corners = tsr_to_truth(tracer, &arguments[2])};
    const tsr_shape periodic = tsr_to_integers(tracer, &arguments[1], "periodic");
    for (int axis = 0; axis < periodic.ndim; axis++) options.periodic[axis] = periodic.extent[axis] != 0;
    const tsr_object arrays = tsr_sequence_of(tracer, &arguments[0]);
    tsr_tensor **tensors = py_tensors_of(context, arrays.count, arrays.items);
    py_loan *loan = dealing_of(call)->loan = py_loan_create(context);
    PY_COLLECTIVE(context, tsr_halo_create(arrays.count, tensors, &options, &loan->halo));
    return TSR_NONE;
}

static PyObject *create_halo(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (count != 3) return PyErr_Format(PyExc_TypeError, "create_halo: the number of arguments is wrong");
    return with_token(&(py_call){"Halo", plan_halo, count, .arguments = arguments});
}

/* The variant is the mode, or -1 to end the exchange. */
static tsr_object step_halo(const py_call *call, const tsr_object *unused)
{
    (void)unused;
    py_context *context = call->context;
    tsr_halo *halo = dealing_of(call)->loan->halo;
    tsr_trace_flush(&context->tracer);
    PY_COLLECTIVE(context, call->variant < 0 ? tsr_halo_end(halo) : tsr_halo_begin(halo, (tsr_halo_mode)call->variant));
    context->tracer.outside_changes++;
    return TSR_NONE;
}

static PyObject *exchange(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *context = NULL, *token = NULL;
    int mode = 0;
    if (!PyArg_ParseTuple(arguments, "O!Oi", py_context_type, &context, &token, &mode)) return NULL;
    dealing deal = {.loan = py_loan_of(token)};
    return deal.loan ? py_perform(&(py_call){"Halo", step_halo, .context = (py_context *)context, &deal, mode}) : NULL;
}

/* Each rank's offsets and extents, in turn. The array is anchored, so that no later plan moves it and makes them
 * untrue. */
static tsr_object list_blocks(const py_call *call, const tsr_object *array)
{
    py_context *context = call->context;
    tsr_tracer *tracer = &context->tracer;
    const tsr_tensor *tensor = *py_tensors_of(context, 1, array);
    tensor->store->is_anchored = true;
    const int ranks = context->ctx->machine.ranks, ndim = tensor->view.shape.ndim;
    tsr_object *blocks = TSR_NEW(&tracer->scratch, tsr_object, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        tsr_box box;
        if (!tsr_layout_box_through(tensor->store->layout, &tensor->view, rank, &box)) box = (tsr_box){0};
        blocks[rank] = TSR_TUPLE(tracer, tsr_sequence_of_integers(tracer, ndim, box.lo),
                                 tsr_sequence_of_integers(tracer, ndim, box.hi));
    }
    return tsr_sequence_make(tracer, TSR_OBJECT_LIST, ranks, blocks);
}

bool py_embedding_add_to(PyObject *module)
{
    static const py_entry entries[] = {{"with_ghosts", with_ghosts, "a"},
                                       {"with_writable_ghosts", with_writable_ghosts, "a"},
                                       {"blocks", list_blocks, "a"},
                                       {0}};
    static PyMethodDef functions[] = {{"adopt", (PyCFunction)(void (*)(void))adopt, METH_FASTCALL, NULL},
                                      {"borrow", borrow, METH_O, NULL},
                                      {"create_halo", (PyCFunction)(void (*)(void))create_halo, METH_FASTCALL, NULL},
                                      {"exchange", exchange, METH_VARARGS, NULL},
                                      {0}};
    return py_entries_add_to(module, entries) && PyModule_AddFunctions(module, functions) == 0;
}
