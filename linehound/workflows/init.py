"""Builds a project, tells what it found, and writes into linehound.toml what it could not find."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from linehound import cache
from linehound.config.loading import is_inside, user_settings
from linehound.config.project import PROJECT_FILE
from linehound.errors import UsageError
from linehound.phrases import Tell
from linehound.runtime.build.builder import Builder
from linehound.runtime.build.built import Build
from linehound.runtime.discover import programs, seeds
from linehound.runtime.discover.commands import Chooser
from linehound.runtime.source.git import Repository
from linehound.settings import Settings
from linehound.targets import Subject, Version

_TRIAL_SECONDS = 4.0
_WRITTEN = (
    *("run", "suffix", "build", "define", "public_headers", "test_cflags", "test_libs"),
    *("harness", "project_tests", "sanitizers", "timeout"),
)


class Initialised(NamedTuple):
    file: str
    # The given command or else, as an example, one that reads the samples. It may be empty.
    run: str
    suffix: str
    evidence: str
    programs: list[str]
    samples: list[str]


@cache.used_by_a_run()
def initialise(flags: Mapping[str, object], force: bool, tell: Tell) -> Initialised:
    # An existing file is not read: it may be the broken one that is to be replaced.
    settings = Settings(**user_settings(flags))
    repository = Repository(settings.repo)
    file = repository.folder / PROJECT_FILE
    if os.path.lexists(file) and not force:
        raise UsageError(f"{file} exists already. Edit it, or replace it with --force.")
    if settings.harness and not is_inside(settings.harness, repository.root):
        raise UsageError(
            f"{PROJECT_FILE} can name only a harness in the repository. Move {settings.harness} "
            "there, or give --harness to each command."
        )
    program = settings.command.program if settings.command and settings.run else None
    tree = repository.tree(repository.resolve("HEAD"))
    build = Builder(repository, settings, tell, tree.revision).build(tree, "HEAD", program)
    samples = seeds.samples(tree, Subject(kind="line", project="", name=""), settings)
    if program and settings.run:
        build.find_program(program)
        run, suffix = settings.run, settings.suffix
        evidence = f"Each commit is run as {run}"
    elif settings.harness:
        run, suffix = "", settings.suffix
        settings = replace(settings, harness=os.path.relpath(settings.harness, file.parent))
        evidence = f"Each commit is run through {settings.harness}"
    else:
        run, suffix = _example(build, samples, settings)
        evidence = "linehound chooses what to run for each commit"
        evidence += f", such as {run}" if run else ""
    _write(file, settings)
    labels = [sample.label for sample in samples]
    return Initialised(str(file), run, suffix, f"{evidence}.", build.programs, labels)


def _example(build: Build, samples: list[seeds.Seed], settings: Settings) -> tuple[str, str]:
    whole = Version("", build.key)
    chooser = Chooser(build, whole, settings, [*samples, seeds.PLAIN])
    drivers = chooser.choose(programs.holding_change(build, whole, ()), _TRIAL_SECONDS).drivers
    forms = [tried.form for tried in drivers]
    forms.sort(key=lambda form: build.roles.is_aside(build.find_program(form.program)))
    return (str(forms[0].command), forms[0].suffix) if forms else ("", settings.suffix)


def _write(file: Path, settings: Settings) -> None:
    lines = [
        "# Settings of linehound. It finds out by itself what is not set here.",
        'goal = "auto"',
    ]
    for name in _WRITTEN:
        if (value := getattr(settings, name)) != getattr(Settings(), name):
            # JSON's strings, numbers and lists are TOML's too.
            lines.append(f"{name.replace('_', '-')} = {json.dumps(value, ensure_ascii=False)}")
    # Renaming replaces a link, rather than what it leads to.
    partial = file.with_name(f".{file.name}.{os.getpid()}")
    with partial.open("x", encoding="utf-8", errors="replace") as opened:
        opened.write("\n".join(lines) + "\n")
    partial.replace(file)
