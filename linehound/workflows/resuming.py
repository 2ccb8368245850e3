"""From a stored run back to a search, or to its builds."""

import functools

from linehound import cache
from linehound.actors.messages import Launch
from linehound.errors import ToolError
from linehound.events import RunStarted
from linehound.runtime.build.builder import Builder
from linehound.runtime.build.built import Build
from linehound.runtime.native import toolchain
from linehound.runtime.source.git import Repository
from linehound.runtime.source.snapshot import stored_tree
from linehound.settings import NO_MODEL
from linehound.storage.folder import Folder
from linehound.targets import Side
from linehound.workflows.launching import check_settings
from linehound.workflows.prepare import Tell


def relaunch(started: RunStarted, folder: Folder, tell: Tell) -> Launch:
    """The stored search, to go on with."""
    check_settings(started.settings)
    if models := sorted({started.settings.model, started.settings.judge} - {NO_MODEL}):
        place = f" at {started.settings.api_base}" if started.settings.api_base else ""
        if judge_base := started.settings.judge_api_base:
            place += f", and the judge at {judge_base}"
        tell(f"Going on with {' and '.join(models)}{place}.")
    stored_builds(started, tell)
    return Launch(folder=folder.location, can_fuzz=toolchain.current().can_fuzz)


def stored_builds(started: RunStarted, tell: Tell) -> dict[Side, Build]:
    """The builds of a stored run, made again if the cache has lost them."""
    builds: dict[Side, Build] = {}
    for side, version in started.subject.sides.items():
        if not version.build.isalnum():
            raise ToolError(f"The log is damaged: {version.build!r} is not the hash of a build.")
        build = Build.load(version.build)
        if build is None:
            repository = Repository(started.settings.repo)
            tree = stored_tree(repository, started.subject, side)
            newest = repository.resolve(started.subject.named_as)
            builder = Builder(repository, started.settings, tell, newest)
            made = builder.build(tree, f"the side {side}", like=next(iter(builds.values()), None))
            # Another compiler gives another key, yet the log knows the build by the old one.
            copy = functools.partial(Build.unpack, made.pack())
            build = Build(version.build, cache.obtain("builds", version.build, copy), made.manifest)
        builds[side] = build
    return builds
