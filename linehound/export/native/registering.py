"""Lists a new test wherever its neighbour is listed, by copying those entries."""

import re
from collections.abc import Collection, Iterator

from linehound.export.native.edits import Files, Insertion, inserted
from linehound.export.native.project import Project
from linehound.runtime.build.build_systems import shapes_configuration
from linehound.runtime.source.git import is_source

# In a source: a call, a declaration or a row, with nothing else on its lines.
_ENTRY = re.compile(r"\s*(?:[\w\s]*\(.*\)|\{.*\}|\w+)[;,]?\s*\\?\s*", re.DOTALL)
_PREFIX = re.compile(r"\Atest_?", re.IGNORECASE)
_MAX_LINES = 4


def registrations(
    project: Project, old: str, new: str, siblings: Collection[str], is_needed: bool = False
) -> Iterator[Insertion]:
    """A line is an entry if a sibling has one like it, or if the test `is_needed` to be listed."""
    for path, text in project.texts.items():
        is_code = is_source(path)
        if old not in text or not (is_code or shapes_configuration(path) or text.startswith("#!")):
            continue
        dense = "".join(text.split())
        for start, end in dict.fromkeys(_entry_at(text, m.start()) for m in _mentions(old, text)):
            entry = text[start:end]
            if is_code and not _ENTRY.fullmatch(entry):
                continue
            if not is_code and any(_mentions(other, entry) for other in siblings):
                for word in re.finditer(rf"[\w./$-]*{re.escape(old)}(?![\w-])[\w.]*", entry):
                    yield Insertion(path, start + word.end(), f" {word[0].replace(old, new)}")
            elif (is_needed and is_code) or any(
                "".join(_renamed(entry, old, other).split()).rstrip("\\,") in dense
                for other in siblings
            ):
                yield _copied(path, text, start, end, _renamed(entry, old, new))


def named_like(
    project: Project, words: list[str], stems: Collection[str], sample: str
) -> tuple[str, Files]:
    """The stem of a new file's name, and the files that list it as they do the sample."""
    joint = max("-_", key="".join(stems).count)
    # A runner may pick its inputs by how their names begin.
    starts = (sample[: found.end()] for found in re.finditer(r"[_-]", sample))
    shared = [start for start in starts if all(stem.startswith(start) for stem in stems)]
    name = "".join(shared[-1:]) + joint.join(words)
    while name in stems:
        name += f"{joint}2"
    listed = registrations(project, sample, name, {*stems} - {sample}) if sample[2:] else ()
    return name, inserted(project, (each for each in listed if not is_source(each.path)))


def _mentions(name: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)) if name in text else []


def _renamed(entry: str, old: str, new: str) -> str:
    """A row may also hold the name as a string, without its prefix."""
    old_title, new_title = (f'"{_PREFIX.sub("", name)}"' for name in (old, new))
    return entry.replace(old, new).replace(old_title, new_title)


def _entry_at(text: str, offset: int) -> tuple[int, int]:
    """Whole lines, and as many as it takes to close their brackets."""
    first = start = text.rfind("\n", 0, offset) + 1
    last = end = text.find("\n", offset) + 1 or len(text)
    for _ in range(_MAX_LINES):
        if not (unclosed := text.count("(", start, end) - text.count(")", start, end)):
            return start, end
        if unclosed < 0:
            start = text.rfind("\n", 0, max(start - 1, 0)) + 1
        else:
            end = text.find("\n", end) + 1 or len(text)
    return first, last


def _copied(path: str, text: str, start: int, end: int, entry: str) -> Insertion:
    """The last entry of a list lacks what joins it to a next one, so the copy goes before it."""
    joint = re.search(r"( ?\\|,)\s*\Z", text[max(start - 8, 0) : start])
    if joint and not entry.rstrip().endswith((joint[1][-1], ";")):
        return Insertion(path, start, f"{entry.rstrip()}{joint[1]}\n")
    return Insertion(path, end, entry)
