/* For LD_PRELOAD. MPICH on UCX waits for a message by spinning, and has no setting against it, so ranks that share a
 * core take a whole time slice for each message. This gives the core away whenever a poll finds nothing. */
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*poll_once)(void *);
    /* RTLD_NEXT would miss a UCX that Python has loaded for an extension alone. */
    if (!poll_once) *(void **)&poll_once = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_worker_progress");
    const unsigned events = poll_once(worker);
    if (events == 0) sched_yield();
    return events;
}
