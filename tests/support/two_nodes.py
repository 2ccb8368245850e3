"""Two Ray nodes on loopback, each with a cache of its own.

python -m two_nodes ADDRESS_FILE NEAR_CACHE FAR_CACHE: a line on stdin kills the far node and
removes the file.
"""

import sys
import time
from pathlib import Path

from linehound.actors.cluster import LOOPBACK_ONLY, QUIET, environment, private_home
from linehound.policies.afl import Afl
from linehound.policies.base import routine
from linehound.policies.fuzzing import stock_fuzzing
from linehound.policies.hound import Hound
from linehound.tasks import Dispatch, Execute, Wait


class UntilLoss(Afl):
    """Holds fuzzing targets open until the far node is gone, however slow the machine is.

    A real policy never looks at the world: this one could not be replayed.
    """

    # So that no test runs but those that a target is there for.
    needs_fuzzer = False
    calls_on_executors = 0

    def decide(self, state):
        if not state.settings.uses("fuzzer"):
            return Hound().decide(state)
        address = Path(state.settings.seeds).with_name("address")
        if address.exists() and state.lanes:
            return routine(state) or stock_fuzzing(state, state.corpus.seeds, "fuzz on")
        # The lost node may have held only idle Executors. Two tasks at once reach them all.
        if not address.exists() and self.calls_on_executors < 2:
            self.calls_on_executors += 1
            return Dispatch(Execute(inputs=()), "see whether the Executor lives")
        # Not for ever: on the one node that is left, a slice may never get a worker.
        is_recent = time.time() < address.parent.stat().st_mtime + 20
        is_fuzzing = any(lane.running for lane in state.lanes.values())
        if is_recent and is_fuzzing and state.first_clean_bug_at:
            return routine(state) or Wait("the last slice tells whether its worker lives")
        return super().decide(state)


def main(address_file, near_cache, far_cache):
    with (
        private_home() as home,
        environment(QUIET | LOOPBACK_ONLY | dict.fromkeys(["HOME", "RAY_TMPDIR"], str(home))),
    ):
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
        try:
            with environment({"LINEHOUND_CACHE": near_cache}):
                cluster.add_node(**node, include_dashboard=False)
            with environment({"LINEHOUND_CACHE": far_cache}):
                far = cluster.add_node(**node)
            Path(f"{address_file}.new").write_text(cluster.address)
            Path(f"{address_file}.new").rename(address_file)
            sys.stdin.readline()
            cluster.remove_node(far, allow_graceful=False)
            Path(address_file).unlink()
            sys.stdin.read()
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:4])
