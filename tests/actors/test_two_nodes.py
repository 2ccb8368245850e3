"""A campaign with every kind of test, on two real Ray nodes of which one is killed."""

import json
import re

import pytest
from model_server import ModelServer
from projects import INCLUDES, commit, line_of, make_repo
from ray_runs import Driver, wait_until
from searching import BUG, NEAR, block, logged, seeds_in, served_by

from linehound import events
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun

pytestmark = pytest.mark.slow

BEFORE = f"""{INCLUDES}#include "key.h"
int key_read(const char *text, size_t size) {{
    if (size < 3 || memcmp(text, "key", 3))
        return 0;
    char *key = malloc(key_room());
    if (!key) return -1;
    memcpy(key, text, size < 8 ? size : 8);
    free(key);
    return 1;
}}
"""
AFTER = BEFORE.replace("    if (!key) return -1;\n", "").replace("size < 8 ? size : 8", "size")
PROJECT = {
    "Makefile": "prog: main.o libkey.a\n\t$(CC) -o $@ $^\n"
    "libkey.a: key.o room.o\n\t$(AR) rcs $@ $^\n",
    "key.h": "#include <stddef.h>\nint key_room(void);\nint key_read(const char *, size_t);\n",
    "key.c": BEFORE,
    # A node cannot make this part of the library from the build's C.
    "room.s": ".globl key_room\nkey_room: movl $8, %eax\nret\n"
    '.section .note.GNU-stack,"",@progbits\n',
    "main.c": f"""{INCLUDES}#include "key.h"
int main(int argc, char **argv) {{
    static char text[4096];
    size_t size = 0;
    for (int i = 1; i < argc; i++)
        size += fread(text + size, 1, sizeof text - size, fopen(argv[i], "rb"));
    printf("%d\\n", key_read(text, size));
    return 0;
}}
""",
}
HARNESS = """#include "key.h"
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    key_read((const char *)data, size);
    return 0;
}
"""


def calling(text):
    source = f'#include "key.h"\nint main(void) {{ key_read("{text}", {len(text)}); return 0; }}\n'
    return block(source, "program")


def reply(prompt):
    """Each target's message names its kind."""
    match re.search(r"Kind (\w+)", prompt)[1]:
        case "files":
            parts = block("key 1\n", "file a") + block("key 2\n", "file b")
            return block("prog a b\n", "command") + parts
        case "script":
            return block("open('long', 'w').write('key' * 100)\n", "generator")
        case "program" if "size: 4" in prompt:
            return calling(BUG.strip())
        case "program" if "key!" not in prompt:
            return calling("key!") + block(f"key.c:{line_of(AFTER, 'memcpy')} size\n", "queries")
    return block("This target has had its tests.\n", "stop")


def targets(folder):
    """The two that fuzz are running when the node is killed. Each kind runs before and after."""
    (folder / "harness.c").write_text(HARNESS)
    seeds_in(folder / "seeds", NEAR)
    alone = {"without": ["fuzzer", "allocations", "project-tests"]}
    seeded = {"seeds": "seeds", "max_calls": 0}
    kinds = {
        "files": alone,
        "program": alone,
        "script": alone | {"run": "prog @@"},
        "allocation": seeded | {"run": "prog @@", "without": ["fuzzer"], "fail_on": "allocation"},
        "input": seeded | {"run": "prog @@"},
        "harness": seeded | {"harness": "harness.c"},
    }
    return {
        f"{kind}-{turn}": {"commit": "HEAD", "message": f"Kind {kind}", **settings}
        for turn in ("first", "second")
        for kind, settings in kinds.items()
    }


def write_suite(file, rows):
    tables = ({"name": name, **row}.items() for name, row in rows.items())
    texts = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in t) for t in tables)
    file.write_text("".join(f"[[target]]\n{text}" for text in texts))
    return file


# By kind: who made the test that shows the bug, its program, its files, and the failure.
FOUND = {
    "files": ("model", "prog", {"a", "b"}, "heap-buffer-overflow"),
    "program": ("model", "test.c", {"test.c"}, "heap-buffer-overflow"),
    "script": ("script", "prog", {"@@"}, "heap-buffer-overflow"),
    "allocation": ("allocation", "prog", {"@@"}, "segv"),
    "input": ("fuzzer", "prog", {"@@"}, "heap-buffer-overflow"),
    "harness": ("fuzzer", "harness.c", {"@@"}, "heap-buffer-overflow"),
}


def found_in(folder):
    run = StoredRun(folder)
    best = run.summary.best
    assert best.sides["before"].failure is None and "key_read" in best.failure.functions
    test, origin = run.reported_tests[best.input], run.state.corpus.inputs[best.input].origin
    return origin, test.command.program, set(test.files), best.failure.kind


def builds_in(cache):
    return {marker.parent.name for marker in cache.glob("builds/*/complete")}


def test_a_campaign_with_every_kind_of_test_outlives_one_of_two_nodes(tmp_path):
    repo = make_repo(tmp_path / "keys", PROJECT)
    commit(repo, {"key.c": AFTER})
    rows = targets(tmp_path)
    suite = write_suite(tmp_path / "suite.toml", rows)
    out, address = tmp_path / "campaign", tmp_path / "address"
    # Neither is that of the builds, so every test runs on a build that was sent.
    near, far = tmp_path / "near", tmp_path / "far"
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "made-up-for-this-test"}

    def fuzzing_runs():
        runs = Folder(out).runs() if (out / "campaign.json").exists() else []
        return [run for run in runs if logged(run, events.Fuzzed)]

    with (
        ModelServer(reply) as server,
        Driver(address, near, far, module="two_nodes", variables=token) as nodes,
    ):
        nodes.until(address.exists, "the cluster")
        options = [
            *("--repo", repo, "--out", out, "--address", address.read_text(), *served_by(server)),
            *("--judge-model", "none", "--policy", "two_nodes:UntilLoss", "--budget", "1h"),
            *("--jobs", "2", "--workers", "2", "--timeout", "30", "--minimise-for", "0"),
        ]
        with Driver("campaign", suite, *options, variables=token) as driver:
            driver.until(lambda: len(fuzzing_runs()) == 2, "both fuzzers")
            driver.until(lambda: len(builds_in(far)) >= 2, "the builds")
            nodes.process.stdin.write(b"kill the far node\n")
            nodes.process.stdin.flush()
            wait_until(lambda: not address.exists(), "the node's end")
            ending = driver.clean_ending()

    outcomes = {run["name"]: run["outcome"] for run in ending["runs"]}
    assert (ending.status, outcomes) == (1, dict.fromkeys(rows, "bug"))
    runs = {run.name: run for run in Folder(out).runs()}
    assert {name: found_in(run) for name, run in runs.items()} == {
        name: FOUND[name.partition("-")[0]] for name in rows
    }
    assert any(logged(run, events.TaskLost) for run in runs.values())
    for run in runs.values():
        assert len(logged(run, events.RunFinished)) == 1
        judged = [event.trial.input for event in logged(run, events.TrialFinished)]
        assert len(judged) == len(set(judged))
    sides = StoredRun(runs["input-first"]).state.subject.sides
    # A node may also have derived the mutants' build from these.
    assert builds_in(near) & builds_in(far) >= {version.build for version in sides.values()}
