/* This library stands between a tested program and libc, behind the sanitizer's own wrappers. */
#define _GNU_SOURCE
#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))
#define OPTIONAL __attribute__((weak, visibility("default")))
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
/* For what most runs call: looked up once, before the fork server makes its copies. */
#define LOOK_UP_EARLY(name) \
    static void *early_##name; \
    __attribute__((constructor)) static void look_up_##name(void) { early_##name = REAL(name); }
#define EARLY(name) ((__typeof__(&name))early_##name ?: REAL(name))
