"""What a search has spent."""

from dataclasses import dataclass, field

from linehound.events import ModelCalled, ModelSpent
from linehound.tasks import Role


@dataclass
class Usage:
    calls: int = 0
    # These were cancelled before their reply came. They may be billed, so they count against caps.
    abandoned_calls: int = 0
    tokens: int = 0
    # Those of `tokens` that a provider's cache served.
    cached_tokens: int = 0
    cost: float = 0.0
    cost_is_known: bool = True
    executions: int = 0
    # Those of `executions` whose input a fuzzer has also run on the other side.
    compared: int = 0
    # Why no further call can be made.
    all_spent: str | None = None
    # Why the Generator alone, or the judge alone, can make none.
    dismissed: dict[Role, str] = field(default_factory=dict)
    # The words of a provider that has refused, and those of a model that has chosen to stop.
    refusal: str | None = None
    opinion: str | None = None

    @property
    def known_cost(self) -> float | None:
        return self.cost if self.cost_is_known else None

    @property
    def billed_calls(self) -> int:
        return self.calls + self.abandoned_calls

    @property
    def billed_tokens(self) -> int:
        return int(self.tokens * self._billed_share)

    @property
    def billed_cost(self) -> float:
        return self.cost * self._billed_share

    @property
    def _billed_share(self) -> float:
        """Nobody tells what an abandoned call has used, so it is taken for an average one."""
        return 1 + self.abandoned_calls / max(1, self.calls)

    def model_called(self, event: ModelCalled) -> None:
        self.calls += 1
        self.tokens += event.prompt_tokens + event.reply_tokens
        self.cached_tokens += event.cached_tokens
        self.cost += event.cost or 0.0
        self.cost_is_known &= event.cost is not None

    def spent(self, event: ModelSpent) -> None:
        if event.roles is None:
            self.all_spent = event.reason
        self.dismissed |= dict.fromkeys(event.roles or (), event.reason)
        self.refusal = self.refusal or event.refusal
        self.opinion = self.opinion or event.opinion
