"""Changes to a project's tests, and the patch that they make."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from linehound.errors import LinehoundError
from linehound.export.folder import write_files
from linehound.export.native.aims import Aim
from linehound.export.native.project import BYTES, Project
from linehound.folders import temporary_folder
from linehound.runtime.source.git import EXECUTABLE, SYMLINK, Tree, is_source
from linehound.runtime.source.private_git import PrivateGit
from linehound.tests import BadTest, check_names

# The whole of each file that a patch adds or changes, by its path from the top of the tree.
Files = dict[str, bytes]


class Rejected(LinehoundError):
    """Says why the edits are no proof, to the model or to the user."""


class NotCompiled(Rejected):
    pass


class OffTarget(Rejected):
    """The test is sound, but the wrong code passes it, or fails the project's old tests too."""


class Patch(NamedTuple):
    aim: Aim
    text: bytes
    added_lines: int
    paths: list[str]
    # What has been shown, in a sentence or two.
    evidence: str = ""
    # The project's test command, if with the patch it failed on one side and passed on the other.
    proved_by: str | None = None


class Insertion(NamedTuple):
    path: str
    at: int
    text: str


def inserted(project: Project, insertions: Iterable[Insertion]) -> Files:
    """Each takes the line ends of its file. Those for one place keep their order."""
    texts: dict[str, str] = {}
    for path, at, added in sorted(insertions, key=lambda insertion: insertion.at)[::-1]:
        text = texts.get(path, project.texts[path])
        added = re.sub(r"\r?\n", "\r\n", added) if "\r\n" in text else added
        texts[path] = text[:at] + added + text[at:]
    return {path: text.encode(BYTES) for path, text in texts.items()}


class Edit(NamedTuple):
    """One that a model has written."""

    # From the project's top.
    path: str
    new: bytes
    # The text that `new` replaces. Empty: it is appended. None: the file is new.
    old: bytes | None = None


def applied(project: Project, edits: Iterable[Edit]) -> Files:
    files: Files = {}
    for name, new, old in edits:
        try:
            check_names([name])
            check_names([path := project.top + name, *files])
        except BadTest as error:
            raise Rejected(str(error)) from None
        content = files[path] if path in files else project.read(path)
        if content is not None and is_source(path) and not project.build.roles.is_aside(path):
            raise Rejected(f"{name} is the code under test. Change only tests and build files.")
        if (old is None) != (content is None):
            state = "does not exist" if content is None else "exists already, and must be edited"
            raise Rejected(f"{name} {state}.")
        if content is None or old is None:
            files[path] = new
            continue
        if b"\r\n" in content:
            old, new = (re.sub(rb"\r?\n", b"\r\n", text) for text in (old, new))
        if old and (found := content.count(old)) != 1:
            raise Rejected(f"The text to search for stands {found} times in {name}.")
        files[path] = content.replace(old, new) if old else content + new
    return files


def write_patched(tree: Tree, folder: Path, files: Mapping[str, bytes]) -> None:
    """A file of the tree keeps its mode, and a new one is executable if it is a script."""
    write_files(folder, files)
    for path, content in files.items():
        old = tree.files.get(path)
        is_executable = old.mode == EXECUTABLE if old else content.startswith(b"#!")
        os.chmod(folder / path, 0o755 if is_executable else 0o644)


def patch_of(tree: Tree, files: Mapping[str, bytes]) -> tuple[bytes, int]:
    """The patch for `git apply`, and how many lines it adds. Paths lead from the tree's top."""
    present = [path for path in files if path in tree.files]
    for path in files:
        above = {path[:at] for at, letter in enumerate(path) if letter == "/"} & tree.files.keys()
        is_folder = any(other.startswith(f"{path}/") for other in tree.files)
        if above or is_folder or (path in present and tree.files[path].mode == SYMLINK):
            raise Rejected(f"{path} cannot be a plain file of this project.")
    with temporary_folder() as folder:
        git = PrivateGit(folder, tree.revision)
        (git.git_folder / "info/attributes").write_text("* -text -ident !working-tree-encoding\n")
        tree.export(folder, present, 0)
        git.run("add", "--all", "--force")
        base = git.run("write-tree").decode().strip()
        write_patched(tree, folder, files)
        git.run("add", "--all", "--force")
        counts = git.run("diff-index", "--cached", "--numstat", base).splitlines()
        added = sum(int(number) for row in counts if (number := row.split()[0]).isdigit())
        return git.run("diff-index", "--cached", "--patch", "--binary", base), added
