/* Forks one child for each request, watches its limits, and leaves no process behind.
   It is process 1 of the sandbox, so no child can signal it or escape it. */
#include "protocol.h"
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WATCH_EVERY_MS = 20, PAGES_PER_MB = 256 };

/* Raw system calls throughout: the program may define functions with libc's names, and a
   sanitizer's heap must look the same to every child. */
static long now_ms(void) {
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long number_at(const char **text) {
    long number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (**text - '0');
    return number;
}

static long resident_pages(int proc, const char *pid) {
    char text[128] = {0};
    int folder = syscall(SYS_openat, proc, pid, O_RDONLY | O_DIRECTORY);
    int file = syscall(SYS_openat, folder, "statm", O_RDONLY);
    syscall(SYS_read, file, text, sizeof text - 2);
    syscall(SYS_close, file);
    syscall(SYS_close, folder);
    const char *at = text;
    number_at(&at);
    at++;
    return number_at(&at);
}

/* With no sandbox the children are known only by their process group. */
static int over_limit(const struct request *limits, int child, int sandboxed) {
    char entries[4096] __attribute__((aligned(8)));
    long pages = 0, processes = 0, size;
    int proc = syscall(SYS_openat, AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
    while ((size = syscall(SYS_getdents64, proc, entries, sizeof entries)) > 0)
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name, *digits = name;
            long pid = number_at(&digits);
            if (pid > 1 && (sandboxed || syscall(SYS_getpgid, pid) == child)) {
                processes++;
                pages += resident_pages(proc, name);
            }
        }
    syscall(SYS_close, proc);
    if (processes > limits->processes)
        return TOO_MANY_PROCESSES;
    return pages / PAGES_PER_MB > limits->memory_mb ? OUT_OF_MEMORY : 0;
}

/* System V objects outlive their process, and would carry one input's state to the next. */
static void remove_ipc_objects(void) {
    long details[32], id;
    for (long at = syscall(SYS_shmctl, 0, SHM_INFO, details); at >= 0; at--)
        if ((id = syscall(SYS_shmctl, at, SHM_STAT_ANY, details)) >= 0)
            syscall(SYS_shmctl, id, IPC_RMID, 0);
    for (long at = syscall(SYS_msgctl, 0, MSG_INFO, details); at >= 0; at--)
        if ((id = syscall(SYS_msgctl, at, MSG_STAT_ANY, details)) >= 0)
            syscall(SYS_msgctl, id, IPC_RMID, 0);
    for (long at = syscall(SYS_semctl, 0, 0, SEM_INFO, details); at >= 0; at--)
        if ((id = syscall(SYS_semctl, at, 0, SEM_STAT_ANY, details)) >= 0)
            syscall(SYS_semctl, id, 0, IPC_RMID, 0);
}

static struct reply watch(const struct request *limits, int child, int sandboxed) {
    /* The child's end, and a hang-up, after which nobody would stop a run that has no deadline. */
    struct pollfd ends[] = {{syscall(SYS_pidfd_open, child, 0), POLLIN, 0}, {CONTROL_FD, 0, 0}};
    long deadline = now_ms() + limits->timeout_ms;
    int status = 0, stopped = 0;
    while (!stopped && syscall(SYS_wait4, child, &status, WNOHANG, 0) != child)
        if (syscall(SYS_poll, ends, 2, WATCH_EVERY_MS) <= 0)
            stopped = now_ms() > deadline ? TIMED_OUT : over_limit(limits, child, sandboxed);
        else if (ends[1].revents)
            stopped = TIMED_OUT;
    syscall(SYS_close, ends[0].fd);
    syscall(SYS_kill, sandboxed ? -1 : -child, SIGKILL);
    while (syscall(SYS_wait4, sandboxed ? -1 : -child, 0, __WALL, 0) > 0) {}
    if (sandboxed)
        remove_ipc_objects();
    if (stopped)
        return (struct reply){stopped, 0};
    if (WIFSIGNALED(status))
        return (struct reply){SIGNALLED, WTERMSIG(status)};
    return (struct reply){EXITED, WEXITSTATUS(status)};
}

/* Tells how many threads there are, since a fork would keep only one, and hands over the work
   folder, which only the sandbox sees. */
static void greet(void) {
    struct stat tasks = {0};
    syscall(SYS_stat, "/proc/self/task", &tasks);
    char threads = tasks.st_nlink - 2;
    char space[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = {0};
    struct iovec part = {&threads, 1};
    struct msghdr message = {0, 0, &part, 1, space, sizeof space, 0};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    int folder = syscall(SYS_openat, AT_FDCWD, ".", O_RDONLY | O_DIRECTORY);
    *(int *)CMSG_DATA(rights) = folder;
    syscall(SYS_sendmsg, CONTROL_FD, &message, 0);
    syscall(SYS_close, folder);
}

/* Returns only in a child, which stands in its scratch folder with its standard input open. */
static void serve(void) {
    int sandboxed = syscall(SYS_getpid) == 1;
    struct request limits;
    syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    greet();
    while (syscall(SYS_read, CONTROL_FD, &limits, sizeof limits) == sizeof limits) {
        int child = fork();
        if (child < 0)
            break;
        if (!child) {
            syscall(SYS_close, CONTROL_FD);
            syscall(SYS_setsid);
            syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
            syscall(SYS_close, 0);
            if (syscall(SYS_openat, AT_FDCWD, "stdin", O_RDONLY) < 0)
                syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY);
            syscall(SYS_chdir, "scratch");
            return;
        }
        struct reply reply = watch(&limits, child, sandboxed);
        syscall(SYS_write, CONTROL_FD, &reply, sizeof reply);
    }
    syscall(SYS_exit_group, 0);
}
