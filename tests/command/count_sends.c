/* A preloaded count of the bytes in persistent sends, which Open MPI's monitor misses. Each rank adds a line in the
 * monitor's format to sent.RANK.prof for each message that it starts. */
#include <mpi.h>
#include <stdio.h>

enum { MOST_REQUESTS = 1 << 16 };

static struct send {
    MPI_Request request;
    int peer;
    long bytes;
} sends[MOST_REQUESTS];
static int send_count;

static struct send *find(MPI_Request request)
{
    for (int i = 0; i < send_count; i++)
        if (sends[i].request == request) return &sends[i];
    return NULL;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
int MPI_Send_init(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    int size = 0;
    PMPI_Type_size(type, &size);
    if (send_count == MOST_REQUESTS) return MPI_ERR_OTHER;
    const int code = PMPI_Send_init(data, count, type, peer, tag, comm, request);
    sends[send_count++] = (struct send){*request, peer, (long)count * size};
    return code;
}

int MPI_Request_free(MPI_Request *request)
{
    struct send *freed = find(*request);
    if (freed) *freed = sends[--send_count];
    return PMPI_Request_free(request);
}

int MPI_Start(MPI_Request *request)
{
    const struct send *send = find(*request);
    if (send) {
        int rank = 0;
        PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
        char name[32];
        snprintf(name, sizeof name, "sent.%d.prof", rank);
        FILE *file = fopen(name, "a");
        if (!file) return MPI_ERR_OTHER;
        fprintf(file, "E %d %d %ld\n", rank, send->peer, send->bytes);
        fclose(file);
    }
    return PMPI_Start(request);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
