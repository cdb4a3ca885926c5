/* Running a command that may hang. */
#ifndef TSR_KERNELS_JIT_WORKER_COMMAND_H
#define TSR_KERNELS_JIT_WORKER_COMMAND_H

typedef enum tsr_command_end { TSR_COMMAND_SUCCEEDED, TSR_COMMAND_FAILED, TSR_COMMAND_KILLED } tsr_command_end;

/* Run `words`, which end with NULL, with all their input and output where this process's standard error goes. The
 * command and all that it started are killed after `seconds`, or when this process is asked to end. */
tsr_command_end tsr_command_run(const char *const *words, double seconds);

#endif
