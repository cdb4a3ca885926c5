/* The one place that enters a parallel region. */
#include <omp.h>

#include "backends/native/state.h"

/* OpenMP lends the same workers to every state that one caller uses, so each remembers whom it is bound for. */
static void bind_worker(const tsr_native_state *state, int thread)
{
    static _Thread_local uint64_t bound_serial;
    static _Thread_local int bound_thread;
    if (!state->setup.bind_thread || (bound_serial == state->serial && bound_thread == thread)) return;
    state->setup.bind_thread(state->setup.binding, thread);
    bound_serial = state->serial;
    bound_thread = thread;
}

void tsr_native_parallel(const tsr_native_state *state, int threads, tsr_native_work *work, void *argument)
{
    if (threads <= 1 || state->setup.threads == 1) {
        work(argument, 0, 1);
        return;
    }
    /* The team is always whole: libgomp ends the threads that a smaller one leaves out. */
#pragma omp parallel num_threads(state->setup.threads)
    {
        const int thread = omp_get_thread_num();
        const int working = omp_get_num_threads() < threads ? omp_get_num_threads() : threads;
        if (thread > 0) bind_worker(state, thread);
        if (thread < working) work(argument, thread, working);
    }
}
