"""The model `replay/DIR`, which gives the replies that a stored run received."""

import itertools

from linehound.errors import ModelError
from linehound.events import ModelCalled
from linehound.runtime.llm.backends.base import ModelInfo, Reply, Request
from linehound.storage.folder import Folder
from linehound.storage.log import read_records

PREFIX = "replay/"


class RepliesUsedUp(ModelError):
    pass


class RecordedModel:
    def __init__(self, name: str, purposes: tuple[str, ...]) -> None:
        self._calls = [
            record.event
            for run in Folder(name.removeprefix(PREFIX)).runs()
            for record in read_records(run)
            if isinstance(record.event, ModelCalled) and record.event.purpose in purposes
        ]

    async def describe(self) -> ModelInfo:
        return ModelInfo(
            context_window=1 << 20, max_reply_tokens=1 << 16, prices=(0.0, 0.0), has_tools=True
        )

    def count_tokens(self, text: str) -> int:
        return len(text) // 4

    async def complete(self, request: Request) -> Reply:
        """The reply to the same prompt or, failing that, the next one in order."""
        if not self._calls:
            raise RepliesUsedUp("the recorded replies are used up")
        call = next((call for call in self._calls if call.prompt == request.text), self._calls[0])
        self._calls.remove(call)
        notice = None
        if call.prompt != request.text:
            pairs = itertools.zip_longest(call.prompt.split("\n"), request.text.split("\n"))
            line = next(number for number, (old, new) in enumerate(pairs, 1) if old != new)
            notice = (
                f"The prompt has diverged from that of recorded task {call.task_id}, "
                f"at its line {line}."
            )
        return Reply(
            text=call.reply,
            prompt_tokens=call.prompt_tokens,
            reply_tokens=call.reply_tokens,
            cached_tokens=call.cached_tokens,
            cost=0.0,
            ending=call.ending,
            calls=call.tool_calls,
            notice=notice,
        )
