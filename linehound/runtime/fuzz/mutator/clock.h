/* The fuzzer's own time, which stands still while it waits for the other side. */
#pragma once
#include <time.h>

enum { SECOND = 1000000 };

static long waited;

static long microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000 - waited;
}

static long age(void) {
    static long birth;
    return microseconds() - (birth = birth ?: microseconds());
}
