/* The watch ends a job whose ranks would wait for ever in Tessera, and never one that is only slow.
 *
 * Ranks wait for each other at a *venue*: to make a context of some ranks, to agree in a context, or to end. Each
 * counts the *meetings* that it has entered there. A rank that has waited a while sends a probe to the venue's next
 * rank, which passes it on only while it waits too. A probe that comes back, by way of a rank that has yet to enter the
 * meeting that it was sent from, proves a deadlock. This is the edge chasing of Chandy, Misra and Haas.
 *
 * Probes travel on *channels*. Those are private communicators, one for each set of ranks that has had a context, and
 * last until MPI ends. Where there is none, a rank can still learn that another has left; see leavers.h. */
#ifndef TSR_DIST_PYTHON_EXTENSION_WATCH_H
#define TSR_DIST_PYTHON_EXTENSION_WATCH_H

#include "dist/python/extension/job.h"

#include "dist/comm/context.h"

/* Wait until all ranks of `comm` have come to make a context, and set `*out` to that context's watch. It is NULL if
 * `comm` has one rank, is unfit for a context, or reaches into another job. `nonce` is a random number. The caller
 * holds the interpreter's lock. */
tsr_status py_watch_create(MPI_Comm comm, uint64_t nonce, tsr_watch **out);
/* Both accept NULL, and are local. The first says that the context's next meeting is to close it. */
void py_watch_note_closing(tsr_watch *watch);
void py_watch_release(tsr_watch *watch);
/* Note that the program is over, and that this rank only closes its contexts from now on. */
void py_watch_note_end(void);
/* Tell the other ranks that this one has left, and free the channels. It is called as MPI_Finalize() begins. */
void py_watch_finish(void);

#endif
