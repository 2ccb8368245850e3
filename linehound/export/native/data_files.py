"""Adds an input to the project's: with its expected output, or to a folder that needs none."""

import math
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from linehound.export.native import names
from linehound.export.native.aims import Shown
from linehound.export.native.edits import Files
from linehound.export.native.project import BYTES, LINES_OF_ONE_TEST, Project
from linehound.export.native.proof import Proof
from linehound.export.native.registering import named_like
from linehound.export.native.written_files import mark_start, written_files
from linehound.runtime.build.built import SOURCE
from linehound.runtime.source.git import is_source
from linehound.runtime.suite.view import BuiltSuite
from linehound.tests import INPUT, Command

_EXPECTED = ("out", "expected", "exp", "ok", "ref", "result", "golden", "gold", "good", "stdout")
_EXPECTED_FOLDERS = ("expected", "output", "outputs", "out", "result", "results", "golden", "ref")
_CORPUS = re.compile(r"corp(us|ora)|seeds?\b|crash|testcases|regressions?\b|\binputs?$", re.I)
_LAYOUTS, _SAMPLES = 3, 3
# By so many of its last lines, the output for a file of many tests is found in the expected one.
_ENDING_LINES = 20


class _Layout(NamedTuple):
    """What stands before and after the name that an input and its expected output share."""

    input: tuple[str, str]
    expected: tuple[str, str]

    def paths(self, name: str) -> tuple[str, str]:
        return name.join(self.input), name.join(self.expected)


class _Way(NamedTuple):
    """How the suite comes from an input to its expected output."""

    # It names its input `INPUT`.
    command: Command
    is_in_folder: bool
    # "stdout", "stderr", "both", or a written file, with `INPUT` for the stem of the input's name.
    channel: str = ""
    # What it has given for one of the project's inputs.
    output: bytes = b""


class DataFiles:
    def __init__(self, project: Project, proof: Proof, aim: Shown, name: str) -> None:
        self._project, self._proof, self._aim = project, proof, aim
        self._words = names.words_for(project.subject, aim)
        self._content = aim.choice.test.files[name]
        self._suffix = project.settings.suffix if name == INPUT else PurePosixPath(name).suffix
        self._command = aim.with_input(INPUT, self._content).command

    def with_expected_output(self) -> Iterator[Files]:
        """Adds a pair only where our command gives what one of the project's inputs expects."""
        layouts = (
            [] if self._aim.choice.test.source else _layouts(self._project.paths, self._suffix)
        )
        for layout, stems in layouts[:_LAYOUTS]:
            for stem in self._most_alike(layout, stems):
                if way := self._way_to(*layout.paths(stem)):
                    yield from self._pair(layout, stem, stems, way)
                    # Each long file sets the options for the tests in it.
                    if not self._holds_many(layout.paths(stem)[0]):
                        break

    def by_itself(self) -> Iterator[Files]:
        """Nothing in such a folder says what is expected, so the input must fail on one side."""
        project, trial = self._project, self._aim.choice.trial
        if not (trial.failure or ("status" in trial.differences and not self._aim.expected.status)):
            return
        tests = filter(project.is_script_or_data, project.paths)
        alike = [PurePosixPath(p) for p in tests if self._suffix and p.endswith(self._suffix)]
        for folder, size in Counter(path.parent for path in alike).most_common(1):
            stems = [path.stem for path in alike if path.parent == folder]
            if size > 1:
                name, listed = named_like(project, self._words, stems, stems[-1])
                yield listed | {str(folder / f"{name}{self._suffix}"): self._content}

    def in_corpus(self) -> Files | None:
        folder = _corpus(self._project.paths, self._command.program, self._suffix)
        is_new = self._content not in self._project.contents.values()
        if not (folder and is_new and self._aim.choice.is_bug):
            return None
        return {f"{folder}/{'-'.join(self._words)}{self._suffix}": self._content}

    def _most_alike(self, layout: _Layout, stems: list[str]) -> list[str]:
        """The project's inputs in which the words of our input and output stand most often."""
        ours = (self._content.decode(BYTES), self._aim.expected.stdout.text)
        words = [{*re.findall(r"\w{3,}|[^\w\s]\w?", text)} for text in ours]

        def likeness(stem: str) -> float:
            texts = (self._project.texts.get(path, "") for path in layout.paths(stem))
            pairs = zip(texts, words, strict=True)
            return math.fsum(math.log1p(text.count(word)) for text, own in pairs for word in own)

        return sorted(stems, key=likeness, reverse=True)[:_SAMPLES]

    def _holds_many(self, sample: str) -> bool:
        return (self._project.read(sample) or b"").count(b"\n") > LINES_OF_ONE_TEST

    def _way_to(self, sample: str, expected: str) -> _Way | None:
        """Around the output for many tests, the suite may have a banner or another command's."""
        suite = self._proof.unpatched(self._aim.build, self._aim.good)
        wanted, holds_many = self._project.read(expected) or b"", self._holds_many(sample)
        for way in (_Way(self._command, is_in_folder) for is_in_folder in (False, True)):
            for channel, output in self._outputs(suite, way, sample, expected).items():
                is_inside = holds_many and output != _ending(output) and _ending(output) in wanted
                if output and (output == wanted or is_inside):
                    return way._replace(channel=channel, output=output)
        return None

    def _pair(self, layout: _Layout, stem: str, stems: list[str], way: _Way) -> Iterator[Files]:
        sample, expected = layout.paths(stem)
        if is_appended := self._holds_many(sample):
            old = self._project.read(sample) or b""
            # A comment that ends the file stays there.
            ending = re.search(rb"(?<=\n\n)(#.*\s*)?\Z", old)
            at, own = ending.start() if ending else len(old), self._content.strip(b"\n")
            path, other, files = sample, expected, {sample: old[:at] + own + b"\n\n" + old[at:]}
        else:
            name, files = named_like(self._project, self._words, stems, stem)
            path, other = layout.paths(name)
            files[path] = self._content
        with self._proof.built(self._aim.build, self._aim.good, files) as suite:
            output = self._outputs(suite, way, path, expected).get(way.channel)
        if output is not None and is_appended:
            last = _ending(way.output)
            above, _, below = (self._project.read(expected) or b"").rpartition(last)
            output = above + output[len(way.output) - len(last) :] + below
        if output is not None:
            yield files | {other: output}

    def _outputs(self, suite: BuiltSuite, way: _Way, path: str, sample: str) -> dict[str, bytes]:
        """What each channel gets. The program is named in it as the output `sample` names it."""
        project, place = self._project, PurePosixPath(path)
        built = project.build.find_program(way.command.program).replace(".libs/", "")
        folder = f"{SOURCE}/{place.parent if way.is_in_folder else project.top}"
        command = way.command.with_input_at(posixpath.relpath(f"{SOURCE}/{path}", folder))
        command = replace(command, program=(program := f"{SOURCE}/{built}"))
        mark_start(suite)
        if not (written := written_files(suite, folder, str(command))):
            return {}
        found = {name.replace(place.stem, INPUT): data for name, data in written.items()}
        streams = [found.pop(name, b"") for name in ("stdout", "stderr")]
        found = {"both": b"".join(streams), "stdout": streams[0], "stderr": streams[1]} | found
        naming = rb"(?m)^\S*%b(?=:)" % re.escape(os.fsencode(posixpath.basename(built)))
        known = re.search(naming, project.read(sample) or b"")
        name = known[0] if known else os.fsencode(program)
        return {
            channel: text.replace(os.fsencode(program), name) for channel, text in found.items()
        }


def _ending(output: bytes) -> bytes:
    return b"".join(output.splitlines(keepends=True)[-_ENDING_LINES:])


def _layouts(paths: Collection[str], suffix: str) -> list[tuple[_Layout, list[str]]]:
    """Each layout with its names. Those with our suffix come first, and then the largest."""
    found = defaultdict(list)
    for path in map(PurePosixPath, paths):
        for layout, stem in _counterparts(path):
            if (other := layout.paths(stem)[1]) in paths and other != str(path):
                found[layout].append(stem)
    plain = (pair for pair in found.items() if len(pair[1]) > 1)
    return sorted(plain, key=lambda pair: (pair[0].input[1] != suffix, -len(pair[1])))


def _counterparts(path: PurePosixPath) -> Iterator[tuple[_Layout, str]]:
    folder, endings = path.parent, [f"{own}.{e}" for e in _EXPECTED for own in ("", path.suffix)]
    places = [(f"{folder}/", ending) for ending in dict.fromkeys(endings)]
    for name in _EXPECTED_FOLDERS if folder.parts else ():
        for other in {folder / name, folder.parent / name, PurePosixPath(name, *folder.parts[1:])}:
            places += ((f"{other}/", ending) for ending in {path.suffix, ".out", ".txt"})
    yield from ((_Layout((f"{folder}/", path.suffix), place), path.stem) for place in places)
    head, is_named_so, stem = path.stem.partition("input")
    if is_named_so:
        both = ((f"{folder}/{head}{word}", path.suffix) for word in ("input", "output"))
        yield _Layout(*both), stem


def _corpus(names: Collection[str], program: str, suffix: str) -> str | None:
    """The folder that is named after the program or harness, or else the only candidate."""
    files = [name for name in names if not is_source(name) and name.endswith(suffix)]
    sizes = Counter(posixpath.dirname(name) for name in files)
    with_code = {
        posixpath.dirname(name) for name in names if is_source(name) or name.endswith(".sh")
    }
    folders = [f for f in sizes if sizes[f] > 1 and _CORPUS.search(f) and f not in with_code]
    own = re.sub(r"^fuzz(er)?[_-]|[_-]fuzz(er)?$", "", PurePosixPath(program).stem)
    named = [
        folder for folder in folders if own in re.split(r"[/_.-]", folder) or f"{own}_" in folder
    ]
    return (named or folders)[0] if len(named or folders) == 1 else None
