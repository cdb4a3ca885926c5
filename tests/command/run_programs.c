/* Runs many programs in one launch, for programs.py.
 *
 * PROGRAMS holds NUL-terminated records: a line of words, then a program. The word <x binds x to the file x.npy, and >x
 * asks for x's value. RESULTS gets a line "=DTYPE EXTENT..." and the bytes for each value, and then "!", the error
 * message if there is one, and a NUL. On standard output a form feed follows what each program printed. */
#include <stdlib.h>
#include <string.h>
#include <tessera/tessera.h>

static tsr_status write_value(FILE *results, tsr_plan *plan, const char *name)
{
    tsr_tensor *tensor = NULL;
    tsr_status status = tsr_plan_get(plan, name, &tensor);
    if (status != TSR_OK) return status;
    const int64_t *shape = tsr_tensor_shape(tensor);
    size_t bytes = tsr_dtype_size(tsr_tensor_dtype(tensor));
    for (int axis = 0; axis < tsr_tensor_ndim(tensor); axis++) bytes *= (size_t)shape[axis];
    char *values = malloc(bytes + 1);
    status = tsr_tensor_get(tensor, TSR_ROW_MAJOR, values);
    if (status == TSR_OK) {
        fprintf(results, "=%s", tsr_dtype_name(tsr_tensor_dtype(tensor)));
        for (int axis = 0; axis < tsr_tensor_ndim(tensor); axis++) fprintf(results, " %lld", (long long)shape[axis]);
        fputc('\n', results);
        fwrite(values, 1, bytes, results);
    }
    free(values);
    tsr_tensor_release(tensor);
    return status;
}

static tsr_status bind_file(tsr_context *ctx, tsr_plan *plan, const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "%s.npy", name);
    tsr_tensor *tensor = NULL;
    tsr_status status = tsr_tensor_load(ctx, path, &tensor);
    if (status == TSR_OK) status = tsr_plan_bind(plan, name, tensor);
    tsr_tensor_release(tensor);
    return status;
}

static void run_record(tsr_context *ctx, char *record, FILE *results)
{
    char *text = strchr(record, '\n');
    *text = '\0';
    for (char *space = record; (space = strchr(space, ' '));) *space++ = '\0';
    tsr_plan *plan = NULL;
    tsr_status status = tsr_plan_create(ctx, text + 1, &plan);
    for (const char *word = record; status == TSR_OK && word < text; word += strlen(word) + 1)
        status = *word == '<' ? bind_file(ctx, plan, word + 1) : tsr_plan_keep(plan, word + 1);
    if (status == TSR_OK) status = tsr_plan_run(plan);
    for (const char *word = record; status == TSR_OK && word < text; word += strlen(word) + 1)
        if (*word == '>') status = write_value(results, plan, word + 1);
    fprintf(results, "!%s%c", status == TSR_OK ? "" : tsr_error_message(), '\0');
    tsr_plan_release(plan);
}

static void run_all(tsr_context *ctx, FILE *programs, FILE *results)
{
    char *record = NULL;
    size_t capacity = 0;
    while (getdelim(&record, &capacity, '\0', programs) > 0) {
        run_record(ctx, record, results);
        fflush(results);
        if (tsr_context_rank(ctx) == 0) putchar('\f');
        fflush(stdout);
    }
    free(record);
}

int main(int argc, char **argv)
{
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    tsr_context *ctx = NULL;
    const char *limit = getenv("TESSERA_TEST_MEMORY_LIMIT");
    const tsr_context_options options = {sizeof options, .memory_limit = limit ? strtoull(limit, NULL, 10) : 0};
    if (argc != 3 || tsr_context_create(MPI_COMM_WORLD, &options, &ctx) != TSR_OK) {
        fprintf(stderr, "%s\n", argc != 3 ? "usage: run_programs PROGRAMS RESULTS" : tsr_error_message());
        MPI_Finalize();
        return EXIT_FAILURE;
    }
    FILE *programs = fopen(argv[1], "rb");
    FILE *results = fopen(tsr_context_rank(ctx) == 0 ? argv[2] : "/dev/null", "wb");
    if (programs && results) run_all(ctx, programs, results);
    const int status = programs && results ? EXIT_SUCCESS : EXIT_FAILURE;
    if (programs) fclose(programs);
    if (results) fclose(results);
    tsr_context_release(ctx);
    MPI_Finalize();
    return status;
}
