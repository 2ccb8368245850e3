"""Programs and harnesses, exported as sources that check themselves."""

import subprocess
from pathlib import Path

import pytest
from projects import git, make_repo
from searching import linehound

from linehound.export.programs import self_checking

HEADER = "int width(const char *text, unsigned long size);\n"
LIBRARY = (
    '#include "width.h"\nint width(const char *text, unsigned long size) {\n    return %s;\n}\n'
)
MAKEFILE = "libwidth.a: src/width.c\n\t$(CC) -Iinclude -c $< && ar rcs $@ width.o\n"
OPENING = '#include <stdio.h>\n#include "width.h"\n'
STRAIGHT = OPENING + 'int main(void) {\n    printf("width: %d\\n", width("a\\t", 2));\n}\n'
LOOP = (
    OPENING + 'int main(void) { for (int n = 1; n < 3; n++) printf("%d\\n", width("a\\t", n)); }\n'
)
HARNESS = OPENING + (
    "int LLVMFuzzerTestOneInput(const unsigned char *data, unsigned long size) {\n"
    '    printf("%d\\n", width((const char *)data, size));\n    return 0;\n}\n'
)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    files = {"Makefile": MAKEFILE, "include/width.h": HEADER, "src/width.c": LIBRARY % "size"}
    later = {"src/width.c": LIBRARY % "size + 7 * (text[size - 1] == 9)"}
    repo = make_repo(tmp_path_factory.mktemp("programs") / "repo", files, later)
    git(repo, "worktree", "add", repo.parent / "parent", "HEAD^")
    return repo


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (STRAIGHT, 'assert(width("a\\t", 2) == 9);'),
        (LOOP, '"1\\n"\n    "9\\n";'),
        (HARNESS, 'input[] = "\\000\\3777?\\?/\\t";'),
    ],
    ids=["assertions", "whole output", "harness"],
)
@pytest.mark.slow
def test_the_source_alone_tells_the_sides_apart(repo, tmp_path, source, expected):
    (file := tmp_path / "tab.c").write_text(source)
    (tmp_path / "input").write_bytes(b"\0\xff7??/\t")
    given = [tmp_path / "input", "--harness", file] if source == HARNESS else ["--test", file]
    options = ("--repo", repo, "--out", tmp_path / "run", "--minimise-for", "0", "--timeout", "30")
    linehound("check", "HEAD", *given, *options)
    written = Path(linehound("export", tmp_path / "run", "--to", tmp_path / "tests")["input"])
    assert expected in written.read_text()
    assert sorted(file.name for file in written.parent.iterdir()) == ["case.sh", "tab.c"]
    assert "compile cc -Iinclude tab.c libwidth.a -lm" in written.with_name("case.sh").read_text()
    for side, passes in ((repo, True), (repo.parent / "parent", False)):
        command = ["gcc", "-Iinclude", written, "src/width.c", "-o", tmp_path / "test"]
        subprocess.run(command, cwd=side, check=True)
        assert (subprocess.run(tmp_path / "test", cwd=tmp_path).returncode == 0) == passes

    page = (tmp_path / "run/report.html").read_text()
    assert ('id="harness"' in page) == (source == HARNESS) and "&#34;width.h&#34;" in page
    assert ('.c" download>' in page) == (source != HARNESS)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_a_program_keeps_its_encoding(tmp_path, encoding):
    source = (
        "#include <stdio.h>\n#include <string.h>\nint main(void) { /* a\xf1o */\n"
        '    printf("%zu %s\\n", strlen("caf\xe9"), "se\xf1al");\n}\n'
    ).encode(encoding)
    word = "caf\xe9".encode(encoding)
    printed = f"{len(word)} se\xf1al\n".encode(encoding).decode(errors="surrogateescape")
    asserting, comparing = self_checking("a.c", source, printed)
    assert b'assert(strlen("%b") == %d);' % (word, len(word)) in asserting
    for text in (asserting, comparing):
        subprocess.run(["gcc", "-xc", "-", "-o", tmp_path / "test"], input=text, check=True)
        subprocess.run(tmp_path / "test", check=True)
