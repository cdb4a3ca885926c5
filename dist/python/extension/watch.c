#include "dist/python/extension/watch.h"

#include "dist/comm/collectives.h"
#include "dist/python/extension/leavers.h"
#include "src/base/hash.h"

enum { MOST_UNREAD_PROBES = 4 };

/* These are seconds. None ends a job by itself, except `grace`, and that job has failed already. After `patience`,
 * other threads are no longer expected to make the calls that main threads wait for. */
static const double first_look = 0.2, between_looks = 0.001, between_probes = 0.5, grace = 3, patience = 30;

typedef enum activity { MAKING, CALLING, CLOSING, ENDING } activity;

typedef struct venue {
    tsr_watch watch;
    activity purpose;
    uint64_t key; /* It is the same on all of the group's ranks. */
    MPI_Group group;
    int64_t meetings;
    double since, next_look, next_probe; /* These are times in the present meeting. */
    bool has_explained;
    bool has_served_threads; /* A thread other than the main one has waited here. */
    LIST_ENTRY(venue) link;
} venue;

typedef struct probe {
    struct meeting {
        uint64_t key;
        int64_t number;
        activity purpose;
        bool is_on_main_thread;
    } first, last; /* The probe's origin waits in the one, and its last sender in the other. */
    int origin, hops;
    int absentee; /* This is the first rank on its way that had not entered the meeting, or -1. */
    activity absentee_does;
    bool is_in_doubt; /* Another thread of an absent rank might still enter the meeting. */
    bool has_leaver;  /* An absent rank has come to its end, and so enters none but to close a context. */
} probe;

typedef struct sending {
    probe probe;
    int target;
    MPI_Request request;
    LIST_ENTRY(sending) link;
} sending;

typedef struct channel {
    venue *end;         /* Its ranks meet here before they free it. */
    uint64_t group_key; /* It is the key of the venue where they make contexts. */
    MPI_Comm comm;
    LIST_HEAD(, sending) unread;
    LIST_ENTRY(channel) link;
} channel;

/* The interpreter's lock guards the lists. Channels ascend by key, so all ranks close them in one order. */
static LIST_HEAD(, venue) venues;
static LIST_HEAD(, channel) channels;
static bool is_ending;

static int world_rank(void)
{
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static int world_size(void)
{
    int ranks = 1;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return ranks;
}

static void translate_to_world(MPI_Group group, int count, const int *ranks, int *out)
{
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(group, count, ranks, world, out);
    MPI_Group_free(&world);
}

static venue *find_venue(uint64_t key)
{
    venue *found = LIST_FIRST(&venues);
    while (found && found->key != key) found = LIST_NEXT(found, link);
    return found;
}

/* Forget the probes that have been read, and count those to `target` that have not. */
static int count_unread(channel *route, int target)
{
    int count = 0;
    for (sending *sent = LIST_FIRST(&route->unread), *next = NULL; sent; sent = next) {
        next = LIST_NEXT(sent, link);
        int is_read = 0;
        MPI_Test(&sent->request, &is_read, MPI_STATUS_IGNORE);
        count += !is_read && sent->target == target;
        if (!is_read) continue;
        LIST_REMOVE(sent, link);
        free(sent);
    }
    return count;
}

/* It is false if no channel reaches that rank of the venue. A probe may be dropped, since its origin sends more. */
static bool send_to(const venue *here, int rank, const probe *message)
{
    for (channel *route = LIST_FIRST(&channels); route; route = LIST_NEXT(route, link)) {
        int target = MPI_UNDEFINED;
        MPI_Group_translate_ranks(here->group, 1, &rank, route->end->group, &target);
        if (target == MPI_UNDEFINED) continue;
        sending *sent = count_unread(route, target) < MOST_UNREAD_PROBES ? malloc(sizeof *sent) : NULL;
        if (!sent) return true;
        *sent = (sending){*message, target, .request = MPI_REQUEST_NULL};
        MPI_Issend(&sent->probe, sizeof sent->probe, MPI_BYTE, target, 0, route->comm, &sent->request);
        LIST_INSERT_HEAD(&route->unread, sent, link);
        return true;
    }
    return false;
}

static bool receive(const channel *route, probe *message)
{
    int has_come = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, route->comm, &has_come, MPI_STATUS_IGNORE);
    if (has_come) MPI_Recv(message, sizeof *message, MPI_BYTE, MPI_ANY_SOURCE, 0, route->comm, MPI_STATUS_IGNORE);
    return has_come;
}

static activity activity_at(const venue *here)
{
    return is_ending ? ENDING : here->purpose;
}

static void end_deadlock(const venue *here, int absentee, activity absentee_does)
{
    static const char *const words[] = {[MAKING] = "is making a context",
                                        [CALLING] = "is in a call on a context",
                                        [CLOSING] = "is closing a context",
                                        [ENDING] = "has come to its end"};
    const activity own = activity_at(here);
    const bool are_alike = own == absentee_does && own != ENDING;
    fprintf(stderr,
            "tessera: the ranks differ, and would wait for ever: rank %d %s, but rank %d %s%s. Every rank of a context "
            "must make it, close it and run every statement that uses its arrays, in the same order.%s\n",
            world_rank(), words[own], absentee, words[absentee_does], are_alike ? " other than that one" : "",
            own == MAKING || absentee_does == MAKING
                ? " The first array makes a context of all ranks, so call tessera.init() before any `if rank == 0:`."
                : "");
    py_job_abort(1);
}

static struct meeting meeting_at(const venue *here)
{
    return (struct meeting){here->key, here->meetings, here->purpose, py_is_main_thread()};
}

/* Send a probe to the next rank of the venue that a channel reaches. It gives the world rank of the very next one if
 * none reaches that, and otherwise -1. */
static int pass_on(const venue *here, probe message)
{
    int own = 0, ranks = 0, unreached = -1;
    MPI_Group_rank(here->group, &own);
    MPI_Group_size(here->group, &ranks);
    message.last = meeting_at(here);
    message.hops++;
    const int next = (own + 1) % ranks;
    int rank = next;
    while (rank != own && !send_to(here, rank, &message)) rank = (rank + 1) % ranks;
    if (rank != next) translate_to_world(here->group, 1, &next, &unreached);
    return unreached;
}

static bool is_at(const venue *here, const struct meeting *meeting)
{
    return here->key == meeting->key && here->meetings == meeting->number;
}

/* A venue that is not known is either still to come or over. */
static bool has_entered(const struct meeting *meeting)
{
    const venue *there = find_venue(meeting->key);
    return there ? there->meetings >= meeting->number : meeting->purpose != MAKING;
}

/* Whether another thread of this rank could enter a meeting while this one waits `here`. If the meeting is one of main
 * threads, others are given some time to do so, unless they have used its venue before. */
static bool may_yet_enter(const venue *here, const struct meeting *meeting, double now)
{
    if (is_ending || !PyThreadState_Next(PyInterpreterState_ThreadHead(PyInterpreterState_Get()))) return false;
    const venue *there = find_venue(meeting->key);
    if (!py_is_main_thread() || !meeting->is_on_main_thread || (there && there->has_served_threads)) return true;
    return now - here->since < patience;
}

/* Only the probe of a cycle's highest rank goes all the way round, so a wait costs a few messages a rank. */
static void consider(const venue *here, probe message, double now)
{
    const int rank = world_rank();
    const bool is_absent = !is_at(here, &message.last);
    if (message.origin < rank || (is_absent && has_entered(&message.last))) return;
    if (is_absent && message.absentee < 0) {
        message.absentee = rank;
        message.absentee_does = activity_at(here);
    }
    message.is_in_doubt |= is_absent && may_yet_enter(here, &message.last, now);
    const bool is_joined_by_leavers = message.last.purpose == CLOSING || message.last.purpose == ENDING;
    message.has_leaver |= is_absent && is_ending && !is_joined_by_leavers;
    const bool is_proof = message.absentee >= 0 && (message.has_leaver || !message.is_in_doubt);
    if (message.origin != rank && message.hops < world_size()) (void)pass_on(here, message);
    if (message.origin == rank && is_at(here, &message.first) && is_proof)
        end_deadlock(here, message.absentee, message.absentee_does);
}

static void start_probe(venue *here, double now)
{
    const probe message = {meeting_at(here), .origin = world_rank(), .absentee = -1};
    const int unreached = pass_on(here, message);
    const double waited = now - here->since;
    here->next_probe = now + between_probes + waited / 16;
    if (unreached < 0) return;
    if (py_leavers_include(unreached)) end_deadlock(here, unreached, ENDING);
    if (waited < patience || here->has_explained) return;
    here->has_explained = true;
    fprintf(stderr,
            "tessera: rank %d is still waiting for the others to make a context. The first array makes one, so all "
            "ranks must reach it; call tessera.init() on all of them before any work that only some do.\n",
            world_rank());
}

static void look_around(venue *here, double now)
{
    if (py_exit_status() != 0 && now - here->since > grace) {
        fprintf(stderr, "tessera: rank %d has exited with status %d, but others go on, so the job is ended.\n",
                world_rank(), py_exit_status());
        py_job_abort(py_exit_status());
    }
    here->next_look = now + between_looks;
    if (now >= here->next_probe) start_probe(here, now);
    probe message;
    for (const channel *route = LIST_FIRST(&channels); route; route = LIST_NEXT(route, link))
        while (receive(route, &message)) consider(here, message, now);
}

static int wait_at(tsr_watch *watch, bool enters, MPI_Request *request)
{
    venue *here = (venue *)watch;
    if (enters) {
        here->meetings++;
        here->has_served_threads |= !py_is_main_thread();
        here->since = MPI_Wtime();
        here->next_look = here->next_probe = here->since + first_look;
    }
    for (;;) {
        int is_done = 0;
        const int code = MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
        if (is_done || code != MPI_SUCCESS) return code;
        const double now = MPI_Wtime();
        if (now < here->next_look) continue;
        const bool has_interpreter = Py_IsInitialized();
        const PyGILState_STATE state = has_interpreter ? PyGILState_Ensure() : PyGILState_LOCKED;
        look_around(here, now);
        if (!has_interpreter) continue;
        PyGILState_Release(state);
        /* A context is closed under the interpreter's lock, which the thread that others wait for may need. */
        if (state == PyGILState_LOCKED) PyEval_RestoreThread(PyEval_SaveThread());
    }
}

static venue *add_venue(activity purpose, uint64_t key, MPI_Comm comm)
{
    venue *made = tsr_allocate(sizeof *made, "a context");
    if (!made) return NULL;
    *made = (venue){{wait_at}, purpose, .key = key};
    MPI_Comm_group(comm, &made->group);
    LIST_INSERT_HEAD(&venues, made, link);
    return made;
}

void py_watch_release(tsr_watch *watch)
{
    venue *here = (venue *)watch;
    if (!here) return;
    LIST_REMOVE(here, link);
    MPI_Group_free(&here->group);
    free(here);
}

/* Hash the world ranks of a communicator. The key is 0 if it is not to be watched. */
static tsr_status hash_group(MPI_Comm comm, uint64_t *key)
{
    int is_inter = 0, ranks = 1;
    *key = 0;
    if (py_mpi_is_running() && comm != MPI_COMM_NULL && MPI_Comm_test_inter(comm, &is_inter) == MPI_SUCCESS)
        MPI_Comm_size(comm, &ranks);
    if (is_inter || ranks == 1) return TSR_OK;
    TSR_FREED int *own = tsr_allocate(2 * (size_t)ranks * sizeof *own, "a table of the ranks");
    if (!own) return TSR_ERR_MEMORY;
    int *in_world = own + ranks;
    for (int i = 0; i < ranks; i++) own[i] = i;
    MPI_Group group;
    MPI_Comm_group(comm, &group);
    translate_to_world(group, ranks, own, in_world);
    MPI_Group_free(&group);
    for (int i = 0; i < ranks; i++)
        if (in_world[i] == MPI_UNDEFINED) return TSR_OK;
    tsr_hash hash = {0};
    tsr_hash_bytes(&hash, in_world, (size_t)ranks * sizeof *in_world);
    *key = hash.low | 1;
    return TSR_OK;
}

static tsr_status add_channel(MPI_Comm comm, uint64_t group_key, uint64_t key)
{
    MPI_Comm duplicate = MPI_COMM_NULL;
    PyThreadState *state = PyEval_SaveThread();
    const int code = MPI_Comm_dup(comm, &duplicate);
    PyEval_RestoreThread(state);
    TSR_TRY(tsr_mpi_check(code, "MPI_Comm_dup"));
    channel *made = tsr_allocate(sizeof *made, "a context");
    venue *end = made ? add_venue(ENDING, key, comm) : NULL;
    if (!end) {
        free(made);
        MPI_Comm_free(&duplicate);
        return TSR_ERR_MEMORY;
    }
    *made = (channel){end, group_key, .comm = duplicate};
    channel *before = NULL;
    for (channel *route = LIST_FIRST(&channels); route && route->end->key < key; route = LIST_NEXT(route, link))
        before = route;
    if (before)
        LIST_INSERT_AFTER(before, made, link);
    else
        LIST_INSERT_HEAD(&channels, made, link);
    return TSR_OK;
}

tsr_status py_watch_create(MPI_Comm comm, uint64_t nonce, tsr_watch **out)
{
    uint64_t group_key = 0;
    *out = NULL;
    TSR_TRY(hash_group(comm, &group_key));
    if (!group_key) return TSR_OK;
    venue *making = find_venue(group_key);
    if (!making) making = add_venue(MAKING, group_key, comm);
    if (!making) return TSR_ERR_MEMORY;
    const channel *route = LIST_FIRST(&channels);
    while (route && route->group_key != group_key) route = LIST_NEXT(route, link);

    enum { KEY, LACKS_CHANNEL, COUNT };
    int64_t shared[COUNT] = {[KEY] = (int64_t)nonce, [LACKS_CHANNEL] = !route};
    MPI_Request request = MPI_REQUEST_NULL;
    venue waiting = *making; /* Two threads may be here at once, so each waits at a copy. */
    making->meetings++;
    PyThreadState *state = PyEval_SaveThread();
    int code = MPI_Iallreduce(MPI_IN_PLACE, shared, COUNT, MPI_INT64_T, MPI_MAX, comm, &request);
    if (code == MPI_SUCCESS) code = wait_at(&waiting.watch, true, &request);
    PyEval_RestoreThread(state);
    TSR_TRY(tsr_mpi_check(code, "MPI_Iallreduce"));

    if (shared[LACKS_CHANNEL]) TSR_TRY(add_channel(comm, group_key, ~(uint64_t)shared[KEY]));
    *out = (tsr_watch *)add_venue(CALLING, (uint64_t)shared[KEY], comm);
    return *out ? TSR_OK : TSR_ERR_MEMORY;
}

void py_watch_note_closing(tsr_watch *watch)
{
    if (watch) ((venue *)watch)->purpose = CLOSING;
}

void py_watch_note_end(void)
{
    is_ending = true;
}

/* No probe may be left unread, so a rank enters the second barrier only once its own have been read. */
static void close_channel(channel *route)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(route->comm, &request);
    (void)wait_at(&route->end->watch, true, &request);
    for (int is_drained = 0; !is_drained;) {
        (void)receive(route, &(probe){0});
        (void)count_unread(route, 0);
        if (request != MPI_REQUEST_NULL)
            MPI_Test(&request, &is_drained, MPI_STATUS_IGNORE);
        else if (LIST_EMPTY(&route->unread))
            MPI_Ibarrier(route->comm, &request);
    }
    LIST_REMOVE(route, link);
    MPI_Comm_free(&route->comm);
    free(route);
}

void py_watch_finish(void)
{
    int most_reached = 1;
    for (const channel *route = LIST_FIRST(&channels); route; route = LIST_NEXT(route, link)) {
        int ranks = 0;
        MPI_Comm_size(route->comm, &ranks);
        if (ranks > most_reached) most_reached = ranks;
    }
    if (most_reached < world_size()) py_leavers_announce(world_rank());
    for (channel *route = LIST_FIRST(&channels), *next = NULL; route; route = next) {
        next = LIST_NEXT(route, link);
        close_channel(route);
    }
    for (venue *here = LIST_FIRST(&venues), *next = NULL; here; here = next) {
        next = LIST_NEXT(here, link);
        py_watch_release(&here->watch);
    }
}
