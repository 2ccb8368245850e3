"""Resolves the FILE:LINE that a user names, or says what they may have meant."""

import os
import re
from pathlib import PurePosixPath

from linehound.errors import UsageError
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.library.left_out import Gap
from linehound.runtime.source.git import Repository, Tree
from linehound.runtime.source.names import files_called
from linehound.targets import Line


def find_line(name: str, repository: Repository, tree: Tree, where: str) -> Line:
    file, _, number = name.rpartition(":")
    if not file or not re.fullmatch(r"[1-9][0-9]{0,8}", number):
        raise UsageError(f"{name!r} is not FILE:LINE, as in src/parse.c:120.")
    return Line(_find_file(file, repository, tree, where), int(number))


def no_code_error(line: Line, lines: LineMap, gap: Gap | None) -> UsageError:
    if gap:
        return UsageError(f"{line} has no code in this build. It {gap.advice}.")
    nearest = lines.nearest(line)
    hint = (
        f"The nearest executable lines are {nearest}."
        if nearest
        else "No line of that file is compiled into the program that --run names."
    )
    return UsageError(f"{line} has no code in this build. {hint}")


def _find_file(name: str, repository: Repository, tree: Tree, where: str) -> str:
    in_project = os.path.relpath(os.path.join(repository.folder, name), repository.root)
    if in_project in tree.files:
        return in_project
    matches = files_called(os.path.normpath(name), tree.files)
    if len(matches) > 1:
        raise UsageError(f"{name} could be {' or '.join(matches[:10])}. Give more of its path.")
    if not matches:
        wanted = PurePosixPath(name).name.lower()
        alike = [path for path in tree.files if PurePosixPath(path).name.lower() == wanted]
        hint = f" Did you mean {' or '.join(alike[:5])}?" if alike else ""
        raise UsageError(f"There is no file {name} in {where}.{hint}")
    return matches[0]
