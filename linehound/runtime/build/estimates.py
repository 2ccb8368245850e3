"""Guesses how long sources take to compile."""

from collections.abc import Iterable

from linehound.runtime.build.built import Build
from linehound.runtime.sandbox.deadline import core_count
from linehound.runtime.source.git import is_source
from linehound.tests import CXX_SUFFIXES

# Roughly what a unit takes to compile with an optimiser: for its headers, and for each byte.
_C_SECONDS, _CXX_SECONDS, _SECONDS_A_BYTE = 0.2, 3.0, 1 / 30_000


def plain_seconds(build: Build) -> float:
    """An estimate for making it again as its makers do."""
    work = _work_of(build, build.compiled)
    return round(max([sum(work) / core_count(), *work]), 1)


def cpu_seconds(build: Build, paths: Iterable[str]) -> float:
    return sum(_work_of(build, paths))


def _work_of(build: Build, paths: Iterable[str]) -> list[float]:
    return [
        (_CXX_SECONDS if path.endswith(CXX_SUFFIXES) else _C_SECONDS)
        + _SECONDS_A_BYTE * len(build.source_bytes(path))
        for path in filter(is_source, paths)
    ]
