"""Turns a revision or a line into a subject: builds it, and finds its targets and seeds."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from linehound.config.given_tests import read_harness
from linehound.errors import BuildError, UsageError
from linehound.phrases import Tell
from linehound.runtime import callgraph
from linehound.runtime.build.built import Build
from linehound.runtime.build.equivalence import same_code
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.build.progress import phase
from linehound.runtime.build.stand_ins import StandIns
from linehound.runtime.callgraph import context
from linehound.runtime.fuzz import words
from linehound.runtime.library import api
from linehound.runtime.library.left_out import LeftOut
from linehound.runtime.library.public_macros import changed_macros
from linehound.runtime.library.signatures import Signature
from linehound.runtime.library.view import LibraryView
from linehound.runtime.llm.background import background_of
from linehound.runtime.source import snapshot
from linehound.runtime.source.git import Repository, Tree, is_source, printable
from linehound.runtime.source.names import bare_name
from linehound.runtime.source.roles import is_prose
from linehound.runtime.source.work import differing
from linehound.runtime.suite.roles import changes_data, changes_suite
from linehound.settings import Settings
from linehound.targets import (
    WORK_NAMES,
    Declaration,
    FileChange,
    Line,
    Side,
    Subject,
    Target,
    Version,
    Work,
    other_side,
)
from linehound.tests import Test
from linehound.workflows import pending
from linehound.workflows.building import Building, refuse_broken_changes, shortcomings
from linehound.workflows.changed_lines import ChangedLines, place_of
from linehound.workflows.intent import intent_of
from linehound.workflows.line_target import find_line, no_code_error


@dataclass
class Prepared:
    subject: Subject
    builds: dict[Side, Build] = field(default_factory=dict)
    trees: dict[Side, Tree] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    # Set where tests may call the project's functions.
    library: LibraryView | None = None
    public: dict[Side, list[Declaration]] = field(default_factory=dict)
    # The changed macros that only such tests can use.
    macros: list[Signature] = field(default_factory=list)
    # The changed lines that the builds take in, and the switches that were set to that end.
    compiled: set[tuple[Side, Line]] = field(default_factory=set)
    defines: tuple[str, ...] = ()


class Preparer:
    """With `guided`, the call graph is consulted, so that a search can tell how close it is.

    With `work`, that is the side after, and the revision that is named is the side before.
    """

    def __init__(
        self,
        settings: Settings,
        tell: Tell,
        guided: bool,
        deadline: float | None = None,
        tests: Mapping[str, Test] = {},
        work: Work | None = None,
    ) -> None:
        self._settings, self._guided, self._tell = settings, guided, tell
        self._repository, self._work = Repository(settings.repo, may_fetch=not work), work
        programs = (name for t in tests.values() if not t.source for name in t.programs)
        self._sources = {name: test for name, test in tests.items() if test.source}
        self._harness = read_harness(settings.harness, settings.repo) if settings.harness else None
        if settings.harness and self._harness:
            self._sources[settings.harness] = self._harness
        self._building = Building(
            self._repository, settings, tell, deadline, programs, bool(self._sources)
        )
        self._again = functools.partial(
            Preparer, tell=tell, guided=guided, deadline=deadline, tests=tests, work=work
        )

    def commit(self, name: str) -> Prepared:
        prepared = self._work_against(name, self._work) if self._work else self._committed(name)
        trees, builds = prepared.trees, prepared.builds
        changed = differing(trees["before"].files, trees["after"].files)
        subject = replace(prepared.subject, touched=tuple(map(printable, sorted(changed))))
        touched = [path for path in changed if not is_prose(path)]
        if not touched:
            return Prepared(subject, notices=prepared.notices)

        builds |= self._building.both(subject, trees)
        self._survey(prepared, changed)
        maps = {side: self._building.line_map(builds[side]) for side in trees}
        lines = ChangedLines(subject.changes, builds, trees, maps)
        prepared.compiled = lines.compiled
        if switched := self._switched_on(name, lines, prepared):
            return switched
        prepared.notices += [*shortcomings(builds, trees), *lines.notices()]
        if prepared.library:
            prepared.notices += prepared.library.check_given(self._sources, subject.work)
        versions = {side: lines.version(side) for side in trees}
        subject = replace(subject, changes=lines.changes, unfollowed=lines.unfollowed)
        prepared.subject = replace(subject, sides=versions)
        refuse_broken_changes(prepared.subject, builds, trees, maps)
        if prepared.library:
            prepared.macros = changed_macros(prepared.library.interfaces, prepared.subject)
        if not (prepared.subject.executable_targets() or prepared.macros):
            is_same = same_code(builds["before"], builds["after"], all(map(is_source, touched)))
            if not is_same or (not self._settings.command and changes_data(builds)):
                prepared.notices.append(
                    "No changed line is executable in this program, so only a difference in "
                    "behaviour can show the change."
                    + " If it belongs to another program, name that in --run."
                    * bool(self._settings.run)
                )
            elif not changes_suite(builds, self._settings):
                return Prepared(subject, notices=prepared.notices)
        if self._guided:
            for side, version in versions.items():
                anchors = list(lines.anchors(side))
                versions[side] = self._with_context(version, side, anchors, maps[side], prepared)
        return self._finish(prepared)

    def line(self, name: str, revision: str) -> Prepared:
        repository, work = self._repository, self._work
        commit = (
            pending.base_of(repository, revision, work) if work else repository.resolve(revision)
        )
        tree = repository.tree(commit)
        if work:
            taken = snapshot.take(repository, tree, work, self._settings.out)
            tree, label = taken.tree, WORK_NAMES[work]
            notices = [
                f"The line is that of {label}, as it was when the run began.",
                *taken.notices,
            ]
        else:
            label, notices = revision, self._left_out_of(tree)
        line = find_line(name, repository, tree, label if work else commit[:12])
        subject = Subject(
            kind="line",
            project=printable(self._repository.folder.name),
            name=str(line),
            revision=tree.revision,
            work=work,
            base=commit if work else "",
        )
        prepared = Prepared(subject, trees={"after": tree}, notices=notices)
        build = prepared.builds["after"] = self._building.one(tree, label, commit, [line.path])
        prepared.notices += shortcomings(prepared.builds, prepared.trees)
        self._survey(prepared, [line.path])
        if prepared.library:
            prepared.notices += prepared.library.check_given(self._sources, subject.work)
        key, build = build.key, prepared.builds["after"]
        lines = self._building.line_map(build)
        probes = StandIns(build, lines, tree.files).probes(line)
        if not probes:
            gaps = LeftOut(build, tree).gaps(line.path, {line.number: ()}, line.path in lines.files)
            raise no_code_error(line, lines, next(gaps, None))
        targets = (Target(line, probes),)
        version = Version(tree.revision, key, tuple(build.programs), targets, roles=build.roles)
        if self._guided:
            version = self._with_context(version, "after", [], lines, prepared)
        prepared.subject = replace(subject, sides={"after": version})
        return self._finish(prepared)

    def _survey(self, prepared: Prepared, changed: Collection[str]) -> None:
        """With --run, only the code of that program counts. Otherwise all that a test can call."""
        if self._sources or (self._guided and not self._settings.run):
            prepared.library = LibraryView(prepared.builds, self._settings)
            with phase(self._tell, "Linking the project's library"):
                prepared.builds |= prepared.library.surveys(changed)

    def _switched_on(self, name: str, lines: ChangedLines, usual: Prepared) -> Prepared | None:
        """The commit, built with the switches that leave its changes out, if that loses none."""
        settings, gaps = self._settings, lines.switched_off
        # Who names a command wants the usual build, as long as that has some of the change.
        if not gaps or settings.define or (settings.command and lines.compiled):
            return None
        defines = tuple(dict.fromkeys(define for gap in gaps for define in gap.defines))
        flags = " ".join(f"--define {define}" for define in defines)
        try:
            switched = self._again(replace(settings, define=defines)).commit(name)
        except (BuildError, UsageError) as error:
            usual.notices.append(f"It does not build with {flags}: {str(error).splitlines()[0]}")
            return None
        if not switched.compiled > usual.compiled:
            return None
        told = " ".join(f"{place_of(gap)} {gap.reason}." for gap in gaps)
        switched.notices.insert(0, f"{told} So both sides were built with {flags}.")
        switched.defines = defines
        return switched

    def _committed(self, name: str) -> Prepared:
        repository = self._repository
        before, after = repository.sides(name)
        trees: dict[Side, Tree] = {
            "before": repository.tree(before),
            "after": repository.tree(after),
        }
        revision = f"{before}...{after}" if ".." in name else after
        messages = repository.message(before, after)
        subject = self._subject_of(name, revision, messages, repository.changes(before, after))
        notices = self._left_out_of(trees["after"])
        if repository.lacks_messages(before, after):
            notices.append("This shallow clone may lack some commits' messages. Fetch all history.")
        return Prepared(subject, trees=trees, notices=notices)

    def _work_against(self, name: str, work: Work) -> Prepared:
        repository = self._repository
        base = repository.tree(pending.base_of(repository, name, work))
        head = repository.resolve("HEAD") if repository.has("HEAD") else base.revision
        head = "" if head == base.revision else head
        taken = snapshot.take(repository, base, work, self._settings.out, head)
        messages = repository.message(base.revision, head) if head else ""
        subject = self._subject_of(name, taken.tree.revision, messages, taken.changes())
        subject = replace(subject, work=work, base=base.revision, head=head)
        sides = (
            f"The side after is {WORK_NAMES[work]}, as it was when the run began. "
            f"The side before is the commit {base.revision[:10]}."
        )
        trees: dict[Side, Tree] = {"before": base, "after": taken.tree}
        return Prepared(subject, trees=trees, notices=[sides, *taken.notices])

    def _subject_of(
        self, name: str, revision: str, messages: str, changes: Iterable[FileChange]
    ) -> Subject:
        description, message = intent_of(self._settings.description, messages)
        return Subject(
            kind="commit",
            project=printable(self._repository.folder.name),
            name=name,
            revision=revision,
            message=message,
            description=description,
            changes=tuple(changes),
        )

    def _left_out_of(self, tree: Tree) -> list[str]:
        def matters(path: str) -> bool:
            is_own = path.startswith(self._repository.prefix) and not is_prose(path)
            return is_own or (is_source(path) and path in tree.files)

        return pending.left_out_notices(self._repository, tree, matters, self._settings.out)

    def _with_context(
        self, version: Version, side: Side, anchors: list[Line], lines: LineMap, prepared: Prepared
    ) -> Version:
        build = prepared.builds[side]
        graph = callgraph.load(build, self._tell)
        if graph.problems:
            prepared.notices.append(
                f"The call graph lacks {len(graph.problems)} unit(s): {graph.problems[0]}"
            )
        version, has_path = context.with_context(version, build, graph, anchors, lines.files.keys())
        if prepared.library:
            with phase(self._tell, "Reading the public headers"):
                public = api.leading_to(prepared.library.interfaces[side], version.approaches)
            prepared.public[side] = list(public.values())
            version = context.entered_by(version, build, graph, public)
            has_path |= bool(public)
        if not has_path:
            prepared.notices.append(
                f"No call path from main to {version.functions[0].function.name} was found. "
                "The search goes on with the function alone."
            )
        return version

    def _finish(self, prepared: Prepared) -> Prepared:
        subject = prepared.subject = replace(prepared.subject, harness=self._harness)
        if self._guided and prepared.library and not self._settings.command:
            first = subject.suspect(self._settings.goal)
            interface, tree = prepared.library.interfaces["after"], prepared.trees["after"]
            functions = [interface.described(macro.name, [macro]) for macro in prepared.macros]
            functions += (*prepared.public[first], *prepared.public.get(other_side(first), ()))
            subject = replace(subject, api=api.describe(interface, functions, tree))
        if self._guided:
            found = words.of_subject(subject, prepared.builds["after"], prepared.trees["after"])
            prepared.subject = replace(
                subject, dictionary=found, allocating=_changed_names(subject)
            )
        if self._guided and self._settings.has_reader and subject.kind == "commit":
            background = background_of(prepared.subject, prepared.builds)
            prepared.subject = replace(prepared.subject, background=background)
        return prepared


def _changed_names(subject: Subject) -> tuple[str, ...]:
    excerpts = (excerpt for side in subject.sides.values() for excerpt in side.functions)
    names = (bare_name(excerpt.function.name) for excerpt in excerpts)
    return tuple(filter(str.isidentifier, dict.fromkeys(names)))
