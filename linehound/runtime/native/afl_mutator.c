/* An AFL++ custom mutator that mutates nothing: it hands a running fuzzer the files 0, 1, 2, ...
   of $LINEHOUND_INBOX as they appear. AFL++'s own import looks only once a minute. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned next;

static const char *path_of(unsigned number) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%u", getenv("LINEHOUND_INBOX"), number);
    return path;
}

void *afl_custom_init(void *afl, unsigned seed) { return &next; }
void afl_custom_deinit(void *state) {}

unsigned afl_custom_fuzz_count(void *state, const unsigned char *entry, size_t size) {
    unsigned waiting = 0;
    while (!access(path_of(next + waiting), R_OK))
        waiting++;
    return waiting;
}

size_t afl_custom_fuzz(void *state, unsigned char *entry, size_t size, unsigned char **out,
                       unsigned char *other, size_t other_size, size_t max_size) {
    static unsigned char content[1 << 20];
    *out = content;
    int file = open(path_of(next), O_RDONLY);
    if (file < 0)
        return 0;
    next++;
    ssize_t got = read(file, content, max_size < sizeof content ? max_size : sizeof content);
    close(file);
    return got < 0 ? 0 : got;
}

const char *afl_custom_describe(void *state, size_t max_length) { return "inbox"; }
