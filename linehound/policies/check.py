"""Run the given inputs, and nothing else."""

from linehound.policies.base import Policy, is_idle, routine
from linehound.state import State
from linehound.tasks import Decision, Stop, Wait


class Check(Policy):
    has_budget = False

    def decide(self, state: State) -> Decision:
        if is_idle(state):
            return Stop("every input is judged")
        return routine(state) or Wait("inputs are being judged")
