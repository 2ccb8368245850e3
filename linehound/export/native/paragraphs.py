"""Gives a copied paragraph of a shell script the next number, or a name or title of its own."""

import re
from collections.abc import Iterator, Sequence

from linehound.export.native.edits import Insertion
from linehound.export.native.project import Project
from linehound.export.native.registering import registrations

PARAGRAPH = re.compile(r"(?:[ \t]*\S.*\n)+")
_TITLE = re.compile(r"""(?<=# ).+|(?<=["'])[A-Za-z][^"'$\\]* [^"'$\\]*(?=["'])""")
_FUNCTION = re.compile(r"(?:function +)?(\w+) *\(\)")


def titled(project: Project, copy: Insertion, words: list[str]) -> Iterator[Insertion]:
    """The first line of `copy` is still that of the paragraph behind which it is to stand."""
    head, _, rest = copy.text.partition("\n")
    paragraphs = PARAGRAPH.finditer(project.texts[copy.path])
    heads, at = {each.end(): each[0].partition("\n")[0] for each in paragraphs}, copy.at
    numbered = {end: other for end, other in heads.items() if _outline(other) == _outline(head)}
    if function := _FUNCTION.match(head):
        functions = [found[1] for found in map(_FUNCTION.match, heads.values()) if found]
        (old, *others), new = _without_affixes([function[1], *functions]), "_".join(words)
        head = head.replace(old, new, 1)
        for name in dict.fromkeys((old, function[1])):
            siblings = {name.replace(old, other) for other in others} - {name}
            listed = registrations(project, name, name.replace(old, new), siblings)
            yield from (each for each in listed if not _FUNCTION.match(each.text))
    elif len({*numbered.values()}) > 1 and re.search(r"\d", head):
        at = max(numbered, key=lambda end: int(re.findall(r"\d+", numbered[end])[0]))
        head = re.sub(r"\d+", lambda number: str(int(number[0]) + 1), numbered[at], count=1)
    else:
        head = _TITLE.sub(" ".join(words), head, count=1)
    yield Insertion(copy.path, at, f"\n{head}\n{rest}")


def _outline(line: str) -> str:
    """It is the same for lines that differ in a number, and in the length of a rule."""
    return re.sub(r"(\W)\1+", r"\1", re.sub(r"\d+", "0", line))


def _without_affixes(functions: Sequence[str]) -> list[str]:
    """Without a first or last word that most of them share with the first."""
    parts = [name.split("_") for name in functions]
    for at in (0, -1):
        shared = [each for each in parts if each[1:] and each[at] == parts[0][at]]
        for each in shared if 2 * len(shared) > len(parts) > 2 else ():
            del each[at]
    return ["_".join(each) for each in parts]
