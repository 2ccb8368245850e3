/* Records the strings that a run passes to the project's functions and to libc's comparisons.

   A parser's keywords show there, each beside the piece of the input that it is compared with,
   whatever function does the comparing. Each function gets a breakpoint on its first instruction,
   so the process is of no use afterwards. */
#include "outcome.h"
#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* The project's functions begin by setting a line flag, and the sanitizer's by saving a register. */
enum { SET_FLAG = 0xc6, SET_FLAG_BYTES = 7, PUSH_RBP = 0x55, BREAKPOINT = 0xcc, ENDBR64 = 0xfa1e0ff3 };
/* A breakpoint costs some microseconds. Most functions never see a string, and lose theirs. */
enum { MISSES_ALLOWED = 8, REPEATS_ALLOWED = 200, MAX_STOPS = 12000, MAX_CONSTANT_RANGES = 64 };

static struct { uintptr_t begin, end; } constants[MAX_CONSTANT_RANGES];
static struct { uint8_t *entry, hidden, compares; unsigned misses; } traced[MAX_TRACED_FUNCTIONS];
static int constant_count, traced_count, stops, probe[2];
static uint8_t seen[1 << 13];

enum string { NO_STRING, FRAGMENT, VARIABLE, CONSTANT };

/* Nothing here may call a function that has a breakpoint, nor one that the sanitizer checks. */
static enum string read_string(uintptr_t address, char *into) {
    long size = 0, length = 0, spaces = 0, is_odd = 0;
    for (int i = 0; i < constant_count && !size; i++)
        if (address >= constants[i].begin && address < constants[i].end)
            for (; size < STRING_BYTES && address + size < constants[i].end; size++)
                into[size] = ((char *)address)[size];
    int is_constant = size > 0;
    /* The kernel tells whether it is an address at all. */
    if (!size && address > 1 << 16 && syscall(SYS_write, probe[1], address, STRING_BYTES) > 0)
        size = syscall(SYS_read, probe[0], into, STRING_BYTES);
    for (; length < size - 1 && (into[length] >= ' ' || into[length] == '\t'); length++)
        is_odd |= into[length] == '%' || (spaces += into[length] == ' ') > 1;
    int is_whole = size > 0 && !into[length];
    /* A message, a format or a table is no word of the input. */
    length *= !(is_constant && (is_odd || !is_whole));
    into[length] = 0;
    return !length ? NO_STRING : is_constant ? CONSTANT : is_whole ? VARIABLE : FRAGMENT;
}

static int is_new(const Use *use) {
    uint64_t hash = 0;
    for (int side = 0; side < 2; side++)
        for (const char *at = use->strings[side]; hash = (hash + *at + 1) * 0x9e3779b97f4a7c15u, *at;)
            at++;
    unsigned bit = hash >> 48, was_seen = seen[bit / 8] & 1 << bit % 8;
    seen[bit / 8] |= 1 << bit % 8;
    return !was_seen;
}

static int function_at(const uint8_t *entry) {
    int low = 0, high = traced_count;
    while (low < high)
        if (traced[(low + high) / 2].entry < entry)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low < traced_count && traced[low].entry == entry ? low : -1;
}

static void note_call(int number, const greg_t *registers) {
    __auto_type known = &trace->functions[number];
    Use use;
    enum string first = read_string(registers[REG_RDI], use.strings[0]);
    enum string second = read_string(registers[REG_RSI], use.strings[1]);
    use.is_constant[0] = first == CONSTANT, use.is_constant[1] = second == CONSTANT;
    int is_telling = first == CONSTANT || second == CONSTANT || (first == VARIABLE && second == VARIABLE);
    known->takes_strings |= is_telling;
    known->misses += known->misses < MISSES_ALLOWED;
    if (is_telling && trace->count < MAX_USES && is_new(&use)) {
        trace->uses[trace->count++ % MAX_USES] = use;
        traced[number].misses = 0;
    } else if (known->takes_strings ? ++traced[number].misses > REPEATS_ALLOWED : known->misses == MISSES_ALLOWED)
        *traced[number].entry = traced[number].hidden;
}

static void at_breakpoint(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    int number = function_at((uint8_t *)registers[REG_RIP] - 1);
    if (number < 0 || ++stops > MAX_STOPS)
        syscall(SYS_exit_group, 0);
    note_call(number, registers);
    /* What the hidden instruction would have done. No one reads the flags of this run. */
    if (traced[number].hidden == PUSH_RBP)
        *(greg_t *)(registers[REG_RSP] -= 8) = registers[REG_RBP];
    else
        registers[REG_RIP] += SET_FLAG_BYTES - 1;
}

static int find_functions(struct dl_phdr_info *module, size_t size, void *unused) {
    Parts parts = parts_of(module);
    for (int i = 0; parts.begin && i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        uintptr_t begin = module->dlpi_addr + segment->p_vaddr, end = begin + segment->p_filesz;
        if (segment->p_type != PT_LOAD || segment->p_flags & PF_W)
            continue;
        if (constant_count < MAX_CONSTANT_RANGES)
            constants[constant_count].begin = begin, constants[constant_count++].end = end;
        if (segment->p_flags & PF_X
            && mprotect((void *)(begin & -4096), end - (begin & -4096), PROT_READ | PROT_WRITE | PROT_EXEC))
            return 1;
    }
    for (const Part *part = parts.begin; part < parts.end && traced_count < MAX_TRACED_FUNCTIONS; part++)
        if (part->kind == FUNCTION || part->kind == COMPARING_FUNCTION)
            traced[traced_count++] = (__typeof__(*traced)){
                (uint8_t *)module->dlpi_addr + part->begin, 0, part->kind == COMPARING_FUNCTION};
    return 0;
}

static int by_entry(const void *a, const void *b) {
    uint8_t *first = *(uint8_t *const *)a, *second = *(uint8_t *const *)b;
    return (first > second) - (first < second);
}

static void set_breakpoints(void) {
    if (dl_iterate_phdr(find_functions, 0) || pipe2(probe, O_NONBLOCK))
        _exit(0);
    qsort(traced, traced_count, sizeof *traced, by_entry);
    struct sigaction action = {.sa_sigaction = at_breakpoint, .sa_flags = SA_SIGINFO | SA_NODEFER};
    /* Past the sanitizer, and past linehound's guard of the fatal signals. */
    ((__typeof__(&sigaction))dlsym(RTLD_DEFAULT, "__sigaction"))(SIGTRAP, &action, 0);
    for (int i = 0; i < traced_count; i++) {
        __auto_type known = &trace->functions[i];
        known->takes_strings |= traced[i].compares;
        if (known->misses >= MISSES_ALLOWED && !known->takes_strings)
            continue;
        traced[i].entry += 4 * (*(uint32_t *)traced[i].entry == ENDBR64);
        traced[i].hidden = *traced[i].entry;
        if (traced[i].hidden == PUSH_RBP || (traced[i].hidden == SET_FLAG && traced[i].entry[1] == 0x05))
            *traced[i].entry = BREAKPOINT;
    }
}
