"""Writes the Generator's prompts: what the search knows, cut to the model's window."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from linehound.events import WRITTEN, Assessed, ValuesObserved
from linehound.prompts import render
from linehound.runtime.llm import embeddings, reading
from linehound.runtime.llm.hunks import diff_within
from linehound.runtime.llm.quoting import fit, is_legible, partings_text, test_text
from linehound.runtime.llm.replies import QUESTION_FORMS
from linehound.settings import Settings
from linehound.targets import Api, Line, Side, Subject, line_ranges
from linehound.tasks import AskQueries, Generate
from linehound.tests import INPUT, Test
from linehound.verdicts import Claim, Trial

# The subject takes a fixed share of the prompt, so that its text stays the same for caching.
_SUBJECT_SHARE, _SUBJECT_SHARE_IN_A_REVIEW = 0.6, 0.75
_CALLER_LINES, _SHOWN_DECLARATIONS = 70, 12
# In a smaller prompt, the advice on how to review would crowd out the code.
_CHARACTERS_FOR_THE_METHOD = 16_000
_INPUT_CHARACTERS = 2500
_SHOWN_FILES, _SHOWN_PROGRAMS, _SHOWN_OPTIONS = 12, 4, 60
_VARIED = 3


class Shown(Struct, frozen=True):
    """A judged test. Its files may be only their beginnings."""

    trial: Trial
    test: Test
    sizes: dict[str, int]
    origin: str
    label: str
    script: str | None
    claim: Claim | None = None
    opinion: Assessed | None = None

    @property
    def size(self) -> int:
        return sum(self.sizes.values())


class PastAttempt(Struct, frozen=True):
    reasoning: str
    # Why the reply, a script or a command was of no use.
    problems: tuple[str, ...]
    scripts: tuple[str, ...]
    inputs: tuple[Shown, ...]
    # The outcomes of the inputs that are not shown.
    others: tuple[str, ...]


class Briefing(Struct, frozen=True):
    """The part of the state that one prompt needs."""

    seed: Shown | None = None
    examples: tuple[Shown, ...] = ()
    history: tuple[PastAttempt, ...] = ()
    observations: tuple[ValuesObserved, ...] = ()
    answers: dict[str, str] = {}
    unreached: tuple[tuple[Side, Line], ...] = ()
    # Mutants that the tests have missed, each as its place and its edit.
    survivors: tuple[str, ...] = ()
    # The project's own tests that run the change and pass, and the changed lines that they run.
    own_tests: tuple[str, ...] = ()
    own_lines: tuple[Line, ...] = ()
    # Under a cap: how many calls may follow this one.
    calls_left: int | None = None


class Prompt(Struct, frozen=True):
    system: str
    user: str
    diff_was_cut: bool


def compose(
    task: Generate | AskQueries,
    briefing: Briefing,
    subject: Subject,
    settings: Settings,
    characters: int,
) -> Prompt:
    style = task.style if isinstance(task, Generate) else "queries"
    if settings.embeddings and style == "hound":
        briefing = _varied(briefing)
    is_line = subject.kind == "line"
    is_review = style == "hound" and subject.is_reviewed(settings.goal)
    side = task.side if isinstance(task, AskQueries) else _side(subject, settings, style)
    version = subject.sides[side]
    sees_diff = reading.sees_diff(subject, settings)
    sees_code = reading.sees_code(subject, settings) and (is_line or style != "cleverest")
    message = subject.message if settings.message is None else settings.message
    share = _SUBJECT_SHARE_IN_A_REVIEW if is_review else _SUBJECT_SHARE
    room, harness = int(characters * share), subject.harness

    message, harness_text = fit(
        [
            message if settings.commit_info in ("both", "message") else "",
            harness.files[harness.command.program].decode(errors="replace") if harness else "",
        ],
        room // 2,
    )
    seen = subject if sees_diff else replace(subject, changes=())
    functions = reading.changed_functions(subject, [side, "before"] if is_review else [side])
    others = {
        **(reading.background(subject) if is_review else {}),
        **_ways_in(subject, settings, side, style),
    }
    room -= len(message) + len(harness_text)
    diff, chapters = reading.fitted(seen, room, *((functions, others) if sees_code else ({}, {})))
    facts = {
        "subject": subject,
        "settings": settings,
        "side": side,
        "style": style,
        "task": task,
        "is_review": is_review,
    }
    system = render(
        "system",
        **facts,
        message=message,
        diff=diff,
        chapters=chapters,
        sees_code=sees_code and bool(version.functions),
        tells_method=is_review and characters >= _CHARACTERS_FOR_THE_METHOD,
        question_forms=QUESTION_FORMS,
        harness=harness_text,
        programs=[p for p in version.programs if not (subject.api and version.roles.is_aside(p))],
        options="\n".join(
            f"{usage.program}: {', '.join(usage.options[:_SHOWN_OPTIONS])}"
            for usage in subject.usages[:_SHOWN_PROGRAMS]
        ),
    )

    def result(shown: Shown, with_input: bool = True) -> str:
        return result_text(shown, with_input, subject, settings, style, sees_diff)

    sections = [render("answer", question=q, answer=text) for q, text in briefing.answers.items()]
    sections += (render("example", shown=each, result=result(each)) for each in briefing.examples)
    for number, past in enumerate(briefing.history, 1):
        told = {"number": number, "attempt": past, "others": Counter(past.others)}
        sections.append(render("attempt", **facts, **told, result=result))
    if seed := briefing.seed:
        sections.append(render("seed", shown=seed, result=result(seed, not seed.script)))
    sections += (render("values", observed=observed) for observed in briefing.observations)
    unreached = {
        s: line_ranges(line for own, line in briefing.unreached if own == s) for s in subject.sides
    }
    user = render(
        "ask_queries" if style == "queries" else "ask_inputs",
        **facts,
        sections=fit(sections, int(characters * (1 - share))) if sections else [],
        briefing=briefing,
        unreached=unreached if sees_diff and settings.feedback else {},
        survivors=briefing.survivors if sees_diff and settings.feedback else (),
        own_lines=line_ranges(briefing.own_lines) if sees_diff else "",
    )
    return Prompt(system, user, diff != diff_within(seen))


def _side(subject: Subject, settings: Settings, style: str) -> Side:
    return (subject.listed_side if style == "hound" else subject.suspect)(settings.goal)


def _ways_in(subject: Subject, settings: Settings, side: Side, style: str) -> reading.Chapters:
    version, goal = subject.sides[side], "target" if subject.kind == "line" else "change"
    lines = reading.FUNCTION_LINES if style == "redig" else _CALLER_LINES
    path = f"A shortest call path to the {goal} (>> marks the onward call; other paths may exist)"
    may_call = (style == "hound" and settings.model_chooses_command) or not version.programs
    api = (may_call and subject.api) or Api(False)
    declared = [f"// in {f.header}\n{f.text}" for f in api.functions[:_SHOWN_DECLARATIONS]]
    return {
        # A path is of use only whole, or by its two ends.
        path: ["\n\n".join(reading.listings(version.call_path, lines))],
        f"Public functions that lead to the {goal}, the closest first": declared,
        "How the project's tests and examples call them": api.uses,
    }


def result_text(
    shown: Shown,
    with_input: bool,
    subject: Subject,
    settings: Settings,
    style: str,
    sees_diff: bool,
) -> str:
    test = shown.test
    is_chosen = settings.model_chooses_command and shown.origin in WRITTEN
    files = {
        name: _readable(test.files[name], shown.sizes[name], name == test.source)
        if with_input
        else None
        for name in list(test.files)[:_SHOWN_FILES]
    }
    return render(
        "result",
        subject=subject,
        settings=settings,
        side=_side(subject, settings, style),
        is_review=style == "hound" and subject.is_reviewed(settings.goal),
        partings=partings_text(shown.trial.sides["after"]),
        style=style,
        shown=shown,
        content=files.pop(INPUT, None),
        files=files,
        steps=test.steps if is_chosen or test.steps != (settings.command,) else (),
        sees_lines=sees_diff,
        ranges=line_ranges,
    )


def _varied(briefing: Briefing) -> Briefing:
    """Keeps the closest input and the last attempt, and those that are least like them."""
    inputs = [test_text(shown.test) for shown in briefing.examples]
    latest_first = briefing.history[::-1]
    designs = [" ".join((attempt.reasoning, *attempt.scripts)) for attempt in latest_first]
    kept = sorted(embeddings.diverse(designs, _VARIED), reverse=True)
    return replace(
        briefing,
        examples=tuple(briefing.examples[index] for index in embeddings.diverse(inputs, _VARIED)),
        history=tuple(latest_first[index] for index in kept),
    )


def _readable(content: bytes, size: int, is_source: bool) -> str:
    text, is_whole = content.decode(errors="replace"), size == len(content)
    # The cut may have split a character.
    text = text if is_whole else text.removesuffix("\ufffd")
    if not is_source and not is_legible(text.replace("\r", "")):
        text = f"(binary, as a Python literal)\n{content[: _INPUT_CHARACTERS // 3]!r}"
        is_whole = size <= _INPUT_CHARACTERS // 3
    elif not is_source:
        text, is_whole = text[:_INPUT_CHARACTERS], size <= _INPUT_CHARACTERS
    return text if is_whole else f"{text}\n[cut: {size} bytes in all]"
