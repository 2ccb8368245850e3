"""Reads revisions, trees and changes from the user's repository, which is never written.

Only plumbing commands are used, so that no diff setting, filter or hook of the user's applies.
"""

import math
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import IO, NamedTuple

from linehound import tests
from linehound.errors import ToolError, UsageError
from linehound.phrases import MESSAGE_BREAK
from linehound.runtime.source.diff import Hunks, parse_patches
from linehound.runtime.source.git_process import git_command, git_environment, output_of_git
from linehound.runtime.source.tracked import is_checkout, top_above_decoy
from linehound.targets import FileChange

_INCLUDED = (".inc", ".inl", ".ipp", ".tcc", ".tpp", ".def")
# In lower case.
CODE_SUFFIXES = frozenset(
    map(str.lower, (*tests.SOURCE_SUFFIXES, *tests.HEADER_SUFFIXES, *_INCLUDED))
)
# What generators turn into C with #line.
GRAMMARS = (
    *(".y", ".yy", ".ypp", ".y++", ".yxx", ".l", ".ll", ".lpp", ".l++", ".lxx", ".lex"),
    *(".rl", ".re", ".re2c", ".gperf", ".peg", ".leg", ".lemon"),
)
SOURCE_SUFFIXES = CODE_SUFFIXES.union(GRAMMARS)
_MAX_TAGS, _MAX_ANCESTORS, _MAX_MESSAGES = 20, 300, 500
_MAX_READ_BYTES, _CHUNK = 16 << 20, 1 << 20
COMPILED = (b"\x7fELF", b"!<arch>\n")
SUBMODULE, SYMLINK, EXECUTABLE, _ABSENT = "160000", "120000", "100755", "000000"
_EMPTY_TREE_INPUT = ("hash-object", "-t", "tree", os.devnull)


def is_source(path: str) -> bool:
    return os.path.splitext(path.removesuffix(".in"))[1].lower() in SOURCE_SUFFIXES


class Entry(NamedTuple):
    mode: str
    blob: str
    # The repository that holds the blob: the project's own, or a submodule's.
    store: Path


@dataclass(frozen=True)
class Tree:
    """Every file of a revision, those of its submodules included."""

    revision: str
    files: dict[str, Entry]
    missing_submodules: tuple[str, ...]
    # Whether git may add to a partial clone the blobs that it lacks.
    may_fetch: bool = True
    # The commit against which it is held, if it is work that is not committed.
    base: str | None = None
    # The commit on which that work was done, if it is another.
    head: str = ""

    def read(self, paths: list[str], most: float = _MAX_READ_BYTES) -> Iterator[tuple[str, bytes]]:
        """A file of more than `most` bytes is left out, unread."""
        small = [path for path, size, _ in self._ask("--batch-check", paths) if size <= most]
        return ((path, stream.read(size)) for path, size, stream in self._ask("--batch", small))

    def content(self, path: str) -> bytes | None:
        """The whole of one file, however large, or None if the tree has no such file."""
        return dict(self.read([path], math.inf))[path] if path in self.files else None

    def export(self, folder: Path, paths: list[str], modified: float) -> None:
        """Write files with one time of change, so that make regenerates nothing by accident.

        Committed programs and objects are made older than the rest, so that make does renew them.
        """
        try:
            for path, size, stream in self._ask("--batch", paths):
                file, mode = self._cleared(folder.resolve(), path), self.files[path].mode
                start = stream.read(min(size, _CHUNK))
                if mode == SYMLINK:
                    file.symlink_to(os.fsdecode(start))
                    continue
                with file.open("wb") as opened:
                    opened.write(start)
                    opened.writelines(
                        stream.read(min(n, _CHUNK)) for n in range(size - _CHUNK, 0, -_CHUNK)
                    )
                file.chmod(0o755 if mode == EXECUTABLE else 0o644)
                os.utime(file, (modified, modified - 86400 * start.startswith(COMPILED)))
        except OSError as error:
            raise ToolError(
                f"Cannot write the sources into {folder}: {error.strerror}. "
                "Make room there, or name another folder in LINEHOUND_CACHE."
            ) from None

    def _ask(self, form: str, paths: list[str]) -> Iterator[tuple[str, int, IO[bytes]]]:
        """Each file's size, and with --batch the stream from which so much must be read."""
        for store in {self.files[path].store for path in paths}:
            command = git_command(store, "-c", "core.bigFileThreshold=1m", "cat-file", form)
            with subprocess.Popen(
                command, stdin=PIPE, stdout=PIPE, env=git_environment(self.may_fetch)
            ) as git:
                assert git.stdin and git.stdout
                for path in (path for path in paths if self.files[path].store == store):
                    git.stdin.write(f"{self.files[path].blob}\n".encode())
                    git.stdin.flush()
                    if len(header := git.stdout.readline().split()) != 3:
                        raise ToolError(f"git cannot read {path}. Is the clone complete?")
                    yield path, int(header[2]), git.stdout
                    git.stdout.read(form == "--batch")

    def _cleared(self, folder: Path, path: str) -> Path:
        file = folder / path
        if not file.parent.resolve().is_relative_to(folder) or file.name == "..":
            raise UsageError(f"{path!r} in {self.revision[:12]} leads out of the repository.")
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        file.unlink(missing_ok=True)
        return file


class Repository:
    def __init__(self, folder: str | Path, *, may_fetch: bool = True) -> None:
        self.folder, self._may_fetch = Path(folder).resolve(), may_fetch
        if not self.folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Name a git repository with --repo.")
        try:
            # Where the project lies, if it is a subfolder of the repository.
            if top := top_above_decoy(self.folder):
                self.prefix = f"{self.folder.relative_to(top)}/"
            else:
                self.prefix = self._text("rev-parse", "--show-prefix")
        except ToolError as error:
            raise UsageError(f"{error}\nName a git repository with --repo.") from None
        self.root = self.folder.parents[self.prefix.count("/") - 1] if self.prefix else self.folder

    def resolve(self, name: str) -> str:
        try:
            return self._text("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except ToolError:
            raise UsageError(
                f"{name!r} is not a commit in {self.root}. Check the name, or git fetch it."
            ) from None

    def has(self, name: str) -> bool:
        try:
            return bool(self.resolve(name))
        except UsageError:
            return False

    def has_checkout(self) -> bool:
        return self._text("rev-parse", "--is-inside-work-tree") == "true"

    def git_folders(self) -> tuple[Path, Path]:
        """The git folder of this working tree, and the one that all linked working trees share."""
        own = Path(self._text("rev-parse", "--absolute-git-dir"))
        return own, self.root / self._text("rev-parse", "--git-common-dir")

    def settings(self) -> dict[str, str]:
        rows = (row.partition("\n") for row in self._text("config", "-z", "--list").split("\0"))
        return {name: value if has_value else "true" for name, has_value, value in rows}

    def object_at(self, revision: str, path: str) -> str:
        return self._text("rev-parse", f"{revision}:{path}")

    def sides(self, name: str) -> tuple[str, str]:
        """The commits before and after: of BASE...HEAD, or of a revision and its first parent."""
        if ".." in name:
            base, _, head = name.partition("..." if "..." in name else "..")
            base, head = self.resolve(base or "HEAD"), self.resolve(head or "HEAD")
            try:
                return self._text("merge-base", base, head), head
            except ToolError:
                raise UsageError(
                    f"The two ends of {name} have no common ancestor here. If this is a shallow "
                    "clone, run: git fetch --unshallow"
                ) from None
        after = self.resolve(name)
        if parents := self._text("rev-list", "--parents", "-n1", after).split()[1:]:
            return parents[0], after
        if self._is_shallow():
            raise UsageError(f"This shallow clone lacks the parent of {name}: git fetch --deepen=1")
        raise UsageError(
            f"{name} is the first commit, so there is nothing to compare it with. "
            "`linehound line FILE:LINE` can still reach its code."
        )

    def commits(self, *selection: str) -> list[str]:
        """The commits that `git rev-list` selects, along first parents, newest first."""
        try:
            return self._text("rev-list", "--first-parent", *selection, "--").split()
        except ToolError as error:
            raise UsageError(str(error)) from None

    def parents(self, revision: str) -> dict[str, list[str]]:
        """The parents of it and of its nearest ancestors. A shallow clone's headers have them."""
        listed = self._text("rev-list", "--header", f"--max-count={_MAX_ANCESTORS}", revision, "--")
        headers = re.findall(r"(?:^|\0)(\w+)\ntree \w+\n((?:parent \w+\n)*)", listed)
        return {commit: lines.split()[1::2] for commit, lines in headers}

    def message(self, before: str, after: str) -> str:
        """The messages of all that `after` adds to `before`, newest first."""
        log = self._git(
            *("rev-list", f"--max-count={_MAX_MESSAGES}", "--no-commit-header"),
            *("--encoding=UTF-8", "--format=%B%x00", f"{before}..{after}"),
        )
        messages = map(str.strip, log.decode(errors="replace").split("\0"))
        return MESSAGE_BREAK.join(filter(None, messages))

    def lacks_messages(self, before: str, after: str) -> bool:
        """Whether a shallow clone ends among the commits that `after` adds to `before`."""
        roots = ("rev-list", "--max-parents=0", f"{before}..{after}")
        return self._is_shallow() and bool(self._text(*roots))

    def tags(self, revision: str) -> list[str]:
        """The latest tags in the revision's history, the one that `git describe` gives first."""
        listing = ("for-each-ref", f"--merged={revision}", "--sort=-creatordate", "refs/tags")
        latest = self._text(*listing, f"--count={_MAX_TAGS}", "--format=%(refname:strip=2)").split()
        nearest = latest and [self._text("describe", "--tags", "--abbrev=0", revision)]
        return list(dict.fromkeys([*nearest, *latest]))

    def entries(self, revision: str) -> Iterator[tuple[str, Entry]]:
        """A submodule is one entry, whose `blob` is its commit."""
        for row in self._git("ls-tree", "-rz", "--full-tree", revision).split(b"\0")[:-1]:
            details, _, name = row.partition(b"\t")
            mode, _, blob = details.decode().split()
            yield os.fsdecode(name), Entry(mode, blob, self.root)

    def tree(self, revision: str) -> Tree:
        files: dict[str, Entry] = {}
        missing: list[str] = []
        for path, entry in self.entries(revision):
            if entry.mode != SUBMODULE:
                files[path] = entry
            elif submodule := self.submodule(path, entry.blob):
                inner = submodule.tree(entry.blob)
                files |= {f"{path}/{name}": entry for name, entry in inner.files.items()}
                missing += [f"{path}/{name}" for name in inner.missing_submodules]
            else:
                missing.append(path)
        return Tree(revision, in_order(files), tuple(missing), self._may_fetch)

    def changes(self, before: str, after: str, prefix: str = "") -> list[FileChange]:
        """The changed source files, with renames followed and submodules looked into."""
        compare = ("diff-tree", "-r", "-M", "--full-index", "--ignore-submodules=none")
        fields = iter(self._git(*compare, "-z", "--raw", before, after).split(b"\0")[:-1])
        globs = [f":(top,icase)*{end}{tail}" for end in SOURCE_SUFFIXES for tail in ("", ".in")]
        patch = self._git(*compare, "-p", "--text", "-U3", before, after, "--", *globs)
        patches = parse_patches(patch)
        changes: list[FileChange] = []
        for details in fields:
            old_mode, new_mode, old, new, status = details.decode().lstrip(":").split()
            old_path = new_path = os.fsdecode(next(fields))
            if status.startswith("R"):
                new_path = os.fsdecode(next(fields))
            if SUBMODULE in (old_mode, new_mode):
                changes += self._submodule_changes(new_path, prefix, old, new)
                continue
            before_path = None if old_mode == _ABSENT else printable(prefix + old_path)
            after_path = None if new_mode == _ABSENT else printable(prefix + new_path)
            changes += _file_changes(before_path, after_path, old, new, patches)
        return changes

    def _submodule_changes(self, path: str, prefix: str, old: str, new: str) -> list[FileChange]:
        commits = [commit for commit in (old, new) if commit.strip("0")]
        submodule = self.submodule(path, *commits)
        if submodule is None:
            raise submodule_error(path)
        empty = submodule._text(*_EMPTY_TREE_INPUT)
        old, new = (commit if commit in commits else empty for commit in (old, new))
        return submodule.changes(old, new, f"{prefix}{path}/")

    def submodule(self, path: str, *commits: str) -> "Repository | None":
        """Git's own copy of it that has the commits. The tested tree's files are never one."""
        modules = self.git_folders()[1].resolve() / "modules"
        stored = (modules / path).resolve()
        kept = self._opened(stored) if modules in stored.parents else None
        # A submodule may be another branch of its own project.
        for submodule in filter(None, (self.checked_out(path), kept, self)):
            if all(map(submodule.has, commits)):
                return submodule
        return None

    def checked_out(self, path: str) -> "Repository | None":
        folder = self.root / path
        inner = self._opened(folder) if is_checkout(folder) else None
        return inner if inner and not inner.prefix else None

    def _is_shallow(self) -> bool:
        return self._text("rev-parse", "--is-shallow-repository") == "true"

    def _opened(self, folder: Path) -> "Repository | None":
        try:
            return Repository(folder, may_fetch=self._may_fetch)
        except UsageError:
            return None

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._git(*arguments)).removesuffix("\n")

    def _git(self, *arguments: str) -> bytes:
        command = git_command(getattr(self, "root", self.folder), *arguments)
        return output_of_git(command, git_environment(self._may_fetch))


def _file_changes(
    old_path: str | None,
    new_path: str | None,
    old: str,
    new: str,
    patches: dict[tuple[str, str], Hunks],
) -> Iterator[FileChange]:
    if hunks := patches.get((old, new)):
        if is_source(new_path or old_path or ""):
            yield FileChange(old_path, new_path, *hunks)
        return
    # A file that becomes a source, or stops being one, is patched as if it came or went.
    absent = "0" * len(old)
    if old_path and is_source(old_path) and (hunks := patches.get((old, absent))):
        yield FileChange(old_path, None, *hunks)
    if new_path and is_source(new_path) and (hunks := patches.get((absent, new))):
        yield FileChange(None, new_path, *hunks)


def in_order(files: dict[str, Entry]) -> dict[str, Entry]:
    """The order is part of a build's key, and must not tell how the files were listed."""
    return {path: files[path] for path in sorted(files, key=os.fsencode)}


def submodule_error(path: str) -> UsageError:
    return UsageError(
        f"The submodule {path} has changed, and its commits are not all here. "
        f"Run: git submodule update --init --recursive, then git fetch in {path}"
    )


def printable(path: str) -> str:
    """A path as text that can be stored and shown, whatever bytes its name has."""
    return os.fsencode(path).decode(errors="replace")
