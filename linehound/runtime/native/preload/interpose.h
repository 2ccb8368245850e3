/* This library stands between a tested program and libc, behind the sanitizer's own wrappers. */
#define _GNU_SOURCE
#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))
#define OPTIONAL __attribute__((weak, visibility("default")))
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
