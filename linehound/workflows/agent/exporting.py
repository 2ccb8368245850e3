"""Exports an agent's tests, as cases that run by themselves or as a patch to the suite."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from linehound.config.loading import is_inside
from linehound.config.trust import Trust
from linehound.errors import UsageError
from linehound.export.folder import RUNNER
from linehound.export.native.edits import Edit, Rejected
from linehound.export.native.findings import InDoubt
from linehound.export.native.proof import ADDED_LINES
from linehound.phrases import Doing, Tell, count, fenced
from linehound.report.patch import NEEDLESS, applying
from linehound.report.text import one_line
from linehound.runtime.source.git import Repository
from linehound.settings import Settings
from linehound.storage.folder import Folder
from linehound.workflows import export as cases
from linehound.workflows.agent.answers import joined, note
from linehound.workflows.agent.session import Session
from linehound.workflows.native import UNWRITTEN, Unwritten, export_native


async def export(
    session: Session, to: str | None, everything: bool, edits: Sequence[Edit] | None, progress: Tell
) -> str:
    """It makes a patch unless `edits` is None. One run that gives no test holds up no other."""
    settings, notes = session.settings, list[str]()
    place = None if to is None else Path(settings.repo, to)
    if place and not is_inside(place, Repository(settings.repo).root):
        raise UsageError("`to` must be a folder inside the repository, and out of .git.")

    def tell(text: str) -> None:
        progress(text)
        if not isinstance(text, Doing):
            notes.append(note(text))

    make = partial(_cases, everything=everything) if edits is None else partial(_patch, edits=edits)
    parts, is_made = [], False
    for folder in await session.folders_to_export():
        if folder is not session.folder:
            parts.append(f"This is from the run that exposed a fault before your edit: {folder}")
        try:
            parts.append(await asyncio.to_thread(make, folder, place, settings, tell))
            is_made = True
        except UsageError as error:
            parts.append(str(error))
        if is_made and edits:
            break
    if not is_made:
        raise UsageError(joined(*parts, *notes))
    return joined(*parts, *notes)


def _cases(
    folder: Folder, to: Path | None, settings: Settings, tell: Tell, everything: bool
) -> str:
    place, made = cases.export(folder, to, None, everything, _trust(settings), tell)
    listed = "\n".join(one_line(f"{case.name}: {case.about}") for case in made)
    head = f"Wrote {count(len(made), 'test')} to {place}. Run them: sh {place / RUNNER}"
    return joined(head, fenced(listed))


def _patch(
    folder: Folder, to: Path | None, settings: Settings, tell: Tell, edits: Sequence[Edit]
) -> str:
    try:
        patch = export_native(folder, to, None, settings, _trust(settings), tell, edits)
    except Unwritten as error:
        raise UsageError(_how_to_write(error)) from None
    except InDoubt:
        raise UsageError(
            "It is in doubt which side is right. If the difference is a fault, try its test with "
            "a `claim`, and `uphold` that."
        ) from None
    except Rejected as reason:
        raise UsageError(f"Those edits are no proof.\n{fenced(str(reason))}") from None
    if not patch:
        return NEEDLESS
    return joined(
        f"# A patch that adds {count(patch.added_lines, 'line')}",
        one_line(patch.evidence),
        f"It is not applied. Read it, and at the repository's top run: {applying(patch)}",
        fenced(patch.text, "diff"),
    )


def _how_to_write(error: Unwritten) -> str:
    if not error.command:
        return (
            f"{UNWRITTEN} No command was found that runs the project's tests. Set `project-tests` "
            "in linehound.toml and call `retest`, or leave out `native`."
        )
    if not error.aims:
        return f"{UNWRITTEN} Try a test that runs the changed lines first."
    wrong = ", or on ".join(dict.fromkeys(aim.bad.name for aim in error.aims))
    demands = f"It must pass on {error.aims[0].good.name}, and fail on {wrong}.\n"
    demands += f"The suite is run by: {error.command}"
    return (
        f"{UNWRITTEN} Write it yourself, in the suite's style and in at most {ADDED_LINES} lines, "
        f"and pass it to `export` as `edits`.\n{fenced(demands)}"
    )


def _trust(settings: Settings) -> Trust:
    return Trust(no_sandbox=not settings.sandbox, mount=settings.mount)
