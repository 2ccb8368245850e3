"""Who calls whom in a build, from the LLVM IR through which its units were compiled.

`ir` reads one unit, `units` reads all, `linking` joins them, and `graph` answers questions.
"""

from pathlib import Path

import msgspec

from linehound import cache
from linehound.phrases import Tell
from linehound.runtime.build.built import Build
from linehound.runtime.callgraph.facts import FORMAT
from linehound.runtime.callgraph.graph import CallGraph, Tables
from linehound.runtime.callgraph.linking import link
from linehound.runtime.callgraph.units import analyse

_FILE = "graph.msgpack"


def load(build: Build, tell: Tell = lambda text: None) -> CallGraph:
    """Computed once for each build, then read from the cache."""

    def make(folder: Path) -> None:
        (folder / _FILE).write_bytes(msgspec.msgpack.encode(link(build, *analyse(build, tell))))

    def read() -> CallGraph:
        packed = (cache.obtain("graphs", key, make) / _FILE).read_bytes()
        return CallGraph(msgspec.msgpack.decode(packed, type=Tables))

    key = cache.key_of(FORMAT, build.key)
    try:
        return read()
    except (FileNotFoundError, msgspec.DecodeError):
        cache.discard("graphs", key)
        return read()
