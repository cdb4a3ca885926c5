#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

void bench_fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

void bench_ok(tsr_status status)
{
    if (status != TSR_OK) bench_fail(tsr_error_message());
}

static void add_array(char *text, bench_array *arrays, int *count)
{
    if (*count == BENCH_MAX_TENSORS) bench_fail("too many tensors");
    bench_array *array = &arrays[(*count)++];
    array->name = strsep(&text, ":");
    const char *dtype = strsep(&text, ":");
    if (!text) bench_fail("a tensor is NAME:DTYPE:SHAPE");
    array->dtype = strcmp(dtype, "float32") == 0   ? TSR_FLOAT32
                   : strcmp(dtype, "float64") == 0 ? TSR_FLOAT64
                                                   : TSR_COMPLEX128;
    if (strcmp(dtype, tsr_dtype_name(array->dtype)) != 0) bench_fail("a dtype is float32, float64 or complex128");
    while (text && *text && array->ndim < TSR_MAX_NDIM)
        array->shape[array->ndim++] = strtoll(strsep(&text, ","), NULL, 10);
}

bench_work bench_start(int argc, char **argv)
{
    static const struct option options[] = {{"threads", required_argument, NULL, 't'},
                                            {"device", required_argument, NULL, 'd'},
                                            {"side", required_argument, NULL, 's'},
                                            {"scale", required_argument, NULL, 'x'},
                                            {"memory", no_argument, NULL, 'm'},
                                            {"program", required_argument, NULL, 'p'},
                                            {"in", required_argument, NULL, 'i'},
                                            {"out", required_argument, NULL, 'o'},
                                            {0}};
    bench_work work = {.threads = 1, .device = "native", .side = "tessera"};
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &work.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &work.ranks);
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 't': work.threads = (int)strtol(optarg, NULL, 10); break;
        case 'd': work.device = optarg; break;
        case 's': work.side = optarg; break;
        case 'x': work.scale = strtod(optarg, NULL); break;
        case 'm': work.shows_memory = true; break;
        case 'p': work.program = optarg; break;
        case 'i': add_array(optarg, work.inputs, &work.input_count); break;
        case 'o': add_array(optarg, work.outputs, &work.output_count); break;
        default: bench_fail("unknown option");
        }
    }
    work.words = argv + optind;
    return work;
}
