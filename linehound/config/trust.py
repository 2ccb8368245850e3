"""A stored run may come from anybody, so it gets nothing that the user has not allowed again.

docs/security.md has the rules.
"""

import contextlib
import hmac
import math
import os
import secrets
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from linehound import cache
from linehound.errors import UsageError
from linehound.settings import NO_MODEL, Settings
from linehound.storage.campaign import Plan
from linehound.storage.folder import Folder

# The settings that say where the user's key and source go.
_DESTINATIONS = {
    "model": "with the model {}",
    "api_base": "with the endpoint {}",
    "judge_model": "with the judge {}",
    "judge_api_base": "with the judge's endpoint {}",
    "address": "on the Ray cluster at {}",
}
# These bound what a model or a cluster costs.
_LIMITS = ("budget", "minimise_for", "max_calls", "max_tokens", "max_cost", "workers")


class _Right(NamedTuple):
    option: str
    # A switch has no value.
    value: str | None
    used: str

    @property
    def words(self) -> list[str]:
        return [f"--{self.option.replace('_', '-')}", *filter(None, [self.value])]


class Trust(NamedTuple):
    no_sandbox: bool = False
    # The `module:Class` policies that may be imported.
    policies: Collection[str] = ()
    mount: Collection[str] = ()
    # A flag confirms or replaces a setting's stored value, and a variable only confirms it.
    flags: Mapping[str, Any] = {}
    variables: Mapping[str, Any] = {}
    # Where a run that has not begun may find its inputs.
    readable: Collection[str] = ()
    # To the run's terms, whatever they are.
    agrees: bool = False

    def check(self, folder: Folder, stored: Settings, *, loads_policy: bool = True) -> None:
        """Call this before any of the stored run's code or tests is run."""
        self._require(folder, _rights_to_run(stored, loads_policy))

    def confirmed(self, folder: Folder, stored: Settings) -> Settings:
        """The settings with which its search may go on."""
        self._require(folder, _rights_to_search(stored))
        # Decisions are made from the stored settings, so no model can come or go.
        unused = [n for n in ("model", "judge_model") if getattr(stored, n) in (None, NO_MODEL)]
        names = self.flags.keys() & {*_DESTINATIONS, "repo"} - {*unused}
        return replace(stored, **{n: self.flags[n] for n in names if self.flags[n] != NO_MODEL})

    def check_paths(self, folder: Folder, paths: Collection[str], seal: str) -> None:
        """Call this before `paths` are read into the run's log."""
        if seal and seal == seal_of(paths):
            return
        for path in sorted(paths):
            real = Path(os.path.realpath(path))
            if not any(real.is_relative_to(os.path.realpath(up)) for up in self.readable):
                raise UsageError(
                    f"{folder} may come from anybody, and would copy {real} into its log. "
                    f"If it may, add --read {shlex.quote(str(real))}"
                )

    def check_terms(self, folder: Folder, terms: str) -> None:
        if self.agrees:
            agree_to(terms)
        elif terms and not _note_of(terms).exists():
            raise UsageError(
                f"{folder} may come from anybody, and would {terms}. If it may, add --agree"
            )

    def _require(self, folder: Folder, rights: Iterable[_Right]) -> None:
        if lacking := [right for right in rights if not self._grants(right)]:
            raise UsageError(
                f"{folder} may come from anybody, and was run "
                f"{' and '.join(right.used for right in lacking)}. If you trust that, add "
                f"{shlex.join(word for right in lacking for word in right.words)}"
            )

    def _grants(self, right: _Right) -> bool:
        match right.option:
            case "no_sandbox":
                return self.no_sandbox
            case "mount":
                return right.value in self.mount
            case "policy":
                return right.value in self.policies
        is_given = self.flags.get(right.option, NO_MODEL) != NO_MODEL
        return is_given or self.variables.get(right.option) == (right.value or True)


UNTRUSTED = Trust()


def options_to_resume(settings: Iterable[Settings]) -> list[str]:
    """What `resume` will ask for, for runs with these settings."""
    rights = dict.fromkeys(right for each in settings for right in _rights_to_search(each))
    return [word for right in rights for word in right.words]


def terms_of(folder: Folder, runs: Sequence[Settings], plan: Plan | None = None) -> str:
    """What these searches cost or give away, in words. Empty if they use only this machine."""
    terms = [f"store source code in {folder}"] * folder.is_remote
    if any(right.option in _DESTINATIONS for each in runs for right in _rights_to_search(each)):
        # A campaign lowers its runs' limits as they begin, which leaves the highest as it was.
        highest = {name: max(_limit(each, name) for each in runs) for name in _LIMITS}
        limits = (f"--{n.replace('_', '-')} {v:g}" for n, v in highest.items() if v < math.inf)
        terms += [f"search with {' '.join(limits)}"]
        if plan:
            totals = {n: v for n, v in asdict(plan.limits).items() if v is not None and n != "jobs"}
            terms[-1] += f" for each of {len(plan.runs)} targets"
            terms += [f"keep to --total-{n.removeprefix('max_')} {v:g}" for n, v in totals.items()]
        if highest["max_cost"] == math.inf and not (plan and plan.limits.max_cost):
            terms += ["have no limit on cost"]
    repos = ", ".join(sorted({each.repo for each in runs}))
    return f"read {repos}, {', and '.join(terms)}" if terms else ""


def agree_to(terms: str) -> None:
    """Notes that this user has chosen them, so that `resume` need not ask."""
    with contextlib.suppress(OSError):
        if terms:
            (note := _note_of(terms)).parent.mkdir(parents=True, exist_ok=True)
            note.touch()


def seal_of(paths: Collection[str]) -> str:
    """A seal shows later that this user named the paths. It is empty if no secret can be kept."""
    file = cache.state_root() / "seal"
    with contextlib.suppress(OSError):
        if paths and not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(mode=0o600, exist_ok=False)
            file.write_text(secrets.token_hex(32))
        if paths and (secret := file.read_bytes()):
            return hmac.digest(secret, ascii(sorted(set(paths))).encode(), "sha256").hex()
    return ""


def _note_of(terms: str) -> Path:
    return cache.state_root() / "agreed" / cache.key_of(terms)


def _limit(settings: Settings, name: str) -> float:
    return math.inf if (value := getattr(settings, name)) is None else float(value)


def _rights_to_run(stored: Settings, loads_policy: bool) -> Iterator[_Right]:
    if not stored.sandbox:
        yield _Right("no_sandbox", None, "without the sandbox")
    for shown in stored.mount:
        yield _Right("mount", shown, f"with your folder {shown} in its sandbox")
    if loads_policy and ":" in stored.policy:
        yield _Right("policy", stored.policy, "with a policy that is imported as Python code")


def _rights_to_search(stored: Settings) -> Iterator[_Right]:
    yield from _rights_to_run(stored, loads_policy=True)
    for name, used in _DESTINATIONS.items():
        value = getattr(stored, name)
        if value and not (name.endswith("model") and _stays_here(value)):
            yield _Right(name, value, used.format(value))
    if stored.embeddings:
        yield _Right("embeddings", None, "with embeddings, which download a model")


def _stays_here(model: str) -> bool:
    return model == NO_MODEL or (model.startswith("replay/") and "://" not in model)
