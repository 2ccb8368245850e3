"""Tells the macros and paths that stand for another system, processor or compiler."""

import re

_WORD = re.compile(r"[A-Za-z0-9]+")
_PLATFORMS = {
    "Windows": r"win(32|64|ce|dows|nt|api)?|mingw\d*|cygwin|msys|uwp",
    "Microsoft's compiler": r"msc|msvc",
    "Apple's systems": r"apple|darwin|mac(os)?x?|osx|ios|iphone",
    "BSD": r"(free|net|open)bsd|dragonfly",
    "Android": r"android|bionic",
    "WebAssembly": r"emscripten|wasi|wasm(32|64)?",
    "another system": r"sun(os)?|solaris|aix|hpux|haiku|beos|qnx(nto)?|vxworks|os2|os400|mvs|vms"
    r"|(ms)?dos|djgpp|amiga(os)?|plan9|fuchsia|arduino|riscos|minix",
    "another processor": r"arm(64)?(ec)?|aarch64|neon|i[3-6]86|ix86|(powerpc|ppc)(64)?|altivec"
    r"|mips(64)?|s390x?|sparc|riscv|loongarch(64)?|avr|m68k",
    "another compiler": r"iar|borlandc|turboc|watcomc|tinyc|sunpro|ibmc|ibmcpp|xlc|intel|armcc"
    r"|cudacc|nvcc|mwerks|pgi|ghs",
}


def platform_of(name: str) -> str | None:
    """What a macro or a path is for, if that is not this machine."""
    words = _WORD.findall(name.lower())
    fitting = (p for p, words_of in _PLATFORMS.items() for w in words if re.fullmatch(words_of, w))
    return next(fitting, None)
