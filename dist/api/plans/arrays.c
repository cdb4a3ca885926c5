/* The calls of <tessera/array.h>. Each ends with an agreement, so all ranks learn of a failure in one call, and skip
 * the rest of the batch together. A context that trusts its ranks agrees only in the calls that need new memory, which
 * are the same on all ranks. */
#include <tessera/array.h>

#include "dist/api/plans/runner.h"
#include "dist/comm/agree.h"
#include "dist/runtime/runtime.h"
#include "src/array/handles.h"

/* Calls that add no node may still take room in the graph, so their number ends a piece of a batch too. */
enum { FLUSH_CALLS = 16 * TSR_FLUSH_NODES };

/* A call's arguments and results. */
typedef struct request {
    tsr_context *ctx;
    const char *call;
    tsr_object (*work)(struct request *job, tsr_tracer *tracer); /* It finds the operands on the tracer's stack. */
    int count;
    const tsr_array *operands;
    bool ends_batch;
    tsr_handle flags;   /* The result's handle gets these flags. */
    tsr_array replaced; /* The result replaces this array, which is then released. */
    const char *text;
    const tsr_tensor *tensor;
    tsr_number number;
    tsr_dtype dtype;
    const void *output; /* The call is refused if this, the caller's place for the result, is NULL. */

    tsr_front_end front_end;
    tsr_label work_name;
    tsr_call_site site;
    uint64_t result;
    tsr_element element;
    tsr_tensor *made;
} request;

static void require_pointer(tsr_tracer *tracer, const void *pointer, const char *name)
{
    if (!pointer) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "%s is NULL", name);
}

static tsr_status find_value(const tsr_context *ctx, tsr_array array, tsr_object *out)
{
    if (array.context && array.context != ctx) return tsr_fail(TSR_ERR_ARGUMENT, "an array belongs to another context");
    *out = tsr_handle_value(ctx->runtime->arrays, array.id);
    if (out->kind != TSR_OBJECT_UNSET) return TSR_OK;
    return tsr_fail(TSR_ERR_ARGUMENT, "an array has no value: it was never made, lost in a failed batch, or released; "
                                      "to use a result twice, hold it with tsr_array_keep()");
}

static tsr_object call_function(request *job, tsr_tracer *tracer)
{
    require_pointer(tracer, job->text, "the name");
    if (job->count < 0) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the count of arguments is %d", job->count);
    return tsr_function_call_named(tracer, job->text, &job->site, job->count, tracer->stack);
}

static void push_operands(request *job, tsr_tracer *tracer)
{
    if (job->count > 0) require_pointer(tracer, job->operands, "the list of arguments");
    tracer->stack = TSR_NEW(&tracer->scratch, tsr_object, tsr_max64(job->count, 0) + 2);
    for (int i = 0; i < job->count; i++) {
        tsr_object *value = &tracer->stack[tracer->height++];
        tsr_require(tracer, find_value(job->ctx, job->operands[i], value));
        const tsr_handle *handle = tsr_handle_find(job->ctx->runtime->arrays, job->operands[i].id);
        const bool is_keyword = handle && handle->is_keyword;
        if (is_keyword ? job->work != call_function : job->site.keywords.count > 0)
            tsr_refuse(tracer, TSR_ERR_ARGUMENT, "keywords can only be the last arguments of tsr_array_call()");
        if (!is_keyword) continue;
        (void)TSR_PUSH(&tracer->scratch, job->site.keywords, value->items[0].text);
        *value = value->items[1];
    }
}

static void release_operands(const request *job)
{
    tsr_handles *arrays = job->ctx->runtime->arrays;
    for (int i = 0; job->operands && i < job->count; i++) {
        const tsr_handle *handle = tsr_handle_find(arrays, job->operands[i].id);
        if (job->operands[i].context == job->ctx && handle && !handle->is_kept)
            tsr_handle_release(arrays, job->operands[i].id);
    }
    if (job->replaced.context == job->ctx) tsr_handle_release(arrays, job->replaced.id);
}

static void record(void *argument)
{
    request *job = argument;
    tsr_context *ctx = job->ctx;
    tsr_handles *arrays = ctx->runtime->arrays;
    tsr_tracer *tracer = &arrays->tracer;
    tracer->function_name = job->call;
    if (ctx->runtime->recording) tsr_require(tracer, tsr_check_not_recording(ctx, "work on arrays"));
    if (arrays->mismatches != ctx->mismatches)
        tsr_refuse(tracer, TSR_ERR_MISMATCH, "the batch is dropped, since ranks differed in a call during it");
    push_operands(job, tracer);
    release_operands(job);
    const tsr_object result = job->work(job, tracer);
    if (!job->ends_batch) job->result = tsr_handle_create(arrays, &result, job->flags);
    tracer->height = 0;

    const bool has_work = tsr_trace_has_work(tracer);
    ctx->runtime->batch_is_open |= has_work;
    /* The end of a halo exchange writes tensors and cannot be refused, so no work may be waiting by then. */
    const bool must_run = job->ends_batch || ctx->runtime->exchanges_under_way > 0;
    arrays->calls = has_work ? arrays->calls + 1 : 0;
    if (!has_work) {
        tsr_trace_discard(tracer);
    } else if (must_run || tracer->graph.nodes.count >= TSR_FLUSH_NODES || arrays->calls >= FLUSH_CALLS) {
        arrays->calls = 0;
        tsr_trace_flush(tracer);
    }
    if (tsr_trace_must_agree(tracer) || ctx->owes_agreement)
        tsr_require_runner(tracer, tracer->runner.agree(tracer->runner.self, TSR_OK));
}

static void recover(tsr_context *ctx)
{
    tsr_handles *arrays = ctx->runtime->arrays;
    tsr_tracer_recover(&arrays->tracer, TSR_KEEP_COMPUTED);
    arrays->mismatches = ctx->mismatches;
    arrays->calls = ctx->runtime->sure_spares = 0;
}

/* A failure is kept for the end of the batch. */
static void attempt(request *job)
{
    tsr_context *ctx = job->ctx;
    tsr_handles *arrays = ctx->runtime->arrays;
    tsr_tracer *tracer = &arrays->tracer;
    job->front_end = (tsr_front_end){ctx, job->call, .work = job->call, .may_differ = true};
    tracer->runner = tsr_runner_of(&job->front_end);
    if (arrays->mismatches != ctx->mismatches && !tsr_trace_has_work(tracer)) recover(ctx);
    tracer->outside_changes += !ctx->runtime->batch_is_open;
    ctx->owes_agreement = !ctx->trusts_ranks;
    tsr_tracing_begin(&job->front_end);
    const tsr_status status = tsr_tracer_try(tracer, NULL, record, job);
    tsr_tracing_end(&job->front_end);
    if (status != TSR_OK) {
        arrays->failure = tracer->runner_failed ? status : tracer->runner.agree(tracer->runner.self, status);
        snprintf(arrays->message, sizeof arrays->message, "%s", tsr_error_message());
        release_operands(job);
        tsr_handles_drop_batch(arrays); /* Ranks that were refused in different calls have made different ones. */
        job->result = 0;
        recover(ctx);
        ctx->runtime->batch_is_open = true;
    }
    ctx->owes_agreement = false;
}

static tsr_status perform(request *job)
{
    if (!job->ctx) return tsr_fail(TSR_ERR_ARGUMENT, "%s: there is no context, or the array was never made", job->call);
    tsr_runtime *runtime = job->ctx->runtime;
    tsr_handles *arrays = runtime->arrays;
    if (arrays->failure == TSR_OK) attempt(job);
    const tsr_status status = arrays->failure;
    if (status != TSR_OK) release_operands(job);
    if (job->ends_batch) {
        arrays->failure = TSR_OK;
        arrays->batch++;
        runtime->batch_is_open = false;
    }
    return status == TSR_OK ? TSR_OK : tsr_fail(status, "%s", arrays->message);
}

static tsr_array make(request *job)
{
    (void)perform(job);
    return (tsr_array){job->ctx, job->result};
}

static tsr_object take_tensor(request *job, tsr_tracer *tracer)
{
    const tsr_tensor *tensor = job->tensor;
    if (!tensor->store || tensor->store->temporary)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "a constant or a plan's temporary has no elements to share");
    const tsr_stored stored = tsr_tensor_stored(tensor);
    tsr_object array = tsr_trace_adopt(tracer, &stored);
    for (int i = 0; i < tracer->variables.count; i++) tsr_trace_share(&array, &tracer->variables.at[i].slot.object);
    return array;
}

tsr_array tsr_array_from_tensor(const tsr_tensor *tensor)
{
    return make(&(request){tsr_tensor_context(tensor), __func__, take_tensor, .tensor = tensor});
}

static tsr_object take_number(request *job, tsr_tracer *tracer)
{
    if (job->number.kind < TSR_NUMBER_BOOL || job->number.kind > TSR_NUMBER_COMPLEX)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the value is no number; make one with tsr_number_real()");
    return tsr_object_python(job->number);
}

tsr_array tsr_array_number(tsr_context *ctx, tsr_number value)
{
    return make(&(request){ctx, __func__, take_number, .number = value});
}

static tsr_object take_text(request *job, tsr_tracer *tracer)
{
    require_pointer(tracer, job->text, "the text");
    const size_t length = strlen(job->text);
    if (length >= TSR_MAX_ITEMS) tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the text has %zu bytes, too many", length);
    return (tsr_object){.kind = TSR_OBJECT_STRING, .count = (int)length + 1, .text = job->text};
}

tsr_array tsr_array_text(tsr_context *ctx, const char *text)
{
    return make(&(request){ctx, __func__, take_text, .text = text});
}

static tsr_object take_keyword(request *job, tsr_tracer *tracer)
{
    return tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, 2, (tsr_object[]){take_text(job, tracer), tracer->stack[0]});
}

tsr_array tsr_array_keyword(const char *name, tsr_array value)
{
    return make(&(request){value.context, __func__, take_keyword, 1, &value, .flags.is_keyword = true, .text = name});
}

tsr_array tsr_array_call(tsr_context *ctx, const char *name, int count, const tsr_array *arguments)
{
    return make(&(request){ctx, __func__, call_function, count, arguments, .text = name});
}

static tsr_object take_operand(request *job, tsr_tracer *tracer)
{
    require_pointer(tracer, job->output, "the variable");
    if (job->replaced.context && job->replaced.context != job->ctx)
        tsr_refuse(tracer, TSR_ERR_ARGUMENT, "the variable and the value belong to different contexts");
    return tracer->stack[0];
}

void tsr_array_keep(tsr_array *variable, tsr_array value)
{
    const tsr_array old = variable ? *variable : (tsr_array){0};
    const tsr_array kept = make(&(request){old.context ? old.context : value.context, __func__, take_operand, 1, &value,
                                           .flags.is_kept = true, .replaced = old, .output = variable});
    if (variable) *variable = kept;
}

void tsr_array_release(tsr_array array)
{
    if (!array.context) return;
    tsr_handles *arrays = array.context->runtime->arrays;
    tsr_handle_release(arrays, array.id);
    if (!tsr_trace_has_work(&arrays->tracer)) tsr_trace_discard(&arrays->tracer);
}

tsr_status tsr_array_inspect(tsr_array array, tsr_dtype *dtype, int *ndim, int64_t *shape)
{
    if (!array.context) return tsr_fail(TSR_ERR_ARGUMENT, "%s: the array was never made", __func__);
    const tsr_handles *arrays = array.context->runtime->arrays;
    if (arrays->failure != TSR_OK) return tsr_fail(arrays->failure, "%s", arrays->message);
    tsr_object value;
    TSR_TRY(tsr_error_name(find_value(array.context, array, &value), __func__));
    if (!tsr_is_numeric(&value))
        return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s has no shape", __func__, tsr_object_describe(&value).text);
    const tsr_shape *own = tsr_object_shape(&value);
    if (dtype) *dtype = value.dtype;
    if (ndim) *ndim = own->ndim;
    if (shape) memcpy(shape, own->extent, (size_t)own->ndim * sizeof *shape);
    return TSR_OK;
}

static tsr_object do_nothing(request *job, tsr_tracer *tracer)
{
    (void)job, (void)tracer;
    return (tsr_object){.kind = TSR_OBJECT_NONE};
}

tsr_status tsr_array_evaluate(tsr_context *ctx)
{
    return perform(&(request){ctx, __func__, do_nothing, .ends_batch = true});
}

/* What is read decides which messages follow, so the ranks compare it too. */
static void name_the_read(request *job, const tsr_object *array, tsr_dtype dtype)
{
    const tsr_label what =
        array->kind == TSR_OBJECT_NUMBER ? tsr_number_text(tsr_object_number(array)) : tsr_object_describe(array);
    snprintf(job->work_name.text, sizeof job->work_name.text, "%s of %.300s as %s", job->call, what.text,
             tsr_dtype_name(dtype));
    job->front_end.work = job->front_end.call = job->work_name.text;
}

static tsr_object read_item(request *job, tsr_tracer *tracer)
{
    const tsr_object *array = tracer->stack;
    require_pointer(tracer, job->output, "value");
    tsr_require(tracer, tsr_dtype_check(job->dtype));
    if (job->ctx->is_model) tsr_refuse(tracer, TSR_ERR_UNSUPPORTED, "a model's arrays hold no data");
    if (!tsr_is_numeric(array) || tsr_shape_count(tsr_object_shape(array)) != 1)
        tsr_refuse(tracer, TSR_ERR_SHAPE, "expected one element, not %s; use tsr_array_to_tensor()",
                   tsr_object_describe(array).text);
    name_the_read(job, array, job->dtype);
    const tsr_object number = tsr_to_single(tracer, array);
    job->element = tsr_number_cast(tsr_object_number(&number), job->dtype);
    return number;
}

tsr_status tsr_array_item(tsr_array array, tsr_dtype dtype, void *value)
{
    request job = {array.context, __func__, read_item, 1, &array, .ends_batch = true, .dtype = dtype, .output = value};
    TSR_TRY(perform(&job));
    memcpy(value, &job.element, tsr_dtype_size(dtype));
    return TSR_OK;
}

static tsr_object give_tensor(request *job, tsr_tracer *tracer)
{
    require_pointer(tracer, job->output, "out");
    tsr_object *array = tracer->stack;
    *array = tsr_to_tensor(tracer, array);
    const tsr_stored stored = tsr_trace_expose(tracer, array);
    tsr_require(tracer, tsr_tensor_of_stored(&stored, &job->made));
    /* This also tells if some rank had no memory for the handle. */
    tsr_claim claim = {job->call, tsr_tensor_key(job->made).low, tsr_describe_tensor, .subject = job->made};
    tsr_require_runner(tracer, tsr_agree(job->ctx, TSR_OK, &claim));
    return *array;
}

tsr_status tsr_array_to_tensor(tsr_array array, tsr_tensor **out)
{
    request job = {array.context, __func__, give_tensor, 1, &array, .ends_batch = true, .output = out};
    const tsr_status status = perform(&job);
    return tsr_tensor_hand_over(status, job.made, out);
}
