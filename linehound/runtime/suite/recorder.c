/* Preloaded into all that a test starts. Each run of instrumented code gets a folder, which
   recording.py reads: how it was started, the files that it was given, and its line flags.

   A test may build a program, run it and remove it, so modules are found and kept as they load.
   Raw system calls, since a project may define functions with libc's names. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Later runs share one folder, and leave only their flags. */
enum { MAX_RUNS = 1000, MAX_FILES = 16, FILE_BYTES = 256 << 10, WRITER_MS = 40 };
static const char FLAGS[] = "linehound_flags";
static char folder[64], program[PATH_MAX];
static long number = -1, process_id;

static int open_file(const char *path, int how) {
    return syscall(SYS_openat, AT_FDCWD, path, how | O_NONBLOCK, 0600);
}

static int create(const char *name) {
    char path[160];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open_file(path, O_RDWR | O_CREAT);
}

#include "recorder_sockets.h"
#include "recorder_users.h"

static void copy(int from, off_t at, int to, long most) {
    for (long sent; most && (sent = syscall(SYS_sendfile, to, from, &at, most)) > 0;)
        most -= sent;
    syscall(SYS_close, to);
}

static void begin(void) {
    int counter = open_file(RECORDING "/count", O_WRONLY | O_CREAT | O_APPEND);
    syscall(SYS_write, counter, ".", 1);
    number = syscall(SYS_lseek, counter, 0, SEEK_CUR);
    syscall(SYS_close, counter);
    snprintf(folder, sizeof folder, RECORDING "/runs/%06ld", number <= MAX_RUNS ? number : 0);
    syscall(SYS_mkdir, folder, 0700);
}

static int find_flags(int file, Elf64_Shdr *section) {
    Elf64_Ehdr header = {0};
    Elf64_Shdr names = {0};
    syscall(SYS_pread64, file, &header, sizeof header, 0);
    syscall(SYS_pread64, file, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names);
    for (int at = 0; at < header.e_shnum; at++) {
        char name[sizeof FLAGS] = {0};
        syscall(SYS_pread64, file, section, sizeof names, header.e_shoff + at * sizeof names);
        syscall(SYS_pread64, file, name, sizeof name, names.sh_offset + section->sh_name);
        if (!memcmp(name, FLAGS, sizeof name))
            return section->sh_addr % 4096 == 0 && section->sh_size % 4096 == 0;
    }
    return 0;
}

static void share_flags(int file, char *flags, long size) {
    struct stat facts;
    char name[64], path[128];
    syscall(SYS_fstat, file, &facts);
    snprintf(name, sizeof name, "%lx-%lx-%lx", facts.st_ino, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
    snprintf(path, sizeof path, MODULES "/%s", name);
    int kept = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
    if (kept >= 0)
        copy(file, 0, kept, facts.st_size);
    if (number < 0)
        begin();
    snprintf(path, sizeof path, "flags.%s", name);
    int shared = create(path);
    /* With its room reserved, a full disk cannot kill the program as it sets a flag. */
    if (!syscall(SYS_fallocate, shared, 0, 0L, size) ||
        (errno == EOPNOTSUPP && !syscall(SYS_ftruncate, shared, size))) {
        /* A library's constructors have run already. */
        for (long at = 0; at < size; at++)
            if (flags[at])
                syscall(SYS_pwrite64, shared, flags + at, 1, at);
        syscall(SYS_mmap, flags, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, shared, 0L);
    }
    syscall(SYS_close, shared);
}

static int watch_module(struct dl_phdr_info *module, size_t size, void *unused) {
    const char *path = *module->dlpi_name ? module->dlpi_name : program;
    if (!strncmp(path, "/usr/", 5) || !strncmp(path, "/lib", 4))
        return 0;
    Elf64_Shdr section;
    int file = open_file(path, O_RDONLY);
    if (find_flags(file, &section))
        share_flags(file, (char *)module->dlpi_addr + section.sh_addr, section.sh_size);
    syscall(SYS_close, file);
    return 0;
}

static int keep_file(const char *path, int argument) {
    struct stat facts;
    char name[32];
    if (syscall(SYS_stat, path, &facts) || !S_ISREG(facts.st_mode))
        return 0;
    snprintf(name, sizeof name, "file.%d", argument);
    int file = open_file(path, O_RDONLY);
    copy(file, 0, create(name), FILE_BYTES);
    syscall(SYS_close, file);
    return 1;
}

/* Nothing is consumed. Of a pipe, that is kept which its writer has put there after a moment. */
static void keep_stdin(void) {
    struct stat facts = {0};
    int ends[2];
    syscall(SYS_fstat, 0, &facts);
    if (S_ISREG(facts.st_mode))
        copy(0, syscall(SYS_lseek, 0, 0L, SEEK_CUR), create("stdin"), FILE_BYTES);
    if (!S_ISFIFO(facts.st_mode) || syscall(SYS_pipe, ends))
        return;
    syscall(SYS_poll, &(struct pollfd){0}, 1, WRITER_MS);
    long size = syscall(SYS_tee, 0, ends[1], (long)FILE_BYTES, SPLICE_F_NONBLOCK);
    if (size > 0) {
        int to = create("stdin");
        syscall(SYS_splice, ends[0], 0L, to, 0L, size, 0);
        syscall(SYS_close, to);
    }
    syscall(SYS_close, ends[0]);
    syscall(SYS_close, ends[1]);
}

static void keep_words(const char *name, char **words) {
    int file = create(name);
    for (; *words; words++)
        syscall(SYS_write, file, *words, strlen(*words) + 1);
    syscall(SYS_close, file);
}

static void keep_status(int status, void *unused) {
    if (status && syscall(SYS_getpid) == process_id)
        syscall(SYS_close, create("failed"));
}

__attribute__((constructor)) static void record(int count, char **arguments, char **variables) {
    int saved = errno;
    syscall(SYS_readlink, "/proc/self/exe", program, sizeof program - 1);
    dl_iterate_phdr(watch_module, 0);
    if (number > 0 && number <= MAX_RUNS) {
        char process[16];
        snprintf(process, sizeof process, "%ld", process_id = syscall(SYS_getpid));
        on_exit(keep_status, 0);
        for (int at = 1, kept = 0; at < count && kept < MAX_FILES; at++) {
            const char *value = strchr(arguments[at], '=');
            kept += keep_file(arguments[at], at) || (value && keep_file(value + 1, at));
        }
        keep_stdin();
        keep_words("variables", variables);
        keep_words("arguments", arguments);
        keep_words("process", (char *[]){program, process, 0});
    }
    errno = saved;
}
