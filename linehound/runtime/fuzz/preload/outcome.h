/* Lets the mutator see how a run has ended and what it has printed, of which AFL++ tells nothing. */
#pragma once
#include "../trace.h"
#include "layout.h"
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

/* std::cout and std::ostream::flush(). */
OPTIONAL extern char _ZSt4cout[];
OPTIONAL void _ZNSo5flushEv(void *stream);

static Trace *trace;
static int keeps_outputs;

/* The first word counts, since a run that is cut short goes on to exit. */
static void note_ending(uint32_t ending) {
    if (trace && trace->ending == NOT_ENDED)
        trace->ending = ending;
}

/* AFL++ kills a run that takes too long. */
static void note_status(int status) {
    if (WIFEXITED(status))
        note_ending(SUCCEEDED + WEXITSTATUS(status));
    else if (WIFSIGNALED(status))
        note_ending(WTERMSIG(status) == SIGKILL ? CUT_SHORT : CRASHED);
}

/* Does what exit() would do, for a process that lives on. */
static void note_exit(int status) {
    if (keeps_outputs && _ZSt4cout && _ZNSo5flushEv)
        _ZNSo5flushEv(_ZSt4cout);
    if (keeps_outputs)
        fflush(NULL);
    note_status(W_EXITCODE(status & 255, 0));
}

static void keep_outputs(void) {
    for (int stream = 1; stream <= 2; stream++) {
        int file = open_printed(stream);
        if (file < 0)
            return;
        dup2(file, stream);
        close(file);
    }
    keeps_outputs = 1;
    /* AFL++ would take a run that prints without end for a crash. */
    signal(SIGXFSZ, SIG_IGN);
}
