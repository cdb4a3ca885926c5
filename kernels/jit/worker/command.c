#include "kernels/jit/worker/command.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become(const char *const *words)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(words[0], (char *const *)words);
    _exit(EXIT_FAILURE);
}

static void set_alarm(double seconds)
{
    const long long microseconds = (long long)(seconds * 1e6) + 1;
    const struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

tsr_command_end tsr_command_run(const char *const *words, double seconds)
{
    const int awaited[] = {SIGCHLD, SIGALRM, SIGTERM, SIGINT, SIGHUP};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++) sigaddset(&signals, awaited[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* The parts of a killed command are then reaped here. */
    set_alarm(seconds);

    const pid_t child = fork();
    if (child < 0) return TSR_COMMAND_FAILED;
    if (child == 0) become(words);
    setpgid(child, child);
    for (int received = 0; sigwait(&signals, &received) == 0 && received == SIGCHLD;) {
        int status = 0;
        if (waitpid(child, &status, WNOHANG) == child) return status == 0 ? TSR_COMMAND_SUCCEEDED : TSR_COMMAND_FAILED;
    }
    kill(-child, SIGKILL);
    while (waitpid(-child, NULL, 0) > 0) continue;
    return TSR_COMMAND_KILLED;
}
