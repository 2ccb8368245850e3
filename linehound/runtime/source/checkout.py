"""The index and the working tree of one repository, read through a copy of the index.

In the repository itself, git would refresh the index and run its filters and its file monitor.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from linehound.errors import ToolError, UsageError
from linehound.runtime.source.git import SUBMODULE, Entry, Repository, Tree, printable
from linehound.runtime.source.private_git import PrivateGit
from linehound.runtime.source.tracked import checkout_around

# What decides whether a file counts as changed or ignored, and how its lines end.
_BORROWED_SETTINGS = re.compile(
    r"core\.(autocrlf|eol|filemode|symlinks|ignorecase|trustctime|checkstat"
    r"|excludesfile|attributesfile)"
)
_SPARSE_MARK, _SPARSE_FOLDER = b"sdir\0\0\0\0", "040000"
# With these git leaves a sparse index as it is. It lacks the trees to expand one.
_SPARSE_SETTINGS = (
    *("index.sparse", "core.sparseCheckout", "core.sparseCheckoutCone"),
    "sparse.expectFilesOutsideOfPatterns",
)
_ROW = re.compile(rb"(\d{6}) (\w+) (\d)\t([^\0]+)\0(?:  .*\n)*?  .*flags: (\w+)\n")
_ASSUME_UNCHANGED, _INTENT_TO_ADD, _SKIP_WORKTREE = 1 << 15, 1 << 29, 1 << 30


class Checkout:
    """`scratch` is a new folder, which holds the blobs that `read` gives."""

    def __init__(self, repository: Repository, scratch: Path, like: str) -> None:
        self.repository, self._like = repository, like
        self._git = PrivateGit(scratch, like, repository.root)
        self._listing = ["ls-files", "-z"]
        # What `git commit` would commit: files, and the commits of submodules.
        self.staged: dict[str, Entry] = {}
        self.submodules: dict[str, str] = {}
        # The paths that `git add -N` has named.
        self.intended: set[str] = set()
        # Those at which git does not look, and those of them that may be absent.
        self._unwatched: set[str] = set()
        self._skipped: set[str] = set()
        self._borrow_from_repository()
        self._read_index()

    def differences(self) -> tuple[set[str], set[str]]:
        """The tracked paths that may differ from the index, and the untracked ones not ignored.

        A repository that lies in this one is listed as a folder, with a closing slash.
        """
        listed = self._git.run(*self._listing, "-t", "--modified", "--others", "--exclude-standard")
        rows = [os.fsdecode(row) for row in listed.split(b"\0")[:-1]]
        untracked = {row[2:] for row in rows if row[0] == "?"} - self.staged.keys()
        edited = {row[2:] for row in rows if row[0] != "?"} - self.submodules.keys()
        return edited | self.intended, untracked

    def hidden_edits(self) -> set[str]:
        """Paths that may differ though git does not say so."""
        root = self.repository.root
        absent = {path for path in self._skipped if not os.path.lexists(root / path)}
        return (self._unwatched - absent) | self._behind_links(self.staged)

    def read(self, paths: Collection[str]) -> dict[str, Entry]:
        """The paths that are files, as `git add` with no filters would store them."""
        root, git = self.repository.root, self._git
        reachable = set(paths) - self._behind_links(paths)
        present = [p for p in reachable if os.path.islink(root / p) or os.path.isfile(root / p)]
        if not present:
            return {}
        (git.git_folder / "index").unlink(missing_ok=True)
        for name in _SPARSE_SETTINGS:
            git.settings.pop(name, None)
        # Git keeps a file's mode, or its CRLF, according to what the index has for it.
        if known := {path: self.staged[path] for path in present if path in self.staged}:
            git.commit({"staged": Tree(self._like, known, (), may_fetch=False)})
            git.run("read-tree", "staged")
        names = b"".join(os.fsencode(path) + b"\0" for path in present)
        git.run("update-index", "--add", "--remove", "-z", "--stdin", given=names)
        files = {}
        for row in git.run("ls-files", "-z", "--stage").split(b"\0")[:-1]:
            details, _, path = os.fsdecode(row).partition("\t")
            mode, blob, _ = details.split()
            files[path] = Entry(mode, blob, git.folder)
        return files

    def _behind_links(self, paths: Iterable[str]) -> set[str]:
        """The paths in which a folder has become a link."""
        root = str(self.repository.root)
        folders = {path: path.rpartition("/")[0] for path in paths}
        wholes = {folder: f"{root}/{folder}" for folder in set(folders.values()) if folder}
        linked = {folder for folder, whole in wholes.items() if os.path.realpath(whole) != whole}
        return {path for path, folder in folders.items() if folder in linked}

    def _borrow_from_repository(self) -> None:
        git, (own, common) = self._git, self.repository.git_folders()
        settings = self.repository.settings()
        git.settings |= {k: v for k, v in settings.items() if _BORROWED_SETTINGS.fullmatch(k)}
        git.settings["core.safecrlf"] = "false"
        for name in ("info/exclude", "info/attributes"):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                shutil.copyfile(common / name, git.git_folder / name)
        try:
            with _index_file(self.repository.root, own).open("rb") as file:
                index, written = file.read(), os.fstat(file.fileno()).st_mtime_ns
        except FileNotFoundError:
            return
        (git.git_folder / "index").write_bytes(index)
        # By this time git knows which files may have changed just as the index was written.
        os.utime(git.git_folder / "index", ns=(written, written))
        for shared in own.glob("sharedindex.*"):
            shutil.copyfile(shared, git.git_folder / shared.name)
        if _SPARSE_MARK in index and settings.get("core.sparsecheckout"):
            git.settings |= dict.fromkeys(_SPARSE_SETTINGS, "true")
            (git.git_folder / "info/sparse-checkout").write_text("/*\n!/*/\n")
            self._listing.append("--sparse")

    def _read_index(self) -> None:
        listed = self._git.run(*self._listing, "--stage", "--debug")
        rows, root = _ROW.findall(listed), self.repository.root
        if len(rows) != listed.count(b"\0"):
            raise ToolError("This git lists its index in a way that linehound does not know.")
        for row in rows:
            mode, blob, stage, path, hexadecimal = map(os.fsdecode, row)
            flags = int(hexadecimal, 16)
            if stage != "0":
                raise UsageError(
                    f"{printable(str(root / path))} has a conflict. Resolve it and `git add` it, "
                    "or abort the merge."
                )
            if flags & _INTENT_TO_ADD:
                self.intended.add(path)
            elif mode == _SPARSE_FOLDER:
                for name, entry in self.repository.entries(blob):
                    self._add(path + name, entry, _SKIP_WORKTREE)
            else:
                self._add(path, Entry(mode, blob, root), flags)

    def _add(self, path: str, entry: Entry, flags: int) -> None:
        if entry.mode == SUBMODULE:
            self.submodules[path] = entry.blob
            return
        self.staged[path] = entry
        if flags & (_SKIP_WORKTREE | _ASSUME_UNCHANGED):
            self._unwatched.add(path)
        if flags & _SKIP_WORKTREE:
            self._skipped.add(path)


def _index_file(root: Path, git_folder: Path) -> Path:
    """During `git commit -a` or `git commit FILE`, a hook is told of another index."""
    if name := os.environ.get("GIT_INDEX_FILE"):
        named = (Path(name) if os.path.exists(name) else root / name).resolve()
        # The hook may be that of another repository, such as the one that holds this submodule.
        is_loose = not (named.parent / "HEAD").exists() and checkout_around(Path.cwd()) == root
        if named.is_file() and (named.parent == git_folder or is_loose):
            return named
    return git_folder / "index"
