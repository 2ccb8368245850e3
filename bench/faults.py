"""Kills actors, sandboxes and drivers at seeded random moments, and checks what each run kept.

The model's replies are scripted. The checks are those of tests/actors/test_faults.py.
"""

import argparse
import os
import random
import sys
import tempfile
from pathlib import Path

KILLS_IN_A_RUN = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
    from faulty_runs import ACTORS, DRIVER, SANDBOXES, survive
    from searching import keys_repo

    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LINEHOUND_CACHE"] = f"{scratch}/cache"
        repo = keys_repo(Path(scratch, "keys"))
        for done in range(0, options.kills, KILLS_IN_A_RUN):
            # Every kind once, and the busiest again.
            kinds = [*ACTORS, DRIVER, SANDBOXES, "Executor", "Mutator"]
            victims = chance.sample(kinds, min(KILLS_IN_A_RUN, options.kills - done))
            survive(repo, Path(tempfile.mkdtemp(dir=scratch)), victims, chance)
            print(f"{done + len(victims)} kills survived: {', '.join(victims)}", flush=True)


if __name__ == "__main__":
    main()
