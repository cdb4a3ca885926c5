#include "info.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tessera/survey.h>

/* The devices that rank 0 sees. The host's CPU comes first, and those of one platform are together. */
static const tsr_device_info *host_of(const tsr_device_list *devices)
{
    return tsr_device_list_get(devices, 0);
}

/* The index after the last device of the platform that starts at `first`. */
static int platform_end(const tsr_device_list *devices, int first)
{
    const tsr_device_info *head = tsr_device_list_get(devices, first);
    int end = first + 1;
    for (const tsr_device_info *next; (next = tsr_device_list_get(devices, end)); end++)
        if (strcmp(next->kind, head->kind) != 0 || strcmp(next->platform, head->platform) != 0) break;
    return end;
}

static const char *json_bool(int value)
{
    return value ? "true" : "false";
}

/* Drivers promise no encoding, so a byte past ASCII is written as its Latin-1 character, which is always valid JSON. */
static void print_string(const char *before, const char *text)
{
    printf("%s\"", before);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            printf("\\u%04x", *at);
        else
            putchar(*at);
    }
    putchar('"');
}

static void print_device_json(const char *before, const tsr_device_info *device)
{
    printf("%s", before);
    print_string("{\"kind\": ", device->kind);
    print_string(", \"name\": ", device->name);
    print_string(", \"pci\": ", device->pci);
    print_string(", \"uuid\": ", device->uuid);
    print_string(", \"platform\": ", device->platform);
    print_string(", \"blas\": ", device->blas);
    print_string(", \"problem\": ", device->problem);
    printf(", \"largest_buffer_bytes\": %" PRIu64, device->largest_buffer_bytes);
    printf(", \"index\": %d, \"is_gpu\": %s, \"has_float64\": %s, \"memory_bytes\": %" PRIu64 "}", device->index,
           json_bool(device->is_gpu), json_bool(device->has_float64), device->memory_bytes);
}

static void print_rank_json(const tsr_rank_info *info)
{
    printf("%s\n    {\"rank\": %d", info->rank > 0 ? "," : "", info->rank);
    print_string(", \"host\": ", info->host);
    printf(", \"cpus\": [");
    for (int i = 0; i < info->cpu_count; i++) printf("%s%d", i > 0 ? ", " : "", info->cpus[i]);
    printf("], \"threads\": %d, \"shares_cores\": %s, \"mpi_takes_device\": %s", info->threads,
           json_bool(info->shares_cores), json_bool(info->mpi_takes_device));
    print_device_json(", \"device\": ", info->device);
    putchar('}');
}

static void print_platforms_json(const tsr_device_list *devices)
{
    printf("\n  \"platforms\": [");
    for (int at = 1; at < tsr_device_list_count(devices);) {
        const int first = at;
        print_string(first > 1 ? ",\n    {\"kind\": " : "\n    {\"kind\": ", tsr_device_list_get(devices, first)->kind);
        print_string(", \"name\": ", tsr_device_list_get(devices, first)->platform);
        for (const int end = platform_end(devices, first); at < end; at++)
            print_device_json(at > first ? ", " : ", \"devices\": [", tsr_device_list_get(devices, at));
        printf("]}");
    }
    putchar(']');
}

static const char *mpi_library(const tsr_survey *survey)
{
    return tsr_survey_mpi_library(survey) ? tsr_survey_mpi_library(survey) : "none";
}

static void print_json(const tsr_survey *survey, const tsr_device_list *devices)
{
    print_string("{\n  \"version\": ", tsr_version());
    print_string(",\n  \"mpi\": {\"library\": ", mpi_library(survey));
    printf(", \"cuda_aware\": %s},", json_bool(tsr_survey_mpi_is_cuda_aware(survey)));
    print_device_json("\n  \"cpu\": ", host_of(devices));
    printf(",\n  \"ranks\": [");
    for (int rank = 0; tsr_survey_rank(survey, rank); rank++) print_rank_json(tsr_survey_rank(survey, rank));
    printf("],");
    print_platforms_json(devices);
    printf("\n}\n");
}

static void print_device(const tsr_device_info *device)
{
    printf("  %s:%d %s: %s, %.1f GiB, %s float64, products by %s%s%s\n", device->kind, device->index, device->name,
           device->is_gpu ? "GPU" : "not a GPU", (double)device->memory_bytes / (1 << 30),
           device->has_float64 ? "with" : "no", device->blas, device->pci[0] ? ", at " : "", device->pci);
    if (device->problem[0]) printf("    not usable: %s\n", device->problem);
}

static void explain_if_missing(const tsr_device_list *devices, const char *kind)
{
    for (int i = 0; i < tsr_device_list_count(devices); i++)
        if (strcmp(tsr_device_list_get(devices, i)->kind, kind) == 0) return;
    tsr_device *device = NULL;
    if (tsr_device_open(kind, 0, &device) != TSR_OK) printf("%s\n", tsr_error_message());
    tsr_device_close(device);
}

static void print_text(const tsr_survey *survey, const tsr_device_list *devices)
{
    const tsr_device_info *host = host_of(devices);
    printf("Tessera %s\n", tsr_version());
    printf("MPI:  %s (%sCUDA-aware)\n", mpi_library(survey), tsr_survey_mpi_is_cuda_aware(survey) ? "" : "not ");
    printf("CPU:  %s (%s)\nBLAS: %s\n\n", host->name, host->platform, host->blas);
    for (int at = 1; at < tsr_device_list_count(devices);) {
        printf("%s platform: %s\n", tsr_device_list_get(devices, at)->kind, tsr_device_list_get(devices, at)->platform);
        for (const int end = platform_end(devices, at); at < end; at++) print_device(tsr_device_list_get(devices, at));
    }
    explain_if_missing(devices, "cuda");
    explain_if_missing(devices, "opencl");
    putchar('\n');
}

static tsr_status print_machine(const tsr_survey *survey, bool json)
{
    tsr_device_list *devices = NULL;
    const tsr_status status = tsr_device_list_create(NULL, &devices);
    if (status == TSR_OK) (json ? print_json : print_text)(survey, devices);
    tsr_device_list_release(devices);
    return status;
}

int info_command(tsr_context *ctx, bool json)
{
    const bool prints = tsr_context_rank(ctx) == 0;
    tsr_survey *survey = NULL;
    tsr_status status = tsr_survey_create(ctx, &survey);
    if (status == TSR_OK) {
        if (prints) status = print_machine(survey, json);
        const tsr_status printed = json ? TSR_OK : tsr_context_print_ranks(ctx, stdout);
        if (status == TSR_OK) status = printed;
    }
    tsr_survey_release(survey);
    if (status != TSR_OK && prints) fprintf(stderr, "tessera: %s\n", tsr_error_message());
    return status == TSR_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
