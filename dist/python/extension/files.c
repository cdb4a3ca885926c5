#include "dist/python/extension/files.h"

#include <tessera/checkpoint.h>
#include <tessera/file.h>

#include "dist/ops/redistribute.h"
#include "dist/python/extension/calls.h"
#include "dist/python/extension/tensors.h"

static const char *text_of(tsr_tracer *tracer, const tsr_object *object)
{
    if (object->kind != TSR_OBJECT_STRING)
        tsr_refuse(tracer, TSR_ERR_DTYPE, "expected a path or a name, not %s", tsr_object_describe(object).text);
    return object->text;
}

static const char **texts_of(tsr_tracer *tracer, const tsr_object *sequence)
{
    const char **texts = TSR_NEW(&tracer->scratch, const char *, sequence->count);
    for (int i = 0; i < sequence->count; i++) texts[i] = text_of(tracer, &sequence->items[i]);
    return texts;
}

/* The arguments are a path, and None or each axis's number of parts. */
static tsr_object load(const py_call *call, const tsr_object *arguments)
{
    py_context *context = call->context;
    const char *path = text_of(&context->tracer, &arguments[0]);
    tsr_tensor *tensor = NULL;
    if (tsr_is_given(&arguments[1])) {
        int parts[TSR_MAX_NDIM];
        const int ndim = tsr_to_parts(&context->tracer, &arguments[1], parts);
        PY_COLLECTIVE(context, tsr_tensor_load_split(context->ctx, path, ndim, parts, &tensor));
    } else {
        PY_COLLECTIVE(context, tsr_tensor_load(context->ctx, path, &tensor));
    }
    return py_tensor_take(context, tensor);
}

/* The arguments are a tuple of paths and one of as many arrays. */
static tsr_object save(const py_call *call, const tsr_object *arguments)
{
    py_context *context = call->context;
    const char **paths = texts_of(&context->tracer, &arguments[0]);
    tsr_tensor **tensors = py_tensors_of(context, arguments[1].count, arguments[1].items);
    PY_COLLECTIVE(context, tsr_file_save_all(context->ctx, arguments[1].count, paths, (const tsr_tensor **)tensors));
    return TSR_NONE;
}

/* The arguments are a path, a step, a tuple of names and one of as many arrays. */
static tsr_object save_checkpoint(const py_call *call, const tsr_object *arguments)
{
    py_context *context = call->context;
    tsr_tracer *tracer = &context->tracer;
    const char *path = text_of(tracer, &arguments[0]), **names = texts_of(tracer, &arguments[2]);
    const int64_t step = tsr_to_int64(tracer, &arguments[1], "the step");
    const int count = arguments[3].count;
    tsr_tensor **tensors = py_tensors_of(context, count, arguments[3].items);
    PY_COLLECTIVE(context, tsr_checkpoint_save(context->ctx, path, step, count, names, (const tsr_tensor **)tensors));
    return TSR_NONE;
}

static tsr_object checkpoint_exists(const py_call *call, const tsr_object *path)
{
    py_context *context = call->context;
    const char *text = text_of(&context->tracer, path);
    int exists = 0;
    PY_COLLECTIVE(context, tsr_checkpoint_exists(context->ctx, text, &exists));
    return tsr_object_bool(exists);
}

typedef struct restoring {
    py_context *context;
    tsr_checkpoint *checkpoint;
    tsr_object result;
} restoring;

static void restore(void *argument)
{
    restoring *job = argument;
    tsr_tracer *tracer = &job->context->tracer;
    const int count = tsr_checkpoint_count(job->checkpoint);
    tsr_object *pairs = TSR_NEW(&tracer->scratch, tsr_object, count);
    for (int i = 0; i < count; i++) {
        const char *name = tsr_arena_format(&tracer->scratch, "%s", tsr_checkpoint_name(job->checkpoint, i));
        tsr_tensor *tensor = NULL;
        PY_COLLECTIVE(job->context, tsr_checkpoint_load(job->checkpoint, name, &tensor));
        pairs[i] = TSR_TUPLE(tracer, TSR_STRING(name), py_tensor_take(job->context, tensor));
    }
    job->result = TSR_TUPLE(tracer, tsr_object_int(tsr_checkpoint_step(job->checkpoint)),
                            tsr_sequence_make(tracer, TSR_OBJECT_TUPLE, count, pairs));
}

static tsr_object load_checkpoint(const py_call *call, const tsr_object *path)
{
    py_context *context = call->context;
    tsr_tracer *tracer = &context->tracer;
    const char *text = text_of(tracer, path);
    restoring job = {.context = context};
    PY_COLLECTIVE(context, tsr_checkpoint_open(context->ctx, text, &job.checkpoint));
    const tsr_status status =
        tsr_arenas_try((tsr_arena *[]){&tracer->scratch, &tracer->graph.arena, NULL}, restore, &job);
    tsr_checkpoint_release(job.checkpoint);
    tsr_require(tracer, status);
    return job.result;
}

bool py_files_add_to(PyObject *module)
{
    static const py_entry entries[] = {{"load", load, ".."},
                                       {"save", save, "tt"},
                                       {"save_checkpoint", save_checkpoint, "..tt"},
                                       {"checkpoint_exists", checkpoint_exists, "."},
                                       {"load_checkpoint", load_checkpoint, "."},
                                       {0}};
    return py_entries_add_to(module, entries);
}
