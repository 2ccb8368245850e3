"""A reviewer's briefing, in the order in which an agent needs it."""

from collections.abc import Iterator

from msgspec.structs import replace

from linehound.phrases import fenced, shorten
from linehound.runtime.llm.briefing import Briefing, compose
from linehound.runtime.llm.hunks import diff_within
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.tasks import Generate

# These bound the pages that follow the first, and `look_up` gives what is left out.
_CHARACTERS, _TEST_DIFF_CHARACTERS = 80_000, 40_000
_MESSAGE_CHARACTERS = 3000


def instructions(subject: Subject, settings: Settings) -> str:
    fields = "a `command`" + " or a `source`" * bool(subject.api)
    if settings.command:
        fields = "an `input` or a `generator`"
    return f"Call `try_tests`. Give each test {fields}."


def chapters(subject: Subject, settings: Settings) -> Iterator[str]:
    """The diff of the project's tests and a long message come last, as they can fill pages."""
    changes = subject.changes
    product = replace(subject, changes=tuple(c for c in changes if not subject.is_aside(c.name)))
    aside = replace(subject, changes=tuple(c for c in changes if subject.is_aside(c.name)))
    brief = replace(settings, message=shorten(subject.message, _MESSAGE_CHARACTERS))
    prompt = compose(Generate(style="hound"), Briefing(), product, brief, _CHARACTERS)
    yield prompt.system
    if prompt.diff_was_cut:
        yield "The diff was cut to fit. Read the rest with `look_up`."
    if diff := diff_within(aside, _TEST_DIFF_CHARACTERS):
        yield f"# Diff of the tests and examples\n{fenced(diff, 'diff')}"
    if brief.message != subject.message:
        yield f"# The whole message\n{fenced(subject.message)}"
