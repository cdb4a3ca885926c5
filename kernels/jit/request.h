/* How the library asks the program in worker/ for a compilation:
 *
 *     tessera-compile MODE KEY FUNCTION COMPILER [OPTION...]
 *
 * KEY is the checked name of the cache's key. Standard input is a file in memory that holds the source, and the worker
 * replaces that with the library. It then writes one byte, the outcome, to standard output. */
#ifndef TSR_KERNELS_JIT_REQUEST_H
#define TSR_KERNELS_JIT_REQUEST_H

#define TSR_WORKER_PATH "tessera/tessera-compile" /* It is relative to the library's folder. */

/* The modes. A worker that is awaited never answers that the node is busy. */
#define TSR_WORKER_AWAITED "awaited"
#define TSR_WORKER_BACKGROUND "background"

enum { TSR_REQUEST_MODE = 1, TSR_REQUEST_KEY, TSR_REQUEST_FUNCTION, TSR_REQUEST_COMMAND, TSR_REQUEST_MOST_WORDS = 24 };

typedef enum tsr_compile_outcome {
    TSR_COMPILE_FAILED,
    TSR_COMPILE_DONE,
    TSR_COMPILE_BUSY,   /* Another process is compiling this source, or too many others. Ask again later. */
    TSR_COMPILE_RUNNING /* The worker has not answered yet. */
} tsr_compile_outcome;

#endif
