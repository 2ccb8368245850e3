"""SQL over the log of one run or of a whole campaign. The views are defined in views.sql."""

import re
from importlib.resources import files

import duckdb
import pyarrow as pa
from pyarrow import dataset

from linehound.errors import UsageError
from linehound.folders import temporary_folder
from linehound.storage.campaign import read_plan
from linehound.storage.folder import Folder
from linehound.storage.log import SCHEMA, check_parts
from linehound.storage.stored import StoredRun

_DEFINITIONS = files(__package__).joinpath("views.sql").read_text("utf-8")
VIEWS = sorted(re.findall(r"CREATE VIEW (\w+)", _DEFINITIONS))
_PLANNED = pa.schema(
    (name, pa.string()) for name in ("run", "kind", "target", "case_name", "variant", "problem")
)
_OFFLINE = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}


class _Log(dataset.FileSystemDataset):  # type: ignore[misc]
    """Read only as fast as DuckDB asks. By default each scan of a query runs far ahead."""

    def scanner(self, *arguments: object, **options: object) -> dataset.Scanner:
        paced = {"use_threads": False, "fragment_readahead": 1, "batch_readahead": 1}
        return super().scanner(*arguments, **options | paced)


def query(folder: Folder, sql: str) -> pa.Table:
    """Sees the parts that exist when it starts, so a run may go on meanwhile."""
    log = _log(folder)

    def verdict_of(name: str) -> str:
        named = [own for own in folder.runs() if own.name == name or not folder.is_campaign]
        return (StoredRun(named[0]).summary.conclusion.verdict if named else None) or ""

    with (
        temporary_folder() as spill,
        duckdb.connect(config={**_OFFLINE, "temp_directory": str(spill)}) as database,
    ):
        database.register("log", log)
        database.register("planned", _planned(folder))
        database.create_function("verdict_of", verdict_of)
        database.execute(_DEFINITIONS)
        database.execute("SET enable_progress_bar = false")
        database.execute("SET enable_external_access = false; SET lock_configuration = true")
        try:
            if (answer := database.sql(sql)) is None:
                raise UsageError(f"The query asks for no rows. {_views()}")
            return answer.to_arrow_table()
        except duckdb.Error as error:
            raise UsageError(f"{str(error).strip()}\n\n{_views()}") from None


def _views() -> str:
    return f"The views are {', '.join(VIEWS)}. DESCRIBE lists a view's columns."


def _log(folder: Folder) -> dataset.Dataset:
    """pyarrow reads the files: DuckDB would take paths for patterns, and knows fewer stores."""
    parts = []
    for run in folder.runs():
        parts += run.parts()
        check_parts(run)
    options = dataset.ParquetFragmentScanOptions(pre_buffer=False, page_checksum_verification=True)
    parquet = dataset.ParquetFileFormat(default_fragment_scan_options=options)
    fragments = [parquet.make_fragment(part, folder.filesystem) for part in parts]
    return _Log(fragments, SCHEMA, parquet, folder.filesystem)


def _planned(folder: Folder) -> pa.Table:
    runs = read_plan(folder).runs if folder.is_campaign else ()
    rows = [(r.name, r.kind, r.target, r.case or None, r.variant or None, r.problem) for r in runs]
    return pa.Table.from_pylist(
        [dict(zip(_PLANNED.names, row, strict=True)) for row in rows], _PLANNED
    )
