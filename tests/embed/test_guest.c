/* What Tessera promises to the program that it is a guest in. */
#include <cblas.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/field.h"

static pthread_t caller;
static atomic_int calls_by_caller, calls_by_others;

static void note_call(void)
{
    atomic_fetch_add(pthread_equal(pthread_self(), caller) ? &calls_by_caller : &calls_by_others, 1);
}

/* These see the library's messages and reductions, through MPI's profiling interface. */
int MPI_Start(MPI_Request *request)
{
    note_call();
    return PMPI_Start(request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    note_call();
    return PMPI_Wait(request, status);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    note_call();
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

#define TRY(call) (status = status == TSR_OK ? (call) : status)

/* Exchanges, folds, a product and a gather, with no check that spans other communicators. True if all came out right.
 */
static bool does_work(tsr_context *ctx, int rounds)
{
    enum { ROWS = 64, COLUMNS = 1024 };
    static const char text[] = "for i in range(rounds):\n"
                               "    a += roll(a, 1, 0) - a + 1\n"
                               "mean_product = mean(a @ a.T)\n";
    double *array = test_allocate(sizeof(double[ROWS + 2][COLUMNS]));
    tsr_tensor *a = NULL, *result = NULL;
    tsr_plan *plan = NULL;
    tsr_halo *halo = NULL;
    double product = 0;
    tsr_status status = TSR_OK;
    TRY(tsr_tensor_adopt(ctx, TSR_FLOAT64, 2, NULL, NULL, (int64_t[]){ROWS, COLUMNS}, array,
                         TSR_OPTIONS(tsr_adopt_options, .ghosts_before = {1}, .ghosts_after = {1}), &a));
    TRY(tsr_plan_create(ctx, text, &plan));
    TRY(tsr_plan_bind(plan, "a", a));
    TRY(tsr_plan_set(plan, "rounds", tsr_number_int(rounds)));
    TRY(tsr_plan_run(plan));
    TRY(tsr_plan_get(plan, "mean_product", &result));
    TRY(tsr_tensor_gather(result, 0, TSR_ROW_MAJOR, &product));
    TRY(tsr_halo_create(1, &a, TSR_OPTIONS(tsr_halo_options, .periodic = {1}), &halo));
    TRY(tsr_halo_exchange(halo, TSR_HALO_FILL));
    TRY(tsr_sync(ctx));
    tsr_halo_release(halo);
    tsr_plan_release(plan);
    tsr_tensor_release(result);
    tsr_tensor_release(a);
    return status == TSR_OK && array[0] == rounds &&
           (tsr_context_rank(ctx) > 0 || product == (double)rounds * rounds * COLUMNS);
}

/* A whole visit, with threads, from making a context to releasing it. */
static bool visits(MPI_Comm comm, int rounds)
{
    tsr_context *ctx = NULL;
    if (tsr_context_create(comm, TSR_OPTIONS(tsr_context_options, .threads = 2), &ctx) != TSR_OK) return false;
    const bool is_right = does_work(ctx, rounds);
    tsr_context_release(ctx);
    return is_right;
}

static bool refused_without_mpi;

static void mpi_is_not_started_unasked(void **state)
{
    (void)state;
    check_true(refused_without_mpi);
}

static void the_callers_pending_messages_are_undisturbed(void **state)
{
    (void)state;
    const int next = (test_rank() + 1) % test_ranks(), previous = (test_rank() + test_ranks() - 1) % test_ranks();
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);

    /* A receive that takes anything must not catch a message of Tessera's. */
    int received = -1, is_done = 0, sent[4];
    MPI_Request requests[4];
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[0]);
    check_true(visits(comm, 2));
    MPI_Test(&requests[0], &is_done, MPI_STATUS_IGNORE);
    check_true(!is_done);
    MPI_Send(&next, 1, MPI_INT, next, 0, comm);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    check_equal(received, test_rank());

    /* And Tessera must not take messages that wait for the caller, whatever their tags. */
    for (int tag = 0; tag < 4; tag++) {
        sent[tag] = 10 * test_rank() + tag;
        MPI_Isend(&sent[tag], 1, MPI_INT, next, tag, comm, &requests[tag]);
    }
    check_true(visits(comm, 2));
    for (int tag = 0; tag < 4; tag++) {
        MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        check_equal(received, 10 * previous + tag);
        MPI_Wait(&requests[tag], MPI_STATUS_IGNORE);
    }
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &is_done, MPI_STATUS_IGNORE);
    check_true(!is_done);
    MPI_Comm_free(&comm);
}

static void halves_of_a_communicator_do_different_work_at_once(void **state)
{
    (void)state;
    const int half = test_rank() % 2;
    MPI_Comm comm;
    tsr_context *ctx = NULL;
    MPI_Comm_split(MPI_COMM_WORLD, half, -test_rank(), &comm);
    const tsr_status created = tsr_context_create(comm, NULL, &ctx);
    MPI_Comm_free(&comm); /* the context has its own */
    check_ok(created);
    bool is_right = true;
    for (int i = 0; i < 1 + 2 * half; i++) is_right &= does_work(ctx, 3 + 4 * half);
    check_true(is_right);

    /* One half fails, and the other, and the context that spans both, do not hear of it. */
    tsr_tensor *tensor = NULL;
    check_equal(tsr_tensor_create(ctx, TSR_INT8, TSR_SHAPE(half ? -1 : 1), &tensor) == TSR_OK, !half);
    tsr_tensor_release(tensor);
    check_true(does_work(test_context(), 1));
    check_true(does_work(ctx, 2));
    tsr_context_release(ctx);
}

static void mpi_is_called_from_the_callers_thread_alone(void **state)
{
    (void)state;
    const int before = calls_by_caller;
    const bool is_right = visits(MPI_COMM_WORLD, 2);
    const int during = calls_by_caller - before;
    check_true(is_right && (during > 0 || test_ranks() == 1));
    check_equal(calls_by_others, 0);
}

static int errors_handled;

/* NOLINTNEXTLINE(readability-non-const-parameter,cert-dcl50-cpp): MPI fixes the signature */
static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    (void)code;
    errors_handled++;
}

static bool has_handler(MPI_Comm comm, MPI_Errhandler wanted)
{
    MPI_Errhandler found;
    MPI_Comm_get_errhandler(comm, &found);
    const bool is_same = found == wanted;
    MPI_Errhandler_free(&found);
    return is_same;
}

static void error_handlers_stay_as_they_were(void **state)
{
    (void)state;
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    tsr_context *ctx = NULL;
    check_ok(tsr_context_create(comm, NULL, &ctx));
    check_true(does_work(ctx, 1) && has_handler(comm, handler));
    tsr_context_release(ctx);
    check_true(has_handler(comm, handler) && errors_handled == 0);
    check_true(has_handler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL) && has_handler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL));
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
}

static void thread_counts_stay_as_they_were(void **state)
{
    (void)state;
    const int blas = openblas_get_num_threads(), openmp = omp_get_max_threads();
    openblas_set_num_threads(3);
    omp_set_num_threads(5);
    const int asked = openblas_get_num_threads();
    check_true(visits(MPI_COMM_WORLD, 1));
    check_equal(openblas_get_num_threads(), asked);
    check_equal(omp_get_max_threads(), 5);
    openblas_set_num_threads(blas);
    omp_set_num_threads(openmp);
}

static bool workers_are_within(const cpu_set_t *mask)
{
    bool within = true;
#pragma omp parallel num_threads(2) reduction(&& : within)
    {
        cpu_set_t own, both;
        sched_getaffinity(0, sizeof own, &own);
        CPU_OR(&both, &own, mask);
        within = CPU_EQUAL(&both, mask);
    }
    return within;
}

static void threads_stay_inside_the_inherited_mask(void **state)
{
    (void)state;
    if (!test_is_native()) skip(); /* a device's driver has threads of its own */
    cpu_set_t inherited, narrow, after;
    sched_getaffinity(0, sizeof inherited, &inherited);
    check_true(visits(MPI_COMM_WORLD, 1));
    sched_getaffinity(0, sizeof after, &after);
    check_true(CPU_EQUAL(&after, &inherited));

    int last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last, &inherited)) last--;
    CPU_ZERO(&narrow);
    CPU_SET(last, &narrow);
#pragma omp parallel num_threads(2)
    sched_setaffinity(0, sizeof narrow, &narrow);
    check_true(visits(MPI_COMM_WORLD, 1));
    check_true(workers_are_within(&narrow));
#pragma omp parallel num_threads(2)
    sched_setaffinity(0, sizeof inherited, &inherited);
}

static void nothing_is_printed_and_no_signal_is_taken(void **state)
{
    (void)state;
    if (!test_is_native()) skip(); /* a device's driver may do both */
    struct sigaction before[32] = {0}, after[32] = {0};
    for (int number = 1; number < TEST_COUNT(before); number++) sigaction(number, NULL, &before[number]);
    FILE *captured = tmpfile();
    check_true(captured != NULL);
    fflush(NULL);
    const int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    for (int i = 0; i < 2; i++) dup2(fileno(captured), STDOUT_FILENO + i);
    const bool is_right = visits(MPI_COMM_WORLD, 2);
    const tsr_status refusal = tsr_tensor_create(test_context(), TSR_INT8, TSR_SHAPE(-1), NULL);
    fflush(NULL);
    for (int i = 0; i < 2; i++) {
        dup2(saved[i], STDOUT_FILENO + i);
        close(saved[i]);
    }
    check_true(is_right && refusal != TSR_OK);
    check_equal(lseek(fileno(captured), 0, SEEK_END), 0);
    fclose(captured);
    for (int number = 1; number < TEST_COUNT(after); number++) {
        sigaction(number, NULL, &after[number]);
        check_that(before[number].sa_handler == after[number].sa_handler, "signal %d", number);
    }
}

static void adopted_memory_outlives_its_tensor(void **state)
{
    (void)state;
    double mine[4] = {1, 2, 3, 4};
    tsr_tensor *a = NULL, *result = NULL;
    tsr_plan *plan = NULL;
    check_ok(tsr_tensor_adopt(test_context(), TSR_FLOAT64, 1, NULL, NULL, (int64_t[]){4}, mine, NULL, &a));
    /* The operand dies here with no handle left, so a plan would compute in its place if it were Tessera's. */
    check_ok(tsr_plan_create(test_context(), "a = a * 2\na += 1", &plan));
    check_ok(tsr_plan_bind(plan, "a", a));
    tsr_tensor_release(a);
    check_ok(tsr_plan_run(plan));
    check_ok(tsr_plan_get(plan, "a", &result));
    double last = 0;
    check_ok(tsr_tensor_read_box(result, (int64_t[]){3}, (int64_t[]){1}, TSR_ROW_MAJOR, &last));
    tsr_tensor_release(result);
    tsr_plan_release(plan);
    check_true(last == 9 && mine[0] == 1 && mine[3] == 4);
    test_free_all();
}

int main(void)
{
    caller = pthread_self();
    tsr_context *ctx = NULL;
    int is_started = 1;
    refused_without_mpi = tsr_context_create(MPI_COMM_WORLD, NULL, &ctx) == TSR_ERR_MPI;
    MPI_Initialized(&is_started);
    refused_without_mpi &= !is_started;

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mpi_is_not_started_unasked),
        cmocka_unit_test(the_callers_pending_messages_are_undisturbed),
        cmocka_unit_test(halves_of_a_communicator_do_different_work_at_once),
        cmocka_unit_test(mpi_is_called_from_the_callers_thread_alone),
        cmocka_unit_test(error_handlers_stay_as_they_were),
        cmocka_unit_test(thread_counts_stay_as_they_were),
        cmocka_unit_test(threads_stay_inside_the_inherited_mask),
        cmocka_unit_test(nothing_is_printed_and_no_signal_is_taken),
        cmocka_unit_test(adopted_memory_outlives_its_tensor),
    };
    return test_ranks_main("guest", tests, TEST_COUNT(tests));
}
