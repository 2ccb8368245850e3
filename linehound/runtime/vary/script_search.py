"""Sifts the excerpts of a project's test scripts, and recombines those that work."""

import functools
import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from linehound.roles import words_in
from linehound.runtime.build.built import Build
from linehound.runtime.build.line_map import LineMap, Slots
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.vary import scripts
from linehound.runtime.vary.script_edits import UPHEAVAL, Edit, ScriptEdits
from linehound.runtime.vary.script_runs import ScriptRuns, works
from linehound.runtime.vary.script_seeds import Script, scripts_among
from linehound.settings import Settings
from linehound.targets import Line, Side, Subject
from linehound.tests import Test

# Editing ends after so many edits for each host, and for each guest, have run no new line.
_FOR_A_HOST, _FOR_A_GUEST = 300, 5
# A name that so many excerpts have failed with is likely one that only a special build defines.
_HOPELESS = 8
_CHANGED_LINE_WEIGHT, _MOST_EDITS_IN_A_ROW = 4, 4


@dataclass
class _Working:
    """A script that runs to its end."""

    script: Script
    seconds: float
    # If its own output is not the same on both sides, that of its edits tells nothing.
    prints_alike: bool
    # The time that its edits have taken.
    spent: float = 0.0

    @property
    def cost(self) -> float:
        return float((self.seconds + self.spent) * len(self.script.text) ** 0.5)


class _Holders:
    """For each line, the scripts that run it."""

    def __init__(self, chance: random.Random, favoured: Collection[Hashable] = ()) -> None:
        self._chance, self._favoured = chance, favoured
        self.by_line: dict[Hashable, list[_Working]] = defaultdict(list)
        self.count = 0

    def add(self, working: _Working, lines: Collection[Hashable]) -> None:
        self.count += bool(lines)
        for line in lines:
            self.by_line[line].append(working)

    def some(self, count: int) -> list[_Working]:
        """The fewer run a line, the likelier they are."""
        weights = [
            (_CHANGED_LINE_WEIGHT if line in self._favoured else 1) / len(holders) ** 0.5
            for line, holders in self.by_line.items()
        ]
        chosen = self._chance.choices(list(self.by_line.values()), weights, k=count)
        return [self._chance.choice(holders) for holders in chosen]


class ScriptSearch:
    """`ranked` puts first the texts that are likeliest to run the change. Close it after use."""

    def __init__(
        self,
        bench: Testbench,
        subject: Subject,
        builds: Mapping[Side, Build],
        settings: Settings,
        ranked: Callable[[Iterable[bytes]], list[bytes]],
    ) -> None:
        self._builds, self._ranked, self._words = builds, ranked, subject.dictionary
        self._runs = ScriptRuns(bench, subject, builds, settings)
        self._version, self._chance = subject.sides[self._runs.side], random.Random()
        self._working: list[_Working] = []
        self._hosts = _Holders(self._chance, {target.line for target in self._version.targets})
        self._guests = _Holders(self._chance)
        # By program: the flags of the lines for which a script makes a good guest.
        self._upheavals: dict[str, Slots] = {}
        # Each entry holds the scripts to try until one works.
        self._waiting: deque[Sequence[Script]] = deque()
        self._too_slow: deque[Script] = deque()
        # The names in the scripts that work, and for each other name the excerpts tried with it.
        self._names: set[bytes] = set()
        self._failures: Counter[bytes] = Counter()
        # The hashes of the texts that have been cut, and of those that have been tried.
        self._cut: set[int] = set()
        self._tried: set[int] = set()
        self._sifting_seconds, self._edit_seconds = 0.0, defaultdict[Edit, float](float)
        self._printer, self._edits_in_vain = b"", 0

    def close(self) -> None:
        self._runs.close()

    @property
    def is_spent(self) -> bool:
        return not (self._waiting or self._too_slow or self._is_worth_editing)

    def run(
        self, seeds: Sequence[tuple[str, Test]], seconds: float, seed: int, known: Iterable[object]
    ) -> Iterator[Script]:
        """`known` are the lines that have run, and the keys of the findings."""
        deadline = time.monotonic() + seconds
        self._runs.known.update(known)
        self._chance.seed(seed)
        self._take_in(scripts_among(seeds, self._builds))
        while not self.is_spent and (started := time.monotonic()) < deadline:
            # Until all are sifted, that gets twice the time of the edits.
            spent = self._edit_seconds
            must_sift = self._waiting and self._sifting_seconds <= 2 * sum(spent.values())
            if self._is_worth_editing and not must_sift:
                shares = self._edits.shares
                self._recombine(edit := min(shares, key=lambda each: spent[each] / shares[each]))
                spent[edit] += time.monotonic() - started
            else:
                self._sift()
                self._sifting_seconds += time.monotonic() - started
            yield from self._runs.finds(are_last=self.is_spent)

    @property
    def _is_worth_editing(self) -> bool:
        patience = _FOR_A_HOST * self._hosts.count + _FOR_A_GUEST * len(self._working)
        return bool(self._hosts.count) and self._edits_in_vain < patience

    @functools.cached_property
    def _edits(self) -> ScriptEdits:
        return ScriptEdits(self._chance, self._printer, self._words)

    def _take_in(self, found: Sequence[Script]) -> None:
        old = self._tried | self._cut
        if not (new := [script for script in found if hash(script.text) not in old]):
            return
        self._cut.update(hash(script.text) for script in new)
        self._printer = self._printer or scripts.printer_of(script.text for script in new)
        choices = {
            texts[0]: [script._replace(text=text) for text in texts]
            for script in new
            for texts in scripts.excerpts(script.text)
        }
        ranks = self._ranks_of(choices)
        # A seed that is part of another was added by the commit, or found by another Executor.
        labels = Counter(script.label for script in found)
        ranks |= {s.text: 0 for s in new if labels[s.label] > 1 and s.text in ranks}
        self._waiting += [choices[text] for text in sorted(ranks, key=ranks.__getitem__)]

    def _ranks_of(self, texts: Collection[bytes]) -> dict[bytes, float]:
        """The smallest is first. The noise keeps Executors from all sifting the same."""
        ranks = {text: n for n, text in enumerate(self._ranked(texts), 1)}
        lowered = {text: text.lower() for text in texts}
        # A function is often named after the feature that it serves.
        for word in {w for each in self._version.functions for w in words_in(each.function.name)}:
            naming = [text for text in texts if word.encode() in lowered[text]]
            ranks |= {text: min(ranks[text], len(naming)) for text in naming}
        return {text: rank * self._chance.random() for text, rank in ranks.items()}

    def _sift(self) -> None:
        """Slow excerpts get more time only when nothing else is left."""
        if not self._waiting:
            script = self._too_slow.popleft()
            self._keep(script, *self._runs.run(script, self._runs.longest))
            return
        choices = self._waiting.popleft()
        strange = set(scripts.NAME.findall(choices[0].text)) - self._names
        if self._names and any(self._failures[name] >= _HOPELESS for name in strange):
            return
        self._failures.update(strange)
        for script in filter(self._is_new, (*choices, self._printing(choices[0]))):
            run, prints_alike = self._runs.run(script, self._runs.usual_limit)
            self._keep(script, run, prints_alike)
            if run.execution.cut_short:
                self._too_slow.append(script)
                return
            if works(run):
                if script.label and self._lines_of(run):
                    self._waiting.append([self._printing(script)])
                return

    def _recombine(self, edit: Edit) -> None:
        """An edit that leaves the script working may be followed by another."""
        chance, shares, started = self._chance, self._edits.shares, time.monotonic()
        first = host = min(self._hosts.some(3), key=lambda each: each.cost)
        for _ in range(_MOST_EDITS_IN_A_ROW):
            is_heavy = self._guests.count and chance.random() < 0.7
            some = self._guests.some(2) if is_heavy else chance.choices(self._working, k=2)
            guest = min(some, key=lambda each: each.seconds * len(each.script.text))
            script = host.script.edited(edit(host.script.text, guest.script.text), guest.script)
            self._edits_in_vain += 1
            if len(script.text) > 2 * scripts.MAX_BYTES or not self._is_new(script):
                break
            limit = self._runs.usual_limit + 2 * (host.seconds + guest.seconds)
            run, alike = self._runs.run(script, limit, host.prints_alike and guest.prints_alike)
            if not self._hosts.by_line.keys() >= (lines := self._lines_of(run)):
                self._keep(script, run, alike)
            if not (works(run) and lines) or chance.random() < 0.5:
                break
            host = _Working(script, run.execution.seconds, alike)
            (edit,) = chance.choices(list(shares), list(shares.values()))
        first.spent += time.monotonic() - started

    def _keep(self, script: Script, run: Run, prints_alike: bool) -> None:
        """One that works becomes a guest and, if it runs a changed function, a host."""
        if not (works(run) and run.coverage):
            return
        (lines, flags), program = run.coverage, script.frame.test.command.program
        if program not in self._upheavals:
            self._upheavals[program] = _upheavals_in(lines, self._builds[self._runs.side])
        slots = self._upheavals[program]
        self._working.append(working := _Working(script, run.execution.seconds, prints_alike))
        self._guests.add(working, slots[flags[slots] != 0].tolist())
        self._hosts.add(working, self._lines_of(run))
        self._names.update(scripts.NAME.findall(script.text))
        self._edits_in_vain = 0

    def _lines_of(self, run: Run) -> set[Line | None]:
        """Where no function has changed, but a table or a macro, any script may depend on that."""
        execution = run.execution
        return {*execution.reached, *execution.nearby} if self._version.functions else {None}

    def _printing(self, script: Script) -> Script:
        return Script(script.frame, scripts.printing(script.text, self._printer))

    def _is_new(self, script: Script) -> bool:
        count = len(self._tried)
        self._tried.add(hash(script.text))
        return len(self._tried) > count


def _upheavals_in(lines: LineMap, build: Build) -> Slots:
    found = (
        Line(path, number)
        for path in lines.files
        for number, text in enumerate(build.source_lines(path), 1)
        if UPHEAVAL.search(text)
    )
    return np.array(lines.slots(found), np.intp)
