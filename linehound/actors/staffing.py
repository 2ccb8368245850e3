"""How many workers of each kind a cluster gets, and what each claims of it."""

from typing import NamedTuple

from linehound.errors import ModelError
from linehound.runtime.llm.backends import gpus_needed, is_local
from linehound.settings import NO_MODEL, Settings
from linehound.tasks import Role

# Concurrent calls in one actor: the batch of a local model, or open requests to a provider.
_CALLS_EACH = 32
_WORKERS_PER_DEBUGGER = 8
# Beyond this many workers, a second actor shares the waiting on a provider.
_WORKERS_PER_CLIENT = 64


class Staff(NamedTuple):
    roles: tuple[Role, ...]
    size: int
    jobs_each: int = 1
    cpus: float = 0
    gpus: int = 0


def roles_for(settings: Settings) -> list[Role]:
    gpus = gpus_needed(settings.model) + gpus_needed(settings.judge)
    return [role for group in staff_for(settings, 1, gpus) for role in group.roles]


def staff_for(settings: Settings, workers: int, gpus: int) -> list[Staff]:
    """Each worker is a core that an Executor and a Mutator share: the fuzzer yields to trials."""
    staff = [Staff(("executor",), workers, cpus=0.5), Staff(("mutator",), workers, cpus=0.5)]
    models: list[tuple[str, tuple[Role, ...]]] = [
        (settings.model, ("generator",)),
        (settings.judge, ("judge",)),
    ]
    if settings.model == settings.judge and is_local(settings.model):
        models = [(settings.model, ("generator", "judge"))]
    models = [(name, roles) for name, roles in models if name != NO_MODEL]
    claimed = sum(gpus_needed(name) for name, _ in models)
    if claimed > gpus:
        names = " and ".join(name for name, _ in models if gpus_needed(name))
        raise ModelError(
            f"{names} needs {claimed} GPU(s), and Ray sees {gpus}. Join a cluster that has them "
            "with --address, or use hf/NAME or a model server."
        )
    for name, roles in models:
        if gpus_needed(name):
            staff.append(Staff(roles, gpus // claimed, _CALLS_EACH, gpus=gpus_needed(name)))
        else:
            size = 1 if is_local(name) else 1 + workers // _WORKERS_PER_CLIENT
            staff.append(Staff(roles, size, _CALLS_EACH))
    if settings.has_model:
        staff.append(Staff(("debugger",), 1 + workers // _WORKERS_PER_DEBUGGER))
    return staff
