/* Preloaded, it adds 1 ms to each message between hosts and to each collective. Messages that are under way together
 * take that time together. At the end, the last rank prints how many of each it started.
 * With SLOW_LINKS_PAUSE=N, that rank makes the folder `paused` before its collective number N, and waits until the
 * folder is gone. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_REQUESTS = 1 << 16, POLL_MICROSECONDS = 10000 };
static const double latency = 1e-3;

static MPI_Group own_host;
static bool is_last_rank;
static MPI_Request far_sends[MOST_REQUESTS];
static int far_send_count;
static long messages, collectives, pause_at = -1;
static double arrival;

static bool is_far(int peer, MPI_Comm comm)
{
    MPI_Group group;
    int on_host = MPI_UNDEFINED;
    PMPI_Comm_group(comm, &group);
    PMPI_Group_translate_ranks(group, 1, &peer, own_host, &on_host);
    PMPI_Group_free(&group);
    return on_host == MPI_UNDEFINED;
}

static MPI_Request *find(MPI_Request request)
{
    for (int i = 0; i < far_send_count; i++)
        if (far_sends[i] == request) return &far_sends[i];
    return NULL;
}

static void start_message(void)
{
    messages++;
    arrival = PMPI_Wtime() + latency;
}

static void await_arrival(void)
{
    const double left = arrival - PMPI_Wtime();
    if (left > 0) usleep((useconds_t)(left * 1e6));
}

static void start_collective(void)
{
    if (collectives++ == pause_at && mkdir("paused", 0700) == 0)
        while (access("paused", F_OK) == 0) usleep(POLL_MICROSECONDS);
    arrival = PMPI_Wtime() + latency;
    await_arrival();
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    const int code = PMPI_Init_thread(argc, argv, required, provided);
    MPI_Comm host;
    int rank = 0, ranks = 0;
    PMPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    PMPI_Comm_group(host, &own_host);
    PMPI_Comm_free(&host);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    is_last_rank = rank == ranks - 1;
    const char *setting = getenv("SLOW_LINKS_PAUSE");
    if (setting && is_last_rank) pause_at = strtol(setting, NULL, 10);
    return code;
}

int MPI_Init(int *argc, char ***argv)
{
    int provided = 0;
    return MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

int MPI_Finalize(void)
{
    if (is_last_rank) fprintf(stderr, "slow links: %ld messages, %ld collectives\n", messages, collectives);
    return PMPI_Finalize();
}

int MPI_Send_init(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    if (far_send_count == MOST_REQUESTS) return MPI_ERR_OTHER;
    const int code = PMPI_Send_init(data, count, type, peer, tag, comm, request);
    if (is_far(peer, comm)) far_sends[far_send_count++] = *request;
    return code;
}

int MPI_Request_free(MPI_Request *request)
{
    MPI_Request *freed = find(*request);
    if (freed) *freed = far_sends[--far_send_count];
    return PMPI_Request_free(request);
}

int MPI_Start(MPI_Request *request)
{
    if (find(*request)) start_message();
    return PMPI_Start(request);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request)
{
    if (is_far(peer, comm)) start_message();
    return PMPI_Isend(data, count, type, peer, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    await_arrival();
    return PMPI_Wait(request, status);
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses)
{
    await_arrival();
    return PMPI_Waitall(count, requests, statuses);
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    start_collective();
    return PMPI_Allreduce(from, to, count, type, op, comm);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    start_collective();
    return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Barrier(MPI_Comm comm)
{
    start_collective();
    return PMPI_Barrier(comm);
}

int MPI_Allgather(const void *from, int from_count, MPI_Datatype from_type, void *to, int count, MPI_Datatype type,
                  MPI_Comm comm)
{
    start_collective();
    return PMPI_Allgather(from, from_count, from_type, to, count, type, comm);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
