/* The main() of a libFuzzer-style harness. It sits in an archive, so a program that has its own
   never sees it. The input is the last argument, or standard input. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IF_LINKED __attribute__((weak))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
IF_LINKED int LLVMFuzzerInitialize(int *argc, char ***argv);

IF_LINKED extern int __afl_sharedmem_fuzzing;
IF_LINKED extern uint8_t *__afl_fuzz_ptr;
IF_LINKED extern uint32_t *__afl_fuzz_len;
IF_LINKED int __afl_persistent_loop(unsigned runs);

/* What a harness leaks or leaves behind goes with its process. */
enum { RUNS_OF_A_PROCESS = 10000 };

/* Before AFL++'s fork server, which tells afl-fuzz how inputs are to come. */
__attribute__((constructor(101))) static void ask_for_inputs_in_memory(void) {
    static const char *volatile sought_by_afl_fuzz = "##SIG_AFL_PERSISTENT##";
    if (sought_by_afl_fuzz && &__afl_sharedmem_fuzzing && getenv("LINEHOUND_PERSISTENT"))
        __afl_sharedmem_fuzzing = 1;
}

/* A block of the exact size, so that reading past the input is seen. */
static void run(const uint8_t *input, size_t size) {
    uint8_t *data = memcpy(malloc(size), input, size);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int argc, char **argv) {
    static uint8_t buffer[1 << 20];
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    if (&__afl_fuzz_ptr && __afl_fuzz_ptr) {
        while (__afl_persistent_loop(RUNS_OF_A_PROCESS))
            run(__afl_fuzz_ptr, *__afl_fuzz_len);
        return 0;
    }
    FILE *in = argc > 1 ? fopen(argv[argc - 1], "rb") : stdin;
    if (!in) {
        perror(argv[argc - 1]);
        return 2;
    }
    run(buffer, fread(buffer, 1, sizeof buffer, in));
    return 0;
}
