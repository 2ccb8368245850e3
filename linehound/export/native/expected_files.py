"""Brings a file of expected output up to date, as a maintainer would: from a run of the suite."""

import itertools
import tarfile

from linehound.export.native.aims import Aim
from linehound.export.native.edits import Files
from linehound.export.native.patch_runs import CASE_SECONDS, run_case
from linehound.export.native.project import Project
from linehound.export.native.proof import Proof
from linehound.export.proving import files_of_tar
from linehound.first_difference import shared_ends
from linehound.runtime.build.built import SOURCE

_CASES_TRIED = 5
_MARK = f"{SOURCE}/linehound-started"
_WRITTEN = f"find {SOURCE} -type f -newer {_MARK} -size -2M | head -n 200 | tar -cf - -T -"


def with_expected_files(project: Project, proof: Proof, aim: Aim, files: Files) -> Files:
    """A case that fails with these files may leave its output: an expected one, and some more."""
    with proof.built(aim.build, aim.good, files) as suite:
        for case in itertools.islice(proof.likely_cases(aim, suite, files), _CASES_TRIED):
            suite.first_view.ask(f"touch {_MARK} && sleep 0.02")
            if run_case(suite, case, CASE_SECONDS).ending == "failed":
                try:
                    written = files_of_tar(suite.first_view.ask(_WRITTEN))
                except tarfile.TarError:
                    continue
                if grown := _grown(project, list(written.values())):
                    return grown | files
    return files


def _grown(project: Project, outputs: list[bytes]) -> Files:
    """The longest of the tests' files of which an output is a copy with one insertion."""
    for path, old in sorted(project.contents.items(), key=lambda pair: -len(pair[1])):
        for new in (output for output in outputs if len(output) > len(old) > 0):
            if sum(shared_ends(old, new)) == len(old) and project.is_script_or_data(path):
                return {path: new}
    return {}
