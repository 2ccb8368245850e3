"""The real afl-fuzz, with a second one that runs its inputs on the other side."""

import contextlib
import functools

import psutil
import pytest
from projects import INCLUDES, make_repo

from linehound.corpus import DIFFERING_LABEL
from linehound.runtime.fuzz import parts
from linehound.runtime.fuzz.fuzzer import Fuzzer
from linehound.settings import Settings
from linehound.tasks import Fuzz
from linehound.tests import COMMAND_FILE, INPUT, Command, Test, parse_steps
from linehound.workflows.prepare import Preparer

MAKEFILE = "all: tool harness\ntool: price.o\nharness: price.o\n"
# Every input differs in the format's number and an address, and one in 2,048 in its price. No
# new edge tells that one from the others. With QUIET, it only takes the wrong branch.
PRICE = (
    INCLUDES
    + r"""
static const char prices[2048] = {[1234] = WRONG};
void price(const unsigned char *text, size_t size, FILE *out) {
    unsigned hash = 0;
    for (size_t at = 0; at < size; at++)
        hash = hash * 31 + text[at];
    if (getenv("QUIET")) {
        static volatile int odd, even;
        if ((hash + prices[hash % 2048]) % 2)
            odd++;
        else
            even++;
        return;
    }
    printf("format WRONG, of %zu bytes at %p\n", size, malloc(1));
    fprintf(out, "price %d\n", prices[hash % 2048]);
}
"""
)
DECLARED = INCLUDES + "void price(const unsigned char *text, size_t size, FILE *out);\n"
TOOL = (
    DECLARED
    + r"""
int main(int argc, char **argv) {
    static unsigned char text[1 << 20];
    size_t size = 0;
    for (int at = 1; getenv("WORDS") && at < argc; at++)
        size += sprintf((char *)text + size, "%s\n", argv[at]);
    if (!getenv("WORDS"))
        size = fread(text, 1, sizeof text, argc > 1 ? fopen(argv[1], "r") : stdin);
    price(text, size, argc == 3 && !getenv("WORDS") ? fopen(argv[2], "w") : stdout);
    if (getenv("FORKS"))
        fflush(NULL), _exit(0);
}
"""
)
HARNESS = (
    DECLARED
    + """
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    price(data, size, stdout);
    return 0;
}
"""
)
# Bounds a broken run; a working one ends in a few seconds.
SLICES = 1500


@pytest.fixture(autouse=True)
def full_priority(monkeypatch):
    monkeypatch.setattr("linehound.runtime.fuzz.fuzzer.give_way", lambda _: None)


@pytest.fixture(scope="module")
def fuzz(tmp_path_factory):
    before, after = ({"price.c": PRICE.replace("WRONG", number)} for number in "01")
    files = {"Makefile": MAKEFILE, "tool.c": TOOL, "harness.c": HARNESS, **before}
    settings = Settings(repo=str(make_repo(tmp_path_factory.mktemp("prices"), files, after)))
    prepared = Preparer(settings, print, True).commit("HEAD")

    def start(test, name):
        task = Fuzz(lane=0, side="after", seeds=(), tokens="only", focus=True, trim=False)
        given = [parts.part_of(test, name)], prepared.builds["after"], prepared.subject, settings
        other = prepared.builds["before"], test
        return contextlib.closing(Fuzzer(task, test, name, *given, other=other))

    return start


def has_wrong_price(content):
    return functools.reduce(lambda hash, byte: (hash * 31 + byte) % 2048, content, 0) == 1234


def reports_until_the_wrong_price(fuzzer, as_read=bytes):
    reports = []
    for _ in range(SLICES):
        harvest = fuzzer.harvest(0.2)
        assert harvest.problem is None
        reports += [
            find for name, find in harvest.finds.items() if name.startswith(DIFFERING_LABEL)
        ]
        if any(has_wrong_price(as_read(report)) for report in reports):
            return reports
    pytest.fail("the wrong price was not reported")


@pytest.mark.parametrize(
    "run", ["tool @@", "harness @@", "tool", "tool @@ out", "QUIET=1 tool @@", "FORKS=1 tool @@"]
)
@pytest.mark.slow_beyond(2)
def test_a_rare_wrong_result_is_reported_though_every_input_differs(fuzz, run):
    with fuzz(Test.of_input(Command.for_inputs(run), b"some text"), INPUT) as fuzzer:
        assert len(reports_until_the_wrong_price(fuzzer)) < 30


@pytest.mark.slow
def test_arguments_are_compared(fuzz):
    def as_read(find):
        words = find.removesuffix(b"\n").split(b"\n")[:24]
        return b"".join(word.partition(b"\0")[0] + b"\n" for word in words)

    with fuzz(Test(Command.parse("WORDS=1 tool some text")), COMMAND_FILE) as fuzzer:
        assert len(reports_until_the_wrong_price(fuzzer, as_read)) < 30


@pytest.mark.slow
def test_the_last_of_several_steps_is_compared(fuzz):
    test = Test.of_steps(
        parse_steps("tool first out\ntool second"), {"first": b"a", "second": b"b"}
    )
    with fuzz(test, "second") as fuzzer:
        assert len(reports_until_the_wrong_price(fuzzer)) < 30


@pytest.mark.slow
def test_the_fuzzer_goes_on_alone_when_the_other_side_is_gone(fuzz):
    with fuzz(Test.of_input(Command.for_inputs("tool @@"), b"some text"), INPUT) as fuzzer:
        harvests = (fuzzer.harvest(0.2) for _ in range(SLICES))
        assert any(harvest.compared for harvest in harvests)
        for process in psutil.Process(fuzzer._supervisors[1].process_id).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        # It waits once for an answer, for five seconds.
        fuzzer.harvest(6)
        assert any(harvest.executions and not harvest.problem for harvest in harvests)
