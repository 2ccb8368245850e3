/* Gives AFL++ what its runtime does not take from clang's own instrumentation: compared strings,
   and which of the program's edges to count. */
#include "protocol.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern void *__afl_cmp_map;
void __cmplog_rtn_hook(const void *, const void *);
void __cmplog_rtn_hook_str(const void *, const void *);

/* AFL++ files a comparison under the address that called its hook. The hooks below are compiled
   to jumps, yet all come from the sanitizer, so each kind of call shares one short log. */
static int logging;
#define LOG(hook, a, b) do { \
    if (__afl_cmp_map && !logging) { logging = 1; hook(a, b); logging = 0; } } while (0)

void __sanitizer_weak_hook_memcmp(void *pc, const void *a, const void *b, size_t n, int result) {
    if (result && n > 1) LOG(__cmplog_rtn_hook, a, b);
}
void __sanitizer_weak_hook_strncmp(void *pc, const char *a, const char *b, size_t n, int result) {
    if (result && n > 1) LOG(__cmplog_rtn_hook_str, a, b);
}
void __sanitizer_weak_hook_strcmp(void *pc, const char *a, const char *b, int result) {
    if (result) LOG(__cmplog_rtn_hook_str, a, b);
}
void __sanitizer_weak_hook_strcasecmp(void *pc, const char *a, const char *b, int result) {
    if (result) LOG(__cmplog_rtn_hook_str, a, b);
}
