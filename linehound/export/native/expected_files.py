"""Brings a file of expected output up to date, as a maintainer would: from a run of the suite."""

import itertools

from linehound.export.native.aims import Aim
from linehound.export.native.edits import Files
from linehound.export.native.patch_runs import CASE_SECONDS, run_case
from linehound.export.native.project import Project
from linehound.export.native.proof import Proof
from linehound.export.native.written_files import mark_start, written_files
from linehound.first_difference import shared_ends

_CASES_TRIED = 5


def with_expected_files(project: Project, proof: Proof, aim: Aim, files: Files) -> Files:
    """A case that fails with these files may leave its output: an expected one, and some more."""
    with proof.built(aim.build, aim.good, files) as suite:
        for case in itertools.islice(proof.likely_cases(aim, suite, files), _CASES_TRIED):
            mark_start(suite)
            has_failed = run_case(suite, case, CASE_SECONDS).ending == "failed"
            if has_failed and (grown := _grown(project, list(written_files(suite).values()))):
                return grown | files
    return files


def _grown(project: Project, outputs: list[bytes]) -> Files:
    """The longest of the tests' files of which an output is a copy with one insertion."""
    for path, old in sorted(project.contents.items(), key=lambda pair: -len(pair[1])):
        for new in (output for output in outputs if len(output) > len(old) > 0):
            if sum(shared_ends(old, new)) == len(old) and project.is_script_or_data(path):
                return {path: new}
    return {}
