"""A build can write anything into what it leaves behind, so only its descendants may reuse that."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from linehound import cache
from linehound.folders import remove_tree
from linehound.runtime.build.unit_store import UnitStore
from linehound.runtime.native import toolchain

if TYPE_CHECKING:
    from linehound.runtime.build.built import Method


class Lineage(Struct, frozen=True):
    # Empty for a tree that is no revision's, and so has nothing to pass on.
    revision: str = ""
    # The revision and its ancestors, the nearest first. Empty if it is to reuse nothing.
    lenders: tuple[str, ...] = ()

    def lent(self, kind: str, conditions: object) -> str | None:
        """The key of the nearest such entry."""
        return next(self.all_lent(kind, conditions), None)

    def all_lent(self, kind: str, conditions: object) -> Iterator[str]:
        name = cache.key_of(conditions)
        keys = (cache.key_of(name, lender) for lender in self.lenders)
        return (key for key in keys if cache.has(kind, key))

    def own(self, conditions: object) -> str:
        return cache.key_of(cache.key_of(conditions), self.revision)

    def has_compiled(self, *method: object) -> bool:
        return bool(self.lent("units", (toolchain.current().key, method)))

    @contextlib.contextmanager
    def compiler_cache(self, folder: Path, method: "Method", *more: object) -> Iterator[UnitStore]:
        """For building the subfolder "tree". It borrows the nearest one, and is kept afterwards."""
        conditions = toolchain.current().key, (method, *more)
        key = self.lent("units", conditions)
        lender = cache.find("units", key) if key else None
        store = UnitStore(folder / "units", folder / "tree", method.mounts, lender)
        try:
            yield store
        finally:
            with contextlib.suppress(OSError):
                if self.revision and store.is_used:
                    # An earlier build of this revision may have stopped halfway, or made less.
                    store.take_in_lent()
                    cache.discard("units", self.own(conditions))
                    cache.obtain("units", self.own(conditions), store.move_into)
            remove_tree(store.folder)
