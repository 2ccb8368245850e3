/* AFL++ gives a program no standard input but the file that it mutates. A test may have another. */
#include "interpose.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *path;

/* In each child of the fork server, and not in that one's own children. */
static void open_anew(void) {
    if (!path)
        return;
    syscall(SYS_close, 0);
    syscall(SYS_openat, AT_FDCWD, path, O_RDONLY);
    path = 0;
}

__attribute__((constructor)) static void start(void) {
    if ((path = getenv("LINEHOUND_STDIN"))) {
        unsetenv("LINEHOUND_STDIN");
        pthread_atfork(0, 0, open_anew);
    }
}
