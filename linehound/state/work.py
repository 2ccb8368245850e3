"""The tasks that are running, and how many may."""

from collections import Counter
from dataclasses import dataclass, field

from linehound.events import SlotsChanged
from linehound.tasks import Role, Task


@dataclass
class Work:
    slots: dict[Role, int] = field(default_factory=dict)
    running: dict[int, Task] = field(default_factory=dict)
    busy: Counter[Role] = field(default_factory=Counter)
    next_task_id: int = 1

    def slots_changed(self, event: SlotsChanged) -> None:
        self.slots = event.slots

    def dispatched(self, task_id: int, task: Task) -> None:
        self.running[task_id] = task
        self.busy[task.role] += 1
        self.next_task_id = task_id + 1

    def ended(self, task_id: int) -> Task:
        task = self.running.pop(task_id)
        self.busy[task.role] -= 1
        return task
