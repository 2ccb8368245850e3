"""Finds the project's own tests by what lies in a built tree. Nothing is run."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from linehound.runtime.build import build_systems
from linehound.runtime.build.build_systems import BUILD_FOLDER, declares_project
from linehound.runtime.build.built import Build
from linehound.runtime.build.makefiles import is_automakes
from linehound.runtime.source.roles import MAKEFILES
from linehound.runtime.suite.runners import in_each_subfolder

_TEST_FOLDERS = ("tests", "test", "testsuite", "testing", "unittests", "unittest", "t")
_BUILD_FOLDERS = ("build", "build/cmake", "build/meson", "cmake")
# Where there are two, `check` is by custom the shorter.
_TARGETS = ("check", "test", "tests", "runtests", "run-tests", "run_tests", "unittest")
_SWITCH = re.compile(r"([\w-]+[_-])?(unit[_-]?)?test(s|ing)?", re.I)
_OTHER_SWITCH = re.compile(
    r"(^|[_-])(no|skip|disable|without|install|fuzz\w*|perf\w*|long|slow|net\w*|online)[_-]", re.I
)
_RUNS_ALL = re.compile(r"((run|do)[-_]?)?(all[-_]?)?(unit[-_]?)?(tests?|checks?|regress)(\.sh)?")
_NEEDS_ARGUMENTS = re.compile(rb"\A(?:(?!\(\)\s*\{|\$#).)*?\$(1|\{1\})", re.DOTALL)
_TEST_PROGRAM = re.compile(r"(?<!la)test", re.I)
_CHECKED = " ".join(
    f"$(check_{kind})" for kind in ("LIBRARIES", "LTLIBRARIES", "PROGRAMS", "SCRIPTS", "DATA")
)


class Suite(NamedTuple):
    """Commands are for a shell in the project's top folder, and paths lead from there."""

    kind: Literal["CTest", "Meson", "automake", "prove", "programs", "commands"]
    # By kind: the folders that list the tests or hold the programs, or the commands themselves.
    parts: tuple[str, ...]
    # What has to be built first, beyond the project.
    build: str = ""
    # Test programs that are started beside the parts.
    programs: tuple[str, ...] = ()
    # Whether `build` also makes all that the project's own build has failed to.
    completes: bool = False

    @property
    def command(self) -> str:
        """One that builds and runs all of it."""
        each = {
            "CTest": "(cd {} && ctest --output-on-failure)",
            "Meson": "meson test --print-errorlogs -C {}",
            "automake": "make -C {} check",
            "prove": "prove -r {}",
            "programs": "find {} -maxdepth 1 -type f -perm -u+x -iname '*test*' ! -name '*.*' "
            "-print0 | xargs -0rn1 env",
        }.get(self.kind)
        runs = [each.format(shlex.quote(part)) for part in self.parts] if each else self.parts
        return " && ".join([*filter(None, [self.build]), *map(shlex.quote, self.programs), *runs])


def find_test_command(build: Build, setting: str | None) -> str | None:
    """For a shell in the project's top folder, in a writable copy of the built tree."""
    suite = find_suite(build, setting)
    return suite.command if suite else None


def find_suite(build: Build, setting: str | None) -> Suite | None:
    suite = Suite("commands", (setting,)) if setting else _detected(build)
    if not suite or not (later := build.manifest.goals.later):
        return suite
    # These targets do not hold the change, so one that does not build fails a test on both sides.
    rest = f"({build.manifest.method.recipe.completing(later)} || true)"
    return suite._replace(build=" && ".join(filter(None, (rest, suite.build))))


def _detected(build: Build) -> Suite | None:
    project = _Project(build)
    ways = (_ctest, _meson, _automake, _prove, _make_target, _subproject, _scripts, _programs)
    return next((suite for way in ways for suite in way(project)), None)


def is_test_program(path: str) -> bool:
    name = PurePosixPath(path).name
    return bool(_TEST_PROGRAM.search(name)) and "." not in name


class _Project:
    def __init__(self, build: Build) -> None:
        self._build, self._prefix = build, build.manifest.method.prefix
        self._top = build.tree / self._prefix
        # Where its build files lie.
        self.home = build.manifest.method.recipe.folder or "."
        self.is_built_in_part = build.manifest.failure is not None
        # The files of automake's default goal that have yet to be made.
        self.awaited = () if build.manifest.method.recipe.has_graph else build.manifest.goals.later
        programs = dict.fromkeys((*build.programs, *self.awaited))
        tests = (p for p in programs if p.startswith(self._prefix) and build.roles.is_test(p))
        self.test_programs = [path.removeprefix(self._prefix) for path in tests]
        options = build.manifest.options
        off = {name: option.on for name, option in options.items() if option.on and option.is_off}
        # CMake lists no variable that a project only asks about.
        asked = re.findall(r"^\s*if\s*\(\s*(\w+)\s*\)", self.text("CMakeLists.txt"), re.I | re.M)
        off |= {name: "ON" for name in asked if name not in options}
        # The arguments that turn on tests which the project builds only when asked.
        self.switches = shlex.join(
            f"-D{name}={on}"
            for name, on in off.items()
            if _SWITCH.fullmatch(name) and not _OTHER_SWITCH.search(name)
            if not self._is_another_projects(name)
        )

    def _is_another_projects(self, option: str) -> bool:
        """Whether only a project inside this one declares it, as a vendored framework does."""
        declares = re.compile(rf"option\s*\(\s*{re.escape(option)}\b", re.I)
        texts = {path: self.text(path) for path in self.paths("**/CMakeLists.txt")}
        own = {path: text for path, text in texts.items() if declares.search(text)}
        inner = (p for p in own if (os.path.dirname(p) or ".") != self.home)
        return 0 < len(own) == sum(declares_project(own[p]) for p in inner)

    def read(self, *parts: str) -> bytes:
        return self._build.source_bytes(os.path.join(self._prefix, *parts))

    def text(self, *parts: str) -> str:
        return os.fsdecode(self.read(*parts))

    def paths(self, *globs: str) -> list[str]:
        found = (path for glob in globs for path in sorted(self._top.glob(glob)))
        return [str(path.relative_to(self._top)) for path in found]

    def folders_with(self, name: str) -> list[str]:
        paths = self.paths(name, f"*/{name}", f"*/*/{name}", f"*/*/*/{name}")
        return [path.removesuffix(name).rstrip("/") or "." for path in paths]

    def texts_below(self, folder: str, name: str) -> str:
        return "\n".join(map(self.text, self.paths(os.path.normpath(f"{folder}/**/{name}"))))

    def targets(self, folder: str) -> set[str]:
        text = next(filter(None, (self.text(folder, name) for name in MAKEFILES)), "")
        # Automake writes a `check` whether or not there is anything to check.
        if is_automakes(os.fsencode(text)):
            own = self.texts_below(folder, "Makefile.am")
            text = self.text(folder, "Makefile.am") + "\ncheck:" * ("check-local" in own)
        rules = re.findall(r"^([^\s#:=][^\n#:=]*)::?(?![:=])", text, re.MULTILINE)
        return {name for rule in rules for name in rule.split()}

    def lacks(self, built_path: str) -> bool:
        path = self._build.relative(built_path)
        return path is not None and not (self._build.tree / path).exists()


def _ctest(project: _Project) -> Iterator[Suite]:
    for folder in project.folders_with("CMakeCache.txt")[:1]:
        place = shlex.quote(folder)
        listed = project.texts_below(folder, "CTestTestfile.cmake")
        programs = re.findall(r'^\s*add_test\(.*? "([^"]*)"', listed, re.MULTILINE)
        # Cases that are discovered after the build are listed in files that it includes.
        if programs or re.search(r"^include\(", listed, re.MULTILINE):
            # The project may leave test programs out of `all`.
            missing = {PurePosixPath(path).name for path in programs if project.lacks(path)}
            targets = sorted(missing & project.targets(folder))
            # Testing may be enabled in a subfolder alone.
            top = project.paths(os.path.normpath(f"{folder}/**/CTestTestfile.cmake"))
            root = os.path.dirname(min(top, key=len)) or "."
            if targets and project.is_built_in_part:
                # A build may run a test program, and make removes one whose step has failed.
                forced = shlex.join(f"{target}/fast" for target in targets)
                rest = f"make -k -C {place} all {shlex.join(targets)}"
                build = f"{{ make -i -C {place} {forced} >/dev/null 2>&1; {rest}; }}"
                yield Suite("CTest", (root,), build, completes=True)
            else:
                build = f"make -k -C {place} {shlex.join(targets)}" if targets else ""
                yield Suite("CTest", (root,), build)
        elif switches := project.switches:
            yield Suite("CTest", (folder,), f"cmake {switches} {place} && cmake --build {place}")


def _meson(project: _Project) -> Iterator[Suite]:
    for folder in project.folders_with("meson-info")[:1]:
        if '"cmd"' in project.text(folder, "meson-info", "intro-tests.json"):
            yield Suite("Meson", (folder,), _meson_build(folder))
        elif switches := project.switches:
            configure = f"meson configure {switches} {shlex.quote(folder)}"
            yield Suite("Meson", (folder,), f"{configure} && {_meson_build(folder)}")


def _meson_build(folder: str) -> str:
    return f"ninja -k0 -C {shlex.quote(folder)} all meson-test-prereq"


def _automake(project: _Project) -> Iterator[Suite]:
    folders = project.folders_with("Makefile")
    for top in [folder for folder in folders if is_automakes(project.read(folder, "Makefile"))][:1]:
        if "\ncheck-TESTS:" in project.texts_below(top, "Makefile"):
            building = in_each_subfolder(f"$(MAKE) -k all-am {_CHECKED}")
            yield Suite("automake", (top,), f"(cd {shlex.quote(top)} && {building})")


def _prove(project: _Project) -> Iterator[Suite]:
    named = (*MAKEFILES, "Makefile.am", "CMakeLists.txt")
    rules = "\n".join(map(project.text, named))
    is_used = re.search(r"\bprove\b", rules, re.I)
    folders = [folder for folder in _TEST_FOLDERS if is_used and project.paths(f"{folder}/*.t")]
    if folders:
        started = set(re.findall(r"^\t@?(?:\.|\$\(\w+\))/(\S+)$", rules, re.MULTILINE))
        programs = (f"./{path}" for path in project.test_programs if path in started)
        yield Suite("prove", tuple(folders), programs=tuple(programs))


def _make_target(project: _Project) -> Iterator[Suite]:
    beside = (os.path.normpath(f"{project.home}/{name}") for name in (".", *_TEST_FOLDERS))
    for folder in dict.fromkeys((".", BUILD_FOLDER, *_TEST_FOLDERS, *beside)):
        targets = project.targets(folder)
        if project.read(folder, "CTestTestfile.cmake"):
            targets.discard("test")
        make = "make" if folder == "." else f"make -C {shlex.quote(folder)}"
        # What did not build, such as the manual, is not to keep the tests from running.
        may_fail = project.is_built_in_part or bool(project.awaited)
        make += " -o all" * (folder == project.home and may_fail)
        for name in filter(targets.__contains__, _TARGETS):
            # A target with the name of a source builds a program, and does not run it.
            is_program = project.paths(os.path.normpath(f"{folder}/{name}.c*"))
            is_run = re.search(rf"^\t.*\./({name}\b|\$@)", project.text(folder, "Makefile"), re.M)
            then = f" && (cd {shlex.quote(folder)} && [ ! -f {name} ] || ./{name})"
            command = f"{make} {name}{then * bool(is_program and not is_run)}"
            is_wrapper = folder == "." and "cmake --build" in project.text("Makefile")
            is_built = project.read(BUILD_FOLDER, "CMakeCache.txt")
            yield Suite("commands", (command,), _lending(name) if is_wrapper and is_built else "")


def _lending(target: str) -> str:
    """Gives our build to a Makefile that would have CMake build all again in a folder of its own.

    One that would configure the folder anew, perhaps for another generator, does not get it.
    """
    plan = f"make -n {target} 2>/dev/null"
    folders = rf"{plan} | sed -n 's/^cmake --build \([[:alnum:]_-]*\)\( .*\)\?$/\1/p'"
    configures = f"{plan} | grep -w cmake | grep -qv 'cmake --build'"
    lend = f"ln -s {BUILD_FOLDER} $d && if {configures}; then rm $d; fi"
    return f"for d in $({folders}); do [ -e $d ] || {{ {lend}; }}; done"


def _subproject(project: _Project) -> Iterator[Suite]:
    """Build files that the project's own build has not used."""
    for folder in (*_TEST_FOLDERS, *_BUILD_FOLDERS):
        for name, declares in (("CMakeLists.txt", "add_test"), ("meson.build", "test")):
            if not declares_project(project.text(folder, name)):
                continue
            recipe, made = build_systems.detect({name}, None)[0], f"{folder}/{BUILD_FOLDER}"
            configure = f"(cd {folder} && {recipe.configure})"
            build = f"{configure} && (cd {folder} && {recipe.compile})"
            if not re.search(rf"\b{declares}\s*\(", project.texts_below(folder, name), re.I):
                if folder in _TEST_FOLDERS:
                    yield Suite("programs", (made,), build)
            elif recipe.system == "Meson":
                yield Suite("Meson", (made,), f"{configure} && {_meson_build(made)}")
            else:
                yield Suite("CTest", (made,), build)


def _scripts(project: _Project) -> Iterator[Suite]:
    paths = project.paths("*", *(f"{folder}/*" for folder in _TEST_FOLDERS))
    named = (path for path in paths if re.search(r"test|check|regress", path, re.I) or "/" in path)
    scripts = {
        path: text
        for path in named
        if path.endswith(".sh") or "." not in path
        if ((text := project.read(path)).startswith(b"#!") or path.endswith(".sh"))
        and not _NEEDS_ARGUMENTS.match(text)
    }
    names = {path: PurePosixPath(path).name.lower() for path in scripts}
    whole = [path for path in scripts if _RUNS_ALL.fullmatch(names[path]) or "/run.sh" in path]
    if chosen := whole[:1] or [path for path in scripts if "/" in path and "test" in names[path]]:
        yield Suite("commands", tuple(_script_command(path, scripts[path]) for path in chosen))


def _script_command(path: str, text: bytes) -> str:
    """One that names its way up, and does not look where it lies, is run in its own folder."""
    folder, name = os.path.split(path)
    first = os.fsdecode(text.partition(b"\n")[0])
    shell = shlex.join(first[2:].split()) if first.startswith("#!") else "sh"
    if folder and b"../" in text and not re.search(rb"dirname|\$\{0%|cd +\.?/?test", text):
        return f"(cd {shlex.quote(folder)} && {shell} {shlex.quote(f'./{name}')})"
    return f"{shell} {shlex.quote(f'./{path}')}"


def _programs(project: _Project) -> Iterator[Suite]:
    folders = {
        os.path.dirname(path) or "." for path in filter(is_test_program, project.test_programs)
    }
    if folders:
        yield Suite("programs", tuple(sorted(folders)))
