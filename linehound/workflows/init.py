"""Builds a project, measures which command reads its sample inputs, and writes linehound.toml."""

import contextlib
import functools
import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from linehound.config.loading import PROJECT_FILE, user_settings
from linehound.errors import ToolError, UsageError
from linehound.runtime.build.builder import Builder
from linehound.runtime.build.built import Build, matching_programs
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.execute.runner import Runner
from linehound.runtime.fuzz import seeds
from linehound.runtime.source.git import Repository
from linehound.settings import Settings
from linehound.targets import Line, Subject, Target, Version
from linehound.tests import INPUT, Command, Test
from linehound.workflows.prepare import Tell

# These keep the guessing to seconds, however large the project.
_PROGRAMS, _SUFFIXES, _SAMPLES_PER_SUFFIX, _WATCHED_LINES = 12, 4, 4, 2000
_TRIAL_SECONDS = 2.0
# A program goes by the suffix if it runs this many times more for samples that have theirs.
_CLEAR_LEAD = 1.5
# A program that reads the samples runs more than this share of its lines for them.
_CONVINCING_SHARE = 0.02
_TEST_PROGRAM = re.compile(r"test|bench|check", re.IGNORECASE)
_SUFFIX = re.compile(r"\.[\w+-]{1,32}")
_WRITTEN = ("run", "suffix", "build", "sanitizers", "timeout")


class Initialised(NamedTuple):
    file: str
    run: str
    suffix: str
    evidence: str
    programs: list[str]
    samples: list[str]


class _Guess(NamedTuple):
    run: str
    suffix: str
    # About how many lines run for the samples, but not for an empty input.
    lines: int
    is_convincing: bool
    is_test: bool


def initialise(flags: Mapping[str, object], force: bool, tell: Tell) -> Initialised:
    # An existing file is not read: it may be the broken one that is to be replaced.
    settings = Settings(**user_settings(flags))
    repository = Repository(settings.repo)
    file = repository.folder / PROJECT_FILE
    if os.path.lexists(file) and not force:
        raise UsageError(f"{file} exists already. Edit it, or replace it with --force.")
    program = Command.for_inputs(settings.run).program if settings.run else None
    tree = repository.tree(repository.resolve("HEAD"))
    build = Builder(repository, settings, tell, tree.revision).build(tree, "HEAD", program)
    if not build.programs:
        raise UsageError(
            "The build made no program. Give a command that builds one, such as a tool or an "
            f"example that reads a file, with --build. The log: {build.log}"
        )
    samples = seeds.samples(tree, Subject(kind="line", project="", name=""), settings)
    tell("Trying the programs on sample inputs")
    # Of equals the first wins, which is a file rather than stdin.
    best = max(
        _guesses(build, samples, settings),
        key=lambda guess: guess.lines / (4 if guess.is_test else 1),
    )
    if best.is_convincing:
        evidence = f"The samples run about {best.lines} more lines than an empty input does."
    else:
        evidence = (
            "The samples hardly change what it runs, so check that line: it may need options, or "
            "another program may be the one that reads your inputs."
        )
    _write(file, replace(settings, run=best.run, suffix=best.suffix))
    labels = [sample.label for sample in samples]
    return Initialised(str(file), best.run, best.suffix, evidence, build.programs, labels)


def _guesses(build: Build, samples: list[seeds.Seed], settings: Settings) -> Iterator[_Guess]:
    families: dict[str, list[bytes]] = defaultdict(list)
    for sample in samples:
        suffix = PurePosixPath(sample.label).suffix
        suffix = settings.suffix or (suffix if _SUFFIX.fullmatch(suffix) else "")
        families[suffix].append(sample.content)
    tried = list(families.items())[:_SUFFIXES] or [(settings.suffix, [seeds.TRIVIAL])]
    for program, runs in _commands(build, settings):
        version, stride = _watching_all(build, program)
        for run in runs:
            gain = functools.partial(_lines_gained, build, version, Command.for_inputs(run))
            for suffix, contents in tried:
                measured = gain(replace(settings, suffix=suffix), contents)
                lines = measured or 0
                if not lines or (
                    suffix != settings.suffix
                    and lines < _CLEAR_LEAD * (gain(settings, contents) or 0)
                ):
                    suffix = settings.suffix
                is_convincing = lines > _CONVINCING_SHARE * len(version.targets)
                yield _Guess(run, suffix, lines * stride, is_convincing, _is_test(program))
                if measured is None:
                    break


def _commands(build: Build, settings: Settings) -> Iterator[tuple[str, list[str]]]:
    if settings.run:
        yield build.find_program(Command.for_inputs(settings.run).program), [settings.run]
        return
    for program in sorted(build.programs, key=lambda p: (_is_test(p), p.count("/")))[:_PROGRAMS]:
        name = PurePosixPath(program).name
        is_unique = matching_programs(name, build.programs) == [program]
        word = shlex.quote(name if is_unique else program)
        yield program, [f"{word} {INPUT}", f"{word} < {INPUT}"]


def _is_test(program: str) -> bool:
    return bool(_TEST_PROGRAM.search(program))


def _watching_all(build: Build, program: str) -> tuple[Version, int]:
    """A version whose targets are every so-manyth line of the program."""
    mapped = LineMap.of(build, program)
    lines = [Line(path, n) for path in mapped.files for n in sorted(mapped.executable(path))]
    stride = len(lines) // _WATCHED_LINES + 1
    targets = tuple(Target(line, (line,)) for line in lines[::stride])
    return Version("", build.key, tuple(build.programs), targets), stride


def _lines_gained(
    build: Build, version: Version, command: Command, settings: Settings, contents: list[bytes]
) -> int | None:
    """None for a program that does not start, or does not end by itself."""
    reached = []
    with contextlib.closing(Runner(build, version, settings)) as runner:
        for content in (b"", *contents[:_SAMPLES_PER_SUFFIX]):
            try:
                test = Test.of_input(command, content)
                execution = runner.run(test, fresh=True, timeout=_TRIAL_SECONDS).execution
            except ToolError:
                return None
            if execution.cut_short and not content:
                return None
            reached.append(set(execution.reached))
    return len(set.union(*reached) - reached[0])


def _write(file: Path, settings: Settings) -> None:
    lines = ["# Settings of linehound. In `run`, @@ is the input file."]
    for name in _WRITTEN:
        if (value := getattr(settings, name)) != getattr(Settings(), name):
            # JSON's strings, numbers and lists are TOML's too.
            lines.append(f"{name} = {json.dumps(value, ensure_ascii=False)}")
    # Renaming replaces a link, rather than what it leads to.
    partial = file.with_name(f".{file.name}.{os.getpid()}")
    with partial.open("x", encoding="utf-8", errors="replace") as opened:
        opened.write("\n".join(lines) + "\n")
    partial.replace(file)
