"""Compiles the C helpers that only some runs need, and that a sandbox is then given.

They stand apart from `native`, since any edit there renews the toolchain and with it all builds.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from linehound import cache
from linehound.runtime.native import toolchain

LIBRARY = ("-shared", "-fPIC")
_NATIVE = Path(toolchain.__file__).parent
_FLAGS = ("-O2", "-w", f"-I{_NATIVE}", f"-I{_NATIVE / 'preload'}")


def compiled_helpers(package: Path, recipes: Mapping[str, Sequence[str]]) -> Path:
    """The cached folder with a file for each recipe, which is a source in `package` and flags."""
    ours = toolchain.current()

    def make(folder: Path) -> None:
        for name, (source, *flags) in recipes.items():
            argv = (ours.clang.c, *_FLAGS, str(package / source), *flags, "-o", name)
            toolchain.make_helper(folder, *argv)

    sources = [path.read_bytes() for path in sorted(package.rglob("*.[ch]"))]
    return cache.obtain("toolchains", cache.key_of(ours.key, recipes, sources), make)
