"""What a model is shown of the project's tests: their names, and parts of the likeliest."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from linehound.export.native.aims import Shown
from linehound.export.native.edits import Patch
from linehound.export.native.neighbours import closest_cases
from linehound.export.native.project import Project
from linehound.runtime.source.git import is_source
from linehound.runtime.source.names import bare_name

_NAMES_A_FOLDER, _FOLDERS = 40, 40
_EXCERPTS, _CASES, _BUILD_FILES = 3, 3, 2
_WHOLE_LINES, _HEAD, _AROUND, _TAIL, _ASKED_LINES = 120, 30, 25, 25, 300
_BUILD_FILE = re.compile(r"(GNUm|[Mm])akefile(\.am)?|CMakeLists\.txt|meson\.build")
_RANGE = re.compile(r"(.+?)(?::(\d+)(?:-(\d+))?)?")


class Context:
    """Names lead from the project's top."""

    def __init__(
        self, project: Project, aim: Shown | None, command: str, draft: Patch | None
    ) -> None:
        self._project, self._aim, self._command, self._draft = project, aim, command, draft
        self._all = dict.fromkeys(path.removeprefix(project.top) for path in project.paths)
        self._names = [n for n in self._all if project.build.roles.is_aside(project.top + n)]

    def listing(self) -> str:
        folders = defaultdict(list)
        for folder, name in map(posixpath.split, self._names):
            folders[folder or "."].append(name)
        rows = []
        for folder in sorted(folders, key=lambda folder: folder.count("/"))[:_FOLDERS]:
            names = folders[folder]
            step = -(-len(names) // _NAMES_A_FOLDER)
            rows.append(
                f"{folder}/: {' '.join(names[::step])}" + f" (of {len(names)})" * (step > 1)
            )
        return "\n".join(rows)

    def excerpts(self) -> dict[str, str]:
        project, choice, top = self._project, self._aim and self._aim.choice, self._project.top
        functions = (each.function.name for each in project.subject.sides["after"].functions)
        words = set(map(bare_name, (*(choice.trial.calls if choice else ()), *functions)))
        near = {place.path for place in project.near_places}
        is_compiled = not choice or bool(choice.test.source)
        closest = closest_cases(project)[:_CASES]
        drafted = self._draft.paths if self._draft else []

        def likelihood(name: str) -> tuple[int, ...]:
            path, text = top + name, project.texts[top + name]
            is_changed = path in project.subject.touched
            is_code = is_source(name) or text.startswith("#!") or name.endswith((".sh", ".py"))
            mentions = sum(word in text for word in words) * is_compiled
            is_like = is_code and is_source(name) == is_compiled
            is_telling = is_changed and (is_code or "\n$" in text)
            cases = sum(case.path == path for case in closest if case.is_near or is_compiled)
            nearness = cases, path in near, is_like, mentions, "test" in name
            return path in drafted, is_telling, *nearness

        readable = (name for name in self._names if top + name in project.texts)
        best = sorted(readable, key=likelihood, reverse=True)[:_EXCERPTS]
        if self._draft:
            # The lines around its place.
            words = {*re.findall(r"(?m)^ (.{20,})$", self._draft.text.decode(errors="replace"))[:1]}
        excerpts = {}
        for name in best:
            cases = (n for case in closest if case.path == top + name for n in case.lines)
            excerpts[name] = _excerpt(self._text(name), words, cases)
        for name in list(self._build_files(best))[:_BUILD_FILES]:
            marks = ["check:", "test:", "add_test", "test(", "TESTS"]
            excerpts[name] = _excerpt(self._text(name), marks)
        return excerpts

    def _text(self, name: str) -> str:
        return (self._project.read(self._project.top + name) or b"").decode(errors="replace")

    def asked(self, request: str) -> str:
        """PATH, or PATH:FIRST-LAST."""
        parts = _RANGE.fullmatch(request)
        if not parts or parts[1] not in self._all:
            return "The project has no such file."
        lines, first = self._text(parts[1]).split("\n"), int(parts[2] or 1)
        last = min(int(parts[3] or len(lines)), first + _ASKED_LINES)
        return _joined(lines, range(max(first - 1, 0), last))

    def _build_files(self, tests: list[str]) -> Iterator[str]:
        """The build files that the command names, and those by the likeliest test or at the top."""
        names, folders = self._all, [*map(posixpath.dirname, tests[:1]), ""]
        yield from filter(names.__contains__, re.findall(r"(?:\./)?([\w./-]+)", self._command))
        for folder in dict.fromkeys(folders):
            inside = (name for name in names if posixpath.dirname(name) == folder)
            yield from (name for name in inside if _BUILD_FILE.fullmatch(posixpath.basename(name)))


def _excerpt(text: str, words: Collection[str], more: Iterable[int] = ()) -> str:
    """The text's ends, the surroundings of the last mention of a word, and `more` lines."""
    lines = text.split("\n")
    if len(lines) <= _WHOLE_LINES:
        return text
    mentions = [at for at, line in enumerate(lines) if any(word in line for word in words)]
    around = (n for at in mentions[-1:] for n in range(at - _AROUND, at + _AROUND))
    return _joined(lines, {*range(_HEAD), *around, *more, *range(len(lines) - _TAIL, len(lines))})


def _joined(lines: list[str], shown: Collection[int]) -> str:
    parts = []
    for at, line in enumerate(lines):
        if at in shown:
            parts.append(line)
        elif at == 0 or at - 1 in shown:
            parts.append(f"[lines from {at + 1} on are left out]")
    return "\n".join(parts)
