/* The memory in which the mutator hands inputs to the other side (replayer.c), and gets back what
   their runs have shown. It is the file of flags that the two sandboxes share. */
#pragma once
#include "coverage.h"
#include "editing.h"
#include "restoring.h"
#include <semaphore.h>

enum { BATCH_RUNS = 256, MAX_COMPARED_INPUT = 64 << 10, MAX_KEPT_OUTPUT = 16 << 10 };
enum { MAX_CHANGED_LINES = 512, PLACE_WORDS = 512 };
enum { OF_STDOUT, OF_STDERR, OF_FILES, OUTPUTS };

/* A set of unchanged lines, with a bit for each. */
typedef struct { uint64_t words[PLACE_WORDS]; } Places;

/* `rest` is a hash of what is not kept. */
typedef struct { uint64_t size, kept, rest; unsigned char bytes[MAX_KEPT_OUTPUT]; } Output;

typedef struct {
    uint32_t ending, line_count;
    /* For a changed line that it has run: 1 more than the trials that have. Else 0. */
    uint8_t has_run[MAX_CHANGED_LINES];
    Places places;
    Output outputs[OUTPUTS];
} Outcome;

typedef struct {
    /* A test's earlier steps look here for the place of their flags, and are to find none. */
    struct module no_module;
    sem_t asked, answered;
    uint32_t is_served, count;
    /* Those for which the other side has a flag. */
    Places flagged;
    struct { uint32_t size; unsigned char input[MAX_COMPARED_INPUT]; Outcome outcome; } runs[BATCH_RUNS];
} Batch;

_Static_assert(sizeof(Batch) <= 32 << 20, "BATCH_BYTES of invocation.py");

/* So many calls of a custom mutator leave AFL++ no turn of its own. */
enum { ENDLESS_TURN = 1 << 30 };

static Batch *batch;
static int printed[2];

/* Call it before watch_lines(), which takes the descriptor over. */
static void open_batch(void) {
    printed[OF_STDOUT] = open_printed(1), printed[OF_STDERR] = open_printed(2);
    if (printed[OF_STDOUT] >= 0)
        batch = mmap(0, sizeof *batch, PROT_READ | PROT_WRITE, MAP_SHARED, FLAGS_FD, 0);
    batch = batch == MAP_FAILED ? NULL : batch;
}

static void clear_last_run(void) {
    for (int stream = 0; batch && stream < 2; stream++)
        if (lseek(printed[stream], 0, SEEK_END))
            ftruncate(printed[stream], 0);
    if (trace)
        trace->ending = NOT_ENDED;
    clear_lines();
    restore_files();
}

static Span beginning_of(int file) {
    static unsigned char content[MAX_BYTES];
    ssize_t size = pread(file, content, sizeof content, 0);
    return (Span){content, size > 0 ? size : 0};
}

static void read_printed(int file, Output *into) {
    Span all = beginning_of(file);
    into->size = all.size;
    size_t kept = into->kept = all.size < MAX_KEPT_OUTPUT ? all.size : MAX_KEPT_OUTPUT;
    memcpy(into->bytes, all.at, kept);
    into->rest = hash_of(between(all.at + kept, end_of(all)), 0);
}

/* Only where restoring.h removes them is it known that the last run has written them. */
static void read_files(Output *into) {
    into->size = into->rest = 0;
    DIR *folder = restored_folder();
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_REG) {
            int file = open(entry->d_name, O_RDONLY | O_NONBLOCK);
            Span content = beginning_of(file);
            close(file);
            into->size += content.size;
            into->rest += hash_of(content, hash_of(spelled(entry->d_name), 0));
        }
    closedir(folder);
}

static void add_place(Places *to, const Watched *line) {
    to->words[line->place / 64 % PLACE_WORDS] |= (uint64_t)1 << line->place % 64;
}

static void list_flagged(Places *into) {
    for (const Watched *line = watched; line < watched + watched_count; line++)
        if (line->distance != CHANGED_LINE)
            add_place(into, line);
}

static void read_outcome(Outcome *into) {
    size_t changed = 0;
    memset(into->has_run, 0, sizeof into->has_run);
    memset(&into->places, 0, sizeof into->places);
    for (const Watched *line = watched; line < watched + watched_count; line++) {
        uint8_t *has_run = line->distance == CHANGED_LINE ? &into->has_run[changed++ % MAX_CHANGED_LINES] : NULL;
        if (flags[line->flag] && has_run)
            *has_run = line->trials < UINT8_MAX ? line->trials + 1 : UINT8_MAX;
        else if (flags[line->flag])
            add_place(&into->places, line);
    }
    into->line_count = changed < MAX_CHANGED_LINES ? changed : MAX_CHANGED_LINES;
    read_printed(printed[OF_STDOUT], &into->outputs[OF_STDOUT]);
    read_printed(printed[OF_STDERR], &into->outputs[OF_STDERR]);
    read_files(&into->outputs[OF_FILES]);
    into->ending = trace->ending;
}
