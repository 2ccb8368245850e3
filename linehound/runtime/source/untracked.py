"""Which untracked files belong to the working tree that is tested."""

import os
import stat
from collections.abc import Collection
from pathlib import Path

from linehound import cache
from linehound.errors import UsageError
from linehound.phrases import some_of
from linehound.runtime.source.git import COMPILED, printable

MAX_FILE_BYTES = 16 << 20
MAX_FILES, MAX_BYTES = 20_000, 256 << 20
# Libtool's objects and libraries are text, and a precompiled header is no ELF file.
_BUILT_SUFFIXES = (".o", ".lo", ".la", ".gch", ".pch")
_BUILT, _NESTED = "compiled files", "repositories"
_LARGE = f"files over {MAX_FILE_BYTES >> 20} MiB"


class Untracked:
    """Sorts the untracked files of a checkout and its submodules. `out` is the run's folder."""

    def __init__(self, top: Path, out: str | None) -> None:
        self._top = top
        self._ours = [Path(folder).resolve() for folder in (out, cache.root()) if folder]
        self._left_out: dict[str, list[str]] = {}
        self._files = self._bytes = 0

    def not_ours(self, root: Path, paths: Collection[str], tracked: Collection[str]) -> list[str]:
        """The paths that lie outside linehound's cache and the folders of its runs."""
        locks = (root / path for path in paths if path.endswith("/.lock"))
        runs = [lock.parent for lock in locks if _is_run(lock.parent)]
        inside = (f"{f.relative_to(root)}/" for f in self._ours + runs if root in f.parents)
        ours = tuple(name for name in inside if not any(p.startswith(name) for p in tracked))
        return sorted(path for path in paths if not path.startswith(ours))

    def choose(self, root: Path, paths: Collection[str], tracked: Collection[str]) -> list[str]:
        chosen = []
        for path in self.not_ours(root, paths, tracked):
            try:
                status = (root / path).lstat()
                reason = _why_left_out(root / path, status)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise UsageError(
                    f"Cannot read the untracked {printable(str(root / path))}: {error.strerror}. "
                    "Make it readable, or have git ignore it."
                ) from None
            if reason:
                name = printable(str((root / path).relative_to(self._top)))
                self._left_out.setdefault(reason, []).append(name)
                continue
            chosen.append(path)
            self._files, self._bytes = self._files + 1, self._bytes + status.st_size
            if self._files > MAX_FILES or self._bytes > MAX_BYTES:
                raise UsageError(
                    f"The untracked files, such as {printable(path)}, exceed the limit of "
                    f"{MAX_FILES} files or {MAX_BYTES >> 20} MiB. Have git ignore those that the "
                    "build does not need, or use --staged."
                )
        return chosen

    def notices(self) -> list[str]:
        return [
            f"Untracked {reason} were left out: {some_of(names)}. "
            "If the build needs one, `git add` it."
            for reason, names in self._left_out.items()
        ]


def _is_run(folder: Path) -> bool:
    return (folder / "campaign.json").exists() or any(folder.glob("log/*.parquet"))


def _why_left_out(file: Path, status: os.stat_result) -> str | None:
    if stat.S_ISDIR(status.st_mode):
        return _NESTED
    if not stat.S_ISREG(status.st_mode):
        return None
    with file.open("rb") as opened:
        if file.suffix in _BUILT_SUFFIXES or opened.read(8).startswith(COMPILED):
            return _BUILT
    return _LARGE if status.st_size > MAX_FILE_BYTES else None
