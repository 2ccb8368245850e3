"""What the real afl-fuzz does with our mutator, and with the library that the program loads."""

import contextlib

import pytest
from msgspec.structs import replace
from projects import INCLUDES, make_repo

from linehound.corpus import InputInfo
from linehound.runtime.fuzz import parts
from linehound.runtime.fuzz.fuzzer import Fuzzer
from linehound.settings import Settings
from linehound.targets import Usage
from linehound.tasks import Fuzz
from linehound.tests import COMMAND_FILE, INPUT, Command, Test
from linehound.workflows.prepare import Preparer

MAKEFILE = "all: tool state\n"
# Its words are compared by a function of its own, and are in no dictionary.
TOOL = (
    INCLUDES
    + r"""
static int same(const char *a, const char *b) {
    unsigned difference = strlen(a) ^ strlen(b);
    for (; *a && *b; a++, b++) difference |= *a ^ *b;
    return !difference;
}
static void changed(int zones) { if (zones > %d) abort(); }
int main(int argc, char **argv) {
    char key[32], value[32];
    int letter, has_mode = 0, first, second;
    while ((letter = getopt(argc, argv, "z:")) != -1)
        if (letter == 'z' && sscanf(optarg, "%%d:%%d", &first, &second) == 2)
            changed(9);
    FILE *in = optind < argc ? fopen(argv[optind], "r") : NULL;
    while (in && fscanf(in, "%%31s = %%31s", key, value) == 2)
        if (getenv("INCLUDES"))
            changed(9 * (*value == 'i' && !access(value, F_OK)));
        else if (same(key, "operation") && same(value, "unheard-of"))
            has_mode = 1;
        else if (has_mode && same(key, "inclusion"))
            changed(9);
}
"""
)
# It aborts if anything is left of an earlier run, and else once its process has served many.
STATE = (
    INCLUDES
    + r"""
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
static int runs, *early;
static __thread int own_runs;
__attribute__((constructor)) static void start(void) { early = calloc(1, sizeof *early); }
static void leave(void) { char local[64]; memset(local, 0, sizeof local); exit(3); }
int main(int argc, char **argv) {
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    int is_new = !runs++ && !own_runs++ && !early[0]++ && !pthread_getspecific(key) && optind == 1;
    is_new &= getopt(argc, argv, "v") == 'v' && !getenv("SET") && open("/dev/null", O_RDONLY) < 16;
    is_new &= rand() == 1804289383 && getchar() != EOF && puts("open") > 0;
    if (!is_new)
        abort();
    pthread_setspecific(key, early), setenv("SET", "1", 1), fclose(stdout), argv[1][1] = 'x';
    char first[4] = "", number[16];
    scanf("%3s", first);
    /* Only the kernel remembers. */
    struct rlimit limit;
    getrlimit(RLIMIT_RTTIME, &limit);
    limit.rlim_cur--, setrlimit(RLIMIT_RTTIME, &limit);
    if (limit.rlim_max - limit.rlim_cur > 200 && !strcmp(first, "old"))
        abort();
    leave();
}
"""
)
# Bounds a broken run; a working one ends in a few seconds.
SLICES = 240


@pytest.fixture(scope="module")
def fuzz(tmp_path_factory):
    files = {"Makefile": MAKEFILE, "tool.c": TOOL % 9, "state.c": STATE}
    repo = make_repo(tmp_path_factory.mktemp("learning"), files, {"tool.c": TOOL % 8})
    settings = Settings(repo=str(repo))
    prepared = Preparer(settings, print, True).commit("HEAD")
    subject = replace(prepared.subject, dictionary=(), usages=(Usage("tool", ("-z VALUE",)),))

    def start(test, name, without=(), **options):
        task = Fuzz(lane=0, side="after", seeds=(), dictionary=True, trim=False, **options)
        seeds, own = [parts.part_of(test, name)], replace(settings, without=without)
        return contextlib.closing(
            Fuzzer(task, test, name, seeds, prepared.builds["after"], subject, own)
        )

    return start


def finds_until_a_crash(fuzzer, feeding=(), most_executions=float("inf")):
    finds, executions = {}, 0
    for _ in range(SLICES):
        harvest = fuzzer.harvest(0.3)
        assert harvest.problem is None
        finds, executions = finds | harvest.finds, executions + harvest.executions
        if crashes := [content for name, content in finds.items() if name.startswith("crashes/")]:
            return finds, crashes[0]
        if executions > most_executions:
            return finds, None
        fuzzer.feed(feeding if executions > 300 else ())
    pytest.fail("no crash was found")


@pytest.mark.slow
def test_one_process_serves_many_inputs_and_each_finds_it_as_new(fuzz):
    test = Test.of_input(Command.for_inputs("state -v"), b"some text")
    with fuzz(test, INPUT) as fuzzer:
        assert finds_until_a_crash(fuzzer, [b" old"])[1] == b" old"
    with fuzz(test, INPUT, without=("rewinding",)) as fuzzer:
        assert finds_until_a_crash(fuzzer, [b" old"], most_executions=900)[1] is None


def test_keywords_are_learnt_from_what_the_program_compares(fuzz):
    test = Test(Command.parse("tool input"), {"input": b"a = b\n"})
    with fuzz(test, "input", tokens="only", focus=True) as fuzzer:
        finds, crash = finds_until_a_crash(fuzzer)
        kept = fuzzer.pool()
    assert all(word in crash for word in (b"operation", b"unheard-of", b"inclusion"))
    assert any(name.startswith("reported/") for name in finds)
    assert any(b"unheard-of" in content for content in kept)


def test_a_file_comes_to_name_itself(fuzz):
    test = Test(Command.parse("INCLUDES=1 tool input"), {"input": b"a = b\n"})
    with fuzz(test, "input", without=("literal-seeds",), tokens="only", focus=True) as fuzzer:
        assert b"input" in finds_until_a_crash(fuzzer)[1]


def test_an_option_and_its_value_are_found(fuzz):
    test = Test(Command.parse("tool input"), {"input": b"a = b\n"})
    with fuzz(test, COMMAND_FILE, tokens="only") as fuzzer:
        _, crash = finds_until_a_crash(fuzzer)
    assert b"z" in crash and b":" in crash


@pytest.mark.parametrize(
    "lines", [b"-o\n/etc/a\n", b"--to=/a\n", b"-o/a\n", b"../a\n", b"a\0b\n", b"\xff\n", b"@@\n"]
)
def test_arguments_that_leave_the_folder_or_are_no_text_make_no_test(lines):
    assert parts.with_part(Test(Command("tool")), COMMAND_FILE, lines) is None


def test_arguments_stand_one_to_a_line():
    test = parts.with_part(Test(Command("tool", ("old",))), COMMAND_FILE, b"-z\n1/2 3\n\n")
    assert (str(test.command), test.is_generated) == ("tool -z '1/2 3' ''", True)


@pytest.mark.parametrize(
    ("command", "has_any"), [("tool input", True), ("tool < input", False), ("A=1 tool", False)]
)
def test_only_a_command_with_arguments_has_some_to_fuzz(command, has_any):
    info = InputInfo("repository", 0, command, None, "", (), is_generated=True)
    assert info.has_own_arguments == has_any
