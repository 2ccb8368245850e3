"""The manual's commands work, and its links lead somewhere.

Those of the README and the guides are run on the demo's repositories, with workers in this process
in place of Ray. Each search is handed the bug, as a seed or a scripted reply, and does not fuzz.
Only `linehound demo` has to find it, in a slow test.
"""

import asyncio
import json
import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt
from mcp import Client, StdioServerParameters
from model_server import ModelServer
from projects import git
from searching import block, linehound, seeds_in

from linehound import cli
from linehound.workflows import demo

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
MANUAL = [README, *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
GUIDES = [
    ROOT / path for path in re.findall(r"^\| \[.*\]\((docs/\w+\.md)\) \|", README.read_text(), re.M)
]
COMMIT, RESULTS, AGENTS = (ROOT / f"docs/{name}.md" for name in ("commit", "results", "models"))
# From this heading on, that guide uses the other demo.
LIBRARY = "## Test a library"

SEEDS = {"program": ['path = "C:\\'], "library": ["% A", "%A"]}
REPLY = block("conf @@\n", "command") + block(SEEDS["program"][0] + "\n")
# Its price is known, which --max-cost needs.
MODEL = "openai/gpt-4o"
# Other lines install software or start machines.
SHELL_COMMANDS = ("printf", "echo", "mkdir", "sh")
SHOW_THE_REGRESSION = ("commit", "check", "campaign", "resume")


def parsed(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def blocks(page, language):
    return [t for t in parsed(page) if t.type == "fence" and t.info.split()[:1] == [language]]


def command_lines(page):
    """The git hook is a script, which test_uncommitted.py installs."""
    scripts = (b.content for b in blocks(page, "sh") if not b.content.startswith("#!"))
    return [line for script in scripts for line in script.replace(" \\\n", " ").splitlines()]


def arguments_in(line):
    words = shlex.split(line, comments=True)
    while words and "=" in words[0]:
        del words[0]
    return words[1:] if words[:1] == ["linehound"] else None


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Does what a page says, in a clone of a demo. Gives the endings of linehound's commands."""

    def run(arguments):
        has_model = "--model" in arguments
        with ModelServer([REPLY]) as server, monkeypatch.context() as patch:
            patch.setenv("LINEHOUND_API_BASE", server.url if has_model else "")
            patch.setenv("LINEHOUND_SEEDS", "" if has_model else str(tmp_path / "seeds"))
            ours = {"--model": MODEL, "--api-base": server.url}
            ending = linehound(*(ours.get(flag, word) for flag, word in pairwise(["", *arguments])))
        assert bool(server.prompts) == has_model, arguments
        if arguments[0] in SHOW_THE_REGRESSION:
            assert (ending.status, ending["outcome"]) == (1, "bug"), (arguments, ending.stderr)
        else:
            assert ending.status == 0, (arguments, ending.stderr)
        return ending

    def follow(page, kind):
        repo = tmp_path / "repo"
        git(tmp_path, "clone", "-q", demo.repository(kind), repo)
        git(repo, "checkout", "-qb", "topic")
        git(repo, "branch", "-f", "main", "HEAD~")
        for source in blocks(page, "c"):
            for name in source.info.split()[1:]:
                (repo / name).write_text(source.content)
        seeds_in(tmp_path / "seeds", *SEEDS[kind])
        monkeypatch.chdir(repo)
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        # A sequence of calls could come upon the bug before the seed's turn.
        settings = {"WITHOUT": "fuzzer,sequences", "TIMEOUT": "30", "MINIMISE_FOR": "0"}
        for name, value in settings.items():
            monkeypatch.setenv(f"LINEHOUND_{name}", value)
        monkeypatch.setenv("LINEHOUND_WORKERS", "1")

        endings = {}
        for line in command_lines(page):
            if (arguments := arguments_in(line)) and arguments[0] != "demo":
                endings[arguments[0]] = run(arguments)
            elif line.split()[0] in SHELL_COMMANDS:
                done = subprocess.run(line, shell=True, capture_output=True, text=True)
                # An exported test fails for as long as the bug is there.
                assert done.returncode == ("run.sh" in line), (line, done.stdout, done.stderr)
        return endings

    return follow


def test_the_commands_of_the_readme_print_the_answer_that_the_guide_shows(follow):
    assert command_lines(README)[0] == "linehound commit"
    endings = follow(README, "library")

    printed = " ".join(endings["commit"].stderr.split())
    (output,) = blocks(RESULTS, "text")
    for line in output.content.splitlines():
        # Times and counts vary.
        steady = re.split(r"…|[\d.]+ s, ", line)[0]
        assert " ".join(steady.split()) in printed
    assert "url_decode(" in Path(endings["export"]["input"]).read_text()


@pytest.mark.slow
def test_the_demo_of_the_readme_finds_the_bug_that_the_guide_shows():
    (arguments,) = [a for a in map(arguments_in, command_lines(README)) if a and a[0] == "demo"]
    ending = linehound(*arguments)
    assert ending.status == 0
    assert f"Regression: {ending['failure']['signature']} " in RESULTS.read_text()


@pytest.mark.parametrize(
    "page", [page for page in GUIDES if page != COMMIT and blocks(page, "sh")], ids=lambda p: p.stem
)
def test_the_commands_of_a_guide_work(page, follow):
    assert follow(page, "program")


@pytest.mark.parametrize("kind", ["program", "library"])
def test_the_commands_for_testing_a_commit_work(kind, follow, tmp_path):
    program, library = COMMIT.read_text().split(LIBRARY)
    part = tmp_path / "part.md"
    part.write_text(library if kind == "library" else program)
    assert follow(part, kind)


def test_the_entry_for_an_agent_starts_a_server_with_the_listed_tools():
    (entry,) = blocks(AGENTS, "json")
    arguments = json.loads(entry.content)["mcpServers"]["linehound"]["args"]
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "linehound", *arguments], cwd=ROOT
    )

    async def tools():
        async with Client(server) as client:
            return [tool.name for tool in (await client.list_tools()).tools]

    assert asyncio.run(tools()) == re.findall(r"^\| `(\w+)` \|", AGENTS.read_text(), re.M)


def test_the_commands_of_every_page_have_real_options():
    commands = typer.main.get_command(cli.app).commands
    found = [words for page in PAGES for words in map(arguments_in, command_lines(page)) if words]
    assert found
    for name, *arguments in found:
        commands[name].make_context(name, arguments)


def anchors(page):
    """As GitHub makes them."""
    titles = (text.content for tag, text in pairwise(parsed(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Each as a file and an anchor. Those to other sites are left out."""
    inline = (child for token in parsed(page) for child in token.children or ())
    for target in (token.attrGet("href") or token.attrGet("src") for token in inline):
        if target and "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in links(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(file), (file, anchor)


def test_the_readme_leads_to_every_page():
    assert {COMMIT, AGENTS} < set(GUIDES)
    assert {README, *(file for file, _ in links(README))} >= set(PAGES)
