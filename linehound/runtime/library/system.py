"""Finds the system's library behind a header, for a project whose build never links it."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from linehound.runtime.build.built import SOURCE, Build

_SECONDS = 60
_DEFINING = r"""cd /usr/lib/x86_64-linux-gnu && grep -lF -e "$1" lib*.so | while read -r library; do
    nm -D --defined-only --format=just-symbols "$library" | grep -q "^$1\(@\|$\)" && echo "$library"
done"""


def libraries_defining(symbols: Sequence[str], headers: Sequence[str], build: Build) -> list[str]:
    """The -l options that supply the symbols, provided that the system's `headers` declare all.

    A function that this side lacks is thus never taken from an installed copy of the project.
    """
    text = b"".join(Path(name).read_bytes() for name in set(headers) if Path(name).is_file())
    declared = [s for s in symbols if re.search(rb"\b%b\b" % re.escape(s.encode()), text)]
    if len(declared) < len(symbols):
        return []
    found = []
    for symbol in dict.fromkeys([declared[0], declared[-1]]):
        try:
            argv = ["sh", "-c", _DEFINING, "sh", symbol]
            names = build.sandbox().run(argv, cwd=SOURCE, timeout=_SECONDS).stdout.decode().split()
        except subprocess.TimeoutExpired:
            return []
        found += [f"-l{name[3:-3]}" for name in sorted(names, key=len)[:1]]
    return list(dict.fromkeys(found))
