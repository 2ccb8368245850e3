"""What a model gets to read of the subject, under titles, and cut to the room that there is."""

from collections.abc import Collection, Mapping, Sequence

from linehound.runtime.callgraph.context import listing
from linehound.runtime.llm.hunks import diff_within
from linehound.runtime.llm.quoting import fit, fit_lists
from linehound.settings import Settings
from linehound.targets import Excerpt, Line, Side, Subject

FUNCTION_LINES = 260
# For all the changed functions of one side, and the least for one of them.
_ALL_LINES, _LEAST_LINES = 1000, 50
_TITLES = {
    "patch": "What the commit changes in other files",
    "comment": "The comments on the changed functions",
    "definition": "Definitions that the changed code relies on",
    "caller": "Callers of the changed functions (>> marks the call)",
    "manual": "From the project's manual",
    "test": "From the project's tests",
}

# The pieces under each title, the most telling first.
Chapters = Mapping[str, Sequence[str]]


def sees_diff(subject: Subject, settings: Settings) -> bool:
    return subject.kind == "line" or settings.commit_info in ("both", "diff")


def sees_code(subject: Subject, settings: Settings) -> bool:
    is_allowed = subject.kind == "line" or settings.uses("code-context")
    return is_allowed and sees_diff(subject, settings)


def listings(excerpts: Sequence[Excerpt], most_lines: int = FUNCTION_LINES) -> list[str]:
    lines = min(most_lines, max(_LEAST_LINES, _ALL_LINES // max(1, len(excerpts))))
    return [f"{e.function.path}, {e.function.name}:\n{listing(e, lines)}" for e in excerpts]


def changed_functions(subject: Subject, sides: Sequence[Side]) -> Chapters:
    """A later side shows only the functions whose text differs from the first side's."""
    chapters, seen = {}, set[str]()
    for side in filter(subject.sides.__contains__, sides):
        version = subject.sides[side]
        own = [shown for shown in version.functions if shown.source not in seen]
        own.sort(key=lambda shown: version.roles.is_aside(shown.function.path))
        seen.update(shown.source for shown in own)
        title = f"The changed functions, {side} the commit (>> marks the place of the change)"
        if subject.kind == "line":
            title = "The target function (>> marks the target line)"
        chapters[title] = listings(own)
    return chapters


def background(subject: Subject, kinds: Collection[str] = tuple(_TITLES)) -> Chapters:
    return {
        title: [passage.text for passage in subject.background if passage.kind == kind]
        for kind, title in _TITLES.items()
        if kind in kinds
    }


def fitted(
    subject: Subject,
    characters: int,
    functions: Chapters,
    others: Chapters,
    ran: Collection[tuple[Side, Line]] = (),
) -> tuple[str, list[tuple[str, str]]]:
    """The diff, and each title with its text. Diff, functions and others have equal rights."""
    groups = functions, others
    wholes = ("\n\n".join(text for pieces in g.values() for text in pieces) for g in groups)
    for_diff, *shares = map(len, fit([diff_within(subject), *wholes], characters))
    chapters = [
        chapter
        for group, share in zip(groups, shares, strict=True)
        for chapter in zip(group, fit_lists(list(group.values()), share), strict=True)
    ]
    return diff_within(subject, for_diff, ran), chapters
