"""Finds the project's case that is closest to a new one, and writes the new one in its shape."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from linehound.export.native import code
from linehound.export.native.edits import Insertion
from linehound.export.native.project import BYTES, Project
from linehound.export.native.registering import registrations
from linehound.roles import words_in
from linehound.runtime.library.cases import ASSERTING, Case, cases_in
from linehound.runtime.source.names import bare_name, name_weights
from linehound.runtime.source.syntax import parts_of
from linehound.tests import SOURCE_SUFFIXES, is_harness

COPIED_LINES = 80
CHECKS = re.compile(rf"({ASSERTING}|fail)\w* ?\(", re.IGNORECASE)
_PARSED_FILES = 6
_NAME_IN_MACRO = re.compile(r'(?<=")(?:\\.|[^"\\])+(?=")|\w+(?=\s*\)\s*\Z)')
_NAME_OF_FUNCTION = re.compile(r"\w+(?=\s*\()")
_PREFIX = re.compile(r"(?:[Tt]est|check)(?:_|(?=[A-Z]))")
# The rest of a case's last line, and a line such as END_TEST.
_TAIL = re.compile(r".*\n?(?:[ \t]*[A-Z_]*END[A-Z_]*;?[ \t]*\r?\n)?")
_ENDING = re.compile(r"return\b[^()]*;|[A-Z_]+\(\);")


class Neighbour(NamedTuple):
    path: str
    # The whole file, and all its cases.
    text: str
    cases: Sequence[Case]
    case: Case
    # Whether it is known to run a changed function.
    is_near: bool

    @property
    def body(self) -> str:
        return self.text[self.case.body : self.case.end].replace("\r\n", "\n")

    @property
    def name(self) -> str:
        """Without a prefix that all cases have."""
        own = self._name_of(self.case)[0]
        return own[prefix.end() :] if (prefix := _PREFIX.match(own)) else own

    @property
    def lines(self) -> range:
        """The first line of a file is 0."""
        first, last = (self.text.count("\n", 0, at) for at in (self.case.start, self.case.end))
        return range(first, last + 1)

    @property
    def is_conditional(self) -> bool:
        """Under an #if, it may be compiled on other systems alone."""
        above = re.findall(r"(?m)^[ \t]*#[ \t]*(if|endif)", self.text[: self.case.start])
        return above.count("if") > above.count("endif")

    @property
    def margin(self) -> str:
        return code.indent_at(self.text, self.case.start)

    @property
    def step(self) -> str:
        """One level of indentation."""
        return code.first_indent(self.body).removeprefix(self.margin) or "    "

    @property
    def ending(self) -> str:
        """A last statement that only tells the runner that the case has passed."""
        last = "".join(map(code.text_of, parts_of(code.block_of(self.path, self.body))[-1:]))
        return last if _ENDING.fullmatch(last) else ""

    def beside(
        self, project: Project, words: list[str], body: str, helpers: str
    ) -> list[Insertion]:
        """A case with that name and body, which has no margin, and its registrations."""
        text, case, old = self.text, self.case, self._name_of(self.case)
        if old[0] == "main":
            return self._inside(words, body, helpers)
        if self.ending:
            body = f"{body[:-1].rstrip()}\n{self.step}{self.ending}\n}}"
        name, tail = self._spelt(words), _TAIL.match(text, case.end)
        assert tail
        head = text[case.start : old.start()] + name + text[old.end() : case.body]
        whole = self.margin + head + body.replace("\n", f"\n{self.margin}")
        closing = re.sub(r"[ \t]*(//|/\*).*", "", tail[0]).rstrip()
        added = "\n" * (1 + (not tail[0].endswith("\n"))) + f"{helpers}{whole}{closing}\n"
        others = {self._name_of(other)[0] for other in self.cases} - {old[0]}
        listed = registrations(project, old[0], name, others, is_needed=not case.is_macro)
        outside = (i for i in listed if i.path != self.path or not case.start < i.at <= tail.end())
        is_static = "static" in text[case.start : old.start()].split()
        visible = (each for each in outside if each.path == self.path or not is_static)
        return [Insertion(self.path, tail.end(), added), *visible]

    def _inside(self, words: list[str], body: str, helpers: str) -> list[Insertion]:
        """Adds the case as a block of `main`, behind the last of its assertions and blocks."""
        block = code.block_of(self.path, self.text[self.case.body : self.case.end])
        statements = parts_of(block)
        is_check = re.compile(rf"{ASSERTING}|\A\{{", re.IGNORECASE).search
        checks = [each for each in statements if is_check(code.text_of(each))]
        last = checks[-1].end_byte if checks else 1
        at = self.text.find("\n", self.case.body + last) + 1
        lines = f"/* {' '.join(words).capitalize()}. */\n{body}".split("\n")
        added = "\n" + "".join(f"{self.step}{line}\n" for line in lines)
        above = self.text.rfind("\n", 0, self.case.start) + 1
        return [Insertion(self.path, at, added), Insertion(self.path, above, helpers)]

    def _name_of(self, case: Case) -> re.Match[str]:
        pattern = _NAME_IN_MACRO if case.is_macro else _NAME_OF_FUNCTION
        found = pattern.search(self.text, case.start, case.body)
        return found or next(re.compile(r"\w+").finditer(self.text, case.start))

    def _spelt(self, words: list[str]) -> str:
        """As most of the file's cases are, and unlike any of them."""
        own = self._name_of(self.case)
        prefix = "".join(_PREFIX.findall(own[0])[:1]) * bool(_PREFIX.match(own[0]))
        names = [self._name_of(case)[0].removeprefix(prefix) for case in self.cases]
        joints = Counter(" " if " " in n else "_" if "_" in n else "" for n in names if _is_long(n))
        usual = " " if self.text[own.start() - 1] == '"' else "_" * own[0].islower()
        joint = joints.most_common(1)[0][0] if joints else usual
        name = joint.join(words) if joint else words[0] + "".join(map(str.capitalize, words[1:]))
        if 2 * sum(each[:1].isupper() for each in names) > len(names):
            name = name[0].upper() + name[1:]
        spellings = (name, *(f"{name}{joint}{number}" for number in range(2, len(names) + 3)))
        return prefix + next(each for each in spellings if each not in names)


def _is_long(name: str) -> bool:
    return bool(re.search(r".[ _A-Z]", name))


def closest_cases(project: Project) -> list[Neighbour]:
    """With no test to go by: the short cases that run the change, and are named most like it."""
    # A word of a name may be part of a longer one.
    topic = " ".join(_topic(project))
    cases = [each for each in neighbours(project, ()) if each.body.count("\n") <= COPIED_LINES]
    cases = [each for each in cases if CHECKS.search(each.body)]
    # Beside other cases, a `main` is only their runner.
    cases = [each for each in cases if each.name != "main"] or cases

    def rank(case: Neighbour) -> tuple[bool, int]:
        return not case.is_near, -sum(word in topic for word in words_in(case.name) if word[2:])

    return sorted(cases, key=rank)


def _topic(project: Project) -> set[str]:
    """Where nothing else tells, the closest case has these words in its name."""
    subject = project.subject
    files = (Path(change.new_path or "").stem for change in subject.changes)
    functions = (bare_name(each.function.name) for each in subject.sides["after"].functions)
    return {word for word in words_in(" ".join([subject.title, *files, *functions])) if word[2:]}


def neighbours(project: Project, calls: Collection[str], is_cxx: bool = False) -> list[Neighbour]:
    """The closest cases come first. They use the rarest of `calls`, or lead to the change."""
    version, build = project.subject.sides["after"], project.build
    weights = name_weights(version, 0.5)
    weights |= {name: 1 + weights.get(name, 0) for name in calls}
    near = project.near_places
    built = set(build.compiled)
    sources = {
        path: {*re.findall(r"\w+", text)} & weights.keys()
        for path, text in project.texts.items()
        if path.endswith(SOURCE_SUFFIXES) and not (is_cxx and path.endswith(".c"))
        if build.roles.is_test(path) and not is_harness(text.encode(BYTES))
    }
    counts = Counter(word for words in sources.values() for word in words)

    def closeness(words: Collection[str]) -> float:
        return math.fsum(weights[word] / counts[word] for word in words if word in counts)

    def rank(path: str) -> tuple[float, bool]:
        return closeness(sources[path]) + any(place.path == path for place in near), path in built

    def cases_of(path: str) -> Iterator[Neighbour]:
        text = project.texts[path]
        for case in (cases := cases_in(path, text.encode(BYTES))):
            line = text.count("\n", 0, case.body) + 1
            is_near = any(p.path == path and p.first_line <= line <= p.last_line for p in near)
            yield Neighbour(path, text, cases, case, is_near)

    files = sorted(sources, key=rank, reverse=True)[:_PARSED_FILES]
    found = [neighbour for path in files for neighbour in cases_of(path)]
    topic = _topic(project) | {*words_in(" ".join(calls))}
    own = {
        id(n): closeness({*re.findall(r"\w+", n.body)})
        + n.is_near / 2
        + len(topic.intersection(words_in(n.case.head.decode(BYTES)))) / 100
        for n in found
    }
    return sorted(
        found,
        key=lambda n: (
            n.is_near or not n.is_conditional,
            own[id(n)] + rank(n.path)[0],
            n.case.start,
        ),
        reverse=True,
    )
