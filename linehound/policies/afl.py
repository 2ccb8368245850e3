"""The baseline: stock AFL++, which knows nothing of the change."""

from linehound.policies.base import Policy, goal_met, is_idle, routine
from linehound.policies.fuzzing import stock_fuzzing
from linehound.state import State
from linehound.tasks import Decision, Wait


class Afl(Policy):
    """AFL++ starts from `--seeds`, or else from one trivial seed."""

    needs_fuzzer = True

    def decide(self, state: State) -> Decision:
        if decision := goal_met(state) or routine(state):
            return decision
        if not state.lanes and not is_idle(state):
            return Wait("the seeds are being judged")
        return stock_fuzzing(state, state.corpus.seeds, "fuzz the seeds")


class SeededAfl(Afl):
    """AFL++ starts from the seeds of `hound`, so that a benchmark can tell seeds from direction."""

    wants_repository_seeds = True
