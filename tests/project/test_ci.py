"""The steps of action.yml and of the GitLab example, run as a runner would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from forge_server import ForgeServer
from projects import commit, git, make_repo
from searching import BUG, MESSAGE, keys_repo, seeds_in

from linehound.runtime.source.git import Repository
from linehound.storage.stored import StoredRun

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
COMMENT_STEPS = yaml.safe_load((ROOT / "comment/action.yml").read_text())["runs"]["steps"]
GITLAB = yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())
FORGES = re.compile("GITHUB_|GITLAB_|CI_|RUNNER_")
WORKFLOWS = {file.name: file.read_text() for file in ROOT.glob("examples/github-*.yml")}


@pytest.fixture
def shell(tmp_path):
    """Runs a job's script in a checkout. The policy judges the seeds only, which needs no Ray."""
    repo = keys_repo(tmp_path / "repo")
    seeds_in(tmp_path / "seeds", BUG)
    job = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "LINEHOUND_POLICY": "check",
        "LINEHOUND_SEEDS": str(tmp_path / "seeds"),
        "LINEHOUND_TIMEOUT": "30",
        "LINEHOUND_MINIMISE_FOR": "0",
    }

    def run(script, variables):
        own = {name: value for name, value in os.environ.items() if not FORGES.match(name)}
        environment = own | variables | job
        return subprocess.run(
            ["bash", "-ec", script], cwd=repo, env=environment, capture_output=True, text=True
        )

    return run


@pytest.fixture
def github():
    with ForgeServer("github") as server:
        yield server


@pytest.fixture
def action(shell, github, tmp_path):
    def run(given, steps=STEPS, name="test"):
        inputs = {name: about.get("default", "") for name, about in ACTION["inputs"].items()}
        (step,) = (step for step in steps if step.get("id") == name)
        variables = {
            name: (inputs | given)[found[1]]
            for name, value in step["env"].items()
            if (found := re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", value))
        }
        output, summary = tmp_path / "output", tmp_path / "summary"
        runner = {
            "GITHUB_ACTION_PATH": str(ROOT if steps is STEPS else ROOT / "comment"),
            "GITHUB_OUTPUT": str(output),
            "GITHUB_STEP_SUMMARY": str(summary),
            "RUNNER_TEMP": str(tmp_path),
        }
        done = shell(step["run"], variables | runner | github.job(tmp_path))
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        return done, outputs, summary.read_text()

    return run


@pytest.mark.parametrize("hide", ["false", "flase"])
def test_a_regression_fails_the_step_and_shows_its_input_only_if_told_to(action, hide):
    done, outputs, summary = action({"run": "prog @@", "hide-inputs": hide})
    assert done.returncode == 1, done.stdout + done.stderr
    assert outputs.keys() == ACTION["outputs"].keys()
    assert (outputs["outcome"], outputs["exit-status"]) == ("bug", "1")
    assert "Regression" in summary and "changed lines exercised" in summary
    assert "heap-buffer-overflow" in Path(outputs["folder"], "report.sarif").read_text()
    assert [BUG.strip() in text for text in (summary, done.stdout)] == [hide == "false"] * 2
    first, *_, last = done.stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"


def test_a_pull_request_is_read_tested_and_commented_on(action, github, tmp_path):
    repo, github.description = tmp_path / "repo", "Keys were cut short."
    commit(repo, {"NEWS": "Long keys"}, "Tell of long keys")
    git(repo, "checkout", "-qb", "merge", "HEAD~2")
    git(repo, "merge", "--no-ff", "-m", "Merge main", "main")
    keyless = 'test -z "$GITHUB_TOKEN$OPENAI_API_KEY" && make'
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "not-a-key")
        done, outputs, _ = action({"run": "prog @@", "build": keyless})
    assert done.returncode == 1, done.stdout
    message = StoredRun(outputs["folder"]).state.subject.message
    assert message.startswith("Copy keys whole\n\nKeys were cut short.")
    assert MESSAGE in message and "Tell of long keys" in message

    (tmp_path / "linehound-review").mkdir()
    shutil.copy(Path(outputs["folder"], "review.json"), tmp_path / "linehound-review")
    done, *_ = action({}, COMMENT_STEPS, "comment")
    ((_, text),) = github.comments
    assert done.returncode == 0 and "heap-buffer-overflow" in text and BUG.strip() not in text


def test_a_shallow_clone_is_known_to_lack_messages(tmp_path):
    repo = make_repo(tmp_path / "whole", {"a": "1"}, {"a": "2"}, {"a": "3"})
    git(repo, "checkout", "-qb", "merge", "HEAD~2")
    git(repo, "merge", "--no-ff", "-m", "Merge main", "main")
    git(tmp_path, "clone", "-q", "--depth=2", f"file://{repo}", "shallow")
    clones = (Repository(tmp_path / name) for name in ("whole", "shallow"))
    assert [clone.lacks_messages(*clone.sides("HEAD")) for clone in clones] == [False, True]


def test_no_job_that_may_write_has_a_forks_code():
    for workflow in map(yaml.safe_load, WORKFLOWS.values()):
        # YAML reads the key `on` as true. For `pull_request`, GitHub takes a fork's rights away.
        if "pull_request" in workflow[True]:
            continue
        assert workflow[True].get("pull_request_target") in (None, {"types": ["labeled"]})
        for job in workflow["jobs"].values():
            if "write" in job.get("permissions", workflow["permissions"]).values():
                assert [step["uses"] for step in job["steps"]] == ["OWNER/linehound/comment@main"]
            assert not any("ref" in step.get("with", ()) for step in job["steps"])
    assert GITLAB["linehound-comment"]["variables"] == {"GIT_STRATEGY": "none"}


def test_what_the_action_leaves_on_github():
    steps = {step["name"]: step for step in STEPS}
    assert "github.event_name == 'pull_request'" in steps["Upload SARIF"]["if"]
    assert steps["Restore the builds"]["with"]["key"].endswith("outputs.week }}")
    assert "pull_request" not in steps["Save the builds"]["if"]
    assert "default_branch" in steps["Save the builds"]["if"]
    assert steps["Upload the run"]["with"]["include-hidden-files"]
    assert yaml.safe_load(WORKFLOWS["github-workflow.yml"])["permissions"]["actions"] == "read"


def test_a_build_that_passes_the_deadline_is_still_reported(action):
    done, outputs, summary = action({"run": "prog @@", "build": "sleep 600", "deadline": "1s"})
    assert (done.returncode, outputs["outcome"]) == (3, "error")
    assert "Could not test" in summary and "ran out of time" in summary


def test_an_input_is_a_value_and_never_shell_code(action, tmp_path):
    rev = '--help"; touch ran; $(touch ran)'
    done, outputs, summary = action({"run": "prog @@", "rev": rev})
    assert (done.returncode, outputs) == (2, {"outcome": "error", "exit-status": "2"})
    assert rev in done.stdout and "did not start" in summary
    assert not (tmp_path / "repo/ran").exists()
    assert not any("${{" in step.get("run", "") for step in STEPS + COMMENT_STEPS)


def test_the_gitlab_job_starts_no_pipeline_that_lacks_the_projects_jobs():
    assert not any(job.keys() & {"rules", "only", "except"} for job in GITLAB.values())
    job = GITLAB[".linehound"] | GITLAB["linehound"]
    assert job["stage"] == ".post" and "allow_failure" not in job


@pytest.mark.parametrize("pipeline", ["branch", "default branch", "merged results"])
@pytest.mark.slow_beyond(1)
def test_the_gitlab_jobs_publish_the_authors_bug_without_its_input(shell, tmp_path, pipeline):
    job, repo = GITLAB["linehound"], tmp_path / "repo"
    base, variables = git(repo, "rev-parse", "HEAD^"), {"CI_DEFAULT_BRANCH": "main"}
    if pipeline == "merged results":
        variables["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = base
        git(repo, "checkout", "-q", base)
        base = variables["CI_MERGE_REQUEST_TARGET_BRANCH_SHA"] = commit(repo, {}, "Of the target")
        git(repo, "merge", "-m", "Merge main", "main")
    (repo / "linehound.toml").write_text('run = "prog @@"\nhide-inputs = false\n')
    git(repo, "update-ref", "refs/remotes/origin/main", base if pipeline == "branch" else "HEAD")
    with ForgeServer("gitlab") as server:
        variables |= server.job(tmp_path)
        own = {name: value for name, value in job["variables"].items() if "CACHE" not in name}
        done = shell("\n".join(job["script"]), own | variables)
        assert done.returncode == 1, done.stderr
        shell("\n".join(GITLAB["linehound-comment"]["script"]), variables)
    assert "linehound: broken" in server.comments[0][1]
    assert StoredRun(repo / "linehound-run").state.subject.sides["before"].revision == base
    for name in [*job["artifacts"]["paths"], job["artifacts"]["reports"]["junit"]]:
        text = (repo / name).read_text()
        assert "heap-buffer-overflow" in text and BUG.strip() not in text


def test_the_shell_scripts_pass_shellcheck():
    scripts = ["scripts/github-action", *ROOT.glob("linehound/export/templates/*.sh")]
    scripts += ROOT.glob("linehound/runtime/native/shims/*.sh")
    done = subprocess.run(["shellcheck", *scripts], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_and_the_action_pass_actionlint(tmp_path):
    # It reads only workflows, so the action's steps are made into one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": STEPS + COMMENT_STEPS}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    files = {
        "action/action.yml": (ROOT / "action.yml").read_text(),
        "action/comment/action.yml": (ROOT / "comment/action.yml").read_text(),
        ".github/workflows/steps.yml": yaml.safe_dump(steps),
    }
    for name, example in WORKFLOWS.items():
        local = re.sub(r"OWNER/linehound(\S*)@main", r"./action\1", example)
        files |= {f".github/workflows/{name}": example, f".github/workflows/local-{name}": local}
    done = subprocess.run("actionlint", cwd=make_repo(tmp_path, files), capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
