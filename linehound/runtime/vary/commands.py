"""Joins a command with parts of those that the project's other tests give the same program."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from linehound.targets import Subject
from linehound.tests import Command

_MAX_OPTIONS, _MAX_OPERANDS, _MAX_WORDS = 60, 12, 30
# A name that a user could give. One in capitals is mostly that of a variable.
_NAME = re.compile(r"(?=.*[a-z])[A-Za-z][\w.-]{2,}", re.ASCII)


class Crossings:
    """A command's operands are the words that follow its last option and that one's value."""

    def __init__(self, command: Command, others: Iterable[Command], subject: Subject) -> None:
        self._command, self._dictionary = command, subject.dictionary
        self._others = [other for other in others if other.program == command.program]
        usages = (usage for usage in subject.usages if usage.program == command.program)
        learnt = [option for usage in usages for option in usage.options]
        self._valued = {option.split()[0] for option in learnt if " " in option}
        self._flags = [option for option in learnt if not option.endswith("VALUE")]

    def with_other_operands(self) -> Iterator[Command]:
        """The other test's variables come along, since they may say where its operands lie."""
        options, own = self._split(self._command)
        seen = {own, ()}
        for other in self._others:
            if (operands := self._split(other)[1]) not in seen:
                seen.add(operands)
                variables = tuple(
                    {**dict(self._command.variables), **dict(other.variables)}.items()
                )
                yield replace(self._command, arguments=options + operands, variables=variables)

    def with_other_options(self, command: Command) -> Iterator[Command]:
        own, operands = self._split(command)
        for options in dict.fromkeys(self._split(other)[0] for other in self._others):
            if options != own:
                yield replace(command, arguments=options + operands)

    def uses_of(self, command: Command) -> Iterator[Command]:
        """A varied command and, if it has another operand, that one with the others' options."""
        yield command
        if self._split(command)[1] != self._split(self._command)[1]:
            yield from self.with_other_options(command)

    def with_one_more_word(self) -> Iterator[Command]:
        """The commonest come first, and last the options that no test gives."""
        own = self._command.arguments
        counts = Counter(word for other in self._others for word in other.arguments)
        words = dict.fromkeys([*(word for word, _ in counts.most_common()), *self._flags])
        options = [w for w in words if w.startswith("-") and w not in {*own, *self._valued}]
        operands = [w for w in words if not w.startswith("-") and w not in own]
        for word in options[:_MAX_OPTIONS]:
            yield from self._replacing(word, [at for at, w in enumerate(own) if w.startswith("-")])
            yield replace(self._command, arguments=(word, *own))
        for word in operands[:_MAX_OPERANDS]:
            yield from self._replacing(word, [at for at, w in enumerate(own) if w[:1] != "-"])
            yield replace(self._command, arguments=(*own, word))

    def with_names_of_the_source(self, files: Collection[str]) -> Iterator[Command]:
        """A name that the program spells may be one that it knows by itself, as of a built-in.

        Each takes the place of an operand or of an option's value, unless that is one of `files`.
        """
        own, known = self._command.arguments, {*self._valued, *self._flags}
        names = (word for word in self._dictionary if _NAME.fullmatch(word))
        values = [word.rpartition("=")[2] for word in own]
        places = [at for at, value in enumerate(values) if value[:1] != "-" and value not in files]
        for name in [name for name in names if f"--{name}" not in known][:_MAX_WORDS]:
            for at in places:
                yield from self._replacing(own[at].removesuffix(values[at]) + name, [at])

    def _replacing(self, word: str, places: Sequence[int]) -> Iterator[Command]:
        own = self._command.arguments
        return (
            replace(self._command, arguments=(*own[:at], word, *own[at + 1 :])) for at in places
        )

    def _split(self, command: Command) -> tuple[tuple[str, ...], tuple[str, ...]]:
        words = command.arguments
        ends = (at + 1 + (w in self._valued) for at, w in enumerate(words) if re.match("-.", w))
        end = max(ends, default=0)
        return words[:end], words[end:]
