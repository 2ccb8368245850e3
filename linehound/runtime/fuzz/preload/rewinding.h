/* Takes the process back to the start of main(), which costs a fraction of a sanitized fork.

   The variables of the program and of all its libraries, libc too, get their old values, and so do
   the blocks that were allocated before main(). What a run has allocated is then out of reach, and
   goes with the process. The sanitizer's own state is left alone. */
#include "layout.h"
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

OPTIONAL int __sanitizer_install_malloc_and_free_hooks(void (*)(void *, size_t), void (*)(void *));
OPTIONAL size_t __sanitizer_get_current_allocated_bytes(void);
OPTIONAL extern char __libc_single_threaded;
extern const Elf64_Ehdr __ehdr_start;

/* With more to copy than this, a fork is quicker. */
enum { MAX_REGIONS = 1 << 14, MAX_SAVED_BYTES = 4 << 20, MAX_LEAKED_BYTES = 96 << 20 };
/* The pipes of next_input.h lie above these. */
enum { SPARE_FD = 190, LAST_CLOSED_FD = 189 };

typedef struct { char *at; size_t size; } Region;

static Region regions[MAX_REGIONS];
static size_t region_count, first_free_fd;
static char *saved, stdin_path[4096];
static int is_spoilt;
static sigset_t blocked;
static unsigned long long modules_loaded;
/* One bit for each of the blocks from before main(). A shared bit only costs a look. */
static uint8_t may_be_early[1 << 13];

/* The sanitizer's memcpy would object to the gaps between variables. */
static void copy(void *to, const void *from, size_t size) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void keep(void *at, size_t size) {
    if (region_count < MAX_REGIONS)
        regions[region_count++] = (Region){at, size};
    else
        is_spoilt = 1;
}

static unsigned bit_of(const void *block) { return (uintptr_t)block * 0x9e3779b97f4a7c15u >> 48; }

static void note_allocation(void *block, size_t size) {
    if (saved || is_spoilt)
        return;
    may_be_early[bit_of(block) / 8] |= 1 << bit_of(block) % 8;
    keep(block, size);
}

static void note_release(void *block) {
    if (is_spoilt || !(may_be_early[bit_of(block) / 8] & 1 << bit_of(block) % 8))
        return;
    for (size_t i = region_count; i--;)
        if (regions[i].at == block) {
            regions[i] = regions[--region_count];
            is_spoilt = saved != NULL;
            return;
        }
}

/* Linked with -z initfirst, so this runs before any library's constructor allocates. */
__attribute__((constructor)) static void watch_the_heap(void) {
    is_spoilt = !__sanitizer_install_malloc_and_free_hooks
                || !__sanitizer_install_malloc_and_free_hooks(note_allocation, note_release);
}

static void keep_writable(const struct dl_phdr_info *module) {
    char *base = (char *)module->dlpi_addr, *read_only_to = base;
    const Elf64_Phdr *segments = module->dlpi_phdr, *end = segments + module->dlpi_phnum;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_GNU_RELRO)
            read_only_to = base + segment->p_vaddr + segment->p_memsz;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
        char *from = base + segment->p_vaddr, *to = from + segment->p_memsz;
        from = from < read_only_to ? read_only_to : from;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && from < to)
            keep(from, to - from);
        if (segment->p_type == PT_TLS && module->dlpi_tls_data)
            keep(module->dlpi_tls_data, segment->p_memsz);
    }
}

static int keep_module(struct dl_phdr_info *module, size_t size, void *unused) {
    Parts parts = parts_of(module);
    modules_loaded = module->dlpi_adds;
    for (const Part *part = parts.begin; part < parts.end; part++)
        if (part->kind == VARIABLES)
            keep((char *)module->dlpi_addr + part->begin, part->end - part->begin);
        else if (part->kind == THREAD_VARIABLES && module->dlpi_tls_data)
            keep((char *)module->dlpi_tls_data + part->begin, part->end - part->begin);
    /* The program itself holds the sanitizer, so it cannot be copied whole. */
    if (!parts.begin && !*module->dlpi_name)
        is_spoilt = 1;
    else if (!parts.begin && header_of(module) != &__ehdr_start && module->dlpi_addr != getauxval(AT_BASE))
        keep_writable(module);
    return 0;
}

static int has_loaded_more(struct dl_phdr_info *module, size_t size, void *unused) {
    return module->dlpi_adds != modules_loaded ? 1 : -1;
}

static int is_as_it_was(void) {
    return !is_spoilt && &__libc_single_threaded && __libc_single_threaded
           && dl_iterate_phdr(has_loaded_more, 0) < 0
           && __sanitizer_get_current_allocated_bytes() < MAX_LEAKED_BYTES;
}

/* Programs permute their arguments, write into them, and replace variables. */
static void keep_strings(char **list) {
    char **end = list;
    for (; *end; end++)
        keep(*end, strlen(*end));
    keep(list, (end + 1 - list) * sizeof *list);
}

/* Says whether the process can come back here. */
static int save_process(char **arguments, char **environment) {
    size_t total = 0;
    keep_strings(arguments);
    keep_strings(environment);
    dl_iterate_phdr(keep_module, 0);
    /* It holds the values of pthread_setspecific(). */
    const uint32_t *thread_size = dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread");
    keep((void *)pthread_self(), thread_size ? *thread_size : 0);
    sigprocmask(SIG_SETMASK, 0, &blocked);
    for (size_t i = 0; i < region_count; i++)
        total += regions[i].size;
    if (total > MAX_SAVED_BYTES || !is_as_it_was()
        || readlink("/proc/self/fd/0", stdin_path, sizeof stdin_path - 1) < 0)
        return 0;
    dup2(1, SPARE_FD);
    dup2(2, SPARE_FD + 1);
    dup2(open(".", O_PATH), SPARE_FD + 2);
    first_free_fd = 3;
    for (int fd = 3; fd < 64; fd++)
        first_free_fd = fcntl(fd, F_GETFD) < 0 ? first_free_fd : fd + 1;
    char *room = mmap(0, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (room == MAP_FAILED)
        return 0;
    saved = room;
    for (size_t i = 0; i < region_count; room += regions[i++].size)
        copy(room, regions[i].at, regions[i].size);
    return 1;
}

static void restore_process(void) {
    const char *from = saved;
    for (size_t i = 0; i < region_count; from += regions[i++].size)
        copy(regions[i].at, from, regions[i].size);
    if (syscall(SYS_close_range, first_free_fd, LAST_CLOSED_FD, 0))
        for (int fd = first_free_fd; fd <= LAST_CLOSED_FD; fd++)
            close(fd);
    dup2(SPARE_FD, 1);
    dup2(SPARE_FD + 1, 2);
    fchdir(SPARE_FD + 2);
    alarm(0);
    sigprocmask(SIG_SETMASK, &blocked, 0);
}

/* Once the next input is in place, which may be a new file of the same name. */
static void reopen_stdin(void) {
    close(0);
    open(stdin_path, O_RDONLY);
}
