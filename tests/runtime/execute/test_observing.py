"""Did it fail, and did it differ? One commit, in which the input picks what happens."""

import pytest
from judging import bench_for, trial_of
from projects import make_repo, program

ABOVE = """\
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include "say.h"
static sigjmp_buf back;
static char *volatile nothing, *page;
static void leaves(int number) { _exit(70); }
static void exits(int number) { exit(0); }
static void aborts(int number) { abort(); }
static void raises(int number) { signal(number, SIG_DFL); raise(number); }
static void shrugs(int number) {}
static void jumps(int number) { siglongjmp(back, 1); }
static void mends(int number) { mprotect(page, 4096, PROT_WRITE); }
static void crash(int really) { if (really) *nothing = 1; }
"""
ONCE = "sigaction(SIGSEGV, &(struct sigaction){.sa_handler = shrugs, .sa_flags = SA_RESETHAND}, 0);"
FAILURES = {
    "handler-leaves": ("signal(SIGSEGV, leaves); crash(is_new);", "segv in crash < main"),
    "handler-exits": ("signal(SIGSEGV, exits); crash(is_new);", "segv in crash < main"),
    "handler-aborts": ("signal(SIGSEGV, aborts); crash(is_new);", "segv in crash < main"),
    "handler-raises": ("signal(SIGSEGV, raises); crash(is_new);", "segv in crash < main"),
    "handler-returns": ("signal(SIGSEGV, shrugs); crash(is_new);", "segv in crash < main"),
    "handler-once": (f"{ONCE} crash(is_new);", "segv in crash < main"),
    "abort-handler": ("signal(SIGABRT, leaves); assert(!is_new);", "assertion in main"),
    "overflow-beside-handler": (
        'signal(SIGABRT, exits); strdup("")[is_new] = 0;',
        "heap-buffer-overflow in main",
    ),
    "worker": (
        'if (fork()) wait(0); else strdup("")[is_new] = 0;',
        "heap-buffer-overflow in main",
    ),
    "probe": (
        'signal(SIGILL, jumps); if (is_new && !sigsetjmp(back, 1)) asm("ud2"); exit(0);',
        None,
    ),
    "probe-in-a-child": ('if (fork()) wait(0); else if (is_new) asm("ud2");', None),
    "guard-page": (
        "page = mmap(0, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);"
        "signal(SIGSEGV, mends); if (is_new) *page = 1;",
        None,
    ),
}
SHIFT = "if (is_new) malloc(8);"
OUTPUTS = {
    "heap-address": (f'{SHIFT} printf("<%p>", malloc(8));', ()),
    "decimal-address": (f'{SHIFT} fprintf(stderr, "%lu", (unsigned long)malloc(8));', ()),
    "code-and-stack": ('printf("%p %p", (void *)crash, (void *)&size);', ()),
    "address-in-a-file": (f'{SHIFT} fprintf(fopen("log", "w"), "%p", malloc(8));', ()),
    "value-beside-address": ('printf("%p %d", (void *)&size, is_new);', ("stdout",)),
    "checksum-like-an-address": ('printf("%#lx", 0x602000000010 + is_new * 32);', ("stdout",)),
    "file-and-line": ('printf("%s:%d: odd", __FILE__, __LINE__);', ()),
    "line-in-words": ('SAY(\n"odd"\n);', ()),
    "line-of-the-input": (
        'printf("main.c:%d, line %d", 30 + 2 * is_new, 30 + 2 * is_new);',
        ("stdout",),
    ),
    "another-message": ('if (is_new) SAY("odd");\nif (!is_new) SAY("odd");', ("stdout",)),
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    def source(is_new):
        acts = (
            f'if (!strcmp(text, "{n}")) {{ {c} }}' for n, (c, _) in (FAILURES | OUTPUTS).items()
        )
        return program(f"int is_new = {is_new};", *acts, above="\n\n" * is_new + ABOVE)

    files = {
        "Makefile": "prog: main.c\n\t$(CC) -o $@ main.c\n",
        "say.h": '#define SAY(what) printf("%s (line %d)", what, __LINE__)\n',
        "main.c": source(0),
    }
    repo = make_repo(tmp_path_factory.mktemp("observing"), files, {"main.c": source(1)})
    with bench_for(repo, without=("leaks",)) as bench:
        yield bench


@pytest.mark.parametrize("name", FAILURES)
def test_a_crash_is_seen_whatever_handles_it_and_a_recovery_is_none(bench, name):
    trial, signature = bench.prove_input(name.encode()), FAILURES[name][1]
    assert trial.sides["after"].failure_signature == signature
    assert trial.outcome == ("bug" if signature else "reached")


@pytest.mark.parametrize("name", OUTPUTS)
def test_addresses_and_moved_lines_are_no_difference_and_other_numbers_are(bench, name):
    assert bench.prove_input(name.encode()).differences == OUTPUTS[name][1]


LOOP = "static long sum(long n, long s) { while (n) s += n--; return s; }"
TAIL = "static long sum(long n, long s) { return n ? sum(n - 1, s + n) : s; }"
DEEP = "static long sum(long n, long s) { volatile long r = n ? sum(n - 1, s) : 0; return r + n; }"


@pytest.mark.parametrize(
    ("level", "after", "outcome"),
    [("-O2", TAIL, "reached"), ("-O2", DEEP, "bug"), ("", TAIL, "bug")],
)
@pytest.mark.slow_beyond(1)
def test_a_stack_overflow_counts_if_the_makers_build_has_it(tmp_path, level, after, outcome):
    old, new = (program('printf("%ld", sum(atol(text), 0));', above=f) for f in (LOOP, after))
    files = {"Makefile": f"prog: main.o\n\t$(CC) -o $@ $^\nCFLAGS = {level}\n", "main.c": old}
    assert trial_of(make_repo(tmp_path, files, {"main.c": new}), b"2000000").outcome == outcome
