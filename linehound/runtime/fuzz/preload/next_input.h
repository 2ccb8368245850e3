/* Lets a process that serves many inputs talk to afl-fuzz itself.

   In AFL++'s persistent mode it stops itself, and the fork server reports that and continues it.
   Those signals and wake-ups take longer than a small input does.

   For each run, afl-fuzz sends an order, and then reads a process id and a wait status. */
#include "outcome.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* AFL++'s fork server closes its pipes in each child, so copies are kept. */
enum { AFL_ORDERS_FD = 198, AFL_ANSWERS_FD = 199, ORDERS_FD = 194, ANSWERS_FD = 195 };
enum { NO_ORDER_YET = -1 };

static pid_t fork_server;
static volatile struct {
    /* The child for which the fork server waits, having sent its id. */
    pid_t awaited;
    /* The call that takes it from the pipe also puts it here, so no kill comes between the two. */
    int32_t order;
} *with_server;

static void leave(void) { syscall(SYS_exit_group, 0); }

/* Called before the fork server starts. Says whether there will be one. */
static int keep_pipes(void) {
    if (syscall(SYS_dup3, AFL_ORDERS_FD, ORDERS_FD, O_CLOEXEC) < 0)
        return 0;
    syscall(SYS_dup3, AFL_ANSWERS_FD, ANSWERS_FD, O_CLOEXEC);
    fork_server = getpid();
    with_server = (void *)syscall(SYS_mmap, 0L, sizeof *with_server, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0L);
    return 1;
}

static void take_order(void) {
    for (long size; (size = syscall(SYS_read, ORDERS_FD, &with_server->order, 4L)) <= 0;)
        if (!size || errno != EINTR)
            leave();
}

static void wait_for_input(void) {
    pid_t self = getpid();
    if (with_server->awaited == self) {
        /* The id for the next run goes with the status of this one, which saves a wake-up. */
        int32_t answers[] = {W_STOPCODE(SIGSTOP), self};
        with_server->order = NO_ORDER_YET;
        if (syscall(SYS_write, ANSWERS_FD, answers, sizeof answers) > 0)
            return take_order();
        with_server->order = 0;
    }
    /* The fork server has yet to send the id for this run, or the program has closed the pipe. */
    kill(self, SIGSTOP);
}

/* afl-fuzz may kill a child for a time-out just after it has answered. The fork server would then
   report one run too many, so it stands in for the next run, which covers nothing. */
static pid_t wait_as_fork_server(pid_t child, int *status, int options) {
    with_server->awaited = child;
    pid_t changed = syscall(SYS_wait4, child, status, options, NULL);
    with_server->awaited = 0;
    if (changed > 0 && status)
        note_status(*status);
    if (changed > 0 && status && with_server->order == NO_ORDER_YET) {
        take_order();
        *status = 0;
    }
    return changed;
}
