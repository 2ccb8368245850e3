"""Writes a run's or campaign's reports into its folder, from the log alone."""

import msgspec

from linehound.report.overview import read_overview
from linehound.report.result import as_object, read_result
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun


def write_reports(run: StoredRun) -> None:
    run.write_reported_inputs()
    run.folder.write("result.json", msgspec.json.format(msgspec.json.encode(read_result(run))))


def write_overview(folder: Folder) -> dict[str, object]:
    overview = read_overview(folder, read_result)
    folder.write("result.json", msgspec.json.format(msgspec.json.encode(overview)))
    return as_object(overview)
