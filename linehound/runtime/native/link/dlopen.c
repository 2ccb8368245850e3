/* AddressSanitizer ends a program that loads a plug-in with RTLD_DEEPBIND. */
#define _GNU_SOURCE
#include <dlfcn.h>

void *__real_dlopen(const char *path, int mode);

__attribute__((visibility("hidden"))) void *__wrap_dlopen(const char *path, int mode) {
    return __real_dlopen(path, mode & ~RTLD_DEEPBIND);
}
