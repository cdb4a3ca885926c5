#include "outputs.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "launch.h"
#include "outcome.h"

/* A terminal, a pipe or /dev/null can take any number of outputs. */
static bool is_stream(const char *file)
{
    struct stat about;
    return stat(file, &about) == 0 && !S_ISREG(about.st_mode);
}

/* Another path of the run that names `file`, or NULL. */
static const char *find_twin(const options *all, const char *file, const char *other)
{
    if (!file || !file[0] || is_stream(file)) return NULL;
    for (const binding *each = all->bindings; each < all->bindings + all->binding_count; each++)
        if (each->kind != BINDING_NUMBER && tsr_file_is_same(each->text, file)) return each->text;
    if (tsr_file_is_same(all->program_file, file)) return all->program_file;
    return tsr_file_is_same(other, file) ? other : NULL;
}

bool outputs_are_apart(MPI_Comm comm, const options *all)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    const char *trace = all->action == ACTION_EXPLAIN ? NULL : getenv("TESSERA_TRACE");
    const char *stats_twin = rank == 0 ? find_twin(all, all->stats_file, trace) : NULL;
    const char *trace_twin = rank == 0 ? find_twin(all, trace, "/dev/stdout") : NULL;
    return all_ok(comm, !stats_twin && !trace_twin, "%s would overwrite '%s'; give it a file of its own",
                  stats_twin ? "--stats" : "TESSERA_TRACE", stats_twin ? stats_twin : trace_twin);
}

/* The paths of the -o outputs, for free(). NULL if any rank has no memory for them. Collective. */
static const char **list_paths(MPI_Comm comm, const options *all, int *count)
{
    const char **paths = calloc((size_t)all->binding_count + 1, sizeof *paths);
    if (!all_ok(comm, paths != NULL, "out of memory") || !paths) {
        free(paths);
        return NULL;
    }
    *count = 0;
    for (const binding *each = all->bindings; each < all->bindings + all->binding_count; each++)
        if (each->kind == BINDING_OUTPUT) paths[(*count)++] = each->text;
    return paths;
}

int outputs_check(MPI_Comm comm, tsr_context *ctx, const options *all)
{
    int count;
    const char **paths = list_paths(comm, all, &count);
    if (!paths) return EXIT_FAILURE;
    const tsr_status status = tsr_file_check_all_writable(ctx, count, paths);
    free(paths);
    if (call_ok(comm, status)) return EXIT_SUCCESS;
    return status == TSR_ERR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

/* Every output is fetched before any is written, so that a name with no tensor leaves no files behind. */
static bool fetch_tensors(MPI_Comm comm, const options *all, tsr_plan *plan, tsr_tensor **tensors)
{
    for (const binding *each = all->bindings; each < all->bindings + all->binding_count; each++) {
        if (each->kind != BINDING_OUTPUT) continue;
        const tsr_status status = tsr_plan_get(plan, each->name, tensors++);
        if (!all_ok(comm, status == TSR_OK, "-o %s: %s", each->name, tsr_error_message())) return false;
    }
    return true;
}

bool outputs_save(MPI_Comm comm, tsr_context *ctx, const options *all, tsr_plan **plan)
{
    int count;
    const char **paths = list_paths(comm, all, &count);
    if (!paths) return false;
    tsr_tensor **tensors = calloc((size_t)count + 1, sizeof *tensors);
    bool ok = all_ok(comm, tensors != NULL, "out of memory") && tensors && fetch_tensors(comm, all, *plan, tensors);
    tsr_plan_release(*plan);
    *plan = NULL;
    ok = ok && call_ok(comm, tsr_file_save_all(ctx, count, paths, (const tsr_tensor *const *)tensors));
    for (int i = 0; i < count && tensors; i++) tsr_tensor_release(tensors[i]);
    free(tensors);
    free(paths);
    return ok;
}
