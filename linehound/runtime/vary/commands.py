"""Joins a command with parts of the project's other commands, and with names from its source."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from linehound.targets import Subject
from linehound.tests import Command, Test

_MAX_OPTIONS, _MAX_OPERANDS, _MAX_NAMES = 60, 12, 30
# A name that a user could give. One in capitals is mostly that of a variable.
_NAME = re.compile(r"(?=.*[a-z])[A-Za-z][\w.-]{2,}", re.ASCII)
_NO_NAME = "no-such-name"


class Crossings:
    """A command's operands are the words that follow its last option and that one's value."""

    def __init__(self, test: Test, others: Iterable[Command], subject: Subject) -> None:
        self._command, self._files = test.command, test.files
        self._others = [other for other in others if other.program == test.command.program]
        usages = (usage for usage in subject.usages if usage.program == test.command.program)
        learnt = [option for usage in usages for option in usage.options]
        self._valued = {option.split()[0] for option in learnt if " " in option}
        self._flags = [option for option in learnt if not option.endswith("VALUE")]
        self._told = re.findall(r"[\w-]+", subject.message)
        options = {option.removesuffix("VALUE").strip("-= ") for option in learnt}
        names = filter(_NAME.fullmatch, subject.dictionary)
        self._names = [name for name in names if name not in options][:_MAX_NAMES]

    def with_other_operands(self) -> Iterator[Command]:
        """The other test's variables come along, since they may say where its operands lie."""
        options, own = self._split(self._command)
        seen = {own, ()}
        for other in self._others:
            if (operands := self._split(other)[1]) not in seen:
                seen.add(operands)
                variables = tuple(dict(self._command.variables + other.variables).items())
                yield replace(self._command, arguments=options + operands, variables=variables)

    def with_other_options(self, command: Command) -> Iterator[Command]:
        own, operands = self._split(command)
        for options in dict.fromkeys(self._split(other)[0] for other in self._others):
            if options != own:
                yield replace(command, arguments=options + operands)

    def with_one_other_word(self) -> Iterator[Command]:
        """First those that the commit's message names, and last the options that no test gives."""
        command, own = self._command, self._command.arguments
        counts = Counter(word for other in self._others for word in other.arguments)
        words = dict.fromkeys([*(word for word, _ in counts.most_common()), *self._flags])
        new = [word for word in words if word not in own and word not in self._valued]
        options = [word for word in new if word.startswith("-")]
        options = sorted(options, key=lambda word: word not in self._told)[:_MAX_OPTIONS]
        for word in options + [word for word in new if not word.startswith("-")][:_MAX_OPERANDS]:
            yield replace(command, arguments=(word, *own) if word in options else (*own, word))
            for at in (
                at for at, old in enumerate(own) if old.startswith("-") == (word in options)
            ):
                yield _with_word(command, at, word)

    def with_names(self, succeeds: Callable[[Command], bool]) -> Iterator[Command]:
        """The source's names serve as operands that the program knows by itself, and as values."""
        options, operands = self._split(self._command)
        if operands and operands[0] not in self._files:
            *named, unknown = (
                _with_word(self._command, len(options), name) for name in (*self._names, _NO_NAME)
            )
            for at, command in enumerate(() if succeeds(unknown) else named):
                if succeeds(command):
                    # The source spells the parts of a built-in thing beside its name.
                    parts = self._names[at + 1 : at + 2] + self._names[at - 1 : at]
                    uses = [command, *self.with_other_options(command)]
                    valued = (each for use in uses for each in self._with_values(use, parts))
                    yield from dict.fromkeys([*valued, *uses])
        yield from self._with_values(self._command, self._names)

    def _with_values(self, command: Command, values: Sequence[str]) -> Iterator[Command]:
        words = self._split(command)[0]
        for value in values:
            for at, word in enumerate(words):
                option, sign, old = word.rpartition("=")
                is_value = sign or (at and words[at - 1] in self._valued)
                if is_value and old not in self._files:
                    yield _with_word(command, at, option + sign + value)

    def _split(self, command: Command) -> tuple[tuple[str, ...], tuple[str, ...]]:
        words = command.arguments
        ends = (at + 1 + (w in self._valued) for at, w in enumerate(words) if re.match("-.", w))
        end = max(ends, default=0)
        return words[:end], words[end:]


def _with_word(command: Command, at: int, word: str) -> Command:
    return replace(command, arguments=(*command.arguments[:at], word, *command.arguments[at + 1 :]))
