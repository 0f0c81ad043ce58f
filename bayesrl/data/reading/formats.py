"""One file, in any format, as a table of raw cells."""

import importlib
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from xopen import xopen

from bayesrl.data.dtypes import as_text, simplified
from bayesrl.data.limits import MAX_BYTES, check_rows
from bayesrl.data.reading.columns import known_names, name_key
from bayesrl.data.reading.layout import Layout, only
from bayesrl.data.reading.matlab import read_matlab
from bayesrl.data.reading.text import HEAD_ROWS, decode, find_header, read_text
from bayesrl.errors import DataError

_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def read_file(path: Path, layout: Layout) -> pd.DataFrame:
    """Read a file's cells, without its empty rows.

    The index is each row's number as the file's own program shows it. ``attrs["marks"]``, where
    present, holds the file's likely decimal marks.
    """
    try:
        data, suffix = _unpack(path)
        is_json = re.match(rb'\s*(\[\s*)?\{\s*"', data)  # servers save it as .txt too
        frame = (_json if is_json else _READERS.get(suffix, read_text))(data, layout)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        reason = getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__
        raise DataError(
            f"{path} cannot be read ({reason}). Check that it is whole and that its extension "
            "matches its format."
        ) from error
    if 0 in frame.index:  # people count rows from 1
        frame.index += 1
    stated = layout.header if isinstance(layout.header, list) else None
    names = stated or frame.attrs.pop("names", list(frame))
    if any(str(name).strip() for name in names[frame.shape[1] :]):
        raise DataError(
            f"{path} has {len(names)} column names but its rows have {frame.shape[1]} cells. "
            "Check the header, or state the delimiter."
        )
    return tidy(frame, names)


def tidy(frame: pd.DataFrame, names: Iterable[object]) -> pd.DataFrame:
    """Give every column a name of its own, and drop empty rows and empty nameless columns."""
    given = [as_text(name) for name in names] + [""] * frame.shape[1]
    kept: dict[str, pd.Series] = {}
    for i, column in enumerate(simplified(raw) for _, raw in frame.items()):
        if column.dtype == object:  # it may hold lists, or 1 beside True
            spelt = column.map(lambda x: x if isinstance(x, str) else as_text(x), "ignore")
            column = spelt.astype(object)
        name = given[i] or f"column_{i + 1}"
        while name in kept:
            name += "_"
        if any(given[i:]) or not _blank(column).all():
            kept[name] = column
    empty = np.ones(len(frame), bool)
    for column in kept.values():
        empty = empty & _blank(column) if empty.any() else empty
    result = pd.DataFrame(kept, index=frame.index, copy=False)
    result.attrs = frame.attrs
    return result[~empty] if empty.any() else result


def _blank(column: pd.Series) -> np.ndarray:
    spaces = column.astype("str").str.strip() == "" if column.dtype.kind == "O" else False
    return (column.isna() | spaces).to_numpy()


def _unpack(path: Path) -> tuple[bytes, str]:
    """Return a file's uncompressed bytes and the extension of what they hold."""
    inner, suffix = Path(path.stem), path.suffix.lower()
    too_large = DataError(f"it is over the limit of {MAX_BYTES:,} bytes. Export fewer columns.")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    if suffix not in _PACKED:
        return path.read_bytes(), suffix
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            inside = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(inside) != 1:
                raise DataError(f"it holds {len(inside)} files. Unpack it and give the folder.")
            inner, stream = Path(inside[0]), archive.open(inside[0])
    with stream if suffix == ".zip" else xopen(path, "rb", threads=0) as file, io.BytesIO() as data:
        while data.write(file.read(1 << 24)):
            if data.tell() > MAX_BYTES:
                raise too_large
        return data.getvalue(), inner.suffix.lower()


def _extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise DataError(
            f"this format needs the extra bayesrl[{extra}]. In your clone of bayesrl, run: "
            f'uv sync --extra {extra}, or pip install ".[{extra}]"'
        ) from None


def _excel(data: bytes, layout: Layout) -> pd.DataFrame:
    book = _extra("python_calamine", "excel").CalamineWorkbook.from_filelike(io.BytesIO(data))

    def rows(sheet: str, most: int | None = None) -> list[list[str]]:
        found = book.get_sheet_by_name(sheet, load_merged_cells=False)
        grid = found.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
        return [[str(getattr(cell, "value", cell)) for cell in row] for row in grid]  # or #DIV/0!

    def has_header(sheet: str) -> bool:
        return any(len(known & set(map(name_key, row))) >= 2 for row in rows(sheet, HEAD_ROWS))

    sheets, known = book.sheet_names, known_names(layout)
    if layout.sheet is None and len(sheets) > 1:
        sheets = list(filter(has_header, sheets)) or sheets
    grid = rows(only(sheets, layout.sheet, "sheet"))
    names, start = find_header(grid, layout)
    frame = pd.DataFrame(grid[start:], range(start + 1, len(grid) + 1), range(len(grid[0])))
    frame.attrs["names"] = names
    return frame


def _json(data: bytes, layout: Layout) -> pd.DataFrame:
    """Read one JSON document or a run of them, each a trial or a collection of trials."""
    text, decoder = decode(data, layout.encoding).strip(), json.JSONDecoder()
    documents, at = [], 0
    while at < len(text):
        document, end = decoder.raw_decode(text, at)
        documents.append(document)
        at = next((i for i in range(end, len(text)) if not text[i].isspace()), len(text))
    records = [record for document in documents for record in _records(document)]
    if not all(isinstance(record, dict) for record in records):
        raise DataError('it must hold an object for each trial, as in [{"subject": 1, ...}, ...].')
    return pd.DataFrame(records, dtype=object)


def _records(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if {"columns", "data"} <= document.keys():
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    scalars = {key: value for key, value in document.items() if not isinstance(value, list | dict)}
    for key in ("trials", "data"):
        inner = document.get(key)
        if inner and isinstance(inner, list) and isinstance(inner[0], dict):
            return [scalars | record for record in inner]
    return [document] if scalars else pd.DataFrame(document, dtype=object).to_dict("records")


def _arrow(data: bytes, layout: Layout) -> pd.DataFrame:
    from pyarrow import dataset

    kind = dataset.ParquetFileFormat if data.startswith(b"PAR1") else dataset.IpcFileFormat
    file = kind().make_fragment(pa.py_buffer(data))
    check_rows(file.count_rows())
    frame = file.to_table().to_pandas(ignore_metadata=True)
    return frame.drop(columns="__index_level_0__", errors="ignore")


def _spss(data: bytes, layout: Layout) -> pd.DataFrame:
    return _extra("pyreadstat", "spss").read_sav(io.BytesIO(data), encoding=layout.encoding)[0]


def _rds(data: bytes, layout: Layout) -> pd.DataFrame:
    import rdata

    # It warns of each class that it does not know, such as a tibble's, and reads it all the same.
    with warnings.catch_warnings(action="ignore"):
        found = rdata.read_rds(io.BytesIO(data), default_encoding=layout.encoding or "utf-8")
    if not isinstance(found, pd.DataFrame):
        raise DataError("it holds no data frame. Save one with saveRDS.")
    return found.reset_index(drop=True)


_READERS: dict[str, Callable[[bytes, Layout], pd.DataFrame]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".tab"], read_text),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _excel),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _json),
    **dict.fromkeys([".parquet", ".pq", ".feather", ".arrow"], _arrow),
    **dict.fromkeys([".sav", ".zsav"], _spss),
    ".dta": lambda data, layout: pd.read_stata(io.BytesIO(data), convert_categoricals=False),
    ".rds": _rds,
    ".mat": read_matlab,
}
EXTENSIONS = {*_READERS, *_PACKED}
