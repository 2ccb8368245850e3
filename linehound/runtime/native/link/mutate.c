/* What libFuzzer offers to a harness. */
#include <stddef.h>
#include <stdint.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room) {
    /* Not rand(), whose sequence is the program's. */
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    if (!size && room)
        data[size++] = 0;
    if (size)
        data[(state >> 8) % size] ^= 1 << (state >> 29);
    return size;
}
