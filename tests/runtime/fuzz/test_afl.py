"""The real afl-fuzz, in the sandbox."""

import contextlib
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace
from projects import change, program

from linehound.runtime.fuzz.fuzzer import Fuzzer
from linehound.settings import Settings
from linehound.tasks import Fuzz
from linehound.tests import INPUT, Command, Test
from linehound.workflows.prepare import Preparer

ABOVE = """\
static unsigned hash(const char *text) {
    unsigned sum = 0;
    while (*text)
        sum = sum * 31 + *text++;
    return sum;
}
/* Two equal names, which no byte edit keeps equal while it makes them long. */
static void pair(const char *text) {
    size_t length = strcspn(text, "=");
    if (text[length] == '=' && !strncmp(text, text + length + 1, length)) {
        char name[200];
        memcpy(name, text, length);
    }
}
"""
BEFORE = program(
    f"if (hash(text) == {sum(ord(c) * 31**n for n, c in enumerate('unguessable'[::-1])) % 2**32}u)",
    "    abort();",
    "if (size > 4 && *(unsigned *)text == 0xC0DEF00Du)",
    "    abort();",
    "pair(text);",
    "/* A chunk with a length, which must lose bytes and still be followed by the trailer. */",
    "if (size > 1 && text[0] == 1 && text[1] > 0 && text[1] < 4 && size == text[1] + 10)",
    '    if (hash(text + 2 + text[1]) == hash("TRAILER!"))',
    "        abort();",
    above=ABOVE,
)
AFTER = BEFORE.replace("name[200]", "name[199]").replace("text, length);", "text, length + 0);")
# Bounds a broken run; a working one ends in a few seconds.
SLICES = 240


@pytest.fixture(scope="module")
def fuzz(tmp_path_factory):
    repo = change(tmp_path_factory.mktemp("fuzzed"), BEFORE, AFTER)
    settings = Settings(repo=str(repo), run="prog @@", suffix=".txt")
    prepared = Preparer(settings, print, True).commit("HEAD")

    def start(seed, run="prog @@", **options):
        task = replace(Fuzz(lane=0, side="after", seeds=()), **options)
        build, command = prepared.builds["after"], Command.for_inputs(run)
        return contextlib.closing(
            Fuzzer(
                task, Test.of_input(command, seed), INPUT, [seed], build, prepared.subject, settings
            )
        )

    return start


def first_crash(fuzzer, wanted=lambda content: True):
    for _ in range(SLICES):
        harvest = fuzzer.harvest(0.5)
        assert harvest.problem is None
        for name, content in harvest.finds.items():
            if name.startswith("crashes/") and wanted(content):
                return content
    pytest.fail("no crash was found")


def running_afl(fuzzer):
    assert any(fuzzer.harvest(0.2).executions for _ in range(SLICES))
    family = psutil.Process().children(recursive=True)
    (afl,) = (process for process in family if process.name() == "afl-fuzz")
    return afl


@pytest.mark.parametrize("run", ["prog @@", "prog", "prog @@ < @@"])
@pytest.mark.slow_beyond(1)
def test_a_running_fuzzer_takes_in_what_it_is_fed(fuzz, run):
    with fuzz(b"a", run) as fuzzer:
        fuzzer.harvest(0.2)
        fuzzer.feed([b"unguessable"])
        assert first_crash(fuzzer, lambda content: content == b"unguessable")


@pytest.mark.slow
def test_a_process_that_is_killed_between_runs_leaves_each_result_with_its_input(fuzz):
    with fuzz(b"a") as fuzzer:
        afl = running_afl(fuzzer)
        afl.suspend()
        fuzzer.harvest(0.3)
        for waiting in (process for server in afl.children() for process in server.children()):
            waiting.kill()
        afl.resume()
        running_afl(fuzzer)
        running_afl(fuzzer)
        fuzzer.feed([b"unguessable"])
        assert first_crash(fuzzer, lambda content: content == b"unguessable")


def test_comparison_logging_finds_a_magic_number(fuzz):
    with fuzz(b"abcdefgh", comparisons=True) as fuzzer:
        assert first_crash(fuzzer, lambda content: content.startswith(b"\x0d\xf0\xde\xc0"))


@pytest.mark.slow
def test_token_edits_lengthen_a_name_everywhere_under_focus(fuzz):
    with fuzz(b"key=key", tokens="only", focus=True, trim=False) as fuzzer:
        name, _, rest = first_crash(fuzzer).partition(b"=")
    assert len(name) >= 200
    assert rest.startswith(name)


def test_field_edits_change_a_length_together_with_its_bytes(fuzz):
    with fuzz(b"\x01\x09" + b"\x02" * 9 + b"TRAILER!", tokens="only", trim=False) as fuzzer:
        chunk = first_crash(fuzzer, lambda content: content.startswith(b"\x01"))
    assert chunk[2 + chunk[1] :] == b"TRAILER!"


def test_executions_are_counted_while_nothing_is_found_and_no_core_is_free(fuzz, monkeypatch):
    monkeypatch.setattr(
        "linehound.runtime.fuzz.fuzzer.own_core", lambda: contextlib.nullcontext([])
    )
    with fuzz(b"a") as fuzzer:
        harvests = (fuzzer.harvest(0.2) for _ in range(SLICES))
        assert any(harvest.executions and not harvest.finds for harvest in harvests)


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="the kernel has none")
def test_the_fuzzed_program_gives_way_in_its_own_session_too(fuzz):
    own = Path("/proc/self/autogroup").read_text()
    with fuzz(b"seed") as fuzzer:
        afl = running_afl(fuzzer)
        groups = [Path(f"/proc/{process.pid}/autogroup") for process in (afl, *afl.children())]
        harvests = (fuzzer.harvest(0.2) for _ in range(SLICES))
        assert any(all(g.read_text().endswith(" nice 10\n") for g in groups) for _ in harvests)
    assert Path("/proc/self/autogroup").read_text() == own


def test_a_seed_that_crashes_is_a_problem_of_the_round_and_no_error(fuzz):
    with fuzz(b"unguessable") as fuzzer:
        harvests = [fuzzer.harvest(0.5) for _ in range(SLICES)]
    assert "seed" in harvests[-1].problem
    assert not any(harvest.executions for harvest in harvests)
