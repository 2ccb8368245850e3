/* The file $LINEHOUND_TRACE, in which the fuzzed program tells the mutator how a run has ended and,
   if it is asked, what strings it has used. The program can write anything to it. */
#pragma once
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STRING_BYTES = 80, MAX_USES = 2048, MAX_TRACED_FUNCTIONS = 1 << 16 };

/* Any other exit status is added to the last. */
enum { NOT_ENDED, CUT_SHORT, CRASHED, SUCCEEDED };

/* The first two arguments of a call. One that is no string is empty. */
typedef struct { char strings[2][STRING_BYTES]; uint8_t is_constant[2]; } Use;

typedef struct {
    uint32_t ending, is_wanted, count;
    /* The next run is to do nothing. */
    uint32_t is_skipped;
    /* Microseconds of processor time for the next run. 0: as long as AFL++ allows. */
    uint32_t time_limit;
    Use uses[MAX_USES];
    /* What the program's processes learn for each other. */
    uint32_t spoilt_in_a_row;
    struct { uint8_t misses, takes_strings; } functions[MAX_TRACED_FUNCTIONS];
} Trace;

/* The file that a variable names, or NULL. */
static void *shared_file(const char *variable, size_t size) {
    int file = open(getenv(variable) ?: "", O_RDWR | O_CREAT, 0644);
    void *mapped = file < 0 || ftruncate(file, size)
        ? MAP_FAILED : mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static Trace *shared_trace(void) { return shared_file("LINEHOUND_TRACE", sizeof(Trace)); }

/* While runs are compared, a file takes in each of the streams 1 and 2. */
static int open_printed(int stream) {
    const char *path = getenv(stream == 1 ? "LINEHOUND_STDOUT" : "LINEHOUND_STDERR");
    return path ? open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : -1;
}
