/* The main() of a libFuzzer-style harness. It sits in an archive, so a program that has its own
   never sees it. The input is the last argument, or standard input. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

int main(int argc, char **argv) {
    static uint8_t buffer[1 << 20];
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    FILE *in = argc > 1 ? fopen(argv[argc - 1], "rb") : stdin;
    if (!in) {
        perror(argv[argc - 1]);
        return 2;
    }
    size_t size = fread(buffer, 1, sizeof buffer, in);
    /* A block of the exact size, so that reading past the input is seen. */
    uint8_t *data = memcpy(malloc(size), buffer, size);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
    return 0;
}
