/* What runner.py and the code inside the sandbox agree on. */
#define _GNU_SOURCE
#include <stdint.h>

/* Above what programs open by themselves, below AFL++'s 198 and 199. */
enum { FLAGS_FD = 196, CONTROL_FD = 197 };

/* The shared file begins with these, ended by offset 0. */
struct module { unsigned char build_id[20]; uint32_t offset; };

enum ending { EXITED, SIGNALLED, TIMED_OUT, OUT_OF_MEMORY, TOO_MANY_PROCESSES };
struct request { int32_t timeout_ms, memory_mb, processes; };
struct reply { int32_t ending, status; };
