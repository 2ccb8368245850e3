"""Finds the project from any of its folders."""

import contextlib
import os
import re
from pathlib import Path

from linehound.files import beginning
from linehound.runtime.source.roles import MAKEFILES
from linehound.runtime.source.tracked import checkout_around

PROJECT_FILE = "linehound.toml"

_TOP_FILES = (PROJECT_FILE, "configure", "configure.ac", "configure.in")
# Subfolders have these too. Only a project's top declares it.
_DECLARING = ("CMakeLists.txt", "meson.build")
_DECLARATION = re.compile(rb"^(\xef\xbb\xbf)?[ \t]*project\s*\(", re.IGNORECASE | re.MULTILINE)
# A Makefile beside one of these was written by a build of a folder above.
_GENERATORS = ("Makefile.am", "Makefile.in", "config.status", "cmake_install.cmake")


def repository_root(folder: Path) -> Path:
    """The top of the checkout or, outside a repository, the folder itself."""
    return checkout_around(folder) or folder


def project_around(folder: Path) -> Path:
    """The nearest folder that has settings or a build of its own, or else the repository's root."""
    root = repository_root(folder)
    return next(up for up in (folder, *folder.parents) if up == root or _is_top(up))


def _is_top(folder: Path) -> bool:
    def has_any(names: tuple[str, ...]) -> bool:
        return any(os.path.isfile(folder / name) for name in names)

    return (
        has_any(_TOP_FILES)
        or any(_declares_a_project(folder / name) for name in _DECLARING)
        or (has_any(MAKEFILES) and not has_any(_GENERATORS))
    )


def _declares_a_project(file: Path) -> bool:
    with contextlib.suppress(OSError):
        return file.is_file() and bool(_DECLARATION.search(beginning(file, 1 << 20)))
    return False
