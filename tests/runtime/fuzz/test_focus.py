"""Under a focus, the values in a changed function lead the fuzzer where no edge does."""

import contextlib

import pytest
from projects import INCLUDES, MAKEFILE, make_repo

from linehound.runtime.fuzz.fuzzer import Fuzzer
from linehound.settings import Settings
from linehound.tasks import Fuzz
from linehound.tests import INPUT, Command, Test
from linehound.workflows.prepare import Preparer

# Whatever the input, the same edges run, and the same integers are compared.
MAIN = (
    INCLUDES
    + r"""
int changed(char *start, unsigned short number);
int main(void) {
    static char area[1 << 17];
    unsigned short number = 0;
    fread(&number, 1, sizeof number, stdin);
    return changed(area, number);
}
"""
)
POINTERS = "char *at = (char *)((long)start + number); return at > start + %d;"
INDEX = "return start[number] + %d;"
# After the seed 1, the gaps to 20,000 grow smaller, or the numbers larger.
NEARER = [number.to_bytes(2, "little") for number in (8_100, 16_500, 19_000, 19_900, 19_990)]
LARGER = [number.to_bytes(2, "little") for number in (9, 70, 600, 5_000, 40_000)]


@pytest.mark.parametrize(("body", "steps"), [(POINTERS, NEARER), (INDEX, LARGER)])
@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.slow_beyond(2)
def test_each_step_counts_as_new(tmp_path, body, steps, is_shared):
    source = f"int changed(char *start, unsigned short number) {{\n    {body}\n}}\n"
    in_library = "$(CC) -shared -fPIC changed.c -o libchanged.so && $(CC) main.c -L. -lchanged"
    link = f"{in_library} -Wl,-rpath,'$$ORIGIN'" if is_shared else "$(CC) main.c changed.c"
    files = {"Makefile": f"tool:\n\t{link} -o tool\n", "main.c": MAIN, "changed.c": source % 19_999}
    repo = make_repo(tmp_path, files, {"changed.c": source % 20_000})
    settings = Settings(repo=str(repo), run="tool")
    prepared = Preparer(settings, print, True).commit("HEAD")
    test = Test.of_input(Command.for_inputs("tool"), b"\1\0")

    def new_ones(focus):
        task = Fuzz(lane=0, side="after", seeds=(), focus=focus, trim=False)
        build, finds, executions = prepared.builds["after"], {}, 0
        fuzzer = Fuzzer(task, test, INPUT, [b"\1\0"], build, prepared.subject, settings)
        with contextlib.closing(fuzzer):
            fuzzer.feed(steps)
            while executions < 300:
                harvest = fuzzer.harvest(0.2)
                assert harvest.problem is None
                finds, executions = finds | harvest.finds, executions + harvest.executions
            # A harvest lists its finds before it counts.
            finds |= fuzzer.harvest(0).finds
        return set(finds.values())

    assert set(steps) <= new_ones(focus=True)
    assert not new_ones(focus=False)


# No path leads from its main to the change, so a focus leaves out all that it runs.
APART = r"""
__attribute__((constructor(102))) static void start(void) { if (getenv("QUIT")) _exit(0); }
int main(void) {
    for (int n = getchar(); n > 0; n--) {}
    return 0;
}
"""


@pytest.fixture(scope="module")
def harvests(tmp_path_factory):
    changed = "int changed(void) { return %d; }\n"
    files = {"Makefile": MAKEFILE, "main.c": INCLUDES + APART, "changed.c": changed % 1}
    repo = make_repo(tmp_path_factory.mktemp("apart"), files, {"changed.c": changed % 2})
    settings = Settings(repo=str(repo), run="prog")
    prepared = Preparer(settings, print, True).commit("HEAD")
    task = Fuzz(lane=0, side="after", seeds=(), focus=True, trim=False)

    def of(run, seeds):
        test, build = Test.of_input(Command.for_inputs(run), seeds[0]), prepared.builds["after"]
        fuzzer = Fuzzer(task, test, INPUT, seeds, build, prepared.subject, settings)
        with contextlib.closing(fuzzer):
            while True:
                yield fuzzer.harvest(0.2)

    return of


def test_a_seed_that_runs_nothing_in_focus_is_not_taken_for_uninstrumented(harvests):
    """AFL++ counts the edges outside the focus in one byte, which one of these seeds wraps to 0."""
    executions = 0
    for harvest in harvests("prog", [bytes([n]) for n in range(256)]):
        assert harvest.problem is None
        if (executions := executions + harvest.executions) > 2000:
            break


def test_a_fuzzer_that_will_not_start_is_a_problem_of_the_round_and_no_error(harvests):
    problem = next(filter(None, (harvest.problem for harvest in harvests("QUIT=1 prog", [b"a"]))))
    assert problem.startswith("AFL++ could not start: Fork server")
