/* An AFL++ custom mutator with four jobs.

   It hands the running fuzzer the files 0, 1, 2, ... of $LINEHOUND_INBOX as they appear, since
   AFL++'s own import looks only once a minute.

   It keeps the number of executions in the file $LINEHOUND_COUNT, since AFL++ writes none in its
   first minute.

   It restores the test's other files (restoring.h).

   With $LINEHOUND_TOKENS, a folder of words, it also makes edits of its own. */
#define _GNU_SOURCE
#include "fields.h"
#include "restoring.h"
#include "tokens.h"
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* A sanitized program runs some hundred times a second. A slow entry gets no more time for that. */
enum { EDITS_PER_ENTRY = 256, MS_PER_ENTRY = 400 };

static unsigned next_file;
static int makes_edits, count_file;
static long entry_ends;
static unsigned char buffers[2][MAX_BYTES];

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static const char *numbered(const char *variable, unsigned number) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%u", getenv(variable), number);
    return path;
}

static ssize_t read_file(const char *path, unsigned char *into, size_t room) {
    int file = open(path, O_RDONLY);
    ssize_t size = file < 0 ? -1 : read(file, into, room);
    close(file);
    return size;
}

void *afl_custom_init(void *afl, unsigned seed) {
    static unsigned char stored[MAX_WORDS][129];
    makes_edits = getenv("LINEHOUND_TOKENS") != NULL;
    for (ssize_t size; makes_edits && word_count < MAX_WORDS; word_count++) {
        if ((size = read_file(numbered("LINEHOUND_TOKENS", word_count), stored[word_count], 128)) <= 0)
            break;
        words[word_count] = (Span){stored[word_count], size};
    }
    count_file = open(getenv("LINEHOUND_COUNT"), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    srandom(seed);
    return &next_file;
}

void afl_custom_deinit(void *state) {}

/* Called before each execution. The count appears with the first entry, so that a fuzzer which
   fails on its seeds has none. */
size_t afl_custom_post_process(void *state, unsigned char *input, size_t size,
                               unsigned char **result) {
    static uint64_t executions;
    restore_files();
    executions++;
    if (entry_ends)
        pwrite(count_file, &executions, sizeof executions, 0);
    *result = input;
    return size;
}

unsigned afl_custom_fuzz_count(void *state, const unsigned char *entry, size_t size) {
    unsigned waiting = 0;
    while (!access(numbered("LINEHOUND_INBOX", next_file + waiting), R_OK))
        waiting++;
    entry_ends = now_ms() + MS_PER_ENTRY;
    return waiting + makes_edits * EDITS_PER_ENTRY;
}

size_t afl_custom_fuzz(void *state, unsigned char *entry, size_t size, unsigned char **result,
                       unsigned char *other, size_t other_size, size_t max_size) {
    size_t room = max_size < MAX_BYTES ? max_size : MAX_BYTES;
    *result = buffers[0];
    ssize_t handed = read_file(numbered("LINEHOUND_INBOX", next_file), buffers[0], room);
    if (handed >= 0) {
        next_file++;
        return handed;
    }
    if (!makes_edits || !size || now_ms() > entry_ends)
        return 0;
    int is_binary = !is_text(entry, size);
    int has_donor = other && other_size && is_binary != is_text(other, other_size);
    Span lender = has_donor ? (Span){other, other_size} : (Span){entry, size};
    for (int turn = 0, turns = 1 + below(2) * below(3); turn < turns && size; turn++) {
        out = buffers[turn % 2];
        out_size = 0;
        if (is_binary || !below(3))
            edit_fields((Span){entry, size}, lender, is_binary);
        else
            edit_tokens((Span){entry, size}, lender);
        entry = out;
        size = out_size;
    }
    *result = out;
    return size < room ? size : room;
}

const char *afl_custom_describe(void *state, size_t max_length) { return "linehound"; }
