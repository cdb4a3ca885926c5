/* NumPy's `save`, with which program text writes a file at any point of a run. */
#include <tessera/file.h>

#include "dist/api/tensor.h"
#include "dist/files/path.h"
#include "src/array/function.h"

/* NumPy adds the suffix to a name that lacks it. A path into an HDF5 or netCDF file stays as it is. */
static const char *full_path(tsr_tracer *tracer, const tsr_object *file)
{
    if (file->kind != TSR_OBJECT_STRING)
        tsr_refuse(tracer, TSR_ERR_PROGRAM, "the file must be a string, not %s", tsr_object_describe(file).text);
    const bool is_complete = tsr_path_has_suffix(file->text, ".npy") || strstr(file->text, ":/");
    return is_complete ? file->text : tsr_arena_format(&tracer->scratch, "%s.npy", file->text);
}

static tsr_object call_save(tsr_tracer *tracer, const tsr_arguments *arguments)
{
    const char *path = full_path(tracer, arguments->at[0]);
    const tsr_object array = tsr_trace_keep(tracer, tsr_to_tensor(tracer, arguments->at[1]));
    tsr_store *store = tsr_trace_compute(tracer, &array);
    const tsr_tensor tensor = {.ctx = store->ctx, .store = store, .dtype = store->dtype, .view = *array.view};
    const tsr_status status = tsr_tensor_save(&tensor, path);
    if (status != TSR_OK) tsr_trace_blame(tracer, tracer->position, status);
    return TSR_NONE;
}

static const tsr_function file_functions[] = {
    {"save",
     TSR_FORM_FUNCTION | TSR_FORM_PYTHON,
     "What a file's order needs, a slab at a time.",
     call_save,
     0,
     2,
     {"file", "arr"}},
    {0},
};
TSR_REGISTER_FUNCTIONS(file_functions);
