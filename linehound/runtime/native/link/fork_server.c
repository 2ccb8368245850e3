/* Linked into each program: serves runs from a copy of the process that has loaded its libraries
   and set up the sanitizer. It starts before the program's own constructors. */
#include "serve.h"

__attribute__((constructor(100))) static void fork_server(void) {
    if (syscall(SYS_fcntl, CONTROL_FD, F_GETFD) >= 0)
        serve();
}
