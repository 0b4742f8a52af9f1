"""Each file format as raw rows: grids whose header is yet to be found, or records."""

import csv
import datetime
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from judgelab.data import files, limits
from judgelab.errors import InputError, nearest

Cell = str | None  # None: the row has no such cell at all
Grid = list[list[Cell]]
DELIMITERS = ",\t;|"


def cell_text(value: object) -> Cell:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        if value != value:
            return None
        return str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def delimited_rows(text: str, path: Path, delimiter: str, padded: bool = False) -> Iterator[list[Any]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ITEM_CHARACTERS))
    done = 0
    try:
        for row in csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=padded):
            yield row
            done += 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is over the limit of {limits.ITEM_CHARACTERS:,} characters"
        else:
            cause = 'a quote is out of place; wrap the whole cell in "..." and double the quotes inside it'
        raise InputError(f"{path} row {done + 1}: {cause}") from None


def workbook_grids(path: Path, sheet: str | None) -> dict[str, Grid]:
    """The named sheet, or every visible one. A formula gives its saved result, else its own text."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    def values(saved_results: bool) -> dict[str, list[list[Any]]]:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=saved_results)
            if sheet is not None and sheet not in book.sheetnames:
                raise InputError(f'{path} has no sheet "{sheet}"; {nearest(sheet, book.sheetnames)}')
            chosen: list[Any] = [book[sheet]] if sheet else book.worksheets
            for page in chosen:
                page.reset_dimensions()  # one stray cell far away would pad every row
            return {
                page.title: [list(row) for row in page.values]
                for page in chosen
                if sheet or page.sheet_state == "visible"
            }

    try:
        with zipfile.ZipFile(path) as archive:
            files.check_size(path, sum(member.file_size for member in archive.infolist()))
        grids = values(saved_results=False)
        results: dict[str, list[list[Any]]] = {}
        for name, grid in grids.items():
            for i, row in enumerate(grid):
                for j, value in enumerate(row):
                    if str(value).startswith("=") or hasattr(value, "ref"):
                        results = results or values(saved_results=True)
                        saved = results[name][i][j]
                        value = value if saved is None else saved
                    row[j] = unescape(cell_text(value) or "").replace("\r\n", "\n")
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError):
        raise InputError(f"{path} is not a readable workbook; save it as .xlsx with no password") from None
    return grids


def parquet_columns(path: Path) -> dict[str, list[Any]]:
    import pyarrow
    from pyarrow import parquet

    try:
        meta = parquet.read_metadata(path)
        stored = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        files.check_size(path, max(stored, 8 * meta.num_rows * meta.num_columns))
        batches, size = [], 0
        # Dictionary encoding hides the real size from the metadata, so it is counted as it is read.
        for batch in parquet.ParquetFile(path).iter_batches(batch_size=128):
            size += batch.nbytes
            files.check_size(path, size)
            batches.append(batch)
        return dict(pyarrow.Table.from_batches(batches).to_pydict()) if batches else {}
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None


def json_records(text: str, path: Path, lines: bool) -> Iterator[tuple[int, Any]]:
    """Each record with its row number."""

    def parse(part: str, where: str, form: str) -> Any:
        try:
            return from_json(part)
        except ValueError as error:
            raise InputError(f"{where}: not valid JSON ({error}); {form}") from None

    if lines:
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield number, parse(line, f"{path} row {number}", "a .jsonl file has one object a line")
        return
    content = parse(text, str(path), "a .json file has a list of objects, a .jsonl file one object a line")
    if isinstance(content, dict):
        lists = [v for v in content.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        content = lists[0] if len(lists) == 1 else [content]
    yield from enumerate(content if isinstance(content, list) else [content], 1)
