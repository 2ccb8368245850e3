/* The scratch folder shows the project's files as links into the read-only build (workspace.py).
   Before the program changes one of them, this puts a private copy in the link's place.

   Raw system calls, so that the program's heap is as it would be without. */
#include "interpose.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_inside(const char *path, const char *folder) {
    return folder && !strncmp(path, folder, strlen(folder)) && path[strlen(folder)] == '/';
}

static void link_entries(int from, const char *original, const char *place) {
    char entries[2048] __attribute__((aligned(8))), target[PATH_MAX];
    int folder = syscall(SYS_openat, AT_FDCWD, place, O_RDONLY | O_DIRECTORY);
    for (long size; (size = syscall(SYS_getdents64, from, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            snprintf(target, sizeof target, "%s/%s", original, name);
            syscall(SYS_symlinkat, target, folder, name);
        }
    syscall(SYS_close, folder);
}

static void replace_link(const char *place) {
    char original[PATH_MAX] = {0};
    struct stat details;
    if (syscall(SYS_readlink, place, original, sizeof original - 1) < 0
        || !is_inside(original, getenv("LINEHOUND_PROJECT")))
        return;
    int from = syscall(SYS_openat, AT_FDCWD, original, O_RDONLY | O_NONBLOCK);
    if (syscall(SYS_fstat, from, &details) || syscall(SYS_unlink, place))
        return;
    if (S_ISDIR(details.st_mode)) {
        syscall(SYS_mkdir, place, 0755);
        link_entries(from, original, place);
    } else {
        int to = syscall(SYS_openat, AT_FDCWD, place, O_WRONLY | O_CREAT, details.st_mode);
        while (syscall(SYS_sendfile, to, from, 0, 1 << 24) > 0) {}
        syscall(SYS_close, to);
    }
    syscall(SYS_close, from);
}

/* Not inlined, so that a call that only reads does not pay for these buffers with its stack. */
__attribute__((noinline)) static void own(int folder, const char *path) {
    char whole[PATH_MAX] = {0};
    const char *scratch = getenv("LINEHOUND_SCRATCH");
    int saved = errno;
    /* There are no variables yet when the sanitizer starts, and none of its wrappers work. */
    if (!scratch || !path)
        return;
    if (*path != '/' && (folder != AT_FDCWD || syscall(SYS_getcwd, whole, PATH_MAX) < 0))
        return;
    /* The current folder's own path holds no link. */
    size_t known = strlen(*whole ? whole : scratch);
    snprintf(whole + strlen(whole), sizeof whole - strlen(whole), *whole ? "/%s" : "%s", path);
    if (is_inside(whole, scratch))
        for (char *end = whole + known; *end;) {
            char next = *(end = strchrnul(end + 1, '/'));
            *end = 0;
            replace_link(whole);
            *end = next;
        }
    errno = saved;
}

LOOK_UP_EARLY(openat)
#define OPEN(name, folder, ...) \
    EXPORTED int name(__VA_ARGS__, int flags, ...) { \
        va_list rest; \
        va_start(rest, flags); \
        mode_t mode = va_arg(rest, mode_t); \
        va_end(rest); \
        if (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) \
            own(folder, path); \
        return EARLY(openat)(folder, path, flags, mode); \
    }
OPEN(open, AT_FDCWD, const char *path)
OPEN(open64, AT_FDCWD, const char *path)
OPEN(openat, at, int at, const char *path)
OPEN(openat64, at, int at, const char *path)

#define CHANGING(type, name, parameters, arguments, does_change) \
    LOOK_UP_EARLY(name) \
    EXPORTED type name parameters { \
        if (does_change) \
            own(AT_FDCWD, path); \
        return EARLY(name) arguments; \
    }
CHANGING(FILE *, fopen, (const char *path, const char *how), (path, how), strpbrk(how, "wa+"))
CHANGING(FILE *, fopen64, (const char *path, const char *how), (path, how), strpbrk(how, "wa+"))
CHANGING(FILE *, freopen, (const char *path, const char *how, FILE *old), (path, how, old), strpbrk(how, "wa+"))
CHANGING(FILE *, freopen64, (const char *path, const char *how, FILE *old), (path, how, old), strpbrk(how, "wa+"))
CHANGING(int, creat, (const char *path, mode_t mode), (path, mode), 1)
CHANGING(int, creat64, (const char *path, mode_t mode), (path, mode), 1)
CHANGING(int, mkdir, (const char *path, mode_t mode), (path, mode), 1)
CHANGING(int, chmod, (const char *path, mode_t mode), (path, mode), 1)
CHANGING(int, truncate, (const char *path, off_t size), (path, size), 1)
CHANGING(int, mkstemp, (char *path), (path), 1)
CHANGING(int, mkstemp64, (char *path), (path), 1)
CHANGING(int, chdir, (const char *path), (path), 1)
CHANGING(int, unlink, (const char *path), (path), 1)
CHANGING(int, remove, (const char *path), (path), 1)

EXPORTED int rename(const char *from, const char *to) {
    own(AT_FDCWD, from);
    own(AT_FDCWD, to);
    return REAL(rename)(from, to);
}
