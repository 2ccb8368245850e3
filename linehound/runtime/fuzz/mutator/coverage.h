/* What the last run covered: AFL++'s map tells what was new, and the line flags how close it came. */
#pragma once
#include "../trace.h"
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>

enum { MAX_MAP_BYTES = 1 << 21, FAR = 64, CHANGED_LINE = -1 };

/* As focus.py writes them: a line's flag, by how many calls it is away from the change, how many
   trials have run it before this round, and a number that it has on the other side too. */
typedef struct { uint32_t flag; int32_t distance; uint32_t trials, place; } Watched;
typedef struct { int nearest, lines_at_target; float sum; } Closeness;

static Trace *trace;
static const Watched *watched;
static size_t watched_count, changed_count, map_size;
static uint8_t *flags, *has_run, *map, known_edges[MAX_MAP_BYTES];

static size_t size_of_file(const char *variable) {
    struct stat status;
    return stat(getenv(variable) ?: "", &status) ? 0 : status.st_size;
}

/* Before AFL++ starts the program, which inherits the file (native/link/line_flags.c). */
static void watch_lines(void) {
    size_t size = size_of_file("LINEHOUND_WATCHED");
    watched = size ? shared_file("LINEHOUND_WATCHED", size) : NULL;
    flags = watched ? shared_file("LINEHOUND_FLAGS", size_of_file("LINEHOUND_FLAGS")) : NULL;
    if (!flags)
        return;
    /* The program can write to the file, and so gets no say in it from here on. */
    watched = memcpy(malloc(size), watched, size);
    has_run = calloc(watched_count = size / sizeof *watched, 1);
    for (size_t i = 0; i < watched_count; i++)
        changed_count += watched[i].distance == CHANGED_LINE;
    int file = open(getenv("LINEHOUND_FLAGS"), O_RDWR);
    dup2(file, FLAGS_FD);
    close(file);
}

static void clear_lines(void) {
    for (size_t i = 0; i < watched_count; i++)
        flags[watched[i].flag] = 0;
}

static Closeness closeness_of_run(void) {
    Closeness closeness = {FAR, 0, 0};
    for (size_t i = 0; i < watched_count; i++)
        if (flags[watched[i].flag]) {
            int distance = watched[i].distance;
            closeness.nearest = distance < closeness.nearest ? distance : closeness.nearest;
            closeness.lines_at_target += distance <= 0;
            closeness.sum += 4.0f / (1u << 2 * (distance < 14 ? distance + 1 : 15));
        }
    return closeness;
}

enum novelty { NO_NEW_LINE, NEW_TO_THE_ROUND, NEW_TO_THE_SEARCH };

/* Whether it was the first to run a line on the way. The search heeds none beyond `farthest`. */
static enum novelty novelty_of_run(int farthest) {
    enum novelty novelty = NO_NEW_LINE;
    for (size_t i = 0; i < watched_count; i++)
        if (flags[watched[i].flag] && !has_run[i]) {
            int is_unjudged = !watched[i].trials && watched[i].distance <= farthest;
            novelty = is_unjudged || novelty == NEW_TO_THE_SEARCH ? NEW_TO_THE_SEARCH : NEW_TO_THE_ROUND;
            has_run[i] = 1;
        }
    return novelty;
}

/* AFL++ replaces its map while it starts, and names the one in use in its environment. */
static void find_map(void) {
    static int known_id = -1;
    int id = atoi(getenv("__AFL_SHM_ID") ?: "-1");
    struct shmid_ds status;
    if (id == known_id || shmctl(known_id = id, IPC_STAT, &status))
        return;
    map = shmat(id, 0, SHM_RDONLY);
    map_size = map == (void *)-1 ? 0 : status.shm_segsz < MAX_MAP_BYTES ? status.shm_segsz : MAX_MAP_BYTES;
}

static int has_run_a_new_edge(void) {
    int is_new = 0;
    find_map();
    for (size_t word = 0; word + 8 <= map_size; word += 8)
        for (size_t edge = word; *(uint64_t *)(map + word) && edge < word + 8; edge++)
            if (map[edge] && !known_edges[edge])
                is_new = known_edges[edge] = 1;
    return is_new;
}
