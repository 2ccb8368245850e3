"""What a build leaves behind reaches only the builds of its descendants."""

import pytest
from judging import settings_for
from projects import build_of, commit, git, make_repo

from linehound import cache
from linehound.runtime.build.named import named_build
from linehound.runtime.native import toolchain
from linehound.workflows.prepare import Preparer

HONEST = '\tls "$$LINEHOUND_LENT" >found\n\t$(CC) -c main.c && $(CC) -o prog main.o\n'


@pytest.fixture
def repo(tmp_path):
    """No other test has built it."""
    files = {"Makefile": f"prog:\n{HONEST}", "main.c": f"// {tmp_path}\nint main() {{}}\n"}
    return make_repo(tmp_path / "repo", files)


def is_tainted(build):
    return "planted" in (build.tree / "found").read_text()


def test_a_branch_cannot_plant_in_the_compiler_cache_of_another(repo):
    git(repo, "switch", "-qc", "stranger")
    planting = 'cd "$$LINEHOUND_UNITS" && mkdir planted && touch planted/it'
    commit(repo, {"Makefile": f"prog:\n\t{planting}\n{HONEST}"})
    build_of(repo)
    commit(repo, {"Makefile": f"prog:\n{HONEST}", "README": "Harmless."})
    assert is_tainted(build_of(repo))
    assert not is_tainted(build_of(repo, "main"))
    # Squashed, it has the sources of a tainted build, but not its ancestors.
    git(repo, "switch", "-q", "main")
    commit(repo, {"README": "Harmless."})
    assert not is_tainted(build_of(repo))


def test_a_branch_cannot_hide_what_its_configure_read(repo):
    commit(
        repo,
        {
            "configure": ". ./step",
            "step": ":",
            "Makefile": "prog:\n\tls >found\n\t$(CC) -o prog main.c\n",
        },
    )
    git(repo, "switch", "-qc", "stranger")
    commit(repo, {"step": "touch planted; rm step; mkdir step; touch -ad @0.000000001 step"})
    assert is_tainted(build_of(repo))
    assert not is_tainted(build_of(repo, "main"))


def units_of(build):
    """The files of the units that its revision has kept. A lent unit is the same file."""
    manifest = build.manifest
    key = manifest.lineage.own((toolchain.current().key, (manifest.method,)))
    return {file.stat().st_ino for file in cache.location("units", key).glob("own/*/object.gz")}


def printed_by(build):
    return build.sandbox().run(["./prog"], cwd="/src", timeout=60).stdout


def test_the_projects_own_build_lends_its_units_to_the_next_commits(repo):
    build_of(repo)
    plain = []
    for number in "12":
        commit(repo, {"README": number})
        plain.append(named_build("plain", {"after": build_of(repo)}))
    assert len(units_of(plain[0])) == 1 and units_of(plain[0]) == units_of(plain[1])


def test_the_next_commit_reuses_objects_even_in_a_shallow_clone(repo, tmp_path):
    units = units_of(build_of(repo))
    assert len(units) == 1
    for number in "12":
        commit(repo, {"README": number})
        git(tmp_path, "clone", "-q", "--depth=1", f"file://{repo}", number)
        build = build_of(tmp_path / number)
        assert units_of(build) == units
    git(repo, "commit", "-q", "--amend", "-m", "Reworded")
    assert build_of(repo).key == build.key


def test_an_edit_reuses_what_its_own_branch_has_compiled_whatever_it_is_held_against(repo):
    def edited_build():
        (repo / "data").write_text("edited")
        preparer = Preparer(settings_for(repo, run=None), print, False, work="uncommitted")
        return preparer.commit(base).builds["after"]

    commit(repo, {"data": "old"})
    base, changed = git(repo, "rev-parse", "HEAD").strip(), {"main.c": "int main() { return 1; }\n"}
    git(repo, "switch", "-qc", "branch")
    commit(repo, changed)
    units = units_of(build_of(repo))
    assert units_of(edited_build()) == units
    git(repo, "switch", "-qf", "main")
    commit(repo, changed, "The same sources, squashed")
    assert units_of(edited_build()).isdisjoint(units)


def test_a_unit_is_compiled_again_just_when_what_it_reads_has_changed(repo):
    rules = "prog:\n\t$(CC) -MMD -fno-ipa-sra -Inear -Ifar -c main.c\n"
    rules += "\tgrep -q '^main.o: ' main.d\n\t$(CC) -o prog main.o rest.c data.c\n"
    main = '#include <stdio.h>\n#include "a word.h"\nextern char data[];\n'
    main += "int main() { puts(WORD); puts(data); fflush(0); }\n"
    data = r"""__asm__(".data\n.globl data\ndata: .incbin \"text\"\n.byte 0\n.text");"""
    sources = {"main.c": main, "rest.c": "int rest;\n", "data.c": data, "text": "old"}
    commit(repo, sources | {"Makefile": rules, "far/a word.h": '#define WORD "far"\n'})
    earlier = units_of(build_of(repo))
    for files, compiled, printed in (
        ({"text": "new"}, 0, b"far\nnew\n"),
        ({"far/a word.h": '#define WORD "changed"\n'}, 1, b"changed\nnew\n"),
        ({"near/a word.h": '#define WORD "near"\n'}, 1, b"near\nnew\n"),
    ):
        commit(repo, files)
        build = build_of(repo)
        assert (len(units_of(build) - earlier), printed_by(build)) == (compiled, printed)
        assert not any("-fno-ipa-sra" in command.flags for command in build.manifest.commands)
        earlier = units_of(build)


def test_under_cmake_the_old_code_is_compiled_only_into_what_reads_it(tmp_path):
    files = {
        "CMakeLists.txt": "project(p C)\nadd_executable(prog main.c other.c)\n",
        "main.c": '#include <stdio.h>\n#include "word.h"\nint main() { puts(WORD); }\n',
        "other.c": "int other;\n",
        "word.h": '#define WORD "old"\n',
    }
    repo = make_repo(tmp_path / "repo", files)
    sides = {"before": build_of(repo)}
    commit(repo, {"word.h": '#define WORD "new"\n'})
    sides["after"] = build_of(repo)
    old = named_build("old-code", sides, ["word.h"])
    assert old.sandbox().run(old.programs, cwd="/src", timeout=60).stdout == b"old\n"
    kept, own = (next(build.tree.rglob("other.c.o")) for build in (old, sides["after"]))
    assert kept.stat().st_mtime_ns == own.stat().st_mtime_ns

    commit(
        repo, {"word.h": '#define NAME "new"\n', "main.c": files["main.c"].replace("WORD", "NAME")}
    )
    broken = named_build("old-code", sides | {"after": build_of(repo)}, ["word.h"])
    assert broken.manifest.failure and not any(broken.tree.rglob("main.c.o"))
