"""Tells a project's public headers from its private ones."""

import fnmatch
import os
from collections.abc import Sequence
from pathlib import PurePosixPath

from linehound.errors import UsageError
from linehound.folders import files_in
from linehound.runtime.build.build_systems import BUILD_FOLDER
from linehound.runtime.build.built import Build
from linehound.runtime.library.parts import Parts
from linehound.runtime.source.roles import is_header, is_private
from linehound.tests import has_main


def public_headers(build: Build, parts: Parts, globs: Sequence[str]) -> list[str]:
    """Their paths lead from the tree's top. Each guess counts only if those before find none."""
    headers = sorted(filter(is_header, files_in(build.tree, links=False)))
    top = build.manifest.method.prefix
    if globs:
        return _chosen(headers, top, globs)
    own = [h for h in headers if h.startswith(top) and build.roles.of(h) != "foreign"]
    # A project may itself be a framework for tests.
    own = [h for h in own if not build.roles.is_aside(h)] or own
    plain = [h for h in own if not is_private(h.removeprefix(top))]
    return (
        _installed(build, own)
        or [h for h in plain if "include" in PurePosixPath(h.removeprefix(top)).parts[:-1]]
        or _guessed(build, parts, plain)
    )


def _chosen(headers: list[str], top: str, globs: Sequence[str]) -> list[str]:
    patterns = [top + os.path.normpath(glob) + ending for glob in globs for ending in ("", "/*")]
    found = [h for h in headers if any(fnmatch.fnmatchcase(h, pattern) for pattern in patterns)]
    if not found:
        raise UsageError(
            f"--public-headers {' '.join(globs)} names no header. Give paths from the project's "
            "top, such as include or 'src/*.h'."
        )
    return found


def _installed(build: Build, headers: list[str]) -> list[str]:
    installed = set(build.manifest.installed)
    folders = tuple(f"{path}/" for path in installed)
    return [h for h in headers if h in installed or (h.startswith(folders) and not is_private(h))]


def _guessed(build: Build, parts: Parts, headers: list[str]) -> list[str]:
    """Where there are only programs, a header is public if it heads a source that a main uses."""
    headers = [h for h in headers if BUILD_FOLDER not in h and not h.endswith("config.h")]
    if any(unit.is_in_library for unit in parts.core) or all(
        build.roles.is_aside(unit.path) for unit in parts.units
    ):
        return headers
    paths = {*build.compiled, *(unit.path for unit in parts.units)}
    texts = {path: build.source_bytes(path) for path in paths}
    mains = [text for text in texts.values() if has_main(text)]
    stems = {PurePosixPath(path).stem for path, text in texts.items() if not has_main(text)}
    return [
        str(header)
        for header in map(PurePosixPath, headers)
        if header.stem in stems
        and (not mains or any(os.fsencode(header.name) in text for text in mains))
    ]
