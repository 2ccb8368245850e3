"""The compiled units that one build keeps, and those that it borrows (native/shims/units.sh)."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from linehound import cache
from linehound.folders import files_in
from linehound.runtime.source.roles import is_header

# In a store's folder. The build can write to OWN, and can only read what LENT leads to.
OWN, LENT = "own", "lent"
# It is there if the lender had headers of other names, or other files in a mounted folder.
NEW_HEADERS = "new-headers"
_HEADERS = "headers"


class UnitStore:
    """For the build of `tree`. `lender` is the entry of the cache that holds an earlier one."""

    def __init__(
        self, folder: Path, tree: Path, mounts: Iterable[str], lender: Path | None
    ) -> None:
        self.folder, self._keeps_unused = folder, True
        names = list(filter(is_header, files_in(tree)))
        self._headers = cache.key_of(names, *map(installed_in, mounts))
        (folder / OWN).mkdir(parents=True)
        if lender is None or not cache.is_whole(lender):
            (folder / LENT).mkdir()
            return
        (folder / LENT).symlink_to(lender / OWN)
        if (lender / _HEADERS).read_text() != self._headers:
            (folder / NEW_HEADERS).touch()
            self.drop_unused()

    @property
    def is_used(self) -> bool:
        return any((self.folder / OWN).iterdir())

    def drop_unused(self) -> None:
        """After a whole build, the lent units that it has not asked for are outdated."""
        self._keeps_unused = False

    def take_in_lent(self) -> None:
        """Lent units are linked to, which is safe since no build can write to an entry."""
        own, lent = self.folder / OWN, self.folder / LENT
        used = set(os.listdir(own))
        for name in os.listdir(lent):
            with contextlib.suppress(OSError):
                if name in used:
                    # This fails if the build has compiled the unit anew.
                    (own / name).rmdir()
                if (name in used or self._keeps_unused) and not (lent / name).is_symlink():
                    shutil.copytree(lent / name, own / name, symlinks=True, copy_function=os.link)

    def move_into(self, entry: Path) -> None:
        (self.folder / OWN).rename(entry / OWN)
        (entry / _HEADERS).write_text(self._headers)


def installed_in(prefix: str) -> str:
    """Differs once a file anywhere in the mounted folder is added, changed or removed."""
    # Each run writes to these, and a folder such as ~/.local holds them.
    ours = {cache.root().resolve(), cache.state_root().resolve()}
    files = []
    for top, folders, names in os.walk(os.path.realpath(prefix)):
        folders[:] = [name for name in folders if Path(top, name) not in ours]
        links = (name for name in folders if Path(top, name).is_symlink())
        for name in (*names, *links):
            with contextlib.suppress(OSError):
                status = os.lstat(f"{top}/{name}")
                files.append((top, name, status.st_size, status.st_mtime_ns))
    return cache.key_of(sorted(files))
