"""Turns a stored run back into a search, or into its builds."""

import re

from msgspec.structs import replace

from linehound.actors.messages import Brief, Launch
from linehound.errors import ToolError, UsageError
from linehound.events import Resumed, RunStarted
from linehound.phrases import Tell
from linehound.runtime.build.built import Build
from linehound.runtime.native import toolchain
from linehound.runtime.source.git import Repository
from linehound.runtime.source.snapshot import stored_tree
from linehound.settings import NO_MODEL, Settings
from linehound.storage.folder import Folder
from linehound.targets import Side
from linehound.workflows.building import Building
from linehound.workflows.launching import check_settings

_HASH = re.compile("[0-9a-f]{32,64}")


def relaunch(started: RunStarted, confirmed: Settings, folder: Folder, tell: Tell) -> Launch:
    """The stored search, to go on with under the `confirmed` settings."""
    check_settings(confirmed)
    if models := sorted({confirmed.model, confirmed.judge} - {NO_MODEL}):
        place = f" at {confirmed.api_base}" if confirmed.api_base else ""
        if judge_base := confirmed.judge_api_base:
            place += f", and the judge at {judge_base}"
        tell(f"Going on with {' and '.join(models)}{place}.")
    builds = stored_builds(replace(started, settings=confirmed), tell)
    sides = {side: replace(v, build=builds[side].key) for side, v in started.subject.sides.items()}
    return Launch(
        folder=folder.location,
        opening=(Resumed(),),
        brief=Brief(confirmed, replace(started.subject, sides=sides)),
        can_fuzz=toolchain.current().can_fuzz,
    )


def stored_builds(started: RunStarted, tell: Tell) -> dict[Side, Build]:
    """The builds of a stored run's revisions, whose keys here need not be those in its log."""
    settings, subject = started.settings, started.subject
    for version in subject.sides.values():
        # A name such as HEAD would fit a repository that the run's author has never seen.
        named = [("build", version.build), ("commit", version.revision)]
        for what, name in named + [("commit", subject.base)] * bool(subject.work):
            if not _HASH.fullmatch(name):
                raise ToolError(f"The log is damaged: {name!r} is not the hash of a {what}.")
    try:
        repository = Repository(settings.repo)
        trees = {side: stored_tree(repository, subject, side) for side in subject.sides}
    except UsageError:
        if not (cached := _cached_builds(started)):
            raise
        tell("The run's sources are not at hand, so the cached builds that it names are used.")
        return cached
    building = Building(repository, settings, tell, None, (), calls_library=True)
    if "before" in trees:
        return building.both(subject, trees)
    version, label = subject.sides["after"], "the line's revision"
    paths = [target.line.path for target in version.targets]
    return {"after": building.one(trees["after"], label, subject.named_as, paths, version.programs)}


def _cached_builds(started: RunStarted) -> dict[Side, Build] | None:
    """A build brings its own view of the machine, which has to be the one that was allowed."""
    allowed, builds = (started.settings.sandbox, started.settings.mount), {}
    for side, version in started.subject.sides.items():
        build = Build.load(version.build)
        if not build or (build.manifest.sandboxed, build.manifest.method.mounts) != allowed:
            return None
        builds[side] = build
    return builds
