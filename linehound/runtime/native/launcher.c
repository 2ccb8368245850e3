/* launcher fork|exec CONTROL_FD FLAGS_FD STACK_BYTES FILE_BYTES PROGRAM [ARGUMENT...]

   Sets the limits. Then either becomes the program, which serves, or serves by itself and
   starts the program anew for each run. */
#include "serve.h"
#include <stdio.h>
#include <sys/resource.h>

static void move_descriptor(const char *from, int to) {
    if (atoi(from) != to) {
        dup2(atoi(from), to);
        close(atoi(from));
    }
}

static void limit(int resource, rlim_t amount) {
    struct rlimit both = {amount, amount};
    setrlimit(resource, &both);
}

int main(int count, char **words) {
    if (count < 7)
        return 2;
    move_descriptor(words[2], CONTROL_FD);
    move_descriptor(words[3], FLAGS_FD);
    limit(RLIMIT_STACK, atol(words[4]));
    limit(RLIMIT_FSIZE, atol(words[5]));
    /* A limit of 1, unlike 0, also keeps a piped core_pattern from running. */
    limit(RLIMIT_CORE, 1);
    if (!strcmp(words[1], "exec"))
        serve();
    execv(words[6], words + 6);
    perror(words[6]);
    return 127;
}
