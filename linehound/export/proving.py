"""Runs cases as the project will: by run.sh, with the system's compiler, on each side's sources."""

import functools
import io
import subprocess
import tarfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from linehound.errors import LinehoundError
from linehound.events import RunStarted
from linehound.export.folder import CASES, RUNNER, SCRIPT, write_files, write_runner
from linehound.export.scripts import CLIENT
from linehound.folders import remove_tree
from linehound.phrases import Tell
from linehound.runtime.build.built import SOURCE
from linehound.runtime.build.workshop import BUILD_SECONDS, search_paths
from linehound.runtime.native.tools import SYSTEM_PATH
from linehound.runtime.sandbox.bubblewrap import Mount, Sandbox
from linehound.runtime.sandbox.prefixes import library_folders
from linehound.runtime.sandbox.surroundings import as_tester
from linehound.runtime.source.git import Repository, Tree
from linehound.runtime.source.snapshot import stored_tree
from linehound.runtime.source.version_stamp import tags_of, write_version_stamp
from linehound.targets import Side, side_names

PASSED, FAILED = 0, 1
TESTS = "/tests"
_CASE = "case"
# By this name `patterns` knows a path of the runner's.
_KEPT = "/tmp/regression.kept"
_RECORDING = """mkdir "$work/record"
for n in $(seq %d); do (
    [ "$n" != 2 ] || sleep 1
    cp -a "$work/scratch" "$work/in$n" && cd "$work/in$n" && touch ../start && sleep 0.02
    %s
    to=$work/record/$n && mkdir -p "$to/files" && echo "$status" >"$to/status"
    cp "$stdout" "$stderr" "$to"
    find . -type f -cnewer ../start -print0 | sort -z | head -zn 20 |
        xargs -0r cp --parents -t "$to/files"
    rm -rf "$work/in$n"
) >&2 || exit 1; done
tar -C "$work/record" -cf - . && exit 0
"""


class Unproved(LinehoundError):
    """Says why a case is left out."""


class NotBuilt(Unproved):
    pass


class Recording(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes
    files: dict[str, bytes]


class Prover:
    """`folder` is empty, and is for its builds."""

    def __init__(self, started: RunStarted, folder: Path, tell: Tell) -> None:
        self._started, self._folder, self._tell = started, folder, tell
        self._repository = Repository(started.settings.repo)
        self.prefix = self._repository.prefix
        self.tree = functools.cache(self._tree)
        write_runner(folder / "tests", has_cmake=False)

    def name_of(self, side: Side) -> str:
        return side_names(self._started.subject.work)[side]

    def write_sources(self, side: Side, folder: Path) -> None:
        tree, repository = self.tree(side), self._repository
        folder.mkdir(parents=True)
        tree.export(folder, list(tree.files), time.time())
        write_version_stamp(folder, tree, tags_of(repository, self._started.subject.named_as))

    def sandbox(self, sources: Mount, temporary: Path) -> Sandbox:
        """With no tool of ours in it."""
        settings = self._started.settings
        prefixes = settings.mount
        temporary.mkdir(exist_ok=True)
        mounts = (
            *(sources, Mount(self._folder / "tests", TESTS), Mount(temporary, "/tmp", True)),
            *(Mount(Path(prefix), prefix) for prefix in prefixes),
        )
        variables = {"PATH": ":".join([*(f"{prefix}/bin" for prefix in prefixes), SYSTEM_PATH])}
        # Otherwise steps.sh would start a sandbox of its own, without the mounts.
        variables["REGRESSION_SANDBOX"] = "no"
        if prefixes:
            libraries = ":".join(library_folders(prefixes))
            variables |= {"LIBRARY_PATH": libraries, "LD_LIBRARY_PATH": libraries}
            variables["CPATH"] = ":".join(f"{prefix}/include" for prefix in prefixes)
        return Sandbox(settings.sandbox, mounts, variables | search_paths(prefixes))

    def run(self, side: Side, files: Mapping[str, bytes]) -> "subprocess.CompletedProcess[bytes]":
        """The case has PASSED or FAILED, unless this raises."""
        place, case = self._folder / side, self._folder / "tests" / CASES / _CASE
        if not place.exists():
            self._tell(f"Proving the cases on {self.name_of(side)}, built without linehound")
            self.write_sources(side, place / "source")
        remove_tree(case)
        write_files(case, files)
        sandbox = self.sandbox(Mount(place / "source", SOURCE), place / "tmp")
        sandbox = as_tester(sandbox) if CLIENT in files else sandbox
        options = {"--source": f"{SOURCE}/{self.prefix}", "--keep": _KEPT}
        argv = [word for name, path in options.items() for word in (name, sandbox.path(path))]
        try:
            runner = sandbox.path(f"{TESTS}/{RUNNER}")
            done = sandbox.run(["sh", runner, *argv], cwd=TESTS, timeout=BUILD_SECONDS)
        except subprocess.TimeoutExpired:
            raise NotBuilt(f"building {self.name_of(side)} took too long") from None
        if done.returncode not in (PASSED, FAILED):
            said = last_words(done.stderr)
            raise NotBuilt(f"it does not build on {self.name_of(side)} without linehound: {said}")
        return done

    def record(
        self, side: Side, files: Mapping[str, bytes], script: bytes, step: str, times: int
    ) -> list[Recording]:
        """What the `step` does after the `script`. Nothing if a sanitizer reports an error."""
        tail = (_RECORDING % (times, step)).encode(errors="surrogateescape")
        done = self.run(side, {**files, SCRIPT: script + tail})
        if done.returncode:
            return []
        found = {name.removeprefix("./"): data for name, data in files_of_tar(done.stdout).items()}
        return [_recording(found, f"{number}/") for number in range(1, times + 1)]

    def _tree(self, side: Side) -> Tree:
        return stored_tree(self._repository, self._started.subject, side)


def files_of_tar(packed: bytes) -> dict[str, bytes]:
    """The plain files of an archive, in which a recording leaves the sandbox."""
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        opened = ((m.name, archive.extractfile(m)) for m in archive if m.isfile())
        return {name: file.read() for name, file in opened if file}


def last_words(output: bytes) -> str:
    lines = output.decode(errors="replace").strip().splitlines()
    errors = [line for line in lines if "error" in line.lower() or "undefined ref" in line]
    return " ".join(errors[:1] or lines[-2:])[:300]


def _recording(found: dict[str, bytes], folder: str) -> Recording:
    inside = f"{folder}files/"
    files = {name.removeprefix(inside): found[name] for name in found if name.startswith(inside)}
    status, stdout, stderr = (found.get(folder + n, b"") for n in ("status", "stdout", "stderr"))
    return Recording(int(status) if status.strip().isdigit() else -1, stdout, stderr, files)
