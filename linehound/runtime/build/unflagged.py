"""Says why a build has no line flags. Without them every line would pass for one without code."""

from linehound.files import beginning
from linehound.folders import files_in
from linehound.runtime.build.built import Build, matching_programs
from linehound.runtime.native.clang import VARIABLE, chosen
from linehound.runtime.source.git import Tree, printable

_OTHER_COMPILER = (
    "by a compiler that linehound does not stand in for, such as /usr/bin/clang by that path or "
    "one that the project brings. Have the build call cc and c++, with --build."
)


def why_no_line_flags(build: Build, tree: Tree, program: str | None) -> str | None:
    modules = build.manifest.modules
    if program and not matching_programs(program, build.programs):
        foreign = matching_programs(program, _made_binaries(build, tree))
        if foreign:
            return f"{foreign[0]} was linked {_OTHER_COMPILER}"
    if not modules or any(module.has_lines for module in modules):
        return None
    if not build.manifest.commands:
        return f"its sources were compiled {_OTHER_COMPILER}"
    if concessions := build.manifest.concessions:
        return f"GNU as rejects what clang makes of {concessions[0][0]}. Update binutils."
    return (
        f"clang {chosen().version} compiled it, but no line flags are in {modules[0].path}. The "
        "build may remove sections, with objcopy or a linker script, or bring its own assembler. "
        f"If `linehound doctor` fails too, name another clang in {VARIABLE}."
    )


def _made_binaries(build: Build, tree: Tree) -> list[str]:
    found = []
    for path in files_in(build.tree, links=False):
        if path not in tree.files and beginning(build.tree / path, 4).startswith(b"\x7fELF"):
            found.append(printable(path))
    return found
