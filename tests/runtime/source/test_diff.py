"""The diff parser, on patches that git itself writes."""

import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from linehound.runtime.source.diff import parse_patches, rows

# Source lines that look like parts of a patch, or like line ends.
LINES = [b"a", b"b", b"", b"-- a/x", b"++ b/x", b"@@ -1 +1 @@", b"diff --git a b", b"index 1..2"]
LINES += [b"\\ No newline at end of file", b"a\x0cb", b"a\rb", b"a\r", b"\xe9", "\u2028".encode()]
TEXTS = st.tuples(st.lists(st.sampled_from(LINES), max_size=25), st.sampled_from([b"", b"\n"])).map(
    lambda parts: b"\n".join(parts[0]) + parts[1]
)


def numbered(text):
    lines = [line + b"\n" for line in text.split(b"\n")]
    return dict(enumerate(filter(None, [*lines[:-1], lines[-1][:-1]]), 1))


@settings(max_examples=80)
@given(TEXTS, TEXTS)
def test_without_the_changed_lines_both_sides_are_the_same(tmp_path_factory, old, new):
    folder = tmp_path_factory.getbasetemp()
    (folder / "old").write_bytes(old)
    (folder / "new").write_bytes(new)
    diff = ["git", "diff", "--no-index", "--no-color", "--no-ext-diff", "--text", "old", "new"]
    patches = parse_patches(subprocess.run(diff, cwd=folder, capture_output=True).stdout)
    assert len(patches) == (old != new)
    for hunks in patches.values():
        before, after = numbered(old), numbered(new)
        for number in hunks.removed:
            del before[number]
        for number in hunks.added:
            del after[number]
        assert list(before.values()) == list(after.values())


PIECES = [
    b"diff --git ",
    b"index a..b",
    b"\n",
    b"\n@@ -1 +1 @@",
    b"\n@@ -" + b"9" * 5000 + b" +1 @@",
]


@given(st.lists(st.sampled_from([*PIECES, b"\n+", b"\n-"]) | st.binary(max_size=4)).map(b"".join))
def test_any_bytes_give_a_number_for_each_changed_row(output):
    for hunks in parse_patches(output).values():
        changed = [row for row in rows(hunks.patch) if row.sign in "+-"]
        assert len(changed) == len(hunks.removed) + len(hunks.added)
