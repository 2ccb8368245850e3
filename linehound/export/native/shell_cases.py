"""Adds a command to a shell script of the tests, as a copy of one that starts the same program."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from linehound.export.native import names
from linehound.export.native.aims import Shown
from linehound.export.native.edits import Files, Insertion, inserted
from linehound.export.native.expected_files import with_expected_files
from linehound.export.native.paragraphs import PARAGRAPH, titled
from linehound.export.native.project import BYTES, Project
from linehound.export.native.proof import Proof
from linehound.runtime.build.built import matching_programs
from linehound.runtime.discover.shell_tests import ShellTests, printf_format
from linehound.tests import INPUT, Test

_SAMPLES, _FORMS_TRIED, _MAX_LINES, _MAX_INPUT_BYTES = 12, 2, 12, 400
_WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\[^\n]|[^\s'"\\;&|()<>`])+"""
_GAP = r"(?:[ \t]|\\\r?\n)"
_ARGUMENTS = re.compile(rf"(?:{_GAP}+(?!\d>){_WORD})*(?:{_GAP}*<{_GAP}*{_WORD})?")
# It writes a text into a file, or into a pipe.
_WRITES = re.compile(rf"\b(?P<text>(?:printf|echo) +{_WORD}) *(?:> *(?P<file>{_WORD})|\|)")
_SUBSTITUTION = re.compile(r'"(\$\(.*?\)|`.*?`)"')
_LINE = re.compile(r"(?:.*\\\r?\n)*.*\n")

_Edit = tuple[int, int, str]


class _Sample(NamedTuple):
    """A paragraph, or a line, that starts the program once."""

    path: str
    end: int
    text: str
    test: Test
    is_paragraph: bool


def as_command(project: Project, proof: Proof, aim: Shown) -> Iterator[Files]:
    test = aim.choice.test
    if test.source or test.earlier:
        return
    shell = ShellTests(
        project.build, matching_programs(test.command.program, project.build.programs)
    )
    samples = sorted(_samples(project, shell), key=lambda sample: _distance(project, sample, test))
    copies = (_Copy(project, aim, shell, sample).files() for sample in samples[:_SAMPLES])
    for files, says_all in itertools.islice(filter(None, copies), _FORMS_TRIED):
        yield files if says_all else with_expected_files(project, proof, aim, files)


def _samples(project: Project, shell: ShellTests) -> Iterator[_Sample]:
    for path in shell.scripts:
        for paragraph in PARAGRAPH.finditer(text := project.texts.get(path, "")):
            tests = list(shell.tests_in(paragraph[0], path))
            if len(tests) == 1 and paragraph.start() and paragraph[0].count("\n") <= _MAX_LINES:
                yield _Sample(path, paragraph.end(), paragraph[0], tests[0], True)
                continue
            for line in _LINE.finditer(text, *paragraph.span()) if tests else ():
                for own in list(shell.tests_in(line[0], path))[:1]:
                    yield _Sample(path, line.end(), line[0], own, False)


def _distance(project: Project, sample: _Sample, test: Test) -> tuple[int, ...]:
    """Above all, a copy must come by its input as the sample does."""

    def shape(test: Test) -> tuple[bool, bool]:
        is_written = any(not _tracked(project, content) for content in test.files.values())
        return is_written, bool(test.command.stdin)

    theirs, ours = sample.test.command, test.command
    return (
        shape(sample.test) != shape(test),
        not sample.is_paragraph,
        not {*ours.variables} <= {*theirs.variables},
        sample.text[0].isspace(),
        -len({*ours.arguments} & {*theirs.arguments}),
        len(sample.text),
    )


def _tracked(project: Project, content: bytes) -> str | None:
    return next((path for path, known in project.contents.items() if known == content), None)


class _Copy:
    def __init__(self, project: Project, aim: Shown, shell: ShellTests, sample: _Sample) -> None:
        self._project, self._aim, self._sample = project, aim, sample
        # Without its quotes, a substitution has words like any command.
        self._text = _SUBSTITUTION.sub(r" \1 ", sample.text)
        words = (w for w in re.finditer(_WORD, self._text) if shell.is_program(w[0]))
        self._program = max(words, key=re.Match.start, default=None)
        self._edits = list[_Edit]()

    def files(self) -> tuple[Files, bool] | None:
        """With whether the script itself says what is expected."""
        if not (self._program and (arguments := self._arguments(self._program))):
            return None
        self._edits.append(arguments)
        command, start = self._aim.choice.test.command, self._program.start()
        variables = (v for v in command.variables if v not in self._sample.test.command.variables)
        if assigned := " ".join(f"{name}={_quoted(value)}" for name, value in variables):
            self._edits.append((start, start, f"env {assigned} "))
        if (says_all := self._expect()) is None:
            return None
        text = self._sample.text
        for start, end, new in sorted(self._edits, reverse=True):
            text = text[:start] + new + text[end:]
        return inserted(self._project, self._placed(text)), says_all

    def _placed(self, text: str) -> Iterable[Insertion]:
        sample, project = self._sample, self._project
        copy = Insertion(sample.path, sample.end, text)
        if sample.is_paragraph and text.partition("\n")[0] == sample.text.partition("\n")[0]:
            return titled(project, copy, names.words_for(project.subject, self._aim))
        return [copy._replace(text="\n" * sample.is_paragraph + text)]

    def _arguments(self, program: re.Match[str]) -> _Edit | None:
        test, old = self._aim.choice.test, _ARGUMENTS.match(self._text, program.end())
        assert old
        writers = list(_WRITES.finditer(self._text, 0, program.start()))
        spelt = {}
        for name in filter(test.command.mentions, test.files):
            if (word := self._file(name, re.findall(_WORD, old[0]), writers)) is None:
                return None
            spelt[name] = word
        for unused in (writer for writer in writers if writer["file"]):
            self._edits.append((*self._line_at(unused.start()), ""))
        words = []
        for word in test.command.arguments:
            option, sign, value = word.rpartition("=")
            words.append(option + sign + spelt[value] if value in spelt else _quoted(word))
        words += (f"<{stdin}" for stdin in [spelt.get(test.command.stdin or "")] if stdin)
        return *old.span(), "".join(f" {word}" for word in words)

    def _file(self, name: str, words: Sequence[str], writers: list[re.Match[str]]) -> str | None:
        """The word for one of our files, or none for a pipe. It takes a writer that it uses."""
        test, project = self._aim.choice.test, self._project
        folder, own = posixpath.split(_tracked(project, test.files[name]) or "")
        for word in words if own else ():
            head, slash, base = word.rpartition("/")
            if posixpath.join(folder, base.strip("\"'")) in project.paths:
                return head + slash + base.replace(base.strip("\"'"), own)
        if len(test.files[name]) > _MAX_INPUT_BYTES:
            return None
        printing = f"printf {printf_format(test.files[name])}"
        for writer in (w for w in writers if w["file"] or name == test.command.stdin):
            writers.remove(writer)
            self._edits.append((*writer.span("text"), printing))
            base = posixpath.basename(writer["file"] or "").strip("\"'")
            return base and next((word for word in words if base in word), writer["file"])
        start = self._line_at(self._program.start() if self._program else 0)[0]
        indent = "".join(re.findall(r"\A[ \t]*", self._text[start:]))
        word = _quoted(
            f"input{project.settings.suffix}" if name == INPUT else posixpath.basename(name)
        )
        self._edits.append((start, start, f"{indent}{printing} >{word}\n"))
        return word

    def _line_at(self, offset: int) -> tuple[int, int]:
        return next(line.span() for line in _LINE.finditer(self._text) if line.end() > offset)

    def _expect(self) -> bool | None:
        """Puts our output where the sample has its own. None if ours cannot stand there."""
        aim, text = self._aim, self._text
        if not (trial := aim.trial_of(self._sample.test)):
            return False
        theirs, ours = trial.sides[aim.choice.good], aim.expected
        for start, end, _ in self._edits:
            text = text[:start] + " " * (end - start) + text[end:]
        old, new = (run.stdout.text.encode().decode(BYTES).rstrip("\n") for run in (theirs, ours))
        for newline in ("\n", r"\n") if old else ():
            pattern = rf"(?<![\w$-]){re.escape(old.replace(chr(10), newline))}(?![\w-])"
            for found in list(re.finditer(pattern, text))[-1:]:
                if (
                    theirs.status != ours.status
                    or len(ours.stdout.text.encode()) < ours.stdout.size
                ):
                    return None
                quote = _quote_around(text[self._line_at(found.start())[0] : found.start()])
                if quote == '"':
                    new = re.sub(r'[\\"$`]', r"\\\g<0>", new)
                elif quote:
                    new = new.replace("'", r"'\''")
                elif text[: found.start()].rpartition("\n")[2].strip():
                    new = _quoted(new)
                elif re.search(r"[$`]", new):
                    # A here-document may expand it.
                    return None
                self._edits.append((*found.span(), new.replace("\n", newline)))
                return True
        return False


def _quote_around(before: str) -> str:
    """The quote that is still open at the end of this beginning of a line."""
    return "".join(re.findall(r"""["']""", re.sub(_WORD, "", before, flags=re.DOTALL))[:1])


def _quoted(word: str) -> str:
    return shlex.quote(word).encode(errors="surrogateescape").decode(BYTES)
