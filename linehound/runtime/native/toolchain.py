"""Clang behind shims, with the native code that linehound links into what it builds."""

import functools
import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from linehound import cache
from linehound.errors import ToolError

GUEST = "/linehound"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

_NATIVE = Path(__file__).parent
_AFL_RUNTIMES = ("/usr/local/lib/afl/afl-compiler-rt.o", "/usr/lib/afl/afl-compiler-rt.o")
_COMPILERS = ("cc", "gcc", "clang", "c++", "g++", "clang++")
_PACKAGES = {
    "llvm-symbolizer": "llvm",
    "afl-fuzz": "afl++",
    "ar": "binutils",
    "objcopy": "binutils",
    "c++filt": "binutils",
}
# Those that native/afl_hooks.c wraps.
_CALLBACKS = ("pc_guard_init", *(f"{kind}cmp{n}" for kind in ("", "const_") for n in (1, 2, 4, 8)))


@dataclass(frozen=True)
class Toolchain:
    key: str
    folder: Path
    clang: str

    @property
    def can_fuzz(self) -> bool:
        return (self.folder / "afl.o").exists()

    def absolute_compilers(self) -> dict[Path, Path]:
        """Puts the shims in the real tools' places too, for build files that say /usr/bin/gcc."""
        shims = {"gcc": "compiler", "g++": "compiler", "strip": "strip"}
        real = {Path(path).resolve(): shims[name] for name in shims if (path := find_tool(name))}
        return {path: self.folder / shim for path, shim in real.items()}


def find_tool(name: str) -> str | None:
    """Tools must lie in the system's folders, since the sandbox shows no others."""
    return shutil.which(name, path=SYSTEM_PATH)


def require_tool(name: str) -> str:
    if path := find_tool(name):
        return path
    raise ToolError(
        f"{name} is not in {SYSTEM_PATH}. Install it: apt-get install {_PACKAGES.get(name, name)}"
    )


@functools.cache
def fixed_addresses() -> tuple[str, ...]:
    """A command prefix that turns address randomisation off, where the host lets us.

    With more than 28 bits of it, AddressSanitizer before LLVM 18 often dies as it starts.
    """
    prefix = ("setarch", "-R")
    allowed = not subprocess.run([*prefix, "true"], capture_output=True).returncode
    return prefix if allowed else ()


def current() -> Toolchain:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise ToolError("linehound runs on x86-64 Linux only.")
    clang, afl_runtime = require_tool("clang"), _afl_runtime()
    key = _key(clang, afl_runtime)
    folder = cache.obtain("toolchains", key, functools.partial(_make, clang, afl_runtime))
    return Toolchain(key, folder, clang)


def _afl_runtime() -> Path | None:
    found = (path for path in map(Path, _AFL_RUNTIMES) if path.exists())
    return next(found, None) if find_tool("afl-fuzz") else None


@functools.cache
def _key(clang: str, afl_runtime: Path | None) -> str:
    version = subprocess.run([clang, "--version"], capture_output=True).stdout
    sources = [path.read_bytes() for path in sorted(_NATIVE.iterdir())]
    return cache.key_of(version, sources, afl_runtime and afl_runtime.read_bytes())


def make_helper(folder: Path, *argv: str | Path) -> None:
    """Temporary files go into `folder` too, since a compiler that is killed leaves them behind."""
    environment = os.environ | {"TMPDIR": "."}
    done = subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise ToolError(f"Could not compile linehound's own helpers:\n{done.stderr.strip()}")


def _make(clang: str, afl_runtime: Path | None, folder: Path) -> None:
    run = functools.partial(make_helper, folder)
    compile_c = (clang, "-O2", "-w", "-fPIC", "-fno-stack-protector", "-fno-builtin")
    objects = ("line_flags", "fork_server", "harness", "afl_hooks")
    run(*compile_c, "-c", *(_NATIVE / f"{name}.c" for name in objects))
    run(require_tool("ar"), "rcs", "harness.a", "harness.o")
    run(*compile_c, _NATIVE / "launcher.c", "-o", "launcher")
    shutil.copy(_NATIVE / "line_flags.awk", folder)
    if afl_runtime:
        renamed = (f"--redefine-sym=__sanitizer_cov_trace_{n}=afl_trace_{n}" for n in _CALLBACKS)
        run(require_tool("objcopy"), *renamed, afl_runtime, "afl.o")

    _write_script(folder / "assembler" / "as", (_NATIVE / "assembler.sh").read_text())
    _write_script(folder / "compiler", (_NATIVE / "compiler.sh").read_text())
    _write_script(folder / "strip", (_NATIVE / "strip.sh").read_text())
    (folder / "bin").mkdir()
    for alias in ("strip", "llvm-strip", "x86_64-linux-gnu-strip"):
        (folder / "bin" / alias).symlink_to("../strip")
    if python := find_tool("python3"):  # Older builds call it by a name that Debian has dropped.
        (folder / "bin" / "python").symlink_to(python)
    for name in _COMPILERS:
        for alias in (name, f"x86_64-linux-gnu-{name}", *(f"{name}-{n}" for n in range(7, 26))):
            (folder / "bin" / alias).symlink_to("../compiler")


def _write_script(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
