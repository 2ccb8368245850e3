/* The file $LINEHOUND_TRACE, in which the mutator asks what strings a run uses, and the fuzzed
   program answers. The program can write anything to it. */
#pragma once
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STRING_BYTES = 80, MAX_USES = 2048, MAX_TRACED_FUNCTIONS = 1 << 16 };

/* The first two arguments of a call. One that is no string is empty. */
typedef struct { char strings[2][STRING_BYTES]; uint8_t is_constant[2]; } Use;

typedef struct {
    uint32_t is_wanted, count;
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
