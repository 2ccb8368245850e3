"""Whether two builds were made from the same code, for a commit with no executable changed line."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

from linehound.runtime.build.built import Build, CompileCommand
from linehound.runtime.build.preprocessed import preprocessed


def same_code(before: Build, after: Build, only_sources_changed: bool) -> bool:
    """Comments, disabled branches and unused files leave the preprocessed units as they were.

    Assembly files and link options can change a program without changing any unit.
    """
    modules = [{(m.path, m.build_id) for m in build.manifest.modules} for build in (before, after)]
    if modules[0] == modules[1]:
        return True
    if not only_sources_changed:
        return False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        digests = [
            sorted(
                pool.map(_digest, [build] * len(build.manifest.commands), build.manifest.commands)
            )
            for build in (before, after)
        ]
    return digests[0] == digests[1]


def _digest(build: Build, command: CompileCommand) -> str:
    text = preprocessed(build, command, "-P", "-D__LINE__=0")
    if text is None:
        return build.key
    text = text.replace(build.manifest.root.encode(), b"")
    return hashlib.sha256(b"\n".join(filter(None, map(bytes.strip, text.split(b"\n"))))).hexdigest()
