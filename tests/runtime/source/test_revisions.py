"""What git holds, in whatever shape, becomes the right two sides and the right changed lines."""

import pytest
from judging import NEW, OLD, OVERFLOW, SAFE, preparer, reached, trial_of
from projects import MAKEFILE, change, commit, git, line_of, make_repo, program

from linehound.errors import UsageError
from linehound.runtime.source.git import Repository
from linehound.targets import Line

PART = "".join(f"int f{n}(void) {{\n    return {n};\n}}\n" for n in range(9))


def changes(repo, name="HEAD"):
    repository = Repository(repo)
    found = repository.changes(*repository.sides(name))
    return [(c.old_path, c.new_path, c.removed, c.added) for c in found]


def test_a_merge_is_held_against_its_first_parent_and_a_range_against_its_base(repo):
    make_repo(repo, {"a.c": "1\n", "b.c": "1\n"})
    git(repo, "checkout", "-qb", "topic")
    commit(repo, {"a.c": "2\n"})
    commit(repo, {"a.c": "2\n3\n"})
    git(repo, "checkout", "-q", "main")
    commit(repo, {"b.c": "2\n"})
    assert changes(repo, "main...topic") == [("a.c", "a.c", (1,), (1, 2))]
    git(repo, "merge", "-q", "--no-ff", "-m", "Merge", "topic")
    assert changes(repo) == [("a.c", "a.c", (1,), (1, 2))]


def test_a_range_finds_a_bug_of_its_earlier_commit(repo):
    commit(change(repo, SAFE, OVERFLOW), {"README": "Words.\n"})
    assert trial_of(repo, revision="HEAD~2...HEAD").outcome == "bug"


def test_a_first_commit_and_a_shallow_clone_say_what_to_do(repo):
    change(repo, SAFE, OVERFLOW)
    with pytest.raises(UsageError, match="first commit"):
        changes(repo, "HEAD~")
    with pytest.raises(UsageError, match="not a commit"):
        changes(repo, "--all")
    git(repo.parent, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    with pytest.raises(UsageError, match="git fetch --deepen"):
        changes(repo.parent / "shallow")


def test_a_dirty_checkout_is_neither_used_nor_touched(repo):
    change(repo, SAFE, OVERFLOW)
    (repo / "main.c").write_text("half an edit")
    (repo / "new.c").write_text("and another")
    assert trial_of(repo).outcome == "bug"
    assert git(repo, "status", "--porcelain", "--ignored") == "M main.c\n?? new.c"


def test_renames_deletions_and_binary_files(repo):
    make_repo(
        repo,
        {"old.c": PART, "gone.c": "int gone;\n", "blob.h": b"\0\1", "draft.txt": "int a;\n"},
        {"old.c": None, "new.c": PART.replace("n 4", "n 5"), "gone.c": None, "blob.h": b"\0\2"},
    )
    assert changes(repo) == [("gone.c", None, (1,), ()), ("old.c", "new.c", (14,), (14,))]
    commit(repo, {"draft.txt": None, "draft.c": "int a;\n"})
    assert changes(repo) == [(None, "draft.c", (), (1,))]


def test_a_renamed_file_is_reached_under_each_sides_name(repo):
    files = {"Makefile": MAKEFILE, "old.c": program(OLD)}
    trial = trial_of(make_repo(repo, files, {"old.c": None, "new.c": program(NEW)}))
    assert [line.path for _, line in sorted(trial.reached)] == ["new.c", "old.c"]


def test_a_submodule_bump_is_looked_into(repo, tmp_path):
    inner = make_repo(tmp_path / "inner", {"main.c": SAFE})
    make_repo(repo, {"Makefile": "prog:\n\t$(CC) -o prog lib/main.c\n"})
    git(repo, "submodule", "add", "-q", str(inner), "lib")
    commit(repo, {})
    commit(repo / "lib", {"main.c": OVERFLOW})
    commit(repo, {})
    trial = trial_of(repo)
    assert (trial.outcome, reached(trial)) == ("bug", [f"lib/main.c:{line_of(SAFE, 'malloc')}"])

    git(tmp_path, "clone", "-q", str(repo), "clone")
    with pytest.raises(UsageError, match="git submodule update"):
        changes(tmp_path / "clone")


def test_a_worktree_and_the_users_diff_settings_change_nothing(repo, monkeypatch):
    make_repo(repo, {"a.c": "1\n\n2\n", ".gitattributes": "*.c diff=odd\n"}, {"a.c": "1\n\n3\n"})
    for setting in (
        *("diff.noprefix=true", "color.ui=always", "diff.external=false", "diff.context=0"),
        *("diff.odd.command=false", "diff.odd.textconv=tac", "diff.suppressBlankEmpty=true"),
    ):
        git(repo, "config", *setting.split("="))
    git(repo, "worktree", "add", "-q", "../second")
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", "false")
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    assert changes(repo.parent / "second") == [("a.c", "a.c", (3,), (3,))]


@pytest.mark.slow
def test_odd_names_encodings_and_line_ends_in_a_subfolder_project(tmp_path, monkeypatch):
    def source(text):
        return f"/* se\xf1al */\n{text}".replace("\n", "\r\n").encode("latin-1")

    monkeypatch.setenv("LINEHOUND_CACHE", str(tmp_path / "mi caché"))
    name = "sub año/my código/leer ñ.c"
    makefile = 'all:\n\t$(CC) -o "el año" "my código/leer ñ.c"\n'
    repo = make_repo(
        tmp_path / "un país",
        {"sub año/Makefile": makefile, name: source(SAFE)},
        {name: source(OVERFLOW)},
    )
    trial = trial_of(repo / "sub año", run="'el año' @@")
    line = Line(name, line_of(SAFE, "malloc") + 1)
    assert trial.sides["after"].reached == (line,)
    assert trial.failure.project_frames[0].line == line


@pytest.mark.slow
def test_a_commit_of_5000_files_and_a_long_macro_is_judged(repo):
    def macro(n):
        return "#define TABLE \\\n" + "".join(f"    {n}{i}, \\\n" for i in range(8000)) + "    0"

    before, after = (program("int table[] = {TABLE};", above=macro(n)) for n in (1, 2))
    spare = {f"spare/{n % 50}/{n}.c": f"int spare{n};\n" for n in range(5000)}
    make_repo(repo, {"Makefile": MAKEFILE, "main.c": before}, {"main.c": after, **spare})
    assert len(reached(trial_of(repo))) == 8000


class TestLineTargets:
    MAIN = program("/* nothing */", "puts(text);")

    @pytest.fixture(scope="class")
    def project(self, tmp_path_factory):
        files = {"Makefile": MAKEFILE, "main.c": self.MAIN, "a/io.c": PART, "b/io.c": PART}
        return make_repo(tmp_path_factory.mktemp("lines"), files)

    def test_a_line_with_code_is_the_target(self, project):
        number = line_of(self.MAIN, "puts")
        subject = preparer(project).line(f"./main.c:{number}", "HEAD").subject
        assert subject.executable_targets() == [("after", Line("main.c", number))]

    @pytest.mark.parametrize(
        ("name", "message"),
        [
            ("main.c", "is not FILE:LINE"),
            ("main.c:0", "is not FILE:LINE"),
            ("io.c:2", "could be a/io.c or b/io.c"),
            ("src/MAIN.c:2", "Did you mean main.c"),
            ("a/io.c:2", "in a file that is not compiled"),
            (f"main.c:{line_of(MAIN, 'nothing')}", "nearest executable lines are"),
            ("main.c:9999", "has no code in this build"),
        ],
    )
    def test_a_wrong_target_is_explained(self, project, name, message):
        with pytest.raises(UsageError, match=message):
            preparer(project).line(name, "HEAD")
