/* Linked last into each program and library: moves its line flags into the shared file, where
   they outlive a crash or a kill. Without that file (in a build, AFL++ or gdb) it does nothing. */
#include "protocol.h"
#include "build_id.h"
#include <sys/syscall.h>
#include <sys/mman.h>

__asm__(".section linehound_flags,\"awR\",@nobits\n.balign 4096\n.zero 4096\n.text");
#define HIDDEN __attribute__((visibility("hidden")))
extern char __start_linehound_flags[] HIDDEN, __stop_linehound_flags[] HIDDEN;
extern const Elf64_Ehdr __ehdr_start HIDDEN;

/* Not libc's: a library may be linked without it, and the sanitizer may not be ready. */
static long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall" : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

__attribute__((constructor(3))) static void share_line_flags(void) {
    const unsigned char *id = build_id(&__ehdr_start);
    struct module module;
    for (long at = 0; id; at += sizeof module) {
        long got = system_call(SYS_pread64, FLAGS_FD, (long)&module, sizeof module, at, 0, 0);
        if (got != sizeof module || !module.offset)
            return;
        int same = 1;
        for (unsigned i = 0; i < sizeof module.build_id; i++)
            same &= module.build_id[i] == id[i];
        if (same) {
            system_call(SYS_mmap, (long)__start_linehound_flags,
                        __stop_linehound_flags - __start_linehound_flags, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_FIXED, FLAGS_FD, module.offset);
            return;
        }
    }
}
