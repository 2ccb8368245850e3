/* Loaded into a program only under AFL++. With $LINEHOUND_REWIND, one process serves many inputs
   (rewinding.h, next_input.h). A run tells the mutator how it has ended (outcome.h) and, when that
   asks, which strings it uses (tracing.h). */
#define _GNU_SOURCE
#include "rewinding.h"
#include "next_input.h"
#include "tracing.h"
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/time.h>

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_ARGUMENTS = 24 };

OPTIONAL void __asan_unpoison_memory_region(void *at, size_t size);

/* After so many processes that could serve only one input, the next save nothing. */
enum { RUNS_OF_A_PROCESS = 2000, SPOILT_IN_A_ROW = 64, MAX_STACK_BYTES = 1 << 24 };

static int (*program_main)(int, char **, char **);
static void *start[5], *stack_at_start;
static pid_t served;
static const char *arguments_path;
static int rewinds, is_harness_kept, runs, is_traced;

static void cut_short(int signal) {
    note_ending(CUT_SHORT);
    leave();
}

/* See mutator/slow_runs.h. */
static void limit_time(void) {
    static uint32_t last_limit;
    uint32_t limit = trace && !is_traced ? trace->time_limit : 0;
    if (limit && !last_limit)
        signal(SIGPROF, cut_short);
    if (limit || last_limit)
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {limit / 1000000, limit % 1000000}}, 0);
    last_limit = limit;
}

/* If a trace is wanted, a child does the run, and returns 0 like a process that was not asked. */
static int skips_run(void) {
    if (!trace || !trace->is_wanted)
        return trace && trace->is_skipped;
    trace->is_wanted = 0;
    note_ending(CUT_SHORT);
    /* No handler of the program or the sanitizer is to take this for its own fork. */
    pid_t child = syscall(SYS_fork);
    if (child)
        return waitpid(child, 0, 0), 1;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    is_traced = 1;
    set_breakpoints();
    return 0;
}

/* The last of the handlers that main() leaves for exit(). Static destructors are not run. */
static void end_run(int status, void *unused) {
    if (is_traced)
        leave();
    if (getpid() != served)
        return;
    note_exit(status);
    char *here = __builtin_frame_address(0);
    int may_go_on = ++runs < RUNS_OF_A_PROCESS && is_as_it_was()
                    && (size_t)((char *)stack_at_start - here) < MAX_STACK_BYTES;
    trace->spoilt_in_a_row = may_go_on || runs > 1 ? 0 : trace->spoilt_in_a_row + 1;
    if (!may_go_on)
        return;
    /* libc's longjmp would have the sanitizer clear the whole stack, which is far slower. */
    __asan_unpoison_memory_region(here, (char *)stack_at_start - here);
    __builtin_longjmp(start, 1);
}

/* With $LINEHOUND_ARGUMENTS, what is mutated is that file, which has an argument on each line. */
static void read_arguments(int *count, char ***arguments) {
    static char text[4096], *list[MAX_ARGUMENTS + 2];
    if (!arguments_path)
        return;
    int file = open(arguments_path, O_RDONLY);
    long size = file < 0 ? 0 : syscall(SYS_read, file, text, sizeof text - 1);
    close(file);
    list[0] = **arguments, *count = 1, *arguments = list;
    for (char *at = text, *end = text + size; at < end && *count <= MAX_ARGUMENTS; *at++ = 0)
        for (list[(*count)++] = at; at < end && *at != '\n'; at++) {}
    list[*count] = NULL;
}

static int fuzzed_main(int count, char **arguments, char **environment) {
    read_layout();
    keep_outputs();
    served = getpid();
    arguments_path = getenv("LINEHOUND_ARGUMENTS");
    is_harness_kept = getenv("LINEHOUND_PERSISTENT") != NULL;
    /* A parser can write thousands of lines there. */
    static char buffer[BUFSIZ];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    rewinds = getenv("LINEHOUND_REWIND") && trace && trace->spoilt_in_a_row < SPOILT_IN_A_ROW
                  && !on_exit(end_run, NULL) && save_process(arguments, environment);
    is_spoilt = !rewinds;
    stack_at_start = __builtin_frame_address(0);
    if (rewinds && __builtin_setjmp(start)) {
        restore_process();
        wait_for_input();
        reopen_stdin();
    }
    while (skips_run()) {
        if (!rewinds)
            leave();
        wait_for_input();
        reopen_stdin();
    }
    limit_time();
    int own_count = count;
    char **own_arguments = arguments;
    read_arguments(&own_count, &own_arguments);
    /* This frame has to outlive the run. */
    exit(program_main(own_count, own_arguments, environment));
}

/* A harness has a loop of its own, which stops in this way between inputs. */
EXPORTED int raise(int signal) {
    if (signal != SIGSTOP || !is_harness_kept)
        return ((__typeof__(&raise))dlsym(RTLD_NEXT, "raise"))(signal);
    if (is_traced)
        leave();
    note_exit(0);
    /* When that loop ends, AFL++'s runtime stops recording for good. */
    is_spoilt = 1;
    do
        wait_for_input();
    while (skips_run());
    limit_time();
    return 0;
}

EXPORTED pid_t waitpid(pid_t child, int *status, int options) {
    return getpid() == fork_server ? wait_as_fork_server(child, status, options)
                                   : syscall(SYS_wait4, child, status, options, NULL);
}

EXPORTED int __libc_start_main(void *main, int count, char **arguments, void *init, void *fini,
                               void *loader_fini, void *stack_end) {
    int (*real)(void *, int, char **, void *, void *, void *, void *) = dlsym(RTLD_NEXT, __func__);
    program_main = main;
    /* The program may start others, which are not being fuzzed. */
    int is_fuzzed = keep_pipes();
    trace = is_fuzzed ? shared_trace() : NULL;
    return real(is_fuzzed ? fuzzed_main : main, count, arguments, init, fini, loader_fini, stack_end);
}
