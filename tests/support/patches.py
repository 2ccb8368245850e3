"""Makes patches to the suites of small projects, and reads them."""

from pathlib import Path

from searching import linehound

from linehound.export.folder import write_files


def added_by_patch(repo, source="", command="test.c", **files):
    test, out = repo.parent / "test", repo.parent / "out"
    files |= {"command": command} | ({command.split()[0]: source} if source else {})
    write_files(test, {name: text.encode() for name, text in files.items()})
    linehound("check", "HEAD", "--repo", repo, "--test", test, "--out", out, "--minimise-for", "0")
    ending = linehound("export", out, "--native")
    assert ending.status == 0, ending.stderr
    assert ending["proved_by"] == "make check"
    return added_lines(ending["patch"])


def added_lines(patch):
    lines = Path(patch).read_text().splitlines()
    return [line[1:] for line in lines if line.startswith("+") and line[1:3] not in ("", "++")]
