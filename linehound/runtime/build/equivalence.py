"""Whether a commit's changes have reached what is compiled."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

from linehound.runtime.build.built import Build, CompileCommand
from linehound.runtime.build.preprocessed import preprocessed
from linehound.runtime.sandbox.deadline import core_count
from linehound.runtime.source.git import GRAMMARS


def same_code(before: Build, after: Build, only_sources_changed: bool) -> bool:
    """Comments, disabled branches and unused files leave the preprocessed units as they were.

    Assembly files and link options can change a program without changing any unit.
    """
    modules = [{(m.path, m.build_id) for m in build.manifest.modules} for build in (before, after)]
    if modules[0] == modules[1]:
        return True
    if not only_sources_changed:
        return False
    with ThreadPoolExecutor(core_count()) as pool:
        digests = [
            sorted(
                pool.map(_digest, [build] * len(build.manifest.commands), build.manifest.commands)
            )
            for build in (before, after)
        ]
    return digests[0] == digests[1]


def is_stale_origin(before: Build, after: Build, path: str) -> bool:
    """Whether `path` is a grammar whose generated code is the same on both sides.

    That code was committed and not made again, so its #line tells of the old grammar.
    """
    if not path.lower().endswith(GRAMMARS):
        return False
    name = f'{os.path.basename(path)}"'.encode()
    generated = [unit for unit in set(after.compiled) if name in after.source_bytes(unit)]
    return bool(generated) and all(
        before.source_bytes(u) == after.source_bytes(u) for u in generated
    )


def _digest(build: Build, command: CompileCommand) -> str:
    text = preprocessed(build, command, "-P", "-D__LINE__=0")
    if text is None:
        return build.key
    text = text.replace(build.manifest.root.encode(), b"")
    return hashlib.sha256(b"\n".join(filter(None, map(bytes.strip, text.split(b"\n"))))).hexdigest()
