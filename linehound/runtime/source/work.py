"""Work that is not committed: the files of the index or the working tree, submodules included."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from linehound.runtime.source.checkout import Checkout
from linehound.runtime.source.git import Entry, Repository, Tree, is_source, submodule_error
from linehound.runtime.source.untracked import Untracked
from linehound.targets import Work


class WorkReader:
    """Reads what is to be held against `base`. What it gives can be read while `scratch` lasts."""

    def __init__(self, repository: Repository, base: Tree, scratch: Path, out: str | None) -> None:
        self._repository, self._base = repository, base
        self._scratches = (scratch / str(number) for number in itertools.count())
        self._untracked = Untracked(repository.root, out)

    def files(self, work: Work) -> dict[str, Entry]:
        return dict(self._files(self._repository, "", work))

    def notices(self) -> list[str]:
        return self._untracked.notices()

    def edited(self, matters: Callable[[str], bool]) -> set[str]:
        """The paths that differ from the base in the index or the working tree, found cheaply.

        Of untracked files only sources count, and none of them is read.
        """
        edited: set[str] = set()
        staged: dict[str, Entry] = {}
        pending = [("", self._repository)]
        for prefix, repository in pending:
            checkout = self._checkout(repository)
            staged |= {prefix + path: entry for path, entry in checkout.staged.items()}
            suspects, untracked = checkout.differences()
            # Git suspects a source for its line ends alone, and a link since it lacks its blob.
            unsure = (p for p in suspects if is_source(p) or (repository.root / p).is_symlink())
            read = checkout.read([path for path in unsure if matters(prefix + path)])
            same = {p for p, now in read.items() if now[:2] == checkout.staged.get(p, ())[:2]}
            new = self._untracked.not_ours(repository.root, untracked, checkout.staged)
            edited |= {prefix + path for path in (*suspects - same, *filter(is_source, new))}
            for path, commit in checkout.submodules.items():
                if inner := repository.checked_out(path):
                    pending.append((f"{prefix}{path}/", inner))
                else:
                    staged |= dict(self._committed(repository, prefix, path, commit))
        return set(filter(matters, edited | differing(self._base.files, staged)))

    def _files(
        self, repository: Repository, prefix: str, work: Work
    ) -> Iterator[tuple[str, Entry]]:
        checkout = self._checkout(repository)
        files = checkout.staged
        if work == "uncommitted":
            suspects, untracked = checkout.differences()
            suspects |= checkout.hidden_edits()
            suspects.update(self._untracked.choose(repository.root, untracked, files))
            files = {path: entry for path, entry in files.items() if path not in suspects}
            files |= checkout.read(suspects)
        yield from ((prefix + path, entry) for path, entry in files.items())
        for path, commit in checkout.submodules.items():
            if work == "uncommitted" and (inner := repository.checked_out(path)):
                self._require_in_base(prefix + path)
                yield from self._files(inner, f"{prefix}{path}/", work)
            else:
                yield from self._committed(repository, prefix, path, commit)

    def _committed(
        self, repository: Repository, prefix: str, path: str, commit: str
    ) -> Iterator[tuple[str, Entry]]:
        whole = prefix + path
        if submodule := repository.submodule(path, commit):
            self._require_in_base(whole)
            files = submodule.tree(commit).files
            yield from ((f"{whole}/{name}", entry) for name, entry in files.items())
        elif whole not in self._base.missing_submodules or (
            not prefix and repository.object_at(self._base.revision, path) != commit
        ):
            raise submodule_error(whole)

    def _require_in_base(self, submodule: str) -> None:
        """If the base lacked the submodule, all its files would pass for new."""
        if submodule in self._base.missing_submodules:
            raise submodule_error(submodule)

    def _checkout(self, repository: Repository) -> Checkout:
        return Checkout(repository, next(self._scratches), self._base.revision)


def differing(one: dict[str, Entry], other: dict[str, Entry]) -> set[str]:
    """The paths that one side lacks, or has with another mode or content."""
    first, second = ({(path, *entry[:2]) for path, entry in side.items()} for side in (one, other))
    return {path for path, _, _ in first ^ second}
