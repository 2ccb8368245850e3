"""A stored run may come from anybody, so it runs no code that the user has not allowed."""

import shlex
from collections.abc import Collection
from typing import NamedTuple

from linehound.errors import UsageError
from linehound.settings import Settings
from linehound.storage.folder import Folder


class Trust(NamedTuple):
    no_sandbox: bool = False
    # The `module:Class` policies that may be imported.
    policies: Collection[str] = ()
    mount: Collection[str] = ()

    def check(self, folder: Folder, stored: Settings, *, loads_policy: bool = True) -> None:
        if not stored.sandbox and not self.no_sandbox:
            raise UsageError(
                f"{folder} was run without the sandbox. If you trust it, add --no-sandbox."
            )
        for shown in stored.mount:
            if shown not in self.mount:
                raise UsageError(
                    f"{folder} was run with {shown} in its sandbox. If its build may read that "
                    f"folder of yours, add --mount {shlex.quote(shown)}"
                )
        if loads_policy and ":" in stored.policy and stored.policy not in self.policies:
            raise UsageError(
                f"{folder} was run with a policy that would be imported as Python code. "
                f"If you trust it, add --policy {shlex.quote(stored.policy)}"
            )


UNTRUSTED = Trust()
