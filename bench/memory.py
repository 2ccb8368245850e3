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


def sizes_in_kb(pid: str) -> Iterator[int]:
    """Of a process and its descendants, as far as they live to be asked."""
    with contextlib.suppress(OSError):
        summed = Path(f"/proc/{pid}/smaps_rollup").read_text()
        yield from map(int, re.findall(r"^Pss: +(\d+)", summed, re.MULTILINE))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from sizes_in_kb(child)


def main() -> None:
    command = [sys.executable, "-m", "linehound", *sys.argv[1:]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as search:
        minute = 0
        while search.poll() is None:
            ends, peak = time.monotonic() + WINDOW_SECONDS, 0
            while time.monotonic() < ends and search.poll() is None:
                peak = max(peak, sum(sizes_in_kb(str(search.pid))))
                time.sleep(2)
            minute += 1
            print(f"minute {minute}: at most {peak // 1024} MB", flush=True)


if __name__ == "__main__":
    main()
