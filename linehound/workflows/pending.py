"""What --uncommitted and --staged mean for a run, and what a run without them leaves out."""

import os
from collections.abc import Callable

from linehound.errors import LinehoundError, UsageError
from linehound.folders import temporary_folder
from linehound.phrases import some_of
from linehound.runtime.source.git import Repository, Tree, printable
from linehound.runtime.source.work import WorkReader
from linehound.targets import WORK_NAMES, Work


def chosen_work(uncommitted: bool, staged: bool) -> Work | None:
    if uncommitted and staged:
        raise UsageError(
            "Give either --uncommitted, which tests the working tree, or --staged, which tests "
            "the index."
        )
    return "uncommitted" if uncommitted else "staged" if staged else None


def revision_and_inputs(words: list[str], repo: str, work: Work | None) -> tuple[str, list[str]]:
    """Splits the arguments of `check`, whose REV may be left out where work is tested."""
    if not work and not words:
        raise UsageError("Name a commit and inputs, as in: linehound check HEAD crash.json")
    if work and (not words or (os.path.exists(words[0]) and not Repository(repo).has(words[0]))):
        return "HEAD", words
    if work and ".." not in words[0] and not Repository(repo).has(words[0]) and words[0] != "HEAD":
        raise UsageError(f"{words[0]!r} is neither a commit nor a file or folder. Check the name.")
    return words[0], words[1:]


def base_of(repository: Repository, name: str, work: Work) -> str:
    """The commit against which the work is held."""
    if not repository.has_checkout():
        raise UsageError(f"--{work} needs a checkout, and {repository.folder} is none.")
    if name == "HEAD" and not repository.has("HEAD"):
        raise UsageError(
            f"{repository.root} has no commit yet, so there is nothing to compare "
            f"{WORK_NAMES[work]} with. Make the first one, past a hook with --no-verify."
        )
    if ".." not in name:
        return repository.resolve(name)
    base, end = repository.sides(name)
    if end != repository.resolve("HEAD"):
        raise UsageError(
            f"With --{work} the side after is {WORK_NAMES[work]}, so {name} cannot end at another "
            "commit than HEAD. Give one commit, or BASE...HEAD."
        )
    return base


def left_out_notices(
    repository: Repository, tree: Tree, matters: Callable[[str], bool], out: str | None
) -> list[str]:
    """Tells of edits that a run of the commit `tree` omits. A fault of the checkout is ignored."""
    try:
        if tree.revision != repository.resolve("HEAD") or not repository.has_checkout():
            return []
        with temporary_folder() as scratch:
            edited = WorkReader(repository, tree, scratch, out).edited(matters)
    except (LinehoundError, OSError):
        return []
    if not edited:
        return []
    return [
        f"Edits that are not committed were left out: {some_of(sorted(map(printable, edited)))}. "
        "--uncommitted tests the working tree, and --staged the index."
    ]
