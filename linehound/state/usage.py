"""What a search has spent."""

from dataclasses import dataclass

from linehound.events import Fuzzed, ModelCalled, ModelSpent
from linehound.tasks import MODEL_ROLES, Task


@dataclass
class Usage:
    calls: int = 0
    # Cancelled before their reply came. The provider may bill them, so they count against caps.
    abandoned_calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    cost_is_known: bool = True
    executions: int = 0
    # Why no further call can be made.
    model_spent: str | None = None

    def model_called(self, event: ModelCalled) -> None:
        self.calls += 1
        self.tokens += event.prompt_tokens + event.reply_tokens
        self.cost += event.cost or 0.0
        self.cost_is_known &= event.cost is not None

    def cancelled(self, task: Task) -> None:
        self.abandoned_calls += task.role in MODEL_ROLES

    def spent(self, event: ModelSpent) -> None:
        self.model_spent = event.reason

    def fuzzed(self, event: Fuzzed) -> None:
        self.executions += event.executions
