"""The memory of all of a search's processes over time, as the sum of their proportional sizes.

python bench/memory.py commit REV --repo DIR --run 'prog @@' --budget 10m --keep-going
"""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

WINDOW_SECONDS = 60


def family(root: int) -> Iterator[int]:
    listing = subprocess.check_output(["ps", "-eo", "pid=,ppid="], text=True)
    parents = dict(tuple(map(int, row.split())) for row in listing.splitlines())
    for pid in parents:
        ancestor = pid
        while ancestor and ancestor != root:
            ancestor = parents.get(ancestor, 0)
        if ancestor:
            yield pid


def size_in_kb(pid: int) -> int:
    with contextlib.suppress(OSError):
        summed = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return sum(map(int, re.findall(r"^Pss: +(\d+)", summed, re.MULTILINE)))
    return 0


def main() -> None:
    command = [sys.executable, "-m", "linehound", *sys.argv[1:]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as search:
        minute = 0
        while search.poll() is None:
            ends, peak = time.monotonic() + WINDOW_SECONDS, 0
            while time.monotonic() < ends and search.poll() is None:
                peak = max(peak, sum(map(size_in_kb, family(search.pid))))
                time.sleep(2)
            minute += 1
            print(f"minute {minute}: at most {peak // 1024} MB", flush=True)


if __name__ == "__main__":
    main()
